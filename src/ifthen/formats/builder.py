"""What every reader shares: variables and tables as written go in, and a checked Network comes out."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.errors import InputError, Span, suggest
from ifthen.formats.files import SAVE_AS_UTF8
from ifthen.formats.source import UNDECODED, entry_offset
from ifthen.priors.network import Network
from ifthen.priors.origin import Origin, Position
from ifthen.worlds.variables import Variable, rounding_slack

Place = Any  # whatever the reader's `span` understands: an offset, an XML element, nothing

# Many programs hold float32 and print more digits than that has, or six digits without trailing zeros.
FLOAT32_SLACK = 2e-6
# A row this close to 1 is left as written, so that saving and loading change no bit.
FLOAT64_SLACK = 2e-15
# One minus the other entries of a row, in float32, may fall this far below 0.
FLOAT32_RESIDUE = 5e-7

NUMBER = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
ONLY_CHANCE = "Only networks of discrete chance nodes can be read."


@dataclass(slots=True)
class _Table:
    """`values` holds the rows in the file's order, and `picks` which of them each row of the table is."""

    name: str
    shape: tuple[int, ...]
    values: Array
    written: str | Sequence[str] | None
    place: Callable[[int], Place]  # of a row of `values`
    picks: Array | None = None


class Builder:
    """Declare the variables, then give each its parents by `family` and its numbers by one other method.

    In a table's rows the last parent changes fastest. With `counts`, a row may have any positive sum,
    unless it has a fraction: then it was meant as probabilities or percentages, and a wrong sum is a slip.
    """

    def __init__(self, origin: str, span: Callable[[Place], Span | None], counts: bool = False) -> None:
        self.variables: dict[str, Variable] = {}
        self._origin, self._span, self._counts = origin, span, counts
        self._places: dict[str, Place] = {}
        self._parents: dict[str, tuple[str, ...]] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._tables: list[_Table] = []
        self._entries = 0
        self._positions: dict[str, Position] = {}
        self._titles: dict[str, str] = {}
        self._uniform: list[str] = []
        self.notes: list[str] = []

    def fail(self, message: str, at: Place, hint: str = "") -> NoReturn:
        raise InputError(message, self._span(at), hint)

    def refuse(self, name: str, kind: str, at: Place, hint: str = ONLY_CHANCE) -> NoReturn:
        self.fail(f"{name} is {kind}.", at, hint)

    def variable(self, name: str, states: Sequence[str], at: Place) -> None:
        if not name:
            self.fail("A variable has no name.", at)
        if name in self.variables:
            self.fail(f"The variable {name} is declared twice.", at)
        if not states:
            self.fail(f"{name} has no states.", at)
        if "" in states:
            self.fail(f"A state of {name} has no name.", at)
        if len(set(states)) < len(states):
            self.fail(f"{name} has the state {_repeated(states)} twice.", at)
        if UNDECODED in (words := name + "".join(states)) or "\0" in words:
            self.fail(f"The name of {name}, or of one of its states, is not valid text.", at, SAVE_AS_UTF8)
        self.variables[name] = Variable(name, tuple(states))
        self._places[name] = at

    def display(self, name: str, title: str = "", position: Sequence[float] = ()) -> None:
        """How the file draws a variable: its display name, and its centre with y growing downwards."""
        if name in self.variables:
            if (title := " ".join(title.split())) and title != name:
                self._titles[name] = title
            if len(position) == 2:
                self._positions[name] = position[0], position[1]

    def display_property(self, name: str, line: str) -> None:
        """A variable's property in BIF or XMLBIF, such as `position = (10, 20)`."""
        key, _, value = line.partition("=")
        if (key := key.strip().lower()) == "position":
            self.display(name, position=coordinates(value))
        elif key in ("label", "description"):
            self.display(name, value)

    def family(self, name: str, parents: Sequence[str], at: Place) -> tuple[int, ...]:
        """Record the parents. Returns the shape of the table, which is then known to be within the limits."""
        try:
            shape = tuple([len(self.variables[member].states) for member in (*parents, name)])
        except KeyError as error:
            unknown = error.args[0]
            role = "has a table" if unknown == name else f"is a parent of {name}"
            hint = suggest(unknown, self.variables, "variables")
            self.fail(f"{unknown} {role}, but is not declared.", at, hint)
        if name in self._parents:
            self.fail(f"{name} has two tables.", at)
        if len(set(parents)) < len(parents):
            self.fail(f"{name} has the parent {_repeated(parents)} twice.", at)
        limits.require(len(parents), limits.AXES - 1, f"parents of {name}")
        self._entries += math.prod(shape)
        limits.require(self._entries, limits.TABLE_ENTRIES, "entries in the network's tables")
        self._parents[name], self._shapes[name], self._places[name] = tuple(parents), shape, at
        return shape

    def numbers(self, name: str, text: str, at: Place) -> None:
        """The whole table, separated by white space. If `at` is an offset, it is that of `text`."""
        shape = self._shapes[name]

        def place(entry: int) -> Place:
            return at + entry_offset(text, entry) if isinstance(at, int) else at

        values = _floats(text)
        if values is None or values.size != math.prod(shape):
            self.check_entries(name, text.split(), place)
        assert values is not None
        self._tables.append(_Table(name, shape, values, text, lambda row: place(row * shape[-1])))

    def check_entries(self, name: str, words: Sequence[str], place: Callable[[int], Place]) -> None:
        """Fail unless the words are numbers, and as many as the table has entries."""
        shape = self._shapes[name]
        for entry, word in enumerate(words):
            if not NUMBER.fullmatch(word):
                row = entry // shape[-1]
                where = self.row_name(name, row) if entry < math.prod(shape) else f"The table of {name}"
                self.fail(f"{where} has {word[:40]!r}, which is not a number.", place(entry))
        self.check_length(name, len(words), math.prod(shape), place(0))

    def check_length(self, name: str, found: int, needed: int, at: Place) -> None:
        if found != needed:
            self.fail(f"The table of {name} has {found:,} entries, and needs {needed:,}.", at)

    def rows(self, name: str, texts: list[str], picks: Array | None, place: Callable[[int], Place]) -> None:
        """Rows in any order, with commas or spaces between numbers. Row i is `texts[picks[i]]`."""
        shape = self._shapes[name]
        # One parse for all rows. If one has the wrong length, a separating NaN lands among the entries.
        values = _floats(" nan ".join([*texts, ""]).replace(",", " "))
        table = _Table(name, shape, _NOTHING, texts, place, picks)
        if values is None or values.size != len(texts) * (shape[-1] + 1):
            self._check_rows(table, range(len(texts)))
        assert values is not None
        table.values = values.reshape(len(texts), -1)[:, :-1]
        self._tables.append(table)

    def array(self, name: str, values: Array, at: Place) -> None:
        """The whole table, from numbers that were never text."""
        self._tables.append(_Table(name, self._shapes[name], values, None, lambda row: at))

    def uniform(self, name: str, at: Place) -> None:
        """A table that the file leaves out, in a format that takes it to be uniform."""
        self.array(name, np.full(shape := self._shapes[name], 1 / shape[-1]), at)
        self._uniform.append(name)

    def outcomes(self, name: str, states: Sequence[str], at: Place) -> None:
        """A deterministic table: the one state that each row gives."""
        *rows, width = self._shapes[name]
        self.check_length(name, len(states), math.prod(rows), at)
        index = {state: i for i, state in enumerate(self.variables[name].states)}
        for row, state in enumerate(states):
            if state not in index:
                message = f"{self.row_name(name, row)} gives {state}, which is not a state of {name}."
                self.fail(message, at, suggest(state, index, "states"))
        self.array(name, np.equal.outer([index[state] for state in states], np.arange(width)), at)

    def row_name(self, name: str, row: int) -> str:
        given = []
        for parent in reversed(self._parents[name]):
            row, state = divmod(row, len(states := self.variables[parent].states))
            given.append(f"{parent} = {states[state]}")
        return f"The row P({name} | {', '.join(reversed(given))})" if given else f"The row P({name})"

    def network(self) -> Network:
        if not self.variables:
            raise InputError(f"{self._origin} has no variables.")
        if len(self._tables) < len(self.variables):
            given = {table.name for table in self._tables}
            name = next(name for name in self.variables if name not in given)
            self.fail(f"{name} has no table of probabilities.", self._places[name])
        self._check_acyclic()
        entries = self._rescaled()
        tables, end = {}, 0
        for table in self._tables:
            start, end = end, end + table.values.size
            values = entries[start:end]
            if table.picks is not None:
                values = values.reshape(-1, table.shape[-1]).take(table.picks, axis=0)
            tables[table.name] = values.reshape(table.shape)
        if self._uniform:
            self.notes.append(f"{self._origin} has no table for {listed(self._uniform)}: taken as uniform.")
        parents = {name: self._parents[name] for name in self.variables}
        tables = {name: tables[name] for name in self.variables}
        origin = Origin(None, self._positions, self._titles, tuple(self.notes), {}, parents, tables)
        return Network(self.variables, parents, tables, origin=origin)

    def refuse_agrum_order(self, network: Network, otherwise: str) -> None:
        """aGrUM writes UAI and XDSL with the first parent changing fastest, which neither format means.

        Another version may not, and the numbers cannot tell, so its files are read only if both orders agree.
        """
        for name, table in network.tables.items():
            first_fastest = table.transpose(*reversed(range(table.ndim - 1)), -1)
            if not np.array_equal(first_fastest.ravel(), table.ravel()):
                message = (
                    f"The order of the rows of {name} is in doubt: the file has the marks of aGrUM, which "
                    "lets the first parent change fastest, while in this format the last does."
                )
                self.fail(message, self._places[name], f"From aGrUM, save as BIF or NET instead. {otherwise}")

    def _check_acyclic(self) -> None:
        done: set[str] = set()
        for name, parents in self._parents.items():
            if done.issuperset(parents):
                done.add(name)
                continue
            path = {name: iter(parents)}  # each is a parent of the one before
            stack = [name]
            while stack:
                for parent in path[stack[-1]]:
                    if parent in path:
                        cycle = " -> ".join([parent, *reversed(stack[stack.index(parent) :])][:50])
                        self.fail(f"The arcs form a cycle: {cycle}.", self._places[parent])
                    if parent not in done:
                        path[parent] = iter(self._parents[parent])
                        stack.append(parent)
                        break
                else:
                    del path[stack[-1]]
                    done.add(stack.pop())

    def _rescaled(self) -> Array:
        """The rows of all tables end to end, each with the sum 1. One pass is quicker than one a table."""
        entries: Array = np.concatenate([table.values for table in self._tables], axis=None, dtype=float)
        entries[(entries <= 0) & (entries >= -FLOAT32_RESIDUE)] = 0  # -0 too
        heights = np.array([table.values.size // table.shape[-1] for table in self._tables])
        widths = np.array([table.shape[-1] for table in self._tables]).repeat(heights)
        starts = widths.cumsum() - widths
        with np.errstate(all="ignore"):
            sums = np.add.reduceat(entries, starts)
        misses = abs(sums - 1)
        worst, lowest = misses.max(), entries.min()
        if not (worst <= FLOAT32_SLACK and lowest >= 0):
            fine = misses <= FLOAT32_SLACK
            if self._counts:
                has_fraction = np.logical_or.reduceat((entries > 0) & (entries < 1), starts)
                fine |= ~has_fraction & (sums > 0) & (sums < np.inf)
            doubtful = np.flatnonzero(~fine | (np.minimum.reduceat(entries, starts) < 0))
            ends = heights.cumsum()
            groups = np.split(doubtful, doubtful.searchsorted(ends[:-1]))
            for table, first, rows in zip(self._tables, ends - heights, groups, strict=True):
                if rows.size:
                    self._check_rows(table, (rows - first).tolist())
        if worst > FLOAT64_SLACK:
            entries /= np.where(misses > FLOAT64_SLACK, sums, 1).repeat(widths)
        return entries

    def _check_rows(self, table: _Table, rows: Iterable[int]) -> None:
        """Judge rows by their own digits, and fail at the first that is no distribution."""
        width, written = table.shape[-1], table.written
        if written is None:
            written = " ".join(map(repr, table.values.astype(float).ravel().tolist()))
        entries = written.split() if isinstance(written, str) else None
        fine = set()
        for row in rows:
            words = (
                entries[row * width : (row + 1) * width]
                if entries
                else written[row].replace(",", " ").split()
            )
            if (key := tuple(words)) in fine:
                continue
            if fault := _fault(words, width, self._counts):
                used = row if table.picks is None else int(np.argmax(table.picks == row))
                self.fail(f"{self.row_name(table.name, used)} {fault}.", table.place(row))
            fine.add(key)


_NOTHING = np.empty(0)


def listed(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def coordinates(text: str) -> list[float]:
    """The numbers that place a node. A drawing that makes no sense is no reason to refuse a network."""
    numbers = list(map(float, NUMBER.findall(text)))
    return numbers if all(abs(number) < 1e9 for number in numbers) else []


def _fault(words: Sequence[str], width: int, counts: bool) -> str | None:
    for word in words:
        if not NUMBER.fullmatch(word):
            return f"has {word[:40]!r}, which is not a number"
    if len(words) != width:
        return f"has {len(words):,} numbers for {width:,} states"
    values = list(map(float, words))
    if min(values) < -FLOAT32_RESIDUE:
        return f"has the negative entry {min(values):g}"
    total = sum(values)
    if max(values) <= 0:
        return "is all zeros"
    shift = 2 if counts and total > 2 else 0  # percentages
    # An entry too small for a float may have an exponent too long for a Decimal.
    digits = (
        Decimal(word if value or len(word) < 20 else "0e-20").scaleb(-shift)
        for word, value in zip(words, values, strict=True)
    )
    if total < 2 * 10**shift and abs(total / 10**shift - 1) <= max(FLOAT32_SLACK, rounding_slack(digits)):
        return None
    return f"sums to {total:.10g}, not 1"


def _floats(text: str) -> Array | None:
    """The numbers in a text, or None if it has anything else."""
    if not text.isascii():
        text = " ".join(text.split())  # no-break spaces come with numbers pasted from a page
    try:
        values = np.fromstring(text + " -inf", sep=" ")
    except ValueError:
        return None
    # Before 2.3, NumPy stops at what it cannot read, without an error. The last number shows that it did not.
    return values[:-1] if values.size and values[-1] == -math.inf else None


def _repeated(names: Iterable[str]) -> str:
    return Counter(names).most_common(1)[0][0]
