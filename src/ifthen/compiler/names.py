"""Resolving the names in a syntax tree: variables and states in events, parameters in arithmetic."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from ifthen.compiler.expressions import (
    INFERENCES,
    Connective,
    Constant,
    Expression,
    Formula,
    Inference,
    Relation,
    Symbol,
    Term,
    Trend,
    apply,
)
from ifthen.errors import InputError, suggest
from ifthen.language import syntax as s
from ifthen.language.tokens import plain, quoted
from ifthen.worlds import features as f
from ifthen.worlds.variables import TRUTH_PAIRS, Variable


@dataclass(frozen=True)
class Names:
    variables: Mapping[str, Variable]
    lookup: Callable[[str], Variable | None]
    symbols: Mapping[str, object]  # the parameters and derived values

    def variable(self, name: s.Name) -> Variable:
        try:
            found = self.lookup(name.text) or _sole(
                [self.variables[own] for own in self.variables if plain(own) == name.text]
            )
        except InputError as fault:  # in a table's column
            raise InputError(fault.message, name.span, fault.hint) from None
        if found:
            return found
        owners = [variable for variable in self.variables.values() if name.text in variable.states]
        if owners:
            hint = f"It is a state: write {quoted(owners[0].name)} = {quoted(name.text)}."
        elif name.text in self.symbols:
            hint = "It is a parameter, and an event needs a variable."
        else:
            hint = suggest(name.text, map(quoted, self.variables), "variables")
        raise InputError(f"There is no variable {quoted(name.text)}.", name.span, hint)

    def event(self, node: s.Node | None) -> f.Event:
        match node:
            case None:
                return f.ALWAYS
            case s.Logic(connective=connective, parts=parts):
                events = [self.event(part) for part in parts]
                if connective == "not":
                    return f.negation(events[0])
                return f.conjunction(*events) if connective == "and" else f.disjunction(*events)
            case s.Test():
                return _test(self.variable(node.variable), node)
        assert isinstance(node, s.Name)
        variable = self.variable(node)
        if variable.true_state is None:
            name, states = quoted(variable.name), [quoted(state) for state in variable.states]
            hint = (
                f"Write {name} = {states[0]}. {suggest('', states, 'states')}"
                if states
                else f"Write {name} > 0, say."
            )
            raise InputError(f"{name} is not simply true or false, so it is not an event.", node.span, hint)
        return f.Is(variable.name, (variable.true_state == 0, variable.true_state == 1))

    def each_state(self, name: s.Name) -> list[s.Node]:
        """The events `X = state`, as if they had been written at the variable's name."""
        states = self.variable(name).states
        if not states:
            raise InputError(f"{quoted(name.text)} holds measurements, not a list of states.", name.span)
        return [s.Test(name.span, name, "=", (s.Name(name.span, state),)) for state in states]

    def spread(self, node: s.Node) -> list[s.Probability]:
        """Q(X) as a term for each state, where X is not simply true or false; otherwise nothing."""
        if not (isinstance(node, s.Probability) and isinstance(node.event, s.Name)):
            return []
        if self.variable(node.event).true_state is not None:
            return []
        return [replace(node, event=state) for state in self.each_state(node.event)]

    def term(self, node: s.Probability | s.Mean) -> Term:
        condition = s.show_event(node.given) if node.given else ""
        if isinstance(node, s.Probability):
            event, subject = self.event(node.event), s.show_event(node.event)
            return Term(node.side, event, self.event(node.given), node.span, subject, condition)
        variable = self.variable(node.variable)
        value = f.Value(variable.name, _numbers(variable, node.variable, "mean"))
        return Term(node.side, value, self.event(node.given), node.span, quoted(variable.name), condition)

    def expression(self, node: s.Node) -> Expression:
        match node:
            case s.Number(value=value):
                return Constant(Fraction(value))
            case s.Call(function=function, arguments=arguments):
                return apply(function, *map(self.expression, arguments))
            case s.Probability() | s.Mean():
                return self.term(node)
            case s.Name(text=text) if text in self.symbols:
                return Symbol(text)
            case s.Name(text=text) if text in INFERENCES:
                return Inference(text, node.span)
            case s.Name(text=text):
                if self.lookup(text):
                    hint = (
                        f"It is a variable. For a probability, write Q({quoted(text)}) or P({quoted(text)})."
                    )
                else:
                    hint = (
                        f"{suggest(text, self.symbols, 'parameters')} Define one, before its use, with `let`."
                    )
                raise InputError(f"There is no parameter {quoted(text)}.", node.span, hint)
            case s.Vector():
                hint = "Decimals take a point, not a comma. A list suits a whole variable: Q(X) = (0.2, 0.8)."
                raise InputError("Expected one number, but this is a list.", node.span, hint)
        raise InputError("Expected a number, but this is true or false.", node.span)

    def formula(self, node: s.Node) -> Formula:
        match node:
            case s.Logic(connective=connective, parts=parts):
                return Connective(connective, tuple(map(self.formula, parts)))
            case s.Comparison(operands=operands, relations=relations):
                sides = [self.expression(operand) for operand in operands]
                links = tuple(map(Relation, sides, relations, sides[1:]))
                return links[0] if len(links) == 1 else Connective("and", links)
            case s.Trend(expression=expression, increases=increases, parameter=parameter):
                self.expression(parameter)
                return Trend(self.expression(expression), increases, parameter.text)
        raise InputError("Expected a comparison, but this is a number.", node.span, "Write Q(A) < P(A), say.")


