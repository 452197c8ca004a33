"""Figures. This module chooses what a sweep is drawn as, and imports Matplotlib only when it draws."""

import math
from typing import TYPE_CHECKING

from ifthen import limits
from ifthen.errors import InputError, suggest
from ifthen.studies.sweep import Sweep, Swept
from ifthen.views.palette import COLOURED

if TYPE_CHECKING:
    from ifthen.views.plots.style import Figure

KINDS = ("curves", "heat", "signs")
PANELS = 36


def drawn_axes(sweep: Sweep, kind: str | None) -> list[str]:
    """The one or two parameters that run along a figure's axes. Raises if the sweep cannot be drawn."""
    if kind is not None and kind not in KINDS:
        raise InputError(f"There is no kind of plot called {kind}.", hint=suggest(str(kind), KINDS, "kinds"))
    lengths = {name: len(set(sweep.axes[name].tolist())) for name in sweep.parameters}
    longest = sorted((name for name in lengths if lengths[name] > 1), key=lambda name: -lengths[name])
    wanted = (
        2 if kind in ("heat", "signs") or (not kind and longest[1:] and lengths[longest[1]] > COLOURED) else 1
    )
    if len(longest) < wanted:
        raise InputError(
            f"This plot needs {['a parameter', 'two parameters'][wanted - 1]} with several values."
        )
    others = [len(values) for name, values in sweep.axes.items() if name not in longest[:wanted]]
    parts = math.prod(others) * len(sweep.questions)
    limits.require(
        parts,
        PANELS * (1 if wanted == 2 else 4),
        f"{['curves', 'maps'][wanted - 1]} for one figure",
        "Ask fewer questions, or use fewer values on the other axes.",
    )
    return [name for name in sweep.axes if name in longest[:wanted]]


def plot_swept(swept: Swept, kind: str | None = None, hue: str | None = None) -> "Figure":
    """A finished sweep. `hue` is what the colours of curves stand for: an axis, or "question"."""
    from ifthen.views.plots import curves, maps

    names = drawn_axes(swept.sweep, kind)
    if len(names) == 1:
        drawing = curves.figure(swept, names[0], hue)
    else:
        drawing = maps.figure(swept, names[0], names[1], as_signs=kind == "signs")
    drawing.notes = swept.notes
    return drawing
