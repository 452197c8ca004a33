"""A prior written in the model, as rows of a network, cells of a joint table or `prior uniform`.

Lines about the same variables form a block: one table, conditional on the block's parents. A joint table is
simply a block of several variables.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter

import numpy as np

from ifthen import limits
from ifthen.arithmetic import FLOAT, Array
from ifthen.compiler.expressions import ONE, Constant, Expression, apply, complement, negative
from ifthen.compiler.lists import by_state, rescaling_note, slack_of
from ifthen.compiler.names import Names
from ifthen.compiler.scope import Scope
from ifthen.errors import InputError, Span, suggest
from ifthen.inference.elimination import ancestors, grid_masses
from ifthen.language import syntax as s
from ifthen.language.tokens import quoted
from ifthen.priors.network import Network
from ifthen.priors.table import chain_rule
from ifthen.status import Status
from ifthen.worlds.beliefs import Grid, Worlds
from ifthen.worlds.features import All, Event, Feature, Is
from ifthen.worlds.variables import FLOAT_NOISE, MOST_ROUNDING, TRUTH_PAIRS, Variable

_UNSET = -1
_MOST_NOTES = 5  # on rescaled rows; the rest are counted


def show_states(variables: Sequence[Variable], states: Sequence[int]) -> str:
    """An assignment of states as an event."""
    parts = []
    for variable, state in zip(variables, states, strict=True):
        name = quoted(variable.name)
        if variable.true_state is None:
            parts.append(f"{name} = {quoted(variable.states[state])}")
        else:
            parts.append(name if state == variable.true_state else f"not {name}")
    return " and ".join(parts)


@dataclass(eq=False)
class Block:
    """`slots[row, column]` is the place in `entries` of the probability of that column's states of `heads`."""

    heads: tuple[Variable, ...]
    parents: tuple[Variable, ...]
    slots: Array = field(init=False)
    slack: Array = field(init=False)
    entries: list[Expression] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    _constant: Array | None = None  # the table in floats, once it is known not to vary

    def __post_init__(self) -> None:
        limits.require(
            math.prod(self.shape), limits.TABLE_ENTRIES, f"entries in the table of {self.heads[0].name}"
        )
        limits.require(len(self.shape), limits.AXES, f"variables in the table of {self.heads[0].name}")
        self.slots = np.full(
            (math.prod(_shape(self.parents)), math.prod(_shape(self.heads))), _UNSET, np.int32
        )
        self.slack = np.full(len(self.slots), FLOAT_NOISE)

    @property
    def shape(self) -> tuple[int, ...]:
        return _shape(self.parents + self.heads)

    def show(self, row: int, column: int | None = None) -> str:
        if column is None:
            head = ", ".join(quoted(variable.name) for variable in self.heads)
        else:
            head = show_states(self.heads, _states(self.heads, column))
        given = show_states(self.parents, _states(self.parents, row))
        return f"P({head} | {given})" if given else f"P({head})"

    def put(
        self, rows: Array, columns: Sequence[int], values: Sequence[Expression], spans: Sequence[Span]
    ) -> None:
        start = len(self.entries)
        if len(rows) == len(columns) == 1 and self.slots[rows[0], columns[0]] == _UNSET:  # the usual line
            self.slots[rows[0], columns[0]] = start
        else:
            place = rows[:, None], np.array(columns)
            taken = self.slots[place]
            if taken.max() != _UNSET:
                row, column = np.argwhere(taken != _UNSET)[0]
                earlier = self.spans[taken[row, column]].line
                message = (
                    f"{self.show(rows[row], columns[column])} is given twice: here and on line {earlier}."
                )
                raise InputError(message, spans[column])
            self.slots[place] = np.arange(start, start + len(values))
        self.entries += values
        self.spans += spans

    def complete(self) -> None:
        """Give the one state that a row leaves out the rest of its probability; refuse any other gap."""
        unset = self.slots == _UNSET
        rows = unset.any(axis=1).nonzero()[0]
        rests: dict[tuple[int, ...], int] = {}
        places = []
        for row, slots in zip(rows.tolist(), map(tuple, self.slots[rows].tolist()), strict=True):
            if slots not in rests:
                given = [slot for slot in slots if slot != _UNSET]
                if len(slots) - len(given) > (len(self.heads) == 1):
                    raise self._gap(row, slots.index(_UNSET) if given or len(self.heads) > 1 else None)
                rests[slots] = len(self.entries)
                others = [self.entries[slot] for slot in given]
                alone = len(others) == 1 and isinstance(others[0], Constant)
                self.entries.append(
                    complement(others[0]) if alone else apply("+", ONE, *map(negative, others))
                )
                self.spans.append(self.spans[max(given, default=0)])
            places.append(rests[slots])
        self.slots[unset] = places

    def _gap(self, row: int, column: int | None) -> InputError:
        hint = "Add a line for it." + " One line may cover several rows, as P(C | not A) = 0 does." * (
            column is None
        )
        return InputError(f"The prior does not give {self.show(row, column)}.", self.spans[0], hint)

    def table(self, scope: Scope) -> Array:
        """The checked table, of `shape` and then the batch."""
        if scope.arithmetic is FLOAT and self._constant is not None:
            return self._constant
        values = scope.each(self.entries)
        table = values[self.slots]
        totals = table.sum(axis=1, keepdims=True)

        def good() -> Array:
            return np.asarray(
                (values >= 0).all(axis=0) & (np.abs(totals - 1) <= self.slack[:, None, None]).all(axis=(0, 1))
            )

        checked = scope.checks.require(
            table, good, Status.INVALID, lambda: self._fault(scope, values, totals)
        )
        result = np.asarray(checked / totals).reshape(*self.shape, -1)
        if (
            checked is table
            and scope.arithmetic is FLOAT
            and all(isinstance(e, Constant) for e in self.entries)
        ):
            self._constant = result
        return result

    def notes(self, scope: Scope) -> list[str]:
        """A note for each row that was rescaled."""
        totals = scope.each(self.entries)[self.slots, 0].sum(axis=1)
        rows = np.flatnonzero((np.abs(totals - 1) > FLOAT_NOISE) & (np.abs(totals - 1) <= self.slack))
        return [rescaling_note(self.show(int(row)), totals[row]) for row in rows]

    def _fault(self, scope: Scope, values: Array, totals: Array) -> InputError:
        for slot, (value, span) in enumerate(zip(values, self.spans, strict=True)):
            if value[0] < 0 and span in self.spans[:slot]:  # the rest of a row
                row = int((self.slots == slot).any(axis=1).argmax())
                return InputError(
                    f"The row {self.show(row)} sums to {1 - value[0]:.12g}, which is more than 1.", span
                )
            scope.checks.within(value, 0, 1, "A probability", span)
        row = int((np.abs(totals[:, 0, 0] - 1) > self.slack).argmax())
        kind = "row" if len(self.heads) == 1 else "table"
        message = f"The {kind} {self.show(row)} sums to {totals[row, 0, 0]:.12g}, not 1."
        return InputError(
            message, self.spans[self.slots[row].max()], "That is more than rounding can explain."
        )


