"""Compiled steps of the Levenberg-Marquardt method within bounds, on a block-arrow Jacobian."""

import math
from typing import NamedTuple

import numpy as np

from ifthen.arithmetic import Array

NORMAL, BINARY, CENSORED = range(3)
SUREST = 1e-6  # the least chance of a yes or a no, so that one slip does not cost infinitely much
SLIGHT = 1e-4  # a squared error, of 1% of the scale; gains on a cost far below it are not worth chasing


class Sparsity(NamedTuple):
    """Ratings and unknowns in blocks. A rating depends on the unknowns of its block and on shared ones.

    Those together are the block's front. A part is some blocks that can be fitted alone. An unknown that is
    neither in a block nor shared is held fixed. The first four fields hold boundaries within the later ones.
    """

    part_blocks: Array
    block_ratings: Array
    block_unknowns: Array
    block_fronts: Array
    ratings: Array
    unknowns: Array  # block by block, and last the shared ones
    fronts: Array  # as places in `unknowns`
    slots: Array  # (ratings, parameters): the unknown that is each parameter's value
    seats: Array  # the same, as a place in the front, or -1 if it is held fixed
    shared: int


class RunStates(NamedTuple):
    """The state of some runs. The first axis is the run; the second is the part, the unknown or the rating."""

    active: Array
    cost: Array
    damping: Array
    foreseen: Array  # the fall in cost that the trial would bring, were the predictions linear
    point: Array
    values: Array
    slopes: Array
    residuals: Array  # half the cost's derivative by each prediction,
    curvatures: Array  # and half its second derivative
    trial: Array
    trial_values: Array
    trial_slopes: Array
    trial_terms: Array  # (2, ratings): the residuals and curvatures of the trial in hand


class Observed(NamedTuple):
    """What some runs are fitted to. The first axis is the run, and the second the rating."""

    shares: Array
    weights: Array
    sd: Array
    noise: int


def _cost(noise: int, value: float, answer: float, sd: float) -> tuple[float, float, float]:
    """An answer's deviance times sd^2, which for normal noise is its squared error; and half its two derivatives."""
    if noise == BINARY:
        if not -SUREST <= value <= 1 + SUREST:
            return math.nan, 0.0, 0.0
        yes = min(max(value, SUREST), 1 - SUREST)
        no, refusals = 1 - yes, 1 - answer
        gap = answer * math.log(answer / yes) if answer > 0 else 0.0
        gap += refusals * math.log(refusals / no) if refusals > 0 else 0.0
        slope, curvature = refusals / no - answer / yes, refusals / (no * no) + answer / (yes * yes)
        return 2 * sd * sd * gap, sd * sd * slope, sd * sd * curvature
    if noise == NORMAL or 0 < answer < 1:
        return (value - answer) ** 2, value - answer, 1.0
    outwards = 1.0 if answer > 0 else -1.0
    z = outwards * (value - answer) / sd
    if z > -30:
        tail = math.erfc(-z / math.sqrt(2.0)) / 2
        log_tail, mills = math.log(tail), math.exp(-z * z / 2) / math.sqrt(2 * math.pi) / tail
        return -2 * sd * sd * log_tail, -outwards * sd * mills, mills * (z + mills)
    mills = -z - 1 / z + 2 / z**3  # the tail underflows, and its asymptotic series takes over
    return sd * sd * (z * z + math.log(2 * math.pi * mills * mills)), -outwards * sd * mills, 1 - 1 / (z * z)


def costs(noise: int, values: Array, answers: Array, sd: Array, found: Array) -> None:
    for i in range(len(values)):
        found[0, i], found[1, i], found[2, i] = _cost(noise, values[i], answers[i], sd[i])


def advance(
    sparsity: Sparsity, search: RunStates, answers: Observed, bounds: Array, tolerance: float
) -> None:
    """Judge the trial of each active part of each run, and propose its next."""
    work = np.zeros((3, search.point.shape[1]))
    for run in range(len(search.point)):
        for part in range(search.active.shape[1]):
            if not search.active[run, part]:
                continue
            first, last = sparsity.part_blocks[part], sparsity.part_blocks[part + 1]
            ratings = sparsity.ratings[sparsity.block_ratings[first] : sparsity.block_ratings[last]]
            unknowns = sparsity.unknowns[
                sparsity.block_unknowns[first] : sparsity.block_unknowns[last] + sparsity.shared
            ]
            if _judge(search, run, part, ratings, unknowns, answers, tolerance):
                _propose(sparsity, search, run, part, ratings, unknowns, bounds, work)


def _judge(
    search: RunStates,
    run: int,
    part: int,
    ratings: Array,
    unknowns: Array,
    answers: Observed,
    tolerance: float,
) -> bool:
    """Accept or reject the trial, and adapt the damping. Returns whether a new step is wanted."""
    point, trial, slopes = search.point[run], search.trial[run], search.slopes[run]
    tried, tried_slopes = search.trial_values[run], search.trial_slopes[run]
    share, weight, sd = answers.shares[run], answers.weights[run], answers.sd[run]
    cost, damping, before = 0.0, search.damping[run, part], search.cost[run, part]
    for i in ratings:
        own, search.trial_terms[0, i], search.trial_terms[1, i] = _cost(answers.noise, tried[i], share[i], sd)
        cost += weight[i] * own
        for j in range(slopes.shape[1]):
            cost += 0.0 * tried_slopes[i, j]  # NaN, unless the slope is finite
    if cost < before:
        gain = min((before - cost) / search.foreseen[run, part], 1.0)
        damping = max(damping * max(0.2, 1 - (2 * gain - 1) ** 3), 1e-10)
        search.cost[run, part] = cost
        for u in unknowns:
            point[u] = trial[u]
        for i in ratings:
            search.values[run, i] = tried[i]
            search.residuals[run, i] = weight[i] * search.trial_terms[0, i]
            search.curvatures[run, i] = weight[i] * search.trial_terms[1, i]
            for j in range(slopes.shape[1]):
                slopes[i, j] = tried_slopes[i, j]
        done = (before - cost < tolerance * (cost + SLIGHT * len(ratings)) and gain > 0.25) or cost < 1e-18
    elif before == np.inf:  # the start has no predictions, so it retreats towards the first one
        for u in unknowns:
            trial[u] = (trial[u] + point[u]) / 2
        return False
    else:
        damping *= 6
        done = damping > 1e8 or 0 <= search.foreseen[run, part] < 1e-3 * tolerance * before
    search.damping[run, part], search.active[run, part] = damping, not done
    return not done


