"""The influence u of some beliefs q on an answer: d answer = sum over the worlds w of u(w) d log q(w).

It is a sum of terms v(w) (G(w) - E_v G), each for some beliefs v and a score G. Going back through a stage adds
terms and changes none, since a stage multiplies each world's mass by a ratio.
"""

from collections.abc import Iterable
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

    @property
    def matters(self) -> bool:
        return bool(self.scores) or isinstance(self.listed, np.ndarray)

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
        for network, scores in other.scores.items():
            for grid, score in scores.items():
                self.add(network, grid, score)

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


def listed_masses(beliefs: Beliefs) -> Array:
    assert isinstance(beliefs, Rows | Table)
    return beliefs.probabilities if isinstance(beliefs, Rows) else beliefs.joint
