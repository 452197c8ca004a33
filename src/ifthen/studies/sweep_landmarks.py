"""The peaks, jumps and changes of sign of a curve. The grid finds them, and the engine narrows them down."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ifthen.arithmetic import Array
from ifthen.studies.sweep import Swept
from ifthen.studies.tasks import Workers
from ifthen.tolerances import TOLERANCE

_MOST = 5  # of each kind on a curve
_LEAST_JUMP = 1e-6
_ROUNDS, _POINTS = 8, 9  # each round narrows the interval at least fourfold


def signs(values: Array, scale: Array | float = 1.0) -> Array:
    """1, -1, or 0 for what is within the solver's accuracy of 0, relative to `scale`. NaN stays."""
    return np.where(np.abs(values) <= TOLERANCE * scale, 0, np.sign(values))


@dataclass(frozen=True)
class Curve:
    """One question of a sweep over one parameter, whose values rise."""

    swept: Swept
    question: str

    @property
    def x(self) -> Array:
        (values,) = self.swept.sweep.axes.values()
        return values

    @property
    def y(self) -> Array:
        return self.swept.answers[self.question]

    def peaks(self) -> list[tuple[float, float]]:
        """The place and height of each interior maximum."""

        def around_highest(part: Curve) -> tuple[int, int]:
            y = part.y
            top = int(np.nan_to_num(y, nan=-np.inf).argmax())
            return max(top - 1, 0), min(top + 1, len(y) - 1)

        turns = _changes(signs(np.diff(self.y), np.abs(self.y[1:])))
        # A top that spans more than two points is a plateau.
        tops = [(start, end + 1) for start, end, sign in turns if sign > 0 and end - start <= 2]
        found = [self._narrowed(start, end, around_highest) for start, end in tops[:_MOST]]
        # The edge of a jump is no peak.
        return [
            (float(x.mean()), float(y.max()))
            for x, y in found
            if np.ptp(y) <= 1e-5 * np.abs(y).max() + TOLERANCE
        ]

    def flips(self) -> list[float]:
        """The places where the sign changes."""

        def around_change(part: Curve) -> tuple[int, int]:
            return _first_change(np.sign(part.y))

        changes = _changes(signs(self.y))[:_MOST]
        return [float(self._narrowed(start, end, around_change)[0].mean()) for start, end, _ in changes]

    def jumps(self) -> list[tuple[float, float, float]]:
        """The place of each discontinuity, and the values on its left and right."""

        def around_steepest(part: Curve) -> tuple[int, int]:
            steepest = int(np.nan_to_num(np.abs(np.diff(part.y))).argmax())
            return steepest, steepest + 1

        steps = np.abs(np.diff(self.y))
        beside = np.pad(steps, 1, constant_values=np.inf)
        sudden = np.flatnonzero(steps > 4 * np.minimum(beside[:-2], beside[2:]) + 1e-3)
        # Where conditioning sets in, even a jump that is small beside the steps around it is looked for.
        edges = np.flatnonzero(np.diff(self.swept.conditioned) & (steps > _LEAST_JUMP))
        found = []
        for start in list(dict.fromkeys([*edges, *sudden[np.argsort(-steps[sudden])]]))[:_MOST]:
            if start in edges:
                least = max(steps[start] / 100, _LEAST_JUMP)
                x, y = self._narrowed(start, start + 1, lambda part: _first_change(part.swept.conditioned))
            else:
                least = steps[start] / 2
                x, y = self._narrowed(start, start + 1, around_steepest, least)
            if abs(y[-1] - y[0]) > least:
                ends = [end for end in (self.x[0], self.x[-1]) if end in x]
                found.append((float(ends[0] if ends else x.mean()), float(y[0]), float(y[-1])))
        return sorted(found)

    def _narrowed(
        self, start: int, end: int, choose: Callable[["Curve"], tuple[int, int]], least: float = 0
    ) -> tuple[Array, Array]:
        """The last points that `choose` kept. It stops early once their values differ by less than `least`."""
        sweep, x = self.swept.sweep, self.x[start : end + 1]
        one = sweep.only([self.question])
        for _ in range(_ROUNDS):
            x = np.linspace(x[0], x[-1], _POINTS)
            part = Curve(replace(one, axes=dict.fromkeys(sweep.axes, x)).run(Workers(cores=1)), self.question)
            start, end = choose(part)
            x, y = x[start : end + 1], part.y[start : end + 1]
            if np.ptp(y) < least:
                break
        return x, y


def _first_change(values: Array) -> tuple[int, int]:
    after = max(1, int((values != values[0]).argmax()))
    return after - 1, after


def _changes(signs: Array) -> list[tuple[int, int, float]]:
    """The ends of each change of sign, with only zeros between them, and the first sign."""
    places = np.flatnonzero(signs != 0)
    changes = np.flatnonzero(signs[places[:-1]] * signs[places[1:]] < 0)
    return [(int(places[i]), int(places[i + 1]), float(signs[places[i]])) for i in changes]
