"""Compiled loops that run a straight-line program, and its derivatives, on many points."""

import math

import numpy as np

from ifthen.arithmetic import Array

CONSTANT, INPUT, ADD, SUBTRACT, MULTIPLY, DIVIDE, EXP, LOG, SQRT, POWER, MINIMUM, MAXIMUM = range(12)
EXPREL = 12  # (exp(x) - 1) / x, which is 1 at 0
LOGREL = 13  # log(1 + x) / x, which is 1 at 0
GUARD = 14  # x, or NaN if y is negative
CHANGE = 15  # 0, with the derivative of x

_LANES = 64  # points that take each instruction together, so that decoding it costs little
_ROOT_MISS = 1e-8  # of equations that are about log odds; the last step of Newton's method squares it
_WARM_TRIES, _ROOT_TRIES = 30, 100  # evaluations before a remembered start is given up, and in all
_REDUNDANT = 1e-13  # a pivot, in a row of size 1, that is only rounding


def gather(
    point: Array,
    slots: Array,
    given: Array,
    ratings: Array,
    parts: Array,
    active: Array,
    inputs: Array,
    places: Array,
) -> int:
    """Lists the parameters of these ratings wherever their part of a run is active. Returns how many."""
    count = 0
    for run in range(len(point)):
        for rating in ratings:
            if active[run, parts[rating]]:
                for j in range(slots.shape[1]):
                    inputs[j, count] = point[run, slots[rating, j]]
                for j in range(given.shape[1]):
                    inputs[slots.shape[1] + j, count] = given[rating, j]
                places[count] = run * len(slots) + rating
                count += 1
    return count


def execute(
    code: Array, constants: Array, outputs: Array, inputs: Array, places: Array, values: Array, slopes: Array
) -> int:
    """Writes the outputs to rows `places` of `values`, and the first one's gradient to those of `slopes`.

    Returns how many of the numbers written are not finite.
    """
    registers, adjoints = np.empty((len(code), _LANES)), np.empty((len(code), _LANES))
    failures = 0
    for start in range(0, len(places), _LANES):
        lanes = min(_LANES, len(places) - start)
        _forward(code, constants, inputs, start, lanes, registers)
        for j in range(len(outputs)):
            for k in range(lanes):
                values[places[start + k], j] = registers[outputs[j], k]
                failures += not abs(registers[outputs[j], k]) < math.inf
        if slopes.shape[1]:
            _backward(code, outputs[0], lanes, registers, adjoints)
            for i in range(len(code)):
                if code[i, 0] == INPUT and code[i, 1] < slopes.shape[1]:
                    for k in range(lanes):
                        slopes[places[start + k], code[i, 1]] = adjoints[i, k]
                        failures += not abs(adjoints[i, k]) < math.inf
    return failures


