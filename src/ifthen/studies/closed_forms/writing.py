"""A case's rational functions as SymPy expressions, arranged as a person would write them.

Multiplied out, k + (1 - k) a p is k + a p - a k p, and larger formulas are then past reading.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy

from ifthen.studies.closed_forms.boxes import Polynomial, Side, sign_on, variables
from ifthen.studies.closed_forms.cases import Case, Quotient, Unknown, factored
from ifthen.studies.closed_forms.formula import written_out

_MOST_TERMS = 150  # of a polynomial whose arrangements are compared
_COMPARED = 2  # of the ways to split it, those that are followed to the end
_RELATIONS = {(1,): ">", (-1,): "<", (0,): "==", (0, 1): ">=", (-1, 0): "<=", (-1, 1): "!="}


class FormulaWriter:
    """`typical` holds the free parameters' values. Each factor is written so as to be positive there.

    The parameters in `shares` sum to 1, so their sum is left out as a factor.
    """

    def __init__(self, typical: Mapping[str, float], taken: Iterable[str], shares: Sequence[int]) -> None:
        self.symbols = [sympy.Symbol(name) for name in typical]
        self.typical, self.taken = list(map(Fraction, typical.values())), set(taken)
        self.shares, self.where = shares, dict[Any, Any]()

    def expression(self, case: Case, value: Quotient) -> Any:
        if not value:
            return sympy.S.Zero
        bottom, below = self._factors(case, value.denom)
        top, above = self._factors(case, value.numer, bottom)
        return sympy.Mul(sympy.Rational(top, bottom), *above, *(1 / factor for factor in below))

    def spelled_out(self, expression: Any) -> Any:
        return written_out(expression, self.where)

    def relation(self, case: Case, polynomial: Polynomial, signs: Iterable[int]) -> Any:
        """That a polynomial has one of these signs, with its negative terms moved to the other side."""
        content, factors = self._factors(case, polynomial, 1)
        allowed = tuple(sorted(sign * (1 if content > 0 else -1) for sign in signs))
        if not factors or allowed not in _RELATIONS:
            return sympy.true if 1 in allowed else sympy.false
        whole = sympy.Mul(*factors)
        right = -sympy.Add(*(term for term in sympy.Add.make_args(whole) if term.as_coeff_Mul()[0] < 0))
        left = whole + right
        scale = (
            (right if left.is_number else left).as_coeff_Mul()[0] if left.is_number or right.is_number else 1
        )
        relation = sympy.Rel(left / (scale or 1), right / (scale or 1), _RELATIONS[allowed])
        return relation.reversed if left.is_number and relation.is_Relational else relation

    def _factors(self, case: Case, polynomial: Polynomial, like: int = 0) -> tuple[int, list[Any]]:
        """The content and the factors. If a factor may have either sign, the content gets the sign of `like`."""
        content, factors = factored(polynomial)
        unit = sum(polynomial.ring.gens[index] for index in self.shares)
        factors = [(factor, power) for factor, power in factors if factor != unit]
        signs = [-1 if self._typically(factor) < 0 else 1 for factor, _ in factors]
        content *= math.prod(sign**power for sign, (_, power) in zip(signs, factors, strict=True))
        for place, (factor, power) in enumerate(factors):
            if content * like < 0 and power % 2 and not _sign_of_probabilities(factor):
                signs[place], content = -signs[place], -content
        return content, [
            self._sum(case, f * sign) ** power for sign, (f, power) in zip(signs, factors, strict=True)
        ]

    def _typically(self, polynomial: Polynomial) -> Fraction:
        point = self.typical + [Fraction(2)] * polynomial.ring.ngens
        return Fraction(sum(int(c) * math.prod(map(pow, point, powers)) for powers, c in polynomial.items()))

    def _sum(self, case: Case, polynomial: Polynomial) -> Any:
        ring = polynomial.ring
        if len(_arranged(polynomial)[1]) == 1:
            used = variables(polynomial)
            symbols = [self._variable(case, index) if index in used else 1 for index in range(ring.ngens)]
            return polynomial.as_expr(*symbols)

        parts = _arranged(polynomial)[1]
        terms = [self._factors(case, part) for part in parts]
        return sympy.Add(*(content * sympy.Mul(*factors) for content, factors in terms))

    def _variable(self, case: Case, index: int) -> Any:
        if index < len(self.symbols):
            return self.symbols[index]
        unknown = case.unknowns[index - len(self.symbols)]
        if unknown.function == "tilt":
            return self._named(self._tilt(case, unknown))
        function = {"power": sympy.Pow, "exp": sympy.exp, "log": sympy.log}[unknown.function]
        return function(*(self.expression(case, argument) for argument in unknown.arguments))

    def _tilt(self, case: Case, unknown: Unknown) -> Any:
        power, *shares = unknown.arguments
        r, half = self.expression(case, power), len(shares) // 2
        pairs = zip(shares[:half], shares[half:], strict=True)
        ratios = [(self.expression(case, new / old), self.expression(case, new)) for old, new in pairs]
        if r == 1:
            return sympy.Mul(*(ratio**new for ratio, new in ratios))
        written = [self.expression(case, share) for share in shares]
        terms = [new**r * old ** (1 - r) for old, new in zip(written[:half], written[half:], strict=True)]
        return sympy.Add(*terms) ** (1 / (r - 1))

    def _named(self, value: Any) -> Any:
        if value not in self.where.values():
            name = next(
                n for i in range(1, len(self.taken) + 2) if (n := f"L{i if i > 1 else ''}") not in self.taken
            )
            self.taken.add(name)
            self.where[sympy.Symbol(name)] = value
        return next(symbol for symbol, known in self.where.items() if known == value)


@lru_cache(maxsize=10_000)
def _arranged(polynomial: Polynomial) -> tuple[float, tuple[Polynomial, ...]]:
    """An irreducible polynomial as the sum that leaves the least to write, after how much that is."""
    if not 2 < len(polynomial) <= _MOST_TERMS:
        return _letters(polynomial), (polynomial,)
    rough = sorted(_splits(polynomial), key=lambda parts: _length(parts, _letters))
    options = [(_length(parts, lambda factor: _arranged(factor)[0]), parts) for parts in rough[:_COMPARED]]
    return min([(_letters(polynomial), (polynomial,)), *options], key=lambda option: option[0])


def _letters(polynomial: Polynomial) -> float:
    """How much it takes to write a polynomial that is multiplied out. Minus signs count, except in 1 - x."""
    minuses = min(sum(c < 0 for c in polynomial.values()), sum(c > 0 for c in polynomial.values()))
    letters = sum(
        sum(map(bool, powers)) + (abs(c) > 1 or not any(powers)) for powers, c in polynomial.items()
    )
    return float(letters + minuses * (len(polynomial) > 2))


def _sign_of_probabilities(polynomial: Polynomial) -> int:
    """The sign that a polynomial has while its variables lie between 0 and 1, or 0 if it may have either."""
    return sign_on(polynomial, [Side(Fraction(0), Fraction(1))] * polynomial.ring.ngens)[0]


def _length(parts: tuple[Polynomial, ...], of_factor: Callable[[Polynomial], float]) -> float:
    """Sums of positive parts read best, since they are sums of probabilities."""
    signs = list(map(_sign_of_probabilities, parts))
    factors = [factored(part) for part in parts]
    numbers = sum(abs(content) > 1 or not rest for content, rest in factors)
    minuses = (1 in signs and -1 in signs) + 2 * sum(len(part) == 2 and part.is_linear for part in parts)
    length = numbers + 0.9 * minuses + sum(of_factor(factor) for _, rest in factors for factor, _ in rest)
    return float(length * 1.25 ** signs.count(0))


def _splits(polynomial: Polynomial) -> Iterator[tuple[Polynomial, Polynomial]]:
    """Ways to write it as a sum of two parts, of which one at least has x or 1 - x as a factor."""
    for index in variables(polynomial):
        x = polynomial.ring.gens[index]
        at_zero, at_one = polynomial.subs(x, 0), polynomial.subs(x, 1)
        if polynomial.degree(index) == 1:
            yield x * at_one, (1 - x) * at_zero
        yield at_zero, polynomial - at_zero
        yield at_one, polynomial - at_one
