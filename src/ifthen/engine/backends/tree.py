"""A network under KL divergence, with one small weight for each statement in place of cells.

Under any divergence, certainties and likelihoods alone are Bayes' rule, and so take this way too.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from ifthen.arithmetic import Array
from ifthen.engine.backends.base import Backend, Item, Projection, Relaxation
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.blocks import Position, Shares
from ifthen.engine.learning import Learning
from ifthen.errors import LimitError
from ifthen.inference.factors import Weight, whole
from ifthen.priors.network import Network
from ifthen.solvers import newton
from ifthen.solvers.check import checked
from ifthen.solvers.divergences import Divergence, is_kl
from ifthen.solvers.dual import Ridge, Solution
from ifthen.solvers.duals.chain import Row
from ifthen.solvers.duals.tree import TreeDual
from ifthen.status import Status
from ifthen.worlds.beliefs import Beliefs, Grid
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import Feature, leaves

FEW_CELLS = 2**14  # on which a hard problem is solved instead
_SOFT_ITERATIONS = 500


@lru_cache(maxsize=4096)
def _states_of(name: str, count: int) -> Grid:
    return whole({name: count})


@dataclass(frozen=True, eq=False)
class OnTree(Backend):
    network: Network
    choose: Callable[[Beliefs, Learning, Divergence], Backend] = field(repr=False)

    @staticmethod
    def suits(learning: Learning, divergence: Divergence) -> bool:
        """Whether the answer factors. A certainty that is only partly trusted is none."""
        return is_kl(divergence) or all(
            not (isinstance(block, Shares) or learning.statements[block.owner].trust) and block.certain[0]
            for block in learning.blocks
        )

    @cached_property
    def _grids(self) -> dict[Item, Grid]:
        """Items that read the same variables share a grid."""
        scopes: dict[Item, frozenset[str]] = {}
        shared: dict[frozenset[str], list[Feature]] = {}
        for item in self.learning.items:
            features = item.features
            scopes[item] = scope = frozenset(
                [leaf.variable for feature in features for leaf in leaves(feature)]
            )
            shared.setdefault(scope, []).extend(features)
        grids, variables = {}, self.network.variables
        for scope, features in shared.items():
            if len(scope) == 1:
                (name,) = scope
                grids[scope] = _states_of(name, len(variables[name].states))
            else:
                grids[scope] = Grid.of({name: variables[name] for name in sorted(scope)}, features)
        return {item: grids[scope] for item, scope in scopes.items()}

    def places(self, item: Item) -> Grid:
        return self._grids[item]

    @cached_property
    def _starting(self) -> dict[Grid, Array]:
        return self._masses_in(
            self.network.times([(g, np.ones(g.shape)) for g in dict.fromkeys(self._grids.values())])
        )

    def _masses_in(self, network: Network) -> dict[Grid, Array]:
        first = len(self.network.weights)
        pairs = zip(network.weights[first:], network.weight_masses(first), strict=True)
        return {grid: masses.reshape(-1, 1) for (grid, _), masses in pairs}

    def starting(self, item: Item) -> Array:
        return self._starting[self._grids[item]]

    def masses(self, solution: Solution, item: Item) -> Array:
        assert solution.network
        if vars(self).get("_read") is not solution:
            vars(self).update(_read=solution, _masses=self._masses_in(solution.network))
        masses: Array = vars(self)["_masses"][self._grids[item]]
        return masses

    @property
    def _likelihoods(self) -> list[Weight]:
        return [
            (grid := self._grids[item], item.on(grid).reshape(grid.shape)) for item in self.learning.evidence
        ]

    def _rows(self, every: bool = False) -> tuple[list[Row], list[int]]:
        """The rows and their indices in the learning; unless `every`, without those that others imply."""
        rows, layout, first = [], [], 0
        for block in self.learning.blocks:
            grid = self._grids[block]
            implied = block.implied() if isinstance(block, Shares) and block.width > 1 and not every else ()
            for index, values in enumerate(block.rows(grid)):
                if index not in implied:
                    rows.append(Row(grid, values.reshape(grid.shape), block.inequality))
                    layout.append(first + index)
            first += block.count
        return rows, layout

    def dual(self) -> TreeDual:
        return TreeDual(self.network.times(self._likelihoods), self._rows()[0])

    def solve(self, careful: bool = True) -> Projection:
        if not self.suits(self.learning, self.divergence):  # certainties that have given way
            return self.on(self.learning).solve(careful)
        rows, layout = self._rows()
        if all(row.is_certain for row in rows):
            return self._conditioned(self.network.times([*self._likelihoods, *(row.mask for row in rows)]))
        return self.projected(TreeDual(self.network.times(self._likelihoods), rows), layout, careful)

    def _conditioned(self, network: Network) -> Projection:
        """Bayes' rule needs no multipliers, and its only check is that something is left."""
        status = np.zeros(1, dtype=np.int8)
        if not network.log_total > -math.inf:
            status[0] = Status.CONFLICT
        none = np.zeros((self.learning.size, 1))
        return Projection(self, Solution(none[:0], none, none.astype(bool), np.zeros(1), status, network))

    def forcing(self, solution: Solution) -> Array:
        found = solution.forcing[:, 0].copy()
        for block, span in zip(self.learning.blocks, self.learning.spans, strict=True):
            grid = self._grids[block]
            for index, values in enumerate(block.rows(grid), span.start):
                if Row(grid, values, block.inequality).is_certain:
                    found[index] |= values[self.starting(block) > 0].any()
        return found

    def on(self, learning: Learning, divergence: Divergence | None = None) -> Backend:
        return self.choose(self.network, learning, divergence or self.divergence)

    def listed(self) -> OnCells | None:
        try:
            worlds = self.network.worlds(self.learning.features)
            if math.prod(worlds.shape) > FEW_CELLS:
                return None
            cells = Cells(worlds, self.learning.features)
            prior = cells.totals(self.network.masses(worlds)[..., None])
        except LimitError:
            return None
        return OnCells(
            self.learning,
            self.divergence,
            cells,
            prior,
            None,
            self.network,
            worlds,
            keeps_dense=True,
            decimals=self.decimals,
        )

    def relaxation(self, support: Projection | None, batch: int) -> Relaxation:
        assert is_kl(self.divergence)
        masks = []
        if support:
            left = support.backend.posterior(support.solution)
            assert isinstance(left, Network)
            masks = [(grid, 1.0 * (ratio > 0)) for grid, ratio in left.weights[len(self.network.weights) :]]
        return _TreeRelaxation(
            self, self.network.times(self._likelihoods + [m for m in masks if not m[1].all()])
        )

    def posterior(self, solution: Solution) -> Network:
        network = solution.network
        assert network
        added = network.weights[len(self.network.weights) :]
        active = [(grid, ratio) for grid, ratio in added if ratio.argmin() != ratio.argmax()]
        return network if len(active) == len(added) else self.network.times(active)

    def distance(self, solution: Solution) -> float:
        assert solution.network
        if is_kl(self.divergence):
            return solution.network.divergence_from(self.network)
        if not self.learning.evidence:
            left = math.exp(solution.network.log_total - self.network.log_total)
            return self.divergence.between(np.array([left, max(1 - left, 0)]), np.array([1.0, 0.0]))
        worlds = self.network.worlds(self.learning.features)
        return self.divergence.between(
            *(each.masses(worlds).ravel() for each in (self.network, solution.network))
        )

    def rules_out(self, solution: Solution) -> Array:
        return np.array(
            [any(((self.masses(solution, i) == 0) & (self.starting(i) > 0)).any() for i in self._grids)]
        )


