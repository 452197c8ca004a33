"""From one start to a local minimum: Newton's method along the constraints, in the logarithms of the entries.

Each point is first brought back onto the constraints, so the divergence falls at every step and no penalty
needs tuning. Steps are measured in the divergence's own metric, where its Hessian is close to the identity.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array
from ifthen.solvers.linear import bounded_step
from ifthen.solvers.structured.constraints import ONE_SIDED, MomentConstraints
from ifthen.solvers.structured.space import Face, SearchSpace, TableRows
from ifthen.tolerances import TOLERANCE

ITERATIONS = 150
_STRIDE = 5.0  # the most that the logarithm of an entry should move in one step
_PLAIN_STEPS = 12  # down the gradient, which far from a minimum is a better guide than the Hessian
_NEAR = 0.05
_FEASIBLE = 1e-12
_STATIONARY = 1e-12
# The depths at which an entry seems bound for 0: when the constraints have not been reached,
# and when they have but no minimum has.
_FADING, _FADED = 11, 27
_FULL_HESSIAN = 10**7  # the arithmetic up to which forming it is quicker than a Krylov space
_KRYLOV = 15
_VISIBLE = 3e-3


class Iterate:
    """Tables on a face. Gradients here are by logarithms that are free, since each row is then rescaled."""

    def __init__(self, descent: "Descent", logs: Array) -> None:
        self.descent, self.rows, self.constraints = descent, descent.rows, descent.constraints
        self.logs = self.rows.normalised(logs)
        descent.measurements += 1
        self.tables, self.measured = np.exp(self.logs), descent.face.measure(self.logs)
        self.values, self.slopes = self.constraints.at(self.measured.moments)
        self.misses = self.constraints.misses(self.values)
        self.miss = float(np.abs(self.misses).max(initial=0))
        self.sound = bool(np.isfinite(self.miss + self.measured.value))
        self.root = np.sqrt(np.maximum(self.measured.metric, 1e-300))

    def centred(self, gradient: Array) -> Array:
        return np.asarray(gradient - self.tables * self.rows.total(gradient))

    @cached_property
    def shares(self) -> Array:
        """The derivatives of the moments' logarithms."""
        moments = self.measured.moments
        return np.asarray(self.measured.usage / np.where(moments > 0, moments, 1)[:, None])

    @cached_property
    def normals(self) -> Array:
        """The constraints' gradients, in the metric. One that the graph implies has none, not rounding."""
        gradients = self.centred(self.slopes @ self.shares)
        return np.where(np.abs(gradients) > 1e-14 * self._sizes, gradients / self.root, 0)

    @cached_property
    def _sizes(self) -> Array:
        sizes = np.abs(self.slopes) @ self.shares
        return np.asarray(sizes + self.tables * self.rows.total(sizes))

    def multipliers_for(self, gradient: Array, values: Array, damping: float = 0) -> Array:
        """Those of the step that minimises gradient @ z + z @ z / 2 under the linearised constraints."""
        normals, inequality = self.normals, self.constraints.inequality
        gram, excess = normals @ normals.T, values - normals @ gradient
        diagonal = gram.diagonal().copy()
        if len(values) == 1 and diagonal[0]:  # the usual case, for which the rest is mostly overhead
            excess = self.constraints.misses(excess)
            return np.asarray(-excess / (diagonal * (1 + damping)))
        held = diagonal > 0
        if not held.any():
            return np.zeros(len(values))
        gram += np.diag(damping * diagonal[held].min() * held)
        if inequality.any():
            signed, _ = bounded_step(gram[..., None], excess[:, None], 0 * excess[:, None], inequality)
            held &= ~inequality | (signed[:, 0] > 0)
        multipliers = np.zeros(len(values))
        solve = _solver(gram[held][:, held])
        multipliers[held] = solve(-excess[held])
        if gradient.any():  # the Gram matrix squares the condition number, and a second round wins that back
            multipliers[held] -= solve((values + normals @ (multipliers @ normals - gradient))[held])
        return np.where(inequality, np.maximum(multipliers, 0), multipliers)

    @cached_property
    def gradient(self) -> Array:
        return np.asarray(self.centred(self.measured.gradient) / self.root)

    @cached_property
    def multipliers(self) -> Array:
        tight = np.abs(self.values) <= TOLERANCE / 10
        return self.multipliers_for(self.gradient, np.where(tight, 0, self.values))

    @cached_property
    def reduced(self) -> Array:
        """The Lagrangian's gradient, in the metric."""
        return np.asarray(self.gradient - self.multipliers @ self.normals)

    @cached_property
    def depth(self) -> Array:
        """How far each entry lies below its prior."""
        return np.asarray(np.maximum(self.descent.prior - self.logs, 0))

    @cached_property
    def spent(self) -> Array:
        """The entries whose best value is 0: under a divergence with a kink, or else by underflow."""
        deep = self.depth > (37 if self.descent.kinked else 140)
        if not deep.any():
            return deep
        idle, slope = self.shares.max(axis=0, initial=0) < 1e-16, self.reduced / self.root
        return np.asarray(deep & ((idle & (slope > -TOLERANCE)) | (self.descent.kinked & (slope > 1e-7))))

    def is_near(self, other: "Iterate") -> bool:
        apart = np.abs(self.logs - other.logs) > _NEAR
        return not (apart & (np.minimum(self.depth, other.depth) < 20)).any()

    def shortened(self, step: Array, strides: float) -> Array:
        """The step, scaled down as a whole to the reach that `bounded` allows."""
        return np.asarray(step / max(1, (np.abs(step) / (strides * _STRIDE + self.depth)).max()))

    def bounded(self, step: Array, strides: float) -> Array:
        """The step, with each entry held to some strides. One that is already far down may go further."""
        reach = strides * _STRIDE + self.depth
        return np.where(self.spent, 0, step.clip(-reach, reach))

    @cached_property
    def residual(self) -> float:
        """The worst relative error in a constraint, in complementary slackness, or in an entry's slope."""
        sizes = self.measured.metric + np.abs(self.measured.gradient)
        sizes = sizes + self.tables * self.rows.total(sizes) + np.abs(self.multipliers) @ self._sizes
        gaps = np.abs(self.reduced) * self.root / np.maximum(sizes, 1e-290)
        slack = np.abs(self.values[self.multipliers != 0]).max(initial=0)
        return float(max(gaps.max(where=~self.spent, initial=0), slack, self.miss))

    def hessian_times(self, directions: Array) -> Array:
        """The Lagrangian's Hessian in the metric, changed by a term that vanishes at a stationary point.

        The term makes a step exact for a rare entry under KL, and holds each entry to about one stride.
        """
        self.descent.measurements += 1
        measured, steps = self.measured, directions / self.root
        moves = steps - self.rows.total(steps * self.tables)
        weights = self.multipliers @ self.slopes
        bend = self.constraints.hessian(measured.moments, self.multipliers) - np.diag(weights)
        product = measured.second(weights / np.where(measured.moments > 0, measured.moments, 1), moves)
        product = self.centred(product - moves @ self.shares.T @ bend @ self.shares)
        product -= moves * self.tables * self.rows.total(measured.gradient - weights @ self.shares)
        own = self.reduced / self.root
        return np.asarray(product / self.root + directions * (np.abs(own) / (_STRIDE + self.depth) - own))


