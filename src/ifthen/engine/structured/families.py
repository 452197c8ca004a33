"""The distributions that a search ranges over: new tables for a network, or new masses for cells."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.written import show_states
from ifthen.engine.structured.graphs import averaged, free_first, full_grid, unchanged_conditionals
from ifthen.engine.structured.translation import Mixture, Translation, evaluated, variables_of
from ifthen.inference.chain import CellChain
from ifthen.inference.elimination import ancestors
from ifthen.inference.factors import spread
from ifthen.priors.network import Network
from ifthen.solvers.divergences import Divergence, is_kl
from ifthen.solvers.structured.listed import ListedSpace
from ifthen.solvers.structured.space import SearchSpace, TableRows
from ifthen.solvers.structured.summed import Local, SummedSpace
from ifthen.worlds.beliefs import Beliefs, Grid, Worlds
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import Feature

LISTED_WORLDS = 2**16
LISTED_WORK = 2**25  # worlds times table entries
JACOBIAN_ENTRIES = 2**25  # moments times the cells of the tables and statements
_QUICKER_LISTED = 2**20  # worlds times table entries, past which KL is quicker along a junction tree
_UNMOVED = 1e-13  # the rounding of an entry that went through its logarithm and a rescaling


@dataclass(frozen=True, eq=False)
class Family(ABC):
    translation: Translation

    @property
    @abstractmethod
    def space(self) -> SearchSpace: ...

    @abstractmethod
    def beliefs(self, tables: Array) -> Beliefs: ...

    @abstractmethod
    def tables_of(self, beliefs: Beliefs) -> Array:
        """The entries that give a member of the family."""

    @abstractmethod
    def probabilities(self, tables: Array, masses: Array) -> Iterator[tuple[str, float, float]]:
        """Events in the user's names, simplest first, each with its probability before and after."""

    def divergence(self, tables: Array, masses: Array) -> float:
        """From the beliefs before the stage's likelihoods. `masses` are those of the entries."""
        space = self.space
        if isinstance(space, ListedSpace):
            return space.divergence.between(space.joint(space.prior), space.joint(tables))
        return _kl(space.prior, tables, masses)

    def _listed(
        self,
        flat: tuple[Array, TableRows, Array],
        entries: Array,
        fixed: Array,
        implied: Array,
        values: Array,
    ) -> ListedSpace:
        """`values` has the moments' functions and then the likelihoods: (functions, worlds)."""
        translation, reference = self.translation, flat[0][entries].prod(axis=1) * fixed
        functions, likelihoods = np.split(values, [len(translation.mixtures)])
        for likelihood in likelihoods:
            reference = reference * likelihood
            reference = reference / (reference.sum() or 1)
        divergence = translation.request.divergence
        return ListedSpace(
            *flat, entries, fixed, implied, reference, functions, translation.constraints, divergence
        )

    @property
    def _functions(self) -> list[Mixture]:
        return [*self.translation.mixtures, *self.translation.likelihoods]


class Reweighted(Family):
    """Any masses for the cells, as the one row of a single table."""

    @cached_property
    def worlds(self) -> Worlds:
        return self.translation.request.beliefs.worlds(self.translation.features)

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.worlds, self.translation.features)

    @cached_property
    def space(self) -> ListedSpace:
        cells, count = self.cells, self.cells.count
        prior = self.tables_of(self.translation.request.beliefs)
        values = evaluated(self._functions, cells.worlds.columns, (count,))
        flat = prior, TableRows(zeros := np.zeros(count, int)), zeros
        return self._listed(flat, np.arange(count)[:, None], np.ones(count), np.empty((0, count)), values)

    def tables_of(self, beliefs: Beliefs) -> Array:
        return self.cells.totals(beliefs.masses(self.worlds)[..., None])[:, 0]

    def beliefs(self, tables: Array) -> Beliefs:
        ratio = np.where(self.space.prior > 0, tables / self.space.prior, 1)
        return self.translation.request.beliefs.reweighted(self.worlds, self.cells.spread(ratio))

    def probabilities(self, tables: Array, masses: Array) -> Iterator[tuple[str, float, float]]:
        before = self.space.prior
        for term in sorted(self.translation.terms, key=lambda term: len(str(term))):
            top, bottom = map(self.cells.values, term.features)
            yield str(term), before @ top / (before @ bottom), tables @ top / (tables @ bottom)


