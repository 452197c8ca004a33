"""From the slopes in a stage's rows to those in what was written: targets, likelihoods, trust and parameters."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Nonlinear, Statement
from ifthen.compiler.expressions import Apply, Constant, Expression, Symbol, VaryingPower, varies
from ifthen.engine.blocks import Block, Scalar, Shares
from ifthen.engine.slopes.calculus import number
from ifthen.engine.slopes.endings import Ended, Ending
from ifthen.engine.slopes.influence import listed_masses
from ifthen.engine.slopes.kinks import TIGHT
from ifthen.engine.slopes.ledger import Ledger
from ifthen.engine.slopes.responses import Effects
from ifthen.engine.walk import PRIOR, Route
from ifthen.inference.slopes import within_rows
from ifthen.priors.rows import Rows
from ifthen.worlds.beliefs import Beliefs

_CERTAIN = "No slope exists in a target of 0 or 1, or in a likelihood of 0, since it cannot move both ways."
_EXTREME_TRUST = (
    "No slope exists in a confidence of 0 or 1, or in a count of 0, since it cannot move both ways."
)
_NO_TARGET = (
    "`{}` sets no one probability or mean. For the slope in one of its numbers, name that with `let`."
)
_GAVE_WAY = "Slopes in the targets that gave way, and in what those depend on, were not computed."


@dataclass(eq=False)
class Credits:
    """For the last stage of a route."""

    ledger: Ledger
    route: Route
    ending: Ending
    by_weight: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))  # by its log

    def number(self, expression: Expression, slope: float) -> None:
        self.ledger.add(expression, slope, self.ending.numbers.scope, self.route.earlier)

    def _state(self, owner: int, name: str, value: float, slope: float, part: float = 0.0) -> None:
        observed = self.ledger.update.is_observation(self.route.stages[-1])
        key = math.inf if observed else len(self.route.stages), owner, part
        self.ledger.state(key, name, value, self.ending.statements[owner].span, slope)

    def _without_slope(self, expression: Expression, reason: str) -> float:
        self.ledger.notes[reason] = None
        if not isinstance(expression, Constant):
            self.number(expression, float(self.ledger.kinks.any_slopes(reason)[0]))
        return math.nan

    def targets(self, ended: Ended, slopes: Array, matters: bool) -> None:
        """The slopes are in each level's target, while the others stay as they are."""
        block, stuck, gave_way = ended.stated, ended.stuck, ended.gave_way
        expressions = _targets(block)
        if not expressions:
            if isinstance(block, Scalar):
                text = self.ending.statements[block.owner].span.text
                self.ledger.notes[_NO_TARGET.format(text)] = None
            return
        values, own = block.target.value[:, 0], slopes
        if isinstance(block, Shares):
            own = within_rows(values, slopes, np.full(block.count // block.width, block.width))
        elif not block.is_probability:
            values = np.array([number(expressions[0], self.ending.numbers.scope)])
        for level, (value, slope) in enumerate(zip(values.tolist(), own.tolist(), strict=True)):
            if isinstance(block, Shares) and level // block.width in block.margin.vacant:
                continue
            expression = expressions[level % len(expressions)]
            if matters and (stuck[level] or gave_way):
                slope = self._without_slope(expression, _GAVE_WAY if gave_way else _CERTAIN)
            else:
                self.number(expression, float(slopes[level]))
            bound = {"=": "", ">=": "lower bound of ", "<=": "upper bound of "}[block.relation]
            self._state(block.owner, f"{bound}{block.quantity(level)}", value, slope, value)

    def curve(self, statement: Statement, curve: Nonlinear, slope: float) -> None:
        """The slope is in a number added to the curve's expression."""
        expression, owner = curve.expression, self.ending.statements.index(statement)
        pooled = any(bound.what == "A confidence" for bound in statement.bounds)
        sides = expression.arguments if isinstance(expression, Apply) and expression.function == "+" else ()
        for side, sign in zip(() if pooled else sides, (1, -1), strict=False):
            if not varies(side):
                value = sign * number(side, self.ending.numbers.scope)
                self._state(owner, f"target of {statement.span.text}", value, sign * slope, value)

    def power(self, slope: float) -> None:
        if isinstance(divergence := self.route.divergence, VaryingPower):
            self.ledger.add(divergence.power, slope)

    def effects(self, effects: Effects, after: Beliefs) -> None:
        """All but those of the likelihoods."""
        self.power(effects.power)
        prior, settings = self.ledger.update.problem.prior, self.ending.settings
        if isinstance(effects.clipped, np.ndarray) and settings.weight_bounds:
            assert isinstance(prior, Rows)
            # A bound on the factor follows the row's weight in the prior, and one on the final weight does not.
            masses, own = listed_masses(after), prior.probabilities
            follows = _reaches(masses, settings.weight_bounds, own)
            both = follows & _reaches(masses, settings.final_weight_bounds, 1 / np.count_nonzero(own))
            reason = "No slope exists in the weights of rows, because some reach two bounds at once."
            if (both & (own > 0)).any() and self.ledger.kinks.crosses(reason):
                follows &= ~both
            self.ledger.influences[PRIOR].listed += effects.clipped * follows

    def likelihoods(self, by_log: list[Array]) -> None:
        for item, slopes in zip(self.ending.backend.learning.evidence, by_log, strict=False):
            statement = self.ending.statements[item.owner]
            # Each number that was written has a bound. The 1 beside a ratio has none, nor has a finding.
            for level, (_, expression) in enumerate(statement.likelihood[: len(statement.bounds)]):
                if ratio := float(item.ratios[level, 0]):
                    self.number(expression, slope := float(slopes[level]) / ratio)
                else:
                    slope = self._without_slope(expression, _CERTAIN)
                name = "likelihood ratio" if len(statement.bounds) == 1 else f"likelihood {level + 1}"
                self._state(item.owner, f"{name} in {statement.span.text}", ratio, slope)

    def trust(self) -> None:
        scope, by_worth = self.ending.numbers.scope, 0.0
        for owner, statement in enumerate(self.ending.statements):
            if not (trust := statement.trust):
                continue
            expression, by_log = (
                trust.cases if trust.confidence is None else trust.confidence,
                self.by_weight[owner],
            )
            assert expression is not None
            value = number(expression, scope)
            if scale := value if trust.confidence is None else value * (1 - value):
                self.number(expression, slope := by_log / scale)
            else:
                slope = self._without_slope(expression, _EXTREME_TRUST)
            by_worth -= by_log * (trust.confidence is None)
            name = "cases" if trust.confidence is None else "confidence"
            if not isinstance(expression, Symbol):  # which is listed by its own name
                self._state(owner, f"{name} in {statement.span.text}", value, slope)
        if any(each.trust and each.trust.cases is not None for each in self.ending.statements):
            self._worth(by_worth)

    def _worth(self, by_log: float) -> None:
        update, worth = self.ledger.update, self.ending.numbers.worth
        assert worth is not None
        cases, prior = float(worth[0]), update.problem.prior
        if update.settings.worth is not None:
            self.ledger.add(update.settings.worth, by_log / cases)
            self.ledger.state((math.inf, 0, 0.0), "prior worth", cases, None, by_log / cases)
        elif by_log:  # Kish's effective size, 1 / sum of p^2
            assert isinstance(prior, Rows)
            self.ledger.influences[PRIOR].listed += -2 * by_log * cases * prior.probabilities**2


def _targets(block: Block) -> tuple[Expression, ...]:
    if isinstance(block, Shares):
        return block.margin.shares or ()
    assert isinstance(block, Scalar)
    return (block.constraint.target,) if block.constraint.quantity else ()


def _reaches(masses: Array, ends: tuple[float, float] | None, unit: Array | float) -> Array:
    found = np.zeros(len(masses), dtype=bool)
    for end in ends or ():
        found |= np.abs(masses - end * unit) <= TIGHT * masses
    return found
