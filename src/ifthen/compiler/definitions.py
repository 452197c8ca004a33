"""What a model's `let` and `event` lines define. Each may use those before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ifthen.compiler import functions
from ifthen.compiler.expressions import Expression, atoms
from ifthen.compiler.names import Names
from ifthen.compiler.parameters import Parameter, parameter
from ifthen.errors import InputError
from ifthen.language import syntax as s
from ifthen.worlds.features import Event, require_modest

DEFINING_LINES = (s.Let, s.Function, s.NamedEvent)


@dataclass(frozen=True)
class Definitions:
    parameters: dict[str, Parameter]
    derived: dict[str, Expression]
    events: dict[str, Event]
    functions: dict[str, s.Function]


def defined(
    lines: Sequence[s.Node],
    names: Names,
    parameters: Mapping[str, Parameter],
    derived: Mapping[str, Expression],
) -> Definitions:
    """The definitions that `names` knows, and then those of these lines."""
    found = Definitions(dict(parameters), dict(derived), dict(names.events), dict(names.functions))
    symbols = dict(names.symbols)
    names = replace(names, symbols=symbols, events=found.events, functions=found.functions)
    for line in lines:
        if not isinstance(line, DEFINING_LINES):
            continue
        name = line.name.text
        if isinstance(line, s.NamedEvent) and name in names.variables:
            raise InputError(f"{name} is already a variable.", line.name.span, "Give the event another name.")
        if name in (found.events if isinstance(line, s.NamedEvent) else symbols) or name in found.functions:
            raise InputError(f"{name} is defined twice.", line.name.span)
        if isinstance(line, s.NamedEvent):
            found.events[name] = names.event(line.event)
            require_modest(found.events[name])
        elif isinstance(line, s.Function):
            functions.require_sound(line, found.functions)
            found.functions[name] = line
        else:
            expression, symbols[name] = names.expression(line.value), None
            if not any(atoms(expression)):
                found.parameters[name] = parameter(line, expression, names)
            elif line.interval:
                raise InputError(
                    "A derived value has no range of its own.", line.interval.span, "Use `assume`."
                )
            else:
                found.derived[name] = expression
    return found
