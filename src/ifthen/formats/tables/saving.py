"""Saving a table with one more column, its rows in their order and its other columns as they were."""

import codecs
import datetime
import gzip
import io
import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.errors import InputError
from ifthen.formats.files import FilePath, replacing
from ifthen.formats.tables import DELIMITED, PARQUET, table_suffix
from ifthen.formats.tables.sheet import Arrow, Dialect, Sheet, cell_text, text_array
from ifthen.formats.tables.writing import FORMULA, HARMLESS
from ifthen.priors.rows import Rows
from ifthen.priors.rows_columns import Labels

_CHUNK = 2**16  # rows turned into text at once
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1
_EXCEL_FIRST_DAY = (1900, 3, 1)  # it has no days before 1900, and a 29 February in that year
_NOT_EXCEL = "Save as .csv or .parquet instead."
_LABELLED = (".sav", ".zsav", ".dta")
_DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
}


def save_weights(rows: Rows, path: FilePath, total: float | str = 1) -> None:
    """Write the table and a last column, new_weight, that sums to `total`, in the format of the suffix."""
    sheet, weights, suffix = rows.variables.source, rows.weights(total), table_suffix(path)
    assert isinstance(sheet, Sheet)
    zipped = str(path).lower().endswith(".gz")
    if suffix not in (*DELIMITED, *PARQUET, ".xlsx", *(() if zipped else _LABELLED)):
        raise InputError(
            f"Cannot write {path} as a table.",
            hint="The name must end in .csv, .tsv, .xlsx, .parquet, .sav or .dta.",
        )
    if sheet.path and sheet.path.exists() and Path(path).exists() and sheet.path.samefile(path):
        hint = "Choose another name. Titles, formulas and other sheets are not written, and would be lost."
        raise InputError(f"{path} is the table that was read, so it is not replaced.", hint=hint)
    names = chain(["new_weight"], (f"new_weight_{number}" for number in count(2)))
    headers = [*sheet.headers, next(name for name in names if sheet.find(name) is None)]
    with replacing(path) as draft:
        if suffix in _LABELLED:
            from ifthen.formats.tables import labelled

            labelled.write(draft, sheet, _arrow_columns(sheet), headers[-1], weights)
            return
        with draft.open("wb") as file, gzip.GzipFile("", "wb", 3, file) if zipped else file as opened:
            stream: Any = opened
            if suffix in DELIMITED:
                _write_delimited(stream, sheet, headers, weights, suffix)
            elif suffix in PARQUET:
                _write_parquet(stream, sheet, headers, weights)
            else:
                stream.write(_workbook(sheet, headers, weights, draft.parent))


def _write_delimited(file: BinaryIO, sheet: Sheet, headers: list[str], weights: Array, suffix: str) -> None:
    dialect = sheet.dialect or Dialect()
    delimiter = "\t" if suffix != ".csv" else dialect.delimiter
    if suffix == ".csv" and sheet.path and table_suffix(sheet.path) != ".csv":
        delimiter = ","
    added = pa.Array.from_buffers(pa.float64(), len(weights), [None, pa.py_buffer(weights)])
    mark = sheet.decimal_mark or dialect.usual_decimal_mark
    columns = [_as_text(sheet, position) for position in range(len(sheet.headers))]
    separator, line_end, nothing = text_array([delimiter, dialect.line_end, ""])
    encoder = codecs.getincrementalencoder(dialect.encoding)()
    file.write(encoder.encode(delimiter.join(_fields(text_array(headers), delimiter).to_pylist())))
    file.write(encoder.encode(dialect.line_end))
    for start in range(0, len(sheet), _CHUNK):
        fields = [_fields(column[start : start + _CHUNK], delimiter) for column in columns]
        last = _number_fields(added[start : start + _CHUNK], mark, delimiter)
        last = pc.binary_join_element_wise(last, nothing, line_end)
        lines = _characters(pc.binary_join_element_wise(*fields, last, separator))
        file.write(lines if dialect.encoding == "utf-8" else encoder.encode(lines.decode()))


def _number_fields(numbers: Arrow, mark: str, delimiter: str) -> Arrow:
    texts = numbers.cast(pa.string())
    return texts if mark == "." else _fields(pc.replace_substring(texts, ".", mark), delimiter)


def _characters(texts: Arrow) -> bytes:
    """All the texts end to end, in UTF-8, which is how Arrow holds them."""
    _, offsets, data = texts.buffers()
    first, last = np.frombuffer(offsets, np.int32)[[texts.offset, texts.offset + len(texts)]]
    return bytes(memoryview(data)[first:last]) if data else b""


