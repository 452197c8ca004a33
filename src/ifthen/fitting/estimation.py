"""One theory fitted to some sets of answers, pooled or not. `fit` and `simulate` both come down to this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ifthen.arithmetic import Array, quietly
from ifthen.fitting.marginal import Cohort, Pooling, cohorts
from ifthen.fitting.noise import SD_RANGE
from ifthen.fitting.optimiser import Objective
from ifthen.fitting.pooling import FOR_ESTIMATES, FOR_SCORES, Marginal, State, Surpassed, explored, fitted
from ifthen.fitting.unknowns import MARGIN, Unknowns

WIDEST = 5.0  # spread of a population, in log odds; most people are then near an end of the range
_FIRST_SPREAD, _FIRST_ODDS = 0.7, 12.0  # at which a pooled fit starts, and the longest odds of its mean there
_RESTARTS = 3  # from better points that the profiles come upon
_PROFILED = 8  # populations of one parameter; the means of more get Wald intervals
_NORMAL_95 = 1.959964
_GRID = np.linspace(-8, 8, 161)  # standard normal deviates, for the trapezoid rule
_DENSITY = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()


class Interval(NamedTuple):
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float


class Moments(NamedTuple):
    """A population's mean and SD, on its parameter's own scale and in log odds of the parameter's range."""

    mean: Interval
    spread: Interval
    logit_mean: Interval
    logit_spread: Interval


@dataclass(frozen=True)
class Estimation:
    """The arrays that have an entry for each rating cover those without weight too."""

    point: Array  # the unknowns; a pooled one is its population's median
    inputs: Array  # (ratings, parameters); a pooled one is the person's posterior mean
    values: Array  # the predictions
    losses: Array  # minus the log of each answer's predicted chance or density, for one trial
    loss: float  # minus the log-likelihood of the answers that have weight
    sd: float
    converged: bool
    # The rest belongs to a pooled fit that was asked for intervals.
    ends: Array | None = None  # (2, ratings, parameters): those of each input's interval
    populations: dict[int, Moments] = field(default_factory=dict)  # by unknown
    doubt: float = 0.0  # about the loss, from the quadrature


