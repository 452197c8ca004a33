"""A stage: statements that hold at once, and their numbers at some values of the parameters."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ifthen import limits
from ifthen.arithmetic import PRECISE, Array
from ifthen.compiler.constraints import Constraint, Margin, Statement
from ifthen.compiler.scope import Scope
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import ALWAYS, Feature


@dataclass(frozen=True, eq=False)
class Stage:
    statements: tuple[Statement, ...]

    def __post_init__(self) -> None:
        count = sum(len(statement.scalars) for statement in self.statements)
        limits.require(count, limits.CONSTRAINTS, "constraints in one stage, apart from whole distributions")

    @cached_property
    def features(self) -> list[Feature]:
        found = [feature for statement in self.statements for feature in statement.features]
        found += [c.given for statement in self.statements for c in statement.scalars if c.quantity is None]
        return list(dict.fromkeys(found))

    @cached_property
    def convex(self) -> bool:
        return not any(statement.nonlinear for statement in self.statements)

    @cached_property
    def trusted(self) -> bool:
        """Whether some statement is only partly trusted."""
        return any(statement.trust for statement in self.statements)

    @cached_property
    def size(self) -> int:
        """The number of rows, with one for each level of a distribution."""
        return sum(len(s.scalars) + sum(map(level_count, s.margins)) for s in self.statements)

    # With a dense row for each level of a distribution, as closed forms, fits and searches take a stage

    @cached_property
    def constraints(self) -> list[Constraint]:
        limits.require(self.size, limits.CONSTRAINTS, "constraints in one stage for this kind of work")
        return [constraint for statement in self.statements for constraint in statement.constraints]

    @cached_property
    def owners(self) -> Array:
        """The index of each constraint's statement."""
        return np.repeat(np.arange(len(self.statements)), [len(s.constraints) for s in self.statements])

    @cached_property
    def inequality(self) -> Array:
        return np.array([not constraint.equality for constraint in self.constraints], dtype=bool)

    def numbers(self, scope: Scope, divergence: Any = None) -> "StageValues":
        """The stage's numbers, checked. In `scope`, P is the belief that the stage starts from."""
        checked, likelihoods = [], {}
        for index, statement in enumerate(self.statements):
            for bound in statement.bounds:
                if bound.settled:
                    continue
                value = scope.evaluate(bound.expression)
                if bound.high is None:
                    checked.append(scope.checks.finite(value, bound.span))
                else:
                    checked.append(scope.checks.within(value, bound.low, bound.high, bound.what, bound.span))
            if statement.likelihood:
                likelihoods[index] = scope.each([value for _, value in statement.likelihood])
        return StageValues(self, scope, likelihoods, checked, divergence)


def level_count(margin: Margin) -> int:
    count = 1
    for variable in (*margin.by, *margin.variables):
        count *= len(variable.states)
    return count


@dataclass(frozen=True, eq=False)
class StageValues:
    """A stage at some parameter values. The last axis of each array is the batch, or has length 1."""

    stage: Stage
    scope: Scope
    likelihoods: dict[int, Array]  # by the index of the statement, a row for each of its events
    checked: list[Array]  # NaN where a member of a batch is out of range
    divergence: Any = None  # of the walk that this stage belongs to: a Divergence, or a VaryingPower
    worth: Array | None = field(default=None, kw_only=True)  # the number of cases that the beliefs count for

    def precise(self, member: int) -> "StageValues":
        """With a scope in decimals for one member of the batch, from its parameters and P terms as they stand."""

        def own(value: Array) -> Array:
            return PRECISE.array(value if len(value) == 1 else value[member : member + 1])

        scope = self.scope
        values = {name: own(value) for name, value in scope.values.items()}
        return replace(
            self,
            scope=Scope(values, scope.derived, PRECISE, scope.checks, lambda term: own(scope.measure(term))),
        )

    @cached_property
    def coefficients(self) -> list[Array]:
        """For each of the stage's `constraints`, a row for each of its terms."""
        return [self.scope.each([c for _, c in constraint.terms]) for constraint in self.stage.constraints]

    def certain(self, index: int) -> Array:
        """Whether a constraint's target is 0 or 1, so that it may rule its antecedent out."""
        zero = (self.coefficients[index] == 0).any(axis=0)
        return np.asarray(zero & self.stage.constraints[index].is_probability)

    def target(self, index: int) -> float:
        """The value or bound that a constraint gives its quantity."""
        return float(self.scope.evaluate(self.stage.constraints[index].target)[0])

    def rows(self, cells: Cells, batch: int = 1) -> Array:
        """The constraints on the cells, after a spare row: (1 + constraints, cells, batch)."""
        limits.require(cells.count * len(self.coefficients), limits.COEFFICIENTS, "cells times constraints")
        batch = max(batch, 1, *(coefficients.shape[1] for coefficients in self.coefficients))
        kind = np.result_type(self.scope.arithmetic.array(0), *{c.dtype for c in self.coefficients})
        rows = np.empty((1 + len(self.coefficients), cells.count, batch), dtype=kind)
        for row, constraint, coefficients in zip(
            rows[1:], self.stage.constraints, self.coefficients, strict=True
        ):
            values = self.scope.arithmetic.array([cells.values(feature) for feature, _ in constraint.terms]).T
            row[:] = combined(values, coefficients, self.scope, overlapping=constraint.quantity is None)
        return rows

    def weighted(self, cells: Cells, masses: Array) -> Array:
        """The masses after the stage's likelihoods; NaN if those rule everything out."""
        for index, ratios in self.likelihoods.items():
            events = [cells.values(event) for event, _ in self.stage.statements[index].likelihood]
            masses = masses * (self.scope.arithmetic.array(events).T @ ratios)
            masses = masses / masses.sum(axis=0)
        return masses

    def lost_antecedents(self, cells: Cells, masses: Array) -> dict[int, Array]:
        """By constraint, where in the batch its condition has no mass. Lists only those that have none somewhere."""
        positive = masses > 0
        conditional = [(i, c.given) for i, c in enumerate(self.stage.constraints) if c.given != ALWAYS]
        lost = {
            index: np.logical_not(positive[cells.values(given)].any(axis=0)) for index, given in conditional
        }
        return {index: where for index, where in lost.items() if where.any()}


def combined(values: Array, coefficients: Array, scope: Scope, overlapping: bool) -> Array:
    """(worlds, terms) @ (terms, batch). Where terms overlap and cancel, what is left of rounding becomes 0."""
    row = np.asarray(values @ coefficients)
    return (
        scope.cancelled(row, partial(np.matmul, np.abs(values), np.abs(coefficients))) if overlapping else row
    )
