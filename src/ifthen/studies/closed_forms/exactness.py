"""The exact numbers behind a model's floats, and the model with some parameters fixed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from ifthen.compiler.expressions import Expression, Inference, Term, reach
from ifthen.compiler.problem import Problem, Range
from ifthen.compiler.settings import Settings, VaryingPower
from ifthen.engine.update import Update
from ifthen.worlds.beliefs import Beliefs


class NoClosedForm(Exception):
    """Its text completes "No closed form is known: ..."."""


def free_ranges(problem: Problem) -> dict[str, Range]:
    return {name: parameter.range for name, parameter in problem.parameters.items() if parameter.range}


def needs_update(problem: Problem, expressions: Sequence[Expression]) -> bool:
    atoms = reach(list(expressions), problem.derived)
    return any(isinstance(atom, Inference) or (isinstance(atom, Term) and atom.side == "Q") for atom in atoms)


def meant(number: float) -> Fraction:
    """The number that a float stands for: a simple fraction that rounds to it, or else its shortest decimal."""
    simple = Fraction(number).limit_denominator(10_000)
    return simple if float(simple) == number else Fraction(repr(float(number)))


def is_short(number: float) -> bool:
    """Whether a float is a decimal as someone would write it, and not a rounded root or quotient."""
    return float(f"{number:.13g}") == number


def fixing(problem: Problem, values: Mapping[str, float] | None) -> Problem:
    """The problem in which these parameters have these values, and no range."""
    checked = problem.values(values)
    fixed = {
        name: replace(problem.parameters[name], exact=meant(checked[name]), range=None)
        for name in values or ()
    }
    return replace(problem, parameters={**problem.parameters, **fixed})


def has_exact_numbers(problem: Problem) -> bool:
    """Whether the prior, the fixed parameters and the ranges' ends have come through without rounding."""
    numbers = []
    for parameter in problem.parameters.values():
        if parameter.range:
            numbers += [parameter.range.low, parameter.range.high]
        elif parameter.exact == parameter.value or parameter.exact == meant(parameter.value):
            numbers.append(parameter.value)
    simple = all(is_short(number) or meant(number).denominator <= 10_000 for number in numbers)
    return simple and not isinstance(problem.prior, Beliefs)


def is_exact(problem: Problem, settings: Settings, points: Sequence[Mapping[str, float]]) -> bool:
    """Whether the solver gets exact numbers at these points. It takes a divergence's power as a decimal."""
    varies = isinstance(settings.divergence, VaryingPower)
    used = [
        Update(problem, settings, point).divergence if varies else settings.divergence for point in points
    ]
    return has_exact_numbers(problem) and all(is_short(getattr(each, "power", 1)) for each in used)
