"""What the columns of a table of cases say: the states of variables, and the values of parameters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.problem import Problem
from ifthen.errors import InputError, Span, suggest
from ifthen.formats.tables import numerals
from ifthen.formats.tables.categories import StateFinder
from ifthen.formats.tables.sheet import Sheet
from ifthen.language import syntax
from ifthen.language.tokens import quoted
from ifthen.priors.rows_columns import name_key, spelled
from ifthen.studies.remarks import some_of
from ifthen.worlds.variables import Variable

_NOWHERE = Span("", 1, 1, 1, "")
_LOST_BY_PANDAS = {"None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan"}  # read_csv makes these blanks


@dataclass(frozen=True, eq=False)
class CaseColumns:
    variables: Sequence[str]
    findings: Array  # (variables, rows): an index into that variable's `states`, or -1 for a blank
    states: Sequence[Sequence[str]]  # as a model would write them
    measured: Sequence[bool]  # whether the variable holds measurements, whose states are the column's numbers
    parameters: Sequence[str]
    numbers: Array  # (parameters, rows), with NaN for a blank
    notes: Sequence[str]

    def case(self, row: int) -> Iterator[tuple[str, str]]:
        """The variables that a row observes, with their states."""
        for name, states, index in zip(self.variables, self.states, self.findings[:, row], strict=True):
            if index >= 0:
                yield name, states[index]


def case_columns(problem: Problem, sheet: Sheet) -> CaseColumns:
    meanings = _meanings(problem, sheet)
    parameters = {name: column for name, column in meanings.items() if name in problem.parameters}
    observed = {name: column for name, column in meanings.items() if name not in parameters}
    variables = [problem.names.variable(syntax.Name(_NOWHERE, name)) for name in observed]
    findings, states, notes = np.empty((len(observed), len(sheet)), np.int32), [], []
    for row, variable, column in zip(findings, variables, observed.values(), strict=True):
        if variable.states:
            row[:] = _indices(sheet, column, variable)
            states.append(list(map(quoted, variable.states)))
            notes += _lost_states(sheet, column, variable, row)
        else:
            numbers, row[:] = np.unique(measurements := sheet.numbers(column), return_inverse=True)
            row[np.isnan(measurements)] = -1
            states.append(list(map(spelled, numbers.tolist())))
    numbers = np.array([sheet.numbers(column) for column in parameters.values()]).reshape(-1, len(sheet))
    unused = [column for column in sheet.names if column not in meanings.values()]
    roles = {"Observed": list(observed), "Parameters": list(parameters), "Not used, and copied": unused}
    notes[:0] = [f"{role}: {some_of([*map(quoted, names)])}." for role, names in roles.items() if names]
    measured = [not variable.states for variable in variables]
    return CaseColumns(list(observed), findings, states, measured, list(parameters), numbers, notes)


def _meanings(problem: Problem, sheet: Sheet) -> Mapping[str, str]:
    """The column of each variable or parameter that has one. Letter case counts only where it must."""
    known = [*problem.prior.variables, *problem.parameters, *problem.derived]
    alike: dict[str, list[str]] = {}
    for name in known:
        alike.setdefault(name_key(name), []).append(name)
    meanings: dict[str, str] = {}
    for column in sheet.names:
        names = alike.get(name_key(column), [])
        names = [name for name in names if name == column] or [n for n in names if n not in sheet.names]
        if len(names) > 1:
            both = " or ".join(map(quoted, names)) if names[0] != names[1] else "a variable or a parameter"
            raise InputError(f"The column {quoted(column)} could mean {both}.", hint="Rename it.")
        if names and names[0] in problem.derived:
            message = (
                f"The column {quoted(column)} cannot set {names[0]}, which is derived from other values."
            )
            raise InputError(message, hint="Rename it.")
        if names and (other := meanings.setdefault(names[0], column)) != column:
            raise InputError(
                f"The columns {quoted(other)} and {quoted(column)} both mean {quoted(names[0])}."
            )
    if not meanings:
        columns = some_of([*map(quoted, sheet.names)])
        raise InputError(
            f"No column of {sheet.title} is named as a variable or a parameter. It has {columns}.",
            hint=suggest(sheet.names[0], map(quoted, known), "names in the model"),
        )
    return meanings


def _indices(sheet: Sheet, column: str, variable: Variable) -> Array:
    labels, finder, unknown = sheet.labels(column), StateFinder(variable), -2
    places = [_index(finder, text) for text in labels.texts]
    indices = np.array([unknown if place is None else place for place in places], np.int32).take(labels.codes)
    if None in places and (odd := indices == unknown).any():
        text = labels.texts[labels.codes[row := int(odd.argmax())]]
        raise InputError(
            f"The column {quoted(column)} holds {text[:80]!r} in {sheet.place(row)}, which is not one of its states.",
            hint=f"{suggest(text, map(quoted, variable.states), 'states')} Leave a cell blank if it was not observed.",
        )
    return indices


def _index(finder: StateFinder, text: str) -> int | None:
    """The state that a cell means, -1 for a blank, or None."""
    variable, state = finder.variable, finder(text)
    if state is None:
        return -1 if numerals.is_missing(text) else None
    # Where yes is listed first, 0 and 1 would mean one thing as truths and the opposite as indices.
    is_doubtful = variable.true_state == 0 and not variable.numbers and numerals.is_number(text)
    return None if is_doubtful else state


def _lost_states(sheet: Sheet, column: str, variable: Variable, indices: Array) -> list[str]:
    lost = [] if sheet.path else [state for state in variable.states if state in _LOST_BY_PANDAS]
    return [
        f"The column {quoted(column)} has blanks but never the state {state}, which pandas.read_csv reads as a "
        "blank. If it did so here, give the file's name in place of the frame."
        for state in lost
        if indices.min() < 0 and not (indices == variable.places[state]).any()
    ]
