"""The update of one stage, on recorded numbers.

It is written out where the rows fix the shares of some cells. Any other stage is searched for at each point, and
differentiated through its optimality conditions. `order` is the divergence's power minus 1, so 0 for KL.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ifthen.arithmetic import Array
from ifthen.fitting import tape_kernels as op
from ifthen.fitting.searches import CellSearch, Root, Search, Segment
from ifthen.fitting.tape import Tape, Traced
from ifthen.fitting.targets import StageRows, Target, Untraceable, towards

CellEntries = tuple[Traced, ...]  # a cell's entry in each row

_WRITTEN_OUT = 4  # constraints; their determinants grow factorially
_SEARCHED = 64  # cells or rows of a compiled search; its derivatives grow as their square
_EMPTY = 1e-25  # a ratio that stands for 0, and has finite slopes
_MISSED = 1e-7  # of a root's equations
_POLE = 1 - 1e-15


class Updates:
    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.searches: list[Search] = []

    def after(self, masses: Array, rows: StageRows, power: Traced | None) -> Array:
        """The masses closest to these that satisfy the rows. `power` is None for Jensen-Shannon."""
        alive = _possible(masses, rows.plain, rows.inequality)
        after = np.array([self.tape.number(0)] * len(masses))
        if not alive.any():
            return after
        binding = [j for j, row in enumerate(rows.plain) if any(row[alive])]
        # A probability that a certainty pins at 0 or 1, or leaves without a condition, is past any pull.
        movable = [
            each for each in rows.trusted if any(each.top[alive]) and any((each.bottom - each.top)[alive])
        ]
        features = [feature for each in movable for feature in (each.top, each.bottom)]
        columns = [tuple(column) for column in np.vstack([rows.plain[binding], *features])[:, alive].T]
        # Cells that no row tells apart keep their proportions.
        groups = sorted(dict.fromkeys(columns), key=lambda column: not any(column))
        kept = masses[alive].sum()
        group_of, masses = np.array(list(map(groups.index, columns))), masses[alive] / kept
        before = np.array([masses[group_of == g].sum() for g in range(len(groups))])
        cells = np.flatnonzero(alive)[np.unique(group_of, return_index=True)[1]]
        trusted = [replace(each, top=each.top[cells], bottom=each.bottom[cells]) for each in movable]
        if trusted and power is not None and kept != 1:
            # Where ruling worlds out has a finite cost, ratios are measured from the whole prior. That scales f'.
            finite = self._at_least(power, 0) / self._at_least(power, _EMPTY)
            trusted = [replace(each, scale=kept ** ((power - 1) * finite)) for each in trusted]
        merged = StageRows(rows.plain[binding][:, cells], rows.inequality[binding], trusted)
        after[alive] = masses * (self._closest(before, merged, power) / before)[group_of]
        return after

    def _closest(self, masses: Array, rows: StageRows, power: Traced | None) -> Array:
        if not (len(rows.plain) or rows.trusted):
            return masses
        if len(rows.plain) <= _WRITTEN_OUT and not (rows.inequality.any() or rows.trusted):
            columns = [tuple(column) for column in rows.plain.T]
            after = self._written_out(masses, columns, power)
            if after is None and power is not None:
                after = self._along_segment(masses, columns, power)
            if after is not None:
                return after
        if max(len(masses), len(rows.plain) + len(rows.trusted)) > _SEARCHED or (
            rows.trusted and power is None
        ):
            raise Untraceable
        if rows.trusted and power is not None:
            return self._root(masses, rows, power - 1)
        return self._projected(masses, rows, None if power is None else power - 1)

    def _written_out(self, masses: Array, columns: list[CellEntries], power: Traced | None) -> Array | None:
        """The new masses, if the rows fix the shares of the cells that they speak of. Any other cell is last."""
        count = sum(map(any, columns))
        if count != len(columns[0]) + 1 or (count < len(columns) and power is None):
            return None
        solution = _null_vector(columns[:count])
        if not (all(solution) and sum(solution)):
            return None
        shares = solution / sum(solution)
        self.tape.demand(shares)
        if count == len(columns) or power is None:
            return np.asarray(shares)
        touched = masses[:count].sum()
        touched *= self._odds_factor(shares, shares / (masses[:count] / touched), power - 1)
        return np.asarray(np.append(shares * touched, masses[-1]) / (touched + masses[-1]))

    def _odds_factor(self, shares: Array, ratios: Array, order: Traced) -> Traced:
        """The factor on the odds of a conditional's antecedent: 1 over the ratios' power mean of this order."""
        tape = self.tape
        if order.constant:
            return tape.number((shares * ratios**order).sum()) ** (-1 / order)
        logs = [tape.apply(op.LOG, ratio) for ratio in ratios]
        rise = sum(share * self._slope(log, order) for share, log in zip(shares, logs, strict=True))
        return tape.apply(op.EXP, -rise * tape.apply(op.LOGREL, order * rise))

    def _slope(self, log: Traced, order: Traced) -> Traced:
        """f', which is (r^order - 1) / order, given log r, in a form that passes smoothly through KL."""
        return log * self.tape.apply(op.EXPREL, order * log)

    def _ratio(self, slope: Traced, order: Traced) -> Traced:
        """The ratio Q/P at which f' has this slope."""
        tape = self.tape
        if not order.constant:
            return tape.apply(op.EXP, slope * tape.apply(op.LOGREL, self._at_least(order * slope, -_POLE)))
        base = 1 + order * slope
        if order.constant > 0:
            return self._at_least(base, _EMPTY ** float(order.constant)) ** (1 / order)
        return tape.apply(op.GUARD, base, base) ** (1 / order)

    def _at_least(self, number: Traced, floor: float) -> Traced:
        if number.constant is None:
            return self.tape.apply(op.MAXIMUM, number, floor)
        return number if number.constant >= floor else self.tape.number(floor)

    def _inputs(self, *counts: int) -> list[Array]:
        return [np.array([self.tape.input() for _ in range(count)]) for count in counts]

    def _along_segment(self, masses: Array, columns: list[CellEntries], power: Traced) -> Array | None:
        """The new masses, if the rows leave a segment. Each end of that empties a cell."""
        tape, size, order = self.tape, len(columns), power - 1
        if size != len(columns[0]) + 2:
            return None
        candidates = np.array(
            [np.insert(_null_vector(columns[:k] + columns[k + 1 :]), k, 0) for k in range(size)]
        )
        if not any(candidates.ravel()):
            return None
        self.searches.append(Segment(tape.program([*masses, *candidates.ravel(), power]), size, tape.inputs))
        *factors, (near, far, flatness) = self._inputs(size, size, 3)
        first, second = (end / end.sum() for end in (factor @ candidates for factor in factors))
        after, direction = first * near + second * far, first - second
        ratios = [self._at_least(ratio, _EMPTY) for ratio in after / masses]
        slopes = [
            r**order / order if order.constant else self._slope(tape.apply(op.LOG, r), order) for r in ratios
        ]
        # The divergence's derivative along the segment is 0, and must stay so.
        drift = tape.apply(op.CHANGE, direction @ np.array(slopes))
        return np.asarray(after - direction * (drift * flatness))

    def _projected(self, masses: Array, rows: StageRows, order: Traced | None) -> Array:
        """The masses that the kernel finds, with the first-order change that keeps them optimal and the rows met."""
        tape, (count, size) = self.tape, rows.plain.shape
        knowns = tape.program([*masses, *rows.plain.ravel(), order or 0])
        self.searches.append(
            CellSearch(knowns, size, np.append(False, rows.inequality), order is None, tape.inputs)
        )
        ratios, multipliers, by_rows, by_slopes = self._inputs(size, count, size * (count + 1), size * size)
        change = np.frompyfunc(partial(tape.apply, op.CHANGE), 1, 1)
        after, pull = ratios * masses, multipliers @ rows.plain
        if order is not None and order.constant is None:
            logs = [tape.apply(op.LOG, self._at_least(ratio, _EMPTY)) for ratio in ratios]
            pull = pull - np.array([self._slope(log, order) for log in logs])
        totals = change(np.append(after.sum(), rows.plain @ after))
        return np.asarray(
            after + by_slopes.reshape(size, size) @ change(pull) - by_rows.reshape(size, -1) @ totals
        )

    def _root(self, masses: Array, rows: StageRows, order: Traced) -> Array:
        """The masses at the root of `_conditions`, with the first-order change that keeps it a root."""
        tape, size = self.tape, len(rows.plain) + 2 * len(rows.trusted)
        first_input = tape.inputs
        unknowns, inverse = self._inputs(size, size * size)
        equations = self._conditions(masses, rows, order, unknowns)[1]
        self.searches.append(Root(*tape.system(equations, list(unknowns)), first_input))
        drift = np.array([tape.apply(op.CHANGE, each) for each in equations])
        after = self._conditions(masses, rows, order, unknowns - inverse.reshape(size, size) @ drift)[0]
        # Near a pole, rounding may have spoilt the search's last step.
        tape.demand(_MISSED**2 - sum(each * each for each in equations))
        return after

    def _conditions(
        self, masses: Array, rows: StageRows, order: Traced, unknowns: Array
    ) -> tuple[Array, Sequence[Traced]]:
        """The masses at which f' is the multipliers' combination of the rows, and numbers that are 0 at the optimum.

        A plain row has its multiplier as an unknown. A trusted probability that reaches y with the multiplier m has
        two: m (1 - y) on its event, and m y against the rest of its condition. So f' is linear in the unknowns,
        which keeps Newton's steps off its pole. The power family is homogeneous: masses are normalised afterwards.
        """
        tape, plain = self.tape, len(rows.plain)
        sides = [side for each in rows.trusted for side in (each.top, each.top - each.bottom)]
        after = masses * np.array(
            [self._ratio(slope, order) for slope in unknowns @ np.vstack([rows.plain, *sides])]
        )
        total, equations = after.sum(), []
        for row, multiplier, bounded in zip(rows.plain, unknowns, rows.inequality, strict=False):
            # As a log ratio of its two sides, a row is nearly linear in the multipliers, however rare its event.
            gains = np.array([self._at_least(entry, 0) for entry in row])
            slack = tape.apply(op.LOG, (gains @ after) / ((gains - row) @ after))
            equations.append(tape.apply(op.MINIMUM, multiplier, slack) if bounded else slack)
        for each, (on, against) in zip(rows.trusted, unknowns[plain:].reshape(-1, 2), strict=True):
            assert each.weight is not None
            shares = np.array([each.top @ after, (each.bottom - each.top) @ after]) / (each.bottom @ after)
            equations.append(on * shares[0] - against * shares[1])
            # The rule: m = weight * miss * L(y) / (y - start), where L(y) would bring it to y alone.
            miss = towards(tape, each.relation, 0, each.value * shares[1] - (1 - each.value) * shares[0])
            pull = each.weight * miss * each.scale * self._stiffness(each, shares, order)
            equations.append(self._compressed((on + against) * total**-order) - self._compressed(pull))
        return after / total, equations

    def _compressed(self, number: Traced) -> Traced:
        """The number near 0, and its signed log far from it."""
        positive = self._at_least(number, 0)
        return self.tape.apply(op.LOG, (1 + positive) / (1 + (positive - number)))

    def _stiffness(self, target: Target, shares: Array, order: Traced) -> Traced:
        """L(y) / (y - start), where `shares` holds y and 1 - y."""
        tape, starts = self.tape, np.array([target.start, 1 - target.start])
        changes = shares / starts - 1
        logrels = [tape.apply(op.LOGREL, change) for change in changes]
        stiffness = sum(
            logrel / start * tape.apply(op.EXPREL, order * change * logrel)
            for logrel, start, change in zip(logrels, starts, changes, strict=True)
        )
        factor = self._odds_factor(shares, shares / starts, order) if order else 1
        return tape.number(stiffness * tape.number(factor / (1 + (factor - 1) * target.condition)) ** order)


def _possible(masses: Array, rows: Array, inequality: Array) -> Array:
    """The cells that neither the prior nor a certainty rules out."""
    alive = masses.astype(bool)
    for _ in rows:
        for row, bounded in zip(rows, inequality, strict=True):
            signs = {None if e.constant is None else e.constant > 0 for e in row[alive] if e}
            if signs == {False} or (signs == {True} and not bounded):
                alive = alive & ~row.astype(bool)
    return alive


def _null_vector(columns: list[CellEntries]) -> Array:
    """Weights under which the columns cancel, by Cramer's rule. There is one more column than there are rows."""
    return np.array([(-1) ** i * _determinant(columns[:i] + columns[i + 1 :]) for i in range(len(columns))])


def _determinant(columns: list[CellEntries]) -> Any:
    if not columns:
        return 1
    return sum(
        (-1) ** i * column[0] * _determinant([other[1:] for other in columns[:i] + columns[i + 1 :]])
        for i, column in enumerate(columns)
    )
