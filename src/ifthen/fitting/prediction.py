"""Predictions with their gradients: traced programs, and the engine behind them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiled import kernels
from ifthen.engine.plan import Plan
from ifthen.fitting import tape_kernels
from ifthen.fitting.searches import Root, Search
from ifthen.fitting.tape import Program

_APPROACH_STEPS, _LAST_GAP = 30, 1e-6  # each step covers the same share of the way that is left
_DIFFERENCE = 1e-6  # the share of a parameter's range over which the engine's slopes are taken


@dataclass(frozen=True)
class Trace:
    """The program's inputs are the fitted parameters, the given ones, and then what the stages supply."""

    program: Program
    stages: tuple[Search, ...]
    inputs: int

    @cached_property
    def has_root(self) -> bool:
        return any(isinstance(stage, Root) for stage in self.stages)

    def run(
        self, inputs: Array, places: Array, values: Array, slopes: Array, memory: Sequence[Array]
    ) -> Array:
        """See `Prediction.run`. Returns the columns of `inputs` that have no answer."""
        for stage, remembered in zip(self.stages, memory, strict=False):
            stage.supply(inputs, places, remembered)
        if not self.program.run(inputs, places, values, slopes):
            return places[:0]
        return np.flatnonzero(~np.isfinite(values[places, 0] + slopes[places].sum(axis=1)))

    def reads(self) -> set[int]:
        programs = [self.program, *(each.knowns for each in self.stages)]
        return {
            int(x) for each in programs for operation, x, _ in each.code if operation == tape_kernels.INPUT
        }


@dataclass(frozen=True)
class Prediction:
    """One prompt's answer. The engine gives it, with finite differences, wherever there is no trace or that fails."""

    plan: Plan
    names: Sequence[str]  # of the fitted parameters, and then the given ones
    ranges: Array  # (2, fitted parameters)
    own: Array  # the model's value for each of the names
    trace: Trace | None

    @property
    def inputs(self) -> int:
        return self.trace.inputs if self.trace else len(self.names)

    @property
    def stages(self) -> tuple[Search, ...]:
        return self.trace.stages if self.trace else ()

    @property
    def is_slow(self) -> bool:
        """Whether each point is an update of its own."""
        return not self.trace and (self.plan.settings.compromise or not self.plan.batched)

    def depends_on(self, parameter: int) -> bool:
        return not self.trace or parameter in self.trace.reads()

    def run(
        self, inputs: Array, places: Array, values: Array, slopes: Array, memory: Sequence[Array]
    ) -> None:
        """Fills rows `places` of `values` (points, 1) and `slopes`. `inputs` has a column for each place."""
        failed = np.arange(len(places))
        if self.trace:
            failed = self.trace.run(inputs, places, values, slopes, memory)
            if len(failed) and self.trace.has_root:
                failed = self._approach(self.trace, inputs, failed, places, values, slopes, memory)
            # Only a clash that gives way, or a root that was missed, has an answer where the trace has none.
            if not (self.plan.settings.compromise or self.trace.has_root):
                return
        if len(failed):
            values[places[failed], 0], slopes[places[failed]] = self._solved(
                inputs[: len(self.names), failed]
            )

    def _approach(
        self,
        trace: Trace,
        inputs: Array,
        failed: Array,
        places: Array,
        values: Array,
        slopes: Array,
        memory: Sequence[Array],
    ) -> Array:
        """Follow the roots from the model's own values to the points that `failed`. Returns those that still do."""
        goal, moving = inputs[: len(self.names), failed], np.empty((len(inputs), len(failed)))
        for left in [*np.geomspace(1, _LAST_GAP, _APPROACH_STEPS), 0]:
            moving[: len(goal)] = goal + left * (self.own[:, None] - goal)
            still = trace.run(moving, places[failed], values, slopes, memory)
        return np.asarray(failed[still])

    def _solved(self, points: Array) -> tuple[Array, Array]:
        points, back = np.unique(points, axis=1, return_inverse=True)
        values, (low, high) = self._evaluated(points), self.ranges[:, :, None]
        slopes, answered = np.zeros((len(low), len(values))), np.isfinite(values)
        if len(low) and answered.any():
            points = points[:, answered]
            steps = _DIFFERENCE * (high - low) * np.where(points[: len(low)] < (low + high) / 2, 1, -1)
            moved = np.repeat(points[:, None], len(low), axis=1)
            moved[np.diag_indices(len(low))] += steps
            found = self._evaluated(moved.reshape(len(points), -1)).reshape(steps.shape)
            slopes[:, answered] = (found - values[answered]) / steps
        return values[back.ravel()], slopes.T[back.ravel()]

    def _evaluated(self, points: Array) -> Array:
        outcome = self.plan.evaluate(dict(zip(self.names, points, strict=True)))
        return np.asarray(np.where(outcome.status, np.nan, outcome.values[0]))


