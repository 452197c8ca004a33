"""What became of each statement: what it was taken to mean, and where its quantities ended."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Statement
from ifthen.compiler.scope import Scope
from ifthen.compiler.stage import StageValues
from ifthen.engine.backends import choose
from ifthen.engine.blocks import Block, located
from ifthen.engine.learning import Learning
from ifthen.engine.revision import Learned, Reached, Revision
from ifthen.engine.trust import odds
from ifthen.solvers.divergences import KL
from ifthen.tolerances import TOLERANCE
from ifthen.worlds.beliefs import Beliefs, Worlds

_LISTED_LEVELS = 32  # of one distribution; of a longer one, those that are furthest from their targets


def learned(
    position: int, numbers: StageValues, start: Beliefs, outcome: Revision, last: Revision
) -> list[Learned]:
    """For the stage at a `position` from 1, which went from `start` to `outcome`. The `last` stage ends the model."""
    learning = Learning.of(numbers)
    weights = {owner: float(weight[0]) for owner, weight in odds(learning).items()} | dict(outcome.weights)
    learning = learning.bare(*learning.blocks)
    if any(getattr(block, "shares", ()) is None for block in learning.blocks):
        learning = choose(start, learning, KL).learning
    own = _values(learning, outcome)
    final = own if last is outcome else _values(learning, Revision(last.beliefs, 0, 0, ()))
    reached: list[list[Reached]] = [[] for _ in learning.statements]
    for block, values, finals in zip(learning.blocks, own, final, strict=True):
        origin, targets = block.origin(numbers.scope), block.target.value[:, 0]
        furthest = np.argsort(-np.maximum(np.abs(values - targets), np.abs(finals - targets)), kind="stable")
        for row in np.sort(furthest[:_LISTED_LEVELS]).tolist():
            if not math.isnan(values[row]):
                ends = (origin + float(each[row]) for each in (targets, values, finals))
                reached[block.owner].append(
                    Reached(quantity_text(learning, block, row), block.relation, *ends)
                )
    return [
        Learned(
            position,
            own.span.text,
            _meaning(own, numbers.scope),
            pull,
            tuple(ends),
            weights.get(index, math.inf),
        )
        for index, (own, pull, ends) in enumerate(
            zip(learning.statements, outcome.pulls, reached, strict=True)
        )
    ]


def quantity_text(learning: Learning, block: Block, row: int) -> str:
    if term := block.quantity(row):
        return str(term)
    return f"the {'room' if block.inequality else 'gap'} in {learning.statements[block.owner].span.text}"


def _values(learning: Learning, outcome: Revision) -> list[Array]:
    """Each block's values in the outcome's beliefs; NaN for a condition that they rule out."""
    if not learning.blocks:
        return []
    known = outcome.projection
    read: Callable[[Block], Array]
    if known and known.backend.learning.size == learning.size:
        backend, read = known.backend, partial(known.backend.masses, known.solution)
    else:
        read = (backend := choose(outcome.beliefs, learning, KL)).starting
    pairs = zip(learning.blocks, backend.learning.blocks, strict=True)
    return [_value(block, backend.places(own), read(own)) for block, own in pairs]


def _value(block: Block, places: Worlds, masses: Array) -> Array:
    value = located(*block.totals(places, masses), block.is_probability)[0].value[:, 0]
    if block.is_probability:
        return value
    terms = block.rows(places)[0] * masses  # a mean of 0 has no digits of its own to tell rounding by
    return np.asarray(value * (abs(terms.sum()) > TOLERANCE * np.abs(terms).sum()))


def _meaning(statement: Statement, scope: Scope) -> str:
    pieces = (
        piece if isinstance(piece, str) else f"{scope.evaluate(piece)[0]:.6g}" for piece in statement.meaning
    )
    return "".join(pieces)
