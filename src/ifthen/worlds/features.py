"""Features: the functions of a world whose expectations statements and questions speak of.

A feature is evaluated on columns, which give each variable's state index (a measurement's value) in a
number of worlds. The columns need only broadcast against each other, so a grid of worlds costs no memory.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ifthen.arithmetic import Array

Columns = Mapping[str, Array]

COMPARISONS = {
    "=": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


@dataclass(frozen=True, slots=True)
class Is:
    """The variable is in one of the states marked true."""

    variable: str
    states: tuple[bool, ...]

    def on(self, columns: Columns) -> Array:
        column = columns[self.variable]
        if column.size > 1000:  # a comparison is far quicker than a look-up
            for mark, compare in ((True, np.equal), (False, np.not_equal)):
                if self.states.count(mark) == 1:
                    return np.asarray(compare(column, self.states.index(mark)))
        return np.array(self.states).take(column)


@dataclass(frozen=True, slots=True)
class Compares:
    """A measurement stands in a relation to a number."""

    variable: str
    relation: str
    number: float

    def on(self, columns: Columns) -> Array:
        return np.asarray(COMPARISONS[self.relation](columns[self.variable], self.number))


@dataclass(frozen=True, slots=True)
class Blank:
    """A table's row has no value in this column."""

    variable: str

    @property
    def key(self) -> str:
        """The name of the column that marks those rows."""
        return f"{self.variable}\0blank"

    def on(self, columns: Columns) -> Array:
        return columns[self.key]


@dataclass(frozen=True, slots=True)
class Not:
    event: "Event"

    def on(self, columns: Columns) -> Array:
        return np.asarray(~self.event.on(columns))


@dataclass(frozen=True, slots=True)
class All:
    events: tuple["Event", ...]

    def on(self, columns: Columns) -> Array:
        return reduce(np.logical_and, [event.on(columns) for event in self.events] or [np.array(True)])


Event = Is | Compares | Blank | Not | All
ALWAYS = All(())


@dataclass(frozen=True, slots=True)
class Value:
    """A numeric variable's value where an event holds, and 0 elsewhere. A measurement has no `numbers`."""

    variable: str
    numbers: tuple[float, ...]
    where: Event = ALWAYS

    def on(self, columns: Columns) -> Array:
        column = columns[self.variable]
        values = np.array(self.numbers).take(column) if self.numbers else column
        return values if self.where == ALWAYS else np.where(self.where.on(columns), values, 0.0)


Feature = Event | Value


def negation(event: Event) -> Event:
    if isinstance(event, Is):
        return Is(event.variable, tuple(not state for state in event.states))
    return event.event if isinstance(event, Not) else Not(event)


def conjunction(*events: Event) -> Event:
    parts = [part for event in events for part in (event.events if isinstance(event, All) else [event])]
    return parts[0] if len(parts) == 1 else All(tuple(parts))


def disjunction(*events: Event) -> Event:
    return negation(conjunction(*map(negation, events)))


def restricted(feature: Feature, event: Event) -> Feature:
    """The feature where the event holds, and 0 elsewhere."""
    if isinstance(feature, Value):
        return Value(feature.variable, feature.numbers, conjunction(event, feature.where))
    return conjunction(event, feature)


def leaves(feature: Feature) -> Iterator[Is | Compares | Blank | Value]:
    """The parts of a feature that read a variable."""
    match feature:
        case Not(event):
            yield from leaves(event)
        case All(events):
            for event in events:
                yield from leaves(event)
        case Value(where=where):
            yield feature
            yield from leaves(where)
        case _:
            yield feature
