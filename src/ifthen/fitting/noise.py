"""How answers scatter about a theory's prediction v, with the scale running from 0 to 1.

normal    The answer is v plus a normal error.
censored  The same, but whatever falls beyond an end of the scale is recorded as that end (a Tobit model).
binary    Each answer is yes with probability v. A row may hold the share of yeses in several trials.
"""

import math
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiled import kernels
from ifthen.errors import InputError, suggest
from ifthen.fitting import optimiser_kernels

KINDS = {
    "normal": optimiser_kernels.NORMAL,
    "binary": optimiser_kernels.BINARY,
    "censored": optimiser_kernels.CENSORED,
}
SD_RANGE = (1e-7, 10.0)  # keeps the likelihood of a perfect fit finite
BINARY_SD = 0.5  # of a fair coin; it puts the optimiser's costs on the scale of squared errors


@dataclass(frozen=True)
class Noise:
    """The last axis of every array is the rating; `sd` has the shape of the axes before it, or is one number."""

    name: str = "normal"

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name not in KINDS:
            raise InputError(
                f"There is no noise {self.name}.", hint=suggest(str(self.name), KINDS, "choices")
            )

    @property
    def kind(self) -> int:
        return KINDS[self.name]

    @property
    def has_sd(self) -> bool:
        return self.name != "binary"

    def has_density(self, answers: Array) -> Array:
        """Which answers have a density. The others have a probability."""
        inside = (answers > 0) & (answers < 1)
        return inside if self.name == "censored" else np.full(answers.shape, self.has_sd)

    def losses(self, values: Array, answers: Array, sd: Array | float) -> tuple[Array, Array, Array]:
        """Minus the log-likelihood of one trial of each answer, and its first two derivatives by the prediction."""
        sd = np.asarray(sd, dtype=float)[..., None]
        shape = np.broadcast_shapes(values.shape, answers.shape)
        if self.name == "normal":
            error = (values - answers) / sd
            return error**2 / 2 + np.log(sd * math.tau**0.5), error / sd, np.broadcast_to(sd**-2, shape)
        found = np.empty((3, math.prod(shape)))
        flat = [
            np.broadcast_to(each, shape).astype(float, order="C").ravel() for each in (values, answers, sd)
        ]
        kernels(optimiser_kernels, math.inf).costs(self.kind, flat[0], flat[1], flat[2], found)
        cost, slope, curvature = found.reshape(3, *shape) / sd**2
        if self.has_sd:
            return cost / 2 + self.has_density(answers) * np.log(sd * math.tau**0.5), slope, curvature
        entropy = -sum(share * np.log(np.where(share > 0, share, 1)) for share in (answers, 1 - answers))
        return cost / 2 + entropy, slope, curvature

    def best_sd(self, values: Array, answers: Array, weights: Array) -> Array:
        """The SD that makes the answers likeliest, given the predictions."""
        errors = values - answers
        sd = np.clip(np.sqrt((weights * errors**2).sum(axis=-1) / weights.sum(axis=-1)), *SD_RANGE)
        if self.name != "censored":
            return sd if self.has_sd else np.full(sd.shape, BINARY_SD)
        inside = (weights * self.has_density(answers)).sum(axis=-1)
        for _ in range(8):  # Newton's method on 1 / sd, in which the loss is convex
            _, slope, curvature = self.losses(values, answers, sd)
            rise = (weights * errors * slope).sum(axis=-1) - inside
            bend = (weights * errors**2 * curvature).sum(axis=-1) + inside
            sd = np.clip(sd / np.maximum(1 - rise / np.maximum(bend, 1e-12), 0.25), *SD_RANGE)
        return np.asarray(sd)

    def drawn(self, values: Array, sd: float, trials: int, random: np.random.Generator) -> Array:
        """Answers for these predictions. A scale has ends, so normal errors are clipped too."""
        if self.has_sd:
            return np.asarray(np.clip(values + random.normal(0, sd, values.shape), 0, 1))
        return np.asarray(random.binomial(trials, np.clip(values, 0, 1)) / trials)
