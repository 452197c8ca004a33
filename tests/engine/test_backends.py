"""Every back end, and a sweep, crossed with one table of problems: they must tell the same story."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from support import SHARED, T, needs_shared

import ifthen
from ifthen.engine import backends
from ifthen.engine.backends import cells, tree

PRIOR = T + "var X: a, b, c; P(X | C) = (0.2, 0.3, 0.5); P(X | not C) = (0.5, 0.5, 0)\n"
UNRELATED = "".join(f"P(U{i}) = 0.3\n" for i in range(3))

PROBLEMS = [
    ["Q(C | A) = 0.9"],
    ["Q(A and C) = Q(A)"],
    ["if A then C", "not C"],
    ["Q(C | A) = 0.9", "Q(C | A) = 0.9", "Q(A) >= 0.1"],
    ["Q(A) = 0.3", "Q(A and C) = 0.3", "Q(X = a) = 0.5"],
    ["Q(X = c) = 0.25", "Q(C) = 0.25"],
    ["Q(X) = (a: 0.5, b: 0.4, c: 0.1)", "Q(A) <= 0.2", "C with likelihood ratio 3"],
    ["Q(X | A) = (a: 0, b: 0.6, c: 0.4)", "Q(A) = P(A)"],
    ["Q(X) = P(X)", "Q(C | A) / Q(not C | A) = 3"],
    ["Q(C | A) > 0.9", "Q(X = b) < 0.9"],
    [
        "Q(C | A) = 0.9 with confidence 0.8",
        "Q(X) = (a: 0.1, b: 0.1, c: 0.8) with confidence 0.5",
        "Q(A) = 0.5",
    ],
    ["Q(A) = 0.3", "Q(A and C) >= 0.4", "Q(C) = 0.5"],
    ["Q(C | A) = 0.9", "Q(C | A) = 0.2"],
    ["Q(X) = (a: 0.1, b: 0.1, c: 0.8)", "Q(C) = 0.5"],
    ["Q(A) > 0.5", "Q(A) < 0.5"],
    ["Q(X = c | not C) = 0.1"],
]
QUESTIONS = ["Q(A)", "Q(A and C)", "Q(X = b and C)", "Q(X = a)"]


def as_array():
    model = ifthen.parse(PRIOR)
    return ifthen.from_table(model.solve().table(), model.variables)


def as_rows():
    model = ifthen.parse(PRIOR)
    frame = pd.DataFrame(itertools.product(*model.variables.values()), columns=list(model.variables))
    return ifthen.from_rows(frame.assign(w=model.solve().table().ravel()), "w")


def story(model, statements, **settings):
    try:
        result = model.learn(*statements).solve(**settings)
    except ifthen.Conflict as conflict:
        return conflict.statements, conflict.fit, [], []
    return [result.ask(q) for q in QUESTIONS], result.divergence, list(result.pulls.values()), result.notes


@pytest.fixture(params=["network", "tree alone", "array", "rows", "sparse rows", "bounded rows"])
def other(request, monkeypatch):
    """The same prior in another form, and settings that change nothing but the path."""
    if request.param == "tree alone":
        monkeypatch.setattr(tree, "FEW_CELLS", 0)
    if request.param == "sparse rows":
        monkeypatch.setattr(cells, "SPARSE_LEVELS", 0)
        monkeypatch.setattr(cells, "SPARSE_WORK", 0)
    if "rows" in request.param:
        return as_rows(), {"keep_weights": (0, 1e6)} if request.param == "bounded rows" else {}
    return as_array() if request.param == "array" else ifthen.parse(PRIOR + UNRELATED), {}


@pytest.mark.parametrize("statements", PROBLEMS, ids="; ".join)
def test_every_back_end_tells_the_same(other, statements):
    expected, found = story(ifthen.parse(PRIOR), statements), story(other[0], statements, **other[1])
    assert found[0] == pytest.approx(expected[0], abs=1e-9)
    assert found[1] == (expected[1] and pytest.approx(expected[1], abs=1e-8))
    assert found[2] == pytest.approx(expected[2], abs=1e-6)
    assert found[3] == expected[3]


@pytest.mark.parametrize("divergence", ["kl", "inverse-kl"])
@pytest.mark.parametrize("statements", PROBLEMS, ids="; ".join)
def test_a_sweep_tells_what_each_solve_does(statements, divergence):
    model = ifthen.parse("let a = 0.4\n" + PRIOR.replace("P(A) = 0.4", "P(A) = a"))
    swept = (
        model.learn(*statements)
        .sweep({"a": [0.2, 0.4]}, QUESTIONS, divergence=divergence)
        .isel(a=1)
        .squeeze()
    )
    answers, _, pulls, notes = story(model, statements, divergence=divergence)
    found = [float(swept[question]) for question in QUESTIONS]
    assert found == pytest.approx(answers if pulls else [math.nan] * 4, abs=1e-9, nan_ok=True)
    assert set(notes) <= set(swept.attrs.get("notes", []))


@pytest.mark.parametrize("unrelated", ["", UNRELATED])
def test_pulls(unrelated):
    model = ifthen.parse(T + unrelated)
    assert model.learn("Q(A and C) = Q(A)").solve().pulls == {"Q(A and C) = Q(A)": math.inf}
    twice = model.learn("Q(A) = 0.7", "Q(not A) = 0.3").solve()
    assert list(twice.pulls.values()) == pytest.approx([math.log(3.5) / 2] * 2)
    again = model.learn("Q(A) = 0.7").learn("Q(C) = 0.1").learn("Q(A) = 0.7").solve()
    assert len(again.pulls) == 3 and all(pull > 0 for pull in again.pulls.values())


@needs_shared
def test_a_long_list_of_findings_is_evidence_in_a_question_and_under_any_divergence():
    model = ifthen.load(SHARED / "networks" / "hepar2.bif.gz")
    findings = [f"{name} = {states[0]}" for name, states in list(model.variables.items())[-27:]]
    asked = model.solve().ask(f"Q(PBC = present | {', '.join(findings)})")
    for divergence in "kl", "hellinger":
        assert model.learn(*findings).solve(divergence=divergence).ask("Q(PBC = present)") == pytest.approx(
            asked
        )


def test_an_extreme_power_on_a_tiny_prior_ends():
    lines = "P(A) = 1e-15; P(C|A) = 1e-15; P(C|not A) = 0.5; learn Q(C|A) = 0.1; learn Q(A or C) = 0.9"
    try:
        assert ifthen.parse(lines).solve(divergence="alpha(8)").ask("Q(C | A)") == pytest.approx(0.1)
    except ifthen.LimitError as error:
        assert "passes the check" in error.message


def zones(rows, levels, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"zip": np.arange(rows) % levels, "sex": rng.choice(["f", "m"], rows), "x": rng.normal(size=rows)}
    )
    return frame.assign(zip="z" + frame.zip.astype(str))


@pytest.mark.parametrize("settings", [{}, {"divergence": "hellinger"}, {"keep_weights": (0.4, 2.5)}], ids=str)
def test_thirty_thousand_levels(settings):
    frame = zones(120_000, 30_000)
    result = (
        ifthen.from_rows(frame)
        .learn("Q(zip) = P(zip)", "Q(sex = f) = 0.55", "mean(x) >= 0.1")
        .solve(**settings)
    )
    weights = pd.Series(result.weights())
    assert weights.groupby(frame.zip).sum().to_numpy() == pytest.approx(1 / 30_000, rel=1e-9)
    assert (weights[frame.sex == "f"].sum(), weights @ frame.x) == pytest.approx((0.55, 0.1), rel=1e-9)


@pytest.mark.parametrize("divergence", ["kl", "chi2", "inverse-kl"])
@pytest.mark.parametrize(
    "more", ["Q(sex) = (f: 0.3, m: 0.7)", "mean(x | sex = f) <= -0.2", "Q(sex | x > 0) = (f: 1, m: 0)"]
)
def test_sparse_and_dense_rows_agree(monkeypatch, more, divergence):
    model = ifthen.from_rows(zones(900, 30)).learn("Q(zip) = P(zip)", "Q(x > 1) >= 0.1", more)
    sparse = model.solve(divergence=divergence)
    monkeypatch.setattr(cells, "SPARSE_WORK", math.inf)
    dense = model.solve(divergence=divergence)
    assert sparse.weights() == pytest.approx(dense.weights(), rel=1e-8, abs=1e-14)
    assert sparse.pulls == pytest.approx(dense.pulls, abs=1e-7)


def test_zeros_that_hundreds_of_levels_force_together_are_exact():
    frame = zones(12_000, 600).assign(north=np.arange(12_000) % 600 < 300)
    result = ifthen.from_rows(frame).learn("Q(zip) = P(zip)", "Q(north and sex = f) = P(north)").solve()
    assert ((result.weights() == 0) == (frame.north & (frame.sex == "m"))).all()
    assert set(result.pulls.values()) == {math.inf}


def test_a_range_under_thousands_of_levels():
    frame = zones(21_001, 7_000)
    low, high = ifthen.from_rows(frame).learn("Q(zip) = P(zip)").range("mean(x)")
    by_zip = frame.groupby("zip").x
    assert (low, high) == pytest.approx([by_zip.transform(end).mean() for end in ("min", "max")], abs=1e-8)


@pytest.mark.parametrize(
    ("count", "limit"), [(24, "cells times constraints"), (25, "cells that the statements")]
)
def test_too_many_cells_are_refused_before_they_are_listed(monkeypatch, count, limit):
    monkeypatch.delattr(backends, "Cells")
    model = ifthen.parse("".join(f"P(X{i}) = 0.3; learn Q(X{i}) = 0.5;" for i in range(count)))
    with pytest.raises(ifthen.LimitError, match=limit):
        model.solve(divergence="hellinger")
