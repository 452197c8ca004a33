"""The back end for listed cells, with a dense row for each constraint. It takes batches, and decimals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ifthen.arithmetic import FLOAT, PRECISE, Array, arithmetic_of, is_printed_float
from ifthen.solvers import linear
from ifthen.solvers.divergences import KL, Divergence, Power
from ifthen.solvers.dual import Columns, Dual, Iterate, Line, Point, Ridge, Solution, Support
from ifthen.solvers.duals.lines import CellLine, DecimalLine
from ifthen.solvers.duals.signs import one_signed
from ifthen.status import Status
from ifthen.tolerances import AMPLIFIED, NO_PIVOT, REFUTED, ROUNDING, SMALL_PIVOT, SURE, TOLERANCE, UNDERFLOW

_MOST_BALANCED = 4  # constraints; with more, a Newton step is cheaper than a turn for each
_DECIMAL_WORK = 10**6  # operations an iteration, past which decimals would take minutes
_LONG_DECIMAL_ENTRIES = 500  # of the rows, past which more than 80 digits would take minutes too
_FINAL_WORK = 10**9  # entries of the rows that a last resort may visit
_LOST = -750  # the logarithm of a ratio that no float can hold, and that would shrink for thousands of steps
_POLE = 1e8  # the greatest factor on a starting slope; more would cancel its digits


def suits_decimals(cells: int, rows: int) -> bool:
    return cells * (rows**2 + 100) <= _DECIMAL_WORK


@dataclass(eq=False)
class CellDual(Dual):
    """`prior` is (cells, batch) and `rows` (rows, cells, batch), with a_0 first.

    A cell that is out of play in some members of a batch has no prior mass there, and is 0 in every row.
    `exact` may give one member's rows in decimals, free of the rounding that made them floats.
    """

    prior: Array
    rows: Array
    inequality: Array
    divergence: Divergence
    exact: Callable[[int], Array] | None = None
    ridge: Ridge | None = None
    decimals: bool = True  # whether they may be used

    @property
    def final_iterations(self) -> int:
        return max(2 * self.quick_iterations, _FINAL_WORK // self.rows.size if self.decimals else 0)

    @property
    def starts_solved(self) -> bool:
        """One probability tells three cells apart at most, and `balance` is exact for it."""
        alone = len(self.inequality) == 2 and len(self.prior) <= 3 and self.has_floats
        return alone and isinstance(self.divergence, Power) and self.divergence.kink is None

    # The rows as a linear map

    def totals(self, masses: Array) -> Array:
        return linear.expectations(self.rows, masses)

    def combination(self, multipliers: Array) -> Array:
        return linear.combination(self.rows, multipliers)

    def magnitudes(self, masses: Array, multipliers: Array) -> tuple[Array, Array]:
        return linear.magnitudes(self.rows, masses, multipliers)

    # Newton's method

    def start(self) -> Iterate:
        level = self.divergence.slope(1 / self.prior.sum(axis=0))
        multipliers = np.zeros((len(self.inequality), 1), dtype=np.int8) * level
        multipliers[0] = level
        state = Iterate.at(multipliers, np.repeat(level[None], len(self.prior), axis=0))
        if isinstance(self.divergence, Power) and not self.ridge:
            self.balance(state, self.divergence)
        return state

    def resume(self, multipliers: Array) -> Iterate:
        """The state at these multipliers, or at the start for a member whose slopes they make invalid."""
        slopes = np.where(
            self.rows[0] == 0, self.divergence.slope(0 * self.prior + 1), self.combination(multipliers)
        )
        state = Iterate.at(multipliers.copy(), slopes)
        ratio, sensitivity = self.divergence.response(slopes)
        if (invalid := np.asarray(~((ratio >= 0) & (ratio < 1e100) & (sensitivity >= 0)).all(axis=0))).any():
            state.store(invalid, self.select(invalid).start())
        return state

    def balance(self, state: Iterate, divergence: Power) -> None:
        """Move to where the positive and negative parts of a row are equal, and the masses sum to 1.

        That is exact for a row with one positive and one negative value, such as a probability's, and falls short
        for any other. Under KL the rows take turns; other powers have such a formula for the first row only.
        """
        if not 1 < len(self.rows) <= 1 + _MOST_BALANCED:
            return
        arithmetic, masses = arithmetic_of(self.prior), self.prior
        bend = arithmetic.array(divergence.power)[()] - 1
        for j in range(1, 2 if bend else len(self.rows)):
            row, parts = self.rows[j], masses * self.rows[j]
            odds = -np.minimum(parts, 0).sum(axis=0) / arithmetic.array(np.maximum(parts, 0).sum(axis=0))
            odds = arithmetic.array(np.where((odds > int(self.inequality[j])) & (odds < np.inf), odds, 1))
            high, low = row.max(axis=0), row.min(axis=0)
            if bend:
                factor = np.clip(arithmetic.power(odds, bend), *arithmetic.array([1 / _POLE, _POLE]))
                shift = state.multipliers[0] * (factor - 1) / (high - factor * low)
            else:
                shift = arithmetic.log(odds) / (high - low)
            state.multipliers[j] = np.where(odds == 1, arithmetic.array(0), shift)
            state.slopes += state.multipliers[j] * row
            masses = self.prior * divergence.response(state.slopes)[0]
        if bend:
            scale = arithmetic.power(masses.sum(axis=0), -bend)
            state.slopes *= scale
            state.multipliers *= scale
        else:
            shift = arithmetic.log(masses.sum(axis=0))
            state.slopes -= shift
            state.multipliers[0] -= shift

    def at(self, state: Iterate) -> Point:
        ratio, sensitivity = self.divergence.response(state.slopes)
        if not self.has_floats and self.divergence.is_logarithmic:
            ratio = np.where(state.slopes < _LOST, 0 * ratio, ratio)
        masses = self.prior * ratio
        gradient, scale = self.sums(masses)
        gradient[0] -= 1
        return Point(masses, gradient, scale, ratio, sensitivity)

    def sums(self, masses: Array) -> tuple[Array, Array | None]:
        return self.totals(masses), self.scale(masses) if self.aim else None

    def scale(self, masses: Array) -> Array:
        return linear.expectations(self._sizes, masses)

    @cached_property
    def _sizes(self) -> Array:
        return np.abs(self.rows)

    def growth(self, state: Iterate, point: Point) -> Array:
        """d mass / d slope in each cell: the weights of the Hessian."""
        return point.masses if isinstance(point.sensitivity, int) else point.masses * point.sensitivity

    def step(self, state: Iterate, point: Point) -> Array:
        hessian = linear.gram(self.rows, self.growth(state, point))
        if self.ridge:
            hessian[np.diag_indices(len(hessian))] += self.ridge.size
        step, state.pivots = linear.bounded_step(hessian, point.gradient, state.multipliers, self.inequality)
        return step

    def line(self, state: Iterate, point: Point, step: Array) -> Line:
        return (CellLine if self.has_floats else DecimalLine)(self, state.slopes, point, step)

    def refutes(self, prices: Array) -> Array:
        prices[0] = 0
        _, scale = self.magnitudes(self.prior, prices)
        return np.asarray(((self.combination(prices) < -REFUTED * scale) | (self.rows[0] == 0)).all(axis=0))

    def select(self, members: Array | slice) -> Self:
        if self.prior.shape[1] == 1 and self.prior[:, members].size:
            return self
        ridge, whole, batch = self.ridge and self.ridge.select(members), self.exact, self.prior.shape[1]
        exact = whole and (lambda member: whole(np.arange(batch)[members][member]))
        return replace(
            self, prior=self.prior[:, members], rows=self.rows[..., members], exact=exact, ridge=ridge
        )

    # The check

    def measure(self, state: Iterate) -> tuple[Point, Array]:
        divergence, point = self.divergence, CellDual.at(self, state)
        point.scale, scale = self.magnitudes(point.masses, state.multipliers)
        wanted = self.combination(state.multipliers)
        found = divergence.slope(point.masses / self.prior)
        gaps = FLOAT.array(np.abs(found - divergence.attainable(wanted)) / (1 + scale))
        if (empty := point.masses < UNDERFLOW).any():
            # An empty cell is optimal if the multipliers, give or take their rounding, would leave it empty too.
            lowered = wanted - arithmetic_of(wanted).array(SURE) * (1 + scale)
            stays_empty = (self.prior == 0) | (self.prior * divergence.response(lowered)[0] < 10 * UNDERFLOW)
            gaps = np.where(empty, np.where(stays_empty, 0, np.inf), gaps)
        # From here on, the sensitivity is to the rounding of the slope's own terms.
        point.sensitivity = scale * point.sensitivity
        return point, np.asarray(gaps.max(axis=0))

    def is_interior(self, state: Iterate, point: Point, residual: Array) -> Array:
        assert point.scale is not None
        active = ~self.inequality[:, None] | (state.multipliers != 0)
        sure = (residual <= SURE) & (point.sensitivity.max(axis=0) < AMPLIFIED)
        sure &= linear.well_conditioned(state.pivots, self.rows, point.masses, active)
        if (
            not active.all()
            and (idle := ~active & (np.abs(point.gradient) < SMALL_PIVOT * point.scale)).any()
        ):
            # An inequality that is tight without a multiplier may be forcing a zero on a cell that is tiny anyway.
            sure &= ~idle.any(axis=0) | (point.masses.min(axis=0) > TOLERANCE)
        if suits_decimals(len(self.prior), len(self.rows)):
            # A row that seems to repeat others, and is missed by more than rounding, says something of its own.
            repeats = state.pivots.min(axis=0) <= SMALL_PIVOT
            sure &= (residual <= ROUNDING) | ~repeats
            if (doubted := sure & repeats).any():
                in_play = active[:, None, doubted] & (point.masses[:, doubted] > 0)
                sure[doubted] = ~linear.nearly_repeat(self.rows[..., doubted] * in_play)
        return np.asarray(sure)

    def blank(self) -> Solution:
        zero, shape = arithmetic_of(self.prior).array(0)[()], (len(self.inequality), self.prior.shape[1])
        status = np.full(shape[1], Status.UNSOLVED, dtype=np.int8)
        masses = np.zeros(self.prior.shape) if self.has_floats else np.full(self.prior.shape, zero)
        return Solution(masses, np.full(shape, zero), np.zeros(shape, dtype=bool), np.zeros(shape[1]), status)

    def redundancies(self, state: Iterate, point: Point) -> tuple[Array, Array] | None:
        if not self.has_floats or self.ridge or len(self.rows) < 3 or not state.multipliers[1:].any():
            return None
        assert point.scale is not None
        tight = np.abs(point.gradient[:, 0]) <= SURE * point.scale[:, 0]
        if state.pivots.min() > SMALL_PIVOT and (state.multipliers[tight & self.inequality] != 0).all():
            return None
        rows = self.rows[tight]
        plain = linear.gram(rows, 1.0 * (point.masses > 0))[..., 0]
        sizes = np.sqrt(np.where(plain.diagonal() > 0, plain.diagonal(), 1))
        flat = linear.flat_directions(plain / sizes / sizes[:, None], NO_PIVOT / 100)
        idle = np.zeros((len(tight), flat.shape[1]))
        idle[tight] = flat / sizes[:, None]
        deviations = np.sqrt(linear.expectations(self.rows**2, point.masses))[:, 0]
        return (idle, deviations) if flat.size else None

    # Forced zeros

    def plain_support(self) -> Support:
        forcing = np.zeros((len(self.inequality), self.prior.shape[1]), dtype=bool)
        alive, kept = self.prior > 0, np.ones(len(forcing), dtype=bool)
        while excluded := self.excluded(alive):
            forcing |= excluded[0]
            alive = alive & ~excluded[1]
        if not alive.all():
            kept[1 : len(self.rows)] = ((self.rows[1:] != 0) & alive).any(axis=(1, 2))
        return Support(alive, np.asarray(alive.any(axis=0)), self.inequality, kept, forcing)

    def pruned(self, support: Support) -> Support:
        if not len(rows := np.flatnonzero(support.inequality[: len(self.rows)])):
            return support
        kept = support.kept.copy()
        kept[rows] &= [((self.rows[row] < 0) & support.worlds).any() for row in rows]
        return replace(support, kept=kept)

    def excluded(self, alive: Array) -> tuple[Array, Array] | None:
        """The rows that have one sign on the living cells, and the cells that they rule out."""
        if not (found := one_signed(alive, self.rows[1:], self.inequality[1 : len(self.rows)])):
            return None
        rows = np.zeros((len(self.inequality), alive.shape[1]), dtype=bool)
        rows[1 : len(self.rows)] = found[0]
        return rows, found[1]

    def within(self, support: Support) -> Self:
        alive, kept = support.worlds, support.kept
        if alive.all() and kept.all():
            return (
                self
                if support.inequality is self.inequality
                else replace(self, inequality=support.inequality)
            )
        cells, members = np.asarray(alive.any(axis=1)), support.possible
        alive, prior = alive[np.ix_(cells, members)], self.prior[np.ix_(cells, members)]
        rows = self.rows[np.ix_(kept[: len(self.rows)], cells, members)]
        if not alive.all():
            prior, rows = prior * alive, rows * alive
        return replace(
            self,
            prior=prior if self.divergence.finite_at_zero else prior / prior.sum(axis=0),
            rows=rows,
            inequality=support.inequality[kept],
            divergence=self.divergence.on(cells),
        )

    def widened(self, support: Support, part: Solution, whole: Solution) -> None:
        if part.masses.shape == whole.masses.shape:
            whole.masses = part.masses
        else:
            whole.masses[np.ix_(np.asarray(support.worlds.any(axis=1)), support.possible)] = part.masses
        if support.inequality is not self.inequality and not support.kept.all():
            gradient = self.totals(whole.masses)
            gradient[0] -= 1
            misses = Point(whole.masses, gradient, self.scale(whole.masses)).misses(
                0 * gradient, self.inequality
            )
            whole.residual = np.maximum(whole.residual, misses.max(axis=0))

    def only(self, rows: Array, worlds: Any = None) -> "CellDual":
        chosen, prior = np.append(0, rows + 1), self.prior if worlds is None else self.prior * worlds
        return CellDual(prior, self.rows[chosen], self.inequality[chosen], self.divergence)

    def screening(self, worlds: Any = None) -> Self:
        alive = self.prior > 0 if worlds is None else worlds
        return replace(self, prior=alive / np.count_nonzero(alive), divergence=KL)

    def suspicion(self, state: Iterate) -> Array:
        return np.asarray(np.abs(state.multipliers[1:, 0]) * np.abs(self.rows[1:, :, 0]).max(axis=1))

    def columns(self) -> Columns:
        return ListedColumns(self.rows[1:, :, 0], self.prior[:, 0] > 0)

    def in_decimals(self) -> Self | None:
        if not (
            self.decimals
            and self.divergence.takes_decimals
            and suits_decimals(int(np.count_nonzero(self.prior)), len(self.rows))
        ):
            return None
        rows = self.exact(0) if self.exact else PRECISE.array(self.rows)
        rows[0] = PRECISE.array(1)
        return replace(self, prior=PRECISE.array(self.prior), rows=rows)

    @property
    def may_need_more_digits(self) -> bool:
        """Under a negative power, one cell's slope can be 1e100 times another's, and both sums of the same terms."""
        if not self.failed or self.divergence.finite_at_zero or self.rows.size > _LONG_DECIMAL_ENTRIES:
            return False
        return bool(np.abs(self.failed.multipliers).max() > 10**50 * np.abs(self.failed.slopes).min())

    @property
    def has_printed_floats(self) -> bool:
        # Taking one cell's entry from the others takes out a target, such as 1/3, that would hide the values' digits.
        return any(map(is_printed_float, {*self.rows.flat, *(self.rows - self.rows[:, :1]).flat}))

    @property
    def has_faint_entries(self) -> bool:
        return bool(linear.faint(FLOAT.array(self.rows)).any())

    def in_floats(self) -> Self:
        return self if self.has_floats else replace(self, rows=FLOAT.array(self.rows))

    @property
    def has_floats(self) -> bool:
        return bool(self.rows.dtype != object)


class ListedColumns(Columns):
    def __init__(self, rows: Array, alive: Array) -> None:
        self.alive, self.listed = alive, rows[:, alive]

    def rule_out(self, prices: Array, forced: Array, clarity: float = 1) -> bool:
        self.alive[self.alive], self.listed = ~forced, self.listed[:, ~forced]
        return bool(forced.any())

    def rule_out_plainly(self, inequality: Array) -> Array:
        forcing = np.zeros_like(inequality)
        while found := one_signed(
            np.ones(self.listed.shape[1], bool), self.listed[: len(forcing)], inequality
        ):
            forcing |= found[0]
            self.rule_out(forcing, found[1])
        return forcing

    @property
    def worlds(self) -> Array:
        return self.alive[:, None]
