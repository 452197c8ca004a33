"""ifthen simulate"""

from collections.abc import Sequence
from typing import Any

import click

from ifthen.cli import fit, options, saving
from ifthen.cli.working import takes_workers
from ifthen.compiler.parameters import parse_number
from ifthen.errors import InputError
from ifthen.fitting.experiment import SPREAD
from ifthen.fitting.simulation import CRITERIA, simulate, simulated_ratings
from ifthen.studies.tasks import Workers
from ifthen.views.look import Look


def _numbers(_context: click.Context, _option: click.Parameter, texts: Sequence[str]) -> list[float | str]:
    """The numbers of a repeated option with commas. Words are passed on, for `simulate` to judge."""
    parts = [part.strip() for text in texts for part in text.split(",")]
    found = [part if part.isalpha() else float(parse_number(part)) for part in parts]
    return [int(each) if isinstance(each, float) and each.is_integer() else each for each in found]


@fit.with_settings
@click.command("simulate")
@fit.theory
@options.divergences
@click.option(
    "--people", metavar="N,...", multiple=True, callback=_numbers, help="Numbers of people; by default 20,60."
)
@click.option(
    "--noise",
    metavar="SD,...",
    multiple=True,
    callback=_numbers,
    help="SDs of the errors, on a scale from 0 to 100; by default 5,15. Add the word `censored` to fit them so, "
    "or say `binary` for yes-or-no answers.",
)
@click.option(
    "--items", type=int, default=4, metavar="N", help="Contents that each person rates; by default 4."
)
@click.option(
    "--questions",
    metavar="LABEL,...",
    multiple=True,
    help="What is rated; by default the four inferences, or in a theory without a conditional all that it asks.",
)
@click.option("--trials", type=int, default=1, metavar="N", help="How often each yes-or-no question is put.")
@click.option("--groups", type=int, metavar="N", help="Conditions between people, for --share NAME=group.")
@click.option(
    "--given",
    metavar="NAME[=V,...]",
    multiple=True,
    help="A parameter that is measured for each person and item, or that takes these values in the groups.",
)
@click.option("--given-noise", type=float, default=0, metavar="SD", help="The error of those measurements.")
@click.option(
    "--spread",
    type=float,
    default=SPREAD,
    metavar="SD",
    help=f"Of the log odds of a pooled parameter over people; by default {SPREAD}.",
)
@click.option(
    "--before/--no-before",
    default=None,
    help="Whether each question is rated before the conditional too; by default it is.",
)
@click.option("--reversed", is_flag=True, help="Give each person half of the conditionals reversed.")
@fit.share
@click.option(
    "--draw", metavar="NAME=LOW:HIGH", multiple=True, help="The range of a parameter's true values."
)
@click.option(
    "--runs",
    type=int,
    default=40,
    metavar="N",
    help="Data sets for each theory, number of people and noise; by default 40.",
)
@click.option(
    "--criterion",
    type=click.Choice(list(CRITERIA)),
    default="aic",
    help="What picks the winner; by default aic.",
)
@fit.seed
@fit.plot
@click.option("--data", metavar="FILE", help="Only write one data set, from one theory, to a .csv file.")
@saving.takes_look
@options.as_json
@takes_workers
def command(
    theory: Sequence[str],
    divergences: Sequence[str],
    people: Sequence[int],
    noise: Sequence[float | str],
    questions: Sequence[str],
    given: Sequence[str],
    draw: Sequence[str],
    runs: int,
    criterion: str,
    plot: str | None,
    data: str | None,
    look: Look,
    as_json: bool,
    workers: Workers,
    **design: Any,
) -> None:
    """Plan an experiment: how often would it find the true theory and its parameters?

    Makes ratings under each theory, and fits all the theories to them. Without --theory, the rivals are
    sequential under kl, inverse-kl and hellinger, and hartmann-hahn-2020.
    """
    fit.check_outputs(plot, [data], theory)
    ranges = options.assignments(draw, "--draw", "s=0.3:0.9")
    design = fit.settings(design) | {
        "divergence": divergences,
        "noise": noise or None,
        "questions": [label for text in questions for label in options.listed(text)],
        "draw": {name: fit.ends(text, "--draw", "s=0.3:0.9") for name, text in ranges.items()},
        "given": {
            name: text if text[:1].isalpha() else [float(parse_number(part)) for part in text.split(",")]
            for name, text in fit.given_columns(given, "mostly=0,1").items()
        },
    }
    if not data:
        design |= {"people": people} if people else {}
        fit.show(
            simulate(theory, runs=runs, criterion=criterion, executor=workers, **design), as_json, plot, look
        )
    elif len(theory) != 1 or len(people) > 1 or plot or as_json:
        raise InputError(
            "--data writes one data set, and nothing else.",
            hint="Give one --theory, at most one number each for --people and --noise, and no --plot or --json.",
        )
    else:
        design |= {"people": people[0]} if people else {}
        fit.save_table(data, simulated_ratings(theory[0], **design))
