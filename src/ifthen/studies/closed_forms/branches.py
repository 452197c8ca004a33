"""The closest beliefs that keep a graph's structure, where those are free beliefs of some kind.

If the free minimum already factorises along the graph, it is the answer. If only certainties are learned, any
answer lives on a set S of worlds that the graph's distributions can have as their support, and is no closer than
the prior conditioned on S. So the most probable such S wins, provided that conditioning on it keeps the graph.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from graphlib import TopologicalSorter
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.written import WrittenPrior
from ifthen.studies.closed_forms.boxes import Side
from ifthen.studies.closed_forms.exactness import NoClosedForm
from ifthen.studies.closed_forms.forms import Form, total, unknown
from ifthen.worlds.variables import Variable

World = tuple[int, ...]  # the variables' states, parents first
TIE = "tie"  # the unknown whose sign picks one of two branches that are equally close

_MOST_SUPPORTS = 5000


class Graph(NamedTuple):
    """The variables, parents first, and the places among them of each one's parents."""

    variables: list[Variable]
    parents: list[list[int]]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(variable.states) for variable in self.variables)


def graph_of(prior: object) -> Graph:
    assert isinstance(prior, WrittenPrior)
    order = list(TopologicalSorter(prior.parents).static_order())
    parents = [[order.index(parent) for parent in prior.parents[name]] for name in order]
    return Graph([prior.variables[name] for name in order], parents)


def factorises(joint: Array, parents: Sequence[Sequence[int]]) -> bool:
    """Whether each variable is plainly independent of the earlier ones given its parents. One axis a variable."""

    def over(axes: Sequence[int]) -> Array:
        return np.asarray(joint.sum(axis=tuple(set(range(joint.ndim)) - set(axes)), keepdims=True))

    return all(
        gap.vanishes
        for child, own in enumerate(parents)
        for gap in (over(range(child + 1)) * over(own) - over(range(child)) * over([*own, child])).flat
    )


def best_support(allowed: Mapping[World, Form], parents: Sequence[Sequence[int]]) -> frozenset[World]:
    """The most probable support among the allowed worlds, given their masses. At a tie, each gets a case."""
    found = []
    for support in _supports(frozenset([()]), set(allowed), parents):
        found.append(support)
        if len(found) > _MOST_SUPPORTS:
            raise NoClosedForm("keeping the structure leaves too many branches")
    case = next(iter(allowed.values())).case
    widest = [support for support in found if not any(support < other for other in found)]
    masses = {support: total((allowed[world] for world in sorted(support)), case) for support in widest}

    def better(one: frozenset[World], other: frozenset[World]) -> frozenset[World]:
        lead = masses[one] - masses[other]
        sign = lead.sign or unknown(f"{TIE} {widest.index(other)}", [lead], Side(), lambda _: []).sign
        return one if sign > 0 else other

    return reduce(better, widest)


def _supports(
    begun: frozenset[World], allowed: set[World], parents: Sequence[Sequence[int]]
) -> Iterator[frozenset[World]]:
    """The supports that continue these first states: each row of a table that is reached allows some states."""
    child = len(next(iter(begun)))
    if child == len(parents):
        yield begun
        return
    starts = {world[: child + 1] for world in allowed}
    rows: dict[World, list[World]] = {}
    for start in sorted(begun):
        rows.setdefault(tuple(start[parent] for parent in parents[child]), []).append(start)
    options = []
    for members in rows.values():
        states = [s for s in sorted({w[-1] for w in starts}) if all((*m, s) in starts for m in members)]
        # Leaving out a state can help only the variables that follow.
        sizes = range(len(states) if child == len(parents) - 1 else 1, len(states) + 1)
        subsets = [subset for size in sizes if size for subset in combinations(states, size)]
        options.append([[(*member, state) for member in members for state in each] for each in subsets])
    for choice in product(*options):
        yield from _supports(frozenset(start for row in choice for start in row), allowed, parents)