class WrittenPrior:
    def __init__(self, variables: Mapping[str, Variable], blocks: Sequence[Block]) -> None:
        self.variables, self.blocks = variables, blocks
        self.parents = {
            head.name: tuple(other.name for other in block.parents + block.heads[:position])
            for block in blocks
            for position, head in enumerate(block.heads)
        }

    @property
    def width(self) -> int:
        """About how many numbers one member of a batch needs while its masses are found."""
        entries = sum(block.slots.size for block in self.blocks)
        return entries if len(self.blocks) < 12 else entries * len(self.blocks)

    def notes(self, scope: Scope) -> list[str]:
        notes = [note for block in self.blocks for note in block.notes(scope)]
        if len(notes) > _MOST_NOTES + 1:
            notes[_MOST_NOTES:] = [
                f"{len(notes) - _MOST_NOTES:,} more rows of the prior were rescaled alike."
            ]
        return notes

    def worlds(self, features: Sequence[Feature]) -> Worlds:
        return Grid.of(self.variables, features)

    def masses(self, worlds: Worlds, scope: Scope) -> Array:
        """The worlds' probabilities, with the batch as the last axis."""
        assert isinstance(worlds, Grid)
        needed = ancestors(self.parents, worlds.places)
        factors = []
        for block in self.blocks:
            table = block.table(scope)  # even a table that is not needed must be valid
            if block.heads[0].name in needed:
                factors.append((tuple(variable.name for variable in block.parents + block.heads), table))
        return grid_masses(factors, worlds) if factors else scope.evaluate(ONE)

    def network(self, scope: Scope) -> Network:
        """The prior at one setting of the parameters. A joint table is factored by the chain rule."""
        tables: dict[str, Array] = {}
        for block in self.blocks:
            tables |= chain_rule(block.table(scope)[..., 0], [head.name for head in block.heads])
        return Network(self.variables, self.parents, tables)


