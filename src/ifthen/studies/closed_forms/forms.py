"""Closed forms as a kind of number, for the engine to compute with. Comparing two of them may split the case."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable
from decimal import Context
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import sympy

from ifthen.arithmetic import PRECISE, Arithmetic, Array, quietly
from ifthen.compiler.parameters import Exact
from ifthen.compiler.scope import Checks
from ifthen.errors import Error, Span, Undefined
from ifthen.status import Status
from ifthen.studies.closed_forms.boxes import Polynomial, Side
from ifthen.studies.closed_forms.cases import Case, Quotient, Unknown, combined, factored
from ifthen.studies.closed_forms.exactness import NoClosedForm, constant_in

POSITIVE = Side(Fraction(0))
_HIGHEST_POWER = 64  # of those that are multiplied out
_TRIAL_DIVISORS = 10**4  # for the factors of a whole number under a logarithm
# Limits on the constants whose functions are bounded in decimals.
_MODERATE, _MOST_DECADES, _DIGITS = 10**40, 300, 20


def _arithmetic(operation: Callable[[Quotient, Quotient], Quotient]) -> Callable[["Form", Any], "Form"]:
    def method(self: "Form", other: Any) -> "Form":
        other = lifted(self.case, other)
        one, two, unsure = self.value, other.value, self.may_be_infinite or other.may_be_infinite
        if one is None or two is None:
            return Form(self.case, None)
        if one.denom == 1 and two.denom == 1 and operation is not operator.truediv:  # nothing to cancel
            return Form(self.case, one.raw_new(operation(one.numer, two.numer), one.denom), unsure)
        if operation is operator.mul and (one == 1 or two == 1):
            return Form(self.case, two if one == 1 else one, unsure)
        return Form(self.case, combined(operation, one, two), unsure)

    return method


def _comparison(operation: Callable[[Any, int], bool]) -> Callable[["Form", Any], bool]:
    def method(self: "Form", other: Any) -> bool:
        if isinstance(other, float):  # a bound in one of the engine's checks, less its allowance for rounding
            if math.isinf(other):
                return operation(-other, 0)
            other = Fraction(repr(round(float(other), 14)))
        gap = (self - other).without_logs().finite
        for sign in (1, -1):  # x >= 0 needs no split between x > 0 and x = 0
            if operation(-sign, 0) == operation(0, 0) and self.case.never(gap, sign):
                return operation(0, 0)
        return operation(self.case.sign(gap), 0)

    return method


class Form:
    """A rational function of a case's variables, or None for an infinity or NaN.

    The sign of an infinity is not kept. So min(1, 1/0) is 1, or else has no value: it `may_be_infinite`.
    """

    def __init__(self, case: Case, value: Quotient | None, may_be_infinite: bool = False) -> None:
        self.case, self.value, self.may_be_infinite = case, value, may_be_infinite

    def surely_finite(self) -> "Form":
        """For a step that could make a finite number of an infinity."""
        if self.value is None or self.may_be_infinite:
            raise NoClosedForm("a division by 0 is used in further steps")
        return self

    @property
    def finite(self) -> Quotient:
        if self.value is None:
            raise NoClosedForm("a division by 0 is used in further steps")
        return self.value

    @property
    def sign(self) -> int:
        return self.case.sign(self.without_logs().finite)

    @property
    def vanishes(self) -> bool:
        """Whether it is plainly 0 throughout the case. This makes no split."""
        return self.case.reduced(self.finite)[0] == 0

    @property
    def fraction(self) -> Fraction | None:
        """The value, if it is a constant."""
        top, bottom = self.finite.numer, self.finite.denom
        return Fraction(int(top.LC), int(bottom.LC)) if top.is_ground and bottom.is_ground else None

    def says(self, relation: str, other: Any = 0) -> str:
        return self.case.says((self - other).without_logs().finite, relation)

    def without_logs(self) -> "Form":
        """A form of the same sign, in which each factor that is a sum of c log u is the product of u^c, less 1."""
        case, value = self.case, self.finite
        if not any(unknown.function == "log" for unknown in case.unknowns) or not value:
            return self
        product = lifted(case, 1)
        for polynomial in (value.numer, value.denom):
            content, factors = factored(polynomial)
            product *= content
            for factor, power in factors:
                product *= _exponentiated(case, factor) ** (2 - power % 2)
        return product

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
        if (other := lifted(self.case, other)).value is None:
            return self * 0  # or NaN, which stays without a value
        return self._over(other) if other.surely_finite().sign else Form(self.case, None)

    def __rtruediv__(self, other: Any) -> "Form":
        return lifted(self.case, other) / self

    def __pow__(self, exponent: Any) -> "Form":
        exponent = lifted(self.case, exponent).surely_finite()
        power = exponent.fraction
        if self.value is None and power is not None and power > 0:
            return self
        self.surely_finite()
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

        side = _around(PRECISE.power, [self, exponent], 0) or POSITIVE
        return unknown("power", [self, exponent], side, facts)

    def exp(self) -> "Form":
        if self.surely_finite().fraction == 0:
            return self + 1
        top = self.finite.numer
        if self.finite.denom == 1 and (less_one := _exponentiated(self.case, top)).value != self.value:
            return less_one + 1
        side = _around(PRECISE.exp, [self], 0) or POSITIVE
        return unknown("exp", [self], side, lambda y: _tangent(self, y) + _increasing("exp", self, y))

    def log(self) -> "Form":
        if self.value is None or self.surely_finite() <= 0:
            return Form(self.case, None)
        if self.fraction == 1:
            return self - 1
        exponents = _exponents(self)
        for base, value in _known(self.case, "exp"):
            if power := exponents[value.finite.numer]:
                return base * power + (self / value**power).log()
        if (known := _from_known_logs(self.case, exponents)) is not None:
            return known
        side = _around(PRECISE.log, [self], 1) or Side()
        return unknown("log", [self], side, lambda x: _tangent(x, self) + _increasing("log", self, x))


def lifted(case: Case, number: Any) -> Form:
    """A number as a form. A float is refused unless it is a small whole number, as it may have been rounded."""
    if isinstance(number, Form):
        return number
    if isinstance(number, Exact):
        return lifted(case, constant_in(symbolic(case), number))
    if not isinstance(number, Fraction | int):
        if number not in (-1, 0, 1):
            raise NoClosedForm("a number on the way is known only as a float")
        number = int(number)
    return Form(case, case.constant(Fraction(number)))


def total(forms: Iterable[Form], case: Case) -> Form:
    return sum(forms, lifted(case, 0))


def unknown(function: str, arguments: list[Form], side: Side, facts: Callable[[Form], list[str]]) -> Form:
    case = arguments[0].case
    named = Unknown(function, tuple(argument.finite for argument in arguments))
    return Form(case, case.unknown(named, side, lambda variable: facts(Form(case, variable))))


def _extremum(pick: Callable[[Form, Form], Form], one: Form, other: Form) -> Form:
    if one.value is None or other.value is None:
        rest = other if one.value is None else one
        return Form(rest.case, rest.value, may_be_infinite=True)
    return pick(one.surely_finite(), other.surely_finite())


def _around(function: Callable[..., Array], arguments: list[Form], scale: int) -> Side | None:
    """A narrow range that holds a function's value, if its arguments are constants of moderate size.

    Its error in 80 digits is far less than the range's width, which is relative to the value plus `scale`.
    """
    constants = [argument.fraction for argument in arguments]
    if any(constant is None or abs(constant) > _MODERATE for constant in constants):
        return None
    with quietly():
        value = function(*constants).item()
    if not value.is_finite() or abs(value.adjusted()) > _MOST_DECADES or not (value or scale):
        return None
    short = Fraction(Context(_DIGITS + 1).plus(value))
    width = (abs(short) + scale) / 10 ** (_DIGITS - 1)
    return Side(short - width, short + width)


def _known(case: Case, function: str) -> list[tuple[Form, Form]]:
    """The argument and the value of each use of exp, or of log, so far."""
    uses = [each for each in case.unknowns if each.function == function]
    return [(Form(case, each.arguments[0]), Form(case, case.variable(each))) for each in uses]


def _increasing(function: str, argument: Form, value: Form) -> list[str]:
    """The function's values are in the order of its arguments."""
    case, earlier = value.case, _known(value.case, function)[:-1]
    return [
        f"(= {case.says((argument - x).finite, relation)} {case.says((value - y).finite, relation)})"
        for x, y in earlier
        for relation in "><"
    ]


