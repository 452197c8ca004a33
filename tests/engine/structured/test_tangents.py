"""Statements that are not linear, on priors with too many cells to search."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from support import DIVERGENCES, SHARED, T, needs_shared

import ifthen
from ifthen.engine.structured import methods
from ifthen.errors import Unsolved


@pytest.fixture(scope="module")
def scenarios():
    rng = np.random.default_rng(0)
    x, noise, side = rng.standard_t(6, (3, 5000))
    columns = {
        "x": x + 0.3,
        "y": 0.5 * x + noise,
        "split": np.where(side > 0.05, 2, -2) + 0.3 * np.tanh(noise),
    }
    return columns, ifthen.from_rows(columns)


def covariance(weights, first, second):
    return weights @ ((first - weights @ first) * (second - weights @ second))


@pytest.mark.parametrize("divergence", DIVERGENCES)
@pytest.mark.parametrize(
    "statements",
    [
        ["Q(C | A) >= Q(C | not A) + 0.6", "Q(C) <= 0.35"],
        ["Q(A and C) = Q(A) * Q(C)", "Q(A) = 0.3"],  # the linear statement leaves Q(A) no room to be searched
        ["abs(Q(C | A) - Q(C | not A)) <= 0.1", "C with likelihood ratio 2"],
        ["Q(A) * Q(C) >= 0.25", "Q(C | A) <= 1.5 * Q(C | not A)"],
    ],
)
def test_tangents_and_the_search_over_cells_agree(statements, divergence, monkeypatch):
    model = ifthen.parse(T).learn(*statements)
    searched = model.solve(divergence=divergence)
    monkeypatch.setattr(methods, "FEW_CELLS", 0)
    monkeypatch.setattr(methods, "SEARCHED_CELLS", 0)
    monkeypatch.setattr("ifthen.engine.structured.guesses.NEARBY_CELLS", 0)
    by_tangents = model.solve(divergence=divergence)
    assert by_tangents.table() == pytest.approx(searched.table(), abs=1e-8)
    assert by_tangents.pulls == pytest.approx(searched.pulls, abs=1e-6)


@pytest.mark.parametrize("sd", [0.7, 1.6])
def test_a_volatility_view_finds_the_best_mean(scenarios, sd):
    columns, model = scenarios
    result = model.learn(f"sd(x) = {sd}").solve()
    best = minimize_scalar(
        lambda mean: model.learn(f"mean(x) = {mean}", f"mean(x^2) = {sd**2 + mean**2}").solve().divergence,
        bounds=(0, 0.6),
        options={"xatol": 1e-7},
    )
    assert covariance(result.weights(), columns["x"], columns["x"]) == pytest.approx(sd**2, rel=1e-9)
    assert result.divergence == pytest.approx(best.fun, rel=1e-9)


def test_a_correlation_view_has_the_form_of_an_optimum(scenarios):
    columns, model = scenarios
    weights, x, y = model.learn("corr(x, y) = 0.8").solve().weights(), columns["x"], columns["y"]
    u, v = ((z - weights @ z) / covariance(weights, z, z) ** 0.5 for z in (x, y))
    assert weights @ (u * v) == pytest.approx(0.8, abs=1e-9)
    influence = u * v - 0.4 * (u**2 + v**2)
    assert np.log(weights) == pytest.approx(
        np.polyval(np.polyfit(influence, np.log(weights), 1), influence), abs=1e-6
    )


def test_a_small_volatility_may_settle_on_either_mode(scenarios):
    columns, model = scenarios
    result = model.learn("sd(split) <= 1").solve()
    assert len(result.branches) == 2
    assert np.sign(result.ask("mean(split)")) == np.sign(np.median(columns["split"]))


def test_a_view_that_holds_anyway_is_proved_to_change_nothing(scenarios):
    result = scenarios[1].learn("mean(y) = 0.2", "sd(x) <= 5").solve()
    assert result.proved_global
    assert result.weights() == pytest.approx(scenarios[1].learn("mean(y) = 0.2").solve().weights())


def test_a_view_past_what_the_scenarios_allow_ends(scenarios):
    with pytest.raises(Unsolved, match=r"sd\(split\) = 100"):
        scenarios[1].learn("sd(split) = 100").solve()


@needs_shared
def test_a_panel_on_hepar2_solves_whether_or_not_its_comparison_binds():
    model = ifthen.load(SHARED / "cases" / "hepar2_panel.ifthen")
    slack = model.solve()
    assert slack.ask("Q(Cirrhosis = decompensate | ascites = present)") == pytest.approx(0.2762, abs=5e-5)
    assert slack.proved_global
    women, men = (f"Q(PBC = present | sex = {sex})" for sex in ("female", "male"))
    bound = model.extend(f"learn {women} >= 20 * {men}").solve()
    assert bound.ask(women) == pytest.approx(20 * bound.ask(men), rel=1e-9)
    assert bound.divergence > slack.divergence


@needs_shared
def test_the_insurance_panel_is_closer_without_its_graph():
    model = ifthen.load(SHARED / "cases" / "insurance_panel.ifthen")
    kept, free = (model.solve(keep_structure=keep) for keep in (True, False))
    assert free.divergence < kept.divergence < 1
    for result in (kept, free):
        assert result.ask("Q(Theft | AntiTheft) / Q(Theft | not AntiTheft)") <= 0.5 + 1e-9
        assert result.ask("Q(Accident = None)") == pytest.approx(0.9, abs=1e-9)


@pytest.mark.parametrize("rounded", [False, True])  # rounded, the values are few enough to search
@pytest.mark.parametrize("view", ["sd(x) = 0.9", "corr(x, y) = 0.6"])
def test_a_view_does_not_depend_on_where_the_columns_have_their_zero(scenarios, view, rounded):
    x, y = (scenarios[0][name].round(0 if rounded else 6) for name in "xy")
    near, far = (ifthen.from_rows({"x": x + zero, "y": y - zero}).learn(view).solve() for zero in (0, 1e5))
    assert far.weights() == pytest.approx(near.weights(), rel=1e-6)
