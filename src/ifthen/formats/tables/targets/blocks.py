"""One block of targets: what its columns are, and which of its lines are targets, totals or notes.

long                       crossed              two-way
variable,category,share    sex,age,count        sex,young,old
sex,f,0.51                 f,young,120          f,120,135
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ifthen.errors import InputError, suggest
from ifthen.formats.tables.layout import TOTALS
from ifthen.formats.tables.sheet import Page
from ifthen.formats.tables.targets.amounts import is_amount, is_figure, names_numbers, names_sample
from ifthen.language.tokens import quoted

VARIABLE_WORDS = {"variable", "variables", "var", "margin", "dimension", "column", "question", "factor"}
CATEGORY_WORDS = {"category", "categories", "level", "state", "class", "answer"}
_WHOLE_WORDS = TOTALS | {"all", "overall", "insgesamt"}
_WHOLE_WORDS |= {f"all {who}" for who in ("persons", "people", "adults", "ages", "respondents", "categories")}
MAY_BE_TOTAL = re.compile("|".join(_WHOLE_WORDS), re.IGNORECASE)
_CONTEXT_WORDS = {"year", "code", "id", "order"}
_SOURCES = re.compile("census|benchmark|universe", re.IGNORECASE)
_JOINS = (" * ", "*", "×", " x ", " by ", ":", "/", "\\", "+", "&", "|", ",", "_")  # as in sex * age


class Vocabulary(Protocol):
    """The names in the data, by which the parts of a page are told apart."""

    @property
    def names(self) -> Sequence[str]: ...

    def variable(self, text: str) -> str | None: ...

    def has_state(self, variable: str, text: str) -> bool: ...


class PageRow(NamedTuple):
    number: int
    texts: list[str]
    cells: Sequence[Any]


class TargetEntry(NamedTuple):
    """One target. `cells` has its number from each column that may hold it."""

    categories: tuple[str, ...]
    cells: list[Any]
    line: PageRow


@dataclass
class TargetBlock:
    """The targets under one header: each margin's entries, by its variables."""

    headings: list[str]  # of the columns of numbers
    ignored: dict[int, str]  # the other headings that name no variable, by position
    rivals: list[str] = field(default_factory=list)  # those of them that head numbers too
    margins: dict[tuple[str, ...], list[TargetEntry]] = field(default_factory=dict)
    # Each total with its margin, if that is known.
    totals: list[tuple[tuple[str, ...], TargetEntry]] = field(default_factory=list)


def speaks_of_all(text: str) -> bool:
    """Whether a label is like `Total` or `All usual residents`."""
    return not _WHOLE_WORDS.isdisjoint(re.findall(r"\w+", text.casefold()))


def _is_one_year(body: list[PageRow], position: int) -> bool:
    texts = {line.texts[position] for line in body} - {""}
    return len(texts) == 1 and not is_figure(texts.pop())


def _target_columns(header: list[str], numeric: list[int], last_label: int) -> list[int]:
    """The columns of numbers that may hold the targets. If there are several, they must agree."""
    numeric = [p for p in numeric if header[p].casefold() not in _CONTEXT_WORDS] or numeric
    numeric = [p for p in numeric if not names_sample(header[p])] or numeric
    return (
        [p for p in numeric if "target" in header[p].casefold()]
        or [p for p in numeric if names_numbers(header[p]) or _SOURCES.search(header[p])]
        or [p for p in numeric if header[p]]
        or [p for p in numeric if p > last_label]  # before the labels stand the numbers of rows
        or numeric[-1:]
    )


