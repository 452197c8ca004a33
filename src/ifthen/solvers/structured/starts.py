"""Tables from which to look for further local minima."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from ifthen.arithmetic import Array
from ifthen.solvers.structured.constraints import MomentConstraints
from ifthen.solvers.structured.space import SearchSpace

_RARE = 2e-3  # the factor by which a start plays an event down


def directed_starts(space: SearchSpace, tables: Array, constraints: MomentConstraints) -> Iterator[Array]:
    """The tables, with each of the constraints' `events` played down in turn.

    A statement about a conditional is often met most cheaply where its condition is rare, as it then moves
    little belief. Few random starts come near such a corner.
    """
    whole, *parts = space.usage(tables)[constraints.events]
    for part in parts:
        yield space.tables(np.maximum(whole - part, 0) + _RARE * part)


def random_starts(space: SearchSpace) -> Iterator[Array]:
    """Without end, and the same in every run: about the prior and about uniform tables, near and far."""
    generator = np.random.default_rng(0)
    for attempt in count():
        tables = np.exp(generator.normal(0, 1 + attempt % 3, len(space.prior)))
        yield tables * space.prior if attempt % 2 else tables
