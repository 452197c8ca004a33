"""The dual of listed cells along one Newton step, in floats and in decimals."""

from typing import Protocol

import numpy as np

from ifthen.arithmetic import Array, arithmetic_of, epsilon_of
from ifthen.solvers.divergences import Divergence
from ifthen.solvers.dual import Iterate, Line, Point, Ridge

_VANISHED = -668  # the logarithm of UNDERFLOW
_AT_KINK = 1e-30  # a ratio, and a share of a slope's terms, that no float in the answer could tell from 0


class ListedDual(Protocol):
    """What a line needs of its dual."""

    prior: Array
    ridge: Ridge | None
    aim: float

    @property
    def divergence(self) -> Divergence: ...

    @property
    def has_floats(self) -> bool: ...

    def combination(self, multipliers: Array) -> Array: ...

    def magnitudes(self, masses: Array, multipliers: Array) -> tuple[Array, Array]: ...


class CellLine(Line):
    def __init__(self, dual: ListedDual, slopes: Array, point: Point, step: Array) -> None:
        direction = dual.combination(step)
        self.dual, self.slopes, self.point, self.direction, self.step = dual, slopes, point, direction, step
        change = direction if isinstance(point.sensitivity, int) else direction * point.sensitivity
        self.size = np.abs(change).max(axis=0)  # the greatest relative change that the step predicts
        if dual.divergence.is_logarithmic and (dual.ridge or not dual.has_floats):
            self.first = self._first_past_vanished(change)
        else:
            self.first = dual.divergence.first_step(slopes, point.ratio, direction, change)
        self.descends = dual.divergence.steps_descend
        self.trial = point.ratio

    def _first_past_vanished(self, change: Array) -> Array:
        """A cell that has vanished may have thousands to climb, and need not slow the step until it is back."""
        rising = (self.slopes < _VANISHED) & (self.direction > 0)
        first = self.dual.divergence.first_step(
            self.slopes, self.point.ratio, self.direction, np.where(rising, 0 * change, change)
        )
        room = np.where(rising, (_VANISHED + 10 - self.slopes) / self.direction, 1).min(axis=0)
        return arithmetic_of(change).array(np.minimum(first, room))

    def probe(self, length: Array) -> tuple[Array, Array, Array]:
        ratio, pull = self.point.ratio, self.dual.prior * self.direction
        self.trial, sensitivity = self.dual.divergence.response(self.slopes + length * self.direction)
        curvature = arithmetic_of(pull).array((pull * self.direction * self.trial * sensitivity).sum(axis=0))
        slight = np.asarray(self._barely_moved().all(axis=0) & (self.dual.aim == 0))
        return (pull * (self.trial - ratio)).sum(axis=0), curvature, slight

    def _barely_moved(self) -> Array:
        """The cells for which the last probe is so short that the quadratic model is exact."""
        return np.asarray(np.abs(self.trial - self.point.ratio) * 1000 <= self.point.ratio)

    def move(self, state: Iterate, length: Array) -> Array:
        size, kink = self.size, self.dual.divergence.kink
        if kink is None:
            state.slopes += length * self.direction
        else:
            # A slope within rounding of the kink is put on it, so that its cell is exactly 0.
            slopes, at_kink = state.slopes + length * self.direction, arithmetic_of(size).array(kink)
            _, scale = self.dual.magnitudes(self.point.masses, state.multipliers)
            slopes = np.where(self._is_near(slopes, np.abs(slopes - at_kink), scale), at_kink, slopes)
            if not self.dual.aim:  # nothing moves if a cell needs more digits than there are
                length = length * (slopes != state.slopes).any(axis=0)
            state.slopes = slopes
        if self.dual.aim:
            return np.asarray((length > 0) & (size == size))
        if not self.descends:  # Newton's step cannot foresee a cell that comes back from 0
            size = np.where(
                ((self.point.ratio == 0) & (self.trial > 0)).any(axis=0) | (self.first < 1), 1, size
            )
        vanishing = 10 * epsilon_of(size) ** 0.5  # the error after a step is about the square of its size
        if self.dual.ridge and (size < vanishing).any():  # or the rounding of soft rows' opposed pulls
            size = np.maximum(
                size, vanishing / 10 * self.dual.magnitudes(self.point.masses, self.step)[1].max(axis=0)
            )
        state.converged = size < vanishing
        return np.asarray((size >= vanishing) & (length > 0))  # NaN ends a search too

    def _is_near(self, slopes: Array, distance: Array, scale: Array) -> Array:
        """Whether slopes at this distance from the kink, whose terms have this scale, count as on it."""
        return np.asarray(distance <= arithmetic_of(slopes).array(30 * epsilon_of(self.size)) * scale)


class DecimalLine(CellLine):
    """Decimals go on long enough to meet cells that are all but empty, which the sums no longer feel."""

    def _barely_moved(self) -> Array:
        ratio = self.point.ratio
        return np.asarray(
            super()._barely_moved() | (np.maximum(self.trial, ratio) < epsilon_of(ratio) ** 0.8)
        )

    def _is_near(self, slopes: Array, distance: Array, scale: Array) -> Array:
        """Below a power of 2, a cell drops out of the Hessian long before its slope is within rounding."""
        fading = self.dual.divergence.response(slopes)[0] < _AT_KINK
        close = distance <= arithmetic_of(slopes).array(_AT_KINK) * scale
        return np.asarray(super()._is_near(slopes, distance, scale) | (fading & close))
