"""The plain means: what the table predicts by itself, without any theory.

A rating is the sum of effects: of its question, item and group, of a line in the given values, and of its person.
Each effect is a mean shrunk towards 0 by the share of its variance that is noise (empirical Bayes), so that means
of few ratings do not overfit. For binary answers the effects add up in log odds.
"""

import numpy as np

from ifthen.arithmetic import Array
from ifthen.fitting.design import Design
from ifthen.fitting.noise import Noise

# The levels of each effect, and of the replicates within it. Each is fitted to what those before it leave.
_Chain = list[tuple[tuple[str, ...], tuple[str, ...]]]
_CELLS: _Chain = [
    (("prompt",), ()),
    (("item",), ("item", "prompt")),
    (("item", "prompt"), ()),
    (("group",), ("group", "prompt")),
    (("group", "prompt"), ()),
    (("group", "item", "prompt"), ()),
]
_PEOPLE: _Chain = [(("person",), ("person", "prompt")), (("person", "prompt"), ()), (("person", "item"), ())]
_ROUNDS = 5  # of fitting the cells, the lines and the people in turn


def plain_means(design: Design, shares: Array, weights: Array, noise: Noise) -> Array:
    """A prediction for every rating, from those that have weight."""
    binary = not noise.has_sd
    mean = ((weights * shares).sum() + binary / 2) / (weights.sum() + binary)
    cells = np.full(len(design), np.log(mean / (1 - mean)) if binary else mean)
    lines, people = np.zeros(len(design)), np.zeros(len(design))
    for _ in range(_ROUNDS):
        working, precision = _working(cells + lines + people, shares, weights, noise)
        lines = _lines(design, working - people, precision) if design.given else lines
        centre = np.average(working - lines - people, weights=precision)
        cells = centre + _effects(design, _CELLS, working - lines - people - centre, precision, binary)
        if "person" in design.factors:
            people = _effects(design, _PEOPLE, working - lines - cells, precision, binary)
    total = cells + lines + people
    if binary:
        return np.asarray(1 / (1 + np.exp(-total)))
    return np.asarray(np.clip(total, 0, 1) if noise.name == "normal" else total)


def _working(total: Array, shares: Array, weights: Array, noise: Noise) -> tuple[Array, Array]:
    """Numbers and weights whose least squares bring `total` nearer to the likeliest effects."""
    if noise.name == "normal":
        return shares, weights
    if noise.has_sd:  # the rating expected on a scale without ends
        sd = noise.best_sd(total, shares, weights)
        return total - sd**2 * noise.losses(total, shares, sd)[1], weights
    chance = np.clip(1 / (1 + np.exp(-total)), 1e-3, 1 - 1e-3)
    return total + (shares - chance) / (chance * (1 - chance)), weights * chance * (1 - chance)


def _effects(design: Design, chain: _Chain, values: Array, weights: Array, binary: bool) -> Array:
    """The sum of the chain's effects. Each is judged by an analysis of variance with one random factor."""
    total, done = np.zeros(len(values)), set()
    for levels, replicates in chain:
        levels = tuple(level for level in levels if design.count(level) > 1)
        if not levels or levels in done:
            continue
        done.add(levels)
        left = values - total
        means, sizes = _means(design.units(levels)[0], left, weights)
        # The noise shows between a unit's replicates, or else its ratings. In log odds, it is at least 1.
        finer, finer_sizes = (
            _means(design.units(replicates)[0], left, weights) if replicates else (left, sizes)
        )
        spare = np.count_nonzero(finer_sizes) - (units := np.count_nonzero(sizes))
        if not spare:
            finer, spare = left, np.count_nonzero(weights) - units
        within = max((weights * (finer - means) ** 2).sum() / max(spare, 1), binary)
        if spare or binary or levels == ("prompt",):
            between = max((weights * means**2).sum() - units * within, 0) / weights.sum()
            total += (
                means
                * (sizes * between / np.maximum(sizes * between + within, 1e-300))[design.units(levels)[0]]
            )
    return total


def _means(unit: Array, values: Array, weights: Array) -> tuple[Array, Array]:
    """The mean of each rating's unit, and each unit's weight."""
    sizes = np.bincount(unit, weights)
    return (np.bincount(unit, weights * values) / np.where(sizes > 0, sizes, 1))[unit], sizes


def _lines(design: Design, values: Array, weights: Array) -> Array:
    """For each question and group, the regression on the given values, without its intercept."""
    given, lines = np.column_stack(list(design.given.values())), np.zeros(len(values))
    unit = design.units(("group", "prompt"))[0]
    for own in np.split(np.argsort(unit, kind="stable"), np.cumsum(np.bincount(unit))[:-1]):
        x, y, w = given[own], values[own], weights[own]
        if (spare := np.count_nonzero(w) - x.shape[1] - 1) < 1:
            continue
        x = x[:, np.ptp(x[w > 0], axis=0) > 0]
        x, y = x - np.average(x, axis=0, weights=w), y - np.average(y, weights=w)
        line = x @ np.linalg.lstsq(x * w[:, None] ** 0.5, y * w**0.5, rcond=None)[0]
        explained, noise = (w * line**2).sum(), (w * (y - line) ** 2).sum() / spare
        lines[own] = line * max(1 - x.shape[1] * noise / explained, 0) if explained else 0
    return lines
