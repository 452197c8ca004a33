"""One claim and the region that it speaks of, as a function of points."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import (
    ZERO,
    Connective,
    Formula,
    Relation,
    Symbol,
    Trend,
    VaryingPower,
    reach,
)
from ifthen.compiler.problem import Problem, Proposition
from ifthen.status import Status
from ifthen.studies.claims.comparer import Comparer, Condition, Measures
from ifthen.studies.claims.space import ParameterBox
from ifthen.studies.closed_forms.any_prior import FreePrior, with_free_prior
from ifthen.studies.closed_forms.comparisons import assumed_sides, relations, sides
from ifthen.studies.closed_forms.exactness import divergences, free_ranges, may_give_way

OUTSIDE = -1  # in place of a Status: the point does not meet the assumptions


@dataclass(frozen=True)
class Assessment:
    """The claim at some points, in float64. The margins are infinite unless the status is SOLVED."""

    status: Array
    fails: Array
    margin: Array
    relative_margin: Array
    notes: list[str]


@dataclass(frozen=True)
class RangedClaim:
    """The parameters of `problem` that have a range are free.

    A claim of a trend compares two settings, so its points have one more row: the second value of its parameter.
    """

    problem: Problem
    stated: Proposition
    prior: FreePrior
    careful: bool = False  # whether the solver takes its slow path where it must
    instead: Condition | None = None  # a formula to decide in its place, wherever the claim has a value

    @staticmethod
    def of(problem: Problem, stated: Proposition) -> "RangedClaim":
        problem, prior = with_free_prior(problem, [*sides(stated.formula), *assumed_sides(problem)])
        return RangedClaim(problem, stated, prior)

    def __reduce__(self) -> tuple[Any, ...]:
        return RangedClaim, (self.problem, self.stated, self.prior, self.careful, self.instead)

    def denying(self, formula: Formula) -> "RangedClaim":
        """The claim that a part of this one never holds."""
        return replace(self, instead=Connective("not", (formula,)))

    @property
    def trend(self) -> Trend | None:
        return self.stated.formula if isinstance(self.stated.formula, Trend) else None

    @cached_property
    def names(self) -> list[str]:
        return list(free_ranges(self.problem))

    @cached_property
    def rows(self) -> list[str]:
        """The parameter in each row of a point."""
        return self.names + ([self.trend.parameter] if self.trend else [])

    @cached_property
    def space(self) -> ParameterBox:
        return ParameterBox([free_ranges(self.problem)[name] for name in self.rows])

    @cached_property
    def comparer(self) -> Comparer:
        formula = self.stated.formula
        if isinstance(formula, Trend):
            formula = Relation(formula.expression, ">" if formula.increases else "<", ZERO)
        return Comparer(self.problem, self.instead or formula, list(relations(formula)))

    @cached_property
    def region(self) -> Comparer:
        return self.comparer_of(*(assumption.formula for assumption in self.problem.assumptions))

    @property
    def batched(self) -> bool:
        """Whether many points cost little more than one.

        The solver takes each power of a divergence alone, and each point at which statements give way.
        """
        problem, plans = self.problem, [self.comparer.plan, self.region.plan]
        powers = [
            each.power for plan in plans for each in divergences(plan) if isinstance(each, VaryingPower)
        ]
        varies = any(isinstance(a, Symbol) and a.name in self.names for a in reach(powers, problem.derived))
        yielding = any(may_give_way(stage, problem.settings) for plan in plans for stage in plan.stages)
        return all(plan.batched for plan in plans) and not (varies or yielding)

    def comparer_of(self, *formulas: Any) -> Comparer:
        return Comparer(self.problem, Connective("and", formulas))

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
        status = np.where(low.status, low.status, high.status)
        return Measures(high.left, low.left, high.size + low.size, status, low.notes + high.notes)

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
            [],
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
            [self.comparer.measure(values, self.careful) for values in self.settings_at(chosen)]
        )
        solved, relative = measures.status == Status.SOLVED, measures.relative_gaps
        found.status[inside] = measures.status
        found.notes.extend(measures.notes)
        found.fails[inside] = solved & (self.comparer.truth(self.comparer.signs(relative)) < 0)
        found.margin[inside] = np.where(
            solved, self.comparer.margin(measures.gaps) / self.step(chosen), np.inf
        )
        found.relative_margin[inside] = np.where(solved, self.comparer.margin(relative), np.inf)
        return found

    def step(self, points: Array) -> Array:
        """What a margin is divided by. That of a trend is a slope."""
        if not self.trend:
            return np.ones(points.shape[1])
        return np.asarray(np.abs(points[-1] - points[self.names.index(self.trend.parameter)]))

    def named(self, values: Mapping[str, Array]) -> dict[str, float]:
        """Every parameter's value, given one setting of the free ones."""
        return self.problem.values({name: value[0] for name, value in values.items()})
