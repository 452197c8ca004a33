"""A space whose worlds are too many to list, under KL divergence: sums over them come from elimination.

A sum of the form E[h | entry], with h a sum of one term a factor, is the imaginary part of a pass in which each
factor is multiplied by 1 + i h times a tiny step. Each moment takes one member of the pass's batch.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.inference.elimination import Scope, aligned, elimination_order
from ifthen.solvers.structured.conditions import Conditions
from ifthen.solvers.structured.space import Cost, Face, Measured, Rows, Space

Local = tuple[Scope, Array]  # a function of a few variables, with an axis for each

PASS_ENTRIES = 2**23  # of all the buckets, times the batch
_STEP = 1e-20
_NUDGE = 1e-5


class _Buckets:
    """Elimination and its way back, which gives every table entry's share of the sum at once."""

    def __init__(self, tables: Sequence[Local], slots: Sequence[Scope]) -> None:
        self.shapes = [table.shape for _, table in tables]
        self.ends = np.cumsum([table.size for _, table in tables])[:-1]
        self.sizes = {scope[-1]: table.shape[-1] for scope, table in tables}
        self.scopes = [scope for scope, _ in tables] + list(slots)
        self.steps: list[tuple[list[int], Scope]] = []
        pending = list(range(len(self.scopes)))
        for name in elimination_order(tuple(self.scopes), tuple(self.sizes.items()), ()):
            inputs = [f for f in pending if name in self.scopes[f]]
            rest = tuple({other: None for f in inputs for other in self.scopes[f] if other != name})
            pending = [f for f in pending if f not in inputs] + [len(self.scopes)]
            self.steps.append((inputs, (name, *rest)))
            self.scopes.append(rest)
        self.roots = pending
        self.cost = sum(math.prod(self.sizes[name] for name in scope) for _, scope in self.steps)

    def usage(self, entries: Array, slots: Sequence[Array]) -> tuple[Array, Array]:
        """The sum of the product of all factors, and its parts by entry. Inputs have the batch last."""
        parts = np.split(entries, self.ends)
        factors = [part.reshape(*shape, -1) for part, shape in zip(parts, self.shapes, strict=True)]
        factors += slots
        buckets = []
        for inputs, scope in self.steps:
            members = sorted((aligned(self.scopes[f], factors[f], scope) for f in inputs), key=np.size)
            buckets.append(reduce(np.multiply, members))
            factors.append(buckets[-1].sum(axis=0))
        total = reduce(np.multiply, [factors[f] for f in self.roots])
        masses = dict.fromkeys(self.roots, total)
        for message, (inputs, scope) in zip(range(len(factors))[::-1], self.steps[::-1], strict=False):
            sent = factors[message]
            joint = buckets.pop() * (masses.pop(message) / np.where(sent == 0, 1, sent))
            for f in inputs:
                if not len(parts) <= f < len(parts) + len(slots):
                    axes = [*map(scope.index, self.scopes[f]), len(scope)]
                    masses[f] = np.einsum(joint, range(len(scope) + 1), axes)
        return total, np.concatenate([masses[f].reshape(-1, len(total)) for f in range(len(parts))]).T


