"""The bundled theories, and theories by name, file or model."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ifthen.compiler.settings import Options
from ifthen.errors import InputError, suggest
from ifthen.fitting.theory import Theory
from ifthen.loading import load, parse
from ifthen.model import Model
from ifthen.solvers.divergences import NAMED

FOLDER = Path(__file__).parent / "theories"
BASELINE = "means"  # the name under which the plain means stand among the theories
COMPARED = (
    "oaksford-2000",
    "oaksford-chater-2007",
    "eva-2019",
    "hartmann-hahn-2020",
    *(f"sequential:{divergence}" for divergence in ("kl", "inverse-kl", "hellinger", "fitted")),
    *(f"one-step:{divergence}" for divergence in ("kl", "inverse-kl", "hellinger")),
    "dual-source",
)

TheoryLike = str | os.PathLike[str] | Model


class TheoryChoices(Options, total=False):
    """The settings that `Model.solve` takes, for every theory of a fit. It is fitted under each of the divergences."""

    divergence: str | Sequence[str]
    reading: str | None


def bundled() -> dict[str, str]:
    """The text of each bundled theory."""
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.ifthen"))}


@cache
def _bundled(name: str, divergence: str) -> Theory:
    return _theory(parse(bundled()[name], name), name, divergence)


def _theory(model: Model, family: str, divergence: str) -> Theory:
    name = f"{family}:{divergence}" if divergence else family
    if divergence == "fitted":
        model, divergence = model.extend("let power = 0.5 in [-1, 2]"), "alpha(power)"
    return Theory(
        name, family, replace(model.problem, settings=model.problem.configured(divergence=divergence or None))
    )


def _named(source: TheoryLike, divergences: Sequence[str]) -> list[Theory]:
    if isinstance(source, Model):
        family = "own" if source.name == "<text>" else Path(source.name).stem
        return [_theory(source, family, divergence) for divergence in divergences or [""]]
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A theory is a name, a file or a Model, not {type(source).__name__}.")
    name = os.fspath(source)
    if not os.path.lexists(name) and ":" in name:
        name, _, divergence = name.rpartition(":")
        divergences = [divergence]
    if os.path.isfile(name):  # noqa: PTH113 (Path raises on odd names)
        return _named(load(name), divergences)
    if name not in bundled():
        hint = suggest(name, bundled(), "bundled theories")
        raise InputError(f"There is no theory or file {name}.", hint=hint)
    for divergence in divergences:
        if divergence not in (*NAMED, "fitted") and "(" not in divergence:
            hint = suggest(divergence, [*NAMED, "alpha(r)", "fitted"], "divergences")
            raise InputError(f"There is no divergence {divergence}.", hint=hint)
    return [_bundled(name, divergence) for divergence in divergences or [""]]


def chosen_theories(
    sources: TheoryLike | Iterable[TheoryLike] | None,
    choices: Mapping[str, Any],
    default: Sequence[str],
) -> list[Theory]:
    """Each source with the TheoryChoices, under each of their divergences unless it is written NAME:DIVERGENCE."""
    settings: Any = {key: choice for key, choice in choices.items() if choice is not None}
    divergences = settings.pop("divergence", ())
    divergences = [divergences] if isinstance(divergences, str) else divergences
    if not (isinstance(divergences, Sequence) and all(isinstance(each, str) for each in divergences)):
        raise InputError('A theory takes its divergence by name, as in "hellinger" or "alpha(0.3)".')
    several = isinstance(sources, Iterable) and not isinstance(sources, str)
    given: list[Any] = list(sources) if several else [] if sources is None else [sources]  # type: ignore[arg-type]
    theories = [theory for source in given for theory in _named(source, divergences)]
    for name in () if given else default:
        family, varies, _ = name.partition(":")
        theories += _named(family, divergences) if varies and divergences else _named(name, ())
    theories = list(dict.fromkeys(theories))
    names = [theory.name for theory in theories]
    for name in names:
        if names.count(name) > 1 or name == BASELINE:
            hint = "Rename its file, or in Python give it a name with ifthen.parse(text, name)."
            raise InputError(f"The name {name} is taken by another theory.", hint=hint)
    if not settings:
        return theories
    problems = [replace(each.problem, settings=each.problem.configured(**settings)) for each in theories]
    return [Theory(each.name, each.family, problem) for each, problem in zip(theories, problems, strict=True)]