class Retabled(Family):
    """New tables for the free variables among those that are spoken of and their ancestors.

    The others keep theirs: under any f-divergence, changing them could only add to it.
    """

    @cached_property
    def network(self) -> Network:
        network = self.translation.request.beliefs
        assert isinstance(network, Network)
        return network

    @cached_property
    def _above(self) -> dict[str, None]:
        return ancestors(self.network.parents, {name for f in self._functions for name in variables_of(f)})

    @cached_property
    def names(self) -> list[str]:
        free = self.translation.request.free_tables
        return [
            name for name in self.network.variables if name in self._above and (free is None or name in free)
        ]

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *(self.network.tables[name].size for name in self.names)])

    @cached_property
    def _flat(self) -> tuple[Array, TableRows, Array]:
        """The entries of the tables end to end, their rows, and the number of each one's table."""
        tables = [self.network.tables[name] for name in self.names]
        owners = np.arange(len(tables)).repeat(np.diff(self._starts))
        places = np.arange(len(owners))
        widths = np.array([table.shape[-1] for table in tables], dtype=int)[owners]
        rows = TableRows(places - (places - self._starts[owners]) % widths)
        return self.tables_of(self.network), rows, owners

    def split(self, flat: Array) -> dict[str, Array]:
        return {
            name: flat[start:end].reshape(self.network.tables[name].shape)
            for name, start, end in zip(self.names, self._starts, self._starts[1:], strict=False)
        }

    @cached_property
    def space(self) -> SearchSpace:
        network, parents = self.network, self.network.parents
        # Q/P depends on the free tables' families alone, so the other variables are averaged out.
        needed = {member for name in self.names for member in (*parents[name], name)}
        needed.update(*map(variables_of, self.translation.likelihoods))
        worlds, entries = math.prod(len(network.variables[name].states) for name in needed), self._starts[-1]
        if (
            is_kl(self.translation.request.divergence)
            and worlds * int(entries) > _QUICKER_LISTED
            and self.names
        ):
            return self._summed()
        what = f"combinations of the {len(needed)} variables in the tables that may change"
        hint = (
            "These are the tables of the variables spoken of and of their ancestors. Name fewer with "
            "`change only`. The divergence kl has no such limit."
        )
        limits.require(worlds, min(LISTED_WORLDS, LISTED_WORK // max(entries, 1)), what, hint)
        return self._listed_over(full_grid(network, free_first(parents, self.names, needed)))

    def _listed_over(self, grid: Grid) -> ListedSpace:
        network, count = self.network, math.prod(grid.shape)
        entries = np.empty((count, len(self.names)), dtype=np.intp)
        for position, (name, places) in enumerate(self.split(np.arange(self._starts[-1])).items()):
            used = places[tuple(grid.columns[member] for member in (*network.parents[name], name))]
            entries[:, position] = np.broadcast_to(used, grid.shape).ravel()
        fixed, implied = np.ones(count), np.empty((0, count))
        if len(self.names) < len(self._above):
            before, free_part = network.masses(grid), self._flat[0][entries].prod(axis=1)
            fixed = np.where(free_part > 0, before.ravel() / free_part, 0)
            implied = unchanged_conditionals(before, [name not in self.names for name in grid.places])
        return self._listed(self._flat, entries, fixed, implied, averaged(network, self._functions, grid))

    def _summed(self) -> SummedSpace:
        network, translation = self.network, self.translation
        free = translation.request.relaxed.beliefs
        assert isinstance(free, Network)
        features: dict[frozenset[str], list[Feature]] = {}
        for mixture in self._functions:
            features.setdefault(variables_of(mixture), []).extend(feature for feature, _ in mixture)
        grids = [full_grid(network, (*network.parents[name], name)) for name in self.names]
        numbers = {scope: number for number, scope in enumerate(features, len(grids))}
        grids += [
            Grid.of(network.variables, own) if len(scope) > 1 else full_grid(network, scope or self.names[:1])
            for scope, own in features.items()
        ]
        weights = [spread(*weight) if len(weight[0].shape) == 1 else weight for weight in free.weights]
        weights = [(grid, ratio) for grid, ratio in weights if grid.shape]
        cells = sum(math.prod(grid.shape) for grid in grids) + sum(ratio.size for _, ratio in weights)
        what = "table entries times probabilities in the statements, for `keep structure`"
        hint = "Learn fewer statements at once, or name fewer tables with `change only`."
        limits.require(cells * len(translation.mixtures), JACOBIAN_ENTRIES, what, hint)

        def local(mixture: Mixture) -> Local:
            grid = grids[number := numbers[variables_of(mixture)]]
            return number, evaluated([mixture], grid.columns, grid.shape).ravel()

        likelihoods, least = list(map(local, translation.likelihoods)), free.divergence_from(network)
        for number, values in likelihoods:
            masses = free.masses(grids[number]).ravel()
            least -= float(masses[masses > 0] @ np.log(values[masses > 0]))
        return SummedSpace(
            *self._flat,
            CellChain.of(network.factors, grids + [grid for grid, _ in weights]),
            list(map(local, translation.mixtures)),
            likelihoods,
            [(number, ratio.ravel() / ratio.max()) for number, (_, ratio) in enumerate(weights, len(grids))],
            least,
            translation.constraints,
        )

    def tables_of(self, beliefs: Beliefs) -> Array:
        assert isinstance(beliefs, Network)
        return np.concatenate([np.empty(0), *(beliefs.tables[name] for name in self.names)], axis=None)

    def beliefs(self, tables: Array) -> Network:
        # A row that moved by rounding alone keeps its bits, so that a saved file shows no change there.
        prior, rows, _ = self._flat
        moved = rows.total(np.abs(tables - prior) > _UNMOVED * prior)
        changed = {
            name: table
            for name, table in self.split(np.where(moved, tables, prior)).items()
            if not np.array_equal(table, self.network.tables[name])
        }
        return replace(self.network, tables={**self.network.tables, **changed})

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


def between(prior: Network, posterior: Network, divergence: Divergence) -> float:
    """The divergence between two networks with one graph and no weights."""
    families = {
        name: (*prior.parents[name], name)
        for name, table in prior.tables.items()
        if not np.array_equal(table, posterior.tables[name])
    }
    if is_kl(divergence) or not families:
        return math.fsum(
            _kl(prior.tables[name], posterior.tables[name], posterior.masses(full_grid(prior, family)))
            for name, family in families.items()
        )
    grid = full_grid(prior, [member for family in families.values() for member in family])
    return divergence.between(prior.masses(grid).ravel(), posterior.masses(grid).ravel())


def _kl(before: Array, after: Array, masses: Array) -> float:
    """The sum over table entries of their worlds' probability times log(after / before)."""
    used = masses > 0
    return max(0.0, float(masses[used] @ np.log(after[used] / before[used])))