def find_roots(code: Array, outputs: Array, known: Array, places: Array, memory: Array, found: Array) -> None:
    """Newton's method with backtracking, on a program whose inputs are n unknowns and a row of `known`.

    Each point's column of `found` gets the unknowns at which the n outputs are 0, then the inverse of their
    Jacobian; or NaN. The search starts from the point's place in `memory`, and if that fails from 0.
    """
    n = len(outputs)
    registers, adjoints = np.empty((len(code), _LANES)), np.empty((len(code), _LANES))
    inputs, jacobians = np.empty((n + known.shape[1], _LANES)), np.empty((_LANES, n, 2 * n))
    accepted, direction = np.empty((_LANES, n)), np.empty((_LANES, n))
    merit, length, pivots = np.empty(_LANES), np.empty(_LANES), np.empty(n, dtype=np.intp)
    point, tries = np.empty(_LANES, dtype=np.intp), np.empty(_LANES, dtype=np.intp)
    waiting = 0
    for k in range(_LANES):
        point[k] = -1
    while True:
        # A lane that has finished takes the next point, so that one hard point does not hold up the others.
        lanes = 0
        for k in range(_LANES):
            if point[k] < 0 and waiting < len(places):
                point[k], tries[k], merit[k], length[k] = waiting, 0, math.inf, 1.0
                for a in range(n):
                    accepted[k, a], direction[k, a] = 0.0, memory[places[waiting], a]
                for j in range(known.shape[1]):
                    inputs[n + j, k] = known[waiting, j]
                waiting += 1
            if point[k] >= 0:
                lanes = k + 1
                for a in range(n):
                    inputs[a, k] = accepted[k, a] + length[k] * direction[k, a]
        if not lanes:
            return
        _forward(code, merit, inputs, 0, lanes, registers)  # the program has no constants to read
        for a in range(n):
            _backward(code, outputs[a], lanes, registers, adjoints)
            for b in range(n):
                for k in range(lanes):
                    jacobians[k, a, b] = adjoints[b, k]
        for k in range(lanes):
            if point[k] < 0:
                continue
            squares, tries[k] = 0.0, tries[k] + 1
            for a in range(n):
                squares += registers[outputs[a], k] ** 2
            if squares < merit[k] and _invert(jacobians, k, pivots):
                merit[k], length[k] = squares, 1.0 if squares < merit[k] / 4 else min(1.0, 4 * length[k])
                for a in range(n):
                    accepted[k, a], direction[k, a] = inputs[a, k], 0.0
                    for b in range(n if pivots[a] >= 0 else 0):
                        direction[k, a] -= jacobians[k, pivots[a], n + b] * registers[outputs[b], k]
            # A remembered start has crossed a pole, and most likely by very little.
            elif merit[k] == math.inf:
                length[k] = max(1 - 6 * (1 - length[k]) - 1e-7, 0.0)
            else:
                length[k] *= 0.4
            solved, undefined = merit[k] < _ROOT_MISS**2, merit[k] == math.inf and tries[k] > _WARM_TRIES
            if solved or undefined or tries[k] == _ROOT_TRIES:
                for a in range(n):
                    root = accepted[k, a] + direction[k, a]
                    found[a, point[k]] = root if solved else math.nan
                    memory[places[point[k]], a] = root if solved else 0.0
                    for b in range(n):
                        inverse = jacobians[k, pivots[a], n + b] if solved and pivots[a] >= 0 else 0.0
                        found[n + a * n + b, point[k]] = inverse
                point[k] = -1
            elif tries[k] == _WARM_TRIES and memory[places[point[k]], 0] != 0:
                merit[k] = math.inf
                for a in range(n):
                    accepted[k, a] = direction[k, a] = 0.0


def _invert(matrices: Array, k: int, pivots: Array) -> bool:
    """Gauss-Jordan on the left half of `matrices[k]`. Row a of its inverse is then the right half of row pivots[a].

    That is -1 for an unknown that others make redundant, as a repeated statement's is. False if it is not finite.
    """
    n, total = len(pivots), 0.0
    for a in range(n):
        scale = 0.0
        for b in range(n):
            scale += abs(matrices[k, a, b])
        total, scale = total + scale, 1 / scale if scale else 1.0
        for b in range(n):
            matrices[k, a, b] *= scale
            matrices[k, a, n + b] = scale if a == b else 0.0
    for b in range(n):
        pivots[b], largest = -1, _REDUNDANT
        for a in range(n):
            free = abs(matrices[k, a, b]) > largest
            for earlier in range(b):
                free &= pivots[earlier] != a
            if free:
                pivots[b], largest = a, abs(matrices[k, a, b])
        row = pivots[b]
        if row >= 0:
            scale = 1 / matrices[k, row, b]
            for c in range(b, 2 * n):
                matrices[k, row, c] *= scale
            for a in range(n):
                factor = matrices[k, a, b]
                if a != row:
                    for c in range(b, 2 * n):
                        matrices[k, a, c] -= factor * matrices[k, row, c]
    return total < math.inf


