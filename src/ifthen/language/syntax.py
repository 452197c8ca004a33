"""The syntax tree. Every node keeps the span of its text."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

from ifthen.errors import Span
from ifthen.language.records import tree_node
from ifthen.language.tokens import quoted

RELATIONS = ("=", "!=", "<", "<=", ">", ">=")
REVERSED = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}  # with the sides swapped


@tree_node
class Node:
    span: Span

    def _values(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self.__match_args__)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(self.span)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.span.text!r})"


@tree_node
class Name(Node):
    """A parameter, a variable or a state. As an event, a variable that is true, or a named event."""

    text: str


# Events. A Comparison of arithmetic over columns is one too.


@tree_node
class Test(Node):
    """`X = high`, `X > 3` or `X in {low, high}`. In `a > b`, the "state" is another variable."""

    variable: Name
    relation: str
    states: tuple[Name, ...]


@tree_node
class Logic(Node):
    """not, and, or, implies or iff, over events or over comparisons."""

    connective: str
    parts: tuple[Node, ...]


# Arithmetic and comparisons


@tree_node
class Number(Node):
    value: Decimal


@tree_node
class Call(Node):
    """One of the FUNCTIONS, or the operator +, neg, *, / or ^."""

    function: str
    arguments: tuple[Node, ...]


@tree_node
class Application(Node):
    """A use of a function that `let` defined."""

    function: Name
    arguments: tuple[Node, ...]


@tree_node
class Probability(Node):
    side: str  # P or Q
    event: Node
    given: Node | None
    variant: tuple[Node, ...] = ()  # what stands in Q[...]: a Number, or a Divergence that may name a reading


@tree_node
class Statistic(Node):
    """One of the STATISTICS, such as a mean, of arithmetic over columns."""

    side: str
    kind: str
    arguments: tuple[Node, ...]
    given: Node | None
    variant: tuple[Node, ...] = ()


@tree_node
class End(Node):
    """`lowest Q(C)` or `highest Q(C)`."""

    end: str  # low or high
    term: Node


@tree_node
class Vector(Node):
    """A list. If it has `labels`, they name a state for each item."""

    items: tuple[Node, ...]
    labels: tuple[Name, ...] = ()


@tree_node
class Comparison(Node):
    """A chain such as `0.2 <= Q(A) <= 0.4`, which is also what `Q(A) in [0.2, 0.4]` comes to."""

    operands: tuple[Node, ...]
    relations: tuple[str, ...]


@tree_node
class Around(Comparison):
    """`x = centre ± width`, as the chain `centre - width <= x <= centre + width`."""

    centre: Node
    width: Node


@tree_node
class Trend(Node):
    expression: Node
    increases: bool
    parameter: Name


# What can be learned, besides comparisons


@tree_node
class Degree(Node):
    kind: str  # strength, probability, likelihood ratio or (of a minor premise) confidence
    amount: Node
    width: Node | None = None  # after ±


@tree_node
class Qualifiers(Node):
    """What may follow a statement: `with confidence c` or `from n cases`, and `by wave`."""

    confidence: Node | None
    cases: Node | None
    by: tuple[Name, ...]


@tree_node
class Assertion(Node):
    """An event, or with an antecedent a conditional; certain unless it has a degree."""

    antecedent: Node | None
    event: Node
    degree: Degree | None
    qualifiers: Qualifiers | None = None


@tree_node
class Qualified(Node):
    """Any other statement with its qualifiers."""

    statement: Node
    qualifiers: Qualifiers


@tree_node
class Likelihood(Node):
    variable: Name
    values: Vector


@tree_node
class Balance(Node):
    """`balance age, educ of GROUP to MODEL`. Without a group, it is everyone outside the model."""

    columns: tuple[Node, ...]
    group: Node | None
    model: Node


# Lines


@tree_node
class Brackets(Node):
    low: Node
    high: Node
    includes_low: bool
    includes_high: bool


@tree_node
class Let(Node):
    name: Name
    value: Node
    interval: Brackets | None


@tree_node
class Function(Node):
    """`let d(H, E) = P(H | E) - P(H)`."""

    name: Name
    parameters: tuple[Name, ...]
    body: Node


@tree_node
class NamedEvent(Node):
    name: Name
    event: Node


@tree_node
class Var(Node):
    name: Name
    states: tuple[Name, ...]


@tree_node
class PriorEntry(Node):
    """A row of a network or a cell of a joint table."""

    probability: Probability
    value: Node


@tree_node
class Prior(Node):
    """`prior uniform`, which has no path, or a prior in a file."""

    path: Name | None
    weight: Name | None
    drop_blank: tuple[Name, ...] = ()
    keep_blank: tuple[Name, ...] = ()
    sheet: Name | None = None


@tree_node
class AnyPrior(Prior):
    """`prior any`. A `regular` prior rules out no world."""

    regular: bool = False


@tree_node
class Worth(Node):
    """`prior worth 200 cases`."""

    cases: Node


@tree_node
class Learn(Node):
    statement: Node
    new_stage: bool


@tree_node
class Targets(Node):
    """`targets "census.csv"`. It has no path if Python gave the table."""

    path: Name | None
    sheet: Name | None = None
    qualifiers: Qualifiers | None = None
    new_stage: bool = False


@tree_node
class MinorPremise(Node):
    degree: Degree | None
    new_stage: bool


@tree_node
class Observe(Node):
    statement: Node


@tree_node
class Ask(Node):
    expression: Node
    label: str
    ranged: bool = False  # `ask range ...`
    named: bool = False  # whether the label follows `as`


@tree_node
class Claim(Node):
    formula: Node


@tree_node
class Find(Node):
    formula: Node


@tree_node
class Assume(Node):
    formula: Node


@tree_node
class Divergence(Node):
    name: str
    power: Node | None


@tree_node
class Reading(Node):
    name: str


@tree_node
class KeepStructure(Node):
    pass


@tree_node
class KeepWeights(Node):
    """Bounds on the factor by which any row's weight may change."""

    interval: Brackets
    final: bool = False  # if so, they bound the weights themselves, as multiples of their mean


