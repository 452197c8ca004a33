"""What would give an answer to a stage that has none. All of it is tried before it is given."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Constraint, Statement
from ifthen.compiler.expressions import ONE, Constant, Term
from ifthen.compiler.stage import Stage
from ifthen.compiler.statements import MINOR_PREMISE
from ifthen.engine.structured import methods
from ifthen.engine.structured.families import Retabled
from ifthen.engine.structured.reach import TableReach
from ifthen.engine.structured.request import NothingFound, Request, Unattained
from ifthen.engine.structured.translation import Translation
from ifthen.errors import Error
from ifthen.priors.network import Network
from ifthen.solvers.divergences import KL
from ifthen.worlds.beliefs import Beliefs
from ifthen.worlds.features import ALWAYS, Event, Feature

Attainable = tuple[str, float, float]  # a quantity, and the least and the most that it can be

_DIGITS = 6  # of the ends of a range, which are rounded inwards
_INSIDE = 1e-3  # the share of a range by which a trial stays inside it, as its ends may be limits
_NAMED_TABLES = 4
_MOST_SUSPECTS = 8  # for which a range is looked for


def for_clash(
    request: Request, suspects: list[int], convex_fit: Attainable | None = None
) -> tuple[list[str], Attainable | None]:
    """Lines of advice, and the range among them that fits all the other statements."""
    statements = request.stage.statements
    sentence, fit = next(_ranges(request, suspects, convex_fit), ("", None))
    hints = [sentence] * bool(sentence)
    if len(suspects) > 1 and _hold_in_turn(request, suspects[-1]):
        last = statements[suspects[-1]].span
        line = "minor premise" if last.file.startswith(MINOR_PREMISE) else f"learn {last.text}"
        hints.append(f"To learn them in turn, write `then {line}`.")
    whole = request.trial(statements)
    if request.free_tables is not None and _answer(replace(whole, free_tables=None)):
        hints.append("With `keep structure` alone, which leaves every table free, there is an answer.")
    elif request.keep_structure and _answer(replace(whole, keep_structure=False, free_tables=None)):
        setting = "`keep structure`" if request.free_tables is None else "a graph and tables to keep"
        hints.append(f"Without {setting}, the update adds the dependence that is needed.")
    return hints or ["Drop or weaken a line."], fit


def _hold_in_turn(request: Request, first_later: int) -> bool:
    """Whether there is an answer if a second stage begins at this statement."""
    statements = request.stage.statements
    between = _answer(replace(request, numbers=request.values_of(statements[:first_later])))
    if between is None:
        return False

    def measure(term: object) -> Array:
        assert isinstance(term, Term)
        top, bottom = expectations(between, term.features)
        return np.asarray(np.array([top]) / bottom)

    try:
        numbers = Stage(statements[first_later:]).numbers(request.numbers.scope.measuring(measure))
    except Error:
        return False
    return _answer(replace(request, beliefs=between, numbers=numbers)) is not None


def _ranges(
    request: Request, suspects: list[int], convex_fit: Attainable | None
) -> Iterator[tuple[str, Attainable | None]]:
    """Sentences on the values that a suspect's quantity can take, each with its range if that fits all others."""
    stage = request.stage
    everything = list(range(len(stage.statements)))
    for rivals in [everything] + [suspects] * (suspects != everything):
        for suspect in reversed(suspects[-_MOST_SUSPECTS:]):
            others = request.trial_of(index for index in rivals if index != suspect)
            own = [
                index
                for index in np.flatnonzero(stage.owners == suspect).tolist()
                if stage.constraints[index].quantity
            ]
            start = _answer(others) if own else None
            for index in own if start else ():
                term, relation = stage.constraints[index].quantity, stage.constraints[index].relation
                assert term and start
                if not (ends := _range(others, start, term, convex_fit)):
                    continue
                (low, high), target = ends, request.numbers.target(index)
                if (target > high and relation != "<=") or (target < low and relation != ">="):
                    fit = (str(term), low, high) if rivals is everything else None
                    widest = bool(
                        convex_fit
                        and convex_fit[0] == str(term)
                        and np.allclose(convex_fit[1:], ends, 1e-5, 0)
                    )
                    yield _sentence(others, term, ends, fit is not None, widest), fit


