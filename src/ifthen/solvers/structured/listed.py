"""A space whose worlds are few enough to list. It serves every divergence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array
from ifthen.solvers import cells
from ifthen.solvers.divergences import KL, Divergence
from ifthen.solvers.duals.signs import one_signed
from ifthen.solvers.structured.constraints import MomentConstraints
from ifthen.solvers.structured.space import Distance, Face, Measurement, SearchSpace, TableRows
from ifthen.status import Status

_CANCELLED = 1e-14  # a function that is averaged over worlds may cancel, up to this rounding
_NUDGE = 1e-4  # of the differences that give the generator's curvature
_AROUND = np.exp([[-_NUDGE], [0.0], [_NUDGE]])


def slope_line(divergence: Divergence) -> tuple[float, float]:
    """The divergence's slope at 1, and the factor that makes the slope its generator's derivative."""
    ratios = np.array([1 - _NUDGE, 1, 1 + _NUDGE])
    low, level, high = divergence.slope(ratios)
    return level, 2 * divergence.generator(ratios).sum() / (_NUDGE * (high - low))


@dataclass(eq=False)
class ListedSpace(SearchSpace):
    """World w has the probability `fixed[w]` times the product of the `entries[w]`.

    `functions` is (moments, worlds). The divergence is measured from `reference`, which need not be such a
    product. `implied` (rows, worlds) has expectations 0 whatever the tables are, and tightens the faces' bounds.
    """

    prior: Array
    rows: TableRows
    owners: Array
    entries: Array
    fixed: Array
    implied: Array
    reference: Array
    functions: Array
    constraints: MomentConstraints
    divergence: Divergence

    @property
    def kinked(self) -> bool:
        return self.divergence.kink is not None

    @cached_property
    def entries_are_worlds(self) -> bool:
        return np.array_equal(self.entries, np.arange(len(self.prior))[:, None])

    @property
    def work(self) -> int:
        return len(self.entries) * (100 + len(self.functions) if self.entries_are_worlds else len(self.prior))

    @cached_property
    def _linear(self) -> tuple[Array, Array]:
        """The rows of the convex problem that bounds a face, and which of them are inequalities."""
        *sides, inequality = self.constraints.exact_linear
        left, right = (self.functions[side] for side in sides)
        rows = np.where(np.abs(left - right) > _CANCELLED * left, left - right, 0)
        inequality = np.append(inequality, np.zeros(len(self.implied), bool))
        return np.vstack([rows, self.implied]), inequality

    def joint(self, tables: Array) -> Array:
        return np.asarray(tables[self.entries].prod(axis=1) * self.fixed)

    def usage(self, tables: Array) -> Array:
        return np.array([self.by_entry(masses) for masses in self.functions * self.joint(tables)])

    @cached_property
    def slope_line(self) -> tuple[float, float]:
        return slope_line(self.divergence)

    @property
    def slope_unit(self) -> float:
        return self.slope_line[1]

    def by_entry(self, masses: Array) -> Array:
        return np.bincount(self.entries.ravel(), masses.repeat(self.entries.shape[1]), len(self.prior))

    def cost(self, masses: Array) -> Distance:
        reference, kept = self.reference, masses > 0
        odds = 0 if self.divergence.finite_at_zero else reference[~kept].sum() / reference[kept].sum()
        return Distance(float(np.log1p(odds)), self.divergence.between(reference, masses))

    def face(self, allowed: Array, barred: frozenset[int]) -> Face | None:
        alive = allowed[self.entries].all(axis=1) & (self.reference > 0)
        if barred:
            alive &= ~self.functions[list(barred)].any(axis=0)
        while forced := one_signed(alive, *self._linear):
            alive = alive & ~forced[1]
        if not alive.any() or (relaxed := self._relaxed(alive, self.divergence)) is None:
            return None
        masses, bound = relaxed
        support = masses
        if self.kinked and not masses[alive].all():  # such zeros need not be forced, while those under KL are
            support, _ = self._relaxed(alive, KL) or (alive, None)
        alive = support > 0
        positive = self.functions @ alive > 0
        if not positive[self.constraints.antecedents].all():
            return None
        used, key = self.by_entry(alive) > 0, np.packbits(alive).tobytes()
        return _ListedFace(
            used, positive, self.by_entry(masses), self.functions @ masses, bound, key, self, alive
        )

    def _relaxed(self, alive: Array, divergence: Divergence) -> tuple[Array, Distance] | None:
        reference, (linear, inequality) = self.reference * alive, self._linear
        masses = reference / reference.sum()  # a weaker bound, should the cell solver fail
        if linear[:, alive].any():
            rows = np.vstack([reference, linear])[:, alive, None]
            solution = cells.solve(masses[alive, None], rows, inequality, divergence)
            if solution.status[0] == Status.CONFLICT:
                return None
            if solution.status[0] == Status.SOLVED:
                masses[alive] = solution.masses[:, 0]
        return masses, self.cost(masses)


@dataclass(frozen=True, eq=False)
class _ListedFace(Face):
    space: ListedSpace
    alive: Array

    def _outside(self, tables: Array) -> Array:
        return np.asarray(self.space.joint(tables) * ~self.alive)

    def leaks(self, tables: Array) -> Array:
        return self.space.by_entry(self._outside(tables))

    def witness(self, tables: Array) -> Array:
        return np.asarray(self.space.entries[self._outside(tables).argmax()])

    @cached_property
    def _uses(self) -> Array:
        """Which entries each of the face's worlds uses."""
        entries = (self.used.cumsum() - 1)[self.space.entries[self.alive]]
        uses = np.zeros((len(entries), np.count_nonzero(self.used)))
        uses[np.arange(len(entries))[:, None], entries] = 1
        return uses

    def _by_world(self, values: Array) -> Array:
        return values if self.space.entries_are_worlds else values @ self._uses.T

    def _by_entry(self, values: Array) -> Array:
        return values if self.space.entries_are_worlds else values @ self._uses

    @cached_property
    def _reference(self) -> Array:
        reference = self.space.reference[self.alive]
        return np.asarray(reference if self.space.divergence.finite_at_zero else reference / reference.sum())

    @cached_property
    def _functions(self) -> Array:
        return self.space.functions[:, self.alive]

    @cached_property
    def _log_fixed(self) -> Array:
        return np.asarray(np.log(self.space.fixed[self.alive]))

    def _masses(self, logs: Array) -> Array:
        return np.asarray(np.exp(self._by_world(logs) + self._log_fixed))

    def measure(self, logs: Array) -> Measurement:
        reference, functions = self._reference, self._functions
        divergence, (level, unit) = self.space.divergence, self.space.slope_line
        masses = self._masses(logs)
        ratios = np.maximum(masses / reference, 1e-300)
        below, slopes, above = divergence.slope(ratios * _AROUND) - level
        stiffness = (above - below) / (2 * _NUDGE)
        terms = np.concatenate([[slopes, np.ones(len(masses)), np.maximum(stiffness, 1)], functions])
        sums = self._by_entry(terms * masses)

        def second(weights: Array, directions: Array) -> Array:
            return self._by_entry(
                self._by_world(directions) * (masses * (slopes + stiffness - weights @ functions))
            )

        value = float(reference @ divergence.generator(ratios)) / unit
        return Measurement(value, sums[1], sums[2], functions @ masses, lambda: (sums[0], sums[3:]), second)

    def cost(self, logs: Array) -> Distance:
        masses = np.zeros(len(self.alive))
        masses[self.alive] = self._masses(logs)
        return self.space.cost(masses)
