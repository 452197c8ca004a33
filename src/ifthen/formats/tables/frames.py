"""Data frames: pandas, Polars and Arrow. A column is converted only when it is needed."""

import sys
from collections.abc import Mapping
from functools import partial
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np

from ifthen.arithmetic import Array
from ifthen.errors import InputError
from ifthen.formats.tables.sheet import Arrow, Page, Sheet, cell_text


def from_frame(frame: Any) -> Sheet:
    """Rows count from 0, as in the frame's own library. Later changes to the frame have no effect."""
    if isinstance(frame, Mapping):
        import pandas as pd

        try:
            frame = pd.DataFrame(dict(frame))
        except (TypeError, ValueError) as error:
            raise InputError(f"The columns do not make a table: {error}") from None
    if _is(frame, "pandas", "DataFrame"):
        # From version 3, pandas copies shared data when it is written to.
        own = frame.copy(deep=int(sys.modules["pandas"].__version__.split(".")[0]) < 3)
        names, stored, original = (
            list(map(str, own.columns.tolist())),
            partial(pandas_column, own),
            partial(pandas_arrow, own),
        )
        return Sheet("the frame", names, stored, range(len(own)), original=original)
    if _is(frame, "polars", "DataFrame"):
        own = frame.clone()
        stored, original = partial(_from_polars, own), partial(_polars_arrow, own)
        return Sheet("the frame", own.columns, stored, range(len(own)), original=original)
    if _is(frame, "pyarrow", "Table"):
        return from_arrow(frame)
    hint = "Call .collect() on it first." if _is(frame, "polars", "LazyFrame") else ""
    raise InputError(f"Expected a pandas or Polars DataFrame, but got {type(frame).__name__}.", hint=hint)


def with_columns(data: Any, sheet: Sheet, added: Mapping[str, Array]) -> Any:
    """A copy of the frame `data` with more columns. For a file or a dict, a pandas frame of its `sheet`."""
    added = sheet.renamed(added)
    if _is(data, "pandas", "DataFrame"):
        return data.assign(**added)
    if _is(data, "polars", "DataFrame"):
        series = sys.modules["polars"].Series
        return data.with_columns(
            series(name, own if own.dtype.kind == "f" else own.tolist()) for name, own in added.items()
        )
    from ifthen.formats.tables.columns import arrow_table

    table = arrow_table(sheet, added)
    return table if _is(data, "pyarrow", "Table") else table.to_pandas()


def page_of(table: Any) -> Page:
    """A frame's cells. A pandas index that holds labels counts, and {variable: {category: number}} is a table."""
    if isinstance(table, Mapping) and table and all(hasattr(own, "items") for own in table.values()):
        rows = [
            [_joined(name), _joined(category), number]
            for name, numbers in table.items()
            for category, number in numbers.items()
        ]
        return Page("the dict", [["variable", "category", "target"], *rows], first=0)
    is_series = _is(table, "pandas", "Series")
    if is_series or (_is(table, "pandas", "DataFrame") and any(table.index.names)):
        if not is_series and table.columns.name:  # as from crosstab: both names go in the corner
            *outer, inner = table.index.names
            table = table.rename_axis(index=[*outer, f"{inner} / {table.columns.name}"])
        table = (table.rename("target") if is_series else table).reset_index(allow_duplicates=True)
    return from_frame(table).page()


def _joined(key: Any) -> Any:
    return " * ".join(map(cell_text, key)) if isinstance(key, tuple) else key


def from_arrow(table: Arrow, path: Path | None = None) -> Sheet:
    title, numbers = (str(path), range(1, len(table) + 1)) if path else ("the frame", range(len(table)))
    return Sheet(
        title,
        table.column_names,
        partial(_from_arrow, table),
        numbers,
        path,
        original=partial(getitem, table),
    )


def _is(frame: Any, library: str, kind: str) -> bool:
    return library in sys.modules and isinstance(frame, getattr(sys.modules[library], kind))


def _from_arrow(table: Arrow, position: int) -> Array | Arrow:
    return _stored(table.column(position))


def pandas_column(frame: Any, position: int) -> Array | Arrow:
    values = _pandas_values(frame, position)
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return np.ascontiguousarray(values)
    column = _as_arrow(values)
    if hasattr(values, "categories") and not values.categories.is_monotonic_increasing:
        column = _ordered(column)  # left to itself, pandas sorts the categories
    return _stored(column)


def pandas_arrow(frame: Any, position: int) -> Arrow:
    return _as_arrow(_pandas_values(frame, position))


def _pandas_values(frame: Any, position: int) -> Any:
    """A column's own array. Making a Series for each column would take longer than solving a small job."""
    direct = getattr(frame, "_get_column_array", None)
    return direct(position) if direct else frame.iloc[:, position].array


def _as_arrow(values: Any) -> Arrow:
    import pyarrow as pa

    if hasattr(values, "categories") and values.categories.dtype.name.startswith(("interval", "period")):
        values = values.rename_categories(str)  # such as the bands from pandas.cut
    try:
        if hasattr(values, "__arrow_array__"):
            return values.__arrow_array__()
        return pa.array(sys.modules["pandas"].Series(values, copy=False), from_pandas=True)
    except (pa.ArrowException, OverflowError):  # objects of several types
        return pa.array(sys.modules["pandas"].array(values, dtype="string"), from_pandas=True)


def _polars_arrow(frame: Any, position: int) -> Arrow:
    series = frame.to_series(position)
    # Arrow has no integers of 128 bits.
    return (series.cast(str) if str(series.dtype).endswith("Int128") else series).to_arrow()


def _from_polars(frame: Any, position: int) -> Array | Arrow:
    series = frame.to_series(position)
    if series.dtype == sys.modules["polars"].Categorical:  # unlike an Enum's, its categories have no order
        return _stored(series.cast(str).to_arrow())
    column = _polars_arrow(frame, position)
    return _stored(_ordered(column) if series.dtype == sys.modules["polars"].Enum else column)


def _ordered(column: Arrow) -> Arrow:
    import pyarrow as pa

    if not pa.types.is_dictionary(column.type):
        return column
    return pa.DictionaryArray.from_arrays(column.indices, column.dictionary, ordered=True)


def _stored(column: Arrow) -> Array | Arrow:
    import pyarrow as pa

    kind, types = column.type, pa.types
    if types.is_decimal(kind):
        column = column.cast(pa.string()).cast(pa.float64())
    elif not (
        types.is_integer(kind)
        or types.is_floating(kind)
        or (types.is_boolean(kind) and not column.null_count)
    ):
        return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    return np.asarray(column.to_numpy(zero_copy_only=False))
