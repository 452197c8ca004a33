"""The questions that `derive` is to answer, and the arguments that it takes."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Real

from ifthen import progress
from ifthen.compiler.expressions import Expression, Symbol, minus, reach
from ifthen.compiler.problem import Problem, Proposition
from ifthen.engine.update import Update
from ifthen.errors import Error, InputError, LimitError, OutOfTime, Span
from ifthen.language import syntax as s
from ifthen.language.parser import parse_question
from ifthen.studies.closed_forms import worker
from ifthen.studies.closed_forms.any_prior import with_free_prior
from ifthen.studies.closed_forms.comparisons import antecedents, assumed_sides, comparisons, syntax_of
from ifthen.studies.closed_forms.domain import domain_of, notes_of
from ifthen.studies.closed_forms.exactness import fixing
from ifthen.studies.closed_forms.formula import ClosedForm

SECONDS = 30.0
_PAST_LIMIT = "the search for one outgrew a limit of size or memory"

_Wanted = tuple[ClosedForm, Expression, str, Span]  # the last but one is a comparison's relation


def derive(
    problem: Problem,
    parameters: Mapping[str, float] | None = None,
    *,
    ask: Iterable[str] | str | None = None,
    seconds: float = SECONDS,
) -> list[ClosedForm]:
    """The closed form of each question in the parameters, checked against the solver. Needs the extra `symbolic`.

    `ask` gives questions or comparisons, in place of the model's own questions and claims. `parameters` fixes some
    of the parameters. Each closed form may take so many `seconds`.
    """
    if not (isinstance(seconds, Real) and 0 < float(seconds) < math.inf):
        raise InputError(f"The time for a closed form must be more than 0 seconds, but is {seconds!r}.")
    problem = fixing(problem, parameters)
    texts = [ask] if isinstance(ask, str) else list(ask or ())
    wanted = {each[0].comparison or each[0].question: each for each in _wanted(problem, texts)}
    if not wanted:
        raise InputError("The model asks nothing.", hint="Add a line such as `ask Q(A)`.")
    worker.require_extra()
    forms, errors = [], []
    for blank, expression, relation, span in progress.track(list(wanted.values()), "Deriving"):
        form = replace(blank, domain=domain_of(problem))
        try:
            forms.append(_derived(problem, (form, expression, relation, span), seconds))
        except Error as error:
            errors.append(error)
            forms.append(
                replace(
                    form, reason=_PAST_LIMIT if isinstance(error, LimitError) else "it has a value nowhere"
                )
            )
    if len(errors) == len(forms):
        raise errors[0]
    vacuity = tuple(_vacuity(problem, texts, seconds))
    return [replace(form, notes=(*notes_of(problem, form.notes), *vacuity)) for form in forms]


def _vacuity(problem: Problem, texts: list[str], seconds: float) -> Iterator[str]:
    """A note on each implication, of those asked about or else claimed, whose antecedent surely never holds."""
    nodes = [parse_question(text).expression for text in texts]
    asked = [
        Proposition(problem.names.formula(node), node.span) for node in nodes if isinstance(node, s.Logic)
    ]
    for claim in asked if texts else problem.claims:
        for antecedent in antecedents(claim.formula):
            supposed = replace(
                problem, assumptions=(*problem.assumptions, Proposition(antecedent, claim.span))
            )
            with suppress(LimitError):
                supposed, _ = with_free_prior(supposed, assumed_sides(supposed))
                if worker.call("closed_forms.evaluator:is_empty", seconds, supposed):
                    yield f"`{claim.span.text}` is vacuous: the antecedent never holds."


def _derived(problem: Problem, wanted: _Wanted, seconds: float) -> ClosedForm:
    blank, expression, relation, span = wanted
    problem, prior = with_free_prior(problem, [expression, *assumed_sides(problem)])
    try:
        form: ClosedForm | None = worker.call(
            "closed_forms.pieces:closed_form", seconds, problem, prior, blank, expression, relation
        )
    except OutOfTime:
        return replace(blank, reason=f"none was found in {seconds:g} s")
    except LimitError:
        return replace(blank, reason=_PAST_LIMIT)
    if form is None:
        Update(problem, problem.settings, problem.values(None)).value(expression, span)  # may name the cause
        raise InputError(
            f"{blank.question} has no value wherever the assumptions hold, if they ever do.", span
        )
    return form


def _wanted(problem: Problem, texts: list[str]) -> Iterator[_Wanted]:
    for text in texts or [""]:
        node = parse_question(text).expression if texts else None
        if isinstance(node, s.Comparison | s.Logic):
            problem.names.formula(node)
            yield from _differences(problem, node)
        else:
            yield from ((ClosedForm(q.label), q.expression, "", q.span) for q in problem.asking(text or None))
    for node in [] if texts else map(syntax_of, problem.claims):
        if isinstance(node, s.Trend):
            yield (
                ClosedForm(node.expression.span.text),
                problem.names.expression(node.expression),
                "",
                node.span,
            )
        for each in _differences(problem, node):  # a comparison of parameters is its own closed form
            if not all(isinstance(atom, Symbol) for atom in reach([each[1]], problem.derived)):
                yield each


def _differences(problem: Problem, node: s.Node) -> Iterator[_Wanted]:
    for each in comparisons(problem.names, node):
        left, right, relation = each.left.span.text, each.right.span.text, each.relation
        bracketed = (
            f"({right})" if isinstance(each.right, s.Call) and each.right.function in ("+", "neg") else right
        )
        blank = ClosedForm(
            left if right == "0" else f"{left} - {bracketed}",
            comparison=f"{left} {relation.relation} {right}",
        )
        yield blank, minus(relation.left, relation.right), relation.relation, each.left.span
