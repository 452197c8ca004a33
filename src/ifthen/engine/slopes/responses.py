"""How the beliefs after a stage respond to a change in the slope f'(Q/P), on cells and on a junction tree.

Let the slope be l . b for the functions b of a `Basis`, and let m be their means. A response gives the matrix
C = dm/dl and the vector c = d answer/dl. Once the statements have said how l must move, as a `reaction` r, it
takes the influence u back through the stage: u - q (r . b + r0) is the influence of the beliefs before it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import numpy as np

from ifthen.arithmetic import Array
from ifthen.engine.backends.base import Item
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.backends.tree import OnTree
from ifthen.engine.blocks import Evidence, flat
from ifthen.engine.slopes.basis import Basis, Matrix, dense, products
from ifthen.engine.slopes.influence import Influence, listed_masses
from ifthen.engine.slopes.kinks import TIGHT, Kinks, NoSlopes
from ifthen.inference.chain import CellChain
from ifthen.inference.factors import spread
from ifthen.priors.network import Network
from ifthen.solvers.divergences import Divergence, Power
from ifthen.worlds.beliefs import Beliefs, Grid, Worlds

_ON_BOUND = (
    "No slope exists in some inputs, because a weight just reaches its bound, or a world just reaches 0."
)
_PASSES = 8  # what the covariances cost, in calibrations
_UNEVEN = 100  # the factor between two cells' sensitivities from which on their sums need care
_NEAR_KL = 1e-5  # a power's distance from 1, times a log ratio, below which a series keeps more digits


@dataclass
class Effects:
    """What a reaction comes to, apart from the influence of the beliefs before the stage."""

    evidence: list[Array] = field(default_factory=list)  # by the log of each ratio of each likelihood
    power: float = 0.0  # by that of the divergence
    clipped: Array | float = 0.0  # by the log of each row's weight, where a bound holds it


@dataclass(eq=False)
class Response(ABC):
    basis: Basis
    influence: Influence  # of the beliefs after the stage; `pull_back` makes it that of those before
    after: Beliefs

    @cached_property
    @abstractmethod
    def means(self) -> Array: ...

    @abstractmethod
    def along(self, directions: Array, slope: Array, kinks: Kinks) -> tuple[Array, Array, Array]:
        """c, C directions^T and the size of each direction, at the slope with these coefficients."""

    @abstractmethod
    def pull_back(self, reaction: Array) -> Effects: ...

    @abstractmethod
    def add_start(self, influence: Influence, coefficients: Array) -> None:
        """Add the influence of a function's mean under the beliefs before the stage."""

    def multipliers(self, rows: Array, known: Array) -> Array:
        """Those with which the rows, and the `known` part of the slope, make the beliefs optimal."""
        raise NotImplementedError  # a tree's solver has them


