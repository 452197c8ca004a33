"""The report on one update, or on several of one model side by side."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from ifthen.compiler.problem import Question
from ifthen.engine.revision import Learned, Reached
from ifthen.errors import Error
from ifthen.language.syntax import Assertion
from ifthen.language.tokens import quoted
from ifthen.studies.ranges import bands
from ifthen.studies.solved import Shift, Solved
from ifthen.views.markup import tag
from ifthen.views.palette import colours
from ifthen.views.report import Lines, Report, ReportBlock, ReportTable, Styled
from ifthen.views.wording import column_number, number, signed

MOST_MOVED = 12  # variables, where nothing is asked
MOST_TRACED = 3  # the same, where each gets a curve
_MOST_REACHED = 12  # quantities of one statement
_MOST_GROUPS = 24
_STILL = 1e-12  # a smaller shift is rounding

Results = Mapping[str, Solved | None]  # by the heading of its column; None where the update failed
Answers = dict[str, list[float | None]]  # by question: its prior value, and its value in each update


def report(results: Results, strict: bool = False, by: Sequence[str] = ()) -> list[ReportBlock]:
    """A question without a value raises its error if `strict`, and otherwise gets a dash and a sentence.

    The weights of rows are also described `by` these columns, or else by those of the model's own `by`.
    """
    tables, fault = answers(results)
    if fault and strict:
        raise fault
    return [
        heading(results),
        *statements(results),
        tables,
        fault.message if fault else None,
        *remarks(results, by),
    ]


def summary(result: Solved, by: Sequence[str] = ()) -> dict[str, Any]:
    """The same as JSON."""
    answers = {answer.question: answer.posterior for answer in result.answers()}
    settings = {
        "divergence": result.divergence_name,
        "reading": result.reading,
        "parameters": result.parameters,
    }
    by = by or result.grouping
    further: dict[str, Any] = {
        "ranges": result.ranges(),
        "marginals": None if answers or result.problem.any_prior else result.marginals(),
    }
    if result.problem.any_prior:
        return {"answers": answers, "ranges": further["ranges"], "notes": result.notes, "settings": settings}
    further |= {
        "weights": (weighting := result.weighting) and vars(weighting),
        "groups": by and {label: vars(own) for label, own in result.weighting_by(*by).items()},
        "branches": list(map(vars, result.branches)),
    }
    return {
        "answers": answers,
        "divergence": result.divergence,
        "finite_part": result.finite_part,
        "residual": result.residual,
        "notes": result.notes,
        "statements": [
            vars(each) | {"reached": [vars(end) | {"miss": end.miss} for end in each.reached]}
            for each in result.statements
        ],
        "settings": settings,
    } | {name: part for name, part in further.items() if part}


def heading(results: Results) -> ReportBlock:
    solved = list(_solved(results).values())
    first, facts = solved[0], []
    if first.problem.any_prior:
        facts.append("any prior")
    elif len({result.divergence_name for result in solved}) == 1:
        facts.append(f"divergence {first.divergence_name}")
    conditional = any(
        isinstance(n, Assertion) and n.antecedent for stage in first.problem.learned for n in stage
    )
    if len({result.reading for result in solved}) == 1 and conditional:
        facts.append(f"{first.reading} reading")
    facts += [f"{name} = {number(value, 6)}" for name, value in first.parameters.items()]
    return Lines([first.name + (": " if facts else "") + ", ".join(facts)])


def headings(names: Collection[str]) -> list[str]:
    """Of the posteriors' columns. On a page, each has the colour that it has in the pictures."""
    if len(names) == 1:
        return ["Posterior"]
    size = {"width": 12, "height": 8, "aria_hidden": "true"}
    return [
        Styled(name, [tag("svg", tag("rect", width=8, height=8, rx=2, fill=colour), **size), name])  # type: ignore[arg-type]
        for name, colour in colours(names).items()
    ]


def value(found: float | None) -> str:
    return Styled("-", tag("span", "–", title="No value")) if found is None else column_number(found)


def statements(results: Results) -> Iterator[ReportBlock]:
    """What each statement was taken to mean, and then any that did not end at its target."""
    if not (solved := _solved(results)):
        return
    if (problem := next(iter(solved.values())).problem).any_prior:
        stages_written = enumerate(problem.learned)
        lines = [
            ["then " * bool(at and not i) + n.span.text]
            for at, own in stages_written
            for i, n in enumerate(own)
        ]
        yield ReportTable(["Learned"], lines)
        return
    learned = {heading: result.statements for heading, result in solved.items()}
    first, observed = next(iter(learned.values())), [[node.span.text] for node in problem.observed]
    if not first:
        yield (
            ReportTable(["Observed"], observed)
            if observed
            else "Nothing is learned, so the posterior is the prior."
        )
        return
    meanings = {heading: [statement.meaning for statement in own] for heading, own in learned.items()}
    if len(set(map(tuple, meanings.values()))) == 1:
        meanings = {"Taken to mean": next(iter(meanings.values()))}
    stages = [1, *(statement.stage for statement in first)]
    texts = [("then " if s.stage > before else "") + s.text for s, before in zip(first, stages, strict=False)]
    columns = {"Learned": texts, **meanings}
    if len(results) == 1 and sum(math.isfinite(statement.pull) for statement in first) > 1:
        columns["Pull"] = [_pull(statement.pull) for statement in first]
    yield ReportTable(list(columns), list(zip(*columns.values(), strict=True)), left=1 + len(meanings))
    yield ReportTable(["Then observed"], observed)
    yield _reached(learned, several=len(results) > 1)


