"""Maximising the marginal likelihood of a pooled fit, and profiling it. marginal.py defines the point and the loss."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ifthen.arithmetic import Array
from ifthen.errors import Unsolved
from ifthen.fitting.marginal import Cohort, Integral, Placement
from ifthen.fitting.noise import BINARY_SD

# Falls in the loss that are not worth another step: those of about 0.005 and 0.05 standard errors.
FOR_ESTIMATES, FOR_SCORES = 1e-5, 1e-3
_ROUGH = 0.04  # the same along a profile
_BETTER = 0.3  # a fall that the error of a confirmed quadrature rule does not explain
_SAME_OPTIMUM = 1.0  # the gap between two rough losses that does not call for more starts
_STEPS, _EXPLORING_STEPS, _PROFILE_STEPS = 100, 12, 12
_IDLE = 6  # steps without a new low, after which the quadrature's error is all that moves the loss


@dataclass(frozen=True)
class State:
    point: Array
    loss: float
    gradient: Array
    information: Array
    placements: Sequence[Placement]  # for each cohort


class Surpassed(Exception):
    """A profile has led to a `state` that is better than the optimum, which was a local one."""

    def __init__(self, state: State) -> None:
        self.state = state


@dataclass(frozen=True)
class Marginal:
    cohorts: Sequence[Cohort]
    shares: Array
    weights: Array
    bounds: Array  # (2, size of a point)
    stride: Array  # how far each entry may move in one step
    rung: int = 0  # the quadrature rule in use

    def sd(self, point: Array) -> float:
        return float(np.exp(point[-1])) if self.cohorts[0].pooling.noise.has_sd else BINARY_SD

    def integrals(
        self, point: Array, last: State | None, everything: bool = False
    ) -> Iterator[tuple[Cohort, Integral]]:
        for place, cohort in enumerate(self.cohorts):
            placement = None
            if last:
                placement, moved = last.placements[place], np.append(point - last.point, 0)[cohort.fronts]
                drift = np.einsum("puf,pf->pu", placement.follow, moved).clip(-2, 2)
                centre = placement.centre + drift * ~placement.regular[:, None]
                placement = placement._replace(mode=placement.mode + drift, centre=centre)
            own = self.shares[cohort.ratings], self.weights[cohort.ratings], self.sd(point)
            yield cohort, cohort.integral(cohort.pooling.rules[self.rung], point, placement, *own, everything)

    def state(self, point: Array, last: State | None) -> State:
        size, placements = len(point) + 1, []  # the last entry collects what fills up the fronts
        loss, gradient, information = 0.0, np.zeros(size), np.zeros(size * size)
        for cohort, at in self.integrals(point, last):
            fronts, own = cohort.fronts, (self.shares[cohort.ratings], self.weights[cohort.ratings])
            slopes, bends, follow = cohort.derivatives(point, at, *own)
            loss += at.loss
            np.add.at(gradient, fronts.ravel(), slopes.ravel())
            np.add.at(information, (fronts[:, :, None] * size + fronts[:, None]).ravel(), bends.ravel())
            placements.append(at.placement._replace(follow=follow))
        if not np.isfinite(loss + gradient.sum() + information.sum()):
            return State(point, np.inf, np.zeros(size - 1), np.eye(size - 1), placements)
        return State(point, loss, gradient[:-1], information.reshape(size, size)[:-1, :-1], placements)

    def _held_back(self, state: State) -> Array:
        """The information, stiffened for each entry as it nears the bound that it is heading for (Coleman and Li)."""
        room = np.where(state.gradient > 0, state.point - self.bounds[0], self.bounds[1] - state.point)
        return np.asarray(state.information + np.diag(np.abs(state.gradient) / np.maximum(room, 1e-12)))

    def _within(self, point: Array, step: Array) -> Array:
        return np.asarray(np.clip(step, *(0.95 * (self.bounds - point))))

    def step(self, state: State, free: Array, damping: float) -> tuple[Array, float]:
        """A damped step of Fisher scoring in the `free` entries, and the fall in the loss that it promises."""
        matrix, step = (
            self._held_back(state) + np.diag((damping + 1e-2) / self.stride**2),
            np.zeros(len(free)),
        )
        step[free] = -np.linalg.solve(matrix[np.ix_(free, free)], state.gradient[free])
        step = self._within(state.point, step / max(1, (np.abs(step) / self.stride).max()))
        return step, float(-step @ (state.gradient + state.information @ step / 2))

    def descend(self, state: State, free: Array, tolerance: float, steps: int) -> State:
        """The nearest minimum over the `free` entries, as far as so many steps come."""
        damping, lowest, idle = 1.0, state.loss, 0
        for _ in range(steps):
            lowest, idle = (state.loss, 0) if state.loss < lowest - tolerance / 4 else (lowest, idle + 1)
            if 0 <= self.step(state, free, 0)[1] < tolerance or idle > _IDLE:
                break
            (step, promised), gain = self.step(state, free, damping), -1.0
            if promised > 0:
                trial = self.state(state.point + step, state)
                if _fall(state, trial) < -_BETTER and trial.loss < np.inf:
                    # In a curved valley a good step ends on the slope, and one more leads back to the floor.
                    trial = self.state(trial.point + self.step(trial, free, 10 * (damping + 1))[0], trial)
                gain = _fall(state, trial) / promised
            if gain > 0:
                state = trial
            if 0 < promised < tolerance / 4:
                break
            if gain < 0.4:  # the damping that would have halved the step
                damping = max(3 * damping, abs(promised) / max(np.sum((step / self.stride) ** 2), 1e-12))
            elif gain > 0.7:
                damping /= 4
        return state

    def covariance(self, state: State) -> Array:
        """The inverse of the information. An entry that nothing fixes gets the square of its range."""
        return np.linalg.inv(self._held_back(state) + np.diag(np.ptp(self.bounds, axis=0) ** -2.0))

    def along(self, point: Array, direction: Array, distance: float) -> Array:
        return np.asarray(point + self._within(point, direction * distance))

    def profile_end(
        self, best: State, covariance: Array, entry: int, deviates: float, restart: bool
    ) -> Array:
        """The point at which the signed root of the profile deviance along an entry is `deviates`, or else a bound.

        It is found by Newton's method within a bracket, on the distance from the estimate. If a `restart` is
        wanted, a better point raises Surpassed.
        """
        sign, goal, free = np.sign(deviates), abs(deviates), np.arange(len(best.point)) != entry
        direction, origin = sign * covariance[entry] / covariance[entry, entry], best.point[entry]
        room = abs(self.bounds[int(sign > 0), entry] - origin)
        near, far, state, reached = 0.0, np.inf, best, 0.0
        # At a bound, the covariance says only that the entry is held there.
        held = np.abs(self.bounds[:, entry] - origin).min() < self.stride[entry] / 100
        distance = min(
            np.inf if held else goal * covariance[entry, entry] ** 0.5, self.stride[entry] / 2, room
        )

        def foreseen() -> Array:
            """The profile as a parabola, which leaves the best point in its direction and passes through the last."""
            bend = (state.point - best.point - reached * direction) / reached**2 if reached else 0
            point = self.along(state.point, direction + bend * (distance + reached), distance - reached)
            point[entry] = origin + sign * distance
            return point

        for _ in range(_PROFILE_STEPS):
            trial = self.state(foreseen(), state)
            if trial.loss == np.inf:
                far, distance = distance, (near + distance) / 2
                continue
            state, reached = self.descend(trial, free, _ROUGH, _PROFILE_STEPS), distance
            if restart and state.loss < best.loss - _BETTER:
                raise Surpassed(state)
            step, promised = self.step(state, free, 0)
            root = max(2 * (state.loss - min(promised, _ROUGH) - best.loss), 1e-12) ** 0.5
            if root < goal and distance == room:
                break
            near, far = (distance, far) if root < goal else (near, distance)
            rate = sign * (state.gradient + state.information @ step)[entry] / root
            distance += (goal - root) / rate if rate > 0 and root > 0.1 else np.inf
            if not near <= distance <= min(far, 2.5 * reached):
                distance = (near + far) / 2 if far < np.inf else 2.5 * reached
            distance = min(distance, room)
            if abs(root - goal) < 0.15 and abs(distance - reached) < 0.15 * reached:
                break
        return foreseen()


class Summit(NamedTuple):
    marginal: Marginal  # with the rule that is fine enough
    state: State
    loss: float  # under the finest rule that was tried
    converged: bool
    doubt: float  # by which the loss differed between the last two rules


def _fall(before: State, after: State) -> float:
    """How far the loss fell. Over a short step the gradients tell it better, as the nodes move too."""
    measured, by_slopes = (
        before.loss - after.loss,
        (before.point - after.point) @ (before.gradient + after.gradient) / 2,
    )
    return float(by_slopes if max(abs(measured), abs(by_slopes)) < _BETTER else measured)


def explored(marginal: Marginal, starts: Iterable[Array]) -> State:
    """The best of the rough optima from these starts. It stops at the second, unless that beats the first."""
    ends: list[State] = []
    for start in starts:
        state, spreads = marginal.state(start, None), slice(-1 - len(marginal.cohorts[0].pooling.pooled), -1)
        # While the theory has no answer for some person, the population narrows.
        while state.loss == np.inf and start[spreads].max() > 1e-3:
            start[spreads] /= 3
            state = marginal.state(start, None)
        ends.append(marginal.descend(state, np.ones(len(start), dtype=bool), _ROUGH, _EXPLORING_STEPS))
        if len(ends) == 2 and ends[0].loss < ends[1].loss + _SAME_OPTIMUM:
            break
    best = min(ends, key=lambda state: state.loss)
    if best.loss == np.inf:
        raise Unsolved("A pooled fit found no start at which the theory has an answer for everyone.")
    return best


def fitted(marginal: Marginal, state: State, tolerance: float) -> Summit:
    """The optimum near a state, under the coarsest rule that the next finer one confirms."""
    pooling, free = marginal.cohorts[0].pooling, np.ones(len(state.point), dtype=bool)
    while True:
        state = marginal.descend(state, free, tolerance, _STEPS)
        converged = marginal.step(state, free, 0)[1] < _BETTER
        finer = replace(marginal, rung=marginal.rung + 1)
        check = finer.state(state.point, state)
        gap = abs(check.loss - state.loss)
        if (finer.step(check, free, 0)[1] < _ROUGH and gap < _BETTER) or finer.rung + 1 == len(pooling.rules):
            return Summit(marginal, state, check.loss, converged, gap)
        marginal, state = finer, check
