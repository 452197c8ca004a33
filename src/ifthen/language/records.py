"""Immutable records that are cheap to make."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """A dataclass that is compared and hashed by value.

    The type checker keeps it frozen. To do so at run time would treble the cost of making one, and a line of a
    model makes dozens.
    """
    return dataclass(unsafe_hash=True)(cls)


@dataclass_transform(frozen_default=True, eq_default=False)
def tree_node(cls: type[T]) -> type[T]:
    """A record that inherits its comparison and its repr, since generating those for each class slows the import."""
    return dataclass(eq=False, repr=False)(cls)


@dataclass_transform(frozen_default=True, eq_default=False)
def unique_record(cls: type[T]) -> type[T]:
    """A record that equals only itself."""
    return dataclass(eq=False)(cls)