@dataclass(frozen=True)
class Estimator:
    """It is cheap to send to another process."""

    objective: Objective
    parameter: Array  # of each unknown
    cohorts: Sequence[Cohort]  # none unless something is pooled

    @classmethod
    def of(cls, unknowns: Unknowns) -> "Estimator":
        return cls(unknowns.objective, unknowns.parameter, cohorts(unknowns) if len(unknowns.pooled) else [])

    def run(
        self, shares: Array, weights: Array, starts: int, seed: int, intervals: Array
    ) -> list[Estimation]:
        """A fit for each row of `shares` and `weights`, with intervals where `intervals` says so."""
        objective, noise = self.objective, self.objective.noise
        with quietly():
            optimum = objective.minimise(shares, weights, starts, seed)
            points = np.array([self._filled(*run) for run in zip(optimum.point, weights, strict=True)])
            values = objective.evaluate(points)[0]
            answered = np.isfinite(noise.losses(values, shares, 1.0)[0]).all(axis=1, keepdims=True)
            points, values = (
                np.where(answered, points, optimum.point),
                np.where(answered, values, optimum.values),
            )
            sd = noise.best_sd(values, shares, weights)
            if self.cohorts:
                others = np.vstack(
                    [objective.default, objective.scattered(starts, np.random.default_rng(seed))]
                )
                cases = zip(points, sd, shares, weights, intervals, strict=True)
                return [self._pooled(others[: starts - 1], *case) for case in cases]
            losses = noise.losses(values, shares, sd)[0]
        totals, inputs = (weights * losses).sum(axis=1).tolist(), points[:, objective.sparsity.slots]
        runs = zip(
            points, inputs, values, losses, totals, sd.tolist(), optimum.converged.tolist(), strict=True
        )
        return [Estimation(*run) for run in runs]

    def _filled(self, point: Array, weights: Array) -> Array:
        """The point, with each unknown that no counted rating bears on set to the mean of its fellows."""
        seen = self.objective.borne_on(weights)
        totals, counts = (np.bincount(self.parameter, each)[self.parameter] for each in (point * seen, seen))
        return np.where(seen, point, totals / counts)

    def _pooled(
        self, others: Array, alike: Array, sd: float, shares: Array, weights: Array, intervals: bool
    ) -> Estimation:
        """The fit in which people differ. It starts from the one in which they are `alike`, and from `others`."""
        pooling = self.cohorts[0].pooling
        means, spreads = np.isin(self.parameter, pooling.pooled), np.ones(len(pooling.pooled))
        low, high = pooling.ranges[:, self.parameter]
        starts = np.vstack([alike, np.where(self.objective.borne_on(weights), others, alike)])
        starts = np.where(
            means, np.log(np.clip((starts - low) / (high - starts), 1 / _FIRST_ODDS, _FIRST_ODDS)), starts
        )
        bounds = np.where(means, np.log(1 / MARGIN) * np.array([[-1], [1]]), self.objective.bounds)
        bounds = np.column_stack([bounds, np.outer([0, WIDEST], spreads), np.log(SD_RANGE)])
        stride = np.concatenate([np.where(means, 1.5, 0.3 * (high - low)), spreads, [1]])
        marginal, rest = (
            Marginal(self.cohorts, shares, weights, bounds, stride),
            [*_FIRST_SPREAD * spreads, np.log(sd)],
        )
        tolerance, populations = FOR_ESTIMATES if intervals else FOR_SCORES, {}
        best = fitted(marginal, explored(marginal, (np.append(start, rest) for start in starts)), tolerance)
        for restarts in range(_RESTARTS, -1, -1) if intervals else ():
            covariance = best.marginal.covariance(best.state)
            try:
                populations = self._populations(best.marginal, best.state, covariance, restarts > 0)
                break
            except Surpassed as better:
                best = fitted(best.marginal, better.state, tolerance)
        inputs, values, losses, ends = self._posterior(best.marginal, best.state)
        point = best.state.point[: len(means)].copy()
        point[means] = (low + (high - low) / (1 + np.exp(-point)))[means]
        found = point, inputs, values, losses, best.loss, best.marginal.sd(best.state.point), best.converged
        if not intervals:
            return Estimation(*found)
        # Wald's intervals, for the unknowns that are not pooled.
        reach = _NORMAL_95 * np.diag(covariance)[: len(point)] ** 0.5
        wald = np.clip([point - reach, point + reach], low, high)
        slots = self.objective.sparsity.slots
        ends = np.where(means[slots], ends, wald[:, slots])
        return Estimation(*found, ends, populations, best.doubt)

    def _posterior(self, marginal: Marginal, state: State) -> tuple[Array, Array, Array, Array]:
        """The `inputs`, `values`, `losses` and pooled `ends` of an Estimation: averages over each person's values."""
        inputs = np.empty(self.objective.sparsity.slots.shape)
        values, losses, ends = np.empty(len(inputs)), np.empty(len(inputs)), np.zeros((2, *inputs.shape))
        for cohort, at in marginal.integrals(state.point, state, everything=True):
            pooling, own = cohort.pooling, cohort.ratings
            weights = at.weights[:, cohort.person, cohort.cluster]
            logs = np.log(weights) - at.losses[0]
            values[own] = (weights * at.values).sum(axis=0)
            losses[own], inputs[own] = -np.logaddexp.reduce(logs, axis=0), state.point[cohort.slots]
            for cluster, (place, z) in zip(pooling.cluster, cohort.log_odds(state.point, at.u), strict=True):
                weights = at.weights[:, cohort.person, cluster]
                centre = (weights * z).sum(axis=0)
                reach = _NORMAL_95 * (weights * (z - centre) ** 2).sum(axis=0) ** 0.5
                inputs[own, place] = (weights * pooling.values(place, z)[0]).sum(axis=0)
                ends[:, own, place] = pooling.values(place, np.array([centre - reach, centre + reach]))[0]
        return inputs, values, losses, ends

    def _populations(
        self, marginal: Marginal, state: State, covariance: Array, restart: bool
    ) -> dict[int, Moments]:
        """Profile intervals, which few people widen as they widen Student's t."""
        from scipy.special import stdtrit

        def ends(entry: int, profiled: bool) -> list[Array]:
            people = max(int(sum((cohort.fronts == entry).any(axis=1).sum() for cohort in self.cohorts)), 2)
            ratio = stdtrit(people - 1, 0.975) ** 2 / (people - 1)
            if profiled:
                root = (people * np.log1p(ratio)) ** 0.5
                return [
                    marginal.profile_end(state, covariance, entry, sign * root, restart) for sign in (-1, 1)
                ]
            reach = (people * ratio / covariance[entry, entry]) ** 0.5
            return [marginal.along(state.point, covariance[entry], sign * reach) for sign in (-1, 1)]

        pooling, found = self.cohorts[0].pooling, {}
        for place, parameter in enumerate(pooling.pooled):
            spread, means = len(self.parameter) + place, np.flatnonzero(self.parameter == parameter).tolist()
            spread_ends = ends(spread, True)
            for mean in means:
                pair, limits = [mean, spread], np.array([ends(mean, len(means) <= _PROFILED), spread_ends])
                own = covariance[np.ix_(pair, pair)]
                found[mean] = _moments(pooling, parameter, state.point[pair], own, limits[..., pair])
        return found


