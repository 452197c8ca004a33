"""The functions of a world through which a stage's statements act, and their rows as sums of those functions."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from ifthen.arithmetic import Array
from ifthen.engine.blocks import Block, Position, Scalar, Shares, flat
from ifthen.worlds.beliefs import Worlds
from ifthen.worlds.features import Feature

_DENSE = 2**18  # entries, past which a matrix that is mostly zeros is kept sparse

Matrix = Any  # a NumPy array, or a sparse one of SciPy's
Entries = tuple[Array, Array, Array]  # the rows, columns and values of some entries


def matrix(parts: Sequence[Entries], shape: tuple[int, int]) -> Matrix:
    if math.prod(shape) <= max(_DENSE, 3 * sum(len(part[0]) for part in parts)):
        found = np.zeros(shape)
        for rows, columns, values in parts:
            found[rows, columns] = values
        return found
    from scipy.sparse import csr_array

    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((values, (rows, columns)), shape)


def products(left: Matrix, masses: Array, right: Matrix) -> Array:
    """left diag(masses) right^T, dense."""
    return dense((left * masses) @ right.T)


def dense(values: Matrix) -> Array:
    return np.asarray(values if isinstance(values, np.ndarray) else values.toarray())


@dataclass(frozen=True, eq=False)
class Basis:
    """A distribution brings the indicator of each level, and any other block its row and its condition.

    After those come the block's own terms if it has no single target, and after all blocks the `features`.
    """

    blocks: Sequence[Block]
    features: Sequence[Feature] = ()

    @cached_property
    def starts(self) -> list[int]:
        """Of each block's functions, and then of the `features`."""
        counts = (b.count if isinstance(b, Shares) else 2 + len(loose_terms(b)) for b in self.blocks)
        return [0, *accumulate(counts)]

    @property
    def size(self) -> int:
        return self.starts[-1] + len(self.features)

    def on(self, located: Callable[[int], tuple[Worlds, int]], width: int) -> Matrix:
        """(functions, places). `located` gives the places of a block by its index, and their first column."""
        return matrix(list(self._entries(located)), (self.size, width))

    def _entries(self, located: Callable[[int], tuple[Worlds, int]]) -> Iterator[Entries]:
        for index, block in enumerate([*self.blocks, None] if self.features else self.blocks):
            (places, first), start = located(index), self.starts[index]
            if isinstance(block, Shares):
                inside = np.flatnonzero((levels := block.levels(places)) < block.count)
                yield start + levels[inside].astype(np.intp), first + inside, np.ones(len(inside))
                continue
            features = [block.given, *loose_terms(block)] if block else self.features
            own = [block.rows(places)[0, :, 0]] if block else []
            values = np.array(own + [flat(feature.on(places.columns), places) for feature in features], float)
            rows, columns = values.nonzero()
            yield start + rows, first + columns, values[rows, columns]

    def rows(self, index: int, levels: Array) -> tuple[Array, Array]:
        """The block's rows at these levels, and their conditions: each (levels, functions)."""
        block, start = self.blocks[index], self.starts[index]
        rows, conditions = np.zeros((2, len(levels), self.size))
        if isinstance(block, Shares):
            own = slice(start, start + block.count)
            conditions[:, own] = levels[:, None] // block.width == np.arange(block.count) // block.width
            value, rest = block.target
            rows[:] = -value[levels] * conditions
            rows[np.arange(len(levels)), start + levels] = rest[levels, 0]
        else:
            rows[:, start], conditions[:, start + 1] = 1, 1
        return rows, conditions

    def of_start(self, index: int, start: Position, mass: Array, by_value: Array, by_mass: Array) -> Array:
        """The score whose mean moves as by_value . start + by_mass . mass does, the latter of the conditions."""
        block, found = self.blocks[index], np.zeros(self.size)
        value, first = np.nan_to_num(start.value[:, 0]), self.starts[index]
        by_value = np.where(mass[:, 0] > 0, by_value / mass[:, 0], 0)
        if isinstance(block, Shares):
            by_group = (by_mass - by_value * value).reshape(-1, block.width).sum(axis=1)
            found[first : first + block.count] = by_value + by_group.repeat(block.width)
        else:
            found[first] = block.sign * by_value[0]
            found[first + 1] = by_mass[0] + by_value[0] * block.target.minus(start)[0, 0]
        return found


def loose_terms(block: Block) -> list[Feature]:
    """The features of a block that sets no one quantity, and so is differentiated by their coefficients."""
    loose = isinstance(block, Scalar) and block.constraint.quantity is None
    return [feature for feature, _ in block.constraint.terms] if isinstance(block, Scalar) and loose else []
