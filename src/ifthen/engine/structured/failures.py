"""Why a stage that is not convex has no answer, and what would give it one. All advice is tried first."""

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
from ifthen.engine.conflicts import irreducible
from ifthen.engine.structured import methods
from ifthen.engine.structured.families import Retabled
from ifthen.engine.structured.reach import Reach
from ifthen.engine.structured.request import NothingFound, Request, Unattained
from ifthen.engine.structured.translation import Translation
from ifthen.errors import Conflict, Error, Unsolved
from ifthen.priors.network import Network
from ifthen.solvers.divergences import KL
from ifthen.worlds.beliefs import Beliefs
from ifthen.worlds.features import ALWAYS, Event, Feature

Fit = tuple[str, float, float]  # a quantity, and the least and the most that it can be

_NARROWED = 8  # statements, among which failed searches are repeated to name the few that are to blame
_DIGITS = 6  # of the ends of a range, which are rounded inwards
_INSIDE = 1e-3  # the share of a range by which a trial stays inside it, as its ends may be limits
_NAMED_TABLES = 4


def explained(request: Request, failure: NothingFound | Unattained | Conflict) -> Error:
    """A conflict if one is proved. A search that merely found nothing proves nothing."""
    if isinstance(failure, Unattained):
        return _unattained(request, failure)
    if isinstance(failure, Conflict):
        return _readvised(request, failure)
    try:
        lost = _lost_condition(request)
    except Conflict as conflict:
        return _readvised(request, conflict)
    proved, suspects = failure.proved or bool(lost), list(range(len(request.stage.statements)))

    def fails(chosen: Sequence[int]) -> bool:
        trial = request.trial_of(chosen)
        if lost:
            return _lost_condition(trial) == lost
        try:
            methods.solve(trial)
        except NothingFound as again:
            return again.proved or not proved
        except (Unattained, Error):
            pass
        return False

    if proved or len(suspects) <= _NARROWED or request.free_tables is not None:
        suspects = irreducible(suspects, fails)
    spans = [request.stage.statements[index].span for index in suspects]
    these = "these statements together" if len(spans) > 1 else "this statement"
    hints, fit = _advice(request, suspects)
    if lost:
        cause = "they rule" if len(spans) > 1 else f"{request.source} rules"
        message = f"No beliefs satisfy {these}, since {cause} out {lost}, on which a term is conditioned:"
        return Conflict(message, spans, "\n".join(hints))
    if request.keep_structure:
        these += (
            " and keep the prior's graph" if request.free_tables is None else " and keep the fixed tables"
        )
    if request.clearance:
        hints.insert(0, "With <= and >= in place of < and >, there is an answer.")
    if proved:
        return Conflict(f"No beliefs satisfy {these}:", spans, "\n".join(hints), fit)
    lines = "".join(f"\n    {span.text}    ({span.file}, line {span.line})" for span in spans)
    return Unsolved(
        f"A seeded search found no closest beliefs that satisfy {these}:{lines}",
        hint="\n".join(["That is no proof of a conflict, since the problem is not convex.", *hints]),
    )


def _answer(request: Request) -> Beliefs | None:
    try:
        return methods.solve(request).beliefs if request.stage.statements else request.beliefs
    except (NothingFound, Unattained, Error):
        return None


def _expectations(beliefs: Beliefs, features: Sequence[Feature]) -> list[float]:
    worlds = beliefs.worlds(features)
    masses = beliefs.masses(worlds)
    return [float((masses * feature.on(worlds.columns)).sum()) for feature in features]


def _lost_condition(request: Request) -> str:
    """A condition within a statement that is not linear, which the linear ones or the starting beliefs rule out."""
    posterior = request.relaxed.beliefs
    terms = (term for piece in request.pieces for term in piece.terms if term.given != ALWAYS)
    return next((term.condition for term in terms if not _expectations(posterior, [term.given])[0]), "")


def _bound(event: Event, top: Feature, value: float, equality: bool) -> Constraint:
    """E[top] / Q(event) is the value, or at least that."""
    return Constraint(((top, ONE), (event, Constant(-Fraction(value)))), equality, event)


def _unattained(request: Request, failure: Unattained) -> Conflict:
    statements, repairs = request.stage.statements, []
    span = statements[failure.owner].span
    for least in (0.01, 1e-4):
        bound = Statement(span, (), constraints=(_bound(ALWAYS, failure.event, least, False),))
        if _answer(replace(request, numbers=request.values_of([*statements, bound]))):
            repairs.append(f"add a bound such as Q({failure.condition}) >= {least:g}")
            break
    if _answer(replace(request, divergence=KL)):
        repairs.append("choose another divergence, such as kl")
    hint = ", or ".join(repairs) or "drop or weaken a line"
    return Conflict(
        f"Under {request.divergence.name} the closest beliefs rule out {failure.condition}, so this has no "
        "value there:",
        [span],
        f"{hint[0].upper()}{hint[1:]}.",
    )


