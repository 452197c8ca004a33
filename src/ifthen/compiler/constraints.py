"""What a statement comes to: the records that the compiler hands to the engine."""

from dataclasses import dataclass

from ifthen.compiler.expressions import ZERO, Constant, Expression, Term, atoms
from ifthen.errors import Span
from ifthen.worlds.features import ALWAYS, Event, Feature
from ifthen.worlds.variables import Variable


@dataclass(frozen=True)
class Constraint:
    """The sum of coefficient * E_Q[feature] over `terms` is 0, or at least 0 unless it is an `equality`.

    The event `given` (as text, `condition`) must stay possible, unless the constraint is a certainty.
    """

    terms: tuple[tuple[Feature, Expression], ...]
    equality: bool
    given: Event = ALWAYS
    condition: str = ""
    quantity: Term | None = None  # if the constraint gives one term a value or a bound,
    relation: str = "="  # in this relation
    target: Expression = ZERO  # to this value
    strict: bool = False  # written with < or >: equality is allowed, but must not be all that is possible

    @property
    def is_probability(self) -> bool:
        """Whether it sets one probability. A coefficient of 0 then makes it a certainty."""
        return self.quantity is not None and not self.quantity.is_mean


@dataclass(frozen=True, eq=False)
class Margin:
    """A whole distribution as one block: Q(variables = k | given, by = g) = shares[g, k].

    `shares` runs over the combinations of the states of `by` and then `variables`, the last fastest, and sums
    to 1 in each group. Without `by`'s axes it serves every group. None keeps the starting beliefs' own shares.
    """

    variables: tuple[Variable, ...]
    shares: tuple[Expression, ...] | None
    span: Span
    given: Event = ALWAYS
    condition: str = ""
    by: tuple[Variable, ...] = ()
    rounding: tuple[float, ...] = ()  # how far the digits of each share leave it open; empty if all are exact


@dataclass(frozen=True)
class Trust:
    """How far a statement is trusted: to a `confidence` from 0 to 1, or as a count of `cases`."""

    confidence: Expression | None = None
    cases: Expression | None = None


@dataclass(frozen=True)
class Nonlinear:
    """An expression in Q terms that is 0, or at least 0, and is not linear in Q."""

    expression: Expression
    equality: bool


@dataclass(frozen=True)
class Bound:
    """A number that must lie from `low` to `high`, or with `high` None must merely have a value."""

    expression: Expression
    span: Span
    what: str = ""
    high: float | None = None
    low: float = 0

    @property
    def settled(self) -> bool:
        """Whether it is a constant that passes."""
        if not isinstance(self.expression, Constant):
            return False
        if self.high is None:
            return True
        value = self.expression.value  # a comparison of floats is quick, and decides all but the very ends
        return self.low < float(value) < self.high or self.low <= value <= self.high


@dataclass(frozen=True, eq=False)
class Statement:
    span: Span
    meaning: tuple[str | Expression, ...]  # pieces of the sentence that says what it was taken to mean
    bounds: tuple[Bound, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    likelihood: tuple[tuple[Event, Expression], ...] = ()  # over a partition
    nonlinear: tuple[Nonlinear, ...] = ()
    strict: bool = False  # written with < or >, which are taken to include equality
    margins: tuple[Margin, ...] = ()
    trust: Trust | None = None  # None if it must hold exactly
    notes: tuple[str, ...] = ()  # what reading it did, such as rescaling a distribution

    @property
    def features(self) -> list[Feature]:
        parts = [self.likelihood, *(constraint.terms for constraint in self.constraints)]
        terms = [
            a for c in self.nonlinear for a in atoms(c.expression) if isinstance(a, Term) and a.side == "Q"
        ]
        return [feature for part in parts for feature, _ in part] + [f for t in terms for f in t.features]

    @property
    def expressions(self) -> list[Expression]:
        parts = [self.likelihood, *(constraint.terms for constraint in self.constraints)]
        coefficients = [coefficient for part in parts for _, coefficient in part]
        return (
            coefficients
            + [bound.expression for bound in self.bounds]
            + [c.expression for c in self.nonlinear]
        )
