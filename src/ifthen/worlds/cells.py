"""Cells: the classes of worlds that some features cannot tell apart.

Under any f-divergence the ratio Q/P is constant on a cell, so an update is solved on the cells alone.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.worlds.beliefs import Worlds
from ifthen.worlds.features import ALWAYS, Columns, Feature, Is, Not, Value

_SHORT = 200  # worlds in a list, up to which each feature is simply evaluated
_LONG = 4096  # worlds in a list, past which each pass over them counts

Digit = tuple[Array, int]  # a number for each world, and a bound above it


class Cells:
    """`index` gives each world's cell. `worlds` holds one world of each cell.

    In a long list where nearly all worlds differ, merging would cost more than it saves, and each is a cell.
    So is each world of a list whose merging is `deferred`.
    """

    def __init__(self, worlds: Worlds, features: Iterable[Feature], defer: bool = False) -> None:
        size = math.prod(worlds.shape)
        if len(worlds.shape) == 1 and (size > _SHORT or defer):
            found = None if defer else _merged_list(worlds.columns, list(dict.fromkeys(features)), size)
        else:
            distinct = dict.fromkeys(features)
            found = _merged((_digit(feature.on(worlds.columns)) for feature in distinct), size)
        self._merges, self.deferred = found is not None, defer and not found
        code, self.count = found or (np.arange(size), size)
        limits.require(self.count, limits.CELLS, "cells that the statements tell apart")
        self.index: Array = code if code.shape == worlds.shape else np.broadcast_to(code, worlds.shape)
        self.worlds = worlds
        if found:
            members = np.empty(self.count, dtype=np.intp)
            members[self.index.ravel()] = np.arange(size)
            columns = {name: _at(column, worlds.shape, members) for name, column in worlds.columns.items()}
            self.worlds = Worlds(columns, (self.count,))

    def values(self, feature: Feature) -> Array:
        """The feature in each cell."""
        values = feature.on(self.worlds.columns)
        return values if values.ndim else np.full(self.count, values)

    def spread(self, values: Array) -> Array:
        """A value for each world, from one for each cell."""
        return np.asarray(values[self.index]) if self._merges else values

    def totals(self, masses: Array) -> Array:
        """Sum masses over the worlds of each cell. Both have the batch as their last axis."""
        index, masses = self.index.ravel(), masses.reshape(self.index.size, -1)
        if not self._merges:
            return masses
        if masses.shape[1] == 1 and masses.dtype == float:
            return np.bincount(index, masses[:, 0], self.count)[:, None]
        order = np.argsort(index, kind="stable")
        starts = np.searchsorted(index[order], np.arange(self.count + 1))
        if self.count > 256:
            return np.add.reduceat(masses[order], starts[:-1])
        # reduceat is slow over long rows.
        return np.stack([masses[order[a:b]].sum(axis=0) for a, b in pairwise(starts)])


def _merged(digits: Iterable[Digit], size: int, most: float = math.inf) -> Digit | None:
    """Numbers from 0 up for the combinations of digits that occur; None once they are more than `most`."""
    code, radix = np.zeros((), dtype=np.intp), 1
    for digit, base in digits:
        if radix * base > _dense(size):
            code, radix = _renumbered(code, radix, size)
            if radix > most:
                return None
        code, radix = code * base + digit, radix * base
    return _renumbered(code, radix, size)


def _merged_list(columns: Columns, features: list[Feature], size: int) -> Digit | None:
    readings: dict[str, list[tuple[float, ...]]] = {}
    others: dict[Feature, None] = {}
    for feature in features:
        if isinstance(feature, Is):
            readings.setdefault(feature.variable, []).append(feature.states)
        elif isinstance(feature, Value) and feature.numbers and feature.where == ALWAYS:
            readings.setdefault(feature.variable, []).append(feature.numbers)
        elif feature != ALWAYS:
            others[feature.event if isinstance(feature, Not) else feature] = None
    if size > _LONG:
        glance = {name: column[:: size // _LONG] for name, column in columns.items()}
        for feature in (feature for feature in others if isinstance(feature, Value)):
            if len(np.unique(feature.on(glance))) > _LONG // 2:
                return None

    def digits() -> Iterator[Digit]:
        for name, own in readings.items():  # one digit serves all the features that read this variable alone
            kinds: dict[tuple[float, ...], int] = {}
            places = [kinds.setdefault(key, len(kinds)) for key in zip(*own, strict=True)]
            table = np.array(places, dtype=np.min_scalar_type(len(kinds)))
            yield columns[name] if len(kinds) == len(places) else table.take(columns[name]), len(kinds)
        yield from (_digit(feature.on(columns)) for feature in others)

    return _merged(_packed(digits()), size, 0.75 * size if size > _LONG else math.inf)


def _packed(digits: Iterable[Digit]) -> Iterator[Digit]:
    """Small digits joined into bytes, which are much quicker to add up than full words."""
    byte, radix = np.zeros((), dtype=np.uint8), 1
    for digit, base in digits:
        if base > 255:
            yield digit, base
            continue
        if radix * base > 256:
            yield byte, radix
            byte, radix = np.zeros((), dtype=np.uint8), 1
        byte, radix = byte * base + digit.astype(np.uint8, copy=False), radix * base
    yield byte, radix


def _digit(values: Array) -> Digit:
    if values.dtype == bool:
        return values, 2
    if values.size > _LONG and -(2**52) < (low := values.min()) <= (high := values.max()) < min(
        low + 2**16, 2**52
    ):
        whole = values.astype(np.intp)
        if (whole == values).all():  # such as ages, which need no sorting
            return whole - int(low), int(high - low) + 1
    distinct, inverse = np.unique(values, return_inverse=True)
    return inverse.reshape(values.shape), len(distinct)


def _dense(size: int) -> int:
    """The most codes for which a table of them all is cheaper than sorting those that occur."""
    return 4 * size + 1024


def _renumbered(code: Array, radix: int, size: int) -> tuple[Array, int]:
    if radix > _dense(size):
        distinct, inverse = np.unique(code, return_inverse=True)
        return inverse.reshape(code.shape), len(distinct)
    occurs = np.zeros(radix, dtype=bool)
    occurs[code] = True
    found = occurs.nonzero()[0]
    numbers = np.empty(radix, dtype=np.intp)
    numbers[found] = np.arange(len(found))
    return np.asarray(numbers.take(code)), len(found)


def _at(column: Array, shape: tuple[int, ...], members: Array) -> Array:
    """A column's entries in the worlds with these flat indices. It varies along one axis at most."""
    if len(shape) == 1:
        return column.take(members)
    stride = math.prod(shape[column.shape.index(column.size) + 1 :])
    return np.asarray(column.ravel()[members // stride % column.size])
