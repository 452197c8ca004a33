"""Numbers that record what is done with them, so that a model's meaning becomes a straight-line program.

Each number has a fingerprint: its value modulo a large prime when the inputs are arbitrary. Two numbers that
are the same rational function have the same fingerprint, and the tape keeps only the first. So a + (1 - a) is
the constant 1, and a * p / a is p, without any algebra.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from hashlib import blake2b
from typing import Any

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Arithmetic, Array
from ifthen.compiled import kernels
from ifthen.fitting import tape_kernels as op

STEPS = 100_000  # of one tape
_PRIME = 2**127 - 1
_EXACT = {op.ADD: operator.add, op.SUBTRACT: operator.sub, op.MULTIPLY: operator.mul}


def _operator(operation: int, reflected: bool = False) -> Callable[["Traced", Any], "Traced"]:
    def method(self: "Traced", other: Any) -> "Traced":
        if isinstance(other, np.ndarray):
            return NotImplemented  # type: ignore[no-any-return]
        return self.tape.apply(operation, *((other, self) if reflected else (self, other)))

    return method


@dataclass(eq=False, slots=True)
class Traced:
    tape: "Tape"
    index: int
    fingerprint: int
    constant: Fraction | None = None

    __add__ = __radd__ = _operator(op.ADD)
    __mul__ = __rmul__ = _operator(op.MULTIPLY)
    __sub__, __rsub__ = _operator(op.SUBTRACT), _operator(op.SUBTRACT, reflected=True)
    __truediv__, __rtruediv__ = _operator(op.DIVIDE), _operator(op.DIVIDE, reflected=True)

    def __neg__(self) -> "Traced":
        return 0 - self

    def __abs__(self) -> "Traced":
        return self.tape.apply(op.MAXIMUM, self, -self)

    def __eq__(self, other: Any) -> bool:
        """Whether the two are equal whatever the inputs."""
        return self.fingerprint == self.tape.number(other).fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __bool__(self) -> bool:
        return self.fingerprint != 0

    def __pow__(self, power: Any) -> "Traced":
        exponent = self.tape.number(power).constant
        if exponent == 0 or self == 1:
            return self.tape.number(1)
        if exponent is None or abs(exponent) not in (0.5, 1, 2):
            return self.tape.apply(op.POWER, self, power)
        if exponent < 0:
            return 1 / self**-exponent
        return self if exponent == 1 else self * self if exponent == 2 else self.tape.apply(op.SQRT, self)


@dataclass(frozen=True)
class Program:
    code: Array  # a row for each step: its operation and its two operands, which are earlier steps
    constants: Array
    outputs: Array

    def values(self, inputs: Array, count: int) -> Array:
        """The outputs at the first so many points, a row for each."""
        values = np.empty((count, len(self.outputs)))
        self.run(inputs, np.arange(count), values, np.empty((0, 0)))
        return values

    def run(self, inputs: Array, places: Array, values: Array, slopes: Array) -> int:
        """See `tape_kernels.execute`. `inputs` has a row for each input and a column for each point."""
        execute = kernels(op, math.inf).execute
        return int(execute(self.code, self.constants, self.outputs, inputs, places, values, slopes))


class Tape:
    def __init__(self) -> None:
        self.inputs = 0
        self.not_negative: dict[Traced, None] = {}  # the conditions under which the program has an answer
        self._steps: list[tuple[int, int, int, float]] = []
        self._known: dict[int, Traced] = {}
        self._numbers: dict[Any, Traced] = {}
        self.number(0), self.number(1), self.number(-1)

    def number(self, value: Any) -> Traced:
        if isinstance(value, Traced):
            return value
        if value not in self._numbers:
            exact = value if isinstance(value, Fraction) else Fraction(float(value))
            fingerprint = exact.numerator * pow(exact.denominator, -1, _PRIME) % _PRIME
            self._numbers[value] = self._record(fingerprint, op.CONSTANT, 0, 0, exact)
        return self._numbers[value]

    def demand(self, values: Any) -> None:
        """Make it a condition that none of these numbers is negative."""
        self.not_negative.update(dict.fromkeys(map(self.number, np.ravel(values))))

    def input(self) -> Traced:
        self.inputs += 1
        return self._record(_arbitrary(op.INPUT, self.inputs), op.INPUT, self.inputs - 1, 0)

    def apply(self, operation: int, first: Any, second: Any = 0) -> Traced:
        x, y = self.number(first), self.number(second)
        if operation in _EXACT or (operation == op.DIVIDE and y):
            if x.constant is not None and y.constant is not None:
                return self.number(_EXACT.get(operation, operator.truediv)(x.constant, y.constant))
            right = y.fingerprint if operation in _EXACT else pow(y.fingerprint, -1, _PRIME)
            fingerprint = _EXACT.get(operation, operator.mul)(x.fingerprint, right) % _PRIME
        elif x.constant is not None and (operation == op.CHANGE or (operation == op.LOG and x == 1)):
            return self.number(0)
        elif x == 1 and operation == op.GUARD and y == 1:
            return x
        elif not x and operation in (op.EXP, op.EXPREL, op.LOGREL):
            return self.number(1)
        else:
            fingerprint = _arbitrary(operation, x.fingerprint, y.fingerprint)
        if fingerprint in self._known:
            return self._known[fingerprint]
        return self._record(fingerprint, operation, x.index, y.index)

    def _record(
        self, fingerprint: int, operation: int, x: int, y: int, exact: Fraction | None = None
    ) -> Traced:
        limits.require(len(self._steps), STEPS, "steps of arithmetic in one prediction of a theory")
        self._known[fingerprint] = node = Traced(self, len(self._steps), fingerprint, exact)
        self._steps.append((operation, x, y, float(exact or 0)))
        return node

    def arithmetic(self) -> Arithmetic:
        def each(function: Callable[..., Traced], arguments: int = 1) -> Callable[..., Array]:
            elementwise = np.frompyfunc(function, arguments, 1)
            return lambda *arrays: np.asarray(elementwise(*arrays), dtype=object)

        return Arithmetic(
            epsilon=0,
            array=each(self.number),
            exp=each(lambda x: self.apply(op.EXP, x)),
            log=each(lambda x: self.apply(op.LOG, x)),
            log1p=each(lambda x: x * self.apply(op.LOGREL, x)),
            expm1=each(lambda x: x * self.apply(op.EXPREL, x)),
            sqrt=each(lambda x: self.apply(op.SQRT, x)),
            power=each(lambda x, y: self.number(x) ** y, 2),
            minimum=each(lambda x, y: self.apply(op.MINIMUM, x, y), 2),
            maximum=each(lambda x, y: self.apply(op.MAXIMUM, x, y), 2),
        )

    def program(self, outputs: Sequence[Any]) -> Program:
        """The steps that these numbers need."""
        wanted = [self.number(output).index for output in outputs]
        return self._program(wanted, [], self._needed(wanted))

    def system(self, equations: Sequence[Traced], unknowns: Sequence[Traced]) -> tuple[Program, Program]:
        """A program for all that the unknowns do not touch, and one from them and its outputs to the equations."""
        wanted, moving = [each.index for each in equations], {each.index for each in unknowns}
        steps, operands = [], set(wanted)
        for index in self._needed(wanted):
            operation, x, y, _ = self._steps[index]
            if operation > op.INPUT and (x in moving or y in moving):
                moving.add(index)
                steps.append(index)
                operands.update((x, y))
        known = sorted(operands - moving)
        inputs = [each.index for each in unknowns] + known
        return self._program(known, [], self._needed(known)), self._program(wanted, inputs, steps)

    def _needed(self, wanted: list[int]) -> list[int]:
        needed = set(wanted)
        for index in range(max(wanted), -1, -1):
            if index in needed and self._steps[index][0] > op.INPUT:
                needed.update(self._steps[index][1:3])
        return sorted(needed)

    def _program(self, wanted: list[int], inputs: list[int], indices: list[int]) -> Program:
        """The steps at `indices`, after those at `inputs`, which are read instead of being worked out."""
        place = {index: position for position, index in enumerate(inputs + indices)}
        steps = [(op.INPUT, j, 0, 0.0) for j in range(len(inputs))] + [
            self._steps[index] for index in indices
        ]
        code = [(kind, place[x], place[y]) if kind > op.INPUT else (kind, x, y) for kind, x, y, _ in steps]
        return Program(np.array(code), np.array([s[3] for s in steps]), np.array([place[i] for i in wanted]))


def _arbitrary(*key: int) -> int:
    return int.from_bytes(blake2b(repr(key).encode(), digest_size=16).digest()) % _PRIME
