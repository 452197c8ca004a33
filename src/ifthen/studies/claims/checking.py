"""`Model.check`: its arguments, and the claims that it is to decide."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING

from ifthen import limits
from ifthen.compiler.expressions import Trend
from ifthen.compiler.settings import DivergenceLike
from ifthen.errors import InputError
from ifthen.language.parser import parse_each
from ifthen.studies.claims.verdict import Verdict

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ifthen.model import Model
    from ifthen.studies.tasks import Workers

POINTS = 10**6
PROOF_SECONDS = 10.0
_MOST_POINTS = 10**10
_MOST_PARAMETERS = 200


def check(
    model: "Model",
    parameters: Mapping[str, float] | None = None,
    *,
    claims: Iterable[str] | str = (),
    assume: Iterable[str] | str = (),
    divergence: DivergenceLike | None = None,
    reading: str | None = None,
    keep_structure: bool | None = None,
    points: int = POINTS,
    proof_seconds: float = PROOF_SECONDS,
    seed: int = 0,
    executor: "Executor | Workers | None" = None,
) -> list[Verdict]:
    """A verdict on each of the model's claims, over the parameters' ranges and under its assumptions.

    `parameters` fixes some of them, and `claims` and `assume` add to the model's own lines.
    Each claim is searched at about `points` points, unless it is settled sooner,
    and its proof may take `proof_seconds`; with 0, none is tried.
    """
    from ifthen.studies.claims.deciding import Effort, decide
    from ifthen.studies.claims.inquiry import Inquiry
    from ifthen.studies.closed_forms.exactness import fixing, free_ranges
    from ifthen.studies.tasks import as_workers

    for name, value, least in [("number of points", points, 1), ("seed", seed, 0)]:
        if not isinstance(value, Integral) or int(value) < least:
            raise InputError(f"The {name} must be a whole number, {least} or more, but is {value!r}.")
    if not (isinstance(proof_seconds, Real) and 0 <= float(proof_seconds) < math.inf):
        raise InputError(f"The time for a proof must be 0 or more seconds, but is {proof_seconds!r}.")
    limits.require(points, _MOST_POINTS, "points for a claim")
    problem = fixing(
        model.problem.extended(parse_each("claim", claims) + parse_each("assume", assume)), parameters
    )
    limits.require(len(free_ranges(problem)), _MOST_PARAMETERS, "free parameters", "Fix some of them.")
    settings = problem.configured(divergence, reading, keep_structure)
    if not problem.claims:
        raise InputError("The model makes no claims.", hint="Add a line such as `claim Q(A) < P(A)`.")
    for claim in problem.claims:
        if isinstance(trend := claim.formula, Trend) and not problem.parameters[trend.parameter].range:
            hint = "Give it a range, as in `let s = 1 in [0, 2]`, and do not set it."
            raise InputError(f"{trend.parameter} is fixed, so nothing changes with it.", claim.span, hint)
    effort = Effort(int(points), float(proof_seconds), int(seed), as_workers(executor))
    return [decide(Inquiry(problem, settings, claim), effort) for claim in problem.claims]
