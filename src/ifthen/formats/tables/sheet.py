"""Sheet: a table as it was read, whatever it came from."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.errors import InputError, suggest
from ifthen.formats.tables import numerals
from ifthen.language.tokens import quoted
from ifthen.priors.rows_columns import FEW_NUMBERS, Labels, name_key, spelled

Arrow = Any  # a pyarrow ChunkedArray; the library has no type annotations
PAGE_CELLS = 2**23  # in a table that is taken cell by cell
_GLANCE = 1000  # rows that show how a table writes its numbers


@dataclass(frozen=True)
class Dialect:
    """How delimited text was written, so that it can be written alike."""

    delimiter: str = ","
    encoding: str = "utf-8"
    line_end: str = "\n"

    @property
    def usual_decimal_mark(self) -> str:
        """Semicolons separate fields where the comma is the decimal mark."""
        return "," if self.delimiter == ";" else "."


@dataclass(frozen=True, eq=False)
class Page:
    """A small table's cells, titles and totals included. A cell is text, or a number if its file has types."""

    title: str
    rows: Sequence[Sequence[Any]]
    first: int = 1  # the number of the first row, as the user's own program shows it
    name: str = ""  # of a workbook's sheet
    dialect: Dialect = Dialect()


@dataclass(eq=False)
class Sheet:
    """Columns go by `names`: the `headers` without stray spaces. `find` and `column` take other spellings."""

    title: str
    headers: Sequence[str]
    stored: Callable[[int], Any]  # a column by position: NumPy numbers or truths, or else Arrow
    row_numbers: Sequence[int] | Array  # as the user's own program shows them
    path: Path | None = None
    dialect: Dialect | None = None
    original: Callable[[int], Arrow | list[Any]] | None = None  # a column with its own types, for saving
    notes: Sequence[str] = ()
    value_labels: Mapping[int, Mapping[Any, str]] = field(default_factory=dict)  # by position, then by code
    origin: object = None  # what only a file of the same kind can hold, for saving as one
    names: Sequence[str] = field(init=False)

    def __post_init__(self) -> None:
        self._positions: dict[str, list[int]] = {}
        for position in range(len(self.headers)):
            if name := self.name_at(position):
                self._positions.setdefault(name, []).append(position)
        self.names = list(self._positions)
        if not (len(self) and self.names):
            raise InputError(f"There are no {'rows' if self.names else 'named columns'} in {self.title}.")

    def __len__(self) -> int:
        return len(self.row_numbers)

    def name_at(self, position: int) -> str:
        return " ".join(tidy(self.headers[position]).split())

    def find(self, name: str) -> str | None:
        """The column that this name means, whatever its letter case and stray spaces."""
        if not isinstance(name, str | int):
            raise InputError(f"Expected the name of a column, but got {type(name).__name__}.")
        if name in self._positions:
            return name
        alike = [own for own in self.names if name_key(own) == name_key(str(name))]
        if len(alike) > 1:
            raise InputError(f"{quoted(name)} could mean the column {' or '.join(map(quoted, alike))}.")
        return alike[0] if alike else None

    def column(self, name: str) -> str:
        """As `find`, but the column must exist."""
        if (found := self.find(name)) is None:
            hint = suggest(str(name), map(quoted, self.names), "columns")
            raise InputError(f"There is no column {quoted(str(name))} in {self.title}.", hint=hint)
        return found

    def renamed(self, added: Mapping[str, Array]) -> dict[str, Array]:
        """Columns to add, with _2, _3 and so on after a name that the table already has."""
        taken, columns = set(map(name_key, self.names)), {}
        for name, values in added.items():
            choices = chain([name], (f"{name}_{number}" for number in count(2)))
            columns[next(own for own in choices if name_key(own) not in taken and own not in columns)] = (
                values
            )
        return columns

    def place(self, index: int) -> str:
        """Where the user finds a row, as in "row 7 of data.csv"."""
        return f"row {self.row_numbers[index]} of {self.title}"

    def is_varied(self, name: str, most: int) -> bool:
        """Whether the first rows alone hold more than `most` different values, which is quick to see."""
        first = self.stored(self._positions[name][0])[: 2 * most]
        return (
            len(set(first.tolist() if isinstance(first, np.ndarray) else map(str, first.to_pylist()))) > most
        )

    def values(self, name: str, expects_blanks: bool = False) -> Array | Labels:
        """A column as truths, as numbers (NaN for a blank, and perhaps infinite), or else as text.

        Where the user `expects_blanks`, so are marks such as - and ? among numbers, and .a among words.
        """
        if self.value_labels and (labels := self._value_labels(name)):
            stored = self._stored(name)
            return _labelled(stored if isinstance(stored, np.ndarray) else self._labels(name, stored), labels)
        return self._numbers(name, False, expects_blanks)

    def numbers(self, name: str, expects_blanks: bool = False) -> Array:
        """A column as floats, with NaN for blanks. Anything else in it is an error that names the row."""
        values = self._numbers(name, True, expects_blanks)
        if isinstance(values, Labels):
            # Blame the texts that do not fit the commoner way of writing numbers.
            odd = min((_misfits(values, mark) for mark in ".,"), key=np.count_nonzero)
            text = values.texts[values.codes[index := int(odd.argmax())]]
            raise InputError(
                f"{quoted(name)} should be a number, but is {text[:80]!r} in {self.place(index)}."
            )
        if (infinite := np.isinf(values)).any():
            raise InputError(f"{quoted(name)} is infinite in {self.place(int(infinite.argmax()))}.")
        return values.astype(float, copy=False)

    def labels(self, name: str) -> Labels:
        """A column as text without stray spaces. Its `texts` may repeat."""
        if self._value_labels(name) and isinstance(labels := self.values(name), Labels):
            return labels
        stored = self._stored(name)
        if not isinstance(stored, np.ndarray):
            return self._labels(name, stored)
        distinct, codes = np.unique(stored, return_inverse=True)
        return Labels(list(map(cell_text, distinct.tolist())), codes)

    def notes_on(self, name: str) -> list[str]:
        """What to know of a column of measurements: the numbers in it that have a label."""
        labels = self._value_labels(name) if self.value_labels else {}
        stored = self._stored(name) if labels else None
        found = [f"{cell_text(code)} ({label})" for code, label in labels.items() if np.any(stored == code)]
        sentence = (
            f"The column {quoted(name)} counts {', '.join(found[:5])} as a number: it is no missing code."
        )
        return [sentence] if found else []

    def page(self) -> Page:
        """The header and every cell, with codes as their labels."""
        limits.require(len(self) * len(self.headers), PAGE_CELLS, f"cells in {self.title}")
        columns = []
        for position in range(len(self.headers)):
            stored, labels = self.stored(position), self.value_labels.get(position, {})
            cells = stored.tolist() if isinstance(stored, np.ndarray) else stored.to_pylist()
            columns.append([labels.get(cell, cell) for cell in cells] if labels else cells)
        return Page(self.title, [self.headers, *zip(*columns, strict=True)], int(self.row_numbers[0]) - 1)

    @cached_property
    def decimal_mark(self) -> str | None:
        """The decimal mark, if the first rows show one and only one."""
        found = set()
        for position in range(len(self.headers)) if self.dialect else ():
            texts = self.stored(position)[:_GLANCE].unique().to_pylist()
            marks = numerals.decimal_marks(list(map(tidy, texts))) if {".", ","} & set("".join(texts)) else []
            found.update(marks if len(marks) == 1 else [])
        return found.pop() if len(found) == 1 else None

    def _stored(self, name: str) -> Array | Arrow:
        first, *others = self._positions[self.column(name)]
        if others:
            raise InputError(
                f"{len(others) + 1} columns of {self.title} are called {quoted(name)}.", hint="Rename one."
            )
        return self.stored(first)

    def _value_labels(self, name: str) -> Mapping[Any, str]:
        return self.value_labels.get(self._positions[self.column(name)][0], {})

    def _numbers(self, name: str, codes_too: bool, expects_blanks: bool) -> Array | Labels:
        stored = self._stored(name)
        if isinstance(stored, np.ndarray):
            return stored
        if (measurements := _measurements(stored)) is not None:
            return measurements
        is_blank = numerals.may_be_missing if expects_blanks else numerals.is_missing
        labels = _among_numbers(self._labels(name, stored), is_blank)
        if expects_blanks and not labels.listed:
            labels = replace(labels, texts=["" if numerals.is_missing_sign(t) else t for t in labels.texts])
        marks = numerals.decimal_marks(labels.texts)
        wordless = any(map(numerals.is_number, labels.texts)) if marks else False
        if not marks or not (codes_too or (wordless and not any(map(numerals.is_code, labels.texts)))):
            return labels
        mark = marks[0] if len(marks) == 1 else self._likelier_mark(name, labels)
        return numerals.parsed(labels.texts, mark).take(labels.codes)

    def _likelier_mark(self, name: str, labels: Labels) -> str:
        """The decimal mark of a column that could have either, such as one of numbers like 1.234."""
        text = next((text for text in labels.texts if len(text) > 1 and {".", ","} & set(text)), None)
        if text is None:
            return "."
        usual = (self.dialect or Dialect()).usual_decimal_mark
        if mark := self.decimal_mark or (usual if usual in text else None):
            return mark
        place = self.place(int((labels.codes == labels.texts.index(text)).argmax()))
        whole = text.replace(".", "").replace(",", "")
        raise InputError(
            f"{quoted(name)} is {text} in {place}, which could mean {text.replace(',', '.')} or {whole}.",
            hint="Save the column without thousands separators, or with two or four decimals.",
        )

    def _labels(self, name: str, stored: Arrow) -> Labels:
        import pyarrow as pa

        listed = pa.types.is_dictionary(stored.type)
        try:
            coded = (stored.unify_dictionaries() if listed else stored.dictionary_encode()).combine_chunks()
            texts = [tidy(text or "") for text in coded.dictionary.cast(pa.large_string()).to_pylist()]
        except pa.ArrowException:
            raise InputError(f"The column {quoted(name)} holds {stored.type}, not numbers or text.") from None
        codes = coded.indices
        if codes.null_count:
            codes = codes.cast(pa.int32()).fill_null(len(texts))
            texts.append("")
        return Labels(texts, np.from_dlpack(codes), listed, listed and stored.type.ordered)