def declared_variables(lines: Sequence[s.Node]) -> dict[str, Variable]:
    """The variables of `var` lines and prior lines, in order of first mention."""
    declared: dict[str, Variable] = {}
    for line in lines:
        if isinstance(line, s.Var):
            if line.name.text in declared:
                raise InputError(f"The variable {quoted(line.name.text)} is declared twice.", line.name.span)
            states: dict[str, None] = {}
            for state in line.states:
                if state.text in states:
                    raise InputError(f"The state {quoted(state.text)} is listed twice.", state.span)
                states[state.text] = None
            declared[line.name.text] = Variable(line.name.text, tuple(states) or TRUTH_PAIRS[0])
    variables = {}
    for line in lines:
        if isinstance(line, s.Var):
            variables[line.name.text] = declared[line.name.text]
        elif isinstance(line, s.PriorEntry):
            for name in mentions(line.probability.event):
                if isinstance(line.value, s.Vector) and line.value.labels and name is line.probability.event:
                    states = dict.fromkeys(label.text for label in line.value.labels)
                    if len(states) > 1:
                        declared.setdefault(name.text, Variable(name.text, tuple(states)))
                elif isinstance(line.value, s.Vector) and name.text not in declared:
                    hint = f"Declare them, as in `var {quoted(name.text)}: low, high`. Decimals take a point."
                    raise InputError(
                        f"A list needs the states of {quoted(name.text)}.", line.value.span, hint
                    )
                variables[name.text] = (
                    declared.get(name.text) or variables.get(name.text) or Variable(name.text)
                )
    return variables


def uniform_prior(variables: Mapping[str, Variable], span: Span) -> WrittenPrior:
    blocks = [Block((variable,), ()) for variable in variables.values()]
    for block in blocks:
        block.slots[:] = 0
        block.entries, block.spans = [Constant(Fraction(1, block.slots.size))], [span]
    return WrittenPrior(variables, blocks)


def written_prior(lines: Sequence[s.Node], names: Names) -> WrittenPrior:
    grouped: dict[frozenset[str], list[s.PriorEntry]] = {}
    for line in lines:
        if isinstance(line, s.PriorEntry):
            grouped.setdefault(frozenset(name.text for name in mentions(line.probability.event)), []).append(
                line
            )
    first_lines: dict[str, s.PriorEntry] = {}
    for entries in grouped.values():
        for name in mentions(entries[0].probability.event):
            if (other := first_lines.setdefault(name.text, entries[0])) is not entries[0]:
                message = f"The prior of {quoted(name.text)} is already given on line {other.span.line}."
                hint = (
                    "Give it by rows or in one table. For scattered facts, use `prior uniform` and `learn`."
                )
                raise InputError(message, entries[0].probability.span, hint)
    for line in lines:
        if isinstance(line, s.Var) and line.name.text not in first_lines:
            hint = "Give its probabilities, or write `prior uniform`."
            raise InputError(f"The prior says nothing of {quoted(line.name.text)}.", line.span, hint)
    prior = WrittenPrior(names.variables, [_block(entries, names) for entries in grouped.values()])
    try:
        TopologicalSorter(prior.parents).prepare()
    except CycleError as error:
        cycle = error.args[1]
        message = (
            f"The conditions form a cycle, {' -> '.join(map(quoted, cycle))}, so they are not a network."
        )
        raise InputError(message, first_lines[cycle[0]].probability.span) from None
    return prior


