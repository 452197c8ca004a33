"""The result of `fit`, as sentences, tables, JSON and a figure."""

from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from ifthen.fitting import report
from ifthen.fitting.catalogue import BASELINE
from ifthen.fitting.design import LEVELS
from ifthen.fitting.estimation import Moments
from ifthen.fitting.findings import findings
from ifthen.fitting.standings import Standings
from ifthen.views.look import Look, checked
from ifthen.views.report import as_text, for_notebook

if TYPE_CHECKING:
    import pandas as pd

    from ifthen.views.plots.style import Figure

Columns = dict[str, list[Any]]

_ERRORS = ("rmse", "held_out_rmse", "log_loss", "held_out_log_loss")
_CRITERIA = ("rank", "log_likelihood", "noise_sd", "aic", "bic")


class FitComparison(Standings):
    """Print it, or index it by a theory's name."""

    @cached_property
    def notes(self) -> list[str]:
        """What the data show and what they cannot, in sentences."""
        return findings(self)

    @property
    def _levels(self) -> list[str]:
        return [level for level in LEVELS if level in self.ratings.design.factors]

    def score_columns(self) -> Columns:
        scores = [*self.fits.values(), self.baseline]
        return {"theory": [each.name for each in scores]} | {
            key: [getattr(each, key, None) for each in scores] for key in _ERRORS + _CRITERIA
        }

    def parameter_columns(self) -> Columns:
        header = ["theory", "parameter", *self._levels, "value", "low", "high", "identified", "at_edge"]
        rows = [
            (name, e.parameter, *map(e.unit.get, self._levels), e.value, *ends, e.identified, e.at_edge)
            for name, each in self.fits.items()
            for e in each.estimates
            for ends in [e.interval or (None, None)]
        ]
        return {key: [row[place] for row in rows] for place, key in enumerate(header)}

    def population_columns(self) -> Columns:
        levels = [level for level in self._levels if level != "person"]
        header = ["theory", "parameter", *levels, "statistic", "value", "low", "high", "identified"]
        rows = [
            (name, p.parameter, *map(p.unit.get, levels), statistic, *getattr(p, statistic), p.identified)
            for name, each in self.fits.items()
            for p in each.populations
            for statistic in Moments._fields
        ]
        return {key: [row[place] for row in rows] for place, key in enumerate(header)}

    def prediction_columns(self) -> Columns:
        ratings, design = self.ratings, self.ratings.design
        columns = {level: design.factors[level].spelled() for level in self._levels}
        columns["inference"] = design.question.spelled()
        arrays = {"reversed": design.reversed, "before": design.before}
        arrays |= {f"given {name}": values for name, values in design.given.items()}
        arrays |= {"response": ratings.responses} | (
            {"trials": ratings.trials} if ratings.trials.max() > 1 else {}
        )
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

    def populations(self) -> "pd.DataFrame":
        """A row for each statistic of each population of a pooled parameter, with its 95% interval."""
        return frame(self.population_columns())

    def predictions(self) -> "pd.DataFrame":
        """A row for each rating, with every theory's fitted and held-out prediction."""
        return frame(self.prediction_columns())

    def summary(self) -> dict[str, Any]:
        """Everything but the predictions, as plain values for JSON."""
        names, design = [*self.fits, BASELINE] if self.resampled else [], self.ratings.design
        theories = {
            name: {key: getattr(each, key) for key in (*_ERRORS, *_CRITERIA, "converged")}
            | {"minus": {other: self.difference(name, other)._asdict() for other in names if other != name}}
            | {"estimates": list(map(asdict, each.estimates))}
            | {
                "populations": [
                    vars(p) | {key: getattr(p, key)._asdict() for key in Moments._fields}
                    for p in each.populations
                ]
            }
            for name, each in self.fits.items()
        }
        return {
            "ratings": len(design),
            "people": design.count("person"),
            "items": design.count("item"),
            "scale": self.ratings.scale,
            "noise": self.ratings.noise.name,
            "measure": self.measure,
            "held_out": self.folds,
            "theories": theories,
            "means": {key: getattr(self.baseline, key) for key in _ERRORS},
            "notes": self.ratings.remarks + self.notes,
        }

    def plot(self, **look: Unpack[Look]) -> "Figure":
        """Observed against predicted ratings for each theory, and the held-out differences with their intervals."""
        from ifthen.fitting.plots import comparison_figure
        from ifthen.views.plots import style

        return style.drawn(lambda: comparison_figure(self), checked(look))

    def __repr__(self) -> str:
        return as_text(report.comparison(self, self.notes))

    def _repr_html_(self) -> str:
        return for_notebook(report.comparison(self, self.notes))


def frame(columns: Columns) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns)
