"""A Hugin class file (.oobn) that holds one plain network: the NET language inside `class Name { ... }`."""

from collections.abc import Iterator

from ifthen.formats.hugin import NODE_SIZE, holds, nodes_and_potentials, read, revise
from ifthen.priors.network import Network

__all__ = ["holds", "read", "revise", "write"]


def write(network: Network) -> Iterator[str]:
    yield f"class Network\n{{\n    inputs = ();\n    outputs = ();\n    {NODE_SIZE}\n"
    yield from nodes_and_potentials(network)
    yield "}\n"
