"""The derivatives of an expression by its atoms: as numbers, or as expressions that can be differentiated again."""

import math
from collections.abc import Iterator
from fractions import Fraction

from ifthen.compiler.expressions import (
    ONE,
    ZERO,
    Apply,
    Atom,
    Constant,
    Expression,
    Symbol,
    apply,
    atoms,
    minus,
    negative,
)
from ifthen.compiler.scope import Scope
from ifthen.engine.slopes.kinks import TIGHT, Kinks

_CORNER = "No slope exists in some inputs, because {} is at its corner here."


def number(expression: Expression, scope: Scope) -> float:
    return float(scope.evaluate(expression)[0])


def partials(
    expression: Expression, weight: float, scope: Scope, kinks: Kinks
) -> Iterator[tuple[Symbol | Atom, float]]:
    """Each occurrence of an atom, with `weight` times the expression's derivative by it."""
    if not weight or isinstance(expression, Constant):
        return
    if not isinstance(expression, Apply):
        yield expression, weight
        return
    for argument, factor in zip(expression.arguments, _factors(expression, scope, kinks), strict=True):
        if isinstance(argument, Constant):
            continue
        if not math.isfinite(inner := weight * number(factor, scope)):
            inner = float(kinks.any_slopes(_CORNER.format("a root or a power"))[0])
        yield from partials(argument, inner, scope, kinks)


def derivative(expression: Expression, symbol: Symbol, scope: Scope, kinks: Kinks) -> Expression:
    """It holds near the scope's values, which decide the branch of each min, max and abs."""
    if not isinstance(expression, Apply):
        return ONE if expression == symbol else ZERO
    pairs = zip(expression.arguments, _factors(expression, scope, kinks), strict=True)
    terms = [
        apply("*", factor, derivative(argument, symbol, scope, kinks))
        for argument, factor in pairs
        if factor != ZERO and symbol in atoms(argument)
    ]
    return apply("+", ZERO, *terms)


def _factors(expression: Apply, scope: Scope, kinks: Kinks) -> list[Expression]:
    """The function's derivative by each of its arguments."""
    function, arguments = expression.function, expression.arguments
    x, y = arguments[0], arguments[-1]
    match function:
        case "+":
            return [ONE] * len(arguments)
        case "neg":
            return [negative(ONE)]
        case "*":
            others = (arguments[:index] + arguments[index + 1 :] for index in range(len(arguments)))
            return [rest[0] if len(rest) == 1 else Apply("*", rest) for rest in others]
        case "/":
            return [apply("/", ONE, y), negative(apply("/", expression, y))]
        case "^":
            by_base = ZERO if y == ZERO else apply("*", y, apply("^", x, minus(y, ONE)))
            return [by_base, apply("*", expression, apply("log", x)) if number(x, scope) else ZERO]
        case "log":
            return [apply("/", ONE, x)]
        case "exp":
            return [expression]
        case "sqrt":
            return [apply("/", Constant(Fraction(1, 2)), expression)]
        case "abs":
            rises = (value := number(x, scope)) > 0
            if abs(value) <= TIGHT * _size(x, scope):
                rises = kinks.crosses(_CORNER.format("`abs`"))
            return [ONE if rises else negative(ONE)]
    value, sizes = number(expression, scope), [_size(argument, scope) for argument in arguments]
    gaps = [abs(number(argument, scope) - value) for argument in arguments]
    tied = [i for i, gap in enumerate(gaps) if gap <= TIGHT * max(sizes[i], sizes[gaps.index(0)])]
    if len(tied) == 1 or not kinks.crosses(_CORNER.format(f"`{function}`")):
        tied = tied[:1]
    shares = {index: Fraction(2**place, 2 ** len(tied) - 1) for place, index in enumerate(tied)}
    return [Constant(shares.get(index, Fraction(0))) for index in range(len(arguments))]


def _size(expression: Expression, scope: Scope) -> float:
    """What its value would be if no terms cancelled, which is the scale of its error."""
    if isinstance(expression, Symbol) and expression.name in scope.derived:
        expression = scope.derived[expression.name]
    if isinstance(expression, Apply) and expression.function in ("+", "neg"):
        return sum(_size(argument, scope) for argument in expression.arguments)
    return abs(number(expression, scope))