@dataclass(eq=False)
class Summed(Space):
    """The reference is the `network` times the `likelihoods`. `functions` are those of the moments.

    The network times the `weights` is the optimum if the graph need not be kept, and `least` is the mean under it
    of the log of its ratio to the network times the likelihoods.
    """

    prior: Array
    rows: Rows
    owners: Array
    network: Sequence[Local]
    functions: Sequence[Local]
    likelihoods: Sequence[Local]
    weights: Sequence[Local]
    least: float
    conditions: Conditions

    def __post_init__(self) -> None:
        shapes = {scope: table.shape for scope, table in (*self.functions, *self.likelihoods, *self.weights)}
        self.buckets, count = _Buckets(self.network, list(shapes)), len(self.functions)
        what = "table entries times moments in one step of `keep structure` on this network"
        limits.require(self.buckets.cost * (1 + count), PASS_ENTRIES, what, "Learn fewer statements at once.")
        self.work = self.buckets.cost * (1 + count) + 20_000 * len(self.network)
        # For each scope, a batch with a member for each moment, after one for the plain sum.
        self.probes = {scope: np.ones((*shape, 1 + count)) for scope, shape in shapes.items()}
        for member, (scope, table) in enumerate(self.functions, 1):
            self.probes[scope][..., member] = table
        self.log_likelihood = self.by_scope(
            [(s, np.log(np.where(t > 0, t, 1))) for s, t in self.likelihoods], np.add
        )
        self.log_evidence = self._log_total(self.likelihoods)
        self.log_weight = self._log_total(self.weights)

    def by_scope(self, functions: Sequence[Local], combine: np.ufunc) -> list[Array]:
        """The functions of each scope, combined into one that has a batch of length 1."""
        combined = {
            scope: np.full(probe.shape[:-1], combine.identity, float) for scope, probe in self.probes.items()
        }
        for scope, table in functions:
            combined[scope] = combine(combined[scope], table)
        return [table[..., None] for table in combined.values()]

    def _log_total(self, weights: Sequence[Local]) -> float:
        total, _ = self.buckets.usage(self.prior[:, None], self.by_scope(weights, np.multiply))
        return float(np.log(total[0]))

    def face(self, allowed: Array, barred: frozenset[int]) -> Face | None:
        left, right = self.conditions.left, self.conditions.right
        equality = ~self.conditions.inequality[: len(left)]
        while True:
            masks = [(self.functions[moment][0], self.functions[moment][1] == 0) for moment in barred]
            weights = self.by_scope([*self.weights, *masks], np.multiply)
            slots = [weight * probe for weight, probe in zip(weights, self.probes.values(), strict=True)]
            totals, usage = self.buckets.usage((self.prior * allowed)[:, None], slots)
            positive = totals[1:] > 0
            if not (totals[0] > 0 and positive[self.conditions.needed].all()):
                return None
            # A constraint that has lost one side must lose the other.
            alone = {
                *right[positive[right] & ~positive[left]],
                *left[equality & positive[left] & ~positive[right]],
            }
            if not alone:
                break
            barred |= alone
        # By Pythagoras, whatever meets the constraints is further from the reference than from the optimum.
        bound = Cost(0.0, max(0.0, self.least + self.log_evidence + self.log_weight - math.log(totals[0])))
        used = usage[0] > 0
        key = used.tobytes() + positive.tobytes()
        return _SummedFace(
            used,
            positive,
            usage[0] / totals[0],
            totals[1:] / totals[0],
            bound,
            key,
            self,
            [w == 0 for w in weights],
        )


@dataclass(frozen=True, eq=False)
class _SummedFace(Face):
    space: Summed
    outside: list[Array]

    def leaks(self, tables: Array) -> Array:
        slots = [1 + 1j * _STEP * outside for outside in self.outside]
        _, usage = self.space.buckets.usage((tables * (1 + 1j * _STEP * ~self.used))[:, None], slots)
        # The way back divides, which leaves rounding where an exact 0 belongs.
        return np.where(usage[0].imag > 1e-13 * _STEP * usage[0].real, usage[0].imag / _STEP, 0)

    def witness(self, tables: Array) -> Array:
        owners, entries = self.space.owners, np.arange(len(tables))
        for owner in range(owners[-1] + 1):
            chosen = (self.leaks(tables) * (owners == owner)).argmax()
            tables = np.where(owners == owner, entries == chosen, tables)
        return tables.nonzero()[0]

    @cached_property
    def _prior_logs(self) -> Array:
        return np.asarray(np.log(self.space.prior[self.used]))

    def _usage(self, entries: Array, slots: Sequence[Array]) -> tuple[Array, Array]:
        whole = np.zeros((len(self.used), len(entries)), dtype=complex)
        whole[self.used] = entries.T
        totals, usage = self.space.buckets.usage(whole, slots)
        return totals, usage[:, self.used]

    def measure(self, logs: Array) -> Measured:
        space = self.space
        entries = np.exp(logs) * (1 + 1j * _STEP * (logs - self._prior_logs))
        slots = [
            probe * (1 - 1j * _STEP * likelihood)
            for probe, likelihood in zip(space.probes.values(), space.log_likelihood, strict=True)
        ]
        totals, usage = self._usage(entries[None], slots)

        def second(weights: Array, directions: Array) -> Array:
            terms = [
                (scope, weight * table)
                for (scope, table), weight in zip(space.functions, weights, strict=True)
            ]
            slots = [
                1 - 1j * _STEP * (term + likelihood)
                for term, likelihood in zip(space.by_scope(terms, np.add), space.log_likelihood, strict=True)
            ]
            lengths = _NUDGE / np.maximum(np.abs(directions).max(axis=1, keepdims=True), 1e-300)
            moves = lengths * directions
            _, usage = self._usage(entries * np.exp(np.vstack([moves, -moves])), slots)
            ahead, behind = np.split(usage.real + usage.imag / _STEP, 2)
            return np.asarray((ahead - behind) / (2 * lengths))

        value, masses = float(totals[0].imag / _STEP + space.log_evidence), usage[0].real
        return Measured(value, usage[0].imag / _STEP, masses, masses, totals[1:].real, usage[1:].real, second)

    def cost(self, logs: Array) -> Cost:
        return Cost(0.0, max(0.0, self.measure(logs).value))
