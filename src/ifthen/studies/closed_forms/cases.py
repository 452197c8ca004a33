"""Cases: parts of the parameter space in which every decision of a computation goes the same way.

The engine runs as it is on rational functions of the parameters. Whenever it asks for a sign that the case does
not settle, the case splits: the run goes on with one answer, and is repeated later with each of the others. So
the cases cover the whole space, with its ends, its empty cells and its divisions by zero.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeVar

import sympy
import z3
from sympy.polys.polyerrors import HeuristicGCDFailed

from ifthen.compiler.problem import Range
from ifthen.errors import Conflict, InputError
from ifthen.studies.closed_forms.boxes import Polynomial, Side, sign_on, variables
from ifthen.studies.closed_forms.exactness import NoClosedForm, meant

Quotient = Any  # of SymPy's field of rational functions
Outcome = TypeVar("Outcome")

_UNKNOWNS = 10  # roots, logarithms and the like, in one case
SPLIT_SECONDS = 0.3  # for z3 to rule a part out; if it cannot, the part is kept
_NEGATED = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "=": "=", "!=": "!="}


@dataclass(frozen=True)
class Unknown:
    """A variable that stands for a function which is not rational. z3 knows only some facts about it."""

    function: str
    arguments: tuple[Quotient, ...]


class _Substituted(Exception):
    """The run must start again, because a parameter has been replaced."""


@dataclass
class Case:
    """The variables of `rationals` are the free parameters, and then the `unknowns`."""

    rationals: Any
    values: list[Quotient]  # of the parameters: each is its own variable, unless the case fixes it
    box: list[Side]
    pending: list["Case"]  # shared by all the cases of a space
    signs: dict[Polynomial, int] = field(default_factory=dict)  # of the irreducible polynomials split on
    unknowns: list[Unknown] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)  # about the unknowns, in SMT-LIB

    def constant(self, value: Fraction) -> Quotient:
        ring = self.rationals.ring
        return self.rationals.raw_new(ring(value.numerator), ring(value.denominator))

    def unknown(self, unknown: Unknown, side: Side, facts: Callable[[Quotient], list[str]]) -> Quotient:
        """The variable for a function's value, which lies in `side` and of which the `facts` are true."""
        if unknown not in self.unknowns:
            if len(self.unknowns) == _UNKNOWNS:
                raise NoClosedForm(f"it takes more than {_UNKNOWNS} roots, powers and logarithms")
            self.box.append(side)
            self.unknowns.append(unknown)
            self.facts += facts(self.variable(unknown))
        return self.variable(unknown)

    def variable(self, unknown: Unknown) -> Quotient:
        return self.rationals.gens[len(self.values) + self.unknowns.index(unknown)]

    def sign(self, value: Quotient) -> int:
        """The sign throughout this case, which may first have to be narrowed."""
        sign, open_factors = self.reduced(value)
        for factor, power in open_factors:
            sign = sign and sign * self._decided(factor) ** power
        return sign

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
        if inside and not is_edge:  # it can vanish only at an included end, so split on one of those
            for index in variables(factor):
                for end in self.box[index].ends if index < len(self.values) else ():
                    edge = self.rationals.ring.gens[index] * end.denominator - end.numerator
                    if edge not in self.signs:
                        self._decided(edge)
                        return self._decided(factor)
        candidates = [inside, 0] if inside else [1, -1, 0]
        signs = [s for s in candidates if self.example(signed(factor, s), SPLIT_SECONDS) is not False]
        if not signs:
            raise Conflict("This case is empty.")
        for sign in signs[1:]:
            other = replace(
                self, **{n: getattr(self, n).copy() for n in ("box", "signs", "unknowns", "facts")}
            )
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
        parts = [_smt(factor) for factor, power in factors for _ in range(2 - power % 2)]
        relation = _NEGATED[relation] if sign < 0 else relation
        return f"({relation.replace('!=', 'distinct')} (* {abs(sign)}.0 1.0 {' '.join(parts)}) 0.0)"

    def example(self, statement: str, seconds: float, with_facts: bool = True) -> list[float] | bool:
        """Parameters' values in this case at which the statement may hold.

        False if there are surely none, and True if z3 cannot tell.
        """
        lines = [statement, *(signed(*each) for each in self.signs.items()), *(self.facts * with_facts)]
        for index, side in enumerate(self.box):
            ends = [(">", side.low, side.includes_low), ("<", side.high, side.includes_high)]
            lines += [
                f"({r}{'=' * closed} x{index} {_number(end)})" for r, end, closed in ends if end is not None
            ]
        declarations = "".join(f"(declare-const x{index} Real)" for index in range(len(self.box)))
        solver = z3.SolverFor("QF_NRA")
        solver.set(timeout=max(1, round(1000 * min(seconds, 10**6))))
        solver.from_string(declarations + "".join(f"(assert {line})" for line in lines))
        answer = solver.check()
        if answer != z3.sat:
            return bool(answer != z3.unsat)
        found = [
            solver.model().eval(z3.Real(f"x{i}"), model_completion=True) for i in range(len(self.values))
        ]
        return [float((x.approx(30) if z3.is_algebraic_value(x) else x).as_fraction()) for x in found]


def whole_space(ranges: Sequence[Range]) -> Case:
    rationals, *generators = sympy.field([f"x{i}" for i in range(len(ranges) + _UNKNOWNS)], sympy.ZZ)
    box = [Side(meant(r.low), meant(r.high), r.includes_low, r.includes_high) for r in ranges]
    return Case(rationals, generators[: len(ranges)], box, [])


def each_case(
    ranges: Sequence[Range], run: Callable[[Case], Outcome | None]
) -> Iterator[tuple[Case, Outcome]]:
    """What `run` gives in each case, leaving out those in which it gives None or meets a fault of the model."""
    pending = (first := whole_space(ranges)).pending
    pending.append(first)
    while pending:
        case = pending.pop()
        try:
            outcome = run(case)
        except _Substituted:
            pending.append(case)
        except (Conflict, InputError):
            continue
        except HeuristicGCDFailed:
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
    small = ring.clone(symbols=tuple(ring.symbols[index] for index in used))
    content, factors = polynomial.set_ring(small).factor_list()
    return int(content), [(factor.set_ring(ring), power) for factor, power in factors]


def _at(polynomial: Polynomial, variable: Polynomial, value: Quotient) -> Quotient:
    """A polynomial with a value in place of one variable."""
    total = value.field.zero
    for power in range(max(polynomial.degree(variable), 0), -1, -1):
        total = total * value + value.field(polynomial.coeff_wrt(variable, power))
    return total


def signed(polynomial: Polynomial, sign: int) -> str:
    return f"({'=><'[sign]} {_smt(polynomial)} 0.0)"


def _number(value: Fraction | int) -> str:
    size = f"(/ {abs(value.numerator)}.0 {value.denominator}.0)"
    return f"(- {size})" if value < 0 else size


def _smt(polynomial: Polynomial) -> str:
    terms = [
        f"(* {_number(int(coefficient))} 1.0{''.join(f' x{i}' * power for i, power in enumerate(powers))})"
        for powers, coefficient in polynomial.terms()
    ]
    return f"(+ 0.0 {' '.join(terms)})"
