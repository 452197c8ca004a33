"""The loops over packed cells. `packed.Packed` describes the arrays."""

import math

import numpy as np

from ifthen.arithmetic import Array

LEVELS = 32  # of a group, so that the masses of all pairs of two groups' levels stay in the fastest cache
_RUN = 2**14  # cells whose masses are added up before they join the sums, which keeps rounding small


def pack(digits: Array, bases: Array, values: Array, firsts: Array, codes: Array, tables: Array) -> None:
    """Add each row's digits to its group's codes, and list its `values` by level."""
    for group in range(len(codes)):
        own, stride = codes[group], 1
        for row in range(firsts[group], firsts[group + 1]):
            places = digits[row]
            for cell in range(len(own)):
                own[cell] += places[cell] * stride
            for level in range(LEVELS):
                tables[row, level] = values[row, level // stride % bases[row]]
            stride *= bases[row]


def weigh(
    codes: Array, tables: Array, firsts: Array, prior: Array, multipliers: Array, masses: Array
) -> tuple[float, Array, Array, Array]:
    """Set the masses to prior * exp(slope). Returns their total, and the rows' means, scales and covariances."""
    groups, rows = len(codes), len(tables)
    factors, by_level = np.zeros((groups, LEVELS)), np.zeros((groups, LEVELS))
    for group in range(groups):
        for level in range(LEVELS):
            slope = 0.0
            for row in range(firsts[group], firsts[group + 1]):
                slope += multipliers[row] * tables[row, level]
            factors[group, level] = math.exp(slope)
    products, pairs = np.zeros((rows, rows)), np.empty(LEVELS * LEVELS)
    for start in range(0, len(prior), _RUN):
        run = slice(start, start + _RUN)
        own = masses[run]
        for group in range(0, groups, 2):
            before, other = own if group else prior[run], min(group + 1, groups - 1)
            left, right = codes[group][run], codes[other][run]
            first, second = factors[group], factors[other] if other > group else np.ones(LEVELS)
            for cell in range(len(own)):
                own[cell] = before[cell] * (first[left[cell]] * second[right[cell]])
        for other in range(1, groups):
            for group in range(other):
                _cross(codes[group][run], codes[other][run], own, pairs)
                _add_products(pairs, tables, firsts, group, other, products)
                if not group:
                    _add_margins(pairs, by_level, other)
    return _moments(tables, firsts, by_level, products)


def _cross(left: Array, right: Array, masses: Array, pairs: Array) -> None:
    """The mass of each pair of two groups' levels."""
    for pair in range(len(pairs)):
        pairs[pair] = 0.0
    for cell in range(len(masses)):
        pairs[np.uint64(left[cell]) * np.uint64(LEVELS) + right[cell]] += masses[cell]


def _add_products(
    pairs: Array, tables: Array, firsts: Array, group: int, other: int, products: Array
) -> None:
    partial = np.empty(LEVELS)
    for row in range(firsts[group], firsts[group + 1]):
        for right in range(LEVELS):
            partial[right] = 0.0
        for left in range(LEVELS):
            value, own = tables[row, left], pairs[left * LEVELS :]
            for right in range(LEVELS):
                partial[right] += value * own[right]
        for right in range(LEVELS):
            for column in range(firsts[other], firsts[other + 1]):
                products[row, column] += partial[right] * tables[column, right]


def _add_margins(pairs: Array, by_level: Array, other: int) -> None:
    """From the pairs of the first group and another. The first group's own are taken only once."""
    for left in range(LEVELS):
        total = 0.0
        for right in range(LEVELS):
            by_level[other, right] += pairs[left * LEVELS + right]
            total += pairs[left * LEVELS + right]
        if other == 1:
            by_level[0, left] += total


def _moments(
    tables: Array, firsts: Array, by_level: Array, products: Array
) -> tuple[float, Array, Array, Array]:
    total, means, scales = 0.0, np.zeros((len(tables), 1)), np.zeros((len(tables), 1))
    for level in range(LEVELS):
        total += by_level[0, level]
    for group in range(len(by_level)):
        for row in range(firsts[group], firsts[group + 1]):
            for level in range(LEVELS):
                term = tables[row, level] * by_level[group, level]
                means[row, 0] += term
                scales[row, 0] += abs(term)
                for column in range(row, firsts[group + 1]):
                    products[row, column] += term * tables[column, level]
            means[row, 0] /= total
            scales[row, 0] /= total
    for row in range(len(tables)):
        for column in range(row, len(tables)):
            products[row, column] = products[row, column] / total - means[row, 0] * means[column, 0]
            products[column, row] = products[row, column]
    return total, means, scales, products
