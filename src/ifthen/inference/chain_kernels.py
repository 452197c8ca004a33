"""The loops over a chain's entries. They run both interpreted and compiled: see `ifthen.compiled`.

`passing_kernels.list_entries` describes the arrays. An entry's first link is its owner, the slot whose chance
it shares with its neighbours, and its other links lead down to cells and to the slots of earlier buckets. The
last slot is the root, and slot 0 stands for places too improbable for a float.
"""

import numpy as np

from ifthen.arithmetic import Array


def expect(spans: Array, chances: Array, links: Array, factors: Array) -> None:
    """Given the cells' factors, add up each slot's expectation of the product of those below it."""
    for b in range(len(spans)):
        width, own, linked = spans[b, 3], chances[spans[b, 0] : spans[b, 1]], links[spans[b, 2] :]
        at, step = np.uint64(0), np.uint64(1)  # unsigned, which spares a test for negative indices
        for e in range(len(own)):
            owner, product = linked[at], own[e] * factors[linked[at + step]]
            at += step + step
            for _ in range(width - 2):
                product *= factors[linked[at]]
                at += step
            factors[owner] += product


def absorb(spans: Array, chances: Array, links: Array, factors: Array, masses: Array) -> None:
    """Take what `expect` found into the chances, and add up each slot's mass from the root's."""
    for b in range(len(spans) - 1, -1, -1):
        width, own, linked = spans[b, 3], chances[spans[b, 0] : spans[b, 1]], links[spans[b, 2] :]
        at, step = np.uint64(0), np.uint64(1)
        for e in range(len(own)):
            owner, first = linked[at], linked[at + step]
            product, again = own[e] * factors[first], at + step + step
            at = again
            for _ in range(width - 2):
                product *= factors[linked[at]]
                at += step
            own[e] = product = product / factors[owner] if product > 0 else 0.0
            product *= masses[owner]
            masses[first] += product
            for _ in range(width - 2):
                masses[linked[again]] += product
                again += step


def covary(spans: Array, chances: Array, links: Array, masses: Array, below: Array, moments: Array) -> None:
    """A column of `below` scores the cells, and G is a world's sum of those. Put E[G; slot] in `moments`."""
    lanes = below.shape[1]
    outside, total = np.empty(lanes), np.empty(lanes)
    for i in range(lanes):
        total[i] = 0.0  # summing into `below` itself, which is also read, would not vectorise
    for b in range(len(spans)):
        width, at = spans[b, 3], spans[b, 2]
        for e in range(spans[b, 0], spans[b, 1]):
            owner, chance = links[at], chances[e]
            for j in range(at + 1, at + width):
                slot = links[j]
                for i in range(lanes):
                    total[i] += chance * below[slot, i]
            at += width
            if at == len(links) or links[at] != owner:
                for i in range(lanes):
                    below[owner, i], total[i] = total[i], 0.0
    for i in range(lanes):
        moments[-1, i] = below[-1, i]
    for b in range(len(spans) - 1, -1, -1):
        width, at, last = spans[b, 3], spans[b, 2], -1
        for e in range(spans[b, 0], spans[b, 1]):
            owner, chance = links[at], chances[e]
            mass = masses[owner]
            if owner != last:
                last = owner
                for i in range(lanes):
                    outside[i] = moments[owner, i] - mass * below[owner, i]
            slot = links[at + 1]
            if width == 2:
                for i in range(lanes):
                    moments[slot, i] += chance * (outside[i] + mass * below[slot, i])
            else:
                for i in range(lanes):
                    total[i] = outside[i] + mass * below[slot, i]
                for j in range(at + 2, at + width):
                    slot = links[j]
                    for i in range(lanes):
                        total[i] += mass * below[slot, i]
                for j in range(at + 1, at + width):
                    slot = links[j]
                    for i in range(lanes):
                        moments[slot, i] += chance * total[i]
            at += width


def draw(spans: Array, chances: Array, links: Array, boosts: Array, firsts: Array, cells: Array) -> None:
    """Fill each row of `cells` with a world, drawn by its probability times the sum of its cells' `boosts`.

    That is to draw one path down to a cell by the boosts below it, and all else plainly. `firsts` is
    workspace.
    """
    for bucket in range(len(spans)):
        width, at = spans[bucket, 3], spans[bucket, 2]
        for e in range(spans[bucket, 0], spans[bucket, 1]):
            owner, total = links[at], 0.0
            for j in range(at + 1, at + width):
                total += boosts[links[j]]
            boosts[owner] += chances[e] * total
            if not firsts[owner, 1]:
                firsts[owner, 0], firsts[owner, 1] = e, bucket + 1
            at += width
    pending, seed = np.empty(len(spans) + 1, np.int64), 1
    for world in range(len(cells)):
        pending[0] = path = np.int64(len(firsts) - 1)
        top, found = 1, 0
        while top:
            top, seed = top - 1, seed * 48271 % 2147483647
            owner = pending[top]
            b, on_path = np.int64(firsts[owner, 1]) - 1, owner == path
            width, left = spans[b, 3], seed / 2147483647 * (boosts[owner] if on_path else 1.0)
            for e in range(firsts[owner, 0], spans[b, 1]):
                at = spans[b, 2] + (e - spans[b, 0]) * width
                if on_path:
                    for j in range(at + 1, at + width):
                        if left > 0:
                            path, left = np.int64(links[j]), left - chances[e] * boosts[links[j]]
                else:
                    left -= chances[e]
                if left <= 0 or at + width == len(links) or links[at + width] != owner:
                    break
            for j in range(at + 1, at + width):
                if firsts[links[j], 1]:
                    pending[top] = links[j]
                    top += 1
                else:
                    cells[world, found] = links[j]
                    found += 1


def maximise(spans: Array, links: Array, alive: Array, best: Array, choices: Array, chosen: Array) -> None:
    """Given the cells' scores, find the best sum below each slot, and mark the slots of one best world."""
    for b in range(len(spans)):
        width, at = spans[b, 3], spans[b, 2]
        for e in range(spans[b, 0], spans[b, 1]):
            if alive[e]:
                total = 0.0
                for j in range(at + 1, at + width):
                    total += best[links[j]]
                if total > best[links[at]]:
                    best[links[at]], choices[links[at], 0], choices[links[at], 1] = total, at, width
            at += width
    pending = np.empty(len(spans) + 1, np.int64)
    pending[0], top = len(best) - 1, 1
    while top:
        top -= 1
        at, width = choices[pending[top], 0], choices[pending[top], 1]
        for j in range(at + 1, at + width):
            chosen[links[j]] = True
            if choices[links[j], 1]:
                pending[top] = links[j]
                top += 1


def prune(spans: Array, links: Array, alive: Array, best: Array, choices: Array, noise: Array) -> None:
    """After `maximise`, rule out the entries that no best world has. A score is good to its `noise`."""
    for b in range(len(spans)):
        width = spans[b, 3]
        for turn in range(2):
            at = spans[b, 2]
            for e in range(spans[b, 0], spans[b, 1]):
                total = doubt = 0.0
                for j in range(at + 1, at + width):
                    total, doubt = total + best[links[j]], doubt + noise[links[j]]
                owner = links[at]
                if not turn and choices[owner, 0] == at:
                    noise[owner] = doubt
                if turn and total + doubt < best[owner] - noise[owner]:
                    alive[e] = False
                at += width
