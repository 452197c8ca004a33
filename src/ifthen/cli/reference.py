"""The manual's page on the commands, made from their own help. `make docs` writes it."""

import inspect
import re
from collections.abc import Iterator, Sequence

import click

from ifthen.cli import COMMANDS, main, options, saving, working


def page() -> str:
    context = click.Context(main, info_name="ifthen")
    shared = {
        "Options on a model": options.parameters_of(options.takes_model),
        "Options to compare": options.parameters_of(lambda each: options.divergences(options.readings(each))),
        "Options on a figure": options.parameters_of(saving.takes_look),
        "Options on workers": options.parameters_of(working.takes_workers),
    }
    parts = [
        "# Commands",
        "<!-- Made by `make docs` from the commands' own help. -->",
        *_paragraphs(main)[2:],
    ]
    for command in filter(None, (main.get_command(context, name) for name in COMMANDS)):
        own = _rows(command.params)
        taken = [title for title, group in shared.items() if set(_rows(group)) <= set(own)]
        own = [row for row in own if not any(row in _rows(shared[title]) for title in taken)]
        links = [f"[{title.lower()}](#{title.lower().replace(' ', '-')})" for title in taken]
        arguments = [
            each.make_metavar(context) for each in command.params if isinstance(each, click.Argument)
        ]
        parts += [f"## {command.name}", f"`{' '.join(['ifthen', str(command.name), *arguments])}`"]
        parts += [*_paragraphs(command), _table(own), f"Also the {', '.join(links)}." * bool(links)]
    for title, group in shared.items():
        parts += [f"## {title}", _table(_rows(group))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _paragraphs(command: click.Command) -> list[str]:
    paragraphs = inspect.cleandoc(command.help or "").replace("\b\n", "").split("\n\n")
    return [re.sub(r"Try: (.*)", r"Try `\1`.", " ".join(text.split())) for text in paragraphs]


def _rows(parameters: Sequence[click.Parameter]) -> list[str]:
    def cells(option: click.Parameter) -> Iterator[str]:
        for spelling, meaning in filter(None, [option.get_help_record(click.Context(main))]):
            yield from (f"`{spelling}`", " ".join(meaning.split()))

    rows = (
        [cell.replace("|", r"\|") for cell in cells(each)]
        for each in parameters
        if isinstance(each, click.Option)
    )
    return [f"| {' | '.join(row)} |" for row in rows if row]


def _table(rows: Sequence[str]) -> str:
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows]) if rows else ""


if __name__ == "__main__":
    print(page(), end="")
