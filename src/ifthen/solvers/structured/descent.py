"""From one start to a local minimum: Newton's method along the constraints, in the logarithms of the entries.

Each point is first brought back onto the constraints, so the divergence falls at every step and no penalty
needs tuning. Steps are measured in the divergence's own metric, where its Hessian is close to the identity.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.solvers.structured.constraints import ONE_SIDED
from ifthen.solvers.structured.point import TIGHT, FacePoint, FaceProblem, gram_solver
from ifthen.tolerances import TOLERANCE

ITERATIONS = 150
_PLAIN_STEPS = 12  # down the gradient, which far from a minimum is a better guide than the Hessian
_NEAR = 0.05  # in every logarithm: a point that leads to a known minimum
_FEASIBLE = _STATIONARY = 1e-12  # well inside the promised accuracy, and still above rounding
# The depths at which an entry seems bound for 0: when the constraints have not been reached,
# and when they have but no minimum has.
_FADING, _FADED = 11, 27
_FULL_HESSIAN = 10**7  # the arithmetic up to which forming it is quicker than a Krylov space
_KRYLOV = 15  # products in one such space
_VISIBLE = 3e-3  # the least share of the gradient's norm that an entry in that space could have
_DAMPINGS = (0, 0, 1e-3, 1e-2, 0.1, 1, 10, 100)  # of the steps onto the constraints, tried in turn
_CHORD_GAIN = 0.6  # the factor by which a step with old normals must cut the miss


@dataclass(frozen=True)
class DescentEnd:
    """`minimum` is None if the start led nowhere new. `fading` marks the entries that seem bound for 0."""

    minimum: FacePoint | None
    fading: Array
    logs: Array
    known: bool = False  # it was heading for a minimum that had been found
    one_sided: bool = False  # a constraint has one side at 0, which no start can mend


@dataclass(frozen=True, eq=False)
class Descent:
    """It gives up once the problem's work passes the `limit`, and calls `report` at each step."""

    problem: FaceProblem
    limit: float = math.inf
    report: Callable[[FacePoint], None] = lambda _: None

    @property
    def is_small(self) -> bool:
        size = len(self.problem.is_entry)
        return size * max(self.problem.space.work, size**2) <= _FULL_HESSIAN

    def run(self, logs: Array, known: Sequence[FacePoint] = ()) -> DescentEnd:
        """Stops early when it is plainly heading for one of the `known` minima."""
        try:
            return self._run(logs, known)
        except np.linalg.LinAlgError:  # curvatures that span more than a float's digits, far from any minimum
            return DescentEnd(None, np.zeros(len(logs), dtype=bool), logs)

    def _run(self, logs: Array, known: Sequence[FacePoint]) -> DescentEnd:
        point, feasible = self._restored(self.problem.starting(logs), 60)
        entries, small = slice(len(logs)), self.is_small
        if not feasible:
            return DescentEnd(
                None, point.depth[entries] > _FADING, point.logs, one_sided=point.miss >= ONE_SIDED
            )
        convex = False
        for iteration in range(ITERATIONS):
            if any(other.is_near(point.position, _NEAR) for other in known):
                return DescentEnd(None, point.vanished[entries], point.logs, known=True)
            self.report(point)
            plain = -point.reduced / point.root * ~point.vanished
            if point.residual <= _STATIONARY:
                if convex or not small or not self.problem.face.bound.beats(point.cost):
                    break
                _, downhill = self._newton(point)  # it may be a saddle
                moved = None if downhill is None else self._along(point, downhill, strictly=True)
            elif iteration < _PLAIN_STEPS and np.abs(plain).max() > (2 if small else 0.05):
                moved = self._along(point, point.clipped(plain, 1)) or self._along(point, plain)
            else:
                step, downhill = self._newton(point)
                convex = downhill is None
                if convex and any(other.is_near(point.position + step, 2 * _NEAR) for other in known):
                    return DescentEnd(None, point.vanished[entries], point.logs, known=True)
                moved = self._along(point, point.clipped(step, 2)) or self._along(point, plain)
                if moved and point.residual <= TIGHT and not moved.residual < point.residual / 2:
                    moved = None  # only rounding is left
            if moved is None or np.abs(moved.position - point.position).max(initial=0) < 1e-13:
                break
            point = moved
        if not point.residual <= TOLERANCE:
            return DescentEnd(None, point.depth[entries] > _FADED, point.logs)
        return DescentEnd(point, point.vanished[entries], point.logs)

    def _restored(
        self, point: FacePoint, iterations: int, guide: FacePoint | None = None
    ) -> tuple[FacePoint, bool]:
        """Gauss-Newton steps onto the constraints. Fails if they hold only in the limit of an entry at 0."""
        point, slow = self._guided(point, guide) if guide else point, 0
        for _ in range(iterations):
            if not point.is_finite or point.miss <= _FEASIBLE:
                return point, point.is_finite
            if self.problem.spent > self.limit:
                break
            self.report(point)
            size = point.misses @ point.misses
            for attempt, damping in enumerate(_DAMPINGS):
                step = point.correction(point.values, damping)
                longest = np.abs(step).max(initial=0)
                if not longest > 0 or (
                    point.miss < TOLERANCE and np.abs(step[: len(point.logs)]).max(initial=0) > 0.2
                ):
                    return point, False
                trial = self.problem.at(point.position + point.shortened(step, 1) * 0.6**attempt)
                trial = self._guided(trial, point)
                if trial.is_finite and trial.misses @ trial.misses < size:
                    break
            else:
                return point, point.miss <= TIGHT
            point, slow = trial, slow + (trial.misses @ trial.misses > 0.98 * size)
            if slow > 5:
                break
        return point, False

    def _guided(self, point: FacePoint, guide: FacePoint) -> FacePoint:
        """Where normals cost much more than values, steps onto the constraints with the `guide`'s normals."""
        while self.problem.space.plain_share < 0.5 and point.is_finite and point.miss > _FEASIBLE / 10:
            trial = self.problem.at(point.position + point.shortened(guide.correction(point.values), 1))
            if not (trial.is_finite and trial.miss < _CHORD_GAIN * point.miss):
                break
            point = trial
        return point

    def _along(self, point: FacePoint, step: Array, strictly: bool = False) -> FacePoint | None:
        """A feasible point in this direction that is no worse, or `strictly` better, by backtracking."""
        if strictly:
            step = step / np.abs(step).max()
        step = point.shortened(step, 2)
        # What rounding leaves of a constraint's miss would otherwise hide the last gains.
        prices = point.multipliers * (np.abs(point.values) <= TIGHT)
        noise = 1e-14 * (1 + abs(point.measured.value) + np.abs(prices).sum())
        slope = -float(point.reduced @ (step * point.root))
        if slope + (point.multipliers - prices) @ point.values < -noise:
            return None
        for _ in range(12):
            if self.problem.spent > self.limit:
                break
            trial, feasible = self._restored(self.problem.at(point.position + step), 8, point)
            if feasible:
                slack = np.where(np.abs(trial.values) <= TIGHT, trial.values, 0)
                rise = trial.measured.value - point.measured.value - prices @ (slack - point.values)
                if rise <= (-100 * noise if strictly else noise - 0.01 * max(slope, 0)):
                    return trial
            step, slope = step / 3, slope / 3
        return None

    def _newton(self, point: FacePoint) -> tuple[Array, Array | None]:
        """The step, with curvatures taken as positive; and a direction in which one is negative, if any."""
        rows, root = self.problem.rows, point.root
        active = point.normals.any(axis=1) & (~self.problem.constraints.inequality | (point.multipliers > 0))
        normals, solve = point.normals[active], gram_solver(point.gram[active][:, active])
        rescaling = root * self.problem.is_entry / rows.total(root**2)

        def tangent(vectors: Array) -> Array:
            """Without the parts that rescale a row or move an active constraint."""
            vectors = vectors - rescaling * rows.total(vectors * root)
            return np.asarray(vectors - solve(normals @ vectors.T).T @ normals)

        onto, gradient = -solve(point.values[active]) @ normals, tangent(point.reduced)
        if self.is_small:
            basis = tangent(np.eye(len(gradient)))
            products = point.hessian_times(basis)
            hessian = products @ basis.T + np.eye(len(basis)) - basis
            step, pull = onto, basis @ gradient + products @ onto
        else:
            # A Krylov space blows up entries too rare to show in its norm. They follow the gradient instead.
            seen = root * np.abs(gradient / root).max() > _VISIBLE * np.linalg.norm(gradient)
            basis, products = _krylov(
                lambda z: tangent(seen * point.hessian_times(z)), tangent(seen * gradient)
            )
            hessian, step, pull = products @ basis.T, onto - ~seen * gradient, basis @ (seen * gradient)
        if not (len(basis) and np.isfinite(hessian).all()):
            return (onto - gradient) / root, None
        curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        if curvatures[0] > 1e-8:  # elimination keeps the digits of rare entries, which eigenvectors lose
            step = step - np.linalg.solve(hessian, pull) @ basis
        else:
            step = step - axes @ (pull @ axes / np.maximum(np.abs(curvatures), 1e-6)) @ basis
        # The projection's rounding is a long way for a rare entry that a constraint holds.
        for _ in range(10):
            misses = normals @ step + point.values[active]
            if not np.abs(misses).max(initial=0) > 1e-6:
                break
            step = step - solve(misses) @ normals
        return step / root, axes[:, 0] @ basis / root if curvatures[0] < -1e-6 else None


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
