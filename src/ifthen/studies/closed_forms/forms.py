"""Closed forms as a kind of number, for the engine to compute with. Comparing two of them may split the case."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from ifthen.arithmetic import Arithmetic, Array
from ifthen.compiler.scope import Checks
from ifthen.errors import Error, Span, Undefined
from ifthen.status import Status
from ifthen.studies.closed_forms.boxes import Side
from ifthen.studies.closed_forms.cases import Case, Quotient, Unknown
from ifthen.studies.closed_forms.exactness import NoClosedForm, meant

POSITIVE = Side(Fraction(0))
_HIGHEST_POWER = 64  # of those that are multiplied out


def _arithmetic(operation: Callable[[Quotient, Quotient], Quotient]) -> Callable[["Form", Any], "Form"]:
    def method(self: "Form", other: Any) -> "Form":
        one, two = self.value, lifted(self.case, other).value
        if one is None or two is None:
            return Form(self.case, None)
        if one.denom == 1 and two.denom == 1 and operation is not operator.truediv:  # nothing to cancel
            return Form(self.case, one.raw_new(operation(one.numer, two.numer), one.denom))
        if operation is operator.mul and (one == 1 or two == 1):
            return Form(self.case, two if one == 1 else one)
        return Form(self.case, operation(one, two))

    return method


def _comparison(operation: Callable[[Any, int], bool]) -> Callable[["Form", Any], bool]:
    def method(self: "Form", other: Any) -> bool:
        if isinstance(other, float):  # a bound in one of the engine's checks, less its allowance for rounding
            if math.isinf(other):
                return operation(-other, 0)
            other = round(other, 14)
        return operation((self - other).sign, 0)

    return method


class Form:
    """A rational function of a case's variables, or None for an infinity or NaN."""

    def __init__(self, case: Case, value: Quotient | None) -> None:
        self.case, self.value = case, value

    @property
    def finite(self) -> Quotient:
        if self.value is None:  # floats may go on to a finite answer, as in min(1, 1/0)
            raise NoClosedForm("a division by 0 is used in further steps")
        return self.value

    @property
    def sign(self) -> int:
        return self.case.sign(self.finite)

    @property
    def fraction(self) -> Fraction | None:
        """The value, if it is a constant."""
        top, bottom = self.finite.numer, self.finite.denom
        return Fraction(int(top.LC), int(bottom.LC)) if top.is_ground and bottom.is_ground else None

    def says(self, relation: str, other: Any = 0) -> str:
        return self.case.says((self - other).finite, relation)

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(lambda one, two: two - one)
    _over = _arithmetic(operator.truediv)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)

    def __neg__(self) -> "Form":
        return self * -1

    def __abs__(self) -> "Form":
        return self if self.value is None or self >= 0 else -self

    def __truediv__(self, other: Any) -> "Form":
        return self._over(other) if lifted(self.case, other).sign else Form(self.case, None)

    def __rtruediv__(self, other: Any) -> "Form":
        return lifted(self.case, other) / self

    def __pow__(self, exponent: Any) -> "Form":
        exponent = lifted(self.case, exponent)
        power = exponent.fraction
        if power is not None and power.denominator == 1 and abs(power) <= _HIGHEST_POWER:
            whole = Form(self.case, self.finite ** abs(int(power))) if power else lifted(self.case, 1)
            return 1 / whole if power < 0 else whole
        if self < 0:
            if power is None or power.denominator == 1:
                raise NoClosedForm("a negative number is raised to a power that may be whole")
            return Form(self.case, None)
        if self == 0:
            return Form(self.case, None) if exponent < 0 else lifted(self.case, int(exponent == 0))
        if self.fraction == 1:
            return self

        def facts(result: Form) -> list[str]:
            if power is not None and max(abs(power.numerator), power.denominator) <= 8:
                return [(result**power.denominator).says("=", self**power.numerator)]
            return _same_sign(result - 1, (self - 1) * exponent)

        return unknown("power", [self, exponent], POSITIVE, facts)

    def exp(self) -> "Form":
        if self.fraction == 0:
            return self + 1
        return unknown("exp", [self], POSITIVE, lambda y: _tangent(self, y))

    def log(self) -> "Form":
        if self <= 0:
            return Form(self.case, None)
        if self.fraction == 1:
            return self - 1
        return unknown("log", [self], Side(), lambda x: _tangent(x, self))


def lifted(case: Case, number: Any) -> Form:
    if isinstance(number, Form):
        return number
    return Form(
        case, case.constant(Fraction(number) if isinstance(number, Fraction | int) else meant(float(number)))
    )


def unknown(function: str, arguments: list[Form], side: Side, facts: Callable[[Form], list[str]]) -> Form:
    case = arguments[0].case
    named = Unknown(function, tuple(argument.finite for argument in arguments))
    return Form(case, case.unknown(named, side, lambda variable: facts(Form(case, variable))))


def _same_sign(one: Form, other: Form) -> list[str]:
    return [f"(= {one.says(relation)} {other.says(relation)})" for relation in "><"]


def _tangent(x: Form, y: Form) -> list[str]:
    """What z3 is told of y = exp(x)."""
    between = f"(and {y.says('>', 1 + x)} {(y * (1 - x)).says('<', 1)})"
    return [*_same_sign(x, y - 1), f"(or {x.says('=')} {between})"]


def symbolic(case: Case) -> Arithmetic:
    def each(function: Callable[..., Any], arguments: int = 1) -> Callable[..., Array]:
        mapped = np.frompyfunc(lambda *numbers: function(*(lifted(case, x) for x in numbers)), arguments, 1)
        return lambda *arrays: np.asarray(mapped(*arrays), dtype=object)

    return Arithmetic(
        epsilon=0,
        array=each(lambda x: x),
        exp=each(Form.exp),
        log=each(Form.log),
        log1p=each(lambda x: (1 + x).log()),
        expm1=each(lambda x: x.exp() - 1),
        sqrt=each(lambda x: x ** Fraction(1, 2)),
        power=each(operator.pow, 2),
        minimum=each(min, 2),
        maximum=each(max, 2),
    )


class FormChecks(Checks):
    """The engine's own checks, so that a case in which the model has a fault ends with its error."""

    def reject(self, values: Array, bad: Array, status: Status, error: Callable[[], Error]) -> Array:
        raise Undefined(status.name)  # `error` would word it in floats

    def finite(self, values: Array, span: Span) -> Array:
        if any(form.value is None for form in values):
            raise Undefined("This has no value.", span)
        return values
