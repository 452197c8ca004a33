"""A policy for the Hessian of one problem with very many cells, where each pass over them counts.

Newton's method on a sample of the cells gives a start that is right to about two digits. From there, one
Hessian of all the cells serves several steps, and each step is a single pass that keeps a block of cells in
the cache. Anything unexpected leaves the problem unsolved, and it takes the usual way.
"""

from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.solvers import newton
from ifthen.solvers.divergences import is_kl
from ifthen.solvers.dual import Iterate, Line, Point
from ifthen.solvers.duals.cells import CellDual
from ifthen.solvers.linear import bounded_step, expectations, gram, well_conditioned
from ifthen.tolerances import AIM, FLAT, ROUNDING, SMALL_PIVOT, SURE, TOLERANCE

_SAMPLE = 2**14  # cells at most, and an eighth of them at most
_BLOCK_ENTRIES = 2**19
_SAMPLE_ITERATIONS = 15
_ROOM = 0.05  # by which an inequality holds in the sample, for the rough passes to leave it out


@dataclass(eq=False)
class SampledDual(CellDual):
    aim = TOLERANCE / 10
    quick_iterations = 12

    @staticmethod
    def suits(dual: CellDual) -> bool:
        plain = type(dual) is CellDual and dual.has_floats and not dual.ridge
        return plain and len(dual.prior) >= _SAMPLE and dual.prior.shape[1] == 1 and len(dual.rows) > 1

    def start(self) -> Iterate:
        drawn, masses = _sample(self.prior[:, 0])
        self._sample = CellDual(masses, self.rows.take(drawn, axis=1), self.inequality, self.divergence)
        found = newton.minimise(self._sample, _SAMPLE_ITERATIONS)
        point = self._sample.at(found)
        self._scale, self._gradient = self._sample.scale(point.masses), point.gradient
        self._tight = np.flatnonzero(~self.inequality | (point.gradient < _ROOM * self._scale)[:, 0])
        # The first two passes need few digits, and single precision halves their time.
        tame = (
            is_kl(self.divergence) and found.pivots.min() > 1e-3 and np.abs(np.log10(self._scale)).max() < 9
        )
        self._rough_passes, self._passes, self._abandoned = 2 * tame, 0, not found.converged[0]
        # The sample says how the Hessian changes from step to step, and a full one says how far off it is.
        self._error, self._full, self._miss = np.zeros((len(self.rows), len(self.rows), 1)), False, np.inf
        self._masses, size = np.empty_like(self.prior), max(1024, _BLOCK_ENTRIES // len(self.rows))
        self._blocks = [slice(start, start + size) for start in range(0, len(self.prior), size)]
        state = Iterate.at(found.multipliers, np.empty_like(self.prior))
        state.pivots = found.pivots
        # Rows that are much alike turn a small miss into a larger error in the masses.
        self.aim = max(AIM, SampledDual.aim * min(1, 3 * found.pivots.min() ** 0.5))
        return state

    def at(self, state: Iterate) -> Point:
        multipliers = state.multipliers
        loose = np.count_nonzero(multipliers) > np.count_nonzero(multipliers[self._tight])
        self._rough = self._passes < self._rough_passes and not loose
        self._used = self._tight if self._rough else np.arange(len(self.rows))
        self._passes += 1
        self._gradient[self._used] = np.nan if self._abandoned else self._pass(state)
        return Point(self._masses, self._gradient, self._scale)

    def _pass(self, state: Iterate) -> Array:
        """The gradient of the used rows, or NaN if a slope is outside its domain. Keeps the Hessian if wanted."""
        kind, count = np.float32 if self._rough else np.float64, len(self._used)
        gradient, self._hessian = np.zeros(count), np.zeros((count, count, 1))
        factors = state.multipliers[self._used, 0].astype(kind)
        for cells in self._blocks:
            block = self.rows[:, cells, 0]
            block = np.array([block[row] for row in self._used], dtype=kind) if self._rough else block
            ratio, sensitivity = self.divergence.response(slopes := factors @ block)
            masses = self.prior[cells, 0].astype(kind, copy=False) * ratio
            if isinstance(sensitivity, np.ndarray) and sensitivity.min() < 0:
                return np.full((count, 1), np.nan)
            gradient += block @ masses
            if self._full:
                self._hessian += gram(block[..., None], (masses * sensitivity)[:, None])
            if not self._rough:
                state.slopes[cells, 0], self._masses[cells, 0] = slopes, masses
        gradient[0] -= 1
        return gradient[:, None]

    def _sampled_hessian(self, multipliers: Array) -> Array:
        ratio, sensitivity = self.divergence.response(self._sample.combination(multipliers))
        return gram(self._sample.rows, self._sample.prior * ratio * sensitivity)

    def step(self, state: Iterate, point: Point) -> Array:
        multipliers, used = state.multipliers, np.ix_(self._used, self._used)
        miss, sampled = (
            float(point.misses(multipliers, self.inequality).max()),
            self._sampled_hessian(multipliers),
        )
        self._abandoned = self._passes > 3 and miss > self._miss
        if self._full:
            self._error[used] = self._hessian - sampled[used]
        step, state.pivots = bounded_step(sampled + self._error, point.gradient, multipliers, self.inequality)
        if self._full:  # the Hessian halfway along the step gains another order
            halfway = self._sampled_hessian(multipliers + step / 2) + self._error
            step, _ = bounded_step(halfway, point.gradient, multipliers, self.inequality)
        self._full, self._miss = self._passes == 1 or (not self._full and miss > self._miss / 30), miss
        return step

    def line(self, state: Iterate, point: Point, step: Array) -> Line:
        return _FullStep()

    def refutes(self, prices: Array) -> Array:
        return np.zeros(1, dtype=bool)  # the usual way will see to that

    def measure(self, state: Iterate) -> tuple[Point, Array]:
        """The last pass took its slopes from the multipliers alone, so its sums stand."""
        point = Point(self._masses, self._gradient, np.zeros_like(self._scale))
        if self._rough or not state.converged[0]:
            return point, np.array([np.inf])
        worst = []
        for cells in self._blocks:
            ratio, slopes = self._masses[cells] / self.prior[cells], state.slopes[cells]
            gaps = np.abs(self.divergence.slope(ratio) - slopes)
            if (kink := self.divergence.kink) is not None:
                # A cell this close to the kink may be a forced zero, which the usual way makes exact.
                gaps = np.where(np.abs(slopes - kink) < FLAT, np.inf, np.where(slopes < kink, ratio, gaps))
            # Only large slopes need their rounding allowed for.
            worst.append(gap if (gap := gaps.max()) < ROUNDING else (gaps / (1 + np.abs(slopes))).max())
            # A sixth of the cells understates each row's scale, which errs on the safe side.
            part = slice(cells.start, cells.start + len(slopes) // 6)
            point.scale += expectations(np.abs(self.rows[:, part]), self._masses[part])
        return point, np.array([np.max(worst)])

    def is_interior(self, state: Iterate, point: Point, residual: Array) -> Array:
        active = ~self.inequality[:, None] | (state.multipliers > 0)
        consistent = (residual <= SURE) | (state.pivots.min(axis=0) > SMALL_PIVOT)
        return np.asarray(consistent & well_conditioned(state.pivots, self.rows, point.masses, active))


class _FullStep(Line):
    """The start is close enough for whole steps. The next pass moves the slopes."""

    first, descends = np.ones(1), True

    def move(self, state: Iterate, length: Array) -> Array:
        state.converged[:] = False
        return np.ones(1, dtype=bool)


def _sample(prior: Array) -> tuple[Array, Array]:
    """Cells drawn in proportion to their mass, and the mass that each stands for."""
    size = min(_SAMPLE, max(1, len(prior) // 8))
    # Even strata, at uneven places within them, so as not to keep step with a pattern in the cells.
    places = (np.arange(size) + np.random.default_rng(0).random(size)) / size
    if (prior == prior[0]).all():
        drawn = (places * (len(prior) - 1)).astype(np.intp)
    else:
        totals = prior.cumsum()
        drawn = totals[:-1].searchsorted(places * totals[-1], side="right")
    drawn, counts = np.unique(drawn, return_counts=True)
    return drawn, counts[:, None] * (prior.sum() / size)
