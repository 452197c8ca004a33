"""A search's answer, measured afresh by the posterior's own inference, which the search does not use."""

import math
from functools import cache

import numpy as np

from ifthen.arithmetic import Array
from ifthen.engine.revision import unsolved
from ifthen.engine.structured.translation import Mixture, Translation, evaluated
from ifthen.solvers.structured.search import Minimum
from ifthen.tolerances import TOLERANCE
from ifthen.worlds.beliefs import Beliefs, Worlds


def inspected(
    translation: Translation, before: Beliefs, after: Beliefs, best: Minimum, together: bool
) -> tuple[float, tuple[float, ...]]:
    """The residual and the statements' pulls. With `together`, one set of worlds serves all the statements."""
    conditions, point, numbers = translation.conditions, best.point, translation.numbers
    mixtures, moments, pulls = list(translation.mixtures), best.moments.copy(), []
    likelihoods = dict(zip(numbers.likelihoods, translation.likelihoods(), strict=True))
    shared = before.worlds(translation.features) if together else None

    @cache
    def masses(worlds: Worlds, earlier: bool = False) -> Array:
        return (before if earlier else after).masses(worlds).ravel()

    for statement in range(len(numbers.stage.statements)):
        own = [index for index, owner in enumerate(translation.owners) if owner == statement]
        reads = list({moment: None for index in own for moment in conditions.reads(index)})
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
    residual = float(np.abs(conditions.misses(conditions.at(moments)[0])).max(initial=point.residual))
    if not residual <= TOLERANCE:
        raise unsolved(residual)
    return residual, tuple(pulls)


def on_worlds(
    beliefs: Beliefs, mixtures: list[Mixture], worlds: Worlds | None = None
) -> tuple[Worlds, Array]:
    """Worlds that tell the functions' values apart, and those values: (functions, worlds)."""
    worlds = worlds or beliefs.worlds(feature for mixture in mixtures for feature, _ in mixture)
    return worlds, evaluated(mixtures, worlds.columns, worlds.shape).reshape(len(mixtures), -1)
