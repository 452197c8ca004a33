"""ifthen sweep, and the options that `ifthen arguments` shares with it."""

import math
from collections.abc import Callable, Sequence

import click
import numpy as np

from ifthen import InputError, Look, Model, limits
from ifthen.arithmetic import Array
from ifthen.cli import options, output, saving
from ifthen.cli.working import takes_workers
from ifthen.compiler.parameters import parse_number
from ifthen.compiler.problem import Problem
from ifthen.formats.files import replacing
from ifthen.studies.sweep import Swept, prepare, require_room
from ifthen.studies.tasks import Workers
from ifthen.views import plots, sweeps
from ifthen.views.report import Lines

_JSON_POINTS = 10**6
_FORMS = "Write s=0:1:21 for 21 values from 0 to 1, s=0.1,0.5 for a list, or s alone for its whole range."


def takes_grid(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --over, --csv, --plot and the figure's look."""
    ranges = "A parameter to vary: s=0:1:21 (from, to, how many), s=1e-6:1:7:log, s=0.1,0.5, or s alone."
    command = saving.takes_look(command)
    for option in [
        click.option(
            "--plot", "pictures", metavar="FILE", multiple=True, help="Draw to a .png, .svg or .pdf file."
        ),
        click.option(
            "--csv", metavar="FILE", help="Write every point as CSV; to standard output if FILE is -."
        ),
        click.option("--over", metavar="NAME[=RANGE]", multiple=True, help=ranges),
    ]:
        command = option(command)
    return command


@click.command("sweep")
@options.takes_model
@takes_grid
@click.option("--kind", type=click.Choice(plots.KINDS), help="Of the plot; by default as suits the grid.")
@options.ask
@options.divergences
@options.readings
@options.as_json
@takes_workers
def command(
    model: Model,
    parameters: dict[str, float],
    over: Sequence[str],
    csv: str | None,
    pictures: Sequence[str],
    look: Look,
    kind: str | None,
    questions: Sequence[str],
    divergences: Sequence[str],
    readings: Sequence[str],
    as_json: bool,
    workers: Workers,
) -> None:
    """Answer a model's questions, or those of --ask, over a grid of parameters, readings and divergences.

    Try: ifthen sweep ski-trip --over s --reading conditional,conjunction --plot ski.png
    """
    if not (over or divergences[1:] or readings[1:]):
        known = ", ".join(model.parameters)
        hint = (
            f"Its parameters are {known}." if known else "The model has no parameters; define one with `let`."
        )
        raise InputError("Say what to vary, with --over NAME.", hint=hint)
    sweep = prepare(
        model.problem,
        grid(model.problem, over, bool(pictures)),
        questions,
        parameters=parameters,
        divergence=axis_or_one(divergences),
        reading=axis_or_one(readings),
    )
    if as_json:
        if csv == "-":
            raise InputError("--json and --csv - would both write to standard output.")
        limits.require(math.prod(sweep.shape), _JSON_POINTS, "points for --json", "Use --csv FILE.")
    if pictures:
        plots.drawn_axes(sweep, kind)
    saving.check_targets(model, csv, pictures)
    swept = sweep.run(workers)
    write(swept, csv)
    saving.save_figure(lambda: plots.plot_swept(swept, kind), look, pictures)
    if as_json:
        output.say_json(sweeps.summary(swept))
        return
    table = [] if csv or pictures else sweeps.table(swept)
    output.show([*table, Lines(sweeps.landmarks(swept)), *sweeps.remarks(swept)], aside=csv == "-")


def axis_or_one(names: Sequence[str]) -> Sequence[str] | str | None:
    return names if len(names) > 1 else next(iter(names), None)


def grid(problem: Problem, texts: Sequence[str], fine: bool) -> dict[str, Array]:
    """The values of each --over. A range without a count gets more of them for a `fine` picture."""
    ranges = options.assignments(
        [text if "=" in text else text + "=" for text in texts], "--over", "s=0:1:21"
    )
    free = sum(not text or text.count(":") == 1 for text in ranges.values())
    usual = (
        11 if free > 2 else 21 if not fine else 41 if problem.settings.keep_structure and free > 1 else 201
    )
    makers = {name: _range(problem, name, text, usual) for name, text in ranges.items()}
    require_room([count for count, _ in makers.values()], 1)
    return {name: make() for name, (_, make) in makers.items()}


def _range(problem: Problem, name: str, text: str, usual: int) -> tuple[int, Callable[[], Array]]:
    """The number of values, and a way to make them once it is known that they fit."""
    limits = problem.require_parameter(name).range
    if not text:
        if limits is None:
            raise InputError(f"{name} has no range of its own.", hint=f"Give one, as in --over {name}=0:10.")
        inside = slice(0 if limits.includes_low else 1, None if limits.includes_high else -1)
        return usual, lambda: _spaced(limits.low, limits.high, usual)[inside]
    if ":" not in text:
        values = [parse_number(item) for item in options.listed(text)]
        return len(values), lambda: np.array(values)
    parts = [part.strip() for part in text.split(":")]
    logarithmic = parts[-1].lower() == "log"
    numbers = [parse_number(part) for part in parts[: -1 if logarithmic else None] if part]
    if len(numbers) + logarithmic != len(parts) or len(numbers) not in (2, 3):
        raise InputError(f"Cannot read the range {name}={text}.", hint=_FORMS)
    low, high, count = (*numbers, usual)[:3]
    if not low < high or count <= 0:
        raise InputError(
            f"The range {name}={text} is empty.", hint="Write from:to:count, with from below to."
        )
    if count < 2 or count != int(count):
        raise InputError(
            f"The last number of {name}={text} is a count, of at least 2, and not a step.", hint=_FORMS
        )
    if logarithmic and low <= 0:
        raise InputError(f"The logarithmic range {name}={text} must start above 0.")
    return int(count), lambda: (np.geomspace if logarithmic else _spaced)(low, high, int(count))


def _spaced(low: float, high: float, count: int) -> Array:
    """Evenly spaced values that are the short decimals that they look like: 0.3, not 0.30000000000000004."""
    values = np.linspace(low, high, count)
    digits = 14 - math.ceil(math.log10(max(abs(low), abs(high))))
    if 0 <= digits <= 22 and (high - low) / count > 10.0 ** (3 - digits):
        values[1:-1] = values[1:-1].round(digits)
    return values


def write(swept: Swept, csv: str | None) -> None:
    if csv == "-":
        for chunk in sweeps.csv_chunks(swept):
            click.echo(chunk, nl=False)
    elif csv:
        with replacing(csv) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            file.writelines(sweeps.csv_chunks(swept))
        output.say(f"Saved {swept.status.size:,} rows to {csv}.", aside=True)
