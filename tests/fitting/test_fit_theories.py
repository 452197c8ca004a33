"""Traced predictions and their gradients, against formulas, a general minimiser and the engine."""

from dataclasses import fields

import numpy as np
import pytest
from fit_support import FORMULAS, conditioned, one_step
from support import DIVERGENCES

import ifthen
from ifthen.compiler.constraints import Statement
from ifthen.compiler.expressions import INFERENCES
from ifthen.compiler.settings import Settings
from ifthen.fitting.catalogue import bundled, chosen_theories
from ifthen.fitting.design import Prompt
from ifthen.fitting.prediction import Prediction, Predictor
from ifthen.fitting.tape import Tape

PRIOR = "let a = 0.5; let p = 0.6; let q = 0.3; P(A) = a; P(C | A) = p; P(C | not A) = q\n"
SOFT = "let s = 0.5; let l = 0.5; learn if A then C with strength s; minor premise with strength l\n"
TRUSTED = "let c = 0.5; let d = 0.5; learn if A then C with probability 0.9 with confidence c\n"
DISABLER = """let a = 0.5; let d = 0.2; let p = 0.7; let q = 0.3
P(A) = a; P(D) = d; P(C | A, not D) = p; P(C | A, D) = 0.1; P(C | not A) = q
"""
OWN = {
    "one step": PRIOR + SOFT,
    "material": PRIOR + SOFT.replace("minor", "then minor") + "reading material",
    "in turn, both soft": PRIOR + SOFT.replace("minor", "then minor") + "divergence neyman",
    "inequality": PRIOR + "let x = 0.6; learn if A then C with strength 0.2; learn Q(A) >= x",
    "fixed marginal": PRIOR
    + "let s = 0.5; learn if A then C with strength s; learn Q(C) = P(C); divergence hellinger",
    "likelihood": PRIOR
    + "let k = 2 in [1, 9]; learn if A then C with probability 0.9; then minor premise with likelihood ratio k",
    "functions": PRIOR + "let w = 0.5; learn if A then C with strength 0.3\n"
    "ask MP ^ w as MP; ask min(DA, w) as DA; ask 1 / (1 + exp(-w * log(AC))) as AC; ask sqrt(abs(MT - w)) as MT",
    "three variables": DISABLER + SOFT + "learn Q(D) = 0.4; divergence inverse-kl",
    "three variables, fitted power": DISABLER
    + SOFT
    + "learn Q(D) = 0.4; let r = 0.5 in [-1, 2]; divergence alpha(r)",
    "repeated statement": PRIOR + SOFT + "learn Q(C | A) = s + (1 - s) * p",
    "confidence": PRIOR
    + "let c = 0.5; learn if A then C with confidence c; then minor premise with confidence c",
    "cases": PRIOR
    + "let n = 40 in [1, 99]; prior worth 50 cases; learn if A then C with probability 0.9 from n cases",
    "sources on one quantity": PRIOR
    + TRUSTED
    + "learn Q(C | A) <= 0.5 with confidence d; learn Q(C | A) >= 0.4",
    "sources on two": PRIOR + TRUSTED + "learn Q(C) = 0.3 with confidence d",
    "trust beside a plain statement": PRIOR + TRUSTED + "minor premise with strength d; divergence hellinger",
    "trust and bounds": PRIOR
    + TRUSTED
    + "learn Q(C) <= 0.6 with confidence d; learn Q(A) >= 0.4; divergence inverse-kl",
    "trust, fitted power": PRIOR
    + TRUSTED
    + "minor premise with confidence d; let r = 0.5 in [-1, 1]; divergence alpha(r)",
    "trusted distribution": "var X: u, v, w; prior uniform; let c = 0.5; let x = 0.4\n"
    "learn Q(X) = (x / 2, x / 2, 1 - x) with confidence c\n"
    "ask Q(X = u) as MP; ask Q(X = v) as DA; ask Q(X = w) as AC; ask c as MT",
    "trust beside a certainty": PRIOR + TRUSTED + "minor premise; divergence hellinger",
    "range": PRIOR + "let x = 0.6; learn Q(A) in [x / 2, x]; then learn if A then C with strength 0.2",
    "other posteriors": PRIOR + SOFT + "ask Q[hellinger](A) as MP; ask Q[1, conjunction](A) as DA",
    "observation": PRIOR + SOFT + "let k = 2 in [1, 9]; observe C with likelihood ratio k; divergence neyman",
    "zero in the prior": "let a = 0.5; let p = 0.6; let s = 0.5; P(A) = a; P(C | A) = p; P(C | not A) = 0\n"
    "learn if A then C with strength s",
}


