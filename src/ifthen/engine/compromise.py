"""Letting exact statements that clash give way: within their rounding, or as far as a compromise needs.

They move to the nearest values that can hold together, by the sum of the squared misses. `proximal.py` finds
those. The stage is then solved in the ordinary way, for the values reached.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Constant, Term
from ifthen.engine.backends.base import Backend, Projection
from ifthen.engine.blocks import Block, Position, Scalar, Shares, scalar_at
from ifthen.engine.exact import needed_but_lost, solve_exactly
from ifthen.engine.learning import Learning
from ifthen.engine.pooling import Quantities, by_row
from ifthen.engine.proximal import Reached, least_misses
from ifthen.engine.suspects import few_that_clash
from ifthen.engine.trust import impossible_alone
from ifthen.solvers.divergences import KL, is_kl
from ifthen.tolerances import AIM, LAST_DIGITS, NEAR_ONE, ROUNDING
from ifthen.worlds.features import ALWAYS

_CLASHING = 1e-2  # a miss that is less than this share of the greatest may be slow convergence to 0,
_STEADY = 1e-3  # unless the last step changed it by less than this share
_PULLING = 1e-8  # of the greatest miss: a statement that pulls harder would miss too, if it could
_ROUGHLY = 1e-6  # the accuracy of the run that shows which statements clash
_FIRM = 1e6  # the weight of a zero or a one that is to stay what it is, beside 1 for the other values
_SLACK = 1.5  # least squares spread a gap a little less evenly than would be possible
_HOPELESS = 10  # times the rounding
_WIDENINGS = 4  # of the few that give way, after which one compromise among all is the quicker
_GUARD = -1  # the owner of rows that are no statement's
_PRINTED = 10**14  # a denominator that only the printing of a float gives


@dataclass(frozen=True)
class Yielded:
    """A learning whose blocks are aimed at values that can hold together, and each block's misses."""

    learning: Learning
    misses: dict[Block, Array]  # by the block as it was stated: (count,), the value reached less the target
    vanishing: Sequence[Block] = ()  # those whose antecedent the nearest values all but rule out
    projection: Projection | None = None  # the solution for these values, if it is known

    def solved(self, backend: Backend) -> Projection:
        return self.projection or solve_exactly(backend.on(self.learning))

    @property
    def owners(self) -> list[int]:
        return sorted({block.owner for block in self.misses})

    @property
    def gap(self) -> float:
        """How far the statements are apart: the probability that had to move, or a mean's own units."""
        return sum(
            float(np.abs(own).sum()) / (2 if isinstance(b, Shares) else 1) for b, own in self.misses.items()
        )


def reconciled(backend: Backend) -> Yielded | None:
    """The statements moved by no more than their rounding, if that is enough for them to hold together."""
    learning = backend.learning
    margins = [b for b in learning.blocks if isinstance(b, Shares)]
    room = {
        block: own for block in learning.blocks if (own := _rounding(block, len(margins) > 1)) is not None
    }
    if not room or len(learning.blocks) < 2:
        return None
    # Counts in the millions are exact beside percentages, unless they disagree among themselves.
    widest = max(own.max() for own in room.values())
    coarse = {block: own for block, own in room.items() if own.max() * _FIRM**0.5 > widest}
    if (found := _within(backend, coarse)) or len(coarse) == len(room):
        return found
    return _within(
        backend, {block: np.maximum(own, (own > 0) * widest / _FIRM**0.5) for block, own in room.items()}
    )


def _within(backend: Backend, room: dict[Block, Array]) -> Yielded | None:
    learning = backend.learning
    slack = by_row(learning.blocks, [room.get(block, np.zeros((1, 1))) for block in learning.blocks], 1)
    open_rows = (slack > 0) & (Quantities(backend, 1).target.value > 0)
    metric = np.where(open_rows, np.minimum((slack.max() / slack) ** 2, _FIRM), _FIRM**2)
    reached = (
        least_misses(backend, room, metric, ROUNDING, _HOPELESS * slack.max()) if open_rows.any() else None
    )
    found = reached and _fitting(backend, room, reached)
    if found and all(
        (np.abs(own) <= _SLACK * room[b][:, 0] + ROUNDING).all() for b, own in found.misses.items()
    ):
        return found
    return None


