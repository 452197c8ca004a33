"""The files that commands write: figures and their look, and checks that come before the work."""

import re
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ifthen import InputError, Look, Model, progress
from ifthen.cli import options, output
from ifthen.result import require_not_among
from ifthen.views.look import checked

if TYPE_CHECKING:
    from ifthen.views.plots.style import Figure

_PER_INCH = {"": 1, "in": 1, "cm": 2.54, "mm": 25.4}
LOOK_OPTIONS = [
    click.option("--size", metavar="WxH", help="The figure's size in inches, or as in 8.5x6cm."),
    click.option(
        "--label",
        "labels",
        metavar="NAME=TEXT",
        multiple=True,
        help=r"What the figure calls a parameter, question or variable, as in `'s=$\lambda$'`.",
    ),
    click.option("--xlabel", metavar="TEXT", help="The label of the horizontal axis."),
    click.option("--ylabel", metavar="TEXT", help="The label of the vertical axis."),
    click.option("--title", metavar="TEXT", help="A title above the figure."),
    click.option("--no-notes", is_flag=True, help="Leave out the notes under the figure."),
]


def takes_look(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options for a figure's size and labels, and passes the command `look` instead."""

    @wraps(command)
    def looking(size: str | None, labels: Sequence[str], no_notes: bool, **rest: Any) -> None:
        texts = {name: rest.pop(name) for name in ("xlabel", "ylabel", "title")}
        if (size or labels or no_notes or any(texts.values())) and not (
            rest.get("pictures") or rest.get("plot")
        ):
            raise InputError("A size or a label applies to a figure.", hint="Add --plot FILE.")
        named = options.assignments(labels, "--label", "s=strength")
        command(
            look=checked({"size": _inches(size), "labels": named, "notes": not no_notes, **texts}), **rest
        )

    return options.decorated(looking, LOOK_OPTIONS)


def _inches(size: str | None) -> tuple[float, float] | None:
    if size is None:
        return None
    if not (
        found := re.fullmatch(
            r"(\d*\.?\d+) *(in|cm|mm)? *[x×] *(\d*\.?\d+) *(in|cm|mm)?", size.strip().lower()
        )
    ):
        raise InputError(f"Cannot read the size {size}.", hint="Write 6x4 for inches, or 8.5x6cm.")
    width, first, height, second = found.groups("")
    return float(width) / _PER_INCH[first or second], float(height) / _PER_INCH[second or first]


def save_figure(draw: Callable[[], "Figure"], look: Look, pictures: Sequence[str]) -> None:
    if pictures:
        from ifthen.views.plots import style

        with progress.task("Drawing"):
            figure = style.drawn(draw, look)
        for path in pictures:
            figure.save(path)
            output.say(f"Saved to {path}.", aside=True)


def check_targets(model: Model, csv: str | None, pictures: Sequence[str]) -> None:
    """Refuse files that could not be written, before the work and not after it."""
    for path in pictures:
        from ifthen.views.plots.style import picture_kind

        picture_kind(path)
    if csv and csv != "-" and Path(csv).suffix.lower() not in (".csv", ".txt"):
        raise InputError(f"Cannot write CSV to {csv}: its name must end in .csv or .txt.")
    # Only rows come from a file that could have such a name.
    rows = getattr(getattr(model.problem.prior.variables, "source", None), "path", None)
    if csv and rows and Path(csv).exists() and rows.samefile(csv):
        raise InputError(f"Cannot write {csv}: it holds the rows of the prior.")
    for path in filter(None, [csv, *pictures]):
        require_not_among(path, model.files)
        if not Path(path).parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
