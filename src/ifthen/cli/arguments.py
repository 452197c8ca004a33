"""ifthen arguments"""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from ifthen import InputError, Look, Model
from ifthen.cli import options, output, saving, sweep
from ifthen.cli.working import takes_workers
from ifthen.compiler.expressions import INFERENCES
from ifthen.compiler.problem import Problem
from ifthen.studies.arguments import ASYMMETRY, Arguments, Strength, argued, endorse
from ifthen.studies.sweep import prepare
from ifthen.studies.tasks import Workers
from ifthen.views import arguments, plots, sweeps
from ifthen.views.palette import COLOURED
from ifthen.views.report import Verbatim
from ifthen.views.wording import paragraph

_STRENGTH = "a number, an expression, or `probability 0.9`. By default the model's own, or else 1."


@click.command("arguments")
@options.takes_model
@click.option("--if", "--antecedent", "antecedent", metavar="A", help="By default, the model's own.")
@click.option("--then", "--consequent", "consequent", metavar="C", help="By default, the model's own.")
@click.option("--major", metavar="STRENGTH", help=f"Of the conditional: {_STRENGTH}")
@click.option("--minor", metavar="STRENGTH", help=f"Of the minor premise: {_STRENGTH}")
@click.option("--at-once/--in-turn", default=None, help="Learn the premises together, or the minor one last.")
@options.divergences
@options.readings
@sweep.takes_grid
@options.as_json
@takes_workers
def command(
    model: Model,
    parameters: dict[str, float],
    antecedent: str | None,
    consequent: str | None,
    major: str | None,
    minor: str | None,
    at_once: bool | None,
    divergences: Sequence[str],
    readings: Sequence[str],
    over: Sequence[str],
    csv: str | None,
    pictures: Sequence[str],
    look: Look,
    as_json: bool,
    workers: Workers,
) -> None:
    """Endorse MP, DA, AC and MT from a conditional, and say whether MP beats MT.

    With --over, map where the asymmetry flips. It takes the model's parameters, and also `major` and `minor`.

    Try: ifthen arguments four-inferences --over a --over p
    """
    varied = {text.partition("=")[0].strip() for text in over} - set(model.parameters)
    strengths = {name: _strength(name, text, varied) for name, text in [("major", major), ("minor", minor)]}
    problem = argued(model.problem, antecedent, consequent, at_once=at_once, **strengths)
    if not over:
        if csv or pictures:
            raise InputError("--csv and --plot need something to vary.", hint="Add, say, --over minor.")
        _at_one_point(problem, parameters, divergences, readings, as_json)
        return
    if as_json:
        raise InputError("--json describes one point.", hint="With --over, use --csv.")
    grid = sweep.grid(problem, over, bool(pictures))
    settings: dict[str, Any] = {
        "divergence": sweep.axis_or_one(divergences),
        "reading": sweep.axis_or_one(readings),
    }
    prepared = prepare(problem, grid, parameters=parameters, **settings)
    kind = "signs" if sum(len(values) > COLOURED for values in grid.values()) > 1 else "curves"
    drawn = [ASYMMETRY] if kind == "signs" else INFERENCES
    if pictures:
        plots.drawn_axes(prepared.only(drawn), kind)
    saving.check_targets(model, csv, pictures)
    swept = prepared.run(workers)
    sweep.write(swept, csv)
    saving.save_figure(lambda: plots.plot_swept(swept.only(drawn), kind, hue="question"), look, pictures)
    table = [] if csv or pictures or kind == "signs" else sweeps.table(swept)
    premises = _premises(problem, prepared.fixed, divergences, readings)
    output.show(
        [premises, *table, Verbatim(arguments.flips(swept)), *sweeps.remarks(swept)], aside=csv == "-"
    )


def _strength(name: str, text: str | None, varied: set[str]) -> Strength:
    if name in varied and text is not None:
        raise InputError(f"{name} is both swept and set to one value.")
    return 1.0 if name in varied else text


def _premises(
    problem: Problem, values: Mapping[str, float], divergences: Sequence[str], readings: Sequence[str]
) -> Verbatim:
    assert problem.major_premise and problem.minor_premise
    settings = problem.configured(
        divergence=next(iter(divergences), None), reading=next(iter(readings), None)
    )
    facts = [f"divergence {settings.divergence.name}"] * (len(divergences) < 2)
    facts += [f"{settings.reading} reading"] * (len(readings) < 2) + [sweeps.setting(values)] * bool(values)
    lines = [
        f"Major premise: {problem.major_premise.span.text}",
        f"Minor premise: learned {'in turn' if problem.minor_premise.new_stage else 'at once'}",
        *[f"Settings:      {', '.join(facts)}"] * bool(facts),
    ]
    return Verbatim("\n".join(paragraph(line, " " * 15) for line in lines))


def _at_one_point(
    problem: Problem,
    parameters: dict[str, float],
    divergences: Sequence[str],
    readings: Sequence[str],
    as_json: bool,
) -> None:
    found, summaries = {}, []
    for heading, choice in options.side_by_side(readings, divergences).items():
        settings = problem.configured(**choice)
        found[heading] = each = endorse(problem, settings, parameters)
        named = {"reading": settings.reading, "divergence": settings.divergence.name}
        summaries.append(_summary(each) | {"settings": named | {"at_once": each.at_once}})
    if as_json:
        output.say_json(summaries[0] if len(summaries) == 1 else {"results": summaries})
    else:
        output.show(
            [_premises(problem, problem.values(parameters), divergences, readings), *arguments.report(found)]
        )
    for heading, each in found.items():
        for conflict in each.conflicts.values():
            conflict.message = f"({heading}) {conflict.message}" if heading else conflict.message
            raise conflict


def _summary(found: Arguments) -> dict[str, Any]:
    return {
        "endorsements": found.endorsements,
        "intervals": found.intervals,
        "differences": found.differences,
        "order": found.order,
        "mp_beats_mt": found.mp_beats_mt if ASYMMETRY in found.differences else None,
        "conflicts": {name: conflict.statements for name, conflict in found.conflicts.items()},
        "notes": found.notes,
    }
