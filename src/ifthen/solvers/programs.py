"""Two short cuts for `support.extremes`: a whole batch by a few bases, and very large programs by HiGHS."""

from typing import Any

import numpy as np

from ifthen.arithmetic import Array, quietly
from ifthen.errors import LimitError
from ifthen.solvers.duals.cells import CellDual
from ifthen.solvers.linear import faint
from ifthen.solvers.simplex import with_slacks
from ifthen.solvers.support import extremes
from ifthen.tolerances import AIM, AMPLIFIED, SMALL_PIVOT, TOLERANCE

_FRUITLESS = 8  # bases that served hardly any member, after which the rest are solved one by one
_PIVOTS = 20  # for each row, in either phase
_FAINT = 1e-8  # of the mean cell's mass: a divisor that HiGHS cannot tell from 0
_SECONDS = 20  # for one program


def batch_extremes(dual: CellDual) -> Array:
    """`extremes` for each member: (2, batch), with NaN for none.

    One member's optimal basis is optimal over a whole region of the batch, which one pass can verify. A member
    for which floats find no basis that passes goes to `extremes`.
    """
    with quietly():
        stated = CellDual(dual.prior, dual.rows[:-2], dual.inequality[:-2], dual.divergence)
        alive = stated.plain_support().worlds
        rows = np.moveaxis(dual.rows[1:] * alive, 2, 0)
        slacks = with_slacks(np.empty((rows.shape[1], 0)), np.append(dual.inequality[1:-2], [False, False]))
        columns = np.concatenate([rows, np.tile(slacks, (len(rows), 1, 1))], axis=2)
        matrices, costs = np.delete(columns, -2, axis=1), columns[:, -2]
        found = np.array([_least(matrices, costs), 0.0 - _least(matrices, -costs)])
    for member in np.flatnonzero(np.isnan(found).any(axis=0) & np.isfinite(costs).all(axis=1)):
        found[:, member] = _careful_extremes(dual.select(slice(member, member + 1))) or np.nan
    return found


def _careful_extremes(dual: CellDual) -> tuple[float, float] | None:
    """Rounding can empty or shift a very thin set, so a doubtful range is found again from the exact numbers."""
    rough = extremes(dual)
    doubtful = not rough or dual.has_faint_entries
    if not (doubtful and (exact := dual.in_decimals()) and (fine := extremes(exact))):
        return rough
    # A range that shrinks by much has taken the last digits of rounded targets for a statement of their own.
    lost = max(fine[0] - rough[0], rough[1] - fine[1]) if rough else 0
    return rough if lost > SMALL_PIVOT * max(1, *map(abs, fine)) else fine


def _least(matrices: Array, costs: Array) -> Array:
    """For each member, the least costs @ x with matrix @ x = (0, ..., 0, 1) and x >= 0; NaN where unsure."""
    found, right = np.full(len(costs), np.nan), 1.0 * (np.arange(matrices.shape[1]) == matrices.shape[1] - 1)
    waiting, fruitless = np.flatnonzero(np.isfinite(matrices).all(axis=(1, 2))), 0
    while len(waiting) and fruitless < _FRUITLESS:
        known = waiting[int(len(waiting) * (0.382 + 0.618 * fruitless) % len(waiting))]
        values = _at_basis(
            matrices[waiting], costs[waiting], right, *_guessed_basis(matrices[known], costs[known])
        )
        found[waiting], fruitless = values, fruitless + int(np.count_nonzero(values == values) < 2)
        waiting = waiting[np.isnan(values) & (waiting != known)]
    return found


def _guessed_basis(matrix: Array, costs: Array) -> tuple[Array, Array]:
    """The independent rows and an optimal basis, by a tableau in floats. It may be wrong, and is verified."""
    count, width = matrix.shape
    sizes = np.abs(matrix).max(axis=1, keepdims=True)
    tableau = np.zeros((count + 2, width + 1))
    tableau[:count, :-1], tableau[count - 1, -1] = matrix / np.where(sizes > 0, sizes, 1), 1
    tableau[count, :-1], tableau[-1] = costs, -tableau[:count].sum(axis=0)  # the costs of either phase
    basis = np.full(count, -1)

    def pivot(row: int, column: int) -> None:
        own = tableau[row] / tableau[row, column]
        tableau[:] -= np.outer(tableau[:, column], own)
        tableau[row], basis[row] = own, column

    for objective in tableau[-1, :-1], tableau[count, :-1]:
        for _ in range(_PIVOTS * count):
            entering = tableau[:count, column := int(objective.argmin())]
            if objective[column] > -AIM / 10 or entering.max() < TOLERANCE:
                break
            room = np.where(entering >= TOLERANCE, (np.abs(tableau[:count, -1]) + AIM) / entering, np.inf)
            pivot(int(room.argmin()), column)
        for row in np.flatnonzero(basis < 0).tolist():
            if abs(tableau[row, column := int(np.abs(tableau[row, :-1]).argmax())]) >= TOLERANCE:
                pivot(row, column)
    return basis >= 0, basis[basis >= 0]


