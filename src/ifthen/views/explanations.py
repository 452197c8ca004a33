"""The report on why answers are what they are."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ifthen.compiler.problem import Question
from ifthen.studies.explanations import Omission, Sensitivity
from ifthen.studies.solved import Answer, Solved
from ifthen.views.report import ReportBlock, ReportTable, notes, records
from ifthen.views.updates import value
from ifthen.views.wording import column_number, number, signed

STEEPEST = 10
_MOST_OMISSIONS = 20
_NO_EFFECT = 1e-9  # the accuracy of an answer
_SLIGHT = 0.1  # of the greatest effect


def report(result: Solved, questions: Sequence[Question]) -> Iterator[ReportBlock]:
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


def _omissions(answer: Answer, omitted: Sequence[Omission]) -> Iterator[ReportBlock]:
    def effect(each: Omission) -> float:
        return 0.0 if each.value is None else answer.posterior - each.value

    ranked = sorted(omitted, key=lambda each: -abs(effect(each)))
    start = "" if answer.prior is None else f", from {number(answer.prior)} in the prior"
    sentence = f"Why {answer.question} is {number(answer.posterior)}{start}."
    if len(ranked) > 1 and all(each.value is not None for each in ranked):
        first, second = (abs(effect(each)) for each in ranked[:2])
        if first > 1.01 * second + _NO_EFFECT:
            without = value(ranked[0].value)
            sentence += f" `{ranked[0].statement}` matters most: without it the answer would be {without}."
            if second < _SLIGHT * first:
                limit = f"by more than {number(second, 2)}" if second > _NO_EFFECT else "at all"
                sentence += f" Leaving out any other line does not change it {limit}."
    yield sentence
    rows = [
        [each.statement, value(each.value), "" if each.value is None else signed(round(effect(each), 12))]
        for each in ranked[:_MOST_OMISSIONS]
    ]
    if len(ranked) > len(rows):
        rows.append([f"and {len(ranked) - len(rows):,} more, with less effect", "", ""])
    if rows:
        yield ReportTable(["Without", answer.question, "Its effect"], rows)
    yield notes(
        f"Without `{each.statement}`: {each.reason}" for each in ranked[:_MOST_OMISSIONS] if each.reason
    )


def _slopes(found: Sensitivity) -> Iterator[ReportBlock]:
    shown = found.steepest(STEEPEST + 1)
    rows = [
        [name, column_number(at), "none" if math.isnan(slope) else signed(round(slope, 12))]
        for name, at, slope in shown[:STEEPEST]
    ]
    title = f"Steepest {len(rows)} of {found.listed:,} inputs" if len(rows) < len(shown) else "Input"
    if any(not math.isnan(slope) for _, _, slope in shown):
        yield ReportTable([title, "Value", f"Slope of {found.question}"], rows)
    yield notes(found.notes)
