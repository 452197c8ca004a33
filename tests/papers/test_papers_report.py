"""`ifthen papers`: its files, and what the report says."""

import re
import shlex
import sys
from contextlib import chdir
from dataclasses import replace
from html import unescape

import pytest
from cli_support import invoked

from ifthen import Model
from ifthen.papers import checking, models, open_questions


def text_of(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", re.sub(r"</(td|th|p)>", " ", html))).split())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The report with a short search, no symbolic extra, two claims a file, and two of the divergences."""

    check = Model.check

    def first_two(model, **settings):
        return check(
            replace(model, problem=replace(model.problem, claims=model.problem.claims[:2])), **settings
        )

    folder = tmp_path_factory.mktemp("papers")
    (folder / "models").mkdir()
    (folder / "models" / "2019-prose-gap.ifthen").write_text("# mine")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "z3", None)
        patch.setattr(Model, "check", first_two)
        for module in (checking, open_questions):
            patch.setattr(module, "NAMED", ["kl", "inverse-kl"])
        outcome = invoked("papers", folder, "--points", 1000, "--cores", 1)
    assert outcome.exit_code == 0 and "Kept your" in outcome.stdout and "but not proved" in outcome.stdout, (
        outcome.output
    )
    return folder


@pytest.fixture
def page(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_files(folder):
    for ending, start in [("png", b"\x89PNG"), ("pdf", b"%PDF")]:
        assert [path.read_bytes()[:4] for path in folder.glob(f"*.{ending}")] == [start] * 6
    assert {path.stem for path in folder.glob("models/*")} == set(models.FILES)
    assert (folder / "models" / "2019-prose-gap.ifthen").read_text() == "# mine"


def test_the_report_loads_nothing_and_its_links_lead_somewhere(page):
    assert not re.search(r"<script|<link|url\(|@import", page)
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)"', page))
    assert re.findall(r'href="([^"]*)"', page) == ["#" + name for name in re.findall(r' id="([^"]*)"', page)]


def test_every_model_is_shown_and_no_correction_is_refuted(page):
    text = text_of(page)
    assert all(" ".join(models.text(name).split()) in text for name in models.FILES)
    assert re.search(r"Our corrections 0 \d+ 0 ", text) and re.search(r"As printed 0 \d+ [1-9]", text)
    assert "The priors are ours" in text


@pytest.mark.parametrize(
    "numbers",
    [
        "0.685859 0.4194 0.4204 0.727273 0.4204 0.4204",
        "0.3 0.3000 0.2652",
        "0.2 0.0472 0.4 0.0186",
        "0.5 0.6 0.1 0.8500 0.7750 0.8500",
        "0.85 0.4300 0.88 0.4300 0.91 0.4300 0.93 0.4500",
        "inverse-kl 0.999999 0.8625 0.8362 inverse-kl 1 0.8625 0.8750",
        "AC crosses MT at 0.7494",
        "1.6094",
        "Q(A) < P(A) ✓ ✗ ✗ ✗ Q(A) > P(A) ✗ ✗ ✓ ✓",
        "Q(E) increases with k ✗ ✗ ✓ ✓",
    ],
)
def test_the_counterexamples(page, numbers):
    assert numbers in text_of(page)


def test_the_commands_in_the_report_run(folder, page):
    lines = [shlex.split(text_of(line)) for line in re.findall(r'<pre class="command">(.*?)</pre>', page)]
    assert len(lines) > 20
    quick = {"check": ["--points", "10", "--proof-seconds", "0"]}
    with chdir(folder):
        for _, name, *arguments in lines:
            arguments = [word.replace("mine.pdf", "mine.svg").replace(":0.5", ":0.5:5") for word in arguments]
            outcome = invoked(name, *arguments, *quick.get(name, []))
            assert outcome.exit_code in ((0, 1) if name == "check" else (0,)), (arguments, outcome.output)


def test_a_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    outcome = invoked("papers", tmp_path / "file")
    assert outcome.exit_code == 5 and "Cannot write" in outcome.stderr
