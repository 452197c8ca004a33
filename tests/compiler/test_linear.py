"""Comparisons that look curved but are linear, and those that are not."""

import random

import numpy as np
import pytest
from support import T

import ifthen


def stage(model):
    (only,) = model.problem.stages("conditional")
    return only


@pytest.mark.parametrize(
    ("curved", "plain"),
    [
        ("Q(C | A) / Q(not C | A) = 3", "Q(C | A) = 0.75"),
        ("Q(C | A) / (1 - Q(C | A)) >= 3", "Q(C | A) >= 0.75"),
        ("Q(A) / Q(not A) <= 1/4", "Q(A) <= 0.2"),
        ("2 = Q(A) / Q(C)", "Q(A) = 2 * Q(C)"),
        ("Q(A | C) / Q(C | A) = 2", "Q(A) = 2 * Q(C)"),
        ("Q(C and A) / Q(A) = 0.9", "Q(C | A) = 0.9"),
        ("Q(C | A) * Q(A) = 0.3", "Q(A and C) = 0.3"),
        ("Q(A) / (Q(A) + Q(C)) >= 0.75", "Q(A) >= 3 * Q(C)"),
        ("1 / Q(A) >= 4", "Q(A) <= 0.25"),
        ("Q(A) / (-2 * Q(C)) <= -1", "Q(A) >= 2 * Q(C)"),
        ("log2(Q(A) / Q(not A)) >= 2", "Q(A) >= 0.8"),
        ("1 - log(Q(A)) >= 3", "Q(A) <= exp(-2)"),
        ("Q(A) / Q(not A) = 3 * P(A) / P(not A)", "Q(A) = 2/3"),
    ],
)
@pytest.mark.parametrize("divergence", ["kl", "hellinger"])
def test_a_ratio_is_the_statement_without_it(curved, plain, divergence):
    model = ifthen.parse(T).learn(curved)
    assert stage(model).convex
    expected = ifthen.parse(T).learn(plain).solve(divergence=divergence).table()
    assert model.solve(divergence=divergence).table() == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    ["Q(C | A) / Q(C) = 2", "Q(C | A) = Q(C | not A)", "Q(A) * Q(C) = 0.1", "Q(A) / (Q(A) - Q(C)) >= 2"],
)
def test_what_is_curved_stays_so(text):
    assert not stage(ifthen.parse(T).learn(text)).convex


def test_a_ratio_is_not_met_by_ruling_out_both_its_sides():
    with pytest.raises(ifthen.Conflict):
        ifthen.parse(T).learn("Q(A) / Q(C) = 2", "not C").solve()


def test_every_linear_form_has_the_sign_of_its_comparison():
    rng, linear = random.Random(1), 0
    terms = [
        "Q(A)",
        "Q(not A)",
        "Q(C)",
        "Q(A and C)",
        "Q(C | A)",
        "Q(not C | A)",
        "Q(A | C)",
        "1",
        "0.3",
        "-2",
    ]

    def phrase(depth):
        return (
            f"({phrase(depth - 1)} {rng.choice('+-*//')} {phrase(rng.randrange(depth))})"
            if depth
            else rng.choice(terms)
        )

    columns = {"A": np.array([0, 0, 1, 1]), "C": np.array([0, 1, 0, 1])}
    for _ in range(400):
        left, masses = phrase(rng.randint(1, 2)), np.array([rng.random() for _ in range(4)])
        model = ifthen.from_table(masses.reshape(2, 2), ["A", "C"])
        try:
            gap = model.solve().ask(left) - 0.7
            (statement,) = stage(model.learn(f"{left} >= 0.7")).statements
        except ifthen.InputError:  # no Q, or a division by 0
            continue
        for constraint in statement.scalars:
            row = sum(float(c.value) * feature.on(columns) for feature, c in constraint.terms)
            assert np.sign(np.sum(row * masses)) == np.sign(gap), left
            linear += 1
    assert linear > 100