def tidy(text: str) -> str:
    """A cell's text without stray spaces, and with its accents composed."""
    if text.startswith(' "') and text.endswith('"'):  # quotes that follow a space are left by the parser
        text = text[2:-1].replace('""', '"')
    return (
        text.strip() if text.isascii() else unicodedata.normalize("NFC", text).strip("\ufeff\u200b").strip()
    )


def text_array(texts: Sequence[str]) -> Arrow:
    """As pyarrow.array, which would import pandas and so take longer than a small job."""
    import pyarrow as pa

    encoded = [text.encode() for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def cell_text(cell: Any) -> str:
    """A typed cell as it would be written in a CSV file."""
    if isinstance(cell, float):
        return "" if cell != cell else spelled(cell)
    return str(cell).lower() if isinstance(cell, bool) else "" if cell is None else str(cell)


def _labelled(values: Array | Labels, labels: Mapping[Any, str]) -> Array | Labels:
    """Codes as their value labels, in the order of the codes. A measurement with a few labels stays one."""
    if isinstance(values, Labels):
        return replace(values, texts=[tidy(labels.get(text, text)) if text else "" for text in values.texts])
    distinct, places = np.unique(values, return_inverse=True)
    codes = [code for code in distinct.tolist() if code == code]  # NaN, if there is any, comes last
    unlabelled = sum(code not in labels for code in codes)
    if unlabelled == len(codes) or (len(codes) > FEW_NUMBERS and 2 * unlabelled > len(codes)):
        return values
    texts = [tidy(labels.get(code, "")) or spelled(code) for code in codes]
    uses = Counter(texts)
    texts = [t if uses[t] == 1 else f"{t} ({spelled(code)})" for t, code in zip(texts, codes, strict=True)]
    return Labels([*texts, ""], places, listed=True, ordered=True, numbers=tuple(map(float, codes)))


def _among_numbers(labels: Labels, is_blank: Callable[[str], bool]) -> Labels:
    """A column that is mostly numbers, with its marks for a missing one as blanks, and 2.0 spelled 2."""
    numeric = [numerals.is_number(text) for text in labels.texts]
    if labels.listed or not any(numeric):
        return labels
    texts = ["" if is_blank(text) else text for text in labels.texts]
    counts = np.bincount(labels.codes, minlength=len(texts))
    if 2 * counts[numeric].sum() < counts[list(map(bool, texts))].sum():
        return labels
    spellings = set(texts)
    shorter = [text.removesuffix(".0") for text in texts]
    return replace(labels, texts=[s if s in spellings else t for s, t in zip(shorter, texts, strict=True)])


def _misfits(labels: Labels, mark: str) -> Array:
    odd = [mark not in numerals.decimal_marks([text]) for text in labels.texts]
    return np.array(odd).take(labels.codes)


def _measurements(stored: Arrow) -> Array | None:
    """A long column of plain decimals, read without a step of Python for each."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if len(stored) <= _GLANCE or stored.null_count or stored.type not in (pa.string(), pa.large_string()):
        return None
    if not numerals.decimal_marks([stored[0].as_py().strip()]):
        return None
    texts = stored[:_GLANCE].unique().to_pylist()
    if len(texts) <= FEW_NUMBERS or len(marks := numerals.decimal_marks(texts)) != 1:
        return None
    if marks == [","]:  # a point there would group thousands, and is left for the slow way
        stored = pc.replace_substring(pc.replace_substring(stored, ".", "?"), ",", ".")
    if any(map(numerals.is_missing, texts)):
        stored = pc.replace_substring_regex(stored, "^(NA)?$", "nan")
    try:
        return np.from_dlpack(stored.cast(pa.float64()).combine_chunks())
    except pa.ArrowInvalid:
        return None
