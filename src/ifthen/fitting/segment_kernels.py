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
    ends, candidate = np.empty((2, size)), np.empty(size)
    for point in range(len(stated)):
        row, column = stated[point], found[:, point]
        column[:] = 0.0
        ends[0] = 0.0
        for end in range(2):
            farthest, chosen, factor = -1.0, 0, math.nan
            for k in range(size):
                total, distance, lowest = 0.0, 0.0, 0.0
                for i in range(size):
                    total += row[(k + 1) * size + i]
                for i in range(size):
                    candidate[i] = row[(k + 1) * size + i] / total
                    distance += abs(candidate[i] - ends[0, i]) * end
                    lowest = min(lowest, candidate[i])
                if total != 0 and lowest > -1e-15 and distance > farthest:
                    farthest, chosen, factor = distance, k, 1 / total
            column[end * size + chosen] = factor
            for i in range(size):
                ends[end, i] = max(row[(chosen + 1) * size + i] * factor, 0.0)
        column[-3], column[-2], column[-1], odds = _search(row, ends, row[-1] - 1, memory[places[point], 0])
        memory[places[point], 0] = odds if abs(odds) < _FAR / 4 else 0.0


def _search(prior: Array, ends: Array, order: float, odds: float) -> tuple[float, float, float, float]:
    """Newton's method, within a bracket, on the log odds of the first end.

    At the minimum, the ratios Q/P of the cells that rise along the segment and of those that fall have the
    same power mean of this order. The gap between the logs of those means is nearly linear in the log odds.
    """
    low, high = -_FAR, _FAR
    near = far = curvature = 0.0
    for _ in range(200):
        growth = math.exp(odds)
        near, far = growth / (1 + growth), 1 / (1 + growth)
        length = rising = falling = rising_rate = falling_rate = 0.0
        for i in range(ends.shape[1]):
            direction, mass = ends[0, i] - ends[1, i], near * ends[0, i] + far * ends[1, i]
            if direction != 0:
                slope, rate = _slope(mass / prior[i], order)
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
