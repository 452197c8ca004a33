"""Divergences and readings by name, as a setting or in Q[...]."""

from collections.abc import Callable, Sequence
from fractions import Fraction

from ifthen.compiler.expressions import Constant, Expression, Symbol, Variant, VaryingPower, atoms
from ifthen.errors import InputError, Span, suggest
from ifthen.language import syntax as s
from ifthen.solvers.divergences import NAMED, POWER_RANGE, Divergence, Power

Resolver = Callable[[s.Node], Expression]

# The event and the condition whose probability "if A then C" speaks of.
READINGS: dict[str, Callable[[s.Node, s.Node], tuple[s.Node, s.Node | None]]] = {
    "conditional": lambda a, c: (c, a),
    "conjunction": lambda a, c: (s.Logic(c.span, "and", (a, c)), None),
    "material": lambda a, c: (s.Logic(c.span, "or", (s.Logic(a.span, "not", (a,)), c)), None),
}

# The literature's other names, without their hyphens.
_SPELLINGS = {
    "kl": "kullbackleibler relativeentropy",
    "inverse-kl": "ikl inversekl invkl inversekullbackleibler reversekl",
    "chi2": "chi^2 chi2 chi² χ2 χ^2 χ² chisquare chisquared pearson",
    "jensen-shannon": "js jsd jensenshannon",
}
_OTHER_NAMES = {other: name for name, others in _SPELLINGS.items() for other in others.split()}
_KL_ROUNDING = 1e-13  # a power this close to 1 is solved as KL


def named_divergence(line: s.Divergence, resolve: Resolver) -> Divergence | VaryingPower:
    if line.name in ("alpha", "α") and line.power:
        return _alpha(resolve(line.power), line.power.span)
    name = line.name if line.name in NAMED else _OTHER_NAMES.get(line.name.replace("-", ""))
    if name in NAMED and not line.power:
        return NAMED[name]
    hint = suggest(line.name, [*NAMED, "alpha(r)"], "divergences")
    if line.name in ("tv", "total-variation"):
        hint = f"Total variation is not strictly convex, so it picks no single posterior. {hint}"
    raise InputError("There is no such divergence.", line.span, hint)


def _alpha(power: Expression, span: Span) -> Power | VaryingPower:
    """A `Power` holds a float, so it stands only for a number that this float prints as."""
    if not all(isinstance(atom, Symbol) for atom in atoms(power)):
        raise InputError("The power may depend on parameters only.", span)
    if isinstance(power, Constant):
        divergence = power_divergence(float(power.value), span)
        if Fraction(repr(divergence.power)) == power.value:
            return divergence
    return VaryingPower(power, span)


def power_divergence(power: float, span: Span) -> Power:
    if not abs(power) <= POWER_RANGE:
        raise InputError(
            f"The power must lie between -{POWER_RANGE} and {POWER_RANGE}, but is {power:g}.", span
        )
    return Power(1.0 if abs(power - 1) < _KL_ROUNDING else power)


def named_reading(line: s.Reading) -> str:
    if line.name not in READINGS:
        raise InputError("There is no such reading.", line.span, suggest(line.name, READINGS, "readings"))
    return line.name


def named_variant(nodes: Sequence[s.Node], resolve: Resolver) -> Variant:
    """What stands in Q[...]: at most one each of a stage, a divergence and a reading."""
    stage, divergence, reading = None, None, None
    for node in nodes:
        if isinstance(node, s.Number):
            if node.value != node.value.to_integral_value():
                raise InputError("A stage is a whole number, as in Q[1](A).", node.span)
            stage, repeated = int(node.value), stage is not None
        elif isinstance(node, s.Divergence) and node.name not in READINGS:
            try:
                divergence, repeated = named_divergence(node, resolve), divergence is not None
            except InputError as error:
                if node.power:
                    raise
                hint = suggest(node.name, [*NAMED, "alpha(r)", *READINGS], "divergences and readings")
                raise InputError("There is no such divergence or reading.", error.span, hint) from None
        else:
            assert isinstance(node, s.Divergence)
            reading, repeated = node.name, reading is not None
        if repeated:
            raise InputError("Q[...] takes one stage, one divergence and one reading at most.", node.span)
    return Variant(stage, divergence, reading, ", ".join(node.span.text for node in nodes))
