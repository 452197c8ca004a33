"""A file of targets as statements: each margin's categories matched to the data's, and its shares."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from fractions import Fraction
from typing import TypeVar

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Margin, Statement
from ifthen.compiler.distributions import listing
from ifthen.compiler.expressions import ONE, ZERO, Constant
from ifthen.compiler.names import Names
from ifthen.errors import InputError, suggest
from ifthen.formats.tables.categories import StateFinder
from ifthen.formats.tables.sheet import Page
from ifthen.formats.tables.targets import TargetMargin, last_digit, read_margins
from ifthen.language.tokens import quoted
from ifthen.priors.rows_columns import name_key
from ifthen.worlds.variables import MOST_ROUNDING, Variable

Item = TypeVar("Item")

TARGET_CELLS = 2**22  # combinations of categories in one margin
_LISTED = 10  # categories in a message
_COMPARED = 2000  # categories among which a near match is looked for


def target_margins(pages: Sequence[Page], names: Names) -> list[TargetMargin]:
    """The margins on these pages, each of which is learned as a statement."""
    return read_margins(pages, _DataVocabulary(names))


def compile_target(node: TargetMargin, names: Names, by: tuple[Variable, ...] = ()) -> Statement:
    """The margin divided by its own total. One that has a column for a variable in `by` varies by group."""
    written = [_variable(names, name) for name in node.variables]
    groups = [variable.name for variable in by]
    variables = tuple(variable for variable in written if variable.name not in groups)
    if not variables:
        hint = "With `by`, the groups keep their shares. Give this margin in a file without `by`."
        raise InputError(f"The {node.span.text} cannot hold within each of those groups.", node.span, hint)
    varying = tuple(variable for variable in by if variable.name in node.variables)
    axes = (*varying, *variables)
    shape = [len(variable.states) for variable in axes]
    limits.require(math.prod(shape), TARGET_CELLS, f"combinations of categories in the {node.span.text}")
    if names.rows:
        names.rows.require_filled([*groups, *node.variables])
    cells = _cells(node, axes, names)
    size = math.prod(shape[len(varying) :])
    shares, rounding, totals = _shares(node, cells, size, math.prod(shape))
    if not varying and len(axes) > 1:
        _refuse_shares_by_group(node, cells, axes)
    given = cells[cells >= 0].tolist()
    subject = f"Q({', '.join(quoted(variable.name) for variable in variables)}): "
    meaning = listing(subject, (_label(axes, cell, " ") for cell in given), [shares[cell] for cell in given])
    if 0 < len(varying) < len(by):
        shares, rounding = _repeated(shares, by, varying), _repeated(rounding, by, varying)
    odd = [total for total in totals if node.are_shares and total not in (1, 100)]
    notes = [f"The {node.span.text} sum to {float(total):.10g}, and were rescaled." for total in odd[:1]]
    margin = Margin(variables, tuple(shares), node.span, by=by, rounding=tuple(rounding))
    return Statement(node.span, meaning, margins=(margin,), notes=(*node.notes, *notes))


@dataclass(frozen=True, eq=False)
class _DataVocabulary:
    """The data's names, for the reader of targets."""

    known: Names
    _variables: dict[str, str | None] = field(default_factory=dict)
    _finders: dict[str, StateFinder] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return list(self.known.variables)

    def variable(self, text: str) -> str | None:
        if not self._variables:
            for name in self.known.variables:
                key = _column_key(name)
                self._variables[key] = None if key in self._variables else name
            self._variables.update({name: name for name in self.known.variables})
        return self._variables.get(text) or self._variables.get(_column_key(text))

    def has_state(self, variable: str, text: str) -> bool:
        if variable not in self._finders:
            try:
                self._finders[variable] = StateFinder(_variable(self.known, variable, used=False))
            except InputError:  # a column that is at fault, or holds measurements
                self._finders[variable] = StateFinder(Variable(variable, ()))
        return self._finders[variable](text) is not None


def _column_key(name: str) -> str:
    """Apart from the names themselves, which may be in lower case too."""
    return "\0" + name_key(name.replace("_", " "))


