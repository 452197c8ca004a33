"""A point on a face, with the gradients, multipliers and Hessian products that a descent needs.

Its coordinates are the logarithms of the face's entries, and then a slack z for each soft constraint. The
logarithms are free, since each row is rescaled. Vectors "in the metric" are multiplied (steps) or divided
(gradients) by `root`. In those units the divergence's Hessian is close to the identity.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array
from ifthen.solvers.linear import bounded_step
from ifthen.solvers.structured.constraints import MomentConstraints
from ifthen.solvers.structured.space import Distance, Face, Measurement, SearchSpace, TableRows
from ifthen.tolerances import TOLERANCE

STRIDE = 5.0  # the most that the logarithm of an entry should move in one step
TIGHT = TOLERANCE / 10  # a constraint's value that counts as 0
_IRRELEVANT = 20  # the depth below which an entry does not tell two points apart
# The depths at which an entry is 0 for all purposes: it is lost in a sum, or its square soon underflows.
_KINK_DEPTH, _UNDERFLOW_DEPTH = 37, 140
_ROUNDING = 1e-14  # of a gradient, beside the terms that it sums
_TINY = 1e-300


@dataclass(eq=False)
class FaceProblem:
    """The divergence and the constraints on one face. `spent` counts the work so far, in full measurements."""

    space: SearchSpace
    face: Face
    constraints: MomentConstraints
    spent: float = 0.0

    @cached_property
    def is_entry(self) -> Array:
        """Which coordinates are not slacks."""
        entries = np.count_nonzero(self.face.used)
        return np.arange(entries + len(self.constraints.soft)) < entries

    @cached_property
    def rows(self) -> TableRows:
        slacks = len(self.face.used) + np.arange(len(self.constraints.soft))
        return TableRows(np.append(self.space.rows.numbers[self.face.used], slacks))

    @cached_property
    def prior_logs(self) -> Array:
        return np.append(
            np.log(self.space.prior[self.face.used]), np.full(len(self.constraints.soft), -np.inf)
        )

    def starting(self, logs: Array) -> "FacePoint":
        """The point with these entries, and no slack."""
        return self.at(np.append(logs, np.zeros(len(self.constraints.soft))))

    def at(self, position: Array) -> "FacePoint":
        self.spent += self.space.plain_share
        entries = len(position) - len(self.constraints.soft)
        logs, slacks = self.rows.normalised(position)[:entries], position[entries:]
        measured, position, tables = self.face.measure(logs), logs, np.exp(logs)
        if len(slacks):
            measured = measured.with_slacks(slacks)
            position, tables = np.append(logs, slacks), np.append(tables, 0 * slacks)
        values, slopes = self.constraints.at(measured.moments, slacks)
        misses = self.constraints.misses(values)
        miss = float(np.abs(misses).max(initial=0))
        return FacePoint(self, position, logs, slacks, tables, measured, values, slopes, misses, miss)


@dataclass(eq=False)
class FacePoint:
    problem: FaceProblem
    position: Array  # the `logs` and the `slacks`
    logs: Array
    slacks: Array
    tables: Array  # 0 for a slack
    measured: Measurement
    values: Array  # of the constraints
    slopes: Array  # their derivatives by the logarithms of the moments
    misses: Array
    miss: float  # the worst

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.miss + self.measured.value)

    @cached_property
    def cost(self) -> Distance:
        lost, divergence = self.problem.face.cost(self.logs)
        return Distance(
            lost, divergence + self.problem.space.slope_unit * float(self.slacks @ self.slacks) / 2
        )

    @cached_property
    def root(self) -> Array:
        return np.asarray(np.sqrt(np.maximum(self.measured.metric, _TINY)))

    def centred(self, gradient: Array) -> Array:
        """A gradient by the entries' logarithms, as one by the free coordinates."""
        return np.asarray(gradient - self.tables * self.problem.rows.total(gradient))

    @cached_property
    def shares(self) -> Array:
        """The derivatives of the moments' logarithms: (moments, coordinates)."""
        self.problem.spent += 1 - self.problem.space.plain_share
        moments = self.measured.moments
        return np.asarray(self.measured.usage / np.where(moments > 0, moments, 1)[:, None])

    def _chained(self, slopes: Array) -> Array:
        """Derivatives of the constraints by the coordinates, from those by the moments' logarithms."""
        gradients, constraints = slopes @ self.shares, self.problem.constraints
        if len(self.slacks):
            by_slack = constraints.slack_slopes(self.measured.moments, self.slacks)
            gradients[constraints.soft, ~self.problem.is_entry] = by_slack
        return np.asarray(gradients)

    @cached_property
    def _sizes(self) -> Array:
        """The sizes of the terms that the constraints' gradients sum."""
        sizes = self._chained(np.abs(self.slopes))
        return np.asarray(sizes + self.tables * self.problem.rows.total(sizes))

    @cached_property
    def normals(self) -> Array:
        """The constraints' gradients, in the metric. One that the graph implies has none, not rounding."""
        gradients = self.centred(self._chained(self.slopes))
        return np.where(np.abs(gradients) > _ROUNDING * self._sizes, gradients / self.root, 0)

    @cached_property
    def gram(self) -> Array:
        return np.asarray(self.normals @ self.normals.T)

    def multipliers_for(self, gradient: Array, values: Array, damping: float = 0) -> Array:
        """Those of the step z that minimises gradient @ z + z @ z / 2 under values + normals @ z = 0, or >= 0."""
        normals, constraints = self.normals, self.problem.constraints
        inequality, excess, diagonal = (
            constraints.inequality,
            values - normals @ gradient,
            self.gram.diagonal(),
        )
        if len(values) == 1 and diagonal[0]:  # the usual case, for which the rest is mostly overhead
            return np.asarray(-constraints.misses(excess) / (diagonal * (1 + damping)))
        held = diagonal > 0
        if not held.any():
            return np.zeros(len(values))
        gram = self.gram + np.diag(damping * diagonal[held].min() * held)
        if inequality.any():
            signed, _ = bounded_step(gram[..., None], excess[:, None], 0 * excess[:, None], inequality)
            held &= ~inequality | (signed[:, 0] > 0)
        multipliers = np.zeros(len(values))
        solve = gram_solver(gram[held][:, held])
        multipliers[held] = solve(-excess[held])
        if gradient.any():  # the Gram matrix squares the condition number, and a second round wins that back
            multipliers[held] -= solve((values + normals @ (multipliers @ normals - gradient))[held])
        return np.where(inequality, np.maximum(multipliers, 0), multipliers)

    def correction(self, values: Array, damping: float = 0) -> Array:
        """The shortest step that would mend constraints with these values and this point's normals."""
        return np.asarray(self.multipliers_for(0 * self.root, values, damping) @ self.normals / self.root)

    @cached_property
    def gradient(self) -> Array:
        return np.asarray(self.centred(self.measured.gradient) / self.root)

    @cached_property
    def multipliers(self) -> Array:
        return self.multipliers_for(self.gradient, np.where(np.abs(self.values) <= TIGHT, 0, self.values))

    @cached_property
    def reduced(self) -> Array:
        """The Lagrangian's gradient, in the metric."""
        return np.asarray(self.gradient - self.multipliers @ self.normals)

    @cached_property
    def depth(self) -> Array:
        """How far each entry's logarithm lies below its prior's."""
        return np.asarray(np.maximum(self.problem.prior_logs - self.position, 0))

    @cached_property
    def vanished(self) -> Array:
        """The entries whose best value is 0: under a divergence with a kink, or else by underflow."""
        kinked = self.problem.space.kinked
        deep = self.depth > (_KINK_DEPTH if kinked else _UNDERFLOW_DEPTH)
        if not deep.any():
            return deep
        idle, slope = self.shares.max(axis=0, initial=0) < 1e-16, self.reduced / self.root
        return np.asarray(deep & ((idle & (slope > -TOLERANCE)) | (kinked & (slope > 100 * TOLERANCE))))

    def is_near(self, position: Array, within: float) -> bool:
        """Whether every entry that matters has nearly the logarithm that it has at the `position`."""
        position = self.problem.rows.normalised(position)
        apart = (np.abs(self.position - position) > within) & self.problem.is_entry
        return not (apart & (np.minimum(self.depth, self.problem.prior_logs - position) < _IRRELEVANT)).any()

    def _reach(self, strides: float) -> Array:
        """How far each coordinate may move. An entry that is already far down may go further."""
        reach = strides * STRIDE + self.depth
        reach[len(self.logs) :] = np.inf
        return reach

    def shortened(self, step: Array, strides: float) -> Array:
        """The step, scaled down as a whole until no entry moves more than some strides."""
        return np.asarray(step / max(1, (np.abs(step) / self._reach(strides)).max()))

    def clipped(self, step: Array, strides: float) -> Array:
        """The step, with each entry by itself held to some strides."""
        reach = self._reach(strides)
        return np.where(self.vanished, 0, step.clip(-reach, reach))

    @cached_property
    def residual(self) -> float:
        """The worst relative error in a constraint, in complementary slackness, or in an entry's slope."""
        sizes = self.measured.metric + np.abs(self.measured.gradient)
        sizes = sizes + self.tables * self.problem.rows.total(sizes) + np.abs(self.multipliers) @ self._sizes
        gaps = np.abs(self.reduced) * self.root / np.maximum(sizes, 1e10 * _TINY)
        slack = np.abs(self.values[self.multipliers != 0]).max(initial=0)
        return float(max(gaps.max(where=~self.vanished, initial=0), slack, self.miss))

    @cached_property
    def _moment_terms(self) -> tuple[Array, Array]:
        """The gradient of multipliers @ values by the moments, and its Hessian, each times the moments."""
        weights, constraints = self.multipliers @ self.slopes, self.problem.constraints
        hessian = constraints.hessian(self.measured.moments, self.slacks, self.multipliers)
        return weights, hessian - np.diag(weights)

    @cached_property
    def _mixed_derivatives(self) -> Array:
        """Those of multipliers @ values by each slack and each coordinate."""
        constraints = self.problem.constraints
        slopes = self.multipliers[constraints.soft] * constraints.slack_slopes(
            self.measured.moments, self.slacks
        )
        return np.asarray(slopes[:, None] * self.shares[constraints.conditions[constraints.soft]])

    def hessian_times(self, directions: Array) -> Array:
        """The Lagrangian's Hessian in the metric, changed by a term that vanishes at a stationary point.

        The term makes a step exact for a rare entry under KL, and holds each entry to about one stride.
        """
        self.problem.spent += self.problem.space.plain_share
        measured, steps, rows = self.measured, directions / self.root, self.problem.rows
        moves, (weights, bend) = steps - rows.total(steps * self.tables), self._moment_terms
        product = measured.second(weights / np.where(measured.moments > 0, measured.moments, 1), moves)
        product = product - moves @ self.shares.T @ bend @ self.shares
        if len(self.slacks):  # each multiplies the moment of its constraint's condition
            mixed, slacks = self._mixed_derivatives, slice(len(self.logs), None)
            product -= moves[:, slacks] @ mixed
            product[:, slacks] -= moves @ mixed.T
        product = self.centred(product)
        product -= moves * self.tables * rows.total(measured.gradient - weights @ self.shares)
        own = self.reduced / self.root * self.problem.is_entry
        return np.asarray(product / self.root + directions * (np.abs(own) / (STRIDE + self.depth) - own))


def gram_solver(gram: Array) -> Callable[[Array], Array]:
    """Solves with a Gram matrix whose rows may depend on each other."""
    if len(gram) == 1:
        return lambda right: right / gram[0, 0]
    scale = 1 / np.sqrt(gram.diagonal())
    unit = gram * scale * scale[:, None]
    lifted = unit + _ROUNDING * len(unit) * np.eye(len(unit))

    def solve(right: Array) -> Array:
        return np.asarray((np.linalg.solve(lifted, (right.T * scale).T).T * scale).T)

    return solve
