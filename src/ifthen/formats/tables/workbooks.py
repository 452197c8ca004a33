"""Excel and OpenDocument workbooks."""

import io
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ifthen.arithmetic import Array
from ifthen.errors import InputError, LimitError, suggest
from ifthen.formats.files import encoding_of, require_size
from ifthen.formats.tables import TABLE_BYTES, layout
from ifthen.formats.tables.sheet import Arrow, Page, Sheet, cell_text
from ifthen.language.tokens import quoted
from ifthen.priors.rows_columns import name_key

_NAME_THE_SHEET = 'Name the one to read: `sheet "NAME"` after the file in a model, --sheet, or sheet=.'
_SIGNATURES = (b"PK", b"\xd0\xcf")  # of a zip archive, and of the older compound file
_PROSE = 40  # characters, beyond which a cell is more likely a remark than a value


def pages(data: bytes, path: Path, name: str | None, limit: int) -> list[Page]:
    """The sheet of that name, or else the visible sheets that are not empty. `limit` is on the unpacked bytes."""
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):  # another kind, or damaged
        require_size(
            path, sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()), limit
        )
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
        if name is None:
            chosen = [about.name for about in sheets if about.visible == SheetVisibleEnum.Visible]
        elif not (chosen := [about.name for about in sheets if name_key(about.name) == name_key(str(name))]):
            hint = suggest(str(name), (quoted(about.name) for about in sheets), "sheets")
            raise InputError(f"There is no sheet {quoted(str(name))} in {path}.", hint=hint)
        found = [book.get_sheet_by_name(own, load_merged_cells=False) for own in chosen]
        grids = {page.name: page.to_python(skip_empty_area=False) for page in found if page.height}
    except CalamineError as error:
        if "Cell limit" in str(error):
            hint = "Look for a stray cell far from the table (Ctrl+End finds it), or save the table as .csv."
            raise LimitError(f"A sheet of {path} spans more than 10^8 cells.", hint=hint) from None
        hint = ""
        if data and not data.startswith(_SIGNATURES):
            encoding_of(data, path)  # which refuses any other binary file by its kind
            hint = "It is text. If it is delimited, give it the ending .csv."
        raise InputError(f"Cannot read {path} as a workbook: {error}", hint=hint) from None
    if not grids:
        raise InputError(f"There is no table in {path}: {'that sheet' if name else 'it'} is empty.")
    return [
        Page(f"{path}, sheet {quoted(own)}" if len(sheets) > 1 else str(path), rows, name=own)
        for own, rows in grids.items()
    ]


def read(data: bytes, path: Path, name: str | None, keep_blank_rows: bool) -> Sheet:
    """Unless named, the sheet with the most values, since the others tend to be covers, notes and codebooks."""
    title, found = str(path), pages(data, path, name, TABLE_BYTES)
    page, *others = sorted(found, key=_values, reverse=True) if len(found) > 1 else found
    top = _top(page)
    header, start = layout.header_rows(top, title)
    names = {cell.strip().casefold() for cell in top[header]} - {""}
    for other in others:
        if any(
            2 * len(names & {cell.strip().casefold() for cell in row}) > len(names) for row in _top(other)
        ):
            raise InputError(
                f"The sheets {page.name!r} and {other.name!r} of {title} have the same columns.",
                hint=_NAME_THE_SHEET,
            )
    grid = enumerate(page.rows[start:], start + 1)
    filled = {
        number: row
        for number, row in grid
        if any(str(cell).strip() for cell in row) and (len(names) < 2 or row != page.rows[header])
    }
    if keep_blank_rows and filled:
        filled = dict(enumerate(page.rows[start : max(filled)], start + 1))
    rows = list(filled.values())
    notes = layout.skipped_rows(header, start, title)
    if others:
        notes.append(f"{title} has {len(found)} sheets, and the largest, {page.name!r}, was read.")
    sheet = Sheet(
        title, top[header], partial(_stored, rows), list(filled), path, None, partial(_cells, rows), notes
    )
    return layout.refuse_footer(sheet, list(map(cell_text, rows[-1])))


def _values(page: Page) -> int:
    return sum(not isinstance(cell, str) or 0 < len(cell) <= _PROSE for row in page.rows for cell in row)


def _top(page: Page) -> list[list[str]]:
    return [list(map(cell_text, row)) for row in page.rows[: layout.TOP_ROWS]]


def _cells(rows: list[Any], position: int) -> list[Any]:
    return [row[position] for row in rows]


def _stored(rows: list[Any], position: int) -> Array | Arrow:
    cells = _cells(rows, position)
    if all(type(cell) in (int, float) or cell == "" for cell in cells):
        return np.array([np.nan if cell == "" else cell for cell in cells], dtype=float)
    return pa.chunked_array([list(map(cell_text, cells))], pa.string())
