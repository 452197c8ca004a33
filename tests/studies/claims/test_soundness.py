"""No false claim is proved and no true one refuted, by the judge in claim_oracle.

IFTHEN_CLAIMS sets the number of random claims, and IFTHEN_CLAIMS_SEED the first seed.
"""

import os
import random
from collections import Counter
from contextlib import suppress

import pytest
from claim_models import two
from claim_oracle import TIE, NoValue, mp, number, random_story, value

import ifthen
from ifthen.compiler.parameters import parse_number
from ifthen.errors import OutOfTime
from ifthen.studies.claims.ranged_claim import RangedClaim
from ifthen.studies.closed_forms import worker
from ifthen.studies.closed_forms.exactness import fixing
from ifthen.studies.tasks import Workers

COUNT, FIRST = int(os.environ.get("IFTHEN_CLAIMS", 36)), int(os.environ.get("IFTHEN_CLAIMS_SEED", 0))
POINTS, SECONDS = 16, 2


def judged(story, seed):
    """The truth of each comparison, at those of some points at which the judge finds the claim a value."""
    found = []
    for point, prior in story.points(random.Random(seed), POINTS):
        with suppress(NoValue):
            found += [story.truths(point, prior)] if prior or not isinstance(story.rows, str) else []
    return found


def at_witness(story, witness):
    point = {name: number(witness.parameters[name]) for name in story.ranges}
    for name, (opens, low, high, closes) in story.ranges.items():
        assert point[name] - value(low, {}) > (TIE if opens == "(" else -TIE)
        assert value(high, {}) - point[name] > (TIE if closes == ")" else -TIE)
    prior = [
        sum(number(p) for event, p in witness.prior.items() if eval(event, dict(w))) for w in story.worlds
    ]
    prior = [mass / sum(prior) for mass in prior] if witness.prior else None
    assert not (prior and story.rows == "any regular") or min(prior) > 0
    # A tie at an irrational point is given to 80 digits by the search, and to 30 by z3.
    shown = [
        each.fraction for each in [*witness.parameters.values(), *witness.prior.values()] if each.fraction
    ]
    rounded = any(each.denominator > 10**25 for each in shown)
    return [story.truths(point, prior, tie) for tie in [TIE] + [mp.mpf("1e-25")] * rounded]


def outcome(seed):
    story = random_story(seed)
    model, fixed = ifthen.parse(str(story)), {name: parse_number(text) for name, text in story.fixed.items()}
    try:
        (verdict,) = model.check(
            fixed, points=2000, proof_seconds=SECONDS, seed=seed, executor=Workers(cores=1)
        )
    except ifthen.Error:
        assert not judged(story, seed), "the claim has a value"
        return "unjudged"
    if verdict.status == "refuted":
        claim = RangedClaim.of(fixing(model.problem, fixed), model.problem.claims[0])
        with suppress(OutOfTime):  # the prover alone, with no search before it to catch a false claim
            assert not worker.call("claims.proof:prove", SECONDS, claim, SECONDS / 4).proved
        try:
            assert any(all(each[:-1]) and not each[-1] for each in at_witness(story, verdict.witnesses[0]))
        except NoValue:
            return "refuted, beyond the judge"
    elif verdict.status == "proved":
        if not (truths := judged(story, seed)):
            return "proved, beyond the judge"
        supposed = [each[-1] for each in truths if all(each[:-1])]
        assert all(supposed)
        assert not (verdict.vacuous and supposed)
    return verdict.status


def test_random_claims_get_no_wrong_verdict():
    outcomes, wrong = Counter(), []
    for seed in range(FIRST, FIRST + COUNT):
        try:
            outcomes[outcome(seed)] += 1
        except AssertionError as error:
            wrong.append(f"Seed {seed}: {error}\n{random_story(seed)}")
    print(dict(outcomes))
    assert not wrong, "\n\n".join(wrong)
    assert outcomes["proved"] > COUNT / 8
    assert outcomes["refuted"] > COUNT / 3


