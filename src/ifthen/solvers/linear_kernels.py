"""Dense algebra on a system so small that a call of LAPACK would cost more than the work."""

import math

import numpy as np

from ifthen.arithmetic import Array


def cholesky(matrix: Array, right: Array, free: Array, least: float, solution: Array, pivots: Array) -> bool:
    """Solve in the `free` unknowns, as `linear.solve_symmetric` does. False unless each pivot is above `least`."""
    size = len(matrix)
    upper = np.zeros((size, size + 1))  # the factor, and beside it the right side divided by its transpose
    for row in range(size):
        solution[row, 0], pivots[row, 0] = 0.0, 1.0
        if not free[row]:
            continue
        own = upper[row]
        for column in range(row, size):
            own[column] = matrix[row, column]
        own[size] = right[row, 0]
        for earlier in range(row):
            factor = upper[earlier, row]
            for column in range(row, size + 1):
                own[column] -= factor * upper[earlier, column]
        if not own[row] > least * abs(matrix[row, row]):
            return False
        pivots[row, 0], scale = own[row] / matrix[row, row], 1 / math.sqrt(own[row])
        for column in range(row, size + 1):
            own[column] *= scale
    for row in range(size - 1, -1, -1):
        if free[row]:
            left = upper[row, size]
            for column in range(row + 1, size):
                left -= upper[row, column] * solution[column, 0]
            solution[row, 0] = left / upper[row, row]
    return True
