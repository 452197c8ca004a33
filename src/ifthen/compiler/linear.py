"""Finding the linear constraint, if there is one, behind a comparison of Q terms.

Each term is a quotient of two expectations, and so is much arithmetic on terms: in Q(C | A) / Q(not C | A) the
two Q(A) cancel. A quotient is 0, or at least 0, when its numerator is, and that is linear in Q.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ifthen.compiler.constraints import Constraint
from ifthen.compiler.expressions import (
    ONE,
    ZERO,
    Apply,
    Constant,
    Expression,
    Term,
    apply,
    minus,
    varies,
)
from ifthen.language.syntax import REVERSED
from ifthen.worlds import features as f
from ifthen.worlds.features import ALWAYS, Event, Feature

Sum = Mapping[Feature, Expression]  # the coefficient of each feature's expectation under Q

_UNIT: Sum = {ALWAYS: ONE}


class Quotient(NamedTuple):
    top: Sum
    bottom: Sum


def linear_constraint(difference: Expression, equality: bool, strict: bool) -> Constraint | None:
    """The constraint that the difference is 0, or else at least 0; None if that is not linear."""
    algebra = _Algebra()
    quotient = algebra.of(difference)
    if quotient is None:
        return None
    if not equality and any(
        isinstance(x, f.Numeric) or not is_positive(c) for x, c in quotient.bottom.items()
    ):
        return None  # multiplying by it might turn the inequality round
    supports = [x.where if isinstance(x, f.Numeric) else x for x in (*quotient.bottom, *quotient.top)]
    given = _union(supports)
    texts = [algebra.texts.get(support, "") for support in dict.fromkeys(supports)]
    condition = "" if given == ALWAYS else algebra.texts.get(given) or " or ".join(filter(None, texts))
    return Constraint(tuple(quotient.top.items()), equality, given, condition, strict=strict)


@dataclass
class _Algebra:
    texts: dict[Feature, str] = field(default_factory=dict)
    _spellings: dict[frozenset[Event], Event] = field(default_factory=dict)  # `A and B` is `B and A`

    def of(self, expression: Expression) -> Quotient | None:
        if not varies(expression):
            return Quotient({ALWAYS: expression}, _UNIT)
        if isinstance(expression, Term):
            top, bottom = map(self._canonical, expression.features)
            self.texts.setdefault(bottom, expression.condition)
            self.texts.setdefault(top, " and ".join(filter(None, [expression.subject, expression.condition])))
            return Quotient({top: ONE}, {bottom: ONE})
        if not isinstance(expression, Apply) or expression.function not in ("+", "neg", "*", "/"):
            return None
        parts = [part for part in map(self.of, expression.arguments) if part]
        if len(parts) < len(expression.arguments):
            return None
        match expression.function:
            case "+":
                return _added(parts)
            case "neg":
                return Quotient({x: apply("neg", c) for x, c in parts[0].top.items()}, parts[0].bottom)
            case "*":
                return _multiplied(*parts)
        if not varies(divisor := expression.arguments[1]):
            return Quotient({x: apply("/", c, divisor) for x, c in parts[0].top.items()}, parts[0].bottom)
        return _multiplied(parts[0], self._inverse(parts[1]))

    def _canonical(self, feature: Feature) -> Feature:
        if isinstance(feature, f.Numeric):
            return feature
        return self._spellings.setdefault(frozenset(f.conjuncts(feature)), feature)

    def _inverse(self, quotient: Quotient) -> Quotient:
        top = self._without_complement(quotient.top)
        if len(top) > 1:
            return Quotient(quotient.bottom, top)
        ((feature, scale),) = top.items()
        return Quotient({x: apply("/", c, scale) for x, c in quotient.bottom.items()}, {feature: ONE})

    def _without_complement(self, terms: Sum) -> Sum:
        """Q(G) - Q(G and E) as Q(G and not E), which is plainly not negative."""
        if len(terms) != 2:
            return terms
        (whole, scale), (part, opposite) = terms.items()
        if isinstance(whole, f.Numeric) or isinstance(part, f.Numeric) or opposite != apply("neg", scale):
            return terms
        if len(f.conjuncts(whole)) > len(f.conjuncts(part)):
            whole, part, scale = part, whole, opposite
        rest = [event for event in f.conjuncts(part) if event not in f.conjuncts(whole)]
        if not rest or not set(f.conjuncts(whole)) <= set(f.conjuncts(part)):
            return terms
        return {self._canonical(f.conjunction(whole, f.negation(f.conjunction(*rest)))): scale}


def _number(quotient: Quotient) -> Expression | None:
    """The quotient's value, if it does not depend on Q."""
    plain = quotient.bottom == _UNIT and quotient.top.keys() == {ALWAYS}
    return quotient.top[ALWAYS] if plain else None


