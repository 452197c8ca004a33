"""The exact slopes of one answer in every parameter, number of a statement and entry of the prior.

One pass goes backwards from the question (`questions`), through each stage (`stages`), to the prior (`entries`),
carrying the `influence` of the beliefs. If it meets `kinks`, further passes tell which slopes do not exist.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ifthen.arithmetic import Array, quietly
from ifthen.compiler.expressions import Expression, VaryingPower
from ifthen.engine.slopes.credits import Credits
from ifthen.engine.slopes.endings import Ending
from ifthen.engine.slopes.entries import NamedEntry, entries
from ifthen.engine.slopes.influence import Influence
from ifthen.engine.slopes.kinks import TIGHT, Kinks, NoSlopes
from ifthen.engine.slopes.ledger import Ledger, Stated
from ifthen.engine.slopes.questions import add_term
from ifthen.engine.slopes.stages import Reversal
from ifthen.engine.update import Update
from ifthen.engine.walk import PRIOR, Route
from ifthen.errors import LimitError, Span
from ifthen.solvers.divergences import KL

__all__ = ["Inputs", "Sensitivities", "slopes"]

_SINGLY = 12  # kinks that are crossed one by one; any more are crossed together


@dataclass(frozen=True, eq=False)
class Inputs(Sequence[str]):
    """The names of the parameters, of the statements' numbers, and of the prior's entries, spelled on demand."""

    first: list[str]
    entry: Callable[[int], NamedEntry]
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> Any:
        index = range(self.size)[index]
        return self.first[index] if index < len(self.first) else self.entry(index - len(self.first)).name

    def is_mirror(self, index: int) -> bool:
        """Whether it is the other entry of a row of two, such as P(not A), whose slope says nothing new."""
        return index >= len(self.first) and self.entry(index - len(self.first)).is_mirror


@dataclass(frozen=True, eq=False)
class Sensitivities:
    """A slope that does not exist or was not computed is NaN, and the `notes` say which and why."""

    inputs: Inputs
    values: Array
    slopes: Array
    notes: tuple[str, ...]


def slopes(update: Update, expression: Expression, span: Span) -> Sensitivities:
    answer = update.value(expression, span)
    with quietly():
        try:
            return _checked(update, expression, answer)
        except NoSlopes as reason:
            note = str(reason)
        except LimitError as error:
            note = f"Slopes were not computed. {error.message}"
        found = _pass(Ledger(update, Kinks()), None)
        return Sensitivities(found.inputs, found.values, np.full(len(found.values), np.nan), (note,))


def _checked(update: Update, expression: Expression, answer: float) -> Sensitivities:
    """The slopes, but NaN for each that differs on the far side of some kinks."""
    first = _pass(near := Ledger(update, kinks := Kinks()), expression)
    if not kinks.met:
        return first
    units = np.maximum(np.abs(first.values), 1)
    scale = max(float(np.nanmax(np.abs(first.slopes) * units, initial=0)), abs(answer)) or 1.0
    found, notes, known = first.slopes.copy(), dict.fromkeys(first.notes), dict(kinks.met)
    pending = [(reason,) for reason in list(known)[:_SINGLY]] + [tuple(known)] * (len(known) > 1)
    for crossed in pending:
        other = _pass(Ledger(update, kinks := Kinks(frozenset(crossed), scale)), expression, near)
        gaps = np.abs(other.slopes - first.slopes) * units
        differs = ~(gaps <= TIGHT * max(scale, float(np.nanmax(gaps, initial=0)))) & ~np.isnan(first.slopes)
        if (differs & ~np.isnan(found)).any() or (len(crossed) == 1 and differs.any()):
            notes |= dict.fromkeys(crossed[-_SINGLY:])
        found[differs] = np.nan
        if more := [reason for reason in kinks.met if reason not in known]:
            pending.append((*crossed, *more))
            known |= kinks.met
    return Sensitivities(first.inputs, first.values, found, tuple(notes))


def _pass(ledger: Ledger, expression: Expression | None, like: Ledger | None = None) -> Sensitivities:
    """Without an expression, it only lists the parameters and the entries.

    The far side of a kink may lead through other stages, so its inputs are made `like` those of the near side.
    """
    update = ledger.update
    if expression is not None:
        ledger.add(expression, 1.0)
        ledger.derive()
    # The model's own stages list their numbers, even if the answer does not depend on them.
    observation = update.problem.observation(update.settings.reading)
    stages = [*update.stages, *([observation] if observation else [])]
    own = [update.route(stages[:length]) for length in range(1, len(stages) + 1) if expression is not None]
    done: set[Route] = {PRIOR}
    while routes := [r for r in (*own, *ledger.terms, *ledger.influences) if r not in done]:
        done.add(route := max(routes, key=lambda route: len(route.stages)))
        _go_back(ledger, route)
    ledger.derive()
    found = entries(ledger, update.at(PRIOR).beliefs, _influence(ledger, PRIOR))
    ledger.derive()
    parameters = list(update.problem.parameters)
    listed = sorted((like or ledger).stated.items(), key=lambda item: item[0][0][:2])
    stated = [ledger.stated.get(key) or replace(each, slope=0.0) for key, each in listed]
    values = [update.values[name] for name in parameters] + [each.value for each in stated]
    first = [ledger.symbols[name] for name in parameters] + [each.slope for each in stated]
    return Sensitivities(
        Inputs(parameters + _distinct(stated), found.entry, len(values) + len(found.values)),
        np.append(values, found.values),
        np.append(first, found.slopes),
        tuple(ledger.notes),
    )


def _influence(ledger: Ledger, route: Route) -> Influence:
    influence = ledger.influences[route]
    for atom, slope in ledger.terms.get(route, {}).items():
        if slope:
            add_term(ledger, influence, ledger.update.at(route).beliefs, atom, slope)
    return influence


def _go_back(ledger: Ledger, route: Route) -> None:
    update = ledger.update
    observed, influence = update.is_observation(route.stages[-1]), _influence(ledger, route)
    ending = Ending(
        revision=update.at(route),
        numbers=update.numbers[route],
        before=update.at(route.earlier).beliefs,
        divergence=KL if observed else update.chosen(route.divergence),
        settings=update.settings,
        keeps_structure=update.settings.keep_structure and not observed,
        needs_cells=isinstance(route.divergence, VaryingPower) and not observed,
    )
    Reversal(Credits(ledger, route, ending)).run(influence)
    ledger.influences[route.earlier].include(influence)


def _distinct(stated: list[Stated]) -> list[str]:
    """Their names. Where two share one, their statements tell them apart, and failing that their order."""
    names = [each.name for each in stated]
    counts, targets = Counter(names), Counter(each.span for each in stated if " in " not in each.name)
    for index, each in enumerate(stated):
        if counts[each.name] > 1 and each.span and each.span.text not in each.name:
            names[index] = f"{'target of' if targets[each.span] == 1 else each.name + ' in'} {each.span.text}"
    counts, seen = Counter(names), Counter[str]()
    for index, name in enumerate(names):
        seen[name] += 1
        names[index] += f" ({seen[name]} of {counts[name]})" * (counts[name] > 1)
    return names