def _sentence(others: Request, term: Term, ends: tuple[float, float], fits_all: bool, widest: bool) -> str:
    """`widest` says that even beliefs without a graph go no further."""
    (low, high), scope, searched = ends, [], False
    if others.keep_structure:
        bearing = Retabled(Translation.of(others.trial([]), [term])).names
        searched = bool(bearing) and len(Retabled(Translation.of(others, [term])).names) > 1
        if others.free_tables is not None and not bearing:
            return f"No table that may change bears on {term}, which stays {low:.10g}."
        if others.free_tables is not None:
            named = ", ".join(bearing) if len(bearing) <= _NAMED_TABLES else f"{len(bearing)} variables"
            scope.append(f"the free table{'s' * (len(bearing) > 1)} of {named}")
    if others.stage.statements:
        scope.append("the other statements" if fits_all else "the other statements listed here")
    values = f"only be {low:.10g}" if low == high else f"lie between {low:g} and {high:g}"
    caveat = ", as far as a search finds" * (searched and not widest)
    return f"Given {' and '.join(scope) or others.source}, {term} can {values}{caveat}."


def _range(
    others: Request, start: Beliefs, term: Term, convex_fit: Attainable | None
) -> tuple[float, float] | None:
    """Values that the term can take while the `others` hold, as they do in `start`."""
    ends = convex_fit[1:] if convex_fit and convex_fit[0] == str(term) else None
    if others.keep_structure:
        assert isinstance(start, Network)
        ends = TableReach(Retabled(Translation.of(others, [term])), term, start).ends()
    if ends is None:
        return None
    (low, high), statements = ends, others.stage.statements
    counted = others.keep_structure and not (others.pieces or others.numbers.likelihoods)
    if statements and not counted:  # the ends know nothing of some statements, so they are tried
        for value in (low + _INSIDE * (high - low), high - _INSIDE * (high - low)):
            pin = Statement(term.span, (), scalars=(_bound(term.given, term.features[0], value, True),))
            if not _answer(others.trial([*statements, pin])):
                return None
    inner = _rounded(low, ROUND_CEILING, high - low), _rounded(high, ROUND_FLOOR, high - low)
    return inner if inner[0] <= inner[1] else (low, low)


def _rounded(end: float, direction: str, width: float) -> float:
    """The end in a few digits. One that misses a short number only by a linear program's error is that number."""
    clean = 0.0 if math.isclose(end, 0, abs_tol=1e-9 * width) else float(f"{end:.8g}")
    return float(Context(prec=_DIGITS, rounding=direction).create_decimal(repr(clean)))


def for_unattained(request: Request, failure: Unattained) -> str:
    statements, repairs = request.stage.statements, []
    span = statements[failure.owner].span
    for least in (0.01, 1e-4):
        bound = Statement(span, (), scalars=(_bound(ALWAYS, failure.event, least, False),))
        if _answer(replace(request, numbers=request.values_of([*statements, bound]))):
            repairs.append(f"add a bound such as Q({failure.condition}) >= {least:g}")
            break
    if _answer(replace(request, divergence=KL)):
        repairs.append("choose another divergence, such as kl")
    hint = ", or ".join(repairs) or "drop or weaken a line"
    return f"{hint[0].upper()}{hint[1:]}."


def _answer(request: Request) -> Beliefs | None:
    try:
        return methods.solve(request).beliefs if request.stage.statements else request.beliefs
    except (NothingFound, Unattained, Error):
        return None


def expectations(beliefs: Beliefs, features: Sequence[Feature]) -> list[float]:
    worlds = beliefs.worlds(features)
    masses = beliefs.masses(worlds)
    return [float((masses * feature.on(worlds.columns)).sum()) for feature in features]


def _bound(event: Event, top: Feature, value: float, equality: bool) -> Constraint:
    """E[top] / Q(event) is the value, or at least that."""
    return Constraint(((top, ONE), (event, Constant(-Fraction(value)))), equality, event)
