"""The grammar that Hugin and Netica share: blocks `head { ... }` that hold fields `name = value;`."""

import re
from dataclasses import dataclass, field

from ifthen.formats.builder import NUMBER
from ifthen.formats.editing import Extent
from ifthen.formats.source import TextSource

# A string that is never closed runs to the end of the file: a failed match would be retried at each quote.
STRING = r'"(?:[^"\\]++|\\(?s:.))*+"?'
_STATEMENT = re.compile(rf'[\s;]*+(?:(\w++)\s*+=)?((?:[^;{{}}"]++|{STRING})*+)([;{{}}]?)')
_ESCAPE = re.compile(r"\\(?:\r?\n\s*|(.))")
_PUNCTUATION = str.maketrans("(),", "   ")


@dataclass(slots=True)
class Field:
    """`at` is the offset of the value's text, and `extent` runs from the field's name to its semicolon."""

    text: str
    at: int
    extent: Extent

    @property
    def flat(self) -> str:
        """The entries of a list, however nested, with spaces between them. Offsets are as in `text`."""
        return self.text.translate(_PUNCTUATION)


@dataclass(slots=True)
class Section:
    """`at` is the offset of the head, `start` is just past the opening brace and `end` past the closing one."""

    head: str
    at: int
    start: int = 0
    end: int = 0
    fields: dict[str, Field] = field(default_factory=dict)
    blocks: list["Section"] = field(default_factory=list)

    def word(self, name: str, default: str = "") -> str:
        return self.fields[name].text.strip() if name in self.fields else default


def parse(source: TextSource) -> list[Section]:
    """The file's outermost blocks."""
    stack = [Section("", 0)]
    for statement in _STATEMENT.finditer(source.text):
        name, text, end = statement.groups()
        at, block = statement.start(2), stack[-1]
        if name and ("=" in text or end == "{") and name != "model_data" and _runs_on(text, end):
            raise source.error(f"The field {name} should end with ; before the next.", statement.start(1))
        if end == "{":
            stack.append(Section(f"{name} ={text}" if name else text.strip(), at, statement.end()))
            block.blocks.append(stack[-1])
            continue
        if name and len(stack) > 1:
            extent = statement.start(1), statement.end(3 if end == ";" else 2)
            # Descriptions may be repeated; `unique` guards the fields that matter.
            block.fields[name + "*" * (name in block.fields)] = Field(text, at, extent)
        elif text.startswith("instance"):
            raise source.error("The network holds an instance of another, which is not expanded.", at)
        elif name or text:
            expected = "a field, as in `name = value;`" if len(stack) > 1 else "a block, as in `name { ... }`"
            raise source.error(f"Expected {expected}.", statement.start(1) if name else at)
        if end == "}":
            if len(stack) == 1:
                raise source.error("This } closes nothing.", statement.start(3))
            stack.pop().end = statement.end()
    if len(stack) > 1:
        raise source.error("This block has no closing }.", stack[-1].at)
    return stack[0].blocks


def _runs_on(value: str, end: str) -> bool:
    """Whether a field lacks its semicolon, and has taken the next field or block for a part of its value."""
    return "=" in re.sub(STRING, "", value) or (end == "{" and len(value.split()) > 1)


def refuse_misnamed(source: TextSource, block: Section, table: str, *known: str) -> None:
    """In a block without the field `table`, a list of numbers under another name was meant as that."""
    for name, own in block.fields.items():
        if name not in known and len(words := own.flat.split()) > 1 and all(map(NUMBER.fullmatch, words)):
            raise source.error(f"Expected `{table}` for a table of numbers, not `{name}`.", own.extent[0])


def unique(source: TextSource, block: Section, *names: str) -> None:
    """Fail if the block gives one of these fields twice."""
    for name in names:
        if again := block.fields.get(name + "*"):
            raise source.error(f"The field {name} is given twice.", again.at)


def unquoted(word: str) -> str:
    if not word.startswith('"'):
        return word
    if "\\" not in word:
        return word[1:-1]
    return _ESCAPE.sub(lambda escape: {"n": " ", "t": " ", None: ""}.get(escape[1], escape[1]), word[1:-1])


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
