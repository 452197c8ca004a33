"""The closest beliefs in closed form, from a stage's cells and rows.

Certainties empty some cells. If the other constraints only fix the proportions within separate blocks of cells,
a block with prior mass m gets a mass in proportion to m / L. Here log L is the Renyi divergence, of the
divergence's power, of the block's new proportions from its old. With one block this is Jeffrey's rule.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Connective, Expression, Formula, Relation
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import Settings, VaryingPower
from ifthen.compiler.stage import StageValues
from ifthen.engine.plan import Plan
from ifthen.errors import Conflict
from ifthen.solvers.divergences import Power
from ifthen.studies.closed_forms.boxes import Side
from ifthen.studies.closed_forms.cases import Case
from ifthen.studies.closed_forms.exactness import NoClosedForm, needs_update
from ifthen.studies.closed_forms.forms import POSITIVE, Form, FormChecks, lifted, symbolic, unknown
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import COMPARISONS

Row = list[Form]


class Evaluator:
    """Gives expressions as closed forms, case by case."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, self.settings = problem, settings
        self._plans: dict[tuple[Expression, ...], Plan] = {}

    def plan(self, expressions: Sequence[Expression]) -> Plan:
        if (key := tuple(expressions)) not in self._plans:
            self._plans[key] = Plan(
                self.problem, key, self.settings if needs_update(self.problem, key) else Settings()
            )
        return self._plans[key]

    def forms(self, case: Case, free: Mapping[str, Form], expressions: Sequence[Expression]) -> list[Form]:
        plan, arithmetic = self.plan(expressions), symbolic(case)
        if not plan.cells:
            raise NoClosedForm("the update is not convex, or the prior is too large")
        fixed = {name: parameter.exact for name, parameter in self.problem.parameters.items()}
        values = {name: arithmetic.array([value]) for name, value in {**fixed, **free}.items()}
        return [
            found[0] for found in plan.run(values, arithmetic, FormChecks(), partial(_solved, self.settings))
        ]

    def assumed(self, case: Case, free: Mapping[str, Form]) -> bool:
        """Whether the assumptions hold, which narrows the case until they do or do not."""

        def holds(formula: Formula) -> bool:
            if isinstance(formula, Relation):
                left, right = self.forms(case, free, [formula.left, formula.right])
                return bool(COMPARISONS[formula.relation]((left - right).sign, 0))
            assert isinstance(formula, Connective)
            first, last = formula.parts[0], formula.parts[-1]
            match formula.name:
                case "not":
                    return not holds(first)
                case "implies":
                    return not holds(first) or holds(last)
                case "iff":
                    return holds(first) == holds(last)
            return {"and": all, "or": any}[formula.name](map(holds, formula.parts))

        return all(holds(assumption.formula) for assumption in self.problem.assumptions)


def _solved(settings: Settings, numbers: StageValues, cells: Cells, prior: Array) -> Array:
    """A StageSolver."""
    masses, chosen = list(prior[:, 0]), settings.divergence
    if any(mass.value is None for mass in masses):
        raise Conflict("The likelihoods rule everything out.")
    if isinstance(chosen, VaryingPower):
        power = numbers.scope.evaluate(chosen.power)[0]
    else:
        power = lifted(masses[0].case, chosen.power) if isinstance(chosen, Power) else None
    rows = [list(row) for row in numbers.rows(cells)[1:, :, 0]]
    equalities, bounds = (
        [r for r, b in zip(rows, numbers.stage.inequality, strict=True) if b == kind] for kind in (0, 1)
    )
    after = np.array(_bounded(masses, equalities, bounds, power), dtype=object)[:, None]
    if not all(numbers.certain(index)[0] for index in numbers.lost_antecedents(cells, after)):
        raise Conflict("A conditional could hold only by ruling out its antecedent.")
    return after


def _bounded(masses: Row, equalities: list[Row], bounds: list[Row], power: Form | None) -> Row:
    """The divergence is strictly convex, so a bound that fails when it is left out is met with equality."""
    if not bounds:
        return _closest(masses, equalities, power)
    *others, last = bounds
    relaxed = _bounded(masses, equalities, others, power)
    if sum(entry * mass for entry, mass in zip(last, relaxed, strict=True)) >= 0:
        return relaxed
    return _bounded(masses, [*equalities, last], others, power)


