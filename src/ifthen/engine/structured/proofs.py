"""Proofs that statements cannot hold, for cases in which a search could only fail to find an answer."""

import math
from dataclasses import replace

import numpy as np

from ifthen.compiler.expressions import Apply, Expression, Term
from ifthen.engine.structured.families import Retabled
from ifthen.engine.structured.graphs import averaged, full_grid
from ifthen.engine.structured.request import Request
from ifthen.engine.structured.sides import split
from ifthen.engine.structured.translation import variables_of
from ifthen.errors import LimitError
from ifthen.inference.elimination import ancestors
from ifthen.tolerances import TOLERANCE
from ifthen.worlds.features import Numeric, negation


def is_out_of_reach(family: Retabled) -> bool:
    """Whether some linear constraint is proved to fail whatever the free tables are.

    Below the last free tables nothing changes. So a constraint fails if it does given each combination of the
    states of the variables on the border of that part.
    """
    network, translation, constraints = family.network, family.translation, family.translation.constraints
    mixtures, parents = list(translation.mixtures), network.parents
    for index, (left, right) in enumerate(zip(constraints.left, constraints.right, strict=True)):
        spoken = variables_of(mixtures[left])
        above = ancestors(parents, spoken)
        moving = ancestors(parents, [name for name in family.names if name in above])
        if index in translation.dispensable or constraints.softness[index] or spoken.issubset(moving):
            continue
        border = {name for below in above if below not in moving for name in parents[below]} | spoken
        try:
            grid = full_grid(network, sorted(border.intersection(moving)))
            gain, loss = averaged(network, [mixtures[left], mixtures[right]], grid)
            given = ((translation.request.stage.constraints[index].given, 1.0),)
            live = (
                averaged(network, [given], grid)[0] * (network.masses(grid).ravel() if grid.shape else 1) > 0
            )
        except LimitError:
            continue
        short, over = (gain < loss * (1 - TOLERANCE))[live], (loss < gain * (1 - TOLERANCE))[live]
        if short.all() or (over.all() and not constraints.inequality[index]):
            return True
    return False


def terms_clash(request: Request) -> bool:
    """Whether the statements fail even if each probability and mean is a number of its own.

    Comparisons such as Q(C | A) >= Q(C | B) + 0.2 are linear in those numbers, so a linear program decides.
    """
    stage = request.stage
    pieces = [
        p for p in request.pieces if _degree(p.expression) == 1 and p.owner not in request.soft_statements
    ]
    if not pieces:
        return False
    from scipy.optimize import linprog

    terms = list(dict.fromkeys(term for piece in pieces for term in piece.terms))
    terms += [opposite for term in terms if (opposite := _opposite(term)) and opposite not in terms]
    # A row has a coefficient for each term, one for the room that strict comparisons have, and a constant.
    units, rows = np.eye(len(terms) + 2), []
    room, one = units[-2:]
    for piece in pieces:
        sides = piece.evaluator(request.numbers, lambda term: lambda _: split(units[terms.index(term)] + 0j))
        values = np.subtract(*sides(np.empty(0))).real
        row = np.append(values[:-2] - values[-1], [0, values[-1]])
        rows += [row, -row] if piece.equality else [row - room * stage.statements[piece.owner].strict]
    for index, constraint in enumerate(stage.constraints):
        if constraint.quantity in terms and not request.penalties[0][index]:
            row = units[terms.index(constraint.quantity)] - request.numbers.target(index) * one
            signs = {"=": (1, -1), ">=": (1,), "<=": (-1,)}[constraint.relation]
            rows += [sign * row - room * constraint.strict for sign in signs]
    for unit, term in zip(units, terms, strict=False):
        if opposite := _opposite(term):
            rows += [unit, total := unit + units[terms.index(opposite)] - one, -total]
    matrix = np.array(rows)
    found = linprog(-room[:-1], -matrix[:, :-1], matrix[:, -1], bounds=[(None, None)] * len(terms) + [(0, 1)])
    return bool(found.status == 2 or (found.status == 0 and found.x[-1] <= 0))


def _opposite(term: Term) -> Term | None:
    """The probability that is 1 minus this one."""
    return None if isinstance(term.feature, Numeric) else replace(term, feature=negation(term.feature))


def _degree(expression: Expression) -> float:
    """As a polynomial in the Q terms."""
    if not isinstance(expression, Apply):
        return float(isinstance(expression, Term) and expression.side == "Q")
    degrees = [_degree(argument) for argument in expression.arguments]
    if expression.function in ("+", "neg") or not any(degrees):
        return max(degrees)
    return (
        sum(degrees)
        if expression.function == "*" or (expression.function == "/" and not degrees[1])
        else math.inf
    )
