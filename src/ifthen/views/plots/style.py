"""The look that all figures share, and how they are saved. Matplotlib's global settings are left alone."""

import io
import logging
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib import figure
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.text import Text

from ifthen import progress
from ifthen.arithmetic import Array
from ifthen.errors import InputError
from ifthen.formats.files import FilePath, replacing
from ifthen.views.look import Look, is_mathematics, naming, relabelled
from ifthen.views.palette import COLOURS, INK, MUTED, PALE
from ifthen.views.wording import number, printable

# Without dates, the same figure makes the same file.
_METADATA: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_NOTE_POINTS, _NOTE_LINE, _MOST_NOTES = 6.5, 0.108, 4  # the line's height is in inches
_STYLE: Any = {
    "text.parse_math": False,  # names are the user's, and a $ in one is a dollar sign
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "font.family": "DejaVu Sans",
    "font.size": 8.5,
    "axes.titlesize": 9,
    "figure.titlesize": 9.5,
    "figure.labelsize": 8.5,
    "legend.fontsize": 8,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": PALE,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.6,
    "legend.frameon": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "figure.dpi": 130,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "ifthen",
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], INK),
}


@contextmanager
def styled() -> Iterator[None]:
    """The style, for a `with` block or as the decorator `@styled()` of a function that draws."""
    with matplotlib.rc_context(_STYLE):
        yield


class Figure(figure.Figure):
    """A Matplotlib figure that keeps its style whenever it is saved, and shows itself in a notebook."""

    notes: Sequence[str] = ()  # what a reader should know about the numbers in it

    def savefig(self, *args: Any, **options: Any) -> None:
        # The font of a prime is dated before 1970, of which a PDF's writer would warn.
        dates = logging.getLogger("fontTools.ttLib.tables._h_e_a_d")
        with styled(), ExitStack() as later:  # ticks and their labels are made only now
            later.callback(dates.setLevel, dates.level)
            dates.setLevel(logging.ERROR)
            super().savefig(*args, **options)

    def rendered(self, kind: str, **options: Any) -> bytes:
        """The content of a file of this kind: png, svg or pdf."""
        content = io.BytesIO()
        self.savefig(content, format=kind, metadata=_METADATA[kind], **options)
        return content.getvalue()

    def save(self, path: FilePath) -> None:
        """Write a .png, .svg or .pdf file. One that exists is replaced only once the new one is whole."""
        kind = picture_kind(path)
        with progress.task("Drawing"), replacing(path) as draft:
            draft.write_bytes(self.rendered(kind))

    def _repr_png_(self) -> bytes:
        return self.rendered("png", dpi="figure")


@styled()
def drawn(draw: Callable[[], Figure], look: Look) -> Figure:
    """The figure that `draw` makes, with the user's look. Names from a model are never read as mathematics."""
    with naming(look.get("labels") or {}) as labelled:
        drawing = draw()
    width, height = look.get("size") or drawing.get_size_inches()
    for key in list(drawing.legends) if look.get("size") else ():  # for the new width
        key.remove()
        _key(drawing, key.legend_handles, [text.get_text() for text in key.get_texts()], width)
    for text in drawing.findobj(Text):
        text.set_parse_math(all("$" not in _without(line, labelled) for line in text.get_text().split("\n")))
    for axes in (axes for axes in drawing.axes if axes.get_label() != "<colorbar>"):
        for given, axis in [(look.get("xlabel"), axes.xaxis), (look.get("ylabel"), axes.yaxis)]:
            if given is not None:
                axis.label.set(text=given, parse_math=True)
    if title := look.get("title"):
        drawing.suptitle(title, parse_math=True)
    lines = _note_lines(drawing.notes if look.get("notes", True) else (), width)
    room = _NOTE_LINE * (len(lines) + 1) if lines else 0  # under the figure, which keeps its own size
    drawing.set_size_inches(width, height + room)
    if lines:
        _lift(drawing, room / (height + room))
        place = 0.08 / width, _NOTE_LINE / 2 / (height + room)
        drawing.text(*place, "\n".join(lines), size=_NOTE_POINTS, color=MUTED, va="bottom", in_layout=False)
    return drawing


