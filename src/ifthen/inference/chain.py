"""A network as a Markov chain along its junction tree, which is cheap to reweight and to differentiate.

One calibration drops the barren variables, absorbs the subtrees that no grid touches, and finds the possible
entries of the other buckets. What remains is each entry's chance given its message's place.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiled import kernels
from ifthen.inference import chain_kernels, passing_kernels
from ifthen.inference.factors import Factors
from ifthen.inference.junction import TOO_WIDE, Order, Tree
from ifthen.worlds.beliefs import Grid

CHAIN_BYTES = 2**31
_PASSES = 100  # about what the chain's user will spend, in calibrations
_LANE_NUMBERS = 2**22  # in each array of one pass that scores the worlds


class Impossible(Exception):
    """No world is left."""


@dataclass(frozen=True, eq=False)
class Listing:
    """A chain's entries, in the arrays that `passing_kernels.list_entries` describes."""

    tree: Tree
    logs: bool  # whether the calibration was in logarithms
    possible: Array  # for slot 0, which is not, and then for each cell of the grids
    slots: int
    spans: Array
    chances: Array
    positions: Array
    links: Array

    @classmethod
    def of(cls, factors: Factors, grids: Sequence[Grid], passes: int, logs: bool | None = None) -> Self:
        """Planned for so many `passes`. Without `logs`, a world too improbable for a float may be lost."""
        factors = factors.times([(grid, np.ones(grid.shape)) for grid in grids])
        order = Order.greedy(factors).improved(passes)
        tree = order.tree()
        passed = tree.passed(down=True, logs=logs)
        if passed.log_total == -math.inf:
            raise Impossible
        loops, zero = kernels(passing_kernels, 4 * order.cost), -math.inf if passed.logs else 0.0
        widths, slots, count, entries, links = loops.number_slots(
            tree.layout, factors.sizes, passed.masses, zero, len(grids)
        )
        end, cells = len(factors.values), sum(math.prod(grid.shape) for grid in grids)
        possible = np.append(False, passed.masses[end - cells : end] > zero)
        spans = np.empty((np.count_nonzero(widths[len(order.used) :]), 5), dtype=np.int64)
        source, logs = (tree.layout, factors.sizes, order.fixed, passed.values, widths, slots), passed.logs
        del passed

        def room() -> tuple[Array, Array, Array, Array]:
            return spans, np.empty(entries), np.empty(entries, np.uint32), np.empty(links, np.uint32)

        if 12 * entries + 4 * links > CHAIN_BYTES:  # the bounds ignore zeros, so count
            entries = links = 0
            entries, links = loops.list_entries(*source, room(), logs)
        limits.require(12 * entries + 4 * links, CHAIN_BYTES, "bytes to solve on this network", TOO_WIDE)
        _, chances, positions, linked = listed = room()
        entries, links = loops.list_entries(*source, listed, logs)
        return cls(
            tree, bool(logs), possible, count, spans, chances[:entries], positions[:entries], linked[:links]
        )


@dataclass(frozen=True, eq=False)
class CellChain:
    """A distribution, seen through the cells of some grids, which lie end to end from `starts`.

    A grid of one variable must have a place for each state. The arrays are those of a `Listing`. Among the
    slots, cell c has number c + 1.
    """

    starts: tuple[int, ...]  # of each grid's cells, and then their count
    spans: Array
    links: Array
    chances: Array
    slot_masses: Array
    total: float = 1.0  # by which the reweighted distribution was divided

    @classmethod
    def of(cls, factors: Factors, grids: Sequence[Grid], passes: int = _PASSES) -> Self:
        """Planned for so many `passes`. The factors' product must be positive somewhere."""
        starts = (0, *accumulate(math.prod(grid.shape) for grid in grids))
        own = Listing.of(factors, grids, passes)
        return cls(starts, own.spans, own.links, own.chances, np.zeros(own.slots)).times(1.0)

    @property
    def masses(self) -> Array:
        """The probability of each cell."""
        return self.slot_masses[1 : 1 + self.starts[-1]]

    def times(self, ratios: Array | float) -> Self:
        """The distribution times a ratio for each cell, rescaled. If nothing is left, all masses are 0."""
        loops, chances = kernels(chain_kernels, 3 * len(self.links)), self.chances.copy()
        factors, masses = np.zeros((2, len(self.slot_masses)))
        factors[1 : 1 + self.starts[-1]], masses[-1] = ratios, 1
        loops.expect(self.spans, chances, self.links, factors)
        loops.absorb(self.spans, chances, self.links, factors, masses)
        return replace(self, chances=chances, slot_masses=masses, total=float(factors[-1]))

    def scored(self, scores: Array) -> Array:
        """E[G; cell], where G is the sum of the scores of a world's cells. Both are (cells, functions)."""
        cells, slots = slice(1, 1 + self.starts[-1]), len(self.slot_masses)
        covary = kernels(chain_kernels, 2 * len(self.links) * scores.shape[1]).covary
        found, lanes = np.empty(scores.shape), max(1, min(64, _LANE_NUMBERS // slots))
        for first in range(0, scores.shape[1], lanes):
            some = scores[:, first : first + lanes]
            below, moments = np.zeros((2, slots, some.shape[1]))
            below[cells] = some
            covary(self.spans, self.chances, self.links, self.slot_masses, below, moments)
            found[:, first : first + lanes] = moments[cells]
        return found
