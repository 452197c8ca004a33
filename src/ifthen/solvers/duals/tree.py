"""The back end for a network under KL divergence, whose worlds are never listed.

The answer is the network times one small weight for each row, so the work grows with the width of the junction
tree and not with the number of cells. The dual is log E[exp(multipliers . rows)], without a_0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ifthen.arithmetic import Array
from ifthen.errors import LimitError
from ifthen.inference.chain import Impossible
from ifthen.inference.factors import Weight
from ifthen.priors.network import Network
from ifthen.solvers.dual import Columns, Dual, Iterate, Line, Point, Ridge, Solution, Support
from ifthen.solvers.duals.chain import Chain, Row
from ifthen.solvers.duals.quasi_newton import QuasiNewton
from ifthen.solvers.linear import SURE_DESCENT
from ifthen.status import Status
from ifthen.tolerances import AIM, LAST_BITS, REFUTED, ROUNDING, SURE, TOLERANCE, UNDERFLOW

_LONGEST = 100  # step of one multiplier, in log odds
_FAINTER = 1e-4  # prices may be off by more than rounding, so a world that falls this much less clearly waits
_NOISE = 1e-12  # in the logarithm of a total


@dataclass(eq=False)
class TreeDual(Dual):
    network: Network
    rows: Sequence[Row]
    ridge: Ridge | None = None

    first, aim, quick_iterations, few_rows, most_rows = 0, AIM, 240, 0, 128
    final_aim = LAST_BITS

    def __post_init__(self) -> None:
        self.inequality = np.array([row.inequality for row in self.rows], dtype=bool)

    @cached_property
    def chain(self) -> Chain:
        """The distribution at the present multipliers: each step reweights it."""
        return Chain(self.network, self.rows)

    @cached_property
    def hessian(self) -> QuasiNewton:
        return QuasiNewton(self.chain, self.inequality)

    # Newton's method

    def start(self) -> Iterate:
        return self._state

    @cached_property
    def _state(self) -> Iterate:
        """It moves with the chain, so a second attempt goes on where the first ended."""
        return Iterate.at(np.zeros((len(self.rows), 1)), np.zeros((0, 1)))

    def at(self, state: Iterate) -> Point:
        gradient, scale = self.hessian.measure()
        return Point(state.slopes, gradient[:, None], scale[:, None])

    def step(self, state: Iterate, point: Point) -> Array:
        return self.hessian.step(state.multipliers, point, self.ridge)

    def line(self, state: Iterate, point: Point, step: Array) -> Line:
        return _TreeLine(self.hessian, step[:, 0], float(point.gradient[:, 0] @ step[:, 0]))

    def refutes(self, prices: Array) -> Array:
        chain = self.chain
        terms = prices[chain.rows, 0] * chain.values
        scores = chain.by_cell(terms + REFUTED * np.abs(terms))

        def fails(worlds: Chain) -> bool:
            return worlds.best_world(scores, np.ones(len(worlds.chances), dtype=bool))[0] < 0

        return np.array(
            [fails(chain) and (chain.is_complete or fails(Chain(self.network, self.rows, logs=True)))]
        )

    # The check

    def measure(self, state: Iterate) -> tuple[Point, Array]:
        """Build the answer from the multipliers alone, which makes it stationary, and sum on a fresh tree."""
        self.posterior = self.network
        if not self.rows:
            return Point(state.slopes, state.multipliers, state.multipliers), np.zeros(1)
        chain = self.chain
        weights = chain.weights(chain.by_cell(state.multipliers[chain.rows, 0] * chain.values))
        self.posterior = self.network.times(weights)
        if state.refuted[0] or not self.posterior.log_total > -np.inf:
            return Point(state.slopes, state.multipliers, state.multipliers), np.array([np.inf])
        masses = self.posterior.weight_masses(len(self.network.weights))
        terms = chain.values * np.concatenate(masses, axis=None)[chain.cells - 1]
        totals, scale = chain.by_row(terms), chain.by_row(np.abs(terms))
        # A row whose terms have all vanished holds only in name, unless they were impossible to begin with.
        vanished = (scale < UNDERFLOW / 1e10) & (chain.by_row(np.abs(self.hessian.values)) > 0)
        vanished &= ~self.ridge.soft if self.ridge else True
        return Point(state.slopes, totals[:, None], scale[:, None]), np.array([1.0 * vanished.any()])

    def is_interior(self, state: Iterate, point: Point, residual: Array) -> Array:
        forcing, repeats, least = self.hessian.flatness
        # Rows that nearly repeat each other turn a small miss into a larger error in the masses.
        sharp = residual[0] <= TOLERANCE / 3 * least**0.5
        return np.array([sharp and not forcing.any() and (residual[0] <= AIM or not repeats.size)])

    def blank(self) -> Solution:
        shape, status = (len(self.rows), 1), np.full(1, Status.UNSOLVED, dtype=np.int8)
        return Solution(np.zeros((0, 1)), np.zeros(shape), np.zeros(shape, dtype=bool), np.zeros(1), status)

    def answer(self, solution: Solution, point: Point) -> None:
        solution.network = self.posterior

    def redundancies(self, state: Iterate, point: Point) -> tuple[Array, Array] | None:
        if self.ridge or len(self.rows) < 2:
            return None
        forcing, repeats, _ = self.hessian.flatness
        return (repeats, self.hessian.deviations) if repeats.size and not forcing.any() else None

    # Forced zeros

    def plain_support(self) -> Support:
        return self._plain_support

    @cached_property
    def _plain_support(self) -> Support:
        """A row that is dropped leaves a mask, through which the masses of its grid can be read."""
        kept = np.array([not row.is_certain for row in self.rows], dtype=bool)
        forcing, masks = np.zeros_like(kept), [row.mask for row in self.rows if row.is_certain]
        inner = self
        while True:
            if masks:
                inner = TreeDual(
                    inner.network.times(masks), [self.rows[i] for i in np.flatnonzero(kept).tolist()]
                )
            try:
                found = inner._one_signed() if inner.rows else []
                possible = bool(inner.rows) or inner.network.log_total > -np.inf
            except Impossible:
                found, possible = [], False
            if not found:
                return Support(inner, np.array([possible]), self.inequality, kept, forcing[:, None])
            masks, rows = [inner.rows[i].mask for i in found], np.flatnonzero(kept)[found]
            kept[rows], forcing[rows] = False, True

    def _one_signed(self) -> list[int]:
        """The rows that the network's zeros turn into certainties."""
        rises, falls = self.chain.signs()
        if not (found := (falls & ~rises) | (rises & ~falls & ~self.inequality)).any():
            return []
        # Without logarithms, a world less probable than a float can be passes for impossible.
        if not self.chain.is_complete:
            again = Chain(self.network, self.rows, logs=True).signs()
            if (found & again[0] & again[1]).any():
                raise LimitError(
                    "A statement speaks of an event that is possible, but less probable than 1e-300."
                )
        return [int(row) for row in np.flatnonzero(found)]

    def within(self, support: Support) -> Self:
        inner: Self = support.worlds
        return inner

    def widened(self, support: Support, part: Solution, whole: Solution) -> None:
        whole.network = part.network

    def only(self, rows: Array, worlds: Any = None) -> "TreeDual":
        return TreeDual((worlds or self).network, [self.rows[i] for i in rows])

    def screening(self, worlds: Any = None) -> Self:
        return self if worlds is None else replace(self, network=worlds.network)

    def suspicion(self, state: Iterate) -> Array:
        point = self.at(state)
        misses = point.misses(state.multipliers, self.inequality)[:, 0]
        assert point.scale is not None
        # Rows that have driven all their own worlds to nothing seem to hold, and leave no flat direction.
        if not state.converged[0] or state.multipliers[point.scale < UNDERFLOW].any():
            return np.asarray(np.abs(state.multipliers[:, 0]) * self.hessian.ranges + misses)
        forcing, repeats, _ = self.hessian.flatness
        involved = np.abs(repeats * self.hessian.deviations[:, None]).sum(axis=1)
        involved[involved <= SURE**0.5] = 0
        if not forcing.any():
            return np.asarray(involved * (misses + AIM))
        # Any row of a flat direction may help, and so may one whose own worlds all vanish, which has no variance.
        return np.asarray(forcing + AIM * (involved + (point.scale[:, 0] < SURE * self.hessian.ranges)))

    def columns(self) -> Columns:
        return _TreeColumns(self)


