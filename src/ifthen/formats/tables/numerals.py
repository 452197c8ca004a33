"""Numbers as people write them in tables: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import re
import string
import unicodedata
from collections.abc import Sequence

import numpy as np

from ifthen.arithmetic import Array

# How statistics programs and spreadsheets write a missing number. Among words, these are words.
_MISSING = re.compile(
    r"|\.[a-z_]?|na|n/a|n\.a\.?|<na>|nan|null|\\n|#(?:n/a|null!|div/0!|value!|num!|ref!|name\?)",
    re.IGNORECASE,
)
# These may also mean nil or an answer, so they are blanks only where the user says that a column has some.
_DOUBTFUL = re.compile(r"[-–—?*.…_/]+|missing", re.IGNORECASE)

_WORD_STARTS = frozenset(string.ascii_letters) - {"i", "I"} | {""}  # as no number starts, but inf
_THOUSANDS = {".": ", '’", ",": ". '’"}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{others}]\d{{3}})+|\d+)(?:\{mark}\d*)?|\{mark}\d+)(?:e[-+]?\d+)?|[-+]?inf(?:inity)?",
        re.ASCII,
    )
    for mark, others in _THOUSANDS.items()
}
_PLAIN = {mark: str.maketrans(mark, ".", others) for mark, others in _THOUSANDS.items()}
# Digits that name something, such as 007, or that a float would round.
_CODE = re.compile(r"0\d+|\d{16,}")


def _folded(text: str) -> str:
    if text.isascii() or any("<super>" in unicodedata.decomposition(c) for c in text):
        return text.lower()
    return unicodedata.normalize("NFKC", text).replace("−", "-").lower()


def decimal_marks(texts: Sequence[str]) -> list[str]:
    """The decimal marks under which every text is a number or missing."""
    return [mark for mark in _NUMBER if all(is_number(text, mark) or is_missing(text) for text in texts)]


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text))


def is_missing_sign(text: str) -> bool:
    """Whether it is a mark for a missing value that, unlike NA, is nobody's word."""
    return text[:1] in (".", "#", "<") and is_missing(text)


def may_be_missing(text: str) -> bool:
    return is_missing(text) or bool(_DOUBTFUL.fullmatch(text))


def is_number(text: str, marks: str = ".,") -> bool:
    if text[:1] in _WORD_STARTS:
        return False
    folded = _folded(text)
    return any(_NUMBER[mark].fullmatch(folded) for mark in marks)


def is_code(text: str) -> bool:
    return bool(_CODE.fullmatch(text))


def plain(text: str, mark: str) -> str:
    """A number's text as Python reads it."""
    return _folded(text).translate(_PLAIN[mark])


def parsed(texts: Sequence[str], mark: str) -> Array:
    """The numbers under one of their `decimal_marks`, with NaN for those missing."""
    return np.array([np.nan if is_missing(t) else float(plain(t, mark)) for t in texts])
