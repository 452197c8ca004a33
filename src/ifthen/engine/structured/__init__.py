"""One stage that is not convex: it keeps the prior's graph, or has statements that are not linear in Q.

`methods` chooses among `own_rows` (a closed form), `linearised` (the convex core on tangents) and `searched`
(the global search over a `families` member). `tails` makes tail means linear first. `failures` says why there
is no answer.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from ifthen import progress
from ifthen.compiler.stage import StageValues
from ifthen.engine import convex
from ifthen.engine.revision import Revision, unsolved
from ifthen.engine.structured import failures, methods, rounded, tails
from ifthen.engine.structured.families import between
from ifthen.engine.structured.request import NothingFound, Request, Unattained
from ifthen.errors import Conflict, InputError
from ifthen.priors.network import Network
from ifthen.solvers.divergences import KL, Divergence
from ifthen.solvers.dual import Ridge
from ifthen.worlds.beliefs import Beliefs

__all__ = ["between", "revise"]

_CLEARANCE = 1e-7  # by which one side of a strict comparison must be able to exceed the other: 100 tolerances


def revise(
    beliefs: Beliefs,
    numbers: StageValues,
    divergence: Divergence,
    keep_structure: bool,
    source: str,
    free_tables: frozenset[str] | None = None,
    stage: int = 0,
    ridge: Ridge | None = None,
    start: Revision | None = None,
    explain: bool = True,
    ridge_masses: Sequence[float] = (),
) -> Revision:
    """The closest beliefs that were found. Their `multipliers` end with one for each Nonlinear of the stage.

    `source` names `beliefs` in messages, as in "the prior". Only the `free_tables` change, if any are named.
    Notes name the `stage` unless it is 0. The `ridge` has an entry for each multiplier. If the answer to nearly
    the same request is given as a `start`, only the minimum near it is looked for. Unless it is to `explain`
    a failure, the error says only whether there is proved to be no answer.

    `ridge_masses` has the probability of each linear constraint's condition where the ridge was drawn. With them
    the search prices the miss in the conditional itself, so that making the condition rare is no way out.
    """
    if keep_structure and not isinstance(beliefs, Network):
        raise InputError(
            "`keep structure` needs a prior with a graph, and an array or a table of rows has none.",
            hint="Give the prior as a network, or learn the independence to keep: Q(A and B) = Q(A) * Q(B).",
        )
    if tails.free_views(numbers.stage):

        def solve(linear: StageValues, own: Ridge | None, is_first: bool) -> Revision:
            told = explain and is_first
            if linear.stage.convex and not keep_structure:
                return convex.revise(beliefs, linear, divergence, source, explain=told, ridge=own)
            return revise(
                beliefs, linear, divergence, keep_structure, source, free_tables, stage, own, explain=told
            )

        return tails.revise(numbers, divergence, ridge, solve)
    request = Request(beliefs, numbers, divergence, source, keep_structure, free_tables, stage)
    request = replace(
        request,
        explain=explain,
        ridge=ridge,
        ridge_masses=ridge_masses,
        start=start.beliefs if start else None,
    )
    try:
        revision = methods.solve(request)
        if not start and any(statement.strict for statement in request.stage.statements):
            request = replace(request, divergence=KL, any_will_do=True, clearance=_CLEARANCE)
            methods.solve(request)
    except (NothingFound, Unattained, Conflict) as failure:
        if isinstance(failure, NothingFound) and (reconciled := rounded.within_rounding(request)):
            return reconciled
        if not explain or ridge:  # soft statements never clash, and the exact ones are solved first
            unproved = isinstance(failure, NothingFound) and not failure.proved
            raise unsolved(math.inf) if unproved else Conflict("The statements clash.") from None
        with progress.task("Looking for the cause"):
            raise failures.explained(request, failure) from None
    return revision
