"""Heat maps and sign regions over two parameters."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ifthen.arithmetic import Array
from ifthen.status import Status
from ifthen.studies.sweep import STATUSES, Swept
from ifthen.studies.sweep_landmarks import signs
from ifthen.views.palette import GREY, INK
from ifthen.views.plots import style
from ifthen.views.sweeps import contrast, setting

_PIXELS = 1200  # values drawn along a side: more than a panel has dots, and each point costs 170 bytes
# Below, level and above. They differ in lightness too, for print in grey.
_SIGN_COLOURS = ["#F6CF95", "#FFFFFF", "#5FA5D0"]
_FAULT_COLOURS = ["#B4B8BD", "#DADCE0", "#8A8F96", "#50545A"]  # in the order of Status


@style.styled()
def figure(swept: Swept, x: str, y: str, as_signs: bool) -> style.Figure:
    """A panel for each question and each choice on the other axes."""
    sections, questions = list(swept.sections(x, y, most=_PIXELS)), list(swept.answers)
    count = len(questions) * len(sections)
    columns = len(sections) if len(questions) > 1 and 1 < len(sections) <= 4 else style.columns_for(count)
    side = 3.3 if count == 1 else 2.5
    room = 0 if as_signs else 0.65 / min(len(sections), columns)  # for the colour bars
    drawing, panels = style.panels(count, columns, (side + room, side))
    key: dict[str, Patch] = {}
    for row, question in enumerate(questions):
        own = panels[row * len(sections) : (row + 1) * len(sections)]
        colours = _colours(swept.answers[question])
        for axes, (at, section) in zip(own, sections, strict=True):
            if as_signs:
                key |= draw_signs(axes, section, question, generic=len(questions) > 1)
            else:
                mesh = _draw_heat(axes, section, question, colours)
                key |= _draw_frame(axes, section, question)
            title = [question] * (len(questions) > 1 or not at) + [setting(at)] * bool(at)
            axes.set_title("\n".join(style.label(line, 36) for line in title))
        if not as_signs:
            name = style.label(question) if len(questions) == 1 and sections[0][0] else ""
            bar = drawing.colorbar(mesh, ax=own, label=name, aspect=24, pad=0.03 / min(len(own), columns))
            bar.outline.set_visible(False)
            bar.set_ticks(_levels(colours))
            bar.ax.tick_params(length=0)
            bar.ax.hlines(_levels(colours), 0, 1, _contour_ink(colours), linewidth=0.5)
    style.legend(drawing, key)
    return drawing


def draw_signs(axes: Axes, swept: Swept, question: str, generic: bool = False) -> dict[str, Patch]:
    """Draw the sign regions of a sweep over two rising axes, and return the entries for a legend."""
    x, y = swept.sweep.axes.values()
    gap, names = contrast(swept, question, generic)
    regions = signs(gap)
    _mesh(axes, swept, regions, cmap=ListedColormap(_SIGN_COLOURS), vmin=-1.5, vmax=1.5)
    if (regions > 0).any() and (regions < 0).any():
        # Ties at an end of a range are not a boundary, but those on the way from one sign to the other are.
        ends = np.pad(np.zeros(np.subtract(regions.shape, 2), bool), 1, constant_values=True) & (regions == 0)
        axes.contour(x, y, np.ma.array(gap, mask=ends | np.isnan(gap)).T, [0], colors=INK, linewidths=1.1)
    key = {
        names[sign + 1]: Patch(facecolor=_SIGN_COLOURS[sign + 1], edgecolor=GREY, linewidth=0.5)
        for sign in (1, -1, 0)
        if (regions == sign).mean() > (0.002 if sign == 0 else 0)
    }
    return key | _draw_frame(axes, swept, question)


def _colours(values: Array) -> dict[str, Any]:
    """A colour scale that all panels of a question share, centred on 0 if it takes both signs."""
    low, high = (np.nanmin(values), np.nanmax(values)) if not np.isnan(values).all() else (0, 1)
    if low < -1e-9 and high > 1e-9:
        return {"cmap": "RdBu", "vmin": -max(-low, high), "vmax": max(-low, high)}
    margin = 0.01 * (abs(high) or 1) if high - low <= 1e-9 * abs(high) else 0  # or rounding would be drawn
    return {"cmap": "viridis", "vmin": low - margin, "vmax": high + margin}


def _levels(colours: dict[str, Any]) -> list[float]:
    """Of the contours, which are also drawn on the colour bar."""
    low, high = colours["vmin"], colours["vmax"]
    return [
        level for level in MaxNLocator(9, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= level <= high
    ]


def _contour_ink(colours: dict[str, Any]) -> str:
    return "white" if colours["cmap"] == "viridis" else INK


def _draw_heat(axes: Axes, swept: Swept, question: str, colours: dict[str, Any]) -> Any:
    values = swept.answers[question]
    mesh = _mesh(axes, swept, values, **colours)
    known = values[~np.isnan(values)]
    if known.size and np.ptp(known) > 1e-8 * np.abs(known).max():
        inside = [level for level in _levels(colours) if known.min() + 1e-8 < level < known.max() - 1e-8]
        axes.contour(
            *swept.sweep.axes.values(),
            values.T,
            inside,
            colors=_contour_ink(colours),
            linewidths=0.5,
            linestyles="solid",
        )
    return mesh


def _draw_frame(axes: Axes, swept: Swept, question: str) -> dict[str, Patch]:
    """The axes, and in grey the points where the question has no value."""
    faults = np.where(np.isnan(swept.answers[question]), swept.status, np.nan)
    found = [int(fault) for fault in np.unique(faults[faults > Status.SOLVED])]
    if found:
        _mesh(axes, swept, faults, cmap=ListedColormap(_FAULT_COLOURS), vmin=0.5, vmax=4.5)
    (across, x), (up, y) = swept.sweep.axes.items()
    axes.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]), xlabel=style.label(across), ylabel=style.label(up))
    axes.spines[:].set_visible(True)
    return {STATUSES[fault]: Patch(color=_FAULT_COLOURS[fault - 1]) for fault in found}


def _mesh(axes: Axes, swept: Swept, values: Array, **look: Any) -> Any:
    x, y = swept.sweep.axes.values()
    style.set_scale(axes.xaxis, x)
    style.set_scale(axes.yaxis, y)
    # As an image, since a vector file would hold a polygon for every point.
    return axes.pcolormesh(_edges(x), _edges(y), values.T, rasterized=True, **look)


def _edges(centres: Array) -> Array:
    return np.concatenate([centres[:1], (centres[:-1] + centres[1:]) / 2, centres[-1:]])
