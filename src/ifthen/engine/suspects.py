"""A few statements that clash, among many. On a large prior, a few cost far less to examine than all."""

from collections.abc import Callable, Iterator

import numpy as np

from ifthen.engine.backends.base import Projection
from ifthen.engine.exact import needed_but_lost

FEW = 8  # rows, among which nothing is gained by looking for fewer


def few_that_clash(failed: Projection, clash: Callable[[list[int]], bool]) -> list[int]:
    """The statements that pulled hardest in a solve that `failed`, in powers of two, until they clash."""
    owners = failed.backend.learning.owners
    if failed.backend.learning.size <= FEW:
        return owners
    blame = dict.fromkeys(owners, 0.0)
    for owner, pull in _pulls(failed):
        blame[owner] = max(blame[owner], pull)
    ranked, count = sorted(owners, key=lambda owner: -blame[owner]), 2
    while count < len(owners) and not clash(sorted(ranked[:count])):
        count *= 2
    return sorted(ranked[:count])


def _pulls(failed: Projection) -> Iterator[tuple[int, float]]:
    backend, solution, lost = failed.backend, failed.solution, needed_but_lost(failed)
    for block, span in zip(backend.learning.blocks, backend.learning.spans, strict=True):
        pulls = np.abs(solution.multipliers[span]) * (1 if block.is_probability else backend.spread(block))
        certain = block in lost or solution.forcing[span].any() or block.certain[0]
        yield block.owner, np.inf if certain else float(np.nan_to_num(pulls).max())
