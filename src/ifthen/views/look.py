"""What a user may choose about a figure: its size, its labels, and whether it carries the notes."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypedDict, cast

from ifthen.errors import InputError, suggest

_INCHES = 1, 40  # of each side


class Look(TypedDict, total=False):
    """The keywords that every figure takes. In the texts, what stands between dollar signs is mathematics."""

    size: tuple[float, float] | None  # width and height, in inches
    # For parameters, questions, variables and settings, as in {"s": r"$\lambda$"}.
    labels: Mapping[str, str] | None
    xlabel: str | None
    ylabel: str | None
    title: str | None
    notes: bool  # False leaves out the notes under the figure, which stay in `figure.notes`


@dataclass
class _Naming:
    """The user's labels while a figure is drawn, the names that it has shown, and the texts made of labels."""

    labels: Mapping[str, str]
    names: dict[str, None] = field(default_factory=dict)
    texts: set[str] = field(default_factory=set)


_NAMING: ContextVar[_Naming | None] = ContextVar("naming", default=None)


def taken_from(keywords: Any) -> Look:
    """Remove the keywords of a look from a dict, and check them before any work is done."""
    look: Any = {name: keywords.pop(name) for name in Look.__annotations__ if name in keywords}
    if (size := look.get("size")) is not None:
        try:
            width, height = look["size"] = tuple(map(float, size))
        except (TypeError, ValueError):
            width = height = 0
        if not (_INCHES[0] <= width <= _INCHES[1] and _INCHES[0] <= height <= _INCHES[1]):
            raise InputError(
                f"A figure's size is a width and a height, from {_INCHES[0]} to {_INCHES[1]} inches each."
            )
    if not isinstance(labels := look.get("labels") or {}, Mapping):
        raise InputError("Give the labels as a dict, such as {'s': 'strength'}.")
    for text in [*labels.values(), *(look.get(name) or "" for name in ("xlabel", "ylabel", "title"))]:
        _require_drawable(text)
    return cast(Look, look)


def checked(keywords: Mapping[str, object]) -> Look:
    """The look, if these keywords are one and nothing else."""
    others = dict(keywords)
    look = taken_from(others)
    for name in others:
        raise InputError(
            f"A figure has no keyword {name}.", hint=suggest(name, Look.__annotations__, "keywords")
        )
    return look


def _require_drawable(text: object) -> None:
    if not isinstance(text, str):
        raise InputError(f"A label must be text, not {text!r}.")
    for line in filter(is_mathematics, text.split("\n")):
        from matplotlib.mathtext import MathTextParser

        try:
            MathTextParser("path").parse(line)
        except (ValueError, RecursionError) as error:
            hint = r"Between dollar signs, Matplotlib's subset of TeX applies. For a dollar sign itself, write \$."
            cause = str(error).strip().splitlines()[-1]
            raise InputError(f"Cannot set the label {line} ({cause}).", hint=hint) from None


def is_mathematics(text: str) -> bool:
    """Whether Matplotlib would read it so: it has an even number of dollar signs that are not escaped."""
    count = text.count("$") - text.count(r"\$")
    return count > 0 and count % 2 == 0


def relabelled(text: str) -> str | None:
    """The user's label for a name, or for the names in a text such as "q = 0.2, kl". None if there is none."""
    if (naming := _NAMING.get()) is None:
        return None
    naming.names[text] = None
    parts = [text] if text in naming.labels else re.split(r"(, | [=<>] )(?![^(]*\))", text)
    naming.names.update(dict.fromkeys(parts[::2]))
    if not naming.labels.keys() & parts[::2]:
        return None
    label = "".join(naming.labels.get(part, part.replace("$", r"\$")) for part in parts)
    naming.texts.update(label.split("\n"))
    return label


@contextmanager
def naming(labels: Mapping[str, str]) -> Iterator[set[str]]:
    """While a figure is drawn, `relabelled` knows these labels. Yields the set of the texts made of them."""
    token = _NAMING.set(own := _Naming(labels))
    try:
        yield own.texts
    finally:
        _NAMING.reset(token)
    for name in labels.keys() - own.names.keys():
        raise InputError(
            f"Nothing in the figure is called {name}.", hint=suggest(str(name), own.names, "names")
        )
