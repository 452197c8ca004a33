"""The loop that enters many cases' findings into a chain. It runs both interpreted and compiled: see `compiled`.

`passing_kernels.list_entries` describes the chain's arrays. Every slot has a lane for each case of a block, so
that an entry is decoded once and its arithmetic is done on vectors.
"""

import numpy as np

from ifthen.arithmetic import Array


def weigh(
    spans: Array,
    chances: Array,
    links: Array,
    slots: int,
    starts: Array,
    findings: Array,
    lanes: int,
    masses: Array,
) -> None:
    """Set masses[c, n] to the probability of cell c together with the findings of case n.

    findings[v, n] is a state of observed variable v, or -1. That variable's cells begin at starts[v], and the
    cells of `masses` come after the last variable's. Its last row gets the probability of the findings alone.
    """
    asked = 1 + starts[len(findings)]
    below, above, total = np.empty((slots, lanes)), np.empty((slots, lanes)), np.empty(lanes)
    leads = _leading_to(spans, links, slots, asked, asked + len(masses) - 1)
    for slot in range(slots):
        for i in range(lanes):
            below[slot, i] = asked <= slot < asked + len(masses) - 1
    for first in range(0, findings.shape[1], lanes):
        count = min(lanes, findings.shape[1] - first)
        for v in range(len(findings)):
            found = findings[v, first:]
            for state in range(starts[v + 1] - starts[v]):
                for i in range(count):
                    below[1 + starts[v] + state, i] = (found[i] == state) | (found[i] < 0)
        _pass_up(spans, chances, links, count, below, total)
        _pass_down(spans, chances, links, leads, count, below, above, total)
        for c in range(len(masses) - 1):
            for i in range(count):
                masses[c, first + i] = above[asked + c, i]
        for i in range(count):
            masses[-1, first + i] = below[-1, i]


def _leading_to(spans: Array, links: Array, slots: int, first: int, end: int) -> Array:
    """Which slots are among some cells, or have one of them below."""
    leads = np.empty(slots, np.bool_)
    for slot in range(slots):
        leads[slot] = first <= slot < end
    for b in range(len(spans)):
        width = spans[b, 3]
        for at in range(spans[b, 2], spans[b, 2] + (spans[b, 1] - spans[b, 0]) * width, width):
            for j in range(at + 1, at + width):
                leads[links[at]] |= leads[links[j]]
    return leads


def _pass_up(spans: Array, chances: Array, links: Array, count: int, below: Array, total: Array) -> None:
    """Give each slot the probability of the findings below it."""
    for i in range(count):
        total[i] = 0.0  # summing into `below` itself, which is also read, would not vectorise
    product = np.empty(count)
    for b in range(len(spans)):
        width, at = spans[b, 3], spans[b, 2]
        for e in range(spans[b, 0], spans[b, 1]):
            owner, chance, one, other = links[at], chances[e], links[at + 1], links[at + width - 1]
            if width == 2:
                for i in range(count):
                    total[i] += chance * below[one, i]
            elif width == 3:
                for i in range(count):
                    total[i] += chance * below[one, i] * below[other, i]
            else:
                second = links[at + 2]
                for i in range(count):
                    product[i] = chance * below[one, i] * below[second, i]
                for j in range(at + 3, at + width - 1):
                    slot = links[j]
                    for i in range(count):
                        product[i] *= below[slot, i]
                for i in range(count):
                    total[i] += product[i] * below[other, i]
            at += width
            if at == len(links) or links[at] != owner:
                for i in range(count):
                    below[owner, i], total[i] = total[i], 0.0


def _pass_down(
    spans: Array,
    chances: Array,
    links: Array,
    leads: Array,
    count: int,
    below: Array,
    above: Array,
    outside: Array,
) -> None:
    """Give each slot that `leads` its probability together with the findings that are not below it."""
    for slot in range(len(leads)):
        for i in range(count if leads[slot] else 0):
            above[slot, i] = slot == len(leads) - 1
    product = np.empty(count)
    for b in range(len(spans) - 1, -1, -1):
        width, at, owner = spans[b, 3], spans[b, 2], -1
        for e in range(spans[b, 0], spans[b, 1] if spans[b, 0] < spans[b, 1] and leads[links[at]] else 0):
            if links[at] != owner:
                owner = links[at]
                for i in range(count):
                    outside[i] = above[owner, i]
            chance = chances[e]
            for j in range(at + 1, at + width):
                target = links[j]
                if not leads[target]:
                    continue
                if width == 2:
                    for i in range(count):
                        above[target, i] += chance * outside[i]
                    continue
                last = at + width - 1 - (j == at + width - 1)  # the last of the other links
                other = links[last]
                if width == 3:
                    for i in range(count):
                        above[target, i] += chance * outside[i] * below[other, i]
                    continue
                for i in range(count):
                    product[i] = chance * outside[i]
                for k in range(at + 1, last):
                    slot = links[k]
                    for i in range(count if k != j else 0):
                        product[i] *= below[slot, i]
                for i in range(count):
                    above[target, i] += product[i] * below[other, i]
            at += width
