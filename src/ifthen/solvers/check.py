"""The one check of an answer: the conditions of Karush, Kuhn and Tucker, from sums that are taken afresh."""

import numpy as np

from ifthen.solvers.dual import Iterate, Point, Smooth, Solution
from ifthen.solvers.newton import evaluated
from ifthen.status import Status
from ifthen.tolerances import TOLERANCE


def checked(dual: Smooth, state: Iterate, final: bool) -> tuple[Solution, Point]:
    """The state as a solution, with a multiplier for every row.

    It is SOLVED if every row holds, each inequality is tight and pushes the right way or has no multiplier, and
    f'(q / p) is the rows' combination in every world. Unless the try is `final`, it must be interior too.
    """
    point, stationarity = dual.measure(state)
    misses = evaluated(dual, state, point).misses(state.multipliers, dual.inequality)
    residual = np.maximum(misses.max(axis=0, initial=0), stationarity)
    passed = residual <= TOLERANCE
    if dual.inequality.any():
        passed &= (state.multipliers[dual.inequality] >= 0).all(axis=0)
    if not final and passed.any() and len(misses) > dual.first:
        passed &= state.converged & dual.is_interior(state, point, residual)
    status = np.where(passed, Status.SOLVED, np.where(state.refuted, Status.CONFLICT, Status.UNSOLVED))
    forcing = np.zeros(misses.shape, dtype=bool)
    solution = Solution(point.masses, state.multipliers, forcing, residual, status.astype(np.int8))
    dual.answer(solution, point)
    return solution, point