def _scaled(terms: Sum, factor: Expression) -> Sum:
    return {feature: apply("*", coefficient, factor) for feature, coefficient in terms.items()}


def _added(parts: list[Quotient]) -> Quotient | None:
    bottom = next((part.bottom for part in parts if _number(part) is None), _UNIT)
    collected: dict[Feature, list[Expression]] = {}
    for part in parts:
        number = _number(part)
        if number is None and part.bottom != bottom:
            return None
        for feature, coefficient in (part.top if number is None else _scaled(bottom, number)).items():
            collected.setdefault(feature, []).append(coefficient)
    return Quotient(
        {x: own[0] if len(own) == 1 else apply("+", *own) for x, own in collected.items()}, bottom
    )


def _multiplied(first: Quotient, second: Quotient) -> Quotient | None:
    for one, other in ((first, second), (second, first)):
        if (number := _number(other)) is not None:
            return Quotient(_scaled(one.top, number), one.bottom)
    for one, other in ((first, second), (second, first)):
        if len(other.top) == 1 and other.top.keys() == one.bottom.keys():
            ((feature, scale),) = other.top.items()
            return Quotient(_scaled(one.top, apply("/", scale, one.bottom[feature])), other.bottom)
    return None


def _union(events: list[Event]) -> Event:
    """Where any of the events holds. The quotient has no value once all of that is ruled out."""
    parts = [f.conjuncts(event) for event in events]
    common = [part for part in parts[0] if all(part in own for own in parts)]
    rests = dict.fromkeys(f.conjunction(*(part for part in own if part not in common)) for own in parts)
    if ALWAYS in rests or any(f.negation(rest) in rests for rest in rests):
        return f.conjunction(*common)
    return f.conjunction(*common, f.disjunction(*rests))


def is_positive(expression: Expression) -> bool:
    """Whether its form shows it to be positive, wherever one can divide by it."""
    match expression:
        case Constant(value):
            return value > 0
        case Apply("sqrt" | "exp", _):
            return True
        case Apply("log", [Constant(value)]):
            return value > 1
        case Apply("*" | "/", arguments):
            return all(map(is_positive, arguments))
    return False


def isolated(left: Expression, relation: str, right: Expression) -> tuple[Expression, str, Expression]:
    """The comparison with what surrounds the Q terms on its `left` moved to its `right`, which has none.

    Each step undoes an increasing or decreasing function, so that log(Q(A) / Q(not A)) = x becomes odds = exp(x).
    """
    while isinstance(left, Apply):
        inner = [argument for argument in left.arguments if varies(argument)]
        fixed = [argument for argument in left.arguments if not varies(argument)]
        if len(inner) != 1:
            break
        match left.function, inner[0]:
            case "+", _:
                right = minus(right, apply("+", *fixed))
            case "neg", _:
                relation, right = REVERSED[relation], apply("neg", right)
            case "*", _ if is_positive(fixed[0]):
                right = apply("/", right, fixed[0])
            case "/", top if top is left.arguments[0] and is_positive(fixed[0]):
                right = apply("*", right, fixed[0])
            case "log", _:
                right = apply("exp", right)
            case "sqrt", Apply("max", [variance, floor]) if floor == ZERO and varies(variance):
                inner, right = [variance], apply("*", right, apply("abs", right))
            case _:
                break
        left = inner[0]
    return left, relation, right
