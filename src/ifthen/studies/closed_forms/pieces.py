"""From an expression's cases to one formula: equal cases are merged, and the result is put to the solver."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from typing import Any

import numpy as np
import sympy

from ifthen.arithmetic import Array, quietly
from ifthen.compiler.expressions import Expression, Extreme
from ifthen.compiler.parameters import Range
from ifthen.compiler.problem import Problem
from ifthen.status import Status
from ifthen.studies.closed_forms.any_prior import FreePrior
from ifthen.studies.closed_forms.boxes import Polynomial, Side, sign_on, variables
from ifthen.studies.closed_forms.branches import TIE
from ifthen.studies.closed_forms.cases import Case, Quotient, each_case, factored
from ifthen.studies.closed_forms.evaluator import FormEvaluator, in_domain, side_of
from ifthen.studies.closed_forms.exactness import NoClosedForm, free_ranges
from ifthen.studies.closed_forms.forms import Form
from ifthen.studies.closed_forms.formula import ClosedForm, Piece
from ifthen.studies.closed_forms.smt import signed, start_afresh
from ifthen.studies.closed_forms.writing import FormulaWriter
from ifthen.worlds.features import COMPARISONS

_POINTS, _DEAR_POINTS = 100, 10  # drawn in each case, and kept if they cannot be batched
_TOLERANCE = 1e-8

_Signs = dict[Polynomial, set[int]]


@dataclass(frozen=True)
class _Leaf:
    case: Case
    value: Quotient
    written: Any

    @property
    def ties(self) -> int:
        return list(self.case.signs.values()).count(0)


_Agrees = Callable[[_Leaf, _Leaf], bool]


def closed_form(
    problem: Problem, prior: FreePrior, blank: ClosedForm, expression: Expression, relation: str
) -> ClosedForm | None:
    """The `blank` filled in, or None if the expression has a value nowhere."""
    start_afresh()
    try:
        return _Derivation(problem, prior, expression).filled(blank, relation)
    except NoClosedForm as cause:
        return replace(blank, reason=str(cause))


class _Derivation:
    def __init__(self, problem: Problem, prior: FreePrior, expression: Expression) -> None:
        self.evaluator, self.expression = FormEvaluator(problem), expression
        self.ranges, self.notes = free_ranges(problem), dict[str, None]()
        self.sides = [side_of(limits) for limits in self.ranges.values()]
        typical = {  # just inside the range, since a parameter's own value may be an end
            name: 0.98 * problem.parameters[name].value + 0.01 * (limits.low + limits.high)
            for name, limits in self.ranges.items()
        }
        self.shares = [row for row, name in enumerate(self.ranges) if name in prior.weights.values()]
        self.writer = FormulaWriter(typical, problem.names.symbols, self.shares)

    def filled(self, blank: ClosedForm, relation: str) -> ClosedForm | None:
        found = list(each_case(self.sides, self.value_in))
        # Where two branches are equally close, either may be returned, so no formula speaks of those points.
        single = [each for each in found if not any(u.function.startswith(TIE) for u in each[0].unknowns)]
        if found and not single:
            raise NoClosedForm("several beliefs are equally close")
        leaves = [_Leaf(case, value, self.writer.expression(case, value)) for case, value in single]
        if not leaves:
            return None
        leaves.sort(key=lambda leaf: leaf.ties)
        # A general formula may divide by 0 on part of an edge with which it otherwise agrees.
        for agrees in (self.agrees, lambda general, leaf: general.written == leaf.written):
            groups = self.with_extremum(leaves, agrees) or _grouped(leaves, agrees)
            with quietly():
                counts = [[self.checked(leaf.case, group[0].written) for leaf in group] for group in groups]
            if all(min(each) >= 0 and sum(each) for each in counts):
                break
        else:
            raise NoClosedForm("the one that was found could not be confirmed by the solver")
        pieces = [
            Piece(
                group[0].written,
                self.condition(group, [leaf for later in groups[place + 1 :] for leaf in later]),
            )
            for place, group in enumerate(groups)
        ]
        used = set().union(*(part.free_symbols for piece in pieces for part in piece))
        for symbol, value in reversed(self.writer.where.items()):
            used |= value.free_symbols if symbol in used else set()
        where = {symbol: value for symbol, value in self.writer.where.items() if symbol in used}
        exact = self.holds_when(leaves[0], relation) if relation and len(pieces) == 1 else None
        blank = replace(blank, notes=tuple(self.notes), holds_when=exact)
        return replace(blank, pieces=tuple(pieces), where=where, checked=sum(map(sum, counts)))

    def with_extremum(self, leaves: list[_Leaf], agrees: _Agrees) -> list[list[_Leaf]] | None:
        """For the end of a range: the groups, if the least or greatest of the general formulas serves for all those."""
        general = {leaf.written: leaf.value for leaf in leaves if not leaf.ties}
        if (
            not isinstance(self.expression, Extreme)
            or len(general) < 2
            or any(e.case.unknowns for e in leaves)
        ):
            return None
        for function, beyond in ((sympy.Max, ">"), (sympy.Min, "<")):
            serves = [self.is_extremum(leaf, list(general.values()), beyond) for leaf in leaves]
            if all(served for served, leaf in zip(serves, leaves, strict=True) if not leaf.ties):
                written = function(*general, evaluate=False)
                group = [replace(leaf, written=written) for leaf in compress(leaves, serves)]
                return [*_grouped(list(compress(leaves, np.logical_not(serves))), agrees), group]
        return None

    def is_extremum(self, leaf: _Leaf, formulas: list[Quotient], beyond: str) -> bool:
        """Whether, throughout a case, all the formulas have values, none is beyond the case's own and one is it."""
        says = leaf.case.says
        faults = [signed(each.denom, 0) for each in formulas]
        faults += [says(each - leaf.value, beyond) for each in formulas]
        faults.append(f"(and {' '.join(says(each - leaf.value, '!=') for each in formulas)})")
        return not leaf.case.allows(f"(or {' '.join(faults)})")

    def value_in(self, case: Case) -> Quotient | None:
        free = {name: Form(case, value) for name, value in zip(self.ranges, case.values, strict=True)}
        if not in_domain(self.evaluator.problem, self.evaluator.forms, case, free):
            return None
        return self.evaluator.forms(case, free, [self.expression])[0].value

    def fixed_in(self, case: Case) -> list[Any]:
        return [self.writer.expression(case, value) for value in case.values]

    def agrees(self, general: _Leaf, leaf: _Leaf) -> bool:
        """Whether the formula of a general case serves for another case too."""
        if general.written == leaf.written:
            return True
        if general.ties >= leaf.ties:
            return False
        parts = (general.value - leaf.value).numer, general.value.denom
        vanishing = (
            [leaf.case.reduced(leaf.case.rationals(part))[0] == 0 for part in parts]
            if not general.case.unknowns
            else []
        )
        if vanishing == [True, False]:
            return True
        fixed = dict(zip(self.writer.symbols, self.fixed_in(leaf.case), strict=True))
        one, other = (self.writer.spelled_out(each.written).xreplace(fixed) for each in (general, leaf))
        return not one.has(sympy.nan, sympy.zoo) and bool(sympy.cancel(sympy.together(one - other)) == 0)

    def condition(self, group: list[_Leaf], later: list[_Leaf]) -> Any:
        """What tells a group's cases from later ones. Any two cases parted at the sign of some polynomial."""
        options: list[tuple[Case, _Signs]] = []
        for case in (leaf.case for leaf in group):
            if any(self.settles(case, allowed, True) for _, allowed in options):
                continue
            partings = [
                (next(f for f, sign in case.signs.items() if other.case.signs.get(f) != sign), other.case)
                for other in later
            ]
            allowed: _Signs = {}
            for factor, other in sorted(partings, key=lambda parting: abs(case.signs[parting[0]])):
                if factor in allowed or not self.settles(other, allowed, False):
                    inside, _ = sign_on(factor, self.box(case))
                    allowed.setdefault(factor, {0, inside} if inside else {-1, 0, 1}).discard(
                        other.signs[factor]
                    )
            options.append((case, allowed))
        return sympy.Or(
            *(
                sympy.And(*(self.writer.relation(case, *each) for each in allowed.items()))
                for case, allowed in options
            )
        )

    def settles(self, case: Case, allowed: _Signs, truth: bool) -> bool:
        """Whether it is surely true, or surely false, in a case that these polynomials have these signs."""
        if any(variables(factor)[-1] >= len(self.ranges) for factor in allowed):
            return False  # each case numbers its own unknowns
        each = [f"(or {' '.join(signed(f, sign) for sign in signs)})" for f, signs in allowed.items()]
        statement = f"(and true {' '.join(each)})"
        return not case.allows(f"(not {statement})" if truth else statement)

    def box(self, case: Case) -> list[Side]:
        """The case's box, with the parameters' whole ranges."""
        return self.sides + case.box[len(self.ranges) :]

    def holds_when(self, leaf: _Leaf, relation: str) -> Any:
        """The condition under which the value is so related to 0, without the factors of constant sign."""
        case, value = leaf.case, Form(leaf.case, leaf.value).without_logs().finite
        top = value.numer
        if case.unknowns_in(top) or case.unknowns_in(value.denom):
            return None
        product, nonzero = top.ring(int(bool(top))), []
        for polynomial in (top, value.denom):
            content, factors = factored(polynomial)
            product *= content
            for factor, power in factors:
                inside, strictly = sign_on(factor, self.box(case))
                product *= (inside or factor) ** (power % 2)
                if polynomial is top and not strictly and (inside or power % 2 == 0):
                    nonzero.append((factor, [inside] if inside else [-1, 1]))
        signs = [sign for sign in (-1, 0, 1) if COMPARISONS[relation](sign, 0)]
        core = self.writer.relation(case, product, signs) if product else sympy.S(0 in signs)
        if 0 in signs:
            return sympy.Or(core, *(self.writer.relation(case, factor, [0]) for factor, _ in nonzero))
        return sympy.And(core, *(self.writer.relation(case, *each) for each in nonzero))

    def checked(self, case: Case, written: Any) -> int:
        """At how many points of the case the formula agrees with the solver, or -1 if it differs at any."""
        points = self.points(case)
        if not self.evaluator.plan([self.expression]).cells:  # each point is an update of its own
            points = points[:, :: points.shape[1] // _DEAR_POINTS + 1]
        if not points.shape[1]:
            return 0
        outcome = self.evaluator.plan([self.expression]).evaluate(dict(zip(self.ranges, points, strict=True)))
        solved = outcome.status == Status.SOLVED
        self.notes |= dict.fromkeys(outcome.notes)
        close = np.isclose(self.numbers(written, points), outcome.values[0], _TOLERANCE, _TOLERANCE / 100)
        return int(solved.sum()) if close[solved].all() else -1

    def points(self, case: Case) -> Array:
        if not self.ranges:
            return np.zeros((0, 1))
        sides, random = case.box[: len(self.ranges)], np.random.default_rng(0)
        points = np.array(
            [random.uniform(float(side.low or 0), float(side.high or 0), _POINTS) for side in sides]
        )
        extras = [example] if isinstance(example := case.example("true"), list) else []
        points = np.column_stack([points, *np.array(extras, dtype=float)])
        for row, side in zip(points, sides, strict=True):
            for end in side.ends:
                row[:_POINTS][random.random(_POINTS) < 0.15] = float(end)
        points = np.array([self.numbers(value, points) for value in self.fixed_in(case)])
        points[self.shares] /= points[self.shares].sum(axis=0)
        allowed = [
            replace(r, includes_high=True) if row in self.shares else r
            for row, r in enumerate(self.ranges.values())
        ]
        inside = np.array([all(map(Range.__contains__, allowed, point)) for point in points.T])
        for factor, sign in case.signs.items():
            values = self.numbers(self.writer.expression(case, case.rationals(factor)), points)
            inside &= values * sign > 0 if sign else np.abs(values) < 1e-12
        return np.asarray(np.unique(points[:, inside], axis=1))

    def numbers(self, written: Any, points: Array) -> Array:
        return np.broadcast_to(
            _evaluated(self.writer.spelled_out(written), dict(zip(self.writer.symbols, points, strict=True))),
            points.shape[1:],
        )


def _evaluated(expression: Any, values: dict[Any, Array]) -> Any:
    """An expression in floats. SymPy's own way would compile code in which the parameters' names appear."""
    if expression.is_Atom:
        return values[expression] if expression.is_Symbol else np.float64(expression)
    parts = [_evaluated(part, values) for part in expression.args]
    return (
        reduce(_FUNCTIONS[expression.func], parts) if len(parts) > 1 else _FUNCTIONS[expression.func](*parts)
    )


_FUNCTIONS: dict[Any, Any] = {
    sympy.Add: np.add,
    sympy.Mul: np.multiply,
    sympy.Pow: np.power,
    sympy.exp: np.exp,
    sympy.log: np.log,
    sympy.Max: np.maximum,
    sympy.Min: np.minimum,
}


def _grouped(leaves: list[_Leaf], agrees: _Agrees) -> list[list[_Leaf]]:
    """The cases that the formula of each group's first serves, with the most general group last."""
    groups: list[list[_Leaf]] = []
    for leaf in leaves:
        if group := next((group for group in groups if agrees(group[0], leaf)), None):
            group.append(leaf)
        else:
            groups.append([leaf])
    return groups[::-1]
