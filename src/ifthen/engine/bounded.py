"""One stage on rows whose weights may move only so far."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.stage import Stage, StageValues
from ifthen.engine import cellwise
from ifthen.engine.conflicts import Fit, conflict, explain_on_cells, irreducible, misses
from ifthen.engine.revision import Revision, unsolved
from ifthen.errors import Conflict
from ifthen.priors.rows import Rows
from ifthen.solvers import bounded
from ifthen.solvers.cells import Solution, solve
from ifthen.solvers.divergences import KL, NAMED, Divergence
from ifthen.status import Status
from ifthen.worlds.cells import Cells

_RANGED_CELLS = 200_000  # past this, a conflict's range of fitting values would take too long


def revise(
    beliefs: Rows,
    numbers: StageValues,
    divergence: Divergence,
    bounds: tuple[float, float],
    source: str,
    origin: Rows,
    earlier: Sequence[Stage],
) -> Revision:
    """The `bounds` are on each row's weight over its weight in `origin`, whatever stages came `earlier`."""
    features = [feature for stage in (*earlier, numbers.stage) for feature in stage.features]
    worlds = beliefs.worlds(features)
    cells = Cells(worlds, features)
    prior, original = (cells.totals(rows.probabilities[:, None]) for rows in (beliefs, origin))
    # No mass exceeds 1, so a cap of 2 changes nothing, and keeps the arithmetic finite.
    case = _Case(numbers, cells, prior, bounds[0] * original, np.minimum(min(bounds[1], 1e300) * original, 2))
    everything = list(range(len(numbers.stage.statements)))
    solution = case.solve(everything, divergence)
    if solution.status[0] == Status.UNSOLVED and not case.clashes(everything):
        raise unsolved(solution.residual[0])
    if solution.status[0] != Status.SOLVED:
        raise case.explain(beliefs, source, divergence, bounds, original)
    revision = cellwise.concluded(beliefs, numbers, divergence, source, worlds, cells, prior, solution)
    at_bound = (solution.masses > 0) & ((solution.masses == case.most) | (solution.masses == case.least))
    if count := np.count_nonzero(at_bound[cells.index, 0] & (origin.probabilities > 0)):
        note = f"The bounds {_shown(bounds)} hold back the weights of {count:,} of {len(cells.index):,} rows."
        return replace(revision, notes=(*revision.notes, note))
    return revision


def _shown(bounds: tuple[float, float]) -> str:
    return f"[{bounds[0]:.12g}, {bounds[1]:.12g}]"


class _Case:
    """A stage on cells with bounded masses, for solving any subset of its statements."""

    def __init__(self, numbers: StageValues, cells: Cells, prior: Array, least: Array, most: Array) -> None:
        self.numbers, self.cells, self.prior, self.least, self.most = numbers, cells, prior, least, most
        self.stage, self.rows = numbers.stage, numbers.rows(cells)

    def _part(self, chosen: Sequence[int]) -> tuple[Array, Array, Array]:
        """The starting masses, rows and inequalities of some of the statements."""
        likelihoods = {
            index: self.numbers.likelihoods[index] for index in self.numbers.likelihoods.keys() & chosen
        }
        own = np.isin(self.stage.owners, chosen)
        with np.errstate(invalid="ignore"):
            start = replace(self.numbers, likelihoods=likelihoods).weighted(self.cells, self.prior)
        return start, self.rows[np.append(True, own)], self.stage.inequality[own]

    def solve(self, chosen: Sequence[int], divergence: Divergence) -> Solution:
        start, rows, inequality = self._part(chosen)
        alive = start[:, 0] > 0
        if not self.least.any() and alive.any():
            # The statements may force zeros. The solver without bounds finds them exactly.
            free = solve(start, rows.copy(), inequality, KL)
            if free.status[0] != Status.SOLVED:
                return free
            alive = free.masses[:, 0] > 0
        masses = np.zeros_like(start)
        if not alive.any() or self.least[~alive].any():
            return Solution(masses, np.zeros((len(inequality), 1)), np.zeros(1), np.array([Status.CONFLICT]))
        start = start[alive] / (1 if divergence.finite_at_zero else start[alive].sum())
        box = bounded.Box(start, self.least[alive], self.most[alive], divergence)
        solution = bounded.solve(box, rows if alive.all() else rows.compress(alive, axis=1), inequality)
        masses[alive] = solution.masses
        return replace(solution, masses=masses)

    def clashes(self, chosen: Sequence[int]) -> bool:
        # What is feasible does not depend on the divergence, and this one's dual is the tamest.
        return bool(self.solve(chosen, NAMED["chi2"]).status[0] == Status.CONFLICT)

    def explain(
        self, beliefs: Rows, source: str, divergence: Divergence, bounds: tuple[float, float], original: Array
    ) -> Exception:
        everything = list(range(len(self.stage.statements)))
        free = solve(*self._part(everything), KL)
        lost = self.numbers.lost_antecedents(self.cells, free.masses)
        if free.status[0] == Status.CONFLICT or not all(self.numbers.certain(index)[0] for index in lost):
            return explain_on_cells(
                beliefs, self.numbers, self.cells, self.prior[:, 0], source, divergence, lost
            )
        if free.status[0] != Status.SOLVED:
            return unsolved(free.residual[0])
        clashing = irreducible(everything, self.clashes)
        found = conflict(self.numbers, clashing, "the bounds", self._fit(clashing))
        factors = free.masses[original > 0] / original[original > 0]
        # Learning the statements in turn is no remedy here, so only the hint about the range is kept.
        hints = found.hint.splitlines()[: bool(found.fit)]
        hints.append(
            f"Without bounds, under kl, the factors run from {factors.min():.4g} to {factors.max():.4g}."
        )
        message = f"{found.message[:-1]} with each weight kept within {_shown(bounds)} times its own:"
        return Conflict(message, found.spans, "\n".join(hints), found.fit)

    def _fit(self, clashing: Sequence[int]) -> Fit | None:
        # The rest of the stage tells cells apart that these statements do not.
        coarse = Cells(
            self.cells.worlds, [f for index in clashing for f in self.stage.statements[index].features]
        )
        if coarse.count > _RANGED_CELLS:
            return None
        rows, least = self.numbers.rows(coarse)[1:, :, 0], coarse.totals(self.least)
        for index in reversed(clashing):
            others = [other for other in clashing if other != index]
            own, most = (
                np.isin(self.stage.owners, others),
                coarse.totals(self.most * (self._part(others)[0] > 0)),
            )
            for quantity in dict.fromkeys(
                c.quantity for c in self.stage.statements[index].constraints if c.quantity
            ):
                top, bottom = (coarse.values(feature).astype(float) for feature in quantity.features)
                ends = bounded.quotient_range(
                    least[:, 0], most[:, 0], rows[own], self.stage.inequality[own], top, bottom
                )
                if ends and misses(self.numbers, index, fit := Fit(quantity, *ends)):
                    return fit
        return None
