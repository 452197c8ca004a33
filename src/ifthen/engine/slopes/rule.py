"""The derivatives of the rule for a statement that is partly trusted, as `engine/pooling.py` states it.

With d = x - y, e = y - p and z = f'(y / p) - f'(1) for each state, the multiplier for each unit of weight is

    z d / e + (L - z) t,    where t = (z . d) / (z . e),

and L is the multiplier that would bring the block to y if it were learned alone. Where L is z, t is not needed.
For one mean or probability that comes to L d / e.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ifthen.arithmetic import Array
from ifthen.engine.blocks import Block, Position, Shares
from ifthen.engine.slopes.kinks import NoSlopes
from ifthen.engine.slopes.responses import sensitivity, slope_by_power
from ifthen.solvers.divergences import Divergence

# The least distance from p, relative to the spread, at which L / e and its derivatives have digits.
_NEAR = 1e-4


@dataclass(frozen=True)
class Alone:
    """L at some levels of a block, dL/dy, and a function that takes the slopes in L further back."""

    multipliers: Array
    by_value: Array
    pull_back: Callable[[Array], None]


@dataclass
class Pull:
    """The multiplier of each free level for each unit of weight, and its derivatives by y, x, p and the power.

    Those by x and p have a column for every level of the block. `alone` pairs each L with its factor.
    """

    value: Array
    by_value: Array
    by_target: Array
    by_start: Array
    by_power: Array
    alone: list[tuple[Alone, float]] = field(default_factory=list)


def pull(
    block: Block,
    levels: Array,
    target: Position,
    start: Position,
    spread: Array,
    divergence: Divergence,
    alone: Callable[[Block], Alone] | None,
) -> Pull:
    """The `block` is aimed at y. It needs solving `alone` unless L is z."""
    here = block.target
    wanted, moved = np.nan_to_num(target.minus(here)[:, 0]), np.nan_to_num(here.minus(start)[:, 0])
    if not isinstance(block, Shares):
        if alone:
            return _of_quotient(block, float(wanted[0]), float(moved[0]), _NEAR * float(spread[0]), alone)
        y, p = (np.concatenate(position, axis=None) for position in (here, start))
        sides = np.array([[1.0], [-1.0]])
        found = _of_states(y, p, sides @ wanted, sides @ moved, sides.T, divergence, None)
        found.by_target, found.by_start = found.by_target @ sides, found.by_start @ sides
        return found
    every = np.arange(block.count)
    differences = 1.0 * (levels[:, None] == every) - (block.implied()[levels // block.width, None] == every)
    y, p = here.value[:, 0], np.nan_to_num(start.value[:, 0])
    if alone and (((y == 0) & (p > 0)).any() or not (np.abs(moved) > _NEAR * spread).any()):
        raise NoSlopes(
            f"Slopes were not computed, because {block.margin}, which is partly trusted, "
            "ends where it began or with a share of 0."
        )
    return _of_states(y, p, wanted, moved, differences, divergence, alone(block) if alone else None)


def _of_quotient(
    block: Block, wanted: float, moved: float, near: float, alone: Callable[[Block], Alone]
) -> Pull:
    """L d / e. Where e is all but 0, it is interpolated from both sides."""
    steps = {0.0: 1.0}
    if abs(moved) < near:
        steps = {side * near - moved: (1 + side * moved / near) / 2 for side in (-1, 1)}
    found = Pull(np.zeros(1), np.zeros((1, 1)), np.zeros((1, 1)), np.zeros((1, 1)), np.zeros(1))
    value, rest = block.target
    for step, share in steps.items():
        own = alone(block.aimed(Position(value + step, rest - step * block.is_probability)))
        secant, factor = own.multipliers / (moved + step), share * wanted / (moved + step)
        found.value += share * wanted * secant
        found.by_value += factor * (own.by_value - secant) - share * secant
        found.by_target += share * secant
        found.by_start += factor * secant
        found.alone.append((own, factor))
    return found


def _of_states(
    y: Array,
    p: Array,
    wanted: Array,
    moved: Array,
    differences: Array,
    divergence: Divergence,
    alone: Alone | None,
) -> Pull:
    """`differences` (levels, states) takes from each free level the one of its group that is implied."""
    usable = (y > 0) & (p > 0)
    p, wanted, moved = np.where(usable, p, 1), wanted * usable, moved * usable
    ratio, excess = np.where(usable, y / p, 1), moved / p
    secant, curvature = divergence.secant(ratio, excess), 1 / (ratio * sensitivity(divergence, ratio))
    bend = (curvature - secant) / excess
    if (near := np.abs(excess) < _NEAR).any():
        ends = np.array([-_NEAR, _NEAR])
        at_ends = (
            1 / ((1 + ends) * sensitivity(divergence, 1 + ends)) - divergence.secant(1 + ends, ends)
        ) / ends
        bend = np.where(near, np.interp(excess, ends, at_ends), bend)
    by_power = slope_by_power(divergence, ratio)
    found = Pull(
        value=differences @ (secant / p * wanted),
        by_value=differences * (bend / p**2 * wanted - secant / p),
        by_target=differences * (secant / p),
        by_start=differences * (-(bend * ratio + secant) / p**2 * wanted),
        by_power=differences @ (np.where(moved == 0, 0, by_power / moved) * wanted),
    )
    if alone:
        z, by_y, by_p = secant * excess, curvature / p * usable, -curvature * ratio / p * usable
        size = z @ moved
        share, gap = z @ wanted / size, alone.multipliers - differences @ z
        off = (wanted - share * moved) / size
        found.value += gap * share
        found.by_value += np.outer(gap, by_y * off - (1 + share) * z / size) - share * differences * by_y
        found.by_target += np.outer(gap, z / size)
        found.by_start += np.outer(gap, by_p * off + share * z / size) - share * differences * by_p
        found.by_power += gap * (by_power @ off) - share * differences @ by_power
        found.alone.append((alone, float(share)))
    found.by_value = found.by_value @ differences.T + (share * alone.by_value if alone else 0)
    return found
