"""ifthen papers"""

import click

from ifthen import InputError
from ifthen.cli import output
from ifthen.cli.working import takes_workers
from ifthen.studies.tasks import Workers


@click.command("papers")
@click.argument("folder", metavar="DIR")
@click.option(
    "--points",
    type=click.IntRange(100, 10**8),
    default=20_000,
    show_default=True,
    help="At which each claim is searched.",
)
@click.option(
    "--proof-seconds",
    type=click.FloatRange(0, 3600),
    default=10,
    show_default=True,
    help="For each proof; 0 tries none.",
)
@takes_workers
def command(folder: str, points: int, proof_seconds: float, workers: Workers) -> None:
    """Reproduce the two papers behind ifthen: six figures, their models, and a report.

    The papers are Hartmann and Hahn (2020), and Eva, Hartmann and Singmann (2019). Open DIR/report.html.
    """
    from ifthen.papers.report import write
    from ifthen.studies.closed_forms.worker import require_extra

    try:
        if proof_seconds:
            require_extra()
    except InputError as error:  # said once, and not beside every verdict
        output.say(f"The claims will be searched, but not proved. {error}")
        proof_seconds = 0

    written = write(folder, workers, points, proof_seconds)
    for path in written.kept:
        output.say(f"Kept your {path}, which differs from the model in the report.")
    output.say(f"Wrote the six figures as PNG and PDF, and their models. Open {written.report}")
