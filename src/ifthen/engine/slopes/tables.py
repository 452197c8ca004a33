"""How a network that keeps its graph responds.

Its free entries have logits t, and S = d log q / dt. With h = f'(q / p) - slope, the answer makes S q h = 0, and
the Hessian in t is  H = S diag(q h + q / sensitivity) S^T + sum of q h d^2 log q / dt^2.  Then C = J H^-1 J^T,
where J is the derivative of the functions' means by t. All of that needs only sums over the worlds that use a
pair of entries. Those are taken over a list of the worlds or, under KL, along a junction tree.
"""

import math
from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.blocks import flat
from ifthen.engine.learning import Learning
from ifthen.engine.slopes.basis import Matrix, dense, matrix, products
from ifthen.engine.slopes.influence import Influence
from ifthen.engine.slopes.kinks import Kinks, NoSlopes
from ifthen.engine.slopes.responses import (
    CellResponse,
    Effects,
    Response,
    TreeResponse,
    fitted,
    slope_by_power,
)
from ifthen.inference.elimination import ancestors
from ifthen.inference.factors import whole
from ifthen.priors.network import Network
from ifthen.solvers.divergences import Divergence
from ifthen.tolerances import NO_PIVOT
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import Feature, Value, leaves

_WORLDS = 2**18
_ENTRIES = 3000
_WHAT = "the variables above the statements, for slopes under `keep structure`"


def above(network: Network, features: list[Feature]) -> dict[str, int]:
    """The sizes of the variables that are spoken of and of their ancestors. No other table changes."""
    found = ancestors(network.parents, (leaf.variable for feature in features for leaf in leaves(feature)))
    return {name: len(variable.states) for name, variable in network.variables.items() if name in found}


def on_worlds(
    network: Network, learning: Learning, sizes: Mapping[str, int], divergence: Divergence
) -> OnCells:
    """With a cell for each world of these variables."""
    limits.require(math.prod(sizes.values()), _WORLDS, f"worlds of {_WHAT}")
    worlds = whole(sizes)
    cells = Cells(worlds, [Value(name, tuple(map(float, range(size)))) for name, size in sizes.items()])
    prior = cells.totals(network.masses(worlds)[..., None])
    return OnCells(learning, divergence, cells, prior, None, network, worlds)