class _TreeLine(Line):
    """A pass up the tree gives the dual's value, from which a parabola gives its derivatives."""

    overshoot = 0.8  # a tenth of the promised descent is then certain

    def __init__(self, hessian: QuasiNewton, step: Array, descent: float) -> None:
        self.hessian, self.step, self.descent, chain = hessian, step, descent, hessian.chain
        # Centred rows keep the total near 1, however many there are.
        self.exponents = chain.by_cell(step[chain.rows] * hessian.centred)
        reaches = np.abs(step * hessian.ranges)
        self.first = np.array([min(1.0, _LONGEST / (float(reaches.max()) or 1))])
        self.tried, self.descends = np.nan, hessian.is_exact and reaches.sum() < SURE_DESCENT
        if not descent < 0:  # rounding has spoilt the correlations
            self.first, self.descends = np.zeros(1), True

    def probe(self, length: Array) -> tuple[Array, Array, Array]:
        self.tried = float(length[0])
        excess = self.hessian.chain.tilt(self.tried * self.exponents)
        rise = 2 * max(excess - _NOISE, 0) / length
        return rise, rise / length, np.zeros(1, dtype=bool)

    def move(self, state: Iterate, length: Array) -> Array:
        share = float(length[0])
        if not share > 0:
            return np.array([self.hessian.retreat()])
        if share != self.tried:
            self.hessian.chain.tilt(share * self.exponents)
        self.hessian.chain.accept()
        self.hessian.moved(share * self.step, full=share == 1, noisy=-self.descent < _NOISE)
        return np.ones(1, dtype=bool)


