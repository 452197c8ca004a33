"""ifthen find"""

import sys
from collections.abc import Sequence
from typing import Any

import click

from ifthen import Model
from ifthen.cli import options, output
from ifthen.cli.check import takes_effort
from ifthen.studies.claims import find
from ifthen.studies.tasks import Workers
from ifthen.views import verdicts as view


@click.command("find")
@options.takes_one_model
@click.option(
    "--where", "conditions", metavar="C", multiple=True, help='One more condition, such as "P(A | B) > P(A)".'
)
@takes_effort
@options.as_json
def command(
    model: Model,
    parameters: dict[str, float],
    workers: Workers,
    as_json: bool,
    conditions: Sequence[str],
    **effort: Any,
) -> None:
    """Find a prior, or parameters, that meet some conditions.

    They are the model's `find` and `assume` lines. The exit status is 1 if nothing is found.
    """
    finding = find(model.problem, conditions, parameters, executor=workers, **effort)
    if as_json:
        output.say_json(view.finding_summary(finding))
    else:
        output.show(view.finding_report(finding))
    if finding.status != "found":
        sys.exit(1)
