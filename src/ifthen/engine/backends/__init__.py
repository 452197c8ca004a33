"""The one place where a back end is chosen, by its estimated cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.settings import Settings
from ifthen.compiler.stage import Stage
from ifthen.engine.backends.base import Backend
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.backends.packed import OnPacked
from ifthen.engine.backends.tree import OnTree
from ifthen.engine.learning import Learning
from ifthen.errors import InputError
from ifthen.priors.network import Network
from ifthen.priors.rows import Rows
from ifthen.solvers.divergences import Divergence
from ifthen.worlds.beliefs import Beliefs, Worlds
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import Feature, Value

_FEW_WORLDS = 16  # that are listed in less time than a junction tree takes to plan
_MANY_LEVELS = 500  # of one distribution; the tree gives each a row over all of them
_WORTH_MERGING = 4  # worlds to a cell, where the cells are packed
_ONE_UPDATE = 10**5  # what an update alone costs before any work, in cells times the square of the rows


@dataclass(frozen=True, eq=False)
class WeightBounds:
    """The least and greatest mass of each row of a table. Rows alike in `features` and `kinds` may be merged."""

    least: Array
    most: Array
    features: Sequence[Feature]
    kinds: Array | None
    text: str


def weight_bounds(prior: object, settings: Settings, earlier: Sequence[Stage]) -> WeightBounds | None:
    """The bounds are on each row's weight against the prior's, whatever stages came `earlier`."""
    factors, final = settings.weight_bounds, settings.final_weight_bounds
    if not (factors or final):
        return None
    if not isinstance(prior, Rows):
        raise InputError("Only a table of rows has weights to keep within bounds.")
    own, texts = prior.probabilities, []
    least, most = np.zeros(len(own)), np.where(own > 0, 2.0, 0)
    for ends, unit, name in (
        (factors, own, "its own"),
        (final, (own > 0) / np.count_nonzero(own), "the mean weight"),
    ):
        if ends:
            least, most = np.maximum(least, ends[0] * unit), np.minimum(most, min(ends[1], 1e300) * unit)
            texts.append(f"[{ends[0]:.12g}, {ends[1]:.12g}] times {name}")
    if (least > most).any() or not least.sum() <= 1 <= most.sum():
        raise InputError(f"No weights lie within {' and '.join(texts)}.", hint="Widen one of the two bounds.")
    features = [feature for stage in earlier for feature in stage.features]
    return WeightBounds(least, most, features, own if final else None, " and ".join(texts))


def choose(
    beliefs: Beliefs, learning: Learning, divergence: Divergence, bounds: WeightBounds | None = None
) -> Backend:
    """The tree where the answer factors and listing the worlds would cost more, and otherwise the cells."""
    if (
        isinstance(beliefs, Network)
        and OnTree.suits(learning, divergence)
        and not _is_listed_cheaply(beliefs, learning)
    ):
        return OnTree(learning, divergence, beliefs, choose).filled()
    features = [*learning.features, *(bounds.features if bounds else ())]
    worlds = beliefs.worlds(features)
    size = math.prod(worlds.shape)
    packs = not bounds and OnPacked.suits(learning, divergence, size)
    if packs:
        patterns = 2 ** min(len(worlds.columns), len(learning.blocks))  # a guess
        cells = Cells(worlds, features, defer=size <= min(_WORTH_MERGING * patterns, limits.CELLS))
    elif bounds and bounds.kinds is not None:
        cells = Cells(Worlds({**worlds.columns, "": bounds.kinds}, worlds.shape), [*features, Value("", ())])
    else:
        cells = Cells(worlds, features)
    prior = cells.totals(beliefs.masses(worlds)[..., None])
    # No mass exceeds 1, so a cap of 2 changes nothing, and keeps the arithmetic finite.
    ends = None
    if bounds:
        ends = (
            cells.totals(bounds.least[:, None]),
            np.minimum(cells.totals(bounds.most[:, None]), 2),
        )
    return (OnPacked if packs else OnCells)(
        learning, divergence, cells, prior, ends, beliefs, worlds, bounds.text if bounds else ""
    ).filled()


def is_worth_batching(cells: int, stages: Sequence[Stage], has_tree: bool) -> bool:
    """Whether a point of a batch on so many cells costs less than an update of its own."""
    rows = max((stage.size for stage in stages), default=0)
    if has_tree or any(statement.margins for stage in stages for statement in stage.statements):
        return cells * (rows + 2) ** 2 <= 3 * _ONE_UPDATE
    return True


def is_better_alone(cells: int, rows: int) -> bool:
    """Whether the members of a batch should take turns, so that BLAS can work on each."""
    return cells * (rows + 2) ** 2 > 2 * _ONE_UPDATE


def _is_listed_cheaply(network: Network, learning: Learning) -> bool:
    if (
        len(network.variables) <= 4
        and math.prod(len(v.states) for v in network.variables.values()) <= _FEW_WORLDS
    ):
        return True
    return any(block.count > _MANY_LEVELS for block in learning.blocks)
