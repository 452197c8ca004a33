"""The loops that plan a junction tree. They run both interpreted and compiled: see `compiled`.

Factor f is over the variables members[starts[f]:starts[f + 1]], and its values begin at offsets[f].
"""

import numpy as np

from ifthen.arithmetic import Array

FREE = -1  # in `fixed`: a variable to sum over. One that is held at a state has that state's index.
KEPT = -2
UNUSED = -3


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
    """A greedy order of the free variables, its buckets' entries, and the length of all their scopes.

    Trial 0 adds the lightest edges, trial 1 the fewest, trial 2 makes the smallest table; later trials repeat
    these with noise. The first `directed` factors are tables, whose variables must go before their parents.
    The search stops once the entries pass the budget.
    """
    n, count = len(sizes), len(starts) - 1
    # Edges are linked lists, in pairs of (neighbour, next). `fill` weighs the edges missing among neighbours.
    edges, edge_count = np.empty(8 * len(members) + 16, np.int64), 0
    head, mark, stale = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    weight, degree, fill = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    clique, changed, order = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    children = np.empty(n, np.int64)
    entries, noise, score = np.empty(n), np.empty(n), np.empty(n + 1)
    winner = np.empty(2 * n + 2, np.int64)  # a tournament, with the best variable at 1
    free = changes = stamp = length = 0
    seed = trial
    for v in range(n):
        head[v], mark[v], stale[v], degree[v], fill[v], children[v] = -1, 0, 0, 0, 0, 0
        weight[v] = 1 if trial % 3 == 1 else sizes[v]
        entries[v] = np.log(sizes[v])
        seed = (seed * 1103515245 + 12345) % 2147483648
        noise[v] = 1.0 + seed / 2147483648 if trial > 2 else 1.0
        winner[2 * v], winner[2 * v + 1] = n, n
        if fixed[v] == FREE:
            stale[v], changed[free] = 1, v
            free += 1
    changes, score[n], cost = free, np.inf, 0.0
    for step in range(count + free):
        size = 0
        if step < count:
            if used[step]:
                for i in range(starts[step], starts[step + 1]):
                    children[members[i]] += step < directed and members[i] != step
                    if UNUSED < fixed[members[i]] < 0:
                        clique[size] = members[i]
                        size += 1
        else:
            for i in range(changes):
                v = changed[i]
                if stale[v] == 2:
                    winner[n + v] = n
                elif fixed[v] == FREE:
                    stale[v], winner[n + v] = 0, n if children[v] else v
                    by_size = trial % 3 == 2 and fill[v] > 0
                    score[v] = (
                        entries[v] + np.log(noise[v]) if by_size else fill[v] * noise[v] + entries[v] / 64
                    )
                node = (n + v) // 2
                while node:
                    left, right = winner[2 * node], winner[2 * node + 1]
                    best = left if score[left] <= score[right] else right
                    if best == winner[node] and best != v:
                        break
                    winner[node] = best
                    node //= 2
            v = order[step - count] = winner[1]
            stale[v], changed[0], changes = 2, v, 1
            bucket = 1.0 * sizes[v]
            e = head[v]
            while e >= 0:
                if stale[edges[e]] != 2:
                    clique[size] = edges[e]
                    bucket *= sizes[edges[e]]
                    size += 1
                e = edges[e + 1]
            cost, length = cost + bucket, length + size
            if cost > budget:
                break
            stale[v] = 1  # it stays in the graph until its neighbours are joined
        if edge_count + 2 * size * size > len(edges):
            longer = np.empty(2 * (edge_count + 2 * size * size), np.int64)
            for i in range(edge_count):
                longer[i] = edges[i]
            edges = longer
        for i in range(size - 1 if step < count or fill[order[step - count]] else 0):
            a = clique[i]
            stamp += 1
            e = head[a]
            while e >= 0:
                mark[edges[e]] = stamp
                e = edges[e + 1]
            for j in range(i + 1, size):
                b = clique[j]
                if mark[b] == stamp:
                    continue
                shared = 0
                e = head[b]
                while e >= 0:
                    c = edges[e]
                    if mark[c] == stamp and stale[c] != 2:
                        shared += weight[c]
                        fill[c] -= weight[a] * weight[b]
                        if not stale[c]:
                            stale[c], changed[changes] = 1, c
                            changes += 1
                    e = edges[e + 1]
                mark[b] = stamp
                for one, other in ((a, b), (b, a)):
                    fill[one] += weight[other] * (degree[one] - shared)
                    degree[one] += weight[other]
                    entries[one] += np.log(sizes[other])
                    edges[edge_count], edges[edge_count + 1], head[one] = other, head[one], edge_count
                    edge_count += 2
        if step >= count:
            v = order[step - count]
            stale[v] = 2
            if v < directed:
                for i in range(starts[v], starts[v + 1] - 1):
                    children[members[i]] -= 1
            for i in range(size):
                a = clique[i]
                fill[a] -= weight[v] * (degree[a] + weight[a] - degree[v] - weight[v])
                degree[a] -= weight[v]
                entries[a] -= np.log(sizes[v])
                if not stale[a]:
                    stale[a], changed[changes] = 1, a
                    changes += 1
    return order[:free], cost, length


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
