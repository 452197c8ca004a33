"""Functions of events and numbers. A use stands for the function's body, with its arguments put in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ifthen import limits
from ifthen.errors import InputError, LimitError
from ifthen.language import syntax as s
from ifthen.language.phrases import unknown_function

_MOST_NODES = 100_000  # in one expansion: each function may double the size of the last


def require_sound(function: s.Function, known: Mapping[str, s.Function]) -> None:
    """Refuse a repeated argument, and the use of any function but an earlier one."""
    for position, name in enumerate(function.parameters):
        if any(name.text == earlier.text for earlier in function.parameters[:position]):
            raise InputError(f"The argument {name.text} is listed twice.", name.span)
    for node in s.walk(function.body):
        if isinstance(node, s.Application):
            _definition(node, known)


def expanded(node: s.Node, functions: Mapping[str, s.Function]) -> s.Node:
    """The phrase without its uses of functions. Each body takes the place of its use in the text."""
    return _Expansion(functions, node).of(node, {}, 0)


def _definition(use: s.Application, functions: Mapping[str, s.Function]) -> s.Function:
    if use.function.text not in functions:
        raise unknown_function(use.function, list(functions))
    function = functions[use.function.text]
    if len(use.arguments) != len(function.parameters):
        form = f"{function.name.text}({', '.join(name.text for name in function.parameters)})"
        hint = "Here a comma separates arguments. Join events with `and`."
        raise InputError(f"This does not have the form {form}.", use.span, hint)
    return function


@dataclass
class _Expansion:
    functions: Mapping[str, s.Function]
    whole: s.Node
    size: int = 0

    def of(self, node: s.Node, bound: Mapping[str, s.Node], depth: int) -> s.Node:
        self.size += 1
        if self.size > _MOST_NODES or depth > 2 * limits.NESTING:
            raise LimitError("With its functions written out, this is too long or too deep.", self.whole.span)
        match node:
            case s.Name(text=text) if text in bound:
                return self.of(bound[text], {}, depth)  # a copy, so that its size counts at each use
            case s.Test(variable=variable, states=states):
                names = [self._name(name, bound) for name in (variable, *states)]
                return replace(node, variable=names[0], states=tuple(names[1:]))
            case s.Application(arguments=arguments):
                function = _definition(node, self.functions)
                values = [self.of(argument, bound, depth + 1) for argument in arguments]
                inner = {name.text: value for name, value in zip(function.parameters, values, strict=True)}
                return replace(self.of(function.body, inner, depth + 1), span=node.span)
        return s.rebuilt(node, lambda child: self.of(child, bound, depth + 1))

    @staticmethod
    def _name(name: s.Name, bound: Mapping[str, s.Node]) -> s.Name:
        value = bound.get(name.text, name)
        if isinstance(value, s.Name):
            return value
        if isinstance(value, s.Number):
            return s.Name(value.span, str(value.value))
        raise InputError(f"The argument {name.text} must be a variable, a state or a number.", value.span)
