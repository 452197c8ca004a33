"""BIF, the Bayesian Interchange Format, as JavaBayes writes it and as bnlearn, pgmpy and aGrUM do."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, product

import numpy as np

from ifthen.arithmetic import Array
from ifthen.errors import suggest
from ifthen.formats import writing
from ifthen.formats.builder import Builder
from ifthen.formats.editing import Change, Edits
from ifthen.formats.source import C_COMMENTS, TextSource, entry_offset
from ifthen.priors.network import Network
from ifthen.priors.origin import Document
from ifthen.worlds.variables import Variable

_STRING = r'"[^"\n]*+"'
_COMMENTS = re.compile(f"{_STRING}|{C_COMMENTS}")
_INSIDE = rf'(?:[^{{}}"]++|{_STRING}|")*+'
_HEAD = re.compile(rf"[\s;]*+(network|variable|probability)\b({_INSIDE})\{{", re.IGNORECASE)
_BODY = re.compile(rf"{_INSIDE}(?:\{{{_INSIDE}\}}{_INSIDE})*+(?=\}})")
_PROPERTIES = rf'(?:\s*+property\b(?:[^;"]++|{_STRING}|")*+;)*+\s*+'
_TYPE = re.compile(
    rf"{_PROPERTIES}type\s++discrete\s*+\[\s*+([0-9]{{1,9}})\s*+\]\s*+\{{({_INSIDE})\}}\s*+;?{_PROPERTIES}",
    re.IGNORECASE,
)
_STATEMENT = re.compile(rf'(?:^|(?<=;))(?:[^;"]++|{_STRING}|")*+')
_KEYWORD = re.compile(r"\s*+(table|default|property\s++function\b|property\b|(?=\())", re.IGNORECASE)
_PROPERTY = re.compile(r"\s*+property\b(.*)", re.IGNORECASE | re.DOTALL)
_NAME = re.compile(rf"{_STRING}|[^\s,]++")
_MEMBER = re.compile(rf"{_STRING}|[^\s,|]++")
_STATE = re.compile(r'(?:[^,;|(){}"/]|/(?![/*]))+')
_VARIABLE = re.compile(r"[\w.-]+")


def read(document: Document) -> Network:
    return _Reader(TextSource(document, _COMMENTS, "/")).network()


def _blocks(source: TextSource) -> Iterator[tuple[str, re.Match[str], str]]:
    """Each block's keyword, head and body."""
    text, at = source.text, 0
    while head := _HEAD.match(text, at):
        start = head.end()
        end = text.find("}", start)
        body = text[start:end]
        if end < 0 or "{" in body or '"' in body:
            if not (whole := _BODY.match(text, start)):
                raise source.error("This block has no closing }.", head.start(1))
            body, end = whole[0], whole.end()
        yield head[1].lower(), head, body
        at = end + 1
    if rest := text[at:].replace(";", " ").strip():
        hint = "If this is XMLBIF, end the file's name in .xmlbif." if rest[0] == "<" else ""
        raise source.error("Expected a network, variable or probability block.", at, hint)


def _family(head: str, variables: Mapping[str, Variable]) -> list[str]:
    """The names in `( C | A, B )`, or none if the head is not of that form."""
    members = head.strip()
    if members[:1] + members[-1:] != "()":
        return []
    names = [member.strip('"') for member in _MEMBER.findall(members[1:-1])]
    if not all(map(variables.__contains__, names)):  # bnlearn writes names with spaces, and no quotes
        parted = [member.strip().strip('"') for member in re.split("[|,]", members[1:-1])]
        return parted if all(map(variables.__contains__, parted)) else names
    return names


def _statements(body: str) -> list[str]:
    return _STATEMENT.findall(body) if '"' in body else body.split(";")