@dataclass(eq=False)
class CellResponse(Response):
    """C is the covariance matrix under the masses dq/dslope."""

    backend: OnCells
    masses: Array

    @cached_property
    def functions(self) -> Matrix:
        return self.basis.on(lambda _: (self.backend.cells.worlds, 0), len(self.masses))

    @cached_property
    def means(self) -> Array:
        return np.asarray(self.functions @ self.masses)

    @cached_property
    def reference(self) -> Array:
        """The masses from which the divergence is measured."""
        return self.backend.restricted(self.masses[:, None] > 0)[:, 0]

    @cached_property
    def ratio(self) -> Array:
        return np.where(self.masses > 0, self.masses / self.reference, 1)

    @cached_property
    def _clipped(self) -> Array:
        near = [
            np.abs(self.masses - bound[:, 0]) <= TIGHT * bound[:, 0] for bound in self.backend.bounds or ()
        ]
        return np.asarray(np.any(near, axis=0) & (self.masses > 0))

    @cached_property
    def sensitivity(self) -> Array:
        """d log q / d slope in each cell."""
        return np.where(
            (self.masses > 0) & ~self._clipped, sensitivity(self.backend.divergence, self.ratio), 0
        )

    @cached_property
    def totals(self) -> Array:
        """Of the influence, in each cell."""
        worlds = self.backend.worlds
        assert worlds
        return self.backend.cells.totals(self.influence.on(self.after, worlds)[..., None])[:, 0]

    @cached_property
    def _growth(self) -> Array:
        """dq/dslope."""
        if not self.sensitivity.any():
            raise NoSlopes("No slopes exist, because every weight lies on one of its bounds.")
        return np.asarray(self.masses * self.sensitivity)

    @cached_property
    def _shifted(self) -> Matrix:
        """The functions, measured from the cell that grows most if its terms could swamp those of the others."""
        free = self.sensitivity[self._growth > 0]
        if free.max() < _UNEVEN * free.min():
            return self.functions
        return self.functions - self.functions[:, np.full(len(self.masses), self._growth.argmax())]

    def along(self, directions: Array, slope: Array, kinks: Kinks) -> tuple[Array, Array, Array]:
        functions, growth = self._shifted, self._growth
        self._seed = self.sensitivity * self.totals
        if (edge := self._on_edge(slope)).any():
            self._seed[edge] += kinks.any_slopes(_ON_BOUND, int(edge.sum()))
        centre, squares = functions @ growth / growth.sum(), products(functions, growth, functions)
        return (
            functions @ self._seed - centre * self._seed.sum(),
            (squares - growth.sum() * np.outer(centre, centre)) @ directions.T,
            np.abs(directions) @ np.sqrt(squares.diagonal()),
        )

    def _on_edge(self, coefficients: Array) -> Array:
        """The cells that are at a bound or at 0, and that the least change of their slope would free."""
        divergence, free = self.backend.divergence, self.sensitivity > 0
        if divergence.kink is None and not self.backend.bounds:
            return np.zeros(len(free), dtype=bool)
        own, given = divergence.slope(self.ratio), self.functions.T @ coefficients
        slopes = given + np.median((own - given)[free])
        edge = self._clipped & (np.abs(slopes - own) <= TIGHT * (1 + np.abs(own)))
        if divergence.kink is not None:
            edge = edge | (np.abs(slopes - divergence.kink) <= TIGHT) & (self.reference > 0)
        return np.asarray(edge)

    def multipliers(self, rows: Array, known: Array) -> Array:
        live = self.masses > 0
        values = np.vstack([dense(rows @ self.functions), np.ones(len(live))])[:, live]
        slopes = (self.backend.divergence.slope(self.ratio) - self.functions.T @ known)[live]
        weights = np.sqrt(self.masses * self.sensitivity)[live]
        return fitted((values * weights).T, slopes * weights)[:-1]

    def pull_back(self, reaction: Array) -> Effects:
        growth, shift = self._growth, self._shifted.T @ reaction
        shift += (self._seed.sum() - growth @ shift) / growth.sum()
        remaining = self.totals - self.masses * shift
        by_power = -(self._seed - growth * shift) @ slope_by_power(self.backend.divergence, self.ratio)
        if not self._clipped.any():
            return Effects(self._leave(remaining), float(by_power))
        # A row on its bound owes its weight to the bound, and not to the beliefs before the stage.
        spread_out = self.backend.cells.spread
        own = self.influence.listed * spread_out(self._clipped)
        clipped = own - listed_masses(self.after) * spread_out(shift * self._clipped)
        self.influence.listed = self.influence.listed - own
        self.totals = self.totals * ~self._clipped
        return Effects(self._leave(remaining * ~self._clipped), float(by_power), clipped)

    def _leave(self, remaining: Array) -> list[Array]:
        """Give the influence these totals, which are by the log `reference`. Returns `Effects.evidence`."""
        backend = self.backend
        assert backend.beliefs and backend.worlds
        remaining = self.rescaled(remaining)
        change = remaining - self.totals
        # On a network, terms on the same beliefs share one pass.
        alive = not change[self.masses == 0].any() and not backend.bounds
        beliefs, masses = (self.after, self.masses) if alive else (backend.beliefs, backend.prior[:, 0])
        self.influence.add(
            beliefs, backend.worlds, backend.cells.spread(np.where(masses > 0, change / masses, 0))
        )
        return self.by_evidence(remaining)

    def rescaled(self, totals: Array) -> Array:
        """From slopes in the log `reference`, those in the log masses that were rescaled to make it."""
        base = self.backend.weighted[:, 0] if self.backend.divergence.finite_at_zero else self.reference
        return np.asarray(totals - base * totals.sum())

    def by_evidence(self, totals: Array) -> list[Array]:
        return [_by_event(item, self.backend.cells.worlds, totals) for item in self.backend.learning.evidence]

    def add_start(self, influence: Influence, coefficients: Array) -> None:
        backend = self.backend
        assert backend.beliefs and backend.worlds
        influence.add(backend.beliefs, backend.worlds, backend.cells.spread(self.functions.T @ coefficients))


