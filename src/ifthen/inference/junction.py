"""Junction trees: plan one, know its cost, and then pass messages along it.

The tree is that of bucket elimination. Each variable in an `Order` has a bucket, which multiplies the factors and
messages whose earliest variable it is, sums the variable out, and sends that message on. The root's message is
the joint distribution of the kept variables. A pass back down gives the marginals.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from itertools import product

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiled import each, kernels, spend, threads
from ifthen.inference import passing_kernels, planning_kernels
from ifthen.inference.factors import Factors
from ifthen.inference.passing_kernels import Layout
from ifthen.inference.planning_kernels import FREE, KEPT, UNUSED

WORK = 2**35  # entries visited by one pass
MESSAGES = 2**26  # numbers held at once, beside as many masses
TOO_WIDE = "Fewer variables spoken of together, or ones that lie closer in the network, make the job smaller."

# No message exceeds 1, so underflow costs each entry at most 1e-308. If the total is smaller than this, that
# could matter, and we start again with logarithms.
SMALLEST_TOTAL = 1e-120
HOPELESS = 2.0**46  # the entries at which we give up an order
STEPS_A_VARIABLE = 150  # the time to place one variable in an order, in entries visited
PLANNING = 10**8  # the most time to spend on one plan, in the same unit
CACHED = 2**20  # messages that stay in the processor's cache

NONE = np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Order:
    """An order of elimination. `cost` counts the entries of its buckets."""

    factors: Factors
    used: Array  # (factors,): 1 for those that take part
    fixed: Array  # (variables,): FREE, KEPT, UNUSED, or the state at which the variable is held
    keep: Array  # the kept variables, in the order of the root's axes
    variables: Array  # the free ones, in the order of elimination
    cost: float
    length: int  # the number of axes of all the messages
    directed: int = 0  # the tables whose variables go before their parents

    @classmethod
    def greedy(cls, factors: Factors, wanted: Array = NONE, keep: Array = NONE) -> "Order":
        """A first order, for the weights, the `wanted` and kept variables, and the ancestors of all those."""
        loops = kernels(planning_kernels, 10 * len(factors.members))
        used, fixed = loops.select(factors.arrays, factors.tables, wanted, keep)
        found = loops.eliminate(factors.sizes, factors.starts, factors.members, used, fixed, 0, 0, HOPELESS)
        order = cls(factors, used, fixed, keep, *found)
        # Foreseen now, so that a heavy job is not planned at length in the interpreter.
        spend(STEPS_A_VARIABLE * len(order.variables) + order.cost / 2)
        return order

    @property
    def effort(self) -> int:
        """The cost of finding another such order."""
        return STEPS_A_VARIABLE * len(self.variables) + 5 * self.length + 2000

    def again(self, trial: int, budget: float = HOPELESS) -> "Order":
        """Another order for the same job. See `planning_kernels.eliminate` for the trials."""
        factors = self.factors
        variables, cost, length = kernels(planning_kernels, self.effort).eliminate(
            factors.sizes,
            factors.starts,
            factors.members,
            self.used,
            self.fixed,
            self.directed,
            trial,
            budget,
        )
        return replace(self, variables=variables, cost=cost, length=length)

    def improved(self, passes: float) -> "Order":
        """The best of as many more orders as are worth trying for so many passes."""
        best = self
        for trial in range(1, 300):
            worthwhile = trial * self.effort < min(passes * best.cost / 6, PLANNING)
            if not worthwhile or (trial > 5 and best.cost > HOPELESS):
                break
            best = min(best, self.again(trial, min(best.cost, HOPELESS)), key=lambda order: order.cost)
        return best

    def tree(self) -> "Tree":
        cost = math.inf if self.cost > HOPELESS else self.cost
        limits.require(cost, WORK, "steps in exact inference on this network", TOO_WIDE)
        layout = kernels(planning_kernels, 0).lay_out(
            self.factors.arrays, self.used, self.fixed, self.variables, self.keep, self.length
        )
        return Tree(self, layout)


@dataclass(frozen=True, eq=False)
class Passed:
    """A tree after its messages have gone up, and perhaps down. With `logs`, the arrays hold logarithms."""

    log_total: float
    logs: bool | None
    values: Array  # the factors and then the messages, end to end
    masses: Array  # the probabilities of the same places, except in the network's own tables
    marginals: Array  # of all the variables, end to end

    def plain(self, numbers: Array) -> Array:
        """Some of these arrays' numbers, as probabilities."""
        return np.exp(numbers) if self.logs else numbers


@dataclass(frozen=True, eq=False)
class Sums:
    """What a tree gives. All but the total are probabilities, and are meaningless if the total is 0."""

    log_total: float
    kept: Array  # the joint of the kept variables
    marginals: Array  # of all the variables, end to end; zeros for those that the tree leaves out
    weights: Array  # the masses of the places of the factors after the tables, end to end


