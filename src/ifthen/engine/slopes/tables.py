"""How a network that keeps its graph responds, with the worlds of the variables that may change listed.

Its free entries have logits t, and S = d log q / dt. With h = f'(q / p) - slope, the answer makes S q h = 0, and
the Hessian in t is  H = S diag(q h + q / sensitivity) S^T + sum of q h d^2 log q / dt^2.  Then C = J H^-1 J^T,
where J is the derivative of the functions' means by t.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.blocks import flat
from ifthen.engine.learning import Learning
from ifthen.engine.slopes.basis import Matrix, matrix, products
from ifthen.engine.slopes.kinks import Kinks, NoSlopes
from ifthen.engine.slopes.responses import CellResponse, Effects, fitted, slope_by_power
from ifthen.inference.elimination import ancestors
from ifthen.inference.factors import whole
from ifthen.priors.network import Network
from ifthen.solvers.divergences import Divergence
from ifthen.tolerances import FLAT
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import Feature, Value, leaves

_WORLDS = 2**18
_ENTRIES = 3000


def on_ancestors(
    network: Network, learning: Learning, features: list[Feature], divergence: Divergence
) -> OnCells:
    """A cell for each world of the variables that are spoken of and their ancestors. No other table changes."""
    above = ancestors(network.parents, (leaf.variable for feature in features for leaf in leaves(feature)))
    sizes = {name: len(variable.states) for name, variable in network.variables.items() if name in above}
    what = "the variables above the statements, for slopes under `keep structure`"
    limits.require(math.prod(sizes.values()), _WORLDS, f"worlds of {what}")
    limits.require(sum(network.tables[name].size for name in sizes), _ENTRIES, f"table entries of {what}")
    worlds = whole(sizes)
    cells = Cells(worlds, [Value(name, tuple(map(float, range(size)))) for name, size in sizes.items()])
    prior = cells.totals(network.masses(worlds)[..., None])
    return OnCells(learning, divergence, cells, prior, None, network, worlds)


@dataclass(eq=False)
class TableResponse(CellResponse):
    free_tables: Collection[str] | None

    @cached_property
    def _tables(self) -> dict[str, Array]:
        assert isinstance(self.after, Network)
        return {name: self.after.tables[name] for name in self.backend.cells.worlds.columns}

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(table.size for table in self._tables.values())]

    @cached_property
    def _entries(self) -> Matrix:
        """(entries, worlds): whether a world uses an entry."""
        assert isinstance(self.after, Network)
        worlds, every, parts = self.backend.cells.worlds, np.arange(len(self.masses)), []
        for (name, table), start in zip(self._tables.items(), self._starts, strict=False):
            states = [flat(worlds.columns[member], worlds) for member in (*self.after.parents[name], name)]
            parts.append((start + np.ravel_multi_index(states, table.shape), every, np.ones(len(every))))
        return matrix(parts, (self._starts[-1], len(every)))

    @cached_property
    def _logits(self) -> tuple[Array, Array, Array]:
        """The entries with a logit, d log entry / d logit (logits, entries), and which entries share its row.

        A row's greatest entry has none, nor has one that no world with any mass uses.
        """
        tables = self._tables
        chances = np.concatenate(list(tables.values()), axis=None)
        widths = np.concatenate(
            [np.full(table.size // table.shape[-1], table.shape[-1]) for table in tables.values()]
        )
        row = np.arange(len(widths)).repeat(widths)
        may_change = [self.free_tables is None or name in self.free_tables for name in tables]
        free = np.repeat(may_change, np.diff(self._starts)) & (self._entries @ self.masses > 0)
        free[np.lexsort((chances, row))[np.cumsum(widths) - 1]] = False
        own = np.flatnonzero(free)
        same_row = row[own, None] == row
        return own, (own[:, None] == np.arange(len(row))) - chances[own, None] * same_row, same_row

    def _by_logit(self, values: Array) -> Array:
        """S values."""
        return np.asarray(self._logits[1] @ (self._entries @ values))

    @cached_property
    def _jacobian(self) -> Array:
        """J^T."""
        return np.asarray(self._logits[1] @ products(self._entries, self.masses, self.functions))

    def multipliers(self, rows: Array, known: Array) -> Array:
        gradient = (
            self._by_logit(self.masses * self.backend.divergence.slope(self.ratio)) - self._jacobian @ known
        )
        weights = (self._entries @ self.masses)[self._logits[0]] ** -0.5
        return fitted(self._jacobian @ rows.T * weights[:, None], gradient * weights)

    def along(self, directions: Array, slope: Array, kinks: Kinks) -> tuple[Array, Array, Array]:
        own, by_entry, same_row = self._logits
        gap = self.backend.divergence.slope(self.ratio) - self.functions.T @ slope
        self._tension = self.masses * (gap - self.masses @ gap)
        self._stiffness = np.where(self.masses > 0, self.masses / self.sensitivity, 0)
        hessian = (
            by_entry @ products(self._entries, self._tension + self._stiffness, self._entries) @ by_entry.T
        )
        chances = np.concatenate(list(self._tables.values()), axis=None)[own]
        hessian -= (same_row @ (self._entries @ self._tension))[:, None] * by_entry[:, own] * chances
        sizes = np.sqrt((self._entries @ self._stiffness)[own])
        values, vectors = np.linalg.eigh(hessian / np.outer(sizes, sizes))
        if np.abs(values).min(initial=1) < FLAT * 1e-4:
            raise NoSlopes("Slopes were not computed, because the divergence is flat in some direction here.")
        self._inverse = (vectors / values) @ vectors.T / np.outer(sizes, sizes)
        solved = self._jacobian.T @ self._inverse
        squares = (
            directions @ products(self.functions, self.masses * self.sensitivity, self.functions)
        ) * directions
        return (
            solved @ self._by_logit(self.totals),
            solved @ (self._jacobian @ directions.T),
            np.sqrt(np.abs(squares.sum(axis=1))),
        )

    def pull_back(self, reaction: Array) -> Effects:
        logits = self._inverse @ (self._by_logit(self.totals) - self._jacobian @ reaction)
        shift = self._entries.T @ (logits @ self._logits[1])
        by_power = -(self.masses * shift) @ slope_by_power(self.backend.divergence, self.ratio)
        # A table that is kept is also a factor of the new beliefs.
        direct = (
            self.totals
            - self.masses * (self.functions.T @ reaction)
            - (self._tension + self._stiffness) * shift
        )
        by_entry = np.split(self._entries @ direct, self._starts[1:-1])
        fixed = {
            name: own.reshape(table.shape)
            for (name, table), own in zip(self._tables.items(), by_entry, strict=True)
            if self.free_tables is not None and name not in self.free_tables
        }
        return Effects(self.leave(self._stiffness * shift), float(by_power), fixed=fixed)
