"""The values that new tables can give a probability or a mean.

Every moment is linear in any one table. So the best that one table can do, while the linear statements stay
met, is a linear program. Solving it for each table in turn gives values that are attained, and they are the
true extremes if only one table may change.
"""

from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Term
from ifthen.engine.structured.families import Retabled
from ifthen.engine.structured.graphs import averaged, free_first, full_grid
from ifthen.priors.network import Network
from ifthen.tolerances import TOLERANCE

_SWEEPS = 5  # over all the tables
_KEPT = 1e-10  # the share of the last table that each new one keeps, so that every condition stays possible


@dataclass(frozen=True, eq=False)
class TableReach:
    """The family's translation watches the `term`. The tables of `start` meet its statements."""

    family: Retabled
    term: Term
    start: Network

    def ends(self) -> tuple[float, float] | None:
        """None if the term has no value."""
        low, high = self._greatest(-1), self._greatest(1)
        return (-low, high) if np.isfinite(low + high) else None

    def _greatest(self, sign: int) -> float:
        family, names = self.family, self.family.names
        if not names:
            moments = averaged(
                family.network, list(family.translation.mixtures), full_grid(family.network, ())
            )
            top, bottom = self._quotient(moments[:, 0], sign)
            return float(top / bottom)
        space, best = family.space, -np.inf
        tables = family.tables_of(self.start)
        # Children go first, while each of their rows still has a chance.
        order = [names.index(name) for name in reversed(free_first(family.network.parents, names, names))]
        for _ in range(_SWEEPS if len(names) > 1 else 1):
            before = best
            for owner in order:
                own = (space.owners == owner) & (space.prior > 0)
                slopes = space.usage(np.where(own, space.prior, tables))[:, own] / space.prior[own]
                found = self._best_table(slopes, space.rows.numbers[own], sign)
                if found and found[0] > best + TOLERANCE * abs(found[0]):
                    best, tables[own] = found[0], found[1] + _KEPT * (tables[own] - found[1])
            if best == before:
                break
        return best

    def _quotient(self, moments: Array, sign: int) -> tuple[Array, Array]:
        above, below, total = self.family.translation.watched[self.term]
        return sign * (moments[above] - moments[below]), moments[total]

    def _best_table(self, slopes: Array, rows: Array, sign: int) -> tuple[float, Array] | None:
        """`slopes` (moments, entries) gives the moments from the table. The unknowns are s * table and s.

        With s = 1 / Q(condition), the quotient is linear (Charnes and Cooper's substitution).
        """
        from scipy.optimize import linprog
        from scipy.sparse import csr_array, vstack

        constraints, (top, bottom) = self.family.translation.constraints, self._quotient(slopes, sign)
        if not bottom.any():
            return None
        sizes = (slopes[constraints.left] + slopes[constraints.right]).sum(axis=1, keepdims=True)
        linear = (slopes[constraints.right] - slopes[constraints.left]) / np.where(sizes > 0, sizes, 1)
        linear, inequality = np.pad(linear, [(0, 0), (0, 1)]), constraints.inequality[: len(linear)]
        rows = np.unique(rows, return_inverse=True)[1]
        count, last, unit = rows[-1] + 1, len(rows), bottom.sum()
        places = np.append(rows, np.arange(count)), np.append(np.arange(last), np.full(count, last))
        sums = csr_array((np.append(np.ones(last), -np.ones(count)), places))
        equal = vstack([sums, csr_array(linear[~inequality]), csr_array(np.append(bottom / unit, 0)[None])])
        found = linprog(
            np.append(-top / (np.abs(top).max() or 1), 0),
            linear[inequality],
            np.zeros(inequality.sum()),
            equal,
            np.append(np.zeros(equal.shape[0] - 1), 1),
            options={"primal_feasibility_tolerance": TOLERANCE, "dual_feasibility_tolerance": TOLERANCE},
        )
        if found.status != 0:
            return None
        table = np.maximum(found.x[:-1], 0)
        table /= np.bincount(rows, table)[rows]
        return float(top @ table / (bottom @ table)), table
