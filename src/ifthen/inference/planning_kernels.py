"""The loops that plan a junction tree. They run both interpreted and compiled: see `compiled`.

Factor f is over the variables members[starts[f]:starts[f + 1]], and its values begin at offsets[f].
"""

from typing import NamedTuple

import numpy as np

from ifthen.arithmetic import Array

FREE = -1  # in `fixed`: a variable to sum over. One that is held at a state has that state's index.
KEPT = -2
UNUSED = -3

_SCORED, _STALE, _GONE = 0, 1, 2
_FRONT = 3  # the trial that keeps to one front


def select(
    factors: tuple[Array, Array, Array, Array, Array], tables: int, wanted: Array, keep: Array
) -> tuple[Array, Array]:
    """Which factors bear on the wanted and kept variables, and which part each variable plays.

    Factor v below `tables` is variable v's conditional table. It sums to 1 unless something below v is used.
    """
    sizes, starts, members, offsets, values = factors
    count = len(starts) - 1
    used, pending = np.empty(count, np.int64), np.empty(count, np.int64)
    fixed = np.empty(len(sizes), np.int64)
    for v in range(len(sizes)):
        fixed[v] = UNUSED
    for f in range(count):
        used[f] = f >= tables
    for v in wanted:
        used[v] = 1
    for v in keep:
        if v < tables:
            used[v] = 1
    top = 0
    for f in range(count):
        pending[top] = f
        top += used[f]
    while top:
        top -= 1
        f = pending[top]
        for i in range(starts[f], starts[f + 1]):
            v = members[i]
            if fixed[v] == UNUSED:
                fixed[v] = FREE if sizes[v] > 1 else 0
            if v < tables and not used[v]:
                used[v], pending[top] = 1, v
                top += 1
        if starts[f + 1] - starts[f] == 1:  # a finding cuts every loop through its variable
            possible = state = 0
            for x in range(offsets[f + 1] - offsets[f]):
                if values[offsets[f] + x] > 0:
                    possible, state = possible + 1, x
            if possible == 1:
                fixed[members[starts[f]]] = state
    for v in keep:
        fixed[v] = KEPT
    return used, fixed


class _Graph(NamedTuple):
    """The graph that joins the variables of each factor and message. Every array has an entry a variable.

    A variable's neighbours are a linked list in a separate array `edges`, of pairs (neighbour, next pair).
    """

    head: Array  # the first pair of the list, or -1
    weight: Array  # an edge weighs the product of its ends' weights
    degree: Array  # the sum of the neighbours' weights
    fill: Array  # the weight of the edges that are missing among the neighbours
    log_size: Array  # the logarithm of the number of states
    log_entries: Array  # the same of the bucket: the variable with its neighbours
    state: Array  # _SCORED, _STALE or _GONE
    stale: Array  # lists the variables whose scores are out of date
    mark: Array  # the last variable whose neighbours were listed and included this one
    counts: Array  # the used lengths of `edges` and of `stale`


