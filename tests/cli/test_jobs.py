"""Whole jobs on the command line: settings in every study, targets, cases, changes and reasons."""

import csv
import json

import pytest
from click.testing import CliRunner
from support import T

import ifthen
from ifthen.cli import main

ROWS = "wave,sex,x\n" + "".join(f"{wave},{sex},{x}\n" for wave in "ab" for x, sex in enumerate("fmmm"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text(ROWS)
    (tmp_path / "census.csv").write_text("variable,category,count\nsex,f,50\nsex,m,50\n")
    (tmp_path / "t.ifthen").write_text(f"let y = 0.7\n{T}")
    return tmp_path


def run(*arguments, status=0):
    outcome = CliRunner().invoke(main, list(arguments), catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome


def column(path, name):
    with path.open(newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


def test_targets_and_statements_hold_together_and_the_weights_have_their_total(folder):
    asked = ["--ask", "Q(sex = f | wave = b)", "--ask", "mean(x)", "--save", "out.csv", "--total", "rows"]
    given = ["--targets", "census.csv", "--by", "wave", "--learn", "mean(x) = 1.2"]
    printed = json.loads(run("run", "rows.csv", *given, *asked, "--json").stdout)
    assert list(printed["answers"].values()) == pytest.approx([0.5, 1.2])
    weights = [float(cell) for cell in column(folder / "out.csv", "new_weight")]
    assert sum(weights) == pytest.approx(8)
    assert printed["groups"]["a"]["effective_size"] == pytest.approx(16 / sum(w**2 for w in weights[:4]))


def test_a_statement_after_targets_joins_them_unless_it_says_then():
    model = ifthen.load("rows.csv").targets("census.csv")
    assert model.learn("mean(x) = 1.2").solve().ask("Q(sex = f)") == pytest.approx(0.5)
    assert model.learn("then mean(x) = 1.2").solve().ask("Q(sex = f)") < 0.49


def test_the_targets_are_not_saved_over(folder):
    (folder / "m.ifthen").write_text('prior "rows.csv"\ntargets "census.csv"\n')
    for model in (["rows.csv", "--targets", "census.csv"], ["m.ifthen"]):
        assert "would replace" in run("run", *model, "--save", "census.csv", status=2).stderr


@pytest.mark.parametrize(
    ("prior", "statements", "setting", "question"),
    [
        ("t.ifthen", ["Q(A) = y", "Q(A) = 0.9"], {"compromise": True}, "Q(A)"),
        ("t.ifthen", ["Q(C) = y"], {"change_only": "C"}, "Q(C | A)"),
        ("rows.csv", ["mean(x) = 1 + y"], {"keep_weights": (0.92, 1.25)}, "Q(x = 3)"),
    ],
)
def test_a_setting_works_alike_in_every_study(prior, statements, setting, question):
    model = ifthen.load(prior)
    model = (model if model.parameters else model.extend("let y = 0.58")).learn(*statements)
    y, expected = model.parameters["y"].value, model.solve(**setting).ask(question)
    assert model.sweep({"y": [y]}, question, **setting)[question].item() == pytest.approx(expected)
    assert model.cases({"y": [y]}, question, **setting)[question].item() == pytest.approx(expected)
    claim = f"abs({question} - {expected}) < 1e-8"
    effort = {"points": 10, "proof_seconds": 0}
    assert model.check({"y": y}, claims=claim, **effort, **setting)[0].status != "refuted"
    if "compromise" not in setting:
        assert model.solve().ask(question) != pytest.approx(expected)


def test_cases_are_scored_on_the_revised_network(folder):
    (folder / "cases.csv").write_text("id,C\n1,true\n2,\n")
    arguments = ["run", "t.ifthen", "--learn", "Q(A) = 0.5", "--ask", "Q(A)", "--cases", "cases.csv"]
    run(*arguments, "--save", "out.csv")
    assert [float(cell) for cell in column(folder / "out.csv", "Q(A)")] == pytest.approx([0.75, 0.5])
    assert "0.7500 solved" in " ".join(run(*arguments).stdout.split())
    assert json.loads(run(*arguments, "--json").stdout)["cases"][0]["Q(A)"] == pytest.approx(0.75)


def test_changes_and_the_saved_network_leave_out_what_was_observed(folder):
    arguments = ["run", "t.ifthen", "--learn", "Q(A) = 0.5", "--observe", "C", "--ask", "Q(A)", "--changes"]
    printed = " ".join(run(*arguments, "--save-changes", "changes.csv", "--save", "new.bif").stdout.split())
    assert "Q(A) 0.4000 0.7500" in printed and "A = true 0.4000 0.5000 +0.1000" in printed
    assert column(folder / "changes.csv", "variable") == ["A", "A"]
    assert ifthen.load("new.bif").solve().ask("Q(A)") == pytest.approx(0.5)


def test_each_line_is_left_out_in_turn():
    model = ifthen.load("t.ifthen").learn("Q(A) = 0.5").learn("Q(C | A) = 1", "Q(A) = P(A)").observe("C")
    found = {each.statement: each.value for each in model.solve().without_each("Q(A)")}
    expected = {"Q(A) = 0.5": 0.4 / 0.52, "Q(C | A) = 1": 0.75, "Q(A) = P(A)": 0.75, "observe C": 0.5}
    assert found == pytest.approx(expected)


def test_the_weights_that_are_described_are_those_that_are_saved(folder):
    result = ifthen.load("rows.csv").targets("census.csv").observe("wave = a").solve()
    result.save("out.csv")
    saved = [float(cell) for cell in column(folder / "out.csv", "new_weight")]
    assert result.weights().tolist() == saved and min(saved) > 0
    assert result.weighting.effective_size == pytest.approx(1 / sum(weight**2 for weight in saved))
