"""The closest masses on a few cells under linear rows, compiled, for the millions of updates of one fit.

This is Newton's method on the same dual as the general solver's, which checks every fitted prediction afterwards.
It is many times quicker here: each point has its own power, starts from its last multipliers and stops by itself.

Fits press priors against 0, where the masses' rates of response span twenty orders of magnitude. So the slopes f'
are carried cell by cell, and the rows are first reduced until each of the most responsive cells stands in just one.
"""

import math
from typing import NamedTuple

from ifthen.arithmetic import Array

_STEPS = 200
_SETTLED = 1e-6  # relative change of a mass; the last step squares it
_NOTHING = 1e-15  # a change in mass, or a ratio Q/P, that stands for 0
_CANCELLED = 1e-13  # share of its terms at which a difference is rounding
_GROWTH = 1e4  # of a ratio in one step
_NEAR_KL = 0.05  # orders within which the slope is (r^order - 1) / order, and not r^order / order
_LEAST_LOG = -230.0  # of a ratio, so that its reciprocal stays finite
_STIFF = 1e-9  # the response of an empty cell, relative to its prior


class Work(NamedTuple):
    """For m rows, of which the first sums the masses, on n cells."""

    rows: Array  # (m, n)
    reduced: Array  # (m, n + m): combinations of the active rows, then their factors
    basic: Array  # (m,): the cell that stands in this reduced row alone, or -1
    active: Array  # (m,)
    multipliers: Array  # (m,)
    moves: Array  # (2, m): the step in the reduced rows' multipliers, and in the rows' own
    inverse: Array  # (m, m): of the reduced Hessian
    cells: Array  # (5, n): the prior, slope, mass, mass per unit of slope, and step in the slope


def closest(
    stated: Array, bounded: Array, shannon: bool, places: Array, memory: Array, found: Array, work: Work
) -> None:
    """Each row of `stated` holds a prior on n cells, m - 1 rows, and the divergence's power minus 1, its order.

    Its column of `found` gets n ratios Q/P and m - 1 multipliers; then the masses' derivatives by a drift in each
    row's total (n, m), and by one in each cell's slope (n, n). All are NaN if there is no solution.
    """
    m, n = work.rows.shape
    for point in range(len(stated)):
        order = math.nan if shannon else stated[point, -1]
        for i in range(n):
            work.cells[0, i], work.rows[0, i] = stated[point, i], 1.0
            for j in range(1, m):
                work.rows[j, i] = stated[point, j * n + i]
        remembered, solved = memory[places[point]], False
        while not solved:
            warm = remembered[0] != 0
            _start(work, remembered, order)
            solved = _descend(work, bounded, order)
            for j in range(m):
                remembered[j] = work.multipliers[j] if solved and j else 0.0
            if not warm:
                break
        for place in range(0 if solved else len(found)):
            found[place, point] = math.nan
        if solved:
            _report(work, found, point)
            for i in range(n):
                remembered[0] = max(remembered[0], found[i, point])


def _slope(ratio: float, order: float) -> float:
    """f' at a ratio Q/P. An order of NaN stands for Jensen-Shannon."""
    if order != order:
        return -math.log1p(1 / ratio)
    if abs(order) < _NEAR_KL:
        return math.expm1(order * math.log(ratio)) / order if order else math.log(ratio)
    return -1 / ratio if order == -1 else math.pow(ratio, order) / order


def _response(slope: float, order: float) -> tuple[float, float]:
    """The ratio at a slope, and the derivative of its log."""
    if order == 0:
        return math.exp(max(slope, _LEAST_LOG)), 1.0
    if order != order:
        ratio = 1 / math.expm1(-slope)
        return ratio, 1 + ratio
    base = order * slope + (abs(order) < _NEAR_KL)
    if base <= 0:
        return 0.0 if order > 0 else math.nan, 0.0
    if abs(order) < _NEAR_KL:
        return math.exp(max(math.log1p(order * slope) / order, _LEAST_LOG)), 1 / base
    rate = 1 / base
    return rate if order == -1 else rate * rate if order == -0.5 else math.pow(base, 1 / order), rate


