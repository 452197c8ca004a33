"""The factored solver: the distribution closest to a network by KL divergence, under many constraints.

The answer is the network times one small weight for each constraint, so the work grows with the width of the
junction tree and not with the number of cells. Newton's method goes first. Converging to a point where the
constraints are well conditioned proves that they force no zeros. If it runs away instead, or ends where they
are not, a linear program on the rows that are to blame finds the zeros or the conflict.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.errors import LimitError
from ifthen.priors.network import Network
from ifthen.solvers.factored.chain import Chain, Impossible, Row
from ifthen.solvers.factored.newton import Newton
from ifthen.solvers.factored.support import Support
from ifthen.tolerances import TOLERANCE

ROUNDS = 40  # of Newton's method, each followed by a look at where it is going
SUSPECTS = 128  # rows in one linear program


@dataclass(frozen=True)
class Solution:
    """The other fields have an item for each row. A world's weight is exp(multipliers . its rows' values)."""

    network: Network
    multipliers: Array
    forcing: Array  # whether the row, though no certainty, helps to rule worlds out
    masses: list[Array]  # of the row's grid
    residual: float


class Unconverged(Exception):
    def __init__(self, residual: float) -> None:
        self.residual = residual


class Infeasible(Exception):
    """The rows with these indices have no solution, though some of them may be blameless."""

    def __init__(self, rows: Array) -> None:
        self.rows: list[int] = rows.tolist()


def solve(prior: Network, rows: Sequence[Row]) -> Solution:
    """Raises Infeasible, Unconverged if the answer fails its check, or LimitError if the tree is too wide."""
    search = _Search(prior, rows)
    try:
        with np.errstate(all="ignore"):
            return search.run()
    except Impossible:
        raise Infeasible(np.flatnonzero(search.blamed)) from None


def is_feasible(prior: Network, rows: Sequence[Row]) -> bool:
    network, soft = _split(prior, rows)
    try:
        if soft and not _has_interior(network, soft):
            Support(network, soft)
    except Impossible:
        return False
    return bool(soft) or network.log_total > -np.inf


def quotient_range(prior: Network, rows: Sequence[Row], top: Row, bottom: Row) -> tuple[float, float] | None:
    """The range of E[top] / E[bottom] over the solutions of feasible rows; None if it has no value."""
    return Support(*_split(prior, rows), watched=[top, bottom]).quotient_range()


def _split(prior: Network, rows: Sequence[Row]) -> tuple[Network, list[Row]]:
    """The network with a mask for each certainty, and the other rows."""
    masks = [(row.grid, 1.0 * (row.values == 0)) for row in rows if row.is_certain]
    return prior.times(masks), [row for row in rows if not row.is_certain]


def _one_sided(chain: Chain, rows: Sequence[Row]) -> list[int]:
    """The rows that the network's zeros turn into certainties, or leave without their `given`."""
    possible = chain.possible[chain.cells]
    rises, falls = (chain.by_row(np.maximum(sign * chain.values, 0) * possible) > 0 for sign in (1, -1))
    return [
        i
        for i in np.flatnonzero(~(rises & falls)).tolist()
        if falls[i]
        or (rises[i] and not rows[i].inequality)
        or ((given := rows[i].given) is not None and not (chain.terms(i, given) * possible).any())
    ]


def _has_interior(network: Network, rows: Sequence[Row]) -> bool:
    """Whether Newton's method soon shows that the rows can hold without ruling anything out.

    The linear program is stricter. It would find a conflict between targets that the network ties together,
    if they were read off a solution and agree only to their last digits.
    """
    with suppress(Impossible), np.errstate(all="ignore"):
        if not _one_sided(chain := Chain(network, rows), rows):
            newton = Newton(chain, np.array([row.inequality for row in rows]))
            newton.advance(24)
            return newton.converged and not newton.flat_rows().any()
    return False


