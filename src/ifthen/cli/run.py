"""ifthen run"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import click

from ifthen import Conflict, InputError, Model, Result, progress
from ifthen.cli import options, output, working
from ifthen.compiler.parameters import parse_number
from ifthen.result import require_not_among
from ifthen.views import updates
from ifthen.views.report import ReportBlock, notes, records


@dataclass(frozen=True)
class _Wanted:
    """What the command is to give, beside the answers."""

    groups: Sequence[str]
    why: bool
    changes: bool
    save: str | None
    save_changes: str | None
    total: str | None
    rename: bool
    as_json: bool

    def refuse(self, reason: str, *names: str) -> None:
        for name in (name for name in names if getattr(self, name)):
            raise InputError(f"--{name.replace('_', '-')} {reason}")


@click.command("run")
@options.takes_model
@options.ask
@click.option("--only-asked", is_flag=True, help="Leave out the model's own questions.")
@options.divergences
@options.readings
@click.option(
    "--groups", metavar="COLUMN", multiple=True, help="Give the effective sample size of each group of rows."
)
@click.option("--why", is_flag=True, help="Give each answer without each statement, and its steepest slopes.")
@click.option("--changes", is_flag=True, help="List the table entries that changed most, and the arcs added.")
@click.option("--cases", metavar="FILE", help="Answer the questions for each row of this table.")
@click.option(
    "--save",
    metavar="FILE",
    help="Write the revised network, the weighted rows, or the cases with their answers.",
)
@click.option("--save-changes", metavar="FILE", help="Write every entry that changed to a .csv or .tsv file.")
@click.option("--total", metavar="N", help="What the saved weights sum to; `rows` makes them average 1.")
@click.option(
    "--rename", is_flag=True, help="In saving, replace names that the network's format cannot hold."
)
@options.as_json
@working.cores
@working.cluster
def command(
    model: Model,
    parameters: dict[str, float],
    questions: Sequence[str],
    only_asked: bool,
    divergences: Sequence[str],
    readings: Sequence[str],
    cases: str | None,
    cores: int | None,
    address: str | None,
    **flags: Any,
) -> None:
    """Update a model, and show the prior beside the posterior.

    MODEL is a .ifthen file, a network file, a table of rows, or the name of a bundled example.
    """
    wanted, choices = _Wanted(**flags), options.side_by_side(readings, divergences)
    if only_asked:
        model = replace(model, problem=replace(model.problem, questions=()))
    model = model.ask(*questions) if questions else model
    if len(choices) > 1:
        reason = "is about one posterior, so it needs one reading and one divergence."
        wanted.refuse(reason, "save", "save_changes", "why", "changes")
        if cases:
            raise InputError(f"--cases {reason}")
    if not wanted.save:
        wanted.refuse("applies to a saved file, so it needs --save FILE.", "total", "rename")
    for path in filter(None, [wanted.save, wanted.save_changes]):
        require_not_among(path, model.files)
    if cases:
        wanted.refuse(
            "cannot be combined with --cases.", "groups", "why", "changes", "save_changes", "total", "rename"
        )
        with working.workers(cores, address) as workers:
            _score(model.configured(**choices[""]), parameters, cases, wanted, workers)
    else:
        _update(model, parameters, choices, wanted)


def _update(model: Model, parameters: dict[str, float], choices: dict[str, Any], wanted: _Wanted) -> None:
    if wanted.save_changes and not wanted.save_changes.lower().endswith((".csv", ".tsv")):
        raise InputError(
            f"Cannot write the changes to {wanted.save_changes}: its name must end in .csv or .tsv."
        )
    results, conflicts = {}, []
    for heading, choice in choices.items():
        try:
            results[heading] = model.solve(parameters, **choice)
        except Conflict as conflict:
            conflict.message = f"({heading}) {conflict.message}" if heading else conflict.message
            conflicts.append(conflict)
    if conflicts:
        conflicts[0].others += tuple(conflicts[1:]) * (not wanted.as_json or not results)
    if not results:
        raise conflicts[0]
    # Everything that can fail comes before anything is printed, so that JSON is one object.
    first = next(iter(results.values()))
    if wanted.as_json:
        summaries = [_summary(result, wanted) for result in results.values()]
        saved = _save(first, wanted)
        summaries[0]["notes"] += saved
        errors = {"errors": list(map(output.error_summary, conflicts))} if conflicts else {}
        output.say_json(summaries[0] if len(choices) == 1 else {"results": summaries} | errors)
    else:
        report = [*updates.report(results, strict=True, by=wanted.groups), *_further(first, wanted)]
        saved = _save(first, wanted)
        output.show(report)
    for path in filter(None, [wanted.save, wanted.save_changes]):
        output.say(f"Saved to {path}.", aside=True)
    output.show([notes(saved)], aside=True)
    if conflicts:
        raise conflicts[0]


def _further(result: Result, wanted: _Wanted) -> list[ReportBlock]:
    blocks = list(result.why().blocks) if wanted.why else []
    if wanted.changes:
        from ifthen.views import tables

        blocks += tables.changes(result.changed)
    return blocks


def _save(result: Result, wanted: _Wanted) -> list[str]:
    total = wanted.total if wanted.total in (None, "rows") else parse_number(str(wanted.total))
    columns = result.changed.columns() if wanted.save_changes else {}
    saved = result.save(wanted.save, total=total, rename=wanted.rename) if wanted.save else []
    if wanted.save_changes:
        from ifthen.formats.tables.writing import write_csv

        write_csv(
            wanted.save_changes, list(columns), zip(*(own.tolist() for own in columns.values()), strict=True)
        )
    return saved


def _summary(result: Result, wanted: _Wanted) -> dict[str, Any]:
    summary = updates.summary(result, wanted.groups)
    if wanted.why:
        from ifthen.views import explanations

        summary["why"] = explanations.summary(result, result.explained(()))
    if wanted.changes:
        found = result.changed
        entries = records(found.columns())
        summary["changes"] = {"entries": entries, "arcs_added": found.added, "arcs_removed": found.removed}
    return summary


def _score(model: Model, parameters: dict[str, float], path: str, wanted: _Wanted, workers: Any) -> None:
    from ifthen.formats.tables import as_table
    from ifthen.formats.tables.saving import save_table
    from ifthen.studies.cases import score
    from ifthen.views import tables

    sheet = as_table(path, keep_blank_rows=True)
    scores = score(model.problem, sheet, parameters=parameters, executor=workers)
    if wanted.save:
        with progress.task("Saving"):
            save_table(sheet, scores.columns, wanted.save)
    if wanted.as_json:
        output.say_json({"cases": records(scores.columns), "notes": scores.notes})
    else:
        output.show([*([] if wanted.save else tables.cases(sheet, scores)), notes(scores.notes)])
    if wanted.save:
        output.say(f"Saved {len(sheet):,} cases to {wanted.save}.", aside=True)