def _own(sheet: Sheet, position: int) -> Arrow | list[Any]:
    """A column with its own types. Codes become their labels if every one of them has a label."""
    column = (sheet.original or sheet.stored)(position)
    if labels := sheet.value_labels.get(position):
        values = sheet.values(sheet.name_at(position))
        if isinstance(values, Labels) and all(code in labels for code in values.numbers):
            return pa.array([text or None for text in values.texts], pa.string()).take(values.codes)
    return column


def _as_text(sheet: Sheet, position: int) -> Arrow:
    column = _own(sheet, position)
    if not isinstance(column, list):
        if column.type == pa.string() and not column.null_count:
            return column
        with suppress(pa.ArrowException):  # lists, records and bytes
            if not pa.types.is_duration(column.type):  # whose unit the cast would drop
                return column.cast(pa.large_string()).fill_null("")
        column = column.to_pylist()
    return pa.array(list(map(cell_text, column)), pa.large_string())


def _fields(texts: Arrow, delimiter: str) -> Arrow:
    """Texts as CSV fields: never formulas, and quoted only where they must be."""
    texts, matches = texts.cast(pa.string()), pc.match_substring_regex
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    characters = _characters(texts)  # one search of them all is far quicker than one in each text
    apostrophe, quote, nothing = text_array(["'", '"', ""])
    if any(sign in characters for sign in b"-+=@") and pc.any(formula := matches(texts, FORMULA)).as_py():
        formula = pc.and_not(formula, matches(texts, HARMLESS))
        texts = pc.if_else(formula, pc.binary_join_element_wise(apostrophe, texts, nothing), texts)
    if any(sign in characters for sign in f'"\r\n{delimiter}'.encode()):
        special = matches(texts, f'["\r\n{delimiter}]')
        quoted = pc.binary_join_element_wise(quote, pc.replace_substring(texts, '"', '""'), quote, nothing)
        texts = pc.if_else(special, quoted, texts)
    return texts


def _typed(sheet: Sheet) -> Iterator[Arrow | list[Any]]:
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


def _arrow_columns(sheet: Sheet) -> Iterator[Arrow]:
    """The typed columns, each of one type."""
    for position, column in enumerate(_typed(sheet)):
        if isinstance(column, list):
            cells = [None if cell == "" else cell for cell in column]
            alike = len(set(map(type, cells)) - {type(None)}) == 1
            column = pa.array(cells) if alike else _as_text(sheet, position)
        yield column


def _write_parquet(file: BinaryIO, sheet: Sheet, headers: list[str], weights: Array) -> None:
    import pyarrow.parquet

    try:
        pyarrow.parquet.write_table(pa.table([*_arrow_columns(sheet), weights], names=headers), file)
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"Parquet cannot hold one of the columns: {error}", hint="Save as .csv.") from None


def _workbook(sheet: Sheet, headers: list[str], weights: Array, scratch: Path) -> bytes:
    """The bytes of an .xlsx file. Its parts pass through the folder `scratch`."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    limits.require(len(sheet), _EXCEL_ROWS, "rows for Excel", _NOT_EXCEL)
    limits.require(len(headers), _EXCEL_COLUMNS, "columns for Excel", _NOT_EXCEL)
    columns = [column if isinstance(column, list) else column.to_pylist() for column in _typed(sheet)]
    archive = _Archive()
    book = Workbook(archive, {"constant_memory": True, "tmpdir": str(scratch), "use_zip64": True})
    page = book.add_worksheet()
    styles = {kind: book.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()}
    try:
        for row, cells in enumerate(chain([headers], zip(*columns, weights.tolist(), strict=True))):
            for position, cell in enumerate(cells):
                _write_cell(page, row, position, cell, styles)
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError, which is then reported as for any other file
    finally:
        with suppress(OSError):
            page.row_data_fh.close()
    return archive.getvalue()


class _Archive(io.BytesIO):
    """Stays open, since after a failure XlsxWriter's zip file still writes to it when it is collected."""

    def close(self) -> None:
        pass


def _write_cell(page: Any, row: int, position: int, cell: Any, styles: dict[Any, Any]) -> None:
    if isinstance(cell, bool):
        page.write_boolean(row, position, cell)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (isinstance(cell, int) and abs(cell) < 10**15):
        page.write_number(row, position, cell)
    elif _is_excel_time(cell):
        page.write_datetime(
            row, position, cell, next(styles[kind] for kind in styles if isinstance(cell, kind))
        )
    elif text := cell_text(cell):  # a string cell is never a formula or a link
        limits.require(len(text), _EXCEL_CHARACTERS, "characters in a cell for Excel", _NOT_EXCEL)
        page.write_string(row, position, text)


def _is_excel_time(cell: Any) -> bool:
    """Whether it is a date or time that Excel can hold. Any other is written as text."""
    if getattr(cell, "tzinfo", None):
        return False
    if isinstance(cell, datetime.date):
        return (cell.year, cell.month, cell.day) >= _EXCEL_FIRST_DAY
    return isinstance(cell, datetime.time)
