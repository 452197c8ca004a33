"""Statements that are not linear, as functions g of the means of some features, with their derivatives."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Nonlinear, Statement
from ifthen.compiler.expressions import (
    ZERO,
    Atom,
    Expression,
    Symbol,
    Term,
    apply,
    atoms,
    substituted,
    varies,
)
from ifthen.compiler.scope import Scope
from ifthen.compiler.stage import StageValues
from ifthen.engine.slopes.calculus import derivative, number, partials
from ifthen.engine.slopes.kinks import Kinks, NoSlopes
from ifthen.worlds.features import Feature


@dataclass(frozen=True, eq=False)
class CurvedStatements:
    numbers: StageValues
    means: Array  # of the `features`, once they are known

    @cached_property
    def statements(self) -> list[tuple[Statement, Nonlinear]]:
        return [(each, curve) for each in self.numbers.stage.statements for curve in each.nonlinear]

    @cached_property
    def _terms(self) -> list[Term]:
        found: dict[Term, None] = {}
        for statement, curve in self.statements:
            for atom in filter(varies, atoms(curve.expression)):
                if not isinstance(atom, Term):
                    raise NoSlopes(
                        f"Slopes were not computed, because `{statement.span.text}` leaves a quantile free."
                    )
                found[atom] = None
        return list(found)

    @cached_property
    def symbols(self) -> dict[Feature, Symbol]:
        """For each feature's mean, a name that no model can have."""
        features = dict.fromkeys(feature for term in self._terms for feature in term.features)
        return {feature: Symbol(f"\n{index}") for index, feature in enumerate(features)}

    @cached_property
    def scope(self) -> Scope:
        scope = self.numbers.scope.measuring(self.numbers.scope.measure)
        means = {
            symbol.name: mean[None] for symbol, mean in zip(self.symbols.values(), self.means, strict=True)
        }
        scope.values = scope.values | means
        return scope

    @cached_property
    def expressions(self) -> list[Expression]:
        quotients: dict[Atom, Expression] = {
            term: apply("/", *(self.symbols[feature] for feature in term.features)) for term in self._terms
        }
        return [substituted(curve.expression, quotients) for _, curve in self.statements]

    def gradient(self, index: int) -> list[Expression]:
        corners = Kinks()
        found = [
            derivative(self.expressions[index], each, self.scope, corners) for each in self.symbols.values()
        ]
        if corners.met or not np.isfinite(self.values(found)).all():
            text = self.statements[index][0].span.text
            raise NoSlopes(f"Slopes were not computed, because `{text}` has a corner at this answer.")
        return found

    def values(self, expressions: list[Expression]) -> Array:
        return np.array([number(expression, self.scope) for expression in expressions])

    def by_means(self, expression: Expression) -> Array:
        places = {symbol: index for index, symbol in enumerate(self.symbols.values())}
        found = np.zeros(len(places))
        for atom, weight in partials(expression, 1.0, self.scope, Kinks()):
            if isinstance(atom, Symbol) and atom in places:
                found[places[atom]] += weight
        return found

    def by_numbers(
        self, expression: Expression, weight: float, kinks: Kinks
    ) -> Iterator[tuple[Expression, float]]:
        """The partial derivatives by the parameters and P terms."""
        own = set(self.symbols.values())
        for atom, found in partials(expression, weight if expression != ZERO else 0, self.scope, kinks):
            if atom not in own:
                yield atom, found