@tree_node
class ChangeOnly(Node):
    variables: tuple[Name, ...]


@tree_node
class KeepTables(Node):
    variables: tuple[Name, ...]


@tree_node
class Compromise(Node):
    pass


def children(node: Node) -> Iterator[Node]:
    for value in node._values()[1:]:
        for part in value if isinstance(value, tuple) else (value,):
            if isinstance(part, Node):
                yield part


def walk(node: Node) -> Iterator[Node]:
    """The node and all that lie below it."""
    yield node
    for child in children(node):
        yield from walk(child)


def rebuilt(node: Node, change: Callable[[Node], Node]) -> Node:
    """The node with each of its children changed."""

    def changed(value: object) -> object:
        if type(value) is tuple:
            return tuple(map(changed, value))
        return change(value) if isinstance(value, Node) else value

    values: list[Any] = [changed(value) for value in node._values()]
    return type(node)(*values)


def reworded(span: Span, text: str) -> Span:
    """The place of a text that the user did not write in this form, on the line that it comes from."""
    return Span(span.file, span.line, 1, len(text) + 1, text)


def both(first: Node | None, second: Node) -> Node:
    """The conjunction of two events, of which the first may be absent."""
    return second if first is None else Logic(first.span, "and", (first, second))


_STRENGTH = {"iff": 0, "implies": 1, "or": 2, "and": 3, "not": 4}


def show_event(event: Node, inside: str = "") -> str:
    """An event in plain spelling, with only the brackets that it needs `inside` that connective."""
    if isinstance(event, Name):
        return quoted(event.text)
    if not isinstance(event, Logic):
        text = _show_test(event) if isinstance(event, Test) else show_arithmetic(event)
        return f"({text})" if inside == "not" else text
    if event.connective == "not":
        (part,) = event.parts
        if isinstance(part, Logic) and part.connective == "not":
            return show_event(part.parts[0], inside)
        return f"not {show_event(part, 'not')}"
    text = f" {event.connective} ".join([show_event(part, event.connective) for part in event.parts])
    bare = (
        not inside
        or _STRENGTH[inside] < _STRENGTH[event.connective]
        or inside == event.connective != "implies"
    )
    return text if bare else f"({text})"


def _show_test(test: Test) -> str:
    if test.relation == "in":
        return f"{quoted(test.variable.text)} in {{{', '.join(quoted(state.text) for state in test.states)}}}"
    return f"{quoted(test.variable.text)} {test.relation} {quoted(test.states[0].text)}"


_PRECEDENCE = {"+": 1, "*": 2, "/": 2, "neg": 3, "^": 4}


def show_arithmetic(node: Node, weakest: int = 0) -> str:
    """Arithmetic over columns in plain spelling, in brackets if it binds less tightly than `weakest`."""
    match node:
        case Name(text=text):
            return quoted(text)
        case Comparison(operands=[first, *rest], relations=relations):
            links = (f" {sign} {show_arithmetic(side)}" for sign, side in zip(relations, rest, strict=True))
            return show_arithmetic(first) + "".join(links)
        case Call(function=function, arguments=arguments) if function not in _PRECEDENCE:
            return f"{function}({', '.join(map(show_arithmetic, arguments))})"
        case Call(function=function, arguments=[first, *rest]):
            own = _PRECEDENCE[function]
            text = "-" * (function == "neg") + show_arithmetic(first, own + (function == "^"))
            for part in rest:
                if function == "+" and isinstance(part, Call) and part.function == "neg":
                    text += f" - {show_arithmetic(part.arguments[0], own + 1)}"
                else:
                    text += ("^" if function == "^" else f" {function} ") + show_arithmetic(part, own + 1)
            return f"({text})" if own < weakest else text
    return node.span.text