@dataclass(eq=False)
class TableResponse(Response):
    """The entries of the tables of the `names` lie end to end. `inner` lays the functions out on the worlds."""

    after: Network
    inner: CellResponse | TreeResponse
    names: list[str]
    free_tables: Collection[str] | None

    @abstractmethod
    def _with_functions(self) -> tuple[Array, Array, Array]:
        """For each entry, the sums of q, of q f'(q / p) and of q times each function, over the worlds that use it."""

    @abstractmethod
    def _pairs(self, slope: Array) -> tuple[Array, Array]:
        """For each pair of entries, the sums of q / sensitivity and of q (h - E h)."""

    @abstractmethod
    def _squares(self, directions: Array) -> Array:
        """The mean square of each direction."""

    @abstractmethod
    def _spill(self, shift: Array) -> tuple[Array, Effects]:
        """With a number for each entry, their sum in a world times q / sensitivity is its influence before the
        stage. Returns the totals of that by entry."""

    @cached_property
    def means(self) -> Array:
        return self.inner.means

    def add_start(self, influence: Influence, coefficients: Array) -> None:
        self.inner.add_start(influence, coefficients)

    def _flat(self, tables: Mapping[str, Array]) -> Array:
        return np.concatenate([tables[name] for name in self.names], axis=None)

    @cached_property
    def _starts(self) -> list[int]:
        starts = [0, *accumulate(self.after.tables[name].size for name in self.names)]
        limits.require(starts[-1], _ENTRIES, f"table entries of {_WHAT}")
        return starts

    @cached_property
    def _sums(self) -> tuple[Array, Array, Array]:
        return self._with_functions()

    @cached_property
    def _is_free(self) -> Array:
        return np.repeat(
            [self.free_tables is None or n in self.free_tables for n in self.names], np.diff(self._starts)
        )

    @cached_property
    def _logits(self) -> tuple[Array, Array, Array]:
        """The entries with a logit, d log entry / d logit (logits, entries), and which entries share its row.

        A row's greatest entry has none, nor has one that no world with any mass uses.
        """
        free, chances = self._is_free & (self._sums[0] > 0), self._flat(self.after.tables)
        sizes = np.array([self.after.tables[name].shape[-1] for name in self.names])
        widths = sizes.repeat(np.diff(self._starts) // sizes)
        row = np.arange(len(widths)).repeat(widths)
        free[np.lexsort((chances, row))[np.cumsum(widths) - 1]] = False
        own = np.flatnonzero(free)
        same_row = row[own, None] == row
        return own, (own[:, None] == np.arange(len(row))) - chances[own, None] * same_row, same_row

    @cached_property
    def _jacobian(self) -> Array:
        """J^T."""
        return np.asarray(self._logits[1] @ self._sums[2])

    def multipliers(self, rows: Array, known: Array) -> Array:
        (own, by_entry, _), (masses, slopes, _) = self._logits, self._sums
        weights = masses[own] ** -0.5
        return fitted(
            self._jacobian @ rows.T * weights[:, None], (by_entry @ slopes - self._jacobian @ known) * weights
        )

    def along(self, directions: Array, slope: Array, kinks: Kinks) -> tuple[Array, Array, Array]:
        (own, by_entry, same_row), (stiffness, tension) = self._logits, self._pairs(slope)
        self._curvature = stiffness + tension
        hessian = by_entry @ self._curvature @ by_entry.T
        hessian -= (
            (same_row @ tension.diagonal())[:, None] * by_entry[:, own] * self._flat(self.after.tables)[own]
        )
        sizes = np.sqrt(np.outer(*[stiffness.diagonal()[own]] * 2))
        values, vectors = np.linalg.eigh(hessian / sizes)
        if np.abs(values).min(initial=1) < NO_PIVOT:
            raise NoSlopes("Slopes were not computed, because the divergence is flat in some direction here.")
        self._inverse = (vectors / values) @ vectors.T / sizes
        self.influence.to_tables(self.after)
        self._totals = self._flat(self.influence.by_table)
        solved = self._jacobian.T @ self._inverse
        pushed, moved = solved @ (by_entry @ self._totals), solved @ (self._jacobian @ directions.T)
        return pushed, moved, np.sqrt(self._squares(directions))

    def pull_back(self, reaction: Array) -> Effects:
        direct, by_entry = self._totals - self._sums[2] @ reaction, self._logits[1]
        shift = self._inverse @ (by_entry @ direct) @ by_entry
        totals, effects = self._spill(shift)
        # A table that is kept is also a factor of the new beliefs.
        totals += np.where(self._is_free, 0, direct - self._curvature @ shift)
        for name, (start, end) in zip(self.names, pairwise(self._starts), strict=True):
            self.influence.by_table[name] = totals[start:end].reshape(self.after.tables[name].shape)
        return effects


@dataclass(eq=False)
class ListedTableResponse(TableResponse):
    inner: CellResponse

    @cached_property
    def _entries(self) -> Matrix:
        """(entries, worlds): whether a world uses an entry."""
        worlds, every, parts = self.inner.backend.cells.worlds, np.arange(len(self.inner.masses)), []
        for name, start in zip(self.names, self._starts, strict=False):
            states = [flat(worlds.columns[member], worlds) for member in (*self.after.parents[name], name)]
            entries = start + np.ravel_multi_index(states, self.after.tables[name].shape)
            parts.append((entries, every, np.ones(len(every))))
        return matrix(parts, (self._starts[-1], len(every)))

    @cached_property
    def _slopes(self) -> Array:
        return self.inner.backend.divergence.slope(self.inner.ratio)

    @cached_property
    def _stiffness(self) -> Array:
        return np.where(self.inner.masses > 0, self.inner.masses / self.inner.sensitivity, 0)

    def _with_functions(self) -> tuple[Array, Array, Array]:
        masses, entries = self.inner.masses, self._entries
        return (
            entries @ masses,
            entries @ (masses * self._slopes),
            products(entries, masses, self.inner.functions),
        )

    def _pairs(self, slope: Array) -> tuple[Array, Array]:
        masses, entries, gap = self.inner.masses, self._entries, self._slopes - self.inner.functions.T @ slope
        return products(entries, self._stiffness, entries), products(
            entries, masses * (gap - masses @ gap), entries
        )

    def _squares(self, directions: Array) -> Array:
        functions, growth = self.inner.functions, self.inner.masses * self.inner.sensitivity
        return np.asarray(
            np.abs(directions @ products(functions, growth, functions) * directions).sum(axis=1)
        )

    def _spill(self, shift: Array) -> tuple[Array, Effects]:
        inner, moved = self.inner, self._entries.T @ shift
        by_power = -(inner.masses * moved) @ slope_by_power(inner.backend.divergence, inner.ratio)
        remaining = inner.rescaled(self._stiffness * moved)
        return self._entries @ remaining, Effects(inner.by_evidence(remaining), float(by_power))


@dataclass(eq=False)
class SummedTableResponse(TableResponse):
    """Under KL, h is a sum of small tables. The chain's cells are the places of `inner`, and then the entries."""

    inner: TreeResponse

    @cached_property
    def _log_ratios(self) -> Array:
        """Scores of the cells that add up to log(q / p), apart from a constant."""
        backend, chain, found = self.inner.backend, self.inner.chain, np.zeros(self.inner.chain.starts[-1])
        found[len(self.inner.masses) :] = np.log(
            self._flat(self.after.tables) / self._flat(backend.network.tables)
        )
        for item in backend.learning.evidence:
            grid = backend.places(item)
            found[self.inner.grids[grid]] -= np.log(item.on(grid)[:, 0])
        return np.where(chain.masses > 0, found, 0)

    def _with_functions(self) -> tuple[Array, Array, Array]:
        chain, first, size = self.inner.chain, len(self.inner.masses), self.basis.size
        scores = np.zeros((chain.starts[-1], size + 1))
        scores[:first, :size], scores[:, size] = dense(self.inner.functions).T, self._log_ratios
        found = chain.scored(scores)[first:]
        return chain.masses[first:], found[:, size], found[:, :size]

    def _pairs(self, slope: Array) -> tuple[Array, Array]:
        chain, first, gap = self.inner.chain, len(self.inner.masses), self._log_ratios.copy()
        gap[:first] -= self.inner.functions.T @ slope
        stiffness, tension = np.zeros((2, self._starts[-1], self._starts[-1]))
        for start, end in pairwise(self._starts):
            for entry in start + np.flatnonzero(self._sums[0][start:end]):
                only = np.ones(len(gap))
                only[first + start : first + end] = np.arange(start, end) == entry
                given = chain.times(only)
                stiffness[entry] = given.total * given.masses[first:]
                tension[entry] = given.total * given.scored(gap[:, None])[first:, 0]
        return stiffness, tension - stiffness * (chain.masses @ gap)

    def _squares(self, directions: Array) -> Array:
        return np.asarray(self.inner.masses @ dense(self.inner.functions.T @ directions.T) ** 2)

    def _spill(self, shift: Array) -> tuple[Array, Effects]:
        first = len(self.inner.masses)
        totals = self.inner.chain.scored(np.append(np.zeros(first), shift)[:, None])[:, 0]
        return totals[first:], Effects(self.inner.by_evidence(totals[:first]))
