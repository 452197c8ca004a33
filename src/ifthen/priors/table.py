"""A joint distribution held as one array."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.priors.network import Network
from ifthen.worlds.beliefs import Beliefs, Grid, Worlds
from ifthen.worlds.variables import Variable


@dataclass(frozen=True, eq=False)
class Table(Beliefs):
    """`joint` has an axis for each variable, in order, and sums to 1."""

    variables: Mapping[str, Variable]
    joint: Array

    def masses(self, worlds: Worlds) -> Array:
        assert isinstance(worlds, Grid)
        masses = self.joint
        for axis, name in reversed(list(enumerate(self.variables))):
            if name not in worlds.places:
                masses = _summed(masses, axis)
        for axis, (places, size) in enumerate(zip(worlds.places.values(), worlds.shape, strict=True)):
            if size < len(places):
                parts = [masses.compress(places == place, axis).sum(axis) for place in range(size)]
                masses = np.stack(parts, axis)
        return masses

    def reweighted(self, worlds: Worlds, ratio: Array) -> "Table":
        assert isinstance(worlds, Grid)
        for axis, places in enumerate(worlds.places.values()):
            if ratio.shape[axis] < len(places):
                ratio = ratio.take(places, axis)
        shape = [
            len(variable.states) if name in worlds.places else 1 for name, variable in self.variables.items()
        ]
        return Table(self.variables, self.joint * ratio.reshape(shape))

    def marginals(self) -> dict[str, Array]:
        found, rest = {}, self.joint
        for name in self.variables:
            found[name] = rest.reshape(len(rest), -1).sum(axis=1)
            rest = rest.sum(axis=0)
        return found

    def table(self) -> Array:
        return self.joint.copy()

    def network(self) -> Network:
        """The same distribution as a network in which each variable depends on all before it."""
        names = list(self.variables)
        parents = {name: tuple(names[:position]) for position, name in enumerate(names)}
        return Network(self.variables, parents, chain_rule(self.joint, names))


def chain_rule(joint: Array, names: Sequence[str]) -> dict[str, Array]:
    """Tables whose product is `joint`, for the variables on its last axes. Impossible rows are uniform."""
    tables = {}
    for name in reversed(names[1:]):
        rest = joint.sum(axis=-1, keepdims=True)
        tables[name] = np.divide(joint, rest, out=np.full(joint.shape, 1 / joint.shape[-1]), where=rest > 0)
        joint = rest[..., 0]
    return {names[0]: joint, **tables}


def _summed(array: Array, axis: int) -> Array:
    """array.sum(axis), which NumPy does slowly when the axis and those after it are short."""
    before, size, after = array.shape[:axis], array.shape[axis], array.shape[axis + 1 :]
    if size > 8:
        return np.asarray(array.sum(axis))
    blocks = array.reshape(int(np.prod(before)), size, -1)
    return np.asarray(sum(blocks[:, state] for state in range(size))).reshape(before + after)