def _pull(pull: float) -> str:
    if math.isnan(pull):
        return ""
    return "certain" if pull == math.inf else f"{pull:.2f}" if pull < 1e4 else number(pull, 2)


def _reached(learned: Mapping[str, Sequence[Learned]], several: bool) -> ReportTable:
    """The quantities of the statements that are partly trusted, gave way, or were moved by a later stage."""
    shown: list[tuple[str, Reached | None]] = []
    for heading, own in learned.items():
        spoken_of = Counter(each.quantity for statement in own for each in statement.reached[:1])
        for statement in own:
            trusted_in_part = math.isfinite(statement.weight)
            valued = (each for each in statement.reached if not math.isnan(each.value))
            off = [each for each in valued if trusted_in_part or each.miss or not each.still_holds]
            if len(off) > _MOST_REACHED:
                off.sort(key=lambda each: -abs(each.final - each.target))
            by_text = len(statement.reached) == 1 and spoken_of[statement.reached[0].quantity] > 1
            shown += [
                ((statement.text if by_text else each.quantity) + f" ({heading})" * several, each)
                for each in off[:_MOST_REACHED]
            ]
            if len(off) > _MOST_REACHED:
                shown.append((f"and {len(off) - _MOST_REACHED:,} more, nearer their targets", None))
    header = ["Where it ended", "Target", "Reached", "Miss", "At the end"]
    width = len(header) - all(each.still_holds for _, each in shown if each)

    def cells(each: Reached | None) -> list[str]:
        if each is None:
            return [""] * 4
        target = f"{each.relation} " * (each.relation != "=") + column_number(each.target)
        return [
            target,
            column_number(each.value),
            signed(each.miss),
            value(None if math.isnan(each.final) else each.final),
        ]

    return ReportTable(header[:width], [[name, *cells(each)][:width] for name, each in shown])


def answers(results: Results, most_moved: int = MOST_MOVED) -> tuple[ReportBlock, Error | None]:
    """The tables of the model's questions and ranges, or else of what moved most, and the cause of any gap."""
    if not (solved := _solved(results)):
        return None, None
    problem = next(iter(solved.values())).problem
    if problem.any_prior and not problem.questions:
        advice = (
            "`ifthen check` judges the claims"
            if problem.claims
            else "Ask for a range, as in `ask range Q(C)`"
        )
        return f"With no particular prior, there is no one posterior. {advice}.", None
    if not problem.questions:
        try:
            return _moved(results, most_moved), None
        except Error as error:
            return None, error
    rows, fault = answer_rows(problem.questions, results)
    ranged = bands({question.label: question.expression for question in problem.questions})
    ends = {label for band in ranged.values() for label in (band.low, band.high)}
    cells = [[label, *map(value, values)] for label, values in rows.items() if label not in ends]
    ranges = []
    for name, band in ranged.items():
        pairs = {
            h: [value(rows[band.low][at]), value(rows[band.high][at])] for at, h in enumerate(results, 1)
        }
        alike = len(set(map(tuple, pairs.values()))) == 1  # as they are under every divergence, in one stage
        ranges += [[name + f" ({h})" * (not alike), *pair] for h, pair in pairs.items()][
            : 1 if alike else None
        ]
    questions = ReportTable(["Question", "Prior", *headings(results)], cells)
    return Report([questions, ReportTable(["Range", "Lowest", "Highest"], ranges)]), fault


def _moved(results: Results, most: int) -> ReportTable:
    shifts, marginals = _largest_shifts(results), [own and own.marginals() for own in results.values()]
    moved = [shift for shift in shifts if shift.distance > _STILL]
    rows = [
        [_event(s), value(s.prior), *(value(own[s.variable][s.state] if own else None) for own in marginals)]
        for s in (moved or shifts)[:most]
    ]
    return ReportTable(["Moved most" if moved else "Variable", "Prior", *headings(results)], rows)


def answer_rows(questions: Sequence[Question], results: Results) -> tuple[Answers, Error | None]:
    """The answers, and why the first that is missing has no value. It spoils no other."""
    rows: Answers = {question.label: [None] * (1 + len(results)) for question in questions}
    fault = None
    for question in questions:
        for column, result in enumerate(results.values(), 1):
            try:
                if result:
                    answer = result.answer(question)
                    rows[question.label][0], rows[question.label][column] = answer.prior, answer.posterior
            except Error as error:
                error.span, fault = error.span or question.span, fault or error
    return rows, fault


