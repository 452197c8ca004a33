"""Cases: parts of the parameter space in which every decision of a computation goes the same way.

The engine runs as it is on rational functions of the parameters. Whenever it asks for a sign that the case does
not settle, the case splits: the run goes on with one answer, and is repeated later with each of the others. So
the cases cover the whole space, with its ends, its empty cells and its divisions by zero.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeVar

import sympy
from sympy.core.random import seed
from sympy.polys.polyconfig import using
from sympy.polys.polyerrors import HeuristicGCDFailed

from ifthen.errors import Conflict, InputError
from ifthen.studies.closed_forms import smt
from ifthen.studies.closed_forms.boxes import Polynomial, Side, sign_on, variables
from ifthen.studies.closed_forms.exactness import NoClosedForm

Quotient = Any  # of SymPy's field of rational functions
Outcome = TypeVar("Outcome")

UNKNOWNS = 14  # roots, logarithms and the like, in one case
_FACTORING_POINTS = 10  # with SymPy's 3, all may show a spurious factor, which takes minutes to rule out
_NEGATED = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "=": "=", "!=": "!="}


@dataclass(frozen=True)
class Unknown:
    """A variable for a number that is no rational function, of which z3 knows only some facts."""

    function: str
    arguments: tuple[Quotient, ...]


class _Substituted(Exception):
    """The run must start again, because a parameter has been replaced."""


class _Empty(Exception):
    """No point lies in this case."""


@dataclass
class Case:
    """The variables of `rationals` are the free parameters, and then the `unknowns`.

    A `coarse` case splits on a polynomial as it is. Otherwise one that vanishes only at included ends is split
    on those ends, which gives more cases but simpler formulas.
    """

    rationals: Any
    values: list[Quotient]  # of the parameters: each is its own variable, unless the case fixes it
    box: list[Side]
    coarse: bool
    pending: list["Case"] = field(default_factory=list)  # shared by all the cases of a space
    signs: dict[Polynomial, int] = field(default_factory=dict)  # of the irreducible polynomials split on
    unknowns: list[Unknown] = field(default_factory=list)
    facts: dict[int, list[str]] = field(default_factory=dict)  # that bound an unknown, by its index
    premises: list[str] = field(default_factory=list)  # whatever else is known to hold, in SMT-LIB

    def constant(self, value: Fraction) -> Quotient:
        ring = self.rationals.ring
        return self.rationals.raw_new(ring(value.numerator), ring(value.denominator))

    def unknown(self, unknown: Unknown, side: Side, facts: Callable[[Quotient], list[str]]) -> Quotient:
        """The variable for a function's value, which lies in `side` and of which the `facts` are true."""
        if unknown not in self.unknowns:
            if (index := len(self.box)) == self.rationals.ngens:
                raise NoClosedForm(f"it takes more than {UNKNOWNS} roots, powers and logarithms")
            self.box.append(side)
            self.unknowns.append(unknown)
            self.facts[index] = facts(self.variable(unknown))
        return self.variable(unknown)

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        """If the work ends in NoClosedForm, its unknowns are forgotten, unless the case was split meanwhile."""
        known, splits = len(self.unknowns), len(self.signs)
        try:
            yield
        except NoClosedForm:
            if len(self.signs) == splits:
                del self.unknowns[known:], self.box[len(self.values) + known :]
                self.facts = {index: facts for index, facts in self.facts.items() if index < len(self.box)}
            raise

    def unknowns_in(self, polynomial: Polynomial) -> dict[int, Unknown]:
        first = len(self.values)
        return {index: self.unknowns[index - first] for index in variables(polynomial) if index >= first}

    def variable(self, unknown: Unknown) -> Quotient:
        return self.rationals.gens[len(self.values) + self.unknowns.index(unknown)]

    def sign(self, value: Quotient) -> int:
        """The sign throughout this case, which may first have to be narrowed."""
        sign, open_factors = self.reduced(value)
        for factor, power in open_factors:
            sign = sign and sign * self._decided(factor) ** power
        return sign

    def never(self, value: Quotient, sign: int) -> bool:
        """Whether it is plain, without a split, that a value never has this sign, which is 1 or -1."""
        product, open_factors = self.reduced(value)
        insides = [sign_on(factor, self.box)[0] for factor, power in open_factors if power % 2]
        return all(insides) and product * math.prod(insides) != sign

    def reduced(self, value: Quotient) -> tuple[int, list[tuple[Polynomial, int]]]:
        """The product of the signs of a value's factors, as far as they are known, and the other factors."""
        sign, open_factors = int(bool(value)), []
        for polynomial in (value.numer, value.denom) if value else ():
            if known := self._known(polynomial):
                sign *= known
                continue
            content, factors = factored(polynomial)
            sign *= 1 if content > 0 else -1
            for factor, power in factors:
                if (known := self._known(factor)) is None:
                    open_factors.append((factor, power))
                else:
                    sign *= known**power
        return sign, open_factors if sign else []

    def _known(self, polynomial: Polynomial) -> int | None:
        if polynomial in self.signs:
            return self.signs[polynomial]
        sign, strictly = sign_on(polynomial, self.box)
        return sign if strictly else None

    def _decided(self, factor: Polynomial) -> int:
        if (known := self._known(factor)) is not None:
            return known
        inside, _ = sign_on(factor, self.box)
        is_edge = factor.is_linear and len(variables(factor)) == 1
        if inside and not (is_edge or self.coarse):
            for index in variables(factor):
                for end in self.box[index].ends if index < len(self.values) else ():
                    edge = self.rationals.ring.gens[index] * end.denominator - end.numerator
                    if edge not in self.signs:
                        self._decided(edge)
                        return self._decided(factor)
        candidates = [inside, 0] if inside else [1, -1, 0]
        signs = [s for s in candidates if self.allows(smt.signed(factor, s))]
        if not signs:
            raise _Empty
        for sign in signs[1:]:
            own = ("box", "signs", "unknowns", "facts", "premises")
            other = replace(self, **{name: getattr(self, name).copy() for name in own})
            other._narrow(factor, sign)
            self.pending.append(other)
        if self._narrow(factor, signs[0]):
            raise _Substituted
        return signs[0]

    def _narrow(self, factor: Polynomial, sign: int) -> bool:
        """Add that a factor has this sign. Returns whether that gave a parameter a value."""
        self.signs[factor] = sign
        used = variables(factor)
        for index in reversed(used):
            variable = self.rationals.ring.gens[index]
            slope = factor.diff(variable)
            if not slope.is_ground:
                continue
            rest = factor - slope * variable
            if sign and len(used) == 1:
                self.box[index] = self.box[index].beyond(
                    Fraction(-int(rest.LC), int(slope.LC)), sign * int(slope.LC)
                )
            elif not sign and used[-1] < len(self.values):
                root = self.rationals(-rest) / self.rationals(slope)
                # Every value is a polynomial over a whole number.
                self.values = [_at(value.numer, variable, root) / value.denom.LC for value in self.values]
                return True
        return False

    def says(self, value: Quotient, relation: str) -> str:
        """That a value is so related to 0, in SMT-LIB, without the factors whose signs are known."""
        sign, factors = self.reduced(value)
        parts = [smt.spelled(factor) for factor, power in factors for _ in range(2 - power % 2)]
        relation = _NEGATED[relation] if sign < 0 else relation
        return f"({relation.replace('!=', 'distinct')} (* {abs(sign)}.0 1.0 {' '.join(parts)}) 0.0)"

    def allows(self, statement: str) -> bool:
        """Whether the statement may hold somewhere in this case. False is sure, and True is not."""
        return self.example(statement) is not False

    def example(self, statement: str, attempt: int = 0, with_facts: bool = True) -> list[Fraction] | bool:
        """Parameters' values in this case at which the statement may hold, as `smt.solution` gives them."""
        lines = [statement, *self.premises, *(smt.signed(*each) for each in self.signs.items())]
        used = smt.mentioned(" ".join(lines)) | set(range(len(self.values)))
        for index in sorted(self.facts, reverse=True):  # an unknown's facts speak of earlier variables only
            if with_facts and index in used:
                lines += self.facts[index]
                used |= smt.mentioned(" ".join(self.facts[index]))
        lines += [line for index in sorted(used) for line in smt.within(index, self.box[index])]
        return smt.solution(lines, len(self.values), attempt)

    def rests_on_unknowns(self, statement: str) -> bool:
        """If not, an example of the statement is a true one, and no artefact of loose bounds."""
        lines = [statement, *self.premises, *map(smt.spelled, self.signs)]
        return max(smt.mentioned(" ".join(lines)), default=-1) >= len(self.values)


