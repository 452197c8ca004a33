"""A file of targets as margins: their variables, categories and numbers, as they were written."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from ifthen.errors import InputError, Span
from ifthen.formats.tables.sheet import Page, cell_text
from ifthen.formats.tables.targets.amounts import is_amount, is_whole, names_shares, read_amounts
from ifthen.formats.tables.targets.blocks import TargetBlock, TargetEntry, Vocabulary
from ifthen.formats.tables.targets.pages import find_blocks
from ifthen.language.records import tree_node
from ifthen.language.syntax import Node
from ifthen.language.tokens import quoted
from ifthen.worlds.variables import MOST_ROUNDING

_LAYOUTS = (
    "Give one row a target, with a variable, a category and a number. "
    "Or give a column for each variable, named as in the data, and a last column of numbers."
)


@tree_node
class TargetMargin(Node):
    """One margin of a file. Entry i gives `numbers[i]` to the `categories[i]`, one for each variable."""

    variables: tuple[str, ...]
    categories: tuple[tuple[str, ...], ...]
    numbers: tuple[Decimal, ...]
    rows: tuple[int, ...]  # where each entry is, in `span.file`
    are_shares: bool  # or percentages, and not counts
    ignored: tuple[str, ...] = ()  # the headings beside it that name no variable
    notes: tuple[str, ...] = ()


def read_margins(pages: Sequence[Page], words: Vocabulary) -> list[TargetMargin]:
    """The margins of all the pages. A sheet of notes is passed over, if another has targets."""
    found = [
        [margin for block in find_blocks(page, words) for margin in _margins(block, page)] for page in pages
    ]
    if not (margins := [margin for own in found for margin in own]):
        raise InputError(f"There are no targets in {pages[0].title}.", hint=_LAYOUTS)
    notes = margins[0].notes + tuple(
        f"No targets were found in {page.title}." for page, own in zip(pages, found, strict=True) if not own
    )
    return [replace(margins[0], notes=notes), *margins[1:]]


def _margins(block: TargetBlock, page: Page) -> list[TargetMargin]:
    margins: list[TargetMargin] = []
    columns = {}
    for variables, entries in block.margins.items():
        columns[variables], numbers = _numbers(block, entries, page)
        heading, text = (
            block.headings[columns[variables]],
            f"targets for {' * '.join(map(quoted, variables))}",
        )
        marked = names_shares(heading) or "%" in cell_text(entries[0].cells[columns[variables]])
        margins.append(
            TargetMargin(
                Span(page.title, entries[0].line.number, 1, len(text) + 1, text),
                variables,
                tuple(entry.categories for entry in entries),
                tuple(numbers),
                tuple(entry.line.number for entry in entries),
                marked or max(numbers) < 1,
                tuple(block.ignored.values()),
                () if margins else _passed_over(block, heading, page),
            )
        )
    for variables, total in block.totals:
        own = [margin for margin in margins if margin.variables == variables] or margins
        if own and is_amount(cell_text(total.cells[column := columns[own[0].variables]]).strip()):
            _check_total(own, total, column, page)
    return margins


def _passed_over(block: TargetBlock, heading: str, page: Page) -> tuple[str, ...]:
    if not block.rivals or "target" in heading.casefold():
        return ()
    others = " or ".join(map(repr, block.rivals[:5]))
    return (f"The targets in {page.title} are the numbers under {heading!r}, and not those under {others}.",)


def _numbers(block: TargetBlock, entries: list[TargetEntry], page: Page) -> tuple[int, list[Decimal]]:
    """The column with a margin's numbers, and those. Of counts and shares that agree, the more exact."""

    def place(index: int) -> str:
        return f"row {entries[index].line.number} of {page.title}"

    cells = dict(enumerate(zip(*(entry.cells for entry in entries), strict=True)))
    given = [column for column, own in cells.items() if any(cell_text(cell).strip() for cell in own)] or [0]
    found = {column: read_amounts(cells[column], block.headings[column], page, place) for column in given}
    totals = {column: sum(numbers, Decimal()) for column, numbers in found.items()}
    if not all(totals.values()):
        raise InputError(f"The targets from {place(0)} on are all 0.")
    if len(found) == 1:
        return given[0], found[given[0]]
    best = min(found, key=lambda column: last_digit(found[column]) / totals[column])
    for column, numbers in found.items():
        pairs = zip(numbers, found[best], strict=True)
        if any(abs(a / totals[column] - b / totals[best]) > MOST_ROUNDING for a, b in pairs):
            first, second = (block.headings[own] for own in sorted((column, best)))
            where = (
                f"those under {first!r} or those under {second!r}" if first else "in either of two columns"
            )
            raise InputError(
                f"The targets from {place(0)} on could be {where}.",
                hint="Call the right column `target`, or delete the other.",
            )
    return best, found[best]


def last_digit(numbers: Sequence[Decimal]) -> Decimal:
    """The unit to which the numbers were rounded. Spreadsheets drop closing zeros, so the finest counts."""
    return Decimal(1).scaleb(min([0, *(int(number.as_tuple().exponent) for number in numbers if number)]))


def _check_total(margins: list[TargetMargin], total: TargetEntry, column: int, page: Page) -> None:
    """A total that is the sum of no margin shows a typing slip or a missing row."""
    sums = [sum(margin.numbers, Decimal()) for margin in margins]
    place, cell = f"row {total.line.number} of {page.title}", total.cells[column]
    stated = float(read_amounts([cell], "", page, lambda _: place)[0])
    # Alone, 1,500 may be read either way, and 100% may stand below shares.
    readings = [stated, stated / 100, stated * 1000, stated / 1000]
    for found in [*sums, sum(sums, Decimal())]:
        slack = MOST_ROUNDING + float(last_digit(margins[0].numbers) * len(margins[0].numbers) / 2 / found)
        if is_whole(found) or any(abs(reading / float(found) - 1) <= slack for reading in readings):
            return
    raise InputError(
        f"The total in {place} is {cell_text(cell).strip()}, but the {margins[-1].span.text} sum to {sums[-1]}.",
        hint="Mend the numbers, or delete the total: each margin is divided by its own sum.",
    )
