"""One prediction of a theory as a program with an exact gradient, recorded from the engine's own walk.

A stage is written out where its statements fix the shares of some cells. Any other stage is searched for each
time, and differentiated through its optimality conditions.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.scope import Checks
from ifthen.compiler.settings import VaryingPower
from ifthen.compiler.stage import StageValues
from ifthen.engine.plan import Plan
from ifthen.errors import Error, Span
from ifthen.fitting import tape_kernels as op
from ifthen.fitting.prediction import Iterated, Prediction, Segment
from ifthen.fitting.tape import Node, Tape
from ifthen.solvers.divergences import Power
from ifthen.status import Status
from ifthen.worlds.cells import Cells

Column = tuple[Node, ...]  # a cell's entry in each row

_WRITTEN_OUT = 4  # constraints; their determinants grow factorially
_ROUNDING = 1e-15  # by which a probability that is 0 may come out negative


def trace(plan: Plan, free: Sequence[str]) -> Prediction:
    """The plan's one expression as a function of the `free` parameters."""
    tracer = _Tracer(plan)
    tape, arithmetic = tracer.tape, tracer.tape.arithmetic()
    numbers = {name: tape.input() for name in free}
    values = {
        name: arithmetic.array([numbers.get(name, parameter.exact)])
        for name, parameter in plan.problem.parameters.items()
    }
    result = plan.run(values, arithmetic, tracer, tracer.solve_stage)[0][0]
    # The parameters' ranges, which the optimiser respects, settle most conditions.
    ranges = [(node, plan.problem.parameters[name].range) for name, node in numbers.items()]
    settled = {node for node, known in ranges if known and known.low >= 0}
    settled |= {1 - node for node, known in ranges if known and known.high <= 1}
    for condition in tracer.not_negative:
        if condition not in settled and (condition.constant is None or condition.constant < 0):
            result = tape.apply(op.GUARD, result, condition + _ROUNDING)
    return Prediction(tape.program([result]), tuple(tracer.stages), tape.inputs)


