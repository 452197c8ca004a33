"""A table's columns as they are handed on, to a file or a frame."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ifthen.arithmetic import Array
from ifthen.errors import InputError
from ifthen.formats.tables.sheet import Arrow, Sheet, cell_text
from ifthen.priors.rows_columns import Labels


def _own(sheet: Sheet, position: int) -> Arrow | list[Any]:
    """A column with its own types. Codes become their labels if every one of them has a label."""
    column = (sheet.original or sheet.stored)(position)
    if labels := sheet.value_labels.get(position):
        values = sheet.values(sheet.name_at(position))
        if isinstance(values, Labels) and all(code in labels for code in values.numbers):
            return pa.array([text or None for text in values.texts], pa.string()).take(values.codes)
    return column


def text_column(sheet: Sheet, position: int) -> Arrow:
    column = _own(sheet, position)
    if not isinstance(column, list):
        if column.type == pa.string() and not column.null_count:
            return column
        with suppress(pa.ArrowException):  # lists, records and bytes
            if not pa.types.is_duration(column.type):  # whose unit the cast would drop
                return column.cast(pa.large_string()).fill_null("")
        column = column.to_pylist()
    return pa.array(list(map(cell_text, column)), pa.large_string())


def typed_columns(sheet: Sheet) -> Iterator[Arrow | list[Any]]:
    """The columns for a format that has types. Delimited text becomes numbers only where nothing is lost."""
    for position in range(len(sheet.headers)):
        if sheet.original:
            yield _own(sheet, position)
            continue
        texts, name = sheet.stored(position), sheet.name_at(position)
        try:
            values = sheet.values(name)
        except InputError:  # such as numbers that could be read in two ways
            values = None
        if not isinstance(values, np.ndarray):
            yield texts
        else:
            numbers = pa.array(values, from_pandas=True)
            whole = np.all((values % 1 == 0) & (abs(values) < 2**53) | np.isnan(values))
            yield numbers.cast(pa.int64()) if whole else numbers


def arrow_columns(sheet: Sheet) -> Iterator[Arrow]:
    """The typed columns, each of one type."""
    for position, column in enumerate(typed_columns(sheet)):
        if isinstance(column, list):
            cells = [None if cell == "" else cell for cell in column]
            alike = len(set(map(type, cells)) - {type(None)}) == 1
            column = pa.array(cells) if alike else text_column(sheet, position)
        yield column


def arrow_table(sheet: Sheet, added: Mapping[str, Array]) -> Any:
    more = [pa.array(values, from_pandas=True) for values in added.values()]
    return pa.table([*arrow_columns(sheet), *more], names=[*sheet.headers, *added])
