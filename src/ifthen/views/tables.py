"""The reports on the entries that changed in a network's tables, and on a table of cases."""

import math
from collections.abc import Iterator, Sequence

from ifthen.formats.tables.sheet import Sheet
from ifthen.language.tokens import quoted
from ifthen.studies.cases import Scores
from ifthen.studies.changes import Arc, Changes
from ifthen.studies.remarks import some_of
from ifthen.views.report import Lines, ReportBlock, ReportTable
from ifthen.views.updates import value
from ifthen.views.wording import column_number, signed

_ROWS = 20


def changes(found: Changes) -> Iterator[ReportBlock]:
    if not len(found):
        yield "No table entry changed."
        return
    columns = found.columns(_ROWS)
    rows = [
        [
            f"{quoted(name)} = {quoted(state)}" + f" | {given}" * bool(given),
            column_number(old),
            column_number(new),
            signed(new - old),
        ]
        for name, state, given, old, new in zip(
            *(columns[key] for key in ("variable", "state", "given", "before", "after")), strict=True
        )
    ]
    yield ReportTable(
        ["Largest changes" if len(found) > _ROWS else "Changed entry", "Before", "After", "Change"], rows
    )
    tables = list(map(quoted, found.tables))
    yield Lines(
        [
            f"{len(found):,} entries changed, in the table{'s' * (len(tables) > 1)} of {some_of(tables)}.",
            _arcs(found.added, "added") or "No arc was added.",
            _arcs(found.removed, "removed"),
        ]
    )


def _arcs(arcs: Sequence[Arc], verb: str) -> str:
    texts = [f"{quoted(parent)} -> {quoted(child)}" for parent, child in arcs]
    return f"Arcs {verb}: {some_of(texts)}." if arcs else ""


def cases(sheet: Sheet, scores: Scores) -> Iterator[ReportBlock]:
    """The first cases, each under its row's number in the file."""
    cells = [
        [
            cell if isinstance(cell, str) else value(None if math.isnan(cell) else cell)
            for cell in column[:_ROWS].tolist()
        ]
        for column in scores.columns.values()
    ]
    numbers = map(str, sheet.row_numbers[:_ROWS])
    yield ReportTable(["Row", *scores.columns], list(zip(numbers, *cells, strict=True)))
    if len(sheet) > _ROWS:
        yield f"These are the first {_ROWS} of {len(sheet):,} cases. For all of them, use --save FILE."
