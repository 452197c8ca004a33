"""Ratings from a table with one row for each."""

import os
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.expressions import INFERENCES
from ifthen.compiler.names import Names
from ifthen.errors import InputError
from ifthen.fitting.design import LEVELS, Column, Design
from ifthen.formats.tables import as_table
from ifthen.formats.tables.sheet import Sheet
from ifthen.language.parser import parse_event
from ifthen.language.tokens import quoted
from ifthen.priors.rows import Rows
from ifthen.priors.rows_columns import Labels, blank_rows, classified

RATINGS = 10**6
SIMULATED = Path(__file__).parent / "simulated.csv"
SIMULATED_COLUMN = "simulated_from"

_USUAL_NAMES = {
    "response": ["response", "rating", "acceptance_rate", "endorsement", "rate"],
    "inference": ["inference"],
    "person": ["person", "participant", "participant_id", "subject", "subject_id", "id"],
    "item": ["item", "content"],
    "group": ["group"],
}
_FULL_NAMES = ("modus ponens", "denial of the antecedent", "affirmation of the consequent", "modus tollens")
_SPELLINGS = {
    spelling: place
    for names in (INFERENCES, _FULL_NAMES, ("MP", "denying the antecedent", "affirming the consequent"))
    for place, spelling in enumerate(map(str.lower, names))
}
# Unless the user gives a condition, a column of these words marks the rows: those that do, and those that do not.
_MARKS = {
    "reversed": ("of a reversed conditional", ("reversed",), ("original",)),
    "before": ("made before the conditional", ("before", "pre"), ("after", "post")),
}
_SHORT_SCALE = 20  # ratings that all lie below this can hardly be percentages


@dataclass(frozen=True)
class Ratings:
    title: str
    design: Design
    responses: Array
    scale: tuple[float, float]
    remarks: list[str]  # on how the table was read

    @property
    def shares(self) -> Array:
        """The responses, from 0 to 1."""
        return np.asarray((self.responses - self.scale[0]) / (self.scale[1] - self.scale[0]))

    @property
    def points(self) -> float:
        """The length of the scale in the unit of the reported errors. Rates are given percentage points."""
        return 100.0 if self.scale == (0, 1) else self.scale[1] - self.scale[0]


def read_ratings(
    data: Any,
    columns: Mapping[str, str | None],
    where: str | None,
    marks: Mapping[str, str | None],
    scale: Sequence[float] | None,
) -> Ratings:
    """`columns` and `marks` hold the user's choices, with None for those that are to be found."""
    bundled = isinstance(data, str) and data == SIMULATED.stem and not os.path.lexists(data)
    sheet = as_table(SIMULATED if bundled else data)
    names = {role: _column(sheet, role, given) for role, given in columns.items()}
    found = {role: name for role, name in names.items() if name}
    for role, name in found.items():
        if (first := next(other for other in found if found[other] == name)) != role:
            raise InputError(f"The column {quoted(name)} cannot be both the {first} and the {role}.")
    roles = ", ".join(f"{role} = {quoted(name)}" for role, name in found.items())
    remarks = [*sheet.notes, f"Columns: {roles}."]
    if origin := sheet.find(SIMULATED_COLUMN):
        remarks.append(
            f"These ratings are simulated, from {' and '.join(sorted(set(sheet.labels(origin).texts)))}."
        )
    chosen = _holds(sheet, where) if where else np.ones(len(sheet), dtype=bool)
    if not chosen.any():
        raise InputError(f"No row of {sheet.title} meets the condition {where}.")
    responses = sheet.numbers(found["response"])
    rows = np.flatnonzero(chosen & ~np.isnan(responses))
    if not len(rows):
        raise InputError(
            f"The column {quoted(found['response'])} is blank in all the chosen rows of {sheet.title}."
        )
    limits.require(len(rows), RATINGS, "ratings")
    left_out = {"by the condition": len(sheet) - chosen.sum(), "for a blank rating": chosen.sum() - len(rows)}
    if counts := [f"{count:,} {why}" for why, count in left_out.items() if count]:
        remarks.append(f"Rows left out: {', '.join(counts)}.")
    headers = Counter(map(sheet.name_at, range(len(sheet.headers))))
    others = [name for name in sheet.names if name not in found.values() and headers[name] == 1]
    design = Design(
        {level: _level(sheet, found[level], rows, remarks) for level in LEVELS if level in found},
        _inferences(sheet, found["inference"], rows),
        _marked(sheet, "reversed", marks["reversed"], others, rows, remarks),
        _marked(sheet, "before", marks["before"], others, rows, remarks),
    )
    cells = design.units(LEVELS)[0] * len(design.tasks) + design.task
    if repeats := len(design) - len(np.unique(cells)):
        remarks.append(
            f"Ratings that repeat the person, item and inference of another, and so share its prediction: "
            f"{repeats:,}. If they differ, name the column with --person, --item, --group, --reversed or --before."
        )
    return Ratings(
        Path(sheet.title).name, design, responses[rows], _scale(sheet, responses, rows, scale), remarks
    )


