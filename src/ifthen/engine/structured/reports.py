"""What a search found, in the user's names."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ifthen.engine.revision import Branch
from ifthen.engine.structured.request import Request
from ifthen.solvers.structured.space import Distance

MOST_BRANCHES = 10
_MOST_FACTS = 3

Facts = dict[str, tuple[float, float]]  # by a quantity's text, its value before and after


def branches(
    costs: Sequence[Distance], quantities: Iterable[Iterable[tuple[str, float, float]]]
) -> tuple[Branch, ...]:
    """Each local minimum, described by those of its `quantities` that set it apart: certainties first."""
    if len(costs) < 2:
        return ()
    facts = [
        {text: (before, after) for text, before, after in own} for own in islice(quantities, MOST_BRANCHES)
    ]
    return tuple(
        Branch(_description(cost, own, facts), float(cost.divergence))
        for cost, own in zip(costs, facts, strict=False)
    )


def _description(cost: Distance, own: Facts, facts: list[Facts]) -> str:
    gaps = {
        text: max(abs(other[text][1] - after) for other in facts if text in other)
        for text, (before, after) in own.items()
        if abs(after - before) > 1e-9 and not math.isnan(after)
    }
    apart = [text for text in gaps if gaps[text] > 1e-7] or list(gaps)
    apart.sort(key=lambda text: (own[text][1] not in (0, 1), -round(gaps[text], 6)))
    description = ", ".join(f"{text} = {own[text][1]:.4g}" for text in apart[:_MOST_FACTS])
    if cost.lost:
        description += f" (keeps {math.exp(-cost.lost):.4g} of the prior)"
    return description


def optimality(request: Request, proved: bool) -> str:
    """The note that says whether the answer is the global minimum."""
    goal = "satisfy these statements"
    if request.keep_structure:
        goal = "keep the graph" if request.free_tables is None else "keep the graph and the fixed tables"
    if proved:
        return _staged(request, f"This is proved to be the global minimum among beliefs that {goal}.")
    return _staged(
        request,
        f"Finding the closest beliefs that {goal} is not a convex problem. This is the best of a seeded "
        "search: a checked local minimum, but not proved global.",
    )


def _staged(request: Request, note: str) -> str:
    return f"Stage {request.stage_number}: {note}" if request.stage_number else note


def competition(request: Request, costs: Sequence[Distance], listed: Sequence[Branch]) -> Iterator[str]:
    """Notes on how the first branch was chosen."""
    tied = [branch for branch, cost in zip(listed, costs, strict=False) if not costs[0].beats(cost)]
    if len(tied) > 1:
        others = "; ".join(branch.description for branch in tied[1:4]) + "; and more" * (len(tied) > 4)
        yield _staged(
            request, f"There is a tie. The answer shown has {tied[0].description}. Equally close: {others}."
        )
    if any(costs[0].differs_in_loss(cost) for cost in costs):
        yield _staged(
            request,
            "The branches rule out different worlds, at an infinite cost under this divergence. The one that "
            "keeps the most of the prior's probability was taken.",
        )
