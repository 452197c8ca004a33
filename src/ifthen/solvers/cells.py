"""The projection of masses that are given as arrays, for a batch of problems of one shape."""

from dataclasses import replace

import numpy as np

from ifthen.arithmetic import Array, arithmetic_of, quietly
from ifthen.solvers.divergences import Divergence
from ifthen.solvers.dual import Solution
from ifthen.solvers.duals.cells import CellDual
from ifthen.solvers.duals.sampled import SampledDual
from ifthen.solvers.duals.signs import all_forced
from ifthen.solvers.project import project, project_carefully
from ifthen.status import Status

_GUESSES = 10  # patterns of forced zeros that are tried on the rest of a batch


def cell_dual(prior: Array, rows: Array, inequality: Array, divergence: Divergence) -> CellDual:
    """`rows` is (1 + constraints, cells, batch), and its first row is overwritten with a_0."""
    rows[0] = arithmetic_of(prior).array(1)
    return CellDual(prior, rows, np.concatenate([[False], inequality]), divergence)


def solve(
    prior: Array, rows: Array, inequality: Array, divergence: Divergence, careful: bool = True
) -> Solution:
    """Minimise the divergence from `prior` (cells, batch) under rows @ q = 0, or >= 0 for an `inequality`.

    `rows` is as `cell_dual` takes it. Given decimals, the answer is in decimals. Unless `careful`, the hard
    problems are left UNSOLVED.
    """
    return project_cells(cell_dual(prior, rows, inequality, divergence), careful)


def project_cells(dual: CellDual, careful: bool = True) -> Solution:
    """`project`, with two short cuts: a sample's Hessian for very many cells, and zeros shared across a batch."""
    if SampledDual.suits(dual) and (solution := project(SampledDual(**vars(dual)), careful=False)).solved:
        return solution
    solution, guesses = project(dual, careful=False), _GUESSES
    if solution.solved or not careful:
        return solution
    for member in np.flatnonzero(solution.status == Status.UNSOLVED).tolist():
        if solution.status[member] != Status.UNSOLVED:
            continue
        one = slice(member, member + 1)
        solution.store(one, found := project_carefully(dual.select(one)))
        if guesses and found.solved and found.forcing.any() and dual.has_floats:
            guesses -= 1
            _share_zeros(dual, solution, member)
    return solution


def _share_zeros(dual: CellDual, solution: Solution, known: int) -> None:
    """Solve, the quick way, the unsolved members that provably have the forced zeros of a `known` one."""
    members = np.flatnonzero(solution.status == Status.UNSOLVED)
    if len(members) < 2:
        return
    with quietly():
        alive = dual.select(slice(known, known + 1)).plain_support().worlds[:, 0]
        zeros, part = alive & (solution.masses[:, known] == 0), dual.select(members)
        proved = all_forced(zeros, part.rows[1:] * part.plain_support().worlds, dual.inequality[1:])
    if zeros.any() and np.count_nonzero(proved) > 1:
        part = part.select(proved)
        found = project(replace(part, prior=part.prior * ~zeros[:, None]), careful=False)
        found.forcing |= solution.forcing[:, known, None]
        solution.store(members[proved], found)
