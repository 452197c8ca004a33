"""Exact statements, with tiny priors, near-conflicts, dependent statements and forced zeros."""

import random
from typing import NamedTuple

from gmpy2 import mpq
from support import DIVERGENCES

import ifthen
from ifthen.errors import Unsolved
from stress.judge import Polytope, judge
from stress.routes import IN_FLOATS, TREES_ALONE, UNDER_KL, solved, states


class Statement(NamedTuple):
    text: str
    rows: list
    equality: bool
    needed: set  # the cells of which one must keep some mass


def finest(route):
    """The decimal place of the nearest approach to 0, to 1 or to a clash."""
    return 4 if route in TREES_ALONE else 2 if route in IN_FLOATS else 9


def event(rng, size):
    cells = set(rng.sample(range(size), rng.randint(1, size - 1)))
    return cells, states(cells)


def scalar(rng, size, witness, route):
    (cells, subject), everything = event(rng, size), set(range(size))
    given, condition = event(rng, size) if rng.random() < 0.5 else (everything, "")
    is_mean = rng.random() < 0.15 and route != "packed rows"
    values = [mpq(i if is_mean else i in cells) for i in range(size)]
    weight = sum(witness[i] for i in given)
    if weight and rng.random() < 0.85:
        target = sum(witness[i] * values[i] for i in given) / weight
    else:
        target = mpq(rng.randint(0, 10), 10) * (size - 1 if is_mean else 1)
    if rng.random() < 0.12:
        target += (
            rng.choice([-1, 1])
            * min(target, abs(1 - target))
            * mpq(1, 10 ** min(rng.randint(4, 9), finest(route)))
        )
    relation = rng.choice(["=", "=", "=", "<=", ">="])
    quantity = ("mean(X" if is_mean else f"Q({subject}") + (f" | {condition})" if condition else ")")
    row = [(values[i] - target) * (i in given) * (-1 if relation == "<=" else 1) for i in range(size)]
    needed = given if is_mean or target not in (0, 1) else everything
    return Statement(f"{quantity} {relation} {target}", [row], relation == "=", needed)


def margin(name, levels, witness):
    """The witness's own distribution of a column, which puts each cell at a level."""
    shares = {k: sum(w for w, own in zip(witness, levels, strict=True) if own == k) for k in set(levels)}
    shares = {k: share / sum(witness) for k, share in sorted(shares.items())}
    text = ", ".join(f"{name.lower()}{k}: {share}" for k, share in shares.items())
    rows = [[(own == k) - share for own in levels] for k, share in shares.items()]
    return Statement(f"Q({name}) = ({text})", rows, True, set(range(len(levels))))


