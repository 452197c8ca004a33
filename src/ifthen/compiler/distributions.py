"""Statements of a whole distribution, as one list or as a complete set of separate shares."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import islice

import numpy as np

from ifthen.compiler import lists
from ifthen.compiler.constraints import Bound, Constraint, Margin, Piece, Statement
from ifthen.compiler.events import pointing_at
from ifthen.compiler.expressions import ONE, ZERO, Constant, Expression, Term, apply, varies
from ifthen.compiler.names import Names
from ifthen.errors import InputError, Span
from ifthen.language import syntax as s
from ifthen.language.tokens import quoted
from ifthen.worlds import features as f
from ifthen.worlds.variables import FLOAT_NOISE, MOST_ROUNDING, Variable, share_rounding

SUM = "The sum of a distribution"
_LISTED = 12  # shares that a statement's meaning spells out


def distribution(left: s.Node, right: s.Node, names: Names, by: Sequence[Variable] = ()) -> Statement | None:
    """`Q(X) = (...)` or `Q(X) = P(X)`, as a Margin; None if the equation is of another kind."""
    if not (isinstance(left, s.Probability) and left.side == "Q" and not left.variant):
        return None
    if not (isinstance(right, s.Vector) or (isinstance(right, s.Probability) and right.side == "P")):
        return None
    subjects = names.crossing(left.event)
    if not subjects or (
        isinstance(right, s.Probability) and all(names.variable(n).true_state is not None for n in subjects)
    ):
        return None
    margin = empty_margin(subjects, left.given, left.span.to(right.span), names, by)
    if isinstance(right, s.Vector):
        return _listed(margin, right, names)
    others = [names.categories(name) for name in names.crossing(right.event)]
    if others == list(margin.variables) and names.event(right.given) == margin.given:
        return kept(margin)
    return _copied(margin, others, right, names)


def empty_margin(
    subjects: Sequence[s.Name], given: s.Node | None, span: Span, names: Names, by: Sequence[Variable] = ()
) -> Margin:
    """The margin that keeps these variables' shares as they are."""
    variables = tuple(map(names.categories, subjects))
    seen = {group.name for group in by}
    for subject, variable in zip(subjects, variables, strict=True):
        if variable.name in seen:
            raise InputError(f"{quoted(variable.name)} is named twice in this distribution.", subject.span)
        seen.add(variable.name)
    margin = Margin(
        variables, None, span, names.event(given), s.show_event(given) if given else "", tuple(by)
    )
    if names.rows:
        with pointing_at(span):
            names.rows.require_filled([variable.name for variable in (*variables, *by)], margin.given)
    return margin


def kept(margin: Margin) -> Statement:
    if margin.size > _LISTED or margin.by:
        return Statement(margin.span, (f"{margin} stays as it was",), margins=(margin,))
    return _statement(margin, [margin.term(level).under("P") for level in range(margin.size)])


def kept_beside(groups: Margin, statements: Sequence[Statement], names: Names) -> list[Statement]:
    """The statements that keep the groups' shares, in the proportions that these other statements leave open.

    Only an equation with some weight sets shares. A bound does not, since one that is met must change nothing.
    """
    wanted = {variable.name for variable in groups.variables}
    whole: set[str] = set()  # the variables whose margin is given
    terms: list[Term] = []
    for statement in statements:
        if statement.trust and statement.trust.confidence == ZERO:
            continue
        for margin in statement.margins:
            if not margin.by and margin.given == f.ALWAYS:
                whole |= wanted.intersection(variable.name for variable in margin.variables)
        terms += [
            own.quantity
            for own in statement.scalars
            if own.quantity and own.equality and own.given == f.ALWAYS and _columns(own.quantity) <= wanted
        ]
    moved = whole.union(*map(_columns, terms))
    outer = tuple(variable for variable in groups.variables if variable.name in moved)
    inner = tuple(variable for variable in groups.variables if variable.name not in moved)
    found = []
    if inner:
        occurs = names.rows.shares(outer) > 0 if names.rows and outer else ()
        vacant = frozenset(index for index, has_rows in enumerate(occurs) if not has_rows)
        within = kept(replace(groups, variables=inner, by=outer, vacant=vacant))
        found.append(replace(within, meaning=(*within.meaning, within_each(outer))))
    events = [term.feature for term in terms if isinstance(term.feature, f.Event)]
    if len(outer) == 1 and not whole and len(events) == len(terms):
        rest = f.conjunction(*map(f.negation, events))
        variable = outer[0]
        values = np.array(variable.numbers) if variable.measured else np.arange(len(variable.states))
        left = np.broadcast_to(rest.on({variable.name: values}), values.shape)
        if np.count_nonzero(left & (names.rows.shares(outer) > 0) if names.rows else left) > 1:
            condition = " and ".join(f"not ({term.subject})" for term in terms)
            others = replace(groups, variables=outer, given=rest, condition=condition)
            found.append(Statement(groups.span, (f"{others} stays as it was",), margins=(others,)))
    return found


