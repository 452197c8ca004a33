"""Saving a table with one more column, its rows in their order and its other columns as they were."""

import codecs
import datetime
import gzip
import io
import math
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.errors import InputError
from ifthen.formats.files import FilePath, plain_suffix, replacing
from ifthen.formats.tables import DELIMITED, PARQUET
from ifthen.formats.tables.columns import arrow_columns, arrow_table, text_column, typed_columns
from ifthen.formats.tables.sheet import Arrow, Dialect, Sheet, cell_text, text_array
from ifthen.formats.tables.writing import FORMULA, HARMLESS
from ifthen.priors.rows import Rows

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


def save_weights(rows: Rows, path: FilePath, total: float | str = 1) -> list[str]:
    """Write the table and a last column, new_weight, that sums to `total`. A note says if that name is taken."""
    sheet = rows.variables.source
    assert isinstance(sheet, Sheet)
    added = sheet.renamed({"new_weight": rows.weights(total)})
    save_table(sheet, added, path)
    return [
        f"The table already has a column new_weight, so the new weights are in {name}."
        for name in added
        if name != "new_weight"
    ]


def save_table(sheet: Sheet, added: Mapping[str, Array], path: FilePath) -> None:
    """Write the table and more columns, of floats (NaN for a blank) or text, in the format of the suffix."""
    suffix = plain_suffix(path)
    zipped = str(path).lower().endswith(".gz")
    if suffix not in (*DELIMITED, *PARQUET, ".xlsx", *(() if zipped else _LABELLED)):
        raise InputError(
            f"Cannot write {path} as a table.",
            hint="The name must end in .csv, .tsv, .xlsx, .parquet, .sav or .dta.",
        )
    if sheet.path and sheet.path.exists() and Path(path).exists() and sheet.path.samefile(path):
        hint = "Choose another name. Titles, formulas and other sheets are not written, and would be lost."
        raise InputError(f"{path} is the table that was read, so it is not replaced.", hint=hint)
    added = sheet.renamed(added)
    with replacing(path) as draft:
        if suffix in _LABELLED:
            from ifthen.formats.tables import labelled

            labelled.write(draft, Path(path), sheet, arrow_columns(sheet), added)
            return
        with draft.open("wb") as file, gzip.GzipFile("", "wb", 3, file) if zipped else file as opened:
            stream: Any = opened
            if suffix in DELIMITED:
                _write_delimited(stream, sheet, added, suffix)
            elif suffix in PARQUET:
                _write_parquet(stream, sheet, added)
            else:
                with TemporaryDirectory() as scratch:
                    stream.write(_workbook(sheet, added, scratch))


def _write_delimited(file: BinaryIO, sheet: Sheet, added: Mapping[str, Array], suffix: str) -> None:
    dialect = sheet.dialect or Dialect()
    delimiter = "\t" if suffix != ".csv" else dialect.delimiter
    if suffix == ".csv" and sheet.path and plain_suffix(sheet.path) != ".csv":
        delimiter = ","
    headers = [*sheet.headers, *added]
    mark = sheet.decimal_mark or dialect.usual_decimal_mark
    columns = [text_column(sheet, position) for position in range(len(sheet.headers))]
    endings = [""] * (len(added) - 1) + [dialect.line_end]
    more = [
        _added_fields(own, mark, delimiter, end) for own, end in zip(added.values(), endings, strict=True)
    ]
    separator = text_array([delimiter])[0]
    encoder = codecs.getincrementalencoder(dialect.encoding)()
    file.write(encoder.encode(delimiter.join(_fields(text_array(headers), delimiter).to_pylist())))
    file.write(encoder.encode(dialect.line_end))
    for start in range(0, len(sheet), _CHUNK):
        fields = [_fields(column[start : start + _CHUNK], delimiter) for column in columns]
        fields += [column[start : start + _CHUNK].cast(pa.string()) for column in more]
        lines = _characters(pc.binary_join_element_wise(*fields, separator))
        file.write(lines if dialect.encoding == "utf-8" else encoder.encode(lines.decode()))


def _added_fields(values: Array, mark: str, delimiter: str, ending: str) -> Arrow:
    """Each value as a field, followed by `ending`. Weights repeat, so each different one is spelled once."""
    coded = None
    if values.dtype.kind == "f":
        buffer = pa.py_buffer(np.ascontiguousarray(values, dtype=float))
        numbers = pa.Array.from_buffers(pa.float64(), len(values), [None, buffer])
        if 2 * len(numbers[:_CHUNK].unique()) < min(len(numbers), _CHUNK):
            numbers = (coded := numbers.dictionary_encode()).dictionary
        texts = numbers.cast(pa.large_string())
        if np.isnan(values).any():
            texts = pc.replace_substring(texts, "nan", "")
        if mark != ".":
            texts = _fields(pc.replace_substring(texts, ".", mark), delimiter)
    else:
        texts = _fields(text_array(list(map(cell_text, values.tolist()))), delimiter)
    if ending:
        texts = pc.binary_join_element_wise(texts, *text_array(["", ending]).cast(texts.type))
    return texts if coded is None else pa.DictionaryArray.from_arrays(coded.indices, texts)


def _characters(texts: Arrow) -> bytes:
    """All the texts end to end, in UTF-8, which is how Arrow holds them."""
    _, offsets, data = texts.buffers()
    first, last = np.frombuffer(offsets, np.int32)[[texts.offset, texts.offset + len(texts)]]
    return bytes(memoryview(data)[first:last]) if data else b""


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


def _write_parquet(file: BinaryIO, sheet: Sheet, added: Mapping[str, Array]) -> None:
    import pyarrow.parquet

    try:
        pyarrow.parquet.write_table(arrow_table(sheet, added), file)
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"Parquet cannot hold one of the columns: {error}", hint="Save as .csv.") from None


def _workbook(sheet: Sheet, added: Mapping[str, Array], scratch: str) -> bytes:
    """The bytes of an .xlsx file. Its parts pass through the folder `scratch`."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    limits.require(len(sheet), _EXCEL_ROWS, "rows for Excel", _NOT_EXCEL)
    limits.require(len(headers := [*sheet.headers, *added]), _EXCEL_COLUMNS, "columns for Excel", _NOT_EXCEL)
    columns = [column if isinstance(column, list) else column.to_pylist() for column in typed_columns(sheet)]
    archive = _Archive()
    book = Workbook(archive, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
    page = book.add_worksheet()
    styles = {kind: book.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()}
    try:
        for row, cells in enumerate(
            chain([headers], zip(*columns, *(own.tolist() for own in added.values()), strict=True))
        ):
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
