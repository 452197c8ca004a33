"""Any prior under any divergence, by way of the cells that a stage's statements tell apart."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array, arithmetic_of
from ifthen.engine.backends.base import Backend, Item, Projection, Relaxation
from ifthen.engine.blocks import Block, Position, Shares
from ifthen.engine.learning import Learning
from ifthen.solvers import newton
from ifthen.solvers.cells import cell_dual, project_cells
from ifthen.solvers.check import checked
from ifthen.solvers.divergences import KL, Clipped, Divergence
from ifthen.solvers.dual import Iterate, Ridge, Solution, Support
from ifthen.solvers.duals.bounded import BoundedDual, BoundedMarginDual
from ifthen.solvers.duals.cells import CellDual
from ifthen.solvers.duals.margins import Levels, MarginDual
from ifthen.solvers.project import project_on
from ifthen.solvers.support import find_support
from ifthen.status import Status
from ifthen.tolerances import AIM, NEGLIGIBLE
from ifthen.worlds.beliefs import Beliefs, Worlds
from ifthen.worlds.cells import Cells

NO_CAP = 2.0  # no mass exceeds 1, so this bound changes nothing, and keeps the arithmetic finite
SPARSE_LEVELS = 8  # in all; so few are never worth keeping sparse
SPARSE_WORK = 10**5  # cells times the square of the rows, past which distributions are kept sparse
_DENSE_ROWS = 160  # that a hard problem may be given, for the sake of the simplex method and decimals
_DENSE_ENTRIES = 2**22
_SOFT_ITERATIONS = 300


@dataclass(frozen=True, eq=False)
class OnCells(Backend):
    """`prior` is (cells, batch), and so is each of the `bounds` on the masses. `cells` are those of `worlds`."""

    cells: Cells
    prior: Array
    bounds: tuple[Array, Array] | None = None
    beliefs: Beliefs | None = None  # without them, there is no posterior but the masses
    worlds: Worlds | None = None
    bounds_text: str = ""  # as in "[0.5, 2] times its own"
    keeps_dense: bool = field(default=False, kw_only=True)

    @property
    def is_free(self) -> bool:  # type: ignore[override]
        return self.bounds is None

    def places(self, item: Item) -> Worlds:
        return self.cells.worlds

    def starting(self, item: Item) -> Array:
        return self.prior

    def masses(self, solution: Solution, item: Item) -> Array:
        return solution.masses

    @cached_property
    def weighted(self) -> Array:
        """The masses after the likelihoods; 0 where those rule everything out."""
        masses = self.prior
        for item in self.learning.evidence:
            masses = masses * item.on(self.cells.worlds)
            masses = masses / np.where((total := masses.sum(axis=0)) == 0, 1, total)
        return masses

    @cached_property
    def batch(self) -> int:  # type: ignore[override]
        return max(self.weighted.shape[1], *(block.numbers.shape[1] for block in self.learning.blocks), 1)

    @cached_property
    def is_sparse(self) -> bool:
        if self.keeps_dense or self.prior.dtype == object or self.batch > 1:
            return False
        levels = sum(block.count for block in self.learning.blocks if isinstance(block, Shares))
        return levels > SPARSE_LEVELS and self.cells.count * self.learning.size**2 > SPARSE_WORK

    def _layout(self, soft: Array | None = None) -> Array:
        """For each stated row of the dual, its row in the learning."""
        learning, rows = self.learning, np.arange(self.learning.size)
        if self.is_sparse:
            return np.argsort(
                learning.by_row(isinstance(block, Shares) for block in learning.blocks), kind="stable"
            )
        implied = [
            span.start + block.implied()
            for block, span in zip(learning.blocks, learning.spans, strict=True)
            if isinstance(block, Shares)
            and block.numbers.shape[1] == 1
            and (soft is None or not soft[span.start])
        ]
        return np.delete(rows, np.concatenate(implied)) if implied else rows

    def _rows(self, blocks: list[Block], layout: Array | None, batch: int) -> Array:
        count = sum(block.count for block in blocks)
        limits.require(self.cells.count * count, limits.COEFFICIENTS, "cells times constraints")
        kind = blocks[0].numbers.dtype if blocks else self.prior.dtype
        rows, first = np.empty((1 + count, self.cells.count, batch), dtype=kind), 1
        for block in blocks:
            rows[first : (first := first + block.count)] = block.rows(self.cells.worlds)
        return rows if layout is None or len(layout) == count else rows[np.append(0, layout + 1)]

    def dual(
        self, layout: Array | None = None, ridge: Ridge | None = None, prior: Array | None = None
    ) -> CellDual:
        learning, layout = self.learning, self._layout() if layout is None else layout
        prior = self.weighted if prior is None else prior
        if prior.shape[1] < self.batch:
            prior = np.broadcast_to(prior, (len(prior), self.batch))
        blocks, inequality = list(learning.blocks), learning.inequality[layout]
        if self.is_sparse:
            rows = self._rows([block for block in blocks if not isinstance(block, Shares)], None, 1)
        else:
            rows = self._rows(blocks, layout, prior.shape[1])
        dual = cell_dual(prior, rows, inequality, self.divergence)
        if prior.dtype != object:
            dual.exact = lambda member: self._rows(learning.exact_blocks(member), layout, 1)
        dual.decimals = self.decimals
        if ridge:
            arrays = ridge.soft, ridge.size, ridge.offset
            dual.ridge = Ridge(*(np.insert(array[layout], 0, 0, axis=0) for array in arrays))
        if self.bounds:
            dual.divergence = Clipped(self.divergence, *(bound / prior for bound in self.bounds))
        if not self.is_sparse:
            return BoundedDual(**vars(dual)) if self.bounds else dual
        levels = Levels.of(
            [
                (block.levels(self.cells.worlds), block.numbers.reshape(-1, block.width))
                for block in blocks
                if isinstance(block, Shares)
            ]
        )
        return (BoundedMarginDual if self.bounds else MarginDual)(**vars(dual), levels=levels)

    def solve(self, careful: bool = True) -> Projection:
        layout = self._layout()
        if self.bounds:
            return self.projection(self._within_bounds(layout), layout)
        if self.is_sparse:
            return self.projected(self.dual(layout), layout, careful)
        return self.projection(project_cells(self.dual(layout), careful), layout)

    def _within_bounds(self, layout: Array) -> Solution:
        assert self.bounds
        alive, forcing = self.weighted > 0, np.zeros((1 + len(layout), 1), dtype=bool)
        # The rows may force zeros, which the problem without bounds finds exactly.
        if not self.bounds[0].any():
            free = replace(self, bounds=None, divergence=KL).solve().solution
            if not free.solved:
                return replace(free, multipliers=free.multipliers[layout], forcing=free.forcing[layout])
            alive, forcing[1:] = free.masses > 0, free.forcing[layout]
        dual = self.dual(layout, prior=self.restricted(alive))
        possible = np.array([alive.any() and not self.bounds[0][~alive].any()])
        support = Support(alive, possible, dual.inequality, np.ones(len(forcing), bool), forcing)
        if (solution := project_on(dual, support)).settled or self.is_sparse:
            return solution
        # Rows that imply each other can send a step astray. They do so with or without the bounds.
        found = find_support(self.unbounded().dual(layout))
        if not found.possible[0] or found.kept.all():
            return solution
        return project_on(dual, replace(support, inequality=found.inequality, kept=found.kept))

    def restricted(self, alive: Array) -> Array:
        """The weighted masses on some cells, as the divergence measures from them."""
        masses = self.weighted * alive
        return np.asarray(masses if self.divergence.finite_at_zero else masses / masses.sum(axis=0))

    def on(self, learning: Learning, divergence: Divergence | None = None) -> "OnCells":
        divergence = divergence or self.divergence
        if len(learning.blocks) >= len(self.learning.blocks) or not self._may_merge:
            return replace(self, learning=learning, divergence=divergence)
        cells = Cells(self.cells.worlds, learning.features)
        prior = cells.totals(self.prior)
        bounds = self.bounds and (
            cells.totals(self.bounds[0]),
            np.minimum(cells.totals(self.bounds[1]), NO_CAP),
        )
        return OnCells(
            learning, divergence, cells, prior, bounds, bounds_text=self.bounds_text, decimals=self.decimals
        )

    @cached_property
    def _may_merge(self) -> bool:
        """Whether any bounds allow every cell the same factors, so that cells with equal rows move alike."""
        alive = self.prior > 0
        return all(
            np.allclose(
                bound, np.minimum((bound[alive] / self.prior[alive]).max() * self.prior, NO_CAP), AIM, 0
            )
            for bound in self.bounds or ()
        )

    def unbounded(self) -> "OnCells":
        return replace(self, bounds=None)

    def listed(self) -> "OnCells | None":
        if not self.is_sparse:
            return self
        size = self.learning.size
        return (
            replace(self, keeps_dense=True)
            if size <= min(_DENSE_ROWS, _DENSE_ENTRIES / self.cells.count)
            else None
        )

    def relaxation(self, support: Projection | None, batch: int) -> Relaxation:
        alive = self.weighted > 0
        if support:
            inner = support.backend
            assert isinstance(inner, OnCells)
            left = (support.solution.masses != 0) | (support.solution.status != Status.SOLVED)
            alive = alive & (left if inner.cells is self.cells else inner.cells.spread(left))
        return _CellRelaxation(self, np.broadcast_to(self.restricted(alive), (self.cells.count, batch)))

    def ratio(self, solution: Solution) -> Array:
        """Each cell's new mass over its old; 1 for a cell that had none."""
        ratio = solution.masses / self.prior
        return ratio if self.prior.all() else np.where(self.prior == 0, arithmetic_of(ratio).array(1), ratio)

    def posterior(self, solution: Solution) -> Beliefs:
        assert self.beliefs is not None and self.worlds
        ratio = self.ratio(solution)[:, 0]
        if 1 - NEGLIGIBLE < ratio.min() <= ratio.max() < 1 + NEGLIGIBLE:  # what was learned already held
            solution.masses = self.prior
            return self.beliefs
        return self.beliefs.reweighted(self.worlds, self.cells.spread(ratio))

    def distance(self, solution: Solution) -> float:
        return self.divergence.between(self.prior[:, 0], solution.masses[:, 0])

    def rules_out(self, solution: Solution) -> Array:
        return np.asarray(((solution.masses == 0) & (self.prior > 0)).any(axis=0))


