"""The rows of a problem on a network's chain, which each step of Newton's method reweights in place."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiled import each, kernels, threads
from ifthen.inference import chain_kernels
from ifthen.inference.chain import Listing
from ifthen.inference.factors import Factors, Weight
from ifthen.language.records import unique_record
from ifthen.priors.network import Network
from ifthen.tolerances import UNDERFLOW
from ifthen.worlds.beliefs import Grid

_PASSES = 10  # what a solve costs, in calibrations
_COVARIANCE_NUMBERS = 2**24  # in each array of one pass
_LANES = 64


@unique_record
class Row:
    """E[values] = 0, or >= 0.

    A grid of one variable has a place for each state, like its factor in `Factors`.
    """

    grid: Grid
    values: Array
    inequality: bool = False

    @property
    def is_certain(self) -> bool:
        """Whether the row says no more than that its nonzero cells are impossible."""
        values = self.values  # on a few numbers, argmax is far quicker than max
        return bool(
            values.item(values.argmax()) <= 0 or (not self.inequality and values.item(values.argmin()) >= 0)
        )

    @property
    def mask(self) -> Weight:
        return self.grid, 1.0 * (self.values == 0)


class Chain:
    """The rows' terms lie end to end in `values`. `cells` has their slots, which come before all others."""

    def __init__(self, network: Network, rows: Sequence[Row], logs: bool | None = None) -> None:
        """Without `logs`, a world less probable than a float can be may pass for impossible."""
        self._list_terms(rows)
        own = Listing.of(network.factors, self.grids, _PASSES, logs)
        self.tree, self.factors, self.logs = own.tree, own.tree.order.factors, own.logs
        self.possible, self.slots, self.spans = own.possible, own.slots, own.spans
        self.chances, self.positions, self.links = own.chances, own.positions, own.links
        self.lanes = max(1, min(_LANES, _COVARIANCE_NUMBERS // max(self.slots, len(self.rows))))
        self._factors = np.ones(self.slots)
        self.accept()

    def _list_terms(self, rows: Sequence[Row]) -> None:
        self.grids: list[Grid] = []  # rows on the same grid share its cells
        self._first_cells, firsts, tables = [1], [], []
        known: dict[Grid, int] = {}
        for row in rows:
            if row.grid not in known:
                known[row.grid] = self._first_cells[-1]
                self.grids.append(row.grid)
                self._first_cells.append(self._first_cells[-1] + row.values.size)
            firsts.append(known[row.grid])
            tables.append(row.values)
        self.cell_count, lengths = self._first_cells[-1], [table.size for table in tables]
        limits.require(sum(lengths), limits.CELLS, "combinations of states in the statements, added up")
        self.starts = np.array([0, *accumulate(lengths[:-1])])
        self.rows = np.arange(len(rows)).repeat(lengths)
        shifts = firsts - self.starts
        self.cells = np.arange(len(self.rows)) + shifts[self.rows]
        self.values = np.concatenate(tables, axis=None, dtype=np.float64)

    @cached_property
    def is_complete(self) -> bool:
        """Whether no possible world can have been lost to underflow."""
        return bool(self.logs) or _least_product(self.factors) > math.log(UNDERFLOW)

    def signs(self) -> tuple[Array, Array]:
        """Whether each row is positive in some possible world, and whether it is negative in one."""
        values = self.values * self.possible[self.cells]
        return np.maximum.reduceat(values, self.starts) > 0, np.minimum.reduceat(values, self.starts) < 0

    def by_row(self, terms: Array) -> Array:
        return np.add.reduceat(terms, self.starts)

    def by_cell(self, terms: Array) -> Array:
        return np.bincount(self.cells, terms, self.cell_count)

    def weights(self, exponents: Array) -> list[Weight]:
        """For each grid, a weight in proportion to exp(exponents)."""
        bounds = np.array(self._first_cells)
        tops = np.maximum.reduceat(np.where(self.possible, exponents, -np.inf), bounds[:-1])
        ratios = np.exp(np.minimum(exponents[1:] - tops.repeat(bounds[1:] - bounds[:-1]), 0))
        spans = pairwise((bounds - 1).tolist())
        return [
            (grid, ratios[a:b].reshape(grid.shape)) for grid, (a, b) in zip(self.grids, spans, strict=True)
        ]

    def tilt(self, exponents: Array) -> float:
        """Try multiplying each cell by exp(its exponent). Returns the logarithm of the new total."""
        self._factors[self.cell_count :] = 0
        self._factors[: self.cell_count] = np.exp(exponents)
        kernels(chain_kernels, len(self.links)).expect(self.spans, self.chances, self.links, self._factors)
        total = self._factors[-1]
        return math.log(total) if 1e-250 < total < 1e250 else math.inf

    def accept(self) -> None:
        """Keep the last tilt, and find the masses."""
        self.masses = np.zeros(self.slots)
        self.masses[-1] = 1
        absorb = kernels(chain_kernels, 2 * len(self.links)).absorb
        absorb(self.spans, self.chances, self.links, self._factors, self.masses)

    def covariance(self, centred: Array, rows: Array) -> Array:
        """The covariances of some rows, given all the rows' terms less their means."""
        work = len(self.links) * len(rows)
        parts = max(-(-len(rows) // self.lanes), min(threads(work / 4), len(rows)))
        covary = kernels(chain_kernels, 2 * work).covary

        def columns(some: Array) -> Array:
            lane = np.full(len(self.starts), -1)
            lane[some] = np.arange(len(some))
            lane = lane[self.rows]
            below, moments, taken = (
                np.zeros((self.slots, len(some))),
                np.zeros((self.slots, len(some))),
                lane >= 0,
            )
            below[self.cells[taken], lane[taken]] = centred[taken]
            covary(self.spans, self.chances, self.links, self.masses, below, moments)
            return self.by_row(centred[:, None] * moments[self.cells])[rows]

        matrix = (
            columns(rows)
            if parts == 1
            else np.hstack(list(each(columns, np.array_split(rows, parts), work / 4)))
        )
        return np.asarray((matrix + matrix.T) / 2)

    def sampled_moments(self, terms: Array, count: int) -> Array:
        """An estimate of the expected products of rows with these terms, each of which has a mean square of 1.

        Worlds are drawn in proportion to their sum of squares, so that a rare row is seen as often as any.
        """
        cells, firsts = np.ones((count, len(self.grids)), np.int64), np.zeros((self.slots, 2), np.uint32)
        boosts = np.zeros(self.slots)
        boosts[: self.cell_count] = self.by_cell(terms**2 * (self.masses[self.cells] > 0))
        draw = kernels(chain_kernels, len(self.links) + 5 * count * len(self.spans)).draw
        draw(self.spans, self.chances, self.links, boosts, firsts, cells)
        own = self.cells[self.starts]
        drawn = terms[np.sort(cells)[:, np.searchsorted(self._first_cells, own)] + (self.starts - own)]
        drawn /= np.linalg.norm(drawn, axis=1, keepdims=True) + 1e-300
        return np.asarray(drawn.T @ drawn * (boosts[-1] / count))

    def best_world(self, scores: Array, alive: Array, noise: Array | None = None) -> tuple[float, Array]:
        """The greatest sum of a world's cells' scores, and the rows' values in that world.

        Only the entries that are `alive` count. Given the scores' `noise`, only the best worlds stay alive.
        """
        best, chosen = np.full(self.slots, -np.inf), np.zeros(self.slots, dtype=bool)
        best[: self.cell_count], choices = scores, np.zeros((self.slots, 2), dtype=np.uint32)
        loops = kernels(chain_kernels, len(self.links))
        loops.maximise(self.spans, self.links, alive, best, choices, chosen)
        if noise is not None:
            noise = np.append(noise, np.zeros(self.slots - self.cell_count))
            loops.prune(self.spans, self.links, alive, best, choices, noise)
        return float(best[-1]), self.by_row(self.values * chosen[self.cells])

    def masks(self, alive: Array) -> list[Weight]:
        """Weights that rule out the entries that are not alive."""
        variable, _, _, _, starts, members, _ = self.tree.layout
        weights = []
        for first, last, _, _, b in self.spans:
            if not alive[first:last].all():
                message = len(self.tree.order.used) + b
                scope = [*members[starts[message] : starts[message + 1]], variable[b]]
                mask = np.ones(self.factors.sizes[scope])
                mask.flat[self.positions[first:last][~alive[first:last]]] = 0
                weights.append(self.factors.grid(scope, mask))
        return weights


def _least_product(factors: Factors) -> float:
    """The logarithm of a bound below the factors' product in any possible world."""
    return float(
        np.log(
            np.minimum.reduceat(np.where(factors.values > 0, factors.values, 1), factors.offsets[:-1])
        ).sum()
    )
