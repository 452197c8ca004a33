"""The prior beside one or more posteriors, as bars."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ifthen import limits
from ifthen.errors import InputError
from ifthen.studies.solved import Solved
from ifthen.views.explanations import STEEPEST
from ifthen.views.palette import COLOURED, COLOURS, INK
from ifthen.views.plots import style
from ifthen.views.wording import column_number, number

BARS = 400
_HATCHES = ["----", "++++", "////", "....", "xxxx", "\\\\\\\\", "||||"]
_STATES = 16  # shown where nothing is asked

BarValues = dict[str, list[float | None]]  # under each label, the prior and then each posterior


@style.styled()
def figure(results: Mapping[str, Solved], questions: Sequence[str] = ()) -> style.Figure:
    """`results` are updates of one model, each under its name in the legend."""
    rows = _answers(results, questions) or _most_moved(results)
    if not rows:
        raise InputError("There is nothing to draw.", hint="Ask a question, such as mean(X).")
    limits.require(len(rows) * (len(results) + 1), BARS, "bars for one figure", "Ask fewer questions.")
    # Probabilities share a scale. A mean, or any other number, has its own.
    small = {name: row for name, row in rows.items() if all(abs(value or 0) <= 1 + 1e-9 for value in row)}
    groups = [small] * bool(small) + [{name: row} for name, row in rows.items() if name not in small]
    longest = max(style.visible_length(style.label(name)) for name in rows)
    height = len(rows) * (0.14 * (len(results) + 1) + 0.1) + 0.35 * len(groups) + 0.1
    drawing = style.new_figure(3.6 + 0.065 * longest, height)
    panels = drawing.subplots(len(groups), squeeze=False, height_ratios=list(map(len, groups)))[:, 0]
    for axes, group in zip(panels, groups, strict=True):
        _draw(axes, group)
    style.legend(drawing, dict(zip(["prior", *results], panels[0].containers, strict=True)))
    drawing.notes = list(dict.fromkeys(note for result in results.values() for note in result.notes))
    return drawing


@style.styled()
def steepest(result: Solved, questions: Sequence[str]) -> style.Figure:
    """A panel for each question, with a bar for each of its steepest slopes."""
    asked = result.explained(questions)
    limits.require(len(asked) * STEEPEST, BARS, "bars for one figure", "Ask fewer questions.")
    found = [result.slopes(question) for question in asked]
    shown = [each.steepest(STEEPEST) for each in found]
    names = [[style.label(name) for name, _, _ in rows] for rows in shown]
    longest = max((style.visible_length(name) for own in names for name in own), default=0)
    heights = [0.19 * len(own) + 0.6 for own in names]
    drawing = style.new_figure(3.4 + 0.065 * longest, sum(heights))
    panels = drawing.subplots(len(found), squeeze=False, height_ratios=heights)[:, 0]
    for axes, each, rows, own in zip(panels, found, shown, names, strict=True):
        slopes = np.round([slope for _, _, slope in rows], 12)
        bars = axes.barh(range(len(own)), np.where(np.isfinite(slopes), slopes, 0), 0.7, color=COLOURS[0])
        axes.bar_label(bars, ["none" if np.isnan(s) else number(s, 3) for s in slopes], padding=2, fontsize=7)
        axes.axvline(0, color=INK, linewidth=0.6)
        axes.set_yticks(range(len(own)), own)
        axes.set(ylim=(len(own) - 0.5, -0.6), xlabel=f"slope of {style.label(each.question)}")
        axes.use_sticky_edges = False
        axes.margins(x=0.18)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    drawing.notes = list(dict.fromkeys([*result.notes, *(note for each in found for note in each.notes)]))
    return drawing


def _answers(results: Mapping[str, Solved], questions: Sequence[str]) -> BarValues:
    answers = zip(*(result.answers(*questions) for result in results.values()), strict=True)
    return {row[0].question: [row[0].prior, *(answer.posterior for answer in row)] for row in answers}


def _most_moved(results: Mapping[str, Solved]) -> BarValues:
    first = next(iter(results.values()))
    columns = [first.prior_marginals(), *(result.marginals() for result in results.values())]
    shifts = sorted(
        (s for result in results.values() for s in result.moved()), key=lambda s: -round(s.distance, 12)
    )
    rows: BarValues = {}
    for name in dict.fromkeys(shift.variable for shift in shifts):
        variable = first.prior.variables[name]
        states = variable.states if variable.true_state is None else [variable.states[variable.true_state]]
        if rows and len(rows) + len(states) > _STATES:
            break
        largest = sorted(states, key=lambda state: -abs(columns[1][name][state] - columns[0][name][state]))
        for state in sorted(largest[: 2 * _STATES], key=states.index):
            rows[f"{name} = {state}"] = [column[name][state] for column in columns]
    return rows


def _draw(axes: Axes, rows: BarValues) -> None:
    values = np.array(list(rows.values()), dtype=float)
    thickness = 0.78 / values.shape[1]
    for index, column in enumerate(values.T):
        places = np.arange(len(rows)) + (index - (values.shape[1] - 1) / 2) * thickness
        colour = COLOURS[(index - 1) % COLOURED] if index else "#BDC1C6"
        bars = axes.barh(places, np.nan_to_num(column), thickness * 0.92, color=colour, **_hatched(index))
        texts = ["no value" if np.isnan(value) else column_number(value, 3) for value in column]
        axes.bar_label(bars, texts, padding=2, fontsize=7)
    axes.set_yticks(range(len(rows)), [style.label(name) for name in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.margins(x=0.16)
    if np.nanmin(values) >= 0 and 0.85 < np.nanmax(values) <= 1 + 1e-9:
        axes.set_xticks(np.linspace(0, 1, 6))
        axes.spines["bottom"].set_bounds(0, 1)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def _hatched(index: int) -> dict[str, Any]:
    """The prior is pale and the first posterior dark. The others need a pattern, to differ in black and white."""
    return (
        {"hatch": _HATCHES[index % len(_HATCHES)], "edgecolor": "white", "linewidth": 0} if index > 1 else {}
    )
