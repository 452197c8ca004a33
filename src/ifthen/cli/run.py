"""ifthen run"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from ifthen import Conflict, InputError, Model, Result
from ifthen.cli import options, output
from ifthen.compiler.parameters import parse_number
from ifthen.views import updates
from ifthen.views.report import notes


@click.command("run")
@options.takes_model
@options.ask
@click.option("--only-asked", is_flag=True, help="Leave out the model's own questions.")
@options.divergences
@options.readings
@click.option("--save", metavar="FILE", help="Write the revised network, or the rows with their new weights.")
@click.option("--total", metavar="N", help="What the saved weights sum to; `rows` makes them average 1.")
@click.option(
    "--rename", is_flag=True, help="In saving, replace names that the network's format cannot hold."
)
@options.as_json
def command(
    model: Model,
    parameters: dict[str, float],
    questions: Sequence[str],
    only_asked: bool,
    divergences: Sequence[str],
    readings: Sequence[str],
    save: str | None,
    total: str | None,
    rename: bool,
    as_json: bool,
) -> None:
    """Update a model, and show the prior beside the posterior.

    MODEL is a .ifthen file, a network file, a table of rows, or the name of a bundled example.
    """
    if only_asked:
        model = replace(model, problem=replace(model.problem, questions=()))
    model = model.ask(*questions) if questions else model
    choices = options.side_by_side(readings, divergences)
    if save and len(choices) > 1:
        raise InputError("--save writes one posterior, so it needs one reading and one divergence.")
    if (total or rename) and not save:
        raise InputError(
            f"{'--total' if total else '--rename'} applies to a saved file.", hint="Add --save FILE."
        )
    amount = total if total in (None, "rows") else parse_number(str(total))
    results, conflicts = {}, []
    for heading, choice in choices.items():
        try:
            results[heading] = model.solve(parameters, **choice)
        except Conflict as conflict:
            conflict.message = f"({heading}) {conflict.message}" if heading else conflict.message
            conflicts.append(conflict)
    if not results:
        raise conflicts[0]
    # Everything that can fail comes before anything is printed, so that JSON is one object.
    summaries = [_summary(result) for result in results.values() if as_json]
    report = [] if as_json else updates.report(results, strict=True)
    saved = results[""].save(save, total=amount, rename=rename) if save else []
    if as_json:
        summaries[0]["notes"] += saved
        errors = {"errors": list(map(output.error_summary, conflicts))} if conflicts else {}
        output.say_json(summaries[0] if len(choices) == 1 else {"results": summaries} | errors)
    output.show(report)
    if save:
        output.say(f"Saved to {save}.", aside=True)
        output.show([notes(saved)], aside=True)
    if conflicts:
        conflicts[0].others += tuple(conflicts[1:])
        raise conflicts[0]


def _summary(result: Result) -> dict[str, Any]:
    answers = {answer.question: answer.posterior for answer in result.answers()}
    return {
        "answers": answers,
        "divergence": result.divergence,
        "finite_part": result.finite_part,
        "residual": result.residual,
        "notes": result.notes,
        "statements": [
            vars(each) | {"reached": [vars(end) | {"miss": end.miss} for end in each.reached]}
            for each in result.statements
        ],
        "settings": {
            "divergence": result.divergence_name,
            "reading": result.reading,
            "parameters": result.parameters,
        },
        **({"weights": vars(weighting)} if (weighting := result.weighting) else {}),
        **(
            {"groups": {k: vars(w) for k, w in result.weighting_by(*by).items()}}
            if (by := result.grouping)
            else {}
        ),
        **({} if answers else {"marginals": result.marginals()}),
        **({"branches": [vars(branch) for branch in result.branches]} if result.branches else {}),
    }
