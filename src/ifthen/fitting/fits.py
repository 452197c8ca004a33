"""`fit`: from a table and some theories to their comparison."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, TypedDict, Unpack

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.settings import Choices
from ifthen.errors import InputError
from ifthen.fitting import scoring
from ifthen.fitting.baseline import plain_means
from ifthen.fitting.catalogue import BASELINE, COMPARED, TheoryChoices, TheoryLike, chosen_theories
from ifthen.fitting.comparison import FitComparison
from ifthen.fitting.design import LEVELS
from ifthen.fitting.estimation import WIDEST, Estimation, Estimator
from ifthen.fitting.findings import listed
from ifthen.fitting.layout import TableLayout
from ifthen.fitting.optimiser import STARTS, TASK_RATINGS
from ifthen.fitting.optimiser_kernels import SUREST
from ifthen.fitting.options import split, whole_number
from ifthen.fitting.ratings import Ratings, read_ratings
from ifthen.fitting.refits import refitted_ends
from ifthen.fitting.standings import Estimate, Fit, Population, Score
from ifthen.fitting.unknowns import POOLED, Unknowns, sharings, unknowns, unpooled
from ifthen.studies.tasks import Workers, as_workers

_EDGE = 1e-3  # the share of a range within which a value is at its end


class Effort(TypedDict, total=False):
    """How hard a fit looks."""

    folds: int | None  # held out in turn; 0 for none
    starts: int  # of each search
    refits: int  # to resamples of the people, for intervals on the shared values of a fit that is not pooled
    seed: int


class FitOptions(TableLayout, Effort, TheoryChoices):
    """The keywords of `fit`."""


def fit(
    data: Any,
    theory: TheoryLike | Iterable[TheoryLike] | None = None,
    *,
    share: Mapping[str, str] | None = None,
    executor: Executor | Workers | None = None,
    **options: Unpack[FitOptions],
) -> FitComparison:
    """Fit theories to people's answers by maximum likelihood, and compare them on answers that were held out.

    `data` is a table's file, a data frame or a dict of columns; "simulated" is the bundled one. `theory` is a
    bundled theory's name, a file, a Model or a list of those; by default all that are bundled. `share` says by what
    a parameter varies, as in {"s": "pooled", "prior": "person+item"}. The other keywords come in three groups:

    - the table: sheet, person, item, group, inference, response, where, reversed, before, scale, noise, trials, given
    - the search: folds, starts, refits, seed
    - the theories' settings, as for `Model.solve`; `divergence` may list several
    """
    layout, effort, choices = split(options, TableLayout, Effort, Choices)
    starts = whole_number(effort.get("starts", STARTS), "starts", 1, 200)
    refits = whole_number(effort.get("refits", 0), "refits", 0, 10_000)
    seed, workers = whole_number(effort.get("seed", 0), "seed", 0, 2**63), as_workers(executor)
    if (count := effort.get("folds")) not in (None, 0):
        count = whole_number(count, "folds, unless 0,", 2, 50)
    theories = chosen_theories(theory, choices, COMPARED)
    ratings = read_ratings(data, layout, theories)
    design = ratings.design
    if refits and design.count("person") < scoring.FEWEST_UNITS:
        raise InputError(f"Refits resample the people, and need at least {scoring.FEWEST_UNITS} of them.")
    theories = [each.rated(design.question.labels, design.given) for each in theories]
    shared = sharings(theories, share, design)
    laid_out = [
        unknowns(each, design, own, ratings.noise) for each, own in zip(theories, shared, strict=True)
    ]
    folds = scoring.folds_for(design, shared, count)
    weights = ratings.trials * np.vstack([np.ones(len(design)), *([folds.weights] if folds else [])])
    judge, fits = _Judge(ratings, folds), []
    for each, runs in zip(
        laid_out, _estimations(laid_out, ratings, weights, starts, seed, workers), strict=True
    ):
        whole = runs[0]
        if whole.ends is None:
            whole = replace(whole, ends=refitted_ends(each, whole.point, ratings, refits, seed, workers))
        score = judge.score(each.theory.name, [run.values for run in runs], [run.losses for run in runs])
        fits.append(_fit(each, whole, score, ratings, refits))
    return judge.comparison(fits, judge.baseline(weights), laid_out, seed, workers)


@dataclass(frozen=True)
class _FitJob:
    estimator: Estimator
    shares: Array
    weights: Array  # a row for each run
    starts: int
    seed: int
    intervals: Array

    def run(self) -> list[Estimation]:
        shares = np.broadcast_to(self.shares, self.weights.shape)
        return self.estimator.run(shares, self.weights, self.starts, self.seed, self.intervals)


def _estimations(
    laid_out: Sequence[Unknowns], ratings: Ratings, weights: Array, starts: int, seed: int, workers: Workers
) -> list[list[Estimation]]:
    """For each theory, its fit to all the ratings and then that of each fold."""
    jobs, whole = [], np.arange(len(weights)) == 0
    for estimator in map(Estimator.of, laid_out):
        size = 1 if estimator.cohorts else max(1, TASK_RATINGS // (len(ratings.design) * starts))
        cuts = [slice(at, at + size) for at in range(0, len(weights), size)]
        jobs += [_FitJob(estimator, ratings.shares, weights[cut], starts, seed, whole[cut]) for cut in cuts]
    found = iter(list(chain.from_iterable(workers.map(_FitJob.run, jobs, "Fitting"))))
    return [list(islice(found, len(weights))) for _ in laid_out]


class _Judge:
    """Scores predictions, and keeps each rating's held-out error for the bootstrap."""

    def __init__(self, ratings: Ratings, folds: scoring.Folds | None) -> None:
        self.ratings, self.folds = ratings, folds
        self.by_squares = ratings.noise.name == "normal"
        self.errors: dict[str, Array] = {}

    def score(self, name: str, values: Sequence[Array], losses: Sequence[Array]) -> Score:
        """The first entry of `values` and of `losses` is the whole fit's, and the others are the folds'."""
        ratings, (low, high) = self.ratings, self.ratings.scale

        def scored(predictions: Array, loss: Array) -> tuple[float, float, Array]:
            squares = (ratings.points * (predictions - ratings.shares)) ** 2
            loss = loss + math.log(ratings.points) * ratings.noise.has_density(ratings.shares)
            self.errors[name] = squares if self.by_squares else loss
            means = (float(np.average(each, weights=ratings.trials)) for each in (squares, loss))
            return next(means) ** 0.5, next(means), low + (high - low) * predictions

        whole = scored(values[0], losses[0])
        held = (
            scored(self.folds.gathered(values[1:]), self.folds.gathered(losses[1:]))
            if self.folds
            else [None] * 3
        )
        return Score(name, *chain.from_iterable(zip(whole, held, strict=True)))  # type: ignore[arg-type]

    def baseline(self, weights: Array) -> Score:
        shares, noise = self.ratings.shares, self.ratings.noise
        values = np.array([plain_means(self.ratings.design, shares, row, noise) for row in weights])
        sd = noise.best_sd(values, shares, weights)
        if self.folds:  # their own residuals would make the means overconfident, and so too easy to beat
            sd[1:] = noise.best_sd(self.folds.gathered(list(values[1:])), shares, weights[0])
        losses = noise.losses(values, shares, sd)[0]
        return self.score(BASELINE, list(np.clip(values, 0, 1)), list(losses))

    def comparison(
        self, fits: list[Fit], baseline: Score, laid_out: Sequence[Unknowns], seed: int, workers: Workers
    ) -> FitComparison:
        def standing(each: Fit) -> tuple[float, int]:
            """Among equals, the simpler theory comes first."""
            if self.by_squares:
                return round(each.held_out_rmse or each.rmse, 2), each.free
            return round(each.held_out_log_loss or each.log_loss, 4), each.free

        ratings, folds, fits = self.ratings, self.folds, sorted(fits, key=standing)
        design, resampled = ratings.design, {}
        level = next(
            (level for level in ("person", "item") if design.count(level) >= scoring.FEWEST_UNITS), None
        )
        if folds and level:
            errors = np.array(list(self.errors.values()))
            means = scoring.resampled_means(errors, ratings.trials, design.codes(level), folds, seed, workers)
            resampled = dict(zip(self.errors, means**0.5 if self.by_squares else means, strict=True))
        by_name, twins = {each.name: each for each in fits}, _coinciding(fits, laid_out, ratings)
        return FitComparison(
            ratings, by_name, baseline, twins, folds.description if folds else None, level, resampled
        )


