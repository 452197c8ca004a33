"""What stays the same in a network when only some of its tables change."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.engine.structured.translation import Mixture, evaluated, variables_of
from ifthen.inference.elimination import ancestors
from ifthen.inference.factors import whole
from ifthen.priors.network import Network
from ifthen.worlds.beliefs import Grid

GRID_WORLDS = 2**23
_IMPLIED_ROWS = 300  # past these, a face's bound would cost more than the search that it saves


def full_grid(network: Network, names: Iterable[str]) -> Grid:
    """Every combination of the variables' states, with the axes in this order."""
    sizes = {name: len(network.variables[name].states) for name in names}
    what = f"combinations of {len(sizes)} variables that `keep structure` must take together"
    limits.require(math.prod(sizes.values()), GRID_WORLDS, what)
    return whole(sizes)


def free_first(
    parents: Mapping[str, Sequence[str]], free: Collection[str], names: Collection[str]
) -> list[str]:
    """The `names` in the graph's order, with each of the `free` ones as early as its ancestors allow."""
    above = ancestors(parents, names)
    order = list(TopologicalSorter({name: parents[name] for name in parents if name in above}).static_order())
    placed: dict[str, None] = {}
    for name in order:
        if name in free:
            own = ancestors(parents, [name])
            placed |= dict.fromkeys(other for other in order if other in own)
    return [name for name in placed | dict.fromkeys(order) if name in names]


def averaged(network: Network, mixtures: list[Mixture], grid: Grid) -> Array:
    """Each function's expectation given each world of a full grid: (functions, worlds); 0 if that is impossible."""
    groups: dict[frozenset[str], list[int]] = {}
    for index, mixture in enumerate(mixtures):
        groups.setdefault(variables_of(mixture).difference(grid.places), []).append(index)
    count = math.prod(grid.shape)
    values = np.empty((len(mixtures), count))
    for hidden, members in groups.items():
        wider = full_grid(network, [*grid.places, *sorted(hidden)])
        found = evaluated([mixtures[index] for index in members], wider.columns, wider.shape)
        found = found.reshape(len(members), count, -1)
        if hidden:
            masses = network.masses(wider).reshape(count, -1)
            totals = masses.sum(axis=1, keepdims=True)
            found = found * (masses / np.where(totals > 0, totals, 1))
        values[members] = found.sum(axis=2)
    return values


def unchanged_conditionals(joint: Array, kept: Sequence[bool]) -> Array:
    """Rows whose expectations are 0 if each `kept` axis keeps its distribution given the axes before it.

    That is so on a grid in the graph's order that has the family of every table that changes. With one such
    table they say all that is known, and leave a convex problem. Returns (rows, worlds).
    """
    rows = [np.empty((0, joint.size))]
    for axis in np.flatnonzero(kept).tolist():
        masses = joint.reshape(math.prod(joint.shape[:axis]), joint.shape[axis], -1).sum(axis=2)
        needed = masses > 0
        needed[np.arange(len(masses)), masses.argmax(axis=1)] = False  # the other states imply it
        pasts, states = np.nonzero(needed)
        if sum(map(len, rows)) + len(pasts) > min(_IMPLIED_ROWS, GRID_WORLDS // joint.size):
            break
        block = np.zeros((len(pasts), *masses.shape))
        shares = masses[pasts, states] / masses[pasts].sum(axis=1)
        block[np.arange(len(pasts)), pasts] = np.eye(masses.shape[1])[states] - shares[:, None]
        rows.append(block.reshape(len(pasts), masses.size).repeat(joint.size // masses.size, axis=1))
    return np.vstack(rows)
