"""The manual's examples run, print what it shows, and its links lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

import ifthen
from ifthen.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_console(block):
    for command, shown in re.findall(
        r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.replace("\\\n", ""), re.MULTILINE
    ):
        program, *arguments = shlex.split(command, comments=True)
        assert program == "ifthen"
        outcome = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert outcome.exit_code in (0, 1) or shown.strip(), outcome.output
        printed = " ".join(outcome.output.split())
        # The last digits of a residual vary from one processor to another.
        for line in shown.splitlines():
            if line.strip() != "..." and not line.startswith("Checked:"):
                assert " ".join(line.split()) in printed, f"{command} prints\n{outcome.output}"


@every_page
def test_examples(page, tmp_path, monkeypatch):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    assert not any("shared/" in block for _, block in blocks), "An installed copy has no such files."
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, block in blocks:
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "console":
            run_console(block)
        elif language == "ifthen":
            if named := re.match(r"# (\S+\.ifthen)\n", block):
                Path(named[1]).write_text(block, encoding="utf-8")
            assert ifthen.parse(block).variables


def without_code(page):
    return re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", without_code(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", without_code(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_changelog_and_the_citation_give_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
