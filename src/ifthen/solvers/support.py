"""Which worlds some rows leave possible, and what range they leave to a quantity.

Both are linear programs with a column for every world. Where the worlds are too many to list, the simplex method
starts with a few, and the back end finds the best one to add.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ifthen import progress
from ifthen.arithmetic import FLOAT, PRECISE, Array, arithmetic_of, quietly
from ifthen.errors import LimitError
from ifthen.solvers import newton
from ifthen.solvers.check import checked
from ifthen.solvers.dual import Columns, Dual, Iterate, Support
from ifthen.solvers.simplex import Simplex, precise_product, with_slacks

_GOLDEN = 0.6180339887498949  # its multiples, modulo 1, are as uneven as numbers can be
_CLEAR = 1e-3  # a verdict this much fainter than the clearest waits for a later certificate
_ENDLESS = "The search for forced zeros did not end within its limit of steps."


def find_support(dual: Dual) -> Support:
    """The support of one problem.

    The simplex method is slow on many rows. Newton's method then either reaches an interior point, which shows
    that no more zeros are forced, or runs off along the few rows that force them, which it is enough to examine.
    """
    count = len(dual.inequality) - dual.first
    with quietly(), progress.task("Looking for forced zeros"):
        if 0 < count <= dual.few_rows or not dual.has_floats:
            return by_simplex(dual)
        worlds, forcing = None, np.zeros((len(dual.inequality), 1), dtype=bool)
        while True:
            trial = dual.screening(worlds)
            support = trial.plain_support()
            support = replace(support, forcing=(forcing := forcing | support.forcing))
            if not support.possible[0] or (failed := _runaway(inner := trial.within(support))) is None:
                return support
            if failed.refuted[0]:
                return replace(support, possible=~support.possible)
            order = np.argsort(-(scores := inner.suspicion(failed)), kind="stable")[
                : np.count_nonzero(scores)
            ]
            if not (
                blamed := _examine(dual, np.flatnonzero(support.kept[dual.first :])[order], support.worlds)
            ):
                if not (shown := inner.vanishing(failed)):
                    break
                worlds = support.worlds.copy()
                worlds[support.worlds] = ~shown[0][:, 0]
                forcing[support.kept, 0] |= shown[1]
                continue
            rows, found = blamed
            forcing[dual.first + rows] |= found.forcing[-len(rows) :]
            if not found.possible[0]:
                return replace(support, possible=found.possible)
            worlds = found.worlds
        if not dual.few_rows:
            return support
        found = by_simplex(dual.only(np.arange(count), support.worlds))
        return replace(found, forcing=found.forcing | forcing)


def _runaway(dual: Dual) -> Iterate | None:
    """Where Newton's method ends, unless that is an interior solution."""
    if dual.is_plain:
        return None
    if dual.failed is None:
        state = newton.minimise(dual, dual.quick_iterations)
        dual.failed = None if checked(dual, state, final=False)[0].solved else state
    return dual.failed


def _is_interior(dual: Dual) -> bool:
    support = dual.plain_support()
    return bool(support.possible[0]) and not support.forcing.any() and _runaway(dual.within(support)) is None


def _examine(dual: Dual, ranked: Array, worlds: Any) -> tuple[Array, Support] | None:
    """The fewest of the most suspect rows, in powers of two, that rule worlds out; and their support."""
    ranked, count = ranked[: dual.most_rows], 0
    while count < len(ranked):
        count = max(4, 2 * count)
        if dual.few_rows and count >= len(dual.inequality) - dual.first:
            break  # all the rows are examined anyway
        part = dual.only(rows := ranked[:count], worlds)
        # The linear program is the stricter. It would see a conflict between targets that the prior ties
        # together, if they were read off a solution and agree only to their last digits.
        if len(rows) > part.few_rows and _is_interior(part.screening()):
            continue
        found = by_simplex(part)
        if found.forcing.any() or not found.possible[0]:
            return rows, found
    return None


def by_simplex(dual: Dual) -> Support:
    """The support by linear programming alone, which also tells which inequalities can hold strictly."""
    columns, inequality = dual.columns(), dual.inequality[dual.first :].copy()
    with quietly():
        kept, forcing = _narrow(columns, inequality)

    def padded(flags: Array, value: bool) -> Array:
        return np.concatenate([np.full(dual.first, value), flags])

    possible = np.array([columns.listed.shape[1] > 0])
    return Support(
        columns.worlds,
        possible,
        padded(inequality, False),
        padded(kept, True),
        padded(forcing, False)[:, None],
    )


def extremes(dual: Dual) -> tuple[float, float] | None:
    """The least and greatest quotient of the last two rows' expectations, over the solutions of the others.

    None if there is no solution, or the divisor is 0 in all of them, or rounding has hidden the ends.
    """
    columns, inequality = dual.columns(), dual.inequality[dual.first : -2].copy()
    count = len(inequality)
    with quietly(), progress.task("Finding a range"):
        _narrow(columns, inequality)
        if not columns.listed.shape[1]:
            return None
        bounded = np.append(inequality, [False, False])
        rows = np.append(np.flatnonzero(_spanned(columns, bounded, np.arange(count))), count + 1)
        _spanned(columns, bounded, rows)
        if not columns.listed[-1].any():
            return None
        # Scaled so that the divisor is 1, the quotient is linear (Charnes and Cooper).
        program = _Program(columns, rows, bounded, PRECISE.array(rows == count + 1))
        program.seek_feasibility()
        if program.simplex.shortfall() > 0.5:
            return None
        program.simplex.independent_rows()
        top = 1.0 * (np.arange(count + 2) == count)
        low, high = program.least(top) + 0.0, 0.0 - program.least(-top)
        return None if np.isnan(low + high) else (low, high)


