"""The one place where a back end is chosen, by its estimated cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.settings import Settings
from ifthen.compiler.stage import Stage
from ifthen.engine.backends.base import Backend
from ifthen.engine.backends.cells import NO_CAP, OnCells
from ifthen.engine.backends.packed import OnPacked
from ifthen.engine.backends.tree import OnTree
from ifthen.engine.learning import Learning
from ifthen.errors import InputError
from ifthen.priors.network import Network
from ifthen.priors.rows import Rows
from ifthen.solvers.divergences import Divergence
from ifthen.worlds.beliefs import Beliefs, Grid, Worlds
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import Feature, Value, leaves

_LARGE_GRID = 2**22  # whose cells take seconds to list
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


class _Listed(NamedTuple):
    """The cells that some features tell apart in some beliefs, and their masses."""

    beliefs: Beliefs
    features: list[Feature]
    packs: bool
    worlds: Worlds
    cells: Cells
    prior: Array


# A model that is solved again, at other parameters, keeps its cells for as long as it lives.
_LAST_LISTED: WeakKeyDictionary[Stage, _Listed] = WeakKeyDictionary()


def weight_bounds(prior: object, settings: Settings, earlier: Sequence[Stage]) -> WeightBounds | None:
    """The bounds are on each row's weight against the prior's, whatever stages came `earlier`."""
    factors, final = settings.weight_bounds, settings.final_weight_bounds
    if not (factors or final):
        return None
    if not isinstance(prior, Rows):
        raise InputError("Only a table of rows has weights to keep within bounds.")
    own, texts = prior.probabilities, []
    least, most = np.zeros(len(own)), np.where(own > 0, NO_CAP, 0)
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
    if bounds:
        return _bounded(beliefs, learning, divergence, bounds).filled()
    stage, packs = learning.values.stage, OnPacked.suits(learning, divergence)
    last = _LAST_LISTED.get(stage)
    if not (last and last.beliefs is beliefs and last.packs == packs and last.features == learning.features):
        last = _LAST_LISTED[stage] = _listed(beliefs, learning, packs)
    kind = OnPacked if packs else OnCells
    return kind(learning, divergence, last.cells, last.prior, None, beliefs, last.worlds).filled()


def _listed(beliefs: Beliefs, learning: Learning, packs: bool) -> _Listed:
    worlds = beliefs.worlds(learning.features)
    if isinstance(worlds, Grid) and math.prod(worlds.shape) > _LARGE_GRID:
        _refuse_early(beliefs, learning)
    patterns = 2 ** min(len(worlds.columns), len(learning.blocks))  # a guess
    defer = packs and math.prod(worlds.shape) <= _WORTH_MERGING * patterns
    cells = Cells(worlds, learning.features, defer and OnPacked.takes(learning, math.prod(worlds.shape)))
    prior = cells.totals(beliefs.masses(worlds)[..., None])
    return _Listed(beliefs, learning.features, packs, worlds, cells, prior)


def _refuse_early(beliefs: Beliefs, learning: Learning) -> None:
    """Features of one variable each tell all their combinations apart, so their count is known without listing."""
    least = math.prod(beliefs.worlds(f for f in learning.features if len(list(leaves(f))) == 1).shape)
    limits.require(least, limits.CELLS, "cells that the statements tell apart")
    scalars = sum(block.count == 1 for block in learning.blocks)
    limits.require(least * scalars, limits.COEFFICIENTS, "cells times constraints")


def _bounded(beliefs: Beliefs, learning: Learning, divergence: Divergence, bounds: WeightBounds) -> OnCells:
    features = [*learning.features, *bounds.features]
    worlds = beliefs.worlds(features)
    if bounds.kinds is None:
        cells = Cells(worlds, features)
    else:
        cells = Cells(Worlds({**worlds.columns, "": bounds.kinds}, worlds.shape), [*features, Value("", ())])
    prior, least, most = (
        cells.totals(m[:, None]) for m in (beliefs.masses(worlds), bounds.least, bounds.most)
    )
    return OnCells(
        learning, divergence, cells, prior, (least, np.minimum(most, NO_CAP)), beliefs, worlds, bounds.text
    )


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
