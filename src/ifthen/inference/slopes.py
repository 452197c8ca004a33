"""The derivatives of one expectation by every number of a network, in one pass up the tree and one down.

Let G be a sum of small tables g, and give the network one more factor 1 + gε for each, where ε² = 0. Its total is
then Z + Z E[G] ε, and differentiating that backwards gives dE[G]/dx for every entry x of every factor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiled import kernels
from ifthen.errors import LimitError
from ifthen.inference import passing_kernels
from ifthen.inference.factors import Factors, Weight, spread
from ifthen.inference.junction import MESSAGES, TOO_WIDE, Order

SMALLEST_TOTAL = 1e-250  # underflow costs an entry at most 1e-308, which is then far below the last digit
_PASSES = 6  # what the two passes with dual numbers cost, in calibrations


@dataclass(frozen=True, eq=False)
class Slopes:
    """E[G], and its derivatives while all other numbers stay as they are.

    `partials` are by each entry of the tables, end to end; those of one row are fixed only up to a common number.
    `weights[k]`, in the shape of that weight's grid, is by the logarithm of each place's ratio, which is the
    covariance of G with that place.
    """

    mean: float
    partials: Array
    weights: list[Array]
    factors: Factors
    names: Sequence[str]

    @cached_property
    def tables(self) -> dict[str, Array]:
        """In each table's shape, by each entry while the rest of its row moves in proportion."""
        offsets = self.factors.offsets
        return {
            name: self.within_rows[offsets[v] : offsets[v + 1]].reshape(self.factors.factor(v)[1].shape)
            for v, name in enumerate(self.names)
        }

    @cached_property
    def within_rows(self) -> Array:
        return within_rows(self.factors.values[: len(self.partials)], self.partials, row_widths(self.factors))


def slopes(
    factors: Factors, scores: Sequence[Weight], names: Sequence[str], weights: Sequence[Weight]
) -> Slopes:
    """`names` and `weights` are those that the factors were made from."""
    scored = factors.times([(grid, np.ones(grid.shape)) for grid, _ in scores])
    bounds, end = scored.offsets.tolist(), len(scored.values)
    # The plan must not count on the zeros of the tables, as those have slopes too.
    planned = scored.values.copy()
    planned[: bounds[scored.tables]] = 1
    order = Order.greedy(replace(scored, values=planned)).improved(_PASSES)
    tree = order.tree()
    limits.require(tree.memory, MESSAGES // 2, "numbers held to find slopes on this network", TOO_WIDE)

    values, adjoints = np.zeros((2, tree.offsets[-1], 2))
    values[:end, 0] = scored.values
    for f, (grid, table) in zip(scored.weights[len(weights) :], scores, strict=True):
        values[bounds[f] : bounds[f + 1], 1] = (spread(grid, table)[1] if table.ndim == 1 else table).ravel()
    differentiate = kernels(passing_kernels, 20 * order.cost).differentiate
    differentiate(tree.layout, scored.sizes, order.fixed, values, adjoints, False)
    total, moment = values[-1].tolist()
    if total < SMALLEST_TOTAL:
        raise LimitError(f"Slopes need findings whose probability is at least {SMALLEST_TOTAL:g}.")
    mean = moment / total
    adjoints[-1] = 1 / total, -mean / total
    differentiate(tree.layout, scored.sizes, order.fixed, values, adjoints, True)

    by_entry, by_place = adjoints[:end, 1], []
    used = np.repeat(order.used[: scored.tables], np.diff(scored.offsets[: scored.tables + 1]))
    partials = np.where(used, by_entry[: len(used)], 0)
    for f, (grid, _) in zip(scored.weights, weights, strict=False):
        found = by_entry[bounds[f] : bounds[f + 1]] * scored.values[bounds[f] : bounds[f + 1]]
        by_place.append(
            np.bincount(next(iter(grid.places.values())), found)
            if len(grid.shape) == 1
            else found.reshape(grid.shape)
        )
    return Slopes(mean, partials, by_place, factors, names)


def row_widths(factors: Factors) -> Array:
    """The number of entries in each row of the tables."""
    sizes = factors.sizes[: factors.tables]
    return sizes.repeat(np.diff(factors.offsets[: factors.tables + 1]) // sizes)


def within_rows(values: Array, partials: Array, widths: Array) -> Array:
    """Each entry's partial derivative less the mean of the others in its row, weighed by their chances.

    The rows lie end to end, and have these `widths`. Beside an entry of 1, the others count equally.
    """
    starts = np.cumsum(widths) - widths

    def others(terms: Array) -> Array:
        """Subtracting a large entry from its row's sum would lose the small ones, so it is left out of that."""
        rest = np.add.reduceat(np.where(large, 0, terms), starts)
        whole = rest + np.add.reduceat(np.where(large, terms, 0), starts)
        return np.where(large, rest.repeat(widths), whole.repeat(widths) - terms)

    large = values > 0.75
    rest, counts = others(values), (widths - 1).repeat(widths)
    means = np.divide(others(np.where(values > 0, values * partials, 0)), rest, out=0 * rest, where=rest > 0)
    if (certain := np.flatnonzero(rest == 0)).size:
        sums = np.add.reduceat(np.where(large, 0, partials), starts)[
            starts.searchsorted(certain, "right") - 1
        ]
        means[certain] = np.where(
            counts[certain] > 0, sums / np.maximum(counts[certain], 1), partials[certain]
        )
    return np.asarray(partials - means)
