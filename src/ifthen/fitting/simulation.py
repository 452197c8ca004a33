"""`simulate`: how often a planned experiment would find the true theory and its parameters."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass
from itertools import islice, product
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.settings import Choices
from ifthen.errors import InputError, suggest
from ifthen.fitting import recovery, scoring
from ifthen.fitting.answers import is_probability
from ifthen.fitting.catalogue import TheoryChoices, TheoryLike, chosen_theories
from ifthen.fitting.comparison import Columns, frame
from ifthen.fitting.design import Design
from ifthen.fitting.estimation import Estimation, Estimator, Moments, logistic_moments
from ifthen.fitting.experiment import Experiment, Protocol, Sample, Truth, noises, several
from ifthen.fitting.findings import theory_notes
from ifthen.fitting.noise import Noise
from ifthen.fitting.optimiser import STARTS, TASK_RATINGS
from ifthen.fitting.options import split, whole_number
from ifthen.fitting.ratings import SIMULATED_COLUMN
from ifthen.fitting.recovery import Recoveries, Recovery, Scenario
from ifthen.fitting.unknowns import Sharing, Unknowns, sharings, unknowns
from ifthen.studies.tasks import Workers, as_workers
from ifthen.views.look import Look, checked
from ifthen.views.report import as_text, for_notebook

if TYPE_CHECKING:
    import pandas as pd

    from ifthen.views.plots.style import Figure

RIVALS = ("sequential:kl", "sequential:inverse-kl", "sequential:hellinger", "hartmann-hahn-2020")
CRITERIA = {"aic": "AIC", "bic": "BIC", "held-out": "held-out error"}
WORK = 10**10  # ratings, over all the fits
_TIE = 0.05  # in deviance: a likelihood ratio of 1.025

NoiseLike = float | str | Iterable[float | str] | None


class PlanOptions(Protocol, TheoryChoices):
    """The keywords that `simulate` and `simulated_ratings` share."""


class Simulation(Recoveries):
    def table(self) -> "pd.DataFrame":
        """A row for each case: how often each theory wins, and how often each parameter is recovered."""
        rows = [
            {
                "people": c.people,
                "noise": c.noise,
                "theory": c.theory,
                "recovered": c.wins[c.theory],
                "ties": c.ties,
            }
            | {f"{name} wins": share for name, share in c.wins.items()}
            | {f"{name} close": each.close for name, each in c.parameters.items()}
            | {
                f"{name} {statistic} covered": share
                for name, each in c.parameters.items()
                for statistic, share in (each.coverage or {}).items()
            }
            for c in self.cases
        ]
        return frame({key: [row.get(key) for row in rows] for each in rows for key in each})

    def summary(self) -> dict[str, Any]:
        """Plain values for JSON."""
        facts = {
            "runs": self.runs,
            "criterion": self.criterion_name,
            "design": self.description,
            "noise": self.noise,
        }
        return facts | {"drawn": self.drawn, "cases": list(map(asdict, self.cases)), "notes": self.notes}

    def plot(self, **look: Unpack[Look]) -> "Figure":
        """How often each theory is recovered, against the number of people, with a panel for each noise."""
        from ifthen.fitting.plots import simulation_figure
        from ifthen.views.plots import style

        return style.drawn(lambda: simulation_figure(self), checked(look))

    def __repr__(self) -> str:
        return as_text(recovery.report(self))

    def _repr_html_(self) -> str:
        return for_notebook(recovery.report(self))


def simulate(
    theory: TheoryLike | Iterable[TheoryLike] | None = None,
    *,
    people: int | Iterable[int] = (20, 60),
    noise: NoiseLike = None,
    share: Mapping[str, str] | None = None,
    runs: int = 40,
    criterion: str = "aic",
    seed: int = 0,
    executor: Executor | Workers | None = None,
    **options: Unpack[PlanOptions],
) -> Simulation:
    """Make `runs` data sets under each theory, for each number of people and each noise, and fit all to them.

    `noise` holds SDs on a scale from 0 to 100, by default 5 and 15, and perhaps the word "censored"; or it is
    "binary". `criterion` is "aic", "bic" or "held-out". The other keywords come in two groups:

    - the experiment: items, questions, before, reversed, groups, trials, given, given_noise, draw, spread
    - the theories' settings, as for `fit`
    """
    if criterion not in CRITERIA:
        raise InputError(
            f"There is no criterion {criterion}.", hint=suggest(str(criterion), CRITERIA, "criteria")
        )
    protocol, choices = split(options, Protocol, Choices)
    experiment, workers = (
        Experiment.of(protocol, chosen_theories(theory, choices, RIVALS)),
        as_workers(executor),
    )
    runs, seed = whole_number(runs, "runs", 1, 10**5), whole_number(seed, "seed", 0, 2**63)
    theories, (kind, sds) = experiment.theories, noises(noise, experiment.trials, (5, 15), share)
    designs = [experiment.designs(count, seed) for count in several(people, "number of people")]
    work = sum(len(design) for design, _ in designs) * len(sds) * runs * len(theories) ** 2
    limits.require(work, WORK, "ratings to fit in all", "Use fewer runs, people or theories.")
    cases: list[tuple[Unknowns, float, int]] = []
    tasks, names = [], [each.name for each in theories]
    for true_design, design in designs:
        shared = sharings(theories, share, design)
        laid_out = _laid_out(experiment, design, shared, kind)
        sources = _laid_out(experiment, true_design, shared, kind) if experiment.given_noise else laid_out
        truths = [Truth.of(each, experiment) for each in sources]
        folds = scoring.folds_for(design, shared, None) if criterion == "held-out" else None
        if criterion == "held-out" and not folds:
            raise InputError("With one person and one item, nothing can be held out.")
        rivals = [(Estimator.of(each), each.identification[0]) for each in laid_out]
        load = len(design) * _starts(rivals[0][0]) * (len(folds.held_out) if folds else 1)
        size = max(1, TASK_RATINGS // load // (10 if any(each.cohorts for each, _ in rivals) else 1))
        pieces = [range(start, min(start + size, runs)) for start in range(0, runs, size)]
        for sd, true in product(sds, range(len(theories))):
            tasks += [
                _Trials(truths[true], true, rivals, sd, criterion, folds, seed, piece) for piece in pieces
            ]
            cases.append((laid_out[true], sd, len(pieces)))
    outcomes = iter(list(workers.map(_Trials.run, tasks, "Simulating")))
    found = [_case(truth, sd, names, list(islice(outcomes, count))) for truth, sd, count in cases]
    drawn = {
        each.name: {
            name: experiment.drawn(each, name)
            for name in [*each.parameters, *each.given]
            if name not in experiment.conditions
        }
        for each in theories
    }
    facts = CRITERIA[criterion], experiment.description(kind), kind.name, experiment.spread
    notes = theory_notes({truth.name: truth.notes for truth in truths})
    return Simulation(found, runs, *facts, dict(zip(names, shared, strict=True)), drawn, notes)


def _laid_out(
    experiment: Experiment, design: Design, shared: Sequence[Sharing], noise: Noise
) -> list[Unknowns]:
    return [unknowns(each, design, own, noise) for each, own in zip(experiment.theories, shared, strict=True)]


def simulated_ratings(
    theory: TheoryLike,
    *,
    people: int = 20,
    noise: NoiseLike = None,
    share: Mapping[str, str] | None = None,
    seed: int = 0,
    **options: Unpack[PlanOptions],
) -> Columns:
    """One data set as `simulate` makes them, as columns that `fit` takes. Those named true_... hold the truth."""
    protocol, choices = split(options, Protocol, Choices)
    experiment = Experiment.of(protocol, chosen_theories(theory, choices, RIVALS))
    (kind, sds), seed = noises(noise, experiment.trials, (5,), share), whole_number(seed, "seed", 0, 2**63)
    if len(experiment.theories) > 1 or len(sds) > 1:
        raise InputError("One data set comes from one theory, under one divergence and one noise.")
    true_design, design = experiment.designs(people, seed)
    (source,) = _laid_out(experiment, true_design, sharings(experiment.theories, share, design), kind)
    sample, top = Truth.of(source, experiment).sample(sds[0], seed, range(1)), 100 if kind.has_sd else 1
    columns: Columns = {level: factor.spelled() for level, factor in design.factors.items()}
    if experiment.before:
        columns["phase"] = np.where(design.before, "before", "after").tolist()
    if experiment.reversed:
        columns["direction"] = np.where(design.reversed, "reversed", "original").tolist()
    columns["inference"] = design.question.spelled()
    responses = (top * experiment.trials * sample.shares[0]).round(2)
    columns["response"] = (responses if kind.has_sd else responses.astype(int)).tolist()
    if experiment.trials > 1:
        columns["trials"] = [experiment.trials] * len(design)
    columns[SIMULATED_COLUMN] = [source.theory.name] * len(design)
    for name, values in design.given.items():
        if (column := experiment.measured.get(name, name)) in columns:
            raise InputError(
                f"The column {column} is taken, so it cannot give {name}.", hint=f"Say {name}=COLUMN."
            )
        columns[column] = (
            (values * (top if is_probability(source.theory.range_of(name)) else 1)).round(4).tolist()
        )
    truth = zip(source.theory.parameters, sample.inputs[0].round(4).T.tolist(), strict=True)
    return columns | {f"true_{name}": column for name, column in truth}


def _starts(estimator: Estimator) -> int:
    """On ratings this regular, only theories whose updates need a search have many local minima."""
    return STARTS if any(each.stages for each in estimator.objective.predictor.predictions) else STARTS // 2


@dataclass(frozen=True)
class _Outcome:
    """The first axis of each field is the data set."""

    winners: Array  # -1 for a tie
    # (data sets, 3, parameters): the share of close estimates, the mean error and its mean square.
    errors: Array
    # (data sets, 2, parameters, statistics): the share that hold the truth, and their mean width.
    intervals: Array


@dataclass(frozen=True)
class _Trials:
    truth: Truth
    true: int
    rivals: Sequence[tuple[Estimator, int]]  # each with its number of free parameters
    noise: float
    criterion: str
    folds: scoring.Folds | None
    seed: int
    runs: range

    def run(self) -> _Outcome:
        sample = self.truth.sample(self.noise, self.seed, self.runs)
        weights, scores = np.full_like(sample.shares, self.truth.trials), []
        for place, (estimator, rank) in enumerate(self.rivals):
            if place == self.true or not self.folds:
                wanted = np.full(len(weights), place == self.true)
                found = estimator.run(sample.shares, weights, _starts(estimator), self.seed, wanted)
                criteria = [scoring.information(-each.loss, weights.shape[1], rank) for each in found]
            if place == self.true:
                own = found
            if self.folds:
                scores.append(self._held_out(estimator, sample.shares, self.folds))
            else:
                scores.append(np.array(criteria)[:, int(self.criterion == "bic")])
        near = np.array(scores) <= np.min(scores, axis=0) + _TIE
        errors = np.array([each.inputs for each in own]) - sample.inputs
        close = np.abs(errors) <= np.ptp(self.truth.ranges, axis=0) / 10
        means = np.stack([close, errors, errors**2], axis=1).mean(axis=2)
        return _Outcome(
            np.where(near.sum(axis=0) > 1, -1, near.argmax(axis=0)), means, self._intervals(own, sample)
        )

    def _held_out(self, estimator: Estimator, shares: Array, folds: scoring.Folds) -> Array:
        """Each data set's deviance on the ratings that were held out. Under normal noise, that of their RMSE."""
        count, noise = len(folds.held_out), estimator.objective.noise
        weights = np.tile(folds.weights * self.truth.trials, (len(shares), 1))
        repeated, wanted = np.repeat(shares, count, axis=0), np.zeros(len(weights), dtype=bool)
        found = estimator.run(repeated, weights, _starts(estimator), self.seed, wanted)
        by_set = [found[start : start + count] for start in range(0, len(found), count)]
        if noise.name == "normal":
            values = np.array([folds.gathered([each.values for each in runs]) for runs in by_set])
            losses = noise.losses(values, shares, noise.best_sd(values, shares, np.ones(shares.shape)))[0]
        else:
            losses = np.array([folds.gathered([each.losses for each in runs]) for runs in by_set])
        return np.asarray(2 * self.truth.trials * losses.sum(axis=1))

    def _intervals(self, found: Sequence[Estimation], sample: Sample) -> Array:
        parameter, spread = self.rivals[self.true][0].parameter, self.truth.spread
        totals = np.zeros((len(found), 2, self.truth.ranges.shape[1], len(Moments._fields)))
        for run, (each, point) in enumerate(zip(found, sample.points, strict=True)):
            for unknown, moments in each.populations.items():
                low, high = self.truth.ranges[:, place := parameter[unknown]]
                centre = np.log((point[unknown] - low) / (high - point[unknown]))
                mean, sd = logistic_moments(centre, spread)
                true, (_, lows, highs) = (
                    [low + (high - low) * mean, (high - low) * sd, centre, spread],
                    np.array(moments).T,
                )
                held = (lows - 1e-12 <= true) & (true <= highs)
                totals[run, :, place] += np.array([held, highs - lows]) / np.count_nonzero(parameter == place)
        return totals


def _case(truth: Unknowns, noise: float, names: Sequence[str], outcomes: Sequence[_Outcome]) -> Scenario:
    winners, errors, intervals = map(
        np.concatenate, zip(*(vars(each).values() for each in outcomes), strict=True)
    )
    parameters = {}
    for place, name in enumerate(truth.theory.parameters):
        close, bias, square = errors.mean(axis=0)[:, place].tolist()
        identified = not truth.identification[1][truth.parameter == place].any()
        rows = intervals.mean(axis=0)[:, place].tolist() if place in truth.pooled else []
        population = [dict(zip(Moments._fields, row, strict=True)) for row in rows]
        parameters[name] = Recovery(close, bias, square**0.5, identified, *population)
    wins = {name: float(np.mean(winners == place)) for place, name in enumerate(names)}
    return Scenario(
        truth.design.count("person"), noise, truth.theory.name, wins, float(np.mean(winners < 0)), parameters
    )
