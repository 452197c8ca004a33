"""Many updates at once: a plan is prepared for some expressions, and then only the numbers change."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ifthen.arithmetic import FLOAT, Arithmetic, Array, quietly
from ifthen.compiler.expressions import Expression, Extreme, Quantile, Symbol, Term, reach
from ifthen.compiler.problem import Problem
from ifthen.compiler.scope import BatchChecks, Checks
from ifthen.compiler.settings import Settings
from ifthen.compiler.stage import Stage, StageValues
from ifthen.engine import notes
from ifthen.engine.backends import is_better_alone, is_worth_batching
from ifthen.engine.batch import BatchSolver
from ifthen.engine.update import Update
from ifthen.engine.walk import Route, Walk, routed
from ifthen.errors import Conflict, InputError, LimitError, Span, Undefined, Unsolved
from ifthen.priors.rows import Rows
from ifthen.priors.table import Table
from ifthen.solvers.divergences import KL, Divergence, is_kl
from ifthen.status import Status
from ifthen.worlds.beliefs import Beliefs, Worlds
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import Feature

_CHUNK_ENTRIES = 2**16  # of a chunk's rows, so that Newton's method works within the cache
_CHUNK_MEMORY = 2**22
_BATCHED_WORLDS = 2**18  # past this, one update at a time is as quick and needs less memory
_NOWHERE = Span("", 1, 1, 1, "")

# Takes a stage's numbers, its cells and their masses after any likelihoods; returns their new masses.
StageSolver = Callable[[StageValues, Cells, Array], Array]
# The same, before any likelihoods and with a term that the cells tell apart; returns its least and greatest value.
RangeSolver = Callable[[StageValues, Cells, Array, Term], tuple[Array, Array]]


@dataclass(frozen=True)
class Evaluation:
    values: Array  # (expressions, batch); NaN where an expression has no value
    status: Array  # (batch,): each point's first fault, as a Status
    conditioned: Array  # (batch,): where certainties were conditioned on first, so that a curve jumps
    notes: tuple[str, ...] = ()  # those that any point would give


@dataclass(frozen=True, eq=False)
class Plan:
    """Evaluates expressions over batches of parameter values.

    One set of `cells` serves the prior, every stage and every term. Unless the plan is `batched`, each point is
    an update of its own, which then chooses its back end as `solve` does.
    """

    problem: Problem
    expressions: Sequence[Expression]
    settings: Settings
    _coarser: dict[object, Cells] = field(default_factory=dict, repr=False)

    @cached_property
    def _needs(self) -> tuple[list[Route], list[Term], bool]:
        """The routes and terms that the expressions read, and whether one of them is a quantile."""
        problem = self.problem
        atoms = [
            atom for atom in reach(list(self.expressions), problem.derived) if not isinstance(atom, Symbol)
        ]
        found = [routed(problem, self.settings, atom) for atom in atoms]
        stages = {stage: None for route, _ in found for stage in route.stages}
        numbers = [e for stage in stages for statement in stage.statements for e in statement.expressions]
        inner = [atom for atom in reach(numbers, problem.derived) if not isinstance(atom, Symbol)]
        terms = [term for _, term in found] + [atom for atom in inner if isinstance(atom, Term)]
        return [route for route, _ in found], terms, any(isinstance(a, Quantile) for a in (*atoms, *inner))

    @cached_property
    def stages(self) -> list[Stage]:
        return list(dict.fromkeys(stage for route in self._needs[0] for stage in route.stages))

    @cached_property
    def _features(self) -> list[Feature]:
        return [f for stage in self.stages for f in stage.features] + [
            f for t in self._needs[1] for f in t.features
        ]

    @cached_property
    def worlds(self) -> Worlds | None:
        """None if the updates cannot be made on listed cells."""
        settings, prior = self.settings, self.problem.prior
        if (
            settings.keep_structure
            or settings.weight_bounds
            or settings.final_weight_bounds
            or self._needs[2]
        ):
            return None
        if not all(stage.convex for stage in self.stages):
            return None
        try:
            worlds = prior.worlds(self._features)
        except LimitError:
            return None
        too_many = (
            isinstance(prior, Beliefs) and len(worlds.shape) > 1 and math.prod(worlds.shape) > _BATCHED_WORLDS
        )
        return None if too_many else worlds

    @cached_property
    def cells(self) -> Cells | None:
        return Cells(self.worlds, self._features) if self.worlds else None

    @cached_property
    def batched(self) -> bool:
        if not self.worlds:
            return False
        under_kl = all(
            not isinstance(r.divergence, Divergence) or is_kl(r.divergence) for r in self._needs[0]
        )
        has_tree = under_kl and not isinstance(self.problem.prior, Rows | Table)
        count = math.prod(self.worlds.shape) if has_tree or not self.cells else self.cells.count
        return is_worth_batching(count, self.stages, has_tree)

    @cached_property
    def chunk(self) -> int:
        """How many points to take at a time."""
        if not (self.batched and self.cells):
            return 1
        prior, sizes = self.problem.prior, [(self.coarser(s).count, s.size) for s in self.stages]
        if any(is_better_alone(*size) for size in sizes):
            return 1
        width = self.cells.count if isinstance(prior, Beliefs) else max(self.cells.index.size, prior.width)
        width = max([width, *(count * (1 + rows) for count, rows in sizes)])
        # A range shares its bases across a chunk, so there a large one pays.
        ranged = any(isinstance(a, Extreme) for a in reach(list(self.expressions), self.problem.derived))
        return max(1, min(max(_CHUNK_ENTRIES * (16 if ranged else 1) // width, 64), _CHUNK_MEMORY // width))

    @cached_property
    def fixed_masses(self) -> Array:
        assert self.cells and self.worlds and isinstance(self.problem.prior, Beliefs)
        return self.cells.totals(self.problem.prior.masses(self.worlds)[..., None])

    def coarser(self, stage: Stage, term: Term | None = None) -> Cells:
        """The cells that a stage tells apart, with a term if there is one, as classes of the plan's own."""
        if (stage, term) not in self._coarser:
            assert self.cells
            self._coarser[stage, term] = Cells(
                self.cells.worlds, [*stage.features, *(term.features if term else ())]
            )
        return self._coarser[stage, term]

    def evaluate(
        self, values: Mapping[str, Any], arithmetic: Arithmetic = FLOAT, careful: bool = True
    ) -> Evaluation:
        """The expressions at each point. `values` gives parameters as numbers, or as 1-D arrays of one length.

        Memory is bounded, whatever that length. `arithmetic` may be PRECISE where there are `cells`. Unless
        `careful`, points that need the slow path of the solver are left UNSOLVED.
        """
        defaults = {name: parameter.exact for name, parameter in self.problem.parameters.items()}
        arrays = {
            name: arithmetic.array(value).reshape(-1) for name, value in (defaults | dict(values)).items()
        }
        size = max(map(len, arrays.values()), default=1)
        results = np.empty((len(self.expressions), size), dtype=arithmetic.array(0).dtype)
        found = Evaluation(results, np.full(size, Status.UNSOLVED, dtype=np.int8), np.zeros(size, dtype=bool))
        told: dict[str, None] = {}
        in_batches = self.batched or (arithmetic is not FLOAT and self.cells)
        for start in range(0, size, self.chunk) if in_batches else ():
            part = slice(start, start + self.chunk)
            checks = BatchChecks(len(found.status[part]))
            solver = BatchSolver(careful, found.conditioned[part], told)
            chunk = {name: array if len(array) == 1 else array[part] for name, array in arrays.items()}
            for row, result in zip(
                results, self._walked(_Chunk(self, chunk, arithmetic, checks, solver)), strict=True
            ):
                row[part] = result
            found.status[part] = checks.status
        if not in_batches or (careful and arithmetic is FLOAT):
            for point in np.flatnonzero(
                np.isin(found.status, self._retried if in_batches else Status.UNSOLVED)
            ):
                self._one(
                    {name: float(a[point % len(a)]) for name, a in arrays.items()}, found, int(point), told
                )
        fixed = {name: float(array[0]) for name, array in arrays.items() if len(array) == 1}
        told |= dict.fromkeys(notes.of_ranges(self.problem, self.settings, self.expressions))
        return replace(found, notes=tuple(dict.fromkeys([*notes.of_reading(self.problem, fixed), *told])))

    @cached_property
    def _retried(self) -> list[Status]:
        """The faults in a batch that an update of its own may mend."""
        margins = [sum(len(statement.margins) for statement in stage.statements) for stage in self.stages]
        if self.settings.compromise or max(margins, default=0) > 1:
            return [Status.CONFLICT, Status.UNSOLVED]
        return [Status.UNSOLVED] * any(stage.trusted for stage in self.stages)

    def _one(self, values: Mapping[str, float], found: Evaluation, point: int, told: dict[str, None]) -> None:
        update, status = Update(self.problem, self.settings, values, explain=False), Status.SOLVED
        faults = {Conflict: Status.CONFLICT, Undefined: Status.UNDEFINED, Unsolved: Status.UNSOLVED}
        for row, expression in zip(found.values, self.expressions, strict=True):
            try:
                row[point] = update.value(expression, _NOWHERE)
            except (Conflict, InputError, Unsolved) as error:
                row[point], status = np.nan, status or faults.get(type(error), Status.INVALID)
        found.status[point], found.conditioned[point] = status, update.conditioned
        notes.gather(told, update.solving_notes)

    def run(
        self,
        values: dict[str, Array],
        arithmetic: Arithmetic,
        checks: Checks,
        solver: StageSolver,
        extremes: RangeSolver | None = None,
    ) -> list[Array]:
        """One chunk, given every parameter. Other arithmetics and solvers give closed forms and derivatives."""
        return self._walked(_Chunk(self, values, arithmetic, checks, _Supplied(solver, extremes)))

    def _walked(self, chunk: "_Chunk") -> list[Array]:
        with quietly():
            found = [
                chunk.scope.checks.finite(chunk.scope.evaluate(each), _NOWHERE) for each in self.expressions
            ]
        del chunk.scope  # the two refer to each other, which would keep their arrays until a collection
        return found

    def solve_stage(self, numbers: StageValues, cells: Cells, prior: Array, careful: bool = True) -> Array:
        """The numerical StageSolver. It leaves NaN, and a status in the scope's checks, where it fails."""
        return BatchSolver(careful).solve(numbers, cells, prior, weighted=True)