def _rounding(block: Block, among_margins: bool) -> Array | None:
    if isinstance(block, Shares):
        own = block.margin.rounding
        return np.resize(own, (block.count, 1)) if own and among_margins and max(own) > ROUNDING else None
    assert isinstance(block, Scalar)
    target = block.constraint.target
    printed = not isinstance(target, Constant) or (
        target.value.denominator > _PRINTED and 10**17 % target.value.denominator == 0
    )
    if printed and block.is_probability and not block.inequality and 0 < block.target.rest[0, 0] < NEAR_ONE:
        return np.asarray(np.minimum(LAST_DIGITS, block.target.rest / 10))
    return None


def compromised(backend: Backend, failed: Projection) -> Yielded | None:
    """The statements that clash moved to the nearest values that fit; None if one cannot hold even alone."""
    stated = backend.learning
    if not stated.blocks or impossible_alone(backend, sorted({block.owner for block in stated.blocks})):
        return None
    if any(block.strict for block in stated.blocks):  # it may be enough to let < and > include equality
        closed = stated.having(block.aimed(block.target) for block in stated.blocks)
        if solve_exactly(backend.on(closed)).solution.solved:
            return Yielded(closed, {})
    numbers = {block.number for block in needed_but_lost(failed)}
    found = backend.is_convex and (_among_few(backend, failed, numbers) or _apart(backend, numbers))
    return found or _guarded(backend, numbers)


def _among_few(backend: Backend, failed: Projection, numbers: Collection[int]) -> Yielded | None:
    """If a few statements can give way such that all the others hold, no compromise among all is nearer."""
    stated, few = backend.learning, set[int]()

    def clash(owners: list[int]) -> bool:
        return not solve_exactly(backend.on(failed.backend.learning.only(owners), KL)).solution.solved

    for _ in range(_WIDENINGS):
        more = set(few_that_clash(failed, clash)) - few
        part = stated.only(few := few | more)
        if not (more and len(few) < len(stated.owners) and (found := _guarded(backend.on(part), numbers))):
            break
        learning = stated.swapping(part, found.learning)
        if (failed := solve_exactly(backend.on(learning))).solution.solved:
            return replace(found, learning=learning, projection=failed)
    return None


def _apart(backend: Backend, numbers: Collection[int]) -> Yielded | None:
    """The same holds if groups of statements on different variables give way, each among themselves."""
    learning, misses = backend.learning, dict[Block, Array]()
    if len(groups := [group for group in learning.groups() if len(group) > 1]) < 2:
        return None
    for part in map(backend.learning.only, groups):
        if not solve_exactly((own := backend.on(part)).on(part, KL)).solution.solved:
            if not (found := _guarded(own, numbers)):
                return None
            learning, misses = learning.swapping(part, found.learning), misses | found.misses
    whole = solve_exactly(backend.on(learning)) if misses else None
    misses = {block: misses[block] for block in backend.learning.blocks if block in misses}
    return Yielded(learning, misses, projection=whole) if whole and whole.solution.solved else None


def _guarded(backend: Backend, numbers: Collection[int]) -> Yielded | None:
    """The nearest values that keep every antecedent possible. The blocks with these `numbers` are known to lose it."""
    backend, stated = backend.listed() or backend, backend.learning
    guarded = [block for block in stated.blocks if block.number in numbers]
    while True:
        found = _least_squares(backend.on(stated.having((*stated.blocks, *_guards(backend, guarded)))))
        if not (more := [block for block in (found.vanishing if found else ()) if block not in guarded]):
            return found and replace(
                found, learning=stated.having(found.learning.blocks[: len(stated.blocks)])
            )
        guarded += more


def _guards(backend: Backend, blocks: list[Block]) -> list[Block]:
    """Bounds that keep each of these blocks' antecedents half as probable as the other statements leave it.

    Without them, making an antecedent ever less probable would be the nearest way out.
    """
    learning, blocks = backend.learning, [block for block in blocks if block.given != ALWAYS]

    def bound(block: Block, value: float) -> Scalar:
        term = Term("Q", block.given, ALWAYS, learning.statements[block.owner].span, block.condition, "")
        return scalar_at(_GUARD, term, ">=", value, learning.values.scope)

    if not (idle := [bound(block, 0) for block in blocks]):
        return []
    others = backend.on(
        learning.having([*(b for b in learning.blocks if b not in blocks), *idle]), KL
    ).solve()
    left = [float(others.totals(each)[0][0, 0]) if others.solution.solved else 0 for each in idle]
    return [
        bound(b, (own or float(backend.before(b)[1].sum())) / 2) for b, own in zip(blocks, left, strict=True)
    ]


