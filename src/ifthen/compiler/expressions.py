"""Arithmetic and comparisons whose names have been resolved."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field
from fractions import Fraction

import numpy as np

from ifthen.arithmetic import Array
from ifthen.errors import Span
from ifthen.language.records import record
from ifthen.solvers.divergences import Divergence
from ifthen.tolerances import TOLERANCE
from ifthen.worlds.features import Event, Feature, Numeric, negation, restricted

_MOST_BITS = 1020  # of a folded constant's numerator and denominator, so that each fits a float


@record
class Constant:
    value: Fraction


@record
class Symbol:
    """A parameter, or a value derived by `let`."""

    name: str


@record
class Apply:
    """+ (of any number of terms), neg, *, /, ^, log, exp, sqrt, abs, min or max."""

    function: str
    arguments: tuple["Expression", ...]


@record
class VaryingPower:
    """alpha(r), where r depends on the parameters or has more digits than a float."""

    power: "Expression"
    span: Span = field(compare=False)

    @property
    def name(self) -> str:
        return f"alpha({self.span.text})"


@record
class Variant:
    """Which posterior Q[...] speaks of. What it leaves as None is as for a plain Q. Stage 0 is the prior."""

    stage: int | None
    divergence: Divergence | VaryingPower | None
    reading: str | None
    text: str = field(compare=False)


@record
class Term:
    """The probability of an event, or the mean of a numeric feature, given an event, under P or Q."""

    side: str
    feature: Feature
    given: Event
    span: Span = field(compare=False)
    subject: str = field(compare=False)  # the feature and the condition, as text
    condition: str = field(compare=False)
    variant: Variant | None = None

    @property
    def features(self) -> tuple[Feature, Event]:
        """The term is the quotient of the expectations of these two."""
        return restricted(self.feature, self.given), self.given

    @property
    def is_mean(self) -> bool:
        return isinstance(self.feature, Numeric)

    def __str__(self) -> str:
        head = ("prior mean" if self.side == "P" else "mean") if self.is_mean else self.side
        head += f"[{self.variant.text}]" if self.variant else ""
        return f"{head}({self.subject} | {self.condition})" if self.condition else f"{head}({self.subject})"

    def under(self, side: str) -> "Term":
        """The same quantity under a plain P or Q."""
        return Term(side, self.feature, self.given, self.span, self.subject, self.condition)


@record
class Extreme:
    """One `end`, low or high, of the values that a term can have in beliefs that meet the last stage."""

    term: Term
    end: str

    @property
    def span(self) -> Span:
        return self.term.span

    def __str__(self) -> str:
        return f"{self.end}est {self.term}"


@record
class Quantile:
    """A quantile of what `term` averages; or, with a `tail` (lower or upper), the mean beyond that quantile."""

    term: Term
    level: Fraction
    tail: str | None
    span: Span = field(compare=False)

    def __str__(self) -> str:
        return self.span.text

    def under(self, side: str) -> "Quantile":
        return Quantile(self.term.under(side), self.level, self.tail, self.span)

    def of(self, values: Array, masses: Array) -> float:
        """From the feature's values and the masses of the worlds, with 0 outside the term's condition.

        The quantile v is the least value with Q(x <= v) >= level. The worlds at v count towards a tail in part,
        so that it has exactly its share: the lower tail's mean is v - E max(v - x, 0) / level.
        """
        values, masses = (np.ravel(array) for array in np.broadcast_arrays(values, masses))
        values, masses, level = values[masses > 0], masses[masses > 0] / masses.sum(), float(self.level)
        if not len(values):
            return math.nan
        order = np.argsort(values)
        reached = np.searchsorted(np.cumsum(masses[order]), level * (1 - 10 * TOLERANCE))
        quantile = float(values[order[min(int(reached), len(order) - 1)]])
        if self.tail == "lower":
            return quantile - float(masses @ np.maximum(quantile - values, 0)) / level
        if self.tail == "upper":
            return quantile + float(masses @ np.maximum(values - quantile, 0)) / (1 - level)
        return quantile


INFERENCES = ("MP", "DA", "AC", "MT")


@record
class Inference:
    """The probability of an inference's conclusion, once its minor premise is learned too."""

    name: str
    span: Span = field(compare=False)


Atom = Term | Inference | Extreme | Quantile  # what only some beliefs can give a value
Expression = Constant | Symbol | Apply | Atom


@record
class Relation:
    left: Expression
    relation: str
    right: Expression


@record
class Connective:
    """not, and, or, implies or iff."""

    name: str
    parts: tuple["Formula", ...]


@record
class Trend:
    expression: Expression
    increases: bool
    parameter: str


Formula = Relation | Connective | Trend

ZERO, ONE, _MINUS_ONE = (Constant(Fraction(number)) for number in (0, 1, -1))


def apply(function: str, *arguments: Expression) -> Expression:
    """An application, worked out exactly if it is plain arithmetic on constants. So 1 - 0.999 has no error."""
    values = [argument.value for argument in arguments if isinstance(argument, Constant)]
    if len(values) == len(arguments):
        value = _folded(function, values)
        if (
            value is not None
            and max(value.numerator.bit_length(), value.denominator.bit_length()) <= _MOST_BITS
        ):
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
    return apply("+", left, negative(right))


def negative(expression: Expression) -> Expression:
    if expression is ONE:
        return _MINUS_ONE
    return Constant(-expression.value) if isinstance(expression, Constant) else Apply("neg", (expression,))


def complement(probability: Expression) -> Expression:
    """1 - probability. That of a term is a term, which keeps its digits when it is tiny."""
    if isinstance(probability, Constant):
        top, bottom = probability.value.as_integer_ratio()
        return Constant(Fraction(bottom - top, bottom))  # at a third of the cost of a subtraction
    if isinstance(probability, Term) and not isinstance(probability.feature, Numeric):
        t = probability
        return Term(t.side, negation(probability.feature), t.given, t.span, t.subject, t.condition, t.variant)
    return minus(ONE, probability)


def atoms(expression: Expression) -> Iterator[Symbol | Atom]:
    if isinstance(expression, Apply):
        for argument in expression.arguments:
            yield from atoms(argument)
    elif not isinstance(expression, Constant):
        yield expression


def varies(expression: Expression) -> bool:
    """Whether it speaks of Q in so many words, and not through a derived value."""
    if isinstance(expression, Apply):
        return any(map(varies, expression.arguments))
    term = expression.term if isinstance(expression, Quantile) else expression
    return isinstance(term, Term) and term.side == "Q"


def substituted(expression: Expression, values: Mapping[Atom, Expression]) -> Expression:
    if isinstance(expression, Apply):
        return apply(expression.function, *(substituted(part, values) for part in expression.arguments))
    return expression if isinstance(expression, Constant | Symbol) else values.get(expression, expression)


def reach(expressions: Iterable[Expression], derived: Mapping[str, Expression]) -> list[Symbol | Atom]:
    """The atoms of the expressions and of the derived values that they use, each once."""
    found: dict[Symbol | Atom, None] = {}
    pending = list(expressions)
    while pending:
        for atom in atoms(pending.pop()):
            if atom not in found and isinstance(atom, Symbol) and atom.name in derived:
                pending.append(derived[atom.name])
            found[atom] = None
    return list(found)
