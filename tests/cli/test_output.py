"""What one interface tells, all tell; and how a command ends when it cannot tell it."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cli_support import invoked
from support import T

import ifthen

CERTAIN = f"let s = 1 in [0, 1]\n{T}learn if A then C with strength s\nask Q(A)\ndivergence inverse-kl\n"
CONDITIONED = "certainties were conditioned on first"


def words(text):
    return " ".join(text.split())


def strictly(text):
    """JSON as every parser reads it, which has no NaN or Infinity outside quotes."""
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture
def written(tmp_path):
    def write(text):
        (path := tmp_path / "model.ifthen").write_text(text)
        return path

    return write


def test_an_infinite_divergence_is_shown_as_such(written):
    result = ifthen.parse(CERTAIN).solve()
    assert (result.divergence, result.finite_part) == (math.inf, pytest.approx(0, abs=1e-12))
    for text in (invoked("run", written(CERTAIN)).stdout, str(result), result._repr_html_()):
        assert "Divergence from the prior: infinite, with the finite part 0." in words(text)
    printed = strictly(invoked("run", written(CERTAIN), "--json").stdout)
    assert float(printed["divergence"]) == math.inf and printed["finite_part"] == result.finite_part


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (CERTAIN, CONDITIONED),
        (
            "let s = 0.5; var X: a, b, c; prior uniform; learn Q(X) = (0.5, 0.5, 0.01); ask s * Q(X = a)",
            "1.01",
        ),
    ],
)
def test_a_note_reaches_every_interface(written, text, note):
    path, model, grid = written(text), ifthen.parse(text), {"s": [0, 0.5, 1]}
    figure = model.plot_sweep(grid)
    told = {
        "run": invoked("run", path).stdout,
        "json": " ".join(strictly(invoked("run", path, "--json").stdout)["notes"]),
        "sweep": invoked("sweep", path, "--over", "s=0:1:3").stdout,
        "sweep --json": " ".join(
            strictly(invoked("sweep", path, "--over", "s=0:1:3", "--json").stdout)["notes"]
        ),
        "csv": invoked("sweep", path, "--over", "s=0:1:3", "--csv", "-").stderr,
        "dataset": " ".join(model.sweep(grid).attrs["notes"]),
        "notebook": model.solve()._repr_html_(),
        "curves": figure.texts[-1].get_text(),
        "bars": model.solve().plot().texts[-1].get_text(),
    }
    assert [name for name, text in told.items() if note not in words(text)] == []
    bare = model.plot_sweep(grid, notes=False)
    assert not bare.texts and bare.notes == figure.notes


@pytest.mark.parametrize(("divergence", "limit"), [("inverse-kl", "0.4"), ("neyman", "0.9999")])
def test_a_curve_breaks_where_conditioning_sets_in(written, divergence, limit):
    arguments = ["--over", "s=0:1:5", "--ask", "Q(A)", "--ask", "Q(C | A)", "--divergence", divergence]
    printed = invoked("sweep", written(CERTAIN), *arguments).stdout
    (jump,) = [line for line in printed.splitlines() if "jumps" in line]
    assert jump.startswith(f"Q(A) jumps at s = 1, from {limit[:5]}") and jump.endswith("to 0.2857.")


def test_an_earlier_statement_shows_where_it_ended(written):
    path = written(T + "learn Q(A) = 0.15\nthen learn Q(C) = 0.1\n")
    ended = 0.1 * 0.09 / 0.26 + 0.9 * 0.06 / 0.74  # Jeffrey's rule on C
    printed = words(invoked("run", path).stdout)
    assert f"Q(A) 0.1500 0.1500 0 {ended:.4f}" in printed and "at the end of each stage" in printed
    first, _ = strictly(invoked("run", path, "--json").stdout)["statements"]
    assert first["reached"][0]["final"] == pytest.approx(ended)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["run", "ski-trp"], {"kind": "input", "status": 2}),
        (["run", "ski-trip", "--learn", "Q(E) = 2"], {"kind": "input", "line": 1, "column": 8}),
        (["run", "ski-trip", "--nonsense"], {"kind": "input", "status": 2}),
        (["run", "ski-trip", "--ask", "(" * 999], {"kind": "limit", "status": 4}),
        (
            ["run", "ski-trip", "--learn", "E", "--learn", "not E"],
            {"kind": "conflict", "statements": ["E", "not E"]},
        ),
        (["run", "ski-trip", "--save", "no/such/folder.bif"], {"kind": "output", "status": 5}),
        (["check", "ski-trip", "--claim", "Q(Z) > 0"], {"kind": "input", "status": 2}),
    ],
)
def test_with_json_an_error_is_the_one_object(arguments, expected):
    outcome = invoked(*arguments, "--json")
    error = strictly(outcome.stdout)["error"]
    assert error["status"] == outcome.exit_code and error["message"]
    assert {name: error[name] for name in expected} == expected


def test_json_keeps_the_columns_that_do_not_conflict(written):
    path = written(T + "learn if A then C with probability 0.9\nlearn Q(A) = 0.5\n")
    outcome = invoked("run", path, "--reading", "all", "--json")
    printed = strictly(outcome.stdout)
    assert outcome.exit_code == 3 and len(printed["results"]) == 2
    assert [error["message"][:13] for error in printed["errors"]] == ["(conjunction)"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [["run", "ski-trip", "--json"], ["--help"]])
@pytest.mark.parametrize("cause", ["its reader has closed it", "no space left on device"])
def test_output_that_fails_has_its_own_status_and_one_line(arguments, cause):
    if "reader" in cause:
        reader, writer = os.pipe()
        os.close(reader)
    else:
        writer = os.open("/dev/full", os.O_WRONLY)
    command = [sys.executable, "-m", "ifthen", *arguments]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, timeout=120)
    os.close(writer)
    assert (done.returncode, done.stderr) == (5, f"Error: Cannot write the output: {cause}.\n")


def test_a_fault_of_our_own_is_not_a_refutation(monkeypatch):
    monkeypatch.setattr(ifthen, "load", lambda *_, **__: 1 / 0)
    outcome = invoked("check", "ski-trip")
    assert outcome.exit_code == 70 and "ZeroDivisionError" in outcome.stderr


def test_no_name_of_the_model_is_saved_over(written, tmp_path):
    path = written("# a comment\n" + T)
    (tmp_path / "link.ifthen").hardlink_to(path)
    assert invoked("run", path, "--learn", "A", "--save", tmp_path / "link.ifthen").exit_code == 2
    assert path.read_text() == "# a comment\n" + T


def test_a_save_says_which_arcs_it_adds(written, tmp_path):
    arguments = [
        "run",
        written("P(A) = 0.4; P(B) = 0.5"),
        "--learn",
        "Q(A and B) = 0.3",
        "--save",
        tmp_path / "x.bif",
    ]
    for told in (
        invoked(*arguments).stderr,
        " ".join(strictly(invoked(*arguments, "--json").stdout)["notes"]),
    ):
        assert "1 arc" in told and "keep structure" in words(told)


def test_a_sweep_as_json_has_every_point(written):
    path = written(f"let x = 0.5\n{T}learn Q(A) = x\nask Q(C)")
    printed = strictly(
        invoked("sweep", path, "--over", "x=0.5,2", "--divergence", "kl,chi2", "--json").stdout
    )
    assert printed["points"][1:3] == [
        {"x": 0.5, "divergence": "chi2", "Q(C)": pytest.approx(0.4), "status": "solved"},
        {"x": 2, "divergence": "kl", "Q(C)": None, "status": "invalid"},
    ]


def test_a_conditional_that_holds_vacuously_has_no_miss(written):
    printed = invoked("run", written(T + "learn if A then C; learn not C")).stdout
    assert "nan" not in printed and "the constraints and optimality conditions hold" in printed
