"""A stage's constraints as numbers, in blocks of rows: one row for a scalar, one a level for a distribution.

Every row has the form sign * (rest * A - value * B), and says that a quantity has that value. For a probability,
A is the event and B its complement, both within the condition. For anything else, A is the quantity less its
target, B is the condition, and rest is 1. So a row can be aimed at another value, whatever its kind.

`places` are worlds in enough detail for a block, taken as a flat list. Arrays end with the batch.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from ifthen.arithmetic import FLOAT, PRECISE, Array, arithmetic_of
from ifthen.compiler.constraints import Constraint, Margin, target_constraint
from ifthen.compiler.expressions import Constant, Term
from ifthen.compiler.scope import Scope
from ifthen.compiler.stage import combined, level_count
from ifthen.worlds.beliefs import Worlds
from ifthen.worlds.features import ALWAYS, Event, Feature

_MANY_PLACES = 1000  # past which arithmetic is quicker than a choice in each


class Position(NamedTuple):
    """Quantities' values. A probability comes with 1 less its value, so that both keep their digits near 0."""

    value: Array
    rest: Array

    def minus(self, other: "Position") -> Array:
        return np.asarray(self.value * other.rest - self.rest * other.value)

    def at(self, rows: slice | Array) -> "Position":
        return Position(self.value[rows], self.rest[rows])

    def unless(self, replaced: Array, other: "Position") -> "Position":
        return Position(
            np.where(replaced, other.value, self.value), np.where(replaced, other.rest, self.rest)
        )


def of_members(array: Array, members: Array | slice) -> Array:
    """Some members of a batch, unless the array is the same for all."""
    return array if array.shape[-1] == 1 else array[..., members]


def flat(values: Array, places: Worlds) -> Array:
    """Values that broadcast to the places, as one list."""
    if values.shape != places.shape:
        values, narrow = np.empty(places.shape, values.dtype), values
        values[...] = narrow
    return values.reshape(-1)


@dataclass(frozen=True, eq=False)
class Block(ABC):
    owner: int  # the index of its statement
    number: int  # its own index among the stage's blocks, or -1 once its numbers are no longer the stage's

    count, sign, inequality, strict, is_probability = 1, 1, False, False, True

    @property
    @abstractmethod
    def features(self) -> list[Feature]: ...

    @property
    @abstractmethod
    def given(self) -> Event: ...

    @property
    @abstractmethod
    def condition(self) -> str: ...

    @property
    @abstractmethod
    def target(self) -> Position:
        """(count, batch)."""

    @property
    @abstractmethod
    def numbers(self) -> Array:
        """All that may differ across the batch."""

    @abstractmethod
    def aimed(self, target: Position) -> Self: ...

    @abstractmethod
    def in_decimals(self) -> Self: ...

    @abstractmethod
    def select(self, members: Array | slice) -> Self:
        """For some members of the batch."""

    def as_equal(self) -> Self:
        """With = in place of a bound."""
        return self

    @abstractmethod
    def parts(self, places: Worlds) -> tuple[Array, Array]:
        """A and B, each (count, places, batch or 1)."""

    def rows(self, places: Worlds) -> Array:
        (first, second), (value, rest) = self.parts(places), self.target
        return np.asarray(self.sign * (rest[:, None] * first - value[:, None] * second))

    def combination(self, places: Worlds, multipliers: Array) -> Array:
        """The rows' weighted sum in each place, for a batch of one."""
        return np.asarray(multipliers @ self.rows(places)[..., 0])

    def totals(self, places: Worlds, masses: Array) -> tuple[Array, Array]:
        """E[A] and E[B], each (count, batch)."""
        first, second = ((part * masses).sum(axis=1) for part in self.parts(places))
        return first, second

    @abstractmethod
    def lost(self, places: Worlds, before: Array, after: Array) -> Array:
        """Where in the batch a condition has no mass `after`. Both arrays say which places have some."""

    @property
    def certain(self) -> Array:
        """Where in the batch the block only rules worlds out, so that it may rule its antecedent out too."""
        value, rest = self.target
        return np.asarray(((value == 0) | (rest == 0)).all(axis=0) & self.is_probability)

    @abstractmethod
    def quantity(self, row: int) -> Term | None: ...

    def origin(self, scope: Scope) -> float:
        """What the values of its position are measured from."""
        return 0.0

    @property
    def relation(self) -> str:
        return "=" if not self.inequality else ">=" if self.sign > 0 else "<="


def located(first: Array, second: Array, is_probability: Array | bool) -> tuple[Position, Array]:
    """Where quantities are, and the mass of their conditions, from E[A] and E[B]."""
    mass = np.where(is_probability, first + second, second)
    return Position(first / mass, second / mass), mass


