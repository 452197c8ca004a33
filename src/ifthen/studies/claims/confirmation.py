"""Judging one point in decimals, so that rounding never refutes a true claim.

A comparison there has a clear sign, is a tie, or is too close to call. A claim fails only if it does so whichever
way those that are too close fall. Updates are made with 80 digits, and whatever needs none with 600.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from ifthen.arithmetic import FLOAT, PRECISE, Array
from ifthen.compiler.parameters import exact
from ifthen.status import Status
from ifthen.studies.claims import moves, precision
from ifthen.studies.claims.comparer import Comparer, Measures
from ifthen.studies.claims.ranged_claim import RangedClaim
from ifthen.studies.claims.search import Candidate

# Shares of a comparison's size. A gap above a CLEAR is real, and one below a TIE is taken for a tie.
_CLEAR, _CLEAR_OF_ROUNDED_INPUT, _CLEAR_IN_FLOATS, _TIE = 1e-30, 1e-11, 1e-5, 1e-58
_FINE_CLEAR, _FINE_TIE = Decimal("1e-500"), Decimal("1e-550")
_NEWTON_STEPS = 16
_REACHED = 1e-8  # a point that is farther than this from its ties never reached them

Setting = dict[str, Array]  # the free parameters at one point


@dataclass(frozen=True)
class Judgement:
    truth: int  # 1 if the claim holds, -1 if it fails, 0 if it is too close to call
    on_ties: bool  # whether a tie was met on the way
    margin: float
    settings: list[Setting]
    measures: Measures
    how: str  # completes "The counterexample is confirmed ..."


def judge(claim: RangedClaim, candidate: Candidate) -> Judgement | None:
    """The claim at a point, or None unless the point is surely in the region and the claim has a value there."""
    point, moved = _refined(claim, candidate)
    rough = FLOAT.array(point)
    if not claim.space.contains(rough)[0] or (claim.trend and claim.step(rough)[0] == 0):
        return None
    if moved:  # Newton's method may have left it just past an end
        ends = (rough == claim.space.low) | (rough == claim.space.high)
        point = np.where(ends, claim.space.exact_point(rough), point)
    return judge_exact(claim, point, moved)


def judge_exact(claim: RangedClaim, point: Array, moved: bool = False) -> Judgement | None:
    """The same for a point in exact numbers, which must lie in the parameters' ranges."""
    on_ties = False
    for setting in claim.settings_at(point) if claim.region.relations else ():
        measures = _measure(claim.region, setting)
        if measures.status[0] != Status.SOLVED:
            return None
        signs = _signs(claim, claim.region, [setting], measures, moved)
        if claim.region.truth(signs)[0] <= 0:
            return None
        on_ties |= bool((signs == 0).any())
    return measured(claim, point, moved, on_ties)


def measured(
    claim: RangedClaim, point: Array, moved: bool = False, on_ties: bool = False
) -> Judgement | None:
    """The claim at a point in exact numbers, or None if it has no value there. `moved` is as `_refined` gives it."""
    comparer, settings = claim.comparer, claim.settings_at(point)
    measures = claim.across([_measure(comparer, setting) for setting in settings])
    if measures.status[0] != Status.SOLVED:
        return None
    signs = _signs(claim, comparer, settings, measures, moved)
    gaps = np.where(np.abs(signs) == 1, FLOAT.array(measures.gaps), 0)
    margin = float(comparer.margin(gaps)[0] / claim.step(FLOAT.array(point))[0]) + 0.0
    in_decimals = precision.takes_decimals(comparer)
    how = "with 80 digits" if in_decimals else "by a margin far above the solver's tolerance"
    truth = int(comparer.truth(signs)[0])
    return Judgement(truth, on_ties or bool((signs == 0).any()), margin, settings, measures, how)


def _measure(comparer: Comparer, setting: Setting) -> Measures:
    return comparer.measure(setting, True, PRECISE if precision.takes_decimals(comparer) else FLOAT)


def _refined(claim: RangedClaim, candidate: Candidate) -> tuple[Array, bool]:
    """The point in exact numbers, and whether its last 65 digits had to be moved onto its ties.

    Its longest numbers take the move. Newton's method gets so far in so few steps only at a simple root, so the
    ties then hold exactly at some point very near this one.
    """
    rough, point = candidate.point, claim.space.exact_point(candidate.point)
    ties = claim.comparer_of(*candidate.ties)
    if not (candidate.ties and rough.size and precision.takes_decimals(ties)):
        return point, False
    lengths = np.array([[len(repr(float(number)))] for number in rough[:, 0]])
    moving = moves.pivots(claim, ties, rough, lengths)
    slopes = moves.slopes(claim, ties, rough, moves.gaps_at(claim, ties, rough), moving)[0]
    inverse, refined = np.linalg.pinv(slopes, rcond=1e-10) * moving, PRECISE.array(point)
    for step in range(_NEWTON_STEPS):
        measures = _measure(ties, dict(zip(claim.names, refined, strict=False)))
        worst = np.abs(FLOAT.array(measures.relative_gaps)).max()
        if not worst < _REACHED or (step == 0 and worst < _CLEAR):
            break
        if worst < _TIE / 1e6:
            exacts = np.frompyfunc(exact, 1, 1)(refined)
            return np.where(moving, exacts, point), True
        refined = refined - PRECISE.array(inverse @ FLOAT.array(measures.gaps))
    return point, False


def _signs(
    claim: RangedClaim, comparer: Comparer, settings: Sequence[Setting], measures: Measures, moved: bool
) -> Array:
    """The sign of each comparison, as a column: 0 for a tie, and NaN if it is too close to call."""
    gaps, in_decimals = FLOAT.array(measures.relative_gaps), precision.takes_decimals(comparer)
    values = [claim.named(setting) for setting in settings]
    is_exact = in_decimals and all(precision.is_exact(comparer, each) for each in values)
    clear = _CLEAR if is_exact else _CLEAR_OF_ROUNDED_INPUT if in_decimals else _CLEAR_IN_FLOATS
    signs = np.full(gaps.shape, np.nan)
    if all(precision.is_faithful(comparer, each) for each in values):
        signs = np.where(np.abs(gaps) > clear, np.sign(gaps), np.nan)
    if not np.isnan(signs).any():
        return signs
    if len(comparer.relations) > 1:  # each may do better alone, as one that needs no update does
        for row in np.flatnonzero(np.isnan(signs)):
            alone = claim.comparer_of(comparer.relations[row])
            signs[row] = _signs(claim, alone, settings, _measure(alone, settings[0]), moved)[0]
        return signs
    if not is_exact:
        return signs
    fine = not (comparer.updates or moved)
    if fine and (gap := precision.fine_gap(comparer, values)) is not None:
        size = measures.size[0, 0]
        if abs(gap) > _FINE_CLEAR * size:
            return np.array([[1.0 if gap > 0 else -1.0]])
        tied = abs(gap) <= _FINE_TIE * size
    else:
        rough = FLOAT.array([[each[name]] for name in claim.rows for each in values[-1:]]).reshape(-1, 1)
        tied = not fine and abs(gaps[0, 0]) <= _TIE and claim.space.tame(rough)[0]
    if tied and all(precision.is_moderate(comparer, each, fine) for each in values):
        return np.zeros((1, 1))
    return signs
