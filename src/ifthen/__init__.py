"""Learn conditionals and other probability statements by minimum divergence.

>>> import ifthen
>>> model = ifthen.parse("P(A) = 0.4; P(C | A) = 0.6; P(C | not A) = 0.2")
>>> round(model.learn("Q(C | A) = 0.9").solve().ask("Q(A)"), 4)
0.3471
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ifthen.compiler.parameters import Parameter
from ifthen.compiler.settings import Choices
from ifthen.engine.revision import Branch, Learned, Reached
from ifthen.errors import Conflict, Error, InputError, LimitError, OutputError
from ifthen.loading import from_pgmpy, from_pyagrum, from_rows, from_table, load, parse
from ifthen.model import Model
from ifthen.priors.rows import Weighting
from ifthen.result import Result
from ifthen.solvers.divergences import Generator
from ifthen.studies.explanations import Omission
from ifthen.studies.ranges import Ends
from ifthen.studies.solved import Answer, Shift
from ifthen.views.look import Look

if TYPE_CHECKING:
    from ifthen.fitting.comparison import FitComparison
    from ifthen.fitting.estimation import Interval
    from ifthen.fitting.fits import fit
    from ifthen.fitting.simulation import Simulation, simulate, simulated_ratings
    from ifthen.fitting.standings import Estimate, Fit, Population
    from ifthen.studies.arguments import Arguments
    from ifthen.studies.claims import Finding, Tally, Verdict, Witness
    from ifthen.studies.closed_forms import ClosedForm, Domain
    from ifthen.studies.tasks import Workers
    from ifthen.views.notebook import Verdicts
    from ifthen.views.plots.style import Figure
    from ifthen.views.report import Report

__all__ = [
    "Answer",
    "Arguments",
    "Branch",
    "Choices",
    "ClosedForm",
    "Conflict",
    "Domain",
    "Ends",
    "Error",
    "Estimate",
    "Figure",
    "Finding",
    "Fit",
    "FitComparison",
    "Generator",
    "InputError",
    "Interval",
    "Learned",
    "LimitError",
    "Look",
    "Model",
    "Omission",
    "OutputError",
    "Parameter",
    "Population",
    "Reached",
    "Report",
    "Result",
    "Shift",
    "Simulation",
    "Tally",
    "Verdict",
    "Verdicts",
    "Weighting",
    "Witness",
    "Workers",
    "fit",
    "from_pgmpy",
    "from_pyagrum",
    "from_rows",
    "from_table",
    "load",
    "parse",
    "simulate",
    "simulated_ratings",
]

# A single update needs none of these, so each is imported when it is first used.
_ON_DEMAND = {
    "Arguments": "studies.arguments",
    "ClosedForm": "studies.closed_forms",
    "FitComparison": "fitting.comparison",
    "Domain": "studies.closed_forms",
    "Estimate": "fitting.standings",
    "Figure": "views.plots.style",
    "Finding": "studies.claims",
    "Fit": "fitting.standings",
    "Interval": "fitting.estimation",
    "Population": "fitting.standings",
    "Report": "views.report",
    "Simulation": "fitting.simulation",
    "Tally": "studies.claims",
    "Verdict": "studies.claims",
    "Verdicts": "views.notebook",
    "Witness": "studies.claims",
    "Workers": "studies.tasks",
    "fit": "fitting.fits",
    "simulate": "fitting.simulation",
    "simulated_ratings": "fitting.simulation",
}

if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> Any:
        if name not in _ON_DEMAND:
            raise AttributeError(f"module 'ifthen' has no attribute {name!r}")
        return getattr(import_module(f"ifthen.{_ON_DEMAND[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_ON_DEMAND]
