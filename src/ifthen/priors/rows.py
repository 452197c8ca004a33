"""The rows of a table as the possible worlds, each with a weight."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.errors import InputError
from ifthen.language.tokens import quoted
from ifthen.priors.rows_columns import FEW_NUMBERS, Column, Labels, Source, all_finite, blank_rows, classified
from ifthen.priors.table import Table
from ifthen.worlds.beliefs import Beliefs, Worlds
from ifthen.worlds.features import Feature, leaves
from ifthen.worlds.variables import Variable

_LISTED_STATES = 1000  # a column with more has no marginal


@dataclass(frozen=True)
class Weighting:
    """How uneven a table's weights are. The factors are new weight over old, both summing to 1."""

    rows: int  # with a positive prior weight
    effective_size: float  # Kish's: 1 / sum of squared weights
    prior_effective_size: float
    least_weight: float
    greatest_weight: float
    least_factor: float
    greatest_factor: float


class Variables(Mapping[str, Variable]):
    """A table's columns as variables, in the rows that are `kept`. Each is read when it is first needed."""

    def __init__(self, source: Source, drop_blank: Iterable[str], keep_blank: Iterable[str]) -> None:
        self.source, self._keep_blank = source, set(map(source.column, keep_blank))
        self._read: dict[str, Column | InputError] = {}
        self._used: dict[str, Column] = {}
        self._dropping = list(dict.fromkeys(map(source.column, drop_blank)))
        if both := self._keep_blank.intersection(self._dropping):
            raise InputError(f"The blanks in {quoted(min(both))} cannot be both dropped and kept.")
        self.kept: Array | slice = slice(None)
        self.size = len(source)
        if dropped := [rows for name in self._dropping if len(rows := blank_rows(source.values(name)))]:
            self.kept = np.delete(np.arange(len(source)), np.concatenate(dropped))
            self.size = len(self.kept)
        if not self.size:
            raise InputError(f"No row of {source.title} is left once those with blanks are dropped.")

    def __iter__(self) -> Iterator[str]:
        return iter(self.source.names)

    def __len__(self) -> int:
        return len(self.source.names)

    def __contains__(self, name: object) -> bool:
        return name in self.source.names

    def __getitem__(self, name: str) -> Variable:
        if name not in self:
            raise KeyError(name)
        column = self.read(name)
        return column.variable if isinstance(column, Column) else Variable(name, ())

    def read(self, name: str) -> Column | InputError:
        """The column, or its fault, which matters only if a model speaks of it."""
        if name not in self._read:
            try:
                self._read[name] = self._classified(name)
            except InputError as fault:
                self._read[name] = fault
        return self._read[name]

    def _classified(self, name: str) -> Column:
        values = self.source.values(name)
        if isinstance(values, Labels):
            blanks = blank_rows(values := replace(values, codes=values.codes[self.kept]))
        elif all_finite(values := values[self.kept]):
            blanks = np.arange(0)
        elif (infinite := np.isinf(values)).any():
            raise InputError(f"{quoted(name)} is infinite in {self.place(int(infinite.argmax()))}.")
        else:
            blanks = blank_rows(values)
        return classified(name, values, blanks, name in self._keep_blank)

    def use(self, name: str) -> Column:
        """A column that a model speaks of, which must have a value in every row."""
        column = self.read(name)
        if isinstance(column, InputError):
            raise InputError(column.message, hint=column.hint)
        if count := len(column.blanks):
            shown = quoted(name)
            raise InputError(
                f"The column {shown} is blank in {_rows(count)}, first in {self.place(column.blanks[0])}.",
                hint=f"To leave those rows out, end the prior line with `drop blank {shown}`. "
                f"To treat blank as a state, end it with `keep blank {shown}`.\n"
                "For a table given directly, the options are "
                "--drop-blank and --keep-blank, and in Python drop_blank= and keep_blank=.",
            )
        return self._used.setdefault(name, column)

    def place(self, index: int) -> str:
        return self.source.place(np.arange(len(self.source))[self.kept][index])

    @property
    def notes(self) -> list[str]:
        notes = [*self.source.notes, *(note for column in self._used.values() for note in column.notes)]
        if dropped := len(self.source) - self.size:
            names = " or ".join(map(quoted, self._dropping))
            notes.append(f"Left out for a blank in {names}: {_rows(dropped)} of {len(self.source):,}.")
        return notes


