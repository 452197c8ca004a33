"""Probabilities drawn with no regard for each other, against Lawson and Hanson's nonnegative least squares."""

import random

import numpy as np
import pytest
from gmpy2 import mpq
from scipy.optimize import nnls
from support import DIVERGENCES

from stress.judge import Polytope, judge
from stress.routes import UNDER_KL, solved, states


def problem(seed):
    """A prior, and statements (event, relation, target). Round targets often leave a cell only just empty."""
    rng = random.Random(seed)
    size, scale = rng.randint(3, 7), rng.choice([10, 100])
    prior = np.array([rng.uniform(0.05, 1) ** 3 for _ in range(size)])
    statements = [
        (
            rng.sample(range(size), rng.randint(1, size - 1)),
            rng.choice(["=", "=", "=", "<=", ">="]),
            rng.randint(1, scale - 1) / scale,
        )
        for _ in range(rng.randint(3, 9))
    ]
    return prior / prior.sum(), statements


def examine(seed, route):
    prior, statements = problem(seed)
    divergence = "kl" if route in UNDER_KL else DIVERGENCES[seed % 6]
    lines = [f"Q({states(event)}) {relation} {target}" for event, relation, target in statements]
    q = solved(route, prior, lines, divergence=divergence, compromise=True)
    signs = np.array([-1 if relation == "<=" else 1 for _, relation, _ in statements])
    bounds = np.array([relation != "=" for _, relation, _ in statements])
    rows = np.array([np.isin(range(len(prior)), event) - x for event, _, x in statements]) * signs[:, None]
    # The masses may be scaled freely, so a wish that they sum to 1 changes only their scale.
    matrix = np.vstack([np.hstack([rows, -np.eye(len(rows))[:, bounds]]), np.arange(len(q) + bounds.sum()) < len(q)])
    least = nnls(matrix, np.arange(len(matrix)) == len(rows))[0][: len(q)]
    misses, wanted = (np.where(bounds, np.minimum(rows @ x, 0), rows @ x) for x in (q, least / least.sum()))
    assert misses == pytest.approx(wanted, abs=1e-9), "not the least squared misses"
    # Of all the beliefs that miss by the same, the answer must be the closest.
    exact, constraints = [mpq(float(mass)) for mass in q], []
    for (event, _, target), sign, bound in zip(statements, signs.tolist(), bounds, strict=True):
        reached = sum(exact[i] for i in event) / sum(exact)
        aim = mpq(str(target)) if bound and sign * (reached - target) > 1e-9 else reached
        constraints.append(([sign * ((i in event) - aim) for i in range(len(q))], not bound))
    error = judge(prior, constraints, Polytope(constraints, list(range(len(q)))).support(), divergence, q)
    return "gave way" if np.abs(wanted).max() > 1e-9 else "no clash", error