def theory(source, divergence=()):
    return chosen_theories(source, {"divergence": divergence}, ())[0]


def points(chosen, count=20, margin=0.05):
    low, _, high = chosen.ranges[:, :, None]
    return low + (high - low) * np.random.default_rng(1).uniform(margin, 1 - margin, (len(low), count))


def traced(chosen, prompt, values):
    prediction = chosen.prediction(prompt)
    assert prediction.trace
    found, slopes = Predictor.of([prediction], np.zeros(1, int), np.empty((1, 0))).at(values.T[:, None])
    return found[:, 0], slopes[:, 0].T


def all_four(chosen, values, **kind):
    return np.array([traced(chosen, Prompt(name, **kind), values)[0] for name in INFERENCES])


def assert_agrees_with_engine(chosen, values):
    for prompt in map(Prompt, INFERENCES):
        found, slopes = traced(chosen, prompt, values)
        steps = 1e-6 * np.eye(len(values))[:, :, None]
        moved = np.hstack([values, *(values + steps), *(values - steps)])
        expected, *sides = chosen.predict(prompt, moved)[0].reshape(-1, values.shape[1])
        up, down = np.split(np.array(sides), 2)
        np.testing.assert_allclose(found, expected, atol=1e-9)
        np.testing.assert_allclose(slopes, (up - down) / 2e-6, atol=2e-6, rtol=1e-5)


@pytest.mark.parametrize("name", FORMULAS)
def test_bundled_theories_equal_their_formulas(name):
    values = points(chosen := theory(name), margin=1e-4)
    np.testing.assert_allclose(all_four(chosen, values), FORMULAS[name](*values), atol=1e-12)
    assert not any(chosen.prediction(Prompt(inference)).stages for inference in INFERENCES)


@pytest.mark.parametrize("divergence", ["kl", "inverse-kl", "hellinger"])
def test_one_step_equals_a_general_minimiser(divergence):
    values = points(chosen := theory("one-step", divergence), 6, margin=0.15)
    expected = [[one_step(divergence, inference, *point) for point in values.T] for inference in range(4)]
    np.testing.assert_allclose(all_four(chosen, values), expected, atol=2e-6)


@pytest.mark.parametrize("divergence", [*DIVERGENCES, "alpha(3)", "fitted"])
@pytest.mark.parametrize("name", ["sequential", "one-step"])
def test_gradients_under_every_divergence(name, divergence):
    chosen = theory(name, divergence)
    assert_agrees_with_engine(chosen, points(chosen, 3 if divergence == "fitted" else 20))


@pytest.mark.parametrize("name", OWN)
def test_gradients_of_users_theories(name):
    chosen = theory(ifthen.parse(OWN[name]))
    assert_agrees_with_engine(chosen, points(chosen, 2 if "power" in name else 5 if "trust" in name else 20))


@pytest.mark.parametrize("divergence", ["kl", "inverse-kl", "hellinger", "chi2", "neyman", "jensen-shannon"])
@pytest.mark.parametrize("name", ["one step", "three variables", "inequality"])
def test_searches_near_the_ends_of_the_ranges(name, divergence):
    chosen = theory(ifthen.parse(OWN[name]), divergence)
    values = np.random.default_rng(2).choice([1e-4, 0.02, 0.5, 0.98, 1 - 1e-4], (len(chosen.parameters), 30))
    for prompt in (Prompt("AC"), Prompt("MT")):
        found, slopes = traced(chosen, prompt, values)
        np.testing.assert_allclose(found, chosen.predict(prompt, values)[0], atol=1e-7)
        assert np.isfinite(slopes).all()


@pytest.mark.parametrize("name", ["sequential", "one-step"])
@pytest.mark.parametrize(("power", "divergence"), [(1, "kl"), (1 + 1e-9, "kl"), (0, "inverse-kl")])
def test_a_fitted_power_passes_smoothly_through_the_named_ones(name, power, divergence):
    values, free = points(theory(name)), theory(name, "fitted")

    def at(value):
        return traced(free, Prompt("MT"), np.vstack([values, np.full(values.shape[1], value)]))

    np.testing.assert_allclose(at(power)[0], all_four(theory(name, divergence), values)[3], atol=1e-8)
    np.testing.assert_allclose(
        at(power)[1][-1], (at(power + 1e-3)[0] - at(power - 1e-3)[0]) / 2e-3, atol=1e-6
    )


