"""ifthen check"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import click

from ifthen import Model
from ifthen.cli import options, output
from ifthen.cli.working import takes_workers
from ifthen.errors import InputError
from ifthen.studies.claims import check
from ifthen.studies.claims.checking import POINTS, PROOF_SECONDS
from ifthen.studies.tasks import Workers
from ifthen.views import verdicts as view


def takes_effort(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of the search and the proof."""
    points = click.option(
        "--points", type=int, default=POINTS, show_default=True, help="About how many the search may try."
    )
    seconds = click.option(
        "--proof-seconds",
        type=float,
        default=PROOF_SECONDS,
        show_default=True,
        help="The processor's time for a proof; with 0, none is tried.",
    )
    seed = click.option("--seed", type=int, default=0, show_default=True, help="The seed of the search.")
    return points(seconds(seed(takes_workers(command))))


@click.command("check")
@options.takes_one_model
@click.option("--claim", "claims", metavar="C", multiple=True, help='One more claim, such as "Q(A) < P(A)".')
@click.option("--assume", metavar="C", multiple=True, help='One more assumption, such as "p > q".')
@takes_effort
@options.as_json
def command(
    model: Model,
    parameters: dict[str, float],
    workers: Workers,
    as_json: bool,
    claims: Sequence[str],
    assume: Sequence[str],
    **effort: Any,
) -> None:
    """Prove each claim over the parameters' ranges, or find a counterexample.

    A parameter given with --set is fixed. The exit status is 1 if a claim is refuted, and otherwise 2 if one
    cannot be judged.
    """
    verdicts = check(model.problem, parameters, claims=claims, assume=assume, executor=workers, **effort)
    run = ["ifthen", "run", *options.repeated()] + ["--only-asked"] * bool(model.problem.questions)
    if as_json:
        output.say_json({"verdicts": [view.summary(verdict, run) for verdict in verdicts]})
    else:
        output.show(view.report(verdicts, run))
    for status, code in (("refuted", 1), ("unjudged", InputError.exit_status)):
        if any(verdict.status == status for verdict in verdicts):
            sys.exit(code)
