"""An update whose stages are solved, read as numbers under the user's names. Reports and figures draw this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.problem import Problem, Question
from ifthen.compiler.statements import qualifiers_of
from ifthen.engine.revision import Branch, Learned, Revision
from ifthen.engine.update import Update
from ifthen.errors import InputError, Undefined
from ifthen.priors.rows import Rows, Weighting
from ifthen.studies import explanations
from ifthen.studies.ranges import Ends, bands
from ifthen.worlds.beliefs import Beliefs

if TYPE_CHECKING:
    from ifthen.studies.changes import Changes


@dataclass(frozen=True)
class Answer:
    """A question's value. `prior` is its value with P in place of Q, or None where that has none."""

    question: str
    prior: float | None
    posterior: float


@dataclass(frozen=True)
class Shift:
    """How far a variable moved, by total variation, and the state that moved most."""

    variable: str
    distance: float
    state: str
    prior: float
    posterior: float


class Solved:
    """What can be read off an update. `Result` adds what can be done with one."""

    def __init__(self, update: Update, name: str) -> None:
        self._update, self._name = update, name

    @property
    def name(self) -> str:
        return self._name

    @property
    def problem(self) -> Problem:
        return self._update.problem

    @property
    def prior(self) -> Beliefs:
        return self._revisions[0].beliefs

    @property
    def posterior(self) -> Beliefs:
        """The beliefs after every stage, and after what was observed."""
        return self._particular.posterior

    @property
    def revised(self) -> Beliefs:
        """The beliefs after every stage, before anything is observed."""
        return self._revisions[-1].beliefs

    @property
    def parameters(self) -> dict[str, float]:
        return {name: float(self._update.scope.values[name][0]) for name in self._update.problem.parameters}

    @property
    def reading(self) -> str:
        return self._update.settings.reading

    @property
    def divergence_name(self) -> str:
        return self._update.divergence.name

    @property
    def divergence(self) -> float:
        """The divergence of the final posterior from the original prior. It may be infinite."""
        return self._particular.divergence_total

    @property
    def finite_part(self) -> float:
        """The divergence; where that is infinite, measured from the prior conditioned on the certainties."""
        return self._particular.finite_part

    @property
    def residual(self) -> float:
        """The worst relative error found in any constraint or optimality condition; at most 1e-9."""
        return max(revision.residual for revision in self._revisions)

    @property
    def notes(self) -> list[str]:
        """What a reader should know about this answer, such as a convention that it rests on."""
        return self._update.notes

    @property
    def proved_global(self) -> bool:
        """False if the answer is the best that a search found, which happens only where it is not convex."""
        return all(revision.proved_global for revision in self._revisions)

    @property
    def branches(self) -> list[Branch]:
        """The competing local minima of the last stage that was not convex, best first."""
        return next(
            (list(revision.branches) for revision in reversed(self._revisions) if revision.branches), []
        )

    @property
    def statements(self) -> list[Learned]:
        """What each statement was taken to mean, how hard it pulled, and where its quantities ended."""
        return list(self._statements)

    @property
    def pulls(self) -> dict[str, float]:
        """How hard each statement pulled: 0 if it would hold anyway, and infinite for a certainty.

        Under KL, this is the log of the largest factor by which the statement favours one world over another.
        A text that was learned before has its stage after it, as in "Q(A) = 0.3 (stage 2)".
        """
        found: dict[str, float] = {}
        for each in self.statements:
            name = each.text + f" (stage {each.stage})" * (each.text in found)
            found[name] = found.get(name, 0) + each.pull
        return found

    def ask(self, question: str) -> float:
        """The value of any arithmetic over P terms, Q terms and parameters, such as "Q(C | A) - P(C | A)"."""
        asked = self._update.problem.question(question)
        return self._update.value(asked.expression, asked.span)

    def answers(self, *questions: str) -> list[Answer]:
        """These questions, or the model's own, each under the prior and the posterior."""
        return [
            self.answer(question)
            for question in {q.label: q for q in self.problem.asking(questions)}.values()
        ]

    def answer(self, question: Question) -> Answer:
        """One of `problem.questions`."""
        posterior = self._update.value(question.expression, question.span)
        try:
            prior = self._update.value_before(question.expression, question.span)
        except Undefined:
            prior = None
        return Answer(question.label, prior, posterior)

    def ranges(self) -> dict[str, Ends]:
        """The ends of each of the model's `ask range` questions."""
        asked = {question.label: question for question in self.problem.questions}
        return {
            name: Ends(*(self.answer(asked[label]).posterior for label in (band.low, band.high)))
            for name, band in bands({label: each.expression for label, each in asked.items()}).items()
        }

    def explained(self, questions: Sequence[str]) -> list[Question]:
        """These questions, or the model's own, of which there must be some."""
        if not (found := list({q.label: q for q in self.problem.asking(questions)}.values())):
            raise InputError(
                "There is nothing to explain, since nothing is asked.", hint="Ask a question, such as Q(A)."
            )
        return found

    def slopes(self, question: Question) -> explanations.Sensitivity:
        return explanations.sensitivity(self._update, question)

    def omissions(self, questions: Sequence[Question]) -> list[list[explanations.Omission]]:
        return explanations.omissions(self._update, questions)

    @cached_property
    def changed(self) -> "Changes":
        """The entries of the revised network's tables that differ from the prior's."""
        from ifthen.studies.changes import changes

        return changes(self.prior, self.revised)

    def marginals(self) -> dict[str, dict[str, float]]:
        """Each state's posterior probability, by variable."""
        return _named(self.posterior, self._marginals)

    def prior_marginals(self) -> dict[str, dict[str, float]]:
        return _named(self.prior, self._prior_marginals)

    def moved(self, most: int | None = None) -> list[Shift]:
        """The variables in order of how far they moved."""
        shifts = []
        for name, after in self._marginals.items():
            before, variable = self._prior_marginals[name], self.prior.variables[name]
            changes = np.abs(after - before)
            state = int(changes.round(12).argmax()) if variable.true_state is None else variable.true_state
            shifts.append(
                Shift(
                    name,
                    float(changes.sum()) / 2,
                    variable.states[state],
                    float(before[state]),
                    float(after[state]),
                )
            )
        return sorted(shifts, key=lambda shift: -round(shift.distance, 12))[:most]

    @property
    def weighting(self) -> Weighting | None:
        """For a table of rows, the effective sample size, the design effect and the range of the weights."""
        if isinstance(self.prior, Rows) and isinstance(self.revised, Rows):
            return self.revised.weighting(self.prior)
        return None

    @property
    def grouping(self) -> list[str]:
        """For a table of rows, the columns within whose groups some statement holds."""
        qualifiers = filter(None, (qualifiers_of(node) for stage in self.problem.learned for node in stage))
        names = (self.problem.names.variable(name).name for each in qualifiers for name in each.by)
        return list(dict.fromkeys(names)) if isinstance(self.problem.prior, Rows) else []

    def weighting_by(self, *columns: str) -> dict[str, Weighting]:
        """The same for each group of rows, under a label such as "north", or "north, 2" for two columns."""
        if not (isinstance(self.prior, Rows) and isinstance(self.revised, Rows)):
            raise InputError("Only a table of rows has weights to give by group.")
        return self.revised.weighting_by(self.prior, columns)

    @property
    def _particular(self) -> Update:
        """The update, for whatever depends on the prior. Under `prior any`, its beliefs are a stand-in."""
        if any_prior := self.problem.any_prior:
            hint = "Ask for a range, as in `ask range Q(C)`, or give the prior."
            raise InputError("With no particular prior, there is no one posterior.", any_prior.span, hint)
        return self._update

    @property
    def _revisions(self) -> list[Revision]:
        return self._particular.revisions()

    @cached_property
    def _statements(self) -> list[Learned]:
        return self._particular.statements()

    @cached_property
    def _marginals(self) -> dict[str, Array]:
        return self.posterior.marginals()

    @cached_property
    def _prior_marginals(self) -> dict[str, Array]:
        return self.prior.marginals()


def _named(beliefs: Beliefs, marginals: dict[str, Array]) -> dict[str, dict[str, float]]:
    variables = beliefs.variables
    return {
        name: dict(zip(variables[name].states, row.tolist(), strict=False)) for name, row in marginals.items()
    }


def unrevised(problem: Problem, values: Mapping[str, float] | None = None) -> Solved:
    """The update that learns nothing, which holds the prior at these parameters."""
    problem = replace(problem, learned=(), observed=())
    return Solved(Update(problem, problem.settings, problem.values(values)), "prior")