@dataclass(frozen=True, eq=False)
class Rows(Beliefs):
    """`probabilities` has an entry for each row that is kept."""

    variables: Variables
    probabilities: Array

    @classmethod
    def of(
        cls,
        source: Source,
        weight: str | None = None,
        drop_blank: Iterable[str] = (),
        keep_blank: Iterable[str] = (),
    ) -> Self:
        """Rows weighted equally, or by the column `weight`.

        A row that is blank in a `drop_blank` column is left out. In a `keep_blank` column, blank is a state.
        """
        drop, keep = ([names] if isinstance(names, str) else names for names in (drop_blank, keep_blank))
        variables = Variables(source, drop, keep)
        if weight is None:
            return cls(variables, np.full(variables.size, 1 / variables.size))
        weights = _valid_weights(variables, source.column(weight))
        return cls(variables, weights / weights.sum())

    def variable(self, name: str) -> Variable | None:
        found = self.variables.source.find(name)
        return None if found is None else self.variables.use(found).variable

    def worlds(self, features: Iterable[Feature]) -> Worlds:
        names = dict.fromkeys(leaf.variable for feature in features for leaf in leaves(feature))
        return Worlds({name: self.variables.use(name).values for name in names}, self.probabilities.shape)

    def masses(self, worlds: Worlds) -> Array:
        return self.probabilities

    def reweighted(self, worlds: Worlds, ratio: Array) -> "Rows":
        return replace(self, probabilities=self.probabilities * ratio)

    def marginals(self) -> dict[str, Array]:
        """Of the columns that have a state in every row, except those that name the rows."""
        source, variables = self.variables.source, self.variables
        most = min(_LISTED_STATES, max(FEW_NUMBERS, variables.size // 2))
        return {
            name: np.bincount(column.values, self.probabilities, len(column.variable.states))
            for name in variables
            if not source.is_varied(name, 2 * _LISTED_STATES)
            and isinstance(column := variables.read(name), Column)
            and 0 < len(column.variable.states) <= most
            and not len(column.blanks)
        }

    def table(self) -> Array:
        return self.crossed(self.variables).joint

    def crossed(self, names: Iterable[str]) -> Table:
        """The joint distribution of some columns."""
        columns = list(map(self.variables.use, names))
        shape = [len(column.variable.states) for column in columns]
        if not all(shape):
            name = quoted(columns[shape.index(0)].variable.name)
            raise InputError(
                f"There is no joint table, since {name} holds measurements.", hint="Use weights()."
            )
        limits.require(len(shape), limits.AXES, "columns for a joint table", "Use weights().")
        limits.require(math.prod(shape), limits.TABLE_ENTRIES, "entries in the joint table", "Use weights().")
        entries = np.ravel_multi_index([column.values for column in columns], shape)
        joint = np.bincount(entries, self.probabilities, math.prod(shape)).reshape(shape)
        return Table({column.variable.name: column.variable for column in columns}, joint)

    def weights(self) -> Array:
        """A weight for every row of the table, summing to 1. A row that was left out has 0."""
        weights = np.zeros(len(self.variables.source))
        weights[self.variables.kept] = self.probabilities
        return weights

    def weighting(self, prior: "Rows") -> Weighting:
        before, after = prior.probabilities, self.probabilities
        before, after = before[before > 0], after[before > 0]
        ends = [float(end(values)) for values in (after, after / before) for end in (np.min, np.max)]
        sizes = (1 / float(weights @ weights) for weights in (after, before))
        return Weighting(len(after), *sizes, *ends)


def _valid_weights(variables: Variables, name: str) -> Array:
    weights, shown = variables.source.numbers(name)[variables.kept], quoted(name)
    with np.errstate(over="ignore"):
        if weights.min() >= 0 and 0 < weights.sum() < math.inf:
            return weights
    if len(blanks := blank_rows(weights)):
        raise InputError(
            f"The weight {shown} is blank in {_rows(len(blanks))}, first in {variables.place(blanks[0])}.",
            hint=f"To leave those rows out, use `drop blank {shown}`, --drop-blank or drop_blank=.",
        )
    if weights[index := int((weights < 0).argmax())] < 0:
        raise InputError(
            f"A weight cannot be negative, but {shown} is {weights[index]:g} in {variables.place(index)}."
        )
    raise InputError(
        f"The weights in {shown} " + ("are too large to add up." if weights.any() else "are all 0.")
    )


def _rows(count: int) -> str:
    return f"{count:,} row" + "s" * (count != 1)
