"""A traced prediction, and the searches that supply the numbers which its program cannot work out."""

import math
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array, quietly
from ifthen.compiled import kernels
from ifthen.compiler.settings import power_divergence
from ifthen.errors import Span
from ifthen.fitting import segment_kernels
from ifthen.fitting.tape import Program
from ifthen.solvers.cells import solve
from ifthen.solvers.divergences import Divergence
from ifthen.solvers.linear import gram, solve_symmetric


@dataclass(frozen=True)
class Segment:
    """A stage that leaves one degree of freedom. `program` gives what `segment_kernels.closest` takes."""

    program: Program
    cells: int
    first_input: int

    def supply(self, inputs: Array, count: int) -> None:
        found = inputs[self.first_input : self.first_input + 2 * self.cells + 3]
        kernels(segment_kernels, math.inf).closest(self.program.values(inputs, count), self.cells, found)


@dataclass(frozen=True)
class Iterated:
    """A stage for the cell solver. `program` gives its prior, its rows and last its divergence's power."""

    program: Program
    cells: int
    inequality: Array
    divergence: Divergence | Span  # or, if the power varies, where it is written
    first_input: int  # where the numbers of `_optimum` go

    def supply(self, inputs: Array, count: int) -> None:
        stated = self.program.values(inputs, count)
        usable = np.isfinite(stated).all(axis=1)
        inputs[self.first_input :, :count] = np.nan
        for power in np.unique(stated[usable, -1]):
            members = np.flatnonzero(usable & (stated[:, -1] == power))
            numbers = np.ascontiguousarray(stated[members, :-1].T).reshape(-1, self.cells, len(members))
            chosen = self.divergence
            with quietly():
                found = self._optimum(
                    numbers, power_divergence(power, chosen) if isinstance(chosen, Span) else chosen
                )
            inputs[self.first_input : self.first_input + len(found), members] = found

    def _optimum(self, numbers: Array, divergence: Divergence) -> Array:
        """Each cell's ratio Q/P and its mass per unit of slope, the multipliers, and the inverse dual Hessian."""
        prior, rows = numbers[0].copy(), numbers
        solution = solve(prior, rows.copy(), self.inequality, divergence)
        ratio = np.where(prior > 0, solution.masses / prior, 0)
        give = np.where(ratio > 0, solution.masses * divergence.response(divergence.slope(ratio))[1], 0)
        rows[0] = 1
        free = np.ones((len(rows), prior.shape[1]), dtype=bool)
        free[1:] = ~self.inequality[:, None] | (solution.multipliers != 0)
        hessian = gram(rows, give)
        free &= solve_symmetric(hessian, np.zeros(free.shape), free)[1] > 1e-12  # leaves out repeated rows
        inverse = [solve_symmetric(hessian, unit[:, None] * free, free)[0] for unit in np.eye(len(rows))]
        return np.concatenate([ratio, give, solution.multipliers, *inverse])


@dataclass(frozen=True)
class Prediction:
    """The inputs are the parameters, and after them what the stages supply."""

    program: Program
    stages: tuple[Segment | Iterated, ...]
    inputs: int

    def run(self, inputs: Array, places: Array, values: Array, slopes: Array) -> None:
        for stage in self.stages:
            stage.supply(inputs, len(places))
        self.program.run(inputs, places, values, slopes)
