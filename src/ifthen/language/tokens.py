"""The words, numbers and symbols of one line."""

import re
import unicodedata
from typing import NamedTuple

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
    rf"""[\s\u200b\u2060\ufeff]*+(?:[.?](?={_CLOSING})\s*+)?(?:
      (?P<number>{_NUMBER})
    | (?P<word>{_WORD})
    | (?P<symbol>{_LONG_SYMBOLS}|[{re.escape("".join(text for text in _SYMBOLS if len(text) == 1))}])
    | (?P<quoted>"(?:[^"]|"")*+"|[“„”][^“”"]*+[“”"]|['‘’][^'’]*+['’])
    | (?P<end>\#.*|$)
    | (?P<stray>.))""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: str  # number, symbol, word, quoted or end
    text: str
    key: str  # what grammar matches: a symbol's plain spelling, or a word in lower case
    start: int
    end: int


def tokenize(source: str, file: str, line: int) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(source):
        kind = match.lastgroup or ""
        text, key = match[kind], ""
        start, end = match.span(kind)
        if kind == "symbol":
            key = _SYMBOLS[text]
        elif kind == "word":
            text = text if text.isascii() else plain(text)
            key = text.lower()
        elif kind == "quoted":
            text = text[1:-1].replace('""', '"')
        elif kind == "end":
            tokens.append(Token(kind, "", "", start, start + 1))
            break
        elif kind == "stray":
            span = Span(file, line, start + 1, end + 1, source)
            if text in "\"'“”„‘’":
                raise InputError("This quotation mark is never closed.", span)
            hint = 'Put a name that holds such a character in quotes, as in Age = "12+".'
            raise InputError(f"The character {text!r} has no meaning here.", span, hint)
        tokens.append(tuple.__new__(Token, (kind, text, key, start, end)))  # quicker than Token(...)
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
