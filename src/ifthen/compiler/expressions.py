"""Arithmetic and comparisons whose names have been resolved."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from ifthen.errors import Span
from ifthen.worlds.features import ALWAYS, Event, Feature, Value, negation, restricted


@dataclass(frozen=True, slots=True)
class Constant:
    value: Fraction


@dataclass(frozen=True, slots=True)
class Symbol:
    """A parameter, or a value derived by `let`."""

    name: str


@dataclass(frozen=True, slots=True)
class Apply:
    """+ (of any number of terms), neg, *, /, ^, log, exp, sqrt, abs, min or max."""

    function: str
    arguments: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Term:
    """The probability of an event, or the mean of a variable, given an event, under P or Q."""

    side: str
    feature: Feature
    given: Event
    span: Span = field(compare=False)
    subject: str = field(compare=False)  # the feature and the condition, as text
    condition: str = field(compare=False)

    @property
    def features(self) -> tuple[Feature, Event]:
        """The term is the quotient of the expectations of these two."""
        return restricted(self.feature, self.given), self.given

    @property
    def is_mean(self) -> bool:
        return isinstance(self.feature, Value)

    def __str__(self) -> str:
        head = {"P": "prior mean", "Q": "mean"}[self.side] if self.is_mean else self.side
        return f"{head}({self.subject}{'' if self.given == ALWAYS else f' | {self.condition}'})"

    def under(self, side: str) -> "Term":
        return Term(side, self.feature, self.given, self.span, self.subject, self.condition)


INFERENCES = ("MP", "DA", "AC", "MT")


@dataclass(frozen=True, slots=True)
class Inference:
    """The probability of an inference's conclusion, once its minor premise is learned too."""

    name: str
    span: Span = field(compare=False)


Expression = Constant | Symbol | Apply | Term | Inference


@dataclass(frozen=True, slots=True)
class Relation:
    left: Expression
    relation: str
    right: Expression


@dataclass(frozen=True, slots=True)
class Connective:
    """not, and, or, implies or iff."""

    name: str
    parts: tuple["Formula", ...]


@dataclass(frozen=True, slots=True)
class Trend:
    expression: Expression
    increases: bool
    parameter: str


Formula = Relation | Connective | Trend

ZERO, ONE = Constant(Fraction(0)), Constant(Fraction(1))


def apply(function: str, *arguments: Expression) -> Expression:
    """An application, worked out exactly if it is plain arithmetic on constants. So 1 - 0.999 has no error."""
    values = [argument.value for argument in arguments if isinstance(argument, Constant)]
    if len(values) == len(arguments):
        value = _folded(function, values)
        if value is not None and max(value.numerator.bit_length(), value.denominator.bit_length()) <= 1020:
            return Constant(value)
    if function == "*" and values and ONE in arguments:
        return arguments[1] if arguments[0] == ONE else arguments[0]
    return Apply(function, arguments)


def _folded(function: str, values: list[Fraction]) -> Fraction | None:
    match function, values:
        case "+", _:
            return sum(values[1:], values[0])
        case "neg", [value]:
            return -value
        case "*", _:
            return math.prod(values[1:], start=values[0])
        case "/", [top, bottom] if bottom:
            return top / bottom
        case "^", [base, power] if base and power.denominator == 1 and abs(power) <= 400:
            return base ** int(power)
        case "abs", [value]:
            return abs(value)
        case "min" | "max", _:
            return min(values) if function == "min" else max(values)
        case "sqrt", [value] if value >= 0:
            root = Fraction(math.isqrt(value.numerator), math.isqrt(value.denominator))
            return root if root * root == value else None
    return None


def minus(left: Expression, right: Expression) -> Expression:
    return apply("+", left, apply("neg", right))


def complement(probability: Expression) -> Expression:
    """1 - probability. That of a term is a term, which keeps its digits when it is tiny."""
    if isinstance(probability, Term) and not isinstance(probability.feature, Value):
        t = probability
        return Term(t.side, negation(probability.feature), t.given, t.span, t.subject, t.condition)
    return Constant(1 - probability.value) if isinstance(probability, Constant) else minus(ONE, probability)


def atoms(expression: Expression) -> Iterator[Symbol | Term | Inference]:
    if isinstance(expression, Apply):
        for argument in expression.arguments:
            yield from atoms(argument)
    elif not isinstance(expression, Constant):
        yield expression


def reach(
    expressions: list[Expression], derived: Mapping[str, Expression]
) -> list[Symbol | Term | Inference]:
    """The atoms of the expressions and of the derived values that they use, each once."""
    found: dict[Symbol | Term | Inference, None] = {}
    pending = list(expressions)
    while pending:
        for atom in atoms(pending.pop()):
            if atom not in found and isinstance(atom, Symbol) and atom.name in derived:
                pending.append(derived[atom.name])
            found[atom] = None
    return list(found)