def _propose(
    sparsity: Sparsity,
    search: RunStates,
    run: int,
    part: int,
    ratings: Array,
    unknowns: Array,
    bounds: Array,
    work: Array,
) -> None:
    """Set the trial to the damped Gauss-Newton step from the point."""
    point, slopes, residual = search.point[run], search.slopes[run], search.residuals[run]
    curvature, damping = search.curvatures[run], search.damping[run, part]
    gradient, ridge, step = work[0], work[1], work[2]
    for u in unknowns:
        gradient[u] = 0.0
    for i in ratings:
        for j in range(slopes.shape[1]):
            gradient[sparsity.slots[i, j]] += residual[i] * slopes[i, j]
    for u in unknowns:
        # Coleman and Li's scaling: an unknown slows as it nears the bound that it is heading for.
        room = point[u] - bounds[0, u] if gradient[u] > 0 else bounds[1, u] - point[u]
        ridge[u] = damping / (bounds[1, u] - bounds[0, u]) ** 2 + abs(gradient[u]) / max(room, 1e-100)
        step[u] = -gradient[u]
    solve(sparsity, part, slopes, curvature, ridge, step)
    for u in unknowns:
        lowest, highest = 0.99 * (bounds[0, u] - point[u]), 0.99 * (bounds[1, u] - point[u])
        step[u] = min(max(step[u], lowest), highest)
        search.trial[run, u] = point[u] + step[u]
    foreseen = 0.0
    for i in ratings:
        change = 0.0
        for j in range(slopes.shape[1]):
            change += slopes[i, j] * step[sparsity.slots[i, j]]
        foreseen -= change * (curvature[i] * change + 2 * residual[i])
    search.foreseen[run, part] = abs(foreseen)


def solve(sparsity: Sparsity, part: int, slopes: Array, weight: Array, ridge: Array, right: Array) -> None:
    """Overwrite `right` with x, where (J'WJ + ridge) x = right, and `ridge` with the pivots.

    Each block's unknowns are eliminated within its front, which leaves a Schur complement on the shared ones.
    """
    first, last = sparsity.part_blocks[part], sparsity.part_blocks[part + 1]
    starts, fronts, seats = sparsity.block_unknowns, sparsity.fronts, sparsity.seats
    shared = sparsity.unknowns[starts[-1] :]
    complement = np.zeros((len(shared), len(shared)))
    edges, widest = sparsity.block_fronts, 0
    for block in range(first, last):
        widest = max(widest, edges[block + 1] - edges[block])
    work, factors = np.empty((widest, widest)), np.empty((starts[last] - starts[first], widest))
    members = np.empty((last - first, widest), dtype=np.uint32)
    for block in range(first, last):
        places = fronts[edges[block] : edges[block + 1]]
        for a in range(len(places)):
            members[block - first, a] = sparsity.unknowns[places[a]]
        front = members[block - first, : len(places)]
        own = starts[block + 1] - starts[block]
        work.fill(0.0)
        for i in sparsity.ratings[sparsity.block_ratings[block] : sparsity.block_ratings[block + 1]]:
            for j in range(slopes.shape[1]):
                scaled = weight[i] * slopes[i, j]
                if scaled != 0 and seats[i, j] >= 0:
                    for k in range(j, slopes.shape[1]):
                        a, b = seats[i, j], seats[i, k]
                        if b >= 0:
                            work[np.uint32(min(a, b)), np.uint32(max(a, b))] += scaled * slopes[i, k]
        _eliminate(work, front, own, ridge, right)
        for a in range(own):
            for b in range(a, len(front)):
                factors[starts[block] - starts[first] + a, b] = work[a, b]
        for a in range(own, len(front)):
            row = complement[places[a] - starts[-1]]
            for b in range(a, len(front)):
                row[places[b] - starts[-1]] += work[a, b]
    _eliminate(complement, shared, len(shared), ridge, right)
    _substitute(complement, shared, len(shared), ridge, right)
    for block in range(first, last):
        front = members[block - first, : edges[block + 1] - edges[block]]
        _substitute(
            factors[starts[block] - starts[first] :], front, starts[block + 1] - starts[block], ridge, right
        )


def _eliminate(upper: Array, front: Array, count: int, ridge: Array, right: Array) -> None:
    for a in range(count):
        ridge[front[a]] += max(upper[a, a], 0.0)
        for b in range(a + 1, len(front)):
            if upper[a, b] != 0:
                factor = upper[a, b] / ridge[front[a]]
                right[front[b]] -= factor * right[front[a]]
                source, row = upper[a, b : len(front)], upper[b, b : len(front)]
                for c in range(len(row)):
                    row[c] -= factor * source[c]


def _substitute(upper: Array, front: Array, count: int, pivots: Array, right: Array) -> None:
    for a in range(count - 1, -1, -1):
        total = right[front[a]]
        for b in range(a + 1, len(front)):
            total -= upper[a, b] * right[front[b]]
        right[front[a]] = total / pivots[front[a]]
