"""The result of `fit`: each theory's estimates and scores, and what sets the theories apart."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import INFERENCES
from ifthen.errors import InputError, suggest
from ifthen.fitting.design import LEVELS
from ifthen.fitting.ratings import Ratings
from ifthen.fitting.unknowns import Sharing

if TYPE_CHECKING:
    import pandas as pd

    from ifthen.views.plots.style import Figure

BASELINE = "means"

Columns = dict[str, list[Any]]


@dataclass(frozen=True)
class Estimate:
    """One value of a parameter. `unit` names the person, item or group whose value it is."""

    parameter: str
    unit: Mapping[str, str]
    value: float
    identified: bool  # if not, other values predict exactly the same
    at_edge: bool  # of the parameter's range
    interval: tuple[float, float] | None  # 95%, from refits


@dataclass(frozen=True)
class Score:
    """Errors are in rating points. The arrays have an entry for each rating, on the ratings' scale."""

    name: str
    rmse: float
    held_out_rmse: float | None
    predicted: Array = field(repr=False)
    held_out: Array | None = field(repr=False)


@dataclass(frozen=True)
class Fit(Score):
    family: str = field(repr=False)
    sharing: Sharing = field(repr=False)
    estimates: list[Estimate] = field(repr=False)
    rank: int  # how many numbers the design fixes, which is what AIC and BIC charge for
    aic: float | None
    bic: float | None
    converged: bool


class Difference(NamedTuple):
    """One held-out RMSE minus another, with its 95% paired bootstrap interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Comparison:
    """`fits` holds the theories by name, best first. Print it, or index it by a theory's name."""

    ratings: Ratings
    fits: Mapping[str, Fit]
    baseline: Score
    coinciding: list[list[str]]  # all the theories, in groups that this design cannot tell apart
    folds: str | None  # what was held out
    resampled_level: str | None
    resampled: Mapping[str, Array]  # by theory; see scoring.resampled_rmse

    def __getitem__(self, name: str) -> Fit:
        if name not in self.fits:
            raise InputError(f"No theory {name} was fitted.", hint=suggest(str(name), self.fits, "theories"))
        return self.fits[name]

    @property
    def best(self) -> Fit:
        """The theory with the least held-out error, or fitted error if nothing is held out. See `notes`."""
        return next(iter(self.fits.values()))

    def _gaps(self, first: str, second: str) -> Array:
        if not self.resampled:
            raise InputError("There are no intervals: they need held-out ratings from 5 people or 5 items.")
        one, other = (
            self.resampled[name if name == BASELINE else self[name].name] for name in (first, second)
        )
        return np.asarray(one - other)

    def difference(self, first: str, second: str = BASELINE) -> Difference:
        low, high = np.quantile(self._gaps(first, second)[0], [0.025, 0.975]).tolist()
        one, other = (self.fits.get(name, self.baseline).held_out_rmse or 0.0 for name in (first, second))
        return Difference(one - other, low, high)

    def beats(self, first: str, second: str = BASELINE, comparisons: int = 1) -> bool:
        """Whether the first clearly predicts better, as one of so many comparisons (Bonferroni's correction).

        That must hold without any one fold too. Resampling people cannot see that a single unlucky fit has
        spoiled the predictions for all of them.
        """
        return bool((np.quantile(self._gaps(first, second), 1 - 0.025 / comparisons, axis=1) < 0).all())

    @cached_property
    def notes(self) -> list[str]:
        """What the data show and what they cannot, in sentences."""
        from ifthen.fitting.findings import findings

        return findings(self)

    def score_columns(self) -> Columns:
        scores = [*self.fits.values(), self.baseline]
        keys = ["rmse", "held_out_rmse", "rank", "aic", "bic"]
        return {"theory": [each.name for each in scores]} | {
            key: [getattr(each, key, None) for each in scores] for key in keys
        }

    def parameter_columns(self) -> Columns:
        levels = [level for level in LEVELS if level in self.ratings.design.columns]
        header = ["theory", "parameter", *levels, "value", "low", "high", "identified", "at_edge"]
        rows = [
            (
                name,
                e.parameter,
                *map(e.unit.get, levels),
                e.value,
                *(e.interval or (None, None)),
                e.identified,
                e.at_edge,
            )
            for name, each in self.fits.items()
            for e in each.estimates
        ]
        return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))

    def prediction_columns(self) -> Columns:
        design = self.ratings.design
        columns = {level: [c.labels[code] for code in c.codes] for level, c in design.columns.items()}
        columns["inference"] = [INFERENCES[place] for place in design.inference]
        arrays = {"reversed": design.reversed, "before": design.before, "response": self.ratings.responses}
        for each in [*self.fits.values(), self.baseline]:
            arrays[f"{each.name} fitted"] = each.predicted
            if each.held_out is not None:
                arrays[f"{each.name} held out"] = each.held_out
        return columns | {name: array.tolist() for name, array in arrays.items()}

    def table(self) -> "pd.DataFrame":
        """A row for each theory, and one for the plain means."""
        return frame(self.score_columns()).set_index("theory")

    def parameters(self) -> "pd.DataFrame":
        """A row for each value of each parameter of each theory."""
        return frame(self.parameter_columns())

    def predictions(self) -> "pd.DataFrame":
        """A row for each rating, with every theory's fitted and held-out prediction."""
        return frame(self.prediction_columns())

    def summary(self) -> dict[str, Any]:
        """Everything but the predictions, as plain values for JSON."""
        names, design = [*self.fits, BASELINE] if self.resampled else [], self.ratings.design
        theories = {
            name: {
                key: getattr(each, key)
                for key in ("rmse", "held_out_rmse", "rank", "aic", "bic", "converged")
            }
            | {"minus": {other: self.difference(name, other)._asdict() for other in names if other != name}}
            | {"estimates": list(map(asdict, each.estimates))}
            for name, each in self.fits.items()
        }
        return {
            "ratings": len(design),
            "people": design.count("person"),
            "items": design.count("item"),
            "scale": self.ratings.scale,
            "held_out": self.folds,
            "theories": theories,
            "means": {"rmse": self.baseline.rmse, "held_out_rmse": self.baseline.held_out_rmse},
            "notes": self.ratings.remarks + self.notes,
        }

    def plot(self) -> "Figure":
        """Observed against predicted ratings for each theory, and the held-out differences with their intervals."""
        from ifthen.fitting.plots import comparison_figure

        return comparison_figure(self)

    def __repr__(self) -> str:
        from ifthen.fitting import report

        return report.as_text(report.comparison(self))

    def _repr_html_(self) -> str:
        from ifthen.fitting import report

        return report.as_html(report.comparison(self))


def frame(columns: Columns) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns)
