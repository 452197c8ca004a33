"""The curves of a scene. Where points are costly, a coarse curve comes first, and later requests refine it."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ifthen import Error, InputError, Model
from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Expression, Extreme, Term
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import Settings
from ifthen.engine.plan import Plan
from ifthen.explorer import glossary
from ifthen.explorer.panels import slider_range
from ifthen.explorer.scene import Scene
from ifthen.studies.ranges import bands
from ifthen.views import updates
from ifthen.views.markup import tag
from ifthen.views.report import Lines, Picture, as_html, notes
from ifthen.views.svg_curves import Curves

QUESTIONS = 12
_POINTS = 101
_BUDGET = 0.012  # seconds of work between two pictures
_LEAST_SHADED = 5  # points, below which a band would mislead
_COARSE_FIRST = np.array(
    list(dict.fromkeys(i for stride in (100, 50, 25, 10, 5, 2, 1) for i in range(0, _POINTS, stride)))
)


class _Trace:
    """Some expressions under several settings, at the points found so far on one line through the parameters.

    `found` is (settings, expressions + 1, points), in the order of the grid. The last row says where
    certainties were conditioned on first. An expression that is None is NaN throughout.
    """

    def __init__(
        self, problem: Problem, expressions: Sequence[Expression | None], settings: Sequence[Settings]
    ):
        self.rows = [row for row, expression in enumerate(expressions) if expression]
        self.plans = [Plan(problem, list(filter(None, expressions)), own) for own in settings if self.rows]
        self.shape = len(settings), len(expressions) + 1
        # Within one chunk of a small model, a hundred points cost little more than one.
        self.least = _POINTS if all(plan.chunk > 2 * _POINTS for plan in self.plans) else 2
        self.pace = self.least  # how many points fit in the budget
        self.restart()

    def restart(self) -> None:
        self.found, self.notes = np.empty((*self.shape, 0)), dict[str, None]()

    @property
    def done(self) -> int:
        return int(self.found.shape[2])

    def advance(
        self, values: Mapping[str, Any], parameter: str, grid: Array, also: Sequence[float] = ()
    ) -> Array:
        """Find some more points of the grid. Returns the values at the points `also`, which are not kept."""
        more, start = grid[self.done : self.done + max(self.pace, self.done // 4)], time.perf_counter()
        points = np.append(more, also)
        fresh = np.full((*self.shape, len(points)), np.nan)
        for own, plan in zip(fresh, self.plans if len(points) else (), strict=False):
            evaluation = plan.evaluate({**values, parameter: points})
            own[self.rows], own[-1] = evaluation.values, evaluation.conditioned
            self.notes |= dict.fromkeys(evaluation.notes)
        if len(more) >= self.pace:
            fitting = int(len(points) * _BUDGET / max(time.perf_counter() - start, 1e-6))
            self.pace = min(max(fitting, self.least), _POINTS)
        self.found = np.concatenate([self.found, fresh[..., : len(more)]], axis=2)
        return fresh[..., len(more) :]


class _Tracer:
    """The traces of one model: the prior, the posteriors, and the lower and upper edges of their bands."""

    def __init__(self, model: Model, variants: dict[str, dict[str, Any]], asked: tuple[str, ...]) -> None:
        problem, self.model, self.headings = model.problem, model, list(variants)
        self.asked = _quantities({question.label: question.expression for question in problem.asking(asked)})
        drawn = list(self.asked.values())[:QUESTIONS]
        terms = [each if isinstance(each, Term) else None for each in drawn]
        settings = [problem.configured(**own) for own in variants.values()]
        nothing = [None] * len(drawn)
        before = nothing if problem.any_prior else [term and term.under("P") for term in terms]
        self.prior = _Trace(problem, before, [replace(Settings(), worth=problem.settings.worth)])
        self.posteriors = _Trace(problem, nothing if problem.any_prior else drawn, settings)
        edges = [Extreme(t, end) if t and t.side == "Q" else None for end in ("low", "high") for t in terms]
        self.edges: _Trace | None = None
        with suppress(Error):  # not every kind of statement has a range
            self.edges = _Trace(problem, edges, settings) if problem.learned or problem.any_prior else None
        self.line: tuple[str, dict[str, float]] | None = None

    def advance(self, parameter: str, values: dict[str, float], shaded: bool) -> tuple[Curves, bool]:
        """The curves with some more points, and whether they now have all."""
        ends, others = slider_range(self.model.parameters[parameter]), values | {parameter: 0}
        grid = np.linspace(ends.low, ends.high, _POINTS)[_COARSE_FIRST]
        grid[:2] += np.array([not ends.includes_low, -(not ends.includes_high)]) * (grid[1] - grid[0]) / 1000
        if fresh := self.line != (parameter, others):
            self.line = parameter, others
            for trace in filter(None, [self.prior, self.posteriors, self.edges]):
                trace.restart()
        now = [
            trace.advance(values, parameter, grid, [values[parameter]])
            for trace in (self.prior, self.posteriors)
        ]
        # The curves come first: a band waits for a later request, unless a line of it is known to be quick.
        if shaded and self.edges and (not fresh or self.edges.pace == _POINTS > self.edges.least):
            try:
                self.edges.advance(values, parameter, grid)
            except Error:
                self.edges = None
        edges = self.edges if shaded else None
        count = self.posteriors.done
        order = np.argsort(grid[:count])

        def along(trace: _Trace, last: Array) -> Array:
            """At the posteriors' points in rising order, and then at the current one."""
            known = np.argsort(grid[: trace.done])
            lines = [
                row[order] if trace.done >= count else np.interp(grid[order], grid[known], row[known])
                for row in trace.found.reshape(-1, trace.done)
            ]
            return np.concatenate([np.reshape(lines, (*trace.shape, count)), last], axis=2)

        posteriors = dict(zip(self.headings, along(self.posteriors, now[1]), strict=True))
        shades = {}
        if edges and edges.done >= _LEAST_SHADED:
            found = along(edges, np.full((*edges.shape, 1), np.nan))[:, :-1]
            shades = dict(zip(self.headings, found.reshape(len(found), 2, -1, count + 1), strict=True))
        curves = Curves(
            parameter,
            (ends.low, ends.high),
            np.append(grid[order], values[parameter]),
            list(self.asked)[:QUESTIONS],
            along(self.prior, now[0])[0, :-1],
            {heading: own[:-1] for heading, own in posteriors.items()},
            shades,
            {heading: own[-1] == 1 for heading, own in posteriors.items()},
        )
        return curves, all(trace.done == _POINTS for trace in (self.prior, self.posteriors, edges) if trace)


