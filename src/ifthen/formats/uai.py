"""The format of the UAI inference competitions. Variables are named X0, X1, ... and states 0, 1, ..."""

import math
import re

from ifthen.formats.builder import Builder
from ifthen.formats.source import TextSource
from ifthen.priors.network import Network
from ifthen.priors.origin import Document

_COMMENTS = re.compile(r"#[^\n]*|c(?<![^\n]c)(?!\S)[^\n]*")
_WORD = re.compile(r"\s*+(\S*+)")
_REMARK = re.compile(r"[ \t]*+#")


class _Cursor:
    def __init__(self, source: TextSource) -> None:
        self.source, self.start, self.end = source, 0, 0

    def take(self) -> str:
        word = _WORD.match(self.source.text, self.end)
        assert word
        self.start, self.end = word.span(1)
        return word[1]

    def integer(self, what: str, least: int = 0) -> int:
        word = self.take()
        if not (word.isascii() and word.isdigit() and len(word) < 19 and int(word) >= least):
            raise self.source.error(f"Expected {what}.", self.start)
        return int(word)

    def several(self, count: int) -> str:
        """The text of so many words, or of all that are left."""
        words = re.compile(rf"(?:\s*+\S++){{0,{count}}}+").match(self.source.text, self.end)
        assert words
        self.start, self.end = words.span()
        return words[0]


def read(document: Document) -> Network:
    source = TextSource(document, _COMMENTS, "")
    builder, words = Builder(source.file, source.span), _Cursor(source)
    if (kind := words.take().upper()) != "BAYES":
        message = "This is a Markov network, not a Bayesian one." if kind == "MARKOV" else "Expected BAYES."
        raise source.error(message, words.start)
    room = len(source.text)  # each state needs an entry in a table
    for index in range(words.integer("the number of variables")):
        size = words.integer(f"the number of states of X{index}", least=1)
        if (room := room - size) < 0:
            builder.fail(f"The file is too short for the {size:,} states of X{index}.", words.start)
        builder.variable(f"X{index}", list(map(str, range(size))), words.start)
    shapes, remarks = {}, 0
    for _ in range(words.integer("the number of tables")):
        size, at = words.integer("the number of variables in a table", least=1), words.start
        *parents, name = [f"X{words.integer('the index of a variable')}" for _ in range(size)]
        shapes[name] = builder.family(name, parents, at)
        remarks += bool(_REMARK.match(source.original, words.end))
    for name, shape in shapes.items():
        size = words.integer(f"the number of entries in the table of {name}")
        builder.check_length(name, size, math.prod(shape), words.start)
        builder.numbers(name, words.several(size), words.start)
    if words.take():
        raise source.error("Expected the end of the file after the last table.", words.start)
    network = builder.network()
    # Nothing but its habit of naming each table in a comment tells aGrUM's order from the standard one.
    if remarks == len(shapes):
        builder.refuse_agrum_order(network, "If the order is the standard one, remove the comments.")
    return network