@dataclass(frozen=True)
class _Supplied:
    """A caller's own solvers, in place of a BatchSolver."""

    stage: StageSolver
    range: RangeSolver | None

    def solve(self, numbers: StageValues, cells: Cells, prior: Array) -> Array:
        return self.stage(numbers, cells, numbers.weighted(cells, prior))

    def extremes(self, numbers: StageValues, cells: Cells, prior: Array, term: Term) -> tuple[Array, Array]:
        if not self.range:
            raise InputError("A range cannot be used here.", term.span)
        return self.range(numbers, cells, prior, term)


class _Chunk(Walk[Array]):
    """The walk through the stages on the masses of a plan's cells."""

    def __init__(
        self,
        plan: Plan,
        values: dict[str, Array],
        arithmetic: Arithmetic,
        checks: Checks,
        solver: BatchSolver | _Supplied,
    ) -> None:
        super().__init__(plan.problem, plan.settings, dict(values), arithmetic, checks)
        self.plan, self.solver = plan, solver

    def start(self) -> Array:
        plan, prior = self.plan, self.problem.prior
        assert plan.cells and plan.worlds
        if isinstance(prior, Beliefs):
            masses = self.scope.arithmetic.array(plan.fixed_masses)
            return np.asarray(masses / masses.sum())
        return plan.cells.totals(prior.masses(plan.worlds, self.scope))

    def advance(self, state: Array, numbers: StageValues, route: Route) -> Array:
        cells = self.plan.coarser(numbers.stage)
        before = cells.totals(state)
        after = self.solver.solve(
            replace(numbers, divergence=KL) if self.is_observation(numbers.stage) else numbers, cells, before
        )
        return np.asarray(state * (after / np.where(before == 0, 1, before))[cells.index])

    def read(self, state: Array, atom: Term | Quantile) -> tuple[Array, Array]:
        assert isinstance(atom, Term) and self.plan.cells
        values = self.scope.arithmetic.array(
            np.array([self.plan.cells.values(f) for f in atom.features], float)
        )
        return values[0] @ state, values[1] @ state

    def extremes(self, state: Array, numbers: StageValues, route: Route, term: Term) -> tuple[Array, Array]:
        cells = self.plan.coarser(numbers.stage, term)
        return self.solver.extremes(numbers, cells, cells.totals(state), term)
