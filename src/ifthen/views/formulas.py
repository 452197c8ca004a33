"""Closed forms, as text and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ifthen.studies.closed_forms import ClosedForm
from ifthen.views.report import ReportBlock, Verbatim, notes


def report(forms: Sequence[ClosedForm]) -> list[ReportBlock]:
    blocks: list[ReportBlock] = [Verbatim(form.text) for form in forms]
    if counts := [form.checked for form in forms if form.pieces]:
        points = f"{min(counts):,} points or more" if min(counts) > 1 else "one point or more"
        blocks.append(f"Scope: {forms[0].scope}. Each formula agrees with the solver at {points}.")
    return [*blocks, notes(note for form in forms for note in form.notes)]


def summary(form: ClosedForm) -> dict[str, Any]:
    from ifthen.studies.closed_forms.printing import plain

    return {
        "question": form.question,
        "pieces": [
            {"expression": plain(piece.expression), "condition": plain(piece.condition)}
            for piece in form.pieces
        ],
        "where": {plain(name): plain(value) for name, value in form.where.items()},
        "comparison": form.comparison or None,
        "holds_when": None if form.holds_when is None else plain(form.holds_when),
        "text": form.text,
        "latex": form.latex,
        "scope": form.scope,
        "domain": asdict(form.domain),
        "notes": list(form.notes),
        "checked": form.checked,
        "reason": form.reason or None,
    }
