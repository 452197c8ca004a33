"""The outcome of one stage, whichever solver found it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from ifthen.arithmetic import quietly
from ifthen.engine.backends.base import Projection
from ifthen.errors import Unsolved
from ifthen.tolerances import TOLERANCE
from ifthen.worlds.beliefs import Beliefs

Item = TypeVar("Item")


@dataclass(frozen=True)
class Branch:
    """A local minimum of a search that is not convex."""

    description: str
    divergence: float


@dataclass(frozen=True)
class Revision:
    """`pulls` has, for each statement, the spread of its term in the slope f'(Q/P) over the worlds left.

    Under KL that is the log of the largest factor by which the statement favours one world over another. It is
    0 for a statement that would hold anyway, infinite for a certainty, and NaN where it is not known.
    """

    beliefs: Beliefs
    # From the stage's starting beliefs; perhaps left until it is wanted.
    divergence: float | Callable[[], float]
    residual: float
    pulls: Sequence[float]
    notes: tuple[str, ...] = ()
    branches: tuple[Branch, ...] = ()  # best first
    proved_global: bool = True
    # Whether worlds were ruled out that the divergence cannot spare at a finite cost.
    conditioned: bool = False
    # For each of the stage's constraints, the factor on its row in `divergence.slope(Q/P)`; NaN where unknown.
    multipliers: Sequence[float] = ()
    weights: Mapping[int, float] = field(default_factory=dict)  # of the statements that are partly trusted
    projection: Projection | None = None  # how a convex stage was solved


@dataclass(frozen=True)
class Reached:
    """Where one quantity of a statement ended: after its own stage (`value`), and after the last (`final`)."""

    quantity: str
    relation: str
    target: float
    value: float
    final: float

    @property
    def miss(self) -> float:
        """The value less the target; 0 for a bound that is met, and for a statement that holds."""
        return self._gap(self.value)

    @property
    def still_holds(self) -> bool:
        """False if a later stage moved the quantity off the value, or out of the bound, that it had reached."""
        return abs(self._gap(self.final) - self.miss) <= 10 * TOLERANCE * abs(self.target)

    def _gap(self, value: float) -> float:
        gap = value - self.target
        met = (self.relation == ">=" and gap > 0) or (self.relation == "<=" and gap < 0)
        return 0.0 if met or abs(gap) <= 10 * TOLERANCE * abs(self.target) else gap


@dataclass(frozen=True)
class Learned:
    """A statement as written, what it was taken to mean, and what became of it. Stages count from 1."""

    stage: int
    text: str
    meaning: str
    pull: float
    reached: tuple[Reached, ...] = ()  # none for a likelihood
    weight: float = math.inf  # against the prior's 1; infinite for a statement that must hold exactly


class Later(Sequence[Item]):
    """Items that are computed when first read, since they take work that few callers need."""

    def __init__(self, compute: Callable[[], tuple[Item, ...]]) -> None:
        self._compute = compute

    @cached_property
    def _items(self) -> tuple[Item, ...]:
        with quietly():
            return self._compute()

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._items == tuple(other)

    def __reduce__(self) -> tuple[type, tuple[tuple[Item, ...]]]:
        return tuple, (self._items,)


def unsolved(residual: float, trusted: bool = False) -> Unsolved:
    found = f"The best attempt was off by {residual:.1e}. " if residual < float("inf") else ""
    cause = "The statements may be at the very edge of what the prior allows."
    if trusted:
        cause = "The partly trusted statements did not settle, which can happen where strong ones empty an antecedent."
    return Unsolved(
        f"The solver found no answer that passes the check of constraints and optimality to {TOLERANCE:g}.",
        hint=found + cause,
    )
