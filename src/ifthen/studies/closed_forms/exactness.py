"""What some expressions rest on, and whether all of that is known exactly."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ifthen.arithmetic import Arithmetic
from ifthen.compiler.expressions import Atom, Expression, Symbol, Term, VaryingPower, reach
from ifthen.compiler.parameters import Exact, Range, plain_scope
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import Settings
from ifthen.compiler.stage import Stage
from ifthen.engine.plan import Plan
from ifthen.engine.walk import routed
from ifthen.solvers.divergences import Divergence
from ifthen.worlds.features import Feature, Value, is_exact, leaves


class NoClosedForm(Exception):
    """Its text completes "No closed form is known: ..."."""


class Needs(NamedTuple):
    """The stages that some expressions speak of, the atoms in both, and the terms that those measure."""

    stages: list[Stage]
    atoms: list[Atom]
    terms: list[Term]

    @property
    def features(self) -> list[Feature]:
        own = [feature for term in self.terms for feature in term.features]
        return list(dict.fromkeys([feature for stage in self.stages for feature in stage.features] + own))

    @property
    def are_exact(self) -> bool:
        """Whether floats round none of the features, as they do a table's measurements."""
        return all(map(is_exact, self.features))

    @property
    def state_numbers(self) -> set[float]:
        parts = [leaf for feature in self.features for leaf in leaves(feature)]
        return {number for leaf in parts if isinstance(leaf, Value) for number in leaf.numbers}


def needs(problem: Problem, expressions: Sequence[Expression]) -> Needs:
    def atoms_of(expressions: Sequence[Expression]) -> list[Atom]:
        return [atom for atom in reach(list(expressions), problem.derived) if not isinstance(atom, Symbol)]

    atoms = atoms_of(expressions)
    stages = [stage for atom in atoms for stage in routed(problem, problem.settings, atom)[0].stages]
    statements = [statement for stage in dict.fromkeys(stages) for statement in stage.statements]
    atoms += atoms_of([each for statement in statements for each in statement.expressions])
    kept = [margin for statement in statements for margin in statement.margins if not margin.shares]
    atoms += [margin.term(0).under("P") for margin in kept]
    terms = dict.fromkeys(routed(problem, problem.settings, atom)[1] for atom in atoms)
    return Needs(list(dict.fromkeys(stages)), atoms, list(terms))


def divergences(plan: Plan) -> list[Divergence | VaryingPower]:
    """Those under which the plan makes updates."""
    routes = [
        routed(plan.problem, plan.settings, atom)[0] for atom in needs(plan.problem, plan.expressions).atoms
    ]
    return [route.divergence for route in routes if route.divergence]


def may_give_way(stage: Stage, settings: Settings) -> bool:
    """Whether statements that clash are moved to fit: in a compromise, or as margins that were rounded."""
    margins = [margin for statement in stage.statements for margin in statement.margins]
    return settings.compromise or (len(margins) > 1 and any(any(margin.rounding) for margin in margins))


def needs_update(problem: Problem, expressions: Sequence[Expression]) -> bool:
    atoms = reach(list(expressions), problem.derived)
    return not all(isinstance(a, Symbol) or (isinstance(a, Term) and a.side == "P") for a in atoms)


def free_ranges(problem: Problem) -> dict[str, Range]:
    return {name: parameter.range for name, parameter in problem.parameters.items() if parameter.range}


def fixing(problem: Problem, values: Mapping[str, float] | None) -> Problem:
    """The problem in which these parameters have these values, and no range."""
    checked = problem.values(values)
    fixed = {name: problem.parameters[name].fixed_at(checked[name]) for name in values or ()}
    return replace(problem, parameters={**problem.parameters, **fixed})


def constant_in(arithmetic: Arithmetic, number: Exact) -> Any:
    """A constant, worked out from its text in some arithmetic."""
    return plain_scope({}, {}, arithmetic).evaluate(number.expression)[0]
