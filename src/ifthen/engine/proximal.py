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
from ifthen.tolerances import AIM, LAST_DIGITS, LEAST, ROUNDING, SURE, TOLERANCE

_PULL = 300.0  # of an early step, in log odds: enough to empty a cell, and to leave the others their digits
_EARLY_STEPS, _FULL_STEPS = 20, 40  # at the greatest weight: those before the pull starts to double, and all
_MOST_STEPS = 600  # with those that are damped
_MOST_WEIGHT = 1e9  # of one step, past which its ridge would be lost in rounding
_ALL_BUT_AT_REST = 1e-7  # the greatest last move of steps that have run out
_HOPELESS = 10  # last moves, past which a gap will not close
_JUMP = 100  # times the move before
_EASING = 1e-10
_NO_TRACE = 1e-17  # a mass that no value shows
_CLEARING_STEPS = 11  # the most that are spent on bringing a vanishing cell down to that

# With conditionals
_GROWTH, _CONDITIONAL_GROWTH, _DAMPED_GROWTH = 30, 4, 1.4  # of the weight, from one step to the next
_MOST_FACTOR = 1.7  # on an antecedent's mass in one step; from 2, its conditional would swing ever wider
_RETRIES = 8
_SHRINKING = 0.999  # the factor below which an antecedent is not at rest
_VANISHED = 1e-12  # of its starting probability, below which it is on its way to 0

# With cells that only just vanish, and so do like 1 / steps
_CREEPING = 0.8  # of the move before
_EMPTYING = 150.0  # the pull that empties them
_SETTLING_STEPS = 8
_WAY_LEFT = 100  # last moves, within which creeping must end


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
    vanished: Array  # whether each row's condition is on its way to 0
    pulls: Array  # how hard each row pulls, as the miss with which a soft one would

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
    with progress.task("Looking for the nearest values that fit"), suppress(_Failed):
        steps = _Steps(backend.relaxation(hard, 1), own, rows, metric, accuracy, most_gap)
        if not steps.run(until_creeping=True):
            return steps.reached(steps.place)
        place, kept = steps.emptied()
        if abs(kept) <= max(SURE, accuracy * steps.gap):
            return steps.reached(place)
        # Some cell is to keep a little. Only far harder pulls can tell how much.
        steps = _Steps(backend.relaxation(hard, 1), own, rows, metric, accuracy, most_gap)
        if not steps.run(until_creeping=False):
            return steps.reached(steps.place)
        move, (place, kept) = steps.last_move, steps.emptied()
        if kept < np.inf or move < _ALL_BUT_AT_REST:
            return steps.reached(place)
    return None


class _Failed(Exception):
    pass


