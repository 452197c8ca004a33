"""What to do about a conflict. A repair is tried before it is advised, and a compromise is worked out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ifthen import progress
from ifthen.compiler.expressions import Atom, Inference
from ifthen.compiler.problem import Problem
from ifthen.compiler.stage import Stage
from ifthen.compiler.statements import MINOR_PREMISE
from ifthen.engine.backends.base import Projection
from ifthen.engine.compromise import compromised
from ifthen.engine.conflicts import Repair
from ifthen.engine.outcomes import quantity_text
from ifthen.engine.revision import Later
from ifthen.errors import Conflict, Error, Span
from ifthen.language.parser import parse_statement
from ifthen.language.syntax import Assertion, Comparison, Likelihood, Logic, Qualified

_SHOWN_LEVELS = 3  # of each distribution that would give way
_SHOWN_LINES = 12
_QUOTED = 70  # characters of a statement in a line of advice

Works = Callable[[Problem, Atom | None], bool]


def advise(
    conflict: Conflict, repairs: Sequence[Repair], problem: Problem, stage: Stage, works: Works
) -> None:
    """Add to the hint each kind of repair after which the whole model can be solved."""
    lines: dict[str, str] = {}
    with progress.task("Trying repairs"):
        for repair in repairs:
            span = stage.statements[repair.owner].span
            if repair.kind not in lines and (edited := _edited(problem, repair, span)) and works(*edited):
                line = "then minor premise" if edited[1] else f"then learn {span.text}"
                edit = f"write `{line}`" if len(line) <= _QUOTED else f"begin line {span.line} with `then`"
                lines[repair.kind] = repair.advice.replace("{edit}", edit)
    if not lines and len(conflict.spans) > 1:
        lines[""] = "Drop or weaken one of these lines."
    conflict.hint = "\n".join(filter(None, [conflict.hint, *lines.values()]))


def _edited(problem: Problem, repair: Repair, span: Span) -> tuple[Problem, Atom | None] | None:
    if span.file.startswith(MINOR_PREMISE):
        if repair.kind != "in turn" or not problem.minor_premise:
            return None
        edited = replace(problem, minor_premise=replace(problem.minor_premise, new_stage=True), _stages={})
        return edited, Inference(span.file.removeprefix(MINOR_PREMISE), span)
    for position, nodes in enumerate(problem.learned):
        for index, node in enumerate(nodes):
            own = node.span
            if (
                isinstance(node, Assertion | Comparison | Likelihood | Logic | Qualified)
                and own.source is span.source
                and own.line == span.line
                and own.column <= span.column < own.end
            ):
                before, after = nodes[:index], nodes[index + 1 :]
                if repair.kind == "in turn":
                    stages = [before, (node, *after)]
                else:
                    new = parse_statement(repair.line).statement
                    stages = [(*before, *[node] * (repair.kind == "add"), new, *after)]
                learned = (
                    *problem.learned[:position],
                    *filter(None, stages),
                    *problem.learned[position + 1 :],
                )
                return replace(problem, learned=learned, _stages={}), None
    return None


def compromise_offered(failed: Projection) -> Sequence[str]:
    """What a compromise would give, if there is one. It is worked out only when it is read."""
    return Later(partial(_compromise, failed))


def _compromise(failed: Projection) -> tuple[str, ...]:
    backend, scope = failed.backend, failed.backend.learning.values.scope
    try:
        yielded = compromised(backend, failed)
        if not (yielded and yielded.solved(backend).solution.solved):
            return ()
    except Error:
        return ()
    lines = []
    for block, misses in yielded.misses.items():
        for row in np.sort(np.argsort(-np.abs(misses))[:_SHOWN_LEVELS]).tolist():
            target, miss = block.origin(scope) + float(block.target.value[row, 0]), float(misses[row])
            digits = int(np.clip(3 + np.log10(abs(target / miss) + 1), 6, 15)) if miss else 6
            text = quantity_text(backend.learning, block, row)
            lines.append(f"{text} = {target + miss:.{digits}g} instead of {target:.{digits}g}")
    if len(lines) > _SHOWN_LINES:
        lines[_SHOWN_LINES:] = [f"and {len(lines) - _SHOWN_LINES} more"]
    if lines and all(block.is_probability for block in yielded.misses):
        lines.append(f"The gap is {yielded.gap:.3g}: so much probability has to move in all.")
    return tuple(lines)
