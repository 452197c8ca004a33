"""Which state a category's name means, when it was written in another file than the data."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ifthen.priors.rows_columns import name_key
from ifthen.worlds.variables import TRUTH_PAIRS, Variable

_TYPOGRAPHY = str.maketrans("–—−‐‑’‘", "-----''")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)")


@dataclass(frozen=True, eq=False)
class StateFinder:
    """Matches the exact spelling, or else the only state that differs by no more than how it is written.

    That is: letter case, spaces, dashes and a closing full stop; 01 for 1 or a label's code; true for yes.
    """

    variable: Variable

    def __call__(self, text: str) -> int | None:
        if (place := self.variable.places.get(text)) is not None:
            return place
        for key in _keys(text):
            if key in self._loose:
                return self._loose[key]
        return None

    @cached_property
    def _loose(self) -> dict[Hashable, int | None]:
        """By key, its state; None if it has several."""
        variable, found = self.variable, dict[Hashable, int | None]()
        for place, state in enumerate(variable.states):
            for key in _keys(state):
                found[key] = None if key in found else place
        others: dict[Hashable, int | None] = {code: place for place, code in enumerate(variable.codes)}
        if (true := variable.true_state) is not None:
            for words in (*TRUTH_PAIRS, ("n", "y"), *([] if variable.codes else [(0.0, 1.0)])):
                others |= dict(zip(words, (1 - true, true), strict=True))
            del others["0"], others["1"]
        return others | found


def _keys(text: str) -> Iterator[Hashable]:
    key = re.sub(" ?([-+<>=/]) ?", r"\1", name_key(text).translate(_TYPOGRAPHY)).removesuffix(".")
    if _NUMBER.fullmatch(key) and len(key) < 16:  # a float would round a longer one
        yield float(key.replace(",", "."))
    yield key
