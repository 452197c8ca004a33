"""Variables and their states."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np

from ifthen.arithmetic import Array

TRUTH_PAIRS = (("false", "true"), ("no", "yes"), ("0", "1"), ("absent", "present"))
FLOAT_NOISE = 1e-12  # by which shares that a program printed may miss 1 unremarked
MOST_ROUNDING = 0.01  # by which the shares of a distribution may miss 1 and still be rescaled
# Python reads 1_1 as eleven, which is not what a state of that name means; and an id may look like 0e9183746501.
_NO_NUMBER = re.compile(r"_|[eE][-+]?\d{7}")


@dataclass(frozen=True)
class Variable:
    """A variable with named states. One without states is a measurement: a column of real numbers."""

    name: str
    states: tuple[str, ...] = TRUTH_PAIRS[0]
    ordered: bool = True  # False for a table's text column, whose states are merely sorted
    measured: bool = False  # whether its column holds the states' numbers, and not their indices
    codes: tuple[float, ...] = ()  # the numbers behind labelled states, as in SPSS and Stata files

    @cached_property
    def places(self) -> dict[str, int]:
        """Each state's index."""
        return {state: index for index, state in enumerate(self.states)}

    @cached_property
    def true_state(self) -> int | None:
        """The index of the state that means true, if the two states read as true and false."""
        words = [state.casefold() for state in self.states] if len(self.states) == 2 else []
        return next((words.index(pair[1]) for pair in TRUTH_PAIRS if set(words) == set(pair)), None)

    @cached_property
    def numbers(self) -> tuple[float, ...] | None:
        """The states' values, if they have codes or every state is written as a number."""
        if self.codes:
            return self.codes
        if _NO_NUMBER.search(" ".join(self.states)):
            return None
        try:
            numbers = tuple(map(float, self.states))
        except ValueError:
            return None
        return numbers if all(map(math.isfinite, numbers)) else None

    @cached_property
    def decimals(self) -> tuple[Decimal, ...]:
        """The `numbers` with every digit that was written; empty if there are none."""
        return tuple(
            map(Decimal, map(repr, self.codes) if self.codes else self.states if self.numbers else ())
        )

    @cached_property
    def places_by_number(self) -> dict[Decimal, int | None]:
        """The index of the state with each of the `decimals`; None if several have it."""
        places: dict[Decimal, int | None] = {}
        for index, number in enumerate(self.decimals):
            places[number] = None if number in places else index
        return places

    @cached_property
    def rounded(self) -> bool:
        """Whether a state has more digits than its float. If not, each of `numbers` prints as its exact value."""
        return any(Decimal(repr(n)) != d for n, d in zip(self.numbers or (), self.decimals, strict=True))

    def indices(self, column: Array) -> Array:
        """Each world's state index, from this variable's column."""
        return np.searchsorted(self.numbers or (), column) if self.measured else column


def half_unit(number: Decimal) -> float:
    """Half a unit of the last digit written: how far the number may be from the one that was rounded to it."""
    exponent = int(number.as_tuple().exponent)
    return 0.5 * 10.0**exponent if exponent < 0 else 0.5


def share_rounding(share: Decimal) -> float:
    """How far a share may have been rounded. 0.5 is taken for 0.50, and 0 and 1 are exact."""
    return min(half_unit(share), MOST_ROUNDING / 2) if 0 < share < 1 else 0.0


def rounding_slack(written: Iterable[Decimal]) -> float:
    """How far from 1 a distribution with these written numbers may sum and still be rescaled."""
    return min(sum(map(half_unit, written)), MOST_ROUNDING) + FLOAT_NOISE
