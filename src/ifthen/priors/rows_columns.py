"""What a table's columns are as variables: true or false, categories, or measurements."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ifthen.arithmetic import Array
from ifthen.worlds.variables import TRUTH_PAIRS, Variable

FEW_NUMBERS = 32  # a column with more different numbers is a measurement
NO_ROWS = np.arange(0)
_GLANCE = 1000  # rows that usually show a column to be a measurement
_NUMERAL = re.compile(r"[-+]?[0-9]+(?:\.[0-9]*)?")
_TRUTH_WORDS = {word for pair in TRUTH_PAIRS for word in pair}


@dataclass(frozen=True, eq=False)
class Labels:
    """Row i holds the text `texts[codes[i]]`, or "" for a blank. If `listed`, the texts are the states."""

    texts: Sequence[str]
    codes: Array
    listed: bool = False
    ordered: bool = False  # whether someone chose the order of that list
    numbers: tuple[float, ...] = ()  # the code behind each text, if the texts are value labels


class ColumnSource(Protocol):
    """What rows need of a table. Columns go by the names in `names`."""

    title: str
    names: Sequence[str]
    notes: Sequence[str]

    def __len__(self) -> int: ...

    def find(self, name: str) -> str | None: ...

    def column(self, name: str) -> str: ...

    def place(self, index: int) -> str: ...

    def notes_on(self, name: str) -> list[str]: ...

    def is_varied(self, name: str, most: int) -> bool: ...

    def values(self, name: str, expects_blanks: bool = False) -> Array | Labels: ...

    def numbers(self, name: str, expects_blanks: bool = False) -> Array: ...


@dataclass(frozen=True, eq=False)
class Column:
    """`values` holds each row's state index, or its measurement. The rows `blanks` hold some other row's."""

    variable: Variable
    values: Array
    blanks: Array
    notes: tuple[str, ...] = ()

    @cached_property
    def is_blank(self) -> Array:
        marks = np.zeros(len(self.values), dtype=bool)
        marks[self.blanks] = True
        return marks


def blank_rows(values: Array | Labels) -> Array:
    if isinstance(values, Labels):
        if all(values.texts):
            return NO_ROWS
        return np.flatnonzero(np.array([not text for text in values.texts]).take(values.codes))
    return np.flatnonzero(np.isnan(values)) if values.dtype.kind == "f" else NO_ROWS


def all_finite(values: Array) -> bool:
    if values.dtype.kind != "f":
        return True
    with np.errstate(all="ignore"):  # the product is the quickest pass there is, but it can overflow
        return bool(np.isfinite(values @ values) or np.isfinite(values).all())


def classified(name: str, values: Array | Labels, blanks: Array, blank_is_state: bool) -> Column:
    notes: list[str] = []
    ordered = True
    numbers: tuple[float, ...] = ()
    if isinstance(values, Labels):
        states, codes = _categories(name, values, notes)
        ordered, numbers = values.ordered or _orders_itself(name, states, notes), values.numbers
    elif values.dtype == bool:
        return Column(Variable(name), values.view(np.uint8), blanks)
    elif found := _few_numbers(
        values, blanks, len(values) if blank_is_state and len(blanks) else FEW_NUMBERS
    ):
        states, codes = found
    else:
        # Single precision is kept, so that x <= 0.1 holds where x is its nearest number to 0.1.
        measurements = values if values.dtype == np.float32 else values.astype(float, copy=False)
        if len(blanks):
            missing = np.isnan(measurements)
            measurements = np.where(missing, measurements[missing.argmin()], measurements)
        return Column(Variable(name, ()), measurements, blanks)
    if len(states) == 1 and not numbers:  # a column of yes alone is still true or false
        word = states[0].casefold()
        for pair in (pair for pair in TRUTH_PAIRS if word in pair):
            states, codes = [states[0] if own == word else own for own in pair], codes + pair.index(word)
    if blank_is_state and len(blanks):
        codes = codes.astype(_index_type(len(states) + 1))
        codes[blanks], blanks = len(states), blanks[:0]
        states.append("(blank)" if "blank" in states else "blank")
        numbers = ()
    variable = Variable(name, tuple(states), ordered=ordered, codes=numbers)
    return Column(variable, codes, blanks, tuple(notes))


def coded(column: Column) -> Variable:
    """A measurement with a state for each of its numbers, if they can be codes: whole, or much repeated."""
    numbers = np.unique(column.values)
    if (numbers % 1).any() and 2 * len(numbers) > len(column.values):
        return column.variable
    states = tuple(map(spelled, _as_written(numbers)))
    return Variable(column.variable.name, states, measured=True, codes=tuple(numbers.tolist()))


def spelled(number: float) -> str:
    """The shortest text that reads back as this number."""
    return repr(number + 0).removesuffix(".0")


def name_key(name: str) -> str:
    """What is left of a name without its letter case, typography and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _index_type(count: int) -> np.dtype[np.integer]:
    return np.min_scalar_type(count)


