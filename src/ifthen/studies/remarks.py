"""The notes of many updates, taken together; and lists within a note."""

import re
from collections.abc import Collection, Sequence

REASSURANCE = "proved to be the global minimum"
_NAMED = 12  # things in one sentence
_DOUBT = "not proved global"
_POWER = re.compile(r"^alpha\(.*?\)(?= is infinite)")


def of_many(notes: Collection[str]) -> list[str]:
    """Each note once. That one update is proved is left out if another is not, as neither note says which."""
    doubted = any(_DOUBT in note for note in notes)
    if len({found[0] for note in notes if (found := _POWER.match(note))}) > 1:
        notes = [_POWER.sub("alpha(r), for r up to 0,", note) for note in notes]
    return [note for note in dict.fromkeys(notes) if not (doubted and REASSURANCE in note)]


def some_of(texts: Sequence[str]) -> str:
    return ", ".join(texts[:_NAMED]) + f" and {len(texts) - _NAMED:,} more" * (len(texts) > _NAMED)