@dataclass(frozen=True, eq=False)
class Scalar(Block):
    constraint: Constraint
    coefficients: Array  # (terms, batch)
    scope: Scope
    shift: Array | None = None  # the value aimed at, if it is no probability
    as_equality: bool = False

    def __post_init__(self) -> None:
        own, state = self.constraint, vars(self)
        state["is_probability"], state["sign"] = own.is_probability, -1 if own.relation == "<=" else 1
        state["inequality"], state["strict"] = (
            not (own.equality or self.as_equality),
            own.strict and self.number >= 0,
        )

    @property
    def features(self) -> list[Feature]:
        features = [feature for feature, _ in self.constraint.terms]
        return features if self.constraint.quantity else [*features, self.given]

    @property
    def given(self) -> Event:
        return self.constraint.given

    @property
    def condition(self) -> str:
        return self.constraint.condition

    @property
    def target(self) -> Position:
        if self.is_probability:
            return Position(-self.sign * self.coefficients[1:], self.sign * self.coefficients[:1])
        value = 0 * self.coefficients[:1] + (0 if self.shift is None else self.shift)
        return Position(value, 0 * value + 1)

    @property
    def numbers(self) -> Array:
        return self.coefficients if self.shift is None else self.coefficients + 0 * self.shift

    def aimed(self, target: Position) -> Self:
        if self.is_probability:
            coefficients = np.concatenate(np.broadcast_arrays(target.rest, -target.value))
            return replace(self, number=-1, coefficients=self.sign * coefficients)
        return replace(self, number=-1, shift=target.value)

    def in_decimals(self) -> Self:
        shift = None if self.shift is None else PRECISE.array(self.shift)
        return replace(self, coefficients=PRECISE.array(self.coefficients), shift=shift)

    def select(self, members: Array | slice) -> Self:
        return replace(self, coefficients=of_members(self.coefficients, members))

    def as_equal(self) -> Self:
        return replace(self, as_equality=True)

    def _terms(self, places: Worlds) -> Array:
        values = np.empty((*places.shape, len(self.coefficients)))
        for column, (feature, _) in enumerate(self.constraint.terms):
            values[..., column] = feature.on(places.columns)
        return arithmetic_of(self.coefficients).array(values.reshape(-1, len(self.coefficients)))

    def _inside(self, places: Worlds) -> Array:
        return flat(self.given.on(places.columns), places)

    def _stated(self, places: Worlds) -> Array:
        coefficients = self.coefficients
        if self.constraint.quantity and coefficients.shape == (2, 1) and coefficients.dtype == float:
            (first, _), (second, _) = self.constraint.terms
            own, other, values = coefficients.item(0), coefficients.item(1), first.on(places.columns)
            if self.is_probability and self.given is ALWAYS and values.size < _MANY_PLACES:
                return flat(np.where(values, own, other), places)[:, None]
            values = values.astype(float, copy=False)
            return flat((values if own == 1 else values * own) + second.on(places.columns) * other, places)[
                :, None
            ]
        overlapping = (
            self.constraint.quantity is None and arithmetic_of(coefficients) is self.scope.arithmetic
        )
        return combined(self._terms(places), coefficients, self.scope, overlapping)

    def rows(self, places: Worlds) -> Array:
        if self.shift is None:
            return self._stated(places)[None]
        return super().rows(places)

    def parts(self, places: Worlds) -> tuple[Array, Array]:
        if self.is_probability:
            terms = self._terms(places).T[:, None, :, None]
            return terms[0], terms[1]
        inside = arithmetic_of(self.coefficients).array(self._inside(places))
        return self.sign * self._stated(places)[None], inside[None, :, None]

    def lost(self, places: Worlds, before: Array, after: Array) -> Array:
        return np.asarray(~(after & self._inside(places)[:, None]).any(axis=0))

    def quantity(self, row: int) -> Term | None:
        return self.constraint.quantity

    def origin(self, scope: Scope) -> float:
        return 0.0 if self.is_probability else float(scope.evaluate(self.constraint.target)[0])


def scalar_at(owner: int, term: Term, relation: str, value: float, scope: Scope) -> Scalar:
    """The row that gives a term this value or bound."""
    constraint = target_constraint(term, relation, Constant(Fraction(value)), Constant(1 - Fraction(value)))
    return Scalar(
        owner, -1, constraint, scope.each([coefficient for _, coefficient in constraint.terms]), scope
    )


