"""Asking z3 whether some polynomial conditions can hold together. The conditions are texts in SMT-LIB.

Its work is limited by its own count of steps, so the answers do not depend on the machine or its load. The work
needed varies a thousandfold with the order of the variables, so many short tries beat one long one.
"""

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import z3

from ifthen.studies.closed_forms.boxes import Polynomial, Side

_FIRST_STEPS = 200_000  # which take about 30 ms
_TRIES_TO_DOUBLE, _MOST_DOUBLINGS = 4, 5
_STEPS_A_MILLISECOND = 100  # the clock ends a try that is this slow, since some of z3's work goes uncounted


@cache
def _context() -> Any:
    return z3.Context()


def start_afresh() -> None:
    """Forget earlier questions, which would take memory and sway the order of z3's work."""
    _context.cache_clear()


def cost(attempt: int) -> int:
    """The work that an attempt may do, in units of the first's."""
    return 1 << min(attempt // _TRIES_TO_DOUBLE, _MOST_DOUBLINGS)


def solution(conditions: Sequence[str], count: int, attempt: int = 0) -> list[Fraction] | bool:
    """Values of the first `count` variables under which the conditions hold, irrational ones to 30 digits.

    False if there are surely none, and True if this attempt cannot tell. Later attempts work longer.
    """
    context = _context()
    steps = _FIRST_STEPS * cost(attempt)
    tactic = z3.With(z3.Tactic("qfnra-nlsat", context), shuffle_vars=attempt > 0, seed=attempt)
    solver = tactic.solver()
    solver.set(rlimit=steps, timeout=steps // _STEPS_A_MILLISECOND)
    text = "".join(f"(assert {condition})" for condition in conditions)
    solver.from_string("".join(f"(declare-const x{i} Real)" for i in sorted(mentioned(text))) + text)
    answer = solver.check()
    if answer != z3.sat:
        return bool(answer != z3.unsat)
    found = [solver.model().eval(z3.Real(f"x{i}", context), model_completion=True) for i in range(count)]
    return [(x.approx(30) if z3.is_algebraic_value(x) else x).as_fraction() for x in found]


def mentioned(text: str) -> set[int]:
    """The indices of the variables in a condition."""
    return {int(index) for index in set(re.findall(r"x(\d+)", text))}


def within(index: int, side: Side) -> list[str]:
    ends = [(">", side.low, side.includes_low), ("<", side.high, side.includes_high)]
    return [f"({r}{'=' * closed} x{index} {_number(end)})" for r, end, closed in ends if end is not None]


def signed(polynomial: Polynomial, sign: int) -> str:
    return f"({'=><'[sign]} {spelled(polynomial)} 0.0)"


def spelled(polynomial: Polynomial) -> str:
    terms = [
        f"(* {_number(int(coefficient))} 1.0{''.join(f' x{i}' * power for i, power in enumerate(powers))})"
        for powers, coefficient in polynomial.terms()
    ]
    return f"(+ 0.0 {' '.join(terms)})"


def _number(value: Fraction | int) -> str:
    size = f"(/ {abs(value.numerator)}.0 {value.denominator}.0)"
    return f"(- {size})" if value < 0 else size