def _column(sheet: Sheet, role: str, given: str | None) -> str | None:
    if given is not None:
        return sheet.column(given)
    found = [name for usual in _USUAL_NAMES[role] if (name := sheet.find(usual))]
    option = f"Name it with --{role}, or in Python with {role}=."
    if len(found) > 1 and not sheet.find(role):
        raise InputError(f"The {role} could be the column {' or '.join(map(quoted, found))}.", hint=option)
    if not found and role not in LEVELS:
        listed = f"{option} The columns are {', '.join(map(quoted, sheet.names[:20]))}."
        wide = "The table needs one row for each rating, with the columns inference and response."
        raise InputError(
            f"There is no column for the {role} in {sheet.title}.", hint=wide if sheet.find("MP") else listed
        )
    return found[0] if found else None


def _holds(sheet: Sheet, condition: str) -> Array:
    if not isinstance(condition, str):
        raise InputError(f'A condition on rows is a text such as "type = reversed", not {condition!r}.')
    rows = Rows.of(sheet)
    try:
        event = Names(rows.variables, rows.variable, {}).event(parse_event(condition))
        return np.broadcast_to(event.on(rows.worlds([event]).columns), len(sheet))
    except InputError as error:
        if "--drop-blank" in error.hint:  # which is an option of other commands
            error.hint = "A column in a condition needs a value in every row."
        raise


def _level(sheet: Sheet, name: str, rows: Array, remarks: list[str]) -> Column:
    labels = sheet.labels(name)
    labels = Labels(labels.texts, labels.codes[rows])
    for row in rows[(blanks := blank_rows(labels))[:1]]:
        raise InputError(f"The column {quoted(name)} is blank in {sheet.place(row)}.")
    column = classified(name, labels, blanks, blank_is_state=False)
    remarks += column.notes
    used, codes = np.unique(column.values, return_inverse=True)
    return Column([column.variable.states[state] for state in used], codes)


def _word(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace(".", "").replace("_", " ").split())


def _inferences(sheet: Sheet, name: str, rows: Array) -> Array:
    labels = sheet.labels(name)
    places = np.array([_SPELLINGS.get(_word(text), -1) for text in labels.texts])[labels.codes[rows]]
    for row in rows[places < 0][:1]:
        text = labels.texts[labels.codes[row]]
        raise InputError(
            f"The inference is {repr(text[:80]) if text else 'blank'} in {sheet.place(row)}.",
            hint="It must be MP, DA, AC or MT. To leave other rows out, use --where.",
        )
    return np.asarray(places)


def _marked(
    sheet: Sheet, mark: str, condition: str | None, others: list[str], rows: Array, remarks: list[str]
) -> Array:
    kind, yes, no = _MARKS[mark]
    marked = _holds(sheet, condition)[rows] if condition else np.zeros(len(rows), dtype=bool)
    for name in others if condition is None else ():
        if sheet.is_varied(name, 8):
            continue
        labels = sheet.labels(name)
        words = np.array([_word(text) for text in labels.texts])[labels.codes[rows]]
        if not (marked := np.isin(words, yes)).any():
            continue
        condition = f"{quoted(name)} = {quoted(labels.texts[labels.codes[rows[marked.argmax()]]])}"
        for row in rows[~np.isin(words, yes + no)][:1]:
            text = labels.texts[labels.codes[row]]
            raise InputError(
                f"The column {quoted(name)} seems to mark the ratings {kind}, but it is "
                f"{repr(text[:80]) if text else 'blank'} in {sheet.place(row)}.",
                hint=f"Mend that, or say which they are with --{mark} '{condition}'. For none, give --{mark} ''.",
            )
        break
    if condition:
        remarks.append(f"Ratings {kind} ({condition}): {marked.sum():,}.")
    return marked


def _scale(sheet: Sheet, responses: Array, rows: Array, given: Any) -> tuple[float, float]:
    values = responses[rows]
    hint = "Give the ends of the scale, as in --scale 1:7, or in Python scale=(1, 7)."
    if given is None:
        # The bulk decides, so that a slip such as 1.2 among rates is reported as one.
        top = np.quantile(values, 0.95, method="lower")
        if top > 1 and values.max() <= _SHORT_SCALE:
            raise InputError(
                f"The ratings run from {values.min():g} to {values.max():g}, on an unknown scale.", hint=hint
            )
        given = (0, 1) if values.max() <= _SHORT_SCALE else (0, 100)
    paired = isinstance(given, Sequence) and len(given) == 2 and all(isinstance(end, Real) for end in given)
    if not (paired and -np.inf < given[0] < given[1] < np.inf):
        raise InputError(f"The scale needs a lower end and a higher one, but is {given}.", hint=hint)
    low, high = map(float, given)
    for row in rows[(values < low) | (values > high)][:1]:
        raise InputError(
            f"The rating {responses[row]:g} in {sheet.place(row)} is off the scale, {low:g} to {high:g}.",
            hint=f"Leave a missing rating blank. {hint}",
        )
    return low, high
