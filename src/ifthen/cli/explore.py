"""ifthen explore"""

import os
import webbrowser
from pathlib import Path
from threading import Thread

import click

import ifthen
from ifthen.cli import options
from ifthen.errors import optional


@click.command("explore")
@click.argument("source", metavar="[MODEL]", default="", shell_complete=options.complete_model)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any that is free.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option(
    "--time-limit",
    type=click.IntRange(1, 86_400),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="When a computation is stopped.",
)
def command(source: str, port: int, no_browser: bool, time_limit: int) -> None:
    """Open a page on this machine where sliders move the beliefs.

    MODEL is a .ifthen file, which need not exist yet, a network file, a table of rows, or the name of a
    bundled example. By default it is the model that you last worked on there, or else ski-trip.
    """
    is_file = os.path.isfile(source)  # noqa: PTH113 (Path raises on odd names)
    is_new = source.lower().endswith(".ifthen") and not os.path.lexists(source)
    if is_new and not os.path.isdir(Path(source).parent):  # noqa: PTH112
        raise ifthen.InputError(f"There is no folder {Path(source).parent} for a new model.")
    if source and not (is_file or is_new):
        ifthen.load(source)  # refuses all but an example; a file's mistakes are shown on the page
    for module in ("starlette", "uvicorn"):
        optional(module, "explore")
    from ifthen.explorer.server import serve

    def announce(address: str) -> None:
        click.echo(address)
        if is_new:
            click.echo(f"There is no file {source} yet. Save on the page makes it.", err=True)
        click.echo("The explorer is running at this address. Press Ctrl+C to stop it.", err=True)
        if not no_browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()

    serve(Path(source) if is_file or is_new else source, port, time_limit, announce)
