"""Solving a stage in which some statements are partly trusted, by the rule in `pooling.py`.

Each round replaces the rule by its tangent. That leaves a convex problem in which the soft rows have a ridge,
which any back end can solve. The rounds end when every multiplier is the rule's at the value reached.
"""

import math
from dataclasses import replace

import numpy as np

from ifthen import progress
from ifthen.arithmetic import Array
from ifthen.engine.backends.base import Backend, Projection, Relaxation
from ifthen.engine.blocks import Position, located
from ifthen.engine.exact import solve_exactly
from ifthen.engine.learning import Learning
from ifthen.engine.pooling import FLOOR, Pool, Quantities, by_row
from ifthen.solvers.divergences import KL
from ifthen.solvers.dual import Ridge
from ifthen.status import Status
from ifthen.tolerances import NO_MULTIPLIER, SURE, TOLERANCE

_ROUNDS = 80
_HELD = 1e100  # the ridge of a row whose multiplier is not to move
_LEAP = 30  # the factor by which a probability's tangent point may always fall in one round
_LEAST_SHARE, _MOST_SHARE = 0.1, 30
_HARD_PULL = 4  # in log odds; several solutions have been seen only from about twice that
_SHRUNK = 0.2  # of its starting probability, below which an antecedent is taken to have borne a clash
_PACES = 0.5, 0.1  # the shares of the way that a round goes, where whole steps swing
_CALM = 1e-6  # the error below which slow rounds no longer swing, and may go faster
_ARRIVED = 1e-9  # how near such rounds come to a probability of 0 before they are put on it
_MOST_OPPOSED = 1e10  # for the second greatest multiplier, which then costs the slopes ten of their digits
_GROWTH = 3  # of the weights from one solve to the next, where they must be brought in by degrees


def odds(learning: Learning) -> dict[int, Array]:
    """For each statement that is partly trusted, its weight: (batch or 1,). Cases still lack their condition."""
    values, found = learning.values, {}
    for owner in learning.owners:
        if trust := learning.statements[owner].trust:
            if trust.confidence is not None:
                confidence = values.scope.evaluate(trust.confidence)
                weight = confidence / np.maximum(1 - confidence, 0 * confidence)
            else:
                assert trust.cases is not None and values.worth is not None
                weight = values.scope.evaluate(trust.cases) / values.worth
            found[owner] = learning.of_members(weight)
    return found


def split(learning: Learning) -> tuple[Learning, dict[int, Array]]:
    """The learning without the statements that have no weight, and the weights of those that may give way."""
    if not learning.values.stage.trusted:
        return learning, {}
    weights = odds(learning)
    absent = {owner for owner, weight in weights.items() if (weight == 0).all()}
    soft = {owner: w for owner, w in weights.items() if owner not in absent and not (w == math.inf).all()}
    return learning.only(set(learning.owners) - absent) if absent else learning, soft


def exact_part(learning: Learning) -> Learning:
    """The statements that must hold."""
    learning, soft = split(learning)
    return learning.only(set(learning.owners) - soft.keys()) if soft else learning


def weights_of(quantities: Quantities, soft: dict[int, Array]) -> Array:
    """Each row's weight against the starting beliefs' 1; 0 for a row that is not soft."""
    learning = quantities.backend.learning
    own = [soft.get(block.owner, np.zeros(1))[None] for block in learning.blocks]
    counted = {
        owner for owner in soft if (trust := learning.statements[owner].trust) and trust.cases is not None
    }
    by_cases = learning.by_row(block.owner in counted for block in learning.blocks)[:, None]
    return np.asarray(
        by_row(learning.blocks, own, quantities.batch) / np.where(by_cases, quantities.start_mass, 1)
    )


def impossible_alone(backend: Backend, owners: list[int], batch: int = 1) -> dict[int, Array]:
    """Those of the statements that the starting beliefs rule out, each with where in the batch they do."""
    backend = backend.unbounded()
    quantities, learning = Quantities(backend, batch), backend.learning
    inside = quantities.is_probability & (quantities.spread(quantities.start) > 0)
    pairs = zip(learning.blocks, learning.spans, strict=True)
    doubtful = {block.owner for block, span in pairs if not (backend.is_free and inside[span].all())}
    doubtful |= {owner for owner in owners if len(learning.statements[owner].scalars) > 1}
    found = {}
    for owner in sorted(doubtful.intersection(owners)):
        status = solve_exactly(backend.on(learning.only([owner]), KL)).solution.status
        if (status == Status.CONFLICT).any():
            found[owner] = status == Status.CONFLICT
    return found