class _CellRelaxation(Relaxation):
    def __init__(self, backend: OnCells, prior: Array) -> None:
        self.backend, self.prior, self.masses = backend, prior, prior
        self.state: Iterate | None = None

    def totals(self) -> tuple[Array, Array]:
        places, masses = self.backend.cells.worlds, self.masses / self.masses.sum(axis=0)
        parts = [block.totals(places, masses) for block in self.backend.learning.blocks]
        batch = max(array.shape[1] for part in parts for array in part)
        first, second = (
            np.concatenate([np.broadcast_to(a, (len(a), batch)) for a in own])
            for own in zip(*parts, strict=True)
        )
        return first, second

    def solve(self, aims: Position, ridge: Ridge, accuracy: float) -> Array:
        self.aimed = replace(self.backend, learning=self.backend.learning.aimed(aims, ridge.soft))
        self.layout = self.aimed._layout(ridge.soft)
        self.outer = self.aimed.dual(self.layout, ridge, self.prior)
        alive, rows = self.outer.prior > 0, self.outer.inequality
        everywhere = np.ones(alive.shape[1], dtype=bool)
        self.support = Support(alive, everywhere, rows, np.ones_like(rows), np.zeros((len(rows), 1), bool))
        self.inner = self.outer.within(self.support)
        start = self.inner.resume(self.state.multipliers) if self.state else None
        self.state = newton.minimise(self.inner, _SOFT_ITERATIONS, start, self.aim(self.inner, accuracy))
        self.masses = self._widened(self.inner.at(self.state).masses)
        multipliers = np.zeros(ridge.size.shape)
        multipliers[self.layout] = self.state.multipliers[1:]
        return multipliers

    def _widened(self, masses: Array) -> Array:
        if len(masses) == len(self.prior):
            return masses
        whole = np.zeros((len(self.prior), masses.shape[1]))
        whole[self.support.worlds.any(axis=1)] = masses
        return whole

    def rebase(self) -> None:
        self.prior, self.state = self.masses, None

    def finish(self) -> Projection:
        assert self.state
        solution, _ = checked(self.inner, self.state, final=True)
        solution.masses = np.where(solution.status == Status.SOLVED, self._widened(solution.masses), np.nan)
        solution.multipliers, solution.forcing = solution.multipliers[1:], solution.forcing[1:]
        return self.aimed.projection(solution, self.layout)
