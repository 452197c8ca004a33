"""Lists of numbers for a variable's states: by name, by position, or nested for several variables."""

import math
from collections.abc import Iterable, Sequence
from itertools import product

from ifthen import limits
from ifthen.compiler.events import Events
from ifthen.errors import InputError, suggest
from ifthen.language import syntax as s
from ifthen.language.tokens import quoted
from ifthen.worlds.variables import Variable, rounding_slack

_MOST_SHARES = 2**22  # combinations of states in one list


def by_state(vector: s.Vector, variables: Sequence[Variable], names: Events) -> list[s.Node | None]:
    """The item for each combination of states, the last variable's fastest; None where the list names none."""
    variable, rest = variables[0], variables[1:]
    width = math.prod(len(other.states) for other in rest)
    limits.require(width * len(variable.states), _MOST_SHARES, "combinations of states in one list")
    items = _items(vector, variable, names)
    if not rest:
        return items
    found: list[s.Node | None] = []
    for item in items:
        if item is not None and not isinstance(item, s.Vector):
            raise InputError(f"Expected a list over {quoted(rest[0].name)}.", item.span, _nesting(variables))
        found += by_state(item, rest, names) if item else [None] * width
    return found


def _items(vector: s.Vector, variable: Variable, names: Events) -> list[s.Node | None]:
    shown = quoted(variable.name)
    if vector.labels:
        items: list[s.Node | None] = [None] * len(variable.states)
        for label, item in zip(vector.labels, vector.items, strict=True):
            if items[place := names.place(variable, label)]:
                raise InputError(f"The state {quoted(variable.states[place])} is listed twice.", label.span)
            items[place] = item
        return items
    if len(vector.items) != len(variable.states):
        message = f"{shown} has {len(variable.states):,} states, not {len(vector.items):,}."
        raise InputError(message, vector.span, suggest("", map(quoted, variable.states), "states"))
    if not variable.ordered:
        span = vector.span
        named = ", ".join(
            f"{quoted(x)}: {i.span.text}" for x, i in zip(variable.states, vector.items, strict=True)
        )
        line = f"{span.source[: span.column - 1]}({named}){span.source[span.end - 1 :]}".strip()
        hint = (
            f"Name them. In alphabetical order, which may not be what you meant, the line reads:\n    {line}"
        )
        raise InputError(f"The categories of {shown} have no declared order.", span, hint)
    return list(vector.items)


def _nesting(variables: Sequence[Variable]) -> str:
    first, second = ([quoted(state) for state in variable.states[:2]] for variable in variables[:2])
    inner = ", ".join(f"{state}: ..." for state in second)
    return f"Nest the lists, as in ({', '.join(f'{state}: ({inner})' for state in first)})."


def state_labels(variables: Sequence[Variable]) -> Iterable[str]:
    """A short text for each combination of states, in the order of `by_state`."""
    return map(" ".join, product(*(variable.states for variable in variables)))


def unnamed(vector: s.Vector, labels: Sequence[str], hint: str) -> InputError:
    shown = ", ".join(labels[:10]) + f" and {len(labels) - 10:,} more" * (len(labels) > 10)
    return InputError(f"This list leaves out {shown}.", vector.span, hint)


def slack_of(items: Iterable[s.Node | None]) -> float:
    """How far from 1 these may sum. Only numbers written in digits can have been rounded."""
    return rounding_slack(item.value for item in items if isinstance(item, s.Number))


def rescaling_note(distribution: str, total: float) -> str:
    return f"{distribution} sums to {total:.12g}, which rounding explains, so it was rescaled to sum to 1."