@dataclass(frozen=True, eq=False)
class Tree:
    order: Order
    layout: Layout

    @property
    def offsets(self) -> Array:
        """Where each factor and then each message begins among the values, and where the last ends."""
        return self.layout[-1]

    @property
    def memory(self) -> int:
        """The entries of all the messages."""
        return int(self.offsets[-1]) - len(self.order.factors.values)

    def passed(self, down: bool, fixed: Array | None = None, logs: bool | None = None) -> Passed:
        """Pass the messages. Unless `fixed` gives one slice's states, a tiny total starts again in logarithms."""
        factors, offsets = self.order.factors, self.offsets
        limits.require(self.memory, 2 * MESSAGES, "numbers held in exact inference on this network", TOO_WIDE)
        sweep = kernels(passing_kernels, (3 if down else 1) * (2 * self.order.cost + self.memory)).sweep
        tree = self.layout, factors.sizes, self.order.fixed if fixed is None else fixed, factors.tables
        state_starts = np.add.accumulate(factors.sizes) - factors.sizes
        states = int(state_starts[-1] + factors.sizes[-1]) if down and len(state_starts) else 0
        values, masses, marginals = np.zeros(offsets[-1]), np.zeros(offsets[-1] * down), np.zeros(states)
        values[: len(factors.values)] = factors.values
        if logs:
            with np.errstate(divide="ignore"):
                values, masses, marginals = np.log(values), masses - np.inf, marginals - np.inf
        sweep(*tree, values, masses, marginals, state_starts, False, logs)
        root = values[offsets[-2] :]
        total = float((np.logaddexp if logs else np.add).reduce(root))
        if not logs and total < SMALLEST_TOTAL and fixed is None:
            del values, masses, root
            return self.passed(down, fixed, True)
        log_total = total if logs else math.log(total) if total >= 1e-250 else -math.inf
        if down and log_total > -math.inf:
            masses[offsets[-2] :] = root - total if logs else root / total
            sweep(*tree, values, masses, marginals, state_starts, True, logs)
        return Passed(log_total, logs, values, masses, marginals)

    def sums(self, down: bool, share_threads: bool = False) -> Sums:
        """Pass the messages, in slices if that saves memory or gives a second thread work."""
        tree, sliced = self._sliced(1 if share_threads else threads(self.order.cost))
        if not sliced:
            return self._sums(self.passed(down))
        found = tree._in_slices(sliced, self.order.keep, down, None)
        if found.log_total < math.log(SMALLEST_TOTAL):
            return tree._in_slices(sliced, self.order.keep, down, True)
        return found

    def _sums(self, passed: Passed) -> Sums:
        factors = self.order.factors
        kept = passed.values[self.offsets[-2] :]
        if passed.log_total > -math.inf:
            kept = np.exp(kept - passed.log_total) if passed.logs else kept / math.exp(passed.log_total)
        weights = passed.masses[factors.offsets[factors.tables] : len(factors.values)].copy()
        return Sums(passed.log_total, kept, passed.plain(passed.marginals), passed.plain(weights))

    def _sliced(self, parts: int) -> tuple["Tree", list[int]]:
        """A smaller tree, and the variables whose states must be taken one by one to use it."""
        tree, slices = self, 1
        sliced: list[int] = []
        while tree.memory > CACHED or slices < parts:
            order, sizes = tree.order, tree.order.factors.sizes
            variable, _, _, _, starts, members, offsets = tree.layout
            count = len(order.used)
            entries = np.diff(offsets[count:]) * np.where(variable < 0, 1, sizes[variable])
            share = np.bincount(members[starts[count] :], entries.repeat(np.diff(starts[count:])), len(sizes))
            share[variable[:-1]] += entries[:-1]
            # Every slice repeats the buckets without the variable.
            waste = (entries.sum() - share + order.effort + len(order.factors.values) / 4) * (sizes - 1)
            waste = np.where((order.fixed == FREE) | (order.fixed == KEPT), waste, np.inf)
            v = int(np.argmin(waste / np.log(np.maximum(sizes, 2))))
            # On a long network no one variable holds much of the memory, so the tree stays as it is if it fits.
            spread_thin = share[v] < entries.sum() / 10
            too_large = tree.memory > (2 * MESSAGES // min(slices, 2) if spread_thin else MESSAGES // 2)
            allowed = math.inf if too_large else 0.5 if slices < parts else 0.15
            if waste[v] >= allowed * entries.sum():
                break
            fixed, slices = order.fixed.copy(), slices * int(sizes[v])
            fixed[v] = 0
            cost = entries.sum() - share[v] + share[v] / sizes[v]
            limits.require(cost * slices, WORK, "steps in exact inference on this network", TOO_WIDE)
            variables, keep = order.variables[order.variables != v], order.keep[order.keep != v]
            tree = replace(order, fixed=fixed, keep=keep, variables=variables, cost=cost).tree()
            sliced.append(v)
        return tree, sliced

    def _in_slices(self, sliced: list[int], keep: Array, down: bool, logs: bool | None) -> Sums:
        def one(states: Sequence[int]) -> Sums:
            fixed = self.order.fixed.copy()
            fixed[sliced] = states
            return self._sums(self.passed(down, fixed, logs))

        sizes = self.order.factors.sizes
        jobs = list(product(*map(range, sizes[sliced])))
        sums = [np.zeros(sizes[keep]), np.zeros(1), np.zeros(1)]
        unit, total = -math.inf, 0.0  # the sums are in units of exp(unit)
        for states, part in zip(jobs, each(one, jobs, len(jobs) * self.order.cost), strict=True):
            if part.log_total == -math.inf:
                continue
            if part.log_total > unit + 100:
                shrink, unit = math.exp(unit - part.log_total), part.log_total
                total *= shrink
                for array in sums:
                    array *= shrink
            share = math.exp(part.log_total - unit)
            held = dict(zip(sliced, states, strict=True))
            place = (*(held.get(v, slice(None)) for v in keep), ...)
            sums[0][place] += share * part.kept.reshape(sizes[self.order.keep])
            sums[1:] = sums[1] + share * part.marginals, sums[2] + share * part.weights
            total += share
        if not total:
            return Sums(-math.inf, *sums)
        return Sums(unit + math.log(total), *(array.ravel() / total for array in sums))


def joint(factors: Factors, keep: Array = NONE) -> tuple[float, Array]:
    """The logarithm of the factors' total, and the joint distribution of some variables.

    Only their ancestors and the weights' take part.
    """
    sums = Order.greedy(factors, keep=keep).improved(1).tree().sums(down=False)
    return sums.log_total + factors.log_scale, sums.kept.reshape(factors.sizes[keep])


def sample(factors: Factors, count: int, generator: "np.random.Generator") -> Array:
    """States of the network's variables, (variables, count). Only the weights' ancestors need a tree."""
    drawn = np.zeros((len(factors.sizes), count), dtype=np.min_scalar_type(-int(factors.sizes.max())))
    order = Order.greedy(factors).improved(1)
    tree = order.tree()
    passed = tree.passed(down=False)
    drawn[order.fixed >= 0] = order.fixed[order.fixed >= 0, None]
    draw = kernels(passing_kernels, 10 * count * len(order.variables)).draw
    for b in reversed(range(len(order.variables))):
        chance = generator.random(count)
        draw(tree.layout, factors.sizes, order.fixed, b, passed.values, chance, drawn, passed.logs)
    families = {v: factors.members[factors.starts[v] : factors.starts[v + 1]] for v in range(factors.tables)}
    for v in TopologicalSorter({v: family[:-1].tolist() for v, family in families.items()}).static_order():
        if order.fixed[v] == UNUSED:
            rows = factors.values[factors.offsets[v] : factors.offsets[v + 1]].reshape(-1, factors.sizes[v])
            bounds, chance, row = rows.cumsum(axis=1), generator.random(count), np.zeros(1, dtype=np.intp)
            for parent in families[v][:-1]:
                row = row * factors.sizes[parent] + drawn[parent]
            for bound in (bounds[:, :-1] / bounds[:, -1:]).T:
                drawn[v] += chance >= bound[row]
    return drawn[: factors.tables]


def all_marginals(factors: Factors) -> Sums:
    """Calibrate one tree, or several for the ancestors of groups of variables if that costs less."""
    whole = Order.greedy(factors, np.arange(factors.tables))
    if whole.cost < 10 * whole.effort:
        return whole.tree().sums(down=True)
    is_sink = np.bincount(factors.members[: factors.starts[factors.tables]]) == 1
    orders = _divided(whole, np.flatnonzero(is_sink), Order.greedy(factors).cost)
    trees = sorted((order.improved(1).tree() for order in orders), key=lambda tree: -tree.order.cost)
    cost = sum(tree.order.cost for tree in trees)
    limits.require(cost, WORK, "steps in exact inference on this network", TOO_WIDE)
    if trees[0].order.cost > cost / 2:
        parts = [tree.sums(down=True) for tree in trees]
    else:
        parts = list(each(lambda tree: tree.sums(down=True, share_threads=True), trees, cost))
    for tree, part in zip(trees[1:], parts[1:], strict=True):
        np.copyto(
            parts[0].marginals, part.marginals, where=(tree.order.fixed != UNUSED).repeat(factors.sizes)
        )
    return parts[0]


def _divided(whole: Order, sinks: Array, least: float) -> list[Order]:
    """Orders that cover the sinks. None can cost much less than `least`, that of the weights alone."""
    if len(sinks) < 2 or whole.cost < 10 * whole.effort + 2 * least:
        if whole.cost > WORK:  # refuse now, before the other sinks are planned
            whole = whole.improved(1).tree().order
        return [whole]
    parts = []
    for half in np.array_split(sinks, 2):
        order = Order.greedy(whole.factors, half)
        # A half that saves nothing may still have quarters that do, which is worth seeing only on heavy
        # trees.
        promising = order.cost < 0.7 * whole.cost or whole.cost > 10 * len(sinks) * whole.effort
        parts += _divided(order, half, least) if promising else [order]
    return parts if sum(part.cost + part.effort for part in parts) < whole.cost else [whole]
