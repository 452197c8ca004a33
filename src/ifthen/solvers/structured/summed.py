"""A space whose worlds are too many to list, under KL divergence. Its sums come from a junction tree.

The divergence and every moment are expectations of sums G of one score for each grid. The derivative of E[G] by
the logarithm of a table's entry is E[G; the worlds that use the entry], which one pass gives for all entries.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array
from ifthen.inference.chain import CellChain
from ifthen.solvers.structured.constraints import MomentConstraints
from ifthen.solvers.structured.space import OVERHEAD, Distance, Face, Measurement, SearchSpace, TableRows

Local = tuple[int, Array]  # a function on one of the chain's grids: the grid's number, and its cells' values

_PLAIN_LANES = 6  # a pass without derivatives takes about as long as so many more functions in one with them
_NUDGE = 1e-5  # of the central differences that give the Hessian's products
_ROUNDING = 1e-13  # of a pass's expected score given an entry, which is a difference


@dataclass(eq=False)
class SummedSpace(SearchSpace):
    """The first cells of the `chain` are the tables' entries. `functions` are those of the moments.

    The divergence is measured from the chain times the `likelihoods`. The chain times the `weights` is the optimum
    if the graph need not be kept, and `least` is the mean under it of log(optimum / (chain * likelihoods)).
    """

    prior: Array
    rows: TableRows
    owners: Array
    chain: CellChain
    functions: Sequence[Local]
    likelihoods: Sequence[Local]
    weights: Sequence[Local]
    least: float
    constraints: MomentConstraints

    @cached_property
    def work(self) -> int:
        """The passes along the chain, and the products of the matrices of derivatives, which BLAS makes quick."""
        lanes, products = int(self.basis[0].shape[1]), len(self.functions) ** 2 * len(self.prior) // 5
        return (len(self.chain.links) + len(self.chain.masses)) * (_PLAIN_LANES + lanes) + products

    @cached_property
    def plain_share(self) -> float:
        return (len(self.chain.links) * _PLAIN_LANES + OVERHEAD) / (self.work + OVERHEAD)

    def _cells(self, grid: int) -> slice:
        return slice(self.chain.starts[grid], self.chain.starts[grid + 1])

    def product(self, functions: Sequence[Local]) -> Array:
        """For each cell, the product of the functions on its grid."""
        ratios = np.ones(len(self.chain.masses))
        for grid, values in functions:
            ratios[self._cells(grid)] *= values
        return ratios

    @cached_property
    def basis(self) -> tuple[Array, Array]:
        """Scores (cells, k), and the `mixing` (moments, k) that gives the moments' functions from them.

        A pass costs in proportion to k. A distribution over n states has 2 (n - 1) moments, but needs only the
        states' n indicators. Nothing is negative, so no digits cancel.
        """
        blocks = []
        for grid in dict.fromkeys(grid for grid, _ in self.functions):
            own = [moment for moment, (other, _) in enumerate(self.functions) if other == grid]
            values = np.array([self.functions[moment][1] for moment in own])
            kinds, kind = np.unique(values, axis=1, return_inverse=True)
            needed = np.flatnonzero(kinds.any(axis=0))
            if len(needed) < len(own):
                blocks.append((grid, own, kind.reshape(-1, 1) == needed, kinds[:, needed]))
            else:
                blocks.append((grid, own, values.T, np.eye(len(own))))
        count, first = sum(block[2].shape[1] for block in blocks), 0
        scores, mixing = np.zeros((len(self.chain.masses), count)), np.zeros((len(self.functions), count))
        for grid, own, own_scores, own_mixing in blocks:
            columns = slice(first, first := first + own_scores.shape[1])
            scores[self._cells(grid), columns], mixing[own, columns] = own_scores, own_mixing
        return scores, mixing

    def moments(self, chain: CellChain) -> Array:
        scores, mixing = self.basis
        return np.asarray(mixing @ (chain.masses @ scores))

    def with_tables(self, tables: Array) -> CellChain:
        ratios = np.ones(len(self.chain.masses))
        ratios[: len(tables)] = np.where(self.prior > 0, tables / self.prior, 0)
        return self.chain.times(ratios)

    def usage(self, tables: Array) -> Array:
        scores, mixing = self.basis
        return np.asarray(mixing @ self.with_tables(tables).scored(scores)[: len(tables)].T)

    @cached_property
    def log_likelihoods(self) -> Array:
        """By cell; 0 where the likelihood is, since no face has such a cell."""
        likelihoods = self.product(self.likelihoods)
        return np.asarray(np.log(np.where(likelihoods > 0, likelihoods, 1)))

    @cached_property
    def log_evidence(self) -> float:
        return math.log(self.chain.times(self.product(self.likelihoods)).total) if self.likelihoods else 0.0

    @cached_property
    def _free_total(self) -> float:
        return self.chain.times(self.product(self.weights)).total

    def face(self, allowed: Array, barred: frozenset[int]) -> Face | None:
        left, right, inequality = self.constraints.exact_linear
        while True:
            masks = [(self.functions[moment][0], self.functions[moment][1] == 0) for moment in barred]
            ratios = self.product([*self.weights, *masks])
            ratios[: len(allowed)] *= allowed
            optimum = self.chain.times(ratios)
            moments = self.moments(optimum)
            positive = moments > 0
            if not (optimum.total > 0 and positive[self.constraints.antecedents].all()):
                return None
            # A constraint that has lost one side must lose the other.
            alone = {
                *right[positive[right] & ~positive[left]],
                *left[~inequality & positive[left] & ~positive[right]],
            }
            if not alone:
                break
            barred |= alone
        # By Pythagoras, whatever meets the constraints is further from the reference than from the optimum.
        bound = max(0.0, self.least + self.log_evidence + math.log(self._free_total / optimum.total))
        masses = optimum.masses[: len(allowed)]
        key = (masses > 0).tobytes() + positive.tobytes()
        return _SummedFace(
            masses > 0, positive, masses, moments, Distance(0.0, bound), key, self, ratios == 0
        )


@dataclass(frozen=True, eq=False)
class _SummedFace(Face):
    space: SummedSpace
    outside: Array  # the cells that none of the face's worlds has

    def leaks(self, tables: Array) -> Array:
        chain, scores = self.space.with_tables(tables), self.outside.astype(float)
        scores[: len(tables)] = ~self.used
        leaks = chain.scored(scores[:, None])[: len(tables), 0]
        return np.where(leaks > _ROUNDING * chain.masses[: len(tables)], leaks, 0)

    def witness(self, tables: Array) -> Array:
        owners, entries = self.space.owners, np.arange(len(tables))
        for owner in np.unique(owners):
            chosen = (self.leaks(tables) * (owners == owner)).argmax()
            tables = np.where(owners == owner, entries == chosen, tables)
        return tables.nonzero()[0]

    @cached_property
    def _entries(self) -> Array:
        return np.flatnonzero(self.used)

    def _chain(self, log_ratios: Array) -> CellChain:
        ratios = np.ones(len(self.outside))
        ratios[: len(self.used)] = 0
        ratios[self._entries] = np.exp(log_ratios)
        return self.space.chain.times(ratios)

    def measure(self, logs: Array) -> Measurement:
        space, entries, (scores, mixing) = self.space, self._entries, self.space.basis
        log_ratios, own = logs - np.log(space.prior[entries]), -space.log_likelihoods
        own[entries] = log_ratios  # the scores that add up to log(Q / reference)
        chain = self._chain(log_ratios)

        def first() -> tuple[Array, Array]:
            sums = chain.scored(np.column_stack([own, scores]))[entries]
            return sums[:, 0], mixing @ sums[:, 1:].T

        def second(weights: Array, directions: Array) -> Array:
            lagrangian = (own - scores @ (weights @ mixing))[:, None]

            def gradient(move: Array) -> Array:
                moved = self._chain(log_ratios + move)
                return np.asarray(moved.total * (moved.scored(lagrangian)[:, 0] + moved.masses)[entries])

            lengths = _NUDGE / np.maximum(np.abs(directions).max(axis=1, keepdims=True), 1e-300)
            changes = [gradient(move) - gradient(-move) for move in lengths * directions]
            return np.asarray(changes / (2 * lengths))

        value, masses = float(chain.masses @ own) + space.log_evidence, chain.masses[entries]
        return Measurement(value, masses, masses, space.moments(chain), first, second)

    def cost(self, logs: Array) -> Distance:
        return Distance(0.0, max(0.0, self.measure(logs).value))
