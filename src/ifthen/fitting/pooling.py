"""Maximising the marginal likelihood of a pooled fit, and profiling it. marginal.py defines the point and the loss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.fitting.marginal import Cohort, Standing
from ifthen.fitting.noise import BINARY_SD

SETTLED = 1e-4  # a fall in the loss that is not worth another step
_ROUGH = 0.02  # the same along a profile; and a fall that the quadrature's own error may hide
_STEPS, _PROFILE_STEPS = 200, 12
_FLAT = 1e-9  # the least curvature, as a share of that along the axes


@dataclass(frozen=True)
class State:
    """The loss at a point. `hessian` is positive definite, and is exact if its `age` is 0."""

    point: Array
    loss: float
    gradient: Array
    hessian: Array
    age: int
    modes: Sequence[Array]  # this and the next two, for each cohort
    follows: Sequence[Array]
    memories: Sequence[Sequence[Array]]


@dataclass(frozen=True)
class Marginal:
    cohorts: Sequence[Cohort]
    shares: Array
    weights: Array
    bounds: Array  # (2, size of a point)
    stride: Array  # how far each entry may move in one step

    def sd(self, point: Array) -> float:
        return float(np.exp(point[-1])) if self.cohorts[0].pooling.noise.has_sd else BINARY_SD

    def standings(self, point: Array, last: State | None) -> Iterator[tuple[Cohort, Standing]]:
        for place, cohort in enumerate(self.cohorts):
            start, memory = None, None
            if last:
                moved = np.append(point - last.point, 0)[cohort.fronts]
                start = last.modes[place] + np.einsum("puf,pf->pu", last.follows[place], moved).clip(-2, 2)
                memory = last.memories[place]
            own = self.shares[cohort.ratings], self.weights[cohort.ratings], self.sd(point)
            yield cohort, cohort.standing(point, start, memory, *own)

    def state(self, point: Array, last: State | None, exact: bool) -> State:
        """Unless the Hessian is to be `exact`, it is the last one after a BFGS update."""
        size = len(point) + 1  # the last entry collects what fills up the fronts
        loss, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size) if exact else 0)
        modes, follows, memories = [], [], []
        for place, (cohort, at) in enumerate(self.standings(point, last)):
            own = self.shares[cohort.ratings], self.weights[cohort.ratings], self.sd(point)
            known = None if exact or not last else last.follows[place]
            slopes, bends, follow = cohort.derivatives(point, at, *own, known)
            loss, gradient = (
                loss + at.loss,
                gradient + np.bincount(cohort.fronts.ravel(), slopes.ravel(), size),
            )
            if bends is not None:
                np.add.at(hessian, (cohort.fronts[:, :, None], cohort.fronts[:, None]), bends)
            modes.append(at.mode), follows.append(follow), memories.append(at.memory)  # type: ignore[func-returns-value]
        gradient = gradient[:-1]
        if not np.isfinite(loss + gradient.sum() + hessian.sum()):
            return State(point, np.inf, np.zeros(size - 1), np.eye(size - 1), 0, modes, follows, memories)
        if exact or not last:
            return State(
                point, loss, gradient, self._definite(hessian[:-1, :-1]), 0, modes, follows, memories
            )
        step, change, hessian = point - last.point, gradient - last.gradient, last.hessian
        if change @ step > 0.1 * (step @ (pushed := hessian @ step)) > 0:
            hessian = (
                hessian
                + np.outer(change, change / (change @ step))
                - np.outer(pushed, pushed / (step @ pushed))
            )
        return State(point, loss, gradient, hessian, last.age + 1, modes, follows, memories)

    def _definite(self, hessian: Array) -> Array:
        """The matrix with its eigenvalues made positive, so that a Newton step leaves a saddle."""
        scale = np.sqrt(np.abs(np.diag(hessian)) + 1 / self.stride**2)
        sizes, axes = np.linalg.eigh(hessian / np.outer(scale, scale))
        return np.asarray((axes * np.maximum(np.abs(sizes), _FLAT)) @ axes.T * np.outer(scale, scale))

    def _held_back(self, state: State) -> Array:
        """The Hessian, stiffened for each entry as it nears the bound that it is heading for (Coleman and Li)."""
        room = np.where(state.gradient > 0, state.point - self.bounds[0], self.bounds[1] - state.point)
        # The loss is even in a spread, so 0 is an ordinary minimum of it.
        spreads = slice(-1 - len(self.cohorts[0].pooling.pooled), -1)
        room[spreads] = np.where(state.gradient[spreads] > 0, np.inf, room[spreads])
        return np.asarray(state.hessian + np.diag(np.abs(state.gradient) / np.maximum(room, 1e-12)))

    def _within(self, point: Array, step: Array) -> Array:
        return np.asarray(np.clip(step, *(0.95 * (self.bounds - point))))

    def _step(self, state: State, free: Array, damping: float) -> tuple[Array, float]:
        """A damped Newton step in the `free` entries, and the fall in the loss that it promises."""
        matrix, step = (
            self._held_back(state) + np.diag((damping + 1e-3) / self.stride**2),
            np.zeros(len(free)),
        )
        step[free] = -np.linalg.solve(matrix[np.ix_(free, free)], state.gradient[free])
        step = self._within(state.point, step / max(1, (np.abs(step) / self.stride).max()))
        return step, float(-step @ (state.gradient + state.hessian @ step / 2))

    def descend(self, state: State, free: Array, tolerance: float) -> tuple[State, bool]:
        """The nearest minimum over the `free` entries, and whether it was reached."""
        damping, exact = 0.0, False
        for _ in range(_STEPS):
            step, promised = self._step(state, free, damping)
            if 0 <= promised < tolerance:
                break
            gain = -1.0
            if promised > 0:
                trial = self.state(state.point + step, state, exact)
                gain = (state.loss - trial.loss) / promised
            if gain > 0:
                state, damping = trial, damping / 8 if gain > 0.5 else damping
                exact = abs(gain - 1) > 0.4 and state.age >= 2 and promised > _ROUGH
            elif 0 < promised < _ROUGH:
                break
            elif state.age >= 2:
                state, exact = self.state(state.point, state, exact=True), False
            else:
                damping, exact = max(8 * damping, promised, 0.1), False
        return state, bool(self._step(state, free, 0)[1] < 25 * _ROUGH)

    def covariance(self, state: State) -> Array:
        """The inverse of the observed information. An entry that nothing fixes gets the square of its range."""
        return np.linalg.inv(self._held_back(state) + np.diag(np.ptp(self.bounds, axis=0) ** -2.0))

    def along(self, point: Array, direction: Array, distance: float) -> Array:
        return np.asarray(point + self._within(point, direction * distance))

    def profile_end(self, best: State, covariance: Array, entry: int, deviates: float) -> Array:
        """The point at which the signed root of the profile deviance along an entry is `deviates`, or else a bound.

        It is found by Newton's method within a bracket, on the distance from the estimate.
        """
        sign, goal, free = np.sign(deviates), abs(deviates), np.arange(len(best.point)) != entry
        direction, origin = sign * covariance[entry] / covariance[entry, entry], best.point[entry]
        room = abs(self.bounds[int(sign > 0), entry] - origin)
        near, far, state, reached = 0.0, np.inf, best, 0.0
        distance = min(goal * covariance[entry, entry] ** 0.5, self.stride[entry], room)

        def moved(point: Array) -> Array:
            point = self.along(point, direction, distance - reached)
            point[entry] = origin + sign * distance
            return point

        for _ in range(_PROFILE_STEPS):
            trial = self.state(moved(state.point), state, exact=False)
            if trial.loss == np.inf:
                far, distance = distance, (near + distance) / 2
                continue
            state, reached = self.descend(trial, free, _ROUGH)[0], distance
            step, promised = self._step(state, free, 0)
            root = max(2 * (state.loss - min(promised, _ROUGH) - best.loss), 1e-12) ** 0.5
            if root < goal and distance == room:
                break
            near, far = (distance, far) if root < goal else (near, distance)
            rate = sign * (state.gradient + state.hessian @ step)[entry] / root
            distance += (goal - root) / rate if rate > 0 and root > 0.1 else np.inf
            if not near <= distance <= min(far, 3 * reached):
                distance = (near + far) / 2 if far < np.inf else 3 * reached
            distance = min(distance, room)
            if abs(root - goal) < 0.15 and abs(distance - reached) < 0.15 * reached:
                break
        return moved(state.point)


def fitted(marginal: Marginal, start: Array) -> tuple[State, bool]:
    state, free = marginal.state(start, None, exact=True), np.ones(len(start), dtype=bool)
    for _ in range(6):  # while the theory has no answer for some person, the population narrows
        if state.loss < np.inf:
            break
        start = start.copy()
        start[-1 - len(marginal.cohorts[0].pooling.pooled) : -1] /= 3
        state = marginal.state(start, None, exact=True)
    return marginal.descend(state, free, SETTLED)
