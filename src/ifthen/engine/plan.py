"""Many updates at once: a plan is prepared for some expressions, and then only the numbers change."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ifthen.arithmetic import FLOAT, Arithmetic, Array, quietly
from ifthen.compiler.expressions import Expression, Inference, Term, reach
from ifthen.compiler.problem import Problem
from ifthen.compiler.scope import BatchChecks, Checks
from ifthen.compiler.settings import Settings, VaryingPower, power_divergence
from ifthen.compiler.stage import Stage, StageValues
from ifthen.engine.course import Course
from ifthen.engine.update import Update
from ifthen.errors import Conflict, InputError, LimitError, Span, Undefined, Unsolved
from ifthen.solvers.cells import solve
from ifthen.solvers.divergences import POWER_RANGE
from ifthen.status import Status
from ifthen.worlds.beliefs import Beliefs
from ifthen.worlds.cells import Cells

_CHUNK_ENTRIES = 2**16  # of a chunk's rows, so that Newton's method works within the cache
_BATCHED_WORLDS = 2**18  # past this, one update at a time is as quick and needs less memory
_NOWHERE = Span("", 1, 1, 1, "")

# Takes a stage's numbers, its cells and their masses after any likelihoods; returns their new masses.
StageSolver = Callable[[StageValues, Cells, Array], Array]


@dataclass(frozen=True)
class Evaluation:
    values: Array  # (expressions, batch); NaN where an expression has no value
    status: Array  # (batch,): each point's first fault, as a Status
    conditioned: Array  # (batch,): where certainties were conditioned on first, so that a curve jumps
    notes: tuple[str, ...] = ()  # those that any point would give


class Plan:
    """Evaluates expressions over batches of parameter values.

    One set of `cells` serves the prior, every stage and every term. It is None if the updates cannot be
    batched, and they are then made one at a time.
    """

    def __init__(self, problem: Problem, expressions: Sequence[Expression], settings: Settings) -> None:
        self.problem, self.expressions, self.settings = problem, list(expressions), settings
        stages, terms = self._needs()
        self.cells: Cells | None = None
        self.chunk = 1
        if settings.keep_structure or settings.weight_bounds or not all(stage.convex for stage in stages):
            return
        features = [f for stage in stages for f in stage.features] + [
            f for term in terms for f in term.features
        ]
        try:
            self.worlds = problem.prior.worlds(features)
        except LimitError:
            return
        if isinstance(problem.prior, Beliefs):
            if len(self.worlds.shape) > 1 and np.prod(self.worlds.shape) > _BATCHED_WORLDS:
                return
            self.cells = Cells(self.worlds, features)
            self.fixed_masses = self.cells.totals(problem.prior.masses(self.worlds)[..., None])
            width = self.cells.count
        else:
            self.cells = Cells(self.worlds, features)
            width = max(self.cells.index.size, problem.prior.width)
        self.stage_cells = {stage: Cells(self.cells.worlds, stage.features) for stage in stages}
        self.term_values = {
            term: np.array([self.cells.values(f) for f in term.features], float) for term in terms
        }
        rows = [cells.count * (1 + len(stage.constraints)) for stage, cells in self.stage_cells.items()]
        self.chunk = max(1, min(max(_CHUNK_ENTRIES // max([width, *rows]), 64), 2**22 // max([width, *rows])))

    def _needs(self) -> tuple[list[Stage], list[Term]]:
        problem, reading = self.problem, self.settings.reading
        stages, terms = {}, []
        for atom in reach(self.expressions, problem.derived):
            if isinstance(atom, Inference):
                course, conclusion = problem.argument(atom, reading)
                stages.update(dict.fromkeys(course))
                terms.append(conclusion)
            elif isinstance(atom, Term):
                stages.update(dict.fromkeys(problem.stages(reading) if atom.side == "Q" else []))
                terms.append(atom)
        inner = [e for stage in stages for statement in stage.statements for e in statement.expressions]
        return list(stages), terms + [
            atom for atom in reach(inner, problem.derived) if isinstance(atom, Term)
        ]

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
        status = np.empty(size, dtype=np.int8)
        for start in range(0, size, self.chunk):
            part = slice(start, start + self.chunk)
            chunk = {name: array if len(array) == 1 else array[part] for name, array in arrays.items()}
            checks = BatchChecks(len(status[part]))
            if self.cells is None:
                found = self._one({name: float(array[0]) for name, array in chunk.items()}, checks)
            else:
                found = self.run(chunk, arithmetic, checks, partial(self.solve_stage, careful=careful))
            for row, result in zip(results, found, strict=True):
                row[part] = result
            status[part] = checks.status
        return Evaluation(results, status, np.zeros(size, dtype=bool))

    def run(
        self, values: dict[str, Array], arithmetic: Arithmetic, checks: Checks, solver: StageSolver
    ) -> list[Array]:
        """One chunk, given every parameter. Other arithmetics and solvers give closed forms and derivatives."""
        chunk = _Chunk(self, values, arithmetic, checks, solver)
        with quietly():
            found = [
                checks.finite(chunk.scope.evaluate(expression), _NOWHERE) for expression in self.expressions
            ]
        del chunk.scope  # the two refer to each other, which would keep their arrays until a collection
        return found

    def solve_stage(self, numbers: StageValues, cells: Cells, prior: Array, careful: bool = True) -> Array:
        """The numerical StageSolver. It leaves NaN, and a status in the scope's checks, where it fails."""
        scope, chosen = numbers.scope, self.settings.divergence
        powers = FLOAT.array(scope.evaluate(chosen.power)) if isinstance(chosen, VaryingPower) else np.ones(1)
        rows = numbers.rows(cells, max(prior.shape[1], len(powers), *map(len, numbers.checked), 1))
        size = rows.shape[2]
        prior = np.broadcast_to(prior, rows.shape[1:])
        # Members that have already failed a check carry NaN, and keep their status.
        usable = np.isfinite(FLOAT.array(rows[1:, 0].sum(axis=0) + sum(numbers.checked)))
        usable = usable & (np.abs(powers) <= POWER_RANGE)
        masses, status = (
            np.full(prior.shape, scope.arithmetic.array(np.nan)),
            np.full(size, Status.INVALID, np.int8),
        )
        for power in np.unique(powers[np.abs(powers) <= POWER_RANGE]):
            divergence = power_divergence(power, chosen.span) if isinstance(chosen, VaryingPower) else chosen
            group = usable & (powers == power)
            members = slice(None) if group.all() else group
            if group.any():
                solution = solve(
                    prior[:, members], rows[..., members], numbers.stage.inequality, divergence, careful
                )
                masses[:, members], status[members] = solution.masses, solution.status
        for index, lost in numbers.lost_antecedents(cells, masses).items():
            status[lost & ~numbers.certain(index) & (status == Status.SOLVED)] = Status.CONFLICT
        for fault in np.unique(status[status != Status.SOLVED]):
            masses = scope.checks.reject(
                masses, status == fault, Status(fault), partial(Conflict, "No solution.")
            )
        return masses

    def _one(self, values: Mapping[str, float], checks: BatchChecks) -> list[Array]:
        update, found = Update(self.problem, self.settings, values), []
        faults = {Conflict: Status.CONFLICT, Undefined: Status.UNDEFINED, Unsolved: Status.UNSOLVED}
        for expression in self.expressions:
            try:
                found.append(np.array([update.value(expression, _NOWHERE)]))
            except (Conflict, InputError, Unsolved) as error:
                checks.status[0] = checks.status[0] or faults.get(type(error), Status.INVALID)
                found.append(np.array([np.nan]))
        return found