def logistic_moments(mean: float, spread: float) -> tuple[float, float]:
    """The mean and the SD of a share whose log odds are normal."""
    shares = 1 / (1 + np.exp(-(mean + spread * _GRID)))
    centre = float(_DENSITY @ shares)
    return centre, float(_DENSITY @ (shares - centre) ** 2) ** 0.5


def _moments(pooling: Pooling, parameter: int, point: Array, covariance: Array, ends: Array) -> Moments:
    """`point` is the mean and spread in log odds. `ends` (2, 2, 2) has the points at the ends of the profile of each.

    On the parameter's own scale, each moment moves along the profile of its counterpart. What the other one adds
    to its variance is then added in squares.
    """

    def own_scale(at: Array) -> Array:
        mean, sd = logistic_moments(*at)
        return np.array([np.log(mean / (1 - mean)), sd])

    # The profiles know the two variances better than the information does, which gives only the correlation.
    factors = np.abs(np.diag(ends[:, 1] - ends[:, 0])) / (2 * _NORMAL_95) / np.diag(covariance) ** 0.5 + 1e-9
    covariance = covariance * np.outer(factors, factors)
    centre, step = own_scale(point), 1e-5
    slopes = np.array([own_scale(point + step * unit) - centre for unit in np.eye(2)]).T / step
    found = []
    for j in range(2):
        other = slopes[j] @ covariance @ slopes[j] - (slopes[j] @ covariance[j]) ** 2 / covariance[j, j]
        moves = [0, *(own_scale(end)[j] - centre[j] for end in ends[j])]
        down, up = np.hypot([min(moves), max(moves)], _NORMAL_95 * max(other, 0) ** 0.5)
        found.append(centre[j] + np.array([0, -down, up]))
    low, high = pooling.ranges[:, parameter]
    natural = low + (high - low) / (1 + np.exp(-found[0])), (high - low) * np.clip(found[1], 0, 0.5)
    logits = (np.array([point[j], *ends[j, :, j]]) for j in range(2))
    return Moments(*(Interval(*each.tolist()) for each in (*natural, *logits)))