class _TreeColumns(Columns):
    """A pass of maxima over the chain finds the world that is worth most at some prices."""

    def __init__(self, dual: TreeDual) -> None:
        self.network, self.count = dual.network, len(dual.rows)
        self.listed = np.empty((self.count, 0))
        try:
            self.chain = Chain(dual.network, dual.rows, logs=True)
        except Impossible:
            self.alive = np.zeros(0, dtype=bool)
            return
        self.alive = np.ones(len(self.chain.chances), dtype=bool)
        self._list_some()

    def _list_some(self) -> None:
        directions = np.random.default_rng(0).normal(size=(self.count + 1, self.count))
        self.listed = np.column_stack(
            [self._best(sign * prices)[1] for prices in directions for sign in (1, -1)]
        )

    def _scores(self, prices: Array) -> tuple[Array, Array]:
        terms = prices[self.chain.rows] * self.chain.values
        return self.chain.by_cell(terms), ROUNDING * self.chain.by_cell(np.abs(terms))

    def _best(self, prices: Array) -> tuple[float, Array]:
        scores, noise = self._scores(prices)
        return self.chain.best_world(scores - 2 * noise, self.alive)

    def best_world(self, prices: Array) -> Array | None:
        worth, world = self._best(prices)
        return world if worth > 0 else None

    def rule_out(self, prices: Array, forced: Array, clarity: float) -> bool:
        (scores, noise), before = self._scores(prices), np.count_nonzero(self.alive)
        if self.chain.best_world(scores + noise, self.alive)[0] < 0:
            self.alive[:], self.listed = False, self.listed[:, :0]
            return True
        if not forced.any():
            return False
        self.chain.best_world(scores, self.alive, noise * max(1, _FAINTER * clarity / ROUNDING))
        self._list_some()
        return bool(np.count_nonzero(self.alive) < before)

    def rule_out_plainly(self, inequality: Array) -> Array:
        return np.zeros_like(inequality)

    @property
    def worlds(self) -> TreeDual:
        masks: list[Weight] = self.chain.masks(self.alive) if self.alive.any() else []
        return TreeDual(self.network.times(masks), [])
