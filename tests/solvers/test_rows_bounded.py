"""Bounds on how far a weight may move, judged by closed forms, CVXPY and a linear program."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from support import DIVERGENCES, T

import ifthen
from ifthen.solvers import project

GENERATORS = {
    "kl": lambda r: -cp.entr(r),
    "inverse-kl": lambda r: -cp.log(r),
    "hellinger": lambda r: -cp.sqrt(r),
    "chi2": cp.square,
    "neyman": cp.inv_pos,
    "jensen-shannon": lambda r: cp.rel_entr(r, (1 + r) / 2) - cp.log((1 + r) / 2),
}
FIVE = ifthen.from_rows({"x": [1, 2, 3, 4, 5]})


def problem(seed):
    """A model, its prior, and its statements as rows that must come to 0, and a last that must not be below."""
    rng = np.random.default_rng(seed)
    count = rng.choice([8, 40, 150])
    a, b, x = np.arange(count) % 2 == 0, np.arange(count) % 3 == 0, rng.normal(size=count).round(2)
    prior = rng.dirichlet(np.full(count, 2))
    frame = pd.DataFrame({"a": a, "b": b, "x": x, "w": prior})
    targets = (np.array([0.5, 0.35, prior @ x]) + rng.uniform(-0.25, 0.25, 3)).round(3)
    statements = [f"Q(a) = {targets[0]}", f"Q(b | a) = {targets[1]}", f"mean(x) >= {targets[2]}"]
    rows = np.array([a - targets[0], a * (b - targets[1]), x - targets[2]])
    return ifthen.from_rows(frame, "w").learn(*statements), prior, rows, statements


def feasible(prior, rows, chosen, bounds):
    equal, above = rows[[i for i in chosen if i < 2]], rows[[i for i in chosen if i == 2]]
    equal = np.vstack([np.ones(len(prior)), equal])
    right = np.eye(len(equal))[0]
    return linprog(0 * prior, -above, np.zeros(len(above)), equal, right, np.outer(prior, bounds)).success


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("divergence", DIVERGENCES)
@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_cvxpy_or_reports_a_true_conflict(seed, divergence):
    model, prior, rows, statements = problem(seed)
    bounds = [(0.5, 2), (0, 1.7), (0.6, 1e6), (0, 1e6)][seed % 4]
    if not feasible(prior, rows, [0, 1, 2], bounds):
        with pytest.raises(ifthen.Conflict) as error:
            model.solve(divergence=divergence, keep_weights=bounds)
        named = [statements.index(text) for text in error.value.statements]
        assert not feasible(prior, rows, named, bounds)
        assert all(feasible(prior, rows, [i for i in named if i != spared], bounds) for spared in named)
        return
    factors = model.solve(divergence=divergence, keep_weights=bounds).weights() / prior
    assert bounds[0] * (1 - 1e-12) <= factors.min() and factors.max() <= bounds[1] * (1 + 1e-12)
    r, sums = cp.Variable(len(prior)), rows * prior
    kept = [prior @ r == 1, sums[:2] @ r == 0, sums[2] @ r >= 0, r >= bounds[0], r <= min(bounds[1], 1e3)]
    cp.Problem(cp.Minimize(prior @ GENERATORS[divergence](r)), kept).solve(cp.CLARABEL)
    assert prior @ np.abs(factors - r.value) < 5e-4


def test_a_closed_form():
    # Under chi2 the factors lie on a line, here 1 + 0.4 (x - 3), which the bounds clip.
    result = FIVE.learn("mean(x) = 3.56").solve(divergence="chi2", keep_weights=(0.5, 1.5))
    assert result.weights() * 5 == pytest.approx([0.5, 0.6, 1, 1.4, 1.5], abs=1e-12)
    assert "2 of 5 rows" in result.notes[0]


@pytest.mark.parametrize("divergence", [*DIVERGENCES, "alpha(5)", "alpha(-5)", lambda r: (r - 1) * np.log(r)])
def test_the_very_edge_is_solved_and_just_past_it_is_a_conflict(divergence):
    settings = {"divergence": divergence, "keep_weights": (0.5, 1.5)}
    edge = FIVE.learn("mean(x) = 3.6").solve(**settings)
    assert edge.weights() * 5 == pytest.approx([0.5, 0.5, 1, 1.5, 1.5], abs=1e-8)
    with pytest.raises(ifthen.Conflict, match=r"within \[0.5, 1.5\]") as error:
        FIVE.learn("Q(x = 3) <= 0.9", "mean(x) = 3.6000001").solve(**settings)
    assert error.value.statements == ["mean(x) = 3.6000001"]
    assert error.value.fit == ("mean(x)", pytest.approx(2.4), pytest.approx(3.6))


def test_bounds_hold_over_all_stages_and_likelihoods_together():
    staged = FIVE.learn("Q(x = 5) = 0.3").learn("Q(x > 3) = 0.6").solve(keep_weights=(0.5, 1.6))
    assert staged.weights()[3:] == pytest.approx([0.28, 0.32])
    evidence = FIVE.learn("x = 5 with likelihood ratio 100").solve(keep_weights=(0.5, 2))
    assert evidence.weights() == pytest.approx([0.15] * 4 + [0.4])


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_a_certainty_needs_a_lower_bound_of_zero(divergence):
    model = FIVE.learn("x > 1", "mean(x) = 3.7")
    weights = model.solve(divergence=divergence, keep_weights=(0, 1.5)).weights()
    assert weights[0] == 0 and weights[-1] == pytest.approx(0.3)
    with pytest.raises(ifthen.Conflict) as error:
        model.solve(divergence=divergence, keep_weights=(0.01, 9))
    assert error.value.statements == ["x > 1"]


def test_statements_that_clash_anyway_do_not_blame_the_bounds():
    with pytest.raises(ifthen.Conflict) as error:
        FIVE.learn("Q(x > 3) = 0.45", "Q(x > 3) = 0.5").solve(keep_weights=(0.5, 2))
    assert "within" not in str(error.value)


def test_an_unconverged_answer_is_an_error(monkeypatch):
    monkeypatch.setattr(project, "ITERATIONS", 2)
    with pytest.raises(ifthen.LimitError):
        FIVE.learn("mean(x) = 3.5").solve(keep_weights=(0.5, 1.5))


@pytest.mark.parametrize("bounds", [(1, 2), (-1, 2), (0.5, 0.9), (0.5, np.nan), 2, "wide"])
def test_bad_bounds(bounds):
    with pytest.raises(ifthen.InputError, match="bounds on weights"):
        FIVE.solve(keep_weights=bounds)


def test_only_rows_have_weights():
    with pytest.raises(ifthen.InputError, match="table of rows"):
        ifthen.parse(T + "learn A\nkeep weights within [0.5, 2]").solve()
