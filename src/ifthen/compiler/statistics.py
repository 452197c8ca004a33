"""Spreads and correlations as arithmetic on means, so that the engine need know only means.

Each column is measured from an origin c near its values: var x = E (x - c)^2 - (E x - c)^2 then keeps its digits.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from ifthen.compiler.expressions import ZERO, Constant, Expression, Term, apply, minus
from ifthen.worlds.features import Operand, Operation

Mean = Callable[[Operand, str], Term]  # of some arithmetic and its text


class Measured(NamedTuple):
    values: Operand
    text: str  # fit to stand in a sum
    origin: float

    @property
    def deviation(self) -> tuple[Operand, str]:
        if not self.origin:
            return self.values, f"({self.text})" if " " in self.text else self.text
        sign = "-" if self.origin > 0 else "+"
        return Operation("+", (self.values, -self.origin)), f"({self.text} {sign} {abs(self.origin):.15g})"


def covariance(mean: Mean, first: Measured, second: Measured) -> Expression:
    """The mean of the product comes first: it is the term that a statement sets, once the others are fixed."""
    if first != second and repr(first.values) > repr(second.values):
        first, second = second, first
    (x, left), (y, right) = first.deviation, second.deviation
    product = mean(Operation("*", (x, y)), f"{left}^2" if first == second else f"{left} * {right}")
    shifts = [minus(mean(c.values, c.text), Constant(Fraction(repr(c.origin)))) for c in (first, second)]
    return minus(product, apply("*", *shifts))


def deviation(mean: Mean, column: Measured) -> Expression:
    return apply("sqrt", apply("max", covariance(mean, column, column), ZERO))


def spread(kind: str, mean: Mean, columns: list[Measured]) -> Expression:
    """sd, variance, cov or corr."""
    if kind == "sd":
        return deviation(mean, columns[0])
    together = covariance(mean, columns[0], columns[-1])
    if kind != "corr":
        return together
    return apply("/", together, apply("*", *(deviation(mean, column) for column in columns)))
