"""XMLBIF 0.3, as JavaBayes, Weka, pgmpy and aGrUM write it."""

from collections.abc import Iterator, Mapping
from functools import cache
from html import escape

from ifthen.formats import writing
from ifthen.formats.builder import Builder
from ifthen.formats.editing import Change, Edits
from ifthen.formats.xml_source import XmlSource
from ifthen.priors.network import Network
from ifthen.priors.origin import Document

_CHILDREN = {
    "NETWORK": {"NAME", "PROPERTY", "VARIABLE", "DEFINITION"},
    "VARIABLE": {"NAME", "PROPERTY", "OUTCOME"},
    "DEFINITION": {"FOR", "PROPERTY", "GIVEN", "TABLE"},
}


def read(document: Document) -> Network:
    source = XmlSource(document, "BIF")
    builder = Builder(source.file, source.span)
    network = source.only(source.root, "NETWORK")
    variables, definitions = network.findall("VARIABLE"), network.findall("DEFINITION")
    for element in (network, *variables, *definitions):
        for child in element:
            if child.tag not in _CHILDREN[element.tag]:
                raise source.error(f"XMLBIF 0.3 has no <{child.tag}> in <{element.tag}>.", child)
    for variable in variables:
        name = source.text(source.only(variable, "NAME"))
        if (kind := variable.get("TYPE", "nature").lower()) != "nature":
            builder.refuse(name, f"a {kind} node", variable)
        builder.variable(name, list(map(source.text, variable.findall("OUTCOME"))), variable)
        for line in variable.findall("PROPERTY"):
            builder.display_property(name, line.text or "")
    for definition in definitions:
        name, table = source.text(source.only(definition, "FOR")), source.only(definition, "TABLE")
        builder.family(name, list(map(source.text, definition.findall("GIVEN"))), definition)
        builder.numbers(name, source.text(table), table)
    return builder.network()


def holds(name: str, is_state: bool) -> bool:
    return name == name.strip()


def write(network: Network) -> Iterator[str]:
    @cache
    def outcomes(states: tuple[str, ...]) -> str:
        return "".join([f"    <OUTCOME>{escape(state, quote=False)}</OUTCOME>\n" for state in states])

    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n  <NAME>unknown</NAME>\n'
    names = {name: escape(name, quote=False) for name in network.variables}
    properties = writing.properties(network, avoided="=")
    for name, variable in network.variables.items():
        yield f'  <VARIABLE TYPE="nature">\n    <NAME>{names[name]}</NAME>\n{outcomes(variable.states)}'
        for line in properties.get(name, ()):
            yield f"    <PROPERTY>{escape(line, quote=False)}</PROPERTY>\n"
        yield "  </VARIABLE>\n"
    for name in network.variables:
        given = "".join([f"    <GIVEN>{names[parent]}</GIVEN>\n" for parent in network.parents[name]])
        rows = writing.entries(network.tables[name], "\n      ")
        yield f"  <DEFINITION>\n    <FOR>{names[name]}</FOR>\n{given}    <TABLE>\n      {rows}\n    </TABLE>\n"
        yield "  </DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"


def revise(document: Document, network: Network, changes: Mapping[str, Change]) -> Edits:
    source, edits = XmlSource(document, "BIF"), Edits(document.text)
    for definition in source.root.iterfind("NETWORK/DEFINITION"):
        child, table = source.only(definition, "FOR"), source.only(definition, "TABLE")
        if not (change := changes.get(source.text(child))) or edits.entries(*source.written(table), change):
            continue
        edits.replace(*source.inside(table), writing.entries(change.table))
        last, kept = child, set()
        for given in definition.findall("GIVEN"):
            if source.text(given) in change.parents:
                last = given
                kept.add(source.text(given))
            else:
                edits.delete(*source.extent(given))
        start, end = source.extent(last)
        added = [source.spelled(parent) for parent in change.parents if parent not in kept]
        edits.replace(end, end, "".join(f"{edits.separator(start)}<GIVEN>{name}</GIVEN>" for name in added))
    return edits
