"""Small networks, and their joint distributions by plain enumeration."""

from functools import cache

import numpy as np
from support import SHARED

from ifthen import Model
from ifthen.compiler.problem import Problem
from ifthen.formats import read_network
from ifthen.priors.network import Network
from ifthen.worlds.features import Is
from ifthen.worlds.variables import Variable


@cache
def real_network(name):
    return read_network(SHARED / "networks" / f"{name}.bif.gz")


def network_of(families):
    tables = {name: np.array(table, dtype=float) for name, (_, table) in families.items()}
    variables = {
        name: Variable(name, tuple(f"s{i}" for i in range(t.shape[-1]))) for name, t in tables.items()
    }
    return Network(variables, {name: parents for name, (parents, _) in families.items()}, tables)


def random_network(generator, size, zeros=0.0, fewest=1):
    sizes, families = generator.integers(fewest, 5, size), []
    for v in range(size):
        parents = generator.permutation(v)[: generator.integers(4)]
        table = generator.uniform(0.05, 1, (*sizes[parents], sizes[v]))
        table *= (generator.random(table.shape) >= zeros) | (table == table.max(axis=-1, keepdims=True))
        families.append(
            (f"V{v}", (tuple(f"V{p}" for p in parents), table / table.sum(axis=-1, keepdims=True)))
        )
    return network_of(dict(families[v] for v in generator.permutation(size)))


def random_weights(generator, network, count):
    weights = []
    for _ in range(count):
        names = generator.choice(list(network.variables), generator.integers(1, 4))
        events = [
            Is(str(name), tuple(generator.random(len(network.variables[name].states)) < 0.5))
            for name in names
        ]
        grid = network.worlds(events)
        weights.append((grid, generator.uniform(0.1, 3, grid.shape) * (generator.random(grid.shape) > 0.2)))
    return weights


def states_of(network):
    sizes = [len(variable.states) for variable in network.variables.values()]
    return dict(zip(network.variables, np.indices(sizes), strict=True))


def on(network, grid, table):
    """A table on a grid, in every world of the network."""
    states = states_of(network)
    return table[tuple(places[states[name]] for name, places in grid.places.items())]


def joint_of(network):
    states, joint = states_of(network), 1.0
    for name, table in network.tables.items():
        joint = joint * table[tuple(states[member] for member in (*network.parents[name], name))]
    for grid, ratio in network.weights:
        joint = joint * on(network, grid, ratio)
    return joint / (joint.sum() or 1)


def revised_networks(count, size=7):
    for seed in range(count):
        generator = np.random.default_rng(seed)
        network = random_network(generator, int(generator.integers(1, size + 1)), zeros=0.2 * (seed % 2))
        network = network.times(random_weights(generator, network, seed % 4))
        if (joint := joint_of(network)).any():
            yield generator, network, joint


def model_of(network):
    return Model(Problem(network))
