"""From a table to ratings and their design."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.names import Names
from ifthen.errors import InputError, suggest
from ifthen.fitting.answers import (
    GivenSource,
    Responses,
    Scale,
    checked_scale,
    given_values,
    numbers_in,
    understood,
)
from ifthen.fitting.design import LEVELS, Design, Factor
from ifthen.fitting.labels import BEFORE, is_question, known_labels, match, word
from ifthen.fitting.layout import PHASES, AnswerColumn, TableLayout, answer_columns, role_columns
from ifthen.fitting.theory import Theory
from ifthen.formats.tables import as_table
from ifthen.formats.tables.sheet import Sheet
from ifthen.language.parser import parse_event
from ifthen.language.tokens import quoted
from ifthen.priors.rows import Rows
from ifthen.priors.rows_blanks import surely
from ifthen.priors.rows_columns import Labels, blank_rows, classified
from ifthen.studies.remarks import some_of
from ifthen.worlds.features import negation

RATINGS = 10**6
SIMULATED = Path(__file__).parent / "simulated.csv"
SIMULATED_COLUMN = "simulated_from"

# Unless the user gives a condition, a column of these words marks the rows: those that do, and those that do not.
_MARKS = {
    "reversed": ("of a reversed conditional", {"reversed": True, "original": False}),
    "before": ("made before the conditional", PHASES),
}
_PILED = 0.2  # the share of ratings at the ends of the scale from which censoring is suggested


@dataclass(frozen=True, kw_only=True)
class Ratings(Responses):
    title: str
    design: Design
    remarks: list[str]  # on how the table was read

    @property
    def shares(self) -> Array:
        """The responses, from 0 to 1."""
        return np.asarray((self.responses - self.scale[0]) / (self.scale[1] - self.scale[0]))

    @property
    def points(self) -> float:
        """The length of the scale in the unit of the reported errors. Rates are given percentage points."""
        return 100.0 if self.scale == (0, 1) else self.scale[1] - self.scale[0]


def read_ratings(data: Any, layout: TableLayout, theories: Sequence[Theory]) -> Ratings:
    bundled = isinstance(data, str) and data == SIMULATED.stem and not os.path.lexists(data)
    return _RatingsReader(
        as_table(SIMULATED if bundled else data, layout.get("sheet")), layout, theories
    ).ratings()


class _RatingsReader:
    def __init__(self, sheet: Sheet, layout: TableLayout, theories: Sequence[Theory]) -> None:
        self.sheet, self.layout, self.theories = sheet, layout, theories
        self.asked = list(dict.fromkeys(label for theory in theories for label in theory.asked))
        self.remarks = list(sheet.notes)

    def ratings(self) -> Ratings:
        sheet, roles, sources = self.sheet, role_columns(self.sheet, self.layout), self._sources()
        taken = [each.column for each in sources.values() if each.column]
        columns = answer_columns(sheet, self.layout, roles, self.asked, taken)
        unused = self._describe(roles, columns, taken)
        rows, column, values = self._cells(columns)
        question, before = self._questions(roles, columns, rows, column)

        def place(index: int) -> str:
            return sheet.place(rows[index]) + f" (column {quoted(columns[column[index]].name)})" * (
                len(columns) > 1
            )

        answers = understood(sheet, self.layout, values, rows, question.codes, place)
        self._comment(answers)
        factors = {level: self._factor(roles[level], rows) for level in LEVELS if level in roles}
        if columns[0].item:
            items = list(dict.fromkeys(each.item or "" for each in columns))
            used, codes = np.unique(
                np.array([items.index(c.item or "") for c in columns])[column], return_inverse=True
            )
            factors["item"] = Factor([items[code] for code in used], codes)
        marks = self._marked("reversed", unused, rows), before | self._marked("before", unused, rows)
        scale = answers.scale if self.layout.get("scale") is None else checked_scale(self.layout.get("scale"))
        given = {name: self._given(name, source, rows, scale) for name, source in sources.items()}
        design = Design(factors, question, *marks, given)
        if len(columns) > 1 and not roles.keys() & {"person", "item"} and design.repetition.any():
            used, codes = np.unique(rows, return_inverse=True)
            people = Factor([f"row {sheet.row_numbers[row]}" for row in used], codes)
            design = Design({"person": people} | factors, question, *marks, given)
            self.remarks.append("No column names the person, so each row is taken to be one.")
        if not given and (repeats := np.count_nonzero(design.repetition)):
            self.remarks.append(
                f"Ratings that repeat the person, item and inference of another, and so share its prediction: "
                f"{repeats:,}. If they differ, name the column with --person, --item, --group, --reversed or --before."
            )
        return Ratings(**vars(answers), title=Path(sheet.title).name, design=design, remarks=self.remarks)

    def _sources(self) -> dict[str, GivenSource]:
        given = self.layout.get("given")
        if not isinstance(given, Mapping | None):
            raise InputError("Give given as a dict, such as {'p': 'CgivenA'}.")
        for name in given or {}:
            require_parameter(name, self.theories)
        return {name: GivenSource.of(self.sheet, text) for name, text in (given or {}).items()}

    def _describe(
        self, roles: Mapping[str, str], columns: Sequence[AnswerColumn], taken: Sequence[str]
    ) -> list[str]:
        """Remarks on the columns' roles. Returns the columns that have none."""
        sheet, uses = self.sheet, [*roles.items(), *(("response", each.name) for each in columns)]
        for role, name in uses:
            if (first := next(other for other, own in uses if own == name)) != role:
                raise InputError(f"The column {quoted(name)} cannot be both the {first} and the {role}.")
        if both := [each.name for each in columns if each.name in taken]:
            raise InputError(
                f"The column {quoted(both[0])} cannot both be the response and give a parameter."
            )
        named = [f"{role} = {quoted(name)}" for role, name in roles.items()]
        self.remarks.append(
            f"Columns: {', '.join([*named, f'response = {some_of([quoted(c.name) for c in columns])}'])}."
        )
        headers = Counter(map(sheet.name_at, range(len(sheet.headers))))
        unused = [name for name in sheet.names if name not in {own for _, own in uses} and headers[name] == 1]
        if len(columns) > 1 and (others := [name for name in unused if name not in taken]):
            self.remarks.append(f"Not read as answers: {some_of([*map(quoted, others)])}.")
        if origin := sheet.find(SIMULATED_COLUMN):
            makers = " and ".join(sorted(set(sheet.labels(origin).texts)))
            self.remarks.append(f"These ratings are simulated, from {makers}.")
        return unused

    def _cells(self, columns: Sequence[AnswerColumn]) -> tuple[Array, Array, Array]:
        """The row, the place in `columns` and the value of each answer."""
        sheet, where = self.sheet, self.layout.get("where")
        chosen, undecided = (
            self._decided(where) if where else np.outer([True, False], np.ones(len(sheet), bool))
        )
        chosen = chosen | undecided  # which is refused below, unless the row has no answer
        if not chosen.any():
            raise InputError(f"No row of {sheet.title} meets the condition {where}.")
        table = np.column_stack([numbers_in(sheet, each.name, chosen) for each in columns])
        rows, column = np.nonzero(chosen[:, None] & ~np.isnan(table))
        if not len(rows):
            raise InputError(
                f"The column {quoted(columns[0].name)} is blank in all the chosen rows of {sheet.title}."
            )
        self._refuse_undecided(where or "", rows[undecided[rows]])
        limits.require(len(rows), RATINGS, "ratings", "Choose some rows with --where.")
        left_out = {
            "by the condition": (len(sheet) - chosen.sum()) * len(columns),
            "for a blank rating": chosen.sum() * len(columns) - len(rows),
        }
        if counts := [f"{count:,} {why}" for why, count in left_out.items() if count]:
            self.remarks.append(f"{'Cells' if len(columns) > 1 else 'Rows'} left out: {', '.join(counts)}.")
        return rows, column, table[rows, column]

    def _questions(
        self, roles: Mapping[str, str], columns: Sequence[AnswerColumn], rows: Array, column: Array
    ) -> tuple[Factor, Array]:
        """Each rating's question, and whether its label says that it came before the conditional."""
        known = known_labels(self.asked)
        if "inference" in roles:
            cells = self.sheet.labels(roles["inference"])
            _, firsts, codes = np.unique(cells.codes[rows], return_index=True, return_inverse=True)
            found = {
                row: self._label(cells.texts[int(cells.codes[row])], known, row)
                for row in np.sort(rows[firsts])
            }
            meant = [found[row] for row in rows[firsts]]
        else:
            used, codes = np.unique(column, return_inverse=True)
            meant = [(columns[place].label or "", bool(columns[place].before)) for place in used]
        rated = {label for label, _ in meant}
        labels = [label for label in known if label in rated] + sorted(rated - set(known))
        question = Factor(labels, np.array([labels.index(label) for label, _ in meant])[codes])
        return question, np.array([before for _, before in meant])[codes]

    def _label(self, text: str, known: Sequence[str], row: int) -> tuple[str, bool]:
        if label := match(text, known):
            return label, False
        if text.lower().endswith(BEFORE) and (label := match(text[: -len(BEFORE)], known)):
            return label, True
        start = f"The inference is {repr(text[:80]) if text else 'blank'} in {self.sheet.place(row)}."
        if not is_question(text):
            hint = "A theory answers any other label by `ask ... as LABEL`. To leave rows out, use --where."
            raise InputError(start, hint=f"{suggest(text, known, 'labels')} {hint}")
        for theory in self.theories:
            try:
                theory.problem.question(text)
            except InputError as error:
                error.message = f"{start} The theory {theory.name} cannot answer that. {error.message}"
                raise
        return re.sub(r"\s*\|\s*", " | ", text), False

    def _comment(self, answers: Responses) -> None:
        self.remarks += filter(None, [answers.remark])
        piled = np.isin(answers.responses, answers.scale).mean()
        if answers.noise.has_sd and not self.layout.get("noise") and piled >= _PILED:
            self.remarks.append(
                f"{piled:.0%} of the ratings lie at an end of the scale: consider --noise censored."
            )

    def _decided(self, condition: str) -> tuple[Array, Array]:
        """The rows that surely meet a condition, and those in which that hangs on a blank."""
        if not isinstance(condition, str):
            raise InputError(f'A condition on rows is a text such as "type = reversed", not {condition!r}.')
        rows = Rows.of(self.sheet)
        event = Names(rows.variables, rows.variable, {}, rows).event(parse_event(condition))
        sides = [surely(side, rows.variables.gappy) for side in (event, negation(event))]
        holds, fails = (
            np.broadcast_to(side.on(rows.worlds(sides).columns), len(self.sheet)) for side in sides
        )
        return holds, ~(holds | fails)

    def _holds(self, condition: str, rows: Array) -> Array:
        holds, undecided = self._decided(condition)
        self._refuse_undecided(condition, rows[undecided[rows]])
        return np.asarray(holds[rows])

    def _refuse_undecided(self, condition: str, rows: Array) -> None:
        for row in rows[:1]:
            raise InputError(
                f"Whether {condition} holds in {self.sheet.place(row)} hangs on a blank cell.",
                hint="Say what a blank means, as in `x != blank and x > 0` or `x = blank or x > 0`.",
            )

    def _factor(self, name: str, rows: Array) -> Factor:
        labels = self.sheet.labels(name)
        labels = Labels(labels.texts, labels.codes[rows])
        for row in rows[(blanks := blank_rows(labels))[:1]]:
            raise InputError(f"The column {quoted(name)} is blank in {self.sheet.place(row)}.")
        column = classified(name, labels, blanks, blank_is_state=False)
        self.remarks += column.notes
        used, codes = np.unique(column.values, return_inverse=True)
        return Factor([column.variable.states[state] for state in used], codes)

    def _marked(self, mark: str, others: Sequence[str], rows: Array) -> Array:
        sheet, (kind, meanings) = self.sheet, _MARKS[mark]
        condition: Any = self.layout.get(mark)
        marked = self._holds(condition, rows) if condition else np.zeros(len(rows), dtype=bool)
        for name in others if condition is None else ():
            if sheet.is_varied(name, 8):
                continue
            labels = sheet.labels(name)
            meant = np.array([meanings.get(word(text), -1) for text in labels.texts])[labels.codes[rows]]
            if (meant < 0).all() or not meant.any():
                continue
            marked, known = meant == 1, labels.texts[labels.codes[rows[meant.argmax()]]]
            condition = f"{quoted(name)} {'=' if marked.any() else '!='} {quoted(known)}"
            for row in rows[meant < 0][:1]:
                text = labels.texts[labels.codes[row]]
                raise InputError(
                    f"The column {quoted(name)} seems to mark the ratings {kind}, but it is "
                    f"{repr(text[:80]) if text else 'blank'} in {sheet.place(row)}.",
                    hint=f"Mend that, or say which they are with --{mark} '{condition}'. For none, give --{mark} ''.",
                )
            break
        if condition:
            self.remarks.append(f"Ratings {kind} ({condition}): {marked.sum():,}.")
        return marked

    def _given(self, name: str, source: GivenSource, rows: Array, scale: Scale) -> Array:
        ranges = {each.name: each.range_of(name) for each in self.theories if name in each.problem.parameters}
        if source.column:
            values, remark = given_values(self.sheet, name, source, rows, scale, next(iter(ranges.values())))
        else:
            values = self._holds(source.text, rows).astype(float)
            remark = f"{name} is 1 where {source.text} ({values.sum():,.0f} ratings), and else 0."
        for theory, (low, _, high) in ranges.items():
            for index in np.flatnonzero((values < low) | (values > high))[:1]:
                raise InputError(
                    f"{name} would be {values[index]:g} in {self.sheet.place(rows[index])}, but in the theory "
                    f"{theory} it runs from {low:g} to {high:g}.",
                    hint=remark,
                )
        self.remarks.append(remark)
        return values


def require_parameter(name: str, theories: Sequence[Theory]) -> None:
    known = dict.fromkeys(each for theory in theories for each in theory.problem.parameters)
    if name not in known:
        raise InputError(
            f"No theory here has a parameter {name}.", hint=suggest(str(name), known, "parameters")
        )
