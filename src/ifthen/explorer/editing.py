"""Changes to a model's text that the page's controls make. Only what differs is replaced, so comments stay."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from ifthen import Error
from ifthen.compiler.expressions import Term
from ifthen.compiler.parameters import exact
from ifthen.errors import InputError, Span
from ifthen.explorer.panels import slider_step
from ifthen.explorer.scene import Scene, parsed
from ifthen.language import syntax
from ifthen.language.parser import parse_event, parse_question
from ifthen.language.tokens import quoted
from ifthen.priors.rows import Rows
from ifthen.views.wording import number

_SETTING_LINES: dict[str, tuple[type[syntax.Node], ...]] = {
    "reading": (syntax.Reading,),
    "divergence": (syntax.Divergence,),
    "keep_structure": (syntax.KeepStructure, syntax.ChangeOnly, syntax.KeepTables),
    "compromise": (syntax.Compromise,),
}


def rewrite(scene: Scene) -> dict[str, str]:
    """The text with the values of the sliders and switches written into it."""
    lines, edits, added = parsed(scene.text), list[tuple[Span, str]](), []
    for line in lines:
        if isinstance(line, syntax.Let) and (parameter := scene.model.parameters.get(line.name.text)):
            value = exact(scene.values[parameter.name])
            if value.expression == parameter.value.expression:
                continue
            # The range stays, even where it was implied by a value between 0 and 1.
            lost = parameter.range and not line.interval and not 0 < value < 1
            interval = line.interval.span.text if line.interval else str(parameter.range) if lost else ""
            edits.append(
                (line.span, f"let {line.name.span.text} = {value.text}" + f" in {interval}" * bool(interval))
            )
    for name, chosen in scene.settings.items():
        text = name.replace("_", " ") * chosen if isinstance(chosen, bool) else f"{name} {chosen}"
        there = [line.span for line in lines if isinstance(line, _SETTING_LINES[name])]
        edits += [(span, text) for span in there]
        added += [text] * (not there)
    return {"text": _edited(scene.text, edits, added)}


def offers(scene: Scene) -> dict[str, Any]:
    """What can be done with the quantity that was clicked: learn a value for it, ask about it, or observe it."""
    problem, node = scene.model.problem, parse_question(scene.quantity).expression
    if not isinstance(term := problem.question(scene.quantity).expression, Term):
        raise InputError("That is not a quantity in the picture.")
    found: dict[str, Any] = {"ends": [0, 1], "step": slider_step(0, 1), "value": "", "findings": []}
    found["asked"] = any(question.expression == term for question in problem.questions)
    with suppress(Error):  # in a conflict there is no value to start from
        # Learning starts from the beliefs after all the stages, before any observation.
        unobserved = replace(scene.model, problem=replace(problem, observed=()))
        found["value"] = number(unobserved.solve(scene.values, **scene.settings).ask(scene.quantity))
    if isinstance(node, syntax.Statistic) and isinstance(problem.prior, Rows):
        values = problem.prior.variables.numbers(_column(node))
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        step = found["step"] = slider_step(low, high)
        found["ends"] = [
            float(Decimal(repr(step)) * k) for k in (math.floor(low / step), math.ceil(high / step))
        ]
    for line in parsed(scene.text):
        if target := _target(scene, line, term):
            found |= {
                "line": line.span.line,
                "parameter": target.text if isinstance(target, syntax.Name) else "",
            }
    if isinstance(node, syntax.Probability) and isinstance(node.event, syntax.Test) and not node.given:
        variable = problem.names.variable(node.event.variable)
        # The picture shows only one state of a yes or no.
        states = [node.event.states[0].text] + [*variable.states] * (variable.true_state is not None)
        found["findings"] = [_observing(scene, variable.name, state) for state in dict.fromkeys(states)]
    return found


def _column(mean: syntax.Statistic) -> str:
    return next(node.text for node in syntax.walk(mean) if isinstance(node, syntax.Name))


def _target(scene: Scene, line: syntax.Node, term: Term) -> syntax.Node | None:
    """The right side of a line `learn TERM = ...`."""
    statement = line.statement if isinstance(line, syntax.Learn) else None
    statement = statement.statement if isinstance(statement, syntax.Qualified) else statement
    if isinstance(statement, syntax.Comparison) and statement.relations == ("=",):
        with suppress(Error):  # a whole distribution is no single term
            if scene.model.problem.names.expression(statement.operands[0]) == term:
                return statement.operands[1]
    return None


def _observing(scene: Scene, variable: str, state: str) -> dict[str, str]:
    """The text in which this finding takes the place of any on its variable; or, if it is there, is taken back."""
    names, edits, observed = scene.model.problem.names, [], False
    finding = f"{quoted(variable)} = {quoted(state)}"

    def term(event: syntax.Node) -> Term:
        return names.term(syntax.Probability(event.span, "Q", event, None))

    for line in parsed(scene.text):
        if isinstance(line, syntax.Observe) and isinstance(said := line.statement, syntax.Assertion):
            both = isinstance(said.event, syntax.Logic) and said.event.connective == "and"
            parts = list(syntax.children(said.event)) if both else [said.event]
            same = [part for part in parts if _variable(part) == variable and not said.degree]
            observed |= any(term(part) == term(parse_event(finding)) for part in same)
            rest = ", ".join(syntax.show_event(part, "and") for part in parts if part not in same)
            edits += [(line.span, f"observe {rest}" * bool(rest))] * bool(same)
    text = _edited(scene.text, edits, [f"observe {finding}"] * (not observed))
    return {"label": f"{'Stop observing' if observed else 'Observe'} {state}", "text": text}


def _variable(event: syntax.Node) -> str | None:
    """The variable of a plain finding, such as `A`, `not A` or `X = high`."""
    while isinstance(event, syntax.Logic) and event.connective == "not":
        (event,) = event.parts
    event = event.variable if isinstance(event, syntax.Test) else event
    return event.text if isinstance(event, syntax.Name) else None


def _edited(text: str, edits: Iterable[tuple[Span, str]], added: Sequence[str]) -> str:
    """The text with some spans replaced, and some lines added. A line that is left empty goes."""
    rows, emptied = re.split("[\n\u2028\u2029]", text), set()
    for span, new in sorted(edits, key=lambda edit: -edit[0].column):
        before, after = rows[span.line - 1][: span.column - 1], rows[span.line - 1][span.end - 1 :]
        rows[span.line - 1] = before + new + (after if new else after.lstrip(";.? "))
        emptied |= set() if rows[span.line - 1].strip() else {span.line}
    kept = "\n".join(row for line, row in enumerate(rows, 1) if line not in emptied)
    return "\n".join([kept.rstrip("\n"), *added, ""]) if added else kept
