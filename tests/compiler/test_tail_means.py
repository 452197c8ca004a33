"""Views on a tail mean whose quantile is free, judged by convex programs that CVXPY solves."""

import numpy as np
import pandas as pd
import pytest

import ifthen

X = np.random.default_rng(1).normal(size=60)
LOWER, UPPER = "mean(x | x <= quantile(x, 0.1))", "mean(x | x >= quantile(x, 0.9))"


def shortfall(values, weights):
    """The mean of the lowest tenth, by the formula of Rockafellar and Uryasev."""
    return max(v - weights @ np.maximum(v - values, 0) / 0.1 for v in values)


def solved(*statements):
    return ifthen.from_rows(pd.DataFrame({"x": X})).learn(*statements).solve()


def closest(constraints):
    cp = pytest.importorskip("cvxpy")
    q = cp.Variable(len(X))
    return cp.Problem(
        cp.Minimize(cp.sum(cp.rel_entr(q, 1 / len(X)))), [cp.sum(q) == 1, *constraints(q)]
    ).solve()


@pytest.mark.parametrize(
    ("view", "sign"), [(f"{LOWER} = -2.1", 1), (f"{LOWER} <= -2.1", 1), (f"{UPPER} = 2.1", -1)]
)
def test_a_more_extreme_tail(view, sign):
    result, values = solved(view, "mean(x) = 0"), sign * X
    assert shortfall(values, np.asarray(result.weights())) == pytest.approx(-2.1)
    excesses = np.maximum(values[:, None] - values, 0)
    least = closest(lambda q: [X @ q == 0, values - excesses @ q / 0.1 <= -2.1])
    assert result.divergence == pytest.approx(least, abs=1e-6)


def test_a_milder_tail():
    result = solved(f"{LOWER} >= -1")
    assert shortfall(X, np.asarray(result.weights())) == pytest.approx(-1)
    each = (
        closest(lambda q, v=v: [v - np.maximum(v - X, 0) @ q / 0.1 >= -1]) for v in np.sort(X[X > -1])[:20]
    )
    assert result.divergence == pytest.approx(min(each), abs=1e-6)


def test_a_bound_that_is_met_changes_nothing():
    assert solved(f"{LOWER} <= 0").divergence == pytest.approx(0, abs=1e-15)


def test_a_confidence_goes_part_of_the_way():
    weights = np.asarray(solved(f"{LOWER} = -2.1 with confidence 0.5").weights())
    assert shortfall(X, weights) == pytest.approx((shortfall(X, np.full(60, 1 / 60)) - 2.1) / 2)


def test_a_tail_beyond_the_data_is_a_conflict():
    with pytest.raises(ifthen.Conflict, match="cannot be reached"):
        solved(f"{LOWER} = -9")


@pytest.mark.parametrize("divergence", ["kl", "chi2"])
def test_beside_a_trusted_statement_it_is_the_posterior_for_the_values_reached(divergence):
    model = ifthen.from_rows(pd.DataFrame({"x": X}))
    result = model.learn("mean(x) = 0.1 with confidence 0.5", f"{LOWER} = -2.1").solve(divergence=divergence)
    plain = model.learn(f"mean(x) = {result.ask('mean(x)')}", f"{LOWER} = -2.1").solve(divergence=divergence)
    assert np.asarray(result.weights()) == pytest.approx(np.asarray(plain.weights()), abs=1e-7)


def test_both_tails_and_a_spread():
    weights = np.asarray(solved(f"{LOWER} = -2", f"{UPPER} = 1.8").weights())
    assert [shortfall(X, weights), shortfall(-X, weights)] == pytest.approx([-2, -1.8])
    result = solved("sd(x) = 1", f"{LOWER} = -2")
    assert [result.ask("sd(x)"), shortfall(X, np.asarray(result.weights()))] == pytest.approx([1, -2])
