"""A network as the prior of a model in the ifthen language."""

from collections.abc import Iterator
from itertools import product

from ifthen import limits
from ifthen.formats import writing
from ifthen.language.tokens import quoted
from ifthen.priors.network import Network


def holds(name: str, is_state: bool) -> bool:
    return True


def write(network: Network) -> Iterator[str]:
    hint = "Save the network as .xmlbif instead."
    limits.require(
        sum(table.size for table in network.tables.values()),
        limits.MODEL_BYTES // 4,
        "entries for a model",
        hint,
    )
    size = 0
    for line in _lines(network):
        size += len(line.encode())
        limits.require(size, limits.MODEL_BYTES, "bytes for a model", hint)
        yield line


def _lines(network: Network) -> Iterator[str]:
    conditions = {}
    for name, variable in network.variables.items():
        states = list(map(quoted, variable.states))
        conditions[name] = [f"{quoted(name)} = {state}" for state in states]
        yield f"var {quoted(name)}: {', '.join(states)}\n"
    for name in network.variables:
        yield "\n"
        parents = network.parents[name]
        # Brackets round a single number make no list, so a variable with one state names it.
        subject = quoted(name) if len(conditions[name]) > 1 else conditions[name][0]
        head = f"P({subject}{' | ' if parents else ''}"
        givens = product(*(conditions[parent] for parent in parents))
        for given, row in zip(givens, writing.rows(network.tables[name]), strict=True):
            yield f"{head}{', '.join(given)}) = ({row})\n"