def _quantities(questions: Mapping[str, Expression]) -> dict[str, Expression]:
    """What gets a chart. The two ends of `ask range` become the quantity whose band they are."""
    ranged = bands(questions)
    ends = {label for band in ranged.values() for label in (band.low, band.high)}
    plain = {label: expression for label, expression in questions.items() if label not in ends}
    return plain | {name: band.term for name, band in ranged.items() if not band.curve}


@lru_cache(maxsize=1)
def _cached(model: Model, variants: tuple[tuple[str, Any], ...], asked: tuple[str, ...]) -> _Tracer:
    return _Tracer(model, {heading: dict(settings) for heading, settings in variants}, asked)


def _tracer(scene: Scene) -> tuple[_Tracer, str]:
    """With the parameter along which it is to trace."""
    model = scene.model
    if not model.parameters:
        raise InputError("A curve needs a parameter.", hint="Add a line such as `let s = 0.5`, and use s.")
    asked = (
        () if model.problem.questions or model.problem.any_prior else updates.moved_most(scene.solved()[0])
    )
    if not (model.problem.questions or asked):
        raise InputError("A curve needs a question.", hint="Add a line such as `ask Q(A)`.")
    variants = tuple((heading, tuple(settings.items())) for heading, settings in scene.variants.items())
    parameter = scene.against if scene.against in model.parameters else next(iter(model.parameters))
    return _cached(model, variants, tuple(sorted(asked))), parameter


def finished(scene: Scene) -> Curves:
    (tracer, parameter), complete = _tracer(scene), False
    while not complete:
        curves, complete = tracer.advance(parameter, scene.values, scene.band)
    return curves


def panel(scene: Scene) -> dict[str, Any]:
    tracer, parameter = _tracer(scene)
    curves, complete = tracer.advance(parameter, scene.values, scene.band)
    gaps = not scene.model.problem.any_prior and any(
        np.isnan(own).any() for own in curves.posteriors.values()
    )
    remarks = [
        f"The first {QUESTIONS} of {len(tracer.asked):,} questions." * (len(tracer.asked) > QUESTIONS),
        "A curve has a gap where there is no answer, as in a conflict." * gaps,
        glossary.BAND * bool(scene.band and tracer.edges and tracer.edges.rows),
    ]
    charts = tag("div", [chart.svg() for chart in curves.charts()], class_="charts")
    blocks = [Picture(curves.key().svg()), Picture(charts), Lines([" ".join(remarks).strip()], "gloss")]
    return {"html": as_html([*blocks, notes(tracer.posteriors.notes)]), "complete": complete}