@dataclass(frozen=True)
class Predictor:
    """A theory's predictions for the ratings of a design.

    A point is a row of numbers, and `slots` (ratings, fitted parameters) says which of them each rating takes.
    """

    predictions: tuple[Prediction, ...]
    ratings: tuple[Array, ...]  # those of each prediction
    given: Array  # (ratings, given parameters)

    @classmethod
    def of(cls, predictions: Sequence[Prediction], prompt: Array, given: Array) -> "Predictor":
        used = np.unique(prompt)
        ratings = tuple(np.flatnonzero(prompt == each) for each in used)
        return cls(
            tuple(predictions[each] for each in used), ratings, np.ascontiguousarray(given, dtype=float)
        )

    @property
    def prompt(self) -> Array:
        """Each rating's place in `predictions`."""
        places = np.empty(len(self.given), dtype=np.intp)
        for place, ratings in enumerate(self.ratings):
            places[ratings] = place
        return places

    def memory(self, points: int) -> list[Array]:
        """Room for where each stage's search ended at each point and rating, so that the next starts there."""
        depth = max(len(each.stages) for each in self.predictions)
        widths = [
            max(each.stages[position].unknowns for each in self.predictions if len(each.stages) > position)
            for position in range(depth)
        ]
        return [np.zeros((points * len(self.given), width)) for width in widths]

    def run(
        self,
        points: Array,
        slots: Array,
        parts: Array,
        active: Array,
        values: Array,
        slopes: Array,
        memory: Sequence[Array],
    ) -> None:
        """Fills `values` (points, ratings) and `slopes` wherever `active` (points, parts) marks a rating's part."""
        gather = kernels(tape_kernels, math.inf).gather
        values, slopes = values.reshape(-1, 1), slopes.reshape(values.size, slots.shape[1])
        for prediction, ratings in zip(self.predictions, self.ratings, strict=True):
            places = np.empty(len(points) * len(ratings), dtype=np.intp)
            inputs = np.empty((prediction.inputs, len(places)))
            count = gather(points, slots, self.given, ratings, parts, active, inputs, places)
            prediction.run(inputs, places[:count], values, slopes, memory)

    def at(
        self, inputs: Array, memory: Sequence[Array] | None = None, wanted: Array | bool = True
    ) -> tuple[Array, Array]:
        """As `evaluate`, from each rating's own values (points, ratings, fitted parameters)."""
        slots = np.arange(inputs[0].size, dtype=np.uint32).reshape(inputs.shape[1:])
        return self.evaluate(inputs.reshape(len(inputs), slots.size), slots, memory, wanted)

    def evaluate(
        self, points: Array, slots: Array, memory: Sequence[Array] | None = None, wanted: Array | bool = True
    ) -> tuple[Array, Array]:
        """The predictions (points, ratings), and their gradients by the fitted parameters.

        A rating that is not `wanted` gets 1/2, which any noise allows, and no gradient.
        """
        slopes = np.zeros((len(points), *slots.shape))
        values, parts = np.full(slopes.shape[:2], 0.5), np.full(len(slots), wanted, dtype=np.intp)
        active, memory = np.tile([False, True], (len(points), 1)), memory or self.memory(len(points))
        self.run(np.ascontiguousarray(points), slots, parts, active, values, slopes, memory)
        return values, slopes