def _closest(masses: Row, rows: list[Row], power: Form | None) -> Row:
    alive = _possible(masses, rows)
    groups: dict[tuple[object, ...], list[int]] = {}  # cells that the rows treat alike keep their proportions
    for cell in alive:
        groups.setdefault(tuple(row[cell].value for row in rows), []).append(cell)
    members, zero = list(groups.values()), masses[0] * 0
    totals = [sum((masses[cell] for cell in group), zero) for group in members]
    blocks = _blocks([[row[group[0]] for group in members] for row in rows], len(members), zero)
    if not blocks:
        raise Conflict("No beliefs satisfy the statements.")
    weights, proportions = [], []
    for block in blocks:
        before, whole = sum((totals[group] for group in block), zero), sum(block.values(), zero)
        proportions.append({group: share / whole for group, share in block.items()})
        new, old = list(proportions[-1].values()), [totals[group] / before for group in block]
        weights.append(before / _tilt(new, old, power) if len(blocks) > 1 else zero + 1)
    after, total = [zero] * len(masses), sum(weights, zero)
    for weight, shares in zip(weights, proportions, strict=True):
        for group, share in shares.items():
            for cell in members[group]:
                after[cell] = weight / total * share * (masses[cell] / totals[group])
    return after


def _possible(masses: Row, rows: list[Row]) -> list[int]:
    """The cells that neither the prior nor a certainty rules out. A certainty is a row of one sign."""
    alive, before = [cell for cell, mass in enumerate(masses) if mass > 0], None
    while alive != before:
        before = alive
        for row in rows:
            if not {1, -1} <= {row[cell].sign for cell in alive}:
                alive = [cell for cell in alive if row[cell] == 0]
    return alive


def _blocks(rows: list[Row], count: int, zero: Form) -> list[dict[int, Form]]:
    """Positive solutions of the rows, on separate columns, of which every nonnegative solution is a sum."""
    leading: dict[int, Row] = {}
    for row in rows:  # Gauss-Jordan elimination
        for column, pivot in leading.items():
            row = _without(row, pivot, column)
        if (first := next((c for c in range(count) if c not in leading and row[c] != 0), None)) is not None:
            pivot = [entry / row[first] for entry in row]
            leading = {column: _without(other, pivot, first) for column, other in leading.items()} | {
                first: pivot
            }
    blocks = [
        {column: -row[free] for column, row in leading.items() if row[free] != 0} | {free: zero + 1}
        for free in range(count)
        if free not in leading
    ]
    if sum(map(len, blocks)) > len({column for block in blocks for column in block}):
        raise NoClosedForm("a stage's statements do more than fix the proportions within separate events")
    return [block for block in blocks if all(share > 0 for share in block.values())]


def _without(row: Row, pivot: Row, column: int) -> Row:
    return [entry - row[column] * other for entry, other in zip(row, pivot, strict=True)]


def _tilt(new: Row, old: Row, power: Form | None) -> Form:
    """L, for a block's proportions, all of which are positive."""
    if all(x.value == u.value for x, u in zip(new, old, strict=True)):
        return new[0] / old[0]
    if power is None:
        raise NoClosedForm("an uncertain conditional needs a divergence of the power family")

    def moment(order: int) -> Form:
        return sum((x**order * u ** (1 - order) for x, u in zip(new, old, strict=True)), new[0] * 0)

    if power == 0:
        return moment(0)
    if power == 2:
        return moment(2)
    if power == 1:
        power = lifted(power.case, 1)
    rising, order = ">" if power > 0 else "<", power.fraction
    # The Renyi divergence grows with its order, strictly unless the proportions are kept.
    against_chi2 = "<" if power < 2 else ">"

    def facts(tilt: Form) -> list[str]:
        kept = " ".join(x.says("=", u) for x, u in zip(new[1:], old[1:], strict=True))
        strict = f"(and {tilt.says(rising, 1)} {tilt.says(against_chi2, moment(2))})"
        found = [f"(ite (and {kept}) {tilt.says('=', 1)} {strict})"]
        if order is not None and order.denominator == 1 and order != 1:
            found.append((tilt ** (order - 1)).says("=", moment(int(order))))
        return found + (_moving_away(tilt, rising) if len(new) == 2 else [])

    side = Side(Fraction(1), includes_low=True) if power > 0 else POSITIVE
    return unknown("tilt", [power, *old, *new], side, facts)


def _moving_away(tilt: Form, rising: str) -> list[str]:
    """Of two tilts from the same two proportions, the one that goes farther the same way is farther from 1."""
    case, facts = tilt.case, []
    *others, newest = case.unknowns
    old, new = (Form(case, newest.arguments[place]) for place in (1, 3))
    for other in others:
        if (
            other.function == "tilt"
            and len(other.arguments) == 5
            and other.arguments[:3] == newest.arguments[:3]
        ):
            pair = [(new, tilt), (Form(case, other.arguments[3]), Form(case, case.variable(other)))]
            for (near, lesser), (far, greater) in (pair, pair[::-1]):
                farther = f"(and {((far - near) * (near - old)).says('>=')} {far.says('!=', near)})"
                facts.append(f"(=> {farther} {greater.says(rising, lesser)})")
    return facts
