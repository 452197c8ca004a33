"""Statements that are partly trusted, or that give way, in a stage that is not convex."""

import numpy as np
import pytest
from structure_support import SOFT, random_case
from support import DIVERGENCES, T

import ifthen

APART = "P(A) = 0.4; P(C) = 0.3; keep structure\n"
COLLIDER = """P(A) = 0.4; P(D) = 0.3
P(C | A, D) = 0.9; P(C | A, not D) = 0.6; P(C | not A, D) = 0.7; P(C | not A, not D) = 0.1
keep structure
"""


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_sources_on_one_quantity_end_at_their_linear_pool(divergence):
    lines = "learn Q(C | A) = 0.9 with confidence 0.8; learn Q(C | A) = 0.2 with confidence 0.5"
    result = ifthen.parse(COLLIDER + lines).solve(divergence=divergence)
    assert result.ask("Q(C | A)") == pytest.approx((0.69 + 4 * 0.9 + 0.2) / 6, abs=1e-9)


def test_conditionals_that_the_graph_ties_together_do_not_drop_an_antecedent():
    lines = "learn Q(C | A) = 0.9{0}; learn Q(C | not A) = 0.2{0}"
    trusted = ifthen.parse(APART + lines.format(" with confidence 0.5")).solve()
    assert (trusted.ask("Q(A)"), trusted.ask("Q(C)")) == pytest.approx((0.4, (0.3 + 0.9 + 0.2) / 3), abs=1e-9)
    yielded = ifthen.parse(APART + lines.format("")).solve(compromise=True)
    assert yielded.ask("Q(A)") == pytest.approx(0.4)
    assert 0.4 < yielded.ask("Q(C)") < 0.7


def test_a_study_of_one_row_gives_the_dirichlet_mean():
    result = ifthen.parse(
        T + "change only C; prior worth 100 cases; learn Q(C | A) = 12/40 from 40 cases"
    ).solve()
    assert (result.ask("Q(C | A)"), result.ask("Q(A)")) == pytest.approx((0.45, 0.4), abs=1e-9)
    assert result.proved_global


@pytest.mark.parametrize("seed", range(4))
def test_the_posterior_is_the_ordinary_one_for_the_values_reached(seed):
    lines = random_case(seed, [SOFT[:3]] * 2).text.splitlines()
    prior, stated = (
        "\n".join([*lines[:-2], "keep structure"]),
        [line.removeprefix("learn ") for line in lines[-2:]],
    )
    result = ifthen.parse(prior).learn(*(f"{text} with confidence 0.7" for text in stated)).solve()
    terms = [text.split(" = ")[0] for text in stated]
    plain = ifthen.parse(prior).learn(*(f"{term} = {result.ask(term)!r}" for term in terms)).solve()
    assert result.table() == pytest.approx(plain.table(), abs=1e-7)


def test_a_trusted_mean_goes_with_an_exact_volatility_on_many_rows():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    model = ifthen.from_rows({"x": x, "y": x / 2 + noise}).learn("sd(x) = 0.7")
    result = model.extend("learn mean(y) = 0.3 with confidence 0.5").solve()
    plain = model.extend(f"learn mean(y) = {result.ask('mean(y)')!r}").solve()
    assert 0.1 < result.ask("mean(y)") < 0.2
    assert result.weights() == pytest.approx(plain.weights(), rel=1e-7)


def test_a_conflict_under_the_graph_offers_the_compromise():
    with pytest.raises(ifthen.Conflict, match=r"Q\(C\) = 0.7 instead of 0.9"):
        ifthen.parse(COLLIDER + "learn Q(C) = 0.9; learn Q(C) = 0.5").solve()


def test_a_conflict_says_that_no_compromise_was_found():
    model = ifthen.parse("P(A) = 0; P(B) = 0.5; keep structure; learn Q(A) = 0.3; learn Q(B) = 0.4")
    with pytest.raises(ifthen.Conflict, match="No compromise was found"):
        model.solve(compromise=True)
