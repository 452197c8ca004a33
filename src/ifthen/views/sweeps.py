"""Sweeps as text: a table, a summary, a map of signs, and CSV."""

import io
import math
import re
from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import Any

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Extreme, Term
from ifthen.formats.tables.writing import write_rows
from ifthen.studies.sweep import STATUSES, Swept
from ifthen.studies.sweep_landmarks import Curve, signs
from ifthen.views.report import Lines, ReportBlock, ReportTable, notes, records
from ifthen.views.wording import column_number, number

TABLE_ROWS = 500
_CSV_ROWS = 2**14  # made at a time
_DESCRIBED_CURVES = 24
_MAP_SIZE = 64, 24  # characters
_FAULTS = [
    "no beliefs satisfy the statements",
    "a question has no value, such as a probability given an impossible event",
    "a number is outside its range, such as a probability above 1",
    "the solver's answer failed its check",
]


def setting(at: Mapping[str, Any]) -> str:
    """Values on some axes, as in "q = 0.2, hellinger"."""
    return ", ".join(v if isinstance(v, str) else f"{name} = {number(v, 6)}" for name, v in at.items())


def table(swept: Swept) -> list[ReportBlock]:
    """A row for each point, or for the first and last few where they are too many to read."""
    axes, size = swept.sweep.axes, swept.status.size
    shown = range(size) if size <= TABLE_ROWS else [*range(10), *range(size - 10, size)]
    faults = swept.status.any()
    rows: list[list[str]] = []
    for place in (np.unravel_index(flat, swept.status.shape) for flat in shown):
        at = [values[index].item() for values, index in zip(axes.values(), place, strict=True)]
        answers = [float(values[place]) for values in swept.answers.values()]
        rows.append(
            [value if isinstance(value, str) else number(value, 6) for value in at]
            + ["-" if math.isnan(value) else column_number(value) for value in answers]
            + [str(STATUSES[swept.status[place]])] * int(faults)
        )
    header = [*axes, *swept.answers, *["status"] * int(faults)]
    if size <= TABLE_ROWS:
        return [ReportTable(header, rows, left=len(axes))]
    rows.insert(10, ["..."] * len(header))
    remark = f"These are 20 of {size:,} rows. For all of them, use --csv FILE."
    return [ReportTable(header, rows, left=len(axes)), remark]


def faults(swept: Swept) -> list[str]:
    """A sentence for each kind of point that has no answer."""
    counts = [np.count_nonzero(swept.status == code) for code in range(1, len(STATUSES))]
    return [
        f"At {count:,} of {swept.status.size:,} points, {cause} ({name})."
        for count, name, cause in zip(counts, STATUSES[1:], _FAULTS, strict=True)
        if count
    ]


def remarks(swept: Swept) -> list[ReportBlock]:
    """The points without an answer, and the notes."""
    count = np.count_nonzero(swept.conditioned)
    infinite = f"At {count:,} of {swept.status.size:,} points, the divergence from the prior is infinite."
    return [Lines(faults(swept) + [infinite] * bool(count)), notes(swept.notes)]


def summary(swept: Swept) -> dict[str, Any]:
    """The same as JSON, with an object for every point."""
    axes = swept.sweep.axes
    places = np.meshgrid(*axes.values(), indexing="ij")
    columns = dict(zip(axes, places, strict=True)) | dict(swept.answers) | {"status": STATUSES[swept.status]}
    points = records({name: np.ravel(column) for name, column in columns.items()})
    return {"points": points, "landmarks": landmarks(swept), "notes": list(swept.notes)}


def curves(swept: Swept) -> Iterator[tuple[str, str, Curve]]:
    """Each curve along the longest parameter, if they are few, after that parameter and its place."""
    sweep = swept.sweep
    along = max(sweep.parameters, key=lambda name: len(sweep.axes[name]), default=None)
    if along and swept.status.size // len(sweep.axes[along]) * len(swept.answers) <= _DESCRIBED_CURVES:
        for at, section in swept.sections(along):
            for question in (q for q, asked in sweep.questions.items() if not isinstance(asked, Extreme)):
                yield along, f" ({setting(at)})" if at else "", Curve(section, question)


