"""A stage's statements as rows of recorded numbers. Bounds and trust on one quantity become a single target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Constraint, Trust
from ifthen.compiler.stage import StageValues
from ifthen.fitting import tape_kernels as op
from ifthen.fitting.tape import Tape, Traced
from ifthen.worlds.cells import Cells

_POOLED_BOUNDS = 4  # trusted bounds on one quantity that are written out; each doubles the program


class Untraceable(Exception):
    """The stage has no program, and is left to the engine."""


@dataclass(frozen=True)
class Target:
    """E[top] / E[bottom] is to stand in `relation` to `value`. `top` and `bottom` have an entry for each cell."""

    top: Array
    bottom: Array
    relation: str
    value: Traced
    weight: Traced | None  # beside the prior's 1; None if it must hold exactly
    start: Traced  # the quantity's value before the stage
    condition: Traced  # E[bottom] before the stage
    scale: Traced | int = 1  # of its multiplier


@dataclass(frozen=True)
class StageRows:
    """`plain` (rows, cells) times the masses is 0, or at least 0 for an `inequality`."""

    plain: Array
    inequality: Array
    trusted: Sequence[Target] = ()  # all of them probabilities


def traced_rows(tape: Tape, numbers: StageValues, cells: Cells, masses: Array) -> StageRows:
    stage, as_nodes = numbers.stage, numbers.scope.arithmetic.array
    rows, constraints = as_nodes(numbers.rows(cells)[1:, :, 0]), stage.constraints
    trusts = [stage.statements[owner].trust for owner in stage.owners]
    if not (any(trusts) or stage.inequality.any()):
        return StageRows(rows, stage.inequality)
    pairs = zip(constraints, trusts, strict=True)
    targets = [_target(tape, numbers, cells, masses, *pair) for pair in pairs]
    heeded = [j for j, each in enumerate(targets) if not each or each.weight is None or each.weight]
    plain = [j for j in heeded if (each := targets[j]) is None or each.weight is None]
    by_quantity: dict[object, list[Target]] = {}
    for j, each in enumerate(targets):
        if each and j in heeded:
            by_quantity.setdefault(constraints[j].quantity, []).append(each)
    present = [each for own in by_quantity.values() for each in own]
    # Whether all the statements speak of one quantity, or all of the same distribution.
    speakers = [stage.statements[owner] for owner in set(stage.owners[heeded])]
    levels = {
        len(each.constraints) if len(each.margins) == 1 and not each.scalars else 1 for each in speakers
    }
    alike = levels == {len(by_quantity)} and not any(
        margin.by for each in speakers for margin in each.margins
    )
    bounds = sum(each.weight is not None and each.relation != "=" for each in present)
    if alike and len(present) == len(heeded) and stage.inequality[plain].all() and bounds <= _POOLED_BOUNDS:
        fixed = [own[0].top - _reached(tape, own) * own[0].bottom for own in by_quantity.values()]
        return StageRows(np.array(fixed), np.zeros(len(fixed), dtype=bool))
    distributions = any(each.trust and each.margins and len(each.constraints) > 1 for each in speakers)
    if distributions or not all(constraints[j].is_probability for j in heeded if j not in plain):
        raise Untraceable
    return StageRows(
        rows[plain], stage.inequality[plain], [each for each in present if each.weight is not None]
    )


def _target(
    tape: Tape,
    numbers: StageValues,
    cells: Cells,
    masses: Array,
    constraint: Constraint,
    trust: Trust | None,
) -> Target | None:
    """None for a plain constraint that relates several quantities."""
    scope = numbers.scope
    if constraint.quantity is None:
        if trust:
            raise Untraceable
        return None
    top, bottom = (
        scope.arithmetic.array(cells.values(f).astype(float)) for f in constraint.quantity.features
    )
    condition, weight = tape.number(bottom @ masses), None
    if trust and trust.confidence is not None:
        confidence = tape.number(scope.evaluate(trust.confidence)[0])
        weight = None if confidence == 1 else confidence / (1 - confidence)
    elif trust and trust.cases is not None:
        if numbers.worth is None:
            raise Untraceable
        weight = tape.number(scope.evaluate(trust.cases)[0] / (tape.number(numbers.worth[0]) * condition))
    value = tape.number(scope.evaluate(constraint.target)[0])
    return Target(
        top, bottom, constraint.relation, value, weight, tape.number(top @ masses) / condition, condition
    )


def _reached(tape: Tape, targets: Sequence[Target]) -> Traced:
    """Where statements on one quantity leave it: at the linear pool of the trusted ones, within the plain bounds."""
    value = _pooled(tape, [each for each in targets if each.weight is not None], targets[0].start)
    bounds = [each for each in targets if each.weight is None]
    for each in bounds:
        value = towards(tape, each.relation, value, each.value)
    for each in bounds[:-1]:
        tape.demand((value - each.value) * (1 if each.relation == ">=" else -1))
    return value


def _pooled(tape: Tape, targets: Sequence[Target], total: Traced, weight: Any = 1) -> Traced:
    """(total + sum of w x) / (weight + sum of w), over the targets except the bounds that it meets anyway."""
    if not targets:
        return tape.number(total / weight)
    first, *rest = targets
    counted = _pooled(tape, rest, total + first.value * first.weight, weight + first.weight)
    if first.relation == "=":
        return counted
    return towards(tape, first.relation, _pooled(tape, rest, total, weight), counted)


def towards(tape: Tape, relation: str, value: Any, goal: Any) -> Traced:
    """The goal, unless the value already stands in this relation to it."""
    if relation == "=":
        return tape.number(goal)
    return tape.apply(op.MAXIMUM if relation == ">=" else op.MINIMUM, value, goal)
