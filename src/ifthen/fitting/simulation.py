"""`simulate`: how often a planned experiment would find the true theory and its parameters."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass
from itertools import islice, product
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.expressions import INFERENCES
from ifthen.errors import InputError, suggest
from ifthen.fitting import report, scoring
from ifthen.fitting.comparison import Columns, frame
from ifthen.fitting.design import Column, Design
from ifthen.fitting.fits import whole_number
from ifthen.fitting.optimiser import STARTS, TASK_RATINGS, LeastSquares
from ifthen.fitting.ratings import RATINGS, SIMULATED_COLUMN
from ifthen.fitting.theory import Theory, TheoryLike, chosen_theories
from ifthen.fitting.unknowns import Sharing, Unknowns, sharings, unknowns
from ifthen.studies.tasks import Workers, as_workers

if TYPE_CHECKING:
    import pandas as pd

    from ifthen.views.plots.style import Figure

RIVALS = ("sequential:kl", "sequential:inverse-kl", "sequential:hellinger", "hartmann-hahn-2020")
CRITERIA = {"aic": "AIC", "bic": "BIC", "held-out": "held-out error"}
WORK = 10**10  # ratings, over all the fits
_TIE = 0.05  # in deviance: a likelihood ratio of 1.025

Ranges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Recovery:
    close: float  # the share of estimates within a tenth of the parameter's range of the truth
    bias: float
    rmse: float
    identified: bool


@dataclass(frozen=True)
class Case:
    """The data sets of one true theory, number of people and noise. `wins` and `ties` are shares of them."""

    people: int
    noise: float
    theory: str
    wins: Mapping[str, float]
    ties: float
    parameters: Mapping[str, Recovery]


@dataclass(frozen=True, repr=False)
class Simulation:
    cases: Sequence[Case]
    runs: int
    criterion_name: str
    description: str
    sharing: Mapping[str, Sharing]  # by theory
    drawn: Mapping[str, Ranges]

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
            for c in self.cases
        ]
        return frame({key: [row.get(key) for row in rows] for each in rows for key in each})

    def summary(self) -> dict[str, Any]:
        """Plain values for JSON."""
        facts = {"runs": self.runs, "criterion": self.criterion_name, "design": self.description}
        return facts | {"drawn": self.drawn, "cases": list(map(asdict, self.cases))}

    def plot(self) -> "Figure":
        """How often each theory is recovered, against the number of people, with a panel for each noise."""
        from ifthen.fitting.plots import simulation_figure

        return simulation_figure(self)

    def __repr__(self) -> str:
        return report.as_text(report.simulation(self))

    def _repr_html_(self) -> str:
        return report.as_html(report.simulation(self))


def simulate(
    theory: TheoryLike | Iterable[TheoryLike] | None = None,
    *,
    divergence: str | Sequence[str] = (),
    people: int | Iterable[int] = (20, 60),
    noise: float | Iterable[float] = (5, 15),
    items: int = 4,
    before: bool = True,
    reversed: bool = False,
    share: Mapping[str, str] | None = None,
    draw: Ranges | None = None,
    runs: int = 40,
    criterion: str = "aic",
    seed: int = 0,
    executor: Executor | Workers | None = None,
) -> Simulation:
    """Make `runs` data sets under each theory, for each number of people and each noise, and fit all to them.

    Everyone rates the four inferences on each item, and with `before` does so before the conditional too. With
    `reversed`, each person gets half the conditionals reversed. `noise` is an SD on a scale from 0 to 100. `draw`
    gives the ranges of the true values, as in {"s": (0.3, 0.9)}. `criterion` is "aic", "bic" or "held-out".
    """
    if criterion not in CRITERIA:
        raise InputError(
            f"There is no criterion {criterion}.", hint=suggest(str(criterion), CRITERIA, "criteria")
        )
    theories, workers = chosen_theories(theory, divergence, RIVALS), as_workers(executor)
    runs, seed = whole_number(runs, "runs", 1, 10**5), whole_number(seed, "seed", 0, 2**63)
    designs = [_planned(count, items, before, reversed) for count in _several(people, "number of people")]
    noises, drawn = list(map(_noise, _several(noise, "noise"))), _drawn(theories, draw)
    work = sum(map(len, designs)) * len(noises) * runs * len(theories) ** 2
    limits.require(work, WORK, "ratings to fit in all", "Use fewer runs, people or theories.")
    shared = sharings(theories, share, designs[0])
    cases: list[tuple[Unknowns, float, int]] = []
    tasks = []
    for design in designs:
        laid_out = [unknowns(each, design, sharing) for each, sharing in zip(theories, shared, strict=True)]
        sources = [_Source.of(each, drawn[each.theory.name]) for each in laid_out]
        folds = scoring.folds_for(design, shared, None) if criterion == "held-out" else None
        if criterion == "held-out" and not folds:
            raise InputError("With one person and one item, nothing can be held out.")
        rivals = [(each.problem, each.identification[0]) for each in laid_out]
        size = max(
            1, TASK_RATINGS // (len(design) * _starts(rivals[0][0]) * (len(folds.held_out) if folds else 1))
        )
        for sd, true in product(noises, range(len(theories))):
            pieces = [range(start, min(start + size, runs)) for start in range(0, runs, size)]
            tasks += [
                _Trials(sources[true], true, rivals, sd, criterion, folds, seed, piece) for piece in pieces
            ]
            cases.append((laid_out[true], sd, len(pieces)))
    names, outcomes = [each.name for each in theories], workers.map(_Trials.run, tasks)
    found = [_case(truth, sd, names, list(islice(outcomes, count))) for truth, sd, count in cases]
    description = f"Each person rates the four inferences on {items} item{'s' * (items > 1)}"
    description += ", before and after the conditional" * before + ", with half of them reversed" * reversed
    return Simulation(
        found, runs, CRITERIA[criterion], f"{description}.", dict(zip(names, shared, strict=True)), drawn
    )


def simulated_ratings(
    theory: TheoryLike,
    *,
    divergence: str | Sequence[str] = (),
    people: int = 20,
    noise: float = 5,
    items: int = 4,
    before: bool = True,
    reversed: bool = False,
    share: Mapping[str, str] | None = None,
    draw: Ranges | None = None,
    seed: int = 0,
) -> Columns:
    """One data set as `simulate` makes them, as columns that `fit` takes. Those named true_... hold the truth."""
    theories, design = chosen_theories(theory, divergence, RIVALS), _planned(people, items, before, reversed)
    if len(theories) > 1:
        raise InputError("One data set comes from one theory under one divergence.")
    truth = unknowns(theories[0], design, sharings(theories, share, design)[0])
    source = _Source.of(truth, _drawn(theories, draw)[truth.theory.name])
    points, ratings = source.sample(_noise(noise), whole_number(seed, "seed", 0, 2**63), range(1))
    columns: Columns = {level: [c.labels[code] for code in c.codes] for level, c in design.columns.items()}
    if before:
        columns["phase"] = np.where(design.before, "before", "after").tolist()
    if reversed:
        columns["direction"] = np.where(design.reversed, "reversed", "original").tolist()
    columns["inference"] = [INFERENCES[place] for place in design.inference]
    columns["response"] = (100 * ratings[0]).round(2).tolist()
    columns[SIMULATED_COLUMN] = [truth.theory.name] * len(design)
    values = points[0][truth.problem.sparsity.slots].round(4).T.tolist()
    return columns | {
        f"true_{name}": column for name, column in zip(truth.theory.parameters, values, strict=True)
    }


def _starts(problem: LeastSquares) -> int:
    """On ratings this regular, only theories whose updates need a search have many local minima."""
    return STARTS if any(prediction.stages for prediction, _ in problem.predictions) else STARTS // 2


def _several(given: Any, what: str) -> list[Any]:
    values = (
        list(dict.fromkeys(given)) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )
    if not values:
        raise InputError(f"Give at least one {what}.")
    return values


def _noise(value: Any) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= 100):
        raise InputError(f"The noise is an SD in rating points, from 0 to 100, not {value!r}.")
    return float(value)


def _planned(people: Any, items: Any, before: bool, reverse: bool) -> Design:
    people, items = (
        whole_number(people, "number of people", 1, RATINGS),
        whole_number(items, "items", 1, RATINGS),
    )
    limits.require(people * items * (8 if before else 4), RATINGS, "ratings in one data set")
    person, item, phase, inference = np.indices((people, items, 2 if before else 1, 4)).reshape(4, -1)
    columns = {
        "person": Column([str(number + 1) for number in range(people)], person),
        "item": Column([str(number + 1) for number in range(items)], item),
    }
    return Design(columns, inference, ((person + item) % 2 == 1) & bool(reverse), (phase == 0) & bool(before))


def _drawn(theories: Sequence[Theory], given: Ranges | None) -> dict[str, Ranges]:
    """Unless given, a parameter is drawn from within a quarter of its range of the model's own value."""
    known = dict.fromkeys(name for theory in theories for name in theory.parameters)
    if not isinstance(given, Mapping | None):
        raise InputError("Give draw as a dict, such as {'s': (0.3, 0.9)}.")
    for name in (given or {}).keys() - known:
        raise InputError(f"No theory here has a parameter {name}.", hint=suggest(name, known, "parameters"))
    drawn: dict[str, Ranges] = {}
    for theory in theories:
        ranges = {}
        for name, (low, value, high) in zip(theory.parameters, theory.ranges.T.tolist(), strict=True):
            usual = max(low, value - (high - low) / 4), min(high, value + (high - low) / 4)
            ends: Any = (given or {}).get(name, usual)
            paired = (
                isinstance(ends, Sequence) and len(ends) == 2 and all(isinstance(end, Real) for end in ends)
            )
            if not (paired and low <= ends[0] <= ends[1] <= high):
                raise InputError(
                    f"{name} must be drawn between two rising numbers from {low:g} to {high:g}, not {ends}."
                )
            ranges[name] = round(float(ends[0]), 12), round(float(ends[1]), 12)
        drawn[theory.name] = ranges
    return drawn