def _exponents(form: Form) -> Counter[Any]:
    """The powers of the irreducible polynomials and small primes whose product is the form, up to its sign."""
    exponents: Counter[Any] = Counter()
    for polynomial, side in ((form.finite.numer, 1), (form.finite.denom, -1)):
        content, factors = factored(polynomial)
        for factor, power in [*factors, *sympy.factorint(abs(content), limit=_TRIAL_DIVISORS).items()]:
            exponents[factor] += side * int(power)
    return exponents


def _from_known_logs(case: Case, exponents: Counter[Any]) -> Form | None:
    """The logarithm of a product of powers of numbers whose logarithms are known, as the sum of those."""
    if not any(exponents.values()):
        return lifted(case, 0)
    if not (known := _known(case, "log")):
        return None
    columns = [*(_exponents(argument) for argument, _ in known), exponents]
    factors = list(dict.fromkeys(factor for column in columns for factor in column))
    reduced, pivots = sympy.Matrix([[column[factor] for column in columns] for factor in factors]).rref()
    if len(known) in pivots:
        return None
    powers = [Fraction(int(power.p), int(power.q)) for power in reduced[: len(pivots), -1]]
    return total((known[place][1] * power for place, power in zip(pivots, powers, strict=True)), case)


def _exponentiated(case: Case, factor: Polynomial) -> Form:
    """For a sum of c log u, the product of u^c less 1, which has its sign. Any other factor stays as it is."""
    logs = {index: each for index, each in case.unknowns_in(factor).items() if each.function == "log"}
    powers = {index: int(factor.coeff(factor.ring.gens[index])) for index in logs}
    if sum(map(bool, powers.values())) < len(factor) or max(map(abs, powers.values())) > _HIGHEST_POWER:
        return Form(case, case.rationals(factor))
    return Form(case, math.prod(logs[i].arguments[0] ** power for i, power in powers.items()) - 1)


