"""A statement that is not linear, as smooth comparisons between two sides that are never negative.

Keeping the sides apart keeps the scale of their difference, by which a miss is judged.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Apply, Expression, Term, apply, atoms
from ifthen.compiler.stage import Stage, StageValues

Sides = tuple[Array, Array]  # a number as the first minus the second, neither of them negative
Evaluator = Callable[[Array], Sides]  # of some inputs: (inputs, batch), complex


@dataclass(frozen=True, eq=False)
class SmoothPiece:
    """An expression that is 0 or at least 0: `sign` times a piece of the stage's Nonlinear number `whole`."""

    expression: Expression
    equality: bool
    owner: int  # the statement
    whole: int
    sign: int = 1

    @property
    def terms(self) -> list[Term]:
        return list(dict.fromkeys(_posterior_terms(self.expression)))

    def evaluator(self, numbers: StageValues, of_term: Callable[[Term], Evaluator]) -> Evaluator:
        scope, span = numbers.scope, numbers.stage.statements[self.owner].span

        def compiled(part: Expression) -> Evaluator:
            if not _posterior_terms(part):
                constant = split(scope.checks.finite(scope.evaluate(part), span) + 0j)
                return lambda _: constant
            if isinstance(part, Apply):
                arguments = [compiled(argument) for argument in part.arguments]
                if _is_product_of_means(part) and len(set(_posterior_terms(part))) < len(self.terms):
                    # As in a covariance. Its scale is that of the deviations, however far the means are from 0.
                    return lambda inputs: _applied(
                        "*", [split(np.subtract(*each(inputs))) for each in arguments]
                    )
                return lambda inputs: _applied(part.function, [argument(inputs) for argument in arguments])
            assert isinstance(part, Term)
            return of_term(part)

        return compiled(self.expression)


def _posterior_terms(expression: Expression) -> list[Term]:
    return [atom for atom in atoms(expression) if isinstance(atom, Term) and atom.side == "Q"]


def _is_product_of_means(part: Apply) -> bool:
    factors = [_posterior_terms(argument) for argument in part.arguments]
    return part.function == "*" and all(len(terms) == 1 and terms[0].is_mean for terms in factors)


def smooth_pieces(stage: Stage) -> Iterator[SmoothPiece]:
    """A minimum may lie on the kink of max(x, y) <= z, but x <= z and y <= z have none."""
    wholes = [(owner, c) for owner, statement in enumerate(stage.statements) for c in statement.nonlinear]
    for whole, (owner, constraint) in enumerate(wholes):
        above = list(_least_of(constraint.expression, 1))
        below = list(_least_of(constraint.expression, -1)) if constraint.equality else []
        if len(above) == len(below) == 1:
            yield SmoothPiece(constraint.expression, True, owner, whole)
        else:
            yield from (SmoothPiece(piece, False, owner, whole) for piece in above)
            yield from (SmoothPiece(apply("neg", piece), False, owner, whole, -1) for piece in below)


def whole_multipliers(pieces: list[SmoothPiece], multipliers: Array) -> list[float]:
    """The multiplier of each Nonlinear of the stage, from those of its pieces."""
    signs = np.array([piece.sign for piece in pieces])
    totals = np.bincount(np.array([piece.whole for piece in pieces], dtype=int), signs * multipliers)
    return [float(total) for total in totals]


def _least_of(expression: Expression, sign: int) -> Iterator[Expression]:
    """Expressions of which this is the least, or with `sign` -1 the greatest."""
    match expression:
        case Apply("neg", (inner,)):
            yield from (apply("neg", piece) for piece in _least_of(inner, -sign))
        case Apply("abs", (inner,)) if sign < 0:
            yield from _least_of(Apply("max", (inner, apply("neg", inner))), sign)
        case Apply(function, arguments) if function == ("min" if sign > 0 else "max"):
            yield from (piece for argument in arguments for piece in _least_of(argument, sign))
        case Apply("+", arguments):
            options = [list(_least_of(argument, sign)) for argument in arguments]
            widest = max(range(len(options)), key=lambda position: len(options[position]))
            for piece in options[widest]:
                yield Apply("+", (*arguments[:widest], piece, *arguments[widest + 1 :]))
        case _:
            yield expression


def split(value: Array) -> Sides:
    """The positive and negative parts."""
    return np.where(value.real < 0, 0, value), np.where(value.real < 0, -value, 0)


def _chosen(where: Array, first: Sides, second: Sides) -> Sides:
    return np.where(where, first[0], second[0]), np.where(where, first[1], second[1])


def _applied(function: str, pairs: list[Sides]) -> Sides:
    """Arithmetic that keeps gains and losses apart, and so the scale of their difference. Takes complex steps."""
    (gain, loss), (other_gain, other_loss) = pairs[0], pairs[-1]
    if function == "+":
        return reduce(np.add, [pair[0] for pair in pairs]), reduce(np.add, [pair[1] for pair in pairs])
    if function == "neg":
        return loss, gain
    if function == "*":
        return gain * other_gain + loss * other_loss, gain * other_loss + loss * other_gain
    value, other = gain - loss, other_gain - other_loss
    if function == "/":
        return _chosen(other.real > 0, (gain / other, loss / other), (-loss / other, -gain / other))
    if function == "abs":
        return _chosen(value.real < 0, (loss, gain), (gain, loss))
    if function in ("min", "max"):
        first = np.less_equal if function == "min" else np.greater_equal
        return reduce(lambda a, b: _chosen(first((a[0] - a[1]).real, (b[0] - b[1]).real), a, b), pairs)
    if function == "exp":
        return split(np.exp(value))
    if function == "^" and not other.imag.any() and not (other.real % 1).any():
        return split(value**other.real)
    value = np.where(value.real < 0, np.nan, value)
    if function == "log":
        return np.log(1 + value), np.log(1 + 1 / value)
    return split(np.sqrt(value) if function == "sqrt" else value**other)
