"""Steering an iteration x -> T(x) whose steps point downhill, but may be too long or too short."""

from dataclasses import dataclass, field

import numpy as np

from ifthen.arithmetic import Array

_MEMORY = 6  # steps
_DEPENDENT = 1e-7  # the singular value, beside the largest, below which past steps tell nothing more
_LINEAR = 0.3  # the length of a step within which T is taken to be nearly linear
_LEAST_SHARE = 0.02


@dataclass(eq=False)
class Extrapolation:
    points: list[Array] = field(default_factory=list)
    steps: list[Array] = field(default_factory=list)
    share: float = 1.0  # of the last step that was taken

    def after(self, point: Array, image: Array, trusted: bool) -> Array:
        """The next point to try, now that T(point) is `image`. Unless that is `trusted`, it only shows the way."""
        step = image - point
        if self.points:  # where the step would vanish along the last move, by the secant
            move, change = point - self.points[-1], step - self.steps[-1]
            best = -(move @ change) / (change @ change) if move @ change < 0 else 1
            self.share = max(_LEAST_SHARE, min(best, 1.5 * self.share, 1))
        kept = _MEMORY if trusted and np.abs(step).max() < _LINEAR else 0
        self.points = [*self.points[len(self.points) - min(kept, len(self.points)) :], point]
        self.steps = [*self.steps[len(self.steps) - min(kept, len(self.steps)) :], step]
        secant = self._secant_move()
        return np.asarray(point + (self.share * step if secant is None else secant))

    def _secant_move(self) -> Array | None:
        """To the fixed point of T's secant model (Anderson's method), from as many steps as make it attract.

        Where the model repels, its fixed point is a saddle, and the plain steps lead on away from it.
        """
        step = self.steps[-1]
        for first in range(len(self.points) - 1):
            moves, changes = (np.diff(past[first:], axis=0).T for past in (self.points, self.steps))
            lengths = np.linalg.norm(moves, axis=0) + 1e-300
            moves, changes = moves / lengths, changes / lengths
            slopes, _, rank, _ = np.linalg.lstsq(moves, changes, _DEPENDENT)  # of T(x) - x, along the moves
            if rank == moves.shape[1] and np.linalg.eigvals(slopes).real.max() < 0:
                mix = np.linalg.lstsq(changes, step, _DEPENDENT)[0]
                move = self.share * (step - changes @ mix) - moves @ mix
                return np.asarray(move / max(1, np.abs(move).max() / _LINEAR))
        return None
