"""One update, or several side by side, as HTML tables for notebooks and the explorer."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby, islice
from typing import TYPE_CHECKING

from ifthen.compiler.problem import Problem, Question
from ifthen.errors import Error
from ifthen.language.tokens import quoted
from ifthen.views.markup import Content, Markup, joined, tag
from ifthen.views.palette import colours
from ifthen.views.wording import column_number, number

if TYPE_CHECKING:
    from ifthen.result import Result

ROWS = 200  # of one table
MOST_MOVED = 3

Results = Mapping[str, "Result | None"]  # by heading; None where the update failed
Answers = dict[str, list[float | None]]  # by question: its prior value, and its value in each update


def table(header: Sequence[Content], rows: Iterable[Sequence[Content]], left: int = 1) -> Markup:
    """The first `left` columns hold text, and the others numbers. A table without rows is nothing."""

    def line(cell: str, cells: Sequence[Content]) -> Markup:
        return tag("tr", (tag(cell, own, class_="text" if i < left else None) for i, own in enumerate(cells)))

    remaining = iter(rows)
    body = [line("td", row) for row in islice(remaining, ROWS)]
    if more := sum(1 for _ in remaining):
        body.append(line("td", [f"and {more:,} more"]))
    return tag("table", tag("thead", line("th", header)), tag("tbody", body)) if body else Markup()


def moved_most(results: Results) -> list[str]:
    """Questions for a model that asks none."""
    shifts = [shift for result in results.values() if result for shift in result.moved(MOST_MOVED)]
    found: dict[str, str] = {}
    for shift in sorted(shifts, key=lambda shift: -round(shift.distance, 12)):
        found.setdefault(shift.variable, f"Q({quoted(shift.variable)} = {quoted(shift.state)})")
    return list(found.values())[:MOST_MOVED]


def answer_rows(questions: Sequence[Question], results: Results) -> tuple[Answers, Error | None]:
    """The answers, and why the first that is missing has no value. It spoils no other."""
    rows: Answers = {question.label: [None] * (1 + len(results)) for question in questions}
    fault = None
    for span, group in groupby(questions, lambda question: question.span):  # Q(X) asks about each state
        labels = [question.label for question in group]
        for column, result in enumerate(results.values(), 1):
            try:
                found = result.answers(span.text) if result else []
            except Error as error:
                error.span, fault = span, fault or error
                continue
            for label, answer in zip(labels, found, strict=False):
                rows[label][0], rows[label][column] = answer.prior, answer.posterior
    return rows, fault


def answers(problem: Problem, results: Results) -> tuple[Markup, Error | None]:
    """The table of the problem's questions, or else of what moved most, and the cause of any gap in it."""
    try:
        rows, fault = answer_rows(problem.questions or problem.asking(moved_most(results)), results)
    except Error as error:
        return Markup(), error
    cells = ([label, *map(value, values)] for label, values in rows.items())
    return table(
        ["Question" if problem.questions else "Moved most", "Prior", *headings(results)], cells
    ), fault


def value(found: float | None) -> Content:
    return tag("span", "–", title="No value") if found is None else column_number(found)


def headings(names: Collection[str]) -> list[Content]:
    """Of the posteriors' columns, each with the colour that it has in the pictures."""
    if len(names) == 1:
        return ["Posterior"]
    return [
        [
            tag(
                "svg",
                tag("rect", width=8, height=8, rx=2, fill=colour),
                width=12,
                height=8,
                aria_hidden="true",
            ),
            name,
        ]
        for name, colour in colours(names).items()
    ]


def statements(results: Results) -> Markup:
    """What each sentence was taken to mean, under each heading where they differ."""
    learned = {heading: result.statements for heading, result in results.items() if result}
    rows, stage = [], 1
    for own in zip(*learned.values(), strict=True):
        meanings: Content = own[0].meaning
        if any(statement.meaning != meanings for statement in own):
            meanings = [
                tag("div", statement.meaning, " ", tag("small", heading))
                for heading, statement in zip(learned, own, strict=True)
            ]
        rows.append([("then " if own[0].stage > stage else "") + own[0].text, meanings])
        stage = own[0].stage
    nothing = tag("p", "Nothing is learned, so the posterior is the prior.") if learned else Markup()
    return table(["Learned", "Taken to mean"], rows, left=2) or nothing


def remarks(results: Results) -> Markup:
    """The weights of rows, competing branches, notes, and the divergence with the accuracy that was checked."""
    solved = {heading: result for heading, result in results.items() if result}
    if not solved:
        return Markup()

    def whose(*headings: str) -> str:
        return f" ({', '.join(headings)})" if len(headings) < len(results) else ""

    branches = [
        [branch.description + whose(heading), column_number(branch.divergence)]
        for heading, result in solved.items()
        for branch in result.branches * (len(result.branches) > 1)
    ]
    notes = [
        tag("p", _worded(note), whose(*(h for h in solved if note in solved[h].notes)), class_="note")
        for note in dict.fromkeys(note for result in solved.values() for note in result.notes)
    ]
    sizes = ", ".join(number(round(result.divergence, 15)) + whose(h) for h, result in solved.items())
    accuracy = math.ceil(math.log10(max(1e-15, *(result.residual for result in solved.values()))))
    summary = tag("p", f"Divergence from the prior: {sizes}. Checked to 1e{accuracy}.", class_="remark")
    return joined([_weights(solved), table(["Competing branches", "Divergence"], branches), notes, summary])


def _weights(results: Mapping[str, "Result"]) -> Markup:
    found = [weighting for result in results.values() if (weighting := result.weighting)]
    if not found:
        return Markup()
    rows = [
        [
            "Effective sample size",
            f"{found[0].prior_effective_size:,.1f}",
            *(f"{w.effective_size:,.1f}" for w in found),
        ],
        ["Least factor on a weight", "", *(column_number(w.least_factor) for w in found)],
        ["Greatest factor", "", *(column_number(w.greatest_factor) for w in found)],
    ]
    return table(
        [f"Weights of {found[0].rows:,} rows", "Prior", *(results if len(results) > 1 else ["Posterior"])],
        rows,
    )


def _worded(note: str) -> Content:
    """What a note has in backquotes is code."""
    return [tag("code", part) if position % 2 else part for position, part in enumerate(note.split("`"))]
