"""One stage on a network under KL divergence, with one small weight for each statement in place of cells."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.stage import Stage, StageValues
from ifthen.engine import cellwise
from ifthen.engine.conflicts import Fit, conflict, irreducible, misses
from ifthen.engine.revision import Later, Revision, stage_notes, unsolved
from ifthen.errors import Conflict, LimitError
from ifthen.inference.factors import Weight, whole
from ifthen.priors.network import Network
from ifthen.solvers import factored
from ifthen.solvers.divergences import Divergence
from ifthen.solvers.factored.chain import Row
from ifthen.worlds.beliefs import Grid
from ifthen.worlds.features import ALWAYS, Feature, leaves

NEAR_ONE = 1e-4  # see `_loosen`
LAST_DIGITS = 1e-14
DOUBTFUL = 1e-11
FEW_CELLS = 2**14  # the cell solver has more digits for hard cases, and more to say about conflicts


def revise(network: Network, numbers: StageValues, divergence: Divergence, source: str) -> Revision:
    """`source` names the starting beliefs in messages, as in "the prior"."""
    stage, case = numbers.stage, _Case(network, numbers)
    try:
        solution = case.solve()
    except factored.Infeasible as found:
        if _has_few_cells(network, stage):
            return cellwise.revise(network, numbers, divergence, source)
        suspects = sorted({*case.owners[found.rows].tolist(), *case.likelihoods})
        raise case.explained(irreducible(suspects, case.clashes), divergence, source) from None
    except factored.Unconverged as failure:
        if not _has_few_cells(network, stage):
            raise unsolved(failure.residual) from None
        return cellwise.revise(network, numbers, divergence, source)
    # Such a miss may be a fine contradiction, unless the rounding of a target near 1 explains it.
    if solution.residual > DOUBTFUL and not case.near_one and _has_few_cells(network, stage):
        return cellwise.revise(network, numbers, divergence, source)
    lost = [
        index
        for index, (constraint, row) in enumerate(zip(stage.constraints, case.rows, strict=False))
        if constraint.given != ALWAYS
        and row.given is None
        and not (solution.masses[index] * constraint.given.on(row.grid.columns)).any()
    ]
    notes = stage_notes(stage, lost, False, divergence)
    return Revision(
        solution.network,
        solution.network.divergence_from(network),
        solution.residual,
        Later(partial(case.pulls, solution)),
        notes,
    )


def _has_few_cells(network: Network, stage: Stage) -> bool:
    try:
        return math.prod(network.worlds(stage.features).shape) <= FEW_CELLS
    except LimitError:
        return False


class _Case:
    """A stage's constraints as rows, and its likelihoods as weights."""

    def __init__(self, network: Network, numbers: StageValues) -> None:
        self.network, self.numbers, self.stage = network, numbers, numbers.stage
        self.owners = self.stage.owners  # the statement of each row
        constraints, statements = self.stage.constraints, self.stage.statements
        grids = self._grids(
            [[constraint.given, *(feature for feature, _ in constraint.terms)] for constraint in constraints]
            + [[event for event, _ in statements[index].likelihood] for index in numbers.likelihoods]
        )
        self.rows = [self._row(index, grid) for index, grid in enumerate(grids[: len(constraints)])]
        self.likelihoods: dict[int, Weight] = {
            index: (grid, _values(grid, [event for event, _ in statements[index].likelihood]) @ numbers[:, 0])
            for (index, numbers), grid in zip(
                numbers.likelihoods.items(), grids[len(constraints) :], strict=True
            )
        }

    def _grids(self, groups: Sequence[Sequence[Feature]]) -> list[Grid]:
        """A grid for each group of features. Groups that read the same variables share one."""
        scopes = [
            frozenset(leaf.variable for feature in group for leaf in leaves(feature)) for group in groups
        ]
        shared: dict[frozenset[str], list[Feature]] = {}
        for scope, group in zip(scopes, groups, strict=True):
            shared.setdefault(scope, []).extend(group)
        grids, variables = {}, self.network.variables
        for scope, features in shared.items():
            if len(scope) == 1:
                grids[scope] = whole({name: len(variables[name].states) for name in scope})
            else:
                grids[scope] = Grid.of({name: variables[name] for name in sorted(scope)}, features)
        return [grids[scope] for scope in scopes]

    def _row(self, index: int, grid: Grid) -> Row:
        constraint, coefficients = self.stage.constraints[index], self.numbers.coefficients[index][:, 0]
        features = _values(grid, [feature for feature, _ in constraint.terms])
        values = features @ coefficients
        if constraint.quantity is None:  # terms may overlap, and cancel
            values = self.numbers.scope.cancelled(values, lambda: np.abs(features) @ np.abs(coefficients))
        needed = constraint.given != ALWAYS and not self.numbers.certain(index)[0]
        given = _values(grid, [constraint.given])[..., 0] if needed else None
        return Row(grid, np.asarray(values), not constraint.equality, given)

    def solve(self) -> factored.Solution:
        weighted = self.network.times(list(self.likelihoods.values()))
        try:
            return factored.solve(weighted, self.rows)
        except (factored.Infeasible, factored.Unconverged):
            if not self._loosen():
                raise
        return factored.solve(weighted, self.rows)

    def _loosen(self) -> bool:
        """Let each target near 1 be off in its last digits, and tell whether there is any.

        A float near 1 has few digits of its complement. Where the network ties that complement to another
        target, numbers that were read off one distribution would otherwise contradict each other.
        """
        for index in self.near_one:
            row = self.rows[index]
            slack = min(LAST_DIGITS, row.values.max() / 10) * (row.values != 0)
            self.rows[index] = Row(row.grid, slack + row.values, True, row.given)
            self.rows.append(Row(row.grid, slack - row.values, True))
            self.owners = np.append(self.owners, self.owners[index])
        return bool(self.near_one)

    @cached_property
    def near_one(self) -> list[int]:
        """The constraints that set a probability to nearly 1."""
        return [
            index
            for index, (constraint, row) in enumerate(zip(self.stage.constraints, self.rows, strict=True))
            if constraint.is_probability and constraint.equality and 0 < row.values.max() < NEAR_ONE
        ]

    def pulls(self, solution: factored.Solution) -> tuple[float, ...]:
        pulls = [0.0] * len(self.stage.statements)
        slopes: dict[tuple[int, Grid], Array] = {}
        for index, (owner, row) in enumerate(zip(self.owners.tolist(), self.rows, strict=True)):
            if solution.forcing[index] or (
                row.is_certain and row.values[self.network.masses(row.grid) > 0].any()
            ):
                pulls[owner] = math.inf
            elif multiplier := solution.multipliers[index]:
                slope = multiplier * row.values[solution.masses[index] > 0]
                slopes[owner, row.grid] = slopes.get((owner, row.grid), 0) + slope
        for (owner, _), slope in slopes.items():
            pulls[owner] += float(slope.max() - slope.min())
        for owner, (grid, ratio) in self.likelihoods.items():
            possible = ratio[self.network.masses(grid) > 0]
            low, high = possible.min(), possible.max()
            pulls[owner] = math.log(high) - math.log(low) if low else math.inf
        return tuple(pulls)

    def _rows_of(self, chosen: Sequence[int]) -> dict[int, Row]:
        """The chosen statements' rows by index, and under negative keys the zeros of their likelihoods."""
        rows = {int(index): self.rows[index] for index in np.flatnonzero(np.isin(self.owners, chosen))}
        for index in self.likelihoods.keys() & chosen:
            grid, ratio = self.likelihoods[index]
            rows[-1 - index] = Row(grid, 1.0 * (ratio == 0))
        return rows

    def clashes(self, chosen: Sequence[int]) -> bool:
        return not factored.is_feasible(self.network, list(self._rows_of(chosen).values()))

    def explained(self, clashing: list[int], divergence: Divergence, source: str) -> Conflict:
        stage = Stage(tuple(self.stage.statements[index] for index in clashing))
        if _has_few_cells(self.network, stage):
            try:
                with suppress(LimitError):
                    cellwise.revise(self.network, stage.numbers(self.numbers.scope), divergence, source)
            except Conflict as found:
                return found
        return conflict(self.numbers, clashing, source, self._fit(clashing), self._lost(clashing))

    def _lost(self, clashing: Sequence[int]) -> int | None:
        """A constraint whose condition the statements rule out, if they could hold without any conditions."""
        rows = self._rows_of(clashing)
        bare = {index: Row(row.grid, row.values, row.inequality) for index, row in rows.items()}
        if not factored.is_feasible(self.network, list(bare.values())):
            return None
        needy = (index for index, row in rows.items() if row.given is not None)
        return next(
            (i for i in needy if not factored.is_feasible(self.network, [*(bare | {i: rows[i]}).values()])),
            None,
        )

    def _fit(self, clashing: Sequence[int]) -> Fit | None:
        for index in reversed(clashing):
            others = list(self._rows_of([other for other in clashing if other != index]).values())
            for position in np.flatnonzero(self.stage.owners == index):
                if quantity := self.stage.constraints[position].quantity:
                    grid = self.rows[position].grid
                    top, bottom = (
                        Row(grid, _values(grid, [feature])[..., 0]) for feature in quantity.features
                    )
                    ends = factored.quotient_range(self.network, others, top, bottom)
                    if ends and misses(self.numbers, index, fit := Fit(quantity, *ends)):
                        return fit
        return None


def _values(grid: Grid, features: Sequence[Feature]) -> Array:
    """The features on the grid, along one more axis."""
    values = np.empty((*grid.shape, len(features)))
    for position, feature in enumerate(features):
        values[..., position] = feature.on(grid.columns)
    return values
