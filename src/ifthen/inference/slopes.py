"""The derivatives of one expectation by every number of a network, in one pass up the tree and one down.

Let G be a sum of small tables g, and give the network one more factor 1 + gε for each, where ε² = 0. Its total is
then Z + Z E[G] ε, and differentiating that backwards gives dE[G]/dx for every entry x of every factor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiled import kernels
from ifthen.errors import LimitError
from ifthen.inference import passing_kernels
from ifthen.inference.factors import Factors, Weight, spread
from ifthen.inference.junction import MESSAGES, TOO_WIDE, Order

SMALLEST_TOTAL = 1e-250  # underflow costs an entry at most 1e-308, which is then far below the last digit


@dataclass(frozen=True, eq=False)
class Slopes:
    """E[G], and its derivatives while all other numbers stay as they are.

    `tables[name]`, in the table's shape, is by each entry, the rest of its row moving in proportion (in equal
    parts if the entry is 1). `weights[k]`, in the shape of that weight's grid, is by the logarithm of each
    place's ratio, which is the covariance of G with that place.
    """

    mean: float
    tables: dict[str, Array]
    weights: list[Array]


def slopes(
    factors: Factors, scores: Sequence[Weight], names: Sequence[str], weights: Sequence[Weight]
) -> Slopes:
    """`names` and `weights` are those that the factors were made from."""
    scored = factors.times([(grid, np.ones(grid.shape)) for grid, _ in scores])
    bounds, end = scored.offsets.tolist(), len(scored.values)
    # The plan must not count on the zeros of the tables, as those have slopes too.
    planned = scored.values.copy()
    planned[: bounds[scored.tables]] = 1
    order = Order.greedy(replace(scored, values=planned)).improved(20)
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

    by_entry, tables, by_place = adjoints[:end, 1], {}, []
    for v, name in enumerate(names):
        table = scored.factor(v)[1]
        partials = by_entry[bounds[v] : bounds[v + 1]].reshape(table.shape)
        tables[name] = _within_rows(table, partials) if order.used[v] else np.zeros(table.shape)
    for f, (grid, _) in zip(scored.weights, weights, strict=False):
        found = by_entry[bounds[f] : bounds[f + 1]] * scored.values[bounds[f] : bounds[f + 1]]
        by_place.append(
            np.bincount(next(iter(grid.places.values())), found)
            if len(grid.shape) == 1
            else found.reshape(grid.shape)
        )
    return Slopes(mean, tables, by_place)


def _within_rows(table: Array, partials: Array) -> Array:
    """Each entry's partial derivative less the mean of the others in its row, weighed by their chances."""
    if table.shape[-1] == 1:
        return np.zeros(table.shape)
    rest, even = _others(table), _others(partials) / (table.shape[-1] - 1)
    return np.asarray(partials - np.divide(_others(table * partials), rest, out=even, where=rest > 0))


def _others(rows: Array) -> Array:
    """The sum of each entry's row without it. Subtracting it from the whole would lose the small ones."""
    sums = np.zeros(rows.shape)
    sums[..., 1:] = rows[..., :-1].cumsum(axis=-1)
    sums[..., :-1] += rows[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return sums
