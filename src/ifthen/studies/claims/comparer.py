"""Measuring the comparisons in a formula, together with how far rounding could have moved them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from ifthen.arithmetic import FLOAT, Arithmetic, Array
from ifthen.compiler.expressions import (
    ONE,
    Apply,
    Connective,
    Constant,
    Expression,
    Inference,
    Relation,
    Symbol,
    Term,
    apply,
)
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import Settings
from ifthen.engine.plan import Plan
from ifthen.studies.closed_forms.comparisons import relations
from ifthen.studies.closed_forms.exactness import needs_update

Condition = Relation | Connective

# Of a comparison's size: the most that float64 arithmetic, the cell solver and the other solvers are off by.
PLAIN_NOISE, _CELL_NOISE, _SEARCH_NOISE = 1e-14, 1e-10, 1e-7


@dataclass(frozen=True)
class Measures:
    """Each array but `status` has a row for each comparison. Rounding errors are in proportion to `size`."""

    left: Array
    right: Array
    size: Array
    status: Array
    notes: tuple[str, ...] = ()

    @property
    def gaps(self) -> Array:
        return np.asarray(self.left - self.right)

    @property
    def relative_gaps(self) -> Array:
        return np.asarray(self.gaps / np.where(self.size == 0, 1, self.size))


class Comparer:
    """Measures the `relations` of a formula over batches of parameter values.

    Those `besides` are measured too, so that a point counts only where they have a value.
    """

    def __init__(self, problem: Problem, formula: Condition, besides: Sequence[Relation] = ()) -> None:
        self.formula = formula
        self.relations = list(dict.fromkeys([*besides, *relations(formula)]))
        sides = [r.left for r in self.relations] + [r.right for r in self.relations]
        self.updates = needs_update(problem, sides)
        derived = problem.derived
        sizes = [apply("+", _size(r.left, derived), _size(r.right, derived)) for r in self.relations]
        sized = {**derived, **{f"|{name}|": _size(value, derived) for name, value in derived.items()}}
        self.plan = Plan(
            replace(problem, derived=sized), sides + sizes, problem.settings if self.updates else Settings()
        )
        self.noise = PLAIN_NOISE if not self.updates else _CELL_NOISE if self.plan.cells else _SEARCH_NOISE

    @cached_property
    def sides(self) -> Plan:
        """A plan for the left sides and then the right sides, without their sizes."""
        return Plan(self.plan.problem, self.plan.expressions[: 2 * len(self.relations)], self.plan.settings)

    def measure(self, values: Mapping[str, Any], careful: bool, arithmetic: Arithmetic = FLOAT) -> Measures:
        outcome = self.plan.evaluate(values, arithmetic, careful)
        left, right, size = outcome.values.reshape(3, len(self.relations), len(outcome.status))
        return Measures(left, right, size, outcome.status, outcome.notes)

    def signs(self, relative_gaps: Array) -> Array:
        """The signs of float64 gaps, with those that are within rounding of 0 taken for ties."""
        return np.asarray(np.sign(relative_gaps) * (np.abs(relative_gaps) > self.noise))

    def margin(self, gaps: Array) -> Array:
        """By how much the formula holds; negative where it fails."""
        rows = zip(self.relations, gaps, strict=True)
        return _joined(self.formula, {r: _MARGINS[r.relation](gap) for r, gap in rows}, gaps.shape[1])

    def truth(self, signs: Array) -> Array:
        """1 where the formula holds, -1 where it fails, and 0 where that hangs on a sign that is NaN."""
        truths = {
            r: np.where(
                np.isnan(sign), 0, np.where(sign == 0, _AT_A_TIE[r.relation], _MARGINS[r.relation](sign))
            )
            for r, sign in zip(self.relations, signs, strict=True)
        }
        return _joined(self.formula, truths, signs.shape[1])


_MARGINS: dict[str, Any] = {
    ">": np.positive,
    ">=": np.positive,
    "<": np.negative,
    "<=": np.negative,
    "=": lambda gap: -np.abs(gap),
    "!=": np.abs,
}
_AT_A_TIE = {">": -1, ">=": 1, "<": -1, "<=": 1, "=": 1, "!=": -1}


def _joined(formula: object, values: Mapping[Relation, Array], count: int) -> Array:
    """The connectives on numbers that are positive for true and negative for false."""
    if isinstance(formula, Relation):
        return values[formula]
    assert isinstance(formula, Connective)
    parts = [_joined(part, values, count) for part in formula.parts]
    match formula.name, parts:
        case "and", []:
            return np.ones(count)
        case "not", [part]:
            return -part
        case "implies", [premise, conclusion]:
            return np.asarray(np.maximum(-premise, conclusion))
        case "iff", [one, other]:
            return np.asarray(np.minimum(np.maximum(-one, other), np.maximum(one, -other)))
    return np.asarray({"and": np.minimum, "or": np.maximum}[formula.name].reduce(parts))


def _size(expression: Expression, derived: Mapping[str, Expression]) -> Expression:
    """What the expression's error is in proportion to, to first order: its value, had nothing cancelled."""
    plain = apply("abs", expression)
    match expression:
        case Constant(value):
            return Constant(abs(value))
        case Symbol(name):
            return Symbol(f"|{name}|") if name in derived else plain
        case Term(is_mean=True):
            return apply("+", plain, ONE)
        case Term(side="Q") | Inference():  # a divergence that clips at 0 keeps no digits there
            return apply("+", expression, Constant(Fraction(1, 10**15)))
        case Term():
            return expression
    if not isinstance(expression, Apply):  # a quantile, or the end of a range
        return apply("+", plain, ONE)
    function, arguments = expression.function, expression.arguments
    sizes = [_size(argument, derived) for argument in arguments]

    def loss(position: int) -> Expression:
        """The factor by which an argument's relative error exceeds rounding."""
        return apply("/", sizes[position], apply("max", apply("abs", arguments[position]), _TINY))

    match function:
        case "*":
            return apply("*", *sizes)
        case "/":
            return apply("+", apply("/", sizes[0], apply("abs", arguments[1])), apply("*", plain, loss(1)))
        case "log":
            return apply("+", plain, loss(0))
        case "exp":
            return apply("*", plain, apply("+", ONE, sizes[0]))
        case "sqrt" | "^":
            return apply("*", plain, loss(0))
    return apply("+", *sizes)


_TINY = Constant(Fraction(1, 10**200))
