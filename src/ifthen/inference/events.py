"""Events as products of small weights, so that a list of findings is evidence and never one large table."""

import math
from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np

from ifthen.inference.factors import Weight
from ifthen.worlds.beliefs import Grid
from ifthen.worlds.features import All, Event, Feature, Not, conjunction, leaves, negation
from ifthen.worlds.variables import Variable

NARROW = 5  # so few variables are taken together, on one grid
CONJUNCTIONS = 1000  # the most into which a disjunction is split, at one pass each


def is_narrow(*features: Feature) -> bool:
    return len({leaf.variable for feature in features for leaf in leaves(feature)}) <= NARROW


def weights(variables: Mapping[str, Variable], event: Event) -> list[Weight]:
    """Weights of 0 and 1 whose product is the event's indicator: one for each part of a conjunction."""
    found = []
    for part in _parts(event):
        grid = Grid.of({leaf.variable: variables[leaf.variable] for leaf in leaves(part)}, [part])
        found.append((grid, np.broadcast_to(part.on(grid.columns), grid.shape).astype(float)))
    return found


def conjunctions(variables: Mapping[str, Variable], event: Event) -> Iterator[list[Weight]]:
    """The weights of events that exclude each other, and together make up this one."""
    for piece in _pieces(event) if _count(event) <= CONJUNCTIONS else [event]:
        yield weights(variables, piece)


def _parts(event: Event) -> list[Event]:
    return [part for each in event.events for part in _parts(each)] if isinstance(event, All) else [event]


def _alternatives(event: Event) -> list[Event]:
    """A wide `not (a and b and c)` is `not a`, or else `a and not b`, or else `a and b and not c`."""
    if not isinstance(event, Not) or not isinstance(event.event, All) or is_narrow(event):
        return []
    parts = event.event.events
    return [conjunction(*parts[:i], negation(part)) for i, part in enumerate(parts)]


def _pieces(event: Event) -> list[Event]:
    if isinstance(event, All):
        return [All(chosen) for chosen in product(*map(_pieces, event.events))]
    return [piece for each in _alternatives(event) for piece in _pieces(each)] or [event]


def _count(event: Event) -> int:
    """The number of `_pieces`. The counting stops once they are too many."""
    if isinstance(event, All):
        return math.prod(map(_count, event.events))
    count = 0
    for each in _alternatives(event):
        if (count := count + _count(each)) > CONJUNCTIONS:
            break
    return count or 1
