"""What a network's file, or another library's object, held beyond the numbers."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

Position = tuple[float, float]


@dataclass(frozen=True)
class Document:
    """A file as it was read. `content` is its bytes after any decompression, and `format` its format's title."""

    path: Path
    format: str
    content: bytes = field(repr=False)


@dataclass(frozen=True, eq=False)
class Origin:
    """Revising a network leaves this record as it is. A mapping may lack any of the variables.

    `positions` are the centres of the nodes in the file's drawing, in its pixels, with y growing downwards.
    `titles` are display names that differ from the variables' names; two variables may share one.
    `notes` say what was assumed or left out in reading. `objects` holds the pgmpy node and states that a
    variable's name and states stand for.
    """

    document: Document | None = None
    positions: Mapping[str, Position] = field(default_factory=dict)
    titles: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    objects: Mapping[str, tuple[Hashable, tuple[Hashable, ...]]] = field(default_factory=dict)


NO_ORIGIN = Origin()
