"""ifthen fit"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from ifthen.cli import options, output, saving
from ifthen.cli.working import takes_workers
from ifthen.compiler.parameters import parse_number
from ifthen.compiler.settings import Choices
from ifthen.errors import InputError
from ifthen.fitting.catalogue import bundled
from ifthen.fitting.fits import fit
from ifthen.fitting.noise import KINDS
from ifthen.fitting.optimiser import STARTS
from ifthen.formats.tables.writing import write_csv
from ifthen.studies.tasks import Workers
from ifthen.views.look import Look

_VARIABLE_LISTS = ("change_only", "keep_tables")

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
    "with +, be `pooled` (each person's value comes from a fitted population), or be shared by `all`. "
    "By default prior=item and rest=person.",
)
seed = click.option("--seed", type=int, default=0, metavar="N", help="The seed of all random choices.")
plot = click.option("--plot", metavar="FILE", help="Draw the result in a .png, .svg or .pdf file.")


def with_settings(command: click.Command) -> click.Command:
    """Adds the options that set every theory's reading, structure and so on. `settings` converts their values."""
    known = options.parameters_of(options.takes_one_model)
    command.params += [
        option for option in known if option.name in Choices.__annotations__.keys() - {"divergence"}
    ]
    return command


def settings(given: Mapping[str, Any]) -> dict[str, Any]:
    bounds = {
        name: given[name] and tuple(map(parse_number, given[name])) for name in given if "weights" in name
    }
    lists = {
        name: [each for text in given[name] for each in options.listed(text)] for name in _VARIABLE_LISTS
    }
    return {**given, **bounds} | {name: names or None for name, names in lists.items()}


def given_columns(texts: Sequence[str], example: str) -> dict[str, str]:
    """A name alone stands for the column of that name."""
    return options.assignments(
        [text if "=" in text else f"{text}={text}" for text in texts], "--given", example
    )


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
        if not Path(name).parent.is_dir():
            raise InputError(f"Cannot write {name}: there is no folder {Path(name).parent}.")
        taken.append(Path(name).resolve())


def save_table(path: str, columns: Mapping[str, Sequence[Any]]) -> None:
    write_csv(path, list(columns), zip(*columns.values(), strict=True))
    output.say(f"Saved to {path}.", aside=True)


def show(result: Any, as_json: bool, picture: str | None, look: Look) -> None:
    if as_json:
        output.say_json(result.summary())
    else:
        output.say(str(result))
    if picture:
        result.plot(**look).save(picture)
        output.say(f"Saved to {picture}.", aside=True)


def _list(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        output.say("\n".join(f"==> {name} <==\n{text}" for name, text in bundled().items()))
        context.exit()


@with_settings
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
@click.option("--sheet", metavar="NAME", help="The sheet to read, if DATA is a workbook.")
@click.option("--person", metavar="COLUMN", help="Who rated.")
@click.option("--item", metavar="COLUMN", help="The conditional's content.")
@click.option(
    "--group", metavar="COLUMN", help="An experimental condition, by which parameters may be shared."
)
@click.option(
    "--inference",
    metavar="COLUMN",
    help="What was rated: MP, DA, AC, MT, the label of an `ask` line, or a question such as P(C | A).",
)
@click.option(
    "--response",
    metavar="COLUMN",
    multiple=True,
    help="The answer. In a wide table, repeat it for each column to use.",
)
@click.option(
    "--given",
    metavar="NAME=COLUMN",
    multiple=True,
    help="Read a parameter from a column, on the ratings' scale or with COLUMN:LOW:HIGH on its own. "
    'A condition, as in "mostly=group = cautious", gives 1 where it holds and else 0.',
)
@click.option(
    "--noise",
    metavar="KIND",
    help=f"{', '.join(KINDS)}. By default binary for yes-or-no answers and counts, and else normal.",
)
@click.option("--trials", metavar="COLUMN|N", help="What the answers are counts out of.")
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
    "--populations", metavar="FILE", help="Write the pooled parameters' populations to a .csv file."
)
@click.option(
    "--predictions", metavar="FILE", help="Write the ratings beside their predictions to a .csv file."
)
@saving.takes_look
@options.as_json
@takes_workers
def command(
    data: str,
    divergences: Sequence[str],
    response: Sequence[str],
    given: Sequence[str],
    scale: str | None,
    plot: str | None,
    parameters: str | None,
    populations: str | None,
    predictions: str | None,
    look: Look,
    as_json: bool,
    workers: Workers,
    **choices: Any,
) -> None:
    """Fit theories of reasoning to people's answers, and compare them.

    DATA is a table with a row for each answer, or a column for each question. Columns with the usual names are
    found by themselves. Without --theory, all the bundled theories are compared. Try: ifthen fit simulated
    """
    check_outputs(plot, [parameters, populations, predictions], [data, *choices["theory"]])
    if populations and not any("pooled" in levels.lower() for levels in choices["share"].values()):
        raise InputError("--populations needs a pooled parameter.", hint="Pool one, as in --share s=pooled.")
    result = fit(
        data,
        divergence=divergences,
        response=response or None,
        given=given_columns(given, "p=CgivenA"),
        scale=ends(scale, "--scale", "1:7") if scale else None,
        executor=workers,
        **settings(choices),
    )
    show(result, as_json, plot, look)
    if parameters:
        save_table(parameters, result.parameter_columns())
    if populations:
        save_table(populations, result.population_columns())
    if predictions:
        save_table(predictions, result.prediction_columns())