def _variable(names: Names, name: str, used: bool = True) -> Variable:
    variable = names.rows.variables.categories(name, used) if names.rows else names.variables[name]
    if not variable.states:
        hint = f"Give its mean or a band of it in a line, as in `learn mean({quoted(name)}) = 10`."
        raise InputError(
            f"{quoted(name)} holds measurements, so it has no categories for targets.", hint=hint
        )
    return variable


def _cells(node: TargetMargin, axes: Sequence[Variable], names: Names) -> Array:
    """Each entry's index among the combinations of the states of `axes`; -1 for a target of 0 that has none.

    The entries must cover the combinations that the data has, once each, and give no share to any other.
    """
    if len(axes) == 1:  # most margins simply name each state once
        places = [axes[0].places.get(text, -1) for (text,) in node.categories]
        if sorted(places) == list(range(len(axes[0].states))) and _occurring(axes, names).all():
            return np.array(places)
    cells = np.zeros(len(node.numbers), dtype=np.intp)
    foreign = np.zeros(len(cells), dtype=bool)
    wanted = np.array(list(map(bool, node.numbers)))
    for variable in axes:
        find, position = StateFinder(variable), node.variables.index(variable.name)
        texts = [categories[position] for categories in node.categories]
        found = np.array([-1 if (place := find(text)) is None else place for text in texts])
        if (stray := (found < 0) & wanted).any():
            absent = _occurring([variable], names)
            absent[found[found >= 0]] = False
            extra = {texts[index]: node.rows[index] for index in np.flatnonzero(stray)[::-1]}
            lacking = [variable.states[index] for index in np.flatnonzero(absent)]
            raise _mismatch(
                node, quoted(variable.name), dict(reversed(extra.items())), lacking, variable.states
            )
        cells, foreign = cells * len(variable.states) + found, foreign | (found < 0)
    cells[foreign] = -1
    occurs = _occurring(axes, names)
    uses = np.bincount(cells[~foreign], minlength=len(occurs))
    if uses.max() > 1:
        raise _repeat(node, axes, cells, int(uses.argmax()), names)
    empty, missing = np.flatnonzero(wanted & ~occurs[cells]), np.flatnonzero(occurs & (uses == 0))
    if len(empty) or len(missing):
        extra = {_label(axes, cells[index], ", "): node.rows[index] for index in empty}
        subject = " * ".join(quoted(variable.name) for variable in axes)
        raise _mismatch(node, subject, extra, [_label(axes, cell, ", ") for cell in missing.tolist()], ())
    return cells


def _occurring(axes: Sequence[Variable], names: Names) -> Array:
    """Whether the data has each combination of states."""
    if names.rows:
        return names.rows.shares(axes) > 0
    return np.ones(math.prod(len(variable.states) for variable in axes), dtype=bool)


