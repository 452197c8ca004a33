"""Beliefs as unknowns, of which only what the statements say is known: for proofs that need no closed form.

Each stage's outcome is some distribution over the cells that meets the stage's statements. That is true under
any divergence and any setting, and of any prior. Two more facts hold of the minimum of a convex stage: Q/P is the
same in cells that no statement tells apart, and under KL log(Q/P) is a combination of the statements' rows, so
that every product of ratios that is orthogonal to them, such as an odds ratio, is kept.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum
from fractions import Fraction
from functools import partial
from itertools import combinations, compress
from typing import Any

import numpy as np
import sympy

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Atom, Expression, Inference, Term, reach
from ifthen.compiler.problem import Problem
from ifthen.compiler.scope import Scope
from ifthen.compiler.written import WrittenPrior
from ifthen.engine.walk import Route, routed
from ifthen.errors import Span, Undefined
from ifthen.solvers.divergences import Divergence, is_kl
from ifthen.studies.closed_forms.boxes import Side
from ifthen.studies.closed_forms.cases import Case, Unknown
from ifthen.studies.closed_forms.evaluator import Values, constraints_of
from ifthen.studies.closed_forms.exactness import NoClosedForm, may_give_way, needs
from ifthen.studies.closed_forms.forms import Form, FormChecks, lifted, symbolic, total
from ifthen.studies.closed_forms.projection import Linear, Row, mean
from ifthen.worlds.beliefs import Grid
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import Feature

_MOST_CELLS = 64
_HIGHEST_DEGREE = 16  # of a product of ratios that z3 is told of
_MASS = Side(Fraction(0), includes_low=True)
_NOWHERE = Span("", 1, 1, 1, "")


class Knowledge(Enum):
    """What a proof may use. The values complete "By ... and z3"."""

    NO_PRIOR = "the rules of probability"  # and the statements, but nothing of the model's prior
    STATEMENTS = "the statements alone"  # with a prior that is written in the model
    MINIMUM = "the statements, the ratios that the divergence keeps"


class PremiseEvaluator:
    """Gives some expressions in unknown masses."""

    def __init__(self, problem: Problem, expressions: Sequence[Expression], knowledge: Knowledge) -> None:
        self.problem, self.knowledge, self.needed = problem, knowledge, needs(problem, expressions)
        self.expressions = list(expressions)
        if not self.needed.are_exact:
            raise NoClosedForm("a variable's numbers are known only as floats")
        if not all(isinstance(atom, Term | Inference) for atom in self.needed.atoms):
            raise NoClosedForm("ranges and quantiles are no quotients of the masses")
        self.worlds = problem.prior.worlds(self.needed.features)
        self.cells = Cells(self.worlds, self.needed.features)
        if self.cells.count > _MOST_CELLS:
            raise NoClosedForm("the statements tell too many cells apart")
        self.names: dict[object, int] = {}  # a number for each distribution, the same in every case

    @property
    def is_worth_trying(self) -> bool:
        """Whether it could prove something that another kind of knowledge, or a closed form, does not cover."""
        problem = self.problem
        if self.knowledge is Knowledge.NO_PRIOR:
            if not any(term.side == "P" for term in self.needed.terms):
                return False
            if not isinstance(problem.prior, WrittenPrior):
                return not self.needed.stages
            entries = [entry for block in problem.prior.blocks for entry in block.entries]
            return set(reach(entries, problem.derived)).isdisjoint(reach(self.expressions, problem.derived))
        return bool(self.needed.stages)

    @property
    def unknowns(self) -> int:
        """The most masses that one setting of the parameters needs."""
        courses = {term.variant for term in self.needed.terms}
        return self.cells.count * (1 + len(self.needed.stages) * len(courses))

    def forms(self, case: Case, free: Values, expressions: Sequence[Expression]) -> list[Form]:
        scope = _Beliefs(self, case, free).scope
        return [scope.checks.finite(scope.evaluate(each), _NOWHERE)[0] for each in expressions]


class _Beliefs:
    """The beliefs after each stage, at one setting of the parameters in one case."""

    def __init__(self, evaluator: PremiseEvaluator, case: Case, free: Values) -> None:
        self.evaluator, self.problem, self.cells, self.case = (
            evaluator,
            evaluator.problem,
            evaluator.cells,
            case,
        )
        self.is_second = [value.finite for value in free.values()] != case.values[: len(free)]  # of a trend
        arithmetic = symbolic(case, evaluator.needed.state_numbers)
        fixed = {name: parameter.exact for name, parameter in self.problem.parameters.items()}
        values = {name: arithmetic.array([value]) for name, value in {**fixed, **free}.items()}
        self.scope = Scope(values, self.problem.derived, arithmetic, FormChecks(), self.measure)
        self.known: dict[Route, Row] = {}

    def measure(self, atom: Atom) -> Array:
        return self.value(*routed(self.problem, self.problem.settings, atom))

    def value(self, route: Route, term: Any) -> Array:
        return self.quotient(self.after(route), term)

    def quotient(self, masses: Row, term: Term) -> Array:
        top, bottom = (self.mean(feature, masses) for feature in term.features)
        if bottom == 0:
            raise Undefined("The condition is impossible.")
        return np.array([top / bottom], dtype=object)

    def mean(self, feature: Feature, masses: Row) -> Form:
        return mean(list(self.scope.arithmetic.array(self.cells.values(feature))), masses)

    def after(self, route: Route) -> Row:
        if route not in self.known:
            prior = self.problem.prior
            if (
                not route.stages
                and isinstance(prior, WrittenPrior)
                and self.evaluator.knowledge is not Knowledge.NO_PRIOR
            ):
                self.known[route] = list(
                    self.cells.totals(prior.masses(self.evaluator.worlds, self.scope))[:, 0]
                )
            else:
                self.known[route] = masses = self.distribution(route)
                for fact in self.facts(route, masses) if route.stages else ():
                    self.suppose(fact)
        return self.known[route]

    def distribution(self, route: Route) -> Row:
        name = self.evaluator.names.setdefault((route, self.is_second), len(self.evaluator.names))
        unknowns = [Unknown(f"mass {name} {cell}", ()) for cell in range(self.cells.count - 1)]
        masses = [Form(self.case, self.case.unknown(each, _MASS, lambda _: [])) for each in unknowns]
        last = 1 - total(masses, self.case)
        self.suppose(last.says(">="))
        return [*masses, last]

    def suppose(self, fact: str) -> None:
        if fact not in self.case.premises:
            self.case.premises.append(fact)

    def cannot_clash(self, route: Route) -> bool:
        """Whether a first stage only sets the distributions of different variables, and no world is ruled out."""
        stage, prior = route.stages[-1], self.problem.prior
        margins = [margin for statement in stage.statements for margin in statement.margins]
        names = [variable.name for margin in margins for variable in margin.variables]
        plain = not any(each.scalars or each.likelihood or each.nonlinear for each in stage.statements)
        plain &= len(set(names)) == len(names) and not any(each.by or each.condition for each in margins)
        if not plain or route.earlier.stages or self.problem.settings.keep_structure:
            return False
        if isinstance(prior, WrittenPrior):
            return all(self.case.reduced(mass.finite) == (1, []) for mass in self.after(route.earlier))
        return isinstance(self.evaluator.worlds, Grid) and bool(prior.masses(self.evaluator.worlds).all())

    def facts(self, route: Route, masses: Row) -> Iterator[str]:
        """What is true of the masses after the route's last stage. A statement that may give way says nothing."""
        stage, earlier, settings = route.stages[-1], partial(self.value, route.earlier), self.problem.settings
        numbers = stage.numbers(self.scope.measuring(earlier))
        constraints = constraints_of(numbers, self.cells)
        yielding = may_give_way(stage, settings) and not self.cannot_clash(route)
        firm = [not (statement.trust or yielding) for statement in stage.statements]
        for (row, bound, owner), constraint, coefficients in zip(
            constraints, stage.constraints, numbers.coefficients, strict=True
        ):
            if firm[owner]:
                yield mean(row, masses).says(">=" if bound else "=")
                certain = [each.says("=") for each in coefficients[:, 0] if constraint.is_probability]
                yield f"(or {self.mean(constraint.given, masses).says('>')} {' '.join(certain)})"

        def either(term: Any) -> Array:
            return self.quotient(masses, term) if term.side == "Q" else earlier(term)

        scope = self.scope.measuring(either)
        for statement in compress(stage.statements, firm):
            for each in statement.nonlinear:
                with suppress(Undefined, NoClosedForm):
                    yield scope.evaluate(each.expression)[0].says("=" if each.equality else ">=")
        if self.evaluator.knowledge is Knowledge.MINIMUM:
            before = np.array(self.after(route.earlier), dtype=object)[:, None]
            is_free = not (settings.keep_structure or settings.weight_bounds or settings.final_weight_bounds)
            weighted = list(numbers.weighted(self.cells, before)[:, 0])
            if any(mass.value is None for mass in weighted):
                raise Undefined("The likelihoods rule everything out.")
            yield from (
                f"(=> {old.says('=')} {new.says('=')})" for old, new in zip(weighted, masses, strict=True)
            )
            if is_free and stage.convex and all(firm):
                yield from _kept_ratios(weighted, masses, constraints, route.divergence)