@dataclass(frozen=True)
class DescentEnd:
    """`point` is None if the start led nowhere new. `fading` marks entries that seem bound for 0."""

    point: Iterate | None
    fading: Array
    logs: Array
    known: bool = False
    lopsided: bool = False  # a constraint has one side at 0, which no start can mend


class Descent:
    def __init__(self, space: SearchSpace, face: Face, constraints: MomentConstraints) -> None:
        self.face, self.constraints = face, constraints
        self.rows, self.prior = TableRows(space.rows.numbers[face.used]), np.log(space.prior[face.used])
        self.measurements, self.kinked = 0, space.kinked
        self.small = len(self.prior) * max(space.work, len(self.prior) ** 2) <= _FULL_HESSIAN

    def run(self, logs: Array, known: Sequence[Iterate] = ()) -> DescentEnd:
        """Stops early when it is plainly heading for one of the `known` minima."""
        point, feasible = self._restored(Iterate(self, logs), 60)
        if not feasible:
            return DescentEnd(None, point.depth > _FADING, point.logs, lopsided=point.miss >= ONE_SIDED)
        convex = False
        for iteration in range(ITERATIONS):
            if any(point.is_near(other) for other in known):
                return DescentEnd(None, point.spent, point.logs, known=True)
            plain = -point.reduced / point.root * ~point.spent
            if point.residual <= _STATIONARY:
                if convex or not self.small or not self.face.bound.beats(self.face.cost(point.logs)):
                    break
                _, downhill = self._newton(point)
                moved = None if downhill is None else self._along(point, downhill, strictly=True)
            elif iteration < _PLAIN_STEPS and np.abs(plain).max() > (2 if self.small else _NEAR):
                moved = self._along(point, point.bounded(plain, 1)) or self._along(point, plain)
            else:
                step, downhill = self._newton(point)
                convex = downhill is None
                moved = self._along(point, point.bounded(step, 2)) or self._along(point, plain)
                if moved and point.residual <= TOLERANCE / 10 and not moved.residual < point.residual / 2:
                    moved = None  # only rounding is left
            if moved is None or np.abs(moved.logs - point.logs).max() < 1e-13:
                break
            point = moved
        if not point.residual <= TOLERANCE:
            return DescentEnd(None, point.depth > _FADED, point.logs)
        return DescentEnd(point, point.spent, point.logs)

    def _restored(self, point: Iterate, iterations: int) -> tuple[Iterate, bool]:
        """Gauss-Newton steps onto the constraints. Fails if they hold only in the limit of an entry at 0."""
        slow = 0
        for _ in range(iterations):
            if not point.sound or point.miss <= _FEASIBLE:
                return point, point.sound
            size = point.misses @ point.misses
            for attempt, damping in enumerate((0, 0, 1e-3, 1e-2, 0.1, 1, 10, 100)):
                step = (
                    point.multipliers_for(0 * point.root, point.values, damping) @ point.normals / point.root
                )
                longest = np.abs(step).max()
                if not longest > 0 or (point.miss < 1e-9 and longest > 0.2):
                    return point, False
                trial = Iterate(self, point.logs + point.shortened(step, 1) * 0.6**attempt)
                if trial.sound and trial.misses @ trial.misses < size:
                    break
            else:
                return point, point.miss <= TOLERANCE / 10
            point, slow = trial, slow + (trial.misses @ trial.misses > 0.98 * size)
            if slow > 5:
                break
        return point, False

    def _along(self, point: Iterate, step: Array, strictly: bool = False) -> Iterate | None:
        """A feasible point in this direction that is no worse, by backtracking."""
        if strictly:
            step = step / np.abs(step).max()
        step = point.shortened(step, 2)
        # What rounding leaves of a constraint's miss would otherwise hide the last gains.
        prices = point.multipliers * (np.abs(point.values) <= TOLERANCE / 10)
        noise = 1e-14 * (1 + abs(point.measured.value) + np.abs(prices).sum())
        slope = -float(point.reduced @ (step * point.root))
        if slope + (point.multipliers - prices) @ point.values < -noise:
            return None
        for _ in range(12):
            trial, feasible = self._restored(Iterate(self, point.logs + step), 8)
            if feasible:
                slack = np.where(np.abs(trial.values) <= TOLERANCE / 10, trial.values, 0)
                rise = trial.measured.value - point.measured.value - prices @ (slack - point.values)
                if rise <= (-100 * noise if strictly else noise - 0.01 * max(slope, 0)):
                    return trial
            step, slope = step / 3, slope / 3
        return None

    def _newton(self, point: Iterate) -> tuple[Array, Array | None]:
        """The step, with curvatures taken as positive; and a direction in which one is negative, if any."""
        active = point.normals.any(axis=1) & (~self.constraints.inequality | (point.multipliers > 0))
        normals = point.normals[active]
        solve, weights = _solver(normals @ normals.T), self.rows.total(point.root**2)

        def tangent(vectors: Array) -> Array:
            vectors = vectors - point.root * self.rows.total(vectors * point.root) / weights
            return np.asarray(vectors - solve(normals @ vectors.T).T @ normals)

        onto, gradient = -solve(point.values[active]) @ normals, tangent(point.reduced)
        if self.small:
            basis = tangent(np.eye(len(gradient)))
            products = point.hessian_times(basis)
            hessian = products @ basis.T + np.eye(len(basis)) - basis
            step, pull = onto, basis @ gradient + products @ onto
        else:
            # A Krylov space blows up entries too rare to show in its norm. They follow the gradient instead.
            seen = point.root * np.abs(gradient / point.root).max() > _VISIBLE * np.linalg.norm(gradient)
            basis, products = _krylov(
                lambda z: tangent(seen * point.hessian_times(z)), tangent(seen * gradient)
            )
            hessian, step, pull = products @ basis.T, onto - ~seen * gradient, basis @ (seen * gradient)
        if not (len(basis) and np.isfinite(hessian).all()):
            return (onto - gradient) / point.root, None
        curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        if curvatures[0] > 1e-8:  # elimination keeps the digits of rare entries, which eigenvectors lose
            step = step - np.linalg.solve(hessian, pull) @ basis
        else:
            step = step - axes @ (pull @ axes / np.maximum(np.abs(curvatures), 1e-6)) @ basis
        for _ in range(
            10
        ):  # the projection's rounding is a long way for a rare entry that a constraint holds
            misses = normals @ step + point.values[active]
            if not np.abs(misses).max(initial=0) > 1e-6:
                break
            step = step - solve(misses) @ normals
        return step / point.root, axes[:, 0] @ basis / point.root if curvatures[0] < -1e-6 else None


