"""Proving a claim: in each case of its closed forms, z3 must show that it cannot fail."""

import time

from ifthen.compiler.expressions import Connective, Relation
from ifthen.studies.claims.inquiry import Inquiry
from ifthen.studies.closed_forms.cases import Case, each_case
from ifthen.studies.closed_forms.exactness import NoClosedForm, free_ranges
from ifthen.studies.closed_forms.forms import Form
from ifthen.studies.closed_forms.stages import Evaluator

_CONNECTIVES = {"implies": "=>", "iff": "="}


def prove(inquiry: Inquiry, seconds: float) -> tuple[bool, str, list[float] | None]:
    """Whether the claim is proved, how or why not, and perhaps a point at which z3 thinks that it fails."""
    deadline = time.monotonic() + 0.9 * seconds  # so that z3 mostly stops by itself, and the worker lives on
    evaluator, ranges = Evaluator(inquiry.problem, inquiry.settings), free_ranges(inquiry.problem)
    cases = 0
    try:
        for case, claim in each_case(
            [ranges[name] for name in inquiry.rows], lambda case: _stated(inquiry, evaluator, case)
        ):
            cases += 1
            # The facts about unknowns are of high degree, and slow z3 down where it does not need them.
            if case.facts and case.example(f"(not {claim})", seconds / 10, with_facts=False) is False:
                continue
            example = case.example(f"(not {claim})", deadline - time.monotonic())
            if example is True:
                raise TimeoutError
            if example is not False:
                cause = (
                    "the bounds that z3 has for roots, powers and logarithms are too loose"
                    if case.unknowns
                    else "z3 finds a failure that is too slight to confirm"
                )
                return False, f"There is no proof: {cause}.", example
    except NoClosedForm as cause:
        return False, f"There is no proof, for want of a closed form: {cause}.", None
    if not cases:
        return False, "There is no proof: in exact arithmetic the claim has a value nowhere.", None
    return True, f"By closed forms and z3{f', in {cases} cases' if cases > 1 else ''}.", None


def _stated(inquiry: Inquiry, evaluator: Evaluator, case: Case) -> str | None:
    """The claim in SMT-LIB, or None if the case is outside the region."""
    values = [Form(case, value) for value in case.values]
    settings = [dict(zip(inquiry.names, values, strict=False))]
    if trend := inquiry.trend:
        if values[-1] <= settings[0][trend.parameter]:
            return None
        settings.append(settings[0] | {trend.parameter: values[-1]})
    if not all(evaluator.assumed(case, free) for free in settings):
        return None
    gauge = inquiry.gauge
    sides = [evaluator.forms(case, free, gauge.sides.expressions) for free in settings]
    lefts, rights = sides[-1], sides[0] if trend else sides[0][len(gauge.relations) :]
    said = {
        r: left.says(r.relation, right)
        for r, left, right in zip(gauge.relations, lefts, rights, strict=False)
    }

    def spelled(formula: object) -> str:
        if isinstance(formula, Relation):
            return said[formula]
        assert isinstance(formula, Connective)
        return f"({_CONNECTIVES.get(formula.name, formula.name)} {' '.join(map(spelled, formula.parts))})"

    return spelled(gauge.formula)
