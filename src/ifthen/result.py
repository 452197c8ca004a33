"""Result: a checked posterior, and everything that can be asked of it."""

import os
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ifthen import formats
from ifthen.arithmetic import Array, quietly
from ifthen.compiler.problem import Problem
from ifthen.engine.revision import Branch
from ifthen.engine.update import Update
from ifthen.errors import InputError, Undefined
from ifthen.formats import libraries
from ifthen.priors.network import Network
from ifthen.priors.rows import Rows, Weighting
from ifthen.priors.table import Table
from ifthen.views.notebook import result_html
from ifthen.views.plots import plot_beliefs, plot_shifts
from ifthen.views.wording import number
from ifthen.worlds.beliefs import Beliefs

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Learned:
    """A statement as written, what it was taken to mean, and how hard it pulled. Stages count from 1."""

    stage: int
    text: str
    meaning: str
    pull: float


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


class Result:
    """The beliefs after every stage of a model. Made by `Model.solve`."""

    def __init__(self, update: Update, name: str, model_file: Path | None = None) -> None:
        self._update, self._name, self._model_file = update, name, model_file
        self._revisions = update.revisions()

    def __repr__(self) -> str:
        return f"<ifthen.Result {self._name}: {self.divergence_name}, residual {self.residual:.0e}>"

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
        """The divergence of the final posterior from the original prior."""
        if len(self._revisions) <= 2:
            found = self._revisions[-1].divergence
            return found() if callable(found) else found
        return self._update.overall_divergence

    @property
    def residual(self) -> float:
        """The worst relative error found in any constraint or optimality condition; at most 1e-9."""
        return max(revision.residual for revision in self._revisions)

    @property
    def notes(self) -> list[str]:
        """What a reader should know about this answer, such as a convention that it rests on."""
        read = self.prior.variables.notes if isinstance(self.prior, Rows) else []
        return list(dict.fromkeys(read + [note for revision in self._revisions for note in revision.notes]))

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
        found = []
        for position, stage in enumerate(self._update.stages, 1):
            scope = self._update.numbers[stage].scope
            for statement, pull in zip(stage.statements, self._revisions[position].pulls, strict=True):
                with quietly():
                    pieces = [
                        p if isinstance(p, str) else number(scope.evaluate(p)[0], 6)
                        for p in statement.meaning
                    ]
                found.append(Learned(position, statement.span.text, "".join(pieces), pull))
        return found

    @property
    def pulls(self) -> dict[str, float]:
        """How hard each statement pulled: 0 if it would hold anyway, and infinite for a certainty.

        Under KL, this is the log of the largest factor by which the statement favours one world over another.
        """
        return {statement.text: statement.pull for statement in self.statements}

    def ask(self, question: str) -> float:
        """The value of any arithmetic over P terms, Q terms and parameters, such as "Q(C | A) - P(C | A)"."""
        asked = self._update.problem.question(question)
        return self._update.value(asked.expression, asked.span)

    def answers(self, *questions: str) -> list[Answer]:
        """These questions, or the model's own, each under the prior and the posterior."""
        update, found = self._update, []
        for question in {q.label: q for q in update.problem.asking(questions)}.values():
            posterior = update.value(question.expression, question.span)
            try:
                prior = update.value_before(question.expression, question.span)
            except Undefined:
                prior = None
            found.append(Answer(question.label, prior, posterior))
        return found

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

    def table(self) -> Array:
        """The joint posterior, with one axis for each variable, in the order of `Model.variables`."""
        return self.posterior.table()

    def weights(self) -> Array:
        """For a table of rows, each row's new weight, in their order. They sum to 1."""
        if not isinstance(self.posterior, Rows):
            raise InputError("Only a table of rows has weights.", hint="Use table() or marginals().")
        return self.posterior.weights()

    @property
    def weighting(self) -> Weighting | None:
        """For a table of rows, the effective sample size and the range of the weights."""
        if isinstance(self.prior, Rows) and isinstance(self.posterior, Rows):
            return self.posterior.weighting(self.prior)
        return None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the posterior network, or the rows with their new weights, in the format of the file's ending."""
        if os.path.realpath(path) == str(self._model_file):
            raise InputError(f"Saving to {path} would replace the model itself.", hint="Choose another name.")
        if isinstance(self.posterior, Rows):
            from ifthen.formats.tables.saving import save_weights

            save_weights(self.posterior, path)
        else:
            formats.write_network(self._network().ordinary(), path)

    def to_pgmpy(self) -> Any:
        """The posterior as a pgmpy DiscreteBayesianNetwork."""
        return libraries.to_pgmpy(self._network().ordinary())

    def to_pyagrum(self) -> Any:
        """The posterior as a pyAgrum BayesNet."""
        return libraries.to_pyagrum(self._network().ordinary())

    def sample(self, count: int, seed: int | None = 0) -> "pandas.DataFrame":
        """Worlds drawn from the posterior, with a column for each variable. The same seed gives the same draws."""
        import pandas

        if not all(isinstance(whole, Integral) and whole >= 0 for whole in (count, seed or 0)):
            raise InputError("The number of draws and the seed must be whole numbers, and not negative.")
        drawn = self._network().sample(count, seed)
        variables = self.posterior.variables
        return pandas.DataFrame(
            {
                name: pandas.Categorical.from_codes(drawn[name], pandas.Index(variables[name].states))
                for name in variables
            }
        )

    plot = plot_beliefs
    plot_graph = plot_shifts
    _repr_html_ = result_html

    def _network(self) -> Network:
        if isinstance(self.posterior, Table):
            return self.posterior.network()
        if not isinstance(self.posterior, Network):
            raise InputError("This posterior is a weighting of rows, not a network.", hint="Use weights().")
        return self.posterior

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