def eliminate(
    sizes: Array,
    starts: Array,
    members: Array,
    used: Array,
    fixed: Array,
    directed: int,
    trial: int,
    budget: float,
) -> tuple[Array, float, int]:
    """A greedy order of the free variables, the sum of its buckets' entries, and that of its messages' axes.

    Trial 0 always takes the variable that adds the lightest edges, trial 1 the fewest, and trial 2 the one with
    the smallest bucket. Trial 3 moves one front, breadth first. That suits a long network, such as one with time
    slices, where several fronts would meet and add their widths. Later trials repeat the first three with noise.
    The first `directed` factors are tables, whose variables must go before their parents. The search stops once
    the entries pass the budget.
    """
    n = len(sizes)
    graph, edges = _empty_graph(sizes, trial % 3 == 1), np.empty(8 * len(members) + 16, np.int64)
    clique, children, reached = _filled(n, 0), _filled(n, 0), _filled(n, 0)
    for f in range(len(starts) - 1):
        size = 0
        for i in range(starts[f], starts[f + 1] if used[f] else 0):
            children[members[i]] += f < directed and members[i] != f
            if UNUSED < fixed[members[i]] < 0:
                clique[size] = members[i]
                size += 1
        edges = _joined(graph, edges, clique, size)
    free = 0
    for v in range(n):
        if fixed[v] == FREE:
            _outdate(graph, v)
            free += 1

    # `winner` is a tournament: variable v plays at n + v, the best is at 1, and n stands for nobody.
    winner, score, noise = _filled(2 * n + 2, n), np.empty(n + 1), np.empty(n)
    score[n], seed = np.inf, trial
    for v in range(n):
        seed = (seed * 1103515245 + 12345) % 2147483648
        noise[v] = 1.0 + seed / 2147483648 if trial > _FRONT else 1.0
    order, cost, length = _filled(free, 0), 0.0, 0
    for step in range(free):
        for i in range(graph.counts[1]):
            v = graph.stale[i]
            if fixed[v] == FREE:
                if trial == _FRONT and graph.fill[v] > 0:
                    # A front begins at the first variable, which is likely to be at one end.
                    score[v] = reached[v] + graph.log_entries[v] / 64 if reached[v] else 2.0 * n + v
                elif trial % 3 == 2 and graph.fill[v] > 0:
                    score[v] = graph.log_entries[v] + np.log(noise[v])
                else:
                    score[v] = graph.fill[v] * noise[v] + graph.log_entries[v] / 64
                graph.state[v] = _SCORED
                _play(winner, score, v, not children[v])
        graph.counts[1] = 0
        v = order[step] = winner[1]
        _play(winner, score, v, False)
        size, entries = _neighbours(graph, edges, v, clique), 1.0 * sizes[v]
        for i in range(size):
            entries *= sizes[clique[i]]
            if graph.fill[v] and not reached[clique[i]]:
                reached[clique[i]] = step + 1
        cost, length = cost + entries, length + size
        if cost > budget:
            break
        graph.state[v] = _STALE  # so that it is not listed while its neighbours are joined
        if graph.fill[v]:
            edges = _joined(graph, edges, clique, size)
        _remove(graph, v, clique, size)
        if v < directed:
            for i in range(starts[v], starts[v + 1] - 1):
                children[members[i]] -= 1
    return order, cost, length


def _filled(length: int, value: int) -> Array:
    """As np.full, in a form that compiles quickly."""
    array = np.empty(length, np.int64)
    for i in range(length):
        array[i] = value
    return array


def _empty_graph(sizes: Array, unweighted: bool) -> _Graph:
    n = len(sizes)
    weight, log_size, log_entries = _filled(n, 1), np.empty(n), np.empty(n)
    for v in range(n):
        weight[v] = 1 if unweighted else sizes[v]
        log_size[v] = log_entries[v] = np.log(sizes[v])
    head, degree, fill, state = _filled(n, -1), _filled(n, 0), _filled(n, 0), _filled(n, _SCORED)
    stale, mark, counts = _filled(n, 0), _filled(n, -1), _filled(2, 0)
    return _Graph(head, weight, degree, fill, log_size, log_entries, state, stale, mark, counts)


def _outdate(graph: _Graph, v: int) -> None:
    if graph.state[v] == _SCORED:
        graph.state[v], graph.stale[graph.counts[1]] = _STALE, v
        graph.counts[1] += 1


def _neighbours(graph: _Graph, edges: Array, v: int, found: Array) -> int:
    """List the neighbours that remain, and return how many they are."""
    e, count = graph.head[v], 0
    while e >= 0:
        if graph.state[edges[e]] != _GONE:
            found[count] = edges[e]
            count += 1
        e = edges[e + 1]
    return count


def _joined(graph: _Graph, edges: Array, clique: Array, size: int) -> Array:
    """Add the edges that are missing among some variables. Returns `edges`, or a longer copy."""
    head, weight, degree, fill, log_size, log_entries, state, _, mark, counts = graph
    if counts[0] + 2 * size * size > len(edges):
        longer = np.empty(2 * (counts[0] + 2 * size * size), np.int64)
        for i in range(counts[0]):
            longer[i] = edges[i]
        edges = longer
    for i in range(size - 1):
        a = clique[i]
        e = head[a]
        while e >= 0:
            mark[edges[e]], e = a, edges[e + 1]
        for j in range(i + 1, size):
            b = clique[j]
            if mark[b] == a:
                continue
            shared, e = 0, head[b]
            while e >= 0:  # each neighbour of both no longer misses this edge
                c, e = edges[e], edges[e + 1]
                if mark[c] == a and state[c] != _GONE:
                    shared += weight[c]
                    fill[c] -= weight[a] * weight[b]
                    _outdate(graph, c)
            mark[b] = a
            for one, other in ((a, b), (b, a)):
                fill[one] += weight[other] * (degree[one] - shared)
                degree[one] += weight[other]
                log_entries[one] += log_size[other]
                edges[counts[0]], edges[counts[0] + 1], head[one] = other, head[one], counts[0]
                counts[0] += 2
    return edges


