"""The loops that pass messages along a junction tree. They run both interpreted and compiled: see `compiled`.

A tree is what `planning_kernels.lay_out` returns. `values` holds the factors and then the messages, and
`masses` the probabilities of the same places. With `logs` both hold logarithms. That flag is True or None,
for which Numba compiles separate loops, and only when they are needed.
"""

import numpy as np

from ifthen.arithmetic import Array

Layout = tuple[Array, Array, Array, Array, Array, Array, Array]

AXES = 72  # more than any bucket that passes the limits has
BLOCK = 1024


def _times(a: float, b: float, logs: bool | None) -> float:
    if logs is None:
        return a * b
    return a + b


def _over(a: float, b: float, logs: bool | None) -> float:
    if logs is None:
        return a / b if a > 0 else 0.0
    return a - b if a > -np.inf else a


def _plus(a: float, b: float, logs: bool | None) -> float:
    if logs is None:
        return a + b
    low, high = min(a, b), max(a, b)
    return high + np.log1p(np.exp(low - high)) if low > -np.inf else high


def _workspace(layout: Layout, variables: int) -> tuple[Array, Array, Array]:
    """Room for what `_locate` notes about the bucket with the most inputs."""
    _, first, following, _, _, _, _ = layout
    most = 1
    for f in first:
        count = 0
        while f >= 0:
            f, count = following[f], count + 1
        most = max(most, count)
    return np.empty((most, 2), np.int64), np.empty((most, AXES), np.int64), np.empty(variables, np.int64)


def _locate(layout: Layout, sizes: Array, fixed: Array, b: int, space: tuple[Array, Array, Array]) -> int:
    """Count bucket b's inputs, and note each one's first place, factor and strides.

    The strides are along the message's axes, and last along the bucket's variable.
    """
    variable, first, following, _, starts, members, offsets = layout
    inputs, strides, axis = space
    message = len(following) - len(variable) + b
    width = starts[message + 1] - starts[message]
    for a in range(width):
        axis[members[starts[message] + a]] = a
    if variable[b] >= 0:
        axis[variable[b]] = width
    f, count = first[b], 0
    while f >= 0:
        for a in range(width + 1):
            strides[count, a] = 0
        place, stride = offsets[f], 1
        for i in range(starts[f + 1] - 1, starts[f] - 1, -1):
            v = members[i]
            if fixed[v] >= 0:
                place += stride * fixed[v]
            else:
                strides[count, axis[v]] = stride
            stride *= sizes[v]
        inputs[count, 0], inputs[count, 1] = place, f
        f, count = following[f], count + 1
    return count


def _advance(
    digits: Array, axes: int, scope: Array, sizes: Array, inputs: Array, strides: Array, count: int
) -> None:
    """Step to the next combination of a message's first axes, and move the inputs' places along."""
    a, move = axes, 0
    while a and move <= 0:
        a -= 1
        move = 1 if digits[a] < sizes[scope[a]] - 1 else 1 - sizes[scope[a]]
        digits[a] += move
        for j in range(count):
            inputs[j, 0] += move * strides[j, a]


