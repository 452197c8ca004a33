"""Proofs: what they reach in the two papers, and that they never cover a counterexample."""

import itertools
import math
import operator
import random
import sys
from fractions import Fraction

import numpy as np
import pytest
import sympy
from claim_models import PAPERS, SKI, random_model, two

import ifthen
from ifthen.compiler.expressions import Connective, Trend
from ifthen.engine.plan import Plan
from ifthen.studies.claims.proof import prove
from ifthen.studies.claims.ranged_claim import RangedClaim
from ifthen.studies.closed_forms import worker
from ifthen.studies.closed_forms.boxes import Side, sign_on
from ifthen.studies.closed_forms.cases import combined, factored

# The places of the false claims in each file.
ERRATA = {
    "2019-disabler": [0],
    "2019-proposition-2": [3, 4, 5, 10],
    "2019-prose-ponens-tollens": [0, 1],
    "2020-proposition-2": [0],
    "2020-prose-outfit": [0],
    "2020-prose-proportion": [0],
    "2020-prose-strong-conditional": [0],
    "2020-prose-threshold": [1],
}


def proves(model):
    """The prover alone, with no search before it to catch a false claim."""
    problem = model.problem
    return prove(RangedClaim.of(problem, problem.claims[0]), 20).proved


@pytest.mark.parametrize("name", sorted(p.stem for p in PAPERS.glob("*.ifthen")))
def test_each_claim_of_the_papers_is_proved_or_refuted(name):
    verdicts = ifthen.load(PAPERS / f"{name}.ifthen").check(points=5000)
    expected = ["refuted" if place in ERRATA.get(name, []) else "proved" for place in range(len(verdicts))]
    assert [verdict.status for verdict in verdicts] == expected


CLOSED = "let k = 0.5 in [0, 1]; learn if A then C with strength k"


@pytest.mark.parametrize(
    ("lines", "true"),
    [
        (f"{CLOSED}; claim Q(A) <= a", True),
        (f"{CLOSED}; claim Q(A) < a", False),  # at k = 0
        (f"{CLOSED}; claim Q(A and not C) > 0", False),  # at k = 1
        (f"{CLOSED}; claim Q(C) increases with k", False),
        (f"{CLOSED}; divergence neyman; claim k < 1 implies Q(A) >= a", True),
        (f"{CLOSED}; divergence neyman; claim Q(A) >= a", False),  # at k = 1 it conditions
        (f"{CLOSED}; divergence inverse-kl; claim Q(A) = a", False),
        (f"{CLOSED}; divergence hellinger; claim Q(A) decreases with k", True),
        ("let x = 0.5; learn Q(A) >= x; claim Q(A) = max(a, x)", True),
        ("let x = 0.5; learn Q(A and C) = x; learn Q(A) = 0.5; claim Q(A and not C) > 0", False),
        ("let x = 0.5; learn Q(A and C) = x; learn Q(A) = 0.5; claim Q(A and not C) >= 0", True),
        # chi2 clips Q(A and C) at 0 here, which the linear solution would miss.
        ("learn Q(A) = 0.3; learn Q(C) = 0.1; divergence chi2; claim Q(A and C) != 0", False),
        ("let x = 0 in [-5, 5]; claim x / x = 1", True),
        ("let x = 0 in [-5, 5]; claim min(1, 1 / x^2) * x^2 > 0", False),
        ("let x = 0 in [-5, 5]; claim 1 / x increases with x", False),
        ("let x = 0 in [-5, 5]; claim -1 / x increases with x", False),  # across 0
        ("let x = 0 in [-5, 5]; claim x^3 increases with x", True),
        ("let x = 0 in [-5, 5]; claim exp(x) >= 1 + x", True),
        ("let x = 0 in [-5, 5]; claim exp(x) > 1 + x", False),
        ("claim log(a) < a - 1 and sqrt(a) > a and a^p < 1", True),
        ("assume a > 2; claim a < 0", False),  # nothing to speak of
    ],
)
def test_ends_empty_cells_and_divisions_by_zero(lines, true):
    assert proves(two(lines)) == true


def swept(problem, formula, grid):
    """Where a formula holds and where it has a value, by the solver."""
    if isinstance(formula, Connective):
        premise, known = swept(problem, formula.parts[0], grid)
        conclusion, valued = swept(problem, formula.parts[1], grid)
        return ~premise | conclusion, known & valued
    if isinstance(formula, Trend):
        plan = Plan(problem, [formula.expression], problem.settings)
        lower = grid | {formula.parameter: (grid[formula.parameter] + 0.25) / 2}
        one, other = (plan.evaluate(each, careful=False).values[0] for each in (grid, lower))
        step = grid[formula.parameter] - lower[formula.parameter]
        rise = (one - other) * np.sign(step) * (1 if formula.increases else -1)
        return rise > 1e-13, ~np.isnan(rise) & (step != 0)
    plan = Plan(problem, [formula.left, formula.right], problem.settings)
    gap = np.subtract(*plan.evaluate(grid, careful=False).values)
    sign = np.sign(gap) * (np.abs(gap) > 1e-11)
    allowed = {"<": [-1], "<=": [-1, 0], "=": [0], "!=": [-1, 1], ">=": [0, 1], ">": [1]}[formula.relation]
    return np.isin(sign, allowed), ~np.isnan(gap)


