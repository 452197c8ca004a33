"""Netica's text format, DNET-1."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import pairwise

from ifthen import limits
from ifthen.formats import blocks, writing
from ifthen.formats.blocks import Section
from ifthen.formats.builder import NUMBER, Builder, coordinates, listed
from ifthen.formats.editing import Change, Edits
from ifthen.formats.source import C_COMMENTS, TextSource
from ifthen.language.tokens import quoted
from ifthen.priors.network import Network
from ifthen.priors.origin import Document

_COMMENTS = re.compile(f"{blocks.STRING}|{C_COMMENTS}")
_ITEM = re.compile(rf'(?:^|(?<=,))(?:[^,"]++|{blocks.STRING})*+')
_FIELDS = (
    "kind",
    "discrete",
    "states",
    "statetitles",
    "levels",
    "numstates",
    "parents",
    "probs",
    "functable",
)
_OTHER_NUMBERS = ("levels", "belief", "likelihood", "numcases", "delays", "fading", "persist", "position")
_UNNAMED_STATES = 1000
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,29}")
_UNDEFINED = {"@undef", "@imposs", "*"}
_LOSSES = {"equation": "equation", "numcases": "experience counts"}
_LINE_BREAK = ",\n\t\t"


def read(document: Document) -> Network:
    source = TextSource(document, _COMMENTS, "/")
    builder = Builder(source.file, source.span)
    nodes = _nodes(source)
    # Constants hold titles and the parameters of equations. They are no part of the distribution.
    constants = {name for name, node in nodes if node.word("kind") == "CONSTANT"}
    nodes = [(name, node) for name, node in nodes if node.word("kind") != "CONSTANT"]
    for name, node in nodes:
        blocks.unique(source, node, *_FIELDS)
        _check_kind(builder, name, node)
        builder.variable(name, _states(builder, name, node), node.at)
        centre = coordinates(next((visual.word("center") for visual in _visuals(node)), ""))
        builder.display(name, blocks.unquoted(node.word("title")), centre)
    for name, node in nodes:
        parents = _items(node, "parents")
        if constant := next(filter(constants.__contains__, parents), None):
            builder.refuse(constant, f"a constant node, and a parent of {name}", node.fields["parents"].at)
        shape = builder.family(name, parents, node.at)
        if probs := node.fields.get("probs"):
            builder.numbers(name, _defined(builder, name, probs.flat, shape[-1]), probs.at)
        elif function := node.fields.get("functable"):
            outcomes = _outcomes(node, function.flat.split(), builder.variables[name].states)
            builder.outcomes(name, outcomes, function.at)
        elif "equation" in node.fields:
            hint = "Equations are not evaluated. In Netica, turn it into a table and save again."
            builder.refuse(name, "given by an equation alone", node.at, hint)
        else:
            blocks.refuse_misnamed(source, node, "probs", *_OTHER_NUMBERS)
            builder.uniform(name, node.at)
    if findings := [found for name, node in nodes if (found := _finding(builder, name, node))]:
        lines = "; ".join(f"observe {finding}" for finding in findings)
        builder.notes.append(
            f"{source.file} was saved with findings, which are left out. To enter them: {lines}"
        )
    return builder.network()


def _visuals(node: Section) -> list[Section]:
    return [block for block in node.blocks if block.head.startswith("visual")]


def _defined(builder: Builder, name: str, text: str, width: int) -> str:
    """The table's text, with uniform rows for those that are marked as undefined or impossible."""
    if "@" not in text and "*" not in text:
        return text
    words = text.split()
    for start in range(0, len(words) - width + 1, width):
        if _UNDEFINED.issuperset(words[start : start + width]):
            words[start : start + width] = [repr(1 / width)] * width
    builder.notes.append(f"Some rows of the table of {name} are undefined in the file: taken as uniform.")
    return " ".join(words)


def _finding(builder: Builder, name: str, node: Section) -> str:
    """What was entered at a node, in the ifthen language, or nothing."""
    states = builder.variables[name].states
    if entered := node.word("evidence") or node.word("value"):
        return f"{quoted(name)} = {quoted(_outcomes(node, [entered], states)[0])}"
    if likelihood := _items(node, "likelihood"):
        return f"likelihood {quoted(name)} = ({', '.join(likelihood)})"
    return ""


