"""An independent judge of answers, in rational and 400-bit arithmetic. It shares no code with ifthen.

A problem is a prior and a list of (row, is_equality), each asking for row . q = 0, or >= 0.
"""

import sys
from itertools import combinations

import gmpy2
from gmpy2 import mpfr, mpq

POWERS = {"kl": 1, "inverse-kl": 0, "hellinger": 0.5, "chi2": 2, "neyman": -1}


class Polytope:
    """The distributions on `cells` that meet the constraints, as a simplex tableau under Bland's rule."""

    def __init__(self, constraints, cells):
        self.cells = cells
        slacks = [j for j, (_, equality) in enumerate(constraints) if not equality]
        self.width = len(cells) + len(slacks)
        self.rows = [
            [row[i] for i in cells] + [mpq(-(j == k)) for k in slacks] + [mpq(0)]
            for j, (row, _) in enumerate(constraints)
        ]
        self.rows.append([mpq(1)] * len(cells) + [mpq(0)] * len(slacks) + [mpq(1)])
        self.basis = [None] * len(self.rows)
        for j in range(len(constraints)):  # right sides of 0, so any pivot keeps them feasible
            self._pivot_on_any(j)
        self.empty = self._minimise([mpq(0)] * self.width, artificial=1) > 0
        if not self.empty and self.basis[-1] is None:
            self._pivot_on_any(len(self.rows) - 1)

    def _pivot_on_any(self, j):
        if (column := next((k for k in range(self.width) if self.rows[j][k]), None)) is not None:
            self._pivot(j, column)

    def _pivot(self, j, column):
        pivot = [value / self.rows[j][column] for value in self.rows[j]]
        self.rows = [
            [value - row[column] * part for value, part in zip(row, pivot, strict=True)]
            if row[column]
            else row
            for row in self.rows
        ]
        self.rows[j], self.basis[j] = pivot, column

    def _minimise(self, costs, artificial=0):
        while True:
            basic = [
                (artificial if k is None else costs[k], row)
                for k, row in zip(self.basis, self.rows, strict=True)
            ]
            reduced = (
                costs[k] - sum(cost * row[k] for cost, row in basic if cost) for k in range(self.width)
            )
            column = next((k for k, value in enumerate(reduced) if value < 0), None)
            if column is None:
                return sum(cost * row[-1] for cost, row in basic)
            ratios = [
                (row[-1] / row[column], -1 if k is None else k, j)
                for j, (k, row) in enumerate(zip(self.basis, self.rows, strict=True))
                if row[column] > 0
            ]
            self._pivot(min(ratios)[2], column)

    def lowest(self, costs):
        """A distribution, as a dict by cell, that minimises the expected cost."""
        self._minimise([costs[i] for i in self.cells] + [mpq(0)] * (self.width - len(self.cells)))
        found = zip(self.basis, self.rows, strict=True)
        return {
            self.cells[k]: row[-1] for k, row in found if k is not None and k < len(self.cells) and row[-1]
        }

    def support(self):
        unseen = set(self.cells)
        while not self.empty and (seen := unseen & set(self.lowest({i: -(i in unseen) for i in self.cells}))):
            unseen -= seen
        return [] if self.empty else sorted(set(self.cells) - unseen)


def derivatives(divergence, ratio):
    """f' and f'' at the ratio, up to an affine change."""
    if divergence == "jensen-shannon":
        return gmpy2.log(ratio / (1 + ratio)), 1 / (ratio * (1 + ratio))
    power = mpfr(POWERS[divergence] if divergence in POWERS else divergence[6:-1])
    return gmpy2.log(ratio) if power == 1 else ratio ** (power - 1) / (power - 1), ratio ** (power - 2)


def newton_step(masses, gradient, curvature, rows):
    """The step to the minimum of the quadratic model, with the rows and the total of 1 as equalities."""
    cells = list(masses)
    step = {i: -gradient[i] / curvature[i] for i in cells}
    done = []
    for row, total in [([1] * (1 + max(cells)), 1), *((row, 0) for row in rows)]:
        vector, wanted = {i: mpfr(row[i]) for i in cells}, total - sum(row[i] * masses[i] for i in cells)
        size = sum(vector[i] ** 2 / curvature[i] for i in cells)
        for other, other_wanted, norm in done:  # Gram-Schmidt, which also drops dependent rows
            share = sum(vector[i] * other[i] / curvature[i] for i in cells) / norm
            vector, wanted = {i: vector[i] - share * other[i] for i in cells}, wanted - share * other_wanted
        norm = sum(vector[i] ** 2 / curvature[i] for i in cells)
        if norm > size * 1e-150:
            done.append((vector, wanted, norm))
            share = (wanted - sum(vector[i] * step[i] for i in cells)) / norm
            step = {i: step[i] + share * vector[i] / curvature[i] for i in cells}
    return step


def bounded_step(masses, gradient, curvature, equalities, bounds):
    """The same with inequalities too: the best step that meets them all, over every set that might bind."""

    def meets(step, row):
        return sum(row[i] * (masses[i] + step[i]) for i in masses) > -1e-40

    chosen = (list(own) for count in range(len(bounds) + 1) for own in combinations(bounds, count))
    steps = (newton_step(masses, gradient, curvature, equalities + binding) for binding in chosen)
    return min(
        (step for step in steps if all(meets(step, row) for row in bounds)),
        key=lambda step: sum(step[i] * (gradient[i] + curvature[i] * step[i] / 2) for i in masses),
    )


def judge(prior, constraints, support, divergence, answer):
    """Assert that the answer is feasible and optimal, and that each cell is right to 1e-9."""
    with gmpy2.context(precision=400):
        q = [mpfr(float(mass)) for mass in answer]
        assert all(q[i] == 0 for i in range(len(q)) if i not in support), "a forced zero is not exact"
        assert min(q) >= 0 and abs(sum(q) - 1) < 1e-9
        equalities, bounds = [row for row, equality in constraints if equality], []
        for row, equality in constraints:
            value, scale = sum(map(gmpy2.mul, row, q)), sum(abs(a) * b for a, b in zip(row, q, strict=True))
            assert (abs(value) if equality else -value) <= 1e-9 * scale, "a constraint fails"
            bounds += [row] * (not equality and value <= 1e-8 * scale)
        # A mass that underflows has lost its digits, and is known only to lie below the least normal float.
        slopes = {i: derivatives(divergence, max(q[i], mpfr(sys.float_info.min)) / prior[i]) for i in support}
        gradient = {i: slope for i, (slope, _) in slopes.items()}
        # By convexity, no feasible point may lie downhill from the minimum.
        rival = Polytope(constraints, support).lowest({i: mpq(gradient[i]) for i in support})
        gain = sum(gradient[i] * (q[i] - rival.get(i, 0)) for i in support)
        gain -= 1e-15 * sum(abs(gradient[i]) for i in support if q[i])  # float64 holds the targets to 1e-16
        assert gain <= 1e-9 * sum((1 + abs(gradient[i])) * (q[i] + rival.get(i, 0)) for i in support), (
            "not optimal"
        )
        masses = {i: q[i] for i in support if q[i]}
        curvature = {i: slopes[i][1] / prior[i] for i in masses}
        step = newton_step(masses, gradient, curvature, equalities + bounds)
        if max(map(abs, step.values())) > 1e-9:  # a bound that is all but tight need not bind
            step = bounded_step(masses, gradient, curvature, equalities, bounds)
        assert all(abs(step[i]) <= 1e-9 for i in masses), "a cell is off"
        return max(float(abs(step[i]) / masses[i]) for i in masses)
