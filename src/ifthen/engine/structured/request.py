"""What is asked of a stage that is not convex, and the ways in which it can have no answer."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Statement
from ifthen.compiler.stage import Stage, StageValues
from ifthen.engine import convex
from ifthen.engine.revision import Revision
from ifthen.engine.structured.sides import SmoothPiece, smooth_pieces
from ifthen.errors import LimitError
from ifthen.solvers.divergences import KL, Divergence
from ifthen.solvers.dual import Ridge
from ifthen.worlds.beliefs import Beliefs, Grid
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import Feature

_MERGED = 64  # the most worlds of a grid that are hoped to share a cell


@dataclass
class NothingFound(Exception):
    """No beliefs were found that fit. Unless that is `proved`, there may still be some."""

    proved: bool = False


@dataclass
class Unattained(Exception):
    """The divergence is least where a `condition` of the statement with the index `owner` is ruled out."""

    owner: int
    condition: str
    event: Feature  # the same


@dataclass(frozen=True, eq=False)
class Request:
    beliefs: Beliefs
    numbers: StageValues
    divergence: Divergence
    source: str  # names the beliefs in messages, as in "the prior"
    keep_structure: bool
    free_tables: frozenset[str] | None = None  # the variables whose tables may change; None for all
    stage_number: int = 0  # by which notes name the stage; 0 if it is the only one
    any_will_do: bool = False  # whether the question is only if some beliefs fit
    explain: bool = True  # whether a conflict is to name its cause
    clearance: float = 0.0  # the least log(left / right) of a comparison that was written with < or >
    ridge: Ridge | None = None  # the price of missing each soft constraint
    ridge_masses: Sequence[float] = ()  # of the linear constraints' conditions, where the ridge was drawn
    start: Beliefs | None = None  # the answer to nearly the same request

    @property
    def stage(self) -> Stage:
        return self.numbers.stage

    @cached_property
    def pieces(self) -> list[SmoothPiece]:
        return list(smooth_pieces(self.stage))

    @property
    def piece_clearances(self) -> list[float]:
        statements = self.stage.statements
        return [self.clearance * (statements[p.owner].strict and not p.equality) for p in self.pieces]

    @cached_property
    def row_owners(self) -> Array:
        """The statement of each linear constraint and then of each piece. No margin is spelt out for it."""
        counts = [len(s.scalars) + sum(len(m.levels) for m in s.margins) for s in self.stage.statements]
        linear = np.arange(len(counts)).repeat(np.array(counts, dtype=int))
        return np.append(linear, np.array([piece.owner for piece in self.pieces], dtype=int))

    @property
    def linear_count(self) -> int:
        return len(self.row_owners) - len(self.pieces)

    @cached_property
    def penalties(self) -> tuple[Array, Array]:
        """The ridge's sizes and offsets, in the same order; 0 for a constraint that is exact."""
        linear = self.linear_count
        if self.ridge is None:
            return np.zeros(len(self.row_owners)), np.zeros(len(self.row_owners))
        places = [*range(linear), *(linear + piece.whole for piece in self.pieces)]
        sizes, signs = self.ridge.size.ravel()[places], [1] * linear + [piece.sign for piece in self.pieces]
        return sizes, np.where(sizes > 0, self.ridge.offset.ravel()[places] * signs, 0)

    @cached_property
    def soft_statements(self) -> set[int]:
        return set(self.row_owners[self.penalties[0] > 0].tolist())

    def has_at_most(self, cells: int) -> bool:
        """Whether the statements tell no more kinds of world apart."""
        try:
            worlds = self.beliefs.worlds(self.stage.features)
            if isinstance(worlds, Grid) and math.prod(worlds.shape) > _MERGED * cells:
                return False
            return math.prod(worlds.shape) <= cells or Cells(worlds, self.stage.features).count <= cells
        except LimitError:
            return False

    def values_of(self, statements: Iterable[Statement]) -> StageValues:
        return Stage(tuple(statements)).numbers(self.numbers.scope)

    @cached_property
    def linear_part(self) -> StageValues:
        """The same statements, each without its constraints that are not linear."""
        if self.stage.convex:
            return self.numbers
        return self.values_of(replace(statement, nonlinear=()) for statement in self.stage.statements)

    @cached_property
    def relaxed(self) -> Revision:
        """The update under KL by the exact linear statements, whatever the graph. It raises their own conflicts.

        Under KL only what must be ruled out is, so its zeros are those of every divergence's answer.
        """
        numbers, soft = self.linear_part, self.soft_statements
        if soft:
            numbers = self.values_of(
                s for index, s in enumerate(numbers.stage.statements) if index not in soft
            )
        return convex.revise(self.beliefs, numbers, KL, self.source, explain=self.explain)

    def trial(self, statements: Iterable[Statement]) -> "Request":
        """The question whether any beliefs fit these statements."""
        return replace(
            self,
            numbers=self.values_of(statements),
            divergence=KL,
            any_will_do=True,
            explain=False,
            ridge=None,
            ridge_masses=(),
            start=None,
        )

    def trial_of(self, chosen: Iterable[int]) -> "Request":
        return self.trial(self.stage.statements[index] for index in chosen)
