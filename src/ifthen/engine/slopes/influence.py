"""The influence u of some beliefs q on an answer: d answer = sum over the worlds w of u(w) d log q(w).

It is a sum of terms v(w) (G(w) - E_v G), each for some beliefs v and a score G. Going back through a stage adds
terms and changes none, since a stage multiplies each world's mass by a ratio.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ifthen.arithmetic import Array
from ifthen.inference.factors import Weight
from ifthen.priors.network import Network
from ifthen.priors.rows import Rows
from ifthen.priors.table import Table
from ifthen.worlds.beliefs import Beliefs, Grid, Worlds


@dataclass
class Influence:
    scores: dict[Network, dict[Grid, Array]] = field(default_factory=dict)  # the terms on a network
    listed: Array | float = 0.0  # u itself, on an array or on rows
    # Under `keep structure`, beliefs are just their tables, and this has slopes in the logs of their entries.
    by_table: dict[str, Array] = field(default_factory=dict)

    @property
    def matters(self) -> bool:
        return bool(self.scores or self.by_table) or isinstance(self.listed, np.ndarray)

    def add(self, beliefs: Beliefs, worlds: Worlds, score: Array) -> None:
        """One more term. The score broadcasts to the worlds."""
        if not worlds.shape or not score.any():
            return
        score = np.broadcast_to(score, worlds.shape)
        if isinstance(beliefs, Network):
            assert isinstance(worlds, Grid)
            own = self.scores.setdefault(beliefs, {})
            own[worlds] = own.get(worlds, 0) + score
        else:
            centred = score - np.vdot(beliefs.masses(worlds), score)
            self.listed = self.listed + listed_masses(beliefs.reweighted(worlds, centred))

    def include(self, other: "Influence") -> None:
        self.listed = self.listed + other.listed
        for name, slopes in other.by_table.items():
            self.by_table[name] = self.by_table.get(name, 0) + slopes
        for network, scores in other.scores.items():
            for grid, score in scores.items():
                self.add(network, grid, score)

    def partials(self, network: Network) -> Array:
        """The terms' derivatives by the network's entries, end to end. All the terms must have its tables."""
        found = np.zeros(network.factors.offsets[network.factors.tables])
        for own, scores in self.scores.items():
            found += own.slopes(list(scores.items())).partials
        return found

    def to_tables(self, network: Network) -> None:
        """Put the terms into `by_table`."""
        for name, partials in by_name(network, self.partials(network)):
            self.by_table[name] = self.by_table.get(name, 0) + partials * network.tables[name]
        self.scores = {}

    def on(self, beliefs: Beliefs, worlds: Worlds) -> Array:
        """The totals of u over the worlds, in their shape. They are worlds of these `beliefs`."""
        if isinstance(beliefs, Network):
            assert isinstance(worlds, Grid)
            return self.on_grids([worlds])[0] if worlds.shape else np.zeros(())
        if not isinstance(self.listed, np.ndarray):
            return np.zeros(worlds.shape)
        return (
            Table(beliefs.variables, self.listed).masses(worlds)
            if isinstance(beliefs, Table)
            else self.listed
        )

    def on_grids(self, grids: Iterable[Grid], without: Network | None = None) -> list[Array]:
        """The same for several grids of a network, perhaps `without` the terms on one network."""
        probes: list[Weight] = [(grid, np.ones(grid.shape)) for grid in grids]
        totals = [np.zeros(grid.shape) for grid, _ in probes]
        for network, scores in self.scores.items():
            if network is not without:
                found = network.times(probes).slopes(list(scores.items())).weights[len(network.weights) :]
                totals = [total + own for total, own in zip(totals, found, strict=True)]
        return totals


def by_name(network: Network, flat: Array) -> Iterator[tuple[str, Array]]:
    """Views, in the shapes of the tables, of numbers that lie end to end."""
    offsets = network.factors.offsets.tolist()
    for index, name in enumerate(network.variables):
        yield name, flat[offsets[index] : offsets[index + 1]].reshape(network.tables[name].shape)


def listed_masses(beliefs: Beliefs) -> Array:
    assert isinstance(beliefs, Rows | Table)
    return beliefs.probabilities if isinstance(beliefs, Rows) else beliefs.joint
