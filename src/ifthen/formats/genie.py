"""XDSL, the format of GeNIe and SMILE. Variables and states go by identifier, not by display name."""

import re
from collections.abc import Iterator, Mapping
from html import escape
from xml.etree.ElementTree import Element

import numpy as np

from ifthen.arithmetic import Array
from ifthen.formats import writing
from ifthen.formats.builder import FLOAT32_RESIDUE, FLOAT32_SLACK, NUMBER, Builder, coordinates, listed
from ifthen.formats.editing import Change, Edits
from ifthen.formats.xml_source import XmlSource
from ifthen.priors.network import Network
from ifthen.priors.origin import Document

# SMILE takes every character past ASCII for a letter.
_IDENTIFIER = re.compile(r"[A-Za-z\x80-\U0010ffff][\w\x80-\U0010ffff]*")
_DEFINITIONS = {"cpt": "probabilities", "deterministic": "resultingstates", "noisymax": "parameters"}
_OTHERS = {"equation": "an equation node", "mau": "a utility node"}


def read(document: Document) -> Network:
    source = XmlSource(document, "smile")
    builder = Builder(source.file, source.span)
    nodes = source.only(source.root, "nodes")
    if (dynamic := source.root.find("dynamic")) is not None:
        raise source.error("This is a dynamic network.", dynamic, "Unroll it in GeNIe first.")
    for node in nodes:
        name = node.get("id", "")
        if node.tag == "noisyadder":
            hint = "Such nodes are not expanded. In GeNIe, change its type to a general chance node."
            builder.refuse(name, "a noisy-adder node", node, hint)
        if node.tag not in _DEFINITIONS:
            builder.refuse(name, _OTHERS.get(node.tag, f"a {node.tag} node"), node)
        builder.variable(name, [state.get("id", "") for state in node.findall("state")], node)
    for node in nodes:
        name = node.get("id", "")
        parents = "" if node.find("parents") is None else source.text(source.only(node, "parents"))
        shape = builder.family(name, parents.split(), node)
        table = source.only(node, _DEFINITIONS[node.tag])
        if node.tag == "cpt":
            builder.numbers(name, source.text(table), table)
        elif node.tag == "deterministic":
            builder.outcomes(name, source.text(table).split(), table)
        else:
            builder.array(name, _noisy_max(source, node, shape), table)
    _read_drawing(builder, source.root.findall("extensions/genie")[:1])
    network = builder.network()
    if _marks_of_agrum(source):
        builder.refuse_agrum_order(network, "If GeNIe shows the right tables, save it again from there.")
    return network


def _marks_of_agrum(source: XmlSource) -> list[Element]:
    return [
        genie for genie in source.root.iterfind("extensions/genie") if "agrum" in genie.get("app", "").lower()
    ]


def _noisy_max(source: XmlSource, node: Element, shape: tuple[int, ...]) -> Array:
    """The full table of a node that takes the strongest, that is the first, state that any cause gives it.

    <parameters> has a distribution for each state of each parent, in the order of <strengths>, and one for
    the leak. P(state k or a later one) is the product of that probability over the leak and the parents.
    """
    *sizes, width = shape
    name, parameters = node.get("id"), source.only(node, "parameters")
    words, needed = source.text(parameters).split(), (sum(sizes) + 1) * width
    if len(words) != needed or not all(map(NUMBER.fullmatch, words)):
        raise source.error(
            f"The noisy-MAX node {name} needs {needed:,} numbers as its parameters.", parameters
        )
    rows = np.array(words, dtype=float).reshape(-1, width)
    if rows.min() < -FLOAT32_RESIDUE or rows.max() > 2 or abs(rows.sum(axis=1) - 1).max() > FLOAT32_SLACK:
        raise source.error(f"A row of the noisy-MAX node {name} is not a distribution.", parameters)
    order = [str(state) for size in sizes for state in range(size)]
    given = order if node.find("strengths") is None else source.text(source.only(node, "strengths")).split()
    *blocks, leak = np.split(
        rows.clip(0) / rows.clip(0).sum(axis=1, keepdims=True), np.cumsum(sizes, dtype=int)
    )
    table, start = leak[0], 0
    for block in blocks:
        end = start + len(block)
        if len(given) != len(order) or sorted(given[start:end]) != sorted(order[start:end]):
            raise source.error(f"The strengths of {name} do not list each state of each parent once.", node)
        cause, table = block[np.argsort(list(map(int, given[start:end])))], table[..., None, :]
        # Sums of products, where a difference of the tails would lose a small probability to rounding.
        table, start = table * (cause + _weaker(cause)) + _weaker(table) * cause, end
    return np.asarray(table)


