"""Probabilities drawn with no regard for each other, which must give way by the least sum of squared misses."""

import random
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq
from scipy.optimize import lsq_linear, nnls
from support import DIVERGENCES

from ifthen.engine import compromise
from stress.judge import Polytope, judge
from stress.routes import UNDER_KL, solved, states, wide_bounds


def problem(seed):
    """A prior, and statements (event, condition, relation, target). Round targets may only just empty a cell."""
    rng = random.Random(seed)
    size, scale, conditionals = rng.randint(3, 7), rng.choice([10, 100, 10**4]), rng.choice([0, 0, 0.3])
    prior, statements = np.array([rng.uniform(0.05, 1) ** 3 for _ in range(size)]), []
    for _ in range(rng.randint(3, 9)):
        given = rng.sample(range(size), rng.randint(2, size) if rng.random() < conditionals else size)
        event, relation = given[: rng.randint(1, len(given) - 1)], rng.choice(["=", "=", "=", "<=", ">="])
        statements.append((event, given, relation, rng.randint(1, scale - 1) / scale))
    return prior / prior.sum(), statements


def least_misses(rows, bounds):
    """The better of two methods, since SciPy's `nnls` can stop short on a degenerate problem.

    The masses may be scaled freely, so their wish to sum to 1 only scales them.
    """
    size, slacks = rows.shape[1], -np.eye(len(rows))[:, bounds]
    matrix = np.block([[rows, slacks], [np.ones(size), np.zeros(bounds.sum())]])
    wanted = 1.0 * (np.arange(len(matrix)) == len(rows))
    both = nnls(matrix, wanted)[0], lsq_linear(matrix, wanted, (0, np.inf), "bvls", tol=1e-15).x
    masses = min(both, key=lambda x: round(np.linalg.norm(matrix @ x - wanted), 12))[:size]
    found = rows @ masses / masses.sum()
    return np.where(bounds, np.minimum(found, 0), found)


def examine(seed, route):
    prior, statements = problem(seed)
    conditional, cells = any(len(given) < len(prior) for _, given, *_ in statements), range(len(prior))
    # Under chi2, the closest beliefs may rule an antecedent out, with or without a compromise.
    divergence = DIVERGENCES[seed % 6]
    divergence = "kl" if route in UNDER_KL or (conditional and divergence == "chi2") else divergence
    lines = [  # in fractions, since rounded shares that nearly sum to 1 would first be rescaled
        f"Q({states(event)}{f' | {states(given)}' * (len(given) < len(prior))}) {relation} {mpq(str(target))}"
        for event, given, relation, target in statements
    ]
    with mock.patch.object(compromise, "_guards", wraps=compromise._guards) as guards:
        q = solved(route, prior, lines, divergence=divergence, compromise=True, **wide_bounds(route))
    events, conditions = (np.array([np.isin(cells, each[k]) for each in statements]) for k in (0, 1))
    relations, targets = (np.array([each[k] for each in statements]) for k in (2, 3))
    signs, bounds, values = (
        np.where(relations == "<=", -1, 1),
        relations != "=",
        events @ q / (conditions @ q),
    )
    misses = np.minimum(signs * (values - targets), np.where(bounds, 0, np.inf))
    kind = "gave way" if np.abs(misses).max() > 1e-9 else "no clash"
    # Each square counts by its antecedent's probability, so the sum can only be judged nearby.
    if conditional:
        if any(call.args[1] for call in guards.call_args_list):
            return "antecedent held up", 0
        assert (signs * misses @ (events - values[:, None] * conditions)).min() > -1e-8, "the sum could fall"
    else:
        least = least_misses((events - targets[:, None]) * signs[:, None], bounds)
        assert misses == pytest.approx(least, abs=1e-9), "not the least squared misses"
    # Of all the beliefs that miss by the same, the answer must be the closest.
    exact, constraints = [mpq(float(mass)) for mass in q], []
    for (event, given, _, target), sign, bound in zip(statements, signs.tolist(), bounds, strict=True):
        reached = sum(exact[i] for i in event) / sum(exact[i] for i in given)
        stated = kind == "no clash" or (bound and sign * (reached - target) > 1e-9)
        aim = mpq(str(target)) if stated else reached
        constraints.append(([sign * ((i in event) - aim * (i in given)) for i in cells], not bound))
    return kind, judge(prior, constraints, Polytope(constraints, list(cells)).support(), divergence, q)
