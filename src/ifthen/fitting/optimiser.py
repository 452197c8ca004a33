"""Least squares for many runs in step: the starts, the folds and the simulated data sets of one design."""

import math
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiled import kernels
from ifthen.fitting import optimiser_kernels, tape_kernels
from ifthen.fitting.optimiser_kernels import SLIGHT, Search, Sparsity
from ifthen.fitting.prediction import Prediction

STARTS = 6
ITERATIONS = 1000
TASK_RATINGS = 30_000  # over all the runs and starts of one task; enough to make the cost of a call small
# A search ends at a step that gains a smaller share of the cost than its tolerance, or at its last iteration.
_ROUGH, _FINE = (1e-4, 60), (1e-7, ITERATIONS)
_ROUNDS = 6  # of restarting people and items


@dataclass(frozen=True)
class Optimum:
    """The first axis of each field is the run."""

    point: Array
    values: Array
    converged: Array


@dataclass(frozen=True)
class LeastSquares:
    """A theory on a design. It holds only arrays, so it is cheap to send to another process."""

    sparsity: Sparsity
    sides: tuple[
        Sparsity, ...
    ]  # each frees the people or the items, who are independent while the rest is fixed
    predictions: tuple[tuple[Prediction, Array], ...]  # each with the ratings that it predicts
    bounds: Array  # (2, unknowns)
    default: Array  # the model's own values

    def _evaluate(self, point: Array, parts: Array, active: Array, values: Array, slopes: Array) -> None:
        gather = kernels(tape_kernels, math.inf).gather
        values, slopes = values.reshape(-1, 1), slopes.reshape(values.size, -1)
        for prediction, ratings in self.predictions:
            places = np.empty(len(point) * len(ratings), dtype=np.intp)
            inputs = np.empty((prediction.inputs, len(places)))
            count = gather(point, self.sparsity.slots, ratings, parts, active, inputs, places)
            prediction.run(inputs, places[:count], values, slopes)

    def evaluate(self, point: Array) -> tuple[Array, Array]:
        """For each row of unknowns, the predictions and their gradients by the theory's parameters."""
        slopes = np.zeros((len(point), *self.sparsity.slots.shape))
        values, parts = np.empty(slopes.shape[:2]), np.zeros(slopes.shape[1], dtype=np.intp)
        self._evaluate(
            np.ascontiguousarray(point), parts, np.ones((len(point), 1), dtype=bool), values, slopes
        )
        return values, slopes

    def borne_on(self, weights: Array) -> Array:
        """Which unknowns belong to a rating that has weight."""
        return np.bincount(self.sparsity.slots[weights > 0].ravel(), minlength=len(self.default)) > 0

    def scattered(self, count: int, random: np.random.Generator) -> Array:
        low, high = self.bounds
        return np.asarray(low + (high - low) * random.uniform(0.05, 0.95, (count, len(low))))

    def minimise(self, targets: Array, weights: Array, starts: int, seed: int) -> Optimum:
        """The least weighted squares for each row of targets and weights. No row's result depends on another.

        With many people, no start of the whole puts everyone in their best local minimum. So if the starts end
        apart, each person and each item is then restarted alone, for as long as that gains.
        """
        random, runs = np.random.default_rng(seed), np.arange(len(targets))

        def costs(rows: Array, values: Array) -> Array:
            return np.asarray((weights[rows] * (values - targets[rows]) ** 2).sum(axis=1))

        points = np.tile(np.vstack([self.default, self.scattered(starts - 1, random)]), (len(runs), 1, 1))
        best, spread = self._search(self.sparsity, targets, weights, points, *_ROUGH)
        point, cost, going = best.point, costs(runs, best.values), runs[spread]
        for _ in range(_ROUNDS if self.sides else 0):
            if not len(going):
                break
            problem, moved = (targets[going], weights[going]), point[going]
            for side in self.sides:
                points = np.repeat(moved[:, None], starts, axis=1)
                points[:, 1:, side.unknowns] = self.scattered(starts - 1, random)[:, side.unknowns]
                moved = self._search(side, *problem, points, *_ROUGH)[0].point
            best, _ = self._search(self.sparsity, *problem, moved[:, None], *_ROUGH)
            before, point[going], cost[going] = cost[going], best.point, costs(going, best.values)
            going = going[before - cost[going] > 3e-4 * (before + SLIGHT * targets.shape[1])]
        return self._search(self.sparsity, targets, weights, point[:, None], *_FINE)[0]

    def _search(
        self,
        sparsity: Sparsity,
        targets: Array,
        weights: Array,
        points: Array,
        tolerance: float,
        iterations: int,
    ) -> tuple[Optimum, Array]:
        """From points (run, start, unknown), each part's best end, and whether a run's starts ended apart."""
        starts, trial = points.shape[1], points.reshape(len(points) * points.shape[1], -1).copy()
        by_part = len(trial), len(sparsity.part_blocks) - 1
        parts, owners = np.zeros(len(sparsity.ratings), np.intp), np.zeros(trial.shape[1], np.intp)
        if by_part[1] > 1:
            parts[sparsity.ratings] = np.repeat(np.arange(by_part[1]), np.diff(sparsity.block_ratings))
            owners[sparsity.unknowns] = np.repeat(np.arange(by_part[1]), np.diff(sparsity.block_unknowns))
        search = Search(
            active=np.ones(by_part, dtype=bool),
            cost=np.full(by_part, np.inf),
            damping=np.ones(by_part),
            foreseen=np.ones(by_part),
            point=np.repeat(points[:, 0], starts, axis=0),
            values=np.full((len(trial), len(parts)), np.nan),
            slopes=np.zeros((len(trial), *sparsity.slots.shape)),
            trial=trial,
            trial_values=np.empty((len(trial), len(parts))),
            trial_slopes=np.zeros((len(trial), *sparsity.slots.shape)),
        )
        targets, weights = (np.repeat(rows, starts, axis=0).astype(float) for rows in (targets, weights))
        advance = kernels(optimiser_kernels, math.inf).advance
        for _ in range(iterations):
            self._evaluate(trial, parts, search.active, search.trial_values, search.trial_slopes)
            advance(sparsity, search, targets, weights, self.bounds, tolerance)
            if not search.active.any():
                break
        costs = search.cost.reshape(len(points), starts, -1)
        best = costs.argmin(axis=1) + np.arange(0, len(trial), starts)[:, None]
        optimum = Optimum(
            np.take_along_axis(search.point, best[:, owners], axis=0),
            np.take_along_axis(search.values, best[:, parts], axis=0),
            np.logical_not(np.take_along_axis(search.active, best, axis=0).any(axis=1)),
        )
        return optimum, (costs.max(axis=1) > costs.min(axis=1) * (1 + 1e-3) + SLIGHT / 100).any(axis=1)

    def identification(self, point: Array) -> tuple[int, Array]:
        """The rank of the Jacobian at a point, and the unknowns that can move there while no prediction does."""
        sparsity, slopes = self.sparsity, self.evaluate(point[None])[1][0]
        widths = self.bounds[1] - self.bounds[0]
        scale = np.bincount(sparsity.slots.ravel(), slopes.ravel() ** 2, len(point)) + 1e-6 / widths**2
        probe = np.random.default_rng(0).uniform(1, 2, len(point)) / np.sqrt(scale)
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
