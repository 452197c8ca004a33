"""Moving a batch of points: onto the surface where some comparisons tie, or downhill on a margin."""

from collections.abc import Callable, Iterator

import numpy as np

from ifthen.arithmetic import Array
from ifthen.studies.claims.comparer import Comparer
from ifthen.studies.claims.ranged_claim import RangedClaim

NEWTON_STEPS = 9
BROOD = 6  # the moves that each point tries in a step of the descent


def gaps_at(claim: RangedClaim, ties: Comparer, points: Array) -> Array:
    return ties.measure(dict(zip(claim.names, points, strict=False)), claim.careful).gaps


def slopes(claim: RangedClaim, ties: Comparer, points: Array, gaps: Array, moving: Array) -> Array:
    """The gaps' derivatives in the `moving` numbers, and 0 in the others: (points, ties, rows)."""
    space = claim.space
    rows, columns = np.nonzero(moving)
    inward = np.where(points < space.low + space.width / 2, 1e-7, -1e-7) * space.width
    moved = points[:, columns]
    moved[rows, np.arange(len(rows))] += inward[rows, columns]
    found = np.zeros((points.shape[1], len(gaps), len(points)))
    if len(rows):
        found[columns, :, rows] = ((gaps_at(claim, ties, moved) - gaps[:, columns]) / inward[rows, columns]).T
    return np.where(np.isfinite(found), found, 0)


def pivots(claim: RangedClaim, ties: Comparer, points: Array, preference: Array) -> Array:
    """Which of each point's numbers to solve for: one for each independent tie, so that the others stay round."""
    free = np.array([not claim.trend or name != claim.trend.parameter for name in claim.rows])
    moving = np.broadcast_to(free[:, None], points.shape)
    work = slopes(claim, ties, points, gaps_at(claim, ties, points), moving) * claim.space.width.T
    floors, each = 1e-5 * np.abs(work).max(axis=2), np.arange(points.shape[1])
    chosen = np.zeros(points.shape, dtype=bool)
    for tie in range(work.shape[1]):
        row = work[:, tie].copy()
        usable = np.abs(row) > floors[:, tie, None]
        best, found = np.where(usable, preference.T, -np.inf).argmax(axis=1), usable.any(axis=1)
        chosen[best[found], each[found]] = True
        work -= (work[each, :, best] / np.where(found, row[each, best], np.inf)[:, None])[..., None] * row[
            :, None
        ]
    return chosen


def onto(claim: RangedClaim, ties: Comparer, points: Array, random: np.random.Generator) -> Array:
    """The points after Newton's method on the ties' gaps. Those that do not arrive are left where it ends."""
    if not (ties.relations and points.size):
        return points
    moving = pivots(claim, ties, points, random.random(points.shape))
    points = points.copy()
    active = np.flatnonzero(moving.any(axis=0))
    for _ in range(NEWTON_STEPS):
        if not len(active):
            break
        here = points[:, active]
        gaps = gaps_at(claim, ties, here)
        inverse = _inverse(slopes(claim, ties, here, gaps, moving[:, active]))
        step = np.nan_to_num(np.einsum("brt,tb->rb", inverse, gaps)) * moving[:, active]
        points[:, active] = claim.space.clipped(here - step)
        active = active[(np.abs(points[:, active] - here) > 1e-13 * claim.space.width).any(axis=0)]
    return claim.space.tidied(points)


def _inverse(matrices: Array) -> Array:
    if matrices.shape[1] == 1:  # the usual case, for which a batch of SVDs would take most of the time
        return np.asarray((matrices / (matrices**2).sum(axis=2, keepdims=True)).transpose(0, 2, 1))
    return np.asarray(np.linalg.pinv(matrices, rcond=1e-10))


def downhill(
    claim: RangedClaim,
    height: Callable[[Array], tuple[Array, Array]],
    points: Array,
    random: np.random.Generator,
) -> Iterator[Array]:
    """The points after each step of a random descent. A margin has corners, and so no gradient to follow.

    `height` takes points, and returns them, perhaps adjusted, with their heights. At -inf a point stops.
    """
    space = claim.space
    points, heights = height(points.copy())
    strides = np.full(len(heights), 0.1)
    yield points
    while len(active := np.flatnonzero(heights > -np.inf)):
        shape = space.dimension, len(active), BROOD
        tried = np.minimum(strides[active, None] * np.exp(1.2 * random.standard_normal(shape[1:])), 1)
        moves = random.standard_normal(shape) * (random.random(shape) < 0.6) * tried
        brood = (points[:, active, None] + moves * space.width[..., None]).reshape(space.dimension, -1)
        brood, reached = height(space.clipped(brood))
        best = reached.reshape(shape[1:]).argmin(axis=1) + BROOD * np.arange(len(active))
        better = reached[best] < heights[active]
        strides[active] = np.where(better, tried.ravel()[best], strides[active] / 3)
        points[:, active[better]], heights[active[better]] = brood[:, best[better]], reached[best[better]]
        yield points