@dataclass(frozen=True)
class _Source:
    name: str
    problem: LeastSquares
    ends: Array  # (2, unknowns)

    @classmethod
    def of(cls, truth: Unknowns, drawn: Ranges) -> "_Source":
        ends = np.clip(np.array(list(drawn.values()))[truth.parameter].T, *truth.problem.bounds)
        point = np.random.default_rng(0).uniform(*ends)
        truth.verify(point, truth.problem.evaluate(point[None])[0][0])
        return cls(truth.theory.name, truth.problem, ends)

    def sample(self, noise: float, seed: int, runs: range) -> tuple[Array, Array]:
        """True values and ratings. A run's own seed makes it the same in whatever task it falls."""
        randoms = [np.random.default_rng((seed, run)) for run in runs]
        points = np.array([random.uniform(*self.ends) for random in randoms])
        values = self.problem.evaluate(points)[0]
        if not np.isfinite(values).all():
            raise InputError(
                f"The theory {self.name} has no answer at some of the drawn values.",
                hint="Narrow them with --draw.",
            )
        errors = np.array([random.normal(0, noise / 100, values.shape[1]) for random in randoms])
        return points, np.clip(values + errors, 0, 1)


@dataclass(frozen=True)
class _Trials:
    source: _Source
    true: int
    rivals: Sequence[tuple[LeastSquares, int]]  # each with its number of free parameters
    noise: float
    criterion: str
    folds: scoring.Folds | None
    seed: int
    runs: range

    def run(self) -> tuple[Array, Array]:
        """Each data set's winner, or -1 for a tie; and over them, each unknown's close fits, errors and squares."""
        truth, ratings = self.source.sample(self.noise, self.seed, self.runs)
        size, scores, fitted = ratings.shape[1], [], []
        for problem, rank in self.rivals:
            fitted.append(problem.minimise(ratings, np.ones_like(ratings), _starts(problem), self.seed))
            values = self._held_out(problem, ratings, self.folds) if self.folds else fitted[-1].values
            squares = ((values - ratings) ** 2).sum(axis=1)
            charged = 0 if self.folds else rank
            scores.append(
                [scoring.information(each, size, charged)[self.criterion == "bic"] for each in squares]
            )
        near = np.array(scores) <= np.min(scores, axis=0) + _TIE
        errors, widths = fitted[self.true].point - truth, np.ptp(self.source.problem.bounds, axis=0)
        sums = np.array([np.abs(errors) <= widths / 10, errors, errors**2]).sum(axis=1)
        return np.where(near.sum(axis=0) > 1, -1, near.argmax(axis=0)), sums

    def _held_out(self, problem: LeastSquares, ratings: Array, folds: scoring.Folds) -> Array:
        targets, weights = (
            np.repeat(ratings, len(folds.held_out), axis=0),
            np.tile(folds.weights, (len(ratings), 1)),
        )
        values = problem.minimise(targets, weights, _starts(problem), self.seed).values
        return np.asarray((values.reshape(len(ratings), *folds.held_out.shape) * folds.held_out).sum(axis=1))


def _case(
    truth: Unknowns, noise: float, names: Sequence[str], outcomes: Sequence[tuple[Array, Array]]
) -> Case:
    winners = np.concatenate([winners for winners, _ in outcomes])
    means = np.sum([sums for _, sums in outcomes], axis=0) / len(winners)
    parameters = {}
    for place, name in enumerate(truth.theory.parameters):
        own = truth.parameter == place
        close, bias, square = means[:, own].mean(axis=1).tolist()
        parameters[name] = Recovery(close, bias, square**0.5, not truth.identification[1][own].any())
    wins = {name: float(np.mean(winners == place)) for place, name in enumerate(names)}
    return Case(
        truth.design.count("person"), noise, truth.theory.name, wins, float(np.mean(winners < 0)), parameters
    )
