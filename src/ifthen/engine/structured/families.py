"""The distributions that a search ranges over: new tables for a network, or new masses for cells."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.written import show_states
from ifthen.engine.structured.translation import Mixture, Translation, evaluated
from ifthen.inference.elimination import ancestors
from ifthen.inference.factors import spread
from ifthen.priors.network import Network
from ifthen.solvers.divergences import Divergence, is_kl
from ifthen.solvers.structured.listed import Listed
from ifthen.solvers.structured.space import Rows, Space
from ifthen.solvers.structured.summed import PASS_ENTRIES, Local, Summed
from ifthen.worlds.beliefs import Beliefs, Grid, Worlds
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import leaves

LISTED_WORLDS = 2**16
LISTED_WORK = 2**25  # worlds times table entries
SEARCHED_CELLS = 2**16
_QUICKER_LISTED = 2**20  # worlds times table entries, past which KL is quicker by elimination


class Family(ABC):
    space: Space

    @abstractmethod
    def beliefs(self, tables: Array) -> Beliefs: ...

    @abstractmethod
    def divergence(self, tables: Array, masses: Array) -> float:
        """From the beliefs before the stage's likelihoods."""

    @abstractmethod
    def probabilities(self, tables: Array, masses: Array) -> Iterator[tuple[str, float, float]]:
        """Events in the user's names, simplest first, each with its probability before and after."""


class _Listing(Family):
    space: Listed

    def _list(
        self,
        tables: tuple[Array, Rows, Array],
        entries: Array,
        worlds: Worlds,
        translation: Translation,
        divergence: Divergence,
    ) -> None:
        mixtures = list(translation.mixtures)
        values = evaluated(mixtures + translation.likelihoods(), worlds.columns, worlds.shape)
        values = values.reshape(len(values), len(entries))
        self.before = reference = tables[0][entries].prod(axis=1)
        for likelihood in values[len(mixtures) :]:
            reference = reference * likelihood
            reference = reference / (reference.sum() or 1)
        functions = values[: len(mixtures)]
        self.space = Listed(*tables, entries, reference, functions, translation.conditions, divergence)

    def divergence(self, tables: Array, masses: Array) -> float:
        return self.space.divergence.between(self.before, tables[self.space.entries].prod(axis=1))


class Reweighted(_Listing):
    """Any masses for the cells, as the one row of a single table."""

    def __init__(self, beliefs: Beliefs, translation: Translation, divergence: Divergence) -> None:
        self.start, self.worlds = beliefs, beliefs.worlds(translation.features)
        self.cells = Cells(self.worlds, translation.features)
        count = self.cells.count
        hint = "Learn the statements that are not convex in a stage of their own, with `then learn`."
        limits.require(count, SEARCHED_CELLS, "cells for statements that are not convex", hint)
        prior, zeros = self.cells.totals(beliefs.masses(self.worlds)[..., None])[:, 0], np.zeros(count, int)
        self._list(
            (prior, Rows(zeros), zeros), np.arange(count)[:, None], self.cells.worlds, translation, divergence
        )
        self.terms = translation.terms

    def beliefs(self, tables: Array) -> Beliefs:
        ratio = np.where(self.before > 0, tables / self.before, 1)
        return self.start.reweighted(self.worlds, ratio[self.cells.index])

    def probabilities(self, tables: Array, masses: Array) -> Iterator[tuple[str, float, float]]:
        for term in sorted(self.terms, key=lambda term: len(str(term))):
            top, bottom = map(self.cells.values, term.features)
            yield str(term), self.before @ top / (self.before @ bottom), tables @ top / (tables @ bottom)


class Retabled(Family):
    """New tables for the variables that are spoken of and their ancestors.

    The others keep theirs: under any f-divergence, changing them could only add to it.
    """

    def __init__(self, network: Network, translation: Translation) -> None:
        self.network, self.names = network, _changeable(network, translation)
        tables = [network.tables[name] for name in self.names]
        self.starts = np.cumsum([0, *(table.size for table in tables)])
        owners = np.arange(len(tables)).repeat(np.diff(self.starts))
        places = np.arange(len(owners))
        widths = np.array([table.shape[-1] for table in tables], dtype=int)[owners]
        rows = Rows(places - (places - self.starts[owners]) % widths)
        self.flat = np.concatenate([np.empty(0), *tables], axis=None), rows, owners

    def split(self, flat: Array) -> dict[str, Array]:
        return {
            name: flat[start:end].reshape(self.network.tables[name].shape)
            for name, start, end in zip(self.names, self.starts, self.starts[1:], strict=False)
        }

    def beliefs(self, tables: Array) -> Network:
        return Network(
            self.network.variables, self.network.parents, {**self.network.tables, **self.split(tables)}
        )

    def probabilities(self, tables: Array, masses: Array) -> Iterator[tuple[str, float, float]]:
        network, tables_after, masses_after = self.network, self.split(tables), self.split(masses)
        for name in sorted(self.names, key=lambda name: len(network.parents[name])):
            variable, parents = network.variables[name], [network.variables[p] for p in network.parents[name]]
            states = range(len(variable.states)) if variable.true_state is None else [variable.true_state]
            for row in map(tuple, np.argwhere(masses_after[name].any(axis=-1)).tolist()):
                given = f" | {show_states(parents, row)}" if parents else ""
                for state in states:
                    before, after = network.tables[name][row][state], tables_after[name][row][state]
                    yield f"Q({show_states([variable], [state])}{given})", before, after


