"""The kinds of number that the engine computes with.

Array code is written once and runs on float64, on 80-digit decimals (to settle what float64 cannot) and on
symbols. Such code uses integer constants only, and takes its functions from an `Arithmetic`.
"""

import decimal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """`array` converts floats, fractions, decimals and arrays of them; the other functions work elementwise."""

    epsilon: float
    array: Callable[[Any], Array]
    exp: Function
    log: Function
    log1p: Function
    expm1: Function
    sqrt: Function
    power: Function
    minimum: Function
    maximum: Function

    def __reduce__(self) -> str:
        """FLOAT and PRECISE are pickled by name, so that results can pass between processes."""
        return "PRECISE" if self is PRECISE else "FLOAT"


class LongFloat(float):
    """A float that can tell 80 digits of the number that it rounds."""

    __slots__ = ()

    @property
    def digits(self) -> Decimal:
        raise NotImplementedError


def _decimal(number: Any) -> Decimal:
    if type(number) is Decimal:
        return number
    if type(number) is int:
        return Decimal(number)
    if isinstance(number, LongFloat):
        return number.digits
    if type(number) is Fraction:
        return _DECIMALS.divide(number.numerator, number.denominator)
    # A float stands for the shortest decimal that rounds to it: whoever passed 0.1 meant a tenth.
    return Decimal(repr(float(number)))


_each_decimal = np.frompyfunc(_decimal, 1, 1)


def _decimals(numbers: Any) -> Array:
    # As objects, so that NumPy does not first turn a list's LongFloats into plain floats.
    each = numbers if isinstance(numbers, np.ndarray) else np.array(numbers, dtype=object)
    return np.asarray(_each_decimal(each), dtype=object)


def _on_decimals(function: Callable[..., Decimal], arguments: int = 1) -> Function:
    each = np.frompyfunc(lambda *numbers: function(*map(_decimal, numbers)), arguments, 1)
    return lambda *arrays: np.asarray(each(*arrays), dtype=object)


def _power(base: Decimal, exponent: Decimal) -> Decimal:
    if exponent % 1 and not 2 * exponent % 1:  # a root is a hundred times quicker than a general power
        return base.sqrt() ** (2 * exponent)
    return base**exponent if exponent else Decimal(1)


FLOAT = Arithmetic(
    epsilon=2.0**-53,
    array=lambda numbers: np.asarray(numbers, dtype=np.float64),
    exp=np.exp,
    log=np.log,
    log1p=np.log1p,
    expm1=np.expm1,
    sqrt=np.sqrt,
    power=lambda base, exponent: base**exponent,  # the operator has fast paths for 2, 1/2 and -1
    minimum=np.minimum,
    maximum=np.maximum,
)

PRECISE = Arithmetic(
    epsilon=1e-79,
    array=_decimals,
    exp=_on_decimals(Decimal.exp),
    log=_on_decimals(Decimal.ln),
    log1p=_on_decimals(lambda x: (1 + x).ln()),
    expm1=_on_decimals(lambda x: x.exp() - 1),
    sqrt=_on_decimals(Decimal.sqrt),
    power=_on_decimals(_power, 2),
    minimum=_on_decimals(lambda x, y: x + y if x != x or y != y else min(x, y), 2),
    maximum=_on_decimals(lambda x, y: x + y if x != x or y != y else max(x, y), 2),
)

_DECIMALS = decimal.Context(prec=80, traps=[])
_SURE_DIGITS = decimal.Context(prec=65, traps=[])


def is_printed_float(number: Decimal) -> bool:
    """Whether it ends after more digits than people write, as 0.1 + 0.2 does in floats, and 1/3 never does."""
    return 15 <= len(number.normalize(_SURE_DIGITS).as_tuple().digits) <= 55


def arithmetic_of(array: Array) -> Arithmetic:
    return PRECISE if array.dtype == object else FLOAT


def epsilon_of(array: Array) -> float:
    """The relative rounding of arithmetic on it, at the present number of digits."""
    return 10.0 ** (1 - max(decimal.getcontext().prec, 80)) if array.dtype == object else FLOAT.epsilon


def more_digits() -> AbstractContextManager[object]:
    """Compute with as many digits as leave their rounding a number that a float can hold."""
    return decimal.localcontext(_DECIMALS, prec=300)


@contextmanager
def quietly() -> Iterator[None]:
    """Compute with 80 digits where decimals are used, and let infinities and NaN through to our checks."""
    with np.errstate(all="ignore"), decimal.localcontext(_DECIMALS):
        yield