def _kept_ratios(old: Row, new: Row, constraints: list[Linear], divergence: object) -> Iterator[str]:
    alike: dict[tuple[object, ...], list[int]] = {}
    for cell in range(len(old)):
        alike.setdefault(tuple(row[cell].value for row, _, _ in constraints), []).append(cell)
    products = [{one: 1, other: -1} for cells in alike.values() for one, other in combinations(cells, 2)]
    if isinstance(divergence, Divergence) and is_kl(divergence):
        cells = [members[0] for members in alike.values()]
        spanning = [each for row, _, _ in constraints for each in _spanning([row[cell] for cell in cells])]
        for vector in sympy.Matrix([[1] * len(cells), *spanning]).nullspace():
            scale = math.lcm(*(entry.q for entry in vector))
            if sum(abs(entry) for entry in vector) * scale <= _HIGHEST_DEGREE:
                products.append({cell: int(entry * scale) for cell, entry in zip(cells, vector, strict=True)})
    for powers in products:
        one, other = (
            math.prod(
                (new if power * side > 0 else old)[cell] ** abs(power) for cell, power in powers.items()
            )
            for side in (1, -1)
        )
        yield lifted(old[0].case, one - other).says("=")


def _spanning(row: Row) -> list[list[Any]]:
    """Rows of constants that, with a row of ones, span this one whatever the parameters are."""
    steps = [(entry - row[0]).fraction for entry in row]
    if None not in steps:  # as for a mean
        return [steps]
    return [[int(entry.value == level) for entry in row] for level in dict.fromkeys(e.value for e in row)]
