"""The manual's page on the commands, and completion in a shell."""

import re
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner

from ifthen.cli import main, reference

DOCS = Path(__file__).resolve().parents[2] / "docs"


def test_the_page_is_current():
    assert (DOCS / "commands.md").read_text(encoding="utf-8") == reference.page(), "Run `make docs`."


@pytest.mark.parametrize("guide", reference.GUIDES.values())
def test_a_guide_has_the_options_that_the_page_leaves_to_it(guide):
    (line,) = re.findall(rf"\({guide}\) explains (.*)", reference.page())
    explained = re.findall(r"--[\w-]+", (DOCS / guide).read_text(encoding="utf-8"))
    assert set(re.findall(r"--[\w-]+", line)) <= set(explained)


@pytest.mark.parametrize(
    ("words", "start", "offered"),
    [
        ([], "sw", [("plain", "sweep")]),
        (["run"], "ski-t", [("plain", "ski-trip")]),
        (["run"], "./m", [("file", "./m")]),
        (["run", "ski-trip"], "--div", [("plain", "--divergence")]),
        (["run", "ski-trip", "--divergence"], "h", [("plain", "hellinger")]),
        (["run", "ski-trip", "--save"], "x", [("file", "x")]),
        (["nonsense"], "x", []),
    ],
)
def test_completion(words, start, offered):
    items = ShellComplete(main, {}, "ifthen", "_IFTHEN_COMPLETE").get_completions(words, start)
    assert [(item.type, item.value) for item in items] == offered


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_gets_its_script(shell):
    assert f"_IFTHEN_COMPLETE={shell}_complete" in CliRunner().invoke(main, ["completion", shell]).stdout
