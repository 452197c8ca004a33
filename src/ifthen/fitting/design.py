"""A design: who rated which inference about what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import INFERENCES
from ifthen.fitting.theory import Task

LEVELS = ("person", "item", "group")


@dataclass(frozen=True)
class Column:
    labels: Sequence[str]
    codes: Array  # for each rating, a place in `labels`


@dataclass(frozen=True, eq=False)
class Design:
    """Each array has an entry for each rating. `columns` holds those of the LEVELS that the design has."""

    columns: Mapping[str, Column]
    inference: Array  # a place in INFERENCES
    reversed: Array
    before: Array
    _units: dict[tuple[str, ...], tuple[Array, Array]] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.inference)

    def codes(self, level: str) -> Array:
        return self.columns[level].codes if level in self.columns else np.zeros(len(self), dtype=np.intp)

    def count(self, level: str) -> int:
        return len(self.columns[level].labels) if level in self.columns else 1

    def units(self, levels: tuple[str, ...]) -> tuple[Array, Array]:
        """Numbers the combinations of these levels that occur. Gives each rating's, and each one's first rating."""
        if levels not in self._units:
            key = np.zeros(len(self), dtype=np.intp)
            for level in levels:
                key = key * self.count(level) + self.codes(level)
            _, firsts, codes = np.unique(key, return_index=True, return_inverse=True)
            self._units[levels] = codes, firsts
        return self._units[levels]

    @cached_property
    def _kinds(self) -> tuple[Array, Array]:
        return np.unique(self.inference + 4 * self.reversed + 8 * self.before, return_inverse=True)

    @property
    def tasks(self) -> list[Task]:
        return [Task(INFERENCES[kind % 4], bool(kind & 4), bool(kind & 8)) for kind in self._kinds[0]]

    @property
    def task(self) -> Array:
        """Each rating's place in `tasks`."""
        return self._kinds[1]