def _same_sign(one: Form, other: Form) -> list[str]:
    says = one.case.says  # not Form.says, which would take the logarithms out of the facts about them
    return [f"(= {says(one.finite, relation)} {says(other.finite, relation)})" for relation in "><"]


def _tangent(x: Form, y: Form) -> list[str]:
    """What z3 is told of y = exp(x)."""
    between = f"(and {y.says('>', 1 + x)} {(y * (1 - x)).says('<', 1)})"
    return [*_same_sign(x, y - 1), f"(or {x.says('=')} {between})"]


def symbolic(case: Case, written: Iterable[float] = ()) -> Arithmetic:
    """The arithmetic of a case's forms. The floats in `written` are known to print as their exact values."""
    decimals = {sign * number: sign * Fraction(repr(number)) for number in written for sign in (1, -1)}

    def lift(number: Any) -> Form:
        is_plain = type(number) in (float, np.float64)
        return lifted(case, decimals.get(number, number) if is_plain else number)

    def each(function: Callable[..., Any], arguments: int = 1) -> Callable[..., Array]:
        mapped = np.frompyfunc(lambda *numbers: function(*map(lift, numbers)), arguments, 1)
        return lambda *arrays: np.asarray(
            mapped(*(np.asarray(a, dtype=object) for a in arrays)), dtype=object
        )

    return Arithmetic(
        epsilon=0,
        array=each(lambda x: x),
        exp=each(Form.exp),
        log=each(Form.log),
        log1p=each(lambda x: (1 + x).log()),
        expm1=each(lambda x: x.exp() - 1),
        sqrt=each(lambda x: x ** Fraction(1, 2)),
        power=each(operator.pow, 2),
        minimum=each(partial(_extremum, min), 2),
        maximum=each(partial(_extremum, max), 2),
    )


class FormChecks(Checks):
    """The engine's own checks, so that a case in which the model has a fault ends with its error."""

    def reject(self, values: Array, bad: Array, status: Status, error: Callable[[], Error]) -> Array:
        raise Undefined(status.name)  # `error` would word it in floats

    def finite(self, values: Array, span: Span) -> Array:
        if any(form.value is None for form in values):
            raise Undefined("This has no value.", span)
        return values
