"""The numbers of a file of targets: shares, percentages or counts, with the digits that were written."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from ifthen.errors import InputError
from ifthen.formats.tables import numerals
from ifthen.formats.tables.sheet import Page, cell_text
from ifthen.worlds.variables import MOST_ROUNDING

_SHARE_WORDS = re.compile(
    r"%|\b(?:share|prop|per ?cent|pct|perc|prob|fraction|anteil|prozent)", re.IGNORECASE
)
_COUNT_WORDS = re.compile(r"\b(?:n|count|counts|freq\w*|pop\w*|total|number|people|persons|anzahl)\b", re.I)
_TARGET_WORDS = re.compile(r"\b(?:target|value|weight)s?\b", re.IGNORECASE)
_SAMPLE_WORDS = re.compile(r"\b(?:sample|survey|unweighted|observed|achieved|respondents|stichprobe)\b", re.I)
_YEAR = re.compile("(?:19|20)[0-9]{2}")
_EXPONENTS = range(-100, 101)
# No reader could doubt these.
_PLAIN = re.compile(r"[0-9]{1,15}(?:\.(?:[0-9]{1,2}|[0-9]{4,30}))?|0\.[0-9]{3}")


def names_shares(heading: str) -> bool:
    return bool(_SHARE_WORDS.search(heading.replace("_", " ")))


def names_numbers(heading: str) -> bool:
    """Whether a column's heading says that it holds targets."""
    return any(
        words.search(heading.replace("_", " ")) for words in (_SHARE_WORDS, _COUNT_WORDS, _TARGET_WORDS)
    )


def names_sample(heading: str) -> bool:
    """Whether a heading says that its numbers describe the sample, which is often set beside the targets."""
    return bool(_SAMPLE_WORDS.search(heading.replace("_", " "))) and "target" not in heading.casefold()


def is_amount(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text)) or numerals.is_number(_bare(text))


def is_figure(text: str) -> bool:
    """Whether it is a number that would not pass for a year."""
    return is_amount(text) and not _YEAR.fullmatch(text)


def is_whole(total: Decimal) -> bool:
    """Whether numbers with this sum are all the shares, or all the percentages, of something."""
    return any(abs(float(total) / whole - 1) <= MOST_ROUNDING for whole in (1, 100))


def read_amounts(
    cells: Sequence[Any], heading: str, page: Page, place: Callable[[int], str]
) -> list[Decimal]:
    """One margin's numbers. `place` says where the cell with some index is."""
    texts = [cell.strip() if isinstance(cell, str) else cell_text(cell) for cell in cells]
    if all(map(_PLAIN.fullmatch, texts)):
        return list(map(Decimal, texts))
    for index, text in enumerate(texts):
        if not is_amount(text):
            found = f"is {text[:80]!r}" if text else "is blank"
            raise InputError(f"The target in {place(index)} should be a number, but {found}.")
    typed = [not isinstance(cell, str) for cell in cells]
    readings = {mark: own for mark in ".," if (own := _reading(texts, typed, mark))}
    if not readings:
        raise InputError(f"The targets from {place(0)} on mix decimal points and decimal commas.")
    numbers = _likelier(readings, texts, heading, page, place)
    for index, number in enumerate(numbers):
        if not number.is_finite() or number < 0 or (number and number.adjusted() not in _EXPONENTS):
            raise InputError(
                f"The target in {place(index)} is {texts[index][:80]}, which no share or count is."
            )
    marked = ["%" in text for text in texts]
    if any(marked) and any(number and not mark for number, mark in zip(numbers, marked, strict=True)):
        hundredths = [n.scaleb(-2) if mark else n for n, mark in zip(numbers, marked, strict=True)]
        if not (fitting := [own for own in (numbers, hundredths) if is_whole(sum(own, Decimal()))]):
            raise InputError(f"Only some of the targets from {place(0)} on have a percent sign.")
        return fitting[0]
    return numbers


def _bare(text: str) -> str:
    return text.removesuffix("%").rstrip()


def _reading(texts: Sequence[str], typed: Sequence[bool], mark: str) -> list[Decimal] | None:
    """The numbers if `mark` is the decimal mark of the cells that are text."""
    marks = ["." if is_typed else mark for is_typed in typed]
    bare = list(map(_bare, texts))
    if not all(map(numerals.is_number, bare, marks)):
        return None
    try:
        return list(map(Decimal, map(numerals.plain, bare, marks)))
    except ArithmeticError:  # an exponent of many digits
        return [Decimal("inf")] * len(texts)


def _likelier(
    readings: dict[str, list[Decimal]],
    texts: list[str],
    heading: str,
    page: Page,
    place: Callable[[int], str],
) -> list[Decimal]:
    """Of two readings of numbers such as 1,500, the one that the others bear out."""
    first, *others = readings.values()
    if (
        not others
        or first == others[0]
        or not all(n.is_finite() and n.adjusted() in _EXPONENTS for n in first)
    ):
        return first
    decimals, thousands = sorted(readings.values(), key=sum)
    differ = [small != large for small, large in zip(decimals, thousands, strict=True)]
    if is_whole(sum(decimals, Decimal())):
        return decimals
    plain = [number for number, differs in zip(decimals, differ, strict=True) if number and not differs]
    if not plain:  # both readings give the same shares
        return thousands
    text = texts[index := differ.index(True)]
    counted = _COUNT_WORDS.search(heading.replace("_", " ")) and not names_shares(heading)
    if counted and page.dialect.usual_decimal_mark not in text:
        return thousands
    raise InputError(
        f"The target in {place(index)} is {text}, which could mean {decimals[index]} or {thousands[index]}.",
        hint="Save the numbers without thousands separators, or with two or four decimals.",
    )
