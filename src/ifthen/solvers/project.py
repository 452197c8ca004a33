"""The projection of a prior onto linear constraints, with the one check that every answer must pass.

The whole batch first takes the quick way, Newton's method in float64. Its answer stands if it passes the check
at a well-conditioned interior point, which proves that no zeros were forced. What is left takes the careful
way, one problem at a time: a linear program finds the forced zeros or the conflict, and Newton's method runs on
the worlds that remain, in decimals if float64 will not do.
"""

from functools import cache, partial

import numpy as np

from ifthen.arithmetic import Array, more_digits, quietly
from ifthen.solvers import newton
from ifthen.solvers.check import checked
from ifthen.solvers.dual import Dual, Iterate, Solution, Support
from ifthen.solvers.support import find_support
from ifthen.status import Status
from ifthen.tolerances import AIM, LAST_BITS, NEGLIGIBLE, ROUNDING, SURE, TOLERANCE

ITERATIONS = 3000  # enough to shrink a probability to 1e-300


def project(dual: Dual, careful: bool = True) -> Solution:
    """The closest beliefs, or CONFLICT, for each member. Unless `careful`, hard ones are left UNSOLVED."""
    with quietly():
        solution = _on_support(dual, dual.plain_support(), final=False) if dual.has_floats else dual.blank()
        solution = _stated(dual, solution)
    for member in np.flatnonzero(solution.status == Status.UNSOLVED) if careful else ():
        one = slice(member, member + 1)
        solution.store(one, project_carefully(dual.select(one)))
    return solution


def project_carefully(dual: Dual) -> Solution:
    """The careful way alone, for a batch of one."""
    with quietly():
        return _stated(dual, _carefully(dual))


def project_on(dual: Dual, support: Support) -> Solution:
    """The last resort alone, for a problem whose support is known."""
    with quietly():
        return _stated(dual, _on_support(dual, support, final=True))


def _stated(dual: Dual, solution: Solution) -> Solution:
    solution.multipliers, solution.forcing = (
        solution.multipliers[dual.first :],
        solution.forcing[dual.first :],
    )
    if not solution.solved:
        solution.masses[:, solution.status != Status.SOLVED] = solution.masses.dtype.type(np.nan)
    return solution


def _carefully(dual: Dual) -> Solution:
    rough = find_support(dual.in_floats())
    if (exact := dual.in_decimals()) is None:
        return _on_support(dual, rough, final=True)
    # A row that floats take to be implied, or to be tight, may have a little room after all.
    intact = rough.kept.all() and (rough.inequality == dual.inequality).all()
    whole = intact and rough.possible[0] and not rough.forcing.any()
    if whole and (solution := _in_floats(dual, rough)).solved:
        return solution
    fine = find_support(exact)
    if (fine.possible[0] or dual.has_faint_entries) and not exact.has_printed_floats:  # every digit is meant
        solution = _in_floats(dual, fine)
        return solution if solution.solved else _on_support(exact, fine, final=True)
    return _within_rounding(dual, exact, rough, fine)


def _in_floats(dual: Dual, support: Support) -> Solution:
    return _on_support(dual, support, final=False) if dual.has_floats else dual.blank()


def _within_rounding(dual: Dual, exact: Dual, rough: Support, fine: Support) -> Solution:
    """The answer on the `rough` support, which forgives last digits, unless the `fine` one shows that they matter."""
    finer = cache(partial(_on_support, exact, fine, final=True))
    gained = fine.worlds & ~rough.worlds
    if (
        gained.any()
        and finer().solved
        and (finer().masses[gained].max() > NEGLIGIBLE or _meant(exact, gained))
    ):
        return finer()
    if (solution := _in_floats(dual, rough)).settled:
        return solution
    solution = _on_support(exact, rough, final=True)
    if solution.settled and not (solution.solved and solution.residual[0] > ROUNDING):
        return solution
    # A difference between two rows was taken for rounding, and is not.
    if not solution.solved or (finer().settled and solution.residual[0] > SURE):
        return finer()
    return finer() if finer().solved and (fine.worlds >= rough.worlds).all() else solution


def _meant(exact: Dual, worlds: Array) -> bool:
    """Whether rows without printed floats are enough to leave these worlds all but empty."""
    rows = np.arange(len(exact.inequality) - exact.first)
    rows = rows[[not exact.only(row).has_printed_floats for row in rows[:, None]]]
    return bool(len(rows)) and not (find_support(exact.only(rows).in_floats()).worlds & worlds).any()


def _on_support(dual: Dual, support: Support, final: bool) -> Solution:
    """Solve on the support. Unless this is the `final` try, the answer must also be beyond doubt."""
    support = dual.pruned(support)
    inner = dual.within(support) if support.possible.any() else None
    if inner is dual and not support.forcing.any():
        return _persist(dual, final)
    whole = dual.blank()
    whole.forcing |= support.forcing
    whole.status[~support.possible] = Status.CONFLICT
    if inner is None:
        return whole
    part = _persist(inner, final)
    members = slice(None) if support.possible.all() else support.possible
    whole.residual[members], whole.status[members] = part.residual, part.status
    whole.multipliers[np.ix_(support.kept, support.possible)] = part.multipliers
    dual.widened(support, part, whole)  # which also measures the rows that were set aside as implied
    missed = (whole.residual > part.residual.max()) & (whole.residual > (TOLERANCE if final else ROUNDING))
    whole.status[missed & (whole.status == Status.SOLVED)] = Status.UNSOLVED
    return whole


def _persist(dual: Dual, final: bool) -> Solution:
    solution = _attempt(dual, final, ITERATIONS)
    if dual.has_floats or not dual.may_need_more_digits:
        return solution
    with more_digits():
        return _attempt(dual, final, ITERATIONS // 8)


def _attempt(dual: Dual, final: bool, most_iterations: int) -> Solution:
    state = dual.start()
    if dual.starts_solved and not final:
        state.converged[:] = True
        solution, _ = checked(dual, state, final)
        if solution.solved and solution.residual.max() <= LAST_BITS:
            return solution
    if not dual.is_plain:  # with only certainties the start is conditioning, under every divergence
        iterations = dual.final_iterations if final else dual.quick_iterations
        newton.minimise(dual, min(iterations, most_iterations), state, dual.final_aim * final)
    solution, point = checked(dual, state, final)
    # Where a pivot is lost in rounding, steps are short, and look converged while they still mend the miss.
    before = np.inf
    while final and not dual.aim and state.converged.all() and AIM < solution.residual.max() < 0.99 * before:
        before = solution.residual.max()
        solution, point = checked(dual, newton.minimise(dual, dual.quick_iterations, state), final)
    dual.failed = None if solution.solved else state
    if len(solution.status) == 1 and solution.solved and (repeats := dual.redundancies(state, point)):
        solution.multipliers = _shared_evenly(state, dual.inequality, *repeats)
    return solution


def _shared_evenly(state: Iterate, inequality: Array, idle: Array, deviations: Array) -> Array:
    """Of the multipliers that give the same slopes, the least. So rows that repeat each other pull alike."""
    own = state.multipliers[:, 0]
    shift = np.linalg.lstsq(idle * deviations[:, None], own * deviations, rcond=None)[0]
    least = own - idle @ shift
    least[np.abs(least) <= TOLERANCE * np.abs(idle) @ np.abs(shift)] = 0
    return state.multipliers if (least[inequality] < 0).any() else least[:, None]