def _sole(variables: list[Variable]) -> Variable | None:
    return variables[0] if len(variables) == 1 else None


def _test(variable: Variable, test: s.Test) -> f.Event:
    if not variable.states:
        relation = "=" if test.relation == "in" else test.relation
        return f.disjunction(
            *(f.Compares(variable.name, relation, float(_number(state))) for state in test.states)
        )
    if test.relation in ("=", "!=", "in"):
        chosen = {_state(variable, state) for state in test.states}
        marks = [(index in chosen) != (test.relation == "!=") for index in range(len(variable.states))]
        return f.Is(variable.name, tuple(marks))
    _numbers(variable, test.variable, "order")
    holds = f.COMPARISONS[test.relation](np.array(variable.decimals), _number(test.states[0]))
    return f.Is(variable.name, tuple(holds.tolist()))


def _state(variable: Variable, name: s.Name) -> int:
    if name.text in variable.places:
        return variable.places[name.text]
    written = Variable("", (name.text,)).decimals
    alike = [index for index, state in enumerate(variable.states) if plain(state) == name.text]
    if written and variable.numbers:
        alike = [index for index, number in enumerate(variable.decimals) if number == written[0]]
    elif variable.true_state is not None and not written:  # 0 and 1 could be taken for indices
        truths = [pair.index(name.text.lower()) for pair in TRUTH_PAIRS if name.text.lower() in pair]
        alike = [variable.true_state if truth else 1 - variable.true_state for truth in truths]
    if len(alike) == 1:
        return alike[0]
    hint = suggest(name.text, map(quoted, variable.states), "states")
    raise InputError(f"{quoted(variable.name)} has no state {quoted(name.text)}.", name.span, hint)


def _number(name: s.Name) -> Decimal:
    numbers = Variable("", (name.text.replace("−", "-"),)).decimals
    if not numbers:
        raise InputError(f"Expected a number, but found {quoted(name.text)}.", name.span)
    return numbers[0]


def _numbers(variable: Variable, name: s.Name, what: str) -> tuple[float, ...]:
    if variable.numbers is None:
        odd = next(state for state in variable.states if Variable("", (state,)).numbers is None)
        message = f"{quoted(variable.name)} has no {what}, since its state {quoted(odd)} is not a number."
        raise InputError(message, name.span)
    return variable.numbers
