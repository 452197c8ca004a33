"""Proving a claim: in each case of its quantities' forms, z3 must show that it cannot fail.

The forms are closed ones, or else unknowns of which the statements' own word is known. The methods take turns,
one question to z3 at a time, so that an easy proof does not wait for a hopeless one.
"""

import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import compress, count, islice

from ifthen.compiler.expressions import Connective, Relation
from ifthen.errors import LimitError, OutOfTime
from ifthen.studies.claims.premises import Knowledge, PremiseEvaluator
from ifthen.studies.claims.ranged_claim import RangedClaim
from ifthen.studies.claims.verdict import Proof
from ifthen.studies.closed_forms.cases import UNKNOWNS, Case, each_case
from ifthen.studies.closed_forms.comparisons import assumed_sides
from ifthen.studies.closed_forms.evaluator import FormEvaluator, Forms, in_domain, side_of
from ifthen.studies.closed_forms.exactness import NoClosedForm, free_ranges
from ifthen.studies.closed_forms.forms import Form
from ifthen.studies.closed_forms.smt import cost, start_afresh

Attempt = Generator[int, None, Proof]  # yields the cost of its next question to z3

_CONNECTIVES = {"implies": "=>", "iff": "="}
_OWN_SHARE = 0.85  # of the time: then the prover stops by itself, and its process lives on
# The work that others do before a method starts. Cheap tries come first, then what settles most claims.
_CLOSED_AFTER, _MINIMAL_AFTER = 3, 20
_LATER_CASES = 8


def prove(claim: RangedClaim, seconds: float) -> Proof:
    """Raises OutOfTime after so many seconds of the processor."""
    deadline = time.process_time() + _OWN_SHARE * seconds
    start_afresh()
    closed, failure = _by_closed_forms(claim), None
    work = {
        _by_premises(claim, Knowledge.STATEMENTS): 0,
        _by_premises(claim, Knowledge.NO_PRIOR): 0,
        closed: _CLOSED_AFTER,
        _by_premises(claim, Knowledge.MINIMUM): _MINIMAL_AFTER,
    }
    while work and time.process_time() < deadline:
        method = min(work, key=work.__getitem__)
        try:
            work[method] += next(method)
        except StopIteration as end:
            proof: Proof = end.value
            if proof.proved or proof.exact:
                return proof
            failure = proof if method is closed else failure
            del work[method]
    if failure:
        return failure
    raise OutOfTime("The proof ran out of time.")


def _by_closed_forms(claim: RangedClaim) -> Attempt:
    try:
        return (yield from _attempt(claim, FormEvaluator(claim.problem).forms, UNKNOWNS, "closed forms"))
    except NoClosedForm as cause:
        return Proof(False, f"There is no proof, for want of a closed form: {cause}.")


def _by_premises(claim: RangedClaim, knowledge: Knowledge) -> Attempt:
    expressions = [*claim.comparer.sides.expressions, *assumed_sides(claim.problem)]
    try:
        evaluator = PremiseEvaluator(claim.problem, expressions, knowledge)
        if evaluator.is_worth_trying and not (claim.prior.weights and knowledge is Knowledge.NO_PRIOR):
            unknowns = UNKNOWNS + evaluator.unknowns * (2 if claim.trend else 1)
            proof = yield from _attempt(claim, evaluator.forms, unknowns, knowledge.value)
            return replace(proof, exact=False)
    except (NoClosedForm, LimitError):
        pass
    return Proof(False, "")


def _attempt(claim: RangedClaim, forms: Forms, unknowns: int, basis: str) -> Attempt:
    ranges, weights = free_ranges(claim.problem), set(claim.prior.weights.values())
    box = [side_of(ranges[name]) for name in claim.rows]
    # Only the ratios of a free prior's weights matter, and z3 does better without their upper ends.
    box = [
        replace(side, high=None) if name in weights else side
        for name, side in zip(claim.rows, box, strict=True)
    ]
    cases, failure = 0, None
    found = each_case(box, partial(_stated, claim, forms), coarse=True, unknowns=unknowns)
    for case, statement in found:
        cases += not case.premises or case.allows("true")  # premises that clash would prove anything
        if (example := (yield from _counterexample(case, f"(not {statement})"))) is not None:
            failure = _failure(claim, case, statement, example)
            break
    if failure:
        with suppress(NoClosedForm):  # a later case may have an example that rests on no bounds
            for case, statement in islice(found, 0 if failure.exact else _LATER_CASES):
                later = not case.rests_on_unknowns(statement) and case.example(f"(not {statement})")
                if isinstance(later, list):
                    return _failure(claim, case, statement, later)
        return failure
    if not cases:
        return Proof(False, "There is no proof: in exact arithmetic the claim has a value nowhere.")
    return Proof(True, f"By {basis} and z3{f', in {cases} cases' if cases > 1 else ''}.")


def _failure(claim: RangedClaim, case: Case, statement: str, example: list[Fraction]) -> Proof:
    is_weight = [name in claim.prior.weights.values() for name in claim.rows]
    # This brings the weights back into their ranges.
    scale = 2 * max(compress(example, is_weight), default=1)
    example = [x / scale if weight else x for x, weight in zip(example, is_weight, strict=True)]
    if case.rests_on_unknowns(statement):
        cause = "the bounds that z3 has for roots, powers and logarithms are too loose"
        return Proof(False, f"There is no proof: {cause}.", example)
    return Proof(False, "There is no proof: z3 finds a failure that could not be confirmed.", example, True)


def _counterexample(case: Case, failure: str) -> Generator[int, None, list[Fraction] | None]:
    """A point of the case at which the claim may fail, or None if there is surely none."""
    # The facts about unknowns are of high degree, and slow z3 down where it does not need them.
    without_facts = any(case.facts.values())
    for attempt in count():
        yield cost(attempt)
        if without_facts:
            if (example := case.example(failure, attempt, with_facts=False)) is False:
                break
            without_facts = example is True
        if (example := case.example(failure, attempt)) is False:
            break
        if example is not True:
            return example
    return None


def _stated(claim: RangedClaim, forms: Forms, case: Case) -> str | None:
    """The claim in SMT-LIB, or None if the case is outside the domain."""
    values = [Form(case, value) for value in case.values]
    settings = [dict(zip(claim.names, values, strict=False))]
    if trend := claim.trend:
        if values[-1] <= settings[0][trend.parameter]:
            return None
        settings.append(settings[0] | {trend.parameter: values[-1]})
    if not all(in_domain(claim.problem, forms, case, free) for free in settings):
        return None
    comparer = claim.comparer
    sides = [forms(case, free, comparer.sides.expressions) for free in settings]
    lefts, rights = sides[-1], sides[0] if trend else sides[0][len(comparer.relations) :]
    said = {
        r: left.says(r.relation, right)
        for r, left, right in zip(comparer.relations, lefts, rights, strict=False)
    }

    def spelled(formula: object) -> str:
        if isinstance(formula, Relation):
            return said[formula]
        assert isinstance(formula, Connective)
        return f"({_CONNECTIVES.get(formula.name, formula.name)} {' '.join(map(spelled, formula.parts))})"

    return spelled(comparer.formula)
