"""SPSS and Stata files, whose numbers have value labels and missing codes."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from ifthen.arithmetic import Array
from ifthen.errors import InputError, OutputError
from ifthen.formats.tables.frames import pandas_arrow, pandas_column
from ifthen.formats.tables.sheet import Arrow, Sheet

_FAILURES = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)


@dataclass(frozen=True, eq=False)
class LabelledFile:
    """A file as pyreadstat gives it, with its missing codes still in place, so that it can be saved whole."""

    program: str
    frame: pd.DataFrame
    about: Any  # pyreadstat's metadata


def program_of(suffix: str) -> str:
    return "Stata" if suffix == ".dta" else "SPSS"


def read(data: bytes, path: Path, suffix: str) -> Sheet:
    reader: Any = {
        ".dta": partial(pyreadstat.read_dta, user_missing=True),
        ".por": pyreadstat.read_por,
    }.get(suffix, partial(pyreadstat.read_sav, user_missing=True))
    try:
        raw, about = reader(io.BytesIO(data))
    except _FAILURES as error:
        raise InputError(f"Cannot read {path} as a file of {program_of(suffix)}: {error}.") from None
    frame = pd.DataFrame({name: _without_missing_codes(raw[name], about) for name in raw})
    labels = about.variable_value_labels
    return Sheet(
        str(path),
        list(frame.columns),
        partial(pandas_column, frame),
        range(1, len(frame) + 1),
        path,
        original=partial(pandas_arrow, frame),
        value_labels={position: labels[name] for position, name in enumerate(frame) if labels.get(name)},
        origin=LabelledFile(program_of(suffix), raw, about),
    )


def _without_missing_codes(column: "pd.Series[Any]", about: Any) -> "pd.Series[Any]":
    if codes := about.missing_user_values.get(column.name):  # Stata's .a to .z, which come as letters
        column = column.mask(column.isin(codes))
    for span in about.missing_ranges.get(column.name, ()):  # SPSS gives a single code as a range too
        if span["lo"] == span["hi"]:
            column = column.mask(column == span["lo"])
        elif column.dtype.kind in "iuf":
            column = column.mask(column.between(span["lo"], span["hi"]))
    column = column.infer_objects()
    return column.astype(float) if column.isna().all() else column


def write(
    draft: Path, path: Path, sheet: Sheet, columns: Iterable[Arrow], added: Mapping[str, Array]
) -> None:
    """Write `columns` and those `added` to the draft of `path`.

    A table from the same program keeps its codes, labels and formats.
    """
    program, origin = program_of(path.suffix.lower()), sheet.origin
    options: dict[str, Any] = {"compress": True} if path.suffix.lower() == ".zsav" else {}
    if isinstance(origin, LabelledFile):
        about = origin.about
        options |= {"column_labels": about.column_names_to_labels, "file_label": about.file_label or ""}
    if isinstance(origin, LabelledFile) and origin.program == program:
        frame = origin.frame
        formats = {column: kind for column, kind in about.original_variable_types.items() if kind}
        options |= {"variable_value_labels": about.variable_value_labels, "variable_format": formats}
        if program == "Stata":
            options["missing_user_values"] = about.missing_user_values
        else:
            options |= {
                "missing_ranges": about.missing_ranges,
                "variable_measure": about.variable_measure,
                "variable_display_width": about.variable_display_width,
                "note": about.notes or None,
            }
    else:
        frame = pd.concat([column.to_pandas() for column in columns], axis=1)
        frame.columns = pd.Index(sheet.headers)
    writer: Any = pyreadstat.write_dta if program == "Stata" else pyreadstat.write_sav
    try:
        writer(frame.assign(**added), draft, **options)
    except (*_FAILURES, TypeError) as error:
        raise OutputError(
            f"Cannot write {path} as a file of {program}: {error}.", hint="Save as .csv or .parquet."
        ) from None
