"""Network files. A format is one module and one line of FORMATS.

A module that reads has `read(document) -> Network`. One that writes has `write(network)`, which yields the
text in pieces, and `holds(name, is_state)`, which says whether the format can spell a name. One that does both
has `revise(document, network, changes) -> Edits`, which changes the tables and arcs in a file's own text.
"""

import gzip
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ifthen import limits
from ifthen.errors import InputError
from ifthen.formats import editing, names
from ifthen.formats.builder import listed
from ifthen.formats.files import FilePath, collector_paused, decoded, plain_suffix, read_bytes, replacing
from ifthen.priors.network import Network
from ifthen.priors.origin import NO_ORIGIN, Document

_XML_ENCODING = re.compile(rb"""<\?xml[^>]{0,100}?\sencoding\s*=\s*["']([\w.-]{1,40})["']""")
_GUESSES = {"cp1252": "Windows-1252", "gb18030": "GBK"}


@dataclass(frozen=True)
class Format:
    title: str
    module_name: str
    suffixes: tuple[str, ...]
    reads: bool = True
    writes: bool = True

    @cached_property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.module_name}")


FORMATS = (
    Format("BIF", "bif", (".bif",)),
    Format("XMLBIF", "xmlbif", (".xmlbif", ".bifxml", ".xml")),
    Format("Hugin NET", "hugin", (".net",)),
    Format("Hugin class", "hugin_class", (".oobn",)),
    Format("GeNIe XDSL", "genie", (".xdsl",)),
    Format("Netica DNE", "netica", (".dne", ".dnet")),
    Format("UAI", "uai", (".uai",), writes=False),
    Format("The ifthen language", "model_text", (".ifthen",), reads=False),  # read as a model, not here
)
_READERS = {suffix: kind for kind in FORMATS if kind.reads for suffix in kind.suffixes}
_WRITERS = {suffix: kind for kind in FORMATS if kind.writes for suffix in kind.suffixes}


def is_network_file(path: FilePath) -> bool:
    """Whether the name ends as that of a network file does, with or without .gz."""
    return plain_suffix(path) in _READERS


def read_network(path: FilePath) -> Network:
    """The network in a file, whose suffix gives the format. Its `origin` has what else the file holds."""
    kind = _format(path, _READERS, "read")
    data = read_bytes(path, limits.FILE_BYTES)
    declared = found[1].decode() if (found := _XML_ENCODING.match(data)) else ""
    try:
        text, encoding = decoded(data, path, declared, "strict" if declared else "surrogateescape")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot read {path} in the encoding that it declares: {error}.") from None
    document = Document(str(path), Path(path).absolute(), kind.title, encoding, text)
    with collector_paused():
        network: Network = kind.module.read(document)
    notes = network.origin.notes
    if encoding in _GUESSES and not declared:
        words = (word for name, variable in network.variables.items() for word in (name, *variable.states))
        if word := next((word for word in words if not word.isascii()), None):
            guess = f"{path} was read as {_GUESSES[encoding]}, which gives the name {word}."
            notes += (f"{guess} If that is wrong, save the file again with the encoding UTF-8.",)
    return replace(network, origin=replace(network.origin, document=document, notes=notes))


