"""Where a slope does not exist, found by working all of them out on both sides of each kink."""

from dataclasses import dataclass, field
from zlib import crc32

import numpy as np

from ifthen.arithmetic import Array

TIGHT = 1e-8  # of its own scale, within which a bound is reached or two numbers tie: ten times their accuracy


class NoSlopes(Exception):
    """No slope can be given, for the reason that the message states in a sentence."""


@dataclass
class Kinks:
    """The kinks of one pass, each known by the sentence that explains it. It is on the far side of those `crossed`.

    An input has a slope only if that is the same whichever are crossed.
    """

    crossed: frozenset[str] = frozenset()
    scale: float = 1.0  # of the answer and its slopes
    met: dict[str, None] = field(default_factory=dict)
    _draws: int = 0

    def crosses(self, reason: str) -> bool:
        self.met[reason] = None
        return reason in self.crossed

    def any_slopes(self, reason: str, count: int = 1) -> Array:
        """Stand-ins for slopes that do not exist: 0 on the near side, and arbitrary numbers on the far one."""
        if not self.crosses(reason):
            return np.zeros(count)
        self._draws += 1
        return self.scale * np.random.default_rng([crc32(reason.encode()), self._draws]).uniform(1, 2, count)
