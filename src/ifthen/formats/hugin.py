"""Hugin's NET language, which SamIam, bnlearn and aGrUM write too."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from ifthen.formats import blocks, writing
from ifthen.formats.blocks import Section
from ifthen.formats.builder import Builder, coordinates, listed
from ifthen.formats.editing import Change, Edits
from ifthen.formats.source import TextSource
from ifthen.priors.network import Network
from ifthen.priors.origin import Document

_COMMENTS = re.compile(rf"{blocks.STRING}|%[^\n]*")
_ITEM = re.compile(rf'{blocks.STRING}|[^\s,()"]++')
_POTENTIAL = re.compile(r"potential\s*+\(([^|()]*+)\|?([^|()]*+)\)")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_OTHER_NODES = {"continuous", "decision", "utility", "function"}
_KEYWORDS = {*_OTHER_NODES, "class", "discrete", "instance", "net", "node", "potential", "temporal"}
_LINE_BREAK = "\n        "

NODE_SIZE = f"node_size = ({writing.NODE_WIDTH} {writing.NODE_HEIGHT});"


def read(document: Document) -> Network:
    source = TextSource(document, _COMMENTS, "%")
    builder = Builder(source.file, source.span, counts=True)
    found = _blocks(source)
    potentials = []
    for block in found:
        blocks.unique(source, block, "states", "state_values", "data")
        if block.blocks:
            raise source.error("Expected a field, as in `name = value;`.", block.blocks[0].at)
        if members := _POTENTIAL.fullmatch(block.head):
            potentials.append((block, members[1].split(), members[2].replace(",", " ").split()))
            continue
        match block.head.split():
            case ["net"]:
                pass
            case ["node", name] | ["discrete", "node", name]:
                builder.variable(name, _states(block), block.at)
                # A drawing's y grows upwards. Nodes are of one size, so a corner serves as the centre.
                position = coordinates(block.word("position"))
                position[1:] = [-y for y in position[1:]]
                builder.display(name, blocks.unquoted(block.word("label")), position)
            case [*kinds, name] if other := _OTHER_NODES.intersection(kinds):
                builder.refuse(name, f"a {min(other)} node", block.at)
            case ["temporal", name]:
                builder.refuse(name, "a node of a dynamic network", block.at)
            case _:
                raise source.error("Expected a net, node or potential block.", block.at)
    for block, names, parents in potentials:
        if len(names) != 1:
            builder.fail("Expected one node and its parents, as in ( C | A B ).", block.at)
        builder.family(names[0], parents, block.at)
        if data := block.fields.get("data"):
            builder.numbers(names[0], data.flat, data.at)
        elif "model_data" in block.fields:
            hint = "Expressions are not evaluated. Save the network with its tables generated."
            builder.refuse(names[0], "given by an expression alone", block.at, hint)
        else:
            blocks.refuse_misnamed(source, block, "data", "experience", "fading")
            builder.uniform(names[0], block.at)
    return builder.network()


def _blocks(source: TextSource) -> list[Section]:
    found = blocks.parse(source)
    if len(found) == 1 and found[0].head.split()[:1] == ["class"]:
        return found[0].blocks
    return found


def _states(node: Section) -> list[str]:
    """The labels. Numbered and interval nodes may leave them blank, and are then named by their values."""
    labels = [blocks.unquoted(item) for item in _ITEM.findall(node.word("states"))]
    if any(labels):
        return labels
    values = _ITEM.findall(node.word("state_values"))
    match node.word("subtype"):
        case "interval":
            return [f"{low} - {high}" for low, high in pairwise(values)]
        case "boolean":
            return ["false", "true"]
    return values or labels


def holds(name: str, is_state: bool) -> bool:
    """A NET file does not say what its encoding is, and programs differ on escapes, so both are avoided."""
    if is_state:
        return name.isascii() and '"' not in name and "\\" not in name
    return name not in _KEYWORDS and bool(_IDENTIFIER.fullmatch(name))


def write(network: Network) -> Iterator[str]:
    yield f"net\n{{\n    {NODE_SIZE}\n}}\n"
    yield from nodes_and_potentials(network)


def nodes_and_potentials(network: Network) -> Iterator[str]:
    places, titles = writing.centres(network), writing.titles(network, avoided='"')
    top = max(y for _, y in places.values()) + writing.NODE_HEIGHT // 2
    for name, variable in network.variables.items():
        x, y = places[name]
        label = blocks.quoted(titles[name]) if name in titles else f'"{name}"'
        states = '" "'.join(variable.states)
        yield f"\nnode {name}\n{{\n    label = {label};\n    position = ({x} {top - y});\n"
        yield f'    states = ("{states}");\n}}\n'
    for name in network.variables:
        data = writing.nested(network.tables[name], " ", _LINE_BREAK)
        yield f"\n{_head(name, network.parents[name])}\n{{\n    data = {data};\n}}\n"


def _head(name: str, parents: tuple[str, ...]) -> str:
    return f"potential ({name} | {' '.join(parents)})" if parents else f"potential ({name})"


def revise(document: Document, network: Network, changes: Mapping[str, Change]) -> Edits:
    edits = Edits(document.text)
    found, expressions, counts = _blocks(TextSource(document, _COMMENTS, "%")), [], []
    for block in found:
        members = _POTENTIAL.fullmatch(block.head)
        if not (members and (change := changes.get(name := members[1].strip()))):
            continue
        data = block.fields.get("data")
        if not (data and edits.entries(data.text, data.at, change)):
            field = f"data = {writing.nested(change.table, ' ', _LINE_BREAK)};"
            edits.replace(
                *(data.extent if data else (block.start, block.start)), field if data else f"\n    {field}"
            )
        stale = {"model_nodes", "model_data", "samples_per_interval"}  # Hugin would make the old table again
        if change.rows is None:
            edits.replace(block.at, block.at + len(block.head), _head(name, change.parents))
            stale |= {"experience", "fading"}  # these have an entry for each of the old rows
        for key in (stale := stale & block.fields.keys()):
            edits.delete(*block.fields[key].extent)
        expressions += [name] * ("model_data" in stale and block.word("model_data").strip("() \t\r\n") != "")
        counts += [name] * bool(stale & {"experience", "fading"})
    for what, names in ("expression", expressions), ("experience counts", counts):
        edits.losses += [f"the {what} of {listed(names)}"] * bool(names)
    if any(change.rows is None for change in changes.values()):  # a new parent must be declared by then
        order = sorted(range(len(found)), key=lambda index: found[index].head.startswith("potential"))
        edits.reorder([(block.at, block.end) for block in found], order)
    return edits
