"""`prior any` as an ordinary prior: a joint table in which each cell's weight is a free parameter.

A cell is a class of worlds that no event in question tells apart. Its probability is its weight over the total.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.expressions import (
    ZERO,
    Constant,
    Expression,
    Extreme,
    Relation,
    Symbol,
    apply,
    reach,
)
from ifthen.compiler.parameters import UNIT_RANGE, Parameter
from ifthen.compiler.problem import Problem, Proposition
from ifthen.compiler.written import Block, WrittenPrior, show_states
from ifthen.errors import InputError
from ifthen.studies.closed_forms.exactness import needs
from ifthen.worlds.features import leaves
from ifthen.worlds.variables import Variable

_FEWER = "Speak of fewer variables, or write a prior with parameters."
_MOST_WORLDS, _MOST_CELLS = 4096, 128
_TOTAL = "the total weight"


@dataclass(frozen=True)
class FreePrior:
    """`weights` gives, for each world of the variables in question, the parameter that is its cell's weight."""

    weights: Mapping[str, str]

    def at(self, values: Mapping[str, Fraction]) -> dict[str, Fraction]:
        """Each world's probability. The worlds of a cell share it evenly."""
        names = list(self.weights.values())
        total = sum(values[name] for name in set(names))
        return {world: values[name] / total / names.count(name) for world, name in self.weights.items()}


def with_free_prior(problem: Problem, expressions: Sequence[Expression]) -> tuple[Problem, FreePrior]:
    """The problem with a prior that can be any, as far as the expressions and the assumptions can tell."""
    if not (line := problem.any_prior):
        return problem, FreePrior({})
    if problem.settings.keep_structure:
        raise InputError("`prior any` has no graph whose structure could be kept.", line.span)
    problem = replace(problem, any_prior=None)
    needed = needs(problem, expressions)
    measured = any(not isinstance(a, Symbol | Extreme) for a in reach(list(expressions), problem.derived))
    if not (measured or any(term.side == "P" for term in needed.terms)):
        return problem, FreePrior({})  # ranges alone, which keep only the zeros of a prior

    assert isinstance(problem.prior, WrittenPrior)
    used = {leaf.variable for feature in needed.features for leaf in leaves(feature)}
    variables = tuple(each for name, each in problem.prior.variables.items() if name in used)
    limits.require(
        math.prod(len(each.states) for each in variables), _MOST_WORLDS, "worlds under `prior any`", _FEWER
    )
    # True comes first, as in a truth table.
    orders = [range(len(each.states))[:: -1 if each.true_state else 1] for each in variables]
    worlds = np.array(list(product(*orders)))
    columns = {each.name: column for each, column in zip(variables, worlds.T, strict=True)}
    values = np.array([np.broadcast_to(feature.on(columns), len(worlds)) for feature in needed.features]).T
    cells: dict[bytes, list[int]] = {}
    for world, row in enumerate(values):
        cells.setdefault(row.tobytes(), []).append(world)
    limits.require(len(cells), _MOST_CELLS, "cells that are told apart under `prior any`", _FEWER)

    texts = [show_states(variables, world) for world in worlds.tolist()]
    names = [f"P({_event(variables, worlds[cell])})" for cell in cells.values()]
    block, weights = Block(variables, ()), dict[int, str]()
    for name, cell in zip(names, cells.values(), strict=True):
        share = apply("/", Symbol(name), apply("*", Constant(Fraction(len(cell))), Symbol(_TOTAL)))
        places = np.ravel_multi_index(tuple(worlds[cell].T), block.shape).tolist()
        block.put(np.array([0]), places, [share], [line.span])  # one entry serves all its worlds
        weights |= dict.fromkeys(cell, name)
    others = [each for each in problem.prior.blocks if each.heads[0].name not in used]
    allowed = replace(UNIT_RANGE, includes_low=not line.regular)
    possible = Proposition(Relation(Symbol(_TOTAL), ">", ZERO), line.span)
    problem = replace(
        problem,
        prior=WrittenPrior(problem.prior.variables, [block, *others]),
        parameters={
            **problem.parameters,
            **{n: Parameter(n, Fraction(1, 2), allowed, line.span) for n in names},
        },
        derived={_TOTAL: apply("+", *map(Symbol, names), ZERO), **problem.derived},
        assumptions=(*[possible] * (not line.regular), *problem.assumptions),
    )
    return problem, FreePrior({text: weights[world] for world, text in enumerate(texts)})


def _event(variables: Sequence[Variable], worlds: Array) -> str:
    """The event that holds in just these worlds: a conjunction if there is one, and otherwise their list."""
    fixed = (worlds == worlds[0]).all(axis=0)
    named = [variable for variable, is_fixed in zip(variables, fixed, strict=True) if is_fixed]
    if named and len(worlds) == math.prod(len(each.states) for each in variables if each not in named):
        return show_states(named, worlds[0, fixed].tolist())
    return " or ".join(show_states(variables, world) for world in worlds.tolist())
