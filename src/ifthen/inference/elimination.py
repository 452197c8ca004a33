"""Variable elimination in plain NumPy, for batches of small networks and for every kind of number."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache, reduce

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.inference import planning_kernels
from ifthen.worlds.beliefs import Grid

Scope = tuple[Hashable, ...]
Factor = tuple[Scope, Array]  # one axis for each member of the scope, then the batch's axis


def ancestors(parents: Mapping[str, Sequence[str]], names: Iterable[str]) -> dict[str, None]:
    """The named variables and all above them: the only ones that bear on their joint distribution."""
    found = dict.fromkeys(names)
    pending = list(found)
    while pending:
        for parent in parents[pending.pop()]:
            if parent not in found:
                found[parent] = None
                pending.append(parent)
    return found


def grid_masses(factors: Iterable[Factor], grid: Grid) -> Array:
    """The product of the factors, summed onto the grid. The batch is the last axis."""
    factors = list(factors)
    keep: list[Hashable] = []
    for (name, places), size in zip(grid.places.items(), grid.shape, strict=True):
        if size == len(places):
            keep.append(name)
        else:
            keep.append((name, "place"))
            factors.append(((name, keep[-1]), np.eye(size, dtype=np.int8)[places][..., None]))
    return eliminate(factors, tuple(keep))


def eliminate(factors: Sequence[Factor], keep: Scope) -> Array:
    """Sum the product of the factors over all but `keep`, taking the cheapest variable first."""
    sizes = {name: size for scope, table in factors for name, size in zip(scope, table.shape, strict=False)}
    pending = list(factors)
    for name in elimination_order(tuple(scope for scope, _ in factors), tuple(sizes.items()), keep):
        touched = [factor for factor in pending if name in factor[0]]
        pending = [factor for factor in pending if name not in factor[0]]
        rest = tuple({other: None for scope, _ in touched for other in scope if other != name})
        pending.append((rest, _product(touched, (name, *rest)).sum(axis=0)))
    return _product(pending, keep)


@lru_cache(maxsize=256)
def elimination_order(
    scopes: tuple[Scope, ...], named_sizes: tuple[tuple[Hashable, int], ...], keep: Scope
) -> list[Hashable]:
    names = [name for name, _ in named_sizes]
    numbers = {name: v for v, name in enumerate(names)}
    order, cost, _ = planning_kernels.eliminate(
        np.array([size for _, size in named_sizes], dtype=np.int64),
        np.cumsum([0, *map(len, scopes)]),
        np.array([numbers[name] for scope in scopes for name in scope], dtype=np.int64),
        used=np.ones(len(scopes)),
        fixed=np.array([planning_kernels.KEPT if name in keep else planning_kernels.FREE for name in names]),
        directed=0,
        trial=0,
        budget=2 * limits.TABLE_ENTRIES,
    )
    limits.require(cost, 2 * limits.TABLE_ENTRIES, "entries in the tables of this network's exact inference")
    return [names[v] for v in order]


def aligned(own: Scope, table: Array, scope: Scope) -> Array:
    """A factor with its axes in the order of a wider scope, ready to broadcast."""
    axes = [own.index(name) for name in scope if name in own]
    shape = [table.shape[own.index(name)] if name in own else 1 for name in scope]
    return table.transpose(*axes, len(own)).reshape(*shape, -1)


def _product(factors: Sequence[Factor], scope: Scope) -> Array:
    tables = [aligned(own, table, scope) for own, table in sorted(factors, key=lambda factor: factor[1].size)]
    return reduce(np.multiply, tables) if tables else np.ones(1, dtype=np.int8)
