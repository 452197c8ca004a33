"""An XML file's elements, read without entities, and errors that point at them."""

import re
from contextlib import suppress
from functools import cached_property
from html import escape
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers import expat

from ifthen import limits
from ifthen.errors import InputError, Span
from ifthen.formats.editing import Extent
from ifthen.formats.files import SAVE_AS_UTF8
from ifthen.priors.origin import Document

_TAGS = 2**23
_DEFAULTS = 200  # characters, over all the default attributes that a DTD declares
_TAG = re.compile(r"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_MARKUP = re.compile(r"<!--.*?-->|<\?.*?\?>|<!\[CDATA\[|\]\]>|&#(?:x0*[9aAdD]|x0*20|9|10|13|32);", re.DOTALL)


class _Found(Exception):
    """Stops a parser that has gone far enough."""


class XmlSource:
    """A place in the file is an element. Tags are given without their namespace."""

    def __init__(self, document: Document, root_tag: str) -> None:
        self.file, self._data, self._encoding = document.name, document.text, document.encoding
        limits.require(self._data.count("<"), _TAGS, f"XML tags in {self.file}")
        try:
            self._check_declarations()
            self.root = fromstring(self._data)
        except ParseError as error:
            cause = expat.ErrorString(error.code)
            raise InputError(f"This is not well-formed XML: {cause}.", self._span(*error.position)) from None
        except UnicodeError:
            raise InputError(
                f"{self.file} is not valid {document.encoding} text.", hint=SAVE_AS_UTF8
            ) from None
        if self.root.tag.startswith("{"):
            for element in self.root.iter():
                element.tag = element.tag.rpartition("}")[2]
        if self.root.tag != root_tag:
            raise self.error(f"Expected <{root_tag}>, not <{self.root.tag}>.", self.root)

    def _check_declarations(self) -> None:
        """Entities can reach outside the file, and both they and default attributes can multiply its size."""
        parser, defaults = expat.ParserCreate(), 0

        def refuse(what: str) -> None:
            span = self._span(parser.CurrentLineNumber, parser.CurrentColumnNumber)
            raise InputError(f"The file declares {what}, which a network file may not.", span)

        def attribute(element: str, name: str, kind: str, default: str | None, required: bool) -> None:
            nonlocal defaults
            if (defaults := defaults + len(name) + len(default or "")) > _DEFAULTS:
                refuse("long default attributes")

        def stop(*_: object) -> None:
            raise _Found

        parser.EntityDeclHandler = lambda *_: refuse("an XML entity")
        parser.AttlistDeclHandler, parser.StartElementHandler = attribute, stop
        with suppress(_Found, expat.ExpatError):  # the full parse meets the same error, and reports it
            parser.Parse(self._data, True)

    @cached_property
    def _tags(self) -> dict[Element, list[int]]:
        """Where each element's two tags start. Keeping this would slow every load, so it takes another parse."""
        data, parser, elements = self._data.encode(), expat.ParserCreate("utf-8"), self.root.iter()
        tags: dict[Element, list[int]] = {}
        unclosed: list[list[int]] = []
        byte = offset = 0

        def here() -> int:
            nonlocal byte, offset
            offset += len(data[byte : (byte := parser.CurrentByteIndex)].decode())
            return offset

        parser.StartElementHandler = lambda *_: unclosed.append(tags.setdefault(next(elements), [here()]))
        parser.EndElementHandler = lambda _: unclosed.pop().append(here())
        parser.Parse(data, True)
        return tags

    def inside(self, element: Element) -> Extent:
        """The text between an element's tags, which for <a/> is the empty stretch after it."""
        opening, closing = self._tags[element]
        start = self._tag_end(opening)
        return start, start if self._data[start - 2] == "/" else closing

    def extent(self, element: Element) -> Extent:
        """The element with its tags."""
        start, end = self.inside(element)
        return self._tags[element][0], end if self._data[start - 2] == "/" else self._tag_end(end)

    def _tag_end(self, at: int) -> int:
        tag = _TAG.match(self._data, at)
        assert tag
        return tag.end()

    def span(self, element: Element) -> Span:
        lines = re.split(r"\r\n?|\n", self._data[: self._tags[element][0]])
        return self._span(len(lines), len(lines[-1]), len(element.tag) + 1)

    def _span(self, line: int, column: int, width: int = 1) -> Span:
        text = "".join(re.split(r"\r\n?|\n", self._data, maxsplit=line)[line - 1 : line])
        return Span(self.file, line, column + 1, column + 1 + width, text)

    def error(self, message: str, element: Element, hint: str = "") -> InputError:
        return InputError(message, self.span(element), hint)

    def only(self, parent: Element, tag: str) -> Element:
        """The one child that has this tag."""
        found = parent.findall(tag)
        if len(found) != 1:
            raise self.error(f"Expected one <{tag}> in <{parent.tag}>, not {len(found)}.", parent)
        return found[0]

    def text(self, element: Element) -> str:
        if len(element):
            raise self.error(f"Expected only text in <{element.tag}>.", element[0])
        return (element.text or "").strip()

    def spelled(self, text: str) -> str:
        """Text for this file, with references for the characters that its encoding lacks."""
        return escape(text, quote=False).encode(self._encoding, "xmlcharrefreplace").decode(self._encoding)

    def written(self, element: Element) -> tuple[str, int]:
        """An element's text as in the file, with spaces for comments and CDATA marks, and its offset."""
        start, end = self.inside(element)
        return _MARKUP.sub(lambda markup: " " * len(markup[0]), self._data[start:end]), start
