"""Ranges, some over very thin sets, against the judge's exact simplex method."""

import random

import numpy as np
import pytest
from gmpy2 import mpq

from stress.judge import Polytope
from stress.routes import IN_FLOATS, model_on, states, swept, wide_bounds


def problem(seed, rarest=7):
    rng = random.Random(seed)
    size = rng.randint(3, 8)
    prior = [rng.random() * (rng.random() > 0.1) + 1e-9 * (i == 0) for i in range(size)]
    witness = [mpq(rng.randint(1, 9), 10 ** (rarest * (rng.random() < 0.1))) * (p > 0) for p in prior]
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


def examine(seed, route):
    prior, lines, rows, event, given = problem(seed, 2 if route in IN_FLOATS else 7)
    model, quantity = model_on(route, prior, lines), f"Q({states(event)} | {states(given)})"
    found = (
        swept(model, [f"lowest {quantity}", f"highest {quantity}"])
        if route == "sweep"
        else model.range(quantity, **wide_bounds(route))
    )
    assert found == pytest.approx([exact_end(prior, rows, event, given, sign) for sign in (1, -1)], abs=1e-9)
    return "judged", 0
