"""Statements that are partly trusted: the five properties of the rule."""

import random

import numpy as np
import pandas as pd
import pytest
from stress.routes import model_on
from stress.trusted import problem, text_of
from support import DIVERGENCES, T

import ifthen
from ifthen.engine.backends.cells import OnCells

WIDE = T + "".join(f"P(D{i} | C) = 0.7; P(D{i} | not C) = 0.1\n" for i in range(4))
every_divergence = pytest.mark.parametrize("divergence", DIVERGENCES)


def survey(seed=0, size=300):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"A": rng.random(size) < 0.4, "x": rng.normal(size=size), "X": rng.choice(list("abc"), size)}
    )
    return ifthen.from_rows(frame.assign(C=rng.random(size) < 0.3 + 0.3 * frame.A))


PRIORS = {
    "written": lambda: (ifthen.parse(T), {}),
    "network": lambda: (ifthen.parse(WIDE), {}),
    "array": lambda: (ifthen.from_table([[48, 12], [16, 24]], ["A", "C"]), {}),
    "rows": lambda: (survey(), {}),
    "bounded": lambda: (survey(), {"keep_weights": (0.01, 50)}),
    "structure": lambda: (ifthen.parse(T), {"keep_structure": True}),
}


@pytest.mark.parametrize("divergence", ["kl", "hellinger", "chi2"])
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("quantity", ["Q(C)", "Q(A | C)"])
def test_statements_on_one_quantity_end_at_the_linear_pool(prior, quantity, divergence):
    (model, settings), rng = PRIORS[prior](), random.Random(prior + quantity + divergence)
    targets, weights = ([round(rng.uniform(0.1, 0.9), 2) for _ in range(2)] for _ in range(2))
    lines = [f"{quantity} = {x} with confidence {c}" for x, c in zip(targets, weights, strict=True)]
    result = model.learn(*lines).solve(divergence=divergence, **settings)
    odds = [c / (1 - c) for c in weights]
    pool = (result.ask("P" + quantity[1:]) + np.dot(odds, targets)) / (1 + sum(odds))
    assert result.ask(quantity) == pytest.approx(pool, abs=1e-8)
    plain = model.learn(f"{quantity} = {pool}").solve(divergence=divergence, **settings)
    assert result.ask("Q(A and C)") == pytest.approx(plain.ask("Q(A and C)"), abs=1e-7)
    assert [each.reached[0].miss for each in result.statements] == pytest.approx(
        pool - np.array(targets), abs=1e-8
    )


@every_divergence
@pytest.mark.parametrize("settings", [{}, {"keep_weights": (0.2, 6)}], ids=["free", "bounded"])
def test_means_and_distributions_pool_too(divergence, settings):
    model = survey()
    result = model.learn("mean(x | A) = 0.5 with confidence 0.75", "mean(x | A) = 0 with confidence 0.5")
    result = result.solve(divergence=divergence, **settings)
    assert result.ask("mean(x | A)") == pytest.approx((result.ask("prior mean(x | A)") + 1.5) / 5, abs=1e-8)
    result = model.learn("Q(X | A) = (a: 0.6, b: 0.3, c: 0.1) with confidence 0.8")
    result = result.solve(divergence=divergence, **settings)
    for state, share in zip("abc", (0.6, 0.3, 0.1), strict=True):
        expected = 0.2 * result.ask(f"P(X = {state} | A)") + 0.8 * share
        assert result.ask(f"Q(X = {state} | A)") == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("divergence", ["kl", "hellinger", "chi2"])
@pytest.mark.parametrize("bounds", [{"keep_weights": (0.7, 1.4)}, {"keep_final_weights": (0.5, 1.6)}])
@pytest.mark.parametrize("earlier", [[], ["learn Q(x > 0) = 0.55"]])
def test_bounds_that_bind_give_the_same_on_merged_cells(monkeypatch, earlier, bounds, divergence):
    lines = (
        "Q(C | A) = 0.9 with confidence 0.7; learn Q(X = a) = 0.6 with confidence 0.6; learn mean(x) = 0.1"
    )
    model = survey().extend("\nthen ".join([*earlier, f"learn {lines}"]))
    merged = model.solve(divergence=divergence, **bounds)
    assert any("hold back" in note for note in merged.notes)
    monkeypatch.setattr(OnCells, "_may_merge", False)
    assert merged.weights() == pytest.approx(model.solve(divergence=divergence, **bounds).weights(), rel=1e-8)


