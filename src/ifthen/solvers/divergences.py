"""The f-divergences sum P f(Q/P), each described by what the dual solver needs of its generator f.

At the minimum, f'(Q/P) is a linear combination of the constraints in every cell. So a divergence gives that
slope as a function of the ratio Q/P, and the ratio as a function of the slope. Any affine rescaling of f'
serves as the slope, since the multipliers absorb it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array, arithmetic_of, quietly
from ifthen.errors import InputError

_MOST_GROWTH = 10**4  # of a ratio in one step; more would cancel the digits of a slope near its pole
_HALF_STEP = 3e-5  # of a central difference, whose truncation and rounding are then both about 1e-10 or less
POWER_RANGE = 10


class Divergence(ABC):
    name: str
    finite_at_zero = True  # whether ruling out a possible world has a finite cost
    kink: float | None = None  # the slope at and below which the ratio is 0, if there is one
    steps_descend = False  # whether `first_step` needs no line search
    # Whether the slope of a small ratio is its logarithm, so that it readily underflows.
    is_logarithmic = False
    takes_decimals = True

    @abstractmethod
    def generator(self, ratio: Array) -> Array:
        """f, with f(1) = 0; at 0, its limit."""

    @abstractmethod
    def slope(self, ratio: Array) -> Array:
        """f'."""

    @abstractmethod
    def response(self, slope: Array) -> tuple[Array, Array | int]:
        """The ratio r that has this slope, and its sensitivity d(log r)/d(slope), which is 0 where r is."""

    def first_step(self, slope: Array, ratio: Array, direction: Array, change: Array) -> Array:
        """How much of a Newton step to try first, given the relative `change` it predicts for each cell.

        No cell grows by more than was predicted for it. Where r is convex, that keeps the slopes in their
        domain and cannot overshoot the minimum along the line.
        """
        arithmetic = arithmetic_of(slope)
        reach = (self.slope(ratio * (1 + np.minimum(change, _MOST_GROWTH))) - slope) / direction
        return arithmetic.array(np.where((change > 0.01) & (reach < 1), reach, 1).min(axis=0))

    def secant(self, ratio: Array, excess: Array, base: Array | float = 1.0) -> Array:
        """(f'(base * ratio) - f'(base)) / excess, where `excess` is ratio - 1 with all its digits."""
        close, middle = np.abs(excess) < 2 * _HALF_STEP, 1 + excess / 2
        high, low = np.where(close, middle + _HALF_STEP, ratio), np.where(close, middle - _HALF_STEP, 1)
        return np.asarray((self.slope(base * high) - self.slope(base * low)) / (high - low))

    def condition_ratio(self, shares: Array, ratios: Array, mass: Array) -> Array:
        """Q(G) / P(G) in the closest beliefs that give the parts of G these `shares`, along the first axis.

        `ratios` are the shares over the prior's, and `mass` is P(G). At the minimum, the mean of f' within G is
        its value outside.
        """
        odds, width = np.zeros(mass.shape), 150.0  # the logarithm of Q(G) / Q(not G) over the prior's odds
        rest = np.maximum(1 - mass, 0)
        for _ in range(60):
            outside = 1 / (rest + mass * np.exp(odds))
            inside = (shares * self.slope(outside * np.exp(odds) * ratios)).sum(axis=0)
            odds += np.where(inside < self.slope(outside), width := width / 2, -width)
        return np.asarray(np.exp(odds) / (rest + mass * np.exp(odds)))

    def attainable(self, slope: Array) -> Array:
        """The slope that the ratio which responds to this one has."""
        return slope

    def on(self, cells: Array) -> "Divergence":
        """The divergence on some of the cells."""
        return self

    def between(self, prior: Array, posterior: Array) -> float:
        """The divergence of the posterior from the prior.

        Where that is infinite because worlds were ruled out, it is measured from the prior conditioned on the
        worlds that remain.
        """
        counted = prior > 0 if self.finite_at_zero else posterior > 0
        if not counted.all():
            prior, posterior = prior[counted], posterior[counted]
            prior = prior if self.finite_at_zero else prior / prior.sum()
        # Blocks stay in the cache.
        blocks = [slice(start, start + 2**13) for start in range(0, len(prior), 2**13)]
        with quietly():
            return max(0.0, float(sum(prior[b] @ self.generator(posterior[b] / prior[b]) for b in blocks)))