def _coinciding(fits: Sequence[Fit], laid_out: Sequence[Unknowns], ratings: Ratings) -> list[list[str]]:
    by_name, length = {each.theory.name: each for each in laid_out}, ratings.scale[1] - ratings.scale[0]

    def same(one: Fit, other: Fit) -> bool:
        """Theories that coincide have fits that agree, which spares most pairs the real test."""
        gap = np.mean((one.predicted - other.predicted) ** 2) ** 0.5 / length
        first, second = by_name[one.name], by_name[other.name]
        alike = one.rank == other.rank and gap < 1 / 200
        # Mimicry takes people to be alike, so it cannot vouch for populations. Their fits must agree closely.
        if one.populations or other.populations:
            alike = alike and gap < 1e-3 and abs(one.log_likelihood - other.log_likelihood) < 0.01
        return bool(alike) and first.can_mimic(second) and second.can_mimic(first)

    groups: list[list[Fit]] = []
    for each in fits:
        if group := next((group for group in groups if same(each, group[0])), None):
            group.append(each)
        else:
            groups.append([each])
    return [[each.name for each in group] for group in groups]


def _fit(laid_out: Unknowns, whole: Estimation, score: Score, ratings: Ratings, refits: int) -> Fit:
    design, theory, (rank, loose) = laid_out.design, laid_out.theory, laid_out.identification
    populations = []
    for unknown, moments in whole.populations.items():
        name = theory.parameters[laid_out.parameter[unknown]]
        unit = design.unit_names(unpooled(laid_out.sharing[name]), laid_out.example[unknown])
        populations.append(Population(name, unit, *moments, not loose[unknown]))
    log_likelihood = scoring.log_likelihood(
        whole.loss, ratings.noise, ratings.shares, ratings.trials, ratings.points
    )
    criteria = scoring.information(log_likelihood, len(design), rank + ratings.noise.has_sd)
    # Counts have a known variance, so their likelihood means something even if the fit is perfect.
    aic, bic = criteria if rank < len(design) or ratings.trials.max() > 1 else (None, None)
    return Fit(
        **vars(score),
        family=theory.family,
        sharing=laid_out.sharing,
        estimates=list(_estimates(laid_out, whole)),
        populations=populations,
        free=len(laid_out.parameter) + len(laid_out.pooled),
        rank=rank,
        log_likelihood=log_likelihood,
        noise_sd=whole.sd * ratings.points if ratings.noise.has_sd else None,
        aic=aic,
        bic=bic,
        converged=whole.converged,
        notes=[*laid_out.verify(whole.inputs), *_notes(laid_out, whole, ratings, refits)],
    )


