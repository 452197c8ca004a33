"""Curves as SVG: a small chart for each question, against one parameter."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from ifthen.arithmetic import Array
from ifthen.views.markup import Content, Markup, tag
from ifthen.views.palette import GREY, MUTED, PALE, colours
from ifthen.views.svg import Drawing, fitted, key, placed, text_width, told_apart
from ifthen.views.wording import number

_WIDTH, _HEIGHT, _TOP, _FOOT, _GAP = 168, 140, 22, 30, 16
_SAMPLE = 22  # the length of a line in the key
_SHADE = 0.2  # the opacity of a band
_STRIPE = 7  # the length of a stripe and the gap after it, where there are several curves

Style = dict[str, str | float]
_PRIOR: Style = {"stroke": GREY, "stroke_dasharray": "4 3"}


@dataclass(frozen=True)
class Curves:
    """Each array is (questions, points), and NaN where there is no answer. The last point is the current one.

    A band is (2, questions, points): the lowest and highest values that the statements allow. A curve jumps
    between two points of which only one is `conditioned` (points,), so it is broken there.
    """

    parameter: str
    ends: tuple[float, float]
    points: Array
    questions: Sequence[str]
    prior: Array
    posteriors: Mapping[str, Array]
    bands: Mapping[str, Array] = field(default_factory=dict)
    conditioned: Mapping[str, Array] = field(default_factory=dict)

    def charts(self) -> list[Drawing]:
        titles = told_apart(self.questions, _WIDTH, 11)
        return [self._chart(row, title) for row, title in enumerate(titles)]

    def key(self, room: float = 320) -> Drawing:
        styles = {"prior": _PRIOR} if np.isfinite(self.prior).any() else {}
        for heading, colour in colours(self.posteriors).items():
            if np.isfinite(self.posteriors[heading]).any():
                styles[heading] = {"stroke": colour, "stroke_width": 2.4}
        samples = {name: _path(f"M0 5H{_SAMPLE}", style) for name, style in styles.items()}
        if any(np.isfinite(band).any() for band in self.bands.values()):
            samples["coherent band"] = tag("rect", width=_SAMPLE, height=10, fill=GREY, fill_opacity=_SHADE)
        return key(samples, room, _SAMPLE)

    def sheet(self) -> Drawing:
        """All the charts in one drawing, with their key."""
        charts, across = self.charts(), min(len(self.questions), 3)
        shapes = [
            placed(chart.shapes, position % across * (_WIDTH + _GAP), position // across * (_HEIGHT + _GAP))
            for position, chart in enumerate(charts)
        ]
        width, height = across * (_WIDTH + _GAP), math.ceil(len(charts) / across) * (_HEIGHT + _GAP)
        drawing = Drawing(shapes, width - _GAP, height - _GAP, f"The answers against {self.parameter}")
        return drawing.below(self.key(drawing.width))

    def _chart(self, row: int, title: str) -> Drawing:
        series = {heading: values[row] for heading, values in self.posteriors.items()}
        bands = {h: band[:, row] for h, band in self.bands.items() if np.isfinite(band[:, row]).any()}
        # An edge that never moves, such as 0 or 1, may lie off the chart, so that it flattens no curve.
        edges = [edge[np.isfinite(edge)] for band in bands.values() for edge in band]
        curves = np.concatenate([self.prior[row], *series.values()])
        moving = [edge for edge in edges if np.isnan(curves).all() or not np.allclose(edge, edge[:1])]
        ticks = _ticks(np.concatenate([curves, *moving]))
        labels = _labels(ticks)
        left, bottom = 6 + max(text_width(label, 10) for label in labels), _HEIGHT - _FOOT
        xs = np.interp(self.points, self.ends, (left, _WIDTH - 4))

        def heights(values: Sequence[float] | Array) -> Array:
            return np.asarray(np.interp(values, (ticks[0], ticks[-1]), (bottom, _TOP)))

        axes = []
        for y, label in zip(heights(ticks).tolist(), labels, strict=True):
            axes.append(tag("path", d=f"M{left:.1f} {y:.1f}H{_WIDTH - 4}", stroke=PALE))
            axes.append(tag("text", label, x=left - 5, y=y + 3.5, text_anchor="end"))
        middle, (low, high) = (left + _WIDTH - 4) / 2, _labels(self.ends)
        axes += [
            tag("text", low, x=left - 2, y=bottom + 13),
            tag("text", high, x=_WIDTH, y=bottom + 13, text_anchor="end"),
            tag(
                "text",
                fitted(f"{self.parameter} = {number(self.points[-1])}", _WIDTH - left, 10),
                x=middle,
                y=bottom + 25,
                text_anchor="middle",
            ),
            tag("path", d=f"M{xs[-1]:.1f} {_TOP}V{bottom + 3}", stroke="#BDC1C6"),
        ]
        palette = colours(series)
        # One band serves all the curves, unless they differ, as under several readings.
        alike = all(np.allclose(band, next(iter(bands.values())), equal_nan=True) for band in bands.values())
        lines: list[Content] = [
            _band(xs, heights(band[0]), heights(band[1]), GREY if alike else palette[heading])
            for heading, band in list(bands.items())[: 1 if alike else None]
        ]
        reach = np.concatenate([*edges, []])
        if reach.size and not np.allclose(reach, reach.clip(ticks[0], ticks[-1])):
            whole = f"band: {number(round(reach.min(), 12))} to {number(round(reach.max(), 12))}"
            axes.append(tag("text", whole, x=_WIDTH - 7, y=bottom - 4, text_anchor="end"))
        lines.append(_path(_steps(xs, heights(self.prior[row])), _PRIOR))
        # Each of several curves has stripes in its turn, and a smaller dot than the last, so none hides another.
        drawn = [heading for heading, values in series.items() if np.isfinite(values).any()]
        stripes, dots = [], []
        for turn, heading in enumerate(drawn):
            ys, colour, others = heights(series[heading]), palette[heading], len(drawn) - 1
            steps = _steps(xs, ys, self.conditioned.get(heading))
            thin: Style = {"stroke": colour, "stroke_width": 1 if others else 1.8, "stroke_linecap": "round"}
            lines.append(_path(steps, thin))
            if others:
                dashes: Style = {
                    "stroke_dasharray": f"{_STRIPE - 2} {_STRIPE * others + 2}",
                    "stroke_dashoffset": -_STRIPE * turn,
                }
                stripes.append(_path(steps, {"stroke": colour, "stroke_width": 3.6, **dashes}))
            if np.isfinite(ys[-1]):
                about = tag("title", f"{heading}: {number(series[heading][-1])}")
                radius = 6 - 3.5 * turn / others if others else 4
                dots.append(tag("circle", about, cx=xs[-1], cy=ys[-1], r=radius, fill=colour, stroke="white"))
        question = self.questions[row]
        named = tag("text", tag("title", question), title, y=10, font_weight="bold")
        shapes = [named, tag("g", axes, font_size=10, fill=MUTED), lines, stripes, dots]
        return Drawing(shapes, _WIDTH, _HEIGHT, f"{question} against {self.parameter}")


def _steps(xs: Array, ys: Array, sides: Array | None = None) -> str:
    """A line through all points but the last, broken where there is no value or `sides` changes.

    A lone point shows as a dot.
    """
    steps, before = [], None
    for x, y, side in zip(
        xs[:-1].tolist(), ys.tolist(), repeat(False) if sides is None else sides.tolist(), strict=False
    ):
        if not math.isnan(y):
            steps.append(f"L{x:.1f} {y:.1f}" if side == before else f"M{x:.1f} {y:.1f}h0")
        before = None if math.isnan(y) else side
    return "".join(steps)


def _path(steps: str, style: Style) -> Markup:
    return tag("path", d=steps, fill="none", stroke_linejoin="round", **style)


def _band(xs: Array, low: Array, high: Array, colour: str) -> Content:
    """An area for each run of points that have both ends."""
    known, areas = np.flatnonzero(np.isfinite(low + high)[:-1]), []
    for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(known) else ():
        outline = zip(
            np.append(xs[run], xs[run[::-1]]).tolist(),
            np.append(low[run], high[run[::-1]]).tolist(),
            strict=True,
        )
        areas.append("M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in outline) + "z")
    return tag("path", d="".join(areas), fill=colour, fill_opacity=_SHADE, class_="band") if areas else None


def round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is at least `least`."""
    power = math.floor(math.log10(least))
    return next(
        step for factor in (1, 2, 5, 10) if (step := float(f"{factor}e{power}")) >= least * (1 - 1e-9)
    )


def _ticks(values: Array) -> list[float]:
    """Round heights that cover the values: 0 to 1 for probabilities, unless that would flatten the curve."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    flat = high - low <= 1e-9 * max(abs(low), abs(high)) or max(abs(low), abs(high)) < 1e-14
    if low > -1e-12 and high < 1 + 1e-12 and (flat or high - low >= 0.25):
        return [0, 0.5, 1]
    if flat:
        low, high = low - abs(low) / 2, high + abs(high) / 2
    step = round_step(high / 3 - low / 3)
    return [k * step for k in range(math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6) + 1)]


def _labels(ticks: Sequence[float]) -> list[str]:
    """With as many digits as it takes to tell them apart."""
    digits = 3 + int(math.log10(max(map(abs, ticks)) / (ticks[1] - ticks[0])))
    return [number(tick, digits) for tick in ticks]
