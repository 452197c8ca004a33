"""A stage by the global search, whose answer is measured afresh by the posterior's own inference."""

import math
from functools import cache

import numpy as np

from ifthen.arithmetic import Array
from ifthen.engine.notes import stage_notes
from ifthen.engine.revision import Revision, unsolved
from ifthen.engine.structured import reports
from ifthen.engine.structured.families import Family, Retabled, Reweighted
from ifthen.engine.structured.request import NothingFound, Unattained
from ifthen.engine.structured.sides import whole_multipliers
from ifthen.engine.structured.translation import Translation, on_worlds, variables_of
from ifthen.solvers.structured.search import BranchAndBound, LocalMinimum
from ifthen.tolerances import TOLERANCE
from ifthen.worlds.beliefs import Beliefs, Worlds

_FEW_VARIABLES = 6  # which are measured in one go


def revise(family: Family) -> Revision:
    """Raises NothingFound or Unattained if there is no answer."""
    translation, request = family.translation, family.translation.request
    # With one table, Q is linear in it: whatever values soft statements reach, a minimum for them is global.
    one_table = isinstance(family, Retabled) and len(family.names) == 1
    convex = one_table and bool(request.soft_statements) and not request.pieces
    start = None if request.start is None else family.tables_of(request.start)
    found = BranchAndBound(family.space, translation.constraints, request.any_will_do or convex).run(start)
    if not found.minima:
        raise NothingFound(found.proved)
    best = found.minima[0]
    if not best.attained:
        moment = min(translation.antecedents, key=best.moments.__getitem__)
        raise Unattained(*translation.antecedents[moment], list(translation.mixtures)[moment][0][0])
    unchanged = np.allclose(best.tables, family.space.prior, rtol=1e-14, atol=0)
    posterior = request.beliefs if unchanged else family.beliefs(best.tables)
    spoken = frozenset().union(*map(variables_of, [*translation.mixtures, *translation.likelihoods]))
    together = isinstance(family, Reweighted) or len(spoken) <= _FEW_VARIABLES
    residual, pulls = _measured(translation, posterior, best, together)
    lost = [index for index, moment in translation.dispensable.items() if not best.moments[moment]]
    ruled_out = best.cost.lost > 0 or math.inf in pulls
    if math.inf not in pulls and not family.space.kinked and (best.tables[family.space.prior > 0] == 0).any():
        # Zeros that no statement forces by itself. One with no pull on the worlds left may have had a part in it.
        pulls = tuple(math.inf if len(pulls) == 1 else pull or math.nan for pull in pulls)
    minima = [minimum for minimum in found.minima if minimum.attained]
    costs = [minimum.cost for minimum in minima]
    branches = reports.branches(costs, (family.probabilities(m.tables, m.masses) for m in minima))
    notes = (
        *stage_notes(request.stage, lost, ruled_out, request.divergence),
        reports.optimality(request, found.proved or convex),
        *reports.competition(request, costs, branches),
    )
    return Revision(
        posterior,
        0.0 if unchanged else family.divergence(best.tables, best.masses),
        residual,
        pulls,
        notes,
        branches,
        found.proved or convex,
        conditioned=ruled_out and not request.divergence.finite_at_zero,
        multipliers=_multipliers(translation, best),
    )


def _multipliers(translation: Translation, best: LocalMinimum) -> list[float]:
    """Those of left - right, from the search's own."""
    constraints, own = translation.constraints, best.point.multipliers
    scaled = np.where(own == 0, 0, own / constraints.units(best.moments, best.point.slacks))
    linear = len(constraints.left)
    return [*scaled[:linear].tolist(), *whole_multipliers(translation.request.pieces, scaled[linear:])]


def _measured(
    translation: Translation, after: Beliefs, best: LocalMinimum, together: bool
) -> tuple[float, tuple[float, ...]]:
    """The residual and the statements' pulls. With `together`, one set of worlds serves all the statements."""
    constraints, point, numbers = translation.constraints, best.point, translation.request.numbers
    before, mixtures, moments = translation.request.beliefs, list(translation.mixtures), best.moments.copy()
    likelihoods = dict(zip(numbers.likelihoods, translation.likelihoods, strict=True))
    shared, pulls = before.worlds(translation.features) if together else None, []

    @cache
    def masses(worlds: Worlds, earlier: bool = False) -> Array:
        return (before if earlier else after).masses(worlds).ravel()

    for statement in range(len(numbers.stage.statements)):
        own = [index for index, owner in enumerate(translation.owners) if owner == statement]
        reads = list({moment: None for index in own for moment in constraints.reads(index)})
        if statement in likelihoods:
            worlds, (values,) = on_worlds(before, [likelihoods[statement]], shared)
            pulls.append(float(np.ptp(np.log(values[masses(worlds, True) > 0]))))
        elif reads:
            worlds, values = on_worlds(before, [mixtures[moment] for moment in reads], shared)
            moments[reads] = found = values @ masses(worlds)
            weights = np.where(found > 0, (point.multipliers[own] @ point.slopes[own])[reads] / found, 0)
            gone = values[found == 0].any(axis=0)
            certain = gone.any() and masses(worlds, True)[gone].any()
            pulls.append(math.inf if certain else float(np.ptp(weights @ values[:, masses(worlds) > 0])))
        else:
            pulls.append(0.0)
    residual = float(
        np.abs(constraints.misses(constraints.at(moments, point.slacks)[0])).max(initial=point.residual)
    )
    if not residual <= TOLERANCE:
        raise unsolved(residual)
    return residual, tuple(pulls)
