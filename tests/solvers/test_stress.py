"""Seeded random problems with tiny priors, near-conflicts, dependent statements and forced zeros.

Set IFTHEN_STRESS to run more of them, as in IFTHEN_STRESS=100000.
"""

import os
import random

import pytest
from exact import Polytope, judge
from gmpy2 import mpq
from support import DIVERGENCES, as_network

import ifthen

COUNT, PARTS = int(os.environ.get("IFTHEN_STRESS", 1000)), 10


def event(rng, size):
    cells = set(rng.sample(range(size), rng.randint(1, size - 1)))
    return cells, f"X in {{{', '.join(map(str, sorted(cells)))}}}"


def statement(rng, size, witness):
    """A statement's text, its row, whether it is an equality, and the cells that must keep some mass."""
    (cells, subject), everything = event(rng, size), set(range(size))
    given, condition = event(rng, size) if rng.random() < 0.5 else (everything, "")
    is_mean = rng.random() < 0.15
    values = [mpq(i if is_mean else i in cells) for i in range(size)]
    weight = sum(witness[i] for i in given)
    if weight and rng.random() < 0.85:
        target = sum(witness[i] * values[i] for i in given) / weight
    else:
        target = mpq(rng.randint(0, 10), 10) * (size - 1 if is_mean else 1)
    if rng.random() < 0.12:
        target += rng.choice([-1, 1]) * min(target, abs(1 - target)) * mpq(1, 10 ** rng.randint(4, 9))
    relation = rng.choice(["=", "=", "=", "<=", ">="])
    quantity = ("mean(X" if is_mean else f"Q({subject}") + (f" | {condition})" if condition else ")")
    row = [(values[i] - target) * (i in given) * (-1 if relation == "<=" else 1) for i in range(size)]
    needed = given if is_mean or target not in (0, 1) else everything
    return f"{quantity} {relation} {target}", row, relation == "=", needed


def problem(seed):
    rng = random.Random(seed)
    size, depth = rng.randint(3, 9), rng.choice([1, 1, 6, 15])
    prior = [10 ** -rng.uniform(0, depth) if rng.random() < 0.6 else rng.uniform(0.1, 1) for _ in range(size)]
    if rng.random() < 0.1:
        prior[rng.randrange(size)] = 0.0
    zeros, rare = rng.choice([0, 0, 0.4]), rng.choice([0, 0, 0.3])
    witness = [
        mpq(rng.randint(1, 20), 10 ** (rng.randint(3, 9) * (rng.random() < rare))) for _ in range(size)
    ]
    witness = [mass * (rng.random() >= zeros) for mass in witness]
    statements = [statement(rng, size, witness) for _ in range(rng.randint(1, 5))]
    if rng.random() < 0.15:
        statements.append(rng.choice(statements))
    divergence = rng.choice([*DIVERGENCES, f"alpha({rng.choice([-2, 0.3, 0.9, 1.5, 3])})"])
    return [mass / sum(prior) for mass in prior], statements, divergence


def solvable_on(prior, statements):
    """The cells that can have mass, or none if the statements conflict."""
    constraints = [(row, equality) for _, row, equality, _ in statements]
    support = Polytope(constraints, [i for i, mass in enumerate(prior) if mass]).support()
    return support if all(needed & set(support) for *_, needed in statements) else []


def examine(seed, network=False):
    """Solve one problem and judge the outcome. Returns its kind, and the worst relative error of a cell."""
    prior, statements, divergence = problem(seed)
    model, divergence = (
        (as_network(prior), "kl") if network else (ifthen.from_table(prior, ["X"]), divergence)
    )
    support, constraints = (
        solvable_on(prior, statements),
        [(row, equality) for _, row, equality, _ in statements],
    )
    model = model.learn(*(text for text, *_ in statements))
    try:
        answer = model.solve(divergence=divergence).table().reshape(len(prior), -1).sum(axis=1)
    except ifthen.Conflict as conflict:
        if "the closest beliefs rule out" in conflict.message:
            # Then the same rows, as linear forms, must have a true minimum that rules the antecedent out.
            forms = [" + ".join(f"{x} * Q(X = {i})" for i, x in enumerate(row)) for row, _ in constraints]
            linear = [
                form + (" = 0" if equality else " >= 0")
                for form, (_, equality) in zip(forms, constraints, strict=True)
            ]
            answer = ifthen.from_table(prior, ["X"]).learn(*linear).solve(divergence=divergence).table()
            judge(prior, constraints, support, divergence, answer)
            assert not all(answer[sorted(needed)].any() for *_, needed in statements)
            return "antecedent lost", 0
        assert not support, "a false conflict"
        named = [statements[span.line - 1] for span in conflict.spans]
        assert not solvable_on(prior, named), "the statements named do not clash"
        assert all(solvable_on(prior, named[:i] + named[i + 1 :]) for i in range(len(named))), (
            "not irreducible"
        )
        return "conflict", 0
    if not support:  # only a contradiction below the stated limit may go unnoticed
        for _, row, equality, needed in statements:
            terms = [float(value) * mass for value, mass in zip(row, answer, strict=True)]
            miss = abs(sum(terms)) if equality else -sum(terms)
            assert (
                miss <= (1e-9 if network else 1e-11) * sum(map(abs, terms)) and answer[sorted(needed)].any()
            ), "a conflict was missed"
        return "conflict within rounding", 0
    error = judge(prior, constraints, support, divergence, answer)
    return "forced zeros" if len(support) < sum(map(bool, prior)) else "interior", error


HARDEST = [332, 9251, 11308, 11465, 12465, 23349, 25148, 76375, 96297, 2020398, 2062449, 2077227, 8078165]
HARDEST += [20042040, 20045147, 20054926]


@pytest.mark.parametrize("seed", HARDEST)
def test_problems_that_rounding_makes_hardest(seed):
    kind, error = examine(seed)
    assert kind != "conflict within rounding"
    assert error < 1e-9


def test_an_antecedent_that_underflows_is_no_clash():
    assert examine(21002846, network=True)[0] == "antecedent lost"


@pytest.mark.parametrize("network", [False, True], ids=["table", "network"])
@pytest.mark.parametrize("part", range(PARTS))
def test_random_problems_are_solved_or_rightly_refused(part, network):
    kinds = set()
    for seed in range(part, COUNT, PARTS):
        try:
            kinds.add(examine(seed, network)[0])
        except (AssertionError, ifthen.Error) as error:
            pytest.fail(f"seed {seed}: {error}")
    assert kinds >= {"conflict", "forced zeros", "interior"}
