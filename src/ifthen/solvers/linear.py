"""Linear algebra on a batch of small problems. The batch is the last axis, so every loop over it is long.

`rows` has the shape (constraints, cells, batch).
"""

import numpy as np

from ifthen.arithmetic import Array, arithmetic_of, epsilon_of
from ifthen.compiled import kernels
from ifthen.solvers import linear_kernels
from ifthen.tolerances import NO_PIVOT, ROUNDING, SMALL_PIVOT

# Under KL, a whole Newton step descends if it changes the log odds of any two worlds by x at most, where
# exp(x) < 1 + x + x^2.
SURE_DESCENT = 1.5

_BLOCK = 4096  # cells whose rows stay in the cache while BLAS works on them
_SMALL = 64  # unknowns, up to which a kernel is quicker than LAPACK


def _for_blas(rows: Array) -> bool:
    return rows.shape[2] == 1 and rows.dtype != object


def expectations(rows: Array, weights: Array) -> Array:
    """Each row's weighted sum over the cells: (constraints, batch)."""
    return np.asarray(rows[..., 0] @ weights if _for_blas(rows) else np.einsum("mnb,nb->mb", rows, weights))


def combination(rows: Array, multipliers: Array) -> Array:
    """The rows' weighted sum in each cell: (cells, batch)."""
    if _for_blas(rows):
        return np.asarray(rows[..., 0].T @ multipliers)
    return np.asarray(np.einsum("mnb,mb->nb", rows, multipliers))


def gram(rows: Array, weights: Array) -> Array:
    """The weighted inner products of the rows: (constraints, constraints, batch)."""
    if not _for_blas(rows):
        return np.asarray(np.einsum("inb,jnb->ijb", rows * weights, rows))
    if rows.size < _BLOCK:
        return np.asarray((rows[..., 0] * weights[:, 0]) @ rows[..., 0].T)[..., None]
    roots, total = np.sqrt(weights[:, 0]), np.zeros((len(rows), len(rows)))
    for start in range(0, len(roots), _BLOCK):
        block = rows[:, start : start + _BLOCK, 0] * roots[start : start + _BLOCK]
        total += block @ block.T
    return total[..., None]


def magnitudes(rows: Array, weights: Array, multipliers: Array) -> tuple[Array, Array]:
    """`expectations` and `combination` over absolute values: the scales of their rounding errors."""
    multipliers = np.abs(multipliers)
    by_row, by_cell = np.zeros_like(multipliers), np.empty_like(weights)
    for start in range(0, len(weights), _BLOCK):
        cells = slice(start, start + _BLOCK)
        block = np.abs(rows[:, cells])
        by_row += expectations(block, weights[cells])
        by_cell[cells] = combination(block, multipliers)
    return by_row, by_cell


def solve_symmetric(matrix: Array, right: Array, free: Array | None = None) -> tuple[Array, Array]:
    """Solve positive semidefinite systems in the `free` unknowns, leaving the others 0.

    Also returns each pivot as a share of its diagonal entry, which is near 0 for a row that depends on those
    before it. Such a pivot is raised to just above rounding. Then a repeated constraint gets no step to speak
    of, and a contradictory one a long step along the contradiction.
    """
    if _for_blas(matrix) and (found := _by_cholesky(matrix[..., 0], right, free)):
        return found
    arithmetic, size = arithmetic_of(matrix), len(matrix)
    one, floor = arithmetic.array(1), arithmetic.array(1000 * epsilon_of(matrix))
    if free is not None and size > 16 and not (used := np.asarray(free.any(axis=1))).all():
        solution, shares = 0 * right, 0 * right + one
        solution[used], shares[used] = solve_symmetric(matrix[np.ix_(used, used)], right[used], free[used])
        return solution, shares
    work = np.concatenate([matrix, right[:, None]], axis=1)
    if free is not None:
        work[:, :size] *= free
        work *= free[:, None]
    on_diagonal = np.arange(size)
    diagonal = work[on_diagonal, on_diagonal]
    if not diagonal.all():
        work[:, size] = np.where(diagonal == 0, 0 * one, work[:, size])
        work[on_diagonal, on_diagonal] = diagonal = np.where(diagonal == 0, one, diagonal)
    pivots, solution = diagonal * floor, np.empty_like(diagonal)
    for j in range(size):  # Gaussian elimination, one row at a time
        if j:
            work[j, j:] -= combination(work[:j, j:], work[:j, j] / pivots[:j])
        pivots[j] = arithmetic.maximum(work[j, j], pivots[j])
    for j in reversed(range(size)):
        solution[j] = work[j, size] / pivots[j]
        if j:
            work[:j, size] -= work[:j, j] * solution[j]
    return solution, pivots / diagonal


