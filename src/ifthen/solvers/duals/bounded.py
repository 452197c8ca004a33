"""The policy for cells whose masses have bounds, under a `Clipped` divergence, with dense rows or margins."""

from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.solvers.divergences import Clipped
from ifthen.solvers.dual import Iterate, Line, Point
from ifthen.solvers.duals.cells import CellDual
from ifthen.solvers.duals.lines import CellLine
from ifthen.solvers.duals.margins import MarginDual
from ifthen.tolerances import LAST_BITS, ROUNDING

_DAMPING = 1e-3  # the most that a clipped cell keeps of its curvature


@dataclass(eq=False)
class BoundedDual(CellDual):
    divergence: Clipped

    aim, patience = ROUNDING, 1
    damping = _DAMPING
    is_plain = False  # the prior itself may be out of bounds

    def growth(self, state: Iterate, point: Point) -> Array:
        """Clipped cells keep a little curvature, so that a step can cross a flat stretch and free them."""
        misses = point.misses(state.multipliers, self.inequality)
        if self.ridge:  # the last digits of a multiplier of 0 would be tied to the other rows' rounding
            misses[np.abs(point.gradient) < ROUNDING * self.ridge.size] = 0
        residual = max(misses.max() - LAST_BITS, 0)
        kept = self.prior * self.divergence.growth_at_bounds(state.slopes) * (self.damping * residual)
        return np.asarray(point.masses * point.sensitivity + kept)

    def line(self, state: Iterate, point: Point, step: Array) -> Line:
        return _BoundedLine(self, state.slopes, point, step)

    def refutes(self, prices: Array) -> Array:
        """Whether no masses within the bounds can meet the rows' combination."""
        slopes = self.combination(prices)
        best = self.prior * np.where(slopes > 0, self.divergence.most, self.divergence.least)
        shortfall = prices[0, 0] - np.vdot(best, slopes)
        return np.array(
            [shortfall > 0 and shortfall > ROUNDING * np.vdot(best, self.magnitudes(best, prices)[1])]
        )


@dataclass(eq=False)
class BoundedMarginDual(BoundedDual, MarginDual):
    aim, patience = MarginDual.aim, 2


class _BoundedLine(CellLine):
    dual: BoundedDual

    def move(self, state: Iterate, length: Array) -> Array:
        dual = self.dual
        dual.damping = max(dual.damping / 4, 1e-30) if length[0] == 1 else min(dual.damping * 4, _DAMPING)
        return super().move(state, length)
