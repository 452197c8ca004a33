"""How far the digits of a comparison can be trusted at one setting of the parameters."""

import decimal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from ifthen.arithmetic import FLOAT, PRECISE, Arithmetic, Array
from ifthen.compiler.choices import power_divergence
from ifthen.compiler.expressions import (
    Apply,
    Constant,
    Expression,
    Extreme,
    Quantile,
    Symbol,
    Term,
    VaryingPower,
    complement,
    reach,
)
from ifthen.compiler.parameters import Exact, exact, plain_scope
from ifthen.compiler.problem import Problem
from ifthen.compiler.scope import BatchChecks, Checks, Scope
from ifthen.compiler.stage import StageValues
from ifthen.compiler.written import WrittenPrior
from ifthen.engine.plan import Plan
from ifthen.errors import Error
from ifthen.studies.claims.comparer import Comparer
from ifthen.studies.closed_forms.exactness import Needs, constant_in, divergences, may_give_way, needs
from ifthen.worlds.cells import Cells

Values = Mapping[str, float]  # every parameter's, as an `Exact`

_FINE_DIGITS = decimal.Context(prec=600, traps=[])
_VANISHING = Decimal("1e-500")  # a power below this could be lost beside 1 even in so many digits
_FINE_NOISE, _FAITHFUL = Decimal("1e-550"), Decimal("1e-6")
# Past these, or below their inverses, a few numbers multiplied could hide a real gap beneath a tie.
_EXTREME, _EXTREME_IN_AN_UPDATE = 10**25, 10**14


def takes_decimals(comparer: Comparer) -> bool:
    """Whether the comparisons can be worked out in decimals throughout."""
    needed = _needs(comparer)
    in_floats = any(isinstance(atom, Extreme | Quantile) for atom in needed.atoms)
    in_floats |= any(each.trusted or may_give_way(each, comparer.plan.settings) for each in needed.stages)
    in_floats |= not all(
        isinstance(each, VaryingPower) or each.takes_decimals for each in divergences(comparer.plan)
    )
    return bool(comparer.plan.cells) and not in_floats


def is_exact(comparer: Comparer, values: Values) -> bool:
    """Whether no float goes into the comparisons. The solver takes a power as the decimal of its float."""
    problem, needed = comparer.plan.problem, _needs(comparer)
    if not needed.are_exact or (needed.terms and not isinstance(problem.prior, WrittenPrior)):
        return False
    for each in divergences(comparer.plan):
        if isinstance(each, VaryingPower):
            power = _fine_values(problem, values, [each.power])[0]
            if power != Decimal(repr(power_divergence(float(power), each.span).power)):
                return False
    return True


def is_faithful(comparer: Comparer, values: Values) -> bool:
    """Whether the numbers in the prior and the statements keep their leading digits as they are worked out.

    With w = 1 - 1e-100, 80 digits take 1 - w for 0 and so an uncertain statement for a certainty.
    """
    problem = comparer.plan.problem
    numbers = [
        each for each in dict.fromkeys(_plain_parts(problem, _inputs(comparer))) if isinstance(each, Apply)
    ]
    scope = plain_scope(values, problem.derived, PRECISE if takes_decimals(comparer) else FLOAT)
    used = [PRECISE.array(scope.evaluate(each))[0] for each in numbers]
    with decimal.localcontext(_FINE_DIGITS):
        pairs = zip(used, _fine_values(problem, values, numbers), strict=True)
        return all(abs(one - true) <= _FAITHFUL * abs(true) + _FINE_NOISE for one, true in pairs)


def fine_gap(comparer: Comparer, values: Sequence[Values]) -> Decimal | None:
    """One comparison that needs no update, in 600 digits: its gap, or between two settings its change."""
    problem = comparer.plan.problem
    try:
        both = [_fine_values(problem, each, _sides(comparer)) for each in values]
    except Error:
        return None
    with decimal.localcontext(_FINE_DIGITS):
        gap = both[-1][0] - (both[0][0] if len(both) > 1 else both[0][1])
    return gap if gap.is_finite() else None