class _TreeRelaxation(Relaxation):
    """One chain serves every solve, and keeps what it has learned of the rows' correlations."""

    most_pull = 3e3  # its steps are short, so that no weight overflows

    def __init__(self, backend: OnTree, network: Network) -> None:
        self.backend = backend
        self.dual = TreeDual(network, backend._rows(every=True)[0])
        self.state = self.dual.start()

    @cached_property
    def _parts(self) -> tuple[Array, Array, Array]:
        """A and B of each of the chain's terms, and its row's sign."""
        learning = self.backend.learning
        parts = [block.parts(self.backend.places(block)) for block in learning.blocks]
        first, second = (np.concatenate(own, axis=None) for own in zip(*parts, strict=True))
        return first, second, learning.by_row(block.sign for block in learning.blocks)[self.dual.chain.rows]

    def totals(self) -> tuple[Array, Array]:
        chain = self.dual.chain
        first, second = (chain.by_row(part * chain.masses[chain.cells])[:, None] for part in self._parts[:2])
        return first, second

    def solve(self, aims: Position, ridge: Ridge, accuracy: float) -> Array:
        (first, second, signs), chain, state = self._parts, self.dual.chain, self.state
        aimed = signs * (aims.rest[chain.rows, 0] * first - aims.value[chain.rows, 0] * second)
        values = np.where(ridge.soft[chain.rows], aimed, chain.values)
        if state.multipliers.any():
            # Centred, since a hard pull would otherwise overflow by a factor that all worlds share.
            change = state.multipliers[chain.rows, 0] * (values - chain.values)
            change -= chain.by_row(change * chain.masses[chain.cells])[chain.rows]
            if chain.tilt(chain.by_cell(change)) == math.inf:
                return np.nan * state.multipliers
            chain.accept()
        chain.values, self.dual.ridge, self.aims = values, ridge, aims
        self.dual.hessian.aim_at(values)
        return newton.minimise(
            self.dual, _SOFT_ITERATIONS, state, self.aim(self.dual, accuracy)
        ).multipliers.copy()

    def rebase(self) -> None:
        self.state.multipliers[:] = 0
        self.dual.hessian.keep_exact()  # rows that clash go on to pull along directions too flat for BFGS to learn

    def finish(self) -> Projection:
        ridge, learning = self.dual.ridge, self.backend.learning
        assert ridge
        aimed = replace(self.backend, learning=learning.aimed(self.aims, ridge.soft))
        grids, blocks = self.backend._grids, aimed.learning.blocks
        vars(aimed)["_grids"] = grids | dict(
            zip(blocks, map(grids.__getitem__, learning.blocks), strict=True)
        )
        return Projection(aimed, checked(self.dual, self.state, final=True)[0])