def _forward(code: Array, constants: Array, inputs: Array, start: int, lanes: int, v: Array) -> None:
    for i in range(len(code)):
        operation, x, y = code[i, 0], np.uint64(code[i, 1]), np.uint64(code[i, 2])
        if operation == CONSTANT:
            for k in range(lanes):
                v[i, k] = constants[i]
        elif operation == INPUT:
            for k in range(lanes):
                v[i, k] = inputs[x, start + k]
        elif operation == ADD:
            for k in range(lanes):
                v[i, k] = v[x, k] + v[y, k]
        elif operation == SUBTRACT:
            for k in range(lanes):
                v[i, k] = v[x, k] - v[y, k]
        elif operation == MULTIPLY:
            for k in range(lanes):
                v[i, k] = v[x, k] * v[y, k]
        elif operation == DIVIDE:
            for k in range(lanes):
                v[i, k] = v[x, k] / v[y, k]
        elif operation == GUARD:
            for k in range(lanes):
                v[i, k] = v[x, k] if v[y, k] >= 0 else math.nan
        else:
            for k in range(lanes):
                v[i, k] = _value(operation, v[x, k], v[y, k])


def _value(operation: int, x: float, y: float) -> float:
    if operation == EXP:
        return math.exp(x)
    if operation == LOG:
        return math.log(x)
    if operation == SQRT:
        return math.sqrt(x)
    if operation == POWER:
        return math.pow(x, y)
    if operation == EXPREL:
        return math.expm1(x) / x if x else 1.0
    if operation == LOGREL:
        return math.log1p(x) / x if x else 1.0
    if operation == CHANGE:
        return 0.0
    return x if x != x or (x <= y if operation == MINIMUM else x >= y) else y


def _backward(code: Array, output: int, lanes: int, v: Array, d: Array) -> None:
    """Fills `d` with the derivative of step `output` by every step."""
    for i in range(len(code)):
        for k in range(lanes):
            d[i, k] = 1.0 if i == output else 0.0
    for i in range(output, -1, -1):
        operation, x, y = code[i, 0], np.uint64(code[i, 1]), np.uint64(code[i, 2])
        if operation <= INPUT:
            continue
        if operation in (ADD, SUBTRACT, GUARD, CHANGE):
            for k in range(lanes):
                d[x, k] += d[i, k]
            if operation <= SUBTRACT:
                sign = 1.0 if operation == ADD else -1.0
                for k in range(lanes):
                    d[y, k] += sign * d[i, k]
        elif operation == MULTIPLY:
            for k in range(lanes):
                d[x, k] += d[i, k] * v[y, k]
            for k in range(lanes):
                d[y, k] += d[i, k] * v[x, k]
        elif operation == DIVIDE:
            for k in range(lanes):
                d[i, k] /= v[y, k]
            for k in range(lanes):
                d[x, k] += d[i, k]
            for k in range(lanes):
                d[y, k] -= d[i, k] * v[i, k]
        else:
            for k in range(lanes):
                by_x, by_y = _partials(operation, v[x, k], v[y, k], v[i, k])
                d[x, k] += d[i, k] * by_x
                d[y, k] += d[i, k] * by_y


def _partials(operation: int, x: float, y: float, value: float) -> tuple[float, float]:
    if operation == EXP:
        return value, 0.0
    if operation == LOG:
        return 1 / x, 0.0
    if operation == SQRT:
        return 0.5 / value, 0.0
    if operation == POWER:
        return y * value / x if x else y * math.pow(x, y - 1), value * math.log(x) if x > 0 else 0.0
    # Near 0 the next two quotients cancel, and their series take over.
    if operation == EXPREL:
        return (value + (1 - value) / x if abs(x) > 1e-4 else 1 / 2 + x / 3 + x * x / 8), 0.0
    if operation == LOGREL:
        return ((1 / (1 + x) - value) / x if abs(x) > 1e-4 else -1 / 2 + 2 * x / 3 - 3 * x * x / 4), 0.0
    return (1.0, 0.0) if value == x else (0.0, 1.0)
