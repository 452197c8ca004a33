"""Ranges: the values that a quantity can have in any beliefs that meet the last stage's statements."""

from collections.abc import Mapping
from typing import NamedTuple

from ifthen.compiler.expressions import Expression, Extreme, Term
from ifthen.compiler.problem import Problem
from ifthen.engine.update import Update
from ifthen.errors import InputError


class Ends(NamedTuple):
    """The lowest and highest value. An end may be a limit that no beliefs reach, as antecedents stay possible."""

    low: float
    high: float


class Band(NamedTuple):
    """The labels of the two questions that `ask range` makes, and of one for the update's own value, if any."""

    term: Term
    low: str
    high: str
    curve: str | None


def coherent(problem: Problem, question: str, values: Mapping[str, float], explain: bool = True) -> Ends:
    """The range of one probability or mean, under the problem's own settings."""
    is_text = isinstance(question, str)
    asked = problem.asking([f"range {question.strip().removeprefix('range ')}" if is_text else question])
    if len(asked) > 2:
        state = asked[0].label.removeprefix("lowest ")
        raise InputError(f"{question} is a whole distribution.", hint=f"Ask about one state, as in {state}.")
    update = Update(problem, problem.settings, values, explain)
    return Ends(*(update.value(each.expression, each.span) for each in asked))


def bands(questions: Mapping[str, Expression]) -> dict[str, Band]:
    """The ranges that some labelled questions ask for, each under the name of its quantity."""
    labels = {expression: label for label, expression in reversed(list(questions.items()))}
    found = {}
    for label, end in questions.items():
        if isinstance(end, Extreme) and end.end == "low" and (high := labels.get(Extreme(end.term, "high"))):
            found[label.removeprefix("lowest ")] = Band(end.term, label, high, labels.get(end.term))
    return found
