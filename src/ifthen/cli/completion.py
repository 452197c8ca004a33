"""ifthen completion"""

import click
from click.shell_completion import get_completion_class

from ifthen.cli import output


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script by which a shell completes commands, options and examples' names.

    For bash or zsh, add `eval "$(ifthen completion bash)"`, with its name, to the shell's start-up file. For
    fish, run `ifthen completion fish > ~/.config/fish/completions/ifthen.fish`.
    """
    completer = get_completion_class(shell)
    assert completer
    output.say(completer(context.find_root().command, {}, "ifthen", "_IFTHEN_COMPLETE").source())