@pytest.mark.parametrize("name", FORMULAS)
def test_a_reversed_conditional_swaps_the_prior(name):
    a, p, q, *rest = values = points(chosen := theory(name))
    c = a * p + (1 - a) * q
    expected = FORMULAS[name](c, a * p / c, a * (1 - p) / (1 - c), *rest)
    np.testing.assert_allclose(all_four(chosen, values, reversed=True), expected, atol=1e-12)


@pytest.mark.parametrize("name", bundled())
def test_before_the_conditional_only_the_minor_premise_counts(name):
    values = points(chosen := theory(name))
    a, p, q = values[:3]
    expected = conditioned(a, p, q)
    if "l" in chosen.parameters:  # Jeffrey's rule
        c = a * p + (1 - a) * q
        expected = values[-1] * expected + (1 - values[-1]) * np.array([c, 1 - c, a, 1 - a])
    np.testing.assert_allclose(all_four(chosen, values, before=True), expected, atol=1e-12)


def test_a_prediction_is_nan_where_the_model_is_invalid():
    text = "let x = 0.2; let y = 0.2; P(A) = x + y; P(C | A) = 0.7; P(C | not A) = 0.2\n"
    text += "learn if A then C with strength 2 * x"
    values = np.array([[0.3, 0.4, 0.6], [0.3, 0.9, 0.1]])
    assert np.isnan(traced(theory(ifthen.parse(text)), Prompt("AC"), values)[0]).tolist() == [
        False,
        True,
        True,
    ]


def test_the_tape_keeps_one_of_equal_rational_functions():
    tape = Tape()
    a, p = tape.input(), tape.input()
    assert a * p / (a * p + a * (1 - p)) is p
    assert (a + (1 - a)).constant == 1
    assert a * p != a + p


@pytest.mark.parametrize(
    "text",
    [
        PRIOR + TRUSTED + "learn Q(C) = 0.3 with confidence d; divergence jensen-shannon",
        PRIOR + "let x = 0.8; learn if A then C with strength 0.5; learn Q(C) = x; ask highest Q(A) as MP",
        PRIOR + "let x = 0.3; learn if A then C with probability 0.9; learn Q(C | A) = x; compromise",
        PRIOR + "let x = 0.3; learn if A then C with probability 0.9; learn Q(C | A) >= x; compromise",
    ],
    ids=["no trace", "range", "clash", "clash in part"],
)
def test_what_no_trace_covers_comes_from_the_engine(text):
    chosen = theory(ifthen.parse(text))
    values, prediction = points(chosen, 3), chosen.prediction(Prompt("MP"))
    values[-1, 0] = 0.95
    found, slopes = Predictor.of([prediction], np.zeros(1, int), np.empty((1, 0))).at(values.T[:, None])
    up, down = (values + step * np.eye(len(values))[:, -1:] for step in (1e-4, -1e-4))
    expected = [chosen.predict(Prompt("MP"), each)[0] for each in (values, up, down)]
    np.testing.assert_allclose(found[:, 0], expected[0], atol=1e-9)
    np.testing.assert_allclose(slopes[:, 0, -1], (expected[1] - expected[2]) / 2e-4, atol=2e-3)


def test_no_field_of_a_statement_or_of_the_settings_is_unknown_to_the_tracer():
    """A new one must be traced, or else make the stage Untraceable. Add it to OWN, and then here."""
    statement = {
        "span",
        "meaning",
        "bounds",
        "scalars",
        "likelihood",
        "nonlinear",
        "strict",
        "margins",
        "trust",
        "notes",
    }
    settings = {
        "divergence",
        "reading",
        "keep_structure",
        "weight_bounds",
        "final_weight_bounds",
        "compromise",
    }
    assert {each.name for each in fields(Statement)} <= statement
    assert {each.name for each in fields(Settings)} <= settings | {"worth", "free_tables"}


@pytest.mark.parametrize("divergence", ["kl", "inverse-kl", "hellinger"])
def test_trusted_statements_seldom_need_the_engine_near_the_ends_of_the_ranges(divergence, monkeypatch):
    text = "let c = 0.5; let d = 0.5; learn if A then C with confidence c; minor premise with confidence d"
    chosen = theory(ifthen.parse(PRIOR + text), divergence)
    values = np.random.default_rng(3).choice([1e-4, 0.003, 0.3, 0.5, 0.8, 0.997, 1 - 1e-4], (5, 100))
    monkeypatch.setattr(Prediction, "_solved", lambda *_: (np.nan, np.nan))
    assert np.isnan(all_four(chosen, values)).mean() <= 0.01
