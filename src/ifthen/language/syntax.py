"""The syntax tree. Every node keeps the span of its text."""

from dataclasses import dataclass
from decimal import Decimal

from ifthen.errors import Span
from ifthen.language.tokens import quoted

FUNCTIONS = ("log", "exp", "sqrt", "abs", "min", "max")
RELATIONS = ("=", "!=", "<", "<=", ">", ">=")


@dataclass(frozen=True, slots=True)
class Node:
    span: Span


@dataclass(frozen=True, slots=True)
class Name(Node):
    """A parameter, a variable or a state. As an event, a variable that is true."""

    text: str


# Events


@dataclass(frozen=True, slots=True)
class Test(Node):
    """`X = high`, `X > 3` or `X in {low, high}`."""

    variable: Name
    relation: str
    states: tuple[Name, ...]


@dataclass(frozen=True, slots=True)
class Logic(Node):
    """not, and or or over events; those, implies or iff over comparisons."""

    connective: str
    parts: tuple[Node, ...]


# Arithmetic and comparisons


@dataclass(frozen=True, slots=True)
class Number(Node):
    value: Decimal


@dataclass(frozen=True, slots=True)
class Call(Node):
    """One of FUNCTIONS, or the operator +, neg, *, / or ^."""

    function: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Probability(Node):
    side: str  # P or Q
    event: Node
    given: Node | None


@dataclass(frozen=True, slots=True)
class Mean(Node):
    side: str
    variable: Name
    given: Node | None


@dataclass(frozen=True, slots=True)
class Vector(Node):
    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Comparison(Node):
    """A chain such as `0.2 <= Q(A) <= 0.4`."""

    operands: tuple[Node, ...]
    relations: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Trend(Node):
    expression: Node
    increases: bool
    parameter: Name


# What can be learned, besides comparisons


@dataclass(frozen=True, slots=True)
class Degree(Node):
    kind: str  # strength, probability or likelihood ratio
    amount: Node


@dataclass(frozen=True, slots=True)
class Assertion(Node):
    """An event, or with an antecedent a conditional; certain unless it has a degree."""

    antecedent: Node | None
    event: Node
    degree: Degree | None


@dataclass(frozen=True, slots=True)
class Likelihood(Node):
    variable: Name
    values: Vector


# Lines


@dataclass(frozen=True, slots=True)
class Interval(Node):
    low: Node
    high: Node
    includes_low: bool
    includes_high: bool


@dataclass(frozen=True, slots=True)
class Let(Node):
    name: Name
    value: Node
    interval: Interval | None


@dataclass(frozen=True, slots=True)
class Var(Node):
    name: Name
    states: tuple[Name, ...]


@dataclass(frozen=True, slots=True)
class Entry(Node):
    """A row of a network or a cell of a joint table."""

    probability: Probability
    value: Node


@dataclass(frozen=True, slots=True)
class Prior(Node):
    """`prior uniform`, which has no path, or a prior in a file."""

    path: Name | None
    weight: Name | None
    drop_blank: tuple[Name, ...] = ()
    keep_blank: tuple[Name, ...] = ()
    sheet: Name | None = None


@dataclass(frozen=True, slots=True)
class Worth(Node):
    """`prior worth 200 cases`."""

    cases: Node


@dataclass(frozen=True, slots=True)
class Observe(Node):
    statement: Node


@dataclass(frozen=True, slots=True)
class Learn(Node):
    statement: Node
    new_stage: bool


@dataclass(frozen=True, slots=True)
class MinorPremise(Node):
    degree: Degree | None
    new_stage: bool


@dataclass(frozen=True, slots=True)
class Ask(Node):
    expression: Node
    label: str


@dataclass(frozen=True, slots=True)
class Claim(Node):
    formula: Node


@dataclass(frozen=True, slots=True)
class Assume(Node):
    formula: Node


@dataclass(frozen=True, slots=True)
class Divergence(Node):
    name: str
    power: Node | None


@dataclass(frozen=True, slots=True)
class Reading(Node):
    name: str


@dataclass(frozen=True, slots=True)
class KeepStructure(Node):
    pass


@dataclass(frozen=True, slots=True)
class KeepWeights(Node):
    """Bounds on the factor by which any row's weight may change."""

    interval: Interval
    final: bool = False  # if so, they bound the weights themselves, as multiples of their mean


@dataclass(frozen=True, slots=True)
class ChangeOnly(Node):
    variables: tuple[Name, ...]


@dataclass(frozen=True, slots=True)
class KeepTables(Node):
    variables: tuple[Name, ...]


@dataclass(frozen=True, slots=True)
class Compromise(Node):
    pass


def show_event(event: Node, inside: str = "or") -> str:
    """An event in plain spelling, with only the brackets that it needs `inside` that connective."""
    match event:
        case Name(text=text):
            return quoted(text)
        case Test(variable=variable, relation=relation, states=states):
            names = ", ".join(quoted(state.text) for state in states)
            text = f"{quoted(variable.text)} {relation} " + (f"{{{names}}}" if relation == "in" else names)
            return f"({text})" if inside == "not" else text
        case Logic(connective="not", parts=[Logic(connective="not", parts=[part])]):
            return show_event(part, inside)
        case Logic(connective="not", parts=[part]):
            return f"not {show_event(part, 'not')}"
    assert isinstance(event, Logic)
    text = f" {event.connective} ".join(show_event(part, event.connective) for part in event.parts)
    return text if inside in ("or", event.connective) else f"({text})"
