"""Constraints on moments, each as the logarithm of one side over the other.

In that form a constraint keeps its relative accuracy however rare its events, is nearly linear in the
logarithms of the tables, and cannot be met by letting its antecedent fade away.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array

COMPLEX_STEP = 1e-30  # its derivatives are exact to rounding
_NUDGE = 1e-6  # of the differences that give second derivatives
ONE_SIDED = 1000.0  # stands for the logarithm of a side over nothing


@dataclass(frozen=True, eq=False)
class NonlinearConstraint:
    """`sides` takes the moments that it `reads`, (moments, batch) and complex. Neither side is negative."""

    reads: Array
    sides: Callable[[Array], tuple[Array, Array]]

    def probed(self, moments: Array) -> tuple[Array, Array]:
        """Both sides for each row of `moments`, with a complex step in each moment's logarithm in turn."""
        count = len(self.reads)
        probes = moments.T[:, :, None] * (1 + 1j * COMPLEX_STEP * np.eye(count))[:, None, :]
        left, right = (
            np.broadcast_to(side, probes[0].size).reshape(-1, count)
            for side in self.sides(probes.reshape(count, -1))
        )
        return left, right

    def at(self, moments: Array, unit: float = 0) -> tuple[Array, Array]:
        """log(left / right), or (left - right) / `unit`, and its gradient by the moments' logarithms.

        Both have a row for each row of `moments`.
        """
        left, right = self.probed(moments)
        if unit:
            return (left - right).real[:, 0] / unit, (left - right).imag / (COMPLEX_STEP * unit)
        slopes = (left.imag / left.real - right.imag / right.real) / COMPLEX_STEP
        return _log_ratio(left.real[:, 0], right.real[:, 0]), np.where(np.isfinite(slopes), slopes, 0)


