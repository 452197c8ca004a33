"""The six figures of the two papers, and those that the report adds."""

from collections.abc import Callable

import numpy as np

from ifthen.compiler.expressions import INFERENCES
from ifthen.papers.models import model
from ifthen.solvers.divergences import NAMED
from ifthen.studies.arguments import ASYMMETRY
from ifthen.studies.sweep import Swept, prepare
from ifthen.studies.sweep_landmarks import Curve
from ifthen.views.palette import MUTED
from ifthen.views.plots import curves, style
from ifthen.views.plots.style import Figure
from ifthen.views.sweeps import setting

READINGS = ["conditional", "conjunction"]

# The 2019 paper describes the four panels of its Figure 2, but gives no numbers. These are ours.
PANEL_PRIORS = {
    "a": {"a": 0.7, "p": 0.6, "q": 0.2},
    "b": {"a": 0.3, "p": 0.6, "q": 0.3},
    "c": {"a": 0.7, "p": 0.9, "q": 0.2},
    "d": {"a": 0.3, "p": 0.9, "q": 0.1},
}

_STRENGTHS = np.linspace(0, 1, 401)
_INSIDE = _STRENGTHS[1:-1]


def _over_lambda(figure: Figure) -> Figure:
    """The models call the strength k, and the papers λ."""
    for axes in figure.axes:
        axes.xaxis.label.set_text("λ")
    return figure


def one_conditional() -> Figure:
    questions = ["Q(A)", "Q(C)", "Q(A and C)"]
    return _over_lambda(model("2020-proposition-1").plot_sweep({"k": _STRENGTHS}, questions))


def ski_trip() -> Figure:
    grid = {"k": _STRENGTHS, "q1": [0.1, 0.2, 0.3]}
    return _over_lambda(model("open-ski-trip").plot_sweep(grid, "Q(E)"))


def panel(name: str, questions: tuple[str, ...] = INFERENCES) -> Swept:
    problem = model("2019-proposition-1").problem
    return prepare(problem, {"k": _STRENGTHS}, questions, parameters=PANEL_PRIORS[name]).run()


@style.styled()
def four_inferences() -> Figure:
    figure, panels = style.panels(len(PANEL_PRIORS), 2, (3.2, 2.4))
    for axes, (name, prior) in zip(panels, PANEL_PRIORS.items(), strict=True):
        swept = panel(name)
        key = curves.draw(axes, {inference: Curve(swept, inference) for inference in INFERENCES})
        axes.set(title=f"({name})  {setting(prior)}", ylabel="endorsement", ylim=(0, 1.02))
    figure.suptitle(
        "The priors are ours, since the paper’s text gives none.", x=0.99, ha="right", size=7, color=MUTED
    )
    style.legend(figure, key)
    return _over_lambda(figure)


PUBLISHED: dict[str, Callable[[], Figure]] = {
    "hartmann-hahn-2020-figure-1": one_conditional,
    "hartmann-hahn-2020-figure-2": lambda: model("open-ski-trip").plot_graph(),
    "hartmann-hahn-2020-figure-3": ski_trip,
    "eva-hartmann-singmann-2019-figure-1": lambda: model("2019-proposition-1").plot_graph(),
    "eva-hartmann-singmann-2019-figure-2": four_inferences,
    "eva-hartmann-singmann-2019-figure-3": lambda: model("2019-disabler").plot_graph(),
}


def flip_map() -> Figure:
    grid = {"a": _INSIDE[::2], "p": _INSIDE[::2], "q": [0.1, 0.5]}
    return model("2019-proposition-1").plot_sweep(grid, ASYMMETRY, kind="signs")


@style.styled()
def disabler_jump() -> Figure:
    figure, panels = style.panels(2, 2, (3.2, 2.4))
    problem = model("2019-disabler").problem
    for axes, keep in zip(panels, (True, False), strict=True):
        swept = prepare(
            problem, {"d": np.linspace(0.005, 0.5, 45)}, ["Q(A)", "Q(D)"], keep_structure=keep
        ).run()
        key = curves.draw(axes, {question: Curve(swept, question) for question in swept.answers})
        axes.set(title="structure kept" if keep else "free minimum", ylim=(-0.04, 1.04))
    style.legend(figure, {name: key[name] for name in ("Q(A)", "Q(D)", "prior")})
    return figure


def side_by_side(name: str, questions: list[str]) -> Figure:
    """Every named divergence under both readings. Strength 1 is left out, since some jump there."""
    grid = {"k": _STRENGTHS[:-1]}
    return model(name).plot_sweep(grid, questions, reading=READINGS, divergence=list(NAMED))
