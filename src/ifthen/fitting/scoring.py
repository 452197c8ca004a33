"""How theories are judged: held-out folds, information criteria, the bootstrap."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.fitting.design import Design
from ifthen.fitting.noise import Noise
from ifthen.fitting.unknowns import Sharing
from ifthen.studies.tasks import Workers

RESAMPLES = 4000
FEWEST_UNITS = 5  # with fewer people, the bootstrap's intervals are far too narrow
_TASK_DRAWS = 2**21


@dataclass(frozen=True)
class Folds:
    held_out: Array  # (folds, ratings); each rating is held out once
    description: str

    @property
    def weights(self) -> Array:
        return (~self.held_out).astype(float)

    def gathered(self, by_fold: Sequence[Array]) -> Array:
        """Each rating's entry from the fold that held it out."""
        return np.where(self.held_out, by_fold, 0).sum(axis=0)  # type: ignore[no-any-return]


def folds_for(design: Design, sharings: Iterable[Sharing], count: int | None) -> Folds | None:
    """Folds that leave each person and each item something to be fitted to; None if there can be none."""
    person, item, items = design.codes("person"), design.codes("item"), design.count("item")
    if count == 0 or design.count("person") * items == 1:
        return None
    own = any({"person", "item"} <= set(levels) for sharing in sharings for levels in sharing.values())
    whole = (person + item) % (count or (3 if items > 5 else items))
    if not own and _spread(person, whole) and _spread(item, whole):
        fold, what = whole, "whole items of each person"
    else:
        turn = item + design.question.codes + design.repetition
        fold = (turn + (0 if own and items > 1 else person)) % (count or 4)
        what = "some inferences of each person and item"
    used = np.unique(fold)
    return Folds(fold == used[:, None], f"{what}, in {len(used)} folds") if len(used) > 1 else None


def _spread(unit: Array, fold: Array) -> bool:
    """Whether nearly all units have ratings in several folds."""
    folds = np.bincount(np.unique(unit * (fold.max() + 1) + fold) // (fold.max() + 1))
    return bool((folds > 1).mean() >= 0.9)


def log_likelihood(loss: float, noise: Noise, shares: Array, trials: Array, points: float) -> float:
    """From an Estimation's loss: with densities per rating point, and with the binomial coefficients of counts."""
    total = -loss - math.log(points) * int(noise.has_density(shares).sum())
    if trials.max() > 1:
        counts, times = np.unique([trials, trials * shares, trials * (1 - shares)], return_inverse=True)
        total += float(
            ([1, -1, -1] @ np.array([math.lgamma(n + 1) for n in counts])[times.reshape(3, -1)]).sum()
        )
    return total


def information(log_likelihood: float, ratings: int, parameters: int) -> tuple[float, float]:
    """AIC and BIC."""
    return 2 * parameters - 2 * log_likelihood, math.log(ratings) * parameters - 2 * log_likelihood


def resampled_means(
    errors: Array, trials: Array, unit: Array, folds: Folds, seed: int, workers: Workers
) -> Array:
    """The mean of each row of `errors` in each resample of the units. All rows get the same resamples.

    The shape is (rows, 1 + folds, resamples): first over all the ratings, then without each fold.
    """
    rows = [trials, *errors * trials]
    totals = np.array([[np.bincount(unit, row * kept) for kept in [1, *folds.weights]] for row in rows])
    size = max(1, _TASK_DRAWS // totals.shape[2])
    tasks = [(totals, min(size, RESAMPLES - start), (seed, start)) for start in range(0, RESAMPLES, size)]
    return np.concatenate(list(workers.map(_resample, tasks, "Resampling")), axis=2)


def _resample(task: tuple[Array, int, tuple[int, int]]) -> Array:
    totals, count, seed = task
    sums = np.einsum("tfu,ru->tfr", totals, multiplicities(totals.shape[2], count, seed))
    return np.asarray(sums[1:] / np.maximum(sums[0], 1))


def multiplicities(units: int, count: int, seed: tuple[int, int]) -> Array:
    """How often each unit is drawn in each of so many resamples."""
    draws = (
        np.random.default_rng(seed).integers(units, size=(count, units)) + units * np.arange(count)[:, None]
    )
    return np.bincount(draws.ravel(), minlength=count * units).reshape(count, units).astype(float)
