"""Why an answer is what it is: its slope in every input, and its value without each statement."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from ifthen import progress
from ifthen.arithmetic import Array
from ifthen.compiler.problem import Problem, Question
from ifthen.engine.update import Update
from ifthen.errors import Error
from ifthen.language.syntax import Assertion
from ifthen.priors.rows import Rows

_TIED = 1e-12  # of the steepest slope: those that agree so far keep the model's order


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
    is_mirror: Callable[[int], bool]  # in that order too
    order: Array
    listed: int  # the inputs, in the engine's order, that come before any rows of a table

    def columns(self) -> dict[str, list[str] | list[float]]:
        return {
            "input": [self.names[index] for index in self.order.tolist()],
            "value": self.values.tolist(),
            "slope": self.slopes.tolist(),
        }

    def steepest(self, most: int) -> list[tuple[str, float, float]]:
        """Inputs with their values and slopes, but not single rows of a table, nor mirrors such as P(not A)."""
        ranks = (
            rank for rank in np.flatnonzero(self.order < self.listed) if not self.is_mirror(self.order[rank])
        )
        return [
            (self.names[self.order[rank]], float(self.values[rank]), float(self.slopes[rank]))
            for rank in islice(ranks, most)
        ]


def sensitivity(update: Update, question: Question) -> Sensitivity:
    from ifthen.engine.slopes import slopes

    found = slopes(update, question.expression, question.span)
    sizes, missing = np.abs(found.slopes), np.isnan(found.slopes)
    sizes[missing] = 0
    # Most slopes on a large network are 0, and those need no sorting.
    moving = np.flatnonzero(sizes > _TIED * sizes.max(initial=0))
    ranks = np.argsort(-np.rint(sizes[moving] / (_TIED * sizes.max(initial=0))), kind="stable")
    rest = ~missing
    rest[moving] = False
    order = np.concatenate([moving[ranks], np.flatnonzero(rest), np.flatnonzero(missing)])
    values, own, names = found.values[order], found.slopes[order] + 0.0, found.inputs
    listed = len(names.first if isinstance(update.problem.prior, Rows) else names)
    return Sensitivity(question.label, values, own, found.notes, names, names.is_mirror, order, listed)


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
    conditionals = [
        n for stage in problem.learned for n in stage if isinstance(n, Assertion) and n.antecedent
    ]
    if conditionals and not problem.major_premise:  # MP and the others must keep their meaning
        problem = replace(problem, major_premise=conditionals[-1])
    for position, stage in enumerate(problem.learned):
        for index, node in enumerate(stage):
            rest = stage[:index] + stage[index + 1 :]
            learned = (*problem.learned[:position], rest, *problem.learned[position + 1 :])
            yield node.span.text, replace(problem, learned=learned, _stages={})
    for index, node in enumerate(problem.observed):
        observed = problem.observed[:index] + problem.observed[index + 1 :]
        yield f"observe {node.span.text}", replace(problem, observed=observed)
