"""A variable's card in the picture: a row for each state or for its mean, with bars for prior and posteriors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ifthen.arithmetic import Array
from ifthen.language.tokens import quoted
from ifthen.priors.rows import Rows
from ifthen.priors.rows_columns import Column
from ifthen.priors.rows_variables import count_rows
from ifthen.views.markup import Content, tag
from ifthen.views.palette import MUTED
from ifthen.views.svg import Drawing, fitted, placed, text_width, told_apart
from ifthen.views.wording import number
from ifthen.worlds.variables import Variable

STATES = 10  # rows of one card
_VISIBLE_SHIFT = 0.005  # enough to show in two decimals
_WIDEST_LABEL = 190


@dataclass(frozen=True)
class Bars:
    """One row. `values` and `lengths` (from 0 to 1) have an entry for the prior, and then for each posterior."""

    label: str
    quantity: str  # as a question
    about: str  # in a few words, for a tooltip
    values: Sequence[float]
    lengths: Sequence[float]
    is_share: bool = True


@dataclass(frozen=True)
class Card:
    name: str
    rows: Sequence[Bars]
    footer: Sequence[str] = ()

    @property
    def shift(self) -> float:
        """The greatest change in the length of a bar."""
        return max((abs(own - row.lengths[0]) for row in self.rows for own in row.lengths), default=0)

    def drawn(
        self, title: str, key: Mapping[str, str], compact: bool, buttons: bool, sought: bool
    ) -> Drawing:
        """`key` gives each series' heading and colour. A `compact` card has each bar behind its label."""
        size, y, draw = (10, 16.0, _compact_row) if compact else (12.5, 25.0, _roomy_row)
        small, rows = 9.5 if compact else 11, []
        labels = min(max((text_width(row.label, small) for row in self.rows), default=0), _WIDEST_LABEL)
        figures = max(
            [22 if compact else 30, *(text_width(t, small) for row in self.rows for t in _figures(row, 2))]
        )
        width = max(
            max(labels + figures + 14, 100) if compact else labels + figures + 114,
            text_width(title, size * 1.02) + 12,
            *(text_width(line, 9.5) + 12 for line in self.footer),
        )
        for row, label in zip(
            self.rows, told_apart([row.label for row in self.rows], labels, small), strict=True
        ):
            shapes, height = draw(row, label, list(key.values()), width, labels, figures)
            values = ", ".join(
                f"{heading} {number(own)}" for heading, own in zip(key, row.values, strict=True)
            )
            ground = tag("rect", x=2, y=-1, width=width - 4, height=height, rx=2, fill="none")
            button = {"role": "button", "tabindex": "0", "data_variable": self.name} if buttons else {}
            about = tag("title", f"{row.about}: {values}")
            rows.append(placed([about, ground, shapes], 0, y, data_quantity=row.quantity, **button))
            y += height
        for line in self.footer:
            rows.append(tag("text", line, x=5 if compact else 9, y=y + 9, font_size=9.5, fill=MUTED))
            y += 12
        colour, thickness = ("#5C93B8", 1.3) if self.shift >= _VISIBLE_SHIFT else ("#CDD1D6", 1)
        ground_colour = "#FFF6DD" if sought else "white"
        frame = tag(
            "rect", width=width, height=y + 3, rx=5, fill=ground_colour, stroke=colour, stroke_width=thickness
        )
        x, baseline = (5, size * 1.25) if compact else (9, size * 1.25 + 2)
        heading = tag(
            "text", tag("title", self.name), title, x=x, y=baseline, font_size=size, font_weight="bold"
        )
        return Drawing([frame, heading, rows], width, y + 3, self.name)


def of_variable(variable: Variable, shares: Sequence[Sequence[float]], most: int, given: str = "") -> Card:
    """`shares` is (series, states). A yes or no shows only yes, and of many states, those that moved most."""
    states, shown = variable.states, list(range(len(variable.states)))
    if variable.true_state is not None:
        shown = [variable.true_state]
    elif len(states) > most:
        table = np.array(shares)
        shifts = np.abs(table - table[0]).max(axis=0).round(9)
        shown = sorted(np.lexsort([-table[0], -shifts])[: most - 1].tolist())
    rows = []
    for index in shown:
        event, values = f"{quoted(variable.name)} = {quoted(states[index])}", [own[index] for own in shares]
        rows.append(Bars(states[index], f"Q({event}{given})", event, values, values))
    return Card(variable.name, rows, [f"and {len(states) - len(shown):,} more"] * (len(states) > most))