@dataclass(frozen=True, eq=False)
class Shares(Block):
    margin: Margin
    shares: Array | None  # (count, batch); None until the starting beliefs' own are filled in
    _levels: dict[Worlds, Array] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        vars(self)["count"] = level_count(self.margin)

    @property
    def width(self) -> int:
        """The levels of one group."""
        return self.margin.size

    @property
    def features(self) -> list[Feature]:
        return list(self.margin.features)

    @property
    def given(self) -> Event:
        return self.margin.given

    @property
    def condition(self) -> str:
        return self.margin.condition or " and ".join(f"a state of {v.name}" for v in self.margin.by)

    @property
    def target(self) -> Position:
        assert self.shares is not None
        return Position(self.shares, self._others(self.shares))

    @property
    def numbers(self) -> Array:
        assert self.shares is not None
        return self.shares

    def _others(self, values: Array) -> Array:
        """For each level, the sum over the rest of its group, without cancelling a large value of its own."""
        grouped = values.reshape(-1, self.width, values.shape[1])
        total = grouped.sum(axis=1, keepdims=True)
        large = grouped * 10 > total * 9
        rest = np.where(
            large, np.where(large, 0 * grouped, grouped).sum(axis=1, keepdims=True), total - grouped
        )
        return np.asarray(rest.reshape(values.shape))

    def aimed(self, target: Position) -> Self:
        return replace(self, number=-1, shares=target.value)

    def in_decimals(self) -> Self:
        return replace(self, shares=PRECISE.array(self.shares))

    def select(self, members: Array | slice) -> Self:
        return self if self.shares is None else replace(self, shares=of_members(self.shares, members))

    def levels(self, places: Worlds) -> Array:
        """Each place's level, or `count` where the condition fails."""
        if places not in self._levels:
            first, *others = (*self.margin.by, *self.margin.variables)
            levels = first.indices(places.columns[first.name])
            for variable in others:
                own = variable.indices(places.columns[variable.name])
                levels = levels.astype(np.intp, copy=False) * len(variable.states) + own
            if self.given != ALWAYS:
                levels = np.where(self.given.on(places.columns), levels, np.intp(self.count))
            self._levels[places] = flat(levels, places)
        return self._levels[places]

    def parts(self, places: Worlds) -> tuple[Array, Array]:
        levels, own = self.levels(places).astype(np.intp), np.arange(self.count)[:, None]
        first = levels == own
        second = (levels // self.width == own // self.width) ^ first
        arithmetic = FLOAT if self.shares is None else arithmetic_of(self.shares)
        return arithmetic.array(first[..., None]), arithmetic.array(second[..., None])

    def combination(self, places: Worlds, multipliers: Array) -> Array:
        grouped = multipliers.reshape(-1, self.width)
        means = (grouped * self.target.value.reshape(grouped.shape)).sum(axis=1, keepdims=True)
        return np.asarray(np.append(grouped - means, 0)[self.levels(places)])

    def totals(self, places: Worlds, masses: Array) -> tuple[Array, Array]:
        if masses.shape[1] == 1 and masses.dtype != object:
            own = np.bincount(self.levels(places), masses[:, 0], self.count + 1)[:-1, None]
        else:
            own = np.zeros((self.count + 1, masses.shape[1]), dtype=np.result_type(masses, 0.0))
            np.add.at(own, self.levels(places), masses)
            own = own[:-1]
        return own, self._others(own)

    def lost(self, places: Worlds, before: Array, after: Array) -> Array:
        def reached(positive: Array) -> Array:
            return np.asarray(sum(self.totals(places, positive))[:: self.width] > 0)  # type: ignore[index]

        needed, found = reached(before), reached(after)
        return np.asarray((needed & ~found).any(axis=0) | ~found.any(axis=0))

    def implied(self) -> Array:
        """In each group, the level whose row the others imply at least loss: that with the greatest share."""
        assert self.shares is not None
        return np.asarray(
            self.shares[:, 0].reshape(-1, self.width).argmax(axis=1) + np.arange(0, self.count, self.width)
        )

    def quantity(self, row: int) -> Term:
        return self.margin.term(row)


@dataclass(frozen=True, eq=False)
class Evidence:
    """A statement's likelihoods: a row of `ratios` for each event of a partition."""

    owner: int
    features: list[Feature]
    ratios: Array

    def on(self, places: Worlds) -> Array:
        """(places, batch)."""
        events = np.empty((*places.shape, len(self.features)))
        for column, event in enumerate(self.features):
            events[..., column] = event.on(places.columns)
        return np.asarray(
            arithmetic_of(self.ratios).array(events.reshape(-1, len(self.features))) @ self.ratios
        )
