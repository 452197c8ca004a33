"""Changes: the entries of a revised network's tables that differ from the prior's, and the arcs that it gained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.errors import InputError
from ifthen.inference.elimination import aligned
from ifthen.inference.factors import whole
from ifthen.language.tokens import quoted
from ifthen.priors.network import Network
from ifthen.priors.table import Table
from ifthen.worlds.beliefs import Beliefs

ROUNDING = 1e-12  # entries that differ by less than this share are the same
DIGITS = 12  # of two changes that count as equally large, such as those of yes and no
LISTED = 2**22  # entries that are spelled out at once

Arc = tuple[str, str]  # parent and child


@dataclass(frozen=True, eq=False)
class Changes:
    """The changed entries, largest change first: entry `places[i]` of the table of variable number `owners[i]`."""

    revised: Network
    added: Sequence[Arc]
    removed: Sequence[Arc]  # only where keeping every arc would have made the tables huge
    owners: Array
    places: Array
    before: Array
    after: Array

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def tables(self) -> list[str]:
        """The variables whose tables changed, largest change first."""
        names = list(self.revised.variables)
        return [names[owner] for owner in self.owners[np.sort(np.unique(self.owners, return_index=True)[1])]]

    def columns(self, most: int | None = None) -> Mapping[str, Array]:
        """A table of all the entries, or of the `most` largest. `new_parents` names the arcs added to each."""
        owners, places, before, after = (
            a[:most] for a in (self.owners, self.places, self.before, self.after)
        )
        limits.require(
            len(owners), LISTED, "changed entries to list", "`keep structure` keeps the tables small."
        )
        names, variables = list(self.revised.variables), self.revised.variables
        variable, state, given, new_parents = np.full((4, len(owners)), "", dtype=object)
        for owner in np.unique(owners).tolist():
            name, rows = names[owner], np.flatnonzero(owners == owner)
            *digits, last = np.unravel_index(places[rows], self.revised.tables[name].shape)
            variable[rows], state[rows] = name, np.array(variables[name].states, dtype=object)[last]
            for position, (parent, digit) in enumerate(zip(self.revised.parents[name], digits, strict=True)):
                texts = [
                    f"{', ' * bool(position)}{quoted(parent)} = {quoted(s)}" for s in variables[parent].states
                ]
                given[rows] += np.array(texts, dtype=object)[digit]
            new_parents[rows] = ", ".join(quoted(parent) for parent, child in self.added if child == name)
        numbers = {"before": before, "after": after, "change": after - before}
        return {"variable": variable, "state": state, "given": given, **numbers, "new_parents": new_parents}


def changes(prior: Beliefs, posterior: Beliefs) -> Changes:
    """Where a variable has gained parents, each new row is set beside the prior's row that it came from."""
    old, new = _as_network(prior), _as_network(posterior)
    found = [(np.empty(0, int), np.empty(0, int), np.empty(0), np.empty(0))]
    for owner, name in enumerate(new.variables):
        if new.tables[name] is not old.tables[name]:
            before, after = _prior_table(old, new.parents[name], name).ravel(), new.tables[name].ravel()
            places = np.flatnonzero(np.abs(after - before) > ROUNDING * before)
            found.append((np.full(len(places), owner), places, before[places], after[places]))
    owners, places, before, after = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-np.abs(after - before).round(DIGITS), kind="stable")
    return Changes(
        new, _arcs(new, old), _arcs(old, new), owners[order], places[order], before[order], after[order]
    )


def _as_network(beliefs: Beliefs) -> Network:
    if isinstance(beliefs, Table):
        return beliefs.network()
    if not isinstance(beliefs, Network):
        raise InputError(
            "Rows have no tables of probabilities to compare.", hint="Look at the weights instead."
        )
    return beliefs.ordinary()


def _arcs(network: Network, other: Network) -> list[Arc]:
    """Those that the other network lacks."""
    return [
        (p, name)
        for name, parents in network.parents.items()
        for p in parents
        if p not in other.parents[name]
    ]


def _prior_table(prior: Network, parents: Sequence[str], name: str) -> Array:
    """The prior's table with these parents. If one of its own is missing, that is P(name | parents), or NaN."""
    sizes = {member: len(prior.variables[member].states) for member in (*parents, name)}
    if set(prior.parents[name]) <= set(parents):
        table = aligned((*prior.parents[name], name), prior.tables[name][..., None], tuple(sizes))[..., 0]
        return np.broadcast_to(table, tuple(sizes.values()))
    joint = prior.masses(whole(sizes))
    with np.errstate(invalid="ignore"):
        return np.asarray(joint / joint.sum(axis=-1, keepdims=True))