@dataclass(frozen=True)
class Power(Divergence):
    """The family f(r) = scale (r^a - 1 - a (r - 1)) / (a (a - 1)), with its limits at a = 0 and a = 1."""

    power: float
    name: str = ""
    scale: float = 1.0

    def __post_init__(self) -> None:
        facts = {
            "name": self.name or f"alpha({self.power:g})",
            "finite_at_zero": self.power > 0,
            "kink": 0.0 if self.power > 1 else None,
            "steps_descend": self.power <= 1,
            "is_logarithmic": self.power == 1,
        }
        self.__dict__.update(facts)

    def generator(self, ratio: Array) -> Array:
        a, log = self.power, np.log(ratio)
        # Two arrangements of one formula, so that neither limit of the power loses digits.
        if a < 0.5:
            return np.asarray(self.scale / (a - 1) * ((np.expm1(a * log) / a if a else log) - (ratio - 1)))
        rise = np.expm1((a - 1) * log) / (a - 1) if a != 1 else log
        return np.asarray(self.scale / a * (np.where(ratio > 0, ratio * rise, 0) - (ratio - 1)))

    def slope(self, ratio: Array) -> Array:
        arithmetic = arithmetic_of(ratio)
        if self.power == 1:
            return np.asarray(arithmetic.log(ratio))
        bend = arithmetic.array(self.power)[()] - 1
        return np.asarray(arithmetic.power(ratio, bend) / bend)

    def secant(self, ratio: Array, excess: Array, base: Array | float = 1.0) -> Array:
        log, bend = np.where(ratio > 0.5, np.log1p(excess), np.log(ratio)), self.power - 1
        return np.where(excess == 0, 1, (np.expm1(bend * log) / bend if bend else log) / excess) * base**bend

    def condition_ratio(self, shares: Array, ratios: Array, mass: Array) -> Array:
        bend = self.power - 1
        if not bend:
            return np.asarray(1 / (mass + (1 - mass) * np.exp((shares * np.log(ratios)).sum(axis=0))))
        return np.asarray(1 / (mass + (1 - mass) * (shares * ratios**bend).sum(axis=0) ** (1 / bend)))

    def response(self, slope: Array) -> tuple[Array, Array | int]:
        arithmetic = arithmetic_of(slope)
        if self.power == 1:
            return arithmetic.exp(slope), 1
        bend = arithmetic.array(self.power)[()] - 1
        sensitivity = (1 / bend) / slope
        if self.power < 1:
            return arithmetic.power(sensitivity, -1 / bend), sensitivity
        inside = slope > 0
        return arithmetic.power(np.where(inside, bend * slope, 0), 1 / bend), np.where(inside, sensitivity, 0)

    def first_step(self, slope: Array, ratio: Array, direction: Array, change: Array) -> Array:
        arithmetic = arithmetic_of(slope)
        if self.power > 1:  # with cells at 0, the step may be longer than any line search could make up for
            reach, step = _MOST_GROWTH**2 * np.abs(slope).max(axis=0), np.abs(direction).max(axis=0)
            return arithmetic.array(np.where(step > reach, reach / step, 1))
        # In this family the cell that grows most decides the step.
        growth = change.max(axis=0)
        if self.power == 1:
            reach = arithmetic.log1p(growth)
        else:
            bend = arithmetic.array(self.power)[()] - 1
            most = arithmetic.array(_MOST_GROWTH ** (2 / max(1, 1 - self.power)))
            reach = (arithmetic.power(1 + np.minimum(growth, most), bend) - 1) / bend
        return np.where(growth > 1e-3, reach / growth, 1)


class JensenShannon(Divergence):
    """Half the KL of each distribution from their average."""

    name, is_logarithmic = "jensen-shannon", True

    def generator(self, ratio: Array) -> Array:
        own = np.where(ratio > 0, ratio * np.log(2 * ratio / (1 + ratio)), 0)
        return np.asarray((own - np.log((1 + ratio) / 2)) / 2)

    def slope(self, ratio: Array) -> Array:
        return np.asarray(-arithmetic_of(ratio).log1p(1 / ratio))

    def response(self, slope: Array) -> tuple[Array, Array | int]:
        arithmetic = arithmetic_of(slope)
        ratio = np.where(slope < 0, 1 / arithmetic.expm1(-slope), arithmetic.array(math.inf))
        return ratio, 1 + ratio