def _start(work: Work, remembered: Array, order: float) -> None:
    """The slopes of the remembered multipliers, shifted so that the largest ratio is the remembered one too."""
    (m, n), highest = work.rows.shape, -math.inf
    for j in range(m):
        work.multipliers[j] = remembered[j]
    for i in range(n):
        work.cells[1, i] = 0.0
        for j in range(1, m):
            work.cells[1, i] += remembered[j] * work.rows[j, i]
        highest = max(highest, work.cells[1, i])
    top = _slope(max(remembered[0], 1.0), order)
    for i in range(n):
        work.cells[1, i] = work.cells[1, i] - highest + top


def _descend(work: Work, bounded: Array, order: float) -> bool:
    (m, n), cells, multipliers, moves = work.rows.shape, work.cells, work.multipliers, work.moves
    for _ in range(_STEPS):
        for i in range(n):
            ratio, rate = _response(cells[1, i], order)
            cells[2, i] = cells[0, i] * ratio
            cells[3, i] = cells[2, i] * rate if ratio else _STIFF * cells[0, i]
        for j in range(m):
            total = 0.0
            for i in range(n):
                total += work.rows[j, i] * cells[2, i]
            work.active[j] = not bounded[j] or multipliers[j] > 0 or total < 0
        descent, dropped = 0.0, True
        while dropped:  # a bound whose multiplier would turn negative takes no part
            descent, dropped = _direction(work), False
            for j in range(m):
                if bounded[j] and work.active[j] and multipliers[j] == 0 and moves[1, j] < 0 and not dropped:
                    work.active[j], dropped = False, True
        if not abs(descent) < math.inf:
            return False
        length, settled, stopper = 1.0, True, -1
        for i in range(n):
            mass, gain = cells[2, i], cells[3, i] * cells[4, i]
            small = abs(gain) < _SETTLED * mass or abs(gain) < _NOTHING * cells[0, i]
            settled &= small if mass else cells[1, i] + cells[4, i] < _NOTHING or abs(gain) < _NOTHING**2
            # No cell grows by more than foreseen, so the step descends.
            if gain > 0.01 * mass and not order > 0:
                grown = mass / cells[0, i] * (1 + min(gain / mass, _GROWTH))
                length = min(length, (_slope(grown, order) - cells[1, i]) / cells[4, i])
        if order > 0 and not settled:
            length = _line_search(work, order, descent)
        for j in range(m):
            if bounded[j] and multipliers[j] + length * moves[1, j] < 0:
                length, stopper = -multipliers[j] / moves[1, j], j
        for j in range(m):
            multipliers[j] = 0.0 if j == stopper else multipliers[j] + length * moves[1, j]
            if work.active[j] and work.basic[j] < 0 and moves[0, j] and stopper < 0:
                return False  # the rows contradict one another
        if settled and stopper < 0:
            for i in range(n):
                cells[2, i] = max(cells[2, i] + cells[3, i] * cells[4, i], 0.0) if cells[2, i] else 0.0
            return True
        for i in range(n):
            cells[1, i] += length * cells[4, i]
    return False


def _reduce(work: Work) -> None:
    """Gauss-Jordan on the active rows, with pivots in the most responsive cells."""
    (m, n), reduced, basic = work.rows.shape, work.reduced, work.basic
    for j in range(m):
        basic[j] = -1
        for i in range(n):
            reduced[j, i] = work.rows[j, i] * work.active[j]
        for k in range(m):
            reduced[j, n + k] = work.active[j] and j == k
    for _ in range(m):
        largest, row, cell = 0.0, -1, 0
        for j in range(m):
            for i in range(n if basic[j] < 0 else 0):
                size = reduced[j, i] ** 2 * work.cells[3, i]
                if size > largest:
                    largest, row, cell = size, j, i
        if row < 0:
            return
        basic[row], scale = cell, 1 / reduced[row, cell]
        for i in range(n + m):
            reduced[row, i] *= scale
        for j in range(m):
            factor = reduced[j, cell]
            for i in range(n + m if factor and j != row else 0):
                left = reduced[j, i] - factor * reduced[row, i]
                reduced[j, i] = left if abs(left) > _CANCELLED * abs(reduced[j, i]) else 0.0