def _weaker(rows: Array) -> Array:
    """For each state, the probability of those after it."""
    tails = np.zeros_like(rows)
    tails[..., :-1] = rows[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return tails


def _read_drawing(builder: Builder, canvases: list[Element]) -> None:
    """Each submodel has a canvas of its own, which is placed below the others."""
    top = 0.0
    for canvas in canvases:
        bottom = top
        for node in canvas.iterfind("node"):
            centre = []
            if len(box := coordinates(node.findtext("position", ""))) == 4:
                centre, bottom = (
                    [(box[0] + box[2]) / 2, top + (box[1] + box[3]) / 2],
                    max(bottom, top + box[3]),
                )
            builder.display(node.get("id", ""), node.findtext("name", ""), centre)
        top = bottom + writing.NODE_HEIGHT * (bottom > top)
        canvases += canvas.findall("submodel")


def holds(name: str, is_state: bool) -> bool:
    return bool(_IDENTIFIER.fullmatch(name))


def write(network: Network) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="Network" numsamples="10000">\n'
    yield "  <nodes>\n"
    for name in writing.depths(network.parents):  # SMILE needs parents before their children
        yield f'    <cpt id="{name}">\n'
        yield "".join(f'      <state id="{state}" />\n' for state in network.variables[name].states)
        if network.parents[name]:
            yield f"      <parents>{' '.join(network.parents[name])}</parents>\n"
        entries = writing.entries(network.tables[name])
        yield f"      <probabilities>{entries}</probabilities>\n    </cpt>\n"
    yield '  </nodes>\n  <extensions>\n    <genie version="1.0" app="ifthen" name="Network">\n'
    titles, across, down = writing.titles(network), writing.NODE_WIDTH // 2, writing.NODE_HEIGHT // 2
    for name, (x, y) in writing.centres(network).items():
        yield (
            f'      <node id="{name}">\n        <name>{escape(titles.get(name, name), quote=False)}</name>\n'
            '        <interior color="e5f6f7" />\n        <outline color="000080" />\n'
            '        <font color="000000" name="Arial" size="8" />\n'
            f"        <position>{x - across} {y - down} {x + across} {y + down}</position>\n      </node>\n"
        )
    yield "    </genie>\n  </extensions>\n</smile>\n"


def revise(document: Document, network: Network, changes: Mapping[str, Change]) -> Edits:
    source, edits = XmlSource(document, "smile"), Edits(document.text)
    nodes, expanded = list(source.only(source.root, "nodes")), []
    for node in nodes:
        if not (change := changes.get(name := node.get("id", ""))):
            continue
        table = source.only(node, _DEFINITIONS[node.tag])
        if node.tag == "cpt" and edits.entries(*source.written(table), change):
            continue
        for child in node:
            if child.tag in ("parents", "strengths"):
                edits.delete(*source.extent(child))
        start, end = source.extent(table)
        parents = f"<parents>{source.spelled(' '.join(change.parents))}</parents>{edits.separator(start)}"
        entries = f"<probabilities>{writing.entries(change.table)}</probabilities>"
        edits.replace(start, end, parents + entries if change.parents else entries)
        if node.tag != "cpt":
            opening, closing = source.extent(node)[0] + len("<"), source.inside(node)[1] + len("</")
            for at in opening, closing:
                edits.replace(at, at + len(node.tag), "cpt")
            expanded.append(name)
    if expanded:
        edits.notes.append(f"Noisy-MAX or deterministic nodes now have full tables: {listed(expanded)}.")
    for genie in _marks_of_agrum(source):  # the new tables are in GeNIe's order
        start, end = source.extent(genie)[0], source.inside(genie)[0]
        edits.replace(start, end, re.sub("(?i)agrum[^\"']*", "ifthen", document.text[start:end]))
    order = writing.parents_first([node.get("id", "") for node in nodes], network)
    edits.reorder(list(map(source.extent, nodes)), order)
    return edits