class _Search:
    """Solves the rows on a network that gains a mask for each certainty and each forced zero."""

    def __init__(self, prior: Network, rows: Sequence[Row]) -> None:
        self.prior, self.all_rows = prior, rows
        self.blamed, self.forcing = (
            np.array([row.is_certain for row in rows], bool),
            np.zeros(len(rows), bool),
        )
        self.network, self.rows = _split(prior, rows)
        self.indices = np.flatnonzero(~self.blamed)
        self.inequality = np.array([row.inequality for row in self.rows], dtype=bool)

    def run(self) -> Solution:
        if not self.rows:
            if self.network.log_total == -np.inf:
                raise Impossible
            masses = self.network.weight_masses(len(self.prior.weights))
            return Solution(self.network, np.zeros(len(masses)), self.forcing, masses, 0.0)
        while True:
            chain = Chain(self.network, self.rows)
            if one_sided := _one_sided(chain, self.rows):
                if not sum(self._examine(np.array([i])) for i in one_sided):
                    raise LimitError(
                        "A statement speaks of an event that is possible, but less probable than 1e-300."
                    )
                continue
            newton = Newton(chain, self.inequality)
            if self._reaches_interior(newton):
                return self._checked(chain, newton.multipliers / newton.ranges)

    def _reaches_interior(self, newton: Newton) -> bool:
        """Run Newton's method to the end, or until masks are added."""
        for done in range(ROUNDS):
            going = newton.advance(8)
            before = newton.multipliers
            going = going and newton.advance(4)
            if newton.converged:
                return not self._accuse(newton.flat_rows(), SUSPECTS)
            if not going:
                break
            moves = np.abs(newton.multipliers - before)
            if (
                moves.max() > 2
                and done & (done + 1) == 0
                and self._accuse(moves, min(8 * (done + 1), SUSPECTS))
            ):
                return False
        if self._accuse(np.abs(newton.multipliers) + newton.misses, SUSPECTS):
            return False
        raise Unconverged(newton.residual)

    def _accuse(self, scores: Array, most: int) -> bool:
        """Examine ever more of the rows with the highest scores, until masks are added."""
        ranked, count = np.argsort(-scores, kind="stable")[: min(most, np.count_nonzero(scores))], 2
        while len(ranked):
            count *= 2
            suspects = [self.rows[i] for i in ranked[:count]]
            if not _has_interior(self.network, suspects) and self._examine(ranked[:count]):
                return True
            if count >= len(ranked):
                break
        return False

    def _examine(self, some: Array) -> bool:
        try:
            support = Support(self.network, [self.rows[i] for i in some])
        except Impossible:
            self.blamed[self.indices[some]] = True
            raise
        if masks := support.masks():
            self.network = self.network.times(masks)
            self.blamed[self.indices[some]] |= support.involved
            self.forcing[self.indices[some]] |= support.forcing
        return bool(masks)

    def _checked(self, chain: Chain, multipliers: Array) -> Solution:
        """Build the answer from the multipliers alone, and measure it on a fresh junction tree.

        Weights of this form are optimal if the rows hold, and each inequality is tight and pushes the right
        way or has no multiplier.
        """
        weights = chain.weights(chain.by_cell(multipliers[chain.rows] * chain.values))
        network = self.network.times(weights)
        if network.log_total == -np.inf:
            raise Unconverged(np.inf)
        masses = network.weight_masses(len(self.prior.weights))
        own = masses[-len(weights) :]
        terms = chain.values * np.concatenate(own, axis=None)[chain.cells - 1]
        totals, scales = chain.by_row(terms), chain.by_row(np.abs(terms))
        misses = np.where(self.inequality & (multipliers == 0), np.maximum(-totals, 0), np.abs(totals))
        # A row whose terms have all vanished holds only in name, unless they were impossible to begin with.
        empty = chain.by_row(np.abs(chain.values) * chain.possible[chain.cells]) == 0
        residual = float(np.where(empty, 0, np.where(scales > 1e-300, misses / scales, 1)).max())
        if not residual <= TOLERANCE or (multipliers[self.inequality] < 0).any():
            raise Unconverged(residual)
        if len(active := [weight for weight in weights if weight[1].min() < 1]) < len(weights):
            network = self.network.times(active)
        by_grid = dict(zip(dict.fromkeys(row.grid for row in self.rows), own, strict=True))
        of_certainties = iter(masses)
        masses = [next(of_certainties) if row.is_certain else by_grid[row.grid] for row in self.all_rows]
        every = np.zeros(len(masses))
        every[self.indices] = multipliers
        return Solution(network, every, self.forcing, masses, residual)
