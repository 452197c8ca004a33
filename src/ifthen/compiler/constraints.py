"""What a statement comes to: the records that the compiler hands to the engine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from ifthen import limits
from ifthen.compiler.expressions import (
    ONE,
    ZERO,
    Constant,
    Expression,
    Quantile,
    Term,
    atoms,
    complement,
    negative,
    varies,
)
from ifthen.errors import Span
from ifthen.language.records import record, unique_record
from ifthen.language.tokens import quoted
from ifthen.worlds.features import (
    ALWAYS,
    Event,
    Feature,
    Numeric,
    Value,
    conjunction,
    in_state,
    negation,
    restricted,
)
from ifthen.worlds.variables import Variable

Piece = str | Expression  # of a sentence, in which an expression stands for its value

_DENSE_SHARES = 5000  # past this many, a constraint for each would take too much memory
_CENTRED_STATES = 100  # past this many, a mean is measured from 0


@record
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
    # If it sets a probability to a constant, how far the digits leave that open.
    rounding: float | None = None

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
    vacant: frozenset[int] = frozenset()  # the groups that no row of a table is in, of which it says nothing

    @property
    def size(self) -> int:
        """The number of shares in one group."""
        return math.prod(len(variable.states) for variable in self.variables)

    def __str__(self) -> str:
        subject = ", ".join(quoted(variable.name) for variable in self.variables)
        return f"Q({subject} | {self.condition})" if self.condition else f"Q({subject})"

    @cached_property
    def features(self) -> list[Feature]:
        """A few features that tell apart all the worlds that the margin does."""
        codes = [
            Value(v.name, () if v.measured else tuple(map(float, range(1, len(v.states) + 1))), self.given)
            for v in self.by + self.variables
        ]
        return [*codes, self.given]

    def term(self, level: int) -> Term:
        """The probability at a flat index over the states of `by` and `variables`."""
        group, cell = divmod(level, self.size)
        (within, text), (event, subject) = _combination(self.by, group), _combination(self.variables, cell)
        loose = text and any(word in self.condition for word in (" or ", " implies ", " iff "))
        condition = " and ".join(filter(None, [f"({self.condition})" if loose else self.condition, text]))
        return Term("Q", event, conjunction(self.given, within), self.span, subject, condition)

    @cached_property
    def levels(self) -> list[int]:
        """The flat index of each of the `constraints`.

        A group's greatest constant share is left out: the others imply it, and it loses least by that.
        """
        found: list[int] = []
        for group in range(math.prod(len(variable.states) for variable in self.by)):
            start = group * self.size
            shares = self.shares[start % len(self.shares) :][: self.size] if self.shares else ()
            constants = [share.value for share in shares if isinstance(share, Constant)]
            implied = constants.index(max(constants)) if len(constants) == len(shares) > 1 else -1
            if group not in self.vacant:
                found += [start + cell for cell in range(self.size) if cell != implied]
        return found

    @cached_property
    def constraints(self) -> tuple[Constraint, ...]:
        """The margin as a constraint for each share. Their size grows with the square of the number of states."""
        limits.require(self.size, _DENSE_SHARES, f"shares in {self} to take one by one")
        found = []
        for level in self.levels:
            term = self.term(level)
            share = self.shares[level % len(self.shares)] if self.shares else term.under("P")
            found.append(target_constraint(term, "=", share, complement(share)))
        return tuple(found)


def _combination(variables: Sequence[Variable], index: int) -> tuple[Event, str]:
    """The event that the variables have the states with this flat index, and its text."""
    places = np.unravel_index(index, [len(variable.states) for variable in variables]) if variables else ()
    states = [(variable, int(place)) for variable, place in zip(variables, places, strict=True)]
    text = " and ".join(
        f"{quoted(variable.name)} = {quoted(variable.states[place])}" for variable, place in states
    )
    return conjunction(*(in_state(variable, place) for variable, place in states)), text


@record
class Trust:
    """How far a statement is trusted: to a `confidence` from 0 to 1, or as a count of `cases`."""

    confidence: Expression | None = None
    cases: Expression | None = None


@record
class Nonlinear:
    """An expression in Q terms that is 0, or at least 0, and is not linear in Q."""

    expression: Expression
    equality: bool


@record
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


@unique_record
class Statement:
    span: Span
    meaning: tuple[Piece, ...]  # pieces of the sentence that says what it was taken to mean
    bounds: tuple[Bound, ...] = ()
    scalars: tuple[Constraint, ...] = ()  # the constraints that are not part of a margin
    likelihood: tuple[tuple[Event, Expression], ...] = ()  # over a partition
    nonlinear: tuple[Nonlinear, ...] = ()
    strict: bool = False  # written with < or >, which are taken to include equality
    margins: tuple[Margin, ...] = ()
    trust: Trust | None = None  # None if it must hold exactly
    notes: tuple[str, ...] = ()  # what reading it did, such as rescaling a distribution

    @cached_property
    def constraints(self) -> tuple[Constraint, ...]:
        """The scalars and then the margins' constraints, for a solver that has no use for blocks."""
        return self.scalars + tuple(
            constraint for margin in self.margins for constraint in margin.constraints
        )

    @property
    def features(self) -> list[Feature]:
        parts = [self.likelihood, *(constraint.terms for constraint in self.scalars)]
        curved = [atom for curve in self.nonlinear for atom in atoms(curve.expression) if varies(atom)]
        terms = [a.term if isinstance(a, Quantile) else a for a in curved if isinstance(a, Term | Quantile)]
        found = [feature for part in parts for feature, _ in part] + [f for t in terms for f in t.features]
        return found + [feature for margin in self.margins for feature in margin.features]

    @property
    def numbers(self) -> list[Expression]:
        """The expressions that have values before the stage is solved."""
        found = [bound.expression for bound in self.bounds]
        for terms in (self.likelihood, *[constraint.terms for constraint in self.scalars]):
            for _, coefficient in terms:
                found.append(coefficient)
        for margin in self.margins:
            found += margin.shares or ()
        return found

    @property
    def expressions(self) -> list[Expression]:
        return self.numbers + [curve.expression for curve in self.nonlinear]


