"""Compiled search for the closest beliefs where the constraints leave only a line segment of them.

Two constraints on two variables do that. The search takes a power of its own at every point, and makes the
bundled one-step theories fit three times as fast as projection_kernels.py does.
"""

import math

import numpy as np

from ifthen.arithmetic import Array

_FAR = 100.0  # log odds at which a point has reached an end of the segment


def closest(stated: Array, size: int, places: Array, memory: Array, found: Array) -> None:
    """Each row of `stated` holds a prior on `size` cells, `size` candidates for the ends, and the power.

    Its column of `found` gets the factors that make each end from the candidates, then the weights of the two
    ends in the closest point, and 1 over the divergence's curvature there. All are NaN if there are no ends.
    The search starts from the log odds at the point's place in `memory`, and leaves its own there.
    """
    ends, shares, factors = np.empty((3, size)), np.empty((size, size)), np.empty(size)
    for point in range(len(stated)):
        for k in range(size):
            total = 0.0
            for i in range(size):
                total += stated[point, (k + 1) * size + i]
            factors[k] = 1 / total
            for i in range(size):
                shares[k, i] = stated[point, (k + 1) * size + i] * factors[k]
                if not -1e-15 < shares[k, i] < math.inf:
                    factors[k] = math.nan
            ends[2, k] = 1 / stated[point, k]
        for end in range(2):
            farthest, chosen = -1.0, 0
            for k in range(size):
                distance, found[end * size + k, point] = 0.0, 0.0
                for i in range(size * end):
                    distance += abs(shares[k, i] - ends[0, i])
                if factors[k] == factors[k] and distance > farthest:
                    farthest, chosen = distance, k
            found[end * size + chosen, point] = factors[chosen]
            for i in range(size):
                ends[end, i] = max(shares[chosen, i], 0.0) + 0 * factors[chosen]
        near, far, flatness, odds = _search(ends, stated[point, -1] - 1, memory[places[point], 0])
        found[2 * size, point], found[2 * size + 1, point], found[2 * size + 2, point] = near, far, flatness
        memory[places[point], 0] = odds if abs(odds) < _FAR / 4 else 0.0


def _search(ends: Array, order: float, odds: float) -> tuple[float, float, float, float]:
    """Newton's method, within a bracket, on the log odds of the first end. The last row of `ends` is 1 / prior.

    At the minimum, the ratios Q/P of the cells that rise along the segment and of those that fall have the
    same power mean of this order. The gap between the logs of those means is nearly linear in the log odds.
    """
    low, high = -_FAR, _FAR
    near = far = curvature = 0.0
    for _ in range(200):
        growth = math.exp(odds)
        far = 1 / (1 + growth)
        near = growth * far
        length = rising = falling = rising_rate = falling_rate = 0.0
        for i in range(ends.shape[1]):
            direction, mass = ends[0, i] - ends[1, i], near * ends[0, i] + far * ends[1, i]
            if direction != 0:
                slope, rate = _slope(mass * ends[2, i], order)
                if direction > 0:
                    length += direction
                    rising += direction * slope
                    rising_rate += direction * direction * rate / mass
                else:
                    falling -= direction * slope
                    falling_rate += direction * direction * rate / mass
        curvature = rising_rate + falling_rate
        if not length > 1e-14:
            return near, far, 0.0, 0.0
        if abs(order) < 1e-7:
            gap, rate = rising - falling, curvature
        else:
            gap, rate = math.log(rising / falling) / order, rising_rate / rising + falling_rate / falling
        low, high = (low, odds) if gap > 0 else (odds, high)
        step = -gap / (rate * near * far)
        if abs(step) < 1e-7:  # after which the error is about its square
            return near * (1 + far * step), far * (1 - near * step), 1 / curvature, odds + step
        if not high - low > 1e-12:
            break
        odds = odds + step if low < odds + step < high else (low + high) / 2
    return near, far, 1 / curvature if abs(odds) < _FAR - 1 else 0.0, odds


def _slope(ratio: float, order: float) -> tuple[float, float]:
    """The ratio to this power, or its log under KL; and the derivative of f' by that log."""
    if abs(order) < 1e-7:
        return math.log(ratio), 1.0
    power = 1 / ratio if order == -1 else 1 / math.sqrt(ratio) if order == -0.5 else math.pow(ratio, order)
    return power, power
