"""A stage: statements that hold at once. Its numbers, its rows on cells, and its update of cell masses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ifthen import limits
from ifthen.arithmetic import PRECISE, Array
from ifthen.compiler.constraints import Constraint, Statement
from ifthen.compiler.scope import Scope
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import ALWAYS, Feature


@dataclass(frozen=True, eq=False)
class Stage:
    statements: tuple[Statement, ...]

    def __post_init__(self) -> None:
        limits.require(len(self.constraints), limits.CONSTRAINTS, "constraints in one stage")

    @cached_property
    def constraints(self) -> list[Constraint]:
        return [constraint for statement in self.statements for constraint in statement.constraints]

    @cached_property
    def owners(self) -> Array:
        """The index of each constraint's statement."""
        return np.repeat(np.arange(len(self.statements)), [len(s.constraints) for s in self.statements])

    @cached_property
    def inequality(self) -> Array:
        return np.array([not constraint.equality for constraint in self.constraints], dtype=bool)

    @cached_property
    def features(self) -> list[Feature]:
        conditions = [constraint.given for constraint in self.constraints if constraint.quantity is None]
        return list(
            dict.fromkeys([f for statement in self.statements for f in statement.features] + conditions)
        )

    @property
    def convex(self) -> bool:
        return not any(statement.nonlinear for statement in self.statements)

    def numbers(self, scope: Scope) -> "StageValues":
        """The stage's numbers, checked. In `scope`, P is the belief that the stage starts from."""
        checked = []
        for bound in (
            bound for statement in self.statements for bound in statement.bounds if not bound.settled
        ):
            value = scope.evaluate(bound.expression)
            if bound.high is None:
                checked.append(scope.checks.finite(value, bound.span))
            else:
                checked.append(scope.checks.within(value, bound.low, bound.high, bound.what, bound.span))
        return StageValues(
            self,
            scope,
            [scope.each([c for _, c in constraint.terms]) for constraint in self.constraints],
            {
                index: scope.each([value for _, value in statement.likelihood])
                for index, statement in enumerate(self.statements)
                if statement.likelihood
            },
            checked,
        )


@dataclass(frozen=True)
class StageValues:
    """A stage at some parameter values. The last axis of each array is the batch, or has length 1."""

    stage: Stage
    scope: Scope
    coefficients: list[Array]  # for each constraint, a row for each of its terms
    likelihoods: dict[int, Array]  # by the index of the statement, a row for each of its events
    checked: list[Array]  # NaN where a member of a batch is out of range

    def precise(self) -> "StageValues":
        """The same numbers worked out in decimals, from the parameters and P terms as they stand."""
        scope = self.scope
        values = {name: PRECISE.array(value) for name, value in scope.values.items()}
        return self.stage.numbers(
            Scope(
                values, scope.derived, PRECISE, scope.checks, lambda term: PRECISE.array(scope.measure(term))
            )
        )

    def certain(self, index: int) -> Array:
        """Whether a constraint's target is 0 or 1, so that it may rule its antecedent out."""
        zero = (self.coefficients[index] == 0).any(axis=0)
        return np.asarray(zero & self.stage.constraints[index].is_probability)

    def target(self, index: int) -> float:
        """The value or bound that a constraint gives its quantity."""
        return float(self.scope.evaluate(self.stage.constraints[index].target)[0])

    def excludes(self, cells: Cells, index: int, possible: Array) -> bool:
        """Whether a constraint is a certainty that rules out some of the `possible` cells."""
        if not self.certain(index)[0]:
            return False
        constraint = self.stage.constraints[index]
        signs = zip(constraint.terms, np.sign(self.coefficients[index][:, 0]), strict=True)
        barred = [feature for (feature, _), sign in signs if sign < 0 or (sign and constraint.equality)]
        return any((cells.values(feature) & possible).any() for feature in barred)

    def rows(self, cells: Cells, batch: int = 1) -> Array:
        """The constraints on the cells, after a spare row, as the cell solver takes them."""
        limits.require(cells.count * len(self.coefficients), limits.COEFFICIENTS, "cells times constraints")
        batch = max(batch, 1, *(coefficients.shape[1] for coefficients in self.coefficients))
        kind = np.result_type(self.scope.arithmetic.array(0), *{c.dtype for c in self.coefficients})
        rows = np.empty((1 + len(self.coefficients), cells.count, batch), dtype=kind)
        for row, constraint, coefficients in zip(
            rows[1:], self.stage.constraints, self.coefficients, strict=True
        ):
            if constraint.quantity and cells.count > 1000 and batch == 1 and kind == np.float64:
                # A target has two terms, and on many cells it pays not to stack them.
                first, second = (feature.on(cells.worlds.columns) for feature, _ in constraint.terms)
                own, other = coefficients[:, 0]
                if abs(own) == 1:
                    (np.add if own > 0 else np.subtract)(second * other, first, out=row[:, 0])
                else:
                    np.add(first * own, second * other, out=row[:, 0])
                continue
            values = self._values(cells, [feature for feature, _ in constraint.terms])
            row[:] = values @ coefficients
            if constraint.quantity is None:  # terms may overlap, and cancel
                row[:] = self.scope.cancelled(row, partial(np.matmul, np.abs(values), np.abs(coefficients)))
        return rows

    def likelihood(self, cells: Cells, index: int) -> Array:
        """The likelihood that a statement gives each cell."""
        events = [event for event, _ in self.stage.statements[index].likelihood]
        return np.asarray(self._values(cells, events) @ self.likelihoods[index])

    def weighted(self, cells: Cells, masses: Array) -> Array:
        """The masses after the stage's likelihoods; NaN if those rule everything out."""
        for index in self.likelihoods:
            masses = masses * self.likelihood(cells, index)
            masses = masses / masses.sum(axis=0)
        return masses

    def lost_antecedents(self, cells: Cells, masses: Array) -> dict[int, Array]:
        """By constraint, where in the batch its condition has no mass. Lists only those that have none somewhere."""
        positive = masses > 0
        if positive.all() and all(
            c.given == ALWAYS or cells.values(c.given).any() for c in self.stage.constraints
        ):
            return {}
        conditional = [(i, c.given) for i, c in enumerate(self.stage.constraints) if c.given != ALWAYS]
        lost = {
            index: np.logical_not(positive[cells.values(given)].any(axis=0)) for index, given in conditional
        }
        return {index: where for index, where in lost.items() if where.any()}

    def _values(self, cells: Cells, features: Sequence[Feature]) -> Array:
        return self.scope.arithmetic.array([cells.values(feature) for feature in features]).T