@dataclass
class _Steps:
    relaxation: Relaxation
    quantities: Quantities
    soft: Array
    metric: Array
    accuracy: float
    most_gap: float

    def __post_init__(self) -> None:
        self.places, self.weight, self.damped = [self._read()], 1.0, False
        self.noise = LAST_DIGITS / 10 * np.maximum(self.metric**-0.5, self.quantities.is_probability)
        self.vanished = ~(self.place.mass > 0)  # the conditions that have done so, and no longer pull
        self.conditional = self.soft[:, None] & (self.quantities.start_mass < 1 - ROUNDING)

    @property
    def place(self) -> Place:
        return self.places[-1]

    @property
    def gap(self) -> float:
        return self._size(self._misses(self.place))

    @property
    def last_move(self) -> float:
        return self._size(self._move())

    def reached(self, place: Place) -> Reached:
        # A solve that has stalled would pass for one that is at rest.
        if not self.unmet <= max(self.accuracy, self.relaxation.most_unmet):
            raise _Failed
        return Reached(self.quantities, place, self._move(), self.places[1], self.vanished, self.pulls)

    def run(self, until_creeping: bool) -> bool:
        """Step until the quantities are at rest. True if they still creep instead."""
        last, at_most, rate = np.inf, 0, 0.0
        for step in range(_MOST_STEPS):
            doublings = max(at_most - _EARLY_STEPS, 0) * (last > AIM)  # the last digits need no harder pull
            pull = min(_PULL * 2.0**doublings, self.relaxation.most_pull)
            self._advance(most := min(pull / (self.gap or LEAST), _MOST_WEIGHT))
            move, at_most = self.last_move, at_most + (self.weight == most)
            if move > max(_JUMP * last, TOLERANCE) and self._has_worsened():
                raise _Failed
            if self._is_at_rest() and (self.weight >= most / 2 or self.damped):
                # Short steps have so far left a trace in the cells that they empty.
                for _ in range(step // 2 if self.damped else self._steps_to_clear(move, rate)):
                    self._advance(most)
                return False
            if self.gap > max(self.most_gap, 1 / self.weight, _HOPELESS * move):
                raise _Failed
            if until_creeping and at_most > 1 and self.weight == most and _CREEPING * last < move < last:
                return True
            if at_most == _FULL_STEPS:
                break
            last, rate = move, move / last if move > AIM else rate
        return True

    def _steps_to_clear(self, move: float, rate: float) -> int:
        """Vanishing cells keep a trace, which would set the values at odds in their last digits."""
        if self.accuracy > ROUNDING:
            return 0
        return sum(move * rate**count > _NO_TRACE for count in range(1, _CLEARING_STEPS + 1))

    def _advance(self, most: float) -> None:
        """A step towards the targets, with the greatest weight that does not set the conditionals swinging.

        Their rows hold only near the place where they were aimed, and for the antecedent's mass there.
        """
        growth = _DAMPED_GROWTH if self.damped else _CONDITIONAL_GROWTH if self.conditional.any() else _GROWTH
        self.weight = min(self.weight * growth, most) if len(self.places) > 1 else 1.0
        if self.conditional.any() and len(self.places) > 3:
            move, before = self._move(), self._move(-2)
            if np.vdot(move, before) < 0 and self._size(move) > self._size(before) / 2 > ROUNDING:
                self.weight, self.damped = self.weight / 4, True
        for _ in range(_RETRIES):
            factors = (found := self._tried(self.quantities.target)).mass / self.place.mass
            wild = self.conditional & ~self.vanished & (np.maximum(factors, 1 / factors) > _MOST_FACTOR)
            if len(self.places) == 1 or not wild.any():
                break
            self.weight, self.damped = self.weight / 3, True
        self._accept(found)

    def emptied(self) -> tuple[Place, float]:
        """Where creeping ends, and how far from the place at which its cells are empty; infinity if unknown.

        A step towards targets further on empties them. Whether they should keep some mass after all, or would
        go below none, shows in how the misses change on the way back.
        """
        crept, vanished = self.place, self.vanished
        if not (move := self._push()):
            return crept, np.inf
        if (self.vanished & ~vanished).any():
            return self.place, 0.0
        # One push may leave a trace that creeps on as slowly.
        settled = self._settles() or (self.last_move < TOLERANCE and self._push() and self._settles())
        misses = self._misses(empty := self.place)
        way = self._misses(crept) - misses
        if not (settled and 0 < self._size(way) <= _WAY_LEFT * move):
            return crept, np.inf
        way *= np.nan_to_num(crept.mass / empty.mass, posinf=0)
        metric = self.metric * empty.mass
        share = float(-np.vdot(misses * metric, way) / np.vdot(way * metric, way))
        kept = share * self._size(way)
        return empty.mixed(crept, min(share, 1)) if kept > SURE else empty, kept

    def _push(self) -> float:
        """Step far on along the last change of the misses, and return its size; 0 if it is only rounding."""
        (value, rest), push = self.quantities.target, self._misses(self.place) - self._misses(self.places[-2])
        if not (move := self._size(push)) > ROUNDING / 100:
            return 0.0
        push *= _EMPTYING / self.weight / move
        self._accept(self._tried(Position(value + push, rest - push * self.quantities.is_probability)))
        return move

    def _settles(self) -> bool:
        for step in range(_SETTLING_STEPS**2):
            last = self.last_move
            self._advance(self.weight)
            slow = step >= _SETTLING_STEPS and self.last_move > last / 2 and not self.conditional.any()
            if slow or self._is_at_rest():
                break
        return self._is_at_rest(blur=min(2 * self.unmet, AIM))

    def _tried(self, target: Position) -> Place:
        (here, mass), soft, alive = self.place, self.soft[:, None], ~self.vanished
        size = np.where(alive, mass / (self.weight * self.metric), 1) * soft
        offset = np.where(alive, self.quantities.sign * mass * target.minus(here), 0) * soft
        multipliers = self.relaxation.solve(here, Ridge(self.soft, size, offset), 0.0)
        if not (np.isfinite(multipliers).all() and np.isfinite((found := self._read()).position.value).all()):
            raise _Failed
        self.pulls = np.abs(multipliers) / (self.weight * self.metric)
        own = self.quantities
        excess = own.sign * found.mass * found.position.minus(here) - offset + size * multipliers
        excess = np.where(own.inequality & (multipliers == 0), np.minimum(excess, 0), excess) * (soft & alive)
        # By how much the step misses its own equations: in probability, or on a mean's scale.
        self.unmet = float(np.abs(excess * np.where(own.is_probability, 1, self.metric**0.5)).max())
        return found

    def _accept(self, place: Place) -> None:
        self.vanished = self.vanished | ~(place.mass > _VANISHED * self.quantities.start_mass)
        self.places.append(Place(place.position.unless(self.vanished, self.quantities.target), place.mass))
        self.relaxation.rebase()
        # What the last solves left undone would pass for a little mass in a cell that is to have none.
        self.relaxation.to_last_bits = self.accuracy <= ROUNDING and self.last_move < TOLERANCE

    def _read(self) -> Place:
        position, mass = located(*self.relaxation.totals(), self.quantities.is_probability)
        return Place(position.unless(~(mass > 0), self.quantities.target), mass)

    def _misses(self, place: Place) -> Array:
        own = self.quantities
        return np.asarray(own.unmet(place.position).minus(own.target) * self.soft[:, None])

    def _move(self, step: int = -1) -> Array:
        return self.places[step].position.minus(self.places[step - 1].position)

    def _size(self, differences: Array) -> float:
        return float((np.abs(differences) * self.metric**0.5).max())

    def _has_worsened(self) -> bool:
        """Without conditionals a true step lowers the misses. One that lost a cell to underflow on its way does not."""
        now, before = (np.sum(self._misses(place) ** 2 * self.metric) for place in self.places[:-3:-1])
        return bool(now > before) and not self.conditional.any()

    def _is_at_rest(self, blur: float = 0.0) -> bool:
        """A move within the `blur` may be only what a solve has left undone."""
        shrinking = ~self.vanished & (self.place.mass < _SHRINKING * self.places[-2].mass)
        allowed = np.maximum(max(self.accuracy * self.gap, blur) / self.metric**0.5, self.noise)
        return bool((np.abs(self._move()) <= allowed).all()) and not shrinking.any()
