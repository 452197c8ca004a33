"""The slopes in the entries of the prior's tables, from the prior's influence."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Constant, Term
from ifthen.compiler.written import Block, WrittenPrior, show_states
from ifthen.engine.slopes.influence import Influence, by_name, listed_masses
from ifthen.engine.slopes.ledger import Ledger
from ifthen.inference.elimination import ancestors
from ifthen.inference.factors import Factors
from ifthen.inference.slopes import within_rows
from ifthen.priors.network import Network
from ifthen.priors.rows import Rows
from ifthen.worlds.beliefs import Beliefs
from ifthen.worlds.features import leaves
from ifthen.worlds.variables import Variable

_ONE_WAY = "An entry of 0 or 1 can move only one way, and its slope is for that way."
_ZEROS = "Slopes in entries of 0 or 1 were not computed: those can move only one way, and the answer may then jump."


class NamedEntry(NamedTuple):
    name: str
    is_mirror: bool = False


class Entries(NamedTuple):
    values: Array
    slopes: Array
    entry: Callable[[int], NamedEntry]


def entries(ledger: Ledger, prior: Beliefs, influence: Influence) -> Entries:
    """Also credits the parameters that a written prior's entries depend on."""
    written = ledger.update.problem.prior
    if ledger.update.problem.any_prior:
        return Entries(np.zeros(0), np.zeros(0), lambda _: NamedEntry(""))
    if isinstance(prior, Network):
        values, partials = _by_entry(ledger, prior, influence)
        if isinstance(written, WrittenPrior):
            return _of_written(ledger, written, dict(by_name(prior, partials)), prior.tables)
        name = partial(_in_network, prior, list(prior.variables), prior.factors.offsets)
        return Entries(values, _of_used_tables(ledger, prior.factors, partials), name)
    values = listed_masses(prior).ravel()
    partials = np.where(values > 0, np.ravel(influence.listed) / values, np.nan)
    name = (
        partial(_of_row, prior)
        if isinstance(prior, Rows)
        else partial(_named, list(prior.variables.values()), ())
    )
    return Entries(values, _in_rows(ledger, values, partials, np.array([len(values)])), name)


def _by_entry(ledger: Ledger, prior: Network, influence: Influence) -> tuple[Array, Array]:
    """All entries end to end, and the partial derivative by each: NaN where that is not known."""
    offsets = prior.factors.offsets[: prior.factors.tables + 1]
    values, partials = prior.factors.values[: offsets[-1]], influence.partials(prior)
    for name, own in by_name(prior, partials) if influence.by_table else ():
        own += np.where(prior.tables[name] > 0, influence.by_table[name] / prior.tables[name], 0)
    if not ledger.opens_zeros:
        above = ancestors(prior.parents, _spoken(ledger))
        used = np.repeat([name in above for name in prior.variables], np.diff(offsets))
        partials[used & (values == 0)] = np.nan
    return values, partials


def _spoken(ledger: Ledger) -> set[str]:
    """The variables of the questions and of the statements on the way to them."""
    features = [
        feature for route in ledger.influences for stage in route.stages for feature in stage.features
    ]
    terms = [atom if isinstance(atom, Term) else atom.term for own in ledger.terms.values() for atom in own]
    features += [feature for term in terms for feature in term.features]
    return {leaf.variable for feature in features for leaf in leaves(feature)}


def _of_used_tables(ledger: Ledger, factors: Factors, partials: Array) -> Array:
    """On a large network, most tables have no bearing on an answer."""
    offsets, sizes = factors.offsets[: factors.tables + 1], factors.sizes[: factors.tables]
    used, counts = np.logical_or.reduceat(partials != 0, offsets[:-1]), np.diff(offsets)
    own, slopes = np.flatnonzero(used.repeat(counts)), np.zeros(len(partials))
    if len(own):
        widths = sizes[used].repeat(counts[used] // sizes[used])
        slopes[own] = _in_rows(ledger, factors.values[own], partials[own], widths)
    return slopes


def _of_written(
    ledger: Ledger, prior: WrittenPrior, partials: Mapping[str, Array], tables: Mapping[str, Array]
) -> Entries:
    scope, values, found = ledger.update.scope, [], []
    for block in prior.blocks:
        table, own = block.table(scope).reshape(block.slots.shape), _by_block_entry(block, partials, tables)
        values.append(table)
        found.append(own)
        if varying := [slot for slot, entry in enumerate(block.entries) if not isinstance(entry, Constant)]:
            totals = scope.each(block.entries)[block.slots, 0].sum(axis=1, keepdims=True)
            rescaled = (own - np.where(table > 0, own * table, 0).sum(axis=1, keepdims=True)) / totals
            by_slot = np.bincount(block.slots.ravel(), rescaled.ravel())
            for slot in varying:
                slope = by_slot[slot] if np.isfinite(by_slot[slot]) else ledger.kinks.any_slopes(_ZEROS)[0]
                ledger.add(block.entries[slot], float(slope))
    widths = np.concatenate([np.full(len(block.slots), block.slots.shape[1]) for block in prior.blocks])
    offsets = np.cumsum([0, *(table.size for table in values)])
    flat = np.concatenate(values, axis=None)
    slopes = _in_rows(ledger, flat, np.concatenate(found, axis=None), widths)
    return Entries(flat, slopes, partial(_in_blocks, prior.blocks, offsets))


def _by_block_entry(block: Block, partials: Mapping[str, Array], tables: Mapping[str, Array]) -> Array:
    """Back through the chain rule, by which a joint table became one table for each of its variables."""
    found, above = np.zeros(block.shape[: len(block.parents)]), np.ones(1)
    for head in block.heads:
        own, table = partials[head.name], tables[head.name]
        centred = own - np.where(table > 0, own * table, 0).sum(axis=-1, keepdims=True)
        found = found[..., None] + np.where(above > 0, centred / above, np.nan)
        above = (above * table)[..., None]
    return found.reshape(block.slots.shape)


def _in_rows(ledger: Ledger, values: Array, partials: Array, widths: Array) -> Array:
    slopes = within_rows(values, partials, widths)
    if np.isnan(slopes).any():
        ledger.notes[_ZEROS] = None
    elif slopes[values == 0].any():
        ledger.notes[_ONE_WAY] = None
    return slopes


def _named(heads: Sequence[Variable], parents: Sequence[Variable], index: int) -> NamedEntry:
    states = list(
        map(int, np.unravel_index(index, [len(variable.states) for variable in (*parents, *heads)]))
    )
    head, given = show_states(heads, states[len(parents) :]), show_states(parents, states[: len(parents)])
    mirror = len(heads) == 1 and len(heads[0].states) == 2 and states[-1] != (heads[0].true_state or 0)
    return NamedEntry(f"P({head} | {given})" if given else f"P({head})", mirror)


def _in_network(network: Network, names: Sequence[str], offsets: Array, index: int) -> NamedEntry:
    table = int(offsets.searchsorted(index, "right")) - 1
    name, variables = names[table], network.variables
    return _named(
        [variables[name]], [variables[parent] for parent in network.parents[name]], index - offsets[table]
    )


def _in_blocks(blocks: Sequence[Block], offsets: Array, index: int) -> NamedEntry:
    table = int(offsets.searchsorted(index, "right")) - 1
    return _named(blocks[table].heads, blocks[table].parents, index - offsets[table])


def _of_row(rows: Rows, index: int) -> NamedEntry:
    return NamedEntry(f"P({rows.variables.place(index)})")
