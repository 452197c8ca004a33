"""Cells under KL and plain probabilities, for which a quicker way is tried first."""

from dataclasses import dataclass

import numpy as np

from ifthen import limits
from ifthen.arithmetic import quietly
from ifthen.engine.backends.base import Projection
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.blocks import Scalar, flat
from ifthen.engine.learning import Learning
from ifthen.solvers import newton
from ifthen.solvers.check import checked
from ifthen.solvers.divergences import Divergence, is_kl
from ifthen.solvers.duals.packed import Packed, PackedDual
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import ALWAYS

_ROWS = range(6, 65)  # fewer may fill only one group, and with more BLAS is as quick
_FEW_CELLS = 256
_DIGITS = 2**28


@dataclass(frozen=True, eq=False)
class OnPacked(OnCells):
    """Its cells need not have been merged, since a pass over them costs less than merging does."""

    @staticmethod
    def suits(learning: Learning, divergence: Divergence) -> bool:
        return (
            len(learning.blocks) in _ROWS
            and is_kl(divergence)
            and not learning.values.stage.trusted
            and all(isinstance(block, Scalar) and block.is_probability for block in learning.blocks)
        )

    @staticmethod
    def takes(learning: Learning, cells: int) -> bool:
        return _FEW_CELLS < cells <= min(_DIGITS // len(learning.blocks), limits.CELLS)

    def solve(self, careful: bool = True) -> Projection:
        suited = self.suits(self.learning, self.divergence) and self.takes(self.learning, self.cells.count)
        if suited and self.batch == 1 and self.prior.dtype == float and (packed := self._packed()):
            prior = np.ascontiguousarray(self.weighted[:, 0])
            dual = PackedDual(prior, packed, self.learning.inequality)
            with quietly():
                solution, _ = checked(dual, newton.minimise(dual, dual.quick_iterations), final=False)
            if solution.solved:
                return Projection(self, solution)
        return self.listed().solve(careful)

    def _packed(self) -> Packed | None:
        """A row's digit is 1 where its event holds, 0 where it fails, and 2 outside its condition."""
        blocks, worlds = self.learning.blocks, self.cells.worlds
        values = np.zeros((len(blocks), 3))
        values[:, 1::-1] = np.concatenate([block.numbers for block in blocks], axis=1).T
        if not (values[:, 0] * values[:, 1] < 0).all():  # a certainty
            return None
        digits, bases = np.empty((len(blocks), self.cells.count), dtype=np.uint8), []
        for row, block in enumerate(blocks):
            digits[row] = block.features[0].on(worlds.columns)
            if conditional := block.given != ALWAYS:
                digits[row] += flat(~block.given.on(worlds.columns), worlds) * np.uint8(2)
            bases.append(2 + conditional)
        return Packed.of(digits, bases, values)

    def listed(self) -> OnCells:
        """On merged cells, with dense rows."""
        cells, prior = self.cells, self.prior
        if cells.deferred:
            cells = Cells(cells.worlds, self.learning.features)
            prior = cells.totals(prior)
        return OnCells(
            self.learning,
            self.divergence,
            cells,
            prior,
            None,
            self.beliefs,
            self.worlds,
            decimals=self.decimals,
        )
