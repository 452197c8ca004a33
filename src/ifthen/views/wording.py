"""Numbers, tables and paragraphs as people read them."""

import textwrap
from collections.abc import Iterable, Sequence


def number(value: float, digits: int = 4) -> str:
    """A number to so many significant digits, never rounded to a certainty that it is not."""
    while value != 1 and float(f"{value:.{digits}g}") == 1 and digits < 12:
        digits += 1
    whole = len(f"{abs(value):.0f}")
    return f"{value:.{max(digits, whole) if whole < 13 else digits}g}".replace("e-0", "e-")


def column_number(value: float, digits: int = 4) -> str:
    """A number with so many decimals, to line up in a table, unless that would hide it or round it to 1."""
    if value == 0 or (1e-3 <= abs(value) < 1e12 and not 1e-12 < abs(1 - value) < 10.0**-digits):
        return f"{value:.{digits}f}"
    return number(value, digits)


def signed(value: float) -> str:
    """A difference or slope, as `column_number` gives it, with its sign."""
    return ("+" if value > 0 else "") + column_number(value) if value else "0"


def printable(text: str) -> str:
    """Text without the control characters by which a name in a file could steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> str:
    """A plain table that survives pasting. The first `left` columns are set to the left, the others to the right."""
    lines = [list(header), *map(list, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    aligned = [
        "   ".join(
            cell.ljust(width) if i < left else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        for line in lines
    ]
    return "\n".join(line.rstrip() for line in aligned)


def paragraph(text: str, indent: str = "") -> str:
    """Text wrapped to the width of a handout, with no break at an equals sign."""
    glued = text.replace(" = ", "\0=\0")
    wrapped = textwrap.fill(
        glued, 88, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return wrapped.replace("\0", " ")