def _few_numbers(values: Array, blanks: Array, most: int) -> tuple[list[str], Array] | None:
    """The states and each row's index, unless there are more than `most` different numbers."""
    given = np.delete(values, blanks) if len(blanks) else values
    if len(np.unique(given[:_GLANCE])) > most:
        return None
    if values.dtype.kind in "iu" and int(values.max()) - int(low := values.min()) < 255:
        # Small whole numbers, such as coded answers, need no sorting.
        codes = np.subtract(values, low, out=np.empty(len(values), np.uint8), casting="unsafe")
        offsets = np.unique(codes[:_GLANCE])
        if len(offsets) <= codes.max():
            offsets = np.flatnonzero(np.bincount(codes))
            codes = offsets.searchsorted(np.arange(256)).astype(np.uint8).take(codes)
        distinct = [int(low) + offset for offset in offsets.tolist()]
    else:
        numbers = np.unique(given)
        if len(numbers) > most:
            return None
        codes = numbers[:-1].searchsorted(values).astype(_index_type(len(numbers)))
        distinct = _as_written(numbers)
    return (list(map(spelled, distinct)), codes) if len(distinct) <= most else None


def _as_written(numbers: Array) -> list[float]:
    """In single precision, 0.1 is still to be spelled 0.1."""
    return list((numbers.astype(str).astype(float) if numbers.dtype == np.float32 else numbers).tolist())


def _orders_itself(name: str, states: list[str], notes: list[str]) -> bool:
    """Whether sorted texts have an order that anyone would expect: that of numbers, or false before true."""
    words = [state for state in states if not _NUMERAL.fullmatch(state)]
    if 0 < 2 * len(words) < len(states):
        shown = ", ".join(repr(word[:40]) for word in words[:3])
        notes.append(f"The column {name} holds {shown} among its numbers, so they all count as categories.")
    return not words or (len(states) == 2 and tuple(map(str.casefold, states)) in TRUTH_PAIRS)


def _categories(name: str, labels: Labels, notes: list[str]) -> tuple[list[str], Array]:
    if labels.listed:
        texts, states = labels.texts, list(dict.fromkeys(filter(None, labels.texts)))
    else:
        texts = _one_spelling(name, labels, notes)
        states = sorted(set(filter(None, texts)), key=_natural)
    places = {state: place for place, state in enumerate(states)}
    recoded = np.array([places.get(text, 0) for text in texts], dtype=_index_type(len(states)))
    return states, recoded.take(labels.codes)


def _one_spelling(name: str, labels: Labels, notes: list[str]) -> list[str]:
    """Each text as its category's commonest spelling, or "" if no row has it."""
    counts = np.bincount(labels.codes, minlength=len(labels.texts)).tolist()
    if all(counts) and len(set(map(_word, labels.texts))) == len(counts):
        return list(labels.texts)
    groups: dict[str, dict[str, int]] = {}
    for text, count in zip(labels.texts, counts, strict=True):
        if count:
            group = groups.setdefault(_word(text), {})
            group[text] = group.get(text, 0) + count
    chosen = {}
    for word, group in groups.items():
        # Case tells codes apart, as in the genotypes AA, Aa and aa, or AaBb and aabb.
        if len(group) > 1 and (len(word) > 2 or word in _TRUTH_WORDS) and all(map(_plainly_cased, group)):
            commonest = max(sorted(group, key=lambda text: text != word), key=group.__getitem__)
            chosen.update(dict.fromkeys(group, commonest))
            others = ", ".join(repr(text) for text in group if text != commonest)
            notes.append(f"In the column {name}, {others} was read as {commonest!r}.")
    del notes[5:]
    return [chosen.get(text, text) if count else "" for text, count in zip(labels.texts, counts, strict=True)]


def _word(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def _plainly_cased(text: str) -> bool:
    return text in (text.lower(), text.upper(), text.title(), text.capitalize())


def _natural(text: str) -> tuple[float, str, str]:
    """Alphabetical order, except that texts which start with digits come first, by that number."""
    digits = text[: len(text) - len(text.lstrip("0123456789"))]
    return float(digits or "inf"), text.casefold(), text
