"""Kernels that take and return every kind of value."""

from typing import NamedTuple

import numpy as np

SCALE = 2.0


class Pair(NamedTuple):
    values: np.ndarray
    shift: float


def _scaled(x):
    return SCALE * np.exp(x)


def total(values, start=0.0):
    for x in values:
        start += _scaled(x)
    return start


def mixed(pair, count, flag, nothing):
    if count < 0:
        raise ValueError("negative")
    table = np.empty((count, 2), np.int32)
    for i in range(count):
        table[i, 0], table[i, 1] = i, pair.values[i, 1] + pair.shift
    pair.values[0, 0] = -1
    return table, (count + 1, not flag, pair.shift / 2), nothing


def distinct(values):
    return len(set(values))
