"""One stage on any prior, under any divergence, by way of its cells."""

import math
from functools import partial
from itertools import pairwise

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.stage import StageValues
from ifthen.engine.conflicts import explain_on_cells
from ifthen.engine.revision import Later, Revision, stage_notes, unsolved
from ifthen.solvers.cells import Solution, solve
from ifthen.solvers.divergences import Divergence
from ifthen.status import Status
from ifthen.worlds.beliefs import Beliefs, Worlds
from ifthen.worlds.cells import Cells


def revise(beliefs: Beliefs, numbers: StageValues, divergence: Divergence, source: str) -> Revision:
    """`source` names the starting beliefs in messages, as in "the prior"."""
    stage = numbers.stage
    worlds = beliefs.worlds(stage.features)
    cells = Cells(worlds, stage.features)
    prior = cells.totals(beliefs.masses(worlds)[..., None])
    weighted, rows = numbers.weighted(cells, prior), numbers.rows(cells)
    solution = solve(
        weighted, rows, stage.inequality, divergence, exact=lambda: numbers.precise().rows(cells)
    )
    return concluded(beliefs, numbers, divergence, source, worlds, cells, prior, solution)


def concluded(
    beliefs: Beliefs,
    numbers: StageValues,
    divergence: Divergence,
    source: str,
    worlds: Worlds,
    cells: Cells,
    prior: Array,
    solution: Solution,
) -> Revision:
    """The revision that a solution on the cells gives, or the error that explains why there is none."""
    if solution.status[0] == Status.UNSOLVED:
        raise unsolved(solution.residual[0])
    lost = numbers.lost_antecedents(cells, solution.masses)
    if solution.status[0] == Status.CONFLICT or not all(numbers.certain(index)[0] for index in lost):
        raise explain_on_cells(beliefs, numbers, cells, prior[:, 0], source, divergence, lost)
    before, after = prior[:, 0], solution.masses[:, 0]
    ratio = after / before
    ratio[before == 0] = 1
    if 1 - 1e-14 < ratio.min() <= ratio.max() < 1 + 1e-14:  # what was learned already held
        after = before
    else:
        beliefs = beliefs.reweighted(worlds, cells.spread(ratio))
    ruled_out = bool(((after == 0) & (before > 0)).any())
    return Revision(
        beliefs,
        partial(divergence.between, before, after),
        float(solution.residual[0]),
        Later(partial(_pulls, numbers, cells, solution, before > 0)),
        stage_notes(numbers.stage, lost, ruled_out, divergence),
    )


def _pulls(numbers: StageValues, cells: Cells, solution: Solution, possible: Array) -> tuple[float, ...]:
    rows, left, pulls = numbers.rows(cells), solution.masses[:, 0] > 0, []
    ends = np.searchsorted(numbers.stage.owners, np.arange(len(numbers.stage.statements) + 1))
    for index, (first, last) in enumerate(pairwise(ends)):
        if index in numbers.likelihoods:
            slopes = np.log(numbers.likelihood(cells, index)[possible, 0])
        else:
            slopes = (solution.multipliers[first:last, 0] @ rows[1 + first : 1 + last, :, 0])[left]
        certain = any(numbers.excludes(cells, constraint, possible) for constraint in range(first, last))
        pulls.append(math.inf if certain else float(np.ptp(slopes)))
    return tuple(pulls)
