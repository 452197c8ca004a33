"""Which worlds of a network some rows leave possible, and what range they leave to a quantity.

These are the linear programs of `support`, with a column for every world. The worlds are too many to list, so
the simplex method starts with a few, and a max-sum pass over the chain finds the best one to add.
"""

from collections.abc import Sequence

import numpy as np

from ifthen.arithmetic import FLOAT, PRECISE, Array, quietly
from ifthen.errors import LimitError
from ifthen.inference.factors import Weight
from ifthen.priors.network import Network
from ifthen.solvers.factored.chain import Chain, Impossible, Row
from ifthen.solvers.simplex import ROUNDING, Simplex, precise_product, with_slacks


class Support:
    """The worlds to which some solution of the rows gives mass. Raises Impossible if there is no solution.

    `involved` marks the rows that narrow the solutions down, and `forcing` those that rule worlds out.
    `watched` are further rows, which ask for nothing.
    """

    def __init__(self, network: Network, rows: Sequence[Row], watched: Sequence[Row] = ()) -> None:
        self.chain = chain = Chain(network, [*rows, *watched], logs=True)
        self.alive = np.ones(len(chain.chances), dtype=bool)
        self.count = len(rows)
        self.inequality = np.array([row.inequality for row in rows], dtype=bool)
        self.involved, self.forcing = np.zeros((2, len(rows)), dtype=bool)
        with quietly():
            while (prices := self._certificate()) is not None:
                self.involved |= prices != 0
                scores, noise = self._scores(prices)
                if chain.best_world(scores + noise, self.alive)[0] < 0:
                    raise Impossible
                before = np.count_nonzero(self.alive)
                chain.best_world(scores, self.alive, noise)
                self.forcing |= (prices != 0) & (np.count_nonzero(self.alive) < before)
        for i, row in enumerate(rows):
            if row.given is not None and not self._reaches(chain.terms(i, row.given)):
                raise Impossible

    def masks(self) -> list[Weight]:
        return self.chain.masks(self.alive)

    def quotient_range(self) -> tuple[float, float] | None:
        """The least and greatest quotient of the two watched rows' expectations; None if it has no value."""
        count, chain = self.count, self.chain
        if not self._reaches(np.abs(chain.values) * (chain.rows == count + 1)):
            return None
        with quietly():
            # Two more columns make up the top row's expectation, so that worlds cost nothing.
            unit = np.eye(count + 2)[:, [count]]
            extra = with_slacks(np.hstack([-unit, unit]), np.append(self.inequality, [False, False]))
            worlds = self._some_worlds(count + 2)
            while True:
                program = _Program(self, extra, worlds, PRECISE.array(np.arange(count + 2) == count + 1))
                program.descend(artificial_cost=1.0)
                if not (missing := program.unspanned()):
                    return program.least(1) + 0.0, 0.0 - program.least(-1)
                worlds = program.worlds + missing

    def _reaches(self, terms: Array) -> bool:
        return self.chain.best_world(self.chain.by_cell(terms), self.alive)[0] > 0

    def _scores(self, prices: Array) -> tuple[Array, Array]:
        chain = self.chain
        terms = np.append(prices, np.zeros(len(chain.starts) - len(prices)))[chain.rows] * chain.values
        return chain.by_cell(terms), ROUNDING * chain.by_cell(np.abs(terms))

    def best_world(self, prices: Array) -> tuple[bool, Array]:
        """Whether some world is worth more than rounding at these prices, and the best one."""
        scores, noise = self._scores(prices)
        worth, world = self.chain.best_world(scores - 2 * noise, self.alive)
        return worth > 0, world[: len(prices)]

    def _some_worlds(self, rows: int) -> list[Array]:
        directions = np.random.default_rng(0).normal(size=(rows + 1, rows))
        return [self.best_world(sign * prices)[1] for prices in directions for sign in (1, -1)]

    def _certificate(self) -> Array | None:
        """Prices at which no world is worth more than 0, and some world or slack less, if there are any."""
        worlds = self._some_worlds(self.count)
        while self.count:
            slacks = with_slacks(np.empty((self.count, 0)), self.inequality)
            # If a solution is positive on worlds that span all the others, then one is positive on all.
            columns = np.column_stack([slacks, *worlds])
            uneven = 1 + np.arange(columns.shape[1]) * 0.6180339887498949 % 1
            program = _Program(self, slacks, worlds, -precise_product(columns, uneven))
            prices, forced = program.descend(artificial_cost=1.0)
            if forced.any():
                self.inequality[self.inequality.copy()] = ~forced[: slacks.shape[1]]
                return prices
            if not (missing := program.unspanned()):
                break
            worlds = program.worlds + missing
        return None


class _Program:
    """A simplex method over some fixed columns and the worlds, with spare columns for the worlds to come."""

    def __init__(self, support: Support, fixed: Array, worlds: list[Array], right: Array) -> None:
        self.support, self.worlds, self.first = support, list(worlds), fixed.shape[1]
        spare = np.zeros((len(right), 100 + 40 * len(right)))
        self.simplex = Simplex(np.column_stack([fixed, *worlds, spare]), right)
        self.costs = np.zeros(self.simplex.columns.shape[1])

    def descend(self, artificial_cost: float) -> tuple[Array, Array]:
        simplex = self.simplex
        for column in range(self.first + len(self.worlds), len(self.costs)):
            prices, forced = simplex.descend(self.costs, artificial_cost)
            improves, world = self.support.best_world(prices)
            if not improves or any(np.array_equal(world, known) for known in self.worlds):
                return prices, forced
            self.worlds.append(world)
            simplex.columns[:, column], simplex.sizes[:, column] = world, np.abs(world)
        raise LimitError("The search for forced zeros did not end within its limit of steps.")

    def least(self, sign: float) -> float:
        self.costs[:2] = sign, -sign
        self.descend(artificial_cost=0.0)
        return self.simplex.least(self.costs)

    def unspanned(self) -> list[Array]:
        """Worlds that break a relation between the rows which holds in all the worlds so far."""
        relations = FLOAT.array(self.simplex.inverse[~self.simplex.independent_rows()])
        found = [self.support.best_world(sign * relation) for relation in relations for sign in (1, -1)]
        new = [world for breaks, world in found if breaks]
        return [world for world in new if not any(np.array_equal(world, known) for known in self.worlds)]
