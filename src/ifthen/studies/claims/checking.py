"""The claims that `check` is to decide, and the arguments that it takes."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import TYPE_CHECKING

from ifthen import limits, progress
from ifthen.compiler.problem import Problem
from ifthen.errors import Error, InputError
from ifthen.language.parser import parse_each
from ifthen.studies.claims.verdict import Verdict
from ifthen.studies.closed_forms.domain import domain_of, notes_of
from ifthen.studies.closed_forms.exactness import fixing, free_ranges

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ifthen.studies.tasks import Workers

POINTS = 10**6
PROOF_SECONDS = 10.0
_MOST_POINTS = 10**10
_MOST_PARAMETERS = 200


def check(
    problem: Problem,
    parameters: Mapping[str, float] | None = None,
    *,
    claims: Iterable[str] | str = (),
    assume: Iterable[str] | str = (),
    points: int = POINTS,
    proof_seconds: float = PROOF_SECONDS,
    seed: int = 0,
    executor: "Executor | Workers | None" = None,
) -> list[Verdict]:
    """A verdict on each of the model's claims, over the parameters' ranges and under its assumptions.

    `parameters` fixes some of them, and `claims` and `assume` add to the model's own lines.
    Each claim is searched at about `points` points, unless it is settled sooner,
    and its proof may take `proof_seconds`; with 0, none is tried. A claim that cannot be judged gets the
    status "unjudged", but if none can be, the first one's error is raised.
    """
    from ifthen.studies.claims.deciding import Allowance, decide
    from ifthen.studies.tasks import as_workers

    for name, value, least in [("number of points", points, 1), ("seed", seed, 0)]:
        if not isinstance(value, Integral) or int(value) < least:
            raise InputError(f"The {name} must be a whole number, {least} or more, but is {value!r}.")
    if not (isinstance(proof_seconds, Real) and 0 <= float(proof_seconds) < math.inf):
        raise InputError(f"The time for a proof must be 0 or more seconds, but is {proof_seconds!r}.")
    limits.require(points, _MOST_POINTS, "points for a claim")
    problem = fixing(problem.extended(parse_each("claim", claims) + parse_each("assume", assume)), parameters)
    limits.require(len(free_ranges(problem)), _MOST_PARAMETERS, "free parameters", "Fix some, as with --set.")
    if not problem.claims:
        raise InputError("The model makes no claims.", hint="Add a line such as `claim Q(A) < P(A)`.")
    effort = Allowance(int(points), float(proof_seconds), int(seed), as_workers(executor))
    verdicts, errors = [], []
    for claim in progress.track(problem.claims, "Checking claims"):
        try:
            verdicts.append(decide(problem, claim, effort))
        except Error as error:
            errors.append(error)
            reason = " ".join(filter(None, [error.message, *getattr(error, "statements", ()), error.hint]))
            verdicts.append(Verdict(claim.span.text, claim.span.line, "unjudged", reason))
    if len(errors) == len(verdicts):
        raise errors[0]
    return [
        replace(each, domain=domain_of(problem), notes=notes_of(problem, each.notes)) for each in verdicts
    ]
