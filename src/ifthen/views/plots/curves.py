"""Curves along one parameter, with their priors, peaks and jumps."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Extreme, Term
from ifthen.status import Status
from ifthen.studies.ranges import Band, bands
from ifthen.studies.sweep import Swept
from ifthen.studies.sweep_landmarks import Curve
from ifthen.views.palette import COLOURED, COLOURS, INK, MUTED, PALE
from ifthen.views.plots import style
from ifthen.views.sweeps import setting
from ifthen.views.wording import number

# So that curves differ in black and white too, and one that lies on another leaves it visible.
_DASHES: list[Any] = [
    "solid",
    *(
        (0, pattern)
        for pattern in [(4, 1.6), (5, 1.2, 1, 1.2), (1.8, 1.2), (9, 2), (4, 1, 1, 1, 1, 1), (2.5, 3.5)]
    ),
    (0, (7, 1.2, 2.5, 1.2)),
]
_PRIOR: dict[str, Any] = {"linestyle": (0, (1, 1.8)), "linewidth": 1.0}
_DOT: dict[str, Any] = {"marker": "o", "markersize": 4, "linestyle": "", "clip_on": False, "zorder": 4}
_PEAK: dict[str, Any] = _DOT | {
    "marker": "D",
    "markersize": 5,
    "markeredgecolor": "white",
    "markeredgewidth": 0.6,
}
_BAND_OPACITY = 0.16
_LABELLED_PEAKS = 3  # in a panel


@style.styled()
def figure(swept: Swept, along: str, hue: str | None = None) -> style.Figure:
    """Colour stands for `hue`, by default the last further axis. Whatever else varies makes panels."""
    others = [name for name, values in swept.sweep.axes.items() if name != along and len(values) > 1]
    hue = hue or (others[-1] if others else "question" if _one_scale(swept) else "")
    sections = list(swept.sections(along))
    groups: dict[tuple[str, str], dict[str, Curve]] = {}
    ranged = bands(swept.sweep.questions).values()
    edges = {label for band in ranged for label in (band.low, band.high)}
    # A band is drawn with its curve. One that has none, for want of a prior, stands under its lower edge's name.
    for question in (
        q for q in swept.answers if q not in edges or any(q == b.low and not b.curve for b in ranged)
    ):
        for at, section in sections:
            title = setting({name: at[name] for name in others if name != hue})
            shown = question.removeprefix("lowest ") if question in edges else question
            name = setting({hue: at[hue]}) if hue in at else shown
            groups.setdefault(("" if hue == "question" else shown, title), {})[name] = Curve(
                section, question
            )
    titles = len({title for _, title in groups})
    columns = titles if 1 < titles <= 4 and titles < len(groups) else style.columns_for(len(groups))
    size = (4.2, 2.9) if len(groups) == 1 else (3.3 if columns < 3 else 2.6, 2.3)
    drawing, panels = style.panels(len(groups), columns, size)
    key: dict[str, Any] = {}
    alike: dict[str, Axes] = {}
    for axes, ((question, title), curves) in zip(panels, groups.items(), strict=True):
        if alike.setdefault(question, axes) is not axes:
            axes.sharey(alike[question])
        key |= draw(axes, curves)
        question = question or (next(iter(curves)) if len(curves) == 1 else "")
        axes.set(title=style.label(title), ylabel=style.label(question, 32))
    named = [*next(iter(groups.values()))] if len(next(iter(groups.values()))) > 1 else []
    marks = [name for name in ("prior", "range", "peak", "no value") if name in key and name not in named]
    style.legend(drawing, {name: key[name] for name in named + marks})
    return drawing


def draw(axes: Axes, curves: Mapping[str, Curve]) -> dict[str, Any]:
    """Draw named curves over the same values in one panel, and return the entries for a legend."""
    key: dict[str, Any] = {}
    first = next(iter(curves.values()))
    priors = [curve.swept.sweep.before().run().answers.get(curve.question) for curve in curves.values()]
    known = [prior for prior in priors if prior is not None]
    shared = len(known) == len(curves) > 1 and np.allclose(known, known[0], 1e-9, 0, equal_nan=True)
    peaks, drawn, shaded = [], list[Curve](), list[tuple[Array, str]]()
    for index, ((name, curve), prior) in enumerate(zip(curves.items(), priors, strict=True)):
        colour = COLOURS[index % COLOURED]
        hidden = sum(np.allclose(curve.y, other.y, 1e-3, 0, equal_nan=True) for other in drawn)
        dashes = _DASHES[(index + index // COLOURED) % len(_DASHES)]
        key[name] = Line2D([], [], color=colour, linestyle=dashes)
        if band := _band(curve):
            key["range"] = _shade(axes, curve, band, shaded, colour, dashes)
            if not band.curve:
                continue
        _line(axes, curve, color=colour, linestyle=dashes)
        drawn.append(curve)
        if prior is not None and not (shared and index):
            axes.plot(curve.x, prior, color=INK if shared else colour, zorder=1.5, **_PRIOR)
            key["prior"] = Line2D([], [], color=INK, **_PRIOR)
        peaks += [(x, y, colour) for x, y in curve.peaks() if not hidden]
    for x, y, colour in peaks:
        axes.plot(x, y, color=colour, **_PEAK)
        key["peak"] = Line2D([], [], color=INK, **_PEAK)
    missing = np.all([(c.swept.status != Status.SOLVED) & np.isnan(c.y) for c in curves.values()], axis=0)
    if missing.any():
        shade: dict[str, Any] = {"color": PALE, "linewidth": 0}
        axes.fill_between(
            first.x, missing * 1.0, step="mid", transform=axes.get_xaxis_transform(), zorder=0, **shade
        )
        key["no value"] = Patch(**shade)
    if len(curves) > 1 and hidden == len(curves) - 1:
        axes.set_title(
            "all agree" if all(np.allclose(c.y, first.y, 1e-8, 0, True) for c in drawn) else "",
            loc="right",
            size=7,
            color=MUTED,
        )
    style.set_scale(axes.xaxis, first.x)
    axes.set(xlim=(first.x[0], first.x[-1]), xlabel=style.label(next(iter(first.swept.sweep.axes))))
    axes.margins(y=0.12 if peaks else 0.05)
    axes.grid(axis="y")
    if len(peaks) <= _LABELLED_PEAKS:
        for x, y, _ in peaks:
            near = 0.12 * np.ptp(axes.get_ylim())
            covered = any(0.1 * near < np.interp(x, curve.x, curve.y) - y < near for curve in drawn)
            _label_peak(axes, x, y, below=covered)
    return key


def _band(curve: Curve) -> Band | None:
    ranged = bands(curve.swept.sweep.questions).values()
    return next((band for band in ranged if curve.question == (band.curve or band.low)), None)


def _shade(
    axes: Axes, curve: Curve, band: Band, shaded: list[tuple[Array, str]], colour: str, dashes: Any
) -> Patch:
    """Draw a band, unless the same one is `shaded` already, as under another divergence. Returns its key."""
    ends = np.array([curve.swept.answers[band.low], curve.swept.answers[band.high]])
    if not any(np.allclose(ends, other, equal_nan=True) for other, _ in shaded):
        axes.fill_between(curve.x, ends[0], ends[1], color=colour, alpha=_BAND_OPACITY, linewidth=0, zorder=1)
        axes.plot(curve.x, ends.T, color=colour, linestyle=dashes, linewidth=0.6 if band.curve else 1.2)
        shaded.append((ends, colour))
    return Patch(color=shaded[0][1] if len(shaded) == 1 else MUTED, alpha=_BAND_OPACITY, linewidth=0)


def _line(axes: Axes, curve: Curve, **look: Any) -> None:
    """The curve, broken at its jumps, with a dot for any point that has no neighbour to be joined to."""
    x, y = curve.x, curve.y
    for place, left, right in curve.jumps():
        index = max(1, int(x.searchsorted(place)))
        x, y = np.insert(x, index, [place] * 3), np.insert(y, index, [left, np.nan, right])
        for value, attained in [(left, place == x[0]), (right, place == x[-1])]:
            axes.plot(
                place,
                value,
                color=look["color"],
                markerfacecolor=look["color"] if attained else "white",
                **_DOT,
            )
    gaps = np.pad(np.isnan(y), 1, constant_values=True)
    alone = ~gaps[1:-1] & gaps[:-2] & gaps[2:]
    axes.plot(
        x[alone], y[alone], color=look["color"], marker=".", linestyle="", clip_on=False, in_layout=False
    )
    axes.plot(x, y, **look)


def _label_peak(axes: Axes, x: float, y: float, below: bool) -> None:
    share = axes.transLimits.transform(axes.transScale.transform((x, y)))[0]
    axes.annotate(
        f"{number(y, 3)} at {number(x, 3)}",
        (x, y),
        xytext=(0, -11 if below else 5),
        textcoords="offset points",
        ha="left" if share < 0.12 else "right" if share > 0.88 else "center",
        fontsize=7,
        path_effects=[withStroke(linewidth=2, foreground="white")],
    )


def _one_scale(swept: Swept) -> bool:
    """Whether the questions can share an axis: all are as small as probabilities, or means of one variable."""
    asked = [e.term if isinstance(e, Extreme) else e for e in swept.sweep.questions.values()]
    if all(isinstance(e, Term) and e.is_mean for e in asked):
        return len({e.feature for e in asked if isinstance(e, Term)}) == 1
    return not any((np.abs(values) > 1 + 1e-9).any() for values in swept.answers.values())
