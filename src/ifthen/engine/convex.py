"""One stage on any back end: its exact statements, those that are partly trusted, and any that must give way."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.stage import StageValues
from ifthen.engine import notes, trust
from ifthen.engine.backends import choose
from ifthen.engine.backends.base import Backend, Projection
from ifthen.engine.blocks import Shares
from ifthen.engine.compromise import Yielded, compromised, reconciled
from ifthen.engine.conflicts import explained
from ifthen.engine.exact import solve_exactly
from ifthen.engine.learning import Learning
from ifthen.engine.pooling import Quantities
from ifthen.engine.revision import Later, Revision, unsolved
from ifthen.engine.searched import Searched
from ifthen.errors import Conflict
from ifthen.solvers.divergences import KL, Divergence, is_kl
from ifthen.solvers.dual import Ridge
from ifthen.status import Status
from ifthen.worlds.beliefs import Beliefs


@dataclass(frozen=True)
class Attempt:
    """What came of a stage. If it failed, `projection` is that of the statements to blame."""

    projection: Projection
    yielded: Yielded | None = None
    rounding: bool = False  # whether they gave way by no more than their rounding

    @property
    def status(self) -> Array:
        return self.projection.solution.status


def attempt(backend: Backend, careful: bool = True, compromise: bool = False, alone: bool = True) -> Attempt:
    """Only a problem that is `alone` is reconciled or compromised. A batch leaves such members in CONFLICT."""

    def exactly(own: Backend) -> Attempt:
        return _exact(own, compromise) if alone else Attempt(solve_exactly(own, careful))

    learning, soft = trust.split(backend.learning)
    if learning is not backend.learning:
        backend = replace(backend, learning=learning)
    if not soft:
        return exactly(backend)
    batch = max(backend.batch, *map(len, soft.values()))
    ruled_out = trust.impossible_alone(backend, list(soft), batch)
    if batch == 1 and ruled_out:
        return Attempt(solve_exactly(backend.on(learning.only([min(ruled_out)]))))
    exact = learning.only(set(learning.owners) - soft.keys())
    hard = exactly(backend.on(exact, KL)) if exact.owners else None
    if hard and not (hard.status == Status.SOLVED).any():
        return hard
    if hard and hard.yielded:
        backend = replace(backend, learning=learning.swapping(exact, hard.yielded.learning))
    projection = trust.solve_trusted(backend, soft, hard.projection if hard and exact.blocks else None)
    status = projection.solution.status
    for owner, where in ruled_out.items():
        status[where & (soft[owner] > 0)] = Status.CONFLICT
    if hard:
        status[:] = np.where(hard.status == Status.SOLVED, status, hard.status)
    return replace(hard, projection=projection) if hard else Attempt(projection)


def _exact(backend: Backend, compromise: bool) -> Attempt:
    # Where rounded margins disagree, reconciling them is much quicker than proving that they do.
    may_round = sum(isinstance(block, Shares) for block in backend.learning.blocks) > 1
    projection = solve_exactly(backend, careful=not may_round)
    if projection.solution.solved:
        return Attempt(projection)
    if yielded := reconciled(backend):
        found = yielded.solved(backend)
        if found.solution.solved:
            return Attempt(found, yielded, rounding=True)
    if (
        may_round
        and not projection.solution.settled
        and (projection := solve_exactly(backend)).solution.solved
    ):
        return Attempt(projection)
    if compromise and (yielded := compromised(backend, projection)):
        found = yielded.solved(backend)
        return Attempt(found, yielded) if found.solution.solved else Attempt(projection)
    return Attempt(projection)


def revision(done: Attempt) -> Revision:
    """The outcome of an attempt that was solved, for a batch of one."""
    projection = done.projection
    backend, solution = projection.backend, projection.solution
    learning, weights = backend.learning, {}
    if projection.weights is not None:
        pairs = zip(learning.blocks, learning.spans, strict=True)
        weights = {
            b.owner: float(np.nanmin(own)) for b, span in pairs if (own := projection.weights[span]).any()
        }
    told = [notes.of_yielding(done.yielded, done.rounding)] if done.yielded and done.yielded.misses else []
    if isinstance(solution, Searched):
        found = solution.revision
        assert found
        return replace(
            found, residual=float(solution.residual[0]), notes=(*found.notes, *told), weights=weights
        )
    beliefs = backend.posterior(solution)
    conditioned = not backend.divergence.finite_at_zero and bool(backend.rules_out(solution)[0])
    return Revision(
        beliefs,
        partial(backend.distance, solution),
        float(solution.residual[0]),
        Later(projection.pulls),
        (*notes.of_projection(projection, conditioned), *told),
        conditioned=conditioned,
        multipliers=Later(partial(_dense_multipliers, learning, solution.multipliers[:, 0])),
        weights=weights,
        projection=projection,
    )


def _dense_multipliers(learning: Learning, multipliers: Array) -> tuple[float, ...]:
    own, spared = learning.dense_rows()
    return tuple((multipliers[own] - np.where(spared < 0, 0, multipliers[spared])).tolist())


def revise(
    beliefs: Beliefs,
    numbers: StageValues,
    divergence: Divergence,
    source: str,
    explain: bool = True,
    ridge: Ridge | None = None,
) -> Revision:
    """The closest beliefs that meet the stage's linear statements. `source` names `beliefs` in messages.

    Unless it is to `explain` it, a Conflict says nothing, and what floats cannot solve is Unsolved.
    A `ridge` has a number for each of `stage.constraints`.
    """
    backend = choose(beliefs, replace(Learning.of(numbers), nonlinear=()), divergence)
    backend = backend if explain else replace(backend, decimals=False)
    # A soft certainty is not Bayes' rule.
    if ridge is not None and ridge.size.any() and not is_kl(divergence):
        backend = backend.listed() or backend
    done = _with_ridge(backend, ridge) if ridge is not None and ridge.size.any() else attempt(backend)
    if done.status[0] == Status.SOLVED:
        return revision(done)
    if done.status[0] == Status.UNSOLVED:
        raise unsolved(done.projection.solution.residual[0])
    raise explained(beliefs, done.projection, source)[0] if explain else Conflict("The statements clash.")


def _with_ridge(backend: Backend, ridge: Ridge) -> Attempt:
    learning = backend.learning
    size, offset = np.zeros((2, learning.size, 1))
    rows = learning.dense_rows()[0]
    size[rows, 0], offset[rows, 0] = ridge.size[: len(rows)], ridge.offset[: len(rows)]
    exact = learning.having(
        b for b, span in zip(learning.blocks, learning.spans, strict=True) if not size[span].any()
    )
    hard = solve_exactly(backend.on(exact, KL)) if exact.blocks else None
    if hard and not hard.solution.solved:
        return Attempt(hard)
    relaxation = backend.relaxation(hard, 1)
    relaxation.solve(Quantities(backend, 1).target, Ridge(size[:, 0] > 0, size, offset), 0.0)
    return Attempt(relaxation.finish())
