"""ifthen simulate"""

from collections.abc import Sequence
from typing import Any

import click

from ifthen.cli import fit, options
from ifthen.cli.working import takes_workers
from ifthen.compiler.problem import parse_number
from ifthen.errors import InputError
from ifthen.fitting.simulation import CRITERIA, simulate, simulated_ratings
from ifthen.studies.tasks import Workers


def _numbers(_context: click.Context, _option: click.Parameter, texts: Sequence[str]) -> list[float]:
    numbers = [parse_number(part) for text in texts for part in text.split(",")]
    return [int(number) if number.is_integer() else number for number in numbers]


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
    help="SDs of the errors, on a scale from 0 to 100; by default 5,15.",
)
@click.option(
    "--items", type=int, default=4, metavar="N", help="Contents that each person rates; by default 4."
)
@click.option(
    "--before/--no-before",
    default=True,
    help="Whether each inference is rated before the conditional too; by default it is.",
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
@options.as_json
@takes_workers
def command(
    theory: Sequence[str],
    divergences: Sequence[str],
    people: Sequence[int],
    noise: Sequence[float],
    draw: Sequence[str],
    runs: int,
    criterion: str,
    plot: str | None,
    data: str | None,
    as_json: bool,
    workers: Workers,
    **design: Any,
) -> None:
    """Plan an experiment: how often would it find the true theory and its parameters?

    Makes ratings under each theory, and fits all the theories to them. Without --theory, the rivals are
    sequential under kl, inverse-kl and hellinger, and hartmann-hahn-2020.
    """
    fit.check_outputs(plot, [data], [])
    ranges = options.assignments(draw, "--draw", "s=0.3:0.9")
    design |= {"draw": {name: fit.ends(text, "--draw", "s=0.3:0.9") for name, text in ranges.items()}}
    sizes: dict[str, Any] = {
        name: values for name, values in [("people", people), ("noise", noise)] if values
    }
    if not data:
        result = simulate(
            theory,
            divergence=divergences,
            runs=runs,
            criterion=criterion,
            executor=workers,
            **sizes,
            **design,
        )
        fit.show(result, as_json, plot)
    elif len(theory) != 1 or len(people) > 1 or len(noise) > 1 or plot or as_json:
        raise InputError(
            "--data writes one data set, and nothing else.",
            hint="Give one --theory, at most one number each for --people and --noise, and no --plot or --json.",
        )
    else:
        single = {name: values[0] for name, values in sizes.items()}
        fit.save_table(data, simulated_ratings(theory[0], divergence=divergences, **single, **design))