class Generator(Divergence):
    """The divergence of any strictly convex, smooth generator `f`, a function of a NumPy array of ratios.

    Without a `derivative`, f must accept complex arrays, as NumPy's arithmetic, log, exp and sqrt do: its
    derivative is then exact to rounding.

    >>> jeffreys = Generator(lambda r: (r - 1) * np.log(r), name="jeffreys")
    """

    takes_decimals = False
    _LOG_RANGE = 150.0  # ratios from 1e-65 to 1e65

    def __init__(
        self,
        f: Callable[[Array], Array],
        derivative: Callable[[Array], Array] | None = None,
        name: str = "own generator",
    ) -> None:
        self.name, self._f, self._derivative = name, f, derivative
        with quietly():
            self._examine()

    def _examine(self) -> None:
        ratios, h = np.geomspace(1e-2, 1e2, 101), 1e-5
        try:
            slopes = self.slope(ratios)
            estimates = (self._f(ratios * (1 + h)) - self._f(ratios * (1 - h))) / (2 * h * ratios)
        except (TypeError, ValueError) as error:
            hint = "Write it with NumPy's functions, or use ifthen.Generator(f, derivative)."
            raise InputError(f"The generator fails on a NumPy array: {error}", hint=hint) from error
        if np.shape(slopes) != ratios.shape or not np.allclose(slopes, estimates, rtol=1e-5, atol=1e-6):
            hint = "It must be smooth. If it uses abs or max, give ifthen.Generator(f, derivative)."
            raise InputError("The generator's derivative does not match its values.", hint=hint)
        if not (np.diff(slopes) > 0).all():
            raise InputError("The generator is not strictly convex, so the closest beliefs are not unique.")
        near_zero = np.exp([-self._LOG_RANGE, -self._LOG_RANGE / 2])
        last, before = self._f(near_zero)
        self.finite_at_zero = bool(np.isclose(last, before, rtol=1e-3, atol=1e-3))
        lowest, low = self.slope(near_zero)
        self.kink = float(lowest) if np.isclose(lowest, low, rtol=1e-9, atol=1e-9) else None

    def generator(self, ratio: Array) -> Array:
        return np.asarray(self._f(np.maximum(ratio, 1e-300)) - self._f(np.ones(1)))

    def slope(self, ratio: Array) -> Array:
        ratio = np.maximum(ratio, math.exp(-self._LOG_RANGE))
        if self._derivative:
            return np.asarray(self._derivative(ratio), dtype=float)
        return np.asarray(np.imag(self._f(ratio * (1 + 1e-30j))) / (1e-30 * ratio))

    def response(self, slope: Array) -> tuple[Array, Array | int]:
        log, width = np.zeros_like(slope), self._LOG_RANGE
        for _ in range(60):
            width /= 2
            log += np.where(self.slope(np.exp(log)) < slope, width, -width)
        ratio, h = np.exp(log), 1e-5
        sensitivity = 2 * h / (self.slope(ratio * (1 + h)) - self.slope(ratio * (1 - h)))
        zero = log < 1 - self._LOG_RANGE if self.kink is None else slope <= self.kink
        ratio = np.where(zero, 0, np.where(log > self._LOG_RANGE - 1, math.inf, ratio))
        return ratio, np.where(zero, 0, np.minimum(np.abs(sensitivity), 1e30))


class Clipped(Divergence):
    """A divergence that is infinite outside a `least` and a `most` ratio for each cell, both (cells, 1).

    The bounds need no multipliers of their own: each cell has the ratio that its slope calls for, clipped. The
    dual is then only piecewise smooth, and flat where cells are clipped.
    """

    takes_decimals = False

    def __init__(self, free: Divergence, least: Array, most: Array) -> None:
        self.free, self.least, self.most = free, least, most
        self.name, self.finite_at_zero = free.name, free.finite_at_zero

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        return self.free.slope(self.least), self.free.slope(self.most)

    def generator(self, ratio: Array) -> Array:
        return self.free.generator(ratio)

    def slope(self, ratio: Array) -> Array:
        return self.free.slope(ratio)

    def attainable(self, slope: Array) -> Array:
        return np.asarray(np.clip(slope, *self.ends))

    def on(self, cells: Array) -> "Clipped":
        return Clipped(self.free, self.least[cells], self.most[cells])

    def response(self, slope: Array) -> tuple[Array, Array | int]:
        low, high = slope <= self.ends[0], slope >= self.ends[1]
        ratio, sensitivity = self.free.response(self.attainable(slope))
        return np.where(low, self.least, np.where(high, self.most, ratio)), np.where(
            low | high, 0, sensitivity
        )

    def growth_at_bounds(self, slope: Array) -> Array:
        """d ratio / d slope just inside its bound, for each cell that is clipped; 0 for the others."""
        ratio, sensitivity = self.free.response(inside := self.attainable(slope))
        growth = ratio * sensitivity
        clipped = (slope != inside) | (slope == self.ends[0]) | (slope == self.ends[1])
        return np.where(clipped, np.where(growth > 0, growth, self.ends[0] > -np.inf), 0)

    def first_step(self, slope: Array, ratio: Array, direction: Array, change: Array) -> Array:
        return np.ones(1)


KL = Power(1, "kl")
NAMED = {
    divergence.name: divergence
    for divergence in [
        KL,
        Power(0, "inverse-kl"),
        Power(0.5, "hellinger", scale=0.5),
        Power(2, "chi2", scale=2),
        Power(-1, "neyman", scale=2),
        JensenShannon(),
    ]
}


def is_kl(divergence: Divergence) -> bool:
    return isinstance(divergence, Power) and divergence.power == 1