def _least_squares(backend: Backend) -> Yielded | None:
    """A rough run with every statement soft shows which clash. Only those are soft in the run that counts."""
    learning, quantities = backend.learning, Quantities(backend, 1)
    metric = learning.by_row(1 - 1 / b.width if isinstance(b, Shares) else 1.0 for b in learning.blocks)[
        :, None
    ]
    metric = np.where(quantities.is_probability, metric, (2 * quantities.spread(quantities.start)) ** -2)
    metric = np.where((metric > 0) & (metric < np.inf), metric, 1)
    owners, missed = (
        learning.by_row(block.owner for block in learning.blocks),
        np.zeros(metric.shape, dtype=bool),
    )
    soft: set[int] = set()
    unguarded = None  # if the rough run loses an antecedent, that is enough to call for its guard
    while True:  # a small clash shows only once the large ones are out of the way
        rest, rows = learning.only(set(learning.owners) - soft), ~np.isin(owners, list(soft))
        stated = [block for block in rest.blocks if block.owner != _GUARD]
        if not stated or (soft and solve_exactly(backend.on(rest, KL)).solution.solved):
            break
        if not (rough := least_misses(backend.on(rest), stated, metric[rows], _ROUGHLY)):
            return unguarded
        if (
            not soft
            and _GUARD not in learning.owners
            and (first := _yielded(learning, stated, rough)).vanishing
        ):
            unguarded = first
        sizes = np.abs(rough.misses) * metric[rows] ** 0.5 * (owners[rows, None] != _GUARD)
        steady = (np.abs(rough.last_move) < _STEADY * np.abs(rough.misses)) & (sizes > _ROUGHLY * sizes.max())
        missed[rows] = steady | (sizes >= _CLASHING * sizes.max())
        soft |= set(owners[missed[:, 0]].tolist()) - {_GUARD}
    metric = np.where(quantities.certain & ~missed, _FIRM, metric)
    while True:  # one that is to miss by very little shows only by how hard it must pull to hold
        blocks = [block for block in learning.blocks if block.owner in soft]
        if not (found := least_misses(backend, blocks, metric, ROUNDING)):
            return unguarded
        pulling = found.pulls > _PULLING * np.abs(found.misses).max()
        if not (more := set(owners[pulling[:, 0]].tolist()) - soft - {_GUARD}):
            return _fitting(backend, blocks, found)
        soft |= more


def _fitting(backend: Backend, soft: Collection[Block], found: Reached) -> Yielded:
    yielded = _yielded(backend.learning, soft, found)
    if yielded.vanishing:
        return yielded
    if not (trial := solve_exactly(backend.on(yielded.learning, KL))).solution.solved:
        return _yielded(backend.learning, soft, found.eased())
    is_answer = is_kl(backend.divergence) and _GUARD not in backend.learning.owners
    return replace(yielded, projection=trial) if is_answer else yielded


def _yielded(learning: Learning, soft: Collection[Block], found: Reached) -> Yielded:
    own, position = found.quantities, found.quantities.unmet(found.place.position)
    # What is left of a zero or a one is the slow end of the steps, and not a compromise.
    reached = position.unless(own.certain & (np.abs(found.misses) < ROUNDING), own.target)
    # So is what keeps a probability from 0 or 1. Its few digits would not agree with those of the others.
    edge = Position(1.0 * (reached.value > 0.5), 1.0 * (reached.value <= 0.5))
    near = np.minimum(reached.value, reached.rest) < ROUNDING * np.abs(found.misses)
    reached = reached.unless(own.is_probability & near, edge)
    moved = np.abs(found.misses) > AIM * own.spread(reached)
    vanishing = found.vanished & ~own.certain
    pairs = list(zip(learning.blocks, learning.spans, strict=True))
    return Yielded(
        # The exact ones move too, in their last digits, so that all agree with one distribution.
        learning.having(block.aimed(reached.at(span)) for block, span in pairs),
        {block: found.misses[span, 0] for block, span in pairs if block in soft and moved[span].any()},
        [block for block, span in pairs if block.owner != _GUARD and vanishing[span].any()],
    )
