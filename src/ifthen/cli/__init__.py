"""The command line. Each command is the `command` of the module named after it, imported when it is used."""

import atexit
import gc
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

from ifthen.cli import output
from ifthen.errors import suggest

COMMANDS = [
    "run",
    "examples",
    "sweep",
    "arguments",
    "plot",
    "check",
    "derive",
    "find",
    "papers",
    "fit",
    "simulate",
    "explore",
    "completion",
]
_PATHS = "FILE", "DIR", "DATA"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = import_module(f"ifthen.cli.{cmd_name}").command
            for each in command.params if ctx.resilient_parsing else ():
                if each.type is click.STRING and (each.metavar or each.name or "").upper().startswith(_PATHS):
                    each.type = click.Path()  # which makes the shell offer the names of files
            return command
        if not ctx.resilient_parsing:  # as it is while a shell completes a word
            ctx.fail(f"There is no command {cmd_name}. {suggest(cmd_name, COMMANDS, 'commands')}")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = filter(None, (self.get_command(ctx, name) for name in COMMANDS))
        with formatter.section("Commands"):  # click would cut each summary to one line
            formatter.write_dl([(str(each.name), each.get_short_help_str(200)) for each in commands])

    def make_context(self, *args: Any, **options: Any) -> click.Context:
        with output.reporting(as_json=False):  # --help and --version print from here
            return super().make_context(*args, **options)

    def invoke(self, ctx: click.Context) -> None:
        with output.reporting(as_json="--json" in ctx.args):
            super().invoke(ctx)


@click.group(
    "ifthen",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ifthen")
def main() -> None:
    """Learn "if A then C" or "that rate is really 30%": find the closest beliefs that satisfy it.

    Try: ifthen run ski-trip

    Exit status: 0 done, 1 a claim is refuted, 2 bad input, 3 conflict, 4 a limit was met, 5 output could not
    be written, 70 a fault in ifthen itself, 130 interrupted.
    """
    atexit.register(gc.freeze)  # the collections at exit would take a tenth of a small job's time
    if isinstance(sys.stdout, TextIOWrapper):  # a pipe on Windows cannot take a Greek name
        sys.stdout.reconfigure(errors="backslashreplace")
