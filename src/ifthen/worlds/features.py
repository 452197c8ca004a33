"""Features: the functions of a world whose expectations statements and questions speak of.

A feature is evaluated on columns, which give each variable's state index (a measurement's value) in a
number of worlds. The columns need only broadcast against each other, so a grid of worlds costs no memory.
"""

from collections.abc import Mapping
from dataclasses import field, replace
from functools import reduce
from operator import not_

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.errors import InputError, LimitError
from ifthen.language.records import record
from ifthen.worlds.variables import Variable

Columns = Mapping[str, Array]

COMPARISONS = {
    "=": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
OPERATIONS: dict[str, np.ufunc] = {
    "+": np.add,
    "neg": np.negative,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
}

_MOST_PARTS = 10_000
_ROUNDING = 2.0**-51  # relative to a difference's terms, so that 0.1 + 0.2 > 0.3 is false
_NO_VALUE = (
    "has no value in some rows or states: it divides by 0, overflows, or takes a log or root out of range."
)


@record
class Is:
    """The variable is in one of the states marked true."""

    variable: str
    states: tuple[bool, ...]

    def on(self, columns: Columns) -> Array:
        column = columns[self.variable]
        if column.size > 200:  # a comparison is far quicker than a look-up
            for mark, compare in ((True, np.equal), (False, np.not_equal)):
                if self.states.count(mark) == 1:
                    return np.asarray(compare(column, self.states.index(mark)))
        return np.array(self.states).take(column)


@record
class Compares:
    """A measurement stands in a relation to a number."""

    variable: str
    relation: str
    number: float

    def on(self, columns: Columns) -> Array:
        return np.asarray(COMPARISONS[self.relation](columns[self.variable], self.number))


@record
class Blank:
    """A table's row has no value in this column."""

    variable: str

    @property
    def key(self) -> str:
        """The name of the column that marks those rows."""
        return f"{self.variable}\0blank"

    def on(self, columns: Columns) -> Array:
        return columns[self.key]


@record
class Not:
    event: "Event"

    def on(self, columns: Columns) -> Array:
        return np.asarray(~self.event.on(columns))


@record
class All:
    events: tuple["Event", ...]

    def on(self, columns: Columns) -> Array:
        return reduce(np.logical_and, [event.on(columns) for event in self.events] or [np.array(True)])


@record
class Exceeds:
    """Arithmetic over columns stands in a relation to 0. A difference within its own rounding counts as 0."""

    difference: "Operand"
    relation: str
    text: str = field(compare=False)

    def on(self, columns: Columns) -> Array:
        with np.errstate(all="ignore"):
            values, sizes = _with_sizes(self.difference, columns)
        if np.isnan(values).any():
            raise InputError(
                f"`{self.text}` {_NO_VALUE}", hint="Compare without that, as a > b does for a / b > 1."
            )
        rounding = np.where(np.isfinite(sizes), _ROUNDING * sizes, 0)
        return np.asarray(COMPARISONS[self.relation](np.where(np.abs(values) <= rounding, 0, values), 0))


Event = Is | Compares | Blank | Exceeds | Not | All
ALWAYS = All(())


@record
class Value:
    """A numeric variable's value where an event holds, and 0 elsewhere. A measurement has no `numbers`."""

    variable: str
    numbers: tuple[float, ...]
    where: Event = ALWAYS
    rounded: bool = False  # if not, each of the numbers prints as its exact value

    def on(self, columns: Columns) -> Array:
        column = columns[self.variable]
        values = np.array(self.numbers).take(column) if self.numbers else column
        return values if self.where == ALWAYS else np.where(self.where.on(columns), values, 0.0)


@record
class Operation:
    """One of the OPERATIONS, on columns, numbers and other operations."""

    function: str
    operands: tuple["Operand", ...]


Operand = Operation | Value | float


@record
class Computed:
    """Arithmetic over columns where an event holds, and 0 elsewhere."""

    formula: Operand
    text: str = field(compare=False)
    where: Event = ALWAYS

    def on(self, columns: Columns) -> Array:
        with np.errstate(all="ignore"):
            values = computed(self.formula, columns)
        if self.where != ALWAYS:
            values = np.where(self.where.on(columns), values, 0.0)
        if not np.isfinite(values).all():
            hint = "Leave those out with a condition, as in mean(log(x) | x > 0)."
            raise InputError(f"`{self.text}` {_NO_VALUE}", hint=hint)
        return values


Numeric = Value | Computed
Feature = Event | Numeric


def _operated(function: str, values: list[Array]) -> Array:
    operation = OPERATIONS[function]
    return np.asarray(reduce(operation, values) if operation.nin == 2 else operation(values[0]))


def computed(operand: Operand, columns: Columns) -> Array:
    if isinstance(operand, Operation):
        return _operated(operand.function, [computed(part, columns) for part in operand.operands])
    return np.asarray(operand.on(columns) if isinstance(operand, Value) else operand, dtype=float)


def _with_sizes(operand: Operand, columns: Columns) -> tuple[Array, Array]:
    """The values, and the sizes to which their rounding errors are proportional, had no sum cancelled."""
    if not isinstance(operand, Operation):
        values = np.asarray(operand.on(columns) if isinstance(operand, Value) else operand)
        coarseness = np.finfo(np.float32).eps / _ROUNDING / 2 if values.dtype == np.float32 else 1
        values = values.astype(float, copy=False)
        return values, np.abs(values) * coarseness
    parts, sizes = map(list, zip(*(_with_sizes(part, columns) for part in operand.operands), strict=True))
    values = _operated(operand.function, parts)
    if operand.function in ("+", "neg", "abs", "min", "max"):
        return values, _operated("+", sizes)
    relative = [np.where(part == 0, 1, size / np.abs(part)) for part, size in zip(parts, sizes, strict=True)]
    return values, np.abs(values) * _operated("max", relative)


def negation(event: Event) -> Event:
    if isinstance(event, Is):
        return Is(event.variable, tuple(map(not_, event.states)))
    return event.event if isinstance(event, Not) else Not(event)


def conjuncts(event: Event) -> tuple[Event, ...]:
    return event.events if isinstance(event, All) else (event,)


def conjunction(*events: Event) -> Event:
    if len(events) == 2 and events[0] is ALWAYS:
        return events[1]
    parts: list[Event] = []
    for event in events:
        parts += event.events if isinstance(event, All) else (event,)
    return All(tuple(parts)) if len(parts) > 1 else parts[0] if parts else ALWAYS


def disjunction(*events: Event) -> Event:
    return negation(conjunction(*map(negation, events)))


def restricted(feature: Feature, event: Event) -> Feature:
    """The feature where the event holds, and 0 elsewhere."""
    if not isinstance(feature, Numeric):
        return conjunction(event, feature)
    return feature if feature.where == event else replace(feature, where=conjunction(event, feature.where))


def in_state(variable: Variable, index: int) -> Event:
    if variable.measured and variable.numbers:
        return Compares(variable.name, "=", variable.numbers[index])
    return Is(variable.name, (False,) * index + (True,) + (False,) * (len(variable.states) - index - 1))


def _parts(feature: Feature | Operand) -> tuple[Feature | Operand, ...]:
    match feature:
        case All(events):
            return events
        case Not(event) | Value(where=event):
            return (event,)
        case Computed(formula, _, where):
            return formula, where
        case Exceeds(difference):
            return (difference,)
        case Operation(_, operands):
            return operands
    return ()


def leaves(feature: Feature | Operand) -> list[Is | Compares | Blank | Value]:
    """The parts of a feature that read a variable."""
    if isinstance(feature, _TESTS):
        return [feature]
    below = [leaf for part in _parts(feature) for leaf in leaves(part)]
    return [feature, *below] if isinstance(feature, Value) else below


_TESTS = (Is, Compares, Blank)


def require_modest(event: Event) -> None:
    """Refuse an event that has grown too long or deep, as one can that doubles its parts at each step."""
    level: list[Feature | Operand] = [event]
    for _ in range(3 * limits.NESTING):
        level = [part for feature in level for part in _parts(feature)]
        limits.require(len(level), _MOST_PARTS, "parts in one event, once it is written out")
    if level:
        raise LimitError("Once it is written out, this event is nested too deeply.")


def is_exact(feature: Feature | Operand) -> bool:
    """Whether each of the feature's floats prints as its exact value, so that a proof may rest on them."""
    if isinstance(feature, Computed | Exceeds) or (isinstance(feature, Value) and feature.rounded):
        return False
    return all(map(is_exact, _parts(feature)))
