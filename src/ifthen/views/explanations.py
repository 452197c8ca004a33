"""The report on why answers are what they are."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ifthen.compiler.problem import Question
from ifthen.studies.explanations import Omission, Sensitivity
from ifthen.studies.solved import Answer, Solved
from ifthen.views.report import Block, Table, notes, records
from ifthen.views.updates import value
from ifthen.views.wording import column_number, number, signed

STEEPEST = 10
_MOST_OMISSIONS = 20


def report(result: Solved, questions: Sequence[Question]) -> Iterator[Block]:
    for question, omitted in zip(questions, result.omissions(questions), strict=True):
        yield from _omissions(result.answer(question), omitted)
        yield from _slopes(result.slopes(question))


def summary(result: Solved, questions: Sequence[Question]) -> dict[str, Any]:
    """The same as JSON, with every slope."""
    found = {}
    for question, omitted in zip(questions, result.omissions(questions), strict=True):
        slopes = result.slopes(question)
        found[question.label] = {
            "slopes": records(slopes.columns()),
            "without": list(map(vars, omitted)),
            "notes": slopes.notes,
        }
    return found


def _omissions(answer: Answer, omitted: Sequence[Omission]) -> Iterator[Block]:
    def effect(each: Omission) -> float:
        return 0.0 if each.value is None else answer.posterior - each.value

    ranked = sorted(omitted, key=lambda each: -abs(effect(each)))
    start = "" if answer.prior is None else f", from {number(answer.prior)} in the prior"
    sentence = f"Why {answer.question} is {number(answer.posterior)}{start}."
    if (
        len(ranked) > 1
        and ranked[0].value is not None
        and abs(effect(ranked[0])) > 1.01 * abs(effect(ranked[1])) + 1e-9
    ):
        sentence += (
            f" It owes most to `{ranked[0].statement}`, without which it would be {number(ranked[0].value)}."
        )
    yield sentence
    rows = [
        [each.statement, value(each.value), "" if each.value is None else signed(round(effect(each), 12))]
        for each in ranked[:_MOST_OMISSIONS]
    ]
    if len(ranked) > len(rows):
        rows.append([f"and {len(ranked) - len(rows):,} more, with less effect", "", ""])
    yield Table(["Without", answer.question, "Its effect"], rows)
    yield notes(
        f"Without `{each.statement}`: {each.reason}" for each in ranked[:_MOST_OMISSIONS] if each.reason
    )


def _slopes(found: Sensitivity) -> Iterator[Block]:
    rows = [
        [
            str(name),
            column_number(float(at)),
            "none" if math.isnan(float(slope)) else signed(round(float(slope), 12)),
        ]
        for name, at, slope in zip(*found.columns(STEEPEST).values(), strict=True)
    ]
    title = (
        f"Steepest {len(rows)} of {len(found.slopes):,} inputs" if len(rows) < len(found.slopes) else "Input"
    )
    yield Table([title, "Value", f"Slope of {found.question}"], rows)
    yield notes(found.notes)
