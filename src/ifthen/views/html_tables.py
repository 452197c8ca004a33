"""A table as HTML, for pages that are not yet made of report blocks."""

from collections.abc import Iterable, Sequence
from typing import Any

from ifthen.views.markup import Markup
from ifthen.views.report import Table


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], left: int = 1) -> Markup:
    return Table(header, list(rows), left).html()
