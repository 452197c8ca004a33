"""The values, of all that can hold together, with the least sum of squared misses.

They are found by proximal steps: each is an update under KL in which the statements are soft, and starts from
the last one's answer. So any back end can take them.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ifthen import progress
from ifthen.arithmetic import Array
from ifthen.engine.backends.base import Backend, Relaxation
from ifthen.engine.blocks import Block, Position, located
from ifthen.engine.exact import solve_exactly
from ifthen.engine.pooling import Quantities
from ifthen.solvers.divergences import KL
from ifthen.solvers.dual import Ridge
from ifthen.tolerances import LAST_DIGITS, ROUNDING, SURE

_STEPS, _EARLY_STEPS, _SETTLING_STEPS = 50, 25, 8
_PULL = 300.0  # of an early step, in log odds: enough to empty a cell, and not to cost the others their digits
_MOST_WEIGHT = 1e9  # of one step, past which its ridge would be lost in rounding
_CREEPING = 0.8  # of the move before: a cell that only just vanishes does so like 1 / steps
_EMPTYING = 150.0  # the pull that empties such a cell
_WAY_LEFT = 100  # last moves, within which creeping must end
_HOPELESS = 10  # last moves, past which a gap will not close
_EASING = 1e-10


class Place(NamedTuple):
    """Where the quantities are in some beliefs, and the mass of each one's condition."""

    position: Position
    mass: Array

    def mixed(self, other: "Place", share: float) -> "Place":
        """The same for a mixture with a `share` of other beliefs."""
        mass = self.mass + share * (other.mass - self.mass)
        shares = np.nan_to_num(share * other.mass / mass)
        pairs = zip(self.position, other.position, strict=True)
        return Place(Position(*(own + shares * (theirs - own) for own, theirs in pairs)), mass)


@dataclass(frozen=True)
class Reached:
    quantities: Quantities
    place: Place
    last_move: Array
    inner: Place  # in beliefs that meet the exact rows and rule out no more

    @property
    def misses(self) -> Array:
        return self.quantities.unmet(self.place.position).minus(self.quantities.target)

    def eased(self) -> "Reached":
        """A hair inside what is possible, for values at its very edge that rounding has carried over it."""
        return replace(self, place=self.place.mixed(self.inner, _EASING))


def least_misses(
    backend: Backend, soft: Collection[Block], metric: Array, accuracy: float, most_gap: float = np.inf
) -> Reached | None:
    """Where all the quantities end when the sum of metric * miss^2 over the soft blocks is least.

    None if that cannot be found, or once it is plain that a miss will exceed the `most_gap`.
    """
    backend = backend.on(learning := backend.learning, KL)
    exact = learning.having(block for block in learning.blocks if block not in soft)
    hard = solve_exactly(backend.on(exact)) if exact.blocks else None
    if hard and not hard.solution.solved:
        return None
    own, rows = Quantities(backend, 1), learning.by_row(block in soft for block in learning.blocks)
    growth = 4 if any(block.condition for block in soft) else 30
    with progress.task("Looking for the nearest values that fit"), suppress(_Failed):
        steps = _Steps(backend.relaxation(hard, 1), own, rows, metric, growth, accuracy, most_gap)
        if not steps.run(until_creeping=True):
            return steps.reached(steps.place)
        place, kept = steps.emptied()
        if abs(kept) <= max(SURE, accuracy * steps.gap):
            return steps.reached(place)
        # Some cell is to keep a little. Only far harder pulls can tell how much.
        steps = _Steps(backend.relaxation(hard, 1), own, rows, metric, growth, accuracy, most_gap)
        return steps.reached(steps.emptied()[0] if steps.run(until_creeping=False) else steps.place)
    return None


class _Failed(Exception):
    pass


@dataclass
class _Steps:
    relaxation: Relaxation
    quantities: Quantities
    soft: Array
    metric: Array
    growth: float  # of the weight, from one step to the next
    accuracy: float
    most_gap: float

    def __post_init__(self) -> None:
        self.places, self.weight = [self._read()], 1 / self.growth

    @property
    def place(self) -> Place:
        return self.places[-1]

    @property
    def gap(self) -> float:
        return self._size(self._misses(self.place))

    def reached(self, place: Place) -> Reached:
        return Reached(self.quantities, place, self._move(), self.places[1])

    def run(self, until_creeping: bool) -> bool:
        """Step until the quantities are at rest. True if they still creep instead."""
        last = np.inf
        for step in range(_STEPS):
            pull = min(_PULL * 2.0 ** max(step - _EARLY_STEPS, 0), self.relaxation.most_pull)
            most = min(pull / self.gap if self.gap else np.inf, _MOST_WEIGHT)
            self.weight = min(self.weight * self.growth, most)
            self._take(self.quantities.target)
            move, full = self._size(self._move()), self.weight >= min(most, _PULL / (self.gap or 1e-300)) / 2
            if full and self._is_at_rest():
                return False
            if self.gap > max(self.most_gap, 1 / self.weight, _HOPELESS * move):
                raise _Failed
            if until_creeping and full and _CREEPING * last < move < last:
                return True
            last = move
        return True

    def emptied(self) -> tuple[Place, float]:
        """Where creeping ends, and how far from the place at which its cells are empty; infinity if unknown.

        A step towards targets further on empties them. Whether they should keep some mass after all, or would
        go below none, shows in how the misses change on the way back.
        """
        own, crept, before = self.quantities, self.place, self.places[-2]
        if not (move := self._size(push := self._misses(crept) - self._misses(before))) > ROUNDING / 100:
            return crept, np.inf
        push *= _EMPTYING / self.weight / move
        self._take(Position(own.target.value + push, own.target.rest - push * own.is_probability))
        for _ in range(_SETTLING_STEPS):
            self._take(own.target)
            if self._is_at_rest():
                break
        misses = self._misses(empty := self.place)
        way = self._misses(crept) - misses
        if not (self._is_at_rest() and 0 < self._size(way) <= _WAY_LEFT * move):
            return crept, np.inf
        way *= np.nan_to_num(crept.mass / empty.mass, posinf=0)
        share = float(-np.vdot(misses * self.metric, way) / np.vdot(way * self.metric, way))
        kept = share * self._size(way)
        return empty.mixed(crept, min(share, 1)) if kept > SURE else empty, kept

    def _take(self, target: Position) -> None:
        (here, mass), soft = self.place, self.soft[:, None]
        size = np.where(mass > 0, mass / (self.weight * self.metric), 1) * soft
        offset = np.where(mass > 0, self.quantities.sign * mass * target.minus(here), 0) * soft
        multipliers = self.relaxation.solve(here, Ridge(self.soft, size, offset), 0.0)
        self.places.append(self._read())
        if not (np.isfinite(multipliers).all() and np.isfinite(self.place.position.value).all()):
            raise _Failed
        self.relaxation.rebase()

    def _read(self) -> Place:
        position, mass = located(*self.relaxation.totals(), self.quantities.is_probability)
        return Place(position.unless(~(mass > 0), self.quantities.target), mass)

    def _misses(self, place: Place) -> Array:
        own = self.quantities
        return np.asarray(own.unmet(place.position).minus(own.target) * self.soft[:, None])

    def _move(self) -> Array:
        return self.place.position.minus(self.places[-2].position)

    def _size(self, differences: Array) -> float:
        return float((np.abs(differences) * self.metric**0.5).max())

    def _is_at_rest(self) -> bool:
        return self._size(self._move()) <= max(self.accuracy * self.gap, LAST_DIGITS / 10)
