"""The rows of a table as the possible worlds, each with a weight."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.errors import InputError
from ifthen.language.tokens import quoted
from ifthen.priors.rows_blanks import columns_read, filled, known, surely
from ifthen.priors.rows_columns import FEW_NUMBERS, Column, ColumnSource, blank_rows
from ifthen.priors.rows_variables import Variables, count_rows
from ifthen.priors.table import Table
from ifthen.worlds.beliefs import Beliefs, Worlds
from ifthen.worlds.features import (
    ALWAYS,
    Blank,
    Event,
    Feature,
    conjunction,
    disjunction,
    leaves,
    negation,
    restricted,
)
from ifthen.worlds.variables import Variable

_LISTED_STATES = 1000  # a column with more has no marginal


@dataclass(frozen=True)
class Weighting:
    """How uneven some rows' weights are. The factors are new weight over old, both summing to 1 in the table."""

    rows: int  # with a positive prior weight
    effective_size: float  # Kish's: (sum of weights)^2 / sum of squared weights
    prior_effective_size: float
    least_weight: float
    greatest_weight: float
    least_factor: float
    greatest_factor: float
    design_effect: float  # Kish's: rows / effective size

    @classmethod
    def of(cls, before: Array, after: Array) -> Self:
        """From the same rows' weights, of which those `before` are positive."""
        factors = after / before
        ends = float(after.min()), float(after.max()), float(factors.min()), float(factors.max())
        size, prior_size = map(_effective_size, (after, before))
        return cls(len(after), size, prior_size, *ends, len(after) / size if size else math.inf)