def is_moderate(comparer: Comparer, values: Values, fine: bool) -> bool:
    """Whether no constant, product or mass on the way is extreme. 1 + 0.1^100 must not be taken for 1."""
    problem, most = comparer.plan.problem, _EXTREME if fine else _EXTREME_IN_AN_UPDATE
    fixed = [exact(values[name]).expression for name, each in problem.parameters.items() if not each.range]
    ranges = [each.range for each in problem.parameters.values() if each.range]
    fixed += [exact(end).expression for limits in ranges for end in (limits.low, limits.high)]
    parts = list(dict.fromkeys(_parts(problem, [*_sides(comparer), *_inputs(comparer), *fixed])))
    constants = [part.value for part in parts if isinstance(part, Constant)]
    if any(max(abs(each.numerator), each.denominator) > most for each in constants):
        return False

    def extreme(numbers: Array, bound: int) -> Array:
        sizes = np.abs(numbers)
        return np.asarray((sizes > bound) | ((sizes > 0) & (sizes * bound < 1)), dtype=bool)

    def solver(numbers: StageValues, cells: Cells, prior: Array) -> Array:
        masses.extend([prior, after := plan.solve_stage(numbers, cells, prior)])
        return after

    plan, masses = Plan(problem, parts, comparer.plan.settings), list[Array]()
    if not plan.cells:
        return False
    found = plan.run(
        {name: PRECISE.array([value]) for name, value in values.items()}, PRECISE, BatchChecks(1), solver
    )
    far = {part: bool(extreme(value, _EXTREME)[0]) for part, value in zip(parts, found, strict=True)}
    # A sum may be tiny because it is only the rounding of a tie, and so may whatever is made from it.
    products = [part for part in parts if isinstance(part, Apply) and part.function != "+"]
    return not (
        any(far[part] and not any(far[each] for each in part.arguments) for part in products)
        or any(extreme(each, _EXTREME).any() for each in masses)
    )


def _sides(comparer: Comparer) -> list[Expression]:
    return list(comparer.sides.expressions)


def _needs(comparer: Comparer) -> Needs:
    return needs(comparer.plan.problem, _sides(comparer))


def _inputs(comparer: Comparer) -> list[Expression]:
    """The numbers of the prior and of the statements that the comparisons rest on."""
    needed, prior = _needs(comparer), comparer.plan.problem.prior
    statements = [statement for stage in needed.stages for statement in stage.statements]
    found = [each for statement in statements for each in statement.expressions]
    found += [
        complement(each.trust.confidence) for each in statements if each.trust and each.trust.confidence
    ]
    found += [each.power for each in divergences(comparer.plan) if isinstance(each, VaryingPower)]
    if needed.terms and isinstance(prior, WrittenPrior):
        found += [entry for block in prior.blocks for entry in block.entries]
    return found


def _parts(problem: Problem, expressions: Iterable[Expression]) -> Iterator[Expression]:
    """The expressions and all their parts, those of the derived values that they use among them."""
    pending = list(expressions)
    used = [atom.name for atom in reach(pending, problem.derived) if isinstance(atom, Symbol)]
    pending += [problem.derived[name] for name in used if name in problem.derived]
    for part in pending:
        pending += part.arguments if isinstance(part, Apply) else ()
        yield part


def _plain_parts(problem: Problem, expressions: Iterable[Expression]) -> Iterator[Expression]:
    """Those parts that speak of no beliefs."""
    for part in _parts(problem, expressions):
        if all(isinstance(atom, Symbol) for atom in reach([part], problem.derived)):
            yield part


def _fine_values(problem: Problem, values: Values, expressions: Sequence[Expression]) -> list[Decimal]:
    """Expressions in parameters and a written prior, to 600 digits. NaN where a power is too small for those."""

    def measure(term: Any) -> Array:
        assert isinstance(term, Term)
        assert isinstance(problem.prior, WrittenPrior)
        cells = Cells(worlds := problem.prior.worlds(term.features), term.features)
        masses = cells.totals(problem.prior.masses(worlds, scope))
        top, bottom = (_FINE.array(cells.values(feature)) @ masses for feature in term.features)
        return np.asarray(top / bottom)

    with decimal.localcontext(_FINE_DIGITS):
        arrays = {name: _FINE.array([value]) for name, value in values.items()}
        scope = Scope(arrays, problem.derived, _FINE, Checks(), measure)
        return [scope.evaluate(expression)[0] for expression in expressions]


def _fine(number: Any) -> Decimal:
    if isinstance(number, Exact):
        return Decimal(constant_in(_FINE, number))
    if isinstance(number, Fraction):
        return Decimal(number.numerator) / number.denominator
    return Decimal(PRECISE.array(number).item())


def _unless_vanishing(numbers: Array) -> Array:
    sizes = np.abs(numbers)
    return np.where((sizes < _VANISHING) | (sizes * _VANISHING > 1), PRECISE.array(np.nan), numbers)


_FINE: Arithmetic = replace(
    PRECISE,
    epsilon=0,
    array=lambda numbers: np.asarray(
        np.frompyfunc(_fine, 1, 1)(np.array(numbers, dtype=object)), dtype=object
    ),
    exp=lambda x: _unless_vanishing(PRECISE.exp(x)),
    power=lambda x, y: np.where(x == 0, PRECISE.power(x, y), _unless_vanishing(PRECISE.power(x, y))),
)
