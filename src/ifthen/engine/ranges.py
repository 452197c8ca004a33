"""The least and greatest value of a quantity, over all beliefs that meet some rows and keep the prior's zeros."""

from dataclasses import replace

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Constraint
from ifthen.compiler.expressions import ONE, Term
from ifthen.engine.backends.base import Backend
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.blocks import Scalar, Shares
from ifthen.engine.learning import Learning
from ifthen.errors import LimitError
from ifthen.solvers import programs
from ifthen.solvers.support import extremes

MOST_ROWS = 160  # for the simplex method, whose basis is kept in decimals


def watching(learning: Learning, term: Term) -> Learning:
    """With two more rows, which ask for nothing: those whose expectations the term is the quotient of."""
    scope = learning.values.scope
    rows = (
        Scalar(-1, -1, Constraint(((feature, ONE),), False), scope.each([ONE]), scope)
        for feature in term.features
    )
    return learning.having((*learning.blocks, *rows))


def ends(backend: Backend) -> Array:
    """(2, batch), for a back end that is `watching` a term; NaN where it has no value in any such beliefs."""
    backend = backend.listed() or backend
    if isinstance(backend, OnCells):
        if backend.bounds or backend.is_sparse or backend.learning.size > MOST_ROWS:
            return _by_highs(backend)
        return programs.batch_extremes(backend.dual())
    if backend.learning.size > MOST_ROWS:
        raise LimitError(f"A range on a network takes {MOST_ROWS} constraints at most.")
    return np.array(extremes(backend.dual()) or (np.nan, np.nan))[:, None]


def _by_highs(backend: OnCells) -> Array:
    places, blocks = backend.cells.worlds, backend.learning.blocks
    scalars = [block for block in blocks if not isinstance(block, Shares)]
    rows = np.concatenate([block.rows(places)[..., 0] for block in scalars])
    margins = [
        (b.levels(places), b.target.value.reshape(-1, b.width)) for b in blocks if isinstance(b, Shares)
    ]
    alive = replace(backend, bounds=None).weighted[:, 0] > 0
    least, most = (bound[:, 0] for bound in backend.bounds) if backend.bounds else (0.0 * alive, 1.0 * alive)
    inequality = np.array([block.inequality for block in scalars[:-2]], dtype=bool)
    found = programs.bounded_extremes(least, most * alive, rows[:-2], inequality, margins, rows[-2], rows[-1])
    return np.array(found or (np.nan, np.nan))[:, None]
