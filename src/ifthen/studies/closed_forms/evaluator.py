"""Expressions as closed forms: the model's own plan is run on rational functions, one case at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import (
    ONE,
    ZERO,
    Connective,
    Expression,
    Formula,
    Quantile,
    Relation,
    Symbol,
    Term,
    VaryingPower,
    reach,
)
from ifthen.compiler.parameters import Range, exact
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import Settings
from ifthen.compiler.stage import StageValues
from ifthen.compiler.written import WrittenPrior, show_states
from ifthen.engine.plan import Plan
from ifthen.errors import Conflict
from ifthen.language.parser import parse_each
from ifthen.solvers.divergences import Power
from ifthen.studies.closed_forms import branches, rays
from ifthen.studies.closed_forms.boxes import Side
from ifthen.studies.closed_forms.cases import Case, each_case
from ifthen.studies.closed_forms.comparisons import relations
from ifthen.studies.closed_forms.exactness import NoClosedForm, free_ranges, may_give_way, needs, needs_update
from ifthen.studies.closed_forms.forms import Form, FormChecks, lifted, symbolic
from ifthen.studies.closed_forms.pooling import halfway, pooled
from ifthen.studies.closed_forms.projection import Linear, closest
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import COMPARISONS

Values = Mapping[str, Form]  # of the free parameters
Forms = Callable[[Case, Values, Sequence[Expression]], list[Form]]

_LOST = "A conditional could hold only by ruling out its antecedent."
_MOST_WORLDS = 256  # of a prior whose structure is kept
_ROOM = Fraction(1, 10**9)  # of a range: how far its box reaches past an irrational end


class FormEvaluator:
    """Gives expressions as closed forms, under the problem's own settings."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._plans: dict[tuple[Expression, ...], Plan] = {}
        self._unstructured: dict[tuple[str, ...], FormEvaluator] = {}

    def plan(self, expressions: Sequence[Expression]) -> Plan:
        if (key := tuple(expressions)) not in self._plans:
            settings = self.problem.settings if needs_update(self.problem, key) else Settings()
            self._plans[key] = Plan(self.problem, key, settings)
        return self._plans[key]

    def forms(self, case: Case, free: Values, expressions: Sequence[Expression]) -> list[Form]:
        problem, needed = self.problem, needs(self.problem, expressions)
        if needed.terms and not isinstance(problem.prior, WrittenPrior):
            raise NoClosedForm("the prior is not written in the model")
        if not needed.are_exact:
            raise NoClosedForm("a variable's numbers are known only as floats")
        if any(isinstance(atom, Quantile) for atom in needed.atoms):
            raise NoClosedForm("it speaks of a quantile")
        if problem.settings.keep_structure and needs_update(problem, expressions):
            return self._branch(case, free, expressions).forms(case, free, expressions)
        plan, arithmetic = self.plan(expressions), symbolic(case, needed.state_numbers)
        if not plan.cells:
            raise NoClosedForm("the update is not convex, or the prior is too large")
        fixed = {name: parameter.exact for name, parameter in problem.parameters.items()}
        values = {name: arithmetic.array([value]) for name, value in {**fixed, **free}.items()}
        return [
            found[0] for found in plan.run(values, arithmetic, FormChecks(), self._solved, self._extremes)
        ]

    def _solved(self, numbers: StageValues, cells: Cells, prior: Array) -> Array:
        """The plan's StageSolver."""
        masses, settings = list(prior[:, 0]), self.problem.settings
        if any(mass.value is None for mass in masses):
            raise Conflict("The likelihoods rule everything out.")
        power, chosen = None, numbers.divergence
        if isinstance(chosen, VaryingPower):
            power = numbers.scope.evaluate(chosen.power)[0]
        elif isinstance(chosen, Power):
            power = lifted(masses[0].case, exact(chosen.power))
        stated = constraints_of(numbers, cells)
        constraints = pooled(numbers, cells, masses, stated)

        def met(constraints: list[Linear]) -> Array:
            after = np.array(closest(masses, constraints, power), dtype=object)[:, None]
            if _loses_antecedent(numbers, cells, after):
                if constraints != stated:
                    raise NoClosedForm("an antecedent is ruled out beside a partly trusted statement")
                raise Conflict(_LOST)
            return after

        try:
            return met(constraints)
        except Conflict:
            if not may_give_way(numbers.stage, settings):
                raise
        with suppress(Conflict):
            if settings.compromise and (middle := halfway(numbers, cells)):
                return met(middle)
        raise NoClosedForm("the statements may clash, and then give way")

    def _extremes(self, numbers: StageValues, cells: Cells, before: Array, term: Term) -> tuple[Array, Array]:
        """The plan's RangeSolver."""
        masses = list(numbers.weighted(cells, before)[:, 0])
        if any(mass.value is None for mass in masses):
            raise Conflict("The likelihoods rule everything out.")
        if numbers.stage.trusted or may_give_way(numbers.stage, self.problem.settings):
            raise NoClosedForm("a range has one only under statements that hold exactly")
        found = rays.extreme_rays(masses, constraints_of(numbers, cells))
        possible = np.zeros((cells.count, 1))
        possible[[cell for ray in found for cell in ray if cell >= 0]] = 1
        if _loses_antecedent(numbers, cells, possible):
            raise Conflict(_LOST)
        arithmetic = numbers.scope.arithmetic
        values = rays.quotients(found, *(list(arithmetic.array(cells.values(f))) for f in term.features))
        return arithmetic.array([min(values)]), arithmetic.array([max(values)])

    def _branch(self, case: Case, free: Values, expressions: Sequence[Expression]) -> "FormEvaluator":
        """The evaluator of a free update that, in this case, gives the beliefs that keep the structure."""
        problem, settings = self.problem, self.problem.settings
        atoms, stages = reach(list(expressions), problem.derived), problem.stages(settings.reading)
        statements = [statement for stage in stages for statement in stage.statements]
        plain = all(isinstance(a, Symbol) or (isinstance(a, Term) and not a.variant) for a in atoms)
        plain &= not any(each.trust or each.likelihood for each in statements) and len(stages) == 1
        plain &= not (problem.observed or settings.compromise)
        if (
            not plain
            or isinstance(settings.divergence, VaryingPower)
            or not settings.divergence.finite_at_zero
        ):
            raise NoClosedForm("with `keep structure`, only one stage of plain statements has one")
        graph = branches.graph_of(problem.prior)
        if np.prod(graph.shape) > _MOST_WORLDS:
            raise NoClosedForm("the prior is too large to keep its structure in closed form")
        worlds = list(product(*map(range, graph.shape)))
        terms = [problem.question(f"Q({show_states(graph.variables, world)})").expression for world in worlds]

        def joint(evaluator: FormEvaluator) -> Array:
            return np.array(evaluator.forms(case, free, terms), dtype=object).reshape(graph.shape)

        kept = list(self._kept_tables(case, free, graph))
        if branches.factorises(masses := joint(unkept := self._without_structure(*kept)), graph.parents):
            return unkept
        constraints = stages[0].constraints
        if not kept and all(c.is_probability and c.equality and c.target in (ZERO, ONE) for c in constraints):
            support = branches.best_support({w: masses[w] for w in worlds if masses[w] > 0}, graph.parents)
            event = " or ".join(f"({show_states(graph.variables, world)})" for world in sorted(support))
            if branches.factorises(joint(branch := self._without_structure(event)), graph.parents):
                return branch
        raise NoClosedForm("keeping the structure makes the update not convex")

    def _kept_tables(self, case: Case, free: Values, graph: branches.Graph) -> Iterator[str]:
        """Linear statements that the tables which must not change do not."""
        problem, changing = self.problem, self.problem.settings.free_tables
        for child, places in zip(graph.variables, graph.parents, strict=True):
            parents = [graph.variables[place] for place in places]
            rows = product(*(range(len(each.states)) for each in parents))
            for row in rows if changing is not None and child.name not in changing else ():
                given = show_states(parents, row)
                if given and self.forms(case, free, [problem.question(f"P({given})").expression])[0] == 0:
                    raise NoClosedForm("a table that is kept has a row that the prior rules out")
                for state in (show_states([child], [each]) for each in range(1, len(child.states))):
                    yield (
                        f"Q({state} and {given}) = P({state} | {given}) * Q({given})"
                        if given
                        else f"Q({state}) = P({state})"
                    )

    def _without_structure(self, *statements: str) -> "FormEvaluator":
        """The evaluator of the free update whose stage has these statements too."""
        if statements not in self._unstructured:
            problem = self.problem.extended(parse_each("learn", statements))
            settings = replace(problem.settings, keep_structure=False, free_tables=None)
            self._unstructured[statements] = FormEvaluator(replace(problem, settings=settings))
        return self._unstructured[statements]


