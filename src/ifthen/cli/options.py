"""The arguments and options that several commands share."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from itertools import product
from typing import Any

import click

import ifthen
from ifthen import examples
from ifthen.compiler.choices import READINGS
from ifthen.compiler.parameters import parse_number
from ifthen.errors import InputError
from ifthen.solvers.divergences import NAMED


def assignments(texts: Sequence[str], option: str, example: str) -> dict[str, str]:
    """The NAME=TEXT pairs of a repeated option. An equals sign inside brackets belongs to the name."""
    found = {}
    for text in texts:
        name, equals, value = (
            part.strip() for part in (*re.split(r"(=)(?![^($]*\))", text, maxsplit=1), "", "")[:3]
        )
        if not (name and equals):
            raise InputError(f"{option} takes a name and a value, as in {option} {example}, but got {text}.")
        if name in found:
            raise InputError(f"{option} gives {name} twice.")
        found[name] = value
    return found


def listed(text: str) -> list[str]:
    """The items between the commas that are not in brackets."""
    return [item.strip() for item in re.split(r",(?![^(]*\))", text)]


def side_by_side(readings: Sequence[str], divergences: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each combination as keyword arguments, under a heading that names what varies; "" if nothing does."""
    unset: Sequence[str | None] = [None]
    combinations = {}
    for reading, divergence in product(readings or unset, divergences or unset):
        varying = [reading] * (len(readings) > 1) + [divergence] * (len(divergences) > 1)
        combinations[", ".join(map(str, varying))] = {"reading": reading, "divergence": divergence}
    return combinations


def _choices(
    everything: Sequence[str],
) -> Callable[[click.Context, click.Parameter, Sequence[str]], list[str]]:
    def expand(_context: click.Context, _option: click.Parameter, given: Sequence[str]) -> list[str]:
        names = [name for text in given for name in listed(text)]
        return list(
            dict.fromkeys(each for name in names for each in (everything if name == "all" else [name]))
        )

    return expand


def complete_model(_context: click.Context, _argument: click.Parameter, start: str) -> list[Any]:
    """The examples whose names start so, unless a file's name does too: a shell offers one kind or the other."""
    from glob import escape, glob

    from click.shell_completion import CompletionItem

    names = [name for name in examples.names() if name.startswith(start)]
    return names if names and not glob(escape(start) + "*") else [CompletionItem(start, type="file")]  # noqa: PTH207