def each_case(
    box: Sequence[Side], run: Callable[[Case], Outcome | None], coarse: bool = False, unknowns: int = UNKNOWNS
) -> Iterator[tuple[Case, Outcome]]:
    """What `run` gives in each case, leaving out those in which it gives None or meets a fault of the model."""
    rationals, *generators = sympy.field([f"x{i}" for i in range(len(box) + unknowns)], sympy.ZZ)
    pending = (whole := Case(rationals, generators[: len(box)], list(box), coarse)).pending
    pending.append(whole)
    while pending:
        case = pending.pop()
        try:
            outcome = run(case)
        except _Substituted:
            pending.append(case)
        except (_Empty, Conflict, InputError):
            continue
        except (HeuristicGCDFailed, RecursionError):  # it recurses on the variables
            raise NoClosedForm("SymPy could not reduce a quotient") from None
        else:
            if outcome is not None:
                yield case, outcome


@lru_cache(maxsize=10_000)
def factored(polynomial: Polynomial) -> tuple[int, list[tuple[Polynomial, int]]]:
    """The content and the irreducible factors. SymPy's work grows with the ring's variables, even unused ones."""
    ring, used = polynomial.ring, variables(polynomial)
    if not used:
        return int(polynomial.LC), []
    if linear := [index for index, degree in enumerate(polynomial.degrees()) if degree == 1]:
        # The factors of a x + b are those that a and b share, and one more. That is found far sooner.
        slope = min((polynomial.diff(ring.gens[index]) for index in linear), key=len)
        shared, _, last = slope.cofactors(polynomial)
        (content, factors), sign = factored(shared), 1 if last.LC > 0 else -1
        return sign * content, sorted([*factors, (sign * last, 1)], key=lambda each: len(each[0]))
    small = ring.clone(symbols=tuple(ring.symbols[index] for index in used))
    seed(0)  # SymPy factors by way of random points, and a proof's time must not be left to chance
    with using(EEZ_NUMBER_OF_CONFIGS=_FACTORING_POINTS):
        content, factors = polynomial.set_ring(small).factor_list()
    return int(content), [(factor.set_ring(ring), power) for factor, power in factors]


