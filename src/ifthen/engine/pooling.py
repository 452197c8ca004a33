"""The rule for statements that are partly trusted: how hard one pulls, given where its quantity is.

Let L(y) be the multiplier that would bring the quantity from its starting value p to y, if it were learned alone.
A statement with the target x and the weight w has, at the value y that it reaches, the multiplier

    w (x - y) L(y) / (y - p).

Statements on one quantity then end at the linear pool (p + sum w x) / (1 + sum w). For a distribution, and so for
a probability as the distribution of two states, K(y) stands for L(y) / (y - p): the diagonal of the secants of
f' from p to y, which is exact for one probability, under KL, and without a condition. Otherwise a term of rank one
makes K(y) (y - p) equal to L(y), which a solve of that statement alone gives.

Arrays have a row for every row of the learning, and then the batch.
"""

from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array
from ifthen.engine.backends.base import Backend
from ifthen.engine.blocks import Block, Position, Scalar, Shares
from ifthen.solvers.divergences import is_kl
from ifthen.worlds.features import Feature

FLOOR = 1e-280  # of a probability at which the rule is evaluated
_NUDGE = 1e-6  # the least distance from p, in units of the quantity's spread, at which L(y) / (y - p) has its digits
_STEP = 1e-4  # in log odds, of the difference that gives the rule's slope
_INWARDS = 1e-10  # the share of the way back to p that keeps a solve alone off an edge, where it has no one multiplier


def by_row(blocks: tuple[Block, ...], arrays: list[Array], batch: int) -> Array:
    """Each block's (count, batch or 1) array, end to end."""
    if batch > 1 or any(len(array) != block.count for block, array in zip(blocks, arrays, strict=True)):
        arrays = [
            np.broadcast_to(array, (block.count, batch)) for block, array in zip(blocks, arrays, strict=True)
        ]
    return np.concatenate(arrays)


class Quantities:
    """What every row of a learning speaks of: its target, where it starts, and on what scale."""

    def __init__(self, backend: Backend, batch: int) -> None:
        self.backend, self.batch, self.blocks = backend, batch, backend.learning.blocks
        learning = backend.learning
        self.sign = learning.by_row(block.sign for block in self.blocks)[:, None]
        self.is_probability = learning.by_row(block.is_probability for block in self.blocks)[:, None]
        self.inequality = learning.inequality[:, None]

    def _positions(self, positions: list[Position]) -> Position:
        return Position(*(by_row(self.blocks, list(own), self.batch) for own in zip(*positions, strict=True)))

    @cached_property
    def target(self) -> Position:
        return self._positions([block.target for block in self.blocks])

    @cached_property
    def certain(self) -> Array:
        """Whether the target is a probability of 0 or 1."""
        return np.asarray(self.is_probability & (self.target.value * self.target.rest == 0))

    @cached_property
    def _before(self) -> list[tuple[Position, Array]]:
        return [self.backend.before(block) for block in self.blocks]

    @cached_property
    def start(self) -> Position:
        return self._positions([position for position, _ in self._before])

    @cached_property
    def start_mass(self) -> Array:
        """The starting probability of each condition."""
        return by_row(self.blocks, [mass for _, mass in self._before], self.batch)

    @cached_property
    def _start_spread(self) -> Array:
        own = [
            np.ones((1, 1)) if block.is_probability else self.backend.spread(block) for block in self.blocks
        ]
        return by_row(self.blocks, own, self.batch)

    def spread(self, position: Position) -> Array:
        """The mean absolute deviation of each quantity: at these values for a probability, else at the start."""
        return np.where(self.is_probability, 2 * position.value * position.rest, self._start_spread)

    def merged(self, weight: Array) -> tuple["Quantities", Array, Array]:
        """With the equations on each one probability as one, at their weighted mean and with all their weight.

        Their own multipliers would nearly cancel. Also returns the new weights, and which rows were merged.
        """
        groups: dict[frozenset[Feature], list[tuple[int, Feature]]] = {}
        for block, span in zip(self.blocks, self.backend.learning.spans, strict=True):
            if (
                isinstance(block, Scalar)
                and block.is_probability
                and not block.inequality
                and weight[span].any()
            ):
                groups.setdefault(frozenset(block.features), []).append((span.start, block.features[0]))
        merged, weight, shared = copy(self), weight.copy(), np.zeros((len(weight), 1), dtype=bool)
        merged.target = Position(*(own.copy() for own in self.target))
        for group in (group for group in groups.values() if len(group) > 1):
            rows = [row for row, _ in group]
            own = self.target.at(np.array(rows))
            own = own.unless(np.array([[event != group[0][1]] for _, event in group]), Position(*own[::-1]))
            total = weight[rows].sum(axis=0)
            for pooled, stated in zip(merged.target, own, strict=True):
                pooled[rows[0]] = np.where(total > 0, (weight[rows] * stated).sum(axis=0) / total, stated[0])
            weight[rows], shared[rows] = 0, True
            weight[rows[0]] = total
        return merged, weight, shared

    def unmet(self, position: Position) -> Position:
        """The position, but the bound itself for one that is met."""
        return position.unless(self.inequality & (self.sign * position.minus(self.target) >= 0), self.target)


