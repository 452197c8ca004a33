"""The curves of a scene. Where points are costly, a coarse curve comes first, and later requests refine it."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ifthen import Error, InputError, Model
from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Expression, Extreme, Inference, Term
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import Settings
from ifthen.engine.plan import Evaluation, Plan
from ifthen.explorer import glossary
from ifthen.explorer.panels import slider_range
from ifthen.explorer.scene import Scene
from ifthen.studies.arguments import argued, endorse
from ifthen.studies.ranges import bands
from ifthen.studies.remarks import of_many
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


@dataclass(frozen=True)
class _Intervals:
    """Stands for a Plan of the ends of some inferences' coherent intervals, which are found point by point."""

    problem: Problem
    ends: Sequence[tuple[str, int]]  # the inference, and 0 for its lower end or 1 for its upper
    settings: Settings
    chunk = 1

    def evaluate(self, values: Mapping[str, Any]) -> Evaluation:
        points = np.column_stack(np.broadcast_arrays(*values.values())).tolist()
        found = np.full((len(self.ends), len(points)), np.nan)
        for column, point in zip(found.T, points, strict=True):
            with suppress(Error):  # a gap in the band
                own = endorse(
                    argued(self.problem), self.settings, dict(zip(values, point, strict=True))
                ).intervals
                column[:] = [own[name][end] if name in own else np.nan for name, end in self.ends]
        return Evaluation(found, np.zeros(len(points), np.int8), np.zeros(len(points), bool))


class _Trace:
    """Some quantities under several settings, at the points found so far on one line through the parameters.

    `found` is (settings, quantities + 1, points), in the order of the grid. The last row says where
    certainties were conditioned on first. A quantity that is None is NaN throughout.
    """

    def __init__(
        self,
        kind: type[Plan | _Intervals],
        problem: Problem,
        quantities: Sequence[Any],
        settings: Sequence[Settings],
    ) -> None:
        self.rows = [row for row, quantity in enumerate(quantities) if quantity]
        self.plans = [kind(problem, list(filter(None, quantities)), own) for own in settings if self.rows]
        self.shape = len(settings), len(quantities) + 1
        # Within one chunk of a small model, a hundred points cost little more than one.
        self.least = _POINTS if all(plan.chunk > 2 * _POINTS for plan in self.plans) else 2
        self.pace = self.least  # how many points fit in the budget
        self.seconds = math.inf  # that the last step took
        self.restart()

    def restart(self) -> None:
        self.found, self.notes = np.empty((*self.shape, 0)), dict[str, None]()
        self.marked, self.mark = math.nan, self.found  # the slider's place, and what was found there

    @property
    def done(self) -> int:
        return int(self.found.shape[2])

    def advance(self, values: Mapping[str, Any], parameter: str, grid: Array, marked: bool = False) -> None:
        """Find some more points of the grid, and if it is to be `marked`, that of the parameter's own value."""
        also = [values[parameter]] * (marked and values[parameter] != self.marked)
        more, start = grid[self.done : self.done + self.pace], time.perf_counter()
        points = np.append(more, also)
        fresh = np.full((*self.shape, len(points)), np.nan)
        for own, plan in zip(fresh, self.plans if len(points) else (), strict=False):
            evaluation = plan.evaluate({**values, parameter: points})
            own[self.rows], own[-1] = evaluation.values, evaluation.conditioned
            self.notes |= dict.fromkeys(evaluation.notes)
        if len(more) == self.pace:
            self.seconds = max(time.perf_counter() - start, 1e-6)
            self.pace = min(max(int(len(points) * _BUDGET / self.seconds), self.least), _POINTS)
        self.found = np.concatenate([self.found, fresh[..., : len(more)]], axis=2)
        if also:
            self.marked, self.mark = also[0], fresh[..., len(more) :]

    def at(self, grid: Array, points: Array) -> Array:
        """(settings, quantities + 1, points). Between the points found so far, straight lines stand in."""
        known = np.argsort(grid[: self.done])
        lines = [np.interp(points, grid[known], row[known]) for row in self.found.reshape(-1, self.done)]
        return np.reshape(lines, (*self.shape, len(points)))