def _nodes(source: TextSource) -> list[tuple[str, Section]]:
    nets = blocks.parse(source)
    for index, net in enumerate(nets):
        if index or net.head.split()[:1] != ["bnet"]:
            raise source.error("Expected one bnet block and nothing else.", net.at)
        if loose := net.fields.get("probs") or net.fields.get("functable"):
            raise source.error("This table stands outside any node.", loose.extent[0])
    nodes = []
    for block in nets[0].blocks if nets else []:
        _refuse_nodes_within(source, block)
        match block.head.split():
            case [*_, name] if block.word("kind") == "DISCONNECTED":
                message = f"This is a fragment of a network: {name} stands for a disconnected link."
                raise source.error(message, block.at, "Connect it to its network in Netica, and save that.")
            case ["node", name] if "(" not in name:
                nodes.append((name, block))
            case ["node", *_] | ["define", "node", *_]:
                hint = "Open the file in Netica and save it again."
                raise source.error("Nodes that inherit their fields are not expanded.", block.at, hint)
            case _ if not block.fields.keys().isdisjoint(_FIELDS):
                raise source.error("Expected `node` and a name.", block.at)
    return nodes


def _refuse_nodes_within(source: TextSource, block: Section) -> None:
    """A misplaced } would hide a node inside another block."""
    pending = list(block.blocks)
    for inner in pending:
        if inner.head.split()[:1] == ["node"]:
            raise source.error(f"This node stands inside `{block.head[:40]}`, which lacks a }}.", inner.at)
        pending += inner.blocks


def _check_kind(builder: Builder, name: str, node: Section) -> None:
    if (kind := node.word("kind", "NATURE")) != "NATURE":
        builder.refuse(name, f"a {kind.lower()[:40]} node", node.at)
    if node.word("discrete") == "FALSE" and not _items(node, "levels"):
        builder.refuse(name, "a continuous node", node.at)
    if re.search("[1-9]", node.word("delays")):
        builder.refuse(name, "a node of a dynamic network", node.at, "Expand the network in time first.")


def _items(node: Section, name: str) -> list[str]:
    """The entries of a list. One that is left blank keeps its place."""
    inside = node.word(name).removeprefix("(").removesuffix(")").strip()
    return [blocks.unquoted(item.strip()) for item in _ITEM.findall(inside)] if inside else []


def _states(builder: Builder, name: str, node: Section) -> list[str]:
    if states := _items(node, "states"):
        return states
    titles, levels = _items(node, "statetitles"), _items(node, "levels")
    if titles and all(titles):
        return titles
    if node.word("discrete") == "FALSE":
        return [f"{low} to {high}" for low, high in pairwise(levels)]
    if levels or not re.fullmatch("[0-9]{1,18}", count := node.word("numstates")):
        return levels
    limits.require(int(count), _UNNAMED_STATES, f"unnamed states of {name}")
    return [f"state{i}" for i in range(int(count))]


def _outcomes(node: Section, words: list[str], states: tuple[str, ...]) -> list[str]:
    """The states that a function table gives: by name, as #index or by a value."""
    named = {f"#{i}": state for i, state in enumerate(states)}
    levels = _items(node, "levels")
    if len(levels) == len(states) and all(map(NUMBER.fullmatch, levels)):
        by_value = dict(zip(map(float, levels), states, strict=True))
        named |= {
            word: by_value.get(float(word), word)
            for word in filter(NUMBER.fullmatch, set(words) - set(states))
        }
    if len(levels) == len(states) + 1 and all(NUMBER.fullmatch(x.replace("INFINITY", "0")) for x in levels):
        bounds = list(map(float, levels))
        for word in filter(NUMBER.fullmatch, set(words) if bounds == sorted(bounds) else ()):
            if bounds[0] <= float(word) <= bounds[-1]:
                named[word] = states[bisect_right(bounds, float(word), hi=len(states)) - 1]
    return [named.get(word, word) for word in words]


def holds(name: str, is_state: bool) -> bool:
    """States that are not identifiers are written as the titles of states without names."""
    return name.isascii() and name == name.strip() if is_state else bool(_IDENTIFIER.fullmatch(name))


