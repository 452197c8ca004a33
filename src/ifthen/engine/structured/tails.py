"""A view on a tail mean whose quantile is free: a search over the value v of that quantile.

With v given, the view is linear. Every distribution has a quantile among the values that occur, so the closest
beliefs are the best of those problems. Where the view makes the tail more extreme, the beliefs that meet it form a
convex set, and the divergence has one valley as v grows; otherwise the best of a scan is refined.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ifthen import limits, progress
from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Constraint, Nonlinear, Statement
from ifthen.compiler.quantiles import TailView, tail_view
from ifthen.compiler.stage import Stage, StageValues
from ifthen.engine.revision import Revision
from ifthen.errors import Conflict, Unsolved
from ifthen.solvers.divergences import Divergence
from ifthen.solvers.dual import Ridge
from ifthen.solvers.structured.listed import slope_line
from ifthen.worlds.beliefs import Beliefs

_SCAN = 12  # thresholds that are tried first
_MOST_VIEWS = 2  # in one stage: each multiplies the number of solves by about 30


Solver = Callable[[StageValues, Ridge | None, bool], Revision]


def free_views(stage: Stage) -> list[tuple[int, Nonlinear, TailView]]:
    """Each view, after the position of its statement and the curve that it stands for."""
    return [
        (owner, curve, view)
        for owner, statement in enumerate(stage.statements)
        for curve in statement.nonlinear
        if (view := tail_view(curve))
    ]


def revise(numbers: StageValues, divergence: Divergence, ridge: Ridge | None, solve: Solver) -> Revision:
    """`solve` takes the stage with the first of its free views made linear."""
    views = free_views(numbers.stage)
    hint = "Also state the quantiles, as in quantile(x, 0.05) = -0.1."
    limits.require(len(views), _MOST_VIEWS, "tail means with a free quantile in one stage", hint)
    owner, curve, view = views[0]
    problem = _Linearised(numbers, owner, curve, ridge, solve)
    without = problem.solved(())
    values, masses = _distribution(without.beliefs, view)
    target = float(numbers.scope.evaluate(view.value)[0])
    excess, outwards = view.atom.of(values, masses) - target, -1 if view.atom.tail == "lower" else 1
    if excess == 0 or view.relation == (">=" if excess > 0 else "<="):
        return without
    thresholds = np.unique(values[(masses > 0) & (outwards * values <= outwards * target)])[::-outwards]

    def attempt(index: int) -> tuple[float, Revision]:
        found = problem.solved(view.at(float(thresholds[index])))
        cost = found.divergence() if callable(found.divergence) else found.divergence
        if ridge:  # a soft row's miss costs size * multiplier^2 / 2
            squares = ridge.size.ravel() * np.square(np.nan_to_num(found.multipliers))
            cost += float(squares.sum()) / 2 * slope_line(divergence)[1]
        return cost, found

    with progress.task("Searching for the quantile"):
        best = _least(len(thresholds), attempt)
    if best is None:
        hint = "No value of its quantile was found at which it fits the prior and the other statements."
        raise Conflict("This tail mean cannot be reached:", [numbers.stage.statements[owner].span], hint)
    return replace(best, proved_global=best.proved_global and outwards * excess < 0)


@dataclass(frozen=True)
class _Linearised:
    numbers: StageValues
    owner: int
    curve: Nonlinear
    ridge: Ridge | None
    solve: Solver

    def solved(self, constraints: tuple[Constraint, ...]) -> Revision:
        """With these constraints, as a last statement, in place of the curve.

        The ridge and the multipliers run over the constraints and then the curves, so both are counted from the end.
        """
        statements = list(self.numbers.stage.statements)
        curves = [curve for statement in statements for curve in statement.nonlinear]
        own, after = statements[self.owner], len(curves) - 1 - curves.index(self.curve)
        statements[self.owner] = replace(
            own, nonlinear=tuple(c for c in own.nonlinear if c is not self.curve)
        )
        stage = Stage((*statements, Statement(own.span, (), scalars=constraints)))

        def widened(entries: Array) -> Array:
            rest = np.delete(entries, len(entries) - 1 - after)
            return np.insert(rest, len(entries) - len(curves), np.zeros(len(constraints), entries.dtype))

        ridge = self.ridge and Ridge(*map(widened, (self.ridge.soft, self.ridge.size, self.ridge.offset)))
        found = self.solve(stage.numbers(self.numbers.scope), ridge, not constraints)
        multipliers, pulls = list(found.multipliers), list(found.pulls)
        first_curve = len(multipliers) - len(curves) + 1
        del multipliers[first_curve - len(constraints) : first_curve]
        multipliers.insert(len(multipliers) - after, math.nan if constraints else 0.0)
        pulls[self.owner] = max(pulls[self.owner], pulls.pop())
        return replace(found, multipliers=multipliers, pulls=pulls)


def _distribution(beliefs: Beliefs, view: TailView) -> tuple[Array, Array]:
    term = view.atom.term
    worlds = beliefs.worlds(term.features)
    masses = beliefs.masses(worlds) * term.given.on(worlds.columns)
    return np.broadcast_to(term.feature.on(worlds.columns), masses.shape).ravel(), masses.ravel()


def _least(count: int, attempt: Callable[[int], tuple[float, Revision]]) -> Revision | None:
    """The closest revision over the indices below `count`, by a scan and then by halving the gaps beside the best."""
    tried: dict[int, float] = {-1: math.inf, count: math.inf}
    best, lowest = None, math.inf
    # The quantile is most often just inside the tail mean, so the scan is densest there.
    pending = {round((count - 1) * (step / _SCAN) ** 3) for step in range(_SCAN + 1)} if count else set()
    while pending:
        for index in sorted(pending):
            try:
                tried[index], found = attempt(index)
            except (Conflict, Unsolved):
                tried[index] = math.inf
                continue
            if tried[index] < lowest:
                best, lowest = found, tried[index]
        if best is None:
            return None
        order = sorted(tried)
        at = min(range(len(order)), key=lambda place: tried[order[place]])
        pending = {(order[at] + order[at + side]) // 2 for side in (-1, 1)} - tried.keys()
    return best
