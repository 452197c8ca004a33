"""Finding the table among what people put around it: titles, further header rows, totals and notes."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ifthen.arithmetic import Array
from ifthen.errors import InputError
from ifthen.formats.tables.numerals import is_missing, is_number
from ifthen.formats.tables.sheet import Sheet, tidy

TOP_ROWS = 60  # the header is among this many rows
TOTALS = {"total", "totals", "grand total", "sum", "subtotal", "summe", "gesamt", "totaal", "totale"}
_AVERAGES = {"mean", "average", "mittelwert", "durchschnitt"}
_NOTE = re.compile(r"(?:sources?|notes?|base|quelle|anmerkung(?:en)?) ?:|[*©#] ?\S+ \S", re.IGNORECASE)
_LEAST_SUMMED = 4  # with fewer rows, a case may well be the sum of the others
_SUM_ROUNDING = 1e-3
_QUALTRICS = '{"ImportId"'  # starts each cell of an export's third row
_SURVEY_MONKEY = {"Response", "Open-Ended Response"}  # under the questions, in an export's second row

Grid = Sequence[Sequence[str]]


def header_rows(top: Grid, title: str) -> tuple[int, int]:
    """The index of the row that names the columns, and of the first row that may be a case."""
    top = [list(map(tidy, row)) for row in top]
    header = _header_index(top, title)
    below = [index for index in range(header + 1, len(top)) if any(top[index])]
    for index in below[:2]:  # a row that has been given a number, such as a weight, is a case by now
        if any(cell.startswith(_QUALTRICS) for cell in top[index]) and not any(map(is_number, top[index])):
            return header, index + 1
    if below and _describes_columns(top[below[0]], top[header]):
        return header, below[0] + 1
    if below and _stands_apart(top[below[0]], [top[index] for index in below[1:]]):
        raise InputError(
            f"Row {below[0] + 1} of {title} looks like a second row of headings, not a case.",
            hint="Delete that row. If it is a case, move it down.",
        )
    return header, header + 1


def skipped_rows(header: int, start: int, title: str) -> list[str]:
    """A note on the rows of headings below the first."""
    rows = f"row {start}" if start == header + 2 else f"rows {header + 2} to {start}"
    return [f"Passed over as headings, not cases: {rows} of {title}."] if start > header + 1 else []


def _header_index(top: Grid, title: str) -> int:
    """The first row that is as full as any, unless an earlier one is the header with some names missing."""
    # R and pandas leave the first column unnamed, so that one does not count.
    fullness = [sum(map(bool, row[1:])) + any(row) for row in top]
    if not any(fullness):
        raise InputError(f"There is no table in {title}: it is empty, or its first {TOP_ROWS} rows are.")
    index = full = fullness.index(max(fullness))
    row, below = top[full], [other for other in top[full + 1 :] if other != top[full]]
    has_number = any(map(is_number, row))
    if full and (has_number or not _words_above_numbers(row, below)):
        is_case = has_number or _recurs(row, below)
        width = max(position for position, cell in enumerate(row, 1) if cell)
        for earlier in range(full):
            cells = top[earlier]
            if not any(cells) or any(cell.endswith(":") for cell in cells):
                continue
            adjoins = all(fullness[earlier:full]) and len(cells) >= width
            if 2 * fullness[earlier] > fullness[full]:
                is_header = is_case or adjoins
            else:
                is_header = is_case and adjoins and (fullness[earlier] > 1 or _recurs(row, below))
            # Of several such rows, the fullest: the others are titles.
            if is_header and (index == full or _outranks(cells, top[index], below)):
                index = earlier
    if all(is_number(cell) for cell in top[index] if cell):
        hint = "Add a row of names above it."
        raise InputError(
            f"Row {index + 1} of {title} should name the columns, but holds only numbers.", hint=hint
        )
    return index


def _outranks(later: Sequence[str], earlier: Sequence[str], below: Grid) -> bool:
    fuller = sum(map(bool, later)) > sum(map(bool, earlier))
    return fuller and not _recurs(later, below) and not (any(map(is_number, later)) and all(earlier[:2]))


def _column(rows: Grid, position: int) -> list[str]:
    return [row[position] for row in rows if position < len(row) and not is_missing(row[position])]


def _recurs(row: Sequence[str], below: Grid) -> bool:
    """Whether some cell is found again in its column, as a case's are and a name is not."""
    return any(cell in _column(below, position) for position, cell in enumerate(row))


def _words_above_numbers(row: Sequence[str], below: Grid) -> int:
    """In how many columns the row has a word, and only numbers follow."""
    worded = (position for position, cell in enumerate(row) if not (is_missing(cell) or is_number(cell)))
    return sum(bool(cells := _column(below, position)) and all(map(is_number, cells)) for position in worded)


def _describes_columns(row: Sequence[str], header: Sequence[str]) -> bool:
    """Whether a survey program wrote the row under the names, as "Start Date" under "StartDate"."""
    if is_number(row[-1]):
        return False
    if header[0] == "Respondent ID" and not row[0] and _SURVEY_MONKEY.intersection(row):
        return True
    letters = ([re.sub(r"\W", "", cell).casefold() for cell in cells] for cells in (row, header))
    return sum(len(own) > 3 and own == name for own, name in zip(*letters, strict=False)) > 2


def _stands_apart(row: Sequence[str], below: Grid) -> bool:
    """Whether a first row is unlike all the cases, as one of units or questions is."""
    if len(below) < 3 or any(map(is_number, row)):
        return False
    return _words_above_numbers(row, below) > 1 and not _recurs(row, below)


def refuse_footer(sheet: Sheet, last: Sequence[str]) -> Sheet:
    """A last row of totals would pass for one more case, and a heavy one; a note would be given a weight."""
    cells = {position: tidy(cell) for position, cell in enumerate(last) if cell.strip()}
    position, label = next(iter(cells.items()), (0, ""))
    word, numeric = label.casefold().rstrip(":"), [p for p, cell in cells.items() if is_number(cell)]
    if word in TOTALS:
        is_summary = bool(numeric)
    elif sheet.name_at(len(last) - 1).startswith("new_weight"):  # we saved it, with every row as a case
        is_summary = False
    elif word in _AVERAGES:
        is_summary = any(_summarises(sheet, p, np.mean) for p in numeric)
    else:
        is_summary = position > 0 and all(p in numeric and _summarises(sheet, p, np.sum) for p in cells)
    if is_summary:
        kind = "a row of totals"
    elif len(cells) == 1 < len(last) and _NOTE.match(label):
        kind = "a note"
    else:
        return sheet
    if not is_number(label) and last[position] in _cells_above(sheet, position):
        return sheet
    raise InputError(
        f"{label[:80]!r} in {sheet.place(len(sheet) - 1)} looks like {kind}, not a case.",
        hint="Delete that row. If it is a case, move it up.",
    )


def _cells_above(sheet: Sheet, position: int) -> list[Any]:
    stored = sheet.stored(position)[:-1]
    return list(stored.tolist() if isinstance(stored, np.ndarray) else stored.unique().to_pylist())


def _summarises(sheet: Sheet, position: int, summary: Callable[[Array], Any]) -> bool:
    """Whether a column's last number is this summary of the others: several, which differ, and none negative."""
    try:
        numbers = sheet.numbers(sheet.name_at(position))
    except InputError:
        return False
    above = numbers[:-1][~np.isnan(numbers[:-1])]
    if np.count_nonzero(above) < _LEAST_SUMMED or not 0 <= above.min() < above.max():
        return False
    return bool(np.isclose(summary(above), numbers[-1], rtol=_SUM_ROUNDING, atol=0))
