"""Why a stage that is not convex has no answer."""

from collections.abc import Sequence

from ifthen.engine.conflicts import irreducible
from ifthen.engine.structured import advice, methods
from ifthen.engine.structured.proofs import terms_clash
from ifthen.engine.structured.request import NothingFound, Request, Unattained
from ifthen.errors import Conflict, Error, Unsolved
from ifthen.worlds.features import ALWAYS

_LISTED = 10  # statements that the error of a failed search quotes
_NARROWED = 8  # statements, among which failed searches are repeated to name the few that are to blame


def explained(request: Request, failure: NothingFound | Unattained | Conflict) -> Error:
    """A conflict if one is proved. A search that merely found nothing proves nothing."""
    if isinstance(failure, Unattained):
        return Conflict(
            f"Under {request.divergence.name} the closest beliefs rule out {failure.condition}, so this has no "
            "value there:",
            [request.stage.statements[failure.owner].span],
            advice.for_unattained(request, failure),
        )
    if isinstance(failure, Conflict):
        return _readvised(request, failure)
    try:
        lost = _lost_condition(request)
    except Conflict as conflict:
        return _readvised(request, conflict)
    by_terms = not lost and terms_clash(request)
    proved, suspects = failure.proved or bool(lost) or by_terms, list(range(len(request.stage.statements)))

    def fails(chosen: Sequence[int]) -> bool:
        trial = request.trial_of(chosen)
        if lost:
            return _lost_condition(trial) == lost
        if by_terms:
            return terms_clash(trial)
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
    hints, fit = advice.for_clash(request, suspects)
    if lost:
        cause = "they rule" if len(spans) > 1 else f"{request.source} rules"
        message = f"No beliefs satisfy {these}, since {cause} out {lost}, on which a term is conditioned:"
        return Conflict(message, spans, "\n".join(hints))
    if request.keep_structure and not by_terms:
        these += (
            " and keep the prior's graph" if request.free_tables is None else " and keep the fixed tables"
        )
    if request.clearance:
        hints.insert(0, "With <= and >= in place of < and >, there is an answer.")
    if proved:
        return Conflict(f"No beliefs satisfy {these}:", spans, "\n".join(hints), fit)
    lines = "".join(f"\n    {span.text}    ({span.file}, line {span.line})" for span in spans[:_LISTED])
    lines += f"\n    and {len(spans) - _LISTED} more" * (len(spans) > _LISTED)
    return Unsolved(
        f"A seeded search found no closest beliefs that satisfy {these}:{lines}",
        hint="\n".join(["That is no proof of a conflict, since the problem is not convex.", *hints]),
    )


def _lost_condition(request: Request) -> str:
    """A condition within a statement that is not linear, which the linear ones or the starting beliefs rule out."""
    posterior = request.relaxed.beliefs
    terms = (term for piece in request.pieces for term in piece.terms if term.given != ALWAYS)
    return next((term.condition for term in terms if not advice.expectations(posterior, [term.given])[0]), "")


def _readvised(request: Request, conflict: Conflict) -> Conflict:
    """A conflict among the linear statements, whose own advice knows nothing of the graph and the others."""
    if len(conflict.spans) > 1 or conflict.fit:
        suspects = [
            i for i, statement in enumerate(request.stage.statements) if statement.span in conflict.spans
        ]
        hints, conflict.fit = advice.for_clash(request, suspects, conflict.fit)
        conflict.hint = "\n".join(hints)
    conflict.others = tuple(_readvised(request, other) for other in conflict.others)
    return conflict