def within_each(by: Sequence[Variable]) -> str:
    """The end of the meaning of a statement that holds by groups."""
    return f", within each {' and '.join(quoted(variable.name) for variable in by)}" * bool(by)


def _columns(term: Term) -> set[str]:
    return {leaf.variable for leaf in f.leaves(term.feature)}


def listing(start: str, labels: Iterable[str], values: Sequence[Expression]) -> tuple[Piece, ...]:
    shown = islice(zip(labels, values, strict=True), _LISTED)
    pieces = [piece for label, value in shown for piece in (", ", f"{label} ", value)]
    return (start, *pieces[1:], *[f" and {len(values) - _LISTED:,} more"] * (len(values) > _LISTED))


def _statement(margin: Margin, shown: Sequence[Expression]) -> Statement:
    meaning = listing(f"{margin}: ", lists.state_labels(margin.variables), shown)
    return Statement(margin.span, meaning, margins=(margin,))


def _copied(margin: Margin, others: list[Variable], source: s.Probability, names: Names) -> Statement:
    """The shares of other variables, or under another condition."""
    shape = [len(variable.states) for variable in margin.variables]
    if [len(variable.states) for variable in others] != shape:
        raise InputError(f"This does not have the states of {margin}.", source.span)
    if margin.by:
        raise InputError("With `by`, a distribution is a list or stays as it was.", source.span)
    aligned = []
    for own, other in zip(margin.variables, others, strict=True):
        if set(own.states) == set(other.states):
            aligned.append([other.places[state] for state in own.states])
        elif own.ordered and other.ordered:
            aligned.append(list(range(len(own.states))))
        else:
            raise InputError(
                f"{quoted(own.name)} and {quoted(other.name)} have different states.", source.span
            )
    places = [0]
    for own_places in aligned:
        places = [place * len(own_places) + step for place in places for step in own_places]
    states = names.each_state(names.crossing(source.event))
    shares = tuple(names.term(replace(source, event=states[place])) for place in places)
    return _statement(replace(margin, shares=shares), shares)


def _listed(margin: Margin, vector: s.Vector, names: Names) -> Statement:
    items = lists.by_state(vector, margin.variables, names)
    if any(item is None for item in items):
        occurs = names.rows.shares(margin.variables) > 0 if names.rows else [True] * len(items)
        cells = zip(lists.state_labels(margin.variables), items, occurs, strict=True)
        if missing := [label for label, item, found in cells if found and item is None]:
            hint = "Give every state its share, which may be 0. For some states only, write a line for each."
            raise lists.unnamed(vector, missing, hint)
    values = [names.expression(item) if item else ZERO for item in items]
    if any(map(varies, values)):
        raise InputError("The shares in a list cannot depend on Q.", vector.span)
    bounds = [
        Bound(value, item.span, "A probability", 1)
        for value, item in zip(values, items, strict=True)
        if item
        and not (isinstance(value, Constant) and 0 <= value.value.numerator <= value.value.denominator)
    ]
    slack, total = lists.slack_of(items), _total(values)
    bounds.append(Bound(total, vector.span, SUM, 1 + slack, 1 - slack))
    rounding = [share_rounding(item.value) if isinstance(item, s.Number) else 0.0 for item in items]
    return replace(_rescaled(margin, values, total, rounding), bounds=tuple(bounds))


