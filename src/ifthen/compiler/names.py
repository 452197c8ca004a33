"""Resolving the names in terms, arithmetic and comparisons."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import product

import numpy as np

from ifthen import limits
from ifthen.compiler import functions, statistics
from ifthen.compiler.choices import named_variant
from ifthen.compiler.events import LOG_BASES, Events, pointing_at
from ifthen.compiler.expressions import (
    INFERENCES,
    Connective,
    Constant,
    Expression,
    Extreme,
    Formula,
    Inference,
    Quantile,
    Relation,
    Symbol,
    Term,
    Trend,
    apply,
)
from ifthen.errors import InputError, suggest
from ifthen.language import syntax as s
from ifthen.language.tokens import quoted
from ifthen.worlds import features as f
from ifthen.worlds.variables import Variable

_SPREAD_STATES = 5000  # that are each given a term of their own
_GLANCE = 1000  # rows that show where a column's values lie


@dataclass(frozen=True)
class Names(Events):
    functions: Mapping[str, s.Function] = field(default_factory=dict)

    def expanded(self, node: s.Node) -> s.Node:
        return functions.expanded(node, self.functions) if self.functions else node

    def crossing(self, event: s.Node) -> Sequence[s.Name]:
        """The variables of `X` or `X, Y`, if this is a bare list of variables; otherwise nothing."""
        parts = event.parts if isinstance(event, s.Logic) and event.connective == "and" else (event,)
        names = [part for part in parts if isinstance(part, s.Name) and part.text not in self.events]
        return names if len(names) == len(parts) else ()

    def spread(self, node: s.Node) -> list[s.Probability]:
        """Q(X) or Q(X, Y) as a term for each state, unless it is an event, in which case nothing."""
        if not isinstance(node, s.Probability):
            return []
        names = self.crossing(node.event)
        if all(self.variable(name).true_state is not None for name in names):
            return []
        return [replace(node, event=state) for state in self.each_state(names)]

    def each_state(self, names: Sequence[s.Name]) -> list[s.Node]:
        """The events `X = x and Y = y`, the last variable's fastest, as if written at the variables' names."""
        variables = [self.categories(name) for name in names]
        self.require_few(variables)
        tests = [
            [s.Test(name.span, name, "=", (s.Name(name.span, state),)) for state in own.states]
            for name, own in zip(names, variables, strict=True)
        ]
        return [
            parts[0] if len(parts) == 1 else s.Logic(names[0].span, "and", parts) for parts in product(*tests)
        ]

    def require_few(self, variables: Sequence[Variable]) -> None:
        """Refuse to take so many states one by one that time would grow with their square."""
        count = math.prod(len(variable.states) for variable in variables)
        if count > _SPREAD_STATES:
            what = (
                f"states of {', '.join(quoted(variable.name) for variable in variables)} to take one by one"
            )
            limits.require(count, _SPREAD_STATES, what, "Name the states that matter.")

    def term(self, node: s.Probability) -> Term:
        event, given = self.event(node.event), self.event(node.given)
        if self.rows and self.rows.variables.gappy:
            with pointing_at(node.span):
                given = self.rows.condition(event, given, mean=False)
        condition = s.show_event(node.given) if node.given else ""
        variant = named_variant(node.variant, self.expression) if node.variant else None
        return Term(node.side, event, given, node.span, s.show_event(node.event), condition, variant)

    def statistic(self, node: s.Statistic) -> Expression:
        if tail := _tail(node):
            side, quantile = tail
            found = self.statistic(replace(quantile, side=node.side, variant=node.variant))
            assert isinstance(found, Quantile)
            return replace(found, tail=side, span=node.span)
        columns = node.arguments[:1] if node.kind == "quantile" else node.arguments
        operands = [self._varying(column, node.kind) for column in columns]
        given, condition = self._measured(node, operands)
        variant = named_variant(node.variant, self.expression) if node.variant else None

        def mean(values: f.Operand, text: str) -> Term:
            feature = values if isinstance(values, f.Value) else f.Computed(values, text, given)
            return Term(node.side, feature, given, node.span, text, condition, variant)

        texts = [s.show_arithmetic(column) for column in columns]
        if node.kind == "mean":
            return mean(operands[0], texts[0])
        if node.kind in ("quantile", "median"):
            return Quantile(mean(operands[0], texts[0]), self._level(node), None, node.span)
        origins = [self._origin(operand, given) for operand in operands]
        return statistics.spread(node.kind, mean, list(map(statistics.Measured, operands, texts, origins)))

    def _varying(self, node: s.Node, what: str) -> f.Operand:
        if isinstance(node, s.Number) and node.span.text in self.variables:  # a network's variable called 0
            node = s.Name(s.reworded(node.span, f'"{node.span.text}"'), node.span.text)
        operand = self.operand(node, what)
        if isinstance(operand, float):
            raise InputError("This is a plain number, and speaks of no variable.", node.span)
        return operand

    def _measured(self, node: s.Statistic, operands: list[f.Operand]) -> tuple[f.Event, str]:
        """The statistic's condition and its text. In a table, that leaves out the rows with a blank."""
        given, condition = self.event(node.given), s.show_event(node.given) if node.given else ""
        if not self.rows:
            return given, condition
        read = list(dict.fromkeys(leaf.variable for operand in operands for leaf in f.leaves(operand)))
        with pointing_at(node.span):
            filled = self.rows.filled(read, given)
        if filled != f.ALWAYS and not condition:
            condition = " and ".join(f"{quoted(leaf.variable)} != blank" for leaf in f.leaves(filled))
        return filled, condition

    def _level(self, node: s.Statistic) -> Fraction:
        if node.kind == "median":
            return Fraction(1, 2)
        level = self.expression(node.arguments[1])
        if not (isinstance(level, Constant) and 0 < level.value < 1):
            hint = "Write, say, quantile(x, 0.05) or quantile(x, 5%)."
            raise InputError(
                "A quantile's level is a plain number between 0 and 1.", node.arguments[1].span, hint
            )
        return level.value

    def _origin(self, operand: f.Operand, given: f.Event) -> float:
        """A round number among the operand's usual values: 0, if that is one."""
        read = {leaf.variable for leaf in f.leaves(operand)}
        if self.rows:
            rows = np.arange(self.rows.variables.size)
            if given != f.ALWAYS:
                rows = rows[given.on(self.rows.worlds([given]).columns)]
            rows = rows[:: len(rows) // _GLANCE + 1]
            columns = {name: self.rows.variables.use(name).values[rows] for name in read}
        else:
            columns = {name: np.arange(_GLANCE) % len(self.variables[name].states) for name in read}
        with np.errstate(all="ignore"):
            values = f.computed(operand, columns)
        if not len(values := np.sort(values[np.isfinite(values)])):
            return 0.0
        low, middle, high = values[[len(values) // 10, len(values) // 2, -1 - len(values) // 10]].tolist()
        return (
            0.0
            if low <= 0 <= high
            else round(middle, -math.floor(math.log10(high - low)))
            if high > low
            else middle
        )

    def expression(self, node: s.Node) -> Expression:
        if isinstance(node, s.Number):
            return Constant(Fraction(*node.value.as_integer_ratio()))
        match node:
            case s.Probability():
                return self.term(node)
            case s.Name(text=text):
                return Symbol(text) if text in self.symbols else self._inference(node)
            case s.Call(function=function, arguments=arguments):
                values = map(self.expression, arguments)
                if base := LOG_BASES.get(function):
                    return apply("/", apply("log", *values), apply("log", Constant(Fraction(base))))
                return apply(function, *values)
            case s.Statistic():
                return self.statistic(node)
            case s.Application():
                return self.expression(functions.expanded(node, self.functions))
            case s.End():
                return self._extreme(node)
            case s.Vector():
                hint = "Decimals take a point, not a comma. A list suits a whole variable: Q(X) = (0.2, 0.8)."
                raise InputError("Expected one number, but this is a list.", node.span, hint)
        raise InputError("Expected a number, but this is true or false.", node.span)

    def _inference(self, name: s.Name) -> Inference:
        text = name.text
        if text in INFERENCES:
            return Inference(text, name.span)
        if text in self.functions:
            hint = "It is a function: give its arguments in brackets."
        elif text in self.events or self.find(name):
            kind = "an event" if text in self.events else "a variable"
            hint = f"It is {kind}. For a probability, write Q({quoted(text)}) or P({quoted(text)})."
        else:
            hint = f"{suggest(text, self.symbols, 'parameters')} Define one, before its use, with `let`."
        raise InputError(f"There is no parameter {quoted(text)}.", name.span, hint)

    def _extreme(self, node: s.End) -> Extreme:
        term = self.expression(node.term)
        if not (isinstance(term, Term) and term.side == "Q"):
            hint = "Write, say, Q(C | A) or mean(X): a range is over all beliefs that meet the statements."
            raise InputError(
                "Only one probability or mean of the new beliefs has a range.", node.term.span, hint
            )
        return Extreme(term, node.end)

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


def _tail(node: s.Statistic) -> tuple[str, s.Statistic] | None:
    """The side and the quantile of `mean(x | x <= quantile(x, p))`."""
    match node:
        case s.Statistic(
            kind="mean", arguments=[column], given=s.Comparison(operands=[a, b], relations=[sign])
        ):
            if isinstance(a, s.Statistic):
                a, sign, b = b, s.REVERSED[sign], a
            if (
                isinstance(b, s.Statistic)
                and b.kind in ("quantile", "median")
                and b.side == node.side
                and sign[0] in "<>"
            ):
                same = {s.show_arithmetic(each) for each in (column, a, b.arguments[0])}
                return ("lower" if sign[0] == "<" else "upper", b) if len(same) == 1 else None
    return None
