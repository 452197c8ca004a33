"""ifthen fit"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from ifthen.cli import options
from ifthen.cli.working import takes_workers
from ifthen.compiler.problem import parse_number
from ifthen.errors import InputError
from ifthen.fitting.fits import fit
from ifthen.fitting.optimiser import STARTS
from ifthen.fitting.theory import bundled
from ifthen.formats.tables.writing import write_csv
from ifthen.studies.tasks import Workers

theory = click.option(
    "--theory",
    metavar="T",
    multiple=True,
    help="A bundled theory or a model file, optionally with a divergence, as in sequential:hellinger. "
    "The divergence `fitted` makes its power a parameter. Repeat it to compare several.",
)
share = click.option(
    "--share",
    metavar="NAME=LEVELS",
    multiple=True,
    callback=lambda _context, _option, texts: options.assignments(texts, "--share", "prior=person+item"),
    help="Let a parameter, the `prior` or the `rest` vary by person, item, group, several of them joined "
    "with +, or be shared by `all`. By default prior=item and rest=person.",
)
seed = click.option("--seed", type=int, default=0, metavar="N", help="The seed of all random choices.")
plot = click.option("--plot", metavar="FILE", help="Draw the result in a .png, .svg or .pdf file.")


def ends(text: str, option: str, example: str) -> tuple[float, float]:
    low, colon, high = text.partition(":")
    if not colon:
        raise InputError(f"{option} takes two ends, as in {option} {example}, but got {text}.")
    return parse_number(low), parse_number(high)


def check_outputs(picture: str | None, tables: Sequence[str | None], inputs: Sequence[str]) -> None:
    """Refuse, before any work, a file of the wrong kind or one that would overwrite another of this command."""
    if picture:
        from ifthen.views.plots.style import picture_kind

        picture_kind(picture)
    taken = [Path(name).resolve() for name in inputs]
    for name in filter(None, [picture, *tables]):
        if name != picture and Path(name).suffix.lower() not in (".csv", ".tsv"):
            raise InputError(f"Cannot write a table to {name}: its name must end in .csv or .tsv.")
        if Path(name).resolve() in taken:
            raise InputError(f"Cannot write {name}: this command already reads or writes it.")
        taken.append(Path(name).resolve())


def save_table(path: str, columns: Mapping[str, Sequence[Any]]) -> None:
    write_csv(path, list(columns), zip(*columns.values(), strict=True))
    click.echo(f"Saved to {path}.", err=True)


def show(result: Any, as_json: bool, picture: str | None) -> None:
    if as_json:
        options.say_json(result.summary())
    else:
        options.say(str(result))
    if picture:
        result.plot().save(picture)
        click.echo(f"Saved to {picture}.", err=True)


def _list(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        options.say("\n".join(f"==> {name} <==\n{text}" for name, text in bundled().items()))
        context.exit()


@click.command("fit")
@click.argument("data")
@theory
@options.divergences
@click.option(
    "--list",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list,
    help="Print the bundled theories.",
)
@click.option("--person", metavar="COLUMN", help="Who rated.")
@click.option("--item", metavar="COLUMN", help="The conditional's content.")
@click.option(
    "--group", metavar="COLUMN", help="An experimental condition, by which parameters may be shared."
)
@click.option("--inference", metavar="COLUMN", help="MP, DA, AC or MT.")
@click.option("--response", metavar="COLUMN", help="The rating of the conclusion.")
@click.option("--where", metavar="EVENT", help='The rows to use, as in "instruction != deductive".')
@click.option("--reversed", metavar="EVENT", help="The rows whose conditional is reversed.")
@click.option("--before", metavar="EVENT", help="The rows rated before the conditional was heard.")
@click.option(
    "--scale", metavar="LOW:HIGH", help="The ends of the scale; by default 0:100, or 0:1 for rates."
)
@share
@click.option("--folds", type=int, metavar="N", help="How many folds to hold out in turn; 0 for none.")
@click.option(
    "--starts", type=int, default=STARTS, metavar="N", help=f"Starts of each search; by default {STARTS}."
)
@click.option(
    "--refits",
    type=int,
    default=0,
    metavar="N",
    help="Refit N resamples of the people, for intervals on shared parameters.",
)
@seed
@plot
@click.option("--parameters", metavar="FILE", help="Write every theory's estimates to a .csv file.")
@click.option(
    "--predictions", metavar="FILE", help="Write the ratings beside their predictions to a .csv file."
)
@options.as_json
@takes_workers
def command(
    data: str,
    divergences: Sequence[str],
    scale: str | None,
    plot: str | None,
    parameters: str | None,
    predictions: str | None,
    as_json: bool,
    workers: Workers,
    **choices: Any,
) -> None:
    """Fit theories of conditional reasoning to ratings, and compare them.

    DATA is a table with a row for each rating. Columns with the usual names are found by themselves. Without
    --theory, all the bundled theories are compared. Try: ifthen fit simulated
    """
    check_outputs(plot, [parameters, predictions], [data])
    limits = ends(scale, "--scale", "1:7") if scale else None
    result = fit(data, divergence=divergences, scale=limits, executor=workers, **choices)
    show(result, as_json, plot)
    if parameters:
        save_table(parameters, result.parameter_columns())
    if predictions:
        save_table(predictions, result.prediction_columns())