def _at_basis(matrices: Array, costs: Array, right: Array, rows: Array, basis: Array) -> Array:
    """The cost at a basis, for the members in which it is feasible, optimal and well conditioned."""
    square = matrices[:, rows][:, :, basis]
    regular = np.abs(np.linalg.det(square)) > 0
    inverse = np.linalg.inv(np.where(regular[:, None, None], square, np.eye(len(basis))))
    amounts, prices = inverse @ right[rows], np.einsum("bi,bij->bj", costs[:, basis], inverse)
    # An amount this near 0 is taken for 0, which is safe only if no entry is nearly as small.
    regular &= ~faint(matrices).any(axis=(1, 2))
    terms = matrices[:, :, basis] * amounts[:, None]
    worth = prices[:, :, None] * matrices[:, rows]
    regular &= (np.abs(inverse) @ np.abs(square)).max(axis=(1, 2), initial=0) < AMPLIFIED / 100
    regular &= (amounts >= -AIM / 1000).all(axis=1)
    regular &= (np.abs(terms.sum(axis=2) - right) <= AIM * np.abs(terms).sum(axis=2) + AIM / 1000).all(axis=1)
    regular &= (costs - worth.sum(axis=1) >= -AIM / 10 * (np.abs(costs) + np.abs(worth).sum(axis=1))).all(
        axis=1
    )
    return np.where(
        regular, (costs[:, basis] * np.where(amounts > AIM / 1000, amounts, 0)).sum(axis=1), np.nan
    )


def bounded_extremes(
    least: Array,
    most: Array,
    rows: Array,
    inequality: Array,
    margins: list[tuple[Array, Array]],
    top: Array,
    bottom: Array,
) -> tuple[float, float] | None:
    """The least and greatest (top @ q) / (bottom @ q) for masses within bounds, good to HiGHS's 1e-9.

    `rows` is (rows, cells), and `margins` is as `Levels.of` takes it. Each program improves on the last quotient
    (Dinkelbach's method). None if there is no solution, or the divisor is always 0.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    # Each group's mass is a further unknown.
    count, groups = len(top), sum(len(shares) for _, shares in margins)
    equalities, first = [sparse.csr_array(np.vstack([np.ones(count), rows[~inequality]]))], 0
    shared = [sparse.csr_array((equalities[0].shape[0], groups))]
    for levels, shares in margins:
        # A group's shares sum to 1 only to rounding. So its greatest is left implied, and that row says instead
        # that the group's cells add up to its mass.
        inside, every, width = np.flatnonzero(levels < shares.size), np.arange(shares.size), shares.shape[1]
        own, implied = levels[inside].astype(np.intp), shares.argmax(axis=1) + every[::width]
        others = own != implied[own // width]
        places = np.append(implied[own // width], own[others]), np.append(inside, inside[others])
        equalities.append(sparse.csr_array((np.ones(len(places[0])), places), (shares.size, count)))
        factors = np.where(np.isin(every, implied), -1, -shares.ravel())
        shared.append(sparse.csr_array((factors, (every, first + every // width)), (shares.size, groups)))
        first += len(shares)
    matrix = sparse.hstack([sparse.vstack(equalities), sparse.vstack(shared)])
    program = {  # masses are scaled to about 1, since the solver's tolerances are absolute
        "A_ub": np.pad(-rows[inequality], ((0, 0), (0, groups))),
        "b_ub": np.zeros(inequality.sum()),
        "A_eq": matrix,
        "b_eq": count * (np.arange(matrix.shape[0]) == 0),
        "bounds": count * np.vstack([np.column_stack([least, most]), np.tile([0, 1], (groups, 1))]),
        "options": {"presolve": bool(margins), "time_limit": _SECONDS, "primal_feasibility_tolerance": 1e-9},
    }

    def solved(costs: Array) -> Any:
        found = linprog(np.pad(costs, (0, groups)), method="highs-ipm", **program)
        if found.status == 2:  # a set without an interior can elude that method
            found = linprog(np.pad(costs, (0, groups)), method="highs-ds", **program)
        if found.status not in (0, 2):  # neither optimal nor infeasible
            raise LimitError(f"The linear program for this range was not solved within {_SECONDS} seconds.")
        return found

    first_guess = most
    # The guess must be one that some masses reach, or the divisor could vanish on the way.
    if not bottom.all():
        found = solved(-bottom)
        first_guess = found.x[:count] * (-found.fun > _FAINT) if found.success else 0 * most
    if not bottom @ first_guess > 0:
        return None
    ends = []
    for sign in (1, -1):
        quotient = float(top @ first_guess / (bottom @ first_guess))
        for attempt in range(50):
            found = solved(sign * (top - quotient * bottom))
            if (
                found.success
                and (attempt or not bottom.all())
                and (found.fun >= -AIM * (np.abs(top) @ found.x[:count]) or bottom @ found.x[:count] < _FAINT)
            ):
                break
            if not (found.success and bottom @ found.x[:count] > 0):
                return None
            quotient = float(top @ found.x[:count] / (bottom @ found.x[:count]))
            if bottom.all():  # the divisor is the sum of the masses, so one program settles it
                break
        ends.append(quotient)
    return ends[0], ends[1]