@dataclass(eq=False)
class TreeResponse(Response):
    """Under KL, C is the covariance matrix under Q. The places of all the grids lie end to end."""

    backend: OnTree
    wants_evidence: bool
    probes: Sequence[Grid] = ()  # further grids for the chain to tell apart

    @cached_property
    def grids(self) -> dict[Grid, slice]:
        items: list[Item] = [*self.basis.blocks, *self.backend.learning.evidence * self.wants_evidence]
        grids = list(dict.fromkeys(map(self.backend.places, items)))
        starts = [0, *accumulate(math.prod(grid.shape) for grid in grids)]
        return {grid: slice(*starts[index : index + 2]) for index, grid in enumerate(grids)}

    @cached_property
    def functions(self) -> Matrix:
        def located(index: int) -> tuple[Grid, int]:
            grid = self.backend.places(self.basis.blocks[index])
            return grid, self.grids[grid].start

        return self.basis.on(located, len(self.masses))

    @cached_property
    def _own_scores(self) -> list[tuple[Grid, Array]]:
        assert isinstance(self.after, Network)
        scores = self.influence.scores.get(self.after, {}).items()
        return [spread(grid, score) if score.ndim == 1 else (grid, score) for grid, score in scores]

    @cached_property
    def chain(self) -> CellChain:
        assert isinstance(self.after, Network)
        return CellChain.of(
            self.after.factors, [*self.grids, *self.probes, *(grid for grid, _ in self._own_scores)], _PASSES
        )

    @cached_property
    def masses(self) -> Array:
        return self.chain.masses[: self.chain.starts[len(self.grids)]]

    @cached_property
    def means(self) -> Array:
        return np.asarray(self.functions @ self.masses)

    def _covariances(self, scores: Array) -> Array:
        """Of each place with each column of scores, which are for the first so many of the chain's cells."""
        chain, padded = self.chain, np.zeros((self.chain.starts[-1], scores.shape[1]))
        padded[: len(scores)] = scores
        return np.asarray(
            chain.scored(padded)[: len(self.masses)] - np.outer(self.masses, chain.masses @ padded)
        )

    def along(self, directions: Array, slope: Array, kinks: Kinks) -> tuple[Array, Array, Array]:
        assert isinstance(self.after, Network)
        rows = dense(self.functions.T @ directions.T)
        scores = np.zeros((self.chain.starts[-1], 1 + len(directions)))
        scores[len(rows) :, 0] = np.concatenate(
            [np.zeros(0), *(own for _, own in self._own_scores)], axis=None
        )
        scores[: len(rows), 1:] = rows
        found = self._covariances(scores)
        self._totals = found[:, 0] + np.concatenate(
            self.influence.on_grids(self.grids, self.after), axis=None
        )
        return self.functions @ self._totals, self.functions @ found[:, 1:], np.sqrt(self.masses @ rows**2)

    def pull_back(self, reaction: Array) -> Effects:
        shift = self.functions.T @ reaction
        self._add(self.influence, self.after, -shift)
        if not self.wants_evidence:
            return Effects()
        return Effects(self.by_evidence(self._totals - self._covariances(shift[:, None])[:, 0]))

    def by_evidence(self, totals: Array) -> list[Array]:
        grids = [(item, self.backend.places(item)) for item in self.backend.learning.evidence]
        return [_by_event(item, grid, totals[self.grids[grid]]) for item, grid in grids]

    def add_start(self, influence: Influence, coefficients: Array) -> None:
        self._add(influence, self.backend.network, self.functions.T @ coefficients)

    def _add(self, influence: Influence, beliefs: Beliefs, scores: Array) -> None:
        for grid, places in self.grids.items():
            influence.add(beliefs, grid, scores[places].reshape(grid.shape))


def _by_event(item: Evidence, places: Worlds, totals: Array) -> Array:
    return np.array([totals @ flat(event.on(places.columns), places) for event in item.features])


def sensitivity(divergence: Divergence, ratio: Array) -> Array:
    """d log ratio / d slope, which is 1 / (ratio f''(ratio))."""
    return np.broadcast_to(divergence.response(divergence.slope(ratio))[1], ratio.shape)


def slope_by_power(divergence: Divergence, ratio: Array) -> Array:
    """The derivative of f'(ratio) - f'(1) = (ratio^b - 1) / b by the power b + 1; 0 outside that family."""
    if not isinstance(divergence, Power):
        return np.zeros(ratio.shape)
    x = (divergence.power - 1) * (log := np.log(ratio))
    return np.asarray(
        log**2 * np.where(np.abs(x) < _NEAR_KL, 1 / 2 + x / 3, (x * np.exp(x) - np.expm1(x)) / x**2)
    )


def fitted(columns: Array, values: Array) -> Array:
    """The coefficients with which the columns add up to the values, as a search's optimum says that they do."""
    sizes = np.linalg.norm(columns, axis=0)
    sizes[sizes == 0] = 1
    found = np.linalg.lstsq(columns / sizes, values, rcond=TIGHT)[0] / sizes
    if np.abs(columns @ found - values).max(initial=0) > 100 * TIGHT * (1 + np.abs(values).max(initial=0)):
        raise NoSlopes(
            "Slopes were not computed, because the statements have no regular tangents at this answer."
        )
    return np.asarray(found)