def solve_trusted(backend: Backend, soft: dict[int, Array], hard: Projection | None) -> Projection:
    """`hard` is the answer under KL to the statements that are not `soft`, if there are any.

    Where a conditional pulls hard, the rule can have several solutions: the conditional may give way, or its
    antecedent may shrink. Both are then looked for, and the closer one is returned.
    """
    batch = max(backend.batch, *map(len, soft.values()))
    quantities = Quantities(backend, batch)
    rows = backend.learning.by_row(block.owner in soft for block in backend.learning.blocks)
    weight = weights_of(quantities, soft)
    with progress.task("Weighing the statements"):
        found, mass = _settled(quantities, rows, weight, hard, np.zeros(weight.shape, dtype=bool))
        if batch == 1 and not found.solution.solved:
            if (listed := backend.listed()) and listed is not backend:
                exact = exact_part(listed.learning)
                return solve_trusted(
                    listed, soft, solve_exactly(listed.on(exact, KL)) if exact.blocks else None
                )
            found, mass = _settled(quantities, rows, weight, hard, weight > 0)
        for pace in _PACES:
            if batch == 1 and not found.solution.solved:
                found, mass = _settled(quantities, rows, weight, hard, weight < 0, pace)
        conditional = (weight > 0) & (quantities.start_mass < 1 - TOLERANCE)
        pulls = np.abs(found.solution.multipliers) * np.where(
            quantities.is_probability, 1, quantities.spread(quantities.start)
        )
        if not (
            backend.is_convex
            and (conditional & (pulls > _HARD_PULL)).any()
            and len(backend.learning.owners) > 1
        ):
            return found
        shrunk = (conditional & (mass < _SHRUNK * quantities.start_mass)).any(axis=0)
        other, other_mass = _settled(quantities, rows, weight, hard, conditional == shrunk)
    differs = (np.abs(other_mass - mass) > TOLERANCE**0.5 * mass).any(axis=0) & (
        other.solution.status == Status.SOLVED
    )
    if batch > 1:
        found.solution.status[differs] = Status.UNSOLVED  # and so solved on their own
    elif differs[0]:
        closer, further = sorted((found, other), key=lambda each: each.backend.distance(each.solution))
        return replace(closer, rival=further.backend.distance(further.solution))
    return found


def _settled(
    quantities: Quantities,
    soft: Array,
    weight: Array,
    hard: Projection | None,
    gradual: Array,
    pace: float = 1,
) -> tuple[Projection, Array]:
    """A solution, and the mass of each row's condition. The weights of the `gradual` rows grow from nothing."""
    stated = np.where(weight < math.inf, weight, 0)
    merged, finite, shared = quantities.merged(stated)
    rounds = _Rounds(quantities.backend.relaxation(hard, quantities.batch), merged, soft)
    if heaviest := (finite * gradual).max():
        for cap in (0, *_GROWTH ** np.arange(-1.0, math.log(max(heaviest, 1), _GROWTH))):
            rounds.run(np.where(gradual, np.minimum(finite, cap), finite), TOLERANCE ** (1 / 3))
    error = rounds.run(finite, SURE, pace)
    projection = rounds.relaxation.finish()
    solution = projection.solution
    solution.residual = np.maximum(solution.residual, error)
    # Multipliers that all but cancel leave the slopes with too few digits.
    sizes = np.sort(
        np.abs(solution.multipliers) * np.where(merged.is_probability, 1, merged.spread(merged.start)), 0
    )
    solution.residual[np.nan_to_num(sizes[-2:]).min(axis=0) * (len(sizes) > 1) > _MOST_OPPOSED] = np.inf
    if shared.any():
        assert rounds.tangent
        pull = stated * Pool(quantities, soft, stated).pull(rounds.tangent)[0]
        solution.multipliers = np.where(shared & ~rounds.pinned, pull, solution.multipliers)
    # In a batch, a statement may be certain for some members only. Those are solved on their own.
    certain = ((weight == math.inf) & (quantities.start_mass > 0)).any(axis=0)
    solution.status[~(solution.residual <= TOLERANCE) | certain] = Status.UNSOLVED
    return replace(projection, weights=weight), rounds.mass


