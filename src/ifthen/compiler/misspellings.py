"""A prior line declares its variable, so a slip of the pen makes a new one. This finds such a slip."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from itertools import islice

from ifthen.compiler.written import mentions
from ifthen.errors import InputError
from ifthen.language import syntax as s
from ifthen.language.tokens import quoted

_ALIKE = 0.66  # the share of letters that a name and its misspelling have in common
_TRIALS = 5  # repairs that are tried, since each builds the prior again
_COMPARED = 200  # rare names that are compared with all the others


def misspelling(lines: Sequence[s.Node], attempt: Callable[[list[s.Node]], object]) -> InputError | None:
    """The error for a name whose correction lets `attempt` succeed, if there is one."""
    entries = [line.probability for line in lines if isinstance(line, s.PriorEntry)]
    uses = [name for entry in entries for part in (entry.event, entry.given) for name in mentions(part)]
    declared = {line.name.text for line in lines if isinstance(line, s.Var)}
    first = {name.text: name for name in reversed(uses)}
    words = Counter(word for line in lines for word in re.findall(r"\w+", line.span.text))
    counts = Counter(name.text for name in uses)
    # The spelling that the whole model uses less is the slip, and of two alike, the later.
    rank = {text: (-max(words[text], counts[text]), name.span[1:3]) for text, name in first.items()}
    rare = islice((text for text in first if counts[text] <= 2 and text not in declared), _COMPARED)
    pairs = [
        (likeness, slip, right)
        for slip in rare
        for right in sorted({*first, *declared})
        if (right in declared or rank[right] < rank[slip]) and (likeness := _likeness(slip, right)) >= _ALIKE
    ]
    for _, slip, right in sorted(pairs, reverse=True)[:_TRIALS]:
        try:
            attempt(
                [_renamed(line, slip, right) if isinstance(line, s.PriorEntry) else line for line in lines]
            )
        except InputError:
            continue
        hint = f"Did you mean {quoted(right)}? With that name, the prior is complete."
        return InputError(
            f"{quoted(slip)} looks misspelt: the prior does not give it in full.", first[slip].span, hint
        )
    return None


def _likeness(first: str, second: str) -> float:
    matcher = SequenceMatcher(None, first.casefold()[:100], second.casefold()[:100])
    return matcher.ratio() if matcher.real_quick_ratio() >= _ALIKE and matcher.quick_ratio() >= _ALIKE else 0


def _renamed(node: s.Node, old: str, new: str) -> s.Node:
    if isinstance(node, s.Name):
        return s.Name(node.span, new) if node.text == old else node
    return s.rebuilt(node, lambda child: _renamed(child, old, new))
