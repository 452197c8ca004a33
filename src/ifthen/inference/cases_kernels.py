"""The loops that enter many cases' findings into a chain. They run both interpreted and compiled: see `compiled`.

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

    The chain must come from `restrict`. findings[v, n] is a state of observed variable v, or -1. That variable's
    cells begin at starts[v], and the cells of `masses` come after the last variable's. The last row of `masses`
    gets the probability of the findings alone.
    """
    asked = 1 + starts[len(findings)]
    below, above, total = np.empty((slots, lanes)), np.empty((slots, lanes)), np.empty(lanes)
    leads = _leading_to(spans, links, slots, asked, asked + len(masses) - 1)
    for i in range(lanes):
        below[0, i] = below[-1, i] = 0.0  # any other slot that is read has entries, or is a cell
    for slot in range(asked, asked + len(masses) - 1):
        for i in range(lanes):
            below[slot, i] = 1.0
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


def restrict(
    spans: Array, chances: Array, links: Array, slots: int, starts: Array, findings: Array
) -> tuple[Array, Array, Array]:
    """The chain's spans, chances and links without the entries that every one of these cases rules out."""
    possible, needed = np.empty(slots, np.bool_), np.empty(slots, np.bool_)
    for slot in range(slots):
        possible[slot], needed[slot] = starts[len(findings)] < slot <= starts[-1], slot == slots - 1
    for v in range(len(findings)):
        blank = False
        for state in findings[v]:
            blank |= state < 0
            possible[1 + starts[v] + max(state, 0)] = True
        for slot in range(1 + starts[v], 1 + starts[v + 1] if blank else 0):
            possible[slot] = True
    kept = np.empty(len(chances), np.bool_)
    for b in range(len(spans)):
        width, at = spans[b, 3], spans[b, 2]
        for e in range(spans[b, 0], spans[b, 1]):
            holds = True
            for j in range(at + 1, at + width):
                holds &= possible[links[j]]
            kept[e] = holds
            possible[links[at]] |= holds
            at += width

    # From the root down, so the new arrays are filled from their ends.
    new_spans, new_chances = np.empty(spans.shape, np.int64), np.empty(len(chances))
    new_links, entry, link = np.empty(len(links), np.uint32), len(chances), len(links)
    for b in range(len(spans) - 1, -1, -1):
        width, end = spans[b, 3], entry
        for e in range(spans[b, 1] - 1, spans[b, 0] - 1, -1):
            at = spans[b, 2] + (e - spans[b, 0]) * width
            if kept[e] & needed[links[at]]:
                entry, link = entry - 1, link - width
                new_chances[entry] = chances[e]
                for j in range(width):
                    new_links[link + j], needed[links[at + j]] = links[at + j], True
        new_spans[b, 0], new_spans[b, 1], new_spans[b, 2] = entry, end, link
        new_spans[b, 3], new_spans[b, 4] = width, spans[b, 4]
    for b in range(len(spans)):
        new_spans[b, 0] -= entry
        new_spans[b, 1] -= entry
        new_spans[b, 2] -= link
    return new_spans, new_chances[entry:], new_links[link:]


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
