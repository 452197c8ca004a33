"""Parameters, their ranges, and the constants behind them.

A number is exact because of how it was written and computed. Nothing here looks at a float's digits to decide.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from numbers import Rational, Real
from typing import Any, NoReturn, Self

from ifthen.arithmetic import FLOAT, PRECISE, Arithmetic, LongFloat, quietly
from ifthen.compiler.expressions import Constant, Expression, atoms
from ifthen.compiler.names import Names
from ifthen.compiler.scope import Checks, Scope
from ifthen.errors import InputError, Span
from ifthen.language import syntax as s
from ifthen.language.parser import parse_question

_DECIMAL_NOISE = Decimal("1e-70")  # 80-digit values this close to 1 may be 1, as sqrt(2)^2 / 2 is


class Exact(LongFloat):
    """A float that remembers the constant `expression` that it rounds. Arithmetic on it gives plain floats."""

    __slots__ = ("expression", "text")
    expression: Expression
    text: str  # as it was written; `parse_number` reads it back

    def __new__(cls, rounded: float, expression: Expression, text: str) -> Self:
        number = super().__new__(cls, rounded)
        number.expression, number.text = expression, text
        return number

    def __reduce__(self) -> tuple[Any, ...]:
        return Exact, (float(self), self.expression, self.text)

    @property
    def fraction(self) -> Fraction | None:
        """The number itself, if rational arithmetic gives it; None for sqrt(43) or exp(-40)."""
        return self.expression.value if isinstance(self.expression, Constant) else None

    @property
    def digits(self) -> Decimal:
        return _digits(self.expression)


def exact(number: float | Fraction | Decimal) -> Exact:
    """A number from Python. A plain float is, by definition, the decimal that Python prints for it."""
    if isinstance(number, Exact):
        return number
    if isinstance(number, Rational):
        fraction = Fraction(int(number.numerator), int(number.denominator))
    else:
        fraction = Fraction(number if isinstance(number, Decimal) else Decimal(repr(float(number))))
    shortest = repr(float(number)).removesuffix(".0")
    return Exact(
        float(number), Constant(fraction), shortest if Fraction(shortest) == fraction else str(fraction)
    )


@dataclass(frozen=True)
class Range:
    """The ends of a range in a model are `Exact`."""

    low: float
    high: float
    includes_low: bool = False
    includes_high: bool = False

    def __contains__(self, value: float) -> bool:
        ends = [self.low] * self.includes_low + [self.high] * self.includes_high
        return self.low < value < self.high or value in ends

    def __str__(self) -> str:
        return f"{'(['[self.includes_low]}{exact(self.low).text}, {exact(self.high).text}{')]'[self.includes_high]}"


UNIT_RANGE = Range(exact(0), exact(1))


@dataclass(frozen=True)
class Parameter:
    """`exact` is a Fraction if the value is rational, and otherwise an `Exact` with its defining expression.

    `range` is None for a fixed number: one given without a range, and not strictly between 0 and 1.
    """

    name: str
    exact: Fraction | Exact
    range: Range | None
    span: Span
    text: str = ""  # the value as it was written

    @cached_property
    def value(self) -> Exact:
        number = exact(self.exact)
        return Exact(number, number.expression, self.text or number.text)

    def fixed_at(self, value: float | Fraction | Decimal) -> "Parameter":
        """This parameter with that value, and no range."""
        return _parameter(self.name, exact(value), None, self.span)


def parameter(line: s.Let, expression: Expression, names: Names) -> Parameter:
    """The parameter of a `let` line, whose value is the constant `expression`."""
    value = _evaluated(expression, line.value.span)
    if line.interval is None:
        inside = 0 < value < 1 or (float(value) in (0, 1) and _is_just_inside(value))
        return _parameter(line.name.text, value, UNIT_RANGE if inside else None, line.span)
    low, high = constant(line.interval.low, names), constant(line.interval.high, names)
    if not low < high:
        raise InputError("This range is empty: its first end must be below its second.", line.interval.span)
    limits = Range(low, high, line.interval.includes_low, line.interval.includes_high)
    if not low <= value <= high:
        raise InputError(f"The value {value:g} is outside its range, {limits}.", line.value.span)
    return _parameter(line.name.text, value, limits, line.span)


def constant(node: s.Node, names: Names) -> Exact:
    expression = names.expression(node)
    if any(atoms(expression)):
        raise InputError("Expected a plain number.", node.span, "To relate parameters, use `assume`.")
    return _evaluated(expression, node.span)


def parse_number(text: str) -> Exact:
    """A number in any spelling that a model allows, such as 1/3, 90% or sqrt(2)."""
    return constant(parse_question(text, "<number>").expression, Names({}, lambda _: None, {}))


def given_value(name: str, value: Any) -> Exact:
    """A parameter's value as a caller gave it."""
    try:
        if isinstance(value, Real | Decimal) and math.isfinite(value):
            return exact(value)  # type: ignore[arg-type]
    except OverflowError:
        pass
    raise InputError(f"The parameter {name} must be a finite number, not {value!r}.")


def plain_scope(
    values: Mapping[str, float], derived: Mapping[str, Expression], arithmetic: Arithmetic = FLOAT
) -> Scope:
    """A scope for expressions that speak of no beliefs."""

    def no_terms(term: object) -> NoReturn:
        raise AssertionError(f"{term} is not a plain number")

    arrays = {name: arithmetic.array([value]) for name, value in values.items()}
    return Scope(arrays, derived, arithmetic, Checks(), no_terms)


def _evaluated(expression: Expression, span: Span) -> Exact:
    if isinstance(expression, Constant):
        return Exact(float(expression.value), expression, span.text)
    rounded = FLOAT.array([_digits(expression)])
    return Exact(Checks().finite(rounded, span)[0], expression, span.text)


def _digits(expression: Expression) -> Decimal:
    with quietly():
        return Decimal(plain_scope({}, {}, PRECISE).evaluate(expression)[0])


def _is_just_inside(value: Exact) -> bool:
    """Whether a number whose float is 0 or 1 lies strictly between them."""
    if value.fraction is not None:
        return 0 < value.fraction < 1
    with quietly():
        return 0 < value.digits < 1 - _DECIMAL_NOISE


def _parameter(name: str, value: Exact, limits: Range | None, span: Span) -> Parameter:
    return Parameter(name, value if value.fraction is None else value.fraction, limits, span, value.text)
