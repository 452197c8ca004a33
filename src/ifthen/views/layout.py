"""A layered drawing of a directed acyclic graph, after Sugiyama, Tagawa and Toda (1981).

Nodes get layers that keep arcs short, an order within each layer that makes few crossings, and then places
that make arcs straight. An arc that skips layers passes through a bend of its own in each of them.
"""

import random
from bisect import bisect_left, bisect_right, insort
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise

import numpy as np

Point = tuple[float, float]

_EFFORT = 4000  # the number of starting orders that are tried, times the size of the graph
_MOST_STARTS = 24
_PASSES = 6
_STRETCH_RATIOS = 1, 0.7, 1.4, 0.5, 2, 0.35  # down over across
_EMPTIEST = 60  # the area of a file's own layout, over that of its boxes


@dataclass(frozen=True)
class Layout:
    """x runs from 0 to `width`, in the units of the nodes' widths. y is the layer, from 0 at the top.

    `nodes` holds centres. `arcs[parent, child]` has a point in every layer from the one to the other.
    """

    nodes: dict[str, Point]
    arcs: dict[tuple[str, str], list[Point]]
    width: float
    layers: int
    crossings: int


def layout(
    parents: Mapping[str, Sequence[str]], widths: Mapping[str, float] | None = None, gap: float = 0.4
) -> Layout:
    """The same graph always gets the same layout. Nodes are 1 wide by default, and at least `gap` apart."""
    numbers = {name: number for number, name in enumerate(parents)}
    level = list(_levels(parents).values())
    width = [widths[name] if widths else 1.0 for name in parents]
    paths = {}
    for child, own in parents.items():
        for parent in own:
            skipped = range(level[numbers[parent]] + 1, level[numbers[child]])
            paths[parent, child] = [
                numbers[parent],
                *range(len(level), len(level) + len(skipped)),
                numbers[child],
            ]
            level += skipped
            width += [0.0] * len(skipped)
    graph = _Layered(level, [link for path in paths.values() for link in pairwise(path)])
    rows, crossings = graph.ordered()
    x = graph.placed(rows, width, gap)
    left = min((centre - size / 2 for centre, size in zip(x, width, strict=True)), default=0)
    right = max((centre + size / 2 for centre, size in zip(x, width, strict=True)), default=0)
    points = [(centre - left, float(y)) for centre, y in zip(x, level, strict=True)]
    return Layout(
        {name: points[number] for name, number in numbers.items()},
        {arc: [points[node] for node in path] for arc, path in paths.items()},
        right - left,
        len(rows),
        crossings,
    )


def spread(positions: Mapping[str, Point], sizes: Mapping[str, Point]) -> dict[str, Point] | None:
    """A file's own centres for boxes of these sizes, stretched across and down until no two overlap.

    Of the stretches that do so, this is about the one of least area. None if a box has no position, or if the
    drawing would be mostly empty, as when the file put its nodes on one spot.
    """
    if len(sizes) < 2 or not sizes.keys() <= positions.keys():
        return None
    centres, boxes = np.array([positions[name] for name in sizes], float), np.array(list(sizes.values()))
    first, second = np.triu_indices(len(boxes), 1)
    with np.errstate(all="ignore"):
        # Each pair needs one or the other of these two stretches.
        across, down = ((boxes[first] + boxes[second]) / 2 / np.abs(centres[first] - centres[second])).T
        stretches = [
            np.minimum(across, down / ratio).max() * np.array([1, ratio]) for ratio in _STRETCH_RATIOS
        ]
        areas = [(np.ptp(centres, axis=0) * stretch + boxes.max(axis=0)).prod() for stretch in stretches]
    best = int(np.argmin(areas))
    if not areas[best] <= _EMPTIEST * boxes.prod(axis=1).sum():
        return None
    places = (centres - centres.min(axis=0)) * stretches[best]
    return {name: (x, y) for name, (x, y) in zip(sizes, places.tolist(), strict=True)}


