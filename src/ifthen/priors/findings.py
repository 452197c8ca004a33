"""Bayes' rule for many cases at once: the same questions, given each case's findings.

Findings are an array (variables, cases) of state indices, with -1 where a variable was not observed.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ifthen import progress
from ifthen.arithmetic import Array
from ifthen.compiled import each, kernels
from ifthen.errors import LimitError
from ifthen.inference import cases_kernels, events
from ifthen.inference.chain import CellChain
from ifthen.inference.factors import Weight, whole
from ifthen.inference.junction import Order
from ifthen.priors.network import Network
from ifthen.worlds.beliefs import Beliefs, Grid
from ifthen.worlds.features import ALWAYS, Event, Feature, Value, leaves, restricted

Question = tuple[Feature, Event]  # the expectation of a feature, given an event

LANES = 64  # cases that take each step together
WORKSPACE = 2**24  # numbers in any one array of a batch
BATCH_WORK = 2**23  # links times cases in one batch, which has at least FEWEST_BLOCKS blocks of lanes
FEWEST_BLOCKS = 6
SORTED_LINKS = 15_000  # on a longer chain, it pays to sort the cases
SORTED_VARIABLES = 12
# Underflow costs a probability at most 1e-308, so one below this is computed again, with logarithms.
SMALLEST = 1e-250
# Times in nanoseconds, to choose between one chain for all cases and a smaller tree for each.
_TO_LIST, _TO_WEIGH, _TO_PASS, _TO_PLAN = 50, 0.5, 3, 200_000  # the last a case, the others an entry


@dataclass(frozen=True, eq=False)
class Answers:
    values: Array  # (questions, cases); NaN where the question's condition cannot hold with the findings
    possible: Array  # (cases,): whether the findings can hold


def answers(
    beliefs: Beliefs, names: Sequence[str], findings: Array, questions: Sequence[Question]
) -> Answers:
    """`names` has the variable of each row of `findings`."""
    if not isinstance(beliefs, Network):
        return _by_listing(beliefs, names, findings, questions)
    if all(events.is_narrow(*question) for question in questions):
        with suppress(LimitError):  # findings cut loops, so each case alone may still fit
            if found := _by_chain(beliefs, names, findings, questions):
                return found
    return _one_by_one(beliefs, names, findings, questions)


def groups(columns: Array) -> list[Array]:
    """The indices of the columns of a matrix, with equal columns together."""
    labels = _labels(columns)
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _labels(columns: Array) -> Array:
    """For each column of a matrix a number from 0 on, which it shares with the columns that equal it."""
    labels, count = np.zeros(columns.shape[1], np.int64), 1
    for row in columns:
        digits = np.unique(row, return_inverse=True)[1] if row.dtype.kind == "f" else row + 1
        if count * (base := int(digits.max()) + 1) > 2**62:
            labels, count = np.unique(labels, return_inverse=True)[1], len(labels)
        labels, count = labels * base + digits, count * base
    return np.unique(labels, return_inverse=True)[1]


def _quotients(sums: Array) -> Answers:
    """From the rows: each question's numerator and denominator, and last the findings' probability."""
    with np.errstate(invalid="ignore"):
        return Answers(sums[:-1:2] / sums[1::2], sums[-1] > 0)


def _features(questions: Sequence[Question]) -> list[Feature]:
    return [part for feature, given in questions for part in (restricted(feature, given), given)]


def _by_listing(
    beliefs: Beliefs, names: Sequence[str], findings: Array, questions: Sequence[Question]
) -> Answers:
    """Add up the worlds that agree with each case, once for each set of variables that is observed."""
    features = [*_features(questions), ALWAYS]
    indices = [Value(name, tuple(map(float, range(len(beliefs.variables[name].states))))) for name in names]
    worlds = beliefs.worlds([*features, *indices])
    states = np.array(
        [np.broadcast_to(worlds.columns[name], worlds.shape).ravel() for name in names], np.int32
    )
    labels, masses = _labels(states), beliefs.masses(worlds)
    totals = [np.bincount(labels, (masses * feature.on(worlds.columns)).ravel()) for feature in features]
    kinds = states[:, np.unique(labels, return_index=True)[1]]
    sums = np.empty((len(features), findings.shape[1]))
    for cases in progress.track(groups(findings < 0), "Scoring cases"):
        observed = findings[:, cases[0]] >= 0
        labels = _labels(np.hstack([kinds[observed], findings[:, cases][observed]]))
        for row, total in zip(sums, totals, strict=True):
            row[cases] = np.bincount(labels[: len(total)], total, len(labels))[labels[len(total) :]]
    return _quotients(sums)


def _one_by_one(
    network: Network, names: Sequence[str], findings: Array, questions: Sequence[Question]
) -> Answers:
    """A tree for each different case, which leaves out what does not bear on it."""
    found = Answers(np.full((len(questions), findings.shape[1]), np.nan), np.zeros(findings.shape[1], bool))
    for cases in progress.track(groups(findings), "Scoring cases"):
        observed = network.times(_weights(network, names, findings[:, cases[0]]))
        if observed.log_total > -math.inf:
            found.possible[cases] = True
            for row, question in zip(found.values, questions, strict=True):
                row[cases] = observed.conditional(*question)
    return found


def _weights(network: Network, names: Sequence[str], states: Array) -> list[Weight]:
    sizes = [len(network.variables[name].states) for name in names]
    return [
        (whole({name: size}), 1.0 * (np.arange(size) == state))
        for name, size, state in zip(names, sizes, states.tolist(), strict=True)
        if state >= 0
    ]


def _by_chain(
    network: Network, names: Sequence[str], findings: Array, questions: Sequence[Question]
) -> Answers | None:
    """One pass over all the cases, unless a tree for each would be quicker."""
    asked, readers = _asked_cells(network, questions)
    observed = [whole({name: len(network.variables[name].states)}) for name in names]
    if not _chain_pays(network, names, findings, observed, asked):
        return None
    chain, count = CellChain.of(network.factors, observed + asked), findings.shape[1]
    slots, starts = len(chain.slot_masses), np.array(chain.starts)
    lanes, cells = max(1, min(LANES, WORKSPACE // slots)), chain.starts[-1] - chain.starts[len(names)]
    arrays, work = (chain.spans, chain.chances, chain.links), count * len(chain.links)
    loops, findings = kernels(cases_kernels, 2 * work), np.ascontiguousarray(findings, np.int32)
    blocks = min(BATCH_WORK // len(chain.links), WORKSPACE // (cells + len(names)), 2**13) // lanes
    step = lanes * max(blocks, FEWEST_BLOCKS)
    order = (
        _alike_together(chain, findings)
        if count > step and len(chain.links) > SORTED_LINKS
        else np.arange(count)
    )
    found, doubtful = Answers(np.empty((len(questions), count)), np.empty(count, bool)), np.empty(count, bool)

    def batch(part: Array) -> None:
        some, masses = findings.take(part, axis=1), np.empty((cells + 1, len(part)))
        loops.weigh(*loops.restrict(*arrays, slots, starts, some), slots, starts, some, lanes, masses)
        # Each sum is taken in the same order, so that no probability exceeds 1.
        sums = np.array(
            [*((values[:, None] * masses[own]).sum(axis=0) for own, values in readers), masses[-1]]
        )
        quotients = _quotients(sums)
        found.values[:, part], found.possible[part] = quotients.values, quotients.possible
        doubtful[part] = (sums[1::2] < SMALLEST).any(axis=0) | (sums[-1] < SMALLEST)

    parts = np.split(order, range(step, count, step))
    for _ in progress.track(each(batch, parts, work / 20), "Scoring cases", len(parts)):
        pass
    if doubtful.any() and _may_underflow(network):
        again = _one_by_one(network, names, findings[:, doubtful], questions)
        found.values[:, doubtful], found.possible[doubtful] = again.values, again.possible
    return found


def _alike_together(chain: CellChain, findings: Array) -> Array:
    """An order of the cases, by the variables that rule out most entries. A batch skips what all its cases do."""
    restrict, left = kernels(cases_kernels, len(chain.links) * len(findings)).restrict, []
    for v, states in enumerate(findings):
        case = np.full((len(findings), 1), -1, np.int32)
        case[v] = max(states[0], 0)
        kept = restrict(
            chain.spans, chain.chances, chain.links, len(chain.slot_masses), np.array(chain.starts), case
        )
        left.append(len(kept[-1]))
    return np.argsort(_labels(findings[np.argsort(left)[:SORTED_VARIABLES]]), kind="stable")


def _asked_cells(
    network: Network, questions: Sequence[Question]
) -> tuple[list[Grid], list[tuple[slice, Array]]]:
    """A grid for each set of variables that is asked about, and each feature's cells and values on them."""
    scopes = [
        frozenset(leaf.variable for part in question for leaf in leaves(part)) for question in questions
    ]
    grids: dict[frozenset[str], tuple[Grid, slice]] = {}
    end = 0
    for scope in dict.fromkeys(scopes):
        if len(scope) == 1:
            grid = whole({name: len(network.variables[name].states) for name in scope})
        else:
            grid = network.worlds(
                _features([q for q, own in zip(questions, scopes, strict=True) if own == scope])
            )
        grids[scope] = grid, slice(end, end := end + math.prod(grid.shape))
    readers = []
    for question, (grid, cells) in zip(questions, map(grids.__getitem__, scopes), strict=True):
        for feature in _features([question]):
            readers.append((cells, np.broadcast_to(feature.on(grid.columns), grid.shape).ravel()))
    return [grid for grid, _ in grids.values()], readers


