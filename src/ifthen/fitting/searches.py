"""The stages of a trace that cannot be written out. Each supplies inputs from which the program goes on."""

import math
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiled import kernels
from ifthen.fitting import projection_kernels, segment_kernels, tape_kernels
from ifthen.fitting.tape import Program


@dataclass(frozen=True)
class Segment:
    """A stage that leaves one degree of freedom. `knowns` gives what `segment_kernels.closest` takes."""

    knowns: Program
    cells: int
    first_input: int
    unknowns = 1

    def supply(self, inputs: Array, places: Array, memory: Array) -> None:
        found = inputs[self.first_input : self.first_input + 2 * self.cells + 3]
        kernels(segment_kernels, math.inf).closest(
            self.knowns.values(inputs, len(places)), self.cells, places, memory, found
        )


@dataclass(frozen=True)
class CellSearch:
    """A stage of linear rows. `knowns` gives what `projection_kernels.closest` takes."""

    knowns: Program
    cells: int
    bounded: Array  # for the sum of the masses, and then each row
    shannon: bool
    first_input: int  # where its findings go

    @property
    def unknowns(self) -> int:
        return len(self.bounded)

    def supply(self, inputs: Array, places: Array, memory: Array) -> None:
        m, n = self.unknowns, self.cells
        found = inputs[self.first_input : self.first_input + n + m - 1 + n * (m + n)]
        arrays = np.empty((m, n)), np.empty((m, n + m)), np.empty(m, np.intp), np.empty(m, bool), np.empty(m)
        work = projection_kernels.Work(*arrays, np.empty((2, m)), np.empty((m, m)), np.empty((5, n)))
        stated, closest = (
            self.knowns.values(inputs, len(places)),
            kernels(projection_kernels, math.inf).closest,
        )
        closest(stated, self.bounded, self.shannon, places, memory, found, work)


@dataclass(frozen=True)
class Root:
    """A stage with trust, whose conditions are `equations` in some unknowns and the outputs of `knowns`."""

    knowns: Program
    equations: Program
    first_input: int  # where the unknowns go, and after them the inverse of the equations' Jacobian

    @property
    def unknowns(self) -> int:
        return len(self.equations.outputs)

    def supply(self, inputs: Array, places: Array, memory: Array) -> None:
        found = inputs[self.first_input : self.first_input + self.unknowns * (self.unknowns + 1)]
        known, system = self.knowns.values(inputs, len(places)), self.equations
        kernels(tape_kernels, math.inf).find_roots(system.code, system.outputs, known, places, memory, found)


Search = Segment | CellSearch | Root