def _estimates(laid_out: Unknowns, whole: Estimation) -> Iterator[Estimate]:
    design, loose = laid_out.design, laid_out.identification[1]
    assert whole.ends is not None
    for place, (name, levels) in enumerate(laid_out.sharing.items()):
        own = tuple(level for level in LEVELS if level in levels or (level == "person" and POOLED in levels))
        examples, (low, _, high) = design.units(own)[1], laid_out.theory.ranges[:, place]
        values, identified = (
            whole.inputs[examples, place],
            ~loose[laid_out.objective.sparsity.slots[examples, place]],
        )
        at_edge = np.minimum(values - low, high - values) < (_EDGE + 1e-4) * (high - low)
        ends = whole.ends[:, examples, place].T
        # At an end of the range, the curvature that a pooled fit's intervals rest on says nothing.
        known = np.isfinite(ends[:, 0]) & identified & ~(at_edge & bool(whole.populations))
        columns = (each.tolist() for each in (examples, values, identified, at_edge, ends, known))
        for rating, value, fixed, edge, pair, has_ends in zip(*columns, strict=True):
            yield Estimate(
                name, design.unit_names(own, rating), value, fixed, edge, tuple(pair) if has_ends else None
            )


def _notes(laid_out: Unknowns, whole: Estimation, ratings: Ratings, refits: int) -> Iterator[str]:
    if weak := laid_out.fixed_by_shape:
        yield (
            f"Only the population's assumed shape fixes the mean of {listed(weak)}. If people were all alike, "
            "other values would predict exactly the same."
        )
    if any(each.logit_spread.estimate > 0.9 * WIDEST for each in whole.populations.values()):
        yield "A population is as wide as it may be: people gather at the two ends of the range."
    if (
        whole.populations
        and ratings.noise.name == "normal"
        and (piled := np.isin(ratings.shares, (0, 1)).mean()) > 0.01
    ):
        yield (
            f"Normal noise ignores that {piled:.0%} of the ratings lie at an end of the scale. That biases a "
            "population, whose intervals then miss too often: --noise censored allows for it."
        )
    if whole.doubt > 0.5:
        yield f"Its log-likelihood moved by {whole.doubt:.1f} between the two finest quadrature rules, so all is rough."
    if refits and whole.populations:
        yield "A pooled fit takes its intervals from the likelihood, so there were no refits."
    impossible = np.where(whole.values < 0.5, ratings.shares > 0, ratings.shares < 1)
    if not ratings.noise.has_sd and (impossible & (np.abs(whole.values - 0.5) >= 0.5 - 2 * SUREST)).any():
        yield "It rules out some answers that were given. Each counts as one in a million; consider a guessing rate."
    if any(each.trace is None for each in laid_out.objective.predictor.predictions):
        yield "The general solver made each prediction, with slopes from differences, which is slow."
