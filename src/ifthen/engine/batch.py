"""One stage for a batch of parameter values, on listed cells. A member that fails gets NaN and a status."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ifthen.arithmetic import FLOAT, Array
from ifthen.compiler.choices import power_divergence
from ifthen.compiler.expressions import Term, VaryingPower
from ifthen.compiler.stage import StageValues
from ifthen.engine import convex, notes, ranges, trust
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.backends.packed import OnPacked
from ifthen.engine.blocks import of_members
from ifthen.engine.exact import solve_exactly
from ifthen.engine.learning import Learning
from ifthen.errors import Conflict
from ifthen.solvers.divergences import KL, POWER_RANGE
from ifthen.status import Status
from ifthen.worlds.cells import Cells


@dataclass(frozen=True)
class BatchSolver:
    careful: bool
    # Where it marks the members of the batch that ruled out worlds at infinite cost.
    conditioned: Array | None = None
    told: dict[str, None] = field(default_factory=dict)  # where it gathers the notes

    def solve(self, numbers: StageValues, cells: Cells, prior: Array, weighted: bool = False) -> Array:
        """The new masses. `prior` may be `weighted` by the stage's likelihoods already."""
        scope, chosen, learning = numbers.scope, numbers.divergence, Learning.of(numbers)
        whole = OnPacked(replace(learning, evidence=()) if weighted else learning, KL, cells, prior).filled()
        powers = FLOAT.array(scope.evaluate(chosen.power)) if isinstance(chosen, VaryingPower) else np.ones(1)
        usable = _usable(whole) & (np.abs(powers) <= POWER_RANGE)
        masses = np.full((cells.count, len(usable)), scope.arithmetic.array(np.nan))
        status = np.full(len(usable), Status.INVALID, np.int8)
        # The rounds of the rule of trust are in floats.
        if scope.arithmetic is not FLOAT and trust.split(learning)[1]:
            return _rejected(numbers, masses, np.where(usable, Status.UNSOLVED, status))
        for power in np.unique(np.broadcast_to(powers, usable.shape)[usable]) if len(powers) > 1 else powers:
            if not (group := usable & (powers == power)).any():
                continue
            divergence = power_divergence(power, chosen.span) if isinstance(chosen, VaryingPower) else chosen
            members = slice(None) if group.all() else group
            backend = _for_members(replace(whole, divergence=divergence), group)
            projection = convex.attempt(backend, self.careful, alone=False).projection
            solution = projection.solution
            if (solved := solution.status == Status.SOLVED).any():
                masses[:, members] = solution.masses
                lost = (
                    np.zeros(1, bool)
                    if divergence.finite_at_zero
                    else projection.backend.rules_out(solution) & solved
                )
                notes.gather(self.told, notes.of_projection(projection, bool(lost.any())))
                if self.conditioned is not None and lost.any():
                    self.conditioned[members if len(usable) > 1 else slice(None)] |= lost
            status[members] = solution.status
        return _rejected(numbers, masses, status)

    def extremes(self, numbers: StageValues, cells: Cells, prior: Array, term: Term) -> tuple[Array, Array]:
        learning = Learning.of(numbers)
        whole = OnCells(trust.exact_part(learning), KL, cells, prior).filled()
        usable = _usable(whole)
        ends = np.full((2, len(usable)), numbers.scope.arithmetic.array(np.nan))
        status = np.where(usable, Status.UNSOLVED, Status.INVALID)
        # A member in which a trusted statement is certain is solved on its own.
        for weight in trust.split(learning)[1].values():
            usable = usable & (weight < np.inf)
        if numbers.scope.arithmetic is FLOAT and usable.any():
            status[usable] = solve_exactly(_for_members(whole, usable), self.careful).solution.status
            if (solved := status == Status.SOLVED).any():
                backend = _for_members(whole, solved)
                ends[:, solved] = ranges.ends(
                    replace(backend, learning=ranges.watching(backend.learning, term))
                )
        low, high = _rejected(numbers, ends, status)
        return low, high


def _usable(backend: OnCells) -> Array:
    """The members that have passed every check so far. The others carry NaN, and keep their status."""
    learning = backend.learning
    arrays = [backend.prior[0], *learning.values.checked, *trust.odds(learning).values()]
    arrays += [
        array.sum(axis=0)
        for array in (*(b.numbers for b in learning.blocks), *(e.ratios for e in learning.evidence))
    ]
    return np.asarray(~np.isnan(FLOAT.array(sum(abs(array) for array in arrays))))


def _for_members(backend: OnCells, members: Array) -> OnCells:
    if members.all():
        return backend
    return replace(
        backend, learning=backend.learning.select(members), prior=of_members(backend.prior, members)
    )


def _rejected(numbers: StageValues, values: Array, status: Array) -> Array:
    for fault in np.unique(status[status != Status.SOLVED]) if status.any() else ():
        values = numbers.scope.checks.reject(
            values, status == fault, Status(fault), partial(Conflict, "No solution.")
        )
    return values