def joined(span: Span, parts: Sequence[Statement]) -> Statement:
    """The statement that all of these hold."""
    if len(parts) == 1 and parts[0].span == span:
        return parts[0]
    return Statement(
        span,
        tuple(piece for part in parts for piece in (" and ", *part.meaning))[1:],
        tuple(dict.fromkeys(bound for part in parts for bound in part.bounds)),
        tuple(constraint for part in parts for constraint in part.scalars),
        tuple(pair for part in parts for pair in part.likelihood),
        tuple(curve for part in parts for curve in part.nonlinear),
        any(part.strict for part in parts),
        tuple(margin for part in parts for margin in part.margins),
        notes=tuple(note for part in parts for note in part.notes),
    )


def target_constraint(
    term: Term,
    relation: str,
    value: Expression,
    rest: Expression,
    strict: bool = False,
    rounding: float | None = None,
) -> Constraint:
    """Q(E | G) = x as (1 - x) Q(E and G) - x Q(not E and G) = 0, given both x and its `rest`, 1 - x."""
    feature, given = term.feature, term.given
    first: Feature
    if isinstance(feature, Numeric):
        centred, offset = _centred(feature, value)
        first, second, rest = restricted(centred, given), given, ONE
    else:
        first, second, offset = conjunction(given, feature), conjunction(given, negation(feature)), value
    terms = (
        ((first, negative(rest)), (second, offset))
        if relation == "<="
        else ((first, rest), (second, negative(offset)))
    )
    return Constraint(terms, relation == "=", given, term.condition, term, relation, value, strict, rounding)


def _centred(feature: Numeric, target: Expression) -> tuple[Numeric, Expression]:
    """Both measured from the state nearest the target, so that a mean of 4.0000001 keeps its last digit."""
    if not (
        isinstance(target, Constant)
        and isinstance(feature, Value)
        and 0 < len(feature.numbers) <= _CENTRED_STATES
    ):
        return feature, target
    exact = [Fraction(repr(number)) for number in feature.numbers]
    origin = min(exact, key=lambda number: abs(number - target.value))
    moved = tuple(float(x - origin) for x in exact)
    if any(Fraction(repr(new)) != x - origin for new, x in zip(moved, exact, strict=True)):
        return feature, target  # each number must still print as its exact value
    return replace(feature, numbers=moved), Constant(target.value - origin)