class _Chunk(Course[Array]):
    """The walk through the stages on the masses of a plan's cells."""

    def __init__(
        self,
        plan: Plan,
        values: dict[str, Array],
        arithmetic: Arithmetic,
        checks: Checks,
        solver: StageSolver,
    ) -> None:
        super().__init__(plan.problem, plan.settings, dict(values), arithmetic, checks)
        self.plan, self.solver = plan, solver

    def start(self) -> Array:
        plan, prior = self.plan, self.problem.prior
        assert plan.cells
        if isinstance(prior, Beliefs):
            masses = self.scope.arithmetic.array(plan.fixed_masses)
            return np.asarray(masses / masses.sum())
        return plan.cells.totals(prior.masses(plan.worlds, self.scope))

    def advance(self, state: Array, numbers: StageValues, position: int) -> Array:
        cells = self.plan.stage_cells[numbers.stage]
        before = cells.totals(state)
        after = self.solver(numbers, cells, numbers.weighted(cells, before))
        ratio = after / np.where(before == 0, 1, before)
        return np.asarray(state * ratio[cells.index])

    def expectations(self, state: Array, term: Term) -> tuple[Array, Array]:
        values = self.scope.arithmetic.array(self.plan.term_values[term])
        return values[0] @ state, values[1] @ state
