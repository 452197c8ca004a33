"""A Bayesian network, and the weights that learning has put on it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.inference import events, junction
from ifthen.inference.elimination import grid_masses
from ifthen.inference.factors import Factors, Weight, spread, whole
from ifthen.inference.reversal import absorbed
from ifthen.inference.slopes import Slopes, slopes
from ifthen.priors.origin import NO_ORIGIN, Origin
from ifthen.worlds.beliefs import Beliefs, Grid, Worlds
from ifthen.worlds.features import ALWAYS, Event, Feature, conjunction
from ifthen.worlds.variables import Variable

SAMPLED_STATES = 2**30
FEW_FACTORS = 6  # so few are multiplied by NumPy in less time than a tree takes to plan


@dataclass(frozen=True, eq=False)
class Network(Beliefs):
    """The distribution in proportion to the product of the tables and the weights.

    `tables[name]` has an axis for each of `parents[name]` and then one for the variable, along which it sums
    to 1. The graph has no cycle, and the variables may be listed in any order.
    """

    variables: Mapping[str, Variable]
    parents: Mapping[str, tuple[str, ...]]
    tables: Mapping[str, Array]
    weights: tuple[Weight, ...] = ()
    origin: Origin = NO_ORIGIN

    @cached_property
    def factors(self) -> Factors:
        tables = {name: self.tables[name] for name in self.variables}
        factors = Factors.of(self.parents, tables)
        return factors.times(self.weights) if self.weights else factors

    @cached_property
    def _calibrated(self) -> junction.Sums:
        return junction.all_marginals(self.factors)

    @cached_property
    def _weighed(self) -> junction.Sums:
        """The total and the masses of the weights' places, for which their ancestors are enough."""
        factors = self.factors
        if len(factors.values) < 1000:  # on a small network, one tree for everything is quicker than two
            return self._calibrated
        order = junction.Order.greedy(factors).improved(1)
        if (
            order.cost > 10 * order.effort
            and junction.Order.greedy(factors, np.arange(factors.tables)).cost < 2 * order.cost
        ):
            return self._calibrated
        return order.tree().sums(down=True)

    @property
    def log_total(self) -> float:
        """The logarithm of the sum of the product of the tables and the weights."""
        return self._weighed.log_total + self.factors.log_scale if self.weights else 0.0

    def times(self, weights: Sequence[Weight]) -> "Network":
        if not weights:
            return self
        network = Network(self.variables, self.parents, self.tables, (*self.weights, *weights), self.origin)
        vars(network)["factors"] = self.factors.times(weights)
        return network

    def weight_masses(self, first: int) -> list[Array]:
        """The masses of the weights' grids, from the `first` on. A lone variable has one for each state."""
        factors, masses = self.factors, self._weighed.weights
        offsets = factors.offsets - factors.offsets[factors.tables]
        return [
            masses[offsets[f] : offsets[f + 1]].reshape(ratio.shape if ratio.ndim != 1 else -1)
            for f, (_, ratio) in zip(factors.weights[first:], self.weights[first:], strict=True)
        ]

    def divergence_from(self, earlier: "Network") -> float:
        """The KL divergence from a network whose weights, if it has any, are the first of this one's."""
        factors, total = self.factors, 0.0
        if len(self.weights) > len(earlier.weights):
            last = factors.weights[len(earlier.weights) - 1] + 1 if earlier.weights else factors.tables
            ratios = factors.values[factors.offsets[last] :]
            total += _expected_log(self._weighed.weights[-len(ratios) :], ratios) - self._weighed.log_total
            total += earlier._weighed.log_total if earlier.weights else 0
        if self.tables is not earlier.tables:
            changed = [name for name, table in self.tables.items() if table is not earlier.tables[name]]
            total += self._expected_log_tables(self, changed) - self._expected_log_tables(earlier, changed)
        return max(0.0, total)

    def _expected_log_tables(self, network: "Network", names: Sequence[str]) -> float:
        tables, probes = [network.tables[name] for name in names], []
        for name, table in zip(names, tables, strict=True):
            family = dict(zip((*network.parents[name], name), table.shape, strict=True))
            probes.append((whole(family), np.ones(table.shape)))
        return sum(map(_expected_log, self.times(probes).weight_masses(len(self.weights)), tables))

    def worlds(self, features: Iterable[Feature]) -> Grid:
        return Grid.of(self.variables, features)

    def masses(self, worlds: Worlds) -> Array:
        assert isinstance(worlds, Grid)
        if len(self.tables) + len(self.weights) <= FEW_FACTORS:
            tables = [((*self.parents[name], name), table[..., None]) for name, table in self.tables.items()]
            weights = [
                (tuple(grid.places), ratio[(*np.ix_(*grid.places.values()), None)])
                for grid, ratio in self.weights
            ]
            with np.errstate(all="ignore"):
                masses = grid_masses(tables + weights, worlds)[..., 0]
            if junction.SMALLEST_TOTAL < (total := masses.sum()) < np.inf:
                return np.asarray(masses / total)
        factors = self.factors.times((), asked=[worlds])
        return junction.joint(factors, factors.axes(worlds))[1]

    def conditional(self, feature: Feature, given: Event) -> float:
        """E[feature | given], or NaN if `given` is impossible. It may be less probable than a float can be."""
        if feature == ALWAYS == given:
            return 1.0
        if events.is_narrow(feature, given):
            grid = self.worlds([feature, given])
            masses = self.masses(grid) * given.on(grid.columns)
            if masses.sum() > junction.SMALLEST_TOTAL:
                return _mean(feature, grid, masses)
        if isinstance(feature, Event) and not events.is_narrow(feature):
            both, bottom = (self._weighed_mean(ALWAYS, e)[0] for e in (conjunction(given, feature), given))
            return math.exp(min(both - bottom, 0.0)) if bottom > -math.inf else math.nan
        return self._weighed_mean(feature, given)[1]

    def _weighed_mean(self, feature: Feature, given: Event) -> tuple[float, float]:
        """The logarithm of the factors' total over the worlds where an event holds, and a mean over those."""
        grid, logs, means = self.worlds([feature]), [], []
        for weights in events.conjunctions(self.variables, given):
            factors = self.factors.times(weights, asked=[grid])
            log_total, masses = junction.joint(factors, factors.axes(grid))
            if log_total > -math.inf:
                logs.append(log_total)
                means.append(_mean(feature, grid, masses))
        if not logs:
            return -math.inf, math.nan
        shares = np.exp(np.array(logs) - max(logs))
        return max(logs) + math.log(shares.sum()), float((shares * means).sum() / shares.sum())

    def given(self, event: Event) -> "Network":
        """Conditioned on an event, with a weight for each part of a conjunction."""
        return self.times(events.weights(self.variables, event))

    def slopes(self, scores: Sequence[Weight]) -> Slopes:
        """How E[G] depends on each table entry and weight, where G is the sum of the scores of a world."""
        return slopes(self.factors, scores, list(self.variables), self.weights)

    def reweighted(self, worlds: Worlds, ratio: Array) -> "Network":
        assert isinstance(worlds, Grid)
        return self.times([(worlds, ratio)])

    def marginals(self) -> dict[str, Array]:
        flat, sizes = self._calibrated.marginals, self.factors.sizes
        bounds = [0, *accumulate(sizes.tolist())]
        # Rescaling each leaves none above 1, and one near 1 right to its last digit.
        flat = flat / np.maximum(np.add.reduceat(flat, bounds[:-1]), 0.5).repeat(sizes)
        return {name: flat[a:b] for name, (a, b) in zip(self.variables, pairwise(bounds), strict=False)}

    def table(self) -> Array:
        sizes = self.factors.sizes[: len(self.variables)]
        hint = "Ask for the probabilities that you need, or for the marginals."
        limits.require(math.prod(sizes.tolist()), limits.TABLE_ENTRIES, "worlds for a table", hint)
        limits.require(len(sizes), limits.AXES, "variables for a table", hint)
        return junction.joint(self.factors, np.arange(len(sizes)))[1]

    def ordinary(self) -> "Network":
        """The same joint distribution without weights, with arcs added where it needs them."""
        names, parents, tables = list(self.variables), dict(self.parents), dict(self.tables)
        weights = tuple(spread(grid, ratio) for grid, ratio in self.weights if ratio.min() < ratio.max())
        for v, (scope, table) in (
            absorbed(Network(self.variables, parents, tables, weights).factors).items() if weights else ()
        ):
            parents[names[v]], tables[names[v]] = tuple(names[parent] for parent in scope), table
        return Network(self.variables, parents, tables, origin=self.origin)

    def sample(self, count: int, seed: int | None) -> dict[str, Array]:
        """Independent, exact draws: for each variable, the indices of its states."""
        limits.require(
            count * len(self.variables), SAMPLED_STATES, "states in a sample (draws times variables)"
        )
        return dict(
            zip(
                self.variables, junction.sample(self.factors, count, np.random.default_rng(seed)), strict=True
            )
        )


def _mean(feature: Feature, grid: Grid, masses: Array) -> float:
    if isinstance(feature, Event):
        return float((masses * feature.on(grid.columns)).sum() / masses.sum())
    possible = masses > 0  # arithmetic, such as a logarithm, need have no value elsewhere
    columns = {name: np.broadcast_to(column, grid.shape)[possible] for name, column in grid.columns.items()}
    return float((masses[possible] * feature.on(columns)).sum() / masses.sum())


def _expected_log(masses: Array, values: Array) -> float:
    return float(np.vdot(masses, np.log(np.where(masses > 0, values, 1))))
