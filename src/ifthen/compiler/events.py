"""Resolving the names in events and in arithmetic over columns: variables, their states and named events."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from ifthen.errors import InputError, Span, suggest
from ifthen.language import syntax as s
from ifthen.language.tokens import plain, quoted
from ifthen.priors.rows import Rows
from ifthen.worlds import features as f
from ifthen.worlds.variables import TRUTH_PAIRS, Variable

LOG_BASES = {"log2": 2, "log10": 10}


@contextmanager
def pointing_at(span: Span) -> Iterator[None]:
    """Give this place to an error that has none, such as a fault in a table's column."""
    try:
        yield
    except InputError as fault:
        if fault.span:
            raise
        raise InputError(fault.message, span, fault.hint) from None


@dataclass(frozen=True)
class Events:
    variables: Mapping[str, Variable]
    lookup: Callable[[str], Variable | None]
    symbols: Mapping[str, object]  # the parameters and derived values
    rows: Rows | None = None  # the prior, if it is a table
    events: Mapping[str, f.Event] = field(default_factory=dict)

    def find(self, name: s.Name) -> Variable | None:
        try:
            found = self.lookup(name.text)
        except InputError as fault:  # in a table's column
            raise InputError(fault.message, name.span, fault.hint) from None
        if found:
            return found
        alike = [own for own in self.variables if plain(own) == name.text]
        return self.lookup(alike[0]) if len(alike) == 1 else None

    def variable(self, name: s.Name) -> Variable:
        if found := self.find(name):
            return found
        owners = [variable for variable in self.variables.values() if name.text in variable.states]
        if name.text in self.events:
            hint = "It is a named event, which has no states."
        elif owners:
            hint = f"It is a state: write {quoted(owners[0].name)} = {quoted(name.text)}."
        elif name.text in self.symbols:
            hint = "It is a parameter, and only variables and plain numbers can stand here."
        else:
            hint = suggest(name.text, map(quoted, [*self.variables, *self.events]), "variables")
        raise InputError(f"There is no variable {quoted(name.text)}.", name.span, hint)

    def categories(self, name: s.Name) -> Variable:
        """The variable, with states. A table's numeric codes count as such."""
        variable = self.variable(name)
        if self.rows and not variable.states:
            variable = self.rows.categories(variable.name)
        if not variable.states:
            hint = f"Speak of its mean or of a band, as in mean({quoted(name.text)}) or Q({quoted(name.text)} > 0)."
            raise InputError(
                f"{quoted(name.text)} holds measurements, not a list of states.", name.span, hint
            )
        return variable

    def event(self, node: s.Node | None) -> f.Event:
        if node is None:
            return f.ALWAYS
        if isinstance(node, s.Test):
            return self._test(node)
        if isinstance(node, s.Name):
            return self.events.get(node.text) or self._truth(node)
        if isinstance(node, s.Logic):
            return _connected(node.connective, [self.event(part) for part in node.parts])
        if isinstance(node, s.Comparison):
            links = zip(node.operands, node.relations, node.operands[1:], strict=False)
            return f.conjunction(*(self._compared(*link, node) for link in links))
        raise InputError("Expected an event, but this is a number.", node.span)

    def _truth(self, name: s.Name) -> f.Event:
        variable = self.variable(name)
        if variable.true_state is not None:
            return f.Is(variable.name, (variable.true_state == 0, variable.true_state == 1))
        shown, states = quoted(variable.name), [quoted(state) for state in variable.states]
        hint = (
            f"Write {shown} = {states[0]}. {suggest('', states, 'states')}"
            if states
            else f"Write {shown} > 0, say."
        )
        raise InputError(f"{shown} is not simply true or false, so it is not an event.", name.span, hint)

    def _test(self, test: s.Test) -> f.Event:
        relation, first = test.relation, test.states[0]
        found = self.find(test.variable)
        if not found and relation != "in" and _number(test.variable) is not None:
            return self._compared(test.variable, relation, first, test)
        variable = found or self.variable(test.variable)
        if relation == "=" and first.text in variable.places:
            return f.in_state(variable, variable.places[first.text])
        if relation not in ("=", "!=", "in"):
            return self._compared(test.variable, relation, first, test)
        places = [_place(variable, state) for state in test.states]
        others = [
            self._other(variable, n, test) for n, at in zip(test.states, places, strict=True) if at is None
        ]
        if chosen := set(places) - {None}:
            others.append(
                f.Is(variable.name, tuple(index in chosen for index in range(len(variable.states))))
            )
        holds = f.disjunction(*others)
        return f.negation(holds) if relation == "!=" else holds

    def _other(self, variable: Variable, name: s.Name, test: s.Test) -> f.Event:
        """Where the variable equals something that is not one of its states."""
        if self.rows and name.text.lower() == "blank":
            return f.Blank(variable.name)
        other = None if self._literal(name) is not None or test.relation == "in" else self.find(name)
        if not variable.states or (other and variable.numbers and other.numbers is not None):
            return self._compared(test.variable, "=", name, test)
        places = [_place(variable, s.Name(name.span, state)) for state in other.states] if other else []
        if not other or all(place is None for place in places):
            raise _no_state(variable, name)
        own = f.Value(variable.name, tuple(map(float, range(len(variable.states)))))
        theirs = f.Value(other.name, tuple(1.0 if place is None else -float(place) for place in places))
        return f.Exceeds(f.Operation("+", (own, theirs)), "=", test.span.text)

    def _compared(self, left: s.Node, relation: str, right: s.Node, whole: s.Node) -> f.Event:
        if self._literal(left) is not None and self._literal(right) is None:
            left, relation, right = right, s.REVERSED[relation], left
        number = self._literal(right)
        if isinstance(left, s.Name) and number is not None and (variable := self.find(left)):
            if not variable.states:
                return f.Compares(variable.name, relation, float(number))
            self._require_numbers(variable, left, "order")
            return f.Is(
                variable.name,
                tuple(f.COMPARISONS[relation](np.array(variable.decimals), np.array(number)).tolist()),
            )
        first, second = self.operand(left, "order"), self.operand(right, "order")
        if isinstance(first, float) and isinstance(second, float):
            raise InputError("This compares two numbers, and speaks of no variable.", whole.span)
        difference = f.Operation("+", (first, f.Operation("neg", (second,))))
        return f.Exceeds(difference, relation, whole.span.text)

    def _literal(self, node: s.Node) -> Decimal | None:
        """The number that this is, unless it is a variable's name in quotes, such as "2020"."""
        number = _number(node)
        in_quotes = isinstance(node, s.Name) and node.span.text[1:-1] == node.text
        return (
            None if number is None or (isinstance(node, s.Name) and in_quotes and self.find(node)) else number
        )

    def operand(self, node: s.Node, what: str) -> f.Operand:
        """Arithmetic over columns. `what` is wanted of it, as in "mean"."""
        if (number := self._literal(node)) is not None:
            return float(number)
        if isinstance(node, s.Name):
            variable = self.variable(node)
            if variable.numbers is None and variable.true_state is not None and what != "order":
                return f.Value(
                    variable.name, (float(variable.true_state == 0), float(variable.true_state == 1))
                )
            self._require_numbers(variable, node, what)
            return f.Value(variable.name, variable.numbers or (), rounded=variable.rounded)
        if not isinstance(node, s.Call):
            hint = "Only variables, plain numbers and arithmetic can stand here. A tail mean is written "
            hint += "mean(x | x <= quantile(x, 0.05)), and the share of an event Q(a > b)."
            raise InputError("This has no value in a single row or world.", node.span, hint)
        operands = tuple(self.operand(part, what) for part in node.arguments)
        if base := LOG_BASES.get(node.function):
            return _operation("/", _operation("log", *operands), math.log(base))
        return _operation(node.function, *operands)

    def _require_numbers(self, variable: Variable, name: s.Name, what: str) -> None:
        if variable.numbers is not None:
            return
        odd = next(state for state in variable.states if Variable("", (state,)).numbers is None)
        message = f"{quoted(variable.name)} has no {what}, since its state {quoted(odd)} is not a number."
        hint = ""
        if self.rows:
            column = self.rows.variables.use(variable.name)
            if (found := (column.values == variable.places[odd]) & ~column.is_blank).any():
                place = self.rows.variables.place(int(found.argmax()))
                hint = f"It is first in {place}. Make such cells plain numbers, or blank."
        raise InputError(message, name.span, hint)

    def place(self, variable: Variable, state: s.Name) -> int:
        """The index of a state."""
        place = _place(variable, state)
        if place is None:
            raise _no_state(variable, state)
        return place


