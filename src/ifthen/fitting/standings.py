"""What a fit found, as plain records: each theory's estimates and scores, and the differences between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ifthen.arithmetic import Array
from ifthen.errors import InputError, suggest
from ifthen.fitting.catalogue import BASELINE
from ifthen.fitting.estimation import Interval
from ifthen.fitting.ratings import Ratings
from ifthen.fitting.unknowns import Sharing

# A difference in RMSE, as a share of the scale; at usual noise, five times that in log loss.
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class Estimate:
    """One value of a parameter. `unit` names the person, item or group whose value it is."""

    parameter: str
    unit: Mapping[str, str]
    value: float
    identified: bool  # if not, other values predict exactly the same
    at_edge: bool  # of the parameter's range
    interval: tuple[float, float] | None  # 95%, from refits or from a pooled fit


@dataclass(frozen=True)
class Population:
    """The people's values of a pooled parameter, in the item or group that `unit` names.

    The log odds of a value's place in the parameter's range are normal, with `logit_mean` and `logit_spread`.
    `mean` and `spread` are the mean and the SD of the values themselves.
    """

    parameter: str
    unit: Mapping[str, str]
    mean: Interval
    spread: Interval
    logit_mean: Interval
    logit_spread: Interval
    identified: bool


@dataclass(frozen=True)
class Score:
    """RMSE is in rating points, and the arrays have an entry for each rating, on the ratings' scale.

    Log loss is minus the log-likelihood of an answer, on average.
    """

    name: str
    rmse: float
    held_out_rmse: float | None
    log_loss: float
    held_out_log_loss: float | None
    predicted: Array = field(repr=False)
    held_out: Array | None = field(repr=False)


@dataclass(frozen=True)
class Fit(Score):
    family: str = field(repr=False)
    sharing: Sharing = field(repr=False)
    estimates: list[Estimate] = field(repr=False)
    populations: list[Population] = field(repr=False)
    free: int = field(repr=False)  # fitted numbers: a pooled parameter has its means and one spread
    rank: int  # how many of those the design fixes, which is what AIC and BIC charge for
    log_likelihood: float  # in a pooled fit, with the people's values integrated out
    noise_sd: float | None  # in rating points; binary answers have none
    aic: float | None
    bic: float | None
    converged: bool
    notes: Sequence[str] = field(repr=False)  # on the theory and its updates

    def population(self, parameter: str, **unit: str) -> Population:
        """The population of a pooled parameter, as in `population("s", group="deductive")`."""
        wanted = {level: str(label) for level, label in unit.items()}
        for each in self.populations:
            if (each.parameter, each.unit) == (parameter, wanted):
                return each
        known = [" ".join([e.parameter, *map("=".join, e.unit.items())]) for e in self.populations]
        raise InputError(
            f"{self.name} has no such population.", hint=suggest(parameter, known, "populations")
        )


@dataclass(frozen=True, repr=False)
class Standings:
    """`fits` holds the theories by name, best first."""

    ratings: Ratings
    fits: Mapping[str, Fit]
    baseline: Score
    coinciding: list[list[str]]  # all the theories, in groups that this design cannot tell apart
    folds: str | None  # what was held out
    resampled_level: str | None
    resampled: Mapping[str, Array]  # by theory; see scoring.resampled_means

    def __getitem__(self, name: str) -> Fit:
        if name not in self.fits:
            raise InputError(f"No theory {name} was fitted.", hint=suggest(str(name), self.fits, "theories"))
        return self.fits[name]

    @property
    def best(self) -> Fit:
        """The theory with the least held-out error, or fitted error if nothing is held out. See `notes`."""
        return next(iter(self.fits.values()))

    @property
    def measure(self) -> str:
        """The error by which theories are ranked: "rmse" under normal noise, and else "log_loss"."""
        return "rmse" if self.ratings.noise.name == "normal" else "log_loss"

    def errors(self, score: Score) -> tuple[float, float | None]:
        """The fitted and the held-out error."""
        return getattr(score, self.measure), getattr(score, f"held_out_{self.measure}")

    def _gaps(self, first: str, second: str) -> Array:
        if not self.resampled:
            raise InputError("There are no intervals: they need held-out ratings from 5 people or 5 items.")
        one, other = (
            self.resampled[name if name == BASELINE else self[name].name] for name in (first, second)
        )
        return np.asarray(one - other)

    def difference(self, first: str, second: str = BASELINE) -> Interval:
        """One held-out error minus another, with its paired bootstrap interval."""
        low, high = np.quantile(self._gaps(first, second)[0], [0.025, 0.975]).tolist()
        one, other = (self.errors(self.fits.get(name, self.baseline))[1] or 0.0 for name in (first, second))
        return Interval(one - other, low, high)

    def beats(self, first: str, second: str = BASELINE, comparisons: int = 1) -> bool:
        """Whether the first clearly predicts better, as one of so many comparisons (Bonferroni's correction).

        That must hold without any one fold too. Resampling people cannot see that a single unlucky fit has
        spoiled the predictions for all of them.
        """
        highest = np.quantile(self._gaps(first, second), 1 - 0.025 / comparisons, axis=1)
        # Two ways to the same predictions differ a little, and always in the same direction.
        return bool((highest < -_NEGLIGIBLE * (self.ratings.points if self.measure == "rmse" else 5)).all())