def _chain_pays(
    network: Network, names: Sequence[str], findings: Array, observed: list[Grid], asked: list[Grid]
) -> bool:
    if sum(math.prod(grid.shape) for grid in asked) * LANES * FEWEST_BLOCKS > WORKSPACE:
        return False
    count, probes = findings.shape[1], [(grid, np.ones(grid.shape)) for grid in asked + observed]
    together = Order.greedy(network.factors.times(probes)).improved(count / LANES).cost
    if (time := together * (_TO_WEIGH + _TO_LIST / count)) < _TO_PLAN:
        return True
    sample = findings.T[:: max(1, count // 4)]
    weighted = [
        network.factors.times(_weights(network, names, case) + probes[: len(asked)]) for case in sample
    ]
    alone = sum(Order.greedy(factors).cost for factors in weighted) / len(sample)
    return bool(time < (_TO_PLAN + _TO_PASS * alone) * (1 + len(asked)))


def _may_underflow(network: Network) -> bool:
    """Whether a possible world might weigh less than SMALLEST. If not, a probability of 0 is truly 0."""
    factors = network.factors
    least = np.minimum.reduceat(np.where(factors.values > 0, factors.values, 1), factors.offsets[:-1])
    return bool(np.log(least).sum() < math.log(SMALLEST))
