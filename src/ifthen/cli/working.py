"""Where a long command runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from ifthen.errors import InputError

if TYPE_CHECKING:
    from ifthen.studies.tasks import Workers

cores = click.option(
    "--cores",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="How many of this machine's cores to use; by default all.",
)
cluster = click.option(
    "--cluster", "address", metavar="ADDRESS", help="Run on the Dask scheduler at this address."
)


@contextmanager
def workers(cores: int | None, address: str | None) -> Iterator["Workers"]:
    import logging

    from ifthen.studies import tasks

    if cores and address:
        raise InputError("Give --cores for this machine or --cluster for others, but not both.")
    # It logs a traceback when the scheduler is lost, which we report in a sentence.
    logging.getLogger("distributed.client").disabled = True
    with tasks.cluster(address) if address else nullcontext() as executor:
        yield tasks.Workers(executor, cores)


def takes_workers(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --cores and --cluster, and passes the command `workers` in their place."""

    @wraps(command)
    def working(cores: int | None, address: str | None, **rest: Any) -> None:
        with workers(cores, address) as chosen:
            command(workers=chosen, **rest)

    return cores(cluster(working))
