"""Arithmetic over columns, spreads, quantiles, tail means and balancing, judged by NumPy on the weights."""

import numpy as np
import pandas as pd
import pytest

import ifthen

SIZE = 400


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(3)
    x = rng.normal(size=SIZE)
    return pd.DataFrame(
        {
            "x": x,
            "y": 0.5 * x + rng.normal(size=SIZE),
            "year": 1e9 + rng.normal(size=SIZE),
            "treat": rng.random(SIZE) < 0.3 + 0.1 * np.tanh(x),
            "region": rng.choice(["north", "south", "west"], SIZE),
        }
    )


def solved(frame, *statements, convex=True):
    model = ifthen.from_rows(frame).learn(*statements)
    assert model.problem.stages("conditional")[0].convex == convex
    result = model.solve()
    return result, np.asarray(result.weights())


def covariance(frame, weights, *columns):
    return np.cov([frame[column] - frame[column].mean() for column in columns], aweights=weights, bias=True)


def test_questions(frame):
    result, w = solved(frame, "mean(x - y) = 0.2", "Q(x > y) = 0.6", "Q(-1 < x < 1) = 0.5")
    x, y, both = frame.x, frame.y, covariance(frame, w, "x", "y")
    assert [w @ (x - y), w @ (x > y), w @ (x.abs() < 1)] == pytest.approx([0.2, 0.6, 0.5])
    expected = {
        "mean(x^2)": w @ x**2,
        "mean(log(x) | x > 0)": np.average(np.log(x[x > 0]), weights=w[x > 0]),
        "sd(x)": both[0, 0] ** 0.5,
        "corr(x, y)": both[0, 1] / (both[0, 0] * both[1, 1]) ** 0.5,
        "sd(year)": covariance(frame, w, "year") ** 0.5,
        "prior sd(x | treat)": x[frame.treat].std(ddof=0),
    }
    assert {text: result.ask(text) for text in expected} == pytest.approx(expected, rel=1e-6)
    with pytest.raises(ifthen.InputError, match="no value in some rows"):
        result.ask("mean(log(x))")


def test_quantiles_and_tail_means_as_questions(frame):
    result, w = solved(frame, "mean(x) = 0.3")
    ordered = np.sort(frame.x)
    assert result.ask("quantile(x, 0.05)") == np.quantile(frame.x, 0.05, weights=w, method="inverted_cdf")
    assert result.ask("prior median(x)") == ordered[SIZE // 2 - 1]
    assert result.ask("prior mean(x | x <= prior quantile(x, 5%))") == pytest.approx(ordered[:20].mean())
    assert result.ask("prior mean(x | x > prior quantile(x, 0.9))") == pytest.approx(ordered[-40:].mean())


def test_spreads_are_linear_once_the_means_are_fixed(frame):
    views = [
        "corr(y, x) = 0.7",
        "sd(x) = 1.2",
        "mean(x) = 0.1",
        "sd(y) = prior sd(y)",
        "mean(y) = prior mean(y)",
    ]
    _, w = solved(frame, *views)
    both = covariance(frame, w, "x", "y")
    assert np.sqrt(both.diagonal()) == pytest.approx([1.2, frame.y.std(ddof=0)])
    assert both[0, 1] / np.sqrt(both.diagonal().prod()) == pytest.approx(0.7)


@pytest.mark.parametrize(("relation", "value"), [("<= 0.8", 0.8), (">= 1.3", 1.3), ("in [0.7, 0.9]", 0.9)])
def test_a_bound_on_a_spread(frame, relation, value):
    _, w = solved(frame, f"mean(x) = 0, sd(x) {relation}")
    assert covariance(frame, w, "x") ** 0.5 == pytest.approx(value)


@pytest.mark.parametrize("confidence", [1, 0.5])
def test_a_spread_with_a_free_mean(frame, confidence):
    _, w = solved(frame, f"sd(x) = 1.3 with confidence {confidence}", convex=False)
    assert covariance(frame, w, "x") == pytest.approx(
        confidence * 1.3**2 + (1 - confidence) * frame.x.var(ddof=0)
    )


def test_quantiles_and_tail_means_as_statements(frame):
    x = frame.x
    _, w = solved(
        frame, "mean(x | x <= quantile(x, 0.1)) = -1.9", "quantile(x, 0.1) = -1.4", "median(y) >= 0.5"
    )
    assert [w @ (x <= -1.4), w @ (x * (x <= -1.4)) / 0.1, w @ (frame.y < 0.5)] == pytest.approx(
        [0.1, -1.9, 0.5]
    )
    _, w = solved(frame, "quantile(x, 0.9) = 1", "mean(x | x >= quantile(x, 0.9)) >= 1.8")
    assert w @ (x * (x > 1)) / 0.1 == pytest.approx(1.8)


def test_a_median_that_is_a_state_needs_only_bounds():
    result = ifthen.parse("var Die: 1, 2, 3, 4, 5, 6; prior uniform; learn median(Die) = 5").solve()
    assert result.table() == pytest.approx([1 / 8] * 4 + [1 / 4] * 2)


@pytest.mark.parametrize(
    "line", ["balance x, x^2, region to treat", "balance x, x^2, region of not treat to treat"]
)
def test_balancing_leaves_the_model_group_alone(frame, line):
    _, w = solved(frame, line)
    treated = frame.treat.to_numpy()
    assert w[treated] == pytest.approx(1 / SIZE)
    for column in (frame.x, frame.x**2, frame.region == "north", frame.region == "west"):
        assert np.average(column[~treated], weights=w[~treated]) == pytest.approx(column[treated].mean())


def test_a_mean_is_over_the_rows_that_have_a_value():
    rows = pd.DataFrame({"sex": list("fffmm"), "x": [1, None, None, 3, 5]})
    result, w = solved(rows, "Q(sex = f) = 0.5")
    assert result.ask("mean(x)") == pytest.approx(3.25)
    assert result.ask("mean(2 * x) + Q(x = blank) + Q(x > 3 | x != blank)") == pytest.approx(
        6.5 + 1 / 3 + 3 / 8
    )
    assert w.min() > 0


def test_a_quoted_number_may_name_a_column():
    rows = pd.DataFrame({"2019": [1.0, 5.0, 3.0, 2500.0], "2020": [2.0, 4.0, 3.0, 2600.0]})
    questions = [
        'Q("2020" > "2019")',
        'Q("2020" = "2019")',
        "Q(2020 > 2019)",
        'mean("2020" - "2019")',
        "mean(2019)",
    ]
    assert list(map(solved(rows, "Q(2020 > 0) = 1")[0].ask, questions)) == [0.5, 0.25, 0.25, 25, 627.25]


def test_a_spread_keeps_its_digits_beside_far_values():
    stamps = 1.7e9 + np.arange(100.0)
    result = ifthen.from_rows(pd.DataFrame({"t": np.r_[np.zeros(900), stamps]})).solve()
    assert result.ask("sd(t | t > 0)") == pytest.approx(stamps.std(), rel=1e-8)
