"""Why an answer is what it is: its slope in every input, and its value without each statement."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ifthen import progress
from ifthen.arithmetic import Array
from ifthen.compiler.problem import Problem, Question
from ifthen.engine.update import Update
from ifthen.errors import Error

_TIE_DIGITS = 12  # slopes that agree so far, such as those of yes and no, keep the model's order


@dataclass(frozen=True)
class Omission:
    """The answer if one line were not learned or observed. `value` is None, for the `reason`, if there is none."""

    statement: str
    value: float | None
    reason: str = ""


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """The slopes of one question, steepest first. A slope that does not exist is NaN, and `notes` say why."""

    question: str
    values: Array
    slopes: Array
    notes: Sequence[str]
    names: Sequence[str]  # in the engine's order, and spelled only on demand, as a network has very many
    order: Array

    def columns(self, most: int | None = None) -> dict[str, list[str] | list[float]]:
        """`input`, `value` and `slope`, for all the inputs or for the `most` steepest."""
        return {
            "input": [self.names[index] for index in self.order[:most].tolist()],
            "value": self.values[:most].tolist(),
            "slope": self.slopes[:most].tolist(),
        }


def sensitivity(update: Update, question: Question) -> Sensitivity:
    from ifthen.engine.slopes import slopes

    found = slopes(update, question.expression, question.span)
    sizes = np.nan_to_num(np.abs(found.slopes), nan=-1)
    scale = sizes[np.isfinite(found.slopes)].max(initial=0) or 1
    order = np.argsort(-(np.minimum(sizes, 2 * scale) / scale).round(_TIE_DIGITS), kind="stable")
    return Sensitivity(
        question.label, found.values[order], found.slopes[order] + 0.0, found.notes, found.inputs, order
    )


def omissions(update: Update, questions: Sequence[Question]) -> list[list[Omission]]:
    """For each question, its answer without each line in turn. Each line costs one update."""
    found: list[list[Omission]] = [[] for _ in questions]
    for text, problem in progress.track(list(_lessened(update.problem)), "Leaving out each statement"):
        other = Update(problem, update.settings, update.values, explain=False)
        for own, question in zip(found, questions, strict=True):
            try:
                own.append(Omission(text, other.value(question.expression, question.span)))
            except Error as error:
                own.append(Omission(text, None, error.message))
    return found


def _lessened(problem: Problem) -> Iterator[tuple[str, Problem]]:
    """Each line, and the problem without it. A stage left empty stays, so that the others keep their numbers."""
    for position, stage in enumerate(problem.learned):
        for index, node in enumerate(stage):
            rest = stage[:index] + stage[index + 1 :]
            learned = (*problem.learned[:position], rest, *problem.learned[position + 1 :])
            yield node.span.text, replace(problem, learned=learned, _stages={})
    for index, node in enumerate(problem.observed):
        observed = problem.observed[:index] + problem.observed[index + 1 :]
        yield f"observe {node.span.text}", replace(problem, observed=observed)