class _Tracer(Checks):
    """Turns the engine's checks into conditions, and records each stage."""

    def __init__(self, plan: Plan) -> None:
        self.tape, self.divergence = Tape(), plan.settings.divergence
        self.not_negative: dict[Node, None] = {}
        self.stages: list[Segment | Iterated] = []

    def _demand(self, values: Any) -> None:
        self.not_negative.update(dict.fromkeys(map(self.tape.number, np.ravel(values))))

    def require(
        self, values: Array, good: Callable[[], Array], status: Status, error: Callable[[], Error]
    ) -> Array:
        if status == Status.INVALID:  # a table of the prior; every other fault ends in NaN by itself
            self._demand(values)
        return values

    def within(self, values: Array, low: float, high: float, what: str, span: Span) -> Array:
        self._demand([values - low, *([high - values] if high < np.inf else [])])
        return values

    def solve_stage(self, numbers: StageValues, cells: Cells, prior: Array) -> Array:
        as_nodes = numbers.scope.arithmetic.array
        masses, rows = as_nodes(prior[:, 0]), as_nodes(numbers.rows(cells)[1:, :, 0])
        alive = _possible(masses, rows, numbers.stage.inequality)
        binding = [j for j, row in enumerate(rows) if any(row[alive])]
        rows, inequality = rows[binding][:, alive], numbers.stage.inequality[binding]
        after = as_nodes(np.zeros(len(masses)))
        if alive.any():
            after[alive] = self._update(
                masses[alive] / masses[alive].sum(), rows, inequality, self._power(numbers)
            )
        return np.asarray(after[:, None])

    def _power(self, numbers: StageValues) -> Node | None:
        if isinstance(self.divergence, VaryingPower):
            return self.tape.number(numbers.scope.evaluate(self.divergence.power)[0])
        return self.tape.number(self.divergence.power) if isinstance(self.divergence, Power) else None

    def _update(self, masses: Array, rows: Array, inequality: Array, power: Node | None) -> Array:
        if not len(rows):
            return masses
        # Cells that no row tells apart keep their proportions.
        columns = [tuple(column) for column in rows.T]
        groups = sorted(dict.fromkeys(columns), key=lambda column: not any(column))
        group_of = np.array([groups.index(column) for column in columns])
        before, after = np.array([masses[group_of == g].sum() for g in range(len(groups))]), None
        if len(rows) <= _WRITTEN_OUT and not inequality.any():
            after = self._written_out(before, groups, power)
            if after is None and power is not None:
                after = self._along_segment(before, groups, power)
        if after is None:
            after = self._iterated(before, np.array(groups).T, inequality, power)
        return np.asarray(masses * (after / before)[group_of])

    def _written_out(self, masses: Array, columns: list[Column], power: Node | None) -> Array | None:
        """The new masses, if the rows fix the shares of the cells that they speak of. Any other cell is last."""
        count = sum(map(any, columns))
        if count != len(columns[0]) + 1 or (count < len(columns) and power is None):
            return None
        solution = _null_vector(columns[:count])
        if not (all(solution) and sum(solution)):
            return None
        shares = solution / sum(solution)
        self._demand(shares)
        if count == len(columns) or power is None:
            return np.asarray(shares)
        touched = masses[:count].sum()
        touched *= self._weight(shares, shares / (masses[:count] / touched), power - 1)
        return np.asarray(np.append(shares * touched, masses[-1]) / (touched + masses[-1]))

    def _weight(self, shares: Array, ratios: Array, order: Node) -> Node:
        """The factor on the odds of a conditional's antecedent: 1 over the ratios' power mean of this order."""
        tape = self.tape
        if order.constant:
            return tape.number((shares * ratios**order).sum()) ** (-1 / order)
        logs = [tape.apply(op.LOG, ratio) for ratio in ratios]
        rise = sum(share * self._slope(log, order) for share, log in zip(shares, logs, strict=True))
        return tape.apply(op.EXP, -rise * tape.apply(op.LOGREL, order * rise))

    def _slope(self, log: Node, order: Node) -> Node:
        """(r^order - 1) / order, given log r, in a form that passes smoothly through KL."""
        return log * self.tape.apply(op.EXPREL, order * log)

    def _inputs(self, *counts: int) -> list[Array]:
        return [np.array([self.tape.input() for _ in range(count)]) for count in counts]

    def _slopes(self, ratios: Array, power: Node) -> Array:
        """f' in each cell. A cell that is empty stays so, and any finite slope will do for it."""
        ratios, order = np.array([self.tape.apply(op.MAXIMUM, ratio, 1e-25) for ratio in ratios]), power - 1
        if order.constant:
            return np.asarray(ratios**order / order)
        return np.array([self._slope(self.tape.apply(op.LOG, ratio), order) for ratio in ratios])

    def _along_segment(self, masses: Array, columns: list[Column], power: Node) -> Array | None:
        """The new masses, if the rows leave a segment. Each end of that empties a cell."""
        tape, size = self.tape, len(columns)
        if size != len(columns[0]) + 2:
            return None
        candidates = np.array(
            [np.insert(_null_vector(columns[:k] + columns[k + 1 :]), k, 0) for k in range(size)]
        )
        if not any(candidates.ravel()):
            return None
        self.stages.append(Segment(tape.program([*masses, *candidates.ravel(), power]), size, tape.inputs))
        *factors, (near, far, flatness) = self._inputs(size, size, 3)
        first, second = (end / end.sum() for end in (factor @ candidates for factor in factors))
        after, direction = first * near + second * far, first - second
        # The divergence's derivative along the segment is 0, and must stay so.
        drift = tape.apply(op.CHANGE, direction @ self._slopes(after / masses, power))
        return np.asarray(after - direction * (drift * flatness))

    def _iterated(self, masses: Array, rows: Array, inequality: Array, power: Node | None) -> Array:
        """The solver's masses, with the first-order change that keeps them optimal and the rows satisfied."""
        tape, chosen = self.tape, self.divergence
        program = tape.program([*masses, *rows.ravel(), 1 if power is None else power])
        divergence = chosen.span if isinstance(chosen, VaryingPower) else chosen
        self.stages.append(Iterated(program, len(masses), inequality, divergence, tape.inputs))
        size = len(rows) + 1
        ratio, give, multipliers, inverse = self._inputs(len(masses), len(masses), size - 1, size * size)
        change = np.frompyfunc(partial(tape.apply, op.CHANGE), 1, 1)
        pull = change(multipliers @ rows)
        if power is not None and power.constant is None:
            pull = pull - change(self._slopes(ratio, power))
        drifted = ratio * masses + give * pull
        rows = np.vstack([np.ones(len(masses), dtype=int), rows])
        correction = inverse.reshape(size, size) @ change(rows @ drifted)
        return np.asarray(drifted - give * (correction @ rows))


def _possible(masses: Array, rows: Array, inequality: Array) -> Array:
    """The cells that neither the prior nor a certainty rules out."""
    alive = masses.astype(bool)
    for _ in rows:
        for row, bounded in zip(rows, inequality, strict=True):
            signs = {None if e.constant is None else e.constant > 0 for e in row[alive] if e}
            if signs == {False} or (signs == {True} and not bounded):
                alive = alive & ~row.astype(bool)
    return alive


def _null_vector(columns: list[Column]) -> Array:
    """Weights under which the columns cancel, by Cramer's rule. There is one more column than there are rows."""
    return np.array([(-1) ** i * _determinant(columns[:i] + columns[i + 1 :]) for i in range(len(columns))])


def _determinant(columns: list[Column]) -> Any:
    if not columns:
        return 1
    return sum(
        (-1) ** i * column[0] * _determinant([other[1:] for other in columns[:i] + columns[i + 1 :]])
        for i, column in enumerate(columns)
    )
