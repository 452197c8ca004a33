"""The colours that every picture shares."""

from collections.abc import Iterable
from itertools import cycle

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D5402B", "#CC79A7", "#56B4E9", "#6B4C9A", "#555555"]
COLOURED = len(COLOURS)  # curves that colour can tell apart
INK, MUTED, GREY, PALE = "#222222", "#5F6368", "#9AA0A6", "#E8EAED"


def colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(names, cycle(COLOURS)))
