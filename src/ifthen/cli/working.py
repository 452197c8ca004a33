"""Where a long command runs."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any

import click

from ifthen.errors import InputError
from ifthen.studies.tasks import Workers, cluster


def takes_workers(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --cores and --cluster, and passes the command `workers` in their place."""

    @click.option(
        "--cores",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="How many of this machine's cores to use; by default all.",
    )
    @click.option(
        "--cluster", "address", metavar="ADDRESS", help="Run on the Dask scheduler at this address."
    )
    @wraps(command)
    def working(cores: int | None, address: str | None, **rest: Any) -> None:
        if cores and address:
            raise InputError("Give --cores for this machine or --cluster for others, but not both.")
        if address:
            import logging

            # It logs a traceback when the scheduler is lost, which we report in a sentence.
            logging.getLogger("distributed.client").disabled = True
        with ExitStack() as stack:
            executor = stack.enter_context(cluster(address)) if address else None
            command(workers=Workers(executor, cores), **rest)

    return working