class Pool:
    """The rule for the rows with a finite `weight`, which are `soft`."""

    def __init__(self, quantities: Quantities, soft: Array, weight: Array) -> None:
        self.quantities, self.soft, self.weight = quantities, soft, weight
        learning = quantities.backend.learning
        self.two_sided = learning.by_row(isinstance(b, Scalar) and b.is_probability for b in learning.blocks)[
            :, None
        ]
        conditional = learning.by_row(bool(block.condition) for block in learning.blocks)[:, None]
        self._conditional = conditional & self.two_sided
        self._last: tuple[Position, Array] | None = None

    def alone(self) -> Position:
        """Where each quantity would end if nothing else were learned."""
        share, own = self.weight / (1 + self.weight), self.quantities
        return Position(
            *(p / (1 + self.weight) + share * x for p, x in zip(own.start, own.target, strict=True))
        )

    def pull(self, at: Position) -> tuple[Array, Array]:
        """For each unit of weight: the multiplier at these values, and how fast it falls as they rise."""
        own, secants = self.quantities, self._secants(at, base := self._base(at))
        wanted, step = own.target.minus(at), _STEP * at.value * at.rest
        further = Position(at.value + step, at.rest - step)
        ahead = self._secants(further, self._base(further))
        bend = np.where(own.is_probability, 1 - wanted * (ahead / secants - 1) / step, 1)
        pull, stiffness = secants * wanted, secants.copy()
        self.guessed = np.zeros(pull.shape)  # 1 where the solve alone failed, and the secants stand in for it
        for block, span, backend in self._solved_alone:
            correction, factor = self._correction(block, span, backend, at, base[span])
            self.guessed[span] = np.isnan(correction)
            pull[span] += np.nan_to_num(correction)
            stiffness[span] *= factor
        # A mean's slope is known only from the last two values.
        if self._last and not own.is_probability.all():
            moved, change = at.minus(self._last[0]), (self._last[1] - pull) / stiffness
            known = ~own.is_probability & (np.abs(moved) > _NUDGE * own.spread(at))
            bend = np.where(known, change / moved, bend)
        self._last = at, pull
        return pull, stiffness * np.where(bend > 0.05, bend, np.where(bend <= 0.05, 0.05, 1))

    def _base(self, at: Position) -> Array:
        """Q(G) / P(G) if a conditional probability alone were brought here; 1 where that does not matter."""
        own, divergence = self.quantities, self.quantities.backend.divergence
        if is_kl(divergence) or not self._conditional.any():
            return np.ones((len(self._conditional), 1))
        ratio = divergence.condition_ratio(np.array(at), np.array(at) / np.array(own.start), own.start_mass)
        return np.where(self._conditional, ratio, 1)

    def _secants(self, at: Position, base: Array, rows: slice = slice(None)) -> Array:
        own, secant = self.quantities, self.quantities.backend.divergence.secant
        start = own.start.at(rows)
        moved = at.minus(start)
        found = secant(at.value / start.value, moved / start.value, base) / start.value
        if self.two_sided[rows].any():
            other = secant(at.rest / start.rest, -moved / start.rest, base) / start.rest
            found += np.where(self.two_sided[rows], other, 0)
        if own.is_probability[rows].all():
            return found
        return np.where(own.is_probability[rows], found, own.spread(own.start)[rows] ** -2)

    @cached_property
    def _solved_alone(self) -> list[tuple[Block, slice, Backend]]:
        """The soft blocks for which the secants are not exact, each with a back end for it alone."""
        backend, found = self.quantities.backend, []
        for block, span in zip(backend.learning.blocks, backend.learning.spans, strict=True):
            exact = block.is_probability and (
                isinstance(block, Scalar) or is_kl(backend.divergence) or not block.condition
            )
            if self.soft[span.start] and not (exact and backend.is_free):
                found.append((block, span, backend.on(backend.learning.bare(block))))
        return found

    def _correction(
        self, block: Block, span: slice, backend: Backend, at: Position, base: Array
    ) -> tuple[Array, Array]:
        own = self.quantities
        start, here, wanted = own.start.at(span), at.at(span), own.target.minus(at)[span]
        spread, moved = own.spread(own.start)[span], at.minus(own.start)[span]
        usable = spread > 0
        if (close := np.where(usable, np.abs(moved) / spread, 0).max(axis=0) < _NUDGE).any():
            towards = np.where(usable, own.target.minus(own.start)[span], 0)
            towards = np.where(
                np.abs(towards).max(axis=0) > 0, towards, spread if block.count == 1 else moved
            )
            moved = np.where(
                close, towards * _NUDGE / np.where(usable, np.abs(towards) / spread, 0).max(axis=0), moved
            )
            here = here.unless(
                close, Position(start.value + moved, start.rest - moved * block.is_probability)
            )
        if backend.divergence.kink is not None or not backend.is_free:
            here = Position(*(y + _INWARDS * (p - y) for y, p in zip(here, start, strict=True)))
        here = here.unless(~(np.isfinite(here.value) & usable), Position(*map(np.nan_to_num, start)))
        single = backend.on(backend.learning.bare(block.aimed(here).as_equal()))
        found = replace(single, decimals=False).solve().solution
        alone = np.where(found.status, np.nan, block.sign * found.multipliers)
        scaled = np.where(usable, self._secants(here, base, span) * moved, 0)
        excess, size = alone - scaled, (scaled * np.where(usable, moved, 0)).sum(axis=0)
        if isinstance(block, Shares):  # a group's multipliers are fixed only up to a common number
            shares = np.nan_to_num(start.value).reshape(-1, block.width, start.value.shape[1])
            excess -= (excess.reshape(shares.shape) * shares).sum(axis=1).repeat(block.width, axis=0)
        wanted = np.where(usable, wanted, 0)
        factor = 1 + (excess * np.where(usable, moved, 0)).sum(axis=0) / size
        correction = np.where(
            wanted.any(axis=0) & ~(size <= 0), excess * (scaled * wanted).sum(axis=0) / size, 0
        )
        return correction, np.where(factor > 0, factor, 1)