class _Tracer:
    """The traces of one model: the prior, the posteriors, and the lower and upper edges of their bands."""

    def __init__(self, model: Model, variants: dict[str, dict[str, Any]], asked: tuple[str, ...]) -> None:
        problem, self.model, self.headings = model.problem, model, list(variants)
        self.asked = _quantities({question.label: question.expression for question in problem.asking(asked)})
        drawn = list(self.asked.values())[:QUESTIONS]
        terms = [each if isinstance(each, Term) else None for each in drawn]
        settings, nothing = [problem.configured(**own) for own in variants.values()], [None] * len(drawn)
        before = nothing if problem.any_prior else [term and term.under("P") for term in terms]
        self.prior = _Trace(Plan, problem, before, [Settings(worth=problem.settings.worth)])
        self.posteriors = _Trace(Plan, problem, nothing if problem.any_prior else drawn, settings)
        extremes = [
            Extreme(t, end) if t and t.side == "Q" else None for end in ("low", "high") for t in terms
        ]
        ends = [(each.name, end) if isinstance(each, Inference) else None for end in (0, 1) for each in drawn]
        self.edges: list[_Trace] = []
        kinds: dict[type[Plan | _Intervals], Sequence[Any]] = {Plan: extremes, _Intervals: ends}
        for kind, edges in kinds.items():
            with suppress(Error):  # not every kind of statement has a range
                self.edges += (
                    [_Trace(kind, problem, edges, settings)] if any(edges) and problem.learned else []
                )
        self.line: tuple[str, dict[str, float]] | None = None

    def advance(
        self, parameter: str, values: dict[str, float], shaded: bool, idle: bool
    ) -> tuple[Curves, bool]:
        """The curves with some more points, and whether they now have all.

        A band gets more only when the page is `idle`, or if all of it is known to be quick.
        """
        ends, others = slider_range(self.model.parameters[parameter]), values | {parameter: 0}
        grid = np.linspace(ends.low, ends.high, _POINTS)[_COARSE_FIRST]
        grid[:2] += np.array([not ends.includes_low, -(not ends.includes_high)]) * (grid[1] - grid[0]) / 1000
        if self.line != (parameter, others):
            self.line = parameter, others
            for trace in (self.prior, self.posteriors, *self.edges):
                trace.restart()
        lines = self.prior, self.posteriors
        for trace in lines:
            trace.advance(values, parameter, grid, marked=True)
        for trace in list(self.edges) if shaded else ():
            try:
                if idle or (trace.pace == _POINTS and trace.seconds < _BUDGET):
                    trace.advance(values, parameter, grid)
            except Error:
                self.edges.remove(trace)
        edges, points = self.edges if shaded else [], np.sort(grid[: self.posteriors.done])
        prior, found = (np.dstack([trace.at(grid, points), trace.mark]) for trace in lines)
        points, shades = np.append(points, values[parameter]), {}
        if known := [trace.at(grid, points)[:, :-1] for trace in edges if trace.done >= _LEAST_SHADED]:
            shades = dict(
                zip(self.headings, np.fmin.reduce(known).reshape(len(found), 2, -1, len(points)), strict=True)
            )
        curves = Curves(
            parameter,
            (ends.low, ends.high),
            points,
            list(self.asked)[:QUESTIONS],
            prior[0, :-1],
            dict(zip(self.headings, found[:, :-1], strict=True)),
            shades,
            dict(zip(self.headings, found[:, -1] == 1, strict=True)),
        )
        return curves, all(trace.done == _POINTS for trace in (*lines, *edges))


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
        curves, complete = tracer.advance(parameter, scene.values, scene.band, idle=True)
    return curves


def panel(scene: Scene) -> dict[str, Any]:
    tracer, parameter = _tracer(scene)
    curves, complete = tracer.advance(parameter, scene.values, scene.band, scene.effort == "full")
    gaps = not scene.model.problem.any_prior and any(
        np.isnan(own).any() for own in curves.posteriors.values()
    )
    jumps = any(own.any() and not own.all() for own in curves.conditioned.values())
    remarks = [
        f"The first {QUESTIONS} of {len(tracer.asked):,} questions." * (len(tracer.asked) > QUESTIONS),
        "A curve has a gap where there is no answer, as in a conflict." * gaps,
        "A curve jumps where the divergence turns infinite; see the notes." * jumps,
        glossary.BAND * bool(scene.band and tracer.edges),
    ]
    charts = tag("div", [chart.svg() for chart in curves.charts()], class_="charts")
    # Folded, as those of the current point already stand with the update.
    told = notes(of_many(tracer.posteriors.notes)).html()
    folded = tag("details", tag("summary", "Notes on the points of the curves"), told) if told else None
    blocks = [
        Picture([curves.key().svg(), charts]),
        Lines([" ".join(filter(None, remarks))], "gloss"),
        Picture(folded),
    ]
    return {"html": as_html(blocks), "complete": complete}
