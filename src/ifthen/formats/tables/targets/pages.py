"""Finding the blocks of targets on a page: above or beside each other, among titles and notes."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from ifthen import limits
from ifthen.errors import InputError
from ifthen.formats.tables.sheet import PAGE_CELLS, Page, cell_text, tidy
from ifthen.formats.tables.targets.amounts import is_amount, is_figure, names_numbers, names_sample
from ifthen.formats.tables.targets.blocks import (
    CATEGORY_WORDS,
    MAY_BE_TOTAL,
    VARIABLE_WORDS,
    BlockReader,
    PageRow,
    TargetBlock,
    TargetEntry,
    Vocabulary,
    speaks_of_all,
)
from ifthen.language.tokens import quoted

TARGET_ROWS = 2**18  # on one page


def find_blocks(page: Page, words: Vocabulary) -> list[TargetBlock]:
    """The blocks of a page. One that looks like targets but fits no layout is an error."""
    limits.require(len(page.rows), TARGET_ROWS, f"rows of targets in {page.title}")
    width = max(map(len, page.rows), default=0)
    limits.require(len(page.rows) * width, PAGE_CELLS, f"cells in {page.title}")
    lines = [
        PageRow(number, texts + [""] * (width - len(row)), [*row, *[""] * (width - len(row))])
        for number, row in enumerate(page.rows, page.first)
        if any(texts := [tidy(cell if isinstance(cell, str) else cell_text(cell)) for cell in row])
    ]
    reader = _PageReader(page, words)
    if plain := reader.plain(lines):
        return [plain]
    blocks = [block for part in reader.beside(lines) for block in reader.above(part) if block.margins]
    reader.refuse_leftovers(lines, blocks)
    return blocks


def _figure(line: PageRow) -> int:
    """Where the line has a number after a label; 0 if nowhere, or in a fact such as `Base:,950` or `Year,2021`."""
    label = ""
    for position, text in enumerate(line.texts):
        if label and is_figure(text):
            return 0 if label.endswith(":") else position
        label = label if is_amount(text) else text or label
    return 0


def _heads_numbers(text: str) -> bool:
    return names_numbers(text) or names_sample(text)


class _PageReader(BlockReader):
    def plain(self, lines: list[PageRow]) -> TargetBlock | None:
        """The long layout with nothing around it, which needs no search."""
        header = lines[0].texts if len(lines) > 1 else []
        if len(header) != 3 or [text.casefold() for text in header[:2]] != ["variable", "category"]:
            return None
        block = TargetBlock(header[2:], {})
        for line in lines[1:]:
            name, category, number = line.texts
            names = self.crossing(name)
            if len(names) != 1 or not (category and is_amount(number)) or MAY_BE_TOTAL.search(category):
                return None
            block.margins.setdefault(names, []).append(TargetEntry((category,), [line.cells[2]], line))
        return block

    def heads(self, line: PageRow, following: PageRow, is_first: bool) -> bool:
        """Whether a line is a header, judged by itself and the next."""
        numbered = any(map(is_amount, reversed(line.texts)))
        for text, below in zip(line.texts, following.texts, strict=True):
            names = self.crossing(text) if below and text != below else ()
            if not names or self.words.has_state(names[0], text):
                continue
            if self.words.has_state(names[0], below):
                return True
            if self.title(line) and not self.crossing(below) and _figure(following):
                return True  # whatever the section calls its categories
        folded = set(map(str.casefold, line.texts))
        if folded & VARIABLE_WORDS and folded & CATEGORY_WORDS and any(map(self.crossing, following.texts)):
            return not any(map(self.crossing, line.texts)) or not numbered  # years may head the numbers
        named = [names[0] for text in line.texts if (names := self.crossing(text))]
        if numbered or sum(map(bool, line.texts)) < 2:
            return False
        if any(self.words.has_state(name, text) for name in named for text in line.texts if text):
            return False  # a target that lacks its number
        labels = len(named) + sum(text.casefold() in VARIABLE_WORDS | CATEGORY_WORDS for text in line.texts)
        says_so = any(map(names_numbers, line.texts))
        if not any(text[:1].isdigit() or is_amount(text) for text in following.texts):
            return says_so and labels > 1
        is_labelled = named or VARIABLE_WORDS.intersection(map(str.casefold, line.texts))
        return bool((says_so or is_first) and (is_labelled or any(map(self.crossing, following.texts))))

    def beside(self, lines: list[PageRow]) -> Iterator[list[PageRow]]:
        """The lines of each of the blocks that stand side by side."""
        index = next((i for i, pair in enumerate(pairwise(lines)) if self.heads(*pair, True)), None)
        header, body = (lines[index].texts, lines[index + 1 :]) if index is not None else ([], [])
        counts = [p for p, text in enumerate(header) if names_numbers(text) and not self.crossing(text)]
        cuts, labelled, numbered = [0], False, False
        for position, text in enumerate(header if len(counts) > 1 else ()):
            if position in counts:
                numbered = labelled and any(is_amount(line.texts[position]) for line in body)
            elif text and position < counts[-1]:
                labelled = True
                starts = self.crossing(text) or text.casefold() in VARIABLE_WORDS or not header[position - 1]
                if numbered and starts:
                    cuts, numbered = [*cuts, position], False
        if len(cuts) == 1:
            yield lines
            return
        for part in (slice(start, end) for start, end in pairwise([*cuts, None])):
            yield [PageRow(n, texts[part], cells[part]) for n, texts, cells in lines if any(texts[part])]

    def title(self, line: PageRow) -> str:
        """The line's only cell, if that names a variable."""
        first, *others = filter(None, line.texts)
        return first if not others and self.crossing(first) else ""

    def titled(self, lines: list[PageRow]) -> Iterator[PageRow]:
        """A section's title joins the headings that name no variable: those just below it, or else the last."""
        headings: list[str] = []
        title = ""
        for line, following in pairwise(lines):
            if own := self.title(line):
                title = own
            elif any(map(is_amount, line.texts)) or not any(map(_heads_numbers, line.texts)):
                title = ""
            elif any(self.crossing(text) or text.casefold() in VARIABLE_WORDS for text in line.texts):
                title, headings = "", []
            else:
                headings = line.texts
            if title and headings and _figure(following) and not any(map(self.crossing, following.texts)):
                label = next(position for position, text in enumerate(following.texts) if text)
                yield line._replace(texts=[*headings[:label], title, *headings[label + 1 :]])
            else:
                yield line
        yield from lines[-1:]

    def above(self, lines: list[PageRow]) -> Iterator[TargetBlock]:
        """The blocks that stand one above another."""
        lines = list(self.titled(lines))
        starts: list[int] = []
        for index, pair in enumerate(pairwise(lines)):
            if self.heads(*pair, not starts):
                starts.append(index)
        before = lines[: starts[0]] if starts else lines
        if headless := self.headless(before):
            yield self.block(*headless)
        else:  # a block whose variable is misspelt must not pass for a title
            self.refuse_near_misses(before)
        for start, end in pairwise([*starts, len(lines)]):
            if body := lines[start + 1 : end]:
                yield self.block(lines[start].texts, body)

    def headless(self, lines: list[PageRow]) -> tuple[list[str], list[PageRow]] | None:
        """A header for targets that have none: in the long layout, or on a sheet named for its variable."""
        own = self.crossing(self.page.name)
        for index, line in enumerate(lines):
            header = [""] * len(line.texts)
            for position, text in enumerate(line.texts):
                rest = [other for other in line.texts[position + 1 :] if other]
                names = self.crossing(text) if len(rest) > 1 else ()
                if names and (is_amount(rest[-1]) or self.words.has_state(names[0], rest[0])):
                    return header, lines[index:]
                if len(own) == 1 and self.words.has_state(own[0], text) and any(map(is_amount, rest)):
                    above = lines[index - 1].texts if index else header
                    return [*above[:position], own[0], *above[position + 1 :]], lines[index:]
        return None

    def refuse_leftovers(self, lines: list[PageRow], blocks: list[TargetBlock]) -> None:
        """Unread numbers beside a variable that has no margin, or beside its categories, were meant as targets."""
        read: dict[int, list[object]] = {}
        for entry in (entry for block in blocks for own in block.margins.values() for entry in own):
            read.setdefault(entry.line.number, []).extend([*entry.categories, *entry.cells])
        used = {name for block in blocks for names in block.margins for name in names}
        unused = [name for name in self.words.names if name not in used]
        totals = {entry.line.number for block in blocks for _, entry in block.totals}
        owners = cache(lambda text: [name for name in unused if self.words.has_state(name, text)])
        # Beside the targets, one category may run all the way down, as that of the country does.
        column = cache(
            lambda position: {line.texts[position] for line in lines if line.number in read} - {""}
        )
        for line in lines if blocks else ():
            own = read.get(line.number, [])
            if not own:
                self.refuse_unread(line, unused)
            is_total = line.number in totals
            is_stray = not (own or is_total) and any(map(is_figure, line.texts))
            for position, (text, number) in enumerate(pairwise([*line.texts, ""])):
                has_number = is_total or (is_amount(number) and line.cells[position + 1] not in own)
                if not (text and (is_stray or has_number)) or text in own or is_amount(text):
                    continue
                if (is_stray or column(position) != {text}) and owners(text):
                    raise self.unheaded(owners(text)[0], line)

    def refuse_unread(self, line: PageRow, unused: list[str]) -> None:
        """A line that gave no target may name one of the `unused` variables only in a fact such as `wave,2`."""
        texts = list(filter(None, line.texts))
        for before, text, after in zip(["", *line.texts], line.texts, [*line.texts[1:], ""], strict=False):
            for name in (name for name in self.crossing(text) if name in unused):
                if len(texts) == 1 or (not before and names_numbers(after)):  # a title, or a block's header
                    hint = "Give each of its categories a number, or delete that cell."
                    raise InputError(f"{quoted(name)} in {self.place(line)} has no targets.", hint=hint)
                if any(map(is_figure, texts)) and not (len(texts) == 2 and self.words.has_state(name, after)):
                    raise self.unheaded(name, line)

    def unheaded(self, name: str, line: PageRow) -> InputError:
        return InputError(
            f"The numbers from {self.place(line)} on look like targets for {quoted(name)}, "
            "but have no header that says so.",
            hint=f"Head them `{name}` and `target`, or delete them.",
        )

    def refuse_near_misses(self, lines: list[PageRow]) -> None:
        """Lines with a column of numbers, or of some variable's categories, were meant as targets."""
        for above, line, following in zip([None, *lines], lines, [*lines[1:], None], strict=False):
            labels = [p for p, text in enumerate(line.texts) if text and not is_amount(text)]
            if not (labels and any(map(is_amount, line.texts))) or speaks_of_all(line.texts[labels[0]]):
                continue
            header = above.texts if above and not any(map(is_amount, above.texts)) else [""] * len(line.texts)
            is_headed = header[labels[0]] and any(
                names_numbers(heading) and is_amount(text)
                for heading, text in zip(header, line.texts, strict=True)
            )
            pair = {own.texts[labels[0]] for own in (line, following) if own}
            is_column = following and 0 < _figure(line) == _figure(following)
            is_known = len(pair) == 2 and any(
                all(self.words.has_state(name, text) for text in pair) for name in self.words.names
            )
            if is_headed or is_column or is_known:
                error = self.unknown(header[labels[0]], line)
                error.hint += " If these rows hold no targets, delete them." * (not is_known)
                raise error
