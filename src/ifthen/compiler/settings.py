"""The choices that are not statements: the divergence, the reading of conditionals, and what to keep."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from ifthen.arithmetic import Array
from ifthen.compiler.choices import named_divergence, named_reading
from ifthen.compiler.expressions import Constant, Expression, Symbol, Variant, VaryingPower, atoms
from ifthen.compiler.names import Names
from ifthen.compiler.parameters import constant
from ifthen.errors import InputError, Span, suggest
from ifthen.language import syntax as s
from ifthen.language.parser import parse_divergence, parse_reading
from ifthen.solvers.divergences import KL, Divergence, Generator

DivergenceLike = str | Divergence | Callable[[Array], Array]


class Options(TypedDict, total=False):
    """The keywords that override a model's settings, in `solve` and in every study. None overrides nothing."""

    keep_structure: bool | None
    keep_weights: tuple[float, float] | None
    keep_final_weights: tuple[float, float] | None
    compromise: bool | None
    change_only: Iterable[str] | str | None
    keep_tables: Iterable[str] | str | None


class Choices(Options, total=False):
    """The options, and the two settings of which a sweep can take several."""

    divergence: DivergenceLike | None
    reading: str | None


@dataclass(frozen=True)
class Settings:
    divergence: Divergence | VaryingPower = KL
    reading: str = "conditional"
    keep_structure: bool = False
    weight_bounds: tuple[float, float] | None = None  # of the factor on each row's weight
    final_weight_bounds: tuple[float, float] | None = None  # of each row's weight over the mean weight
    compromise: bool = False  # whether statements that clash give way
    worth: Expression | None = None  # the number of cases that the prior counts for
    free_tables: frozenset[str] | None = None  # the variables whose tables may change; None for all

    def overridden(self, names: Names, choices: Choices) -> "Settings":
        for keyword in choices.keys() - Choices.__annotations__.keys():
            hint = suggest(keyword, Choices.__annotations__, "settings")
            raise InputError(f"There is no setting {keyword}.", hint=hint)
        changes: dict[str, Any] = {}
        if (divergence := choices.get("divergence")) is not None:
            changes["divergence"] = _chosen(divergence, names)
        if (reading := choices.get("reading")) is not None:
            changes["reading"] = named_reading(parse_reading(reading))
        if (ends := choices.get("keep_weights")) is not None:
            changes["weight_bounds"] = weight_bounds(ends)
        if (ends := choices.get("keep_final_weights")) is not None:
            changes["final_weight_bounds"] = weight_bounds(ends, final=True)
        if (compromise := choices.get("compromise")) is not None:
            changes["compromise"] = bool(compromise)
        if (keep := choices.get("keep_structure")) is not None:
            changes |= {"keep_structure": bool(keep), "free_tables": self.free_tables if keep else None}
        only, kept = _listed(choices.get("change_only")), _listed(choices.get("keep_tables"))
        if only is not None or kept is not None:
            if keep is not None and not keep:
                raise InputError("Tables can be left as they are only if the structure is kept.")
            changes |= {"keep_structure": True, "free_tables": _free_tables(names, only, kept or ())}
        return replace(self, **changes) if changes else self

    def varied(self, variant: Variant | None) -> "Settings":
        """The settings under which Q[...] is solved."""
        if variant is None:
            return self
        return replace(
            self, divergence=variant.divergence or self.divergence, reading=variant.reading or self.reading
        )

    def amended(self, line: s.Node, names: Names) -> "Settings":
        """These settings after one of the SETTING_LINES."""
        match line:
            case s.Divergence():
                return replace(self, divergence=named_divergence(line, names.expression))
            case s.Reading():
                return replace(self, reading=named_reading(line))
            case s.KeepWeights(interval=interval, final=final):
                ends = [float(constant(end, names)) for end in (interval.low, interval.high)]
                bounds = weight_bounds(ends, line.span, final)
                return (
                    replace(self, final_weight_bounds=bounds)
                    if final
                    else replace(self, weight_bounds=bounds)
                )
            case s.Compromise():
                return replace(self, compromise=True)
            case s.Worth(cases=cases):
                return replace(self, worth=_worth(cases, names))
            case s.ChangeOnly(variables=only):
                free = _free_tables(names, only, ())
                for name in only if self.free_tables is not None else ():
                    if names.variable(name).name not in (self.free_tables or ()):
                        raise InputError(
                            f"An earlier line keeps the table of {name.text} as it is.", name.span
                        )
                return replace(self, keep_structure=True, free_tables=free)
            case s.KeepTables(variables=kept):
                free = _free_tables(names, None, kept)
                return replace(
                    self,
                    keep_structure=True,
                    free_tables=free if self.free_tables is None else free & self.free_tables,
                )
        assert isinstance(line, s.KeepStructure)
        return replace(self, keep_structure=True)


SETTING_LINES = (
    s.Divergence,
    s.Reading,
    s.KeepWeights,
    s.Compromise,
    s.Worth,
    s.ChangeOnly,
    s.KeepTables,
    s.KeepStructure,
)


def _listed(given: Iterable[str] | str | None) -> list[s.Name] | None:
    if given is None:
        return None
    texts = [given] if isinstance(given, str) else map(str, given)
    return [s.Name(Span("<tables>", 1, 1, len(text) + 1, text), text) for text in texts]


def _free_tables(names: Names, only: Sequence[s.Name] | None, kept: Sequence[s.Name]) -> frozenset[str]:
    free = frozenset(names.variables if only is None else (names.variable(name).name for name in only))
    for name in kept if only else ():
        if names.variable(name).name in free:
            raise InputError(f"The table of {name.text} cannot be both changed and kept.", name.span)
    return free - {names.variable(name).name for name in kept}


def _worth(cases: s.Node, names: Names) -> Expression:
    worth = names.expression(cases)
    if not all(isinstance(atom, Symbol) for atom in atoms(worth)):
        raise InputError("The prior's worth may depend on parameters only.", cases.span)
    if isinstance(worth, Constant) and worth.value <= 0:
        hint = "For a prior that counts for almost nothing, write `prior worth 1e-6 cases`."
        raise InputError("The prior must be worth more than 0 cases.", cases.span, hint)
    return worth


def _chosen(divergence: DivergenceLike, names: Names) -> Divergence | VaryingPower:
    if isinstance(divergence, Divergence):
        return divergence
    return (
        Generator(divergence)
        if callable(divergence)
        else named_divergence(parse_divergence(divergence), names.expression)
    )


def weight_bounds(
    ends: Iterable[float], span: Span | None = None, final: bool = False
) -> tuple[float, float]:
    kind = "multiples of the mean weight" if final else "factors on each row's weight"
    hint = f"They are {kind}, such as 0.5 and 2, and the weights keep their sum."
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        raise InputError(f"The bounds on weights must be two numbers, not {ends!r}.", span, hint) from None
    if not 0 <= low < 1 < high:
        raise InputError("The bounds on weights must satisfy 0 <= lower < 1 < upper.", span, hint)
    return low, high
