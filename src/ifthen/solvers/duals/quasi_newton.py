"""The tree's policy for the Hessian, which is the covariance of the rows.

The means and variances come with each pass. The correlations cost more, so on a large tree they are estimated
from samples and kept up by BFGS, and computed only when that proves too slow.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ifthen.arithmetic import Array
from ifthen.solvers.dual import Point, Ridge
from ifthen.solvers.duals.chain import Chain
from ifthen.solvers.linear import bounded_step, flat_directions
from ifthen.tolerances import AIM, FLAT, LEAST, SMALL_PIVOT

_FAR = 3.0  # log odds by which a row misses, past which Newton's method would crawl
_LEAST_DAMPING = 1e-11
_MOST_RETREAT = 1e-6  # the damping past which a step that leads nowhere ends the search
_SAMPLE_ABOVE = 1_000_000  # links visited for the correlations, past which a sample looks for flat rows first
_ESTIMATE_ABOVE = 20  # iterations that the correlations cost, past which the early steps use a sample's
_MOST_CURVED = (
    1e3  # times what true correlations allow: the step has changed the variances, and teaches nothing
)
_LINKS_A_ROW = 0.3  # what one row of the correlations costs for each link, where many share a pass
_DRAWN_LINKS = 13  # what one variable of one draw costs, in links visited
_DRAWN_NUMBERS = 2**22
_OVERHEAD = 80_000  # the interpreter's share of an iteration, in links
_DISTINCT = 1e-10  # by which a flat direction must differ between worlds, to be no mere repeat
_INVOLVED = 1e-7  # the least part that a row must have in a flat direction


class Flatness(NamedTuple):
    forcing: Array  # a score for each row that may help to force a zero
    repeats: Array  # the flat directions
    least: float  # the least variance in any other, of rows scaled to 1


class QuasiNewton:
    def __init__(self, chain: Chain, inequality: Array) -> None:
        self.chain, self.inequality = chain, inequality
        self.aim_at(chain.values)
        self._correlations = np.eye(len(inequality))
        work = (_LINKS_A_ROW + 1 / chain.lanes) * len(inequality) * len(chain.links)
        self._price = work / (len(chain.links) + _OVERHEAD)  # of the correlations, in iterations
        # As many draws as take about the time of an iteration, and at least ten for each row.
        affordable = min(len(chain.links) // (16 * len(chain.spans)), _DRAWN_NUMBERS // len(inequality))
        self._draws = 1000 + 10 * len(inequality) + affordable
        # On a long, thin tree the exact correlations cost less than a sample does.
        self._is_large = work > max(_SAMPLE_ABOVE, _DRAWN_LINKS * self._draws * len(chain.spans))
        self._estimates = self._is_large and self._price > _ESTIMATE_ABOVE
        self._age = self._estimated = 0  # steps since the exact correlations; the step of the last sample
        self._radius, self._residuals = 8.0, [1.0] * 4  # how far a step may go, in log odds
        self._went_far, self._far_share, self._least_damping = False, 1.0, _LEAST_DAMPING
        self.is_exact = False  # whether the last step rests on the true Hessian of all the rows

    def aim_at(self, values: Array) -> None:
        """Take these as the rows' terms. What is known of their correlations stays."""
        chain = self.chain
        self.values = np.where(chain.possible[chain.cells], values, 0)
        self.ranges = np.maximum.reduceat(self.values, chain.starts) - np.minimum.reduceat(
            self.values, chain.starts
        )
        self.ranges[self.ranges == 0] = 1
        self._parts = np.maximum(np.multiply.outer(self.values, (1, -1)), 0)
        self._last: tuple[Array, Array, bool, bool] | None = None

    def keep_exact(self) -> None:
        """From now on, compute the correlations for every step, whatever they cost."""
        self._price = 0

    def measure(self) -> tuple[Array, Array]:
        """Each row's mean, and that of its absolute value."""
        chain = self.chain
        masses = chain.masses[chain.cells]
        self._rise, self._fall = chain.by_row(self._parts * masses[:, None]).T
        self._means = self._rise - self._fall
        self.centred = self.values - self._means[chain.rows]
        self.deviations = np.sqrt(chain.by_row(masses * self.centred**2))
        self._constant = self.deviations == 0
        self.deviations[self._constant] = 1
        return self._means, self._rise + self._fall

    def moved(self, step: Array, full: bool, noisy: bool) -> None:
        """Note the step that was taken. It is `noisy` if the line search could not tell its gain from rounding."""
        self._last = step * self.deviations, self._means, full, noisy
        self._before, self._age = self.deviations, self._age + 1
        vars(self).pop("flatness", None)

    def retreat(self) -> bool:
        """After a step that led nowhere, whether there is another to try."""
        if not self._went_far:
            if not self._age and self._least_damping > _MOST_RETREAT:
                return False
            self._least_damping *= 1 if self._age else 100
            self._refresh(np.ones(len(self.inequality), dtype=bool))
        return True

    def step(self, multipliers: Array, point: Point, ridge: Ridge | None) -> Array:
        misses = point.misses(multipliers, self.inequality)[:, 0]
        residual = float(misses.max())
        is_far = residual > np.tanh(_FAR / 2)
        if self._last:
            if self._went_far and is_far and self._last[0] / self._before @ self._means > 0:
                self._far_share /= 2  # rows that are alike have each gone the whole way, and so overshot
            self._learn(residual, *self._last)
        self._last, self.is_exact = None, False
        self._residuals.append(residual)
        self._went_far = len(self._residuals) % 2 == 1 and is_far
        if self._went_far and (step := self._far_step(multipliers[:, 0], ridge)) @ point.gradient[:, 0] < 0:
            return step[:, None]
        self._went_far = False
        if self._price <= 1 or (self._age >= 0.7 * self._price and self._is_slow()):
            self._refresh(tight := self._tight(multipliers[:, 0]) | (ridge.soft if ridge else False))
            self.is_exact = not ridge and bool(tight.all())
        elif self._estimates and residual > 0.01 and len(self._residuals) >= self._estimated + 3:
            self._estimate()
        matrix, sizes = self._correlations.copy(), self.deviations
        if ridge:
            own = np.where(self._constant, 0, sizes)
            sizes = np.where(ridge.soft, np.sqrt(own**2 + ridge.size[:, 0]), sizes)
            matrix *= np.outer(own / sizes, own / sizes)
            matrix.flat[:: len(sizes) + 1] += np.where(own > 0, ridge.size[:, 0] / sizes**2, 1)
        gradient = point.gradient[:, 0] / sizes
        # This damping keeps a step within about the radius. Its floor stops rows that already hold from
        # chasing their rounding errors while a rare one still misses. Both fade with the residual.
        damping = np.where(misses == 0, 0, np.abs(gradient)) * self.ranges / sizes
        if ridge:
            damping *= (own / sizes) ** 2
        floor = 0 if ridge and residual < 1e-3 else min(residual, 1e-3)
        matrix.flat[:: len(sizes) + 1] += np.maximum(damping, floor) / self._radius + self._least_damping
        scaled = multipliers * sizes[:, None]
        step = bounded_step(matrix[..., None], gradient[:, None], scaled, self.inequality, pivots=False)[0]
        return np.where(self.inequality[:, None] & (step <= -scaled), -multipliers, step / sizes[:, None])

    def _far_step(self, multipliers: Array, ridge: Ridge | None) -> Array:
        """The step that would mend each far-off row if it stood alone."""
        step = np.log(np.maximum(self._fall, LEAST)) - np.log(np.maximum(self._rise, LEAST))
        far = (np.abs(step) >= _FAR) & (~ridge.soft if ridge else True)
        step = np.where(far, np.clip(step, -50, 50), 0) * self._far_share / self.ranges
        return np.asarray(np.where(self.inequality, np.maximum(step, -multipliers), step))

    def _tight(self, multipliers: Array) -> Array:
        loose = (multipliers == 0) & (self._means > SMALL_PIVOT * (self._rise + self._fall))
        return np.asarray(~(self.inequality & loose))

    def _learn(self, residual: float, step: Array, means: Array, full: bool, noisy: bool) -> None:
        worse = not full or (noisy and residual > self._residuals[-1])
        self._radius = max(1.0, self._radius / 2) if worse else min(64.0, 2 * self._radius)
        if self._price <= 1:
            return
        step, change = step / self._before * self.deviations, (self._means - means) / self.deviations
        expected = self._correlations @ step
        seen, foreseen = step @ change, step @ expected
        if foreseen > 1e-14 * (step @ step):
            if seen < 0.01 * foreseen:  # Powell's damping: a flat direction is learned in a few steps
                change = change + (expected - change) * (0.01 * foreseen - seen) / (foreseen - seen)
                seen = 0.01 * foreseen
            if change @ change < _MOST_CURVED * len(step) * seen:
                self._correlations += np.outer(change, change / seen) - np.outer(
                    expected, expected / foreseen
                )

    def _is_slow(self) -> bool:
        """Whether, at the recent rate, the iterations still to come would cost more than the correlations."""
        rate = np.log(self._residuals[-4] / self._residuals[-1]) / 3
        return bool(rate * (self._price + 3) < np.log(self._residuals[-1] / AIM))

    def correlations_of(self, rows: Array) -> Array:
        deviations = self.deviations[rows]
        found = self.chain.covariance(self.centred, rows) / deviations / deviations[:, None]
        found.flat[:: len(rows) + 1] = 1
        return found

    def _sampled_correlations(self, rows: Array) -> Array:
        scales = np.zeros(len(self.inequality))
        scales[rows] = 1 / self.deviations[rows]
        found = self.chain.sampled_moments(self.centred * scales[self.chain.rows], self._draws)
        return found[rows[:, None], rows]

    def _refresh(self, tight: Array) -> None:
        rows, self._age = np.flatnonzero(tight), 0
        if len(rows) == len(tight):
            self._correlations = self.correlations_of(rows)
            return
        self._correlations = np.eye(len(tight))
        if len(rows):
            self._correlations[rows[:, None], rows] = self.correlations_of(rows)

    def _estimate(self) -> None:
        """Take the correlations from a sample, with a ridge for the directions that it may have missed."""
        found = self._sampled_correlations(np.arange(len(self.inequality)))
        self._correlations = found + np.eye(len(found)) * (0.1 / self._draws)
        self._estimated = len(self._residuals)

    @cached_property
    def flatness(self) -> Flatness:
        """After convergence.

        A forced zero leaves a combination of rows with almost no variance. So do rows that repeat each other,
        but their combination is the same in every world.
        """
        chain, scores = self.chain, np.zeros(len(self.inequality))
        rows = np.flatnonzero(~self.inequality | (self._means <= SMALL_PIVOT * (self._rise + self._fall)))
        if self._is_large and len(rows):
            # The worlds that would be ruled out are by now too rare to be drawn, so a sample is flat as well.
            rows = rows[
                np.abs(flat_directions(self._sampled_correlations(rows), FLAT)).sum(axis=1) > _INVOLVED
            ]
        if len(rows) < 2:
            return Flatness(scores, np.zeros((len(scores), 0)), 1.0)
        variances, directions = np.linalg.eigh(self.correlations_of(rows))
        least = float(variances.min(initial=1, where=variances >= FLAT))
        if not (flat := directions[:, variances < FLAT]).size:
            return Flatness(scores, np.zeros((len(scores), 0)), least)
        idle = np.zeros((len(scores), flat.shape[1]))
        idle[rows] = flat / self.deviations[rows, None]
        basis = np.linalg.qr(idle * self.ranges[:, None])[0]
        direction = basis @ np.random.default_rng(0).normal(size=basis.shape[1]) / self.ranges
        alive = np.ones(len(chain.chances), dtype=bool)
        for sign in 1, -1:
            _, world = chain.best_world(chain.by_cell(sign * direction[chain.rows] * self.values), alive)
            scores += np.abs(basis @ (world / self.ranges @ basis))
        return Flatness(np.where(scores > _DISTINCT, scores, 0), idle, least)
