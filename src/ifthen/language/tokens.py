"""The words, numbers and symbols of one line."""

import re
import unicodedata

from ifthen.errors import InputError, Span
from ifthen.language.keywords import RESERVED

_SPELLINGS = {
    "not": "¬ ~ ∼ ˜ !",
    "and": "∧ & &&",
    "or": "∨ ||",
    "implies": "→ ⇒ -> =>",
    "iff": "↔ ⇔ <-> <=>",
    "in": "∈",
    "=": "==",
    "!=": "≠ <>",
    "<=": "≤ ⩽",
    ">=": "≥ ⩾",
    "-": "− – — ‐ ‑",
    "*": "× · ⋅ ∗",
    "/": "÷ ∕ ⁄",
    "^": "** ˆ",
    "|": "∣ │",
    "±": "∓ +- +− +– -+ +/- +/− +/– -/+",
}
_SYMBOLS = {spelling: symbol for symbol, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_SYMBOLS |= {symbol: symbol for symbol in ["!=", "<=", ">=", *"=<>+-*/^|()[]{},:;%±"]}

_CLOSING = r"\s*+(?:[#;]|$)"  # what follows a full stop that ends a line
_NUMBER = rf"(?:[0-9]++(?:\.(?!{_CLOSING})[0-9]*+)?|\.[0-9]++)(?:[eE][-+−]?[0-9]++)?(?!\w|\.(?!{_CLOSING}))"
_WORD = r"(?:[^\Wˆ]++|[\u0300-\u036f])++['’′]*+"
_LONG_SYMBOLS = "|".join(re.escape(text) for text in sorted(_SYMBOLS, key=len, reverse=True) if len(text) > 1)
_TOKEN = re.compile(
    rf"""([\s\u200b\u2060\ufeff]*+(?:[.?](?={_CLOSING})\s*+)?)(?:
      ((?![0-9]){_WORD})
    | ({_NUMBER})
    | ([(),]|{_LONG_SYMBOLS}|[{re.escape("".join(text for text in _SYMBOLS if len(text) == 1))}])
    | ({_WORD} | "(?:[^"]|"")*+" | [“„”][^“”"]*+[“”"] | ['‘’][^'’]*+['’] | \#.* | . | $))""",
    re.VERBOSE | re.DOTALL,
)
_QUOTATION_MARKS = "\"'“”„‘’"


class Token:
    """`kind` is number, symbol, word, quoted or end.

    `key` is what grammar matches: a symbol's plain spelling, or a word in lower case.
    """

    __slots__ = ("end", "key", "kind", "start", "text")

    def __init__(self, kind: str, text: str, key: str, start: int, end: int) -> None:
        self.kind, self.text, self.key = kind, text, key
        self.start, self.end = start, end


def tokenize(source: str, file: str, line: int) -> list[Token]:
    tokens, end = [], 0
    for gap, word, number, symbol, other in _TOKEN.findall(source):
        start = end + len(gap)
        end = start + len(word or number or symbol or other)
        if symbol:
            tokens.append(Token("symbol", symbol, _SYMBOLS[symbol], start, end))
        elif number:
            tokens.append(Token("number", number, "", start, end))
        elif word := word or (other if other[:1].isdigit() else ""):
            word = word if word.isascii() else plain(word)
            tokens.append(Token("word", word, word.lower(), start, end))
        elif not other or other[0] == "#":
            tokens.append(Token("end", "", "", start, start + 1))
            break
        elif len(other) > 1:
            tokens.append(Token("quoted", other[1:-1].replace('""', '"'), "", start, end))
        else:
            span = Span(file, line, start + 1, end + 1, source)
            if other in _QUOTATION_MARKS:
                raise InputError("This quotation mark is never closed.", span)
            hint = 'Put a name that holds such a character in quotes, as in Age = "12+".'
            raise InputError(f"The character {other!r} has no meaning here.", span, hint)
    return tokens


def plain(word: str) -> str:
    """A word without the ligatures, italics and subscripts of typeset text. A superscript is not a digit."""
    if word.isascii() or any("<super>" in unicodedata.decomposition(c) for c in word):
        return word
    return unicodedata.normalize("NFKC", word).replace("’", "'").replace("′", "'")


def quoted(name: str) -> str:
    """A name as it must be written in a model."""
    if name.isascii() and name.isidentifier() and name.lower() not in RESERVED:
        return name
    if re.fullmatch(_WORD, name) and plain(name) == name and name.lower() not in RESERVED:
        return name
    return name if re.fullmatch(_NUMBER, name) else '"' + name.replace('"', '""') + '"'