def _block(lines: Sequence[s.PriorEntry], names: Names) -> Block:
    heads = {name.text: names.variable(name) for name in mentions(lines[0].probability.event)}
    parents = {}
    for line in lines:
        for name in mentions(line.probability.given):
            if name.text not in names.variables:
                hint = f"Add a line for P({quoted(name.text)}). "
                hint += suggest(name.text, names.variables, "variables with a prior")
                raise InputError(f"The prior says nothing of {quoted(name.text)}.", name.span, hint)
            parents[name.text] = names.variables[name.text]
    block = Block(tuple(heads.values()), tuple(parents.values()))
    for line in lines:
        head, value = line.probability.event, line.value
        rows = _where(names.event(line.probability.given), block.parents)
        if not len(rows):
            raise InputError("This condition can never hold.", (line.probability.given or head).span)
        if isinstance(value, s.Vector) and (listed := names.crossing(head)):
            order = [list(heads).index(name.text) for name in listed]
            if len(order) > len(heads):
                raise InputError("A variable is named twice in this distribution.", head.span)
            places = np.arange(block.slots.shape[1]).reshape(_shape(block.heads)).transpose(order).ravel()
            found = by_state(value, [block.heads[axis] for axis in order], names)
            columns = [place for place, item in zip(places.tolist(), found, strict=True) if item]
            items = [item for item in found if item]
        else:
            items, columns = [value], _where(names.event(head), block.heads).tolist()
            if len(columns) != 1:
                hint = "For any other fact about the prior, use `prior uniform` and `learn`."
                raise InputError(
                    "A prior line gives one state of a variable, or one cell of a joint table.",
                    head.span,
                    hint,
                )
        block.put(rows, columns, [names.expression(item) for item in items], [item.span for item in items])
        block.slack[rows[0] if len(rows) == 1 else rows] += slack_of(items)
    np.minimum(block.slack, MOST_ROUNDING + FLOAT_NOISE, out=block.slack)
    block.complete()
    return block


def mentions(event: s.Node | None) -> list[s.Name]:
    """The variables that an event names."""
    if isinstance(event, s.Name):
        return [event]
    if isinstance(event, s.Test):
        return [event.variable]
    parts = event.parts if isinstance(event, s.Logic) else s.children(event) if event else ()
    return [name for part in parts for name in mentions(part)]


def _shape(variables: Sequence[Variable]) -> tuple[int, ...]:
    return tuple(len(variable.states) for variable in variables)


def _states(variables: Sequence[Variable], flat: int) -> list[int]:
    return [int(state) for state in np.unravel_index(flat, _shape(variables))] if variables else []


def _where(event: Event, variables: Sequence[Variable]) -> Array:
    """The flat indices of the combinations of the variables' states in which the event holds."""
    parts = event.events if isinstance(event, All) else (event,)
    named = {part.variable: part.states for part in parts if isinstance(part, Is) and sum(part.states) == 1}
    # The usual line, which must not cost a pass over the table.
    if len(named) == len(parts) == len(variables):
        flat = 0
        for variable in variables:
            flat = flat * len(variable.states) + named[variable.name].index(True)
        return np.array([flat])
    grid = np.ix_(*(np.arange(size) for size in _shape(variables)))
    holds = event.on({variable.name: axis for variable, axis in zip(variables, grid, strict=True)})
    return np.flatnonzero(np.broadcast_to(holds, _shape(variables)))
