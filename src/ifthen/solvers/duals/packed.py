"""A policy for probabilities on many cells under KL, which never lists the rows.

A probability's row has two values, or three if it has a condition. So a few rows together have few patterns,
and one byte says which of them a cell has. The masses come from look-ups, and the Hessian from the masses of
pairs of patterns. Anything unexpected leaves the problem unsolved, and it takes the usual way.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiled import kernels
from ifthen.solvers.dual import Iterate, Line, Point, Smooth
from ifthen.solvers.duals import packed_kernels
from ifthen.solvers.duals.packed_kernels import LEVELS
from ifthen.solvers.linear import SURE_DESCENT, bounded_step
from ifthen.tolerances import AIM, SMALL_PIVOT, SURE, UNDERFLOW

# Rows span 1 at most, so the sum of a step's sizes bounds what it does to the odds of any two cells.
_LONGEST = 50
_STEEPEST = 200  # the same sum for the multipliers, past which a product of factors might overflow


class Packed(NamedTuple):
    """Rows in two or more groups. Group g has the rows from firsts[g], and puts cell c at level codes[g, c].

    Row j has the value tables[j, level] in the cells at that level of its group.
    """

    codes: Array
    tables: Array
    firsts: Array

    @classmethod
    def of(cls, digits: Array, bases: Sequence[int], values: Array) -> Self:
        """Row j is values[j, digits[j, c]] in cell c, and its digits are less than bases[j]."""
        starts, levels = [0], 1
        for row, base in enumerate(bases):
            if (levels := levels * base) > LEVELS:
                starts.append(row)
                levels = base
        firsts, tables = np.array([*starts, len(bases)]), np.empty((len(bases), LEVELS))
        codes = np.zeros((len(starts), digits.shape[1]), dtype=np.uint8)
        kernels(packed_kernels, digits.size).pack(digits, np.array(bases), values, firsts, codes, tables)
        return cls(codes, tables, firsts)


@dataclass(eq=False)
class PackedDual(Smooth):
    """`prior` is (cells,). The batch is of one, and a_0 is left out."""

    prior: Array
    packed: Packed
    inequality: Array

    first, aim, quick_iterations = 0, AIM, 16

    def start(self) -> Iterate:
        self._masses, self._weighed_at = np.empty(len(self.prior)), b""
        return Iterate.at(np.zeros((len(self.inequality), 1)), np.zeros((0, 1)))

    def weigh(self, multipliers: Array) -> float:
        """Take the sums from these multipliers alone, unless that was just done. Returns the dual's value."""
        if self._weighed_at != (key := multipliers.tobytes()):
            loops = kernels(packed_kernels, self.packed.codes.size * len(self.packed.codes))
            found = loops.weigh(*self.packed, self.prior, multipliers.ravel(), self._masses)
            self._total, self._means, self._scales, self._covariances = found
            self._weighed_at = key
        return math.log(self._total) if 0 < self._total < math.inf else math.inf

    def at(self, state: Iterate) -> Point:
        self.weigh(state.multipliers)
        return Point(state.slopes, self._means, self._scales)

    def step(self, state: Iterate, point: Point) -> Array:
        hessian = self._covariances[..., None]
        step, state.pivots = bounded_step(hessian, point.gradient, state.multipliers, self.inequality)
        return step

    def line(self, state: Iterate, point: Point, step: Array) -> Line:
        return _PackedLine(self, state, point, step)

    def refutes(self, prices: Array) -> Array:
        return np.zeros(1, dtype=bool)  # the usual way will see to that

    def measure(self, state: Iterate) -> tuple[Point, Array]:
        """The masses are built from the multipliers alone, which makes them stationary unless they underflow."""
        self.weigh(state.multipliers)
        sound = self._scales.min() * self._total > UNDERFLOW
        point = Point((self._masses / self._total)[:, None], self._means, self._scales)
        return point, np.array([0.0 if sound else np.inf])

    def is_interior(self, state: Iterate, point: Point, residual: Array) -> Array:
        """Rows that repeat each other are left to the usual way too, which shares their pull."""
        idle = self.inequality[:, None] & (state.multipliers == 0) & (self._means <= SURE * self._scales)
        return np.array([residual[0] <= SURE and state.pivots.min() > SMALL_PIVOT and not idle.any()])


class _PackedLine(Line):
    """A pass gives the dual's value, from which a parabola gives its derivatives. The next step reuses the pass."""

    overshoot = 0.8  # a tenth of the promised descent is then certain

    def __init__(self, dual: PackedDual, state: Iterate, point: Point, step: Array) -> None:
        self.dual, self.origin, self.gradient, self.step = dual, state.multipliers, point.gradient, step
        self.regular, reach = state.pivots.min() > SMALL_PIVOT, float(np.abs(step).sum())
        self.first = np.array([_LONGEST / max(reach, _LONGEST)])
        self.descends = reach < SURE_DESCENT or not self.regular
        self.value = dual.weigh(state.multipliers)

    def probe(self, length: Array) -> tuple[Array, Array, Array]:
        gain = self.dual.weigh(self.origin + length * self.step) - self.value
        rise = 2 * (gain / length - np.vdot(self.gradient, self.step))
        return rise, rise / length, np.zeros(1, dtype=bool)

    def move(self, state: Iterate, length: Array) -> Array:
        return np.array([self.regular and length[0] > 0 and np.abs(state.multipliers).sum() < _STEEPEST])
