"""Maximum likelihood for many runs in step: the starts, the folds and the simulated data sets of one design."""

import math
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiled import kernels
from ifthen.fitting import optimiser_kernels
from ifthen.fitting.noise import Noise
from ifthen.fitting.optimiser_kernels import SLIGHT, Observed, RunStates, Sparsity
from ifthen.fitting.prediction import Predictor

STARTS = 6
ITERATIONS = 1000
TASK_RATINGS = 30_000  # over all the runs and starts of one task; enough to make the cost of a call small
# A search ends at a step that gains a smaller share of the cost than its tolerance, or at its last iteration.
_ROUGH, _FINE = (1e-4, 60), (1e-7, ITERATIONS)
_ROUNDS = 6  # of restarting people and items
_SD_ROUNDS, _SD_SETTLED = 50, 1e-4  # of fitting the unknowns and a censored SD in turn; its relative change


@dataclass(frozen=True)
class Optimum:
    """The first axis of each field is the run."""

    point: Array
    values: Array
    cost: Array
    converged: Array


@dataclass(frozen=True)
class Objective:
    """A theory on a design, as a function of its unknowns. It is cheap to send to another process."""

    sparsity: Sparsity
    # Each frees the people or the items, who are independent while the rest is fixed.
    sides: tuple[Sparsity, ...]
    predictor: Predictor
    noise: Noise
    bounds: Array  # (2, unknowns)
    default: Array  # the model's own values

    def evaluate(self, point: Array) -> tuple[Array, Array]:
        """For each row of unknowns, the predictions and their gradients by the theory's parameters."""
        return self.predictor.evaluate(point, self.sparsity.slots)

    def borne_on(self, weights: Array) -> Array:
        """Which unknowns belong to a rating that has weight."""
        return np.bincount(self.sparsity.slots[weights > 0].ravel(), minlength=len(self.default)) > 0

    def scattered(self, count: int, random: np.random.Generator) -> Array:
        low, high = self.bounds
        return np.asarray(low + (high - low) * random.uniform(0.05, 0.95, (count, len(low))))

    def minimise(self, shares: Array, weights: Array, starts: int, seed: int) -> Optimum:
        """The likeliest unknowns for each row of answers and weights. No row's result depends on another."""
        values = self.evaluate(self.default[None])[0].repeat(len(shares), axis=0)
        if not len(self.default):
            return Optimum(
                np.empty((len(shares), 0)), values, np.zeros(len(shares)), np.ones(len(shares), bool)
            )
        answers = Observed(shares, weights, self.noise.best_sd(values, shares, weights), self.noise.kind)
        point = self._explored(answers, starts, np.random.default_rng(seed))
        best = self._search(self.sparsity, answers, point[:, None], *_FINE)[0]
        # Only under censoring does the SD bear on where the optimum lies.
        for _ in range(_SD_ROUNDS if self.noise.name == "censored" else 0):
            sd = self.noise.best_sd(best.values, shares, weights)
            going = np.flatnonzero(np.abs(sd / answers.sd - 1) > _SD_SETTLED)
            if not len(going):
                break
            answers.sd[going] = sd[going]
            moved = self._search(self.sparsity, _runs(answers, going), best.point[going, None], *_FINE)[0]
            for name, array in vars(moved).items():
                getattr(best, name)[going] = array
        return best

    def _explored(self, answers: Observed, starts: int, random: np.random.Generator) -> Array:
        """A rough optimum for each run.

        With many people, no start of the whole puts everyone in their best local minimum. So if the starts end
        apart, each person and each item is then restarted alone, for as long as that gains.
        """
        runs, ratings = answers.shares.shape
        points = np.tile(np.vstack([self.default, self.scattered(starts - 1, random)]), (runs, 1, 1))
        best, apart = self._search(self.sparsity, answers, points, *_ROUGH)
        point, cost, going = best.point, best.cost, np.flatnonzero(apart)
        for _ in range(_ROUNDS if self.sides else 0):
            if not len(going):
                break
            own, moved = _runs(answers, going), point[going]
            for side in self.sides:
                points = np.repeat(moved[:, None], starts, axis=1)
                points[:, 1:, side.unknowns] = self.scattered(starts - 1, random)[:, side.unknowns]
                moved = self._search(side, own, points, *_ROUGH)[0].point
            best, _ = self._search(self.sparsity, own, moved[:, None], *_ROUGH)
            before, point[going], cost[going] = cost[going], best.point, best.cost
            going = going[before - cost[going] > 3e-4 * (before + SLIGHT * ratings)]
        return point

    def _search(
        self, sparsity: Sparsity, answers: Observed, points: Array, tolerance: float, iterations: int
    ) -> tuple[Optimum, Array]:
        """From points (run, start, unknown), each part's best end, and whether a run's starts ended apart."""
        starts, trial = points.shape[1], points.reshape(len(points) * points.shape[1], -1).copy()
        by_part = len(trial), len(sparsity.part_blocks) - 1
        parts, owners = np.zeros(len(sparsity.ratings), np.intp), np.zeros(trial.shape[1], np.intp)
        if by_part[1] > 1:
            parts[sparsity.ratings] = np.repeat(np.arange(by_part[1]), np.diff(sparsity.block_ratings))
            owners[sparsity.unknowns] = np.repeat(np.arange(by_part[1]), np.diff(sparsity.block_unknowns))
        by_rating = len(trial), len(parts)
        search = RunStates(
            active=np.ones(by_part, dtype=bool),
            cost=np.full(by_part, np.inf),
            damping=np.ones(by_part),
            foreseen=np.ones(by_part),
            point=np.repeat(points[:, 0], starts, axis=0),
            values=np.full(by_rating, np.nan),
            slopes=np.zeros((len(trial), *sparsity.slots.shape)),
            residuals=np.empty(by_rating),
            curvatures=np.empty(by_rating),
            trial=trial,
            trial_values=np.empty(by_rating),
            trial_slopes=np.zeros((len(trial), *sparsity.slots.shape)),
            trial_terms=np.empty((2, len(parts))),
        )
        answers = _runs(answers, np.repeat(np.arange(len(points)), starts))
        advance, memory = kernels(optimiser_kernels, math.inf).advance, self.predictor.memory(len(trial))
        for _ in range(iterations):
            self.predictor.run(
                trial, sparsity.slots, parts, search.active, search.trial_values, search.trial_slopes, memory
            )
            advance(sparsity, search, answers, self.bounds, tolerance)
            if not search.active.any():
                break
        costs = search.cost.reshape(len(points), starts, -1)
        best = costs.argmin(axis=1) + np.arange(0, len(trial), starts)[:, None]
        optimum = Optimum(
            np.take_along_axis(search.point, best[:, owners], axis=0),
            np.take_along_axis(search.values, best[:, parts], axis=0),
            costs.min(axis=1).sum(axis=1),
            np.logical_not(np.take_along_axis(search.active, best, axis=0).any(axis=1)),
        )
        return optimum, (costs.max(axis=1) > costs.min(axis=1) * (1 + 1e-3) + SLIGHT / 100).any(axis=1)

    def identification(self, slopes: Array) -> tuple[int, Array]:
        """The rank of the Jacobian (ratings, parameters), and the unknowns that can move while no prediction does."""
        sparsity, widths = self.sparsity, self.bounds[1] - self.bounds[0]
        if not len(widths):
            return 0, np.zeros(0, dtype=bool)
        scale = np.bincount(sparsity.slots.ravel(), slopes.ravel() ** 2, len(widths)) + 1e-6 / widths**2
        probe = np.random.default_rng(0).uniform(1, 2, len(widths)) / np.sqrt(scale)
        solve, found = kernels(optimiser_kernels, math.inf).solve, []
        for ridge in (1e-11, 1e-12):
            pivots, moved = ridge * scale, ridge * scale * probe
            for part in range(len(sparsity.part_blocks) - 1):
                solve(sparsity, part, slopes, np.ones(len(slopes)), pivots, moved)
            found.append((pivots, moved))
        # A pivot that shrinks with the ridge is nothing else. What the ridge alone holds back of the probe is
        # its part in the null space.
        (coarse, _), (fine, moved) = found
        return int((coarse < 3 * fine).sum()), np.abs(moved / probe) > 1e-4


def _runs(answers: Observed, chosen: Array) -> Observed:
    shares, weights, sd = (np.ascontiguousarray(each[chosen], dtype=float) for each in answers[:3])
    return Observed(shares, weights, sd, answers.noise)
