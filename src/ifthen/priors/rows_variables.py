"""A table's columns as variables, each read when it is first needed."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from ifthen.arithmetic import Array
from ifthen.errors import InputError
from ifthen.language.tokens import quoted
from ifthen.priors.rows_columns import (
    NO_ROWS,
    Column,
    ColumnSource,
    Labels,
    all_finite,
    blank_rows,
    classified,
    coded,
)
from ifthen.worlds.variables import Variable


class Variables(Mapping[str, Variable]):
    """The columns in the rows that are `kept`."""

    def __init__(self, source: ColumnSource, drop_blank: Iterable[str], keep_blank: Iterable[str]) -> None:
        self.source, self._keep_blank = source, set(map(source.column, keep_blank))
        self._read: dict[str, Column | InputError] = {}
        self._used: dict[str, Column] = {}
        self._coded: dict[str, Variable] = {}
        self._passed_over: dict[tuple[str, ...], Array] = {}
        self.gappy: list[str] = []  # the columns in use that have blanks
        self._dropping = list(dict.fromkeys(map(source.column, drop_blank)))
        if both := self._keep_blank.intersection(self._dropping):
            raise InputError(f"The blanks in {quoted(min(both))} cannot be both dropped and kept.")
        self.kept: Array | slice = slice(None)
        self.size = len(source)
        dropping = {name: self._values(name) for name in self._dropping}
        self._kept_words = [
            f"In the column {quoted(name)}, NA is a category among words, so its rows were not dropped."
            for name, values in dropping.items()
            if isinstance(values, Labels) and "NA" in values.texts
        ]
        if dropped := [rows for values in dropping.values() if len(rows := blank_rows(values))]:
            self.kept = np.delete(np.arange(len(source)), np.concatenate(dropped))
            self.size = len(self.kept)
        if not self.size:
            raise InputError(f"No row of {source.title} is left once those with blanks are dropped.")

    def __iter__(self) -> Iterator[str]:
        return iter(self.source.names)

    def __len__(self) -> int:
        return len(self.source.names)

    def __contains__(self, name: object) -> bool:
        return name in self.source.names

    def __getitem__(self, name: str) -> Variable:
        if name not in self._read and name not in self:
            raise KeyError(name)
        column = self.read(name)
        return column.variable if isinstance(column, Column) else Variable(name, ())

    def read(self, name: str) -> Column | InputError:
        """The column, or its fault, which matters only if a model speaks of it."""
        if name not in self._read:
            try:
                self._read[name] = self._classified(name)
            except InputError as fault:
                self._read[name] = fault
        return self._read[name]

    def use(self, name: str) -> Column:
        """A column that a model speaks of."""
        if name not in self._used:
            column = self.read(name)
            if isinstance(column, InputError):
                raise InputError(column.message, hint=column.hint)
            if len(column.blanks) == self.size:
                raise InputError(f"The column {quoted(name)} is blank in every row of {self.source.title}.")
            self._used[name] = column
            if len(column.blanks):
                self.gappy.append(name)
        return self._used[name]

    def categories(self, name: str, used: bool = True) -> Variable:
        """A column's variable, with a state for each number if it holds many numeric codes."""
        column = self.use(name) if used else self.read(name)
        if isinstance(column, InputError):
            return self[name]
        if not column.variable.states and name not in self._coded:
            self._coded[name] = coded(column)
        return self._coded.get(name, column.variable)

    def numbers(self, name: str) -> Array:
        """A column as floats, with NaN for blanks."""
        return self.source.numbers(name, name in self._dropping)[self.kept]

    def place(self, index: int) -> str:
        return self.source.place(index if isinstance(self.kept, slice) else self.kept[index])

    def pass_over(self, names: tuple[str, ...], rows: Array) -> None:
        """Record the rows that a mean leaves out for their blanks in these columns."""
        self._passed_over[names] = self._passed_over.get(names, False) | rows

    def forked(self) -> Self:
        """The same columns, with notes of their own from now on."""
        twin = copy(self)
        twin._used, twin._passed_over, twin.gappy = (
            dict(self._used),
            dict(self._passed_over),
            list(self.gappy),
        )
        return twin

    @property
    def notes(self) -> list[str]:
        notes = [
            *self.source.notes,
            *self._kept_words,
            *(note for column in self._used.values() for note in column.notes),
        ]
        if dropped := len(self.source) - self.size:
            names = " or ".join(map(quoted, self._dropping))
            notes.append(f"Left out for a blank in {names}: {count_rows(dropped)} of {len(self.source):,}.")
        return notes + [
            f"A mean passes over {count_rows(int(np.count_nonzero(rows)))} with a blank in "
            f"{' or '.join(map(quoted, names))}. No row loses its weight by that."
            for names, rows in self._passed_over.items()
        ]

    def _values(self, name: str) -> Array | Labels:
        return self.source.values(name, name in self._dropping or name in self._keep_blank)

    def _classified(self, name: str) -> Column:
        values = self._values(name)
        if not isinstance(self.kept, slice):
            values = (
                replace(values, codes=values.codes[self.kept])
                if isinstance(values, Labels)
                else values[self.kept]
            )
        if isinstance(values, Labels):
            blanks = blank_rows(values)
        elif all_finite(values):
            blanks = NO_ROWS
        elif (infinite := np.isinf(values)).any():
            raise InputError(f"{quoted(name)} is infinite in {self.place(int(infinite.argmax()))}.")
        else:
            blanks = blank_rows(values)
        column = classified(name, values, blanks, name in self._keep_blank)
        return column if column.variable.states else replace(column, notes=tuple(self.source.notes_on(name)))


def count_rows(count: int) -> str:
    return f"{count:,} row" + "s" * (count != 1)
