"""The text of a network file, and errors that point into it."""

import re
from itertools import islice

from ifthen import limits
from ifthen.errors import InputError, Span
from ifthen.priors.origin import Document

UNDECODED = "\ufffd"
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
# The slashes of an address in a property do not start a comment.
C_COMMENTS = r"/(?<!:/)/[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_STATEMENTS = 2**24
_WORD = re.compile(r'"[^"\n]*"|[^\s,;(){}]+|[^\s(]')
_ENTRY = re.compile(r"\S+")


class TextSource:
    """A place in the file is an offset into `text`, in which comments have become spaces.

    `comments` matches strings too, so that it steps over them, and every comment has `marker` in it. Offsets
    are those of the document's own text. Bytes that its encoding lacks do no harm in comments and
    descriptions, so they are refused only in names.
    """

    def __init__(self, document: Document, comments: re.Pattern[str], marker: str) -> None:
        self.file, text = document.name, document.text
        text = text if text.isascii() else _ESCAPED_BYTE.sub(UNDECODED, text)
        self.original = self.text = re.sub(r"\r(?!\n)", "\n", text) if "\r" in text else text
        if len(text) > _STATEMENTS:
            limits.require(text.count(";") + text.count("{"), _STATEMENTS, f"statements in {self.file}")
        if marker in text:
            self.text = comments.sub(self._blank, self.text)

    def _blank(self, match: re.Match[str]) -> str:
        found = match[0]
        if found.startswith("/*") and not found[2:].endswith("*/"):
            raise self.error("This comment is never closed.", match.start())
        return found if found[0] == '"' else " " * len(found)

    def span(self, at: int) -> Span:
        """The first word at or after an offset."""
        text = self.original
        word = _WORD.search(self.text, at)
        first, last = word.span() if word else (len(text.rstrip()),) * 2
        start = text.rfind("\n", 0, first) + 1
        end = text.find("\n", first)
        line = (text[start:end] if end >= 0 else text[start:]).removesuffix("\r")
        return Span(self.file, text.count("\n", 0, start) + 1, first - start + 1, last - start + 1, line)

    def error(self, message: str, at: int, hint: str = "") -> InputError:
        return InputError(message, self.span(at), hint)


def entry_offset(text: str, index: int) -> int:
    """Where the entry with this index starts, among entries that white space separates."""
    return next((entry.start() for entry in islice(_ENTRY.finditer(text), index, None)), 0)
