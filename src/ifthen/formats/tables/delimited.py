"""CSV and TSV files."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice, takewhile
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ifthen.arithmetic import Array
from ifthen.errors import InputError, LimitError
from ifthen.formats.files import SAVE_AS_UTF8, encoding_of
from ifthen.formats.tables import layout
from ifthen.formats.tables.sheet import Arrow, Dialect, Page, Sheet, text_array

_DELIMITERS = [",", ";", "\t", "|"]
_CODE_PAGES = {"cp1252": "Windows-1252", "gb18030": "GBK"}
_SNIFFED = 2**15  # characters
_MOST_REPEATS = 1000  # that a pattern of RE2 can count
_BLOCK = 2**22  # bytes, and so the longest row
_EXCESSES = {"straddl": "a row of more than 4 MiB", "field limit": "a cell of more than 131,072 characters"}


def read(data: bytes, path: Path, keep_blank_rows: bool) -> Sheet:
    title = str(path)
    with _explained(title):
        dialect = _dialect(data, path)
        if dialect.delimiter == "\t" and b'"' in data:
            # Most programs write tabs without quoting, so a line is a row if all lines fit the header.
            with suppress(InputError):
                return _sheet(data, dialect, path, keep_blank_rows, quoting=False)
        return _sheet(data, dialect, path, keep_blank_rows, quoting=True)


def page(data: bytes, path: Path) -> Page:
    """Every cell, in rows that may differ in length."""
    with _explained(str(path)):
        dialect = _dialect(data, path)
        lines = chain(_lines(data, dialect.encoding), ["\n"])
        *rows, last = csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=True)
    if last:  # the empty line that was added has become part of a cell
        raise InputError(f"A quotation mark in row {len(rows) + 1} of {path} is never closed.")
    return Page(str(path), rows, dialect=dialect)


@contextmanager
def _explained(title: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{title} is not text in UTF-8, UTF-16, Windows-1252 or GBK.", hint=SAVE_AS_UTF8
        ) from None
    except (csv.Error, pa.ArrowInvalid) as error:
        hint = "Look for a quotation mark that is never closed."
        for words, excess in _EXCESSES.items():
            if words in str(error):
                raise LimitError(f"{title} has {excess}.", hint=hint) from None
        raise InputError(f"Cannot read {title} as a table: {error}", hint=hint) from None


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding, newline="")


def _dialect(data: bytes, path: Path) -> Dialect:
    encoding = encoding_of(data, path)
    lines = list(islice(_lines(data, encoding), layout.TOP_ROWS))
    return Dialect(_delimiter(lines, path), encoding, "\r\n" if lines and "\r" in lines[0] else "\n")


def _sheet(data: bytes, dialect: Dialect, path: Path, keep_blank_rows: bool, quoting: bool) -> Sheet:
    """Without `quoting`, quotation marks count only in pairs around a whole cell."""
    title, has_quotes = str(path), b'"' in data
    reader = csv.reader(
        _lines(data, dialect.encoding),
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
    )
    top = list(islice(reader, layout.TOP_ROWS))
    if not quoting:
        top = [_unquoted(text_array(row)).to_pylist() for row in top]
    header, start = layout.header_rows(top, title)
    headers = _headers(top[header], top[start:])
    table, numbers = _records(data, dialect, quoting, len(headers), (header + 1, start), title)
    if not quoting:
        table = pa.table(list(map(_unquoted, table.columns)), names=table.column_names)
    if keep_blank_rows:
        end = max(len(table) - _closing_empty_lines(data, dialect), 0)
        table, numbers = table.slice(0, end), numbers[:end]
    else:
        table, numbers = _without_blank_rows(table, numbers)
    table, numbers = _without_repeated_header(table, numbers, headers)
    notes = layout.skipped_rows(header, start, title) + _guess_notes(data, dialect.encoding, title)
    sheet = Sheet(title, headers, partial(getitem, table), numbers, path, dialect, notes=notes)
    last = [column[-1].as_py() for column in table.columns]
    if last[-1].endswith(("\n", "\r")) and b'"' not in data[-8:]:
        raise InputError(f"A quotation mark in {sheet.place(len(sheet) - 1)} is never closed.")
    if quoting and has_quotes:
        _refuse_swallowed_rows(sheet, table, dialect.delimiter)
    return layout.refuse_footer(sheet, last)


def _guess_notes(data: bytes, encoding: str, title: str) -> list[str]:
    """A code page can only be guessed, so show a word by which to judge the guess."""
    if encoding not in _CODE_PAGES:
        return []
    line = next((line for line in _lines(data, encoding) if not line.isascii()), "")
    words = [word for word in re.split(r'[\s,;|"]', line, flags=re.ASCII) if not word.isascii()]
    guess = f"{title} was read as {_CODE_PAGES[encoding]}, which gives the text"
    return [f"{guess} {word[:40]}. If that is wrong, save the file again as UTF-8." for word in words[:1]]


def _closing_empty_lines(data: bytes, dialect: Dialect) -> int:
    last = deque(_lines(data, dialect.encoding), maxlen=layout.TOP_ROWS)
    return len(list(takewhile(lambda line: not line.strip("\r\n"), reversed(last))))


def _unquoted(texts: Arrow) -> Arrow:
    inside = pc.replace_substring(pc.utf8_slice_codeunits(texts, 1, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(texts, '^"([^"]|"")*"$'), inside, texts)


def _refuse_swallowed_rows(sheet: Sheet, table: Arrow, delimiter: str) -> None:
    """Two stray quotation marks in one column make one cell of all the rows between them."""
    width, end = table.num_columns, r"(?:\r\n?|\n)"
    # Prose and addresses have a space after each comma, and fields do not.
    field = (
        r"\t[^\t\r\n]*"
        if delimiter == "\t"
        else f"[{delimiter}](?:[^{delimiter} \\r\\n][^{delimiter}\\r\\n]*)?"
    )
    first = f"[^{delimiter}\\r\\n]*"
    for position, column in enumerate(table.columns if 1 < width <= _MOST_REPEATS else ()):
        before, whole, after = (
            f"{first}(?:{field}){{{n}}}" for n in (width - 1 - position, width - 1, position)
        )
        broken = pc.or_(pc.match_substring(column, "\n"), pc.match_substring(column, "\r"))
        if not pc.any(broken).as_py():
            continue
        found = pc.indices_nonzero(
            pc.match_substring_regex(column, f"^{before}{end}+(?:{whole}{end}+)*{after}$")
        )
        if len(found):
            raise InputError(
                f"A cell in {sheet.place(found[0].as_py())} starts with a quotation mark that is closed only in "
                "a later row, so that it holds the rows between.",
                hint='Delete the two marks, or write each as "" inside a quoted cell.',
            )


def _delimiter(lines: list[str], path: Path) -> str:
    """Loading the detector takes longer than a small job, so it is asked only where there is doubt."""
    even = [own for own in _DELIMITERS if lines and own in lines[0] and _splits_evenly(lines, own)]
    if len(even) == 1 or not lines:
        return even[0] if even else ","
    import clevercsv

    try:
        found = clevercsv.Detector().detect("".join(lines)[:_SNIFFED], delimiters=_DELIMITERS)
    except clevercsv.Error as error:
        raise InputError(f"Cannot read {path} as a table: {error}.", hint=SAVE_AS_UTF8) from None
    return (found and found.delimiter) or ","


def _splits_evenly(lines: list[str], delimiter: str) -> bool:
    widths = {len(row) for row in csv.reader(lines, delimiter=delimiter) if row}
    return len(widths) == 1 and widths != {1} and not any("\0" in line for line in lines)


def _headers(header: list[str], below: list[list[str]]) -> list[str]:
    """The header, made as long as the rows if they differ only by a separator at the end."""
    first = next((row for row in below if "".join(row).strip()), header)
    if "".join(header[len(first) :] + first[len(header) :]).strip():
        return header
    return (header + [""] * len(first))[: len(first)]


def _records(
    data: bytes, dialect: Dialect, quoting: bool, width: int, header: tuple[int, int], title: str
) -> tuple[Arrow, Array]:
    """The rows below the `header`, which is a first and a last row, as text; and their numbers in the file."""
    names_row, skip = header
    skipped, ragged = [], []

    def misfit(row: Any) -> str:
        if row.number <= skip or not row.text.replace(dialect.delimiter, "").strip():
            skipped.append(row.number)
            return "skip"
        ragged.append(row)
        return "error"

    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            # Only a single thread knows the rows' numbers.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=_BLOCK, column_names=names, encoding=dialect.encoding
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char='"' if quoting else False,
                newlines_in_values=quoting and b'"' in data,
                ignore_empty_lines=False,
                invalid_row_handler=misfit,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        if width == 1 and row.number > layout.TOP_ROWS:
            remedy = f"If that is the header, delete the titles: it must be within {layout.TOP_ROWS} rows."
        else:
            remedy = "Delete notes below the table."
        raise InputError(
            f"Row {row.number} of {title} has {row.actual_columns} field{'s' * (row.actual_columns != 1)}, "
            f"but the header, in row {names_row}, has {width}: {row.text[:80]!r}",
            hint=f"{remedy} Quote text that holds {dialect.delimiter!r}.",
        ) from None
    numbers = np.delete(np.arange(1, len(table) + len(skipped) + 1), np.array(skipped, dtype=int) - 1)
    start = int(numbers.searchsorted(skip, side="right"))
    return table.slice(start), numbers[start:]


def _without_blank_rows(table: Arrow, numbers: Array) -> tuple[Arrow, Array]:
    filled = None
    for column in table.columns if len(table) else ():
        here = pc.and_not(pc.binary_length(column).cast(pa.bool_()), pc.utf8_is_space(column))
        filled = here if filled is None else pc.or_(filled, here)
        if pc.all(filled).as_py():
            return table, numbers
    return (table, numbers) if filled is None else _filtered(table, numbers, filled)


def _without_repeated_header(table: Arrow, numbers: Array, headers: list[str]) -> tuple[Arrow, Array]:
    """Files that were joined end to end have the header again between them."""
    if sum(map(bool, headers)) < 2 or not len(table):
        return table, numbers
    repeats = None
    for column, name in zip(table.columns, headers, strict=True):
        here = pc.equal(column, text_array([name])[0])
        repeats = here if repeats is None else pc.and_(repeats, here)
        if not pc.any(repeats).as_py():
            return table, numbers
    return _filtered(table, numbers, pc.invert(repeats))


def _filtered(table: Arrow, numbers: Array, kept: Arrow) -> tuple[Arrow, Array]:
    return table.filter(kept), numbers[np.from_dlpack(kept.cast(pa.uint8()).combine_chunks()) > 0]