def _by_cholesky(matrix: Array, right: Array, free: Array | None) -> tuple[Array, Array] | None:
    """`solve_symmetric` for one system by compiled code, which is many times quicker, unless a pivot is small."""
    if len(matrix) <= _SMALL:
        solution, pivots = np.empty(right.shape), np.empty(right.shape)
        chosen = np.ones(len(matrix), dtype=bool) if free is None else free.ravel()
        matrix, right = np.ascontiguousarray(matrix), np.ascontiguousarray(right)
        cholesky = kernels(linear_kernels, len(matrix) ** 3 / 6).cholesky
        return (solution, pivots) if cholesky(matrix, right, chosen, NO_PIVOT, solution, pivots) else None
    used = slice(None) if free is None or free.all() else np.flatnonzero(free)
    matrix = matrix[used][:, used]
    try:
        shares = np.linalg.cholesky(matrix).diagonal() ** 2 / matrix.diagonal()
    except np.linalg.LinAlgError:
        return None
    if not shares.min(initial=1) > NO_PIVOT:
        return None
    solution, pivots, roots = np.zeros(right.shape), np.ones(right.shape), np.sqrt(matrix.diagonal())[:, None]
    solution[used] = np.linalg.solve(matrix / roots / roots.T, right[used] / roots) / roots
    pivots[used, 0] = shares
    return solution, pivots


def _solve_regular(matrix: Array, right: Array, free: Array | None) -> tuple[Array, Array]:
    if len(matrix) <= _SMALL and (found := _by_cholesky(matrix[..., 0], right, free)):
        return found
    if free is None:
        return np.linalg.solve(matrix[..., 0], right), right
    used, solution = np.flatnonzero(free), np.zeros(right.shape)
    solution[used] = np.linalg.solve(matrix[used[:, None], used, 0], right[used])
    return solution, right


def flat_directions(covariances: Array, below: float) -> Array:
    """The eigenvectors, as columns, of the eigenvalues below a bound."""
    eigenvalues, vectors = np.linalg.eigh(covariances)
    return np.asarray(vectors[:, eigenvalues < below])


def well_conditioned(pivots: Array, rows: Array, masses: Array, active: Array) -> Array:
    """Whether every small pivot comes from a repeated constraint, and none from cells that are vanishing."""
    small = pivots < SMALL_PIVOT
    healthy = ~small.any(axis=0)
    if not healthy.all():
        unweighted = gram(rows, (masses > 0).astype(float))
        _, plain = solve_symmetric(unweighted, np.zeros_like(pivots), active | small)
        healthy |= (~small | (plain < NO_PIVOT)).all(axis=0)
    return np.asarray(healthy)


def faint(rows: Array) -> Array:
    """Which entries are all but 0, as those of a target near 0 or 1 are."""
    return np.asarray((rows != 0) & (np.abs(rows) < SMALL_PIVOT))


def nearly_repeat(rows: Array) -> Array:
    """Whether the rows differ from dependent ones by more than rounding, and by less than pivots can show."""
    sizes = np.linalg.norm(rows, axis=1, keepdims=True)
    values = np.linalg.svdvals(np.moveaxis(rows / np.where(sizes > 0, sizes, 1), 2, 0))
    return np.asarray(((values > ROUNDING) & (values < 10 * NO_PIVOT**0.5)).any(axis=1))


def bounded_step(
    hessian: Array, gradient: Array, multipliers: Array, inequality: Array, pivots: bool = True
) -> tuple[Array, Array]:
    """The Newton step that leaves the inequalities' multipliers nonnegative, and the pivots behind it.

    An active-set method on the quadratic model, which is cheap beside a pass over the cells. One problem whose
    Hessian is known to be regular and well scaled can do without the `pivots`.
    """
    solve = solve_symmetric if pivots else _solve_regular
    if not np.count_nonzero(inequality):
        return solve(hessian, -gradient, None)
    bounded = inequality[:, None]
    step = 0 * gradient
    free = ~bounded | (multipliers > 0) | (gradient < 0)
    model_gradient, noise = gradient, arithmetic_of(gradient).array(100 * epsilon_of(gradient))
    for turn in range(10 + 4 * len(hessian)):
        move, last = solve(hessian, -model_gradient, free)
        room = multipliers + step
        blocked = bounded & (room + move < 0)
        shares = np.where(blocked, room / np.where(blocked, -move, -1), 1)
        share = shares.min(axis=0)
        # Changing many at once is quick, but only one at a time is sure not to cycle.
        bold = turn < len(hessian) // 8
        free = free & ~(blocked if bold else blocked & (shares <= share))
        step = np.where(free, step + share * move, -multipliers)
        model_gradient = gradient + np.einsum("ijb,jb->ib", hessian, step)
        scale = np.einsum("ijb,jb->ib", np.abs(hessian), np.abs(step))
        wanted = ~free & (model_gradient < -noise * scale) & ~blocked.any(axis=0)
        if not (blocked.any() or wanted.any()):
            break
        free = free | (wanted if bold else wanted & (wanted.cumsum(axis=0) == 1))
    return step, last
