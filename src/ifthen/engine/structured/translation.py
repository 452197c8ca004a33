"""A stage's statements as conditions on moments, for the structured solver."""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Apply, Expression, Term, apply, atoms
from ifthen.compiler.stage import StageValues
from ifthen.solvers.structured.conditions import Conditions, Curve
from ifthen.worlds.features import ALWAYS, Columns, Feature, Value, conjunction, negation

Pair = tuple[Array, Array]  # a number as the first minus the second, neither of them negative
Mixture = tuple[tuple[Feature, float], ...]  # stands for the positive part of a weighted sum of features


class Translation:
    """`mixtures` lists the moments' functions. `owners` gives the statement of each condition."""

    def __init__(self, numbers: StageValues) -> None:
        self.numbers, stage = numbers, numbers.stage
        self.mixtures: dict[Mixture, int] = {}
        self.needed: dict[int, tuple[int, str]] = {}  # by moment: the statement, and its condition as text
        self.excusable: dict[int, int] = {}  # by certain constraint, the moment of its condition
        self.outlets: dict[tuple[int, frozenset[int]], None] = {}
        self.terms = {c.quantity: None for c in stage.constraints if c.quantity}
        self.owners: list[int] = stage.owners.tolist()
        pairs = [self._linear(index) for index in range(len(stage.constraints))]
        curves, inequality = [], stage.inequality.tolist()
        for owner, statement in enumerate(stage.statements):
            for curved in statement.nonlinear:
                for expression, equality in _smooth_pieces(curved.expression, curved.equality):
                    curves.append(self._curve(expression, owner))
                    inequality.append(not equality)
                    self.owners.append(owner)
        self.conditions = Conditions(
            len(self.mixtures), pairs, curves, inequality, list(self.needed), list(self.outlets)
        )

    @property
    def features(self) -> list[Feature]:
        own = [feature for mixture in self.mixtures for feature, _ in mixture]
        return list(dict.fromkeys(own + self.numbers.stage.features))

    def likelihoods(self) -> list[Mixture]:
        statements = self.numbers.stage.statements
        return [
            tuple(
                zip((event for event, _ in statements[index].likelihood), values[:, 0].tolist(), strict=True)
            )
            for index, values in self.numbers.likelihoods.items()
        ]

    def _moment(self, *terms: tuple[Feature, float]) -> int:
        return self.mixtures.setdefault(terms, len(self.mixtures))

    def _linear(self, index: int) -> tuple[int, int]:
        constraint, coefficients = self.numbers.stage.constraints[index], self.numbers.coefficients[index]
        terms = [(f, c) for (f, _), c in zip(constraint.terms, coefficients[:, 0].tolist(), strict=True)]
        pair = self._moment(*terms), self._moment(*((feature, -c) for feature, c in terms))
        certain = self.numbers.certain(index)[0]
        if constraint.given != ALWAYS:
            given = self._moment((constraint.given, 1))
            if certain:
                self.excusable[index] = given
            else:
                self.needed[given] = self.owners[index], constraint.condition
        if not constraint.is_probability:
            self.outlets[index, frozenset(pair if constraint.equality else pair[1:])] = None
        return pair

    def _curve(self, expression: Expression, owner: int) -> Curve:
        reads: dict[int, int] = {}
        index = len(self.owners)

        def place(feature: Feature, sign: float = 1) -> int:
            return reads.setdefault(self._moment((feature, sign)), len(reads))

        def compiled(part: Expression) -> Callable[[Array], Pair]:
            if not any(isinstance(atom, Term) and atom.side == "Q" for atom in atoms(part)):
                scope, span = self.numbers.scope, self.numbers.stage.statements[owner].span
                constant = _split(scope.checks.finite(scope.evaluate(part), span) + 0j)
                return lambda _: constant
            if isinstance(part, Apply):
                arguments = [compiled(argument) for argument in part.arguments]
                return lambda moments: _applied(part.function, [argument(moments) for argument in arguments])
            assert isinstance(part, Term)
            self.terms[part] = None
            top, given = part.features
            above, total = place(top), place(given)
            if given != ALWAYS:
                self.needed[self._moment((given, 1))] = owner, part.condition
            self.outlets[index, frozenset([self._moment((top, 1))])] = None
            if isinstance(part.feature, Value):
                below = place(top, -1)
                return lambda moments: (moments[above] / moments[total], moments[below] / moments[total])
            self.outlets[
                index, frozenset([self._moment((conjunction(given, negation(part.feature)), 1))])
            ] = None
            return lambda moments: (moments[above] / moments[total], np.zeros(1))

        sides = compiled(expression)
        return Curve(np.array(list(reads)), sides)


def evaluated(mixtures: list[Mixture], columns: Columns, shape: tuple[int, ...]) -> Array:
    """The functions on some worlds, one after another along the first axis."""
    features = {feature for mixture in mixtures for feature, _ in mixture}
    on = {feature: feature.on(columns) for feature in features}
    values = np.zeros((len(mixtures), *shape))
    for index, mixture in enumerate(mixtures):
        terms = [coefficient * on[feature] for feature, coefficient in mixture]
        total = sum(terms)
        values[index] = np.where(total > 4e-16 * sum(map(np.abs, terms)), total, 0)  # terms may cancel
    return values


def _smooth_pieces(expression: Expression, equality: bool) -> list[tuple[Expression, bool]]:
    """A minimum may lie on the kink of max(x, y) <= z, but x <= z and y <= z have none."""
    above = list(_least_of(expression, 1))
    if equality:
        below = [apply("neg", piece) for piece in _least_of(expression, -1)]
        if len(above) == len(below) == 1:
            return [(expression, True)]
        above += below
    return [(piece, False) for piece in above]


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


def _split(value: Array) -> Pair:
    return np.where(value.real < 0, 0, value), np.where(value.real < 0, -value, 0)


def _chosen(where: Array, first: Pair, second: Pair) -> Pair:
    return np.where(where, first[0], second[0]), np.where(where, first[1], second[1])


def _applied(function: str, pairs: list[Pair]) -> Pair:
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
        return _split(np.exp(value))
    if function == "^" and not other.imag.any() and not (other.real % 1).any():
        return _split(value**other.real)
    value = np.where(value.real < 0, np.nan, value)
    if function == "log":
        return np.log(1 + value), np.log(1 + 1 / value)
    return _split(np.sqrt(value) if function == "sqrt" else value**other)
