"""The closest beliefs in closed form, from a stage's cells and rows.

Certainties empty some cells. If the other constraints only fix the proportions within separate blocks of cells,
a block with prior mass m gets a mass in proportion to m / L. Here log L is the Renyi divergence, of the
divergence's power, of the block's new proportions from its old. With one block this is Jeffrey's rule.

Under KL, meeting the statements one after another keeps log(Q/P) a combination of their rows. So if, in some
order, none undoes an earlier one, the outcome is the closest belief that meets them all.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from ifthen.errors import Conflict
from ifthen.studies.closed_forms.boxes import Side
from ifthen.studies.closed_forms.cases import at_a_point
from ifthen.studies.closed_forms.exactness import NoClosedForm
from ifthen.studies.closed_forms.forms import POSITIVE, Form, lifted, total, unknown

Row = list[Form]  # a number for each cell

_MOST_IN_TURN = 6  # statements whose orders are tried


class Linear(NamedTuple):
    """The mean of `row` under Q is 0, or at least 0 for a `bound`. `owner` numbers its statement."""

    row: Row
    bound: bool
    owner: int


def mean(row: Row, masses: Row) -> Form:
    return total((entry * mass for entry, mass in zip(row, masses, strict=True)), masses[0].case)


def closest(masses: Row, constraints: Sequence[Linear], power: Form | None) -> Row:
    """The masses nearest to these that meet the constraints. `power` is the divergence's, if it has one."""
    for place, (row, bound, owner) in enumerate(constraints):
        if bound:  # the divergence is strictly convex, so a bound that fails when left out is met exactly
            others = [*constraints[:place], *constraints[place + 1 :]]
            relaxed = closest(masses, others, power)
            if mean(row, relaxed) >= 0:
                return relaxed
            return closest(masses, [*others, Linear(row, False, owner)], power)
    rows = [each.row for each in constraints]
    owners = list(dict.fromkeys(each.owner for each in constraints))
    if power is None or not 1 < len(owners) <= _MOST_IN_TURN or power != 1:
        return _at_once(masses, rows, power)
    alive = _possible(masses, rows)
    start = [mass * int(cell in alive) for cell, mass in enumerate(masses)]
    statements = [[each.row for each in constraints if each.owner == owner] for owner in owners]
    with suppress(NoClosedForm):  # Jeffrey's rule alone gives the simplest forms
        return _in_turn(start, statements, [], None)
    try:
        return _at_once(masses, rows, power)
    except NoClosedForm:
        with suppress(NoClosedForm):
            return _in_turn(start, statements, [], lifted(power.case, 1))
        raise


def _in_turn(masses: Row, statements: list[list[Row]], met: list[Row], power: Form | None) -> Row:
    """The masses after meeting the statements in an order in which the rows already `met` stay so."""
    if any(_misses(row, masses) for row in met) or not all(mean(row, masses).vanishes for row in met):
        raise NoClosedForm("a statement undoes an earlier one")
    if not statements:
        return masses
    case = masses[0].case
    for place, rows in reversed(list(enumerate(statements))):  # along a chain, the last comes first
        with suppress(NoClosedForm), case.tentatively():
            after = _at_once(masses, rows, power)
            return _in_turn(after, statements[:place] + statements[place + 1 :], met + rows, power)
    raise NoClosedForm("in any order, a statement undoes an earlier one")


def _misses(row: Row, masses: Row) -> bool:
    """Whether a row's mean is not 0 at one arbitrary point. In symbols, such a sum can take minutes."""

    def value(form: Form) -> Fraction:
        return Fraction(at_a_point(form.finite.numer), at_a_point(form.finite.denom) or 1)

    return sum(value(entry) * value(mass) for entry, mass in zip(row, masses, strict=True)) != 0


def _at_once(masses: Row, rows: list[Row], power: Form | None) -> Row:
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
    after, whole = [zero] * len(masses), sum(weights, zero)
    for weight, shares in zip(weights, proportions, strict=True):
        for group, share in shares.items():
            for cell in members[group]:
                after[cell] = weight / whole * share * (masses[cell] / totals[group])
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
        found += [f"(or (and {kept}) {each})" for each in _growing_with_power(tilt, power)]
        return found + (_moving_away(tilt, rising) if len(new) == 2 else [])

    side = Side(Fraction(1), includes_low=True) if power > 0 else POSITIVE
    return unknown("tilt", [power, *old, *new], side, facts)


def _growing_with_power(tilt: Form, power: Form) -> Iterator[str]:
    """Of two tilts between the same proportions, the one of the higher power is the greater."""
    case = tilt.case
    *others, newest = case.unknowns
    for other in others:
        if other.function == "tilt" and other.arguments[1:] == newest.arguments[1:]:
            lower, known = Form(case, other.arguments[0]), Form(case, case.variable(other))
            yield from (f"(= {power.says(r, lower)} {tilt.says(r, known)})" for r in "<>")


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
