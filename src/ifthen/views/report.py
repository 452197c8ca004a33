"""A report is a sequence of blocks. `as_text` draws it for a terminal, and `as_html` for a notebook or a page.

A plain string is a paragraph, in which backquotes mark code. Empty blocks and None are left out. Text stays
text in both drawings: only `Markup`, which `tag` makes, reaches a page unescaped.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from ifthen.views.markup import Content, Markup, joined, tag
from ifthen.views.wording import paragraph, printable, text_table

HTML_ROWS = 200  # of one table
_STYLE = Markup(
    "<style>.ifthen>svg{max-width:100%;height:auto}.ifthen p{margin:4px 0 8px}"
    ".ifthen table{margin:0 0 10px}.ifthen th,.ifthen td{padding:3px 8px;text-align:right}"
    ".ifthen .text{text-align:left!important}.ifthen .entry{margin:0 0 8px}.ifthen .entry p{margin:2px 0}"
    ".ifthen .proved{color:#008060}.ifthen .refuted{color:#D5402B}</style>"
)


class Styled(str):
    """A cell or paragraph that a page shows as `markup`, such as a heading with its colour, or a button."""

    markup: Content

    def __new__(cls, text: str, markup: Content) -> Self:
        styled = super().__new__(cls, text)
        styled.markup = markup
        return styled


class Drawn(ABC):
    """A block other than a plain paragraph."""

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def html(self) -> Content: ...


ReportBlock = str | Drawn | None


@dataclass(frozen=True)
class ReportTable(Drawn):
    """The first `left` columns hold text, and the others numbers. A table without rows is nothing."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1

    def text(self) -> str:
        return text_table(self.header, self.rows, self.left) if self.rows else ""

    def html(self) -> Markup:
        def line(cell: str, cells: Sequence[str]) -> Markup:
            kinds = ["text" if i < self.left else None for i in range(len(cells))]
            return tag("tr", (tag(cell, _cell(own), class_=k) for own, k in zip(cells, kinds, strict=True)))

        body = [line("td", row) for row in islice(self.rows, HTML_ROWS)]
        if len(self.rows) > HTML_ROWS:
            body.append(line("td", [f"and {len(self.rows) - HTML_ROWS:,} more"]))
        return tag("table", tag("thead", line("th", self.header)), tag("tbody", body)) if body else Markup()


@dataclass(frozen=True)
class Lines(Drawn):
    """Short paragraphs with no gap between them. `kind` is their class on a page."""

    lines: Sequence[str]
    kind: str | None = None

    def text(self) -> str:
        return "\n".join(paragraph(line, "  ") for line in self.lines if line)

    def html(self) -> Content:
        return [tag("p", worded(line), class_=self.kind) for line in self.lines if line]


@dataclass(frozen=True)
class Points(Drawn):
    """A list with bullets."""

    points: Sequence[str]

    def text(self) -> str:
        return "\n".join(paragraph(f"- {point}", "  ") for point in self.points)

    def html(self) -> Content:
        return tag("ul", (tag("li", worded(point)) for point in self.points)) if self.points else None


@dataclass(frozen=True)
class Verbatim(Drawn):
    """Text that must not be wrapped, such as a formula, a command or a map in characters."""

    content: str

    def text(self) -> str:
        return self.content

    def html(self) -> Content:
        return tag("pre", self.content) if self.content else None


@dataclass(frozen=True)
class Entry(Drawn):
    """A `label`, such as a verdict's status, before a `title` in code, with a `body` set under the title."""

    label: str
    title: str
    body: Sequence[ReportBlock] = ()
    indent: int = 11

    def text(self) -> str:
        margin = " " * max(self.indent, len(self.label) + 1)
        parts = [
            paragraph(margin + block, margin)
            if isinstance(block, str)
            else "\n".join(margin + line for line in block.text().splitlines())
            for block in self.body
            if block
        ]
        return "\n".join([self.label.ljust(len(margin)) + self.title, *filter(None, parts)])

    def html(self) -> Markup:
        heading = tag("div", tag("strong", self.label, class_=self.label), " ", tag("code", self.title))
        return tag("div", heading, as_html(self.body), class_="entry")


@dataclass(frozen=True)
class Picture(Drawn):
    """Markup that only a page can show. A terminal gets `instead`."""

    markup: Content
    instead: str = ""

    def text(self) -> str:
        return self.instead

    def html(self) -> Content:
        return self.markup


@dataclass(frozen=True, repr=False)
class Report(Drawn):
    """Blocks that show themselves: as text when printed, and as HTML in a notebook."""

    blocks: Sequence[ReportBlock]

    def text(self) -> str:
        return as_text(self.blocks)

    def html(self) -> Markup:
        return as_html(self.blocks)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return for_notebook(self.blocks)


def notes(texts: Iterable[str]) -> Lines:
    """Notes as every report gives them, each once."""
    return Lines([f"Note: {text}" for text in dict.fromkeys(texts)], "note")


def records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Columns, as lists or arrays, in the form that JSON gives a table: an object for each row."""
    lists = (column if isinstance(column, list) else column.tolist() for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def as_text(blocks: Iterable[ReportBlock]) -> str:
    texts = (paragraph(block) if isinstance(block, str) else block.text() for block in blocks if block)
    return printable("\n\n".join(filter(None, texts)))


def as_html(blocks: Iterable[ReportBlock]) -> Markup:
    """The blocks for a page that has a style sheet of its own."""
    return joined(tag("p", worded(b)) if isinstance(b, str) else b.html() for b in blocks if b)


def for_notebook(blocks: Iterable[ReportBlock]) -> Markup:
    """The blocks with the little style that they need; what `_repr_html_` returns."""
    return tag("div", _STYLE, as_html(blocks), class_="ifthen")


def _cell(text: str) -> Content:
    return text.markup if isinstance(text, Styled) else text


def worded(text: str) -> Content:
    if isinstance(text, Styled | Markup) or text.count("`") % 2:
        return _cell(text)
    return [tag("code", part) if position % 2 else part for position, part in enumerate(text.split("`"))]
