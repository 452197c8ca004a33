"""What a network's file, or another library's object, held beyond the numbers."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ifthen.arithmetic import Array

Position = tuple[float, float]


@dataclass(frozen=True)
class Document:
    """A file as it was read. `name` is its path as the user wrote it, and `format` its format's title."""

    name: str
    path: Path
    format: str
    encoding: str
    text: str = field(repr=False)


@dataclass(frozen=True, eq=False)
class Origin:
    """Revising a network leaves this record as it is. A mapping may lack any of the variables.

    `positions` are the centres of the nodes in the file's drawing, in its pixels, with y growing downwards.
    `titles` are display names that differ from the variables' names; two variables may share one.
    `notes` say what was assumed or left out in reading. `objects` holds the pgmpy node and states that a
    variable's name and states stand for. `parents` and `tables` are as they were read.
    """

    document: Document | None = None
    positions: Mapping[str, Position] = field(default_factory=dict)
    titles: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    objects: Mapping[str, tuple[Hashable, tuple[Hashable, ...]]] = field(default_factory=dict)
    parents: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    tables: Mapping[str, Array] = field(default_factory=dict, repr=False)


NO_ORIGIN = Origin()