def _shares(
    node: TargetMargin, cells: Array, size: int, count: int
) -> tuple[list[Constant], list[float], list[Fraction]]:
    """All `count` shares and their rounding, each group of `size` by its own total; and those totals."""
    scale = int(1 / last_digit(node.numbers))
    units = {
        cell: top * scale // bottom
        for cell, (top, bottom) in zip(
            cells.tolist(), (n.as_integer_ratio() for n in node.numbers), strict=True
        )
        if top
    }
    totals = [0] * (count // size)
    for cell, number in units.items():
        totals[cell // size] += number
    shares, rounding = [ZERO] * count, [0.0] * count
    # Shares that miss their whole by rounding all move when they are rescaled, and that adds to their doubt.
    misses = [min(abs(total / (scale * whole) - 1) for whole in (1, 100)) for total in totals]
    misses = [miss if miss <= MOST_ROUNDING else 0.0 for miss in misses]
    for cell, number in units.items():
        total = totals[cell // size]
        shares[cell] = Constant(Fraction(number, total))
        rounding[cell] = min(1 / (2 * total), MOST_ROUNDING / 2) + misses[cell // size] * (number / total)
    for group, total in enumerate(totals):
        if not total:
            if (given := np.flatnonzero(cells // size == group)).size:
                place = f"row {node.rows[given[0]]} of {node.span.file}"
                raise InputError(f"The targets of the group in {place} are all 0.")
            shares[group * size] = ONE  # no row is in this group, so any share will do
    return shares, rounding, [Fraction(total, scale) for total in totals if total]


def _repeated(values: list[Item], by: Sequence[Variable], varying: Sequence[Variable]) -> list[Item]:
    """Values for each group of `varying`, repeated for the rest of `by`."""
    own = np.arange(len(values)).reshape([len(v.states) if v in varying else 1 for v in by] + [-1])
    spread = np.broadcast_to(own, [len(variable.states) for variable in by] + [own.shape[-1]])
    limits.require(spread.size, TARGET_CELLS, "combinations of categories and groups in one margin")
    return [values[index] for index in spread.ravel().tolist()]


def _refuse_shares_by_group(node: TargetMargin, cells: Array, axes: Sequence[Variable]) -> None:
    """Percentages of rows or of columns, taken for a joint distribution, would make all groups equally large."""
    numbers, kept = np.array(node.numbers, dtype=float), cells >= 0
    places = np.unravel_index(cells[kept], [len(variable.states) for variable in axes])
    for variable, place in zip(axes, places, strict=True):
        totals = np.bincount(place, numbers[kept])[np.unique(place)]
        for whole in (1, 100) if len(totals) > 1 else ():
            if np.allclose(totals, whole, rtol=MOST_ROUNDING, atol=0) and abs(totals.sum() - 100) > 1:
                name = quoted(variable.name)
                raise InputError(
                    f"The {node.span.text} sum to {whole} within each {name}, not over all.",
                    node.span,
                    f"To hold them within each, add `by {name}` to the line; the options are --by and by=. "
                    "To make the groups equally large, give each cell's share of the whole.",
                )


def _label(axes: Sequence[Variable], cell: int, join: str) -> str:
    states = []
    for variable in reversed(axes):
        cell, place = divmod(cell, len(variable.states))
        states.append(variable.states[place])
    return join.join(reversed(states))


def _listed(items: Iterable[str], count: int) -> str:
    shown = [item for item, _ in zip(items, range(_LISTED), strict=False)]
    return ", ".join(shown) + f" and {count - len(shown):,} more" * (count > len(shown))


def _mismatch(
    node: TargetMargin, subject: str, extra: dict[str, int], lacking: list[str], states: Sequence[str]
) -> InputError:
    """`extra` has the row of each category with a share but no data; `lacking` those with data but no share."""
    lines, hints = [f"The categories of {subject} differ between the data and {node.span.file}."], []
    if extra:
        shown = (f"{quoted(text[:80])} (row {row})" for text, row in extra.items())
        lines.append(f"  In the targets, but in no row of the data: {_listed(shown, len(extra))}")
    if lacking:
        lines.append(f"  In the data, but not in the targets: {_listed(map(quoted, lacking), len(lacking))}")
    near = {state.casefold(): state for state in (lacking or states)[:_COMPARED] if states}
    for text in list(extra)[:_LISTED]:
        starting = [key for key in near if key.startswith(text.casefold()) or text.casefold().startswith(key)]
        if keys := get_close_matches(text.casefold()[:200], near, n=1) or starting[:1] * (len(starting) == 1):
            hints.append(f"Did you mean {quoted(near[keys[0]])} for {quoted(text[:80])}?")
    if extra and not hints:
        hints.append("No weights can give a share to a category without rows: merge it with another.")
    if lacking and not extra:
        hints.append("Give each a target. A target of 0 takes away its rows' weight.")
    return InputError("\n".join(lines), hint=" ".join(hints))


def _repeat(
    node: TargetMargin, axes: Sequence[Variable], cells: Array, cell: int, names: Names
) -> InputError:
    first, second = (node.rows[index] for index in np.flatnonzero(cells == cell)[:2])
    hints = [
        f"Its column {quoted(text)} is not in the data. {suggest(text, map(quoted, names.variables), 'variables')}"
        for text in node.ignored[:1]
    ]
    return InputError(
        f"{quoted(_label(axes, cell, ', '))} has two {node.span.text}, "
        f"in rows {first} and {second} of {node.span.file}.",
        hint="".join(hints),
    )
