"""A revised simplex method that keeps its small basis in 80-digit decimals, and prices the columns in float64.

A solver with an absolute tolerance cannot tell a probability of 1e-12 from 0, nor a contradiction of 1e-8 from
rounding. Here a sum counts as 0 only if it cancels to within the rounding of its own terms. Given columns of
decimals, it prices in decimals too, and that rounding is all but nothing.
"""

from decimal import Decimal
from typing import Any

import numpy as np

from ifthen.arithmetic import FLOAT, PRECISE, Array, arithmetic_of
from ifthen.errors import LimitError
from ifthen.solvers.linear import faint
from ifthen.tolerances import DECIMAL_ROUNDING, NEGLIGIBLE, ROUNDING, TOLERANCE

_ZERO: Any = Decimal(0)


def with_slacks(rows: Array, inequality: Array) -> Array:
    return np.hstack([rows, arithmetic_of(rows).array(-np.eye(len(rows))[:, inequality])])


def precise_product(columns: Array, weights: Array) -> Array:
    if columns.size <= 5000:
        return np.asarray(PRECISE.array(columns) @ PRECISE.array(weights))
    return PRECISE.array(FLOAT.array(columns) @ weights)


class Simplex:
    """columns @ x = right with x >= 0. It starts from a basis of artificial variables, marked -1."""

    def __init__(self, columns: Array, right: Array) -> None:
        self.columns, self.sizes = columns, np.abs(FLOAT.array(columns))
        self.rounding = DECIMAL_ROUNDING if columns.dtype == object else ROUNDING
        self.inverse = PRECISE.array(np.diag(np.where(right < 0, -1.0, 1.0)))
        self.right, self.values = FLOAT.array(right), np.abs(right)
        self.basis = np.full(len(columns), -1)

    def add(self, column: Array) -> None:
        self.columns = np.column_stack([self.columns, column])
        self.sizes = np.column_stack([self.sizes, np.abs(column)])

    def value(self, costs: Array) -> float:
        """The cost of the present solution."""
        values = FLOAT.array(self.values)
        values = np.where(values < DECIMAL_ROUNDING * values.max(initial=0), 0, values)
        return float(np.where(self.basis < 0, 0, costs[self.basis]) @ values)

    def is_feasible(self) -> bool:
        """Whether the present solution meets each row, as it may not if a small entry was taken for rounding."""
        real = self.basis >= 0
        terms = FLOAT.array(self.columns[:, self.basis[real]]) * FLOAT.array(self.values[real])
        sizes = np.abs(terms).sum(axis=1)
        return bool(
            (np.abs(terms.sum(axis=1) - self.right) <= TOLERANCE * sizes + NEGLIGIBLE * sizes.max()).all()
        )

    def shortfall(self) -> float:
        """The sum of the artificial variables."""
        return float(self.values[self.basis < 0].sum())

    def independent_rows(self) -> Array:
        """Swap out the artificial variables; one that cannot leave marks a row that the others imply.

        A row with a target near 0 or 1 goes first. As a difference of others, it would have lost its digits.
        """
        for row in sorted(np.flatnonzero(self.basis < 0), key=lambda row: not faint(self.sizes[row]).any()):
            prices, entries, scale = self._priced(self.inverse[row])
            shares = np.abs(entries) / np.where(scale > 0, scale, 1)
            shares[self.basis[self.basis >= 0]] = 0
            column = int(shares.argmax())
            noise = self.rounding * scale[column] + self._drift(prices, self._in_basis(column))
            if (
                shares[column]
                and abs(entries[column]) > 10 * noise
                and (entering := self._entering(column))[row]
            ):
                self.values[row] = _ZERO
                self._pivot(int(row), column, entering)
        return np.asarray(self.basis >= 0)

    def _priced(self, prices: Array) -> tuple[Array, Array, Array]:
        """The prices, each column's worth at them, and the size of that sum's terms; all as floats."""
        rough = FLOAT.array(prices)
        worth = FLOAT.array((prices if self.columns.dtype == object else rough) @ self.columns)
        return rough, worth, np.abs(rough) @ self.sizes

    def _cleaned(self, total: Array, scale: Array) -> Array:
        return np.asarray(np.where(np.abs(total) <= Decimal(f"{self.rounding / 10}") * scale, _ZERO, total))

    def _in_basis(self, columns: Array | int) -> Array:
        return np.asarray(FLOAT.array(self.inverse) @ FLOAT.array(self.columns[:, columns]))

    def _drift(self, prices: Array, amounts: Array) -> Array:
        """How far the rounding of the basis's own entries could move the worth of these amounts of them."""
        real = self.basis >= 0
        worth = np.abs(prices) @ self.sizes[:, self.basis[real]]
        return np.asarray(self.rounding / 100 * worth @ np.abs(amounts[real]))

    def _entering(self, column: int) -> Array:
        used = np.flatnonzero(self.columns[:, column])
        terms = self.inverse[:, used] * PRECISE.array(self.columns[used, column])
        return self._cleaned(terms.sum(axis=1), np.abs(terms).sum(axis=1))

    def descend(self, costs: Array, artificial_cost: float) -> tuple[Array, Array]:
        """Pivot to the least cost. Returns the rows' prices, and the columns that would raise it."""
        patience = 50 + 10 * len(self.basis)
        barred = np.zeros(len(costs), dtype=bool)
        for count in range(100 * patience):
            basic = np.where(self.basis < 0, artificial_cost, costs[self.basis])
            terms = self.inverse[basic != 0] * PRECISE.array(basic[basic != 0])[:, None]
            total = PRECISE.array(terms.sum(axis=0))
            prices, worth, scale = self._priced(self._cleaned(total, np.abs(terms).sum(axis=0)))
            reduced, noise = costs - worth, self.rounding * (scale + np.abs(costs))
            reduced[self.basis[self.basis >= 0]] = 0
            # Gains that are all but rounding can lead round in a circle, so they count for less as time goes on.
            improving = (reduced < -noise / 50 * min(2 ** (count // patience), 1000)) & ~barred
            if not improving.any():
                forced = reduced > noise
                forced[forced] = (reduced - noise)[forced] > self._drift(prices, self._in_basis(forced))
                return prices, forced
            # The steepest column is fast; the first one (Bland's rule) cannot cycle.
            column = int(np.where(improving, reduced, 0).argmin() if count < patience else improving.argmax())
            entering = self._entering(column)
            if -reduced[column] < self._drift(prices, FLOAT.array(entering)):
                barred[column] = True
                continue
            if (row := self._leaving(entering)) is None:
                if not artificial_cost:
                    self.values = PRECISE.array(np.full(len(self.basis), np.nan))  # unbounded
                    return prices, improving
                barred[column] = True  # its gain was rounding after all
                continue
            self._pivot(row, column, entering)
            barred[:] = False
        raise LimitError("The search for forced zeros did not end within its limit of steps.")

    def _leaving(self, entering: Array) -> int | None:
        """The row that first blocks a column. An entry that only the basis's rounding has left is made 0."""
        blocking, amounts = np.flatnonzero(entering > 0).tolist(), FLOAT.array(entering)
        for row in sorted(blocking, key=lambda i: (self.values[i] / entering[i], self.basis[i])):
            if amounts[row] > self._drift(FLOAT.array(self.inverse[row]), amounts):
                return int(row)
            entering[row] = _ZERO
        return None

    def _pivot(self, row: int, column: int, entering: Array) -> None:
        self.inverse[row] /= entering[row]
        self.values[row] /= entering[row]
        others = np.flatnonzero(entering != 0)
        others = others[others != row]
        block = np.ix_(others, np.flatnonzero(self.inverse[row] != 0))
        before = self.inverse[block]
        self.inverse[block] = self._cleaned(
            before - entering[others, None] * self.inverse[row, block[1]], np.abs(before)
        )
        self.values[others] = np.maximum(self.values[others] - entering[others] * self.values[row], _ZERO)
        self.basis[row] = column
