"""What every kind of distribution offers to the engine."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.worlds.features import Feature, Is, Value, leaves
from ifthen.worlds.variables import Variable


@dataclass(frozen=True, eq=False)
class Worlds:
    """Worlds in enough detail to evaluate some features: columns that broadcast to `shape`."""

    columns: Mapping[str, Array]
    shape: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Grid(Worlds):
    """Every combination of some variables' states, with one axis a variable.

    States that the features cannot tell apart share a place on the axis: `places[name][state]` is that place.
    """

    places: Mapping[str, Array]

    @classmethod
    def of(cls, variables: Mapping[str, Variable], features: Iterable[Feature]) -> Self:
        readings: dict[str, set[tuple[float, ...]]] = {}
        for feature in features:
            for leaf in leaves(feature):
                assert isinstance(leaf, Is | Value)  # only rows have measurements
                reading = leaf.states if isinstance(leaf, Is) else leaf.numbers
                readings.setdefault(leaf.variable, set()).add(reading)
        names = [name for name in variables if name in readings]
        kept, places = {}, {}
        for name in names:
            first: dict[tuple[float, ...], int] = {}
            leaders = [first.setdefault(key, i) for i, key in enumerate(zip(*readings[name], strict=True))]
            kept[name] = np.array(list(first.values()))
            places[name] = kept[name].searchsorted(leaders)
        shape = tuple(map(len, kept.values()))
        limits.require(
            math.prod(shape),
            limits.TABLE_ENTRIES,
            f"combinations of the {len(names)} variables that are spoken of together",
            f"Any {limits.TABLE_ENTRIES.bit_length() - 1} yes-or-no distinctions fit. On a network, the "
            "divergence kl applies that limit to each statement, not to all together.",
        )
        limits.require(len(names), limits.AXES, "variables spoken of together")
        columns = {
            name: kept[name].reshape([-1 if name is other else 1 for other in names]) for name in names
        }
        return cls(columns, shape, places)


class Beliefs(ABC):
    """An immutable probability distribution over the worlds of some variables."""

    variables: Mapping[str, Variable]

    def variable(self, name: str) -> Variable | None:
        """The variable that a name in a model refers to."""
        return self.variables.get(name)

    def worlds(self, features: Iterable[Feature]) -> Worlds:
        """Worlds that tell the features' values apart. Raises LimitError if they would be too many."""
        return Grid.of(self.variables, features)

    @abstractmethod
    def masses(self, worlds: Worlds) -> Array:
        """The probabilities of `worlds`, in their shape."""

    @abstractmethod
    def reweighted(self, worlds: Worlds, ratio: Array) -> "Beliefs":
        """These beliefs times `ratio`, which has the shape of `worlds` and expectation 1."""

    @abstractmethod
    def marginals(self) -> dict[str, Array]:
        """The probabilities of the states of each variable that has states."""

    @abstractmethod
    def table(self) -> Array:
        """The joint distribution, with one axis a variable."""
