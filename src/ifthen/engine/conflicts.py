"""Explaining a conflict: the few statements that clash, why, and what value would fit."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Constraint
from ifthen.compiler.expressions import Term
from ifthen.compiler.stage import Stage, StageValues
from ifthen.compiler.statements import MINOR_PREMISE
from ifthen.compiler.written import show_states
from ifthen.engine.revision import unsolved
from ifthen.errors import Conflict
from ifthen.priors.rows import Rows
from ifthen.solvers.cells import suits_decimals
from ifthen.solvers.divergences import Divergence
from ifthen.solvers.support import Support, find_support, quotient_range
from ifthen.worlds.beliefs import Beliefs, Grid
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import ALWAYS, leaves

_EXACT_ENTRIES = 1000  # cells times constraints, up to which a clashing set is checked again in decimals
_SEARCHED_WORLDS = 10**4  # combinations of states, among which one that no row has is looked for


@dataclass(frozen=True)
class Fit:
    """The values of one statement's quantity that the other clashing statements allow."""

    quantity: Term
    low: float
    high: float


def irreducible(suspects: Sequence[int], clash: Callable[[list[int]], bool]) -> list[int]:
    """A subset of the clashing `suspects` that still clashes, but would not without any one of its members."""
    kept, size = list(suspects), max(1, len(suspects) // 2)
    while True:  # drop halves, then quarters, and so on: a few culprits among many cost few tests
        end = len(kept)
        while end > 0:
            start = max(0, end - size)
            trial = kept[:start] + kept[end:]
            if trial and clash(trial):
                kept = trial
            end = start
        if size == 1:
            return kept
        size = max(1, min(size, len(kept)) // 2)


def misses(numbers: StageValues, statement: int, fit: Fit) -> bool:
    """Whether a statement's own value for the quantity lies outside the range, so that the range explains it."""
    for index in np.flatnonzero(numbers.stage.owners == statement).tolist():
        constraint = numbers.stage.constraints[index]
        if constraint.quantity == fit.quantity:
            target = numbers.target(index)
            if (target > fit.high and constraint.relation != "<=") or (
                target < fit.low and constraint.relation != ">="
            ):
                return True
    return False


def conflict(
    numbers: StageValues,
    clashing: Sequence[int],
    source: str,
    fit: Fit | None = None,
    lost: int | None = None,
    impossible: str = "",
    among_rows: bool = False,
) -> Conflict:
    """The error for the statements at the indices `clashing`.

    `lost` is the index of a constraint that could hold only if its condition were ruled out. `impossible` is
    an event that the starting beliefs, named by `source`, rule out and the statements need.
    """
    stage, many = numbers.stage, len(clashing) > 1
    message = "These statements cannot hold together" if many else "This statement cannot hold"
    hints = []
    if impossible and among_rows:
        message += f", because no row with any weight in {source} has {impossible}"
        hints.append("Weights only move among the rows that there are. Merge categories, or add such rows.")
    elif impossible:
        message += f", because {source} rules out {impossible}"
        hints.append(f"P({impossible}) = 0, and what is ruled out stays ruled out.")
    elif lost is not None:
        message += f", except by ruling out the antecedent {stage.constraints[lost].condition}"
    if fit:
        low, high = f"{fit.low:.12g}", f"{fit.high:.12g}"
        values = f"can only be {low}" if low == high else f"can lie between {low} and {high}"
        hints.append(
            f"Given {('the other' + 's' * (len(clashing) > 2)) if many else source}, {fit.quantity} {values}."
        )
    if many and not impossible:
        last = stage.statements[clashing[-1]].span
        line = "minor premise" if last.file.startswith(MINOR_PREMISE) else f"learn {last.text}"
        hints.append(f"To learn them in turn, write `then {line}`.")
    if lost is not None and stage.constraints[lost].is_probability and not impossible:
        linear = _linear_form(stage.constraints[lost], numbers.target(lost))
        hints.append(f"To let the antecedent be ruled out, use the linear form `{linear}`.")
    spans = [stage.statements[index].span for index in clashing]
    return Conflict(
        message + ":", spans, "\n".join(hints), (str(fit.quantity), fit.low, fit.high) if fit else None
    )


def _linear_form(lost: Constraint, target: float) -> str:
    assert lost.quantity
    parts = [f"({text})" if " or " in text else text for text in (lost.condition, lost.quantity.subject)]
    return f"Q({' and '.join(parts)}) {lost.relation} {target:.12g} * Q({lost.condition})"


def explain_on_cells(
    beliefs: Beliefs,
    numbers: StageValues,
    cells: Cells,
    prior: Array,
    source: str,
    divergence: Divergence,
    lost: Iterable[int] = (),
) -> Conflict:
    """Why the stage has no solution on these cells, whose masses are `prior`."""
    stage, case = numbers.stage, _Case(numbers, cells)
    possible, everything = prior > 0, list(range(len(numbers.stage.statements)))
    clashes = case.clashes(everything, possible)
    if not clashes and suits_decimals(cells.count, len(stage.constraints)):
        case = _Case(numbers.precise(), cells)  # the clash may be too fine for floats
        clashes = case.clashes(everything, possible)
    if not clashes:
        # Feasible, but a divergence that allows zeros puts its minimum where the conditional has no value.
        index = next((index for index in lost if not numbers.certain(index)[0]), None)
        if index is None:
            raise unsolved(float("inf"))
        condition = stage.constraints[index].condition
        message = (
            f"Under {divergence.name} the closest beliefs rule out {condition}, so this has no value there:"
        )
        hint = f"Add a bound such as Q({condition}) >= 0.01, or choose another divergence."
        return Conflict(message, [stage.statements[stage.owners[index]].span], hint)
    clashing = irreducible(everything, lambda chosen: case.clashes(chosen, possible))
    if len(clashing) > 2 and cells.count * len(stage.constraints) <= _EXACT_ENTRIES:
        # At the edge of rounding, floats may see a clash in a set and miss the same clash in a part of it.
        exact = _Case(numbers.precise(), cells)
        fewer = irreducible(clashing, lambda chosen: exact.clashes(chosen, possible))
        case, clashing = (exact, fewer) if fewer != clashing else (case, clashing)
    support = case.support(clashing, possible)
    needy = case.lost(clashing, support) if support.cells.any() else None
    if isinstance(beliefs, Rows):
        part = Stage(tuple(stage.statements[index] for index in clashing))
        impossible = _missing_row(beliefs, part.numbers(numbers.scope), cells, possible)
    else:
        impossible = case.missing_world(beliefs, clashing, possible)
    fit = case.fit(clashing, possible)
    return conflict(numbers, clashing, source, fit, needy, impossible, isinstance(beliefs, Rows))


def _missing_row(rows: Rows, numbers: StageValues, cells: Cells, possible: Array) -> str:
    """An event that clashing statements need and no row has, if there is one."""
    stage = numbers.stage
    for constraint in stage.constraints:
        if not (cells.values(constraint.given) & possible).any():
            return constraint.condition
        term = constraint.quantity
        if term and not term.is_mean and not (cells.values(term.feature) & possible).any():
            return term.subject
    # The combinations that no row has are not among the rows' cells, but they are among a table's.
    names = list(dict.fromkeys(leaf.variable for feature in stage.features for leaf in leaves(feature)))
    if not 0 < math.prod(len(rows.variables[name].states) for name in names) <= _SEARCHED_WORLDS:
        return ""
    table = rows.crossed(names)
    cells = Cells(worlds := table.worlds(stage.features), stage.features)
    possible = cells.totals(table.masses(worlds)[..., None])[:, 0] > 0
    return _Case(numbers, cells).missing_world(table, range(len(stage.statements)), possible)


class _Case:
    """A stage on cells, for asking about subsets of its statements."""

    def __init__(self, numbers: StageValues, cells: Cells) -> None:
        self.numbers, self.stage, self.cells = numbers, numbers.stage, cells
        self.rows = numbers.rows(cells)[1:, :, 0]

    def rows_of(self, chosen: Sequence[int]) -> Array:
        return np.flatnonzero(np.isin(self.stage.owners, chosen))

    def support(self, chosen: Sequence[int], possible: Array) -> Support:
        for index in self.numbers.likelihoods.keys() & chosen:
            possible = possible & (self.numbers.likelihood(self.cells, index)[:, 0] > 0)
        rows = self.rows_of(chosen)
        return find_support(possible, self.rows[rows], self.stage.inequality[rows])

    def lost(self, chosen: Sequence[int], support: Support) -> int | None:
        for index in self.rows_of(chosen):
            constraint = self.stage.constraints[index]
            needed = constraint.given != ALWAYS and not self.numbers.certain(index)[0]
            if needed and not (self.cells.values(constraint.given) & support.cells).any():
                return int(index)
        return None

    def clashes(self, chosen: Sequence[int], possible: Array) -> bool:
        support = self.support(chosen, possible)
        return not support.cells.any() or self.lost(chosen, support) is not None

    def fit(self, clashing: Sequence[int], possible: Array) -> Fit | None:
        for index in reversed(clashing):
            quantities = dict.fromkeys(
                constraint.quantity for constraint in self.stage.statements[index].constraints
            )
            others = [other for other in clashing if other != index]
            support = self.support(others, possible)
            for quantity in filter(None, quantities):
                top, bottom = (self.cells.values(feature).astype(float) for feature in quantity.features)
                if ends := quotient_range(support, self.rows[self.rows_of(others)], top, bottom):
                    fit = Fit(quantity, *ends)
                    if misses(self.numbers, index, fit):
                        return fit
        return None

    def missing_world(self, beliefs: Beliefs, clashing: Sequence[int], possible: Array) -> str:
        """An impossible event without which the statements would not clash, if there is one."""
        everywhere = np.ones_like(possible)
        if possible.all() or self.clashes(clashing, everywhere):
            return ""
        worlds = beliefs.worlds(f for index in clashing for f in self.stage.statements[index].features)
        if not isinstance(worlds, Grid):
            return ""
        needed = self.support(clashing, everywhere).cells & ~possible
        columns = self.cells.worlds.columns
        impossible = beliefs.masses(worlds) == 0
        for cell in np.flatnonzero(needed)[:1000]:
            states = {name: int(columns[name][cell]) for name in worlds.places}
            place: list[int | slice] = [int(worlds.places[name][state]) for name, state in states.items()]
            if impossible[tuple(place)]:
                for axis, name in enumerate(worlds.places):  # mention only the variables that make it so
                    if impossible[(*place[:axis], slice(None), *place[axis + 1 :])].all():
                        place[axis] = slice(None)
                        del states[name]
                return show_states([beliefs.variables[name] for name in states], list(states.values()))
        return ""
