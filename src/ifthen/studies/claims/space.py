"""The box that the free parameters range over, and the ways to draw points from it.

Points are the columns of an array with a row for each parameter.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.parameters import Range, exact

_MOST_DIGITS = 13
_CORNER_DEPTH = 6  # corners are drawn down to 1e-6 of a range from its end
_FEW = 10  # parameters, all of whose corners are drawn
_NEAREST = 1e-12  # of a range: how near the descent may come to an end that is left out
_SIMPLE = 10_000  # the largest denominator of a fraction that is drawn in place of a float


def simplest(number: float) -> Fraction:
    """The point that is tried for a float that the search drew: a simple fraction near it, or its decimal."""
    simple = Fraction(number).limit_denominator(_SIMPLE)
    return simple if float(simple) == number else Fraction(repr(float(number)))


class ParameterBox:
    def __init__(self, ranges: Sequence[Range]) -> None:
        def column(values: Sequence[float]) -> Array:
            return np.array(values, dtype=float).reshape(-1, 1)

        self.dimension, self._ranges = len(ranges), ranges
        self.low, self.high = column([r.low for r in ranges]), column([r.high for r in ranges])
        self.width = self.high - self.low
        inset = np.maximum(_NEAREST * self.width, np.spacing(np.maximum(abs(self.low), abs(self.high))))
        self.first = self.low + inset * column([not r.includes_low for r in ranges])
        self.last = self.high - inset * column([not r.includes_high for r in ranges])
        # The decimal place of the roundest numbers, of which a range holds at least four.
        self._place = -np.floor(np.log10(self.width / 4))

    @property
    def has_rational_ends(self) -> bool:
        return all(exact(end).fraction is not None for each in self._ranges for end in (each.low, each.high))

    def contains(self, points: Array) -> Array:
        return np.asarray(((points >= self.first) & (points <= self.last)).all(axis=0))

    def exact_point(self, point: Array) -> Array:
        """One point in `Exact` numbers, in which an end is the end as it was written."""
        found = np.empty(point.shape, dtype=object)
        for row, (limits, number) in enumerate(zip(self._ranges, point[:, 0], strict=True)):
            ends = [end for end in (limits.low, limits.high) if end == number]
            found[row, 0] = exact(ends[0] if ends else simplest(number))
        return found

    def clipped(self, points: Array) -> Array:
        return np.asarray(np.clip(points, self.first, self.last))

    def even(self, random: np.random.Generator, count: int) -> Array:
        return self.clipped(self.low + self.width * random.random((self.dimension, count)))

    def round(self, random: np.random.Generator, count: int) -> Array:
        """Short numbers, among which ties are common, and the included ends."""
        even = self.even(random, count)
        finer = random.choice([1, 2, 10], count, p=[0.6, 0.25, 0.15])
        points = self.rounded(self.rounded(even * finer, 0) / finer, 1)
        points = np.where((points < self.first) | (points > self.last), self.rounded(even, 2), points)
        return self._with_ends(random, self.clipped(points))

    def corners(self, random: np.random.Generator, count: int) -> Array:
        """Points with some parameters very near their ends, or on them."""
        shape = self.dimension, count
        depth = self.width * 10 ** -np.minimum(random.uniform(1, _CORNER_DEPTH + 1, shape), _CORNER_DEPTH)
        # Of many parameters, nearly all would never come to the same end by chance.
        lows = random.beta(0.3, 0.3, count) if self.dimension > _FEW else 0.5
        near = np.where(random.random(shape) < lows, self.low + depth, self.high - depth)
        mixed = np.where(
            random.random(shape) < random.uniform(0.2, 1.2, count), near, self.even(random, count)
        )
        return self._with_ends(random, self.clipped(mixed))

    def _with_ends(self, random: np.random.Generator, points: Array) -> Array:
        lot = random.random(points.shape)
        points = np.where((lot < 0.1) & (self.first == self.low), self.low, points)
        return np.where((lot > 0.9) & (self.last == self.high), self.high, points)

    def rounded(self, points: Array, digits: int, way: np.ufunc = np.rint) -> Array:
        """The points, with so many digits more than the roundest numbers have."""
        place = self._place + digits
        scale = 10.0 ** abs(place)
        short: Array = np.where(place >= 0, way(points * scale) / scale, way(points / scale) * scale)
        return short + 0.0  # which is never -0

    def tidied(self, points: Array) -> Array:
        """The points, with the numbers that miss a short one only by rounding put right."""
        short = self.rounded(points, 8)
        return np.where(abs(short - points) <= 1e-13 * np.maximum(abs(points), self.width), short, points)

    def lengths(self, points: Array) -> Array:
        """How many digits each point takes to write, beyond the roundest; one deep in a corner counts as long."""
        inner = (points != self.low) & (points != self.high)
        longer = [inner & (self.rounded(points, digits) != points) for digits in range(_MOST_DIGITS)]
        return np.asarray(np.sum(longer, axis=(0, 1)) + _MOST_DIGITS * (self.clearance(points) < 1e-4))

    def shorter(self, point: Array) -> Array:
        """The points that come from rounding one of a point's numbers, or all of them."""
        ways = [
            self.rounded(point, d, way) for d in range(_MOST_DIGITS) for way in (np.rint, np.floor, np.ceil)
        ]
        whole = np.hstack([*ways, self.first, self.last, self.rounded(self.low + self.width / 2, 0)])
        singly = [np.where(row[:, None], whole, point) for row in np.eye(self.dimension, dtype=bool)]
        points = np.unique(np.hstack([whole, *singly]), axis=1)
        return np.asarray(points[:, self.contains(points)])

    def clearance(self, points: Array) -> Array:
        """1 in the middle and on included ends, and small in the corners, where differences shrink."""
        gaps = np.minimum(points - self.low, self.high - points) / self.width
        return np.asarray(np.where(gaps == 0, 1, np.minimum(10 * gaps, 1)).prod(axis=0))

    def tame(self, points: Array) -> Array:
        """Whether each point is far enough from the corners for a tie to be told from a tiny difference."""
        return self.clearance(points) >= 1e-10
