"""The manual's page on the commands, made from their own help. `make docs` writes it."""

import inspect
import re
from collections import defaultdict

import click

from ifthen.cli import COMMANDS, main

# These pages explain their command's own options at length, so the reference only names them.
GUIDES = {
    "arguments": "arguments.md",
    "papers": "papers.md",
    "fit": "fitting.md",
    "simulate": "planning.md",
}


def page() -> str:
    context = click.Context(main, info_name="ifthen")
    commands = {name: command for name in COMMANDS if (command := main.get_command(context, name))}
    takers: dict[tuple[str, str], list[str]] = defaultdict(list)  # of each option's spelling and meaning
    for name, command in commands.items():
        for option in command.params:
            if isinstance(option, click.Option) and (record := option.get_help_record(context)):
                takers[record].append(name)
    groups: dict[tuple[str, ...], list[tuple[str, str]]] = defaultdict(list)
    for record, names in takers.items():
        groups[tuple(names)].append(record)

    parts = ["# Commands", "<!-- Made by `make docs`. -->", *_paragraphs(main)[1:]]
    parts += ["Most commands also take [shared options](#shared-options)."]
    for name, command in commands.items():
        words = [each.make_metavar(context) for each in command.params if isinstance(each, click.Argument)]
        parts += [f"## {' '.join([name, *words])}"]
        own = groups.pop((name,), [])
        if name in GUIDES:
            flags = ", ".join(
                f"`{flag}`" for spelling, _ in own for flag in re.findall(r"--[\w-]+", spelling)
            )
            parts += [f"{_paragraphs(command)[0]} [Its page]({GUIDES[name]}) explains {flags}."]
        else:
            parts += [" ".join(_paragraphs(command)), _listed(own)]
    parts += ["## Shared options"]
    for sharers, records in groups.items():
        parts += [f"**{', '.join(sharers)}**", _listed(records)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _paragraphs(command: click.Command) -> list[str]:
    """A command's help, without the examples, which the other pages give."""
    paragraphs = inspect.cleandoc(command.help or "").replace("\b\n", "").split("\n\n")
    return [text for each in paragraphs if (text := re.sub(r" ?Try: .*", "", " ".join(each.split())))]


def _listed(records: list[tuple[str, str]]) -> str:
    return "\n".join(f"- `{spelling}` {' '.join(meaning.split())}" for spelling, meaning in records)


if __name__ == "__main__":
    print(page(), end="")