def moved_most(results: Results) -> list[str]:
    """Questions for a model that asks none."""
    return [f"Q({_event(shift)})" for shift in _largest_shifts(results)[:MOST_TRACED]]


def _largest_shifts(results: Results) -> list[Shift]:
    """Each variable's largest shift in any of the updates, the largest first."""
    shifts = [shift for result in _solved(results).values() for shift in result.moved()]
    largest: dict[str, Shift] = {}
    for shift in sorted(shifts, key=lambda shift: -round(shift.distance, 12)):
        largest.setdefault(shift.variable, shift)
    return list(largest.values())


def _event(shift: Shift) -> str:
    return f"{quoted(shift.variable)} = {quoted(shift.state)}"


def remarks(results: Results, by: Sequence[str] = ()) -> Iterator[ReportBlock]:
    """The weights of rows, competing branches, the divergence, the accuracy that was checked, and the notes."""
    solved = _solved(results)
    if not solved:
        return

    def whose(*headings: str) -> str:
        return f" ({'; '.join(headings)})" if len(headings) < len(results) else ""

    notes = {heading: result.notes for heading, result in solved.items()}
    every = dict.fromkeys(note for own in notes.values() for note in own)
    noted = Lines([f"Note{whose(*(h for h in notes if note in notes[h]))}: {note}" for note in every], "note")
    if next(iter(solved.values())).problem.any_prior:
        yield noted
        return
    yield _weights(solved, several=len(results) > 1)
    if by := by or next(iter(solved.values())).grouping:
        yield groups(results, by)
    branches = [
        [branch.description + whose(heading), column_number(branch.divergence)]
        for heading, result in solved.items()
        for branch in result.branches * (len(result.branches) > 1)
    ]
    yield ReportTable(["Competing branches", "Divergence"], branches)
    sizes = ", ".join(_divergence(result) + whose(heading) for heading, result in solved.items())
    before = ", before what was observed" * any(result.problem.observed for result in solved.values())
    accuracy = math.ceil(math.log10(max(1e-15, *(result.residual for result in solved.values()))))
    ends = [
        each
        for result in solved.values()
        for own in result.statements
        for each in own.reached
        if not math.isnan(each.value)
    ]
    checked = "the constraints and optimality conditions hold"
    if any(each.miss for each in ends):
        checked = "the conditions of optimality hold, for the values reached,"
    if not all(each.still_holds for each in ends):
        checked = f"at the end of each stage, {checked.replace('the ', 'its ', 1)}"
    yield Lines(
        [f"Divergence from the prior{before}: {sizes}.", f"Checked: {checked} to 1e{accuracy}."], "remark"
    )
    yield noted


def _divergence(result: Solved) -> str:
    finite = number(round(result.finite_part, 15))
    return f"infinite, with the finite part {finite}" if math.isinf(result.divergence) else finite


def _weights(results: Mapping[str, Solved], several: bool) -> ReportBlock:
    found = [weighting for result in results.values() if (weighting := result.weighting)]
    if not found:
        return None
    sizes = [found[0].prior_effective_size, *(w.effective_size for w in found)]
    rows = [
        ["Effective sample size", *(f"{size:,.1f}" for size in sizes)],
        ["Design effect", *(f"{found[0].rows / size:.3f}" for size in sizes)],
        ["Least factor on a weight", *map(column_number, [1, *(w.least_factor for w in found)])],
        ["Greatest factor", *map(column_number, [1, *(w.greatest_factor for w in found)])],
    ]
    return ReportTable(
        [f"Weights of {found[0].rows:,} rows", "Prior", *(results if several else ["Posterior"])], rows
    )


def groups(results: Results, columns: Sequence[str]) -> ReportBlock:
    """The effective sample size of each group of rows; of many groups, those with the greatest design effect."""
    found = {heading: result.weighting_by(*columns) for heading, result in _solved(results).items()}
    first = next(iter(found.values()))
    shown = set(sorted(first, key=lambda label: -first[label].design_effect)[:_MOST_GROUPS])
    rows = [
        [label, f"{first[label].rows:,}"]
        + [
            cell
            for own in found.values()
            for cell in (f"{own[label].effective_size:,.1f}", f"{own[label].design_effect:.3f}")
        ]
        for label in first
        if label in shown
    ]
    measures = [
        name + f" ({h})" * (len(results) > 1) for h in found for name in ("Effective size", "Design effect")
    ]
    if len(first) > len(shown):
        rows.append(
            [f"and {len(first) - len(shown):,} more, with smaller effects", *[""] * (1 + len(measures))]
        )
    return ReportTable([f"By {', '.join(columns)}", "Rows", *measures], rows)


def _solved(results: Results) -> dict[str, Solved]:
    return {heading: result for heading, result in results.items() if result}
