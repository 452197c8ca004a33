"""A stage that is not convex, as a back end: so that its statements too can be partly trusted, or give way."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Constraint
from ifthen.compiler.expressions import Constant
from ifthen.compiler.stage import Stage, StageValues
from ifthen.engine.backends import choose
from ifthen.engine.backends.base import Backend, Item, Projection, Relaxation
from ifthen.engine.blocks import Block, Position, Scalar, Shares, located
from ifthen.engine.learning import Learning
from ifthen.engine.revision import Revision
from ifthen.errors import Conflict, Error, Unsolved
from ifthen.solvers.divergences import Divergence
from ifthen.solvers.dual import Dual, Ridge, Solution
from ifthen.solvers.structured.fixed_point import Extrapolation
from ifthen.status import Status
from ifthen.worlds.beliefs import Beliefs, Worlds
from ifthen.worlds.features import conjunction, negation

# Takes the beliefs, the stage and the divergence; and by keyword a `ridge` on its constraints and a `start`.
Search = Callable[..., Revision]

_LOCAL_ABOVE = 1e-10  # the accuracy at which a round searches anew


@dataclass
class Searched(Solution):
    revision: Revision | None = None
    error: Error | None = None


@dataclass(frozen=True, eq=False)
class BySearch(Backend):
    beliefs: Beliefs
    search: Search
    keeps_structure: bool
    # Whether it solves a part of the stage, for which the nearest local minimum will do.
    auxiliary: bool = False
    # The last answer for each set of statements.
    _answers: dict[tuple[int, ...], Revision] = field(default_factory=dict, repr=False)
    _worlds: dict[tuple[object, ...], Worlds] = field(default_factory=dict, repr=False)

    is_convex = False

    @property
    def is_free(self) -> bool:  # type: ignore[override]
        return not self.keeps_structure

    def places(self, item: Item) -> Worlds:
        if (key := tuple(item.features)) not in self._worlds:
            self._worlds[key] = self.beliefs.worlds(key)
        return self._worlds[key]

    def starting(self, item: Item) -> Array:
        return self.beliefs.masses(self.places(item)).reshape(-1, 1)

    def masses(self, solution: Solution, item: Item) -> Array:
        return self.posterior(solution).masses(self.places(item)).reshape(-1, 1)

    def solve(
        self,
        careful: bool = True,
        ridge: Ridge | None = None,
        start: Revision | None = None,
        masses: Array | None = None,
    ) -> Projection:
        values, layout = self._restated()
        multipliers = np.zeros((self.learning.size, 1))
        solution = Searched(multipliers[:0], multipliers, multipliers != 0, np.zeros(1), np.zeros(1, np.int8))
        if ridge:
            curves = sum(len(statement.nonlinear) for statement in values.stage.statements)
            arrays = ridge.soft, ridge.size[:, 0], ridge.offset[:, 0]
            ridge = Ridge(*(np.append(array[layout], np.zeros(curves, array.dtype)) for array in arrays))
        owners = tuple(self.learning.owners)
        if self.auxiliary and not start and not any(block.strict for block in self.learning.blocks):
            start = (not ridge and self._answers.get(owners)) or Revision(self.beliefs, 0.0, 0.0, ())
        try:
            solution.revision = self.search(
                self.beliefs,
                values,
                self.divergence,
                ridge=ridge,
                start=start,
                ridge_masses=() if masses is None else masses[layout, 0],
            )
        except (Conflict, Unsolved) as error:
            solution.error = error
            solution.status[0] = Status.CONFLICT if isinstance(error, Conflict) else Status.UNSOLVED
        else:
            multipliers[layout, 0] = list(solution.revision.multipliers)[: len(layout)]
            solution.residual[0] = solution.revision.residual
            if not (solution.revision.conditioned or math.inf in solution.revision.pulls):  # zeros would stay
                self._answers[owners] = solution.revision
        return Projection(self, solution)

    def _restated(self) -> tuple[StageValues, list[int]]:
        """The blocks as a stage of exact statements, and the row of each of its constraints."""
        learning, statements, layout = self.learning, [], []
        evidence = {item.owner for item in learning.evidence}
        for owner, statement in enumerate(learning.statements):
            scalars: list[Constraint] = []
            for block, span in zip(learning.blocks, learning.spans, strict=True):
                if block.owner == owner:
                    own = _constraints(block)
                    scalars += own.values()
                    layout += [span.start + row for row in own]
            statements.append(
                replace(
                    statement,
                    scalars=tuple(scalars),
                    margins=(),
                    likelihood=statement.likelihood * (owner in evidence),
                    nonlinear=statement.nonlinear * (owner in learning.nonlinear),
                    strict=any(scalar.strict for scalar in scalars)
                    or (statement.strict and owner in learning.nonlinear),
                    trust=None,
                )
            )
        return Stage(tuple(statements)).numbers(learning.values.scope), layout

    def dual(self) -> Dual:
        return choose(self.beliefs, self.learning, self.divergence).dual()

    def on(self, learning: Learning, divergence: Divergence | None = None) -> Backend:
        return replace(self, learning=learning, divergence=divergence or self.divergence, auxiliary=True)

    def relaxation(self, support: Projection | None, batch: int) -> Relaxation:
        return _SearchedRelaxation(self, support or self.on(self.learning.having(())).solve())

    def posterior(self, solution: Solution) -> Beliefs:
        assert isinstance(solution, Searched) and solution.revision
        return solution.revision.beliefs

    def distance(self, solution: Solution) -> float:
        raise NotImplementedError  # the search's own revision has it

    def rules_out(self, solution: Solution) -> Array:
        raise NotImplementedError


def _constraints(block: Block) -> dict[int, Constraint]:
    """By row, the constraints that say what the block does."""
    value, rest = ([Constant(Fraction(number)) for number in own[:, 0].tolist()] for own in block.target)
    if isinstance(block, Scalar):
        own = replace(block.constraint, equality=not block.inequality, strict=block.strict)
        if block.number >= 0:
            return {0: own}
        pairs = zip(own.terms, block.coefficients[:, 0].tolist(), strict=True)
        terms = tuple((feature, Constant(Fraction(number))) for (feature, _), number in pairs)
        if block.is_probability:
            return {0: replace(own, terms=terms, target=value[0])}
        return {
            0: replace(
                own, terms=(*terms, (own.given, Constant(-block.sign * value[0].value))), quantity=None
            )
        }
    assert isinstance(block, Shares)
    if block.number >= 0:
        return dict(zip(block.margin.levels, block.margin.constraints, strict=True))
    found = {}
    for level in (level for level in range(block.count) if level // block.width not in block.margin.vacant):
        term = block.quantity(level)
        others = conjunction(term.given, negation(term.feature))  # type: ignore[arg-type]
        terms = (term.features[0], rest[level]), (others, Constant(-value[level].value))
        found[level] = Constraint(terms, True, term.given, term.condition, term, "=", value[level])
    return found


class _SearchedRelaxation(Relaxation):
    """The first solve is a whole search, and the later ones descend from its answer."""

    most_unmet = 1e-6  # a search ends by its multipliers, which a hard pull makes large

    def __init__(self, backend: BySearch, first: Projection) -> None:
        self.backend, self.last = backend, first
        self.start: Revision | None = None
        self.searched_anew, self.extrapolation = False, Extrapolation()
        self.log_masses: Array | None = None

    def totals(self) -> tuple[Array, Array]:
        backend, solution = self.backend, self.last.solution
        if not solution.solved:
            return np.full((backend.learning.size, 1), np.nan), np.ones((backend.learning.size, 1))
        parts = [b.totals(backend.places(b), backend.masses(solution, b)) for b in backend.learning.blocks]
        first, second = map(np.concatenate, zip(*parts, strict=True))
        return first, second

    def solve(self, aims: Position, ridge: Ridge, accuracy: float) -> Array:
        if not (np.isfinite(aims.value).all() and np.isfinite(ridge.size + ridge.offset).all()):
            return np.nan * ridge.size
        aimed = replace(self.backend, learning=self.backend.learning.aimed(aims, ridge.soft))
        masses = self._masses()
        calm = self._calmed(masses) if accuracy else masses
        scale = np.where(masses > 0, calm / masses, 1)
        ridge = Ridge(ridge.soft, ridge.size * scale, ridge.offset * scale)
        # One late round searches anew, for the values nearly reached. More could alternate between two branches.
        anew = 0 < accuracy <= _LOCAL_ABOVE and not self.searched_anew
        self.searched_anew |= anew
        self.last = aimed.solve(ridge=ridge, start=None if anew else self.start, masses=calm)
        assert isinstance(self.last.solution, Searched)
        self.start = self.last.solution.revision
        return np.where(self.last.solution.solved, self.last.solution.multipliers, np.nan)

    def _masses(self) -> Array:
        """The probability of each row's condition under the last answer."""
        learning = self.backend.learning
        return located(*self.totals(), learning.by_row(b.is_probability for b in learning.blocks)[:, None])[1]

    def _calmed(self, masses: Array) -> Array:
        """The masses for which to draw the ridge. Each round's own would swing to and fro, as the pulls follow them."""
        logs = np.log(np.where(masses > 0, masses, 1)).ravel()
        if self.log_masses is not None:
            logs = self.extrapolation.after(self.log_masses, logs, trusted=False)
        self.log_masses = logs
        return np.where(masses > 0, np.exp(logs)[:, None], 0)

    def rebase(self) -> None:
        self.backend, self.start = (
            replace(self.backend, beliefs=self.backend.posterior(self.last.solution)),
            None,
        )

    def finish(self) -> Projection:
        return self.last