@every_divergence
@pytest.mark.parametrize("reading", ["conditional", "conjunction", "material"])
def test_confidence_alone_is_strength(divergence, reading):
    trusted, strong = (
        ifthen.parse(T).learn(f"if A then C with {word} 0.35").solve(divergence=divergence, reading=reading)
        for word in ("confidence", "strength")
    )
    assert trusted.table() == pytest.approx(strong.table(), abs=1e-9)


def test_cases_give_the_dirichlet_mean():
    model = ifthen.parse(T + "prior worth 100 cases; learn Q(C | A) = 12/40 from 40 cases")
    assert model.solve().ask("Q(C | A)") == pytest.approx((24 + 12) / 80, abs=1e-10)
    assert model.solve().statements[0].weight == pytest.approx(1)
    rows = survey().learn("Q(A) = 0.9 from 100 cases").solve()  # the rows count for their effective size
    assert rows.ask("Q(A)") == pytest.approx((300 * rows.ask("P(A)") + 90) / 400, abs=1e-10)


@pytest.mark.parametrize("seed", range(14))
def test_the_ends_of_confidence_the_order_of_lines_and_the_values_reached(seed):
    prior, statements = problem(seed)
    divergence, route = [*((name, "table") for name in DIVERGENCES), ("kl", "network")][seed % 7]

    def after(*lines):
        return model_on(route, prior, lines).solve(divergence=divergence)

    first, *others = (text_of(*each) for each in statements)
    stated = text_of(*statements[0][:3], 0.45, "")
    found = after(first, *others)
    assert after(*others[::-1], first).table() == pytest.approx(found.table(), abs=1e-8)
    for limit, near, plain in (0, 1e-9, []), (1, 1 - 1e-9, [stated.partition(" with")[0]]):
        expected = after(*plain, *others).table()
        assert after(f"{stated}{limit}", *others).table() == pytest.approx(expected, abs=1e-12)
        assert after(f"{stated}{near}", *others).table() == pytest.approx(expected, abs=1e-5)
    reached = [each.reached[0] for each in found.statements]
    if found.table().min() > 1e-6:
        values = [f"{each.quantity} = {each.value!r}" for each in reached]
        assert after(*values).table() == pytest.approx(found.table(), abs=1e-7)


@pytest.mark.parametrize("prior", [T, WIDE], ids=["cells", "tree"])
def test_plain_statements_hold_whatever_the_trusted_ones_say(prior):
    model = ifthen.parse(prior)
    assert model.learn("Q(A) >= 0.1 with confidence 0.9").solve().divergence == pytest.approx(0, abs=1e-15)
    for plain, value in ("Q(C | A) = 0.3", 0.3), ("if A then C", 1), ("not C", None), ("not A", None):
        result = model.learn(
            plain, "Q(C | A) = 0.9 with confidence 0.99", "Q(A) = 0.7 with confidence 0.9"
        ).solve()
        assert all(each.miss == 0 for each in result.statements[0].reached)
        assert value is None or result.ask("Q(C | A)") == pytest.approx(value, abs=1e-10)
    with pytest.raises(ifthen.Conflict, match="rules out A"):
        ifthen.parse(prior.replace("P(A) = 0.4", "P(A) = 0")).learn("Q(A) = 0.5 with confidence 0.1").solve()


@pytest.mark.parametrize("divergence", ["kl", "hellinger"])
def test_a_sweep_over_confidence_agrees_with_single_updates(divergence):
    lines = "learn Q(C | A) = 0.9 with confidence c; learn Q(C) = 0.2 with confidence 0.6; learn Q(A) <= 0.35"
    model, grid = ifthen.parse(f"let c = 0.5 in [0, 1]\n{T}{lines}"), np.linspace(0, 1, 9)
    swept = model.sweep({"c": grid}, "Q(A | C)", divergence=divergence)["Q(A | C)"].values.ravel()
    single = [model.solve({"c": c}, divergence=divergence).ask("Q(A | C)") for c in grid]
    assert swept == pytest.approx(single, abs=1e-9)


