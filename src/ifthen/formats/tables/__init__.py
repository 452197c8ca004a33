"""Tables of rows: CSV, TSV, Excel, Parquet, SPSS and Stata files, and data frames.

Importing this package is cheap. Each reader's libraries are imported when it is first used.
"""

from pathlib import Path
from typing import Any

from ifthen.errors import InputError
from ifthen.formats.files import FilePath, plain_suffix, read_bytes
from ifthen.formats.tables.frames import from_frame, page_of
from ifthen.formats.tables.sheet import Page, Sheet

TABLE_BYTES = 4 * 2**30  # a table's file, after decompression
TARGET_BYTES = 2**24  # a file of targets
TARGET_WORKBOOK_BYTES = 2**28  # the parts of such a workbook, unpacked

DELIMITED = (".csv", ".tsv", ".tab")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
LABELLED = (".sav", ".zsav", ".por", ".dta")


def is_table_file(path: FilePath) -> bool:
    """Whether the name ends as that of a table does, with or without .gz."""
    return plain_suffix(path) in DELIMITED + WORKBOOKS + PARQUET + LABELLED


def read_table(path: FilePath, sheet: str | None = None, keep_blank_rows: bool = False) -> Sheet:
    """The table in a file, or in a workbook's `sheet`. A name of no known kind is read as delimited text.

    With `keep_blank_rows`, a row without any value is a case too, unless it is only an empty line at the end.
    """
    _require_workbook(path, sheet)
    data, suffix = read_bytes(path, TABLE_BYTES), plain_suffix(path)
    if suffix in WORKBOOKS:
        from ifthen.formats.tables import workbooks

        return workbooks.read(data, Path(path), sheet, keep_blank_rows)
    if suffix in PARQUET:
        from ifthen.formats.tables import parquet

        return parquet.read(data, Path(path))
    if suffix in LABELLED:
        from ifthen.formats.tables import labelled

        return labelled.read(data, Path(path), suffix)
    from ifthen.formats.tables import delimited

    return delimited.read(data, Path(path), keep_blank_rows)


def as_table(data: Any, sheet: str | None = None, keep_blank_rows: bool = False) -> Sheet:
    """A table from a file's name, a pandas or Polars frame, an Arrow table, or a dict of columns."""
    _require_workbook(data, sheet)
    return read_table(data, sheet, keep_blank_rows) if _is_path(data) else from_frame(data)


def read_sheets(source: Any, sheet: str | None = None) -> list[Page]:
    """Every cell of a small table, such as one of targets: a page for each visible sheet, or for `sheet`."""
    _require_workbook(source, sheet)
    if not _is_path(source):
        return [page_of(source)]
    if plain_suffix(source) in PARQUET + LABELLED:
        return [read_table(source).page()]
    data = read_bytes(source, TARGET_BYTES)
    if plain_suffix(source) in WORKBOOKS:
        from ifthen.formats.tables import workbooks

        return workbooks.pages(data, Path(source), sheet, TARGET_WORKBOOK_BYTES)
    from ifthen.formats.tables import delimited

    return [delimited.page(data, Path(source))]


def _is_path(source: Any) -> bool:
    return isinstance(source, str) or hasattr(source, "__fspath__")


def _require_workbook(source: Any, sheet: str | None) -> None:
    if sheet is not None and not (_is_path(source) and plain_suffix(source) in WORKBOOKS):
        raise InputError(
            f"Only a workbook has sheets, and {source if _is_path(source) else 'a frame'} is not one."
        )
