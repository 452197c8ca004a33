"""Changing a network file's tables and arcs in its own text, so that all else stays as it was."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.priors.network import Network

Extent = tuple[int, int]  # offsets of a stretch of text: its start, and one past its end

ROUNDING = 1e-14  # an entry that moved by less than this share of itself has not been revised
_ENTRY = re.compile(r"[^\s,()]+")


@dataclass(frozen=True)
class Change:
    """A variable's new parents and table. `rows` marks the rows that differ, or is None if the parents do."""

    parents: tuple[str, ...]
    table: Array
    rows: Array | None


def changes(network: Network, old: Network) -> dict[str, Change]:
    """The tables that differ from those of `old`. Parents that it had come first, in its order."""
    found = {}
    for name, before in old.parents.items():
        parents, table = network.parents[name], network.tables[name]
        if parents == before and table is old.tables[name]:
            continue
        ordered = tuple(dict.fromkeys([*(parent for parent in before if parent in parents), *parents]))
        table = table.transpose(*map(parents.index, ordered), -1)
        if ordered != before:
            found[name] = Change(ordered, table, None)
        elif (rows := (np.abs(table - old.tables[name]) > ROUNDING * table).any(axis=-1).ravel()).any():
            found[name] = Change(ordered, table, rows)
    return found


class Edits:
    """Replacements in a text, which do not overlap. New text takes the line endings of the old.

    `notes` tell the user what else changed, and `losses` name what the new text no longer holds.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.notes: list[str] = []
        self.losses: list[str] = []
        self._edits: list[tuple[int, int, str]] = []
        self._newline = ending[0] if (ending := re.search(r"\r\n?|\n", text)) else "\n"

    def replace(self, start: int, end: int, new: str) -> None:
        self._edits.append((start, end, new.replace("\n", self._newline)))

    def delete(self, start: int, end: int) -> None:
        """Remove a stretch, and the line that it starts if nothing else is on it."""
        if (lead := self.separator(start)) != " " and self.text[end : end + 1] in "\r\n":
            start -= len(lead) + self.text.endswith("\r" + lead, 0, start)
        self.replace(start, end, "")

    def separator(self, at: int) -> str:
        """What to put between statements like the one here: a new line with its indent, or a space."""
        start = at
        while start and self.text[start - 1] in " \t":
            start -= 1
        return "\n" + self.text[start:at] if self.text[start - 1 : start] in "\r\n" else " "

    def entries(self, written: str, at: int, change: Change) -> bool:
        """Put the revised rows' numbers in the places of the old, if the table still has the same rows.

        `written` is the whole table's text without comments, and starts at the offset `at`.
        """
        if change.rows is None or len(old := list(_ENTRY.finditer(written))) != change.table.size:
            return False
        revised = np.flatnonzero(change.rows.repeat(change.table.shape[-1]))
        for index, number in zip(revised.tolist(), change.table.ravel()[revised].tolist(), strict=True):
            self._edits.append((at + old[index].start(), at + old[index].end(), repr(number)))
        return True

    def reorder(self, extents: Sequence[Extent], order: Iterable[int]) -> None:
        """Put these stretches, with their edits, in one another's places. No edit may follow."""
        edits = sorted(self._edits, key=lambda edit: edit[:2])
        texts, outside, done = [], [], 0
        for start, end in extents:
            first, last = bisect_left(edits, (start,)), bisect_left(edits, (end,))
            texts.append(self._applied(edits[first:last], start, end))
            outside += edits[done:first]
            done = last
        moved = [(*extent, texts[index]) for extent, index in zip(extents, order, strict=True)]
        self._edits = outside + edits[done:] + moved

    def result(self) -> str:
        return self._applied(sorted(self._edits, key=lambda edit: edit[:2]), 0, len(self.text))

    def _applied(self, edits: Iterable[tuple[int, int, str]], at: int, last: int) -> str:
        pieces: list[str] = []
        for start, end, new in edits:
            assert at <= start
            pieces += self.text[at:start], new
            at = end
        return "".join(pieces) + self.text[at:last]