def _direction(work: Work) -> float:
    """Fills in Newton's step, and returns the dual's derivative along it."""
    (m, n), reduced, inverse, cells, moves = (
        work.rows.shape,
        work.reduced,
        work.inverse,
        work.cells,
        work.moves,
    )
    _reduce(work)
    for j in range(m):
        moves[1, j] = -reduced[j, n]  # for now, the row's miss
        for i in range(n):
            moves[1, j] += reduced[j, i] * cells[2, i]
        for k in range(j + 1):
            total = 0.0
            for i in range(n):
                total += reduced[j, i] * reduced[k, i] * cells[3, i]
            inverse[j, k] = inverse[k, j] = total
    for j in range(m):  # inverts in place
        scale = 1 / inverse[j, j] if work.basic[j] >= 0 else 0.0
        inverse[j, j] = 1.0
        for k in range(m):
            inverse[j, k] *= scale
        for other in range(m):
            if other != j:
                factor, inverse[other, j] = inverse[other, j], 0.0
                for k in range(m):
                    inverse[other, k] -= factor * inverse[j, k]
    descent = 0.0
    for j in range(m):
        # A row that others cancel, and is missed, can be met only by letting go of a bound.
        moves[0, j] = -moves[1, j] / _NOTHING if work.basic[j] < 0 else 0.0
        for k in range(m):
            moves[0, j] -= inverse[j, k] * moves[1, k]
        descent += moves[0, j] * moves[1, j] * (work.basic[j] >= 0)
    for i in range(n + m):
        total = 0.0
        for j in range(m):
            total += moves[0, j] * reduced[j, i]
        if i < n:
            cells[4, i] = total
        else:
            moves[1, i - n] = total
    return descent


def _line_search(work: Work, order: float, descent: float) -> float:
    """A length at which the dual is about level. Cells that empty or fill bend it too sharply to trust the step."""
    cells, short, long, length = work.cells, 0.0, 1.0, 1.0
    for _ in range(_STEPS):
        rise = descent
        for i in range(cells.shape[1]):
            mass = cells[0, i] * _response(cells[1, i] + length * cells[4, i], order)[0]
            rise += cells[4, i] * (mass - cells[2, i])
        if abs(rise) < -0.3 * descent or (rise < 0 and length == 1):
            break
        short, long = (length, long) if rise < 0 else (short, length)
        length = (short + long) / 2 if short else long / 8
    return length


def _report(work: Work, found: Array, point: int) -> None:
    (m, n), reduced, cells = work.rows.shape, work.reduced, work.cells
    by_rows, by_slopes = n + m - 1, n + m - 1 + n * m
    for j in range(1, m):
        found[n + j - 1, point] = work.multipliers[j]
    for i in range(n):
        found[i, point], shares = cells[2, i] / cells[0, i], work.moves[0]
        for j in range(m):  # the cell's share in making up for a drift in each reduced row
            shares[j] = 0.0
            for k in range(m):
                shares[j] += cells[3, i] * reduced[k, i] * work.inverse[k, j]
        for column in range(n + m):
            total = 0.0
            for j in range(m):
                total += shares[j] * reduced[j, column]
            if column < n:
                found[by_slopes + i * n + column, point] = ((i == column) - total) * cells[3, column]
            else:
                found[by_rows + i * m + column - n, point] = total
        # For a basic cell that difference cancels. A drift along a row moves nothing, which gives it instead.
        for j in range(m):
            total = 0.0
            for column in range(n if work.basic[j] >= 0 else 0):
                if column != work.basic[j] and reduced[j, column]:
                    total -= found[by_slopes + i * n + column, point] * reduced[j, column]
            if work.basic[j] >= 0:
                found[by_slopes + i * n + work.basic[j], point] = total