def landmarks(swept: Swept) -> list[str]:
    """A sentence for each peak and jump."""
    lines = []
    for along, where, curve in curves(swept):
        name = curve.question + where
        lines += [
            f"{name} peaks at {along} = {number(x)}, where it is {number(y)}." for x, y in curve.peaks()
        ]
        lines += [
            f"{name} jumps at {along} = {number(x)}, from {number(left)} to {number(right)}."
            for x, left, right in curve.jumps()
        ]
    return lines


def contrast(swept: Swept, question: str, generic: bool = False) -> tuple[Array, list[str]]:
    """The quantity whose sign matters, and names for its being below, at and above 0.

    For a probability or a mean, it is the relative change from the prior. `generic` names suit any question.
    """
    values, expression = swept.answers[question], swept.sweep.questions[question]
    if isinstance(expression, Term) and expression.side == "Q":
        prior = swept.sweep.before().run().answers[question]
        values = (values - prior) / np.maximum(np.abs(values) + np.abs(prior), np.finfo(float).tiny)
        left, right = ("posterior", "prior") if generic else (question, str(expression.under("P")))
    else:
        term = r"(\w+(?:\([^()]*\))?)"
        sides = None if generic else re.fullmatch(rf"{term} *- *{term}", question)
        left, right = sides.groups() if sides else ("value" if generic else question, "0")
    return values, [f"{left} {relation} {right}" for relation in "<=>"]


def sign_map(swept: Swept, question: str) -> str:
    """The signs of a question over two rising axes, in characters."""
    (across, x), (up, y) = swept.sweep.axes.items()
    gap, names = contrast(swept, question)
    marks = np.array([*"-=+?"])[np.nan_to_num(signs(gap) + 1, nan=3).astype(int)]
    columns, rows = (
        np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)
        for values, most in zip((x, y), _MAP_SIZE, strict=True)
    )
    repeat = max(1, _MAP_SIZE[0] // len(columns))
    ticks = [number(float(y[row])) for row in rows]
    indent, width = max(map(len, [up, *ticks])), repeat * len(columns)
    lines = [
        f"{t:>{indent}} | {''.join(marks[columns, row].repeat(repeat))}"
        for t, row in zip(ticks, rows, strict=True)
    ]
    scale = f"{number(x[0])}{number(x[-1]):>{width - len(number(x[0]))}}   {across}"
    meanings = zip("+-=?", [names[2], names[0], names[1], "no value"], strict=True)
    counts = [(mark, name, np.count_nonzero(marks == mark)) for mark, name in meanings]
    key = [f"{mark}  {name} at {count:,} of {marks.size:,} points" for mark, name, count in counts if count]
    return "\n".join([f"{up:>{indent}}", *lines[::-1], " " * (indent + 3) + scale, "", *key])


def csv_chunks(swept: Swept) -> Iterator[str]:
    """A header and a row for each point, with every digit. A question without a value has an empty cell."""
    import orjson  # which spells a float five times as fast as `repr`

    axes, status = swept.sweep.axes, swept.status.ravel()
    yield ",".join(map(_cell, [*axes, *swept.answers, "status"])) + "\n"
    places = product(*(map(_cell if v.dtype.kind == "U" else repr, v.tolist()) for v in axes.values()))
    for start in range(0, status.size, _CSV_ROWS):
        part = slice(start, start + _CSV_ROWS)
        columns = [list(map(",".join, islice(places, _CSV_ROWS)))] if axes else []
        for values in swept.answers.values():
            spelled = orjson.dumps(values.flat[part], option=orjson.OPT_SERIALIZE_NUMPY).decode()
            columns.append(spelled[1:-1].replace("null", "").split(","))
        yield "\n".join(map(",".join, zip(*columns, STATUSES[status[part]].tolist(), strict=True))) + "\n"


def _cell(text: str) -> str:
    """Text, quoted as it needs to be and safe in a spreadsheet."""
    line = io.StringIO()
    write_rows(line, [text], [])
    return line.getvalue().removesuffix("\n")
