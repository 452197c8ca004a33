"""One claim and the region that it speaks of, as a function of points."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import ZERO, Connective, Relation, Symbol, Trend, reach
from ifthen.compiler.problem import Problem, Proposition
from ifthen.compiler.settings import Settings, VaryingPower
from ifthen.status import Status
from ifthen.studies.claims.gauge import Gauge, Measures
from ifthen.studies.claims.space import Space
from ifthen.studies.closed_forms.exactness import free_ranges

OUTSIDE = -1  # in place of a Status: the point does not meet the assumptions


@dataclass(frozen=True)
class Assessment:
    """The claim at some points, in float64. The margins are infinite unless the status is SOLVED."""

    status: Array
    fails: Array
    margin: Array
    relative_margin: Array


@dataclass(frozen=True)
class Inquiry:
    """The parameters of `problem` that have a range are free.

    A claim of a trend compares two settings, so its points have one more row: the second value of its parameter.
    """

    problem: Problem
    settings: Settings
    claim: Proposition
    careful: bool = False  # whether the solver takes its slow path where it must

    def __reduce__(self) -> tuple[Any, ...]:
        return Inquiry, (self.problem, self.settings, self.claim, self.careful)

    @property
    def trend(self) -> Trend | None:
        return self.claim.formula if isinstance(self.claim.formula, Trend) else None

    @cached_property
    def names(self) -> list[str]:
        return list(free_ranges(self.problem))

    @cached_property
    def rows(self) -> list[str]:
        """The parameter in each row of a point."""
        return self.names + ([self.trend.parameter] if self.trend else [])

    @cached_property
    def space(self) -> Space:
        return Space([free_ranges(self.problem)[name] for name in self.rows])

    @cached_property
    def gauge(self) -> Gauge:
        formula = self.claim.formula
        if isinstance(formula, Trend):
            formula = Relation(formula.expression, ">" if formula.increases else "<", ZERO)
        return Gauge(self.problem, self.settings, formula)

    @cached_property
    def region(self) -> Gauge:
        return self.gauge_of(*(assumption.formula for assumption in self.problem.assumptions))

    @property
    def batched(self) -> bool:
        """Whether many points cost little more than one. The solver takes each power of a divergence alone."""
        gauges = [self.gauge, self.region]
        varies = isinstance(self.settings.divergence, VaryingPower) and any(
            isinstance(atom, Symbol) and atom.name in self.names
            for atom in reach([self.settings.divergence.power], self.problem.derived)
        )
        return all(gauge.plan.cells and not (varies and gauge.updates) for gauge in gauges)

    def gauge_of(self, *formulas: Any) -> Gauge:
        return Gauge(self.problem, self.settings, Connective("and", formulas))

    @cached_property
    def equalities(self) -> tuple[Relation, ...]:
        """The equalities that hold throughout the region. No point meets them by chance."""
        found, pending = [], [assumption.formula for assumption in self.problem.assumptions]
        for formula in pending:
            if isinstance(formula, Connective) and formula.name == "and":
                pending += formula.parts
            elif isinstance(formula, Relation) and formula.relation == "=":
                found.append(formula)
        return tuple(found)

    def settings_at(self, points: Array) -> list[dict[str, Array]]:
        """The parameters' values at the points; for a trend, with its lower value and then with its higher."""
        values = dict(zip(self.names, points, strict=False))
        if not self.trend:
            return [values]
        name = self.trend.parameter
        return [values | {name: pick(values[name], points[-1])} for pick in (np.minimum, np.maximum)]

    def across(self, measures: list[Measures]) -> Measures:
        """The claim's measures, given those at each of the settings."""
        if not self.trend:
            return measures[0]
        low, high = measures
        return Measures(
            high.left, low.left, high.size + low.size, np.where(low.status, low.status, high.status)
        )

    def room(self, points: Array) -> tuple[Array, Array]:
        """By how much each point meets the assumptions (infinite if it does, or else at most 0), and their status."""
        room, status = np.full(points.shape[1], np.inf), np.zeros(points.shape[1], dtype=np.int8)
        for values in self.settings_at(points) if self.region.relations and len(room) else ():
            measures = self.region.measure(values, self.careful)
            gaps, status = measures.relative_gaps, np.maximum(status, measures.status)
            met = self.region.truth(self.region.signs(gaps)) > 0
            room = np.minimum(room, np.where(met, np.inf, np.minimum(self.region.margin(gaps), 0)))
        return np.where(status, -np.inf, room), status

    def assess(self, points: Array) -> Assessment:
        count = points.shape[1]
        found = Assessment(
            np.full(count, OUTSIDE),
            np.zeros(count, dtype=bool),
            np.full(count, np.inf),
            np.full(count, np.inf),
        )
        room, status = self.room(points)
        found.status[status > 0] = status[status > 0]
        inside = self.space.contains(points) & (room > 0)
        if self.trend:
            inside &= self.step(points) > 1e-7 * self.space.width[-1]
        if not inside.any():
            return found
        chosen = points if inside.all() else points[:, inside]
        measures = self.across(
            [self.gauge.measure(values, self.careful) for values in self.settings_at(chosen)]
        )
        solved, relative = measures.status == Status.SOLVED, measures.relative_gaps
        found.status[inside] = measures.status
        found.fails[inside] = solved & (self.gauge.truth(self.gauge.signs(relative)) < 0)
        found.margin[inside] = np.where(solved, self.gauge.margin(measures.gaps) / self.step(chosen), np.inf)
        found.relative_margin[inside] = np.where(solved, self.gauge.margin(relative), np.inf)
        return found

    def step(self, points: Array) -> Array:
        """What a margin is divided by. That of a trend is a slope."""
        if not self.trend:
            return np.ones(points.shape[1])
        return np.asarray(np.abs(points[-1] - points[self.names.index(self.trend.parameter)]))

    def named(self, values: Mapping[str, Array]) -> dict[str, float]:
        """Every parameter's value, given one setting of the free ones."""
        return self.problem.values({name: float(value[0]) for name, value in values.items()})
