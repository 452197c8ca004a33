"""Intervals for the shared values of a fit that is not pooled, from refits to resamples of the people."""

from dataclasses import dataclass, replace

import numpy as np

from ifthen.arithmetic import Array
from ifthen.fitting import scoring
from ifthen.fitting.optimiser import TASK_RATINGS, Objective
from ifthen.fitting.ratings import Ratings
from ifthen.fitting.unknowns import Unknowns
from ifthen.studies.tasks import Workers


@dataclass(frozen=True)
class _Refits:
    objective: Objective  # whose default is the fit to all the people
    shares: Array
    trials: Array
    person: Array
    wanted: Array  # the unknowns that get intervals
    count: int
    seed: tuple[int, int]

    def run(self) -> Array:
        """The wanted unknowns in each resample; NaN where none of their people was drawn."""
        weights = (
            self.trials * scoring.multiplicities(self.person.max() + 1, self.count, self.seed)[:, self.person]
        )
        point = self.objective.minimise(np.broadcast_to(self.shares, weights.shape), weights, 1, 0).point
        return np.where([self.objective.borne_on(row) for row in weights], point, np.nan)[:, self.wanted]


def refitted_ends(
    unknowns: Unknowns, point: Array, ratings: Ratings, refits: int, seed: int, workers: Workers
) -> Array:
    """The ends of the 95% interval of each rating's parameters (2, ratings, parameters); NaN where there is none."""
    personal = np.array(["person" in levels for levels in unknowns.sharing.values()], dtype=bool)
    wanted, ends = (
        ~personal[unknowns.parameter] & ~unknowns.identification[1],
        np.full((2, len(point)), np.nan),
    )
    if refits and wanted.any():
        objective, size = (
            replace(unknowns.objective, default=point),
            max(1, TASK_RATINGS // len(ratings.design)),
        )
        data = ratings.shares, ratings.trials, ratings.design.codes("person")
        tasks = [
            _Refits(objective, *data, wanted, min(size, refits - at), (seed, at))
            for at in range(0, refits, size)
        ]
        found = np.concatenate(list(workers.map(_Refits.run, tasks, f"Refitting {unknowns.theory.name}")))
        ends[:, wanted] = np.nanquantile(found, [0.025, 0.975], axis=0)
    return np.asarray(ends[:, unknowns.objective.sparsity.slots])
