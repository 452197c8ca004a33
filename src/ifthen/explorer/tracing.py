"""The curves of a scene. Where points are costly, a coarse curve comes first, and later requests refine it."""

import time
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ifthen import InputError, Model
from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Term
from ifthen.engine.plan import Plan
from ifthen.explorer.panels import slider_range
from ifthen.explorer.scene import Scene
from ifthen.views import updates
from ifthen.views.markup import joined
from ifthen.views.svg_curves import Curves

QUESTIONS = 12
_POINTS = 101
_BUDGET = 0.012  # seconds of work between two pictures
_COARSE_FIRST = np.array(
    list(dict.fromkeys(i for stride in (100, 50, 25, 10, 5, 2, 1) for i in range(0, _POINTS, stride)))
)


class _Tracer:
    """The plans for one model and its settings, and the points found so far on one line through its parameters."""

    def __init__(self, model: Model, variants: dict[str, dict[str, Any]], asked: tuple[str, ...]) -> None:
        problem = model.problem
        self.model, self.questions = model, problem.asking(asked)[:QUESTIONS]
        expressions = [question.expression for question in self.questions]
        self.plans = {h: Plan(problem, expressions, problem.configured(**own)) for h, own in variants.items()}
        self.terms = {row: e.under("P") for row, e in enumerate(expressions) if isinstance(e, Term)}
        plain = replace(problem.settings, keep_structure=False, weight_bounds=None)
        self.prior = Plan(problem, list(self.terms.values()), plain)
        self.line: tuple[str, dict[str, float]] | None = None
        # Within one chunk of a small model, a hundred points cost little more than one.
        self.least = _POINTS if all(plan.chunk > 2 * _POINTS for plan in self.plans.values()) else 2
        self.pace = self.least  # how many points fit in the budget

    def advance(self, parameter: str, values: dict[str, float]) -> tuple[Curves, bool]:
        """The curves with some more points, and whether they now have all."""
        ends, others = slider_range(self.model.parameters[parameter]), values | {parameter: 0}
        if self.line != (parameter, others):
            grid = np.linspace(ends.low, ends.high, _POINTS)[_COARSE_FIRST]
            grid[:2] += (
                np.array([not ends.includes_low, -(not ends.includes_high)]) * (grid[1] - grid[0]) / 1000
            )
            self.line, self.grid = (parameter, others), grid
            self.found = np.empty((1 + len(self.plans), len(self.questions), 0))
        done, start = self.found.shape[2], time.perf_counter()
        points = np.append(self.grid[done : done + max(self.pace, done // 4)], values[parameter])
        fresh = self._evaluated({**values, parameter: points}, len(points))
        if len(points) > self.pace or not done:
            self.pace = min(
                max(int(len(points) * _BUDGET / (time.perf_counter() - start)), self.least), _POINTS
            )
        self.found = np.concatenate([self.found, fresh[..., :-1]], axis=2)
        order = np.argsort(self.grid[: self.found.shape[2]])
        prior, *posteriors = np.concatenate([self.found[..., order], fresh[..., -1:]], axis=2)
        curves = Curves(
            parameter,
            (ends.low, ends.high),
            np.append(self.grid[order], values[parameter]),
            [question.label for question in self.questions],
            prior,
            dict(zip(self.plans, posteriors, strict=True)),
        )
        return curves, len(order) == _POINTS

    def _evaluated(self, values: dict[str, Any], count: int) -> Array:
        prior = np.full((len(self.questions), count), np.nan)
        prior[list(self.terms)] = self.prior.evaluate(values).values
        return np.stack([prior, *(plan.evaluate(values).values for plan in self.plans.values())])


@lru_cache(maxsize=1)
def _tracer(model: Model, variants: tuple[tuple[str, Any], ...], asked: tuple[str, ...]) -> _Tracer:
    return _Tracer(model, {heading: dict(settings) for heading, settings in variants}, asked)


def advance(scene: Scene) -> tuple[Curves, bool]:
    model = scene.model
    if not model.parameters:
        raise InputError("A curve needs a parameter.", hint="Add a line such as `let s = 0.5`, and use s.")
    asked = () if model.problem.questions else updates.moved_most(scene.solved()[0])
    if not (model.problem.questions or asked):
        raise InputError("A curve needs a question.", hint="Add a line such as `ask Q(A)`.")
    variants = tuple((heading, tuple(settings.items())) for heading, settings in scene.variants.items())
    parameter = scene.against if scene.against in model.parameters else next(iter(model.parameters))
    return _tracer(model, variants, tuple(sorted(asked))).advance(parameter, scene.values)


def panel(scene: Scene) -> dict[str, Any]:
    curves, complete = advance(scene)
    remarks = []
    if (asked := len(scene.model.problem.questions)) > QUESTIONS:
        remarks.append(f"The first {QUESTIONS} of {asked:,} questions.")
    if any(np.isnan(values).any() for values in curves.posteriors.values()):
        remarks.append("A curve has a gap where there is no answer, as in a conflict.")
    return {
        "html": joined(chart.svg() for chart in curves.charts()),
        "caption": " ".join(remarks),
        "complete": complete,
    }