@pytest.mark.parametrize("more", ["", "".join(f"; P(U{i}) = 0.5" for i in range(3))], ids=["cells", "tree"])
def test_of_several_solutions_the_closest_is_returned_with_a_note(more):
    lines = "learn if A then C with confidence 0.92; learn not C with confidence c"
    model = ifthen.parse(f"let c = 0.9999; P(A) = 0.53; P(C | A) = 0.38; P(C | not A) = 0.46{more}; {lines}")
    result = model.solve()
    # The other roots are 0.99557 and 0.99990.
    assert result.ask("Q(not A)") == pytest.approx(0.53626, abs=1e-5)
    assert "more than one way" in result.notes[0] and not model.solve({"c": 0.9}).notes
    swept = model.sweep({"c": [0.5, 0.9999]}, "Q(not A)")["Q(not A)"]
    assert swept.values.ravel()[1] == pytest.approx(result.ask("Q(not A)"))


def test_a_conditional_that_a_plain_statement_holds_down():
    prior = "P(A) = 0.7606; P(C | A) = 0.1595; P(C | not A) = 0.0001"
    result = (
        ifthen.parse(prior).learn("if A then C with confidence 0.7534", "not C with strength 0.8377").solve()
    )
    assert result.residual < 1e-9


@every_divergence
def test_a_trusted_certainty_on_a_network_is_no_certainty(divergence):
    model = ifthen.parse(WIDE)
    assert model.learn("C with confidence 0.5").solve(divergence=divergence).ask("Q(C)") == pytest.approx(
        0.68
    )
    assert model.learn("C", "not C").solve(divergence=divergence, compromise=True).ask(
        "Q(C)"
    ) == pytest.approx(0.5)


@pytest.mark.parametrize("divergence", ["kl", "chi2"])
@pytest.mark.parametrize(
    ("line", "compromise"), [("Q(A) = 0.9 with confidence 0.9", False), ("Q(A) = 0.9", True)]
)
def test_a_target_beyond_the_bounds_on_weights_gets_as_far_as_they_allow(line, compromise, divergence):
    result = survey().learn(line).solve(keep_weights=(0.9, 1.1), compromise=compromise, divergence=divergence)
    assert result.ask("Q(A)") == pytest.approx(1.1 * result.ask("P(A)"), abs=1e-9)


def test_a_range_says_that_it_leaves_them_out():
    result = ifthen.parse(T + "learn Q(C) = 0.9 with confidence 0.5; ask range Q(C)").solve()
    assert [answer.posterior for answer in result.answers()] == [0, 1]
    assert "does not narrow a range" in result.notes[-1]


@pytest.mark.parametrize("prior", PRIORS)
def test_a_bound_that_is_met_does_not_pull_beside_plain_statements(prior):
    model, settings = PRIORS[prior]()
    plain, both = (model.learn("Q(C) = 0.61", *more) for more in ([], ["Q(A) >= 0.18 with confidence 0.1"]))
    assert both.solve(**settings).ask("Q(A)") == pytest.approx(plain.solve(**settings).ask("Q(A)"), abs=1e-9)


@every_divergence
@pytest.mark.parametrize("confidence", [0.999999, 1 - 1e-15])
def test_nearly_certain_sources_that_disagree_leave_the_antecedent_alone(divergence, confidence):
    lines = [f"{text} with confidence {confidence!r}" for text in ("Q(C | A) = 0.9", "Q(not C | A) = 0.9")]
    result, odds = ifthen.parse(T).learn(*lines).solve(divergence=divergence), confidence / (1 - confidence)
    plain = (
        ifthen.parse(T).learn(f"Q(C | A) = {(0.6 + odds) / (1 + 2 * odds)!r}").solve(divergence=divergence)
    )
    assert result.table() == pytest.approx(plain.table(), abs=1e-10) and not result.notes
