"""Result: a checked posterior, and everything that can be asked of it."""

import os
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ifthen import formats
from ifthen.arithmetic import Array
from ifthen.engine.update import Update
from ifthen.errors import InputError
from ifthen.formats import libraries
from ifthen.priors.network import Network
from ifthen.priors.rows import Rows
from ifthen.priors.table import Table
from ifthen.studies.solved import Solved
from ifthen.views.look import Look, checked

if TYPE_CHECKING:
    import pandas

    from ifthen.views.plots.style import Figure


class Result(Solved):
    """The beliefs after every stage of a model. Made by `Model.solve`; `print` it for the report."""

    def __init__(self, update: Update, name: str, model_file: Path | None = None) -> None:
        super().__init__(update, name)
        self._model_file = model_file

    def __repr__(self) -> str:
        return f"<ifthen.Result {self._name}: {self.divergence_name}, residual {self.residual:.0e}>"

    def __str__(self) -> str:
        from ifthen.views import report, updates

        return report.as_text(updates.report({"posterior": self}))

    def _repr_html_(self) -> str:
        from ifthen.views.notebook import result_html

        return result_html(self)

    def table(self) -> Array:
        """The joint posterior, with one axis for each variable, in the order of `Model.variables`."""
        return self.posterior.table()

    def weights(self) -> Array:
        """For a table of rows, each row's new weight, in their order. They sum to 1."""
        if not isinstance(self.posterior, Rows):
            raise InputError("Only a table of rows has weights.", hint="Use table() or marginals().")
        return self.posterior.weights()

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

    def plot(self, *questions: str, **look: Unpack[Look]) -> "Figure":
        """The prior beside the posterior, for these questions, the model's own, or what moved most."""
        from ifthen.views.plots import bars, style

        return style.drawn(lambda: bars.figure({"posterior": self}, questions), checked(look))

    def plot_graph(self, **look: Unpack[Look]) -> "Figure":
        """The prior's network, with each variable shaded by how far it moved."""
        from ifthen.views.plots import graph, style

        return style.drawn(lambda: graph.shifted(self), checked(look))

    def _network(self) -> Network:
        if isinstance(self.posterior, Table):
            return self.posterior.network()
        if not isinstance(self.posterior, Network):
            raise InputError("This posterior is a weighting of rows, not a network.", hint="Use weights().")
        return self.posterior