@dataclass(frozen=True, eq=False)
class Rows(Beliefs):
    """`probabilities` has an entry for each row that is kept."""

    variables: Variables
    probabilities: Array

    @classmethod
    def of(
        cls,
        source: ColumnSource,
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

    def forked(self) -> Self:
        """These rows for a model that grows from theirs, so that its notes do not reach its siblings."""
        return replace(self, variables=self.variables.forked())

    def variable(self, name: str) -> Variable | None:
        found = self.variables.source.find(name)
        return None if found is None else self.variables.use(found).variable

    def categories(self, name: str) -> Variable:
        """A column as categories, even if it holds many numeric codes. A true measurement has no states."""
        return self.variables.categories(self.variables.source.column(name))

    def condition(self, feature: Feature, given: Event, mean: bool) -> Event:
        """The condition under which to take a feature's expectation.

        A mean is over the rows that have its values. A probability needs them in every row where they matter.
        """
        if not (gappy := self._gappy([feature, given])):
            return given
        if mean:
            return self.filled(columns_read([feature]), given)
        self._require(conjunction(known(given, gappy), known(restricted(feature, given), gappy)), gappy)
        return given

    def filled(self, names: Sequence[str], given: Event = ALWAYS) -> Event:
        """The rows that surely meet `given` and have a value in these columns. A note counts the others."""
        own = [name for name in names if len(self.variables.use(name).blanks)]
        if not (gappy := list(dict.fromkeys(own + self._gappy([given])))):
            return given
        condition = conjunction(surely(given, gappy), filled(own))
        settled = self._holds(disjunction(condition, surely(negation(given), gappy)))
        if not settled.all():
            self.variables.pass_over(tuple(gappy), ~settled)
        return condition

    def require_filled(self, names: Iterable[str], given: Event | None = None) -> None:
        """Refuse a blank in these columns, in any row that may meet `given`: None where none can be written."""
        takes_condition, given = given is not None, ALWAYS if given is None else given
        own = [name for name in names if len(self.variables.use(name).blanks)]
        if gappy := list(dict.fromkeys(own + self._gappy([given]))):
            inside = conjunction(surely(given, gappy), filled(own))
            self._require(disjunction(inside, surely(negation(given), gappy)), gappy, takes_condition)

    def worlds(self, features: Iterable[Feature]) -> Worlds:
        features = list(features)
        worlds = self._columns(features)
        if gappy := [name for name in self.variables.gappy if name in worlds.columns]:
            for feature in features:
                if own := [name for name in columns_read([feature]) if name in gappy]:
                    self._require(known(feature, own), own)
        return worlds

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
        self.require_filled(self.variables)
        return self.crossed(self.variables).joint

    def crossed(self, names: Iterable[str]) -> Table:
        """The joint distribution of some columns. It lacks the weight of the rows that are blank in one."""
        columns = list(map(self.variables.use, names))
        shape = [len(column.variable.states) for column in columns]
        if not all(shape):
            name = quoted(columns[shape.index(0)].variable.name)
            raise InputError(
                f"There is no joint table, since {name} holds measurements.", hint="Use weights()."
            )
        limits.require(len(shape), limits.AXES, "columns for a joint table", "Use weights().")
        limits.require(math.prod(shape), limits.TABLE_ENTRIES, "entries in the joint table", "Use weights().")
        variables = {column.variable.name: column.variable for column in columns}
        return Table(variables, self.shares(list(variables.values())).reshape(shape))

    def shares(self, variables: Sequence[Variable]) -> Array:
        """The weight of each combination of states, the last variable's fastest. Blanks are in none."""
        shape, masses = [len(variable.states) for variable in variables], self.probabilities
        digits = [variable.indices(self.variables.use(variable.name).values) for variable in variables]
        if gappy := [variable.name for variable in variables if variable.name in self.variables.gappy]:
            masses = masses * self._holds(filled(gappy))
        entries = digits[0] if len(digits) == 1 else np.ravel_multi_index(digits, shape)
        return np.bincount(entries, masses, math.prod(shape))

    def weights(self, total: float | str = 1) -> Array:
        """A weight for every row of the table, summing to `total`. A row that was left out has 0.

        The total "rows" is the number of rows that are kept, so that their weights average 1.
        """
        amount = self.variables.size if total == "rows" else total
        if isinstance(amount, bool) or not (isinstance(amount, Real) and 0 < float(amount) < math.inf):
            raise InputError(f'The total of the weights must be a positive number or "rows", not {total!r}.')
        weights = np.zeros(len(self.variables.source))
        weights[self.variables.kept] = self.probabilities if amount == 1 else self.probabilities * amount
        return weights

    def weighting(self, prior: "Rows") -> Weighting:
        counted = prior.probabilities > 0
        return Weighting.of(prior.probabilities[counted], self.probabilities[counted])

    def weighting_by(self, prior: "Rows", names: str | Sequence[str]) -> dict[str, Weighting]:
        """For each combination of these columns' states that has rows, under a label such as "north, 2"."""
        rows, digits, labels = np.flatnonzero(prior.probabilities > 0), [], []
        for variable in map(self.categories, [names] if isinstance(names, str) else names):
            if not variable.states:
                raise InputError(f"{quoted(variable.name)} holds measurements, not groups.")
            column = self.variables.use(variable.name)
            digit = variable.indices(column.values).astype(np.intp)
            digit[column.blanks] = len(variable.states)
            digits.append(digit[rows])
            labels.append([*variable.states, "(blank)"])
        if not digits:
            raise InputError("Name at least one column to group by.")
        order = np.lexsort(digits[::-1])
        starts = np.flatnonzero(np.any([np.diff(digit[order]) for digit in digits], axis=0)) + 1
        return {
            ", ".join(own[digit[group[0]]] for own, digit in zip(labels, digits, strict=True)): Weighting.of(
                prior.probabilities[rows[group]], self.probabilities[rows[group]]
            )
            for group in np.split(order, starts)
        }

    def _gappy(self, features: Iterable[Feature]) -> list[str]:
        """The columns that the features read and that have blanks."""
        if not self.variables.gappy:
            return []
        return [name for name in columns_read(features) if name in self.variables.gappy]

    def _columns(self, features: Iterable[Feature]) -> Worlds:
        columns: dict[str, Array] = {}
        for leaf in (leaf for feature in features for leaf in leaves(feature)):
            if isinstance(leaf, Blank):
                columns[leaf.key] = self.variables.use(leaf.variable).is_blank
            elif leaf.variable not in columns:
                columns[leaf.variable] = self.variables.use(leaf.variable).values
        return Worlds(columns, self.probabilities.shape)

    def _holds(self, event: Event) -> Array:
        return np.broadcast_to(event.on(self._columns([event]).columns), self.probabilities.shape)

    def _require(self, settled: Event, gappy: Sequence[str], takes_condition: bool = True) -> None:
        """Refuse the blanks in the rows that are not `settled`."""
        if (holds := self._holds(settled)).all():
            return
        name = next(name for name in gappy if not holds[self.variables.use(name).blanks].all())
        blanks, shown = self.variables.use(name).blanks, quoted(name)
        blanks = blanks[~holds[blanks]]
        raise InputError(
            f"The column {shown} is blank in {count_rows(len(blanks))}, "
            f"first in {self.variables.place(blanks[0])}.",
            hint=f"To speak of the other rows only, add the condition `| {shown} != blank`. "
            * takes_condition
            + f"To give those rows no weight, end the prior line with `drop blank {shown}`. "
            f"To treat blank as a state, end it with `keep blank {shown}`.\n"
            "For a table given directly, the options are "
            "--drop-blank and --keep-blank, and in Python drop_blank= and keep_blank=.",
        )


def _effective_size(weights: Array) -> float:
    if not (greatest := weights.max()):
        return 0.0
    scaled = weights / greatest  # a group's weights may be too small to square
    return float(scaled.sum() ** 2 / (scaled @ scaled))


def _valid_weights(variables: Variables, name: str) -> Array:
    weights, shown = variables.numbers(name), quoted(name)
    with np.errstate(over="ignore"):
        if weights.min() >= 0 and 0 < weights.sum() < math.inf:
            return weights
    if len(blanks := blank_rows(weights)):
        raise InputError(
            f"The weight {shown} is blank in {count_rows(len(blanks))}, first in {variables.place(blanks[0])}.",
            hint=f"To leave those rows out, use `drop blank {shown}`, --drop-blank or drop_blank=.",
        )
    if weights[index := int((weights < 0).argmax())] < 0:
        raise InputError(
            f"A weight cannot be negative, but {shown} is {weights[index]:g} in {variables.place(index)}."
        )
    raise InputError(
        f"The weights in {shown} " + ("are too large to add up." if weights.any() else "are all 0.")
    )
