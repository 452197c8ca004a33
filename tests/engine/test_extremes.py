"""Ranges on every path, against the exact simplex method of the judge. Set IFTHEN_STRESS to run more."""

import os
import random

import numpy as np
import pytest
from exact import Polytope
from gmpy2 import mpq
from support import as_network

import ifthen
from ifthen.engine.backends import tree
from ifthen.errors import Unsolved

THIN = [5000462, 5005842]  # sets whose ends the rounding of the targets moves by 1e-8


def states(cells):
    return f"X in {{{', '.join(map(str, cells))}}}"


def problem(seed):
    rng = random.Random(seed)
    size = rng.randint(3, 8)
    prior = [rng.random() * (rng.random() > 0.1) + 1e-9 * (i == 0) for i in range(size)]
    witness = [mpq(rng.randint(1, 9), 10 ** (7 * (rng.random() < 0.1))) * (p > 0) for p in prior]
    lines, rows = [], []
    for _ in range(rng.randint(0, 4)):
        given = {0, *rng.sample(range(size), rng.randint(1, size))}
        event, relation = rng.sample(range(size), rng.randint(1, size - 1)), rng.choice(["=", "<=", ">="])
        target = sum(witness[i] for i in given.intersection(event)) / sum(witness[i] for i in given)
        lines.append(f"Q({states(event)} | {states(given)}) {relation} {target}")
        row = [((i in event) - target) * (i in given) * (-1 if relation == "<=" else 1) for i in range(size)]
        rows.append((row, relation == "="))
    given = {0, *rng.sample(range(size), rng.randint(1, size))}
    return np.array(prior) / sum(prior), lines, rows, rng.sample(range(size), rng.randint(1, size - 1)), given


def exact_end(prior, rows, event, given, sign):
    """By Dinkelbach's method, from the other end of the scale."""
    value, cells = mpq(sign > 0), [i for i, mass in enumerate(prior) if mass]
    while True:
        q = Polytope(rows, cells).lowest({i: sign * ((i in event) - value) * (i in given) for i in cells})
        top, bottom = (
            sum(mass for i, mass in q.items() if i in own) for own in (given.intersection(event), given)
        )
        if sign * (top - value * bottom) >= 0:
            return float(value)
        value = top / bottom


@pytest.mark.parametrize("network", [False, True], ids=["cells", "tree"])
def test_random_ranges_are_exact(monkeypatch, network):
    monkeypatch.setattr(tree, "FEW_CELLS", 0)
    for seed in [*range(int(os.environ.get("IFTHEN_STRESS", 1500)) // 10), *([] if network else THIN)]:
        prior, lines, rows, event, given = problem(seed)
        model = as_network(prior) if network else ifthen.from_table(prior, ["X"])
        found = model.learn(*lines).range(f"Q({states(event)} | {states(given)})")
        assert found == pytest.approx(
            [exact_end(prior, rows, event, given, sign) for sign in (1, -1)], abs=1e-9
        ), seed


def test_an_end_that_rounding_has_hidden_is_an_error(monkeypatch):
    monkeypatch.setattr(tree, "FEW_CELLS", 0)
    prior, lines, _, event, given = problem(5006473)
    with pytest.raises(Unsolved):
        as_network(prior).learn(*lines).range(f"Q({states(event)} | {states(given)})")


def test_a_set_thinner_than_rounding_is_not_taken_for_empty():
    lines = [
        "Q(X = 1) = 10000000/30000001",
        "Q(X = 0) >= 20000000/30000001",
        "Q(X = 1) <= 10000000/30000001",
        "Q(X = 0 | X != 1) >= 20000000/20000001",
    ]
    found = ifthen.from_table([0.2, 0.3, 0.5], ["X"]).learn(*lines).range("Q(X = 2 | X != 1)")
    assert found == pytest.approx([0, 1 / 20000001], rel=1e-9, abs=1e-18)