def write_network(
    network: Network, path: FilePath, *, rename: bool = False, prior: Network | None = None
) -> list[str]:
    """Save a network that has no weights, in the format of the suffix. A failure leaves `path` as it was.

    In the format that it was read from, only the tables and arcs that differ are changed. With `rename`, names
    that the format cannot hold are replaced. Returns notes on what a reader of the file would not expect, such
    as arcs that `prior` lacks; by default that is the network as it was read.
    """
    assert not network.weights
    if prior and network.origin is NO_ORIGIN:
        network = replace(network, origin=prior.origin)
    kind, origin = _format(path, _WRITERS, "write"), network.origin
    notes = _added_arcs(network, prior.parents if prior else origin.parents)
    document = origin.document
    old = Network(network.variables, origin.parents, origin.tables, origin=origin)
    over_source = bool(document and _same_file(path, document.path))
    if over_source:
        old = read_network(path)  # its layout and comments may have been edited since
        document = old.origin.document
    unfit = next(names.unfit(network, kind.module.holds), None)
    if document and document.format == kind.title and _same_variables(network, old):
        edits = editing.Edits(document.text)
        if changes := editing.changes(network, old):
            edits = kind.module.revise(document, network, changes)
        if over_source and edits.losses:
            message = f"Saving over {path} would lose {' and '.join(edits.losses)}."
            raise InputError(message, hint="Choose another name.")
        text = edits.result()
        # A reader lets some names pass that cannot be written in every place, as in a list of parents.
        if not (unfit and changes) or _reads_back(replace(document, text=text), kind, network):
            _write(path, [text], document.encoding)
            losses = [f"The saved file leaves out {loss}: the table changed." for loss in edits.losses]
            return notes + edits.notes + losses
        if over_source:
            raise InputError(
                f"{kind.title} cannot hold {unfit}.", hint="Save under another name, with --rename."
            )
    if over_source:
        raise InputError(f"{path} has other variables than this network.", hint="Choose another name.")
    if unfit:
        if not rename:
            raise InputError(f"{kind.title} cannot hold {unfit}.", hint=_ways_to_save(network, kind))
        network, renamings = names.renamed(network, kind.module.holds)
        notes.append(f"Renamed for {kind.title}: {listed(renamings, 50)}.")
    _write(path, kind.module.write(network), "utf-8")
    return notes


def _write(path: FilePath, pieces: Iterable[str], encoding: str) -> None:
    """Bytes that could not be decoded go back as they came."""
    content = "".join(pieces).encode(encoding, "surrogateescape")
    if os.fspath(path).lower().endswith(".gz"):
        content = gzip.compress(content, compresslevel=3)
    with replacing(path) as draft:
        draft.write_bytes(content)


def _reads_back(document: Document, kind: Format, network: Network) -> bool:
    try:
        found: Network = kind.module.read(document)
    except InputError:
        return False
    return all(set(found.parents.get(name, ())) == set(own) for name, own in network.parents.items())


def _same_file(path: FilePath, other: FilePath) -> bool:
    try:
        return os.path.samefile(path, other)  # noqa: PTH121
    except (OSError, ValueError):
        return False


def _same_variables(network: Network, old: Network) -> bool:
    return network.variables == old.variables and network.variables.keys() == old.parents.keys()


def _added_arcs(network: Network, before: Mapping[str, tuple[str, ...]]) -> list[str]:
    arcs = [
        f"{parent} -> {name}"
        for name, old in before.items()
        if network.parents.get(name, old) != old
        for parent in network.parents[name]
        if parent not in old
    ]
    count = f"{len(arcs):,} arc{'s' * (len(arcs) > 1)}"
    hint = "For the closest beliefs on the prior's own graph, add `keep structure`."
    return [f"The saved network has {count} that the prior lacks: {listed(arcs, 5)}. {hint}"] * bool(arcs)


def _ways_to_save(network: Network, kind: Format) -> str:
    able = [
        other.suffixes[0]
        for other in FORMATS
        if other.writes and not any(names.unfit(network, other.module.holds))
    ]
    renamings = names.renamed(network, kind.module.holds)[1]
    offer = f"With --rename, or rename=True in Python, the file changes {listed(renamings, 3)}."
    return f"Save as {' or '.join(able)}, which can. {offer}" if able else offer


def _format(path: FilePath, known: dict[str, Format], verb: str) -> Format:
    if kind := known.get(plain_suffix(path)):
        return kind
    hint = f"The name must end in one of {', '.join(known)}, and .gz may follow."
    raise InputError(f"Cannot {verb} {path} as a network.", hint=hint)
