"""A product of tables and weights over numbered variables, packed into flat arrays."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.worlds.beliefs import Grid

Weight = tuple[Grid, Array]


@dataclass(frozen=True, eq=False)
class Factors:
    """Factor f is over the variables members[starts[f]:starts[f + 1]]; its values begin at offsets[f].

    The first `tables` variables are the network's, and factor v is variable v's table. Each later variable is
    a place on a grid's axis, which a factor ties to the variable that it coarsens. Its key in `numbers` is
    (name, each state's place). Through it a statement on distant variables widens the tree by two or three
    states.

    No value exceeds 1: a weight has been divided by its largest value, and `log_scale` makes up for that.
    """

    numbers: Mapping[Hashable, int]
    tables: int
    sizes: Array
    starts: Array
    members: Array
    offsets: Array
    values: Array
    log_scale: float = 0.0
    weights: tuple[int, ...] = ()  # the weights' factors

    @classmethod
    def of(cls, parents: Mapping[str, Sequence[str]], tables: Mapping[str, Array]) -> Self:
        numbers: dict[Hashable, int] = {name: v for v, name in enumerate(tables)}
        return cls(
            numbers,
            len(tables),
            _integers([table.shape[-1] for table in tables.values()]),
            _integers([0, *accumulate(table.ndim for table in tables.values())]),
            _integers([numbers[member] for name in tables for member in (*parents[name], name)]),
            _integers([0, *accumulate(table.size for table in tables.values())]),
            np.concatenate([np.empty(0), *tables.values()], axis=None),
        )

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array]:
        return self.sizes, self.starts, self.members, self.offsets, self.values

    def times(self, weights: Sequence[Weight], asked: Iterable[Grid] = ()) -> "Factors":
        """With the weights as the last factors, and variables for the axes of their grids and of `asked`."""
        numbers, sizes = self.numbers, []
        scopes: list[list[int]] = []
        tables = []
        for grid in (*(grid for grid, _ in weights if len(grid.shape) > 1), *asked):
            for key, size in zip(_keys(grid), grid.shape, strict=True):
                if key not in numbers:
                    assert isinstance(key, tuple)
                    scopes.append([numbers[key[0]], len(numbers)])
                    numbers = {**numbers, key: len(numbers)}
                    sizes.append(size)
                    tables.append(np.eye(size)[list(key[1])])
        log_scale = self.log_scale
        for grid, ratio in weights:
            if len(grid.shape) == 1:
                ((name, places),) = grid.places.items()
                scope, ratio = [numbers[name]], ratio if len(ratio) == len(places) else ratio[places]
            else:
                scope = [numbers[key] for key in _keys(grid)]
            largest = float(ratio.flat[ratio.argmax()]) or 1.0  # on a few numbers, far quicker than max
            log_scale += math.log(largest)
            scopes.append(scope)
            tables.append(ratio if largest == 1 else ratio / largest)
        if not scopes:
            return self
        count = len(self.starts) - 1 + len(scopes)
        return Factors(
            numbers,
            self.tables,
            np.concatenate((self.sizes, _integers(sizes))) if sizes else self.sizes,
            _continued(self.starts, map(len, scopes)),
            np.concatenate((self.members, _integers([v for scope in scopes for v in scope]))),
            _continued(self.offsets, [table.size for table in tables]),
            np.concatenate((self.values, *tables), axis=None),
            log_scale,
            (*self.weights, *range(count - len(weights), count)),
        )

    def factor(self, f: int) -> tuple[tuple[int, ...], Array]:
        """A factor's variables, and its table with an axis for each."""
        scope = self.members[self.starts[f] : self.starts[f + 1]]
        table = self.values[self.offsets[f] : self.offsets[f + 1]]
        return tuple(scope.tolist()), table.reshape(self.sizes[scope])

    def axes(self, grid: Grid) -> Array:
        """The numbered variable of each axis of a grid that `times` has seen."""
        return _integers([self.numbers[key] for key in _keys(grid)])

    def grid(self, scope: Sequence[int], table: Array) -> Weight:
        """A table over numbered variables, as a weight."""
        keys = list(self.numbers)
        readings = [
            key if isinstance(key := keys[v], tuple) else (key, tuple(range(self.sizes[v]))) for v in scope
        ]
        kept, places = {}, {}
        for name in dict.fromkeys(name for name, _ in readings):
            rows = np.array([reading for other, reading in readings if other == name])
            _, first, found = np.unique(rows, axis=1, return_index=True, return_inverse=True)
            kept[name] = np.sort(first)
            places[name] = kept[name].searchsorted(first[found.ravel()])
        columns = dict(zip(kept, np.ix_(*kept.values()), strict=True))
        grid = Grid(columns, tuple(map(len, kept.values())), places)
        return grid, table[tuple(np.array(reading)[columns[name]] for name, reading in readings)]


def whole(sizes: Mapping[str, int]) -> Grid:
    """The grid with a place for every state of some variables."""
    states = {name: np.arange(size) for name, size in sizes.items()}
    columns = states if len(states) == 1 else dict(zip(states, np.ix_(*states.values()), strict=True))
    return Grid(columns, tuple(sizes.values()), states)


def spread(grid: Grid, table: Array) -> Weight:
    """The same weight with a place for every state."""
    sizes = {name: len(places) for name, places in grid.places.items()}
    limits.require(
        math.prod(sizes.values()), limits.TABLE_ENTRIES, "entries in the tables of the revised network"
    )
    return whole(sizes), np.asarray(table[np.ix_(*grid.places.values())])


def _keys(grid: Grid) -> list[Hashable]:
    return [
        name if size == len(places) else (name, tuple(places.tolist()))
        for (name, places), size in zip(grid.places.items(), grid.shape, strict=True)
    ]


def _integers(numbers: Sequence[int]) -> Array:
    return np.array(numbers, dtype=np.int64)


def _continued(totals: Array, more: Iterable[int]) -> Array:
    return np.concatenate((totals[:-1], _integers(list(accumulate(more, initial=totals.item(-1))))))
