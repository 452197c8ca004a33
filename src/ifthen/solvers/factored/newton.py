"""Newton's method on the dual of a KL projection: minimise log E[exp(multipliers . rows)] over a chain.

The gradient and the Hessian's diagonal come with each pass. The correlations between rows cost more, so on a
large tree they are estimated from samples and kept up by BFGS, and computed only when that proves too slow.
"""

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiled import is_compiled
from ifthen.solvers.factored.chain import Chain

CONVERGED = 1e-12
GOOD_ENOUGH = 9e-10  # where rounding stops the progress
_FAR = 3.0  # log odds by which a row misses, past which Newton's method would crawl
_NOISE = 1e-12  # in the logarithm of a total
_RIDGE = 1e-11
_FLAT = 1e-8  # an eigenvalue of the correlations that a forced zero could cause
_SAMPLE_ABOVE = 1_000_000  # links visited for the correlations, past which a sample looks for flat rows first
_ESTIMATE_ABOVE = 20  # iterations that the correlations cost, past which the early steps use a sample's
_DRAWN_NUMBERS = 2**22
_OVERHEAD = 80_000  # the interpreter's share of an iteration, in links


class Newton:
    """Each row is scaled to a range of 1, so a multiplier is in units of log odds."""

    def __init__(self, chain: Chain, inequality: Array) -> None:
        self.chain, self.inequality = chain, inequality
        values = np.where(chain.possible[chain.cells], chain.values, 0)
        self.ranges = np.maximum.reduceat(values, chain.starts) - np.minimum.reduceat(values, chain.starts)
        self.ranges[self.ranges == 0] = 1
        self.values = values / self.ranges[chain.rows]
        self._parts = np.stack([np.maximum(self.values, 0), np.maximum(-self.values, 0)], axis=1)
        self.multipliers = np.zeros(len(inequality))
        self._correlations = np.eye(len(inequality))
        a_row, overhead = (0.3 + 1 / chain.lanes, _OVERHEAD) if is_compiled() else (1, _OVERHEAD / 200)
        work = a_row * len(inequality) * len(chain.links)
        self._price = work / (len(chain.links) + overhead)  # of the correlations, in iterations
        self._is_large = work > _SAMPLE_ABOVE
        # As many draws as take about the time of an iteration, and at least ten for each row.
        affordable = min(len(chain.links) // (16 * len(chain.spans)), _DRAWN_NUMBERS // len(inequality))
        self._draws = 1000 + 10 * len(inequality) + affordable
        self._age = self._estimated = 0  # steps since the exact correlations; the step of the last sample
        self._radius, self._residuals = 8.0, [1.0] * 4
        self.converged = False
        self._measure()

    def _measure(self) -> None:
        chain = self.chain
        masses = chain.masses[chain.cells]
        self._rise, self._fall = chain.by_row(self._parts * masses[:, None]).T
        self._gradient = self._rise - self._fall
        self._centred = self.values - self._gradient[chain.rows]
        self._deviations = np.sqrt(chain.by_row(masses * self._centred**2))
        self._deviations[self._deviations == 0] = 1
        misses = self._gradient / np.maximum(self._rise + self._fall, 5e-324)
        at_bound = self.inequality & (self.multipliers == 0)
        self._slack = at_bound & (misses > 0)
        self._tight = ~(at_bound & (misses > 1e-6))
        self.misses = np.abs(np.where(self._slack, 0, misses))
        self.residual = float(self.misses.max())

    def advance(self, iterations: int) -> bool:
        """Take up to so many steps. False if no more can be taken, converged or not."""
        for _ in range(iterations):
            if self.residual <= CONVERGED or GOOD_ENOUGH >= self.residual > self._residuals[-4] / 2:
                break
            self._residuals.append(self.residual)
            if not (self._search(self._far_step()) or self._search(self._newton_step())):
                if not self._age:
                    break
                self._refresh()
        else:
            return True
        self.converged = self.residual <= GOOD_ENOUGH
        return False

    def _far_step(self) -> Array | None:
        """Every other time, the step that would mend each far-off row if it stood alone."""
        if len(self._residuals) % 2 == 0 or self.residual < np.tanh(_FAR / 2):
            return None
        step = np.log(np.maximum(self._fall, 5e-324)) - np.log(np.maximum(self._rise, 5e-324))
        step = np.where(np.abs(step) >= _FAR, np.clip(step, -50, 50), 0)
        return np.where(self.inequality, np.maximum(step, -self.multipliers), step)

    def _correlations_of(self, rows: Array) -> Array:
        deviations = self._deviations[rows]
        found = self.chain.covariance(self._centred, rows) / deviations / deviations[:, None]
        found.flat[:: len(rows) + 1] = 1
        return found

    def _sampled_correlations(self, rows: Array) -> Array:
        scales = np.zeros(len(self._tight))
        scales[rows] = 1 / self._deviations[rows]
        found = self.chain.sampled_moments(self._centred * scales[self.chain.rows], self._draws)
        return found[rows[:, None], rows]

    def _refresh(self) -> None:
        rows = np.flatnonzero(self._tight)
        self._correlations, self._age = np.eye(len(self._tight)), 0
        if len(rows):
            self._correlations[rows[:, None], rows] = self._correlations_of(rows)

    def _estimate(self) -> None:
        """Take the correlations from a sample, with a ridge for the directions that it may have missed."""
        found = self._sampled_correlations(np.arange(len(self._tight)))
        self._correlations = found + np.eye(len(found)) * (0.1 / self._draws)
        self._estimated = len(self._residuals)

    def _is_slow(self) -> bool:
        """Whether, at the recent rate, the iterations still to come would cost more than the correlations."""
        rate = np.log(self._residuals[-4] / self.residual) / 3
        return bool(rate * (self._price + 3) < np.log(self.residual / CONVERGED))

    def _newton_step(self) -> Array:
        if self._price <= 1 or (self._age >= 0.7 * self._price and self._is_slow()):
            self._refresh()
        elif (
            self._price > _ESTIMATE_ABOVE
            and self.residual > 0.01
            and len(self._residuals) >= self._estimated + 3
        ):
            self._estimate()
        gradient, deviations = self._gradient / self._deviations, self._deviations
        # This damping keeps a step within about the radius. Its floor stops rows that already hold from
        # chasing their rounding errors while a rare one still misses. Both fade with the residual.
        damping = np.where(self._slack, 0, np.abs(gradient)) / deviations
        damping = np.maximum(damping, min(self.residual, 1e-3)) / self._radius + _RIDGE
        matrix = self._correlations + np.diag(damping)
        if not self.inequality.any():
            return np.asarray(np.linalg.solve(matrix, -gradient) / deviations)
        lowest = np.where(self.inequality, -self.multipliers, -np.inf)
        held = self._slack
        for _ in range(10):  # the primal-dual active-set method
            step, free = np.where(held, lowest * deviations, 0), np.flatnonzero(~held)
            step[free] = np.linalg.solve(matrix[free[:, None], free], -(gradient + matrix @ step)[free])
            was, held = held, np.where(held, gradient + matrix @ step > 0, step < lowest * deviations)
            if (was == held).all():
                break
        step = np.where(held, lowest, np.maximum(step / deviations, lowest))
        if step @ self._gradient >= 0:
            step = np.maximum(-gradient / matrix.diagonal() / deviations, lowest)
        return step

    def _search(self, step: Array | None) -> bool:
        if step is None or not -np.inf < (slope := float(step @ self._gradient)) < 0:
            return False
        chain, length = self.chain, float(np.abs(step).max())
        # Centred rows keep the total near 1, however many there are.
        exponents, share = chain.by_cell(step[chain.rows] * self._centred), min(1.0, 100 / length)
        while (excess := chain.tilt(share * exponents)) > -0.9 * share * slope + _NOISE:
            share *= min(0.5, max(0.1, -0.5 * share * slope / excess))
            if share * length < 1e-14:
                return False
        chain.accept()
        self.multipliers = self.multipliers + share * step
        gradient, residual = self._gradient, self.residual
        self._measure()
        worse = share < 1 or (self.residual > residual and -slope < _NOISE)
        self._radius = max(1.0, self._radius / 2) if worse else min(64.0, 2 * self._radius)
        self._age += 1
        if self._price > 1:
            self._update(share * step * self._deviations, (self._gradient - gradient) / self._deviations)
        return True

    def _update(self, step: Array, change: Array) -> None:
        expected = self._correlations @ step
        seen, foreseen = step @ change, step @ expected
        if foreseen > 1e-14 * (step @ step):
            if seen < 0.01 * foreseen:  # Powell's damping: a flat direction is learned in a few steps
                change = change + (expected - change) * (0.01 * foreseen - seen) / (foreseen - seen)
                seen = 0.01 * foreseen
            self._correlations += np.outer(change, change / seen) - np.outer(expected, expected / foreseen)

    def flat_rows(self) -> Array:
        """After convergence, a score for each row that may help to force a zero, and 0 for the others.

        A forced zero leaves a combination of rows with almost no variance. So do rows that repeat each other,
        but their combination is the same in every world.
        """
        chain, scores, rows = self.chain, np.zeros(len(self._tight)), np.flatnonzero(self._tight)
        if self._is_large and len(rows):
            # The worlds that would be ruled out are by now too rare to be drawn, so a sample is flat as well.
            rows = rows[np.abs(_flat(self._sampled_correlations(rows))).sum(axis=1) > 1e-7]
        if not len(rows) or not (flat := _flat(self._correlations_of(rows))).size:
            return scores
        basis = np.linalg.qr(flat / self._deviations[rows, None])[0]
        direction, alive = np.zeros(len(scores)), np.ones(len(chain.chances), dtype=bool)
        direction[rows] = basis @ np.random.default_rng(0).normal(size=basis.shape[1])
        for sign in 1, -1:
            _, world = chain.best_world(chain.by_cell(sign * direction[chain.rows] * self.values), alive)
            scores[rows] += np.abs(basis @ ((world / self.ranges)[rows] @ basis))
        return np.where(scores > 1e-7, scores, 0)


def _flat(covariances: Array) -> Array:
    eigenvalues, vectors = np.linalg.eigh(covariances)
    return np.asarray(vectors[:, eigenvalues < _FLAT])