def of_column(name: str, series: Sequence[Rows], most: int) -> Card:
    """The shares of a column's states and the mean of its numbers, over the rows in which it is not blank."""
    column, shown = series[0].variables.read(name), quoted(name)
    if not isinstance(column, Column):
        return Card(name, [], ["cannot be read:", fitted(column.message, 220, 9.5)])
    variable, blanks = (
        column.variable,
        [f"blank in {count_rows(len(column.blanks))}"] * bool(len(column.blanks)),
    )
    masses = [
        np.where(column.is_blank, 0, own.probabilities) if blanks else own.probabilities for own in series
    ]
    if not all(totals := [float(own.sum()) for own in masses]):
        return Card(name, [], blanks)
    means: list[Bars] = []
    if not variable.states or (variable.numbers and len(variable.states) > 2):
        numbers: Array = np.array(variable.numbers)[column.values] if variable.states else column.values
        values = [float(own @ numbers) / total for own, total in zip(masses, totals, strict=True)]
        lengths = np.interp(values, (numbers.min(), numbers.max()), (0, 1)).tolist()
        means = [Bars("mean", f"mean({shown})", f"mean({shown})", values, lengths, is_share=False)]
    if means and not 0 < len(variable.states) <= most:
        return Card(name, means, blanks)
    if len(variable.states) > max(most, series[0].variables.size // 2):  # it names the rows
        return Card(name, [], [f"{len(variable.states):,} different texts", *blanks])
    shares = [
        (np.bincount(column.values, own, len(variable.states)) / total).tolist()
        for own, total in zip(masses, totals, strict=True)
    ]
    card = of_variable(variable, shares, most, f" | {shown} != blank" * bool(blanks))
    return Card(name, [*means, *card.rows], [*card.footer, *blanks])


def _roomy_row(
    row: Bars, label: str, colours: Sequence[str], width: float, labels: float, figures: float
) -> tuple[Content, float]:
    left, track, step = 17 + labels, width - labels - figures - 30, 11
    shapes = [tag("text", label, x=9, y=8, fill=MUTED)]
    for position, (colour, length, text) in enumerate(
        zip(colours, row.lengths, _figures(row, 3), strict=True)
    ):
        y, ink = position * step, None if position else MUTED
        shapes += [
            tag("rect", x=left, y=y, width=track, height=8, fill="#F1F3F4"),
            tag("rect", x=left, y=y, width=track * length, height=8, fill=colour),
            tag("text", text, x=width - 8, y=y + 8, text_anchor="end", font_size=10.5, fill=ink),
        ]
    return shapes, step * len(colours) + 4


def _compact_row(
    row: Bars, label: str, colours: Sequence[str], width: float, _labels: float, _figures_width: float
) -> tuple[Content, float]:
    prior, *posteriors = zip(colours, row.lengths, _figures(row, 2), strict=True)
    track, shapes = width - 10, []
    for position, (colour, length, text) in enumerate(posteriors or [prior]):
        y = 10 * position
        shapes += [
            tag("rect", x=5, y=y, width=track * length, height=10, fill=colour),
            tag("text", text, x=width - 6, y=y + 8.5, text_anchor="end"),
        ]
    before = (
        tag("rect", x=5, y=y + 10, width=track * prior[1], height=2, fill=prior[0]) if posteriors else None
    )
    return tag("g", shapes, tag("text", label, x=6, y=8.5), before, font_size=9.5), y + 13


def _figures(row: Bars, decimals: int) -> list[str]:
    return [_short(value, decimals) if row.is_share else number(value) for value in row.values]


def _short(probability: float, decimals: int) -> str:
    """A few decimals, which never pass a small chance off as none, nor a large one as certainty."""
    least = 10.0**-decimals
    if probability == 0 or abs(probability - 1) < 1e-12:
        return f"{probability:.0f}"
    if not least / 2 < probability < 1 - least / 2:
        return (
            "<" if probability < least else ">"
        ) + f"{min(max(probability, least), 1 - least):.{decimals}f}"[1:]
    return f"{probability:.{decimals}f}"