def _without(line: str, labels: Iterable[str]) -> str:
    for label in sorted(labels, key=len, reverse=True):
        line = line.replace(label, "")
    return line


def _note_lines(notes: Sequence[str], width: float) -> list[str]:
    shown = [f"Note: {label(note, 600, named=False)}" for note in notes[:_MOST_NOTES]]
    shown += [f"And {len(notes) - _MOST_NOTES:,} more notes."] * (len(notes) > _MOST_NOTES)
    letters = int(width * 72 / (0.56 * _NOTE_POINTS))
    return [line for note in shown for line in textwrap.wrap(note.replace("`", ""), letters)]


def _lift(drawing: Figure, share: float) -> None:
    """Leave the lowest share of the figure empty."""
    taken = share
    for key in drawing.legends:  # once it has an anchor, the layout no longer makes room for it
        key.set_bbox_to_anchor((0, share, 1, 1 - share))
        taken += key.get_window_extent().height / drawing.bbox.height + 0.06 / drawing.get_figheight()
    if engine := drawing.get_layout_engine():
        engine.set(rect=(0, taken, 1, 1 - taken))  # type: ignore[call-arg]
    for axes in () if engine else drawing.axes:
        left, bottom, width, height = axes.get_position().bounds
        axes.set_position((left, share + bottom * (1 - share), width, height * (1 - share)))


def new_figure(width: float, height: float) -> Figure:
    """An empty figure of this size in inches. Call it, and draw, within `styled`."""
    return Figure(figsize=(width, height), layout="constrained")


def picture_kind(path: FilePath) -> str:
    """The format that a file's name asks for. Commands call it before their work, to fail early."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in _METADATA:
        raise InputError(f"Cannot write a figure to {path}: its name must end in .png, .svg or .pdf.")
    return kind


def label(text: str, most: int = 48, named: bool = True) -> str:
    """A name's label if the user gave one; else the text on one line, cut in the middle if it is too long."""
    if named and (given := relabelled(text)) is not None:
        return given
    text = printable(text).replace("\n", " ")
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def visible_length(text: str) -> int:
    """About how many letters wide a label is, with each command of TeX counted as one."""
    return len(re.sub(r"\\[a-zA-Z]+", "x", re.sub(r"[${}^_]", "", text)) if is_mathematics(text) else text)


def panels(count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """A figure with so many panels of this size in inches."""
    rows = -(-count // columns)
    drawing = new_figure(columns * size[0], rows * size[1])
    return drawing, [drawing.add_subplot(rows, columns, number + 1) for number in range(count)]


def columns_for(count: int) -> int:
    return count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4


def set_scale(axis: Axis, values: Array) -> None:
    """Make an axis logarithmic if these rising values are evenly spread on that scale."""
    if len(values) < 3 or values[0] <= 0 or values[-1] < 50 * values[0]:
        return
    steps = np.diff(np.log(values))
    if steps.max() < 1.6 * steps.min():
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
        axis.set_major_formatter(lambda value, _: number(value))  # the usual labels are mathtext
        axis.set_minor_formatter("")


def legend(drawing: Figure, entries: Mapping[str, Any]) -> None:
    """One legend under all the panels, in as few rows as fit."""
    if entries:
        rows = _key(
            drawing, list(entries.values()), [label(name) for name in entries], drawing.get_figwidth()
        )
        drawing.set_figheight(drawing.get_figheight() + 0.17 * rows + 0.1)


def _key(drawing: Figure, handles: Sequence[Any], names: Sequence[str], room: float) -> int:
    """Add a legend that is at most `room` inches wide, and return its number of rows."""
    widths = [0.06 * visible_length(name) + 0.53 for name in names]
    columns = len(names) if sum(widths) < room else max(1, int(room / max(widths)))
    rows = -(-len(names) // columns)
    spacing: dict[str, Any] = {"handlelength": 2.8, "handletextpad": 0.5, "columnspacing": 1.3}
    drawing.legend(handles, names, loc="outside lower center", ncols=-(-len(names) // rows), **spacing)
    return rows