@dataclass(frozen=True)
class BlockReader:
    page: Page
    words: Vocabulary
    _crossings: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def place(self, line: PageRow) -> str:
        return f"row {line.number} of {self.page.title}"

    def crossing(self, text: str) -> tuple[str, ...]:
        """The variable that a cell names, or the several that it joins; nothing if it names none."""
        if text not in self._crossings:
            self._crossings[text] = self._crossing(text)
        return self._crossings[text]

    def _crossing(self, text: str) -> tuple[str, ...]:
        if not text or (name := self.words.variable(text) or self.words.variable(text.rstrip(":. "))):
            return (name,) if text and name else ()
        for parts in (text.split(join) for join in _JOINS if join in text):
            names = tuple(name for part in parts if (name := self.words.variable(part.strip())))
            if len(set(names)) == len(parts):
                return names
        return ()

    def block(self, header: list[str], body: list[PageRow]) -> TargetBlock:
        numeric = [p for p in range(len(header)) if any(is_amount(line.texts[p]) for line in body)]
        keys = {p: names for p, text in enumerate(header) if (names := self.crossing(text))}
        long = self.long_columns(header, [line for line in body if any(line.texts[p] for p in numeric)], keys)
        keys = {p: names for p, names in keys.items() if p not in long}
        numeric = [p for p in numeric if p not in long]
        # The data may have a column called count too.
        spare = [p for p in numeric if p not in keys] or numeric[-1:] * (len(keys) + len(long) > 1)
        keys = {p: names for p, names in keys.items() if p not in spare}
        if not (spare and (keys or long)):
            raise InputError(f"The targets from {self.place(body[0])} on have no column of numbers.")
        across = self.across(header, spare, keys, body)
        for position in (p for p in spare if p > max((*keys, *long)) and not header[p]):
            if (
                across
                or (position - 1 in spare and header[position - 1])
                or names_numbers(header[position - 1])
            ):
                line = next(line for line in body if is_amount(line.texts[position]))
                raise InputError(
                    f"The number {line.texts[position][:80]} in {self.place(line)} stands under no heading.",
                    hint="If a comma has split a number, put it in quotes. Else head that column, or delete it.",
                )
        if across:
            block = TargetBlock([""], {})
            keys = {p: tuple(name for name in names if name != across) for p, names in keys.items()}
            headed = [p for p in spare if header[p] and not self.is_total(across, header[p])]
            parts = [([p], {across: header[p]}) for p in headed]
        else:
            varied = [p for p in spare if names_numbers(header[p]) or not _is_one_year(body, p)]
            columns = _target_columns(header, varied or spare, max((*keys, *long)))
            ignored = {p: text for p, text in enumerate(header) if text and p not in (*keys, *long, *columns)}
            self.refuse_unfilled(ignored, header[columns[0]], body)
            rivals = [ignored[p] for p in spare if p in ignored and len({own.texts[p] for own in body}) > 1]
            block, parts = TargetBlock([header[p] for p in columns], ignored, rivals), [(columns, {})]
        if long:
            for columns, more in parts:
                self.read_long(block, body, long, keys, columns, more)
        else:
            self.read_crossed(block, body, keys, parts)
        return block

    def refuse_unfilled(self, ignored: dict[int, str], chosen: str, body: list[PageRow]) -> None:
        """Other numbers must not stand in for a column of targets that is empty, or has none that can be read."""
        is_weak = names_sample(chosen) or not names_numbers(chosen)
        for position, heading in ignored.items() if "target" not in chosen.casefold() else ():
            is_meant = "target" in heading.casefold() or (is_weak and _SOURCES.search(heading))
            if is_meant and not any(line.texts[position][:1].isalpha() for line in body):
                raise InputError(
                    f"The column {heading!r} has no numbers, from {self.place(body[0])} on.",
                    hint=f"Fill it in. If the targets are those under {chosen!r}, delete it.",
                )

    def long_columns(
        self, header: list[str], body: list[PageRow], keys: dict[int, tuple[str, ...]]
    ) -> tuple[int, ...]:
        """The columns of the variables and of the categories, if the layout is the long one."""
        for position, heading in enumerate(header):
            texts = dict.fromkeys(line.texts[position] for line in body if line.texts[position])
            if position in keys and any(self.words.has_state(keys[position][0], text) for text in texts):
                continue
            says_so = heading.casefold() in VARIABLE_WORDS and position not in keys
            if not (says_so or 2 * sum(bool(self.crossing(text)) for text in texts) >= len(texts) > 0):
                continue
            others = [p for p in range(len(header)) if p != position and any(line.texts[p] for line in body)]
            glance = [(self.crossing(line.texts[position]), line.texts) for line in body[:200]]
            scores = {
                p: (
                    header[p].casefold() in CATEGORY_WORDS and p not in keys,
                    sum(self.words.has_state(names[0], texts[p]) for names, texts in glance if names),
                    p > position,
                )
                for p in others[:-1] + [p for p in others[-1:] if not all(is_amount(t[p]) for _, t in glance)]
            }
            if len(others) > 1:
                return position, max(scores, key=scores.__getitem__)
        return ()

    def across(
        self, header: list[str], spare: list[int], keys: dict[int, tuple[str, ...]], body: list[PageRow]
    ) -> str | None:
        """The variable whose categories head the columns of numbers, in a two-way table."""
        headings = [header[p] for p in spare if header[p] and header[p].casefold() not in _WHOLE_WORDS]
        if len(headings) < 2:
            return None
        corner = [names[-1] for names in keys.values() if len(names) > 1]
        plain = [text for text in headings if corner or not names_numbers(text)]
        if not corner and (len(plain) < 2 or any("target" in text.casefold() for text in headings)):
            return None
        least = 1 if plain == headings else 2
        used = {name for names in keys.values() for name in names}
        candidates = corner or [name for name in self.words.names if name not in used]
        scores = {name: sum(self.words.has_state(name, text) for text in headings) for name in candidates}
        best = [name for name, score in scores.items() if score == max(scores.values()) >= least]
        if len(best) > 1:
            raise InputError(
                f"The headings above {self.place(body[0])} could be categories of "
                f"{' or '.join(map(quoted, best[:10]))}.",
                hint=f"Name the one that is meant in the corner, as in `{header[max(keys)]} / {best[0]}`."
                if keys
                else f"Give {quoted(best[0])} a column of its own, if it is the one that is meant.",
            )
        return best[0] if best else None

    def is_total(self, variable: str, text: str) -> bool:
        parts = re.findall(r"\w+", text.casefold()) if MAY_BE_TOTAL.search(text) else []
        says_so = parts and (" ".join(parts) in _WHOLE_WORDS or TOTALS.intersection([parts[0], parts[-1]]))
        return bool(says_so) and not self.words.has_state(variable, text)

    def split(self, names: tuple[str, ...], text: str, line: PageRow) -> dict[str, str]:
        """The categories in one cell, by their variables."""
        if len(names) == 1 or not text or self.is_total(names[0], text):
            return dict.fromkeys(names, text)
        splits = [[part.strip() for part in text.split(join)] for join in (*_JOINS, "-", " ")]
        fitting = [parts for parts in splits if len(parts) == len(names)]
        if not fitting:
            example = " * ".join(names)
            raise InputError(
                f"{text[:80]!r} in {self.place(line)} should join {len(names)} categories, as in `{example}`."
            )
        best = max(fitting, key=lambda parts: sum(map(self.words.has_state, names, parts)))
        return dict(zip(names, best, strict=True))

    def read_long(
        self,
        block: TargetBlock,
        body: list[PageRow],
        long: tuple[int, ...],
        keys: dict[int, tuple[str, ...]],
        columns: list[int],
        heading: dict[str, str],
    ) -> None:
        """A blank variable, or a blank in a further column such as wave, is the one above.

        `heading` has the category that heads the column of numbers, if one does.
        """
        names: tuple[str, ...] = ()
        groups = dict(heading)
        for line in body:
            text, category = (line.texts[p] for p in long)
            for position, own in keys.items():
                groups |= self.split(own, line.texts[position], line) if line.texts[position] else {}
            if found := self.crossing(text):
                names = found
            elif (text or not names) and any(is_amount(line.texts[p]) for p in columns):
                if speaks_of_all(text or category):
                    continue
                raise self.unknown(text, line)
            elif text or not names:
                continue
            given = groups | self.split(names, category, line)
            subtotal = any(not text or self.is_total(name, text) for name, text in given.items())
            if not (subtotal and groups):
                self.add(block, given, line, columns, tuple(given) if found else ())

    def read_crossed(
        self,
        block: TargetBlock,
        body: list[PageRow],
        keys: dict[int, tuple[str, ...]],
        parts: list[tuple[list[int], dict[str, str]]],
    ) -> None:
        """Each of `parts` gives a line's columns of numbers, and the category that heads them if one does.

        If the last variable is always given, a blank before it is the category above, as in a pivot table.
        Otherwise a line belongs to the margin of the variables that it gives.
        """
        *outer, last = keys
        numbered = [line for line in body if any(is_amount(line.texts[p]) for own, _ in parts for p in own)]
        repeats = all(
            line.texts[last]
            or not any(line.texts[p] for p in outer if not self.is_total(keys[p][0], line.texts[p]))
            for line in (numbered if outer else ())
        )
        above: dict[int, str] = {}
        for line in body:
            texts = {p: line.texts[p] for p in keys}
            if repeats and outer:
                above |= {p: texts[p] for p in outer if texts[p]}
                texts |= above if texts[last] else {}
            is_target = any(is_amount(line.texts[p]) for own, _ in parts for p in own)
            if not is_target and any(len(names) > 1 for names in keys.values()):
                continue  # a note, which cannot be split into categories
            given = {
                name: c for p, own in keys.items() for name, c in self.split(own, texts[p], line).items()
            }
            for columns, more in parts:
                if is_target and more and not line.texts[columns[0]]:
                    continue  # an empty cell of a two-way table
                if not more or any(t and not self.is_total(name, t) for name, t in given.items()):
                    self.add(block, given | more, line, columns)
        if len(block.margins) > 1:  # those that only repeat the totals of a finer margin
            finer = list(map(set, block.margins))
            for names, entries in list(block.margins.items()):
                totalled = any(self.is_total(own[0], entries[0].line.texts[p]) for p, own in keys.items())
                if totalled and any(set(names) < other for other in finer):
                    del block.margins[names]

    def add(
        self,
        block: TargetBlock,
        given: dict[str, str],
        line: PageRow,
        columns: list[int],
        margin: tuple[str, ...] = (),
    ) -> None:
        """File a line as a target, or as a total (of `margin`, if the line names it). A note is passed over."""
        own = {name: text for name, text in given.items() if text and not self.is_total(name, text)}
        entry = TargetEntry(tuple(own.values()), [line.cells[p] for p in columns], line)
        is_complete = len(own) == len(given)
        if not any(is_amount(line.texts[p]) for p in columns):
            # Such a line is a target with a faulty number, which is reported later, or else a note.
            has_digits = any(line.texts[p][:1].isdigit() for p in columns)
            is_known = all(map(self.words.has_state, own, own.values()))
            if not ((margin or has_digits or is_known) if is_complete else (own and has_digits and is_known)):
                return
        if own:
            block.margins.setdefault(tuple(own), []).append(entry)
            return
        for position, heading in block.ignored.items():
            text = line.texts[position]
            if text and not (margin or is_amount(text) or self.is_total(next(iter(given)), text)):
                raise self.unknown(heading, line)  # the line's only category is in that column
        if all(text.casefold().rstrip(":") in _WHOLE_WORDS for text in given.values() if text):
            block.totals.append((margin, entry))

    def unknown(self, text: str, line: PageRow) -> InputError:
        message = f"There is no variable {quoted(text[:80])} in the data" if text else "No variable is named"
        hint = suggest(text, map(quoted, self.words.names), "variables")
        return InputError(f"{message}, as {self.place(line)} would need.", hint=hint)
