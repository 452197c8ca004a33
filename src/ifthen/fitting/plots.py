"""Figures of a comparison and of a simulation."""

import numpy as np
from matplotlib.axes import Axes

from ifthen.fitting.findings import theory_notes
from ifthen.fitting.recovery import Recoveries
from ifthen.fitting.standings import Fit, Standings
from ifthen.views.palette import COLOURS, GREY, INK
from ifthen.views.plots.style import (
    Figure,
    columns_for,
    label,
    legend,
    new_figure,
    panels,
    styled,
)

_MARKERS = "osD^vP*X"
_MEASURES = {"rmse": "RMSE", "log_loss": "log loss"}
_DOTS = 4000  # single ratings in one panel; more would hide each other


@styled()
def comparison_figure(result: Standings) -> Figure:
    fits = list(result.fits.values())
    columns = columns_for(len(fits))
    rows, side = -(-len(fits) // columns), 3.4 if len(fits) == 1 else 2.2
    forest = [0.7 + 0.19 * len(fits)] if result.resampled and len(fits) > 1 else []
    figure = new_figure(columns * side, rows * side + sum(forest))
    parts = figure.subfigures(1 + len(forest), squeeze=False, height_ratios=[*forest, rows * side])[:, 0]
    if forest:
        _differences(parts[0].add_subplot(), result)
    for place, fit in enumerate(fits):
        axes = parts[-1].add_subplot(rows, columns, place + 1)
        _scatter(axes, result, fit)
        axes.set_xlabel("Predicted" if place + columns >= len(fits) else "")
        axes.set_ylabel("" if place % columns else "Observed")
    handles, names = axes.get_legend_handles_labels()
    legend(figure, dict(zip(names, handles, strict=True)))
    figure.notes = tuple(theory_notes({each.name: each.notes for each in fits}))
    return figure


def _differences(axes: Axes, result: Standings) -> None:
    gaps, places = np.array([result.difference(name) for name in result.fits]), np.arange(len(result.fits))
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(places, gaps[:, 1], gaps[:, 2], color=INK, linewidth=1.2)
    axes.plot(gaps[:, 0], places, "o", color=INK, markersize=4)
    axes.set_yticks(places, [label(name, 30) for name in result.fits])
    axes.set(
        ylim=(len(places) - 0.4, -0.6),
        xlabel=f"Held-out {_MEASURES[result.measure]} minus that of the plain means, with its 95% interval",
    )
    axes.grid(axis="y")


def _scatter(axes: Axes, result: Standings, fit: Fit) -> None:
    """Faint dots are single ratings. Marks are the means over people, for each item and inference."""
    design, observed, (low, high) = result.ratings.design, result.ratings.responses, result.ratings.scale
    axes.plot([low, high], [low, high], color=GREY, linewidth=0.8)
    cell, first = design.units(("item", "group", "prompt"))
    if len(first) < len(design) and (result.ratings.noise.has_sd or result.ratings.trials.max() > 1):
        dots = np.random.default_rng(0).permutation(len(design))[:_DOTS]
        faint = {"s": 3, "color": GREY, "alpha": 0.3, "linewidths": 0, "rasterized": True}
        axes.scatter(fit.predicted[dots], observed[dots], label="one rating", **faint)  # type: ignore[arg-type]
    x, y = (np.bincount(cell, values) / np.bincount(cell) for values in (fit.predicted, observed))
    labels = design.question.labels if len(design.question.labels) <= len(_MARKERS) else ["question"]
    for place, name in enumerate(labels):
        own = design.question.codes[first] % len(labels) == place
        look = {
            "color": COLOURS[place % len(COLOURS)],
            "markersize": 4,
            "markeredgecolor": "white",
            "markeredgewidth": 0.4,
        }
        axes.plot(x[own], y[own], _MARKERS[place], label=f"{label(name, 20)} mean", **look)  # type: ignore[arg-type]
    ends = low - (high - low) * 0.03, high + (high - low) * 0.03
    ticks = np.linspace(low, high, 3)
    axes.set(xlim=ends, ylim=ends, xticks=ticks, yticks=ticks, title=label(fit.name, 26))
    axes.text(
        0.98,
        0.04,
        f"{_MEASURES[result.measure]} {round(result.errors(fit)[0], 3):.3g}",
        transform=axes.transAxes,
        ha="right",
        fontsize=7.5,
    )


@styled()
def simulation_figure(result: Recoveries) -> Figure:
    """With one theory there is no contest, so the lines show its parameters."""
    noises, names = list(dict.fromkeys(case.noise for case in result.cases)), list(result.sharing)
    figure, all_axes = panels(len(noises), columns_for(len(noises)), (3.4 if len(noises) == 1 else 2.8, 2.5))
    lines = {}
    for axes, noise in zip(all_axes, noises, strict=True):
        cases = sorted((case for case in result.cases if case.noise == noise), key=lambda case: case.people)
        people = sorted({case.people for case in cases})
        if len(names) > 1:
            shares = {name: [case.wins[name] for case in cases if case.theory == name] for name in names}
        else:
            shares = {name: [case.parameters[name].close for case in cases] for name in cases[0].parameters}
        for place, (name, values) in enumerate(shares.items()):
            (lines[name],) = axes.plot(
                people, 100 * np.array(values), marker=_MARKERS[place % 8], markersize=4
            )
        axes.set(
            title="Yes or no" if result.noise == "binary" else f"Noise SD {noise:g}",
            xlabel="People",
            xticks=people,
            ylim=(-3, 103),
        )
        axes.grid(axis="y")
    all_axes[0].set_ylabel("True theory wins, %" if len(names) > 1 else "Parameter recovered, %")
    legend(figure, lines)
    figure.notes = tuple(result.notes)
    return figure