def _levels(parents: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Layers that keep arcs short. Each part of the graph starts at the top."""
    order = list(TopologicalSorter(parents).static_order())
    level, children = dict.fromkeys(parents, 0), {name: list[str]() for name in parents}
    for name in order:
        level[name] = max((level[parent] + 1 for parent in parents[name]), default=0)
        for parent in parents[name]:
            children[parent].append(name)
    for name in reversed(order):  # lower a node if that shortens more arcs than it stretches
        if len(children[name]) > len(parents[name]):
            level[name] = min(level[child] for child in children[name]) - 1
    # Then a group that only long arcs hold slides, the way that most of them pull, until it joins another.
    unplaced = dict.fromkeys(order)
    while unplaced:
        group = [next(iter(unplaced))]
        members = set(group)
        for name in group:
            joined = [
                n
                for n in (*parents[name], *children[name])
                if n not in members and abs(level[n] - level[name]) == 1
            ]
            group += joined
            members.update(joined)
        up = [level[name] - level[n] - 1 for name in group for n in parents[name] if n not in members]
        down = [level[n] - level[name] - 1 for name in group for n in children[name] if n not in members]
        if up or down:
            shift = min(down) if len(down) > len(up) else -min(up)
        else:
            shift = -min(level[name] for name in group)
            unplaced = {name: None for name in unplaced if name not in members}
        for name in group:
            level[name] += shift
    return level


class _Layered:
    """Numbered nodes and bends, with links between neighbouring layers only."""

    def __init__(self, level: list[int], links: list[tuple[int, int]]) -> None:
        self.level = level
        self.above: list[list[int]] = [[] for _ in level]
        self.below: list[list[int]] = [[] for _ in level]
        self.place = [0] * len(level)  # of each node in its row
        for upper, lower in links:
            self.below[upper].append(lower)
            self.above[lower].append(upper)

    def ordered(self) -> tuple[list[list[int]], int]:
        """The rows with the fewest crossings that were found, and that number."""
        size, shuffler = len(self.level), random.Random(0)
        best: list[list[int]] = []
        fewest = size**4 + 1
        for start in range(max(1, min(_MOST_STARTS, _EFFORT // (size + 1)))):
            rows = self._explored(shuffler if start else None)
            for turn in range(_PASSES):
                if (count := self._crossings(rows)) < fewest:
                    best, fewest = [row.copy() for row in rows], count
                if not fewest:
                    return best, 0
                for row in rows[::-1] if turn % 2 else rows:
                    self._sort(row, self.below if turn % 2 else self.above)
                for row in rows + rows[::-1] if size < _EFFORT else ():
                    self._swap(row, also_ties=turn % 3 == 1)
        return best, fewest

    def _explored(self, shuffler: random.Random | None) -> list[list[int]]:
        """Rows in the order of a depth-first walk, which keeps the parts of the graph together."""
        rows: list[list[int]] = [[] for _ in range(max(self.level, default=-1) + 1)]
        pending, seen = list(range(len(self.level)))[::-1], set()
        if shuffler:
            shuffler.shuffle(pending)
        while pending:
            if (node := pending.pop()) not in seen:
                seen.add(node)
                self.place[node] = len(rows[self.level[node]])
                rows[self.level[node]].append(node)
                near = self.above[node] + self.below[node]
                pending += shuffler.sample(near, len(near)) if shuffler else near[::-1]
        return rows

    def _crossings(self, rows: list[list[int]]) -> int:
        count = 0
        for row in rows:
            passed: list[int] = []
            for end in (end for node in row for end in self._ends(node, self.below)):
                count += len(passed) - bisect_right(passed, end)
                insort(passed, end)
        return count

    def _ends(self, node: int, side: list[list[int]]) -> list[int]:
        return sorted([self.place[other] for other in side[node]])

    def _sort(self, row: list[int], side: list[list[int]]) -> None:
        """Sort by the mean place of the neighbours on one side. Nodes without any stay where they are."""
        movable = [node for node in row if side[node]]
        moved = iter(sorted(movable, key=lambda node: sum(self._ends(node, side)) / len(side[node])))
        for place, node in enumerate(row):
            row[place] = next(moved) if side[node] else node
            self.place[row[place]] = place

    def _swap(self, row: list[int], also_ties: bool) -> None:
        """Exchange neighbours in the row wherever that removes crossings."""
        ends = {node: (self._ends(node, self.above), self._ends(node, self.below)) for node in row}
        for place in [*range(len(row) - 1), *range(len(row) - 3, -1, -1)]:
            left, right = row[place], row[place + 1]
            now = then = 0
            for own, others in zip(ends[left], ends[right], strict=True):
                for end in own:
                    now += bisect_left(others, end)
                    then += len(others) - bisect_right(others, end)
            if then < now or (also_ties and then == now > 0):
                row[place], row[place + 1] = right, left
                self.place[right], self.place[left] = place, place + 1

    def placed(self, rows: list[list[int]], width: list[float], gap: float) -> list[float]:
        """Centres that minimise the squared slants of the links, found one row at a time."""
        x, packed = [0.0] * len(width), []
        for row in rows:
            steps = (
                (width[a] + width[b]) / 2 + gap * (1 if width[a] or width[b] else 0.6)
                for a, b in pairwise(row)
            )
            packed.append(list(accumulate(steps, initial=0.0)))
            for node, offset in zip(row, packed[-1], strict=True):
                x[node] = offset - packed[-1][-1] / 2
        for turn in range(max(4, min(60, 15 * _EFFORT // (len(x) + 1)))):
            for row, offsets in list(zip(rows, packed, strict=True))[:: -1 if turn % 2 else 1]:
                wishes = []
                for node, offset in zip(row, offsets, strict=True):
                    # Links between bends count most, so that long arcs run straight.
                    pulls = [
                        (x[n], 1 if width[n] or width[node] else 4)
                        for n in self.above[node] + self.below[node]
                    ]
                    pulls = pulls or [(0.0, 1)]
                    weight = sum(strength for _, strength in pulls)
                    wishes.append((sum(at * strength for at, strength in pulls) / weight - offset, weight))
                for node, offset, shift in zip(row, offsets, _rising(wishes), strict=True):
                    x[node] = offset + shift
        return x


def _rising(wishes: list[tuple[float, int]]) -> list[float]:
    """The closest sequence that never falls to these weighted values, by pooling adjacent violators."""
    pools: list[tuple[float, int, int]] = []
    for value, weight in wishes:
        count = 1
        while pools and pools[-1][0] > value:
            other, heft, members = pools.pop()
            value, weight, count = (
                (value * weight + other * heft) / (weight + heft),
                weight + heft,
                count + members,
            )
        pools.append((value, weight, count))
    return [value for value, _, count in pools for _ in range(count)]