def _loses_antecedent(numbers: StageValues, cells: Cells, masses: Array) -> bool:
    return not all(numbers.certain(index)[0] for index in numbers.lost_antecedents(cells, masses))


def constraints_of(numbers: StageValues, cells: Cells) -> list[Linear]:
    stage = numbers.stage
    each = zip(numbers.rows(cells)[1:, :, 0], stage.inequality.tolist(), stage.owners.tolist(), strict=True)
    return [Linear(list(row), bound, owner) for row, bound, owner in each]


def side_of(limits: Range) -> Side:
    """A range with rational ends. It reaches a little past an irrational one, which `in_domain` makes up for."""
    low, high = exact(limits.low).fraction, exact(limits.high).fraction
    room = _ROOM * Fraction(max(abs(limits.low), abs(limits.high), 1))
    return Side(
        Fraction(limits.low) - room if low is None else low,
        Fraction(limits.high) + room if high is None else high,
        limits.includes_low and low is not None,
        limits.includes_high and high is not None,
    )


def in_domain(problem: Problem, forms: Forms, case: Case, free: Values) -> bool:
    """Whether the parameters are in their ranges and meet the assumptions. The case narrows until that is known."""
    if not all(_within_irrational_ends(problem, case, free)):
        return False

    def holds(formula: Formula, gaps: Mapping[Relation, Form]) -> bool:
        if isinstance(formula, Relation):
            return bool(COMPARISONS[formula.relation](gaps[formula].sign, 0))
        assert isinstance(formula, Connective)
        first, last = formula.parts[0], formula.parts[-1]
        match formula.name:
            case "not":
                return not holds(first, gaps)
            case "implies":
                return not holds(first, gaps) or holds(last, gaps)
            case "iff":
                return holds(first, gaps) == holds(last, gaps)
        return {"and": all, "or": any}[formula.name](holds(part, gaps) for part in formula.parts)

    def gaps_of(formula: Formula) -> dict[Relation, Form]:
        """All of them first, since a setting counts only if each has a value."""
        sides = {each: forms(case, free, [each.left, each.right]) for each in relations(formula)}
        return {each: left - right for each, (left, right) in sides.items()}

    return all(holds(each.formula, gaps_of(each.formula)) for each in problem.assumptions)


def is_empty(problem: Problem) -> bool:
    """Whether it is sure that no setting of the parameters meets the assumptions."""
    ranges, forms = free_ranges(problem), FormEvaluator(problem).forms

    def met(case: Case) -> bool | None:
        free = {name: Form(case, value) for name, value in zip(ranges, case.values, strict=True)}
        return in_domain(problem, forms, case, free) or None

    try:
        return not any(each_case([side_of(limits) for limits in ranges.values()], met, coarse=True))
    except NoClosedForm:
        return False


def _within_irrational_ends(problem: Problem, case: Case, free: Values) -> Iterator[bool]:
    for name, limits in free_ranges(problem).items():
        side = side_of(limits)
        ends = [
            (limits.low, side.low, limits.includes_low, 1),
            (limits.high, side.high, limits.includes_high, -1),
        ]
        for end, outer, included, inward in ends:
            if exact(end).fraction is None:
                if (lifted(case, end) - outer) * inward <= 0:
                    raise NoClosedForm(f"an end of the range of {name} could not be bounded")
                room = (free[name] - end) * inward
                yield room >= 0 if included else room > 0