class _Reader:
    def __init__(self, source: TextSource) -> None:
        self.source = source
        self.builder = Builder(source.file, source.span)
        # Large networks repeat a few arrangements of rows many times.
        self.arrangements: dict[tuple[object, ...], Array] = {}

    def network(self) -> Network:
        tables = []
        for kind, head, body in _blocks(self.source):
            if kind == "variable":
                self.variable(head[2].strip().strip('"'), body, head.start(2))
            elif kind == "probability":
                tables.append((head, body))
        for head, body in tables:
            self.table(head, body)
        return self.builder.network()

    def variable(self, name: str, body: str, at: int) -> None:
        if not (declared := _TYPE.fullmatch(body)):
            if re.search(r"\btype\s++continuous\b", body):
                self.builder.refuse(name, "a continuous node", at)
            hint = "Write, for instance: type discrete [ 2 ] { yes, no };"
            raise self.source.error(f"Cannot read the states of {name}.", at, hint)
        size = int(declared[1])
        states = _names(declared[2], size)
        if len(states) != size:
            self.builder.fail(f"{name} declares {size} states, and lists {len(states)}.", at)
        self.builder.variable(name, states, at)
        for statement in _statements(body) if "=" in body else ():
            if line := _PROPERTY.match(statement):
                self.builder.display_property(name, line[1].replace('"', ""))

    def table(self, head: re.Match[str], body: str) -> None:
        builder, at, start = self.builder, head.start(2), head.end()
        if not (names := _family(head[2], builder.variables)):
            builder.fail("Expected a variable and its parents, as in ( C | A, B ).", at)
        name, *parents = names
        shape = builder.family(name, parents, at)
        statements = _statements(body)

        def place(statement: int) -> int:
            return start + statement + sum(map(len, statements[:statement]))

        # Most tables are a list of all their rows and nothing else, which needs no look at each statement.
        if parents and len(statements) == math.prod(shape[:-1]) + 1 and not statements[-1].strip():
            labels, _, rows = zip(*[row.rpartition(")") for row in statements[:-1]], strict=True)
            if (picks := self.arrangement(parents, labels)) is not None:
                builder.rows(name, list(rows), picks, place)
                return
        self.mixed_table(name, parents, shape, statements, start)

    def arrangement(self, parents: Sequence[str], labels: tuple[str, ...]) -> Array | None:
        """Which label is that of each row of the table, if the labels are all spelled in the usual way."""
        states = [self.builder.variables[parent].states for parent in parents]
        key = (labels, *states)
        if key not in self.arrangements:
            listed = dict(zip([label.strip().replace("( ", "(", 1) for label in labels], count()))
            first = ["(" + state for state in states[0]]
            try:
                picks = list(map(listed.pop, map(", ".join, product(first, *states[1:]))))
            except KeyError:
                return None
            self.arrangements[key] = np.array(picks)
        return self.arrangements[key]

    def mixed_table(
        self, name: str, parents: list[str], shape: tuple[int, ...], statements: list[str], at: int
    ) -> None:
        builder = self.builder
        indices = [dict(zip(builder.variables[parent].states, count())) for parent in parents]
        given: dict[int | str, tuple[str, int]] = {}  # by row, "default" or "table": numbers and place
        start = at
        for statement in statements:
            here, at = at, at + len(statement) + 1
            if not statement.strip():
                continue
            if not (keyword := _KEYWORD.match(statement)):
                raise self.source.error(f"Expected a row, `default` or `table` for {name}.", here)
            key: int | str = keyword[1].lower()
            if key == "property":
                continue
            if key in ("table", "default"):
                entry = statement[keyword.end() :], here + keyword.end()
            elif key:
                kind = f"given by a function ({' '.join(statement.split()[2:])[:40]}), such as noisy-MAX"
                builder.refuse(name, kind, here, "Such nodes are not expanded. Save it with a full table.")
            else:
                label, _, numbers = statement[keyword.end() + 1 :].rpartition(")")
                key, entry = self.row_index(name, parents, indices, label, here), (numbers, here)
            if key in given:
                what = builder.row_name(name, key) if isinstance(key, int) else f"The {key} line of {name}"
                builder.fail(f"{what} is given twice.", here)
            given[key] = entry
        if "table" in given:
            if len(given) > 1:
                builder.fail(f"{name} has both a `table` line and rows.", given["table"][1])
            self.flat_table(name, shape, *given["table"])
        elif given:
            self.listed_rows(name, math.prod(shape[:-1]), given, start)

    def row_index(
        self, name: str, parents: list[str], indices: list[dict[str, int]], label: str, at: int
    ) -> int:
        states = _names(label, len(parents))
        if len(states) != len(parents):
            self.builder.fail(
                f"This row names {len(states)} states, and {name} has {len(parents)} parents.", at
            )
        row = 0
        for parent, index, state in zip(parents, indices, states, strict=True):
            if state not in index:
                message = f"A row of {name} names {state}, which is not a state of {parent}."
                self.builder.fail(message, at, suggest(state, index, "states"))
            row = row * len(index) + index[state]
        return row

    def listed_rows(self, name: str, height: int, given: dict[int | str, tuple[str, int]], at: int) -> None:
        default = given.pop("default", None)
        entries = list(given.values())
        if len(entries) < height:
            if default is None:
                missing = next(row for row in count() if row not in given)
                self.builder.fail(f"{self.builder.row_name(name, missing)} is missing.", at - 1)
            entries.append(default)
        picks = np.full(height, len(given))
        picks[np.array(list(given), dtype=int)] = np.arange(len(given))
        self.builder.rows(name, [numbers for numbers, _ in entries], picks, lambda row: entries[row][1])

    def flat_table(self, name: str, shape: tuple[int, ...], text: str, at: int) -> None:
        """In a `table` line the variable's own state changes slowest, and the last parent fastest."""
        text = text.replace(",", " ")
        if len(shape) == 1:
            self.builder.numbers(name, text, at)
            return
        words, height = text.split(), math.prod(shape[:-1])
        self.builder.check_length(name, len(words), math.prod(shape), at)
        rows = [" ".join(words[row::height]) for row in range(height)]
        self.builder.rows(name, rows, None, lambda row: at + entry_offset(text, row))