class _Rounds:
    def __init__(self, relaxation: Relaxation, quantities: Quantities, soft: Array) -> None:
        self.relaxation, self.quantities, self.soft = relaxation, quantities, soft
        self.tangent: Position | None = None

    def _read(self, last: Position) -> tuple[Position, Array]:
        """Where the quantities are, and the mass of their conditions. One without a value stays where it was."""
        position, mass = located(*self.relaxation.totals(), self.quantities.is_probability)
        return position.unless(mass == 0, last), mass

    def run(self, weight: Array, goal: float, pace: float = 1) -> Array:
        """Go on until the rule holds to the `goal`, or no better; return by how much it fails for each member.

        At a `pace` below 1 it takes many small steps. Long ones can swing for ever about a near-solution.
        """
        own, pool = self.quantities, Pool(self.quantities, self.soft, weight)
        here, mass = self._read(self.tangent or own.target)
        if self.tangent is None:
            # What the prior or the exact statements pin down, no soft statement can move.
            self.pinned = ~((mass > 0) & (own.spread(here) > 0))
        # A bound such as Q(A) >= 0 says nothing.
        vacuous = own.inequality & own.certain & ((own.target.value == 0) == (own.sign > 0))
        idle = self.pinned | vacuous | ~(weight > 0)
        at = self._inside(own.unmet(self.tangent or pool.alone()))
        (pull, stiffness), multipliers = pool.pull(at), np.zeros(weight.shape)
        error, share = np.ones((2, own.batch))
        aimed, assumed, drift = here, mass, np.zeros(weight.shape)
        for _ in range(_ROUNDS if pace == 1 else round(3 * _ROUNDS / pace)):
            # The row, as it is `aimed`, is to total mass * (y - aimed), where y is on the rule's tangent. Under a
            # power above 1 the others may empty its condition, and its multiplier is then held.
            held = idle | (mass == 0)
            size = np.where(held, _HELD, assumed / (weight * stiffness)) * self.soft[:, None]
            offset = np.where(
                held, _HELD * multipliers * ~idle, assumed * (at.minus(aimed) + pull / stiffness)
            )
            accuracy = min(1e-3, float(np.nanmax(error, initial=0)) / 100)
            ridge = Ridge(self.soft, size, own.sign * offset)
            multipliers = own.sign * self.relaxation.solve(aimed, ridge, accuracy)
            here, mass = self._read(aimed)
            reached = self._inside(own.unmet(here))
            if pace == 1:
                at, assumed = self._towards(at, reached), mass
            else:
                # At a kink, a value leaps about as its condition empties, so its aim must then be slower.
                least = 0 if own.backend.divergence.kink is None else pace**2 * own.start_mass
                assumed = np.maximum(mass, least)
                paced = self._paced(aimed, here, pace * np.nan_to_num(mass / assumed))
                at = self._inside(own.unmet(paced))
            pull, stiffness = pool.pull(at)
            spread, sizes = own.spread(reached), np.abs(multipliers)
            # `here` and `reached` differ below the floor.
            rule = weight * (pull - stiffness * own.unmet(here).minus(reached))
            errors = (
                np.abs(multipliers - rule) / (sizes + weight * stiffness * spread + NO_MULTIPLIER),
                np.minimum(np.abs(at.minus(reached)) / spread, 1),
                sizes * np.abs(here.minus(aimed)) / (1 + sizes * np.where(own.is_probability, 1, spread)),
            )
            worst = np.where(mass == 0, 1.0 * ~held, np.maximum(np.max(errors, axis=0), pool.guessed))
            before, error = error, np.where(idle, 0, worst).max(axis=0)
            stalled = (error <= TOLERANCE) & (error > before / 2)
            if not ((error > goal) & ~stalled).any() and accuracy <= goal:
                break
            if (mass == 0).any() and error.max() < _CALM:  # what swung has emptied its condition, and is held
                pace = max(pace, _PACES[0])
            # The aims go less than the whole way where they swing, and further where they creep (Aitken's rule).
            last, drift = drift, np.where(idle, 0, sizes * here.minus(aimed))
            swing = (drift * last).sum(axis=0) / (last * last).sum(axis=0)
            most = np.where((swing > 0.5) | (share > 1), _MOST_SHARE, 1)
            share = np.where(
                swing < 1, np.clip(share / (1 - swing), _LEAST_SHARE, most), np.minimum(share, 2)
            )
            aimed = self._aim(aimed, here, share, spread) if pace == 1 else paced
        self.tangent, self.mass = at, mass
        return error

    def _aim(self, old: Position, new: Position, share: Array, spread: Array) -> Position:
        """A share of the way from the old aim to the new, but never far beyond it."""
        bounded = self.quantities.is_probability
        room = np.where(bounded, np.minimum(*new), spread) / 4
        change = np.clip((share - 1) * new.minus(old), -room, room)
        between = Position(*(end + (1 - share) * (start - end) for start, end in zip(old, new, strict=True)))
        return between.unless(share > 1, Position(new.value + change, new.rest - change * bounded))

    def _paced(self, old: Position, new: Position, pace: Array) -> Position:
        between = Position(*(start + pace * (end - start) for start, end in zip(old, new, strict=True)))
        return between.unless((np.minimum(*new) <= FLOOR) & (np.abs(new.minus(old)) < _ARRIVED), new)

    def _inside(self, position: Position) -> Position:
        bounded = self.quantities.is_probability
        return Position(*(np.where(bounded, np.maximum(own, FLOOR), own) for own in position))

    def _towards(self, at: Position, goal: Position) -> Position:
        """The goal, unless a probability would fall too far for the tangent there to be any use."""
        low, high = (np.minimum(own / _LEAP, own**2) for own in at)
        bounded = self.quantities.is_probability
        goal = goal.unless(bounded & (goal.value < low), Position(low, 1 - low))
        return goal.unless(bounded & (goal.rest < high), Position(1 - high, high))
