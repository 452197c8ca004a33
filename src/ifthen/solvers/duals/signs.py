"""Zeros that can be seen from the signs of dense rows, for one problem or a whole batch."""

import numpy as np

from ifthen.arithmetic import Array
from ifthen.solvers.linear import combination, expectations, gram, solve_symmetric
from ifthen.tolerances import ROUNDING

_MANY_CELLS = 2**12  # past which a glance at some of them comes first
_FAINT = 1e-8  # the weight of the wish that the zeros be negative, beside that of the others being 0


def one_signed(alive: Array, rows: Array, inequality: Array) -> tuple[Array, Array] | None:
    """The rows that can hold only if some living cells are empty, such as certainties, and those cells.

    `rows` is (rows, cells) and `alive` (cells,), or both have a batch too. None if there are no such rows.
    """
    if len(alive) > _MANY_CELLS:  # a row with both signs among a few cells rules nothing out
        few = slice(None, None, len(alive) >> 9 | 1)
        signed = rows[:, few] * alive[few]
        if ((signed > 0).any(axis=1) & (signed < 0).any(axis=1)).all():
            return None
    positive, negative = rows > 0, rows < 0
    if not alive.all():
        positive, negative = positive & alive, negative & alive
    rises, falls = np.asarray(positive.any(axis=1)), np.asarray(negative.any(axis=1))
    found = (falls & ~rises) | (rises & ~falls & ~inequality.reshape(-1, *[1] * (rows.ndim - 2)))
    return (found, np.asarray(((negative | positive) & found[:, None]).any(axis=0))) if found.any() else None


def all_forced(zeros: Array, rows: Array, inequality: Array) -> Array:
    """For each member of a batch, whether its rows combine into one that is negative on `zeros` and 0 elsewhere.

    That proves those cells empty. A false answer proves nothing.
    """
    # Least squares, with -1 on the zeros as a faint wish; then two rounds that cancel what is left elsewhere.
    elsewhere = np.broadcast_to(~zeros[:, None], rows.shape[1:])
    matrix = gram(rows, np.where(elsewhere, 1, _FAINT))
    prices, _ = solve_symmetric(matrix, -rows[:, zeros].sum(axis=1))
    for _round in range(2):
        prices -= solve_symmetric(matrix, expectations(rows, elsewhere * combination(rows, prices)))[0]
    prices = np.where(np.abs(prices) > ROUNDING * np.abs(prices).max(axis=0), prices, 0)
    worth, scale = combination(rows, prices), combination(np.abs(rows), np.abs(prices))
    proved = np.where(zeros[:, None], worth < -1e-3 * scale, np.abs(worth) <= ROUNDING / 50 * scale)
    return np.asarray(proved.all(axis=0) & (prices[inequality] >= 0).all(axis=0))