def _completing(names: Iterable[str]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda _context, _option, start: [name for name in names if name.startswith(start)]


_DIVERGENCES = f"{', '.join(NAMED)} or alpha(r)"
_SEVERAL = "Repeat it, list several with commas, or say `all`."

divergence = click.option(
    "--divergence", metavar="D", shell_complete=_completing(NAMED), help=f"{_DIVERGENCES}."
)
reading = click.option(
    "--reading",
    metavar="R",
    shell_complete=_completing(READINGS),
    help=f"What a conditional constrains: {', '.join(READINGS)}.",
)
divergences = click.option(
    "--divergence",
    "divergences",
    metavar="D",
    multiple=True,
    callback=_choices(list(NAMED)),
    shell_complete=_completing([*NAMED, "all"]),
    help=f"{_DIVERGENCES}. {_SEVERAL}",
)
readings = click.option(
    "--reading",
    "readings",
    metavar="R",
    multiple=True,
    callback=_choices(list(READINGS)),
    shell_complete=_completing([*READINGS, "all"]),
    help=f"{', '.join(READINGS)}. {_SEVERAL}",
)
ask = click.option("--ask", "questions", metavar="E", multiple=True, help='A question, such as "Q(C | A)".')
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


_MODEL = [
    click.argument("source", metavar="MODEL", shell_complete=complete_model),
    click.option(
        "--learn", metavar="S", multiple=True, help="A statement. Together, these form one more stage."
    ),
    click.option(
        "--targets", metavar="FILE", multiple=True, help="A table of margins, which join the last stage."
    ),
    click.option(
        "--by", metavar="COLUMN", multiple=True, help="The targets hold within each group of this column."
    ),
    click.option(
        "--observe", metavar="E", multiple=True, help="A finding about one case, applied after all stages."
    ),
    click.option("--set", "values", metavar="NAME=VALUE", multiple=True, help="A parameter's value."),
    click.option("--sheet", metavar="NAME", help="The sheet to read, if MODEL is a workbook."),
    click.option("--weight", metavar="COLUMN", help="The column of weights, if MODEL is a table of rows."),
    click.option(
        "--drop-blank", metavar="COLUMN", multiple=True, help="Leave out a table's rows that are blank here."
    ),
    click.option(
        "--keep-blank", metavar="COLUMN", multiple=True, help="Treat blank as a state of this column."
    ),
    click.option(
        "--keep-weights", metavar="LOW HIGH", nargs=2, help="Bounds on the factor on each row's weight."
    ),
    click.option(
        "--keep-final-weights", metavar="LOW HIGH", nargs=2, help="Bounds on each row's weight over the mean."
    ),
    click.option(
        "--keep-structure/--no-keep-structure", default=None, help="Keep the prior's graph in the posterior."
    ),
    click.option(
        "--change-only", metavar="VARIABLE", multiple=True, help="Leave all other tables as they are."
    ),
    click.option(
        "--keep-tables", metavar="VARIABLE", multiple=True, help="Leave this variable's table as it is."
    ),
    click.option("--compromise/--no-compromise", default=None, help="Let statements that clash give way."),
]


def decorated(command: Callable[..., None], decorators: Sequence[Callable[..., Any]]) -> Callable[..., None]:
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def parameters_of(decorator: Callable[..., Any]) -> list[click.Parameter]:
    """The arguments and options that a decorator such as `takes_model` adds."""
    return click.command()(decorator(lambda: None)).params


def takes_model(command: Callable[..., None]) -> Callable[..., None]:
    """Adds MODEL and the options that change it, and passes the command `model` and `parameters` instead."""

    @wraps(command)
    def loading(**given: Any) -> None:
        own = {
            str(parameter.name): given.pop(str(parameter.name)) for parameter in parameters_of(takes_model)
        }
        model = _model(own)
        texts = assignments(own["values"], "--set", "s=0.7")
        parameters = {name: parse_number(text) for name, text in texts.items()}
        model.problem.values(parameters)
        command(model=model, parameters=parameters, **given)

    return decorated(loading, _MODEL)


def takes_one_model(command: Callable[..., None]) -> Callable[..., None]:
    """As `takes_model`, with one --divergence and one --reading, which also go into the model."""

    @wraps(command)
    def choosing(model: ifthen.Model, divergence: str | None, reading: str | None, **rest: Any) -> None:
        command(model=model.configured(divergence=divergence, reading=reading), **rest)

    return takes_model(divergence(reading(choosing)))


def _model(given: dict[str, Any]) -> ifthen.Model:
    model = ifthen.load(
        given["source"], **{name: given[name] for name in ("sheet", "weight", "drop_blank", "keep_blank")}
    )
    model = model.learn(*given["learn"]) if given["learn"] else model
    if given["by"] and not given["targets"]:
        raise InputError("--by applies to --targets.", hint="For a statement, end it with `by COLUMN`.")
    for path in given["targets"]:
        model = model.targets(path, by=_variables(model, given["by"]))
    model = model.observe(*given["observe"]) if given["observe"] else model
    choices = {name: given[name] for name in ("keep_structure", "compromise")}
    for name in ("keep_weights", "keep_final_weights"):
        choices[name] = given[name] and tuple(map(parse_number, given[name]))
    for name in ("change_only", "keep_tables"):
        choices[name] = _variables(model, given[name]) or None
    return model.configured(**choices)


def _variables(model: ifthen.Model, texts: Sequence[str]) -> list[str]:
    """The names in a repeated option, which may list several. A name may itself hold a comma."""
    known = model.problem.prior.variables
    return [name for text in texts for name in ([text] if text in known else listed(text))]


def repeated() -> list[str]:
    """The words that give another command the same MODEL, statements and settings. --set is left out."""
    context = click.get_current_context()
    shared = {parameter.name for parameter in parameters_of(takes_model)} - {"source", "values"}
    words = ["./" * context.params["source"].startswith("-") + context.params["source"]]
    for option in context.command.params:
        given = context.params.get(str(option.name))
        if option.name not in {*shared, "divergence", "reading"} or given is None:
            continue
        if isinstance(given, bool):
            words += option.opts[:1] if given else option.secondary_opts[:1]
            continue
        for each in given if option.multiple else [given]:
            words += [option.opts[0], *(each if option.nargs > 1 else [each])]
    return words
