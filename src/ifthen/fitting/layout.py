"""Where a table keeps its answers: in one column beside their labels, or in a column for each question."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

from ifthen.compiler.expressions import INFERENCES
from ifthen.errors import InputError
from ifthen.fitting.design import LEVELS
from ifthen.fitting.labels import is_question, known_labels, match, word
from ifthen.formats.tables.sheet import Sheet
from ifthen.language.tokens import quoted

PHASES = {"before": True, "pre": True, "after": False, "post": False}  # whether a word means before
_USUAL_NAMES = {
    "response": ["response", "rating", "acceptance_rate", "endorsement", "rate"],
    "inference": ["inference"],
    "person": ["person", "participant", "participant_id", "subject", "subject_id", "id"],
    "item": ["item", "content"],
    "group": ["group"],
}
# These count only in a table that has none of the usual names.
_OTHER_NAMES = {"response": ["accepted", "choice", "answer", "count"], "inference": ["question", "label"]}


class TableLayout(TypedDict, total=False):
    """How to read the table of a fit. Whatever is left out, or None, is found from the table itself."""

    sheet: str | None  # of a workbook
    person: str | None  # this and the next three name columns
    item: str | None
    group: str | None
    inference: str | None
    response: str | Sequence[str] | None  # a column, or in a wide table several
    where: str | None  # this and the next two are conditions on rows, such as "phase = 1"
    reversed: str | None
    before: str | None
    scale: Sequence[float] | None
    noise: str | None  # "normal", "binary" or "censored"
    trials: str | int | None  # what counts are out of: a column, or one number
    given: Mapping[str, str] | None  # for a parameter, the column or the condition that sets it


@dataclass(frozen=True)
class AnswerColumn:
    """A column of answers, with what its name says of them. `label` is None if another column has the labels."""

    name: str
    label: str | None = None
    before: bool | None = None
    item: str | None = None


def role_columns(sheet: Sheet, layout: TableLayout) -> dict[str, str]:
    """The columns of the person, the item, the group and the inference, as far as the table has them."""
    found = {role: _column(sheet, role, layout.get(role)) for role in (*LEVELS, "inference")}
    return {role: name for role, name in found.items() if name}


def _column(sheet: Sheet, role: str, given: object) -> str | None:
    if given is not None:
        return sheet.column(given)  # type: ignore[arg-type]
    tiers = [
        [name for usual in own.get(role, []) if (name := sheet.find(usual))]
        for own in (_USUAL_NAMES, _OTHER_NAMES)
    ]
    alike = [name for name in sheet.names if _letters(name) in map(_letters, _USUAL_NAMES[role])]
    for found in (*tiers, alike):
        if len(found) > 1 and not sheet.find(role):
            raise InputError(
                f"The {role} could be the column {' or '.join(map(quoted, found))}.", hint=_option(role)
            )
        if found:
            return found[0]
    return None


def _letters(name: str) -> str:
    """The same for participant_id, ParticipantID and Participant ID, or for rating and Rating (0-100)."""
    return re.sub(r"\(0 ?[-–] ?100\)|[ -]", "", word(name))


def _option(role: str) -> str:
    return f"Name it with --{role}, or in Python with {role}=."


def answer_columns(
    sheet: Sheet, layout: TableLayout, roles: Mapping[str, str], asked: Sequence[str], taken: Collection[str]
) -> list[AnswerColumn]:
    """`asked` holds the theories' own labels, and `taken` the columns that set parameters."""
    chosen = layout.get("response")
    several = isinstance(chosen, Sequence) and not isinstance(chosen, str)
    names = list(dict.fromkeys(map(sheet.column, chosen if several else [] if chosen is None else [chosen])))  # type: ignore[arg-type]
    labels, own = known_labels(asked), [label for label in known_labels(asked) if match(label, asked)]
    if "inference" in roles and len(names) > 1:
        message = (
            f"The column {quoted(roles['inference'])} holds labels, so one column must hold the answers."
        )
        raise InputError(message, hint="Give one --response.")
    if "inference" not in roles:
        others = [name for name in sheet.names if name not in roles.values() and name not in taken]
        wide = _wide(names or others, labels, own, bool(names), "item" not in roles)
        usual = sheet.find("response") if wide and not names else None
        if usual and usual in set(others) - {each.name for each in wide}:
            message = f"The answers could be in the column {quoted(usual)} or {quoted(wide[0].name)}."
            raise InputError(message, hint=_option("response"))
        for name in (name for name in names if len(names) > 1 and name not in [each.name for each in wide]):
            message = f"The column {quoted(name)} is not named after a question that the theories answer."
            raise InputError(message, hint=f"Their labels are {', '.join(labels)}.")
        if wide:
            return wide
    single = names[0] if names else _column(sheet, "response", None)
    if single and ("inference" in roles or len(own) == 1):
        return [AnswerColumn(single, None if "inference" in roles else own[0])]
    role = "inference" if single else "response"
    hint = f"{_option(role)} The columns are {', '.join(map(quoted, sheet.names[:20]))}."
    if "inference" not in roles:
        hint += f" Or name a column after each question: {', '.join(own or labels)}."
    raise InputError(f"There is no column for the {role} in {sheet.title}.", hint=hint)


def _wide(
    names: Sequence[str], labels: Sequence[str], own: Sequence[str], named: bool, with_items: bool
) -> list[AnswerColumn]:
    """The columns that are called after questions. Unless the user `named` them, lone look-alikes do not count."""
    found = [each for name in names if (each := _heading(name, labels))]
    plain = [each for each in found if each.item is None]
    if not named:
        # A single column AC more likely holds P(A and C) than an inference, and MP_rt beside MP is no item.
        if len({each.label for each in plain if each.label in INFERENCES}) < 2:
            plain = [each for each in plain if each.label in own or each.label not in INFERENCES]
        counts = Counter(each.item for each in found if each.item)
        found = [each for each in found if each.item and counts[each.item] >= min(2, len(own) or 2)]
        found = found if len({each.item for each in found}) > 1 else []
    found = plain or (found if with_items else [])
    seen: dict[tuple[object, ...], str] = {}
    for each in found:
        if (first := seen.setdefault((each.label, bool(each.before), each.item), each.name)) != each.name:
            message = f"The columns {quoted(first)} and {quoted(each.name)} both seem to hold {each.label}."
            raise InputError(message, hint="Name the columns to use, each with a --response.")
    return found


def _heading(name: str, labels: Sequence[str]) -> AnswerColumn | None:
    """What a heading such as MP, MP_before, pre_MP or library_MP says."""
    if label := match(name, labels):
        return AnswerColumn(name, label)
    pieces = re.split(r"([_. -]+)", name)  # words at the even places
    phases = [place for place in (len(pieces) - 1, 0) if len(pieces) > 1 and word(pieces[place]) in PHASES][
        :1
    ]
    before = PHASES[word(pieces[phases[0]])] if phases else None
    pieces = pieces if not phases else pieces[:-2] if phases[0] else pieces[2:]
    text = "".join(pieces)
    if label := match(text, labels) or (
        text if re.fullmatch(r"[PQ]\(.*\)", text) and is_question(text) else None
    ):
        return AnswerColumn(name, label, before)
    for cut in range(1, len(pieces), 2):
        start, end = "".join(pieces[:cut]), "".join(pieces[cut + 1 :])
        for question, item in ((start, end), (end, start)):
            if item and (label := match(question, labels)):
                return AnswerColumn(name, label, before, item)
    return None
