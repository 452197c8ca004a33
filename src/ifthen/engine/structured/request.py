"""What is asked of a stage that is not convex, and the ways in which it can have no answer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Statement
from ifthen.compiler.stage import Stage, StageValues
from ifthen.engine import convex
from ifthen.engine.revision import Revision
from ifthen.engine.structured.sides import SmoothPiece, smooth_pieces
from ifthen.solvers.divergences import KL, Divergence
from ifthen.worlds.beliefs import Beliefs
from ifthen.worlds.features import Feature


class Ridge(NamedTuple):
    size: Array
    offset: Array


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
    clearance: float = 0.0  # the least log(left / right) of a comparison that was written with < or >
    ridge: Ridge | None = None  # the price of missing each soft constraint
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
    def penalties(self) -> tuple[Array, Array]:
        """The ridge's sizes and offsets, for the linear constraints and then the pieces; 0 for an exact one."""
        linear = len(self.stage.constraints)
        if self.ridge is None:
            return np.zeros(linear + len(self.pieces)), np.zeros(linear + len(self.pieces))
        places = [*range(linear), *(linear + piece.whole for piece in self.pieces)]
        sizes, signs = self.ridge.size.ravel()[places], [1] * linear + [piece.sign for piece in self.pieces]
        return sizes, np.where(sizes > 0, self.ridge.offset.ravel()[places] * signs, 0)

    @cached_property
    def soft_statements(self) -> set[int]:
        owners = [*self.stage.owners.tolist(), *(piece.owner for piece in self.pieces)]
        return {owner for owner, size in zip(owners, self.penalties[0], strict=True) if size}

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
        return convex.revise(self.beliefs, numbers, KL, self.source)

    def trial(self, statements: Iterable[Statement]) -> "Request":
        """The question whether any beliefs fit these statements."""
        return replace(
            self, numbers=self.values_of(statements), divergence=KL, any_will_do=True, ridge=None, start=None
        )

    def trial_of(self, chosen: Iterable[int]) -> "Request":
        return self.trial(self.stage.statements[index] for index in chosen)
