"""One prediction of a theory as a program with an exact gradient, recorded from the engine's own walk."""

from collections.abc import Callable, Sequence

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import VaryingPower
from ifthen.compiler.scope import Checks
from ifthen.compiler.stage import StageValues
from ifthen.engine.plan import Plan
from ifthen.errors import Error, Span
from ifthen.fitting import tape_kernels as op
from ifthen.fitting.prediction import Trace
from ifthen.fitting.tape import Tape, Traced
from ifthen.fitting.targets import Untraceable, traced_rows
from ifthen.fitting.updates import Updates
from ifthen.solvers.divergences import JensenShannon, Power
from ifthen.status import Status
from ifthen.worlds.cells import Cells

_ROUNDING = 1e-15  # by which a probability that is 0 may come out negative


def trace(plan: Plan, inputs: Sequence[str]) -> Trace | None:
    """The plan's one expression as a function of these parameters; None if only the engine can work it out."""
    if plan.cells is None:
        return None
    tracer = _StageTracer()
    tape, arithmetic = tracer.tape, tracer.tape.arithmetic()
    numbers = {name: tape.input() for name in inputs}
    values = {
        name: arithmetic.array([numbers.get(name, parameter.exact)])
        for name, parameter in plan.problem.parameters.items()
    }
    try:
        result = plan.run(values, arithmetic, tracer, tracer.solve_stage, _no_extremes)[0][0]
    except Untraceable:
        return None
    # The parameters' ranges, which the optimiser respects, settle most conditions.
    ranges = [(node, plan.problem.parameters[name].range) for name, node in numbers.items()]
    settled = {node for node, known in ranges if known and known.low >= 0}
    settled |= {1 - node for node, known in ranges if known and known.high <= 1}
    for condition in tape.not_negative:
        if condition not in settled and (condition.constant is None or condition.constant < 0):
            result = tape.apply(op.GUARD, result, condition + _ROUNDING)
    return Trace(tape.program([result]), tuple(tracer.updates.searches), tape.inputs)


def _no_extremes(*_arguments: object) -> tuple[Array, Array]:
    raise Untraceable


class _StageTracer(Checks):
    """Turns the engine's checks into conditions, and records each stage."""

    def __init__(self) -> None:
        self.tape = Tape()
        self.updates = Updates(self.tape)

    def require(
        self, values: Array, good: Callable[[], Array], status: Status, error: Callable[[], Error]
    ) -> Array:
        if status == Status.INVALID:  # a table of the prior; every other fault ends in NaN by itself
            self.tape.demand(values)
        return values

    def within(self, values: Array, low: float, high: float, what: str, span: Span) -> Array:
        self.tape.demand([values - low, *([high - values] if high < np.inf else [])])
        return values

    def solve_stage(self, numbers: StageValues, cells: Cells, prior: Array) -> Array:
        masses = numbers.scope.arithmetic.array(prior[:, 0])
        rows = traced_rows(self.tape, numbers, cells, masses)
        return self.updates.after(masses, rows, self._power(numbers))[:, None]

    def _power(self, numbers: StageValues) -> Traced | None:
        """The divergence's place in the power family; None for Jensen-Shannon."""
        chosen = numbers.divergence
        if isinstance(chosen, VaryingPower):
            return self.tape.number(numbers.scope.evaluate(chosen.power)[0])
        if not isinstance(chosen, Power | JensenShannon):
            raise Untraceable
        return self.tape.number(chosen.power) if isinstance(chosen, Power) else None
