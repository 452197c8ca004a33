"""The choices that are not statements: the divergence, the reading of conditionals, and what to keep."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Constant, Expression, Symbol, atoms
from ifthen.compiler.names import Names
from ifthen.compiler.statements import READINGS
from ifthen.errors import InputError, Span, suggest
from ifthen.language import syntax as s
from ifthen.language.parser import parse_divergence, parse_reading
from ifthen.solvers.divergences import KL, NAMED, POWER_RANGE, Divergence, Generator, Power

DivergenceLike = str | Divergence | Callable[[Array], Array]


@dataclass(frozen=True)
class VaryingPower:
    """alpha(r), where r depends on the parameters."""

    power: Expression
    span: Span

    @property
    def name(self) -> str:
        return f"alpha({self.span.text})"


@dataclass(frozen=True)
class Settings:
    divergence: Divergence | VaryingPower = KL
    reading: str = "conditional"
    keep_structure: bool = False
    weight_bounds: tuple[float, float] | None = None  # of the factor on each row's weight

    def overridden(
        self,
        names: Names,
        divergence: DivergenceLike | None,
        reading: str | None,
        keep_structure: bool | None,
    ) -> "Settings":
        return replace(
            self,
            divergence=self.divergence if divergence is None else _chosen(divergence, names),
            reading=self.reading if reading is None else named_reading(parse_reading(reading)),
            keep_structure=self.keep_structure if keep_structure is None else keep_structure,
        )


def _chosen(divergence: DivergenceLike, names: Names) -> Divergence | VaryingPower:
    if isinstance(divergence, Divergence):
        return divergence
    return (
        Generator(divergence)
        if callable(divergence)
        else named_divergence(parse_divergence(divergence), names)
    )


def named_divergence(line: s.Divergence, names: Names) -> Divergence | VaryingPower:
    if line.name == "alpha" and line.power:
        power = names.expression(line.power)
        if not all(isinstance(atom, Symbol) for atom in atoms(power)):
            raise InputError("The power may depend on parameters only.", line.power.span)
        if isinstance(power, Constant):
            return power_divergence(float(power.value), line.power.span)
        return VaryingPower(power, line.power.span)
    if line.name in NAMED and not line.power:
        return NAMED[line.name]
    hint = suggest(line.name, [*NAMED, "alpha(r)"], "divergences")
    if line.name in ("tv", "total-variation"):
        hint = f"Total variation is not strictly convex, so it picks no single posterior. {hint}"
    raise InputError("There is no such divergence.", line.span, hint)


def power_divergence(power: float, span: Span) -> Power:
    if not abs(power) <= POWER_RANGE:
        raise InputError(
            f"The power must lie between -{POWER_RANGE} and {POWER_RANGE}, but is {power:g}.", span
        )
    return Power(1.0 if abs(power - 1) < 1e-13 else power)


def weight_bounds(ends: Iterable[float], span: Span | None = None) -> tuple[float, float]:
    hint = "They are factors on each row's weight, such as 0.5 and 2, and the weights keep their sum."
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        raise InputError(f"The bounds on weights must be two numbers, not {ends!r}.", span, hint) from None
    if not 0 <= low < 1 < high:
        raise InputError("The bounds on weights must satisfy 0 <= lower < 1 < upper.", span, hint)
    return low, high


def named_reading(line: s.Reading) -> str:
    if line.name not in READINGS:
        raise InputError("There is no such reading.", line.span, suggest(line.name, READINGS, "readings"))
    return line.name
