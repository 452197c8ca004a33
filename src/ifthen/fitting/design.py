"""A design: who answered which question about what, and under which given values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ifthen.arithmetic import Array

LEVELS = ("person", "item", "group")


class Prompt(NamedTuple):
    """What one rating asks for: a question by its label, and how the conditional stood."""

    label: str
    reversed: bool = False
    before: bool = False


@dataclass(frozen=True)
class Factor:
    labels: Sequence[str]
    codes: Array  # for each rating, a place in `labels`

    def spelled(self) -> list[str]:
        return [self.labels[code] for code in self.codes]


@dataclass(frozen=True, eq=False)
class Design:
    """Each array has an entry for each rating. `factors` holds those of the LEVELS that the design has."""

    factors: Mapping[str, Factor]
    question: Factor
    reversed: Array
    before: Array
    given: Mapping[str, Array] = field(default_factory=dict)  # the values of parameters that are not fitted
    _units: dict[tuple[str, ...], tuple[Array, Array]] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.before)

    def codes(self, level: str) -> Array:
        """Each rating's person, item, group or "prompt"."""
        if level == "prompt":
            return self._prompts[1]
        return self.factors[level].codes if level in self.factors else np.zeros(len(self), dtype=np.intp)

    def count(self, level: str) -> int:
        if level == "prompt":
            return len(self._prompts[0])
        return len(self.factors[level].labels) if level in self.factors else 1

    def units(self, levels: tuple[str, ...]) -> tuple[Array, Array]:
        """Numbers the combinations of these levels that occur. Gives each rating's, and each one's first rating."""
        if levels not in self._units:
            key = (
                self.units(levels[:-1])[0] * self.count(levels[-1])
                if levels
                else np.zeros(len(self), np.intp)
            )
            key = key + self.codes(levels[-1]) if levels else key
            _, firsts, codes = np.unique(key, return_index=True, return_inverse=True)
            self._units[levels] = codes, firsts
        return self._units[levels]

    def unit_names(self, levels: Sequence[str], rating: int) -> dict[str, str]:
        return {level: self.factors[level].labels[self.codes(level)[rating]] for level in levels}

    @cached_property
    def _prompts(self) -> tuple[Array, Array]:
        return np.unique(4 * self.question.codes + 2 * self.before + self.reversed, return_inverse=True)

    @property
    def prompts(self) -> list[Prompt]:
        labels = self.question.labels
        return [Prompt(labels[kind // 4], bool(kind & 1), bool(kind & 2)) for kind in self._prompts[0]]

    @cached_property
    def repetition(self) -> Array:
        """How many earlier ratings have the same person, item, group and prompt."""
        cell = self.units((*LEVELS, "prompt"))[0]
        order, earlier = np.argsort(cell, kind="stable"), np.empty(len(self), dtype=np.intp)
        earlier[order] = np.arange(len(self)) - np.searchsorted(cell[order], cell[order])
        return earlier