NEARLY_SURE = "learn if A then C with probability w"


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ("let c = sqrt(43); claim c*c != 43", "refuted"),
        ("let c = sqrt(43); claim c*c = 43", "proved"),
        ("let x = 1 in [0, sqrt(2)]; claim x^2 <= 2", "proved"),
        ("let x = 1 in [0, sqrt(2)]; claim x^2 < 2", "refuted"),
        ("let x = 1 in [0, sqrt(2)); claim x^2 < 2", "proved"),
        ("let x = 0.2 in [0, 0.3333333333333333]; claim 3 * x < 1", "proved"),
        ("let x = 0.2 in [0, 0.33333333333333334]; claim 3 * x <= 1", "refuted"),
        (f"let w = 1/(1 + exp(-40)); {NEARLY_SURE}; claim Q(C | A) = 1", "refuted"),
        (f"let w = 1 - 1e-100; {NEARLY_SURE}; divergence inverse-kl; claim Q(A) = a", "proved"),
        (f"let w = 1 - 1e-100; {NEARLY_SURE}; claim Q(C | A) = 1", "refuted"),
        ("claim 1 + (1e-20 * a) * (1e-20 * a) * (1e-20 * a) * (1e-20 * a) > 1", "proved"),
        (
            "let w = 2; claim (1 + 1e-24 * a)^4 - 4 * (1 + 1e-24 * a)^3 + 6 * (1 + 1e-24 * a)^2 > 3 + 4e-24 * a",
            "proved",
        ),
        ("claim a = p or 1 + (a - p)^4 > 1", "proved"),
        ("claim 1 + 1e-200 = 1 + a * 0", "refuted"),
        ("learn Q(C | A) = 0.9; divergence alpha(1e-30); claim Q(A) = a", "not proved"),
        ("learn Q(C | A) = 0.9; divergence alpha(1 + 1e-14); claim Q(A) = Q[kl](A)", "not proved"),
    ],
)
def test_exactness_comes_from_the_text(lines, status):
    model = two(lines)
    fixed = {"w": model.parameters["w"].value} if "let w" in lines else None
    (verdict,), (searched,) = (model.check(fixed, points=2000, proof_seconds=each) for each in (10, 0))
    assert verdict.status == status or (status == "not proved" and verdict.status != "proved")
    assert searched.status != "refuted" or status != "proved"


def test_a_float_from_python_is_its_decimal_and_the_verdict_says_so():
    (verdict,) = two("claim 3 * a < 1").check({"a": 1 / 3}, points=100)
    assert verdict.status == "proved"
    assert "at a = 0.3333333333333333" in verdict.scope
    assert two("claim 3 * a < 1").check({"a": parse_number("1/3")}, points=100)[0].status == "refuted"


@pytest.mark.parametrize(
    "lines",
    [
        "learn Q(A) = 0.9 with confidence 0.5; claim Q(A) = 0.9",
        "learn Q(A) = 0.9 with confidence 0.5; learn Q(C) = 0.5; claim Q(A) = 0.9",
        "prior worth 10 cases; learn Q(A) = 9/10 from 10 cases; claim Q(A) = 0.9",
        "compromise; let x = 0.5; learn Q(A) = 0.9; learn Q(A) = x; claim Q(A) = 0.9",
        "learn Q(A) = 0.9; observe C; claim Q(A) = 0.9",
        "learn Q(A) = 0.9; then learn Q(C) = 0.5; claim Q[1](A) = Q(A)",
        "learn Q(C | A) = 0.9; claim Q[hellinger](A) = Q(A)",
        "learn if A then C with probability 0.9; claim Q[conjunction](C | A) = 0.9",
        "learn Q(C) = 0.9; change only C; claim Q(A | C) = P(A | C)",
        "var X: low, mid, high; P(X) = (0.2, 0.3, 0.5); learn Q(X) = (0.5, 0.3, 0.2); claim Q(X = low) = 0.2",
        "learn Q(A) = 0.3333333333333333; learn Q(not A) = 0.6666666666666666; claim Q(A) = 7",
        "learn Q(A) = 0.9; claim lowest Q(C) = Q(C)",
    ],
)
def test_the_prover_alone_overlooks_no_kind_of_line(lines):
    problem = two(lines).problem
    assert not worker.call("claims.proof:prove", 10, RangedClaim.of(problem, problem.claims[0]), 10).proved
