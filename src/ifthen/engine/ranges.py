"""The least and greatest value of a quantity, over all beliefs that meet some rows and keep the prior's zeros."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Constraint
from ifthen.compiler.expressions import ONE, Term
from ifthen.engine.backends.base import Backend
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.backends.tree import OnTree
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
    if isinstance(backend, OnTree):
        backend = backend.on(_bearing(backend))
    backend = backend.listed() or backend
    if isinstance(backend, OnCells):
        if backend.bounds or backend.is_sparse or backend.learning.size > MOST_ROWS:
            return _by_highs(backend)
        return programs.batch_extremes(backend.dual())
    if backend.learning.size > MOST_ROWS:
        raise LimitError(f"A range on a network takes {MOST_ROWS} constraints that bear on it, at most.")
    return np.array(extremes(backend.dual()) or (np.nan, np.nan))[:, None]


def _bearing(backend: OnTree) -> Learning:
    """The rows that bear on the watched term, given that all can hold.

    Only statements and the network's zeros tie variables together: any other dependence may be learned away.
    """
    network, learning = backend.network, backend.learning
    ties = [{name, *network.parents[name]} for name, table in network.tables.items() if not table.all()]
    ties += [set(grid.places) for grid, ratio in network.weights if not ratio.all()]
    scopes = {item: set(backend.places(item).places) for item in learning.items}
    tied_to = defaultdict(list)
    for tie in *ties, *scopes.values():
        for name in tie:
            tied_to[name].append(tie)
    reached, waiting = set[str](), scopes[learning.blocks[-2]] | scopes[learning.blocks[-1]]
    while waiting:
        reached |= waiting
        waiting = {other for name in waiting for tie in tied_to[name] for other in tie} - reached
    blocks = tuple(block for block in learning.blocks if scopes[block] <= reached)
    return replace(
        learning, blocks=blocks, evidence=tuple(e for e in learning.evidence if scopes[e] <= reached)
    )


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
