"""Judging one point in 80-digit decimals, so that rounding never refutes a true claim.

A comparison there has a clear sign, is a tie, or is too close to call. A claim is refuted only if it fails
whichever way those that are too close fall.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from ifthen.arithmetic import FLOAT, PRECISE, Array
from ifthen.compiler.scope import BatchChecks
from ifthen.compiler.settings import VaryingPower
from ifthen.compiler.stage import StageValues
from ifthen.status import Status
from ifthen.studies.claims import moves
from ifthen.studies.claims.gauge import Gauge, Measures
from ifthen.studies.claims.inquiry import Inquiry
from ifthen.studies.claims.search import Suspect
from ifthen.studies.closed_forms.exactness import is_exact, meant
from ifthen.worlds.cells import Cells

# Shares of a comparison's size. A gap above the first three is real, and one below the last is a tie.
_CLEAR, _CLEAR_OF_ROUNDED_INPUT, _CLEAR_IN_FLOATS, _TIE = 1e-30, 1e-11, 1e-5, 1e-58
_EXTREME = 10**25  # past this, or below its inverse, a number could hide a real gap beneath _TIE


@dataclass(frozen=True)
class Judgement:
    truth: int  # 1 if the claim holds, -1 if it fails, 0 if it is too close to call
    margin: float
    settings: list[dict[str, Array]]
    measures: Measures
    in_decimals: bool


def judge(inquiry: Inquiry, suspect: Suspect) -> Judgement | None:
    """The claim at a point, or None unless the point is surely in the region and the claim has a value there."""
    point = _refined(inquiry, suspect)
    rough = FLOAT.array(point)
    if not inquiry.space.contains(rough)[0] or (inquiry.trend and inquiry.step(rough)[0] == 0):
        return None
    ends = (rough == inquiry.space.low) | (rough == inquiry.space.high)
    point = np.where(ends, _decimals(rough), point)  # Newton's method may have left it just outside
    settings, tame = inquiry.settings_at(point), bool(inquiry.space.tame(rough)[0])
    for values in settings if inquiry.region.relations else ():
        measures = _measure(inquiry.region, values)
        signs = _signs(inquiry, inquiry.region, [values], tame, measures)
        if measures.status[0] != Status.SOLVED or inquiry.region.truth(signs)[0] <= 0:
            return None
    gauge = inquiry.gauge
    measures = inquiry.across([_measure(gauge, values) for values in settings])
    if measures.status[0] != Status.SOLVED:
        return None
    signs = _signs(inquiry, gauge, settings, tame, measures)
    gaps = np.where(np.abs(signs) == 1, FLOAT.array(measures.gaps), 0)
    margin = float(gauge.margin(gaps)[0] / inquiry.step(rough)[0]) + 0.0
    return Judgement(int(gauge.truth(signs)[0]), margin, settings, measures, _takes_decimals(gauge))


def _decimals(numbers: Array) -> Array:
    return PRECISE.array(np.frompyfunc(meant, 1, 1)(numbers))


def _takes_decimals(gauge: Gauge) -> bool:
    divergence = gauge.plan.settings.divergence
    return bool(gauge.plan.cells) and (isinstance(divergence, VaryingPower) or divergence.takes_decimals)


def _measure(gauge: Gauge, values: dict[str, Array]) -> Measures:
    return gauge.measure(values, True, PRECISE if _takes_decimals(gauge) else FLOAT)


def _refined(inquiry: Inquiry, suspect: Suspect) -> Array:
    """The point in decimals, moved by the last 65 digits onto its ties. Its longest numbers take the move."""
    rough, point = suspect.point, _decimals(suspect.point)
    ties = inquiry.gauge_of(*suspect.ties)
    if not (suspect.ties and rough.size and _takes_decimals(ties)):
        return point
    lengths = np.array([[len(repr(float(number)))] for number in rough[:, 0]])
    moving = moves.pivots(inquiry, ties, rough, lengths)
    slopes = moves.slopes(inquiry, ties, rough, moves.gaps_at(inquiry, ties, rough), moving)[0]
    inverse, refined = np.linalg.pinv(slopes, rcond=1e-10) * moving, point
    for _ in range(16):
        measures = _measure(ties, dict(zip(inquiry.names, refined, strict=False)))
        worst = np.abs(FLOAT.array(measures.relative_gaps)).max()
        if not worst < 1e-8:  # the point never reached these ties
            break
        if worst < _TIE / 1e6:
            return refined
        refined = refined - PRECISE.array(inverse @ FLOAT.array(measures.gaps))
    return point


def _signs(
    inquiry: Inquiry,
    gauge: Gauge,
    settings: list[dict[str, Array]],
    tame: bool,
    measures: Measures,
) -> Array:
    """The sign of each comparison: 0 for a tie, and NaN if it is too close to call."""
    gaps = FLOAT.array(measures.relative_gaps)
    if not _takes_decimals(gauge):
        signs = np.where(np.abs(gaps) > _CLEAR_IN_FLOATS, np.sign(gaps), np.nan)
        for row, relation in enumerate(gauge.relations):  # those that need no update may do better
            if np.isnan(signs[row, 0]) and _takes_decimals(alone := inquiry.gauge_of(relation)):
                signs[row] = _signs(inquiry, alone, settings, tame, _measure(alone, settings[0]))[0]
        return signs
    exact = is_exact(inquiry.problem, gauge.plan.settings, [inquiry.named(values) for values in settings])
    signs = np.where(np.abs(gaps) > (_CLEAR if exact else _CLEAR_OF_ROUNDED_INPUT), np.sign(gaps), np.nan)
    tied = (np.abs(gaps) <= _TIE) & (FLOAT.array(measures.size) < _EXTREME)
    if tied.any() and tame and all(_moderate(gauge, values) for values in settings):
        signs[tied] = 0
    return signs


def _unless_extreme(numbers: Array) -> Array:
    sizes = np.abs(numbers)
    extreme = (sizes > _EXTREME) | ((sizes > 0) & (sizes * _EXTREME < 1))
    return np.where(extreme, PRECISE.array(np.nan), numbers)


def _short_constants(numbers: Any) -> Array:
    long = isinstance(numbers, list) and any(
        isinstance(each, Fraction) and max(abs(each.numerator), each.denominator) > _EXTREME
        for each in numbers
    )
    return PRECISE.array(np.full(len(numbers), np.nan) if long else numbers)


_WARY = replace(
    PRECISE,
    array=_short_constants,
    exp=lambda x: _unless_extreme(PRECISE.exp(x)),
    power=lambda x, y: _unless_extreme(PRECISE.power(x, y)),
)


def _moderate(gauge: Gauge, values: dict[str, Array]) -> bool:
    """Whether no constant, power or mass on the way is extreme. 1 + 0.1^100 must not be taken for 1."""
    plan = gauge.sides

    def solver(numbers: StageValues, cells: Cells, prior: Array) -> Array:
        return _unless_extreme(plan.solve_stage(numbers, cells, _unless_extreme(prior)))

    checks = BatchChecks(1)
    fixed = {name: _WARY.array([parameter.exact]) for name, parameter in plan.problem.parameters.items()}
    plan.run(fixed | values, _WARY, checks, solver)
    return not checks.status[0]