def _names(text: str, expected: int) -> list[str]:
    """Names with commas or spaces between them. Where commas part them, a name may have spaces."""
    if '"' in text:
        return [name.strip('"') for name in _NAME.findall(text)]
    words = text.replace(",", " ").split()
    if len(words) > expected == text.count(",") + 1:
        return [name.strip() for name in text.split(",")]
    return words


def holds(name: str, is_state: bool) -> bool:
    """Quotes could hold more than the spaces in a state, but other programs would not read the file."""
    return name == name.strip() and bool((_STATE if is_state else _VARIABLE).fullmatch(name))


def write(network: Network) -> Iterator[str]:
    yield "network unknown {\n}\n"
    spelled, properties = {}, writing.properties(network, avoided='";', quote='"')
    for name, variable in network.variables.items():
        states = spelled[name] = [f'"{state}"' if " " in state else state for state in variable.states]
        yield f"variable {name} {{\n  type discrete [ {len(states)} ] {{ {', '.join(states)} }};\n"
        for line in properties.get(name, ()):
            yield f"  property {line};\n"
        yield "}\n"
    for name in network.variables:
        parents = network.parents[name]
        rows = "\n  ".join(_rows(network.tables[name], [spelled[parent] for parent in parents]))
        yield f"probability {_head(name, parents)} {{\n  {rows}\n}}\n"


def _head(name: str, parents: Sequence[str]) -> str:
    return f"( {name} | {', '.join(parents)} )" if parents else f"( {name} )"


def _rows(table: Array, states: Sequence[Sequence[str]]) -> list[str]:
    """The statements of a table, given each parent's states as they are spelled."""
    rows = writing.rows(table)
    if not states:
        return [f"table {rows[0]};"]
    return [f"({', '.join(label)}) {row};" for label, row in zip(product(*states), rows, strict=True)]


def revise(document: Document, network: Network, changes: Mapping[str, Change]) -> Edits:
    reader, edits = _Reader(TextSource(document, _COMMENTS, "/")), Edits(document.text)
    found = list(_blocks(reader.source))
    names, states = {}, {}  # as the file spells them
    for kind, head, body in found:
        if kind == "variable" and (declared := _TYPE.fullmatch(body)):
            names[name := head[2].strip().strip('"')] = head[2].strip()
            own, quotes = network.variables[name].states, re.search('[";]', declared[2])
            states[name] = [f'"{state}"' if quotes and '"' not in state else state for state in own]
    for kind, head, body in found:
        if kind != "probability" or not (
            change := changes.get(name := _family(head[2], network.variables)[0])
        ):
            continue
        old, at = [], head.end()
        for statement in _statements(body):
            if statement.strip() and not _PROPERTY.match(statement):
                old.append((at + len(statement) - len(statement.lstrip()), statement.lstrip()))
            at += len(statement) + 1
        if change.rows is not None and all(text[0] == "(" for _, text in old):
            indices = [dict(zip(network.variables[parent].states, count())) for parent in change.parents]
            rows = change.table.reshape(len(change.rows), -1)
            for start, text in old:
                label, _, numbers = text[1:].rpartition(")")
                row = reader.row_index(name, list(change.parents), indices, label, start)
                revised = Change((), rows[row], change.rows[row : row + 1])
                edits.entries(numbers, start + len(text) - len(numbers), revised)
            continue
        first, *others = [(start, min(start + len(text) + 1, head.end() + len(body))) for start, text in old]
        lines = _rows(change.table, [states[parent] for parent in change.parents])
        edits.replace(*first, edits.separator(first[0]).join(lines))
        for extent in others:
            edits.delete(*extent)
        if change.rows is None:
            start = head.start(2) + head[2].index("(")
            family = _head(names[name], [names[parent] for parent in change.parents])
            edits.replace(start, start + len(head[2].strip()), family)
    return edits
