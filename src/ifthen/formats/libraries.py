"""Networks to and from the objects of pgmpy and pyAgrum. Neither library is needed until it is asked for."""

from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from ifthen.errors import InputError
from ifthen.formats.builder import Builder
from ifthen.priors.network import Network


def from_pgmpy(model: Any) -> Network:
    """The network of a `DiscreteBayesianNetwork`. Nodes and states go by their text, and are remembered."""
    _check_type(model, _library("pgmpy.models").DiscreteBayesianNetwork)
    tabular = _library("pgmpy.factors.discrete").TabularCPD
    builder = Builder("The pgmpy model", lambda _: None)
    cpds = {cpd.variable: cpd for cpd in model.get_cpds()}
    for node in model.nodes:
        if node not in cpds:
            raise InputError(f"{node} has no table of probabilities.")
        if not isinstance(cpds[node], tabular):
            builder.refuse(str(node), f"given by a {type(cpds[node]).__name__}", None)
        builder.variable(str(node), list(map(str, cpds[node].state_names[node])), None)
    for node, cpd in cpds.items():
        parents = cpd.variables[1:]
        if set(parents) != set(model.predecessors(node)):
            raise InputError(f"The table of {node} does not have the parents that the graph gives it.")
        builder.family(str(node), list(map(str, parents)), None)
        table = np.moveaxis(np.asarray(cpd.values, dtype=float), 0, -1)
        # Each table has its own list of a parent's states, which may be in another order than the parent's.
        for axis, parent in enumerate(parents):
            own, listed = cpds[parent].state_names[parent], cpd.state_names[parent]
            if len(own) != len(listed) or set(own) != set(listed):
                raise InputError(f"The table of {node} gives {parent} other states than its own table does.")
            index = {state: i for i, state in enumerate(listed)}
            table = table.take([index[state] for state in own], axis)
        builder.array(str(node), table, None)
    network = builder.network()
    objects = {str(node): (node, tuple(cpd.state_names[node])) for node, cpd in cpds.items()}
    return replace(network, origin=replace(network.origin, objects=objects))


def to_pgmpy(network: Network) -> Any:
    """A network that has no weights, as a `DiscreteBayesianNetwork`."""
    assert not network.weights
    model = _library("pgmpy.models").DiscreteBayesianNetwork()
    tabular = _library("pgmpy.factors.discrete").TabularCPD
    objects = {
        name: network.origin.objects.get(name, (name, v.states)) for name, v in network.variables.items()
    }
    model.add_nodes_from([node for node, _ in objects.values()])
    for name, (node, _) in objects.items():
        parents, table = [objects[parent][0] for parent in network.parents[name]], network.tables[name]
        model.add_edges_from([(parent, node) for parent in parents])
        states = {objects[member][0]: list(objects[member][1]) for member in (name, *network.parents[name])}
        columns = table.reshape(-1, table.shape[-1]).T.copy()
        model.add_cpds(tabular(node, len(columns), columns, parents, list(table.shape[:-1]), states))
    return model


def from_pyagrum(model: Any) -> Network:
    """The network of a `BayesNet`."""
    pyagrum = _library("pyagrum")
    _check_type(model, pyagrum.BayesNet)
    builder = Builder("The pyAgrum model", lambda _: None)
    nodes = sorted(model.nodes())
    for node in nodes:
        builder.variable(model.variable(node).name(), model.variable(node).labels(), None)
        builder.display(model.variable(node).name(), model.variable(node).description())
    for node in nodes:
        table = model.cpt(node)
        name, *parents = table.names
        builder.family(name, parents, None)
        # `toarray` gives arbitrary numbers for a noisy or logical gate, so those are written out first.
        dense = pyagrum.Tensor()
        for member in name, *reversed(parents):
            dense.add(model.variable(member))
        builder.array(name, dense.fillWith(table).toarray(), None)
    return builder.network()


def to_pyagrum(network: Network) -> Any:
    """A network that has no weights, as a `BayesNet`."""
    assert not network.weights
    pyagrum = _library("pyagrum")
    model = pyagrum.BayesNet()
    for name, variable in network.variables.items():
        model.add(
            pyagrum.LabelizedVariable(name, network.origin.titles.get(name, name), list(variable.states))
        )
    for name in network.variables:
        for parent in network.parents[name]:
            model.addArc(parent, name)
        model.cpt(name).fillWith(np.moveaxis(network.tables[name], -1, 0).ravel(order="F").tolist())
    return model


def _library(module: str) -> Any:
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ImportError as error:
        hint = f"Install it with: pip install {package}"
        raise InputError(f"This needs {package}, which cannot be imported ({error}).", hint=hint) from None


def _check_type(model: Any, kind: type) -> None:
    if not isinstance(model, kind):
        raise InputError(f"Expected a {kind.__name__}, not a {type(model).__name__}.")
