"""The back end for listed cells under whole distributions, in time and memory linear in cells plus levels.

A distribution is one block of rows, a_k = [level is k] - share_k [group is that of k], kept as one level for
each cell. Under KL, iterative proportional fitting gives the start. The Hessian is never formed: conjugate
gradients find each Newton step from its products.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiled import kernels
from ifthen.solvers import linear
from ifthen.solvers.divergences import Power
from ifthen.solvers.dual import Iterate, Point, Support
from ifthen.solvers.duals import margin_kernels
from ifthen.solvers.duals.cells import CellDual, suits_decimals
from ifthen.tolerances import AIM, LAST_BITS, LEAST, SMALL_PIVOT, SURE, TOLERANCE

_SWEEPS = 60  # of proportional fitting at most; it also stops once a sweep does not halve the miss
_PRODUCTS = 400  # for one Newton step
_LEAST_DAMPING = 1e-9  # lets a step run off along a contradiction, and not along rounding
_USUAL_STEPS = 25  # after which the damping is eased
_DENSE_ENTRIES = 2**23  # of the rows that the simplex method is given
_OWED = 0.999  # the share of the vanishing cells' mass that the rows' miss must account for
_RARE = 1e-5  # of the mean mass: rows that differ only in such a cell may all but repeat each other
_VISIBLE = 1e3  # how many times the worst miss a cell's mass must be, to be no forced zero


@dataclass(frozen=True, eq=False)
class Levels:
    """The blocks, end to end. `codes` is (blocks, cells): each cell's level, or len(shares) if it has none."""

    codes: Array
    shares: Array
    starts: Array  # of each group of levels whose shares sum to 1, and then len(shares)
    blocks: Array  # the same for each block

    @classmethod
    def of(cls, blocks: list[tuple[Array, Array]]) -> Self:
        """Each block gives its cells' levels, which is its size for none, and its shares as (groups, levels)."""
        ends = [0, *accumulate(shares.size for _, shares in blocks)]
        codes = np.empty((len(blocks), len(blocks[0][0])), dtype=np.uint32)
        for row, first, (levels, shares) in zip(codes, ends, blocks, strict=False):
            np.append(np.arange(first, first + shares.size), ends[-1]).astype(np.uint32).take(levels, out=row)
        widths = [shares.shape[1] for _, shares in blocks for _ in range(len(shares))]
        shares = np.concatenate([shares for _, shares in blocks], axis=None)
        return cls(codes, shares, np.array([0, *accumulate(widths)]), np.array(ends))

    @cached_property
    def groups(self) -> Array:
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))

    @cached_property
    def rests(self) -> Array:
        return self.others(self.shares)

    def of_group(self, values: Array) -> Array:
        """For each level, the sum over its group."""
        return np.asarray(np.add.reduceat(values, self.starts[:-1])[self.groups])

    def others(self, values: Array) -> Array:
        """For each level, the sum over the rest of its group, without cancelling a large value of its own."""
        rest = (total := self.of_group(values)) - values
        if (large := values > 0.9 * total).any():
            rest = np.where(large, self.of_group(np.where(large, 0, values)), rest)
        return np.asarray(rest)

    def masses(self, cells: Array) -> Array:
        """The cells' values summed by level."""
        found = np.zeros(len(self.shares) + 1)
        kernels(margin_kernels, self.codes.size).gather(self.codes, np.ascontiguousarray(cells[:, 0]), found)
        return found[:-1]

    def add(self, values: Array, cells: Array) -> Array:
        """Add the values of each cell's levels to the cell."""
        kernels(margin_kernels, self.codes.size).scatter(self.codes, np.append(values, 0.0), cells[:, 0])
        return cells


