"""Absorbing weights into a network's tables, so that other programs can read the revised network.

Variables are eliminated one by one, and each leaves its distribution given those that remain. Taking children
before their parents keeps every arc's direction. The arithmetic is in logarithms, so nothing underflows.
"""

from dataclasses import replace

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.inference.elimination import aligned
from ifthen.inference.factors import Factors
from ifthen.inference.junction import Order
from ifthen.inference.planning_kernels import FREE, UNUSED

Scope = tuple[int, ...]
Family = tuple[Scope, Array]

SAME = 1e-13  # logarithms that differ by less differ only by rounding
# We reverse arcs only if keeping them would take more than SMALL entries, and GROWTH times as many.
SMALL = 2**18
GROWTH = 8
TOO_LARGE = (
    "entries in the tables of the revised network",
    "Its questions, marginals and samples are still available. To keep it, keep the model that learns it.",
)


def absorbed(factors: Factors) -> dict[int, Family]:
    """New parents and tables for the variables that need them. The weights are over whole variables."""
    free = Order.greedy(factors).improved(100)
    directed = replace(free, fixed=np.where(free.fixed == UNUSED, UNUSED, FREE), directed=factors.tables)
    directed = directed.again(0).improved(100)
    keeps_arcs = directed.cost <= min(max(SMALL, GROWTH * free.cost), limits.TABLE_ENTRIES)
    order = directed if keeps_arcs else free
    limits.require(order.cost, limits.TABLE_ENTRIES, *TOO_LARGE)

    certain = {v: state for v, state in enumerate(free.fixed.tolist()) if state >= 0}
    families: dict[int, Family] = {}
    for v, state in certain.items():
        scope, prior = factors.factor(v)
        row = np.arange(factors.sizes[v]) == state
        families[v] = (scope[:-1], np.ones_like(prior) * row) if keeps_arcs else ((), 1.0 * row)
    rank = {v: i for i, v in enumerate(order.variables.tolist()) if v not in certain}
    buckets: dict[int, list[tuple[int, Scope, Array]]] = {v: [] for v in rank}

    def place(number: int, scope: Scope, logs: Array) -> None:
        if scope:
            buckets[min(scope, key=rank.__getitem__)].append((number, scope, logs))

    with np.errstate(divide="ignore", invalid="ignore"):
        for f in np.flatnonzero(order.used).tolist():
            scope, table = factors.factor(f)
            table = table[tuple(certain.get(v, slice(None)) for v in scope)]
            place(f, tuple(v for v in scope if v not in certain), np.log(table))
        for v in rank:
            inputs = buckets.pop(v)
            if [number for number, _, _ in inputs] == [v]:
                continue  # nothing below it was revised
            rest = tuple(dict.fromkeys(other for _, scope, _ in inputs for other in scope if other != v))
            terms = (aligned(scope, table[..., None], (*rest, v))[..., 0] for _, scope, table in inputs)
            logs = sum(terms, np.zeros(factors.sizes[v]))
            total = np.logaddexp.reduce(logs, axis=-1)
            own, prior = factors.factor(v) if keeps_arcs else ((v,), np.ones(factors.sizes[v]))
            families[v] = _family(own, prior, rest, logs - total[..., None])
            place(-1, *_pruned(rest, total, ()))
    return families


def _family(own: Scope, prior: Array, rest: Scope, logs: Array) -> Family:
    """The old parents and those that matter. Rows that can never apply, or stay the same, keep their very numbers."""
    scope, logs = _pruned((*rest, own[-1]), logs, own[-1:])
    parents = tuple(dict.fromkeys(own[:-1] + scope[:-1]))
    revised = aligned(scope, np.exp(logs)[..., None], (*parents, own[-1]))[..., 0]
    prior = aligned(own, prior[..., None], (*parents, own[-1]))[..., 0]
    table = np.where(np.isnan(revised), prior, revised)
    table /= table.sum(axis=-1, keepdims=True)
    same = (np.abs(table - prior) <= SAME * prior).all(axis=-1, keepdims=True)
    return parents, np.where(same, prior, table)


def _pruned(scope: Scope, logs: Array, keep: Scope) -> tuple[Scope, Array]:
    """Without the axes along which nothing changes. NaN agrees with anything."""
    for axis in reversed(range(len(scope))):
        if scope[axis] not in keep:
            highest = np.fmax.reduce(logs, axis=axis)
            if not (highest - np.fmin.reduce(logs, axis=axis) > SAME).any():
                scope, logs = scope[:axis] + scope[axis + 1 :], highest
    return scope, logs
