"""The cell problem with a least and a greatest mass for each cell, under any divergence.

The bounds need no multipliers of their own: at the minimum, each cell has the ratio that its slope calls for,
clipped to its bounds. So the dual still has one variable a constraint, and Newton's method applies. It is
only piecewise smooth, and flat where cells are clipped, which the damping and the line search here allow for.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array, quietly
from ifthen.solvers.cells import Solution
from ifthen.solvers.divergences import Divergence
from ifthen.solvers.linear import bounded_step, combination, expectations, gram, magnitudes
from ifthen.status import Status
from ifthen.tolerances import TOLERANCE

ITERATIONS = 500
_DAMPING = 1e-3  # the most that a clipped cell keeps of its curvature
_AIM = 1e-13  # the residual at which iteration stops; past TOLERANCE, it also stops when it gains no more


@dataclass(frozen=True, eq=False)
class Box:
    """A divergence from `prior`, for masses from `least` to `most`. Each is (cells, 1); prior > 0."""

    prior: Array
    least: Array
    most: Array
    divergence: Divergence

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        return self.divergence.slope(self.least / self.prior), self.divergence.slope(self.most / self.prior)

    def response(self, slopes: Array) -> tuple[Array, Array, Array]:
        """The masses, which of them are free of their bounds, and their growth with the slope if so."""
        low, high = self._ends
        ratio, sensitivity = self.divergence.response(np.clip(slopes, low, high))
        masses = np.where(slopes <= low, self.least, np.where(slopes >= high, self.most, self.prior * ratio))
        growth = masses * sensitivity
        return (
            masses,
            (low < slopes) & (slopes < high),
            np.where(growth > 0, growth, self.prior * (low > -np.inf)),
        )

    def stationarity(self, masses: Array, slopes: Array, scale: Array) -> float:
        """How far f'(Q/P), taken afresh from the masses, is from the slopes clipped to the bounds."""
        gaps = np.abs(self.divergence.slope(masses / self.prior) - np.clip(slopes, *self._ends))
        return float(np.where(masses > 1e-290, gaps / (1 + scale), 0).max())

    def refutes(self, rows: Array, weights: Array, inequality: Array) -> bool:
        """Whether the constraints combine into one that no masses within the bounds can meet."""
        weights = np.where(inequality[:, None], np.maximum(weights, 0), weights)
        slopes = combination(rows, weights)
        best = np.where(slopes > 0, self.most, self.least)
        shortfall = weights[0, 0] - np.vdot(best, slopes)
        return bool(shortfall > 0 and shortfall > 1e-13 * np.vdot(best, magnitudes(rows, best, weights)[1]))


def solve(box: Box, rows: Array, inequality: Array) -> Solution:
    """As `cells.solve`, for one problem. A CONFLICT is proved, and an answer is checked."""
    inequality = np.concatenate([[False], inequality])
    rows[0] = 1
    multipliers = np.zeros((len(rows), 1))
    status, before, damping = Status.UNSOLVED, np.inf, _DAMPING
    with quietly():
        multipliers[0] = box.divergence.slope(1 / box.prior.sum(axis=0))
        slopes = combination(rows, multipliers)  # then updated by steps, so that small ones keep their digits
        for remaining in reversed(range(ITERATIONS)):
            masses, free, growth = box.response(slopes)
            gradient = expectations(rows, masses)
            gradient[0] -= 1
            row_scale, cell_scale = magnitudes(rows, masses, multipliers)
            slack = inequality[:, None] & (multipliers == 0) & (gradient > 0)
            residual = float((np.where(slack, 0, np.abs(gradient)) / np.maximum(row_scale, 5e-324)).max())
            if not residual > _AIM or before / 2 < residual <= TOLERANCE or not remaining:
                break
            # Clipped cells keep a little curvature, so that the step can cross a flat stretch and free them.
            hessian = gram(rows, growth * np.where(free, 1, damping * residual))
            step, _ = bounded_step(hessian, gradient, multipliers, inequality)
            if box.refutes(rows, step, inequality) or box.refutes(rows, multipliers, inequality):
                status = Status.CONFLICT
                break
            direction = combination(rows, step)
            length = _search(box, slopes, masses, direction, float(np.vdot(gradient, step)))
            multipliers, slopes, before = multipliers + length * step, slopes + length * direction, residual
            damping = max(damping / 4, 1e-30) if length == 1 else min(damping * 4, _DAMPING)
        residual = float(
            np.max([residual, box.stationarity(masses, combination(rows, multipliers), cell_scale)])
        )
    if residual <= TOLERANCE and status != Status.CONFLICT and (multipliers[inequality] >= 0).all():
        status = Status.SOLVED
    masses = masses if status == Status.SOLVED else np.full_like(masses, np.nan)
    return Solution(masses, multipliers[1:], np.array([residual]), np.array([status], dtype=np.int8))


def _search(box: Box, slopes: Array, masses: Array, direction: Array, descent: float) -> float:
    """A length up to 1 at which the dual's derivative along the line, `descent` at 0, has nearly vanished."""
    low, high, length = 0.0, 1.0, 1.0
    for attempt in range(100):
        trial, free, growth = box.response(slopes + length * direction)
        derivative = descent + float(np.vdot(direction, trial - masses))
        if descent * (1 if length == 1 else 0.1) <= derivative <= -0.01 * descent or descent >= 0:
            return length
        low, high = (length, high) if derivative < 0 else (low, length)
        guess = length - derivative / np.vdot(direction * free, direction * growth)
        length = guess if low < guess < high and attempt % 3 != 2 else (low + high) / 2 if low else high / 16
    return low


def quotient_range(
    least: Array, most: Array, rows: Array, inequality: Array, top: Array, bottom: Array
) -> tuple[float, float] | None:
    """The least and greatest (top @ q) / (bottom @ q) within the bounds and the `rows` (constraints, cells).

    This explains a conflict and does not decide one, so an ordinary linear programming solver will do. Each
    program improves on the last quotient (Dinkelbach's method). None if the divisor can vanish.
    """
    from scipy.optimize import linprog

    count = len(top)  # masses are scaled to about 1, since the solver's tolerances are absolute
    equalities = np.vstack([np.ones(count), rows[~inequality]])
    program = {
        "A_ub": -rows[inequality],
        "b_ub": np.zeros(inequality.sum()),
        "A_eq": equalities,
        "b_eq": count * (np.arange(len(equalities)) == 0),
        "bounds": count * np.column_stack([least, most]),
        "options": {"presolve": False, "time_limit": 5},
        "method": "highs-ipm",
    }
    if not bottom @ most > 0:
        return None
    ends = []
    for sign in (1, -1):
        quotient = float(top @ most / (bottom @ most))  # any first guess will do
        for attempt in range(50):
            found = linprog(sign * (top - quotient * bottom), **program)
            if found.success and attempt and found.fun >= -1e-12 * (np.abs(top) @ found.x):
                break
            if not (found.success and bottom @ found.x > 0):
                return None
            quotient = float(top @ found.x / (bottom @ found.x))
            if bottom.all():  # the divisor is the sum of the masses, so one program settles it
                break
        ends.append(quotient)
    return ends[0], ends[1]