def _narrow(columns: Columns, inequality: Array) -> tuple[Array, Array]:
    """Rule worlds out, a Farkas certificate at a time, until a solution is positive on all that remain.

    The rows are the columns' first ones. `inequality` loses those that cannot hold strictly. Returns the rows
    that imply the others, and the rows that have ruled worlds out.
    """
    count = len(inequality)
    forcing = np.zeros(count, dtype=bool)
    while True:
        forcing |= columns.rule_out_plainly(inequality)
        if not (columns.listed.shape[1] and count):
            return np.zeros(count, dtype=bool), forcing
        # Rows that others imply go first: their prices would cancel, and drown small ones in rounding.
        kept = _spanned(columns, inequality, np.arange(count))
        if not len(rows := np.flatnonzero(kept)):
            return kept, forcing
        # If a solution is positive on worlds that span all the others, then one is positive on all. It can be
        # scaled to q = x + w with x >= 0. Uneven w avoid degenerate vertices.
        matrix = with_slacks(columns.listed[rows], inequality[rows])
        right = -precise_product(matrix, 1 + np.arange(matrix.shape[1]) * _GOLDEN % 1)
        listed, program = columns.listed.shape[1], _Program(columns, rows, inequality, right)
        prices, forced = program.seek_feasibility()
        if not forced.any():
            return kept, forcing
        terms = prices[rows, None] * FLOAT.array(program.simplex.columns[:, forced])
        clarity = np.zeros(len(forced))
        clarity[forced] = np.abs(terms.sum(axis=0)) / np.abs(terms).sum(axis=0)
        forced &= clarity >= _CLEAR * clarity.max()
        tight = forced[listed : matrix.shape[1]]
        inequality[inequality & kept] = ~tight
        if columns.rule_out(prices, forced[:listed], clarity[:listed][forced[:listed]].min(initial=1)):
            forcing |= prices[:count] != 0
        elif not tight.any():
            raise LimitError(_ENDLESS)


def _spanned(columns: Columns, inequality: Array, rows: Array) -> Array:
    """Which of these rows are independent. Lists worlds until every relation among them holds in all worlds."""
    while True:
        matrix = with_slacks(columns.listed[rows], inequality[rows])
        simplex = Simplex(matrix, PRECISE.array(np.zeros(len(rows))))
        independent = simplex.independent_rows()
        prices = np.zeros((np.count_nonzero(~independent), len(columns.listed)))
        prices[:, rows] = FLOAT.array(simplex.inverse[~independent])
        found = [columns.best_world(sign * relation) for relation in prices for sign in (1, -1)]
        if not sum(_listed(columns, world) for world in found):
            return independent


def _listed(columns: Columns, world: Array | None) -> bool:
    """Add the world to the list, and say whether it is new."""
    if world is None or (columns.listed == world[:, None]).all(axis=0).any():
        return False
    columns.listed = np.column_stack([columns.listed, world])
    return True


class _Program:
    """The simplex method on some of the rows. Its columns are the listed worlds, the slacks, and later worlds."""

    def __init__(self, columns: Columns, rows: Array, inequality: Array, right: Array) -> None:
        self.columns, self.rows = columns, rows
        self.simplex = Simplex(with_slacks(columns.listed[rows], inequality[rows]), right)
        self.slacks = slice(columns.listed.shape[1], self.simplex.columns.shape[1])

    def seek_feasibility(self) -> tuple[Array, Array]:
        """The final prices of all the columns' rows, and the program's columns that are worth less than 0."""
        return self._descend(np.zeros(len(self.columns.listed)), artificial_cost=1.0)

    def least(self, objective: Array) -> float:
        """The least expectation of the rows' combination `objective`; NaN if rounding has led astray."""
        self._descend(objective, artificial_cost=0.0)
        return self.simplex.value(self._costs(objective)) if self.simplex.is_feasible() else np.nan

    def _costs(self, objective: Array) -> Array:
        listed = self.columns.listed
        costs = FLOAT.array(arithmetic_of(listed).array(objective) @ listed)
        return np.insert(costs, self.slacks.start, np.zeros(self.slacks.stop - self.slacks.start))

    def _descend(self, objective: Array, artificial_cost: float) -> tuple[Array, Array]:
        prices = np.zeros(len(objective))
        for _ in range(1000 + 100 * len(self.rows)):
            prices[self.rows], forced = self.simplex.descend(self._costs(objective), artificial_cost)
            if not _listed(self.columns, self.columns.best_world(prices - objective)):
                return prices, forced
            self.simplex.add(self.columns.listed[self.rows, -1])
        raise LimitError(_ENDLESS)