class ListedTables(Retabled, _Listing):
    def __init__(self, network: Network, translation: Translation, divergence: Divergence) -> None:
        super().__init__(network, translation)
        shape = tuple(len(network.variables[name].states) for name in self.names)
        worlds = math.prod(shape)
        what = f"combinations of the {len(shape)} variables that `keep structure` may change"
        hint = "These are the variables spoken of and their ancestors. The divergence kl has no such limit."
        limits.require(worlds, min(LISTED_WORLDS, LISTED_WORK // max(self.starts[-1], 1)), what, hint)
        columns = dict(zip(self.names, np.indices(shape).reshape(len(shape), worlds), strict=True))
        entries = np.empty((worlds, len(shape)), dtype=np.intp)
        for position, (name, places) in enumerate(self.split(np.arange(self.starts[-1])).items()):
            entries[:, position] = places[tuple(columns[member] for member in (*network.parents[name], name))]
        self._list(self.flat, entries, Worlds(columns, (worlds,)), translation, divergence)


class SummedTables(Retabled):
    """`free` is the network's update under KL if its graph need not be kept."""

    def __init__(self, network: Network, translation: Translation, free: Network) -> None:
        super().__init__(network, translation)
        moved = free.divergence_from(network)
        likelihoods = [self._local(mixture) for mixture in translation.likelihoods()]
        for scope, table in likelihoods:
            masses = free.masses(_grid(network, map(str, scope)))
            moved -= float(masses[masses > 0] @ np.log(table[masses > 0]))
        spread_out = (spread(grid, ratio) for grid, ratio in free.weights)
        self.space = Summed(
            *self.flat,
            [((*network.parents[name], name), network.tables[name]) for name in self.names],
            [self._local(mixture) for mixture in translation.mixtures],
            likelihoods,
            [(tuple(grid.places), ratio / ratio.max()) for grid, ratio in spread_out],
            moved,
            translation.conditions,
        )

    def _local(self, mixture: Mixture) -> Local:
        scope = (
            sorted({leaf.variable for feature, _ in mixture for leaf in leaves(feature)}) or self.names[:1]
        )
        grid = _grid(self.network, scope)
        return tuple(scope), evaluated([mixture], grid.columns, grid.shape)[0]

    def divergence(self, tables: Array, masses: Array) -> float:
        return _kl(self.space.prior, tables, masses)


def is_better_summed(network: Network, translation: Translation, divergence: Divergence) -> bool:
    tables = [network.tables[name] for name in _changeable(network, translation)]
    work = math.prod(table.shape[-1] for table in tables) * sum(table.size for table in tables)
    return is_kl(divergence) and work > _QUICKER_LISTED


def between(prior: Network, posterior: Network, divergence: Divergence) -> float:
    """The divergence between two networks with one graph and no weights."""
    changed = [
        name for name, table in prior.tables.items() if not np.array_equal(table, posterior.tables[name])
    ]
    if is_kl(divergence):
        grids = {name: _grid(prior, (*prior.parents[name], name)) for name in changed}
        return sum(
            (_kl(prior.tables[n], posterior.tables[n], posterior.masses(grids[n])) for n in changed), 0.0
        )
    grid = _grid(prior, ancestors(prior.parents, changed))
    return divergence.between(prior.masses(grid).ravel(), posterior.masses(grid).ravel()) if changed else 0.0


def _kl(before: Array, after: Array, masses: Array) -> float:
    used = masses > 0
    return max(0.0, float(masses[used] @ np.log(after[used] / before[used])))


def _changeable(network: Network, translation: Translation) -> list[str]:
    spoken = {leaf.variable for feature in translation.features for leaf in leaves(feature)}
    above = ancestors(network.parents, spoken)
    return [name for name in network.variables if name in above]


def _grid(network: Network, names: Iterable[str]) -> Grid:
    """Every combination of the variables' states, with the axes in this order."""
    states = {name: np.arange(len(network.variables[name].states)) for name in names}
    shape = tuple(map(len, states.values()))
    what = f"combinations of {len(shape)} variables that `keep structure` must take together"
    limits.require(math.prod(shape), PASS_ENTRIES, what)
    return Grid(dict(zip(states, np.ix_(*states.values()), strict=True)), shape, states)