@dataclass(frozen=True, eq=False)
class MomentConstraints:
    """First the linear constraints, each of which compares a `left` moment with a `right` one; then the others.

    `antecedents` lists the moments that must stay positive. `trivial_zeros` pairs constraints with sets of
    moments whose vanishing may satisfy them as 0 = 0, where a logarithm cannot lead.

    A constraint with some `softness` s may miss. With y = (left - right) / G, where G is the moment of its
    condition, the price is (y - offset)^2 / (2 s). It is held as left - right + G (sqrt(s) z - offset) = 0 with a
    slack z that costs z^2 / 2, which is well conditioned however small s is. Its value is that sum over the
    size of its terms.
    """

    moment_count: int
    left: Array
    right: Array
    nonlinear: Sequence[NonlinearConstraint]
    inequality: Array
    clearances: Array  # by which each log(left / right) must exceed 0
    softness: Array
    offsets: Array
    conditions: Array
    antecedents: Array
    events: Array  # the moments that are probabilities of events worth making rare, after that of all worlds
    trivial_zeros: Sequence[tuple[int, frozenset[int]]]

    @cached_property
    def soft(self) -> Array:
        """The indices of the soft constraints."""
        return np.flatnonzero(self.softness)

    @cached_property
    def exact_linear(self) -> tuple[Array, Array, Array]:
        """`left`, `right` and `inequality` of the linear constraints that are not soft."""
        exact = np.flatnonzero(self.softness[: len(self.left)] == 0)
        return self.left[exact], self.right[exact], self.inequality[exact]

    @cached_property
    def _linear_slopes(self) -> Array:
        slopes, linear = np.zeros((len(self.inequality), self.moment_count)), np.arange(len(self.left))
        slopes[linear, self.left] += 1
        slopes[linear, self.right] -= 1
        return slopes

    def units(self, moments: Array, slacks: Array) -> Array:
        """By what each constraint's value must be multiplied to have the gradient of left - right, where it is 0."""
        sides = np.empty((2, len(self.inequality)))
        sides[:, : len(self.left)] = moments[self.left], moments[self.right]
        for index, constraint in enumerate(self.nonlinear, len(self.left)):
            sides[:, index] = [side[0, 0].real for side in constraint.probed(moments[None, constraint.reads])]
        terms = np.abs(np.sqrt(self.softness[self.soft]) * slacks) + np.abs(self.offsets[self.soft])
        sizes = sides[:, self.soft].sum(axis=0) + moments[self.conditions[self.soft]] * terms
        sides[0, self.soft] = np.where(sizes > 0, sizes, 1)
        return np.asarray(sides[0])

    def _shifts(self, moments: Array, slacks: Array) -> Array:
        """G (sqrt(s) z - offset) for each soft constraint."""
        soft = self.soft
        return np.asarray(
            moments[self.conditions[soft]] * (np.sqrt(self.softness[soft]) * slacks - self.offsets[soft])
        )

    def _soft_units(self, moments: Array, slacks: Array) -> Array:
        """0 for a constraint that is not soft."""
        return np.where(self.softness, self.units(moments, slacks), 0) if len(slacks) else self.softness

    def slack_slopes(self, moments: Array, slacks: Array) -> Array:
        """The derivative of each soft constraint by its slack."""
        slopes = np.sqrt(self.softness) * moments[self.conditions] / self.units(moments, slacks)
        return np.asarray(slopes[self.soft])

    def at(self, moments: Array, slacks: Array) -> tuple[Array, Array]:
        """The constraints' values, and their derivatives by the moments' logarithms: (constraints, moments)."""
        values, slopes = np.empty(len(self.inequality)), self._linear_slopes.copy()
        values[: len(self.left)] = _log_ratio(moments[self.left], moments[self.right])
        units = self._soft_units(moments, slacks)
        for index, constraint in enumerate(self.nonlinear, len(self.left)):
            reads = constraint.reads
            (values[index],), (slopes[index, reads],) = constraint.at(moments[None, reads], units[index])
        if len(slacks):
            linear = self.soft[self.soft < len(self.left)]
            slopes[linear] *= moments / units[linear, None]
            values[linear] = slopes[linear].sum(axis=1)
            shifts = self._shifts(moments, slacks) / units[self.soft]
            values[self.soft] += shifts
            # The unit is in proportion to G, so that a miss is not mended by making G rare.
            slopes[self.soft, self.conditions[self.soft]] += shifts - values[self.soft]
        return values - self.clearances, slopes

    def hessian(self, moments: Array, slacks: Array, multipliers: Array) -> Array:
        """The Hessian of multipliers @ values, by the logarithms of the moments."""
        units, linear = self._soft_units(moments, slacks), self.soft[self.soft < len(self.left)]
        hessian = np.diag(multipliers[linear] / units[linear] @ self._linear_slopes[linear] * moments)
        if len(slacks):
            shifts = (multipliers / units)[self.soft] * self._shifts(moments, slacks)
            hessian += np.diag(np.bincount(self.conditions[self.soft], shifts, len(moments)))
        for index, constraint in enumerate(self.nonlinear, len(self.left)):
            if multiplier := multipliers[index]:
                reads, count = constraint.reads, len(constraint.reads)
                _, slopes = constraint.at(
                    moments[reads] * np.exp(_NUDGE * np.eye(count + 1, count)), units[index]
                )
                hessian[np.ix_(reads, reads)] += multiplier * (slopes[:-1] - slopes[-1]) / _NUDGE
        return hessian

    def reads(self, index: int) -> list[int]:
        """The moments of one constraint."""
        if index < len(self.left):
            return [self.left[index], self.right[index]]
        return list(self.nonlinear[index - len(self.left)].reads)

    def misses(self, values: Array) -> Array:
        """The values, with 0 for each inequality that is met."""
        return np.where(self.inequality & (values > 0), 0, values)


def _log_ratio(left: Array, right: Array) -> Array:
    return np.where(left == right, 0, np.minimum(np.log(left / right), ONE_SIDED))
