"""Result: a checked posterior, and everything that can be asked of it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ifthen import formats, progress
from ifthen.arithmetic import Array
from ifthen.engine.update import Update
from ifthen.errors import InputError
from ifthen.formats import libraries
from ifthen.priors.network import Network
from ifthen.priors.rows import Rows
from ifthen.priors.table import Table
from ifthen.studies.explanations import Omission
from ifthen.studies.solved import Solved
from ifthen.views.look import Look, checked
from ifthen.worlds.beliefs import Beliefs

if TYPE_CHECKING:
    import pandas

    from ifthen.views.plots.style import Figure
    from ifthen.views.report import Report


class Result(Solved):
    """The beliefs after every stage of a model. Made by `Model.solve`; `print` it for the report."""

    def __init__(self, update: Update, name: str, files: Sequence[Path] = ()) -> None:
        super().__init__(update, name)
        self._files = files

    def __repr__(self) -> str:
        if self.problem.any_prior:
            return f"<ifthen.Result {self._name}: ranges only>"
        return f"<ifthen.Result {self._name}: {self.divergence_name}, residual {self.residual:.0e}>"

    def __str__(self) -> str:
        from ifthen.views import report, updates

        return report.as_text(updates.report({"posterior": self}))

    def _repr_html_(self) -> str:
        from ifthen.views.notebook import result_html

        return result_html(self)

    def sensitivity(self, question: str) -> "pandas.DataFrame":
        """The exact slope of an answer in each parameter, target and table entry, through all the stages.

        The columns are `input`, `value` and `slope`, steepest first. The rest of an entry's row moves in
        proportion. A slope that does not exist is NaN, and `attrs["notes"]` says why.
        """
        found = self.slopes(self.problem.question(question))
        return _frame(found.columns(), notes=list(found.notes))

    def without_each(self, question: str) -> list[Omission]:
        """The answer if each statement in turn were left out."""
        return self.omissions([self.problem.question(question)])[0]

    def why(self, *questions: str) -> "Report":
        """A report on these questions or the model's own: each without each statement, and its steepest slopes."""
        from ifthen.views import explanations, report

        return report.Report(list(explanations.report(self, self.explained(questions))))

    def changes(self) -> "pandas.DataFrame":
        """The table entries that differ from the prior's, largest change first.

        `attrs["arcs_added"]` and `attrs["arcs_removed"]` list pairs of a parent and a child.
        """
        found = self.changed
        return _frame(found.columns(), arcs_added=list(found.added), arcs_removed=list(found.removed))

    def table(self) -> Array:
        """The joint posterior, with one axis for each variable, in the order of `Model.variables`."""
        return self.posterior.table()

    def weights(self, total: float | str = 1) -> Array:
        """For a table of rows, each row's new weight, in their order.

        They sum to `total`. The total "rows" makes them average 1. What was observed is left out.
        """
        if not isinstance(self.revised, Rows):
            raise InputError("Only a table of rows has weights.", hint="Use table() or marginals().")
        return self.revised.weights(total)

    def save(
        self, path: str | os.PathLike[str], *, total: float | str | None = None, rename: bool = False
    ) -> list[str]:
        """Write the revised network, or the rows with their new weights, in the format of the file's ending.

        What was observed is left out. `total` is as in `weights`. With `rename`, names that a network's format
        cannot hold are replaced. Returns notes on what a reader of the file would not expect, such as new arcs.
        """
        require_not_among(path, self._files)
        with progress.task("Saving"):
            if isinstance(revised := self.revised, Rows):
                from ifthen.formats.tables.saving import save_weights

                notes = save_weights(revised, path, 1 if total is None else total)
            elif total is not None:
                raise InputError("Only a table of rows has weights to give a total.")
            else:
                prior = self.prior if isinstance(self.prior, Network) else None
                notes = formats.write_network(_network(revised).ordinary(), path, rename=rename, prior=prior)
        return notes + ["What was observed is not in the file."] * bool(self.problem.observed)

    def to_pgmpy(self) -> Any:
        """The revised network as a pgmpy DiscreteBayesianNetwork, without what was observed."""
        return libraries.to_pgmpy(_network(self.revised).ordinary())

    def to_pyagrum(self) -> Any:
        """The revised network as a pyAgrum BayesNet, without what was observed."""
        return libraries.to_pyagrum(_network(self.revised).ordinary())

    def sample(self, count: int, seed: int | None = 0) -> "pandas.DataFrame":
        """Worlds drawn from the posterior, with a column for each variable. The same seed gives the same draws."""
        import pandas

        if not all(isinstance(whole, Integral) and whole >= 0 for whole in (count, seed or 0)):
            raise InputError("The number of draws and the seed must be whole numbers, and not negative.")
        drawn = _network(self.posterior).sample(count, seed)
        variables = self.posterior.variables
        return pandas.DataFrame(
            {
                name: pandas.Categorical.from_codes(drawn[name], pandas.Index(variables[name].states))
                for name in variables
            }
        )

    def plot(self, *questions: str, **look: Unpack[Look]) -> "Figure":
        """The prior beside the posterior, for these questions, the model's own, or what moved most."""
        from ifthen.views.plots import bars, style

        return style.drawn(lambda: bars.figure({"posterior": self}, questions), checked(look))

    def plot_sensitivity(self, *questions: str, **look: Unpack[Look]) -> "Figure":
        """The steepest slopes of these questions, or of the model's own."""
        from ifthen.views.plots import bars, style

        return style.drawn(lambda: bars.steepest(self, questions), checked(look))

    def plot_graph(self, **look: Unpack[Look]) -> "Figure":
        """The prior's network, with each variable shaded by how far it moved."""
        from ifthen.views.plots import graph, style

        return style.drawn(lambda: graph.shifted(self), checked(look))


def require_not_among(path: str | os.PathLike[str], files: Sequence[Path]) -> None:
    """Refuse to write over one of the files that a model is made of, under any of its names."""
    for file in files:
        with suppress(OSError, ValueError):  # one of the two does not exist
            if file.samefile(path):
                message = f"Saving to {path} would replace the model itself, or a file that it reads."
                raise InputError(message, hint="Choose another name.")


def _network(beliefs: Beliefs) -> Network:
    if isinstance(beliefs, Table):
        return beliefs.network()
    if not isinstance(beliefs, Network):
        raise InputError("This posterior is a weighting of rows, not a network.", hint="Use weights().")
    return beliefs


def _frame(columns: Mapping[str, Any], **attributes: Any) -> "pandas.DataFrame":
    import pandas

    frame = pandas.DataFrame(dict(columns))
    frame.attrs.update(attributes.items())
    return frame
