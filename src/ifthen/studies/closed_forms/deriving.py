"""`Model.derive`: its arguments, and the questions that it is to answer."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING

from ifthen.compiler.expressions import Expression, Symbol, minus, reach
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import DivergenceLike
from ifthen.engine.update import Update
from ifthen.errors import InputError, Span
from ifthen.language import syntax as s
from ifthen.language.parser import parse_question
from ifthen.studies.closed_forms.comparisons import comparisons, syntax_of
from ifthen.studies.closed_forms.exactness import fixing
from ifthen.studies.closed_forms.formula import ClosedForm
from ifthen.worlds.beliefs import Beliefs

if TYPE_CHECKING:
    from ifthen.model import Model

SECONDS = 30.0

_Wanted = tuple[ClosedForm, Expression, str, Span]  # the last but one is a comparison's relation


def derive(
    model: "Model",
    parameters: Mapping[str, float] | None = None,
    *,
    ask: Iterable[str] | str | None = None,
    divergence: DivergenceLike | None = None,
    reading: str | None = None,
    keep_structure: bool | None = None,
    seconds: float = SECONDS,
) -> list[ClosedForm]:
    """The closed form of each question in the parameters, checked against the solver. Needs the extra `symbolic`.

    `ask` gives questions or comparisons, in place of the model's own questions and claims. `parameters` fixes some
    of the parameters. Each closed form may take so many `seconds`.
    """
    from ifthen.studies.closed_forms import worker

    if not (isinstance(seconds, Real) and 0 < float(seconds) < math.inf):
        raise InputError(f"The time for a closed form must be more than 0 seconds, but is {seconds!r}.")
    problem = fixing(model.problem, parameters)
    settings = problem.configured(divergence, reading, keep_structure)
    wanted = {
        each[0].comparison or each[0].question: each
        for each in _wanted(problem, [ask] if isinstance(ask, str) else list(ask or ()))
    }
    if not wanted:
        raise InputError("The model asks nothing.", hint="Add a line such as `ask Q(A)`.")
    worker.require_extra()
    if isinstance(problem.prior, Beliefs):
        return [
            replace(blank, reason="the prior is not written in the model") for blank, *_ in wanted.values()
        ]
    found = []
    for blank, expression, relation, span in wanted.values():
        job = problem, settings, blank, expression, relation
        try:
            form = worker.within(seconds, "ifthen.studies.closed_forms.pieces", "closed_form", *job)
        except TimeoutError:
            form = replace(blank, reason=f"none was found in {seconds:g} s")
        if form is None:
            Update(problem, settings, problem.values(None)).value(
                expression, span
            )  # which may name the cause
            raise InputError(
                f"{blank.question} has no value wherever the assumptions hold, if they ever do.", span
            )
        found.append(form)
    return found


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
        blank = ClosedForm(f"{left} - {bracketed}", comparison=f"{left} {relation.relation} {right}")
        yield blank, minus(relation.left, relation.right), relation.relation, each.left.span
