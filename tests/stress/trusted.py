"""Statements that are partly trusted, against the equations of the rule, worked out afresh."""

import random

import numpy as np
from scipy.optimize import brentq
from support import DIVERGENCES

from stress.routes import UNDER_KL, model_on, solved, states, wide_bounds

SLOPES = {
    "kl": np.log,
    "inverse-kl": lambda r: -1 / r,
    "hellinger": lambda r: -(r**-0.5),
    "chi2": lambda r: r,
    "neyman": lambda r: -(r**-2.0),
    "jensen-shannon": lambda r: np.log(r / (1 + r)),
}


def alone(slope, p, given, y):
    """The multiplier that brings a conditional from p to y, where its condition has the probability `given`."""

    def imbalance(mass):
        r = mass / given
        return y * slope(r * y / p) + (1 - y) * slope(r * (1 - y) / (1 - p)) - slope((1 - mass) / (1 - given))

    r = 1 if given > 1 - 1e-12 else brentq(imbalance, 1e-30, 1 - 1e-15, xtol=1e-300, rtol=1e-15) / given
    return slope(r * y / p) - slope(r * (1 - y) / (1 - p))


def problem(seed):
    """A prior over X, and statements (event, condition, relation, target, confidence)."""
    rng = random.Random(seed)
    size = rng.randint(4, 9)
    prior = np.array([rng.uniform(0.05, 1) ** rng.choice([1, 3]) for _ in range(size)])
    statements = []
    for _ in range(rng.randint(2, 8)):
        given = rng.sample(range(size), rng.randint(2, size))
        event = given[: rng.randint(1, len(given) - 1)]
        target = rng.choice([0, 1]) if rng.random() < 0.1 else round(rng.uniform(0.01, 0.99), 2)
        confidence = rng.choice([0.05, 0.3, 0.5, 0.8, 0.9, 0.97])
        statements.append((event, given, rng.choice(["=", "=", "=", "<=", ">="]), target, confidence))
    return prior / prior.sum(), statements


def text_of(event, given, relation, target, confidence):
    return f"Q({states(event)} | {states(given)}) {relation} {target} with confidence {confidence}"


def examine(seed, route):
    prior, statements = problem(seed)
    divergence = "kl" if route in UNDER_KL else DIVERGENCES[seed % 7 % 6]
    settings = {"divergence": divergence} | wide_bounds(route)
    lines = [text_of(*each) for each in statements]
    q, slope = solved(route, prior, lines, **settings), SLOPES[divergence]
    wanted, sizes = np.zeros((2, len(prior)))
    emptied = np.zeros(len(prior), dtype=bool)
    for event, given, relation, x, confidence in statements:
        if not q[given].any():  # as with plain statements, the closest beliefs under chi2 may leave it empty
            notes = model_on(route, prior, lines).solve(**settings).notes
            assert divergence == "chi2" and any("nothing to pull on" in note for note in notes)
            emptied[given] = True
            continue
        p, y = (masses[event].sum() / masses[given].sum() for masses in (prior, q))
        rest = q[sorted(set(given) - set(event))].sum() / q[given].sum()
        if (relation == "<=" and y <= x) or (relation == ">=" and y >= x):
            continue
        if (min(y, rest) < 1e-7 and divergence != "chi2") or abs(y - p) < 1e-5:
            return "beyond the judge's digits", 0
        multiplier = (
            confidence / (1 - confidence) * (x - y) * alone(slope, p, prior[given].sum(), y) / (y - p)
        )
        row = np.isin(range(len(prior)), event) - y * np.isin(range(len(prior)), given)
        wanted += multiplier * row
        sizes += np.abs(multiplier) * (row != 0) / min(1, max(abs(x - y), 1e-3) * 10)
    left = q > 1e-280
    gaps = slope(q[left] / prior[left]) - wanted[left]
    assert np.ptp(gaps) <= 1e-8 * (1 + sizes.max() + np.abs(gaps).max())
    if divergence == "chi2":  # an empty cell is one that the multipliers would take below 0
        assert (wanted[~left & ~emptied] + gaps.mean() <= 1e-8).all()
    return "antecedent emptied" if emptied.any() else "judged", 0
