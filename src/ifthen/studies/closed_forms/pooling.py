"""Partly trusted statements on one quantity, which end at the linear pool (p + sum of w x) / (1 + sum of w)."""

from itertools import product
from typing import NamedTuple

from ifthen.compiler.constraints import Statement
from ifthen.compiler.expressions import Expression, Term
from ifthen.compiler.stage import StageValues
from ifthen.studies.closed_forms.exactness import NoClosedForm
from ifthen.studies.closed_forms.forms import Form, lifted, total
from ifthen.studies.closed_forms.projection import Linear, Row, mean
from ifthen.worlds.cells import Cells

_MOST_BOUNDS = 6
_SEVERAL = "partly trusted statements have one only if their stage speaks of a single quantity"


class _Target(NamedTuple):
    value: Form
    relation: str
    weight: Form


def pooled(numbers: StageValues, cells: Cells, masses: Row, plain: list[Linear]) -> list[Linear]:
    """Constraints that hold exactly and give the same posterior. `plain` has the stage's rows, without trust."""
    scope, statements = numbers.scope, numbers.stage.statements

    def value(expression: Expression) -> Form:
        return lifted(masses[0].case, scope.evaluate(expression)[0])

    confidences = {
        owner: value(each.trust.confidence)
        for owner, each in enumerate(statements)
        if each.trust and each.trust.confidence is not None
    }
    absent = {owner for owner, confidence in confidences.items() if confidence == 0}
    certain = {owner for owner, confidence in confidences.items() if confidence == 1}
    present = {owner: each for owner, each in enumerate(statements) if owner not in absent}
    plain = [each for each in plain if each.owner in present]
    partly = {owner for owner, each in present.items() if each.trust and owner not in certain}
    if not partly:
        return plain
    if numbers.likelihoods:
        raise NoClosedForm(_SEVERAL)

    stated = {owner: _targets(each) for owner, each in present.items()}
    terms, *others = (list(dict.fromkeys(term for term, _, _ in each)) for each in stated.values())
    if any(each != terms for each in others):
        raise NoClosedForm(_SEVERAL)
    given = mean(_rows(numbers, cells, terms[0])[1], masses)
    if given == 0:  # the prior rules out even each target alone, or meets it vacuously
        return plain
    if exact := [each for each in plain if each.owner not in partly]:
        if any(each.bound for each in exact):
            raise NoClosedForm(_SEVERAL)
        return exact

    def weight(owner: int) -> Form:
        trust = statements[owner].trust
        assert trust
        if trust.cases is None:
            return confidences[owner] / (1 - confidences[owner])
        if numbers.worth is None:
            raise NoClosedForm("the prior has no stated worth")
        return value(trust.cases) / (lifted(given.case, numbers.worth[0]) * given)

    found = []
    for term in terms:
        top, bottom = _rows(numbers, cells, term)
        targets = [
            _Target(value(target), relation, weight(owner))
            for owner, each in stated.items()
            for quantity, relation, target in each
            if quantity == term
        ]
        pool = _pool(mean(top, masses) / given, targets)
        found.append(_setting(top, bottom, pool))
    return found


def halfway(numbers: StageValues, cells: Cells) -> list[Linear]:
    """The compromise of a stage whose two statements set one quantity, or nothing if it is of another kind."""
    statements = numbers.stage.statements
    if (
        len(statements) != 2
        or numbers.stage.trusted
        or not all(len(each.scalars) == 1 for each in statements)
    ):
        return []
    one, other = (each.scalars[0] for each in statements)
    if not (one.quantity and one.quantity == other.quantity and len(numbers.stage.constraints) == 2):
        return []
    if not (one.equality and other.equality):
        return []
    middle = (numbers.scope.evaluate(one.target)[0] + numbers.scope.evaluate(other.target)[0]) / 2
    return [_setting(*_rows(numbers, cells, one.quantity), middle)]


def _rows(numbers: StageValues, cells: Cells, term: Term) -> tuple[Row, Row]:
    top, bottom = (list(numbers.scope.arithmetic.array(cells.values(feature))) for feature in term.features)
    return top, bottom


def _setting(top: Row, bottom: Row, value: Form) -> Linear:
    return Linear([x - value * event for x, event in zip(top, bottom, strict=True)], False, 0)


def _targets(statement: Statement) -> list[tuple[Term, str, Expression]]:
    """What a statement says of its one term, or of each share of its one distribution."""
    if not (statement.scalars or statement.nonlinear) and len(statement.margins) == 1:
        margin = statement.margins[0]
        if margin.shares and not margin.by:
            return [(margin.term(level), "=", share) for level, share in enumerate(margin.shares)]
    quantity, *others = {each.quantity for each in statement.scalars} or {None}
    if not quantity or others or statement.margins or statement.nonlinear:
        raise NoClosedForm(_SEVERAL)
    return [(quantity, each.relation, each.target) for each in statement.scalars]


def _pool(prior: Form, targets: list[_Target]) -> Form:
    """The pool of the equalities, and of those bounds that it does not meet."""
    if sum(each.relation != "=" for each in targets) > _MOST_BOUNDS:
        raise NoClosedForm("too many bounds are partly trusted")
    for pulls in product(*([True] if each.relation == "=" else [False, True] for each in targets)):
        pulling = [each for each, pull in zip(targets, pulls, strict=True) if pull]
        pool = (prior + total((each.weight * each.value for each in pulling), prior.case)) / (
            1 + total((each.weight for each in pulling), prior.case)
        )
        if all(
            relation == "=" or pull == (pool < value if relation == ">=" else pool > value)
            for (value, relation, _), pull in zip(targets, pulls, strict=True)
        ):
            return pool
    raise NoClosedForm("the bounds have no pool")
