"""Evaluating expressions, for one setting of the parameters or a batch of them, in any arithmetic.

Every value is an array over the batch, of length 1 where it is the same throughout.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import truediv

import numpy as np

from ifthen.arithmetic import FLOAT, Arithmetic, Array, arithmetic_of
from ifthen.compiler.expressions import Apply, Atom, Constant, Expression, Symbol, reach
from ifthen.errors import Error, InputError, Span, Undefined
from ifthen.status import Status

Measure = Callable[[Atom], Array]


class Checks:
    """What becomes of a value that fails a check. Here, for a single update, it raises an error."""

    def reject(self, values: Array, bad: Array, status: Status, error: Callable[[], Error]) -> Array:
        raise error()

    def require(
        self, values: Array, good: Callable[[], Array], status: Status, error: Callable[[], Error]
    ) -> Array:
        """The values, which have the batch as their last axis, if `good()` is true throughout the batch."""
        passed = good()
        return (
            values if np.count_nonzero(passed) == passed.size else self.reject(values, ~passed, status, error)
        )

    def finite(self, values: Array, span: Span) -> Array:
        def error() -> Error:
            cause = "it divides by 0, overflows, or takes a log or root of a number out of range"
            return Undefined(f"This has no value: {cause}.", span)

        return self.require(values, lambda: np.isfinite(FLOAT.array(values)), Status.UNDEFINED, error)

    def within(self, values: Array, low: float, high: float, what: str, span: Span) -> Array:
        """The values, if they lie from `low` to `high`."""

        def error() -> Error:
            value = float(values[0])
            allowed = f"lie between 0 and {high:g}" if high < math.inf else "not be negative"
            allowed = "be 1, apart from the rounding of its digits" if low else allowed
            hint = f"For a percentage, write {value:g}%." if high == 1 and 1 < value <= 100 else ""
            return InputError(f"{what} must {allowed}, but this is {value:.15g}.", span, hint)

        values = self.finite(values, span)
        return self.require(values, lambda: (values >= low) & (values <= high + 1e-15), Status.INVALID, error)


class BatchChecks(Checks):
    """In a batch, a value that fails becomes NaN, and `status` keeps each member's first fault."""

    def __init__(self, size: int) -> None:
        self.status = np.zeros(size, dtype=np.int8)

    def reject(self, values: Array, bad: Array, status: Status, error: Callable[[], Error]) -> Array:
        self.status[bad & (self.status == Status.SOLVED)] = status
        return np.where(bad, arithmetic_of(values).array(np.nan), values)


class Scope:
    """The parameters' values, and a `measure` that gives those of P and Q terms.

    Derived values belong to the outermost scope: in them P is the original prior, whatever the stage.
    """

    def __init__(
        self,
        values: dict[str, Array],
        derived: Mapping[str, Expression],
        arithmetic: Arithmetic,
        checks: Checks,
        measure: Measure,
    ) -> None:
        self.values, self.derived = values, derived
        self.arithmetic, self.checks, self.measure = arithmetic, checks, measure
        self._outer: Scope | None = None

    def measuring(self, measure: Measure) -> "Scope":
        inner = Scope(self.values, self.derived, self.arithmetic, self.checks, measure)
        inner._outer = self._outer or self
        return inner

    def evaluate(self, expression: Expression) -> Array:
        if isinstance(expression, Apply):
            return self._apply(expression.function, [self.evaluate(part) for part in expression.arguments])
        if isinstance(expression, Constant):
            return self.arithmetic.array([expression.value])
        if isinstance(expression, Symbol):
            name = expression.name
            return self.values[name] if name in self.values else (self._outer or self)._derive(expression)
        return self.measure(expression)

    def each(self, expressions: Sequence[Expression]) -> Array:
        """The values of the expressions, as the rows of one array."""
        constants = [expression.value for expression in expressions if isinstance(expression, Constant)]
        if len(constants) == len(expressions):
            if self.arithmetic is FLOAT:  # at a third of the cost of NumPy's conversion
                return np.array([truediv(*value.as_integer_ratio()) for value in constants])[:, None]
            return self.arithmetic.array(constants)[:, None]
        return stacked([self.evaluate(expression) for expression in expressions])

    def _derive(self, symbol: Symbol) -> Array:
        # In the order of definition, so that a long chain of lets needs no deep recursion.
        needed = {atom.name for atom in reach([symbol], self.derived) if isinstance(atom, Symbol)}
        for name, expression in self.derived.items():
            if name in needed and name not in self.values:
                self.values[name] = self.evaluate(expression)
        return self.values[symbol.name]

    def _apply(self, function: str, values: list[Array]) -> Array:
        arithmetic = self.arithmetic
        if function == "+":
            total = reduce(np.add, values)
            return self.cancelled(total, lambda: reduce(np.add, map(np.abs, values)))
        of_one = {"neg": np.negative, "abs": np.abs}
        if len(values) == 1:
            return np.asarray((of_one.get(function) or getattr(arithmetic, function))(values[0]))
        of_two = {"*": np.multiply, "/": np.divide, "^": arithmetic.power}
        return reduce(of_two.get(function) or getattr(arithmetic, f"{function}imum"), values)  # type: ignore[arg-type]

    def cancelled(self, total: Array, scale: Callable[[], Array]) -> Array:
        """A sum, made exactly 0 where it is only the rounding of its terms, whose sizes add up to `scale`."""
        if self.arithmetic.epsilon:
            noise = np.abs(total) < self.arithmetic.array(2 * self.arithmetic.epsilon) * scale()
            if np.count_nonzero(noise):
                return np.where(noise, self.arithmetic.array(0), total)
        return total


def stacked(values: list[Array]) -> Array:
    """Arrays over the batch, some of them of length 1, as the rows of one array."""
    size = max(map(len, values))
    if size == 1:
        return np.concatenate(values)[:, None]
    rows = np.empty((len(values), size), dtype=np.result_type(*{value.dtype for value in values}))
    for row, value in zip(rows, values, strict=True):
        row[:] = value
    return rows
