"""A comparison as the blocks of a report."""

from collections.abc import Iterator, Sequence

import numpy as np

from ifthen.fitting.catalogue import BASELINE
from ifthen.fitting.design import Design
from ifthen.fitting.estimation import Interval
from ifthen.fitting.findings import listed
from ifthen.fitting.standings import Estimate, Fit, Score, Standings
from ifthen.fitting.unknowns import POOLED, Sharing, unpooled
from ifthen.views.report import Points, ReportBlock, ReportTable

_LISTED = 60  # rows of a table of parameters; more are summarised
_PLURALS = {"person": "people", "item": "items", "group": "groups"}


def comparison(result: Standings, notes: Sequence[str]) -> Iterator[ReportBlock]:
    ratings = result.ratings
    scale = ", on a scale from {:g} to {:g}".format(*ratings.scale) if ratings.noise.has_sd else ""
    yield " ".join([f"{ratings.title}: {_size(ratings.design)}{scale}.", *ratings.remarks])
    yield _scores(result)
    yield " ".join(_legend(result))
    yield Points(notes)
    yield from _parameters(result.best, _LISTED if len(result.fits) == 1 else _LISTED // 4)


def _legend(result: Standings) -> Iterator[str]:
    ratings, fits = result.ratings, result.fits.values()
    if result.measure == "rmse":
        yield f"Errors are RMSE in {'percentage' if ratings.scale == (0, 1) else 'rating'} points."
    else:
        yield f"Errors are log loss: minus the mean log-likelihood of an answer, under {ratings.noise.name} noise."
    if ratings.design.given:
        yield "The means include a straight line in the given values."
    if result.folds:
        yield f"Held out: {result.folds}."
    if result.resampled and result.resampled_level:
        yield f"Intervals are 95%, from a paired bootstrap over {_PLURALS[result.resampled_level]}."
        yield "The notes are stricter: they allow for many comparisons, and for one unlucky fold."
    pooled = ": for a pooled one, its means and its spread" * any(each.populations for each in fits)
    yield f"Free counts the values of parameters{pooled}."
    if any(each.rank < each.free for each in fits):
        yield "In 3/4, the design fixes only 3 combinations of 4 values."


def _size(design: Design) -> str:
    counts = [(len(design), "rating", "ratings")]
    counts += [(design.count(level), level, _PLURALS[level]) for level in design.factors]
    return ", ".join(f"{count:,} {one if count == 1 else many}" for count, one, many in counts)


def _scores(result: Standings) -> ReportTable:
    digits = 2 if result.ratings.points < 50 or (result.best.held_out_rmse or result.best.rmse) < 10 else 1
    digits = digits if result.measure == "rmse" else 3

    def cells(score: Score) -> dict[str, str]:
        fitted, held_out = result.errors(score)
        row = {"Theory": score.name, "Free": "", "Fitted": f"{fitted:.{digits}f}"}
        if result.folds:
            row["Held out"] = f"{held_out:.{digits}f}"
        if result.resampled:
            gap, low, high = (f"{value:+.{digits}f}" for value in result.difference(score.name))
            row["Minus means"] = "" if score.name == BASELINE else f"{gap} [{low}, {high}]"
        if isinstance(score, Fit):
            row["Free"] = f"{score.rank}/{score.free}" if score.rank < score.free else str(score.free)
            row |= {
                key: "" if value is None else f"{value:.0f}"
                for key, value in [("AIC", score.aic), ("BIC", score.bic)]
            }
        return row

    # With nothing held out and one rating a cell, the means merely repeat the ratings.
    shown = [
        *result.fits.values(),
        *([result.baseline] if result.folds or result.baseline.rmse > 1e-9 else []),
    ]
    rows = list(map(cells, shown))
    header = [key for key in rows[0] if any(row.get(key) for row in rows)]
    return ReportTable(header, [[row.get(key, "") for key in header] for row in rows])


def _by_levels(sharing: Sharing) -> dict[tuple[str, ...], list[str]]:
    return {levels: [name for name in sharing if sharing[name] == levels] for levels in sharing.values()}


def described(sharing: Sharing) -> str:
    def how(levels: tuple[str, ...]) -> str:
        if POOLED in levels:
            return "pooled over people" + (
                f", with a mean for each {listed(unpooled(levels))}" if levels[1:] else ""
            )
        return f"by {listed(levels)}" if levels else "shared by all"

    return (
        "; ".join(f"{', '.join(names)} {how(levels)}" for levels, names in _by_levels(sharing).items())
        or "none"
    )


def _parameters(fit: Fit, most: int) -> Iterator[ReportBlock]:
    noise = f" The noise has SD {fit.noise_sd:.3g}." if fit.noise_sd and fit.noise_sd > 1e-3 else ""
    yield f"Parameters of {fit.name}: {described(fit.sharing)}.{noise}"
    yield from _populations(fit)
    marks = "?" * any(not each.identified for each in fit.populations)
    for levels, names in _by_levels(fit.sharing).items():
        if POOLED in levels:
            continue
        columns = [[e for e in fit.estimates if e.parameter == name] for name in names]
        if len(columns[0]) <= most:
            rows = [[*row[0].unit.values(), *map(_estimate, row)] for row in zip(*columns, strict=True)]
            marks += "".join(cell for row in rows for cell in row[len(levels) :])
            yield ReportTable([*map(str.capitalize, levels), *names], rows, len(levels))
        else:
            header = [f"By {listed(levels)}", "Values", "Mean", "Quartiles", "At an end", "Not identified"]
            yield ReportTable(header, list(map(_summary, columns)))
    meanings = {"?": "not identified", "*": "at an end of its range"}
    yield "; ".join(f"{mark} {meaning}" for mark, meaning in meanings.items() if mark in marks)


def _estimate(estimate: Estimate) -> str:
    mark = "?" if not estimate.identified else "*" if estimate.at_edge else " "
    interval = " [{:.2f}, {:.2f}]".format(*estimate.interval) if estimate.interval else ""
    return f"{estimate.value:.3f}{mark}{interval}"


def _summary(estimates: Sequence[Estimate]) -> list[str]:
    values = [e.value for e in estimates]
    return [
        estimates[0].parameter,
        f"{len(values):,}",
        f"{np.mean(values):.3f}",
        ", ".join(f"{each:.2f}" for each in np.quantile(values, [0.25, 0.5, 0.75])),
        f"{sum(e.at_edge for e in estimates):,}",
        f"{sum(not e.identified for e in estimates):,}",
    ]


def _interval(interval: Interval) -> str:
    return "{:.3f} [{:.3f}, {:.3f}]".format(*interval)


def _populations(fit: Fit) -> Iterator[ReportBlock]:
    levels = list(dict.fromkeys(level for each in fit.populations for level in each.unit))
    rows = [
        [
            each.parameter + "?" * (not each.identified),
            *(each.unit.get(level, "") for level in levels),
            *map(_interval, (each.mean, each.spread, each.logit_spread)),
        ]
        for each in fit.populations
    ]
    header = ["Population", *map(str.capitalize, levels), "Mean [95%]", "Spread, as SD", "SD of log odds"]
    yield ReportTable(header, rows[:_LISTED], 1 + len(levels))
    if len(rows) > _LISTED:
        yield f"And {len(rows) - _LISTED:,} more, which --populations FILE writes."