def _remove(graph: _Graph, v: int, neighbours: Array, size: int) -> None:
    """Take out a variable whose neighbours are all joined to each other."""
    weight, degree = graph.weight, graph.degree
    graph.state[v] = _GONE
    for i in range(size):
        a = neighbours[i]
        graph.fill[a] -= weight[v] * (degree[a] + weight[a] - degree[v] - weight[v])
        degree[a] -= weight[v]
        graph.log_entries[a] -= graph.log_size[v]
        _outdate(graph, a)


def _play(winner: Array, score: Array, v: int, eligible: bool) -> None:
    """Enter a variable in the tournament with its new score, or withdraw it. The lowest score wins."""
    nobody = len(score) - 1
    winner[nobody + v], node = v if eligible else nobody, (nobody + v) // 2
    while node:
        left, right = winner[2 * node], winner[2 * node + 1]
        best = left if score[left] <= score[right] else right
        if best == winner[node] and best != v:
            break
        winner[node], node = best, node // 2


def lay_out(
    factors: tuple[Array, Array, Array, Array, Array],
    used: Array,
    fixed: Array,
    order: Array,
    keep: Array,
    length: int,
) -> tuple[Array, Array, Array, Array, Array, Array, Array]:
    """One bucket for each variable in order, then a root. Bucket b's message is factor count + b.

    Returns each bucket's variable (-1 at the root), its first input, each factor's next input (-1 at the
    end), how many of its message's leading axes are shared with small inputs, and starts, members and
    offsets.
    """
    sizes, old_starts, old_members, old_offsets, _ = factors
    count, root = len(old_starts) - 1, len(order)
    variable, first, leading = (
        np.empty(root + 1, np.int64),
        np.empty(root + 1, np.int64),
        np.empty(root + 1, np.int64),
    )
    following = np.empty(count + root + 1, np.int64)
    starts, offsets = np.empty(count + root + 2, np.int64), np.empty(count + root + 2, np.int64)
    members = np.empty(len(old_members) + length + len(keep), np.int64)
    rank, seen = np.empty(len(sizes), np.int64), np.empty(len(sizes), np.int64)
    for f in range(count + 1):
        starts[f], offsets[f] = old_starts[f], old_offsets[f]
    end = len(old_members)
    for i in range(end):
        members[i] = old_members[i]
    for v in range(len(sizes)):
        rank[v], seen[v] = root, -1
    for b in range(root):
        variable[b], first[b], rank[order[b]] = order[b], -1, b
    variable[root], first[root], leading[root] = -1, -1, 0
    for f in range(count + root + 1):
        b = f - count
        if b == root:
            for v in keep:
                members[end] = v
                end += 1
        elif b >= 0:
            largest = g = first[b]
            while g >= 0:
                if offsets[g + 1] - offsets[g] > offsets[largest + 1] - offsets[largest]:
                    largest = g
                g = following[g]
            # Small inputs' axes lead, so that each of their zeros skips a whole block; the largest input's
            # axes trail, so that it is read in order.
            seen[order[b]] = b
            for turn in range(2):
                leading[b] = end - starts[f]
                g = first[b]
                while g >= 0:
                    if (g == largest) == (turn == 1):
                        for i in range(starts[g], starts[g + 1]):
                            v = members[i]
                            if fixed[v] < 0 and seen[v] != b:
                                seen[v], members[end] = b, v
                                end += 1
                    g = following[g]
        if b >= 0:
            size = 1
            for i in range(starts[f], end):
                size *= sizes[members[i]]
            starts[f + 1], offsets[f + 1] = end, offsets[f] + size
        if b < root and (b >= 0 or used[f]):
            home = root
            for i in range(starts[f], starts[f + 1]):
                home = min(home, rank[members[i]])
            following[f], first[home] = first[home], f
    return variable, first, following, leading, starts, members[:end], offsets
