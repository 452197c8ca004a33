"""The arguments and options that several commands share, and how commands print."""

import json
import re
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import product
from typing import Any

import click

import ifthen
from ifthen.compiler.problem import parse_number
from ifthen.compiler.statements import READINGS
from ifthen.errors import InputError
from ifthen.solvers.divergences import NAMED
from ifthen.views.wording import printable


def say(text: str) -> None:
    click.echo(printable(text))


def say_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def assignments(texts: Sequence[str], option: str, example: str) -> dict[str, str]:
    """The NAME=TEXT pairs of a repeated option."""
    found = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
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


_DIVERGENCES = f"{', '.join(NAMED)} or alpha(r)"
_SEVERAL = "Repeat it, list several with commas, or say `all`."

divergence = click.option("--divergence", metavar="D", help=f"{_DIVERGENCES}.")
reading = click.option(
    "--reading", metavar="R", help=f"What a conditional constrains: {', '.join(READINGS)}."
)
divergences = click.option(
    "--divergence",
    "divergences",
    metavar="D",
    multiple=True,
    callback=_choices(list(NAMED)),
    help=f"{_DIVERGENCES}. {_SEVERAL}",
)
readings = click.option(
    "--reading",
    "readings",
    metavar="R",
    multiple=True,
    callback=_choices(list(READINGS)),
    help=f"{', '.join(READINGS)}. {_SEVERAL}",
)
keep_structure = click.option(
    "--keep-structure/--no-keep-structure", default=None, help="Keep the prior's graph in the posterior."
)
ask = click.option("--ask", "questions", metavar="E", multiple=True, help='A question, such as "Q(C | A)".')
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def takes_model(command: Callable[..., None]) -> Callable[..., None]:
    """Adds MODEL and the options that change it, and passes the command `model` and `parameters` instead."""

    @click.argument("source", metavar="MODEL")
    @click.option(
        "--learn", metavar="S", multiple=True, help="A statement. Together, these form one more stage."
    )
    @click.option("--set", "values", metavar="NAME=VALUE", multiple=True, help="A parameter's value.")
    @click.option("--weight", metavar="COLUMN", help="The column of weights, if MODEL is a table of rows.")
    @click.option(
        "--drop-blank", metavar="COLUMN", multiple=True, help="Leave out a table's rows that are blank here."
    )
    @click.option(
        "--keep-blank", metavar="COLUMN", multiple=True, help="Treat blank as a state of this column."
    )
    @click.option(
        "--keep-weights", metavar="LOW HIGH", nargs=2, help="Bounds on the factor on each row's weight."
    )
    @wraps(command)
    def loading(
        source: str,
        learn: Sequence[str],
        values: Sequence[str],
        weight: str | None,
        drop_blank: Sequence[str],
        keep_blank: Sequence[str],
        keep_weights: tuple[str, str] | None,
        **rest: Any,
    ) -> None:
        model = ifthen.load(source, weight=weight, drop_blank=drop_blank, keep_blank=keep_blank).learn(*learn)
        if keep_weights:
            low, high = map(parse_number, keep_weights)
            model = model.extend(f"keep weights within [{low!r}, {high!r}]")
        parameters = {
            name: parse_number(text) for name, text in assignments(values, "--set", "s=0.7").items()
        }
        model.problem.values(parameters)
        command(model=model, parameters=parameters, **rest)

    return loading