def test_nothing_proved_fails_in_a_dense_sweep():
    outcomes = []
    for seed in range(50):
        model = ifthen.parse(random_model(seed))
        problem = model.problem
        outcomes.append(proves(model))
        if not outcomes[-1]:
            continue
        axes = [[x for x in np.arange(9) / 8 if x in each.range] for each in problem.parameters.values()]
        grid = dict(zip(problem.parameters, np.array(list(itertools.product(*axes))).T, strict=True))
        holds, counted = swept(problem, problem.claims[0].formula, grid)
        for assumption in problem.assumptions:
            counted &= swept(problem, assumption.formula, grid)[0]
        assert holds[counted].all(), random_model(seed)
    assert 8 < sum(outcomes) < 30


def test_signs_on_a_box_agree_with_exact_values():
    ring, x, y = sympy.ring("x, y", sympy.ZZ)
    random, decided = np.random.default_rng(0), 0
    for _ in range(300):
        terms = [x**i * (1 - x) ** j * y**k for i, j, k in random.integers(0, 3, (3, 3)).tolist()]
        polynomial = sum((term * int(random.choice([-1, 1, 2])) for term in terms), ring.zero)
        low, closed = Fraction(int(random.choice([-1, 0, 0, 1])), 3), (random.random(3) < 0.5).tolist()
        box = [Side(low, Fraction(1), closed[0], closed[1]), Side(Fraction(0), None, closed[2])]
        sign, strictly = sign_on(polynomial, box)
        decided += abs(sign)
        inside = [low + (1 - low) * Fraction(n, 7) for n in range(1, 7)], [Fraction(1, 9), Fraction(50)]
        axes = [values + side.ends * strictly for values, side in zip(inside, box, strict=True)]
        for u, v in itertools.product(*axes) if sign else ():
            assert sign * sum(int(c) * u**i * v**j for (i, j), c in polynomial.items()) > 0
    assert decided > 100


def test_z3_finds_a_counterexample_that_the_search_misses():
    (verdict,) = two("claim abs(a - 0.123456) + abs(p - 0.654321) + abs(q - 0.4242) > 0").check(points=50)
    assert verdict.counterexample == {"a": 0.123456, "p": 0.654321, "q": 0.4242}


def test_a_proof_out_of_time_falls_back_to_the_search():
    model = ifthen.parse(SKI)
    (verdict,) = model.check(claims="(Q(E) + Q(S))^60 > 0", points=25_000, proof_seconds=0.2)
    assert (verdict.status, verdict.reason) == ("unrefuted", "The proof ran out of time, at 0.2 s.")
    assert verdict.points.decided > 20_000
    assert model.check(claims="Q(E) > 0", points=100, proof_seconds=120)[0].status == "proved"


def test_without_the_extra(monkeypatch):
    monkeypatch.setattr(worker, "find_spec", lambda module: None)
    monkeypatch.setitem(sys.modules, "sympy", None)
    model = two("ask Q(A); claim a > 0")
    (verdict,) = model.check(points=100)
    assert verdict.status == "unrefuted"
    assert "pip install" in verdict.reason
    with pytest.raises(ifthen.InputError, match=r"pip install.*symbolic"):
        model.derive()


def test_a_claim_on_as_many_parameters_as_are_allowed():
    names = [f"x{i}" for i in range(200)]
    model = ifthen.parse("".join(f"let {name} = 0.5; " for name in names) + "P(A) = x0")
    (found,) = model.check(claims=f"{' + '.join(names)} < 200", points=1000)
    assert found.status == "proved"


@pytest.mark.parametrize("seed", range(5))
def test_factors_and_lowest_terms_are_those_of_sympy(seed):
    field, x, y, z = sympy.field("x, y, z", sympy.ZZ)
    parts = [x, 1 - x, 2 * x * y - 4 * z, y - z, x**2 + y**2, y * z + 3, field(-6), 1 - y]
    pick = random.Random(seed).choices
    for operation in [operator.add, operator.sub, operator.mul, operator.truediv] * 10:
        one, two = (math.prod(pick(parts, k=2)) / math.prod(pick(parts, k=2)) for _ in range(2))
        for other in two, one:
            found = combined(operation, one, other)
            assert found == operation(one, other)
            content, factors = found.numer.factor_list()
            assert (factored(found.numer)[0], dict(factored(found.numer)[1])) == (content, dict(factors))
