"""Variables and their states."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

TRUTH_PAIRS = (("false", "true"), ("no", "yes"), ("0", "1"))


@dataclass(frozen=True)
class Variable:
    """A variable with named states. One without states is a measurement: a column of real numbers."""

    name: str
    states: tuple[str, ...] = TRUTH_PAIRS[0]

    @cached_property
    def true_state(self) -> int | None:
        """The index of the state that means true, if the two states read as true and false."""
        words = [state.casefold() for state in self.states] if len(self.states) == 2 else []
        return next((words.index(pair[1]) for pair in TRUTH_PAIRS if set(words) == set(pair)), None)

    @cached_property
    def numbers(self) -> tuple[float, ...] | None:
        """The states' values, if every state is written as a number."""
        # Python reads 1_1 as eleven, which is not what a state of that name means.
        if any("_" in state for state in self.states):
            return None
        try:
            numbers = tuple(map(float, self.states))
        except ValueError:
            return None
        return numbers if all(map(math.isfinite, numbers)) else None


def rounding_slack(written: Iterable[Decimal]) -> float:
    """How far from 1 a distribution with these written numbers may sum and still be rescaled.

    Each number may be off by half a unit of its last digit, and the whole by 0.01 at most.
    """
    slack = sum(0.5 * 10.0 ** min(0, int(number.as_tuple().exponent)) for number in written)
    return min(slack, 0.01) + 1e-12
