"""What a reader should know about an answer. Every interface takes its notes from here."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ifthen.compiler.constraints import Statement
from ifthen.compiler.expressions import Expression, Extreme, reach
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import Settings
from ifthen.compiler.stage import Stage
from ifthen.engine.backends.base import Projection
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.compromise import Yielded
from ifthen.priors.network import Network
from ifthen.priors.rows import Rows
from ifthen.solvers.divergences import Divergence
from ifthen.status import Status
from ifthen.tolerances import ROUNDING

_DIGITS = re.compile(r"(?<= )[-+0-9.,e]+(?=[ .,:]|$)")
_NAMED = 4  # statements in one note


def of_reading(problem: Problem, parameters: Mapping[str, float] | None) -> list[str]:
    """What was done to the prior's file and to the model's text in reading them."""
    prior = problem.prior
    read = (
        prior.variables.notes
        if isinstance(prior, Rows)
        else prior.origin.notes
        if isinstance(prior, Network)
        else ()
    )
    stages = problem.stages(problem.settings.reading)
    counted = sum(any(s.trust and s.trust.cases is not None for s in stage.statements) for stage in stages)
    in_turn = (
        "In each stage the beliefs so far count for the prior's worth, without the cases of earlier stages. "
        "To pool the studies, learn them in one stage."
    )
    return [*read, *problem.notes_at(parameters), *[in_turn] * (counted > 1)]


def of_ranges(problem: Problem, settings: Settings, expressions: Sequence[Expression]) -> list[str]:
    """What the ranges among these expressions leave out."""
    trusted = any(stage.trusted for stage in problem.stages(settings.reading)[-1:])
    if not (trusted or settings.keep_structure):
        return []
    if not any(isinstance(atom, Extreme) for atom in reach(list(expressions), problem.derived)):
        return []
    notes = ["A statement that is partly trusted need not hold, so it does not narrow a range."] * trusted
    return notes + ["A range is over all beliefs, whatever their graph and tables."] * settings.keep_structure


def of_projection(projection: Projection, conditioned: bool) -> list[str]:
    backend = projection.backend
    statements, status = backend.learning.statements, projection.solution.status
    lost = [
        (statements[block.owner], block.condition)
        for block, where in projection.lost.items()
        if where[status == Status.SOLVED].any()
    ]
    notes = _of_stage(statements, lost, conditioned, backend.divergence)
    if projection.rival is not None:
        notes.append(
            "The partly trusted statements can settle in more than one way: a conditional gives way, or its "
            f"antecedent shrinks. This is the closest found. Another has the divergence {projection.rival:.4g}."
        )
    if isinstance(backend, OnCells) and backend.bounds and isinstance(backend.beliefs, Rows):
        masses = projection.solution.masses
        held = (masses > 0) & np.any(
            [np.abs(masses - bound) <= ROUNDING * bound for bound in backend.bounds], axis=0
        )
        rows = backend.cells.spread(held[:, 0]) & (backend.beliefs.probabilities > 0)
        if count := np.count_nonzero(rows):
            notes.append(
                f"The bounds hold back the weights of {count:,} of {len(rows):,} rows, within {backend.bounds_text}."
            )
    return notes


def stage_notes(
    stage: Stage, lost: Iterable[int], ruled_out: bool, divergence: Divergence
) -> tuple[str, ...]:
    """`lost` lists the stage's constraints whose condition ends up impossible; `ruled_out`, whether any world does."""
    pairs = [(stage.statements[stage.owners[index]], stage.constraints[index].condition) for index in lost]
    return tuple(_of_stage(stage.statements, pairs, ruled_out and not divergence.finite_at_zero, divergence))


def _of_stage(
    statements: Sequence[Statement],
    lost: Iterable[tuple[Statement, str]],
    conditioned: bool,
    divergence: Divergence,
) -> list[str]:
    notes = []
    for statement, condition in lost:
        if statement.trust:
            notes.append(f"Q({condition}) = 0, so `{statement.span.text}` has nothing to pull on.")
        else:
            notes.append(
                f"Q({condition}) = 0: the antecedent of `{statement.span.text}` is ruled out, as in modus tollens, "
                "so that conditional holds vacuously."
            )
    if conditioned:
        note = (
            f"{divergence.name} is infinite once a possible world is ruled out. So certainties were conditioned "
            "on first, and the divergence is minimised from there."
        )
        scalars = [scalar for statement in statements for scalar in statement.scalars]
        # With other statements beside it, the advice might not hold together with them.
        if len(statements) == len(scalars) == 1 and not notes and (condition := scalars[0].condition):
            note += f" For Adams conditioning instead, also learn Q({condition}) = P({condition})."
        notes.append(note)
    return notes


def of_yielding(yielded: Yielded, rounding: bool) -> str:
    texts = [_short(yielded.learning.statements[owner].span.text) for owner in yielded.owners]
    named = ", ".join(texts[:_NAMED]) + (f" and {len(texts) - _NAMED} more" if len(texts) > _NAMED else "")
    most = max(float(np.abs(own).max()) for own in yielded.misses.values())
    if rounding:
        return (
            f"These disagree by {yielded.gap:.2g}, which their rounding explains, so they were reconciled: {named}. "
            f"No value moved by more than {most:.2g}."
        )
    return (
        f"These clashed and gave way, by {most:.4g} at most: {named}. All other statements hold as they are."
    )


def _short(text: str, width: int = 60) -> str:
    return f"`{text}`" if len(text) <= width else f"`{text[: width - 3]}...`"


def gather(told: dict[str, None], notes: Iterable[str]) -> None:
    """Add one point's notes to those of many. Of notes that differ only in their numbers, the first is kept."""
    for note in notes:
        if note not in told and _DIGITS.sub("", note) not in {_DIGITS.sub("", known) for known in told}:
            told[note] = None