def combined(operation: Callable[[Any, Any], Any], one: Quotient, two: Quotient) -> Quotient:
    """A sum, difference, product or quotient in lowest terms.

    SymPy's own way is exponential in the variables. Where the denominators are quick to factor, each factor is
    tried on the numerator instead.
    """
    if operation is operator.truediv:
        operation, two = operator.mul, two.raw_new(two.denom, two.numer)
    bottoms = [one.denom, two.denom]
    if not all(each.is_ground or 1 in each.degrees() for each in bottoms):
        return operation(one, two)
    if operation is operator.mul:
        top = one.numer * two.numer
    elif one.denom == two.denom:
        top, bottoms = operation(one.numer, two.numer), bottoms[:1]
    else:
        top = operation(one.numer * two.denom, two.numer * one.denom)
    bottom, value = top.ring.one, at_a_point(top)
    for content, factors in map(factored, bottoms):
        bottom *= content
        for factor in (factor for factor, power in factors for _ in range(power)):
            # The point tells most factors that do not divide it, and cheaply.
            if value % (at_a_point(factor) or 1) == 0 and not (parts := top.div(factor))[1]:
                top, value = parts[0], at_a_point(parts[0])
            else:
                bottom *= factor
    common = math.gcd(top.content(), bottom.content()) * (1 if bottom.LC > 0 else -1)
    return one.raw_new(top.quo_ground(common), bottom.quo_ground(common))


def at_a_point(polynomial: Polynomial) -> int:
    """Its value at one arbitrary point of whole numbers."""
    point = [101 + index**3 for index in range(polynomial.ring.ngens)]
    return sum(int(c) * math.prod(map(pow, point, powers)) for powers, c in polynomial.items())


def _at(polynomial: Polynomial, variable: Polynomial, value: Quotient) -> Quotient:
    """A polynomial with a value in place of one variable."""
    total = value.field.zero
    for power in range(max(polynomial.degree(variable), 0), -1, -1):
        total = total * value + value.field(polynomial.coeff_wrt(variable, power))
    return total