def _readvised(request: Request, conflict: Conflict) -> Conflict:
    """A conflict among the linear statements, whose own advice knows nothing of the graph and the others."""
    if len(conflict.spans) > 1 or conflict.fit:
        suspects = [
            i for i, statement in enumerate(request.stage.statements) if statement.span in conflict.spans
        ]
        hints, conflict.fit = _advice(request, suspects, conflict.fit)
        conflict.hint = "\n".join(hints)
    conflict.others = tuple(_readvised(request, other) for other in conflict.others)
    return conflict


def _advice(
    request: Request, suspects: list[int], convex_fit: Fit | None = None
) -> tuple[list[str], Fit | None]:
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
        top, bottom = _expectations(between, term.features)
        return np.array([top]) / bottom

    try:
        numbers = Stage(statements[first_later:]).numbers(request.numbers.scope.measuring(measure))
    except Error:
        return False
    return _answer(replace(request, beliefs=between, numbers=numbers)) is not None


def _ranges(
    request: Request, suspects: list[int], convex_fit: Fit | None
) -> Iterator[tuple[str, Fit | None]]:
    """Sentences on the values that a suspect's quantity can take, each with its range if that fits all others."""
    stage = request.stage
    for rivals in (range(len(stage.statements)), suspects)[: 1 + (len(suspects) < len(stage.statements))]:
        for suspect in reversed(suspects[-_NARROWED:]):
            others = request.trial_of(index for index in rivals if index != suspect)
            own = [
                i for i in np.flatnonzero(stage.owners == suspect).tolist() if stage.constraints[i].quantity
            ]
            start = _answer(others) if own else None
            for index in own if start else ():
                term, relation = stage.constraints[index].quantity, stage.constraints[index].relation
                assert term and start
                found, target = _range(others, start, term, convex_fit), request.numbers.target(index)
                if not found:
                    continue
                low, high, words = found
                if (target > high and relation != "<=") or (target < low and relation != ">="):
                    fits_all = len(rivals) == len(stage.statements)
                    given = "the other statements" if fits_all else "the others listed here"
                    words = [f"given {given}"] * bool(others.stage.statements) + words
                    values = f"only be {low:g}" if low == high else f"lie between {low:g} and {high:g}"
                    sentence = f"{', and '.join(words) or f'given {request.source}'}, {term} can {values}."
                    yield sentence[0].upper() + sentence[1:], (str(term), low, high) if fits_all else None


def _range(
    others: Request, start: Beliefs, term: Term, convex_fit: Fit | None
) -> tuple[float, float, list[str]] | None:
    """Values that the term can take while the `others` hold, as they do in `start`; and words on their scope."""
    words, ends = [], convex_fit[1:] if convex_fit and convex_fit[0] == str(term) else None
    if others.keep_structure:
        assert isinstance(start, Network)
        family = Retabled(Translation.of(others, [term]))
        ends, names = Reach(family, term, start).ends(), family.names
        if others.free_tables is not None and not names:
            words.append("with no free table that bears on it")
        elif others.free_tables is not None and len(names) <= _NAMED_TABLES:
            words.append(f"with only the table{'s' * (len(names) > 1)} of {', '.join(names)} to change")
        elif others.free_tables is not None:
            words.append(f"with the {len(names)} free tables that bear on it")
        if len(names) > 1:
            words.append("as far as a search finds")
    if ends is None:
        return None
    low, high = ends
    if (
        others.pieces or others.numbers.likelihoods or not others.keep_structure
    ):  # the ends know nothing of these
        statements = others.stage.statements
        for value in (low + _INSIDE * (high - low), high - _INSIDE * (high - low)) if statements else ():
            pin = Statement(term.span, (), constraints=(_bound(term.given, term.features[0], value, True),))
            if not _answer(others.trial([*statements, pin])):
                return None
    inner = _rounded(low, ROUND_CEILING, high - low), _rounded(high, ROUND_FLOOR, high - low)
    return (*inner, words) if inner[0] <= inner[1] else (low, low, words)


def _rounded(end: float, direction: str, width: float) -> float:
    """The end in a few digits. One that misses a short number only by a linear program's error is that number."""
    clean = 0.0 if math.isclose(end, 0, abs_tol=1e-9 * width) else float(f"{end:.8g}")
    return float(Context(prec=_DIGITS, rounding=direction).create_decimal(repr(clean)))
