"""The loops over cells' levels. `margins.Levels` describes the arrays."""

import math

import numpy as np

from ifthen.arithmetic import Array

_RUN = 4096  # cells whose values are added up before they join the totals, which keeps rounding small


def gather(codes: Array, cells: Array, totals: Array) -> None:
    """Add each cell's value to the totals of its levels."""
    run, part = max(_RUN, 4 * len(totals)), np.zeros(len(totals))
    for first in range(0, len(cells), run):
        last = min(first + run, len(cells))
        for block in range(len(codes)):
            levels, values = codes[block, first:last], cells[first:last]
            for cell in range(len(levels)):
                part[levels[cell]] += values[cell]
        for level in range(len(totals)):
            totals[level] += part[level]
            part[level] = 0.0


def scatter(codes: Array, values: Array, cells: Array) -> None:
    """Add the values of each cell's levels to the cell."""
    for block in range(len(codes)):
        levels = codes[block]
        for cell in range(len(cells)):
            cells[cell] += values[levels[cell]]


def rake(
    codes: Array,
    shares: Array,
    starts: Array,
    blocks: Array,
    masses: Array,
    logs: Array,
    sweeps: int,
    aim: float,
) -> None:
    """Bring the blocks to their shares in turn, and add up the logarithms of the factors.

    Each factor is exp(m_k - sum share m), as the rows have it, so a group's own mass moves too.
    """
    totals, factors, before = np.zeros(len(shares) + 1), np.ones(len(shares) + 1), math.inf
    for cell in range(len(masses)):
        totals[codes[0, cell]] += masses[cell]
    for _ in range(sweeps):
        miss, group = 0.0, 0
        for block in range(len(codes)):
            while group < len(starts) - 1 and starts[group] < blocks[block + 1]:
                miss = max(miss, _fit(shares, totals, factors, logs, starts[group], starts[group + 1]))
                group += 1
            own, following = codes[block], codes[(block + 1) % len(codes)]
            for cell in range(len(masses)):
                masses[cell] = mass = masses[cell] * factors[own[cell]]
                totals[following[cell]] += mass
        # The next sweep would gain as much again.
        if miss * min(1.0, miss / before if before < math.inf else 1.0) <= aim or miss > before / 2:
            return
        before = miss


def _fit(shares: Array, totals: Array, factors: Array, logs: Array, first: int, last: int) -> float:
    """Set the factors of one group, empty its totals, and return the largest logarithm of a change in a share."""
    total = mean = miss = 0.0
    for level in range(first, last):
        total += totals[level]
    for level in range(first, last):
        factors[level] = 1.0
        if totals[level] > 0 and shares[level] > 0:
            factors[level] = shares[level] * total / totals[level]
            change = math.log(factors[level])
            logs[level] += change
            mean, miss = mean + shares[level] * change, max(miss, abs(change))
        totals[level] = 0.0
    for level in range(first, last):
        factors[level] *= math.exp(-mean)
    return miss