def _total(values: Sequence[Expression]) -> Expression:
    fractions = [value.value for value in values if isinstance(value, Constant)]
    if len(fractions) < len(values):
        return apply("+", *values)
    scale = math.lcm(*{fraction.denominator for fraction in fractions})
    return Constant(Fraction(sum(x.numerator * (scale // x.denominator) for x in fractions), scale))


def _rescaled(
    margin: Margin, values: list[Expression], total: Expression, rounding: list[float]
) -> Statement:
    """The margin with these shares over their total. What that moves a share by adds to its rounding."""
    shares = values if total == ONE else [apply("/", value, total) for value in values]
    notes = []
    if isinstance(total, Constant) and total not in (ZERO, ONE):
        change = abs(float(1 / total.value - 1))
        sizes = (float(value.value) if isinstance(value, Constant) else 0 for value in values)
        rounding = [own + change * size for own, size in zip(rounding, sizes, strict=True)]
        notes = [lists.rescaling_note(str(margin), float(total.value))] if change > FLOAT_NOISE else []
    margin = replace(margin, shares=tuple(shares), rounding=tuple(rounding) if any(rounding) else ())
    return replace(_statement(margin, shares), notes=tuple(notes))


# Shares on separate lines

_Share = tuple[int, Constraint]  # with the position of its statement
_Family = tuple[tuple[str, ...], f.Event]  # some variables, and a condition


def with_complete_sets(statements: list[Statement], names: Names) -> list[Statement]:
    """The statements, with each set of separate shares that amounts to a rounded distribution made one Margin.

    A set that sums to exactly 1 is left as it is, unless it must be reconciled with another margin of a table.
    """
    candidates = [
        (position, constraint)
        for position, statement in enumerate(statements)
        for constraint in statement.scalars
        if constraint.rounding is not None and not statement.trust
    ]
    if len(candidates) < 2 or not any(constraint.rounding for _, constraint in candidates):
        return statements
    families: dict[_Family, dict[tuple[float, ...], _Share]] = {}
    for position, constraint in candidates:
        if cell := _cell(constraint.quantity):
            family = families.setdefault((tuple(cell), constraint.given), {})
            family.setdefault(tuple(cell.values()), (position, constraint))
    found = [
        each
        for key, cells in families.items()
        if len(cells) > 1 and (each := _complete(key, cells, statements, names))
    ]
    margins = sum(len(statement.margins) for statement in statements) + len(found)
    merged = [(shares, whole) for shares, whole in found if whole.notes or (names.rows and margins > 1)]
    taken = {id(constraint) for shares, _ in merged for _, constraint in shares}
    result = []
    for position, statement in enumerate(statements):
        result += [whole for shares, whole in merged if shares[0][0] == position]
        left = tuple(constraint for constraint in statement.scalars if id(constraint) not in taken)
        if len(left) == len(statement.scalars):
            result.append(statement)
        elif left or statement.margins or statement.nonlinear:
            result.append(replace(statement, scalars=left))
    return result


def _cell(term: Term | None) -> dict[str, float] | None:
    """Each variable's state index (or code), by name, if the term is the probability of one such combination."""
    if term is None or isinstance(term.feature, f.Numeric):
        return None
    cell: dict[str, float] = {}
    for part in f.conjuncts(term.feature):
        if isinstance(part, f.Is) and part.states.count(True) == 1 and part.variable not in cell:
            cell[part.variable] = part.states.index(True)
        elif isinstance(part, f.Compares) and part.relation == "=" and part.variable not in cell:
            cell[part.variable] = part.number
        else:
            return None
    return dict(sorted(cell.items())) if len(cell) > 1 else cell


def _complete(
    family: _Family, cells: dict[tuple[float, ...], _Share], statements: list[Statement], names: Names
) -> tuple[list[_Share], Statement] | None:
    """The shares and their Margin, if they cover every state that occurs and sum to 1 but for rounding."""
    shares = list(cells.values())
    total = _total([constraint.target for _, constraint in shares])
    slack = min(sum(constraint.rounding or 0 for _, constraint in shares), MOST_ROUNDING) + FLOAT_NOISE
    if slack < 2 * FLOAT_NOISE or not (isinstance(total, Constant) and abs(total.value - 1) <= slack):
        return None
    if not all(bound.settled for position, _ in shares for bound in statements[position].bounds):
        return None  # such as a negative share, which is an error of its own line
    variables = [names.rows.categories(name) if names.rows else names.variables[name] for name in family[0]]
    size = math.prod(len(variable.states) for variable in variables)
    if not 0 < size <= (100 if names.rows else 1) * len(shares):
        return None
    values: list[Expression] = [ZERO] * size
    rounding, unnamed = [0.0] * size, names.rows.shares(variables) > 0 if names.rows else [True] * size
    codes = [{n: i for i, n in enumerate(v.numbers or ())} if v.measured else None for v in variables]
    for cell, (_, constraint) in cells.items():
        flat = 0
        for variable, places, state in zip(variables, codes, cell, strict=True):
            if places is not None and state not in places:
                return None
            flat = flat * len(variable.states) + (int(state) if places is None else places[state])
        values[flat], rounding[flat], unnamed[flat] = constraint.target, constraint.rounding or 0.0, False
    if any(unnamed):
        return None
    lines = list(dict.fromkeys(statements[position].span for position, _ in shares))
    text = "; ".join(span.text for span in lines[:_LISTED]) + "; ..." * (len(lines) > _LISTED)
    span = lines[0] if len(lines) == 1 else s.reworded(lines[0], text)
    margin = Margin(tuple(variables), None, span, family[1], shares[0][1].condition)
    return shares, _rescaled(margin, values, total, rounding)
