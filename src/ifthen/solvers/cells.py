"""The cell solver: the masses closest to a prior that satisfy linear constraints, checked before they leave.

The whole batch first takes the quick way, Newton's method in float64. Its answer stands if it converged to a
well-conditioned interior point, which proves that no zeros were forced. What is left takes the careful way,
one problem at a time: a linear program finds the forced zeros or the conflict, and Newton's method runs on
the remaining cells, in decimals if float64 will not do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ifthen.arithmetic import FLOAT, PRECISE, Array, arithmetic_of, quietly
from ifthen.solvers import newton, tall
from ifthen.solvers.divergences import Divergence
from ifthen.solvers.linear import combination, expectations, magnitudes, well_conditioned
from ifthen.solvers.simplex import ROUNDING
from ifthen.solvers.support import Support, all_forced, find_support, without_ruled_out
from ifthen.status import Status
from ifthen.tolerances import TOLERANCE

ITERATIONS = 3000  # enough to shrink a probability to 1e-300
_QUICK_ITERATIONS = 70
_QUICK_TOLERANCE = 1e-11
_GUESSES = 10  # patterns of forced zeros that are tried on the rest of a batch
_NEGLIGIBLE = 1e-14  # a mass that only the last digit of a target, as in 0.1666666666666667, can have left
_DECIMAL_WORK = 10**6  # operations an iteration, past which decimals would take minutes


@dataclass
class Solution:
    """The last axis of each field is the batch. `masses` is NaN unless the status is SOLVED."""

    masses: Array
    multipliers: Array  # one for each constraint
    residual: Array  # the worst relative error in a constraint or an optimality condition
    status: Array


def solve(
    prior: Array,
    rows: Array,
    inequality: Array,
    divergence: Divergence,
    careful: bool = True,
    exact: Callable[[], Array] | None = None,
) -> Solution:
    """Minimise the divergence from `prior` (cells, batch) under rows @ q = 0, or >= 0 for an `inequality`.

    `rows` is (1 + constraints, cells, batch); its first row is workspace, and all of it may be overwritten.
    Given decimals, the answer is in decimals. Unless `careful`, the hard problems are left UNSOLVED.
    For a batch of one, `exact` may give the rows in decimals, free of the rounding that made them floats.
    """
    inequality = np.concatenate([[False], inequality])
    with quietly():
        alive = without_ruled_out(prior > 0, rows[1:], inequality[1:])
        rows[0] = arithmetic_of(prior).array(1)
        if not alive.all():
            rows *= alive
            prior = prior * alive
            if not divergence.finite_at_zero:
                prior = prior / prior.sum(axis=0)
        possible = np.asarray(alive.any(axis=0))
        if prior.dtype == object:
            solution = _blank(prior, rows)
        else:
            solution = _quickly(prior, rows, inequality, divergence, alive, possible)
        solution.status[~possible] = Status.CONFLICT
        guesses = _GUESSES
        for member in np.flatnonzero(solution.status == Status.UNSOLVED) if careful else ():
            if solution.status[member] != Status.UNSOLVED:
                continue
            one = slice(member, member + 1)
            _store(solution, one, _carefully(prior[:, one], rows[..., one], inequality, divergence, exact))
            zeros = alive[:, member] & (solution.masses[:, member] == 0)
            if guesses and zeros.any() and solution.status[member] == Status.SOLVED and prior.dtype != object:
                guesses -= 1
                _share_zeros(solution, zeros, prior, rows, inequality, divergence)
    if solution.status.any():
        solution.masses[:, solution.status != Status.SOLVED] = arithmetic_of(prior).array(np.nan)[()]
    solution.multipliers = solution.multipliers[1:]
    return solution


def suits_decimals(cells: int, rows: int) -> bool:
    return cells * (rows**2 + 100) <= _DECIMAL_WORK


def _blank(prior: Array, rows: Array) -> Solution:
    batch, zero = prior.shape[1], arithmetic_of(prior).array(0)[()]
    masses, multipliers = np.full(prior.shape, zero), np.full((len(rows), batch), zero)
    return Solution(masses, multipliers, np.zeros(batch), np.full(batch, Status.UNSOLVED, dtype=np.int8))


def _store(whole: Solution, members: Array | slice, part: Solution) -> None:
    for name, values in vars(part).items():
        getattr(whole, name)[..., members] = values


def _widened(part: Solution, cells: Array, kept: Array) -> Solution:
    """A solution on some cells and rows, as one on all of them."""
    whole = _blank(np.empty((len(cells), len(part.status)), dtype=part.masses.dtype), kept)
    whole.masses[cells], whole.multipliers[kept] = part.masses, part.multipliers
    return Solution(whole.masses, whole.multipliers, part.residual, part.status)


def _quickly(
    prior: Array, rows: Array, inequality: Array, divergence: Divergence, alive: Array, possible: Array
) -> Solution:
    if not possible.all():
        solution = _blank(prior, rows)
        if possible.any():
            problems = prior[:, possible], rows[..., possible]
            _store(
                solution,
                possible,
                _quickly(*problems, inequality, divergence, alive[:, possible], possible[possible]),
            )
        return solution
    if alive.all():
        return _attempt(prior, rows, inequality, divergence, _QUICK_ITERATIONS)
    cells, kept = np.asarray(alive.any(axis=1)), np.asarray(rows.any(axis=(1, 2)))
    part = _attempt(prior[cells], rows[np.ix_(kept, cells)], inequality[kept], divergence, _QUICK_ITERATIONS)
    return _widened(part, cells, kept)


def _share_zeros(
    solution: Solution, zeros: Array, prior: Array, rows: Array, inequality: Array, divergence: Divergence
) -> None:
    """Solve, the quick way, the unsolved members that provably have the forced zeros just found in another."""
    members = np.flatnonzero(solution.status == Status.UNSOLVED)
    if len(members) > 1:
        members = members[all_forced(zeros, rows[1:, :, members], inequality[1:])]
    if len(members) > 1:
        part = solve(
            prior[:, members] * ~zeros[:, None], rows[..., members], inequality[1:], divergence, False
        )
        part.multipliers = np.vstack([np.zeros(len(members)), part.multipliers])
        _store(solution, members, part)


def _carefully(
    prior: Array, rows: Array, inequality: Array, divergence: Divergence, exact: Callable[[], Array] | None
) -> Solution:
    alive = prior[:, 0] > 0
    support = find_support(alive, FLOAT.array(rows[1:, :, 0]), inequality[1:])
    if not (divergence.takes_decimals and suits_decimals(int(alive.sum()), len(rows))):
        return _on_support(support, prior, rows, inequality, divergence, ITERATIONS, last_resort=True)
    in_floats = partial(_on_support, support, prior, rows, inequality, divergence, _QUICK_ITERATIONS)
    has_floats, rules_out = prior.dtype != object, (alive & ~support.cells).any()
    if has_floats and not rules_out and (solution := in_floats()).status[0] == Status.SOLVED:
        return solution
    masses, precise = PRECISE.array(prior), exact() if exact else PRECISE.array(rows)
    precise[0] = PRECISE.array(1)
    exact_support = cache(partial(find_support, alive, precise[1:, :, 0], inequality[1:]))

    def in_decimals(chosen: Support) -> Solution:
        return _on_support(chosen, masses, precise, inequality, divergence, ITERATIONS, last_resort=True)

    if rules_out:
        # Rounding may have ruled out a cell that the exact numbers allow, and allow more than rounding's worth.
        if (gained := exact_support().cells & ~support.cells).any():
            solution = in_decimals(exact_support())
            if solution.status[0] == Status.SOLVED and solution.masses[gained].max() > _NEGLIGIBLE:
                return solution
        if has_floats and (solution := in_floats()).status[0] != Status.UNSOLVED:
            return solution
    if (solution := in_decimals(support)).status[0] != Status.UNSOLVED:
        return solution
    return in_decimals(exact_support())  # a difference between two rows was taken for rounding, and is not


def _on_support(
    support: Support,
    prior: Array,
    rows: Array,
    inequality: Array,
    divergence: Divergence,
    iterations: int,
    last_resort: bool = False,
) -> Solution:
    if not support.cells.any():
        solution = _blank(prior, rows)
        solution.status[:] = Status.CONFLICT
        return solution
    cells, kept = support.cells, np.concatenate([[True], support.independent])
    masses = prior[cells] if divergence.finite_at_zero else prior[cells] / prior[cells].sum()
    bounded = np.concatenate([[False], support.inequality])[kept]
    part = _attempt(masses, rows[np.ix_(kept, cells)], bounded, divergence, iterations, last_resort)
    solution = _widened(part, cells, kept)
    # The rows that were set aside as implied must hold as well.
    scale, _ = magnitudes(rows, solution.masses, solution.multipliers)
    solution.residual = np.maximum(
        solution.residual, _violation(rows, solution.masses, scale, inequality[:, None])
    )
    passed = solution.residual[0] <= (TOLERANCE if last_resort else ROUNDING)
    solution.status[:] = Status.SOLVED if passed and part.status[0] == Status.SOLVED else Status.UNSOLVED
    return solution


def _attempt(
    prior: Array,
    rows: Array,
    inequality: Array,
    divergence: Divergence,
    iterations: int,
    last_resort: bool = False,
) -> Solution:
    """Run Newton's method and check its answer. Unless it is the last resort, rounding must be harmless too."""
    if len(rows) == 1:  # only certainties: conditioning, under every divergence
        solution = _blank(prior, rows)
        solution.masses, solution.status[:] = prior / prior.sum(axis=0), Status.SOLVED
        return solution
    if not last_resort and tall.suits(prior) and (found := tall.solve(prior, rows, inequality, divergence)):
        active = ~inequality[:, None] | (found.multipliers > 0)
        if found.residual <= TOLERANCE and well_conditioned(found.pivots, rows, found.masses, active)[0]:
            solved = np.array([Status.SOLVED], dtype=np.int8)
            return Solution(found.masses, found.multipliers, np.array([found.residual]), solved)
    state = newton.minimise(prior, rows, inequality, divergence, min(iterations, ITERATIONS))
    ratio, sensitivity = divergence.response(state.slopes)
    masses = prior * ratio
    row_scale, cell_scale = magnitudes(rows, masses, state.multipliers)
    slack = inequality[:, None] & (state.multipliers == 0)
    residual = np.maximum(
        _violation(rows, masses, row_scale, slack),
        _stationarity(prior, rows, masses, state.multipliers, cell_scale, divergence),
    )
    passed = residual <= (TOLERANCE if last_resort else _QUICK_TOLERANCE)
    if inequality.any():
        passed &= (state.multipliers[inequality] >= 0).all(axis=0)
    if not last_resort:
        passed &= state.converged & ((cell_scale * sensitivity).max(axis=0) < 1e5)
        passed &= well_conditioned(state.pivots, rows, masses, ~slack)
        if suits_decimals(len(prior), len(rows)):
            # A row that seems to repeat others, and is missed by more than rounding, says something of its own.
            passed &= (residual <= ROUNDING) | (state.pivots.min(axis=0) > 1e-6)
    status = np.where(passed, Status.SOLVED, np.where(state.contradictory, Status.CONFLICT, Status.UNSOLVED))
    return Solution(masses, state.multipliers, residual, status.astype(np.int8))


