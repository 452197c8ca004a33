"""ifthen examples"""

import click

from ifthen import examples
from ifthen.cli import output
from ifthen.views.wording import text_table


@click.command("examples")
@click.argument(
    "name",
    required=False,
    shell_complete=lambda _c, _p, start: [n for n in examples.names() if n.startswith(start)],
)
def command(name: str | None) -> None:
    """List the bundled examples, or print the text of the one called NAME."""
    if name:
        output.say(examples.text(name).rstrip())
        return
    output.say(
        text_table(["Example", "About"], [(each, examples.title(each)) for each in examples.names()], left=2)
    )
    output.say(
        "\nRun one with `ifthen run NAME`. To change one, save it: `ifthen examples NAME > mine.ifthen`."
    )