def _solver(gram: Array) -> Callable[[Array], Array]:
    """Solves with a Gram matrix whose rows may depend on each other."""
    if len(gram) == 1:
        return lambda right: right / gram[0, 0]
    scale = 1 / np.sqrt(gram.diagonal())
    unit = gram * scale * scale[:, None]
    lifted = unit + 1e-14 * len(unit) * np.eye(len(unit))

    def solve(right: Array) -> Array:
        return np.asarray((np.linalg.solve(lifted, (right.T * scale).T).T * scale).T)

    return solve


def _krylov(times: Callable[[Array], Array], start: Array) -> tuple[Array, Array]:
    """Orthonormal rows that span enough to solve times(x) = start roughly, and their products."""
    basis = products = np.empty((0, len(start)))
    vector, size = start, np.linalg.norm(start)
    while len(basis) < _KRYLOV and (length := np.linalg.norm(vector)) > 1e-8 * size:
        basis = np.vstack([basis, vector / length])
        products = np.vstack([products, times(basis[-1:])])
        if not np.isfinite(products).all():
            break
        if np.linalg.norm(np.linalg.lstsq(products.T, start)[0] @ products - start) < 1e-3 * np.linalg.norm(
            start
        ):
            break
        vector, size = products[-1], np.linalg.norm(products[-1])
        for _ in range(2):
            vector = vector - basis @ vector @ basis
    return basis, products