def _operation(function: str, *operands: f.Operand) -> f.Operand:
    operation = f.Operation(function, operands)
    if not all(isinstance(operand, float) for operand in operands):
        return operation
    with np.errstate(all="ignore"):
        return float(f.computed(operation, {}))


def _connected(connective: str, events: list[f.Event]) -> f.Event:
    match connective:
        case "not":
            return f.negation(events[0])
        case "and":
            return f.conjunction(*events)
        case "or":
            return f.disjunction(*events)
        case "implies":
            return f.disjunction(f.negation(events[0]), events[1])
    same = events[0]
    for other in events[1:]:
        same = f.disjunction(f.conjunction(same, other), f.conjunction(f.negation(same), f.negation(other)))
        f.require_modest(same)
    return same


def _place(variable: Variable, name: s.Name) -> int | None:
    """A state by its name; or else by its number, as true or false, or without its typesetting."""
    if name.text in variable.places:
        return variable.places[name.text]
    number = _number(name)
    if number is not None and variable.numbers:
        return variable.places_by_number.get(number)
    if variable.true_state is not None and number is None:  # 0 and 1 could be taken for indices
        for pair in TRUTH_PAIRS:
            if name.text.lower() in pair:
                return variable.true_state if pair.index(name.text.lower()) else 1 - variable.true_state
    alike = [index for index, state in enumerate(variable.states) if plain(state) == name.text]
    return alike[0] if len(alike) == 1 else None


def _no_state(variable: Variable, name: s.Name) -> InputError:
    hint = suggest(name.text, map(quoted, variable.states), "states")
    return InputError(f"{quoted(variable.name)} has no state {quoted(name.text)}.", name.span, hint)


def _number(node: s.Node) -> Decimal | None:
    match node:
        case s.Number(value=value):
            return value
        case s.Call(function="neg", arguments=[s.Number(value=value)]):
            return value.copy_negate()
        case s.Name(text=text) if not text[:1].isalpha():
            return next(iter(Variable("", (text.replace("−", "-"),)).decimals), None)
    return None