def _violation(rows: Array, masses: Array, scale: Array, slack: Array) -> Array:
    """The worst miss of a constraint, relative to its own terms, so that a rare antecedent counts in full."""
    totals = expectations(rows, masses)
    totals[0] -= 1
    misses = np.where(slack & (totals > 0), 0, np.abs(totals)) if slack.any() else np.abs(totals)
    return (FLOAT.array(misses) / np.maximum(FLOAT.array(scale), 5e-324)).max(axis=0)  # type: ignore[no-any-return]


def _stationarity(
    prior: Array, rows: Array, masses: Array, multipliers: Array, scale: Array, divergence: Divergence
) -> Array:
    """How far f'(Q/P), taken afresh from the masses, is from the multipliers' combination of the rows."""
    wanted = combination(rows, multipliers)
    gaps = FLOAT.array(np.abs(divergence.slope(masses / prior) - wanted) / (1 + scale))
    if (empty := masses < 1e-290).any():
        # An empty cell is optimal if the multipliers, give or take their rounding, would leave it empty too.
        lowered = wanted - arithmetic_of(masses).array(_QUICK_TOLERANCE) * (1 + scale)
        stays_empty = (prior == 0) | (prior * divergence.response(lowered)[0] < 1e-289)
        gaps = np.where(empty, np.where(stays_empty, 0, np.inf), gaps)
    return np.asarray(gaps.max(axis=0))
