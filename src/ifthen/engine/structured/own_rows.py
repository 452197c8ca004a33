"""Statements that each speak of one row of a table, where nothing else that bears on them may change.

The parents keep their distribution, so the divergence is a sum over the table's rows, and each row is a small
convex problem of its own. Under KL that holds for several tables too, if none lies above another. It holds
under every divergence if each row's answer is the same under all: groups of states scaled to their targets.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ifthen.arithmetic import Array
from ifthen.engine.notes import stage_notes
from ifthen.engine.revision import Revision
from ifthen.engine.structured import reports
from ifthen.engine.structured.families import Retabled, between
from ifthen.engine.structured.graphs import full_grid
from ifthen.engine.structured.translation import variables_of
from ifthen.inference.elimination import ancestors
from ifthen.solvers import cells
from ifthen.solvers.divergences import is_kl
from ifthen.status import Status

Place = tuple[str, tuple[int, ...]]  # a variable, and its parents' states


def revise(family: Retabled) -> Revision | None:
    """None if the stage is not of this kind, or cannot hold."""
    request, network = family.translation.request, family.network
    stage, divergence, rows = request.stage, request.divergence, _rows(family)
    if not rows:
        return None
    tables = {name: network.tables[name].copy() for name in family.names}
    multipliers, pulls = np.zeros(len(stage.constraints)), np.zeros(len(stage.statements))
    residual = 0.0
    for (name, row), own in rows.items():
        indices, (sides, events) = list(own), np.array(list(own.values())).swapaxes(0, 1)
        before, inequality = network.tables[name][row], stage.inequality[indices]
        if len(tables) > 1 and not is_kl(divergence) and not _only_scales(events, inequality):
            return None
        solution = cells.solve(before[:, None], np.vstack([before, sides])[..., None], inequality, divergence)
        if solution.status[0] != Status.SOLVED:
            return None
        after, residual = solution.masses[:, 0], max(residual, float(solution.residual[0]))
        multipliers[indices] = solution.multipliers[:, 0]
        if not np.allclose(after, before, rtol=1e-14, atol=0):
            tables[name][row] = _snapped(after, sides[~inequality | (solution.multipliers[:, 0] > 0)])
        for owner in set(stage.owners[indices].tolist()):
            mine = stage.owners[indices] == owner
            slopes = (solution.multipliers[mine, 0] @ sides[mine])[after > 0]
            certain = ((sides[mine] != 0) & (before > 0)).any(axis=1) & ~sides[mine][:, after > 0].any(axis=1)
            pulls[owner] = math.inf if certain.any() else max(pulls[owner], np.ptp(slopes))
    changed = {name: table for name, table in tables.items() if (table != network.tables[name]).any()}
    posterior = replace(network, tables={**network.tables, **changed}) if changed else network
    ruled_out = any(((table == 0) & (network.tables[name] > 0)).any() for name, table in changed.items())
    return Revision(
        posterior,
        partial(between, network, posterior, divergence),
        residual,
        tuple(pulls.tolist()),
        (*stage_notes(stage, (), ruled_out, divergence), reports.optimality(request, proved=True)),
        conditioned=ruled_out and not divergence.finite_at_zero,
        multipliers=multipliers.tolist(),
    )


def _rows(family: Retabled) -> dict[Place, dict[int, Array]] | None:
    """By row and then by constraint: the constraint's values on the row's states, and its event's."""
    request, network, free = family.translation.request, family.network, set(family.names)
    numbers, constraints = request.numbers, request.stage.constraints
    if numbers.likelihoods or request.pieces or request.clearance or request.soft_statements:
        return None
    if not free.isdisjoint(ancestors(network.parents, [p for name in free for p in network.parents[name]])):
        return None
    rows: dict[Place, dict[int, Array]] = {}
    for index, constraint in enumerate(constraints):
        subjects = variables_of(((constraint.quantity.feature, 1),)) if constraint.quantity else frozenset()
        if not (constraint.quantity and len(subjects) == 1 and subjects <= free):
            return None
        (name,) = subjects
        if not variables_of(((constraint.given, 1),)).issubset(parents := network.parents[name]):
            return None
        grid = full_grid(network, (*parents, name))
        given, event, *terms = (
            np.broadcast_to(feature.on(grid.columns), grid.shape)
            for feature in (constraint.given, constraint.quantity.feature, *(f for f, _ in constraint.terms))
        )
        if len(places := np.argwhere(given[..., 0])) != 1:
            return None
        row = tuple(places[0].tolist())
        sides = numbers.coefficients[index][:, 0] @ np.array([term[row] for term in terms], dtype=float)
        rows.setdefault((name, row), {})[index] = np.array([sides, event[row]])
    for name in free:
        if parents := network.parents[name]:
            masses = network.masses(full_grid(network, parents))
            if not all(masses[row] > 0 for other, row in rows if other == name):
                return None
    return rows


def _snapped(row: Array, sides: Array) -> Array:
    """The row, with each entry that a constraint sets written as its target, to the last digit."""
    for values in sides:
        for own in np.flatnonzero(values):
            others = np.delete(values, own)  # the target x gives 1 - x to its state and -x to the others
            if len(others) and (others == others[0]).all() and abs(values[own] - others[0]) == 1:
                row[own] = abs(others[0])
    return row


def _only_scales(events: Array, inequality: Array) -> bool:
    """Whether a row's constraints bound one group of states, or fix groups that do not overlap."""
    groups = np.unique(events, axis=0)
    apart = not inequality.any() and groups.sum(axis=0).max() <= 1
    return bool(np.isin(groups, (0, 1)).all() and (len(groups) == 1 or apart))
