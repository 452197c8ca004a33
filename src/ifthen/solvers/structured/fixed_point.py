"""Anderson's extrapolation of an iteration x -> T(x) whose plain steps run downhill."""

from dataclasses import dataclass, field

import numpy as np

from ifthen.arithmetic import Array

_MEMORY = 6  # steps
_DEPENDENT = 1e-7  # the singular value, beside the largest, below which past steps tell nothing more
_STRIDE = 1.0  # the furthest to go beyond T(x), in any coordinate


@dataclass(eq=False)
class Extrapolation:
    points: list[Array] = field(default_factory=list)
    steps: list[Array] = field(default_factory=list)

    def after(self, point: Array, image: Array) -> Array:
        """The next point to try, now that T(point) is `image`: the fixed point of T's secant model.

        Where that model repels, its fixed point is a saddle, and the plain steps lead on away from it.
        """
        step = image - point
        self.points, self.steps = [*self.points[-_MEMORY:], point], [*self.steps[-_MEMORY:], step]
        for first in range(len(self.points) - 1):
            moves, changes = (np.diff(past[first:], axis=0).T for past in (self.points, self.steps))
            lengths = np.linalg.norm(moves, axis=0) + 1e-300
            moves, changes = moves / lengths, changes / lengths
            slopes, _, rank, _ = np.linalg.lstsq(moves, changes, _DEPENDENT)  # of T(x) - x, along the moves
            if rank == moves.shape[1] and np.linalg.eigvals(slopes).real.max() < 0:
                beyond = -(moves + changes) @ np.linalg.lstsq(changes, step, _DEPENDENT)[0]
                reach = max(_STRIDE, np.abs(step).max())
                return np.asarray(image + beyond / max(1, np.abs(beyond).max() / reach))
        return image
