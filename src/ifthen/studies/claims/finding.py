"""Finding parameters, or under `prior any` a distribution, that meet some conditions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ifthen.compiler.expressions import Trend
from ifthen.compiler.problem import Problem
from ifthen.errors import Error, InputError
from ifthen.language.parser import parse_each
from ifthen.studies.claims.checking import POINTS, PROOF_SECONDS, check
from ifthen.studies.claims.verdict import Finding

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ifthen.studies.tasks import Workers


def find(
    problem: Problem,
    conditions: Iterable[str] | str = (),
    parameters: Mapping[str, float] | None = None,
    *,
    points: int = POINTS,
    proof_seconds: float = PROOF_SECONDS,
    seed: int = 0,
    executor: "Executor | Workers | None" = None,
) -> Finding:
    """A setting at which the conditions, the model's `find` lines and its assumptions all hold.

    It is a counterexample to their denial, and is confirmed as one. The other arguments are those of `check`.
    """
    problem = problem.extended(parse_each("find", conditions))
    wanted = [*problem.searches, *problem.assumptions]
    if not wanted:
        raise InputError("There is nothing to find.", hint="Add a line such as `find P(A | B) > P(A)`.")
    for each in wanted:
        if isinstance(each.formula, Trend):
            raise InputError("A condition must be a comparison.", each.span, "A trend can only be claimed.")
    texts = tuple(each.span.text for each in wanted)
    denial = f"not ({' and '.join(f'({text})' for text in texts)})"
    try:
        (verdict,) = check(
            replace(problem, claims=(), assumptions=()),
            parameters,
            claims=denial,
            points=points,
            proof_seconds=proof_seconds,
            seed=seed,
            executor=executor,
        )
    except Error as error:
        error.message = error.message.replace(f"The claim {denial} has", "The conditions have")
        raise
    reason = verdict.reason.replace("counterexample", "example")
    unknown = Finding(texts, "unknown", reason, verdict.points, None, verdict.domain, verdict.notes)
    if verdict.status == "refuted":
        return replace(unknown, status="found", witness=verdict.witnesses[0])
    return replace(unknown, status="impossible") if verdict.status == "proved" else unknown