def sweep(
    layout: Layout,
    sizes: Array,
    fixed: Array,
    tables: int,
    values: Array,
    masses: Array,
    marginals: Array,
    state_starts: Array,
    down: bool,
    logs: bool | None,
) -> None:
    """Compute the messages, or with `down` the marginals and the masses of the factors after the `tables`.

    No bucket is stored. Its entries are made in blocks: the trailing axes of its message, for one state.
    """
    variable, _, following, leading, starts, members, offsets = layout
    zero, one = (0.0, 1.0) if logs is None else (-np.inf, 0.0)
    space = _workspace(layout, len(sizes))
    inputs, strides, _ = space
    lanes = np.empty((len(inputs), BLOCK), np.uint32)  # each input's places within a block
    varies = np.empty(len(inputs), np.int64)
    block, ratio, digits = np.empty(BLOCK), np.empty(BLOCK), np.empty(AXES, np.int64)
    for step in range(len(variable)):
        b = len(variable) - 1 - step if down else step
        count = _locate(layout, sizes, fixed, b, space)
        message, v = len(following) - len(variable) + b, variable[b]
        scope = members[starts[message] : starts[message + 1]]
        width = outer = len(scope)
        for j in range(count):
            lanes[j, 0], varies[j] = 0, 0
        inner = 1
        while outer and (inner < 16 or (inner < 128 and outer > leading[b])):
            size = sizes[scope[outer - 1]]
            if inner * size > BLOCK:
                break
            outer -= 1
            for j in range(count):
                varies[j] += strides[j, outer]
                for i in range(inner, inner * size):
                    lanes[j, i] = lanes[j, i - inner] + strides[j, outer]
            inner *= size
        for a in range(outer):
            digits[a] = 0
        for start in range(offsets[message], offsets[message + 1], inner):
            sent = values[start:]
            states = sizes[v] if v >= 0 else 1
            if down:
                received, possible = masses[start:], False
                for i in range(inner):
                    ratio[i] = _over(received[i], sent[i], logs)
                    possible |= ratio[i] > zero
                states *= possible
            for x in range(states):
                scale = one
                for j in range(count):
                    if not varies[j]:
                        scale = _times(scale, values[inputs[j, 0] + x * strides[j, width]], logs)
                if scale == zero:
                    continue
                for i in range(inner):
                    block[i] = _times(scale, ratio[i], logs) if down else scale
                for j in range(count):
                    if varies[j]:
                        source = values[inputs[j, 0] + x * strides[j, width] :]
                        for i in range(inner):
                            block[i] = _times(block[i], source[lanes[j, i]], logs)
                if not down:
                    for i in range(inner):
                        sent[i] = _plus(sent[i], block[i], logs)
                    continue
                total = other = zero  # two sums, as each addition must wait for the one before
                for i in range(inner // 2):
                    total, other = _plus(total, block[2 * i], logs), _plus(other, block[2 * i + 1], logs)
                total = _plus(_plus(total, other, logs), block[inner - 1] if inner % 2 else zero, logs)
                if total == zero:
                    continue
                if v >= 0:
                    marginals[state_starts[v] + x] = _plus(marginals[state_starts[v] + x], total, logs)
                for j in range(count):
                    if inputs[j, 1] >= tables:
                        target = masses[inputs[j, 0] + x * strides[j, width] :]
                        if varies[j]:
                            for i in range(inner):
                                target[lanes[j, i]] = _plus(target[lanes[j, i]], block[i], logs)
                        else:
                            target[0] = _plus(target[0], total, logs)
            _advance(digits, outer, scope, sizes, inputs, strides, count)
    if down:
        for v in range(len(sizes)):
            if fixed[v] >= 0:
                marginals[state_starts[v] + fixed[v]] = one


def differentiate(
    layout: Layout, sizes: Array, fixed: Array, values: Array, adjoints: Array, down: bool
) -> None:
    """Pass messages of dual numbers x + yε, with ε² = 0. Both arrays are (places, 2).

    Going up fills in the messages. Going `down` adds to each place's adjoint the root's adjoint times the
    derivative of the root by that place. Nothing is divided, so a place whose value is 0 has its derivative too.
    """
    variable, _, following, _, starts, members, offsets = layout
    space = _workspace(layout, len(sizes))
    inputs, strides, _ = space
    before, digits = np.empty((len(inputs), 2)), np.empty(AXES, np.int64)
    for step in range(len(variable)):
        b = len(variable) - 1 - step if down else step
        count = _locate(layout, sizes, fixed, b, space)
        message, v = len(following) - len(variable) + b, variable[b]
        scope = members[starts[message] : starts[message + 1]]
        width, states = len(scope), sizes[v] if v >= 0 else 1
        for a in range(width):
            digits[a] = 0
        for place in range(offsets[message], offsets[message + 1]):
            for state in range(0 if down and adjoints[place, 0] == adjoints[place, 1] == 0 else states):
                x, y = (adjoints[place, 0], adjoints[place, 1]) if down else (1.0, 0.0)
                for j in range(count):
                    at = inputs[j, 0] + state * strides[j, width]
                    before[j, 0], before[j, 1] = x, y
                    x, y = x * values[at, 0], y * values[at, 0] + x * values[at, 1]
                if not down:
                    values[place, 0] += x
                    values[place, 1] += y
                    continue
                x, y = 1.0, 0.0  # the product of the inputs after j
                for j in range(count - 1, -1, -1):
                    at = inputs[j, 0] + state * strides[j, width]
                    adjoints[at, 0] += before[j, 0] * x
                    adjoints[at, 1] += before[j, 0] * y + before[j, 1] * x
                    x, y = x * values[at, 0], y * values[at, 0] + x * values[at, 1]
            _advance(digits, width, scope, sizes, inputs, strides, count)


def draw(
    layout: Layout,
    sizes: Array,
    fixed: Array,
    b: int,
    values: Array,
    chance: Array,
    drawn: Array,
    logs: bool | None,
) -> None:
    """Draw bucket b's variable in each column of `drawn`, given those of the later buckets."""
    variable, _, following, _, starts, members, offsets = layout
    space = _workspace(layout, len(sizes))
    inputs, strides, _ = space
    count = _locate(layout, sizes, fixed, b, space)
    message, v = len(following) - len(variable) + b, variable[b]
    width = starts[message + 1] - starts[message]
    places = np.empty(count, np.int64)
    for n in range(len(chance)):
        slot = 0
        for j in range(count):
            places[j] = inputs[j, 0]
        for a in range(width):
            other = members[starts[message] + a]
            state = np.int64(drawn[other, n])
            slot = slot * sizes[other] + state
            for j in range(count):
                places[j] += state * strides[j, a]
        left = chance[n]
        for x in range(sizes[v]):
            share = 1.0 if logs is None else 0.0
            for j in range(count):
                share = _times(share, values[places[j] + x * strides[j, width]], logs)
            share = _over(share, values[offsets[message] + slot], logs)
            share = share if logs is None else np.exp(share)
            if share > 0:  # so that rounding can never pick an impossible state
                drawn[v, n] = x
                left -= share
                if left < 0:
                    break


def number_slots(
    layout: Layout, sizes: Array, masses: Array, zero: float, probes: int
) -> tuple[Array, Array, int, int, int]:
    """Follow the last `probes` factors and the messages above them, and number their places from 1.

    Impossible places of messages get 0. Returns the links to an entry of each followed message's bucket (0
    for the others, and 1 for a probe), the numbers, their count, and bounds on the entries and the links.
    """
    variable, first, following, _, _, _, offsets = layout
    count = len(following) - len(variable)
    widths, slots = np.empty(len(following), np.int64), np.empty(len(masses), np.uint32)
    slot = entries = links = 0
    for f in range(len(following)):
        widths[f] = count - probes <= f < count
        g = first[f - count] if f >= count else -1
        while g >= 0:
            if widths[g]:
                widths[f] = max(widths[f], 1) + 1
            g = following[g]
        before = slot
        for place in range(offsets[f], offsets[f + 1] if widths[f] else 0):
            possible = f < count or masses[place] > zero
            slot += possible
            slots[place] = slot * possible
        if f >= count:
            most = (slot - before) * (sizes[variable[f - count]] if variable[f - count] >= 0 else 1)
            entries, links = entries + most, links + most * widths[f]
    return widths, slots, slot + 1, entries, links


def list_entries(
    layout: Layout,
    sizes: Array,
    fixed: Array,
    values: Array,
    widths: Array,
    slots: Array,
    listed: tuple[Array, Array, Array, Array],
    logs: bool | None,
) -> tuple[int, int]:
    """Count the possible entries of the followed buckets and their links, and list them if there is room.

    For each entry we note its chance given its message's place, its position in the bucket, and as links the
    slots of that message and of each followed input. A row of `spans` has a bucket's first entry, last entry
    + 1, first link, links to an entry, and number.
    """
    variable, _, following, _, starts, members, offsets = layout
    spans, chances, positions, links = listed
    zero, one = (0.0, 1.0) if logs is None else (-np.inf, 0.0)
    space = _workspace(layout, len(sizes))
    inputs, strides, _ = space
    digits = np.empty(AXES, np.int64)
    row = entry = link = 0
    for b in range(len(variable)):
        message, v = len(following) - len(variable) + b, variable[b]
        if not widths[message]:
            continue
        count = _locate(layout, sizes, fixed, b, space)
        scope = members[starts[message] : starts[message + 1]]
        width, states = len(scope), sizes[v] if v >= 0 else 1
        spans[row, 0], spans[row, 2], spans[row, 3], spans[row, 4] = entry, link, widths[message], b
        for a in range(width):
            digits[a] = 0
        for place in range(offsets[message], offsets[message + 1]):
            for x in range(states if slots[place] else 0):
                product = one
                for j in range(count):
                    product = _times(product, values[inputs[j, 0] + x * strides[j, width]], logs)
                if product == zero:
                    continue
                if entry < len(chances):
                    product = _over(product, values[place], logs)
                    chances[entry] = product if logs is None else np.exp(product)
                    positions[entry], links[link] = (place - offsets[message]) * states + x, slots[place]
                    at = link
                    for j in range(count):
                        if widths[inputs[j, 1]]:
                            at += 1
                            links[at] = slots[inputs[j, 0] + x * strides[j, width]]
                entry, link = entry + 1, link + widths[message]
            _advance(digits, width, scope, sizes, inputs, strides, count)
        spans[row, 1] = entry
        row += 1
    return entry, link
