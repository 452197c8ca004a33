"""What the search needs to know of a family of distributions, whichever way it is computed.

The entries of all the tables lie end to end in one array. Constraints see a distribution only through its
moments: the expectations of some functions of the world that are never negative.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ifthen.arithmetic import Array

TIE = 1e-11  # a constraint that is off by this share moves a divergence by about this share of its root
OVERHEAD = 10**5  # the interpreter's part in one measurement, in the units of `SearchSpace.work`


class Distance(NamedTuple):
    """Where ruling worlds out makes a divergence infinite, keeping more of the prior comes first."""

    lost: float  # minus the log of the prior mass that is kept; 0 under the other divergences
    divergence: float

    def beats(self, other: "Distance") -> bool:
        """Whether it is lower by more than a tie."""
        if self.differs_in_loss(other):
            return self.lost < other.lost
        return (
            other.divergence - self.divergence > TIE * (self.divergence + math.sqrt(self.divergence)) + 1e-14
        )

    def differs_in_loss(self, other: "Distance") -> bool:
        return abs(self.lost - other.lost) > TIE * self.lost


class TableRows:
    """Sums within the rows of the tables. `numbers` gives each entry's row, and never falls."""

    def __init__(self, numbers: Array) -> None:
        first = np.ones(len(numbers), dtype=bool)
        first[1:] = numbers[1:] != numbers[:-1]
        self.starts, self.numbers = first.nonzero()[0], first.cumsum() - 1

    def total(self, values: Array) -> Array:
        """For each entry along the last axis, the sum of its row."""
        sums = np.add.reduceat(values, self.starts, axis=-1)
        return np.asarray(sums.take(self.numbers, axis=-1))

    def normalised(self, logs: Array) -> Array:
        logs = logs - np.maximum.reduceat(logs, self.starts)[self.numbers]
        return np.asarray(logs - np.log(self.total(np.exp(logs))))


@dataclass(frozen=True, eq=False)
class Measurement:
    """A distribution's divergence and moments, with their derivatives by the logarithms of the entries.

    `first()` gives the `gradient` and the `usage`, which a rejected trial never needs. `second(weights,
    directions)` multiplies each direction, a row, by the Hessian of the divergence minus weights @ moments.
    """

    value: float  # the divergence, in the units of its slope and up to a constant
    masses: Array  # the probability of the worlds that use each entry
    metric: Array  # close to the diagonal of the divergence's Hessian
    moments: Array
    first: Callable[[], tuple[Array, Array]]
    second: Callable[[Array, Array], Array]

    @cached_property
    def _derivatives(self) -> tuple[Array, Array]:
        return self.first()

    @property
    def gradient(self) -> Array:
        return self._derivatives[0]

    @property
    def usage(self) -> Array:
        """The part of each moment that comes from the worlds that use each entry: (moments, entries)."""
        return self._derivatives[1]

    def with_slacks(self, slacks: Array) -> "Measurement":
        """With further coordinates z, which add z @ z / 2 to the value and nothing to the moments."""
        entries, more = len(self.masses), len(slacks)
        return Measurement(
            self.value + float(slacks @ slacks) / 2,
            self.masses,
            np.append(self.metric, np.ones(more)),
            self.moments,
            lambda: (np.append(self.gradient, slacks), np.pad(self.usage, [(0, 0), (0, more)])),
            lambda weights, moves: np.hstack([self.second(weights, moves[:, :entries]), moves[:, entries:]]),
        )


@dataclass(frozen=True, eq=False)
class Face(ABC):
    """The worlds that some zeros leave, and the optimum on them if the graph need not be kept.

    That optimum is a convex problem's. It gives a `bound` that no tables beat, `masses` for the entries, and `moments`.
    """

    used: Array  # the entries of the worlds that can keep some probability
    positive: Array  # the moments that can
    masses: Array
    moments: Array
    bound: Distance
    key: bytes  # equal for equal sets of worlds

    @abstractmethod
    def leaks(self, tables: Array) -> Array:
        """The probability, by entry, that these tables give to worlds outside the face."""

    @abstractmethod
    def witness(self, tables: Array) -> Array:
        """The entries of one such world, and a likely one."""

    @abstractmethod
    def measure(self, logs: Array) -> Measurement:
        """Takes the logarithms of the used entries, and speaks of those alone."""

    @abstractmethod
    def cost(self, logs: Array) -> Distance: ...


class SearchSpace(ABC):
    """The distributions that some tables can give."""

    prior: Array  # the entries of the starting tables
    rows: TableRows
    owners: Array  # the number of each entry's table

    @property
    def kinked(self) -> bool:
        """Whether the closest beliefs may have zeros that nothing forces."""
        return False

    @property
    @abstractmethod
    def work(self) -> int:
        """About the arithmetic in one measurement with its derivatives."""

    @property
    def plain_share(self) -> float:
        """The share of that time which a measurement takes without them."""
        return 1.0

    @property
    def slope_unit(self) -> float:
        """The factor that turns a measurement's value into a divergence."""
        return 1.0

    @abstractmethod
    def usage(self, tables: Array) -> Array:
        """As in a `Measurement`, but of all the entries, which may be 0."""

    @abstractmethod
    def face(self, allowed: Array, barred: frozenset[int]) -> Face | None:
        """With only the `allowed` entries, and the `barred` moments at 0. None if that is proved infeasible."""

    def tables(self, masses: Array) -> Array:
        """The tables with these masses. A row without any keeps its starting values."""
        totals = self.rows.total(masses)
        return np.where(totals > 0, masses / totals, self.prior)
