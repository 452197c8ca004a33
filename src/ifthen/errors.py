"""Everything that ifthen raises, and the source positions that errors point at."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib import import_module
from typing import Any, NamedTuple


class Span(NamedTuple):
    """A stretch of one line of input. Lines and columns count from 1; `end` is one past the last column."""

    file: str
    line: int
    column: int
    end: int
    source: str  # the whole line

    @property
    def text(self) -> str:
        return self.source[self.column - 1 : self.end - 1]

    def to(self, last: "Span") -> "Span":
        return Span(self.file, self.line, self.column, last.end, self.source)

    def excerpt(self, width: int = 100) -> str:
        """The place, the line (cut to about `width` around the spot) and a marker under the spot."""
        start = max(0, self.column - 1 - width // 2) if self.end > width else 0
        shown = "".join(c if c.isprintable() else " " for c in self.source[start : start + width])
        indent = self.column - 1 - start
        marker = " " * indent + "^" * max(1, min(self.end - self.column, len(shown) - indent))
        return f"  {self.file}, line {self.line}, column {self.column}:\n    {shown.rstrip()}\n    {marker}"


class Error(Exception):
    """The base of every error. `message` names the cause, `span` the place and `hint` the repair."""

    exit_status = 2

    def __init__(self, message: str, span: Span | None = None, hint: str = "") -> None:
        super().__init__(message)
        self.message, self.span, self.hint = message, span, hint

    @property
    def file(self) -> str | None:
        return self.span.file if self.span else None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.column if self.span else None

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.message, self.span.excerpt() if self.span else "", self.hint]))


class InputError(Error):
    """A model, file, question or option that cannot be understood or has no value."""


class Undefined(InputError):
    """A quantity without a value, such as a probability given an impossible event."""


class Conflict(Error):
    """No beliefs satisfy the statements.

    `statements` holds the texts of an irreducible clashing set, and `spans` their places. `fit`, where one
    exists, is (quantity, lowest, highest): the values of one of them that would fit the others. `others`
    holds further clashes that are independent of this one, and `compromise` lines that say what a compromise
    would give.
    """

    exit_status = 3

    def __init__(
        self,
        message: str,
        spans: Sequence[Span] = (),
        hint: str = "",
        fit: tuple[str, float, float] | None = None,
        others: Sequence["Conflict"] = (),
        compromise: Sequence[str] = (),
    ) -> None:
        super().__init__(message, None, hint)
        self.spans, self.fit = tuple(spans), fit
        self.others, self.compromise = tuple(others), compromise

    @property
    def statements(self) -> list[str]:
        return [span.text for span in self.spans]

    def __str__(self) -> str:
        width = max((len(span.text) for span in self.spans), default=0)
        lines = [f"    {span.text:<{width}}    ({span.file}, line {span.line})" for span in self.spans]
        parts = ["\n".join(filter(None, [self.message, *lines, self.hint]))]
        parts += [f"Apart from that: {other}" for other in self.others]
        if self.compromise:
            offer = "A compromise (--compromise, or compromise=True in Python) would give:"
            parts.append("\n    ".join([offer, *self.compromise]))
        return "\n\n".join(parts)


class LimitError(Error):
    """The job is past a stated limit of size, time or accuracy."""

    exit_status = 4


class Unsolved(LimitError):
    """The solver found no answer that passes the check of constraints and optimality."""


class OutOfTime(LimitError):
    """A worker process was stopped at its time limit."""


class OutputError(Error):
    """A file or stream could not be written: the disk is full, say, or the reader of a pipe has gone."""

    exit_status = 5


def suggest(name: str, known: Iterable[str], plural: str) -> str:
    """A hint for a name that is not among `known`: the nearest one, and the choices if they are few."""
    choices = list(known)
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold()[:200], folded, n=1)
    guess = f"Did you mean {folded[nearest[0]]}? " if nearest else ""
    if not choices:
        return f"There are no {plural}."
    if len(choices) <= 20:
        return f"{guess}The {plural} are {', '.join(choices)}."
    return guess.strip() or f"The {plural} are {', '.join(choices[:20])} and {len(choices) - 20:,} more."


def optional(module: str, extra: str) -> Any:
    """Import a module that comes with one of the package's extras."""
    try:
        return import_module(module)
    except ImportError:
        hint = f'Install it with: pip install ".[{extra}]" (in a clone of ifthen)'
        raise InputError(f"This needs {module}, which comes with the extra `{extra}`.", hint=hint) from None
