"""The one loop: damped Newton's method on the dual that `dual.py` states, for a batch of problems at once.

A back end supplies the sums and the Hessian. Nothing here is trusted: `project.py` checks what comes out.
"""

import numpy as np

from ifthen import progress
from ifthen.arithmetic import Array
from ifthen.solvers.dual import Iterate, Line, Point, Smooth
from ifthen.tolerances import SURE, TOLERANCE

_TRUSTED_STEPS = 7  # before a problem is suspected of being contradictory
_PROBES = 100  # of one line search
_PROBES_A_STEP = 6  # beyond the first, on average, after which the search is taken to be lost


def minimise(dual: Smooth, iterations: int, state: Iterate | None = None, aim: float = 0.0) -> Iterate:
    """Iterate from the back end's own start, or from `state`. An `aim` replaces that of a back end with one."""
    state = state or dual.start()
    with progress.task("Solving") as shown:
        _iterate(dual, state, range(iterations), dual.aim and (aim or dual.aim), shown)
    return state


def evaluated(dual: Smooth, state: Iterate, point: Point) -> Point:
    """The back end's sums, with the ridge of any soft rows."""
    if dual.ridge:
        dual.ridge.apply(point, state.multipliers)
    return point


def _iterate(dual: Smooth, state: Iterate, rounds: range, aim: float, shown: progress.Task) -> None:
    history, probes = [np.inf] * dual.patience, _PROBES + _PROBES_A_STEP * len(rounds)
    for count, round_ in enumerate(rounds, 1):
        point = evaluated(dual, state, dual.at(state))
        if aim:  # a batch of one
            history.append(miss := float(point.misses(state.multipliers, dual.inequality).max()))
            stalled = TOLERANCE >= miss > history[-1 - dual.patience] * (0.5 if miss < SURE else 0.99)
            state.converged[:] = miss <= max(aim, TOLERANCE)
            if not miss > aim or stalled:
                return
            shown.detail = f"step {round_ + 1}, off by {miss:.0e}"
        step = dual.step(state, point)
        line = dual.line(state, point, step)
        length, used = (line.first, 0) if line.descends else _search(dual, line, point, step)
        state.multipliers += length * step
        going = line.move(state, length)
        if round_ >= _TRUSTED_STEPS and round_ % 4 == 3:
            state.refuted = _refuted(dual, state.multipliers) | _refuted(dual, step)
            going = going & ~state.refuted
        if not (remaining := np.count_nonzero(going)) or (probes := probes - used // len(going)) < 0:
            return
        # Further steps do no harm to a converged problem, so copying waits until it pays.
        if remaining <= len(going) // 3 or state.refuted.any():
            part = state.select(going)
            _iterate(dual.select(going), part, rounds[count:], aim, shown)
            state.store(going, part)
            return


def _refuted(dual: Smooth, prices: Array) -> Array:
    if not dual.has_floats:  # decimals are used only on problems known to be feasible
        return np.zeros(prices.shape[1], dtype=bool)
    prices = np.where(dual.inequality[:, None], np.maximum(prices, 0), prices)
    if dual.ridge:
        prices[dual.ridge.soft] = 0
    return dual.refutes(prices)


def _search(dual: Smooth, line: Line, point: Point, step: Array) -> tuple[Array, int]:
    """A length, up to the line's first, at which the dual's derivative has nearly vanished; and the probes."""
    descent = (point.gradient * step).sum(axis=0)
    stiffness = (dual.ridge.size * step * step).sum(axis=0) if dual.ridge else 0
    length = line.first
    low, high, found = 0 * length, length, ~(descent < 0)
    for attempt in range(_PROBES):
        rise, curvature, slight = line.probe(length)
        derivative = descent + rise + stiffness * length
        short = derivative <= 0
        if attempt:
            found |= short & (derivative * 2 >= descent)
        else:
            found |= short | slight
        if not found.all():
            found |= np.abs(derivative) * 100 <= -descent * round(100 * line.overshoot)
        if found.all():
            return length, attempt
        low, high = np.where(short, length, low), np.where(short, high, length)
        guess = length - derivative / (curvature + stiffness)
        halved = np.where(low > 0, (low + high) / 2, high / 16)
        usable = (low < guess) & (guess < high) & (attempt % 3 != 2)
        length = np.where(found, length, np.where(usable, guess, halved))
    return np.where(found, length, low), _PROBES