def problem(seed, route):
    """A prior, statements, a divergence, and any bounds on the weights."""
    rng, packs, bounds = random.Random(seed), route == "packed rows", None
    size, depth = rng.randint(3, 9) + 6 * packs, rng.choice([1, 1, 6, 15])
    depth = min(depth, 3) if route in IN_FLOATS - TREES_ALONE else depth
    prior = [10 ** -rng.uniform(0, depth) if rng.random() < 0.6 else rng.uniform(0.1, 1) for _ in range(size)]
    if rng.random() < 0.1:
        prior[rng.randrange(size)] = 0.0
    zeros, rare = rng.choice([0, 0, 0.4]), rng.choice([0, 0, 0.3])
    rarest = 2 if route in IN_FLOATS else 9
    witness = [
        mpq(rng.randint(1, 20), 10 ** (min(rng.randint(3, 9), rarest) * (rng.random() < rare)))
        for _ in range(size)
    ]
    witness = [mass * (rng.random() >= zeros) for mass in witness]
    if route == "bounded rows":
        bounds = rng.choice([0, 0.1, 0.5]), rng.choice([2, 5, 100])
        witness = [mpq(f"{mass:.0e}") * rng.randint(1, 8) for mass in prior]
    statements = [scalar(rng, size, witness, route) for _ in range(rng.randint(1, 5) + 5 * packs)]
    if rng.random() < 0.15:
        statements.append(rng.choice(statements))
    divergence = rng.choice([*DIVERGENCES, f"alpha({rng.choice([-2, 0.3, 0.9, 1.5, 3])})"])
    if ("margins" in route or (bounds and seed % 2)) and any(witness) and size > 3:
        columns = {"G": [i % 3 for i in range(size)], "H": [i // 3 for i in range(size)]}
        statements[2:] = [margin(name, levels, witness) for name, levels in columns.items()]
    return (
        [mass / sum(prior) for mass in prior],
        statements,
        "kl" if route in UNDER_KL else divergence,
        bounds,
    )


def constraints_of(prior, statements, bounds):
    found = [(row, each.equality) for each in statements for row in each.rows]
    for sign, bound in zip((1, -1), bounds or (), strict=False):
        for cell, mass in enumerate(prior):
            if 0 < (limit := mpq(str(bound)) * mpq(mass) / sum(map(mpq, prior))) < 1:
                found.append(([sign * ((i == cell) - limit) for i in range(len(prior))], False))
    return found


def solvable_on(prior, statements, bounds):
    """The cells that can have mass, or none if the statements conflict."""
    possible = [i for i, mass in enumerate(prior) if mass]
    support = Polytope(constraints_of(prior, statements, bounds), possible).support()
    return support if all(each.needed & set(support) for each in statements) else []


def is_thin(constraints, support):
    """Whether chance has brought the targets within 1e-5 of a clash, so that some cell can hold no more."""
    polytope, unseen = Polytope(constraints, support), set(support)
    while unseen:
        masses = polytope.lowest({i: -(i == min(unseen)) for i in support})
        if masses[min(unseen)] < 1e-5:
            return True
        unseen -= {i for i, mass in masses.items() if mass >= 1e-5}
    return False


def linear_forms(statements):
    return [
        " + ".join(f"{x} * Q(X = {i})" for i, x in enumerate(row)) + (" = 0" if each.equality else " >= 0")
        for each in statements
        for row in each.rows
    ]


def spread_of(prior, statements, divergence):
    """The greatest factor on a cell that keeps some mass, over the least."""
    answer = solved("table", prior, linear_forms(statements), divergence=divergence)
    factors = [new / old for new, old in zip(answer, prior, strict=True) if new]
    return max(factors) / min(factors)


def examine(seed, route):
    """Solve one problem and judge the outcome. Returns its kind, and the worst relative error of a cell."""
    prior, statements, divergence, bounds = problem(seed, route)
    support, constraints = solvable_on(prior, statements, bounds), constraints_of(prior, statements, bounds)
    if route in IN_FLOATS and is_thin(constraints_of(prior, statements, None), support):
        return "past the limits of floats", 0
    settings = {"divergence": divergence} | ({"keep_weights": bounds} if bounds else {})
    try:
        answer = solved(route, prior, [each.text for each in statements], **settings)
    except Unsolved:
        if route in IN_FLOATS and divergence != "kl" and spread_of(prior, statements, divergence) > 1000:
            return "refused, past the limits of floats", 0
        raise
    except ifthen.Conflict as conflict:
        if "the closest beliefs rule out" in conflict.message:
            # Then the same rows, as linear forms, must have a true minimum that rules the antecedent out.
            answer = solved("rows" if bounds else "table", prior, linear_forms(statements), **settings)
            judge(prior, constraints, support, divergence, answer)
            assert not all(answer[sorted(each.needed)].any() for each in statements)
            return "antecedent lost", 0
        assert not support, "a false conflict"
        named = [statements[span.line - 1] for span in conflict.spans]
        assert not solvable_on(prior, named, bounds), "the statements named do not clash"
        spared = (named[:i] + named[i + 1 :] for i in range(len(named)))
        assert all(solvable_on(prior, others, bounds) for others in spared), "not irreducible"
        return "conflict", 0
    if not support:  # only a contradiction below the stated limit may go unnoticed
        limit = 1e-9 if route in {"network", *TREES_ALONE} else 1e-11
        for row, equality in constraints:
            terms = [float(value) * mass for value, mass in zip(row, answer, strict=True)]
            miss = abs(sum(terms)) if equality else -sum(terms)
            assert miss <= limit * sum(map(abs, terms)), "a conflict was missed"
        assert all(answer[sorted(each.needed)].any() for each in statements), "a conflict was missed"
        return "conflict within rounding", 0
    error = judge(prior, constraints, support, divergence, answer)
    return "forced zeros" if len(support) < sum(map(bool, prior)) else "interior", error