def write(network: Network) -> Iterator[str]:
    yield "// ~->[DNET-1]->~\n\nbnet Network {\n\n"
    yield "visual V1 {\n\tdefdispform = BELIEFBARS;\n\tnodelabeling = TITLE;\n\t};\n"
    places, titles = writing.centres(network), writing.titles(network)
    for name in writing.depths(network.parents):
        states = network.variables[name].states
        yield f"\nnode {name} {{\n\tkind = NATURE;\n\tdiscrete = TRUE;\n"
        if all(map(_IDENTIFIER.fullmatch, states)):
            yield f"\tstates = ({', '.join(states)});\n"
        else:
            yield f"\tnumstates = {len(states)};\n\tstatetitles = ({', '.join(map(blocks.quoted, states))});\n"
        yield f"\tparents = ({', '.join(network.parents[name])});\n"
        yield f"\tprobs =\n\t\t{writing.nested(network.tables[name], ', ', _LINE_BREAK)};\n"
        if name in titles:
            yield f"\ttitle = {blocks.quoted(titles[name])};\n"
        yield f"\tvisual V1 {{\n\t\tcenter = {places[name]};\n\t\t}};\n\t}};\n"
    yield "};\n"


def revise(document: Document, network: Network, changes: Mapping[str, Change]) -> Edits:
    edits = Edits(document.text)
    nodes = {
        name: node for name, node in _nodes(TextSource(document, _COMMENTS, "/")) if name in network.variables
    }
    lost: dict[str, list[str]] = {}
    for name, node in nodes.items():
        stale = {"belief"}  # Netica would show the old beliefs until the network is compiled
        if change := changes.get(name):
            stale |= _revise_node(edits, node, change)
        for key in stale & node.fields.keys():
            edits.delete(*node.fields[key].extent)
            if key in _LOSSES:
                lost.setdefault(_LOSSES[key], []).append(name)
    edits.losses += [f"the {what} of {listed(names)}" for what, names in sorted(lost.items())]
    if any(change.rows is None for change in changes.values()):
        edits.reorder(
            [(node.at, node.end) for node in nodes.values()], writing.parents_first(list(nodes), network)
        )
    return edits


def _revise_node(edits: Edits, node: Section, change: Change) -> set[str]:
    """Write a node's new table and parents. Returns the fields that no longer hold."""
    stale, new = {"equation", "EqnDirty", "functable"}, {}
    probs = node.fields.get("probs")
    if not (probs and edits.entries(probs.text, probs.at, change)):
        new["probs"] = "\n\t\t" + writing.nested(change.table, ", ", _LINE_BREAK)
    if node.word("chance") == "DETERMIN":
        new["chance"] = "CHANCE"
    if change.rows is None:
        before = _items(node, "parents")
        new = {"parents": f"({', '.join(change.parents)})"} | new
        stale |= {"delays"} | ({"numcases"} if "," in node.word("numcases") else set())
        if inputs := dict(zip(before, _items(node, "inputs"), strict=False)):
            new["inputs"] = f"({', '.join(inputs.get(parent, '') for parent in change.parents)})"
        for visual in _visuals(node):
            _renumber_links(edits, visual, before, change.parents)
    # Netica reads fields in order, and a table's size follows from the states and parents before it.
    known = [node.fields[key].extent for key in _FIELDS if key in node.fields]
    for key, value in new.items():
        if key in node.fields:
            edits.replace(*node.fields[key].extent, f"{key} = {value};")
        elif key == "parents" and probs:
            edits.replace(probs.extent[0], probs.extent[0], f"{key} = {value};\n\t")
        else:
            end = max(known)[1]
            edits.replace(end, end, f"{';' * (edits.text[end - 1] != ';')}\n\t{key} = {value};")
    return stale


def _renumber_links(edits: Edits, visual: Section, before: list[str], after: tuple[str, ...]) -> None:
    """The drawing of an arc goes by its parent's place in the list, counted from 1."""
    parents = {f"link {place}": parent for place, parent in enumerate(before, 1)}
    for link in visual.blocks:
        if (parent := parents.get(link.head)) in after:
            edits.replace(link.at, link.at + len(link.head), f"link {after.index(parent) + 1}")
        elif parent:
            edits.delete(link.at, link.end + edits.text.startswith(";", link.end))
