"""Rows that hold exactly, with the two things that a closed set of beliefs cannot say for itself.

A conditional needs its antecedent to stay possible, and a strict comparison needs room to hold strictly.
"""

import numpy as np

from ifthen.arithmetic import FLOAT, Array, arithmetic_of
from ifthen.engine.backends.base import Backend, Projection
from ifthen.engine.blocks import Block, Position, located
from ifthen.solvers.divergences import KL
from ifthen.status import Status
from ifthen.tolerances import STRICT_ROOM, TOLERANCE


def solve_exactly(backend: Backend, careful: bool = True) -> Projection:
    """The closest beliefs in which every statement holds, and CONFLICT for a member that has none."""
    projection = backend.solve(careful)
    status = projection.solution.status
    for where in needed_but_lost(projection).values():
        status[where] = Status.CONFLICT
    if any(block.strict for block in backend.learning.blocks) and (solved := status == Status.SOLVED).any():
        status[solved] = _strictness(projection, careful)[solved]
    return projection


def needed_but_lost(projection: Projection) -> dict[Block, Array]:
    """For each block that is no certainty and has lost its condition somewhere in the batch, where that is."""
    found = {block: where & ~block.certain for block, where in projection.lost.items()}
    return {block: where for block, where in found.items() if where.any()}


def _strictness(projection: Projection, careful: bool) -> Array:
    """The status of the problem in which each strict row that is tight must hold with a little room."""
    backend = projection.backend
    if backend.divergence.kink is not None:  # its zeros need not be forced, while those under KL are
        projection = (backend := backend.on(backend.learning, KL)).solve(careful)
    status = projection.solution.status.copy()
    tight: dict[Block, tuple[Array, Array]] = {}
    for block in (block for block in backend.learning.blocks if block.strict):
        places, masses = backend.places(block), projection.backend.masses(projection.solution, block)
        terms = block.rows(places)[0] * masses
        total, scale = FLOAT.array(terms.sum(axis=0)), FLOAT.array(np.abs(terms).sum(axis=0))
        status[scale == 0] = Status.CONFLICT
        if (where := (total <= TOLERANCE * scale) & (scale > 0)).any():
            mass = located(*projection.totals(block), block.is_probability)[1]
            tight[block] = where, scale / FLOAT.array(mass)
    for room in STRICT_ROOM if tight else ():
        blocks = (
            _tightened(block, room, *tight[block]) if block in tight else block
            for block in backend.learning.blocks
        )
        trial = backend.on(backend.learning.having(blocks), KL).solve(careful and room == STRICT_ROOM[-1])
        found = trial.solution.status
        for where in needed_but_lost(trial).values():
            found[where] = Status.CONFLICT
        if not found[status == Status.SOLVED].any():
            return status
    return np.where(status == Status.SOLVED, found, status) if tight else status


def _tightened(block: Block, room: float, where: Array, scale: Array) -> Block:
    value, rest = block.target
    shift = arithmetic_of(value).array(np.where(where, block.sign * room * scale, 0))
    return block.aimed(Position(value + shift, rest - shift * int(block.is_probability)))