@dataclass(eq=False, kw_only=True)
class MarginDual(CellDual):
    """`rows` holds only the dense rows, which come before those of the `levels`. The batch is of one."""

    levels: Levels

    aim, quick_iterations, few_rows = AIM, 60, 0

    def __post_init__(self) -> None:
        self.most_rows = max(4, min(128, _DENSE_ENTRIES // len(self.prior)))
        self._steps = 0

    def totals(self, masses: Array) -> Array:
        return self._sums(masses, with_scale=False)[0]

    def _sums(self, masses: Array, with_scale: bool) -> tuple[Array, Array]:
        levels, own = self.levels, self.levels.masses(masses)
        if not with_scale:  # the masses may have either sign
            found = own - levels.shares * levels.of_group(own)
            return np.concatenate([super().totals(masses), found[:, None]]), found
        rise, fall = levels.rests * own, levels.shares * levels.others(own)
        return (
            np.concatenate([super().totals(masses), (rise - fall)[:, None]]),
            np.concatenate([super().scale(masses), (rise + fall)[:, None]]),
        )

    def sums(self, masses: Array) -> tuple[Array, Array | None]:
        return self._sums(masses, with_scale=True)

    def scale(self, masses: Array) -> Array:
        return self._sums(masses, with_scale=True)[1]

    def combination(self, multipliers: Array) -> Array:
        levels, own = self.levels, multipliers[len(self.rows) :, 0]
        dense = super().combination(multipliers[: len(self.rows)])
        return levels.add(own - levels.of_group(own * levels.shares), dense)

    def magnitudes(self, masses: Array, multipliers: Array) -> tuple[Array, Array]:
        levels, sizes = self.levels, np.abs(multipliers)
        own, dense = sizes[len(self.rows) :, 0], linear.combination(self._sizes, sizes[: len(self.rows)])
        return self.scale(masses), levels.add(own + levels.of_group(own * levels.shares), dense)

    def balance(self, state: Iterate, divergence: Power) -> None:
        if divergence.power != 1:
            return
        levels, logs = self.levels, np.zeros(len(self.levels.shares))
        masses = self.prior[:, 0] / self.prior.sum()
        sweeps, aim = (_SWEEPS, AIM / 4) if len(self.rows) == 1 else (2, 0.0)
        rake = kernels(margin_kernels, 8 * levels.codes.size).rake
        rake(levels.codes, levels.shares, levels.starts, levels.blocks, masses, logs, sweeps, aim)
        state.multipliers[len(self.rows) :, 0] = logs
        state.slopes = self.combination(state.multipliers)
        state.slopes -= (top := state.slopes.max())
        total = np.log(np.vdot(self.prior, np.exp(state.slopes)))
        state.slopes -= total
        state.multipliers[0] -= top + total

    def step(self, state: Iterate, point: Point) -> Array:
        growth, gradient, multipliers = (
            self.growth(state, point),
            point.gradient[:, 0],
            state.multipliers[:, 0],
        )
        residual = float(point.misses(state.multipliers, self.inequality).max())
        dense = linear.gram(self.rows, growth)[..., 0]
        own = self.levels.masses(growth)
        diagonal = np.append(
            dense.diagonal(), np.maximum(own, self.levels.shares**2 * self.levels.of_group(own))
        )
        # One cell near its pole can swamp the diagonal, and damping by that would hold up every other direction.
        self._steps += residual > TOLERANCE
        boldness = max(0.5 ** max(self._steps - _USUAL_STEPS, 0), 1e-12)
        extra = diagonal * (_LEAST_DAMPING * max(boldness, 1e-7) + min(residual, 1) ** 2 / 100 * boldness)
        extra += self.ridge.size[:, 0] if self.ridge else 0
        system = _System(
            self,
            growth,
            dense,
            diagonal,
            extra,
            max(min(residual, 0.03) * boldness, AIM / residual / 10, 1e-7),
        )
        held = self.inequality & (multipliers == 0) & (gradient >= 0)
        for _ in range(1 + np.count_nonzero(self.inequality)):
            step = system.solve(gradient, np.where(held, -multipliers, 0), ~held & (diagonal + extra > 0))
            if not (past := self.inequality & (step < -multipliers)).any():
                break
            # Those that are at their bound already are held first, which keeps the step a descent.
            if not (stuck := past & (multipliers == 0)).any():
                shares = multipliers[past] / -step[past]
                step *= shares.min()
                step[np.flatnonzero(past)[shares.argmin()]] = -multipliers[past][shares.argmin()]
                break
            held |= stuck
        return np.where(self.inequality, np.maximum(step, -multipliers), step)[:, None]

    def is_interior(self, state: Iterate, point: Point, residual: Array) -> Array:
        """A forced zero would be left with about as much mass as the rows miss by. Opposed pulls amplify a miss."""
        least = point.masses.min(initial=1, where=point.masses > 0)
        sharp = (residual <= SURE) & (residual * point.sensitivity.max() <= TOLERANCE / 2)
        visible = least > _VISIBLE * np.maximum(residual, AIM / 100)
        sure = np.asarray(sharp & visible & (least * len(point.masses) > _RARE))
        # A dense row may all but repeat the margins, which only decimals can tell apart.
        if sure[0] and len(self.rows) > 1 and suits_decimals(len(self.prior), len(self.inequality)):
            active = np.flatnonzero((~self.inequality | (state.multipliers[:, 0] != 0))[1:])
            return ~linear.nearly_repeat(self.only(active).rows)
        return sure

    def redundancies(self, state: Iterate, point: Point) -> None:
        return None

    def excluded(self, alive: Array) -> tuple[Array, Array] | None:
        if found := super().excluded(alive):
            return found
        levels, counts = self.levels, self.levels.masses(1.0 * alive)
        if self.ridge or not ((counts > 0) != (levels.shares > 0)).any():
            return None
        unwanted, missing = (counts > 0) & (levels.shares == 0), (counts == 0) & (levels.shares > 0)
        missing &= levels.of_group(counts) > 0
        if not (unwanted | missing).any():
            return None
        rows = np.append(np.zeros(len(self.rows), dtype=bool), unwanted | missing)
        emptied = unwanted + levels.of_group(1.0 * missing)
        return rows[:, None], levels.add(emptied, np.zeros(alive.shape)) > 0

    def within(self, support: Support) -> Self:
        inner, cells = super().within(support), support.worlds[:, 0]
        if cells.all():
            return inner
        return replace(inner, levels=replace(self.levels, codes=self.levels.codes.compress(cells, axis=1)))

    def only(self, rows: Array, worlds: Any = None) -> CellDual:
        levels, chosen = self.levels, np.append(0, rows + 1)
        dense = np.empty((len(chosen), *self.prior.shape))
        for row, index in zip(dense, chosen, strict=True):
            if (level := index - len(self.rows)) < 0:
                row[:] = self.rows[index]
                continue
            values = np.where(levels.groups == levels.groups[level], -levels.shares[level], 0)
            values[level], row[:] = levels.rests[level], 0
            levels.add(values, row)
        prior = self.prior if worlds is None else self.prior * worlds
        return CellDual(prior, dense, self.inequality[chosen], self.divergence)

    def suspicion(self, state: Iterate) -> Array:
        levels, own = self.levels, state.multipliers[len(self.rows) :, 0]
        own = own - levels.of_group(own * levels.shares)
        dense = np.abs(state.multipliers[1 : len(self.rows), 0]) * self._sizes[1:, :, 0].max(axis=1)
        return np.append(dense + LEAST, np.abs(own) + LEAST)

    def vanishing(self, state: Iterate) -> tuple[Array, Array] | None:
        """Once the rows hold, a step that lowers some nearly empty cells and moves no other is a certificate."""
        point = self.at(state)
        step = self.step(state, point)
        direction = self.combination(step)
        steepest, zeros = -direction.min(), direction < direction.min() * SMALL_PIVOT**0.5
        if not (state.converged[0] and steepest > SMALL_PIVOT and point.ratio[zeros].max() < SMALL_PIVOT):
            return None
        if direction.max() > steepest * SMALL_PIVOT**0.5:
            return None
        # They must hold no more than the rows still miss by. Otherwise they are rare, and not impossible.
        if np.vdot(step, point.gradient) > _OWED * np.vdot(point.masses[zeros], direction[zeros]):
            return None
        return zeros, np.append(False, self.suspicion(Iterate.at(step, direction)) > steepest / 100)

    def columns(self) -> Any:
        return self.only(np.arange(len(self.inequality) - 1)).columns()

    def in_decimals(self) -> None:
        return None


@dataclass(frozen=True)
class _System:
    """Hessian @ step = -gradient, preconditioned by the dense rows' own block and the levels' diagonal."""

    dual: MarginDual
    growth: Array
    dense: Array
    diagonal: Array
    extra: Array  # on the diagonal
    accuracy: float

    def product(self, vector: Array) -> Array:
        slopes = self.dual.combination(vector[:, None])
        slopes *= self.growth
        return np.asarray(self.dual.totals(slopes)[:, 0] + self.extra * vector)

    def solve(self, gradient: Array, step: Array, free: Array) -> Array:
        """`step` gives the unknowns that are not `free`."""
        count = len(self.dense)
        own = np.flatnonzero(free[:count])
        block = (self.dense + np.diag(self.extra[:count]))[np.ix_(own, own)]
        roots = np.sqrt(block.diagonal())
        scaled = block / roots / roots[:, None] + LAST_BITS * np.eye(len(own))  # rows may repeat each other
        inverse = np.linalg.inv(scaled) / roots / roots[:, None]
        scales = np.where(free, 1 / np.maximum(self.diagonal + self.extra, LEAST * 1e20), 0)

        def preconditioned(vector: Array) -> Array:
            found = vector * scales
            found[own] = inverse @ vector[own]
            return found

        left = -gradient - (self.product(step) if step.any() else 0)
        direction = preconditioned(left)
        size = first = float(left @ direction)
        for _ in range(_PRODUCTS):
            if (
                not size > self.accuracy**2 * first
                or not (bend := direction @ (image := self.product(direction))) > 0
            ):
                break
            step, left = step + size / bend * direction, left - size / bend * image
            fresh = preconditioned(left)
            size, before = float(left @ fresh), size
            direction = fresh + size / before * direction
        return step
