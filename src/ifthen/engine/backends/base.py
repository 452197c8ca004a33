"""What every back end offers: it puts a stage's blocks on its own worlds, and reads the answer off them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ifthen.arithmetic import Array
from ifthen.engine.blocks import Block, Evidence, Position, Shares, located
from ifthen.engine.learning import Learning
from ifthen.solvers.divergences import Divergence
from ifthen.solvers.dual import Dual, Ridge, Solution
from ifthen.solvers.project import project, project_carefully
from ifthen.status import Status
from ifthen.tolerances import LAST_BITS, TOLERANCE
from ifthen.worlds.beliefs import Beliefs, Worlds
from ifthen.worlds.features import ALWAYS

Item = Block | Evidence


@dataclass(frozen=True, eq=False)
class Backend(ABC):
    learning: Learning
    divergence: Divergence
    decimals: bool = field(default=True, kw_only=True)  # whether a problem too hard for floats may use them

    batch, is_convex = 1, True
    is_free = True  # whether nothing but the rows restricts the answer, such as bounds on its weights

    @abstractmethod
    def places(self, item: Item) -> Worlds:
        """Worlds in enough detail for one block."""

    @abstractmethod
    def starting(self, item: Item) -> Array:
        """The masses of its places before the stage and its likelihoods: (places, batch)."""

    @abstractmethod
    def masses(self, solution: Solution, item: Item) -> Array:
        """The masses of its places in a solution."""

    @abstractmethod
    def solve(self, careful: bool = True) -> "Projection":
        """The closest beliefs in which every row holds. Unless `careful`, hard problems are left UNSOLVED."""

    @abstractmethod
    def dual(self) -> Dual:
        """The rows, for the linear programs."""

    @abstractmethod
    def on(self, learning: Learning, divergence: Divergence | None = None) -> "Backend":
        """The best back end for the same beliefs and other rows, which tell no more worlds apart."""

    def unbounded(self) -> "Backend":
        """Without any bounds on the weights."""
        return self

    def listed(self) -> "Backend | None":
        """The same problem on listed cells, which have more digits for hard cases, if those are few enough."""
        return self

    @abstractmethod
    def relaxation(self, support: "Projection | None", batch: int) -> "Relaxation":
        """For solving again and again with soft rows, on the worlds that some hard rows leave."""

    @abstractmethod
    def posterior(self, solution: Solution) -> Beliefs: ...

    @abstractmethod
    def distance(self, solution: Solution) -> float:
        """The divergence of the posterior; where that is infinite, from the beliefs that were left."""

    @abstractmethod
    def rules_out(self, solution: Solution) -> Array:
        """Where in the batch some possible world has lost all its mass."""

    def projected(self, dual: Dual, layout: Sequence[int] | Array, careful: bool) -> "Projection":
        """The solution of a dual that has only floats, unless the problem is hard and its cells can be listed."""
        if len(layout) > 1 and self.learning.has_rare_target and (listed := self.listed()):
            return listed.solve(careful)
        if not (solution := project(dual, careful=False)).settled and careful:
            if listed := self.listed():
                return listed.solve()
            solution = project_carefully(dual)
        return self.projection(solution, layout)

    def projection(self, solution: Solution, layout: Sequence[int] | Array) -> "Projection":
        """A solution of a dual whose stated rows are these rows of the learning."""
        for name in ("multipliers", "forcing"):
            own = getattr(solution, name)
            setattr(solution, name, every := np.zeros((self.learning.size, own.shape[1]), own.dtype))
            every[layout] = own
        return Projection(self, solution)

    def forcing(self, solution: Solution) -> Array:
        """Whether each row helps to rule out possible worlds, for a batch of one."""
        return solution.forcing[:, 0]

    def before(self, block: Block) -> tuple[Position, Array]:
        """Where the block's quantities start, and the mass of their conditions."""
        return located(*block.totals(self.places(block), self.starting(block)), block.is_probability)

    def spread(self, block: Block) -> Array:
        """Each quantity's mean absolute deviation at the start, given its condition: the scale of its values."""
        position, mass = self.before(block)
        if block.is_probability:
            return np.asarray(2 * position.value * position.rest)
        rows = block.aimed(position).rows(self.places(block))
        return np.asarray((np.abs(rows) * self.starting(block)).sum(axis=1) / mass)

    def filled(self) -> Self:
        """With the starting beliefs' own shares in the distributions that are to keep them."""
        unknown = [
            block for block in self.learning.blocks if isinstance(block, Shares) and block.shares is None
        ]
        if not unknown:
            return self
        known = {}
        for block in unknown:
            own, others = block.totals(self.places(block), self.starting(block))
            known[block] = block.aimed(Position(own / np.where(own + others == 0, 1, own + others), own))
        blocks = (known.get(block, block) for block in self.learning.blocks)  # type: ignore[call-overload]
        return replace(self, learning=self.learning.having(blocks))


@dataclass(frozen=True, eq=False)
class Projection:
    """A solution, whose multipliers are those of the learning's rows, and the back end that can read it."""

    backend: Backend
    solution: Solution
    weights: Array | None = None  # of each row, if some are soft
    # The divergence of another solution of the rule for soft rows, if one was found.
    rival: float | None = None

    @cached_property
    def lost(self) -> dict[Block, Array]:
        """For each block whose condition ends up impossible somewhere in the batch, where that is."""
        backend, found = self.backend, {}
        if np.count_nonzero(self.solution.status) == len(self.solution.status):  # none was solved
            return {}
        for block in backend.learning.blocks:
            if block.given != ALWAYS or (isinstance(block, Shares) and block.margin.by):
                after = backend.masses(self.solution, block) > 0
                before = backend.starting(block) > 0 if isinstance(block, Shares) else after
                where = block.lost(backend.places(block), before, after)
                if (where := where & (self.solution.status == Status.SOLVED)).any():
                    found[block] = where
        return found

    def totals(self, block: Block) -> tuple[Array, Array]:
        return block.totals(self.backend.places(block), self.backend.masses(self.solution, block))

    def pulls(self) -> tuple[float, ...]:
        """For each statement, the spread of its terms in the slope f'(Q/P), over the worlds that are left."""
        backend, solution, learning = self.backend, self.solution, self.backend.learning
        pulls, forcing = [0.0] * len(learning.statements), backend.forcing(solution)
        slopes: dict[tuple[int, Worlds], Array] = {}
        for block, span in zip(learning.blocks, learning.spans, strict=True):
            if forcing[span].any():
                pulls[block.owner] = math.inf
            elif (multipliers := solution.multipliers[span, 0]).any():
                places = backend.places(block)
                own = block.combination(places, multipliers)[backend.masses(solution, block)[:, 0] > 0]
                slopes[block.owner, places] = slopes.get((block.owner, places), 0) + own
        for (owner, _), own in slopes.items():
            pulls[owner] += float(np.ptp(own))
        for item in learning.evidence:
            ratios = item.on(backend.places(item))[backend.starting(item) > 0]
            pulls[item.owner] = math.log(ratios.max()) - math.log(ratios.min()) if ratios.min() else math.inf
        return tuple(pulls)


class Relaxation(ABC):
    """A run of solves in which some rows are soft. Each starts where the last one ended."""

    most_pull = 3e6  # in log odds, with which soft rows may oppose each other
    most_unmet = TOLERANCE  # by which a finished solve may miss the equations of its soft rows
    to_last_bits = False  # whether solves go on past their back end's usual aim

    def aim(self, dual: Dual, accuracy: float) -> float:
        return LAST_BITS if self.to_last_bits else max(accuracy, dual.aim)

    @abstractmethod
    def totals(self) -> tuple[Array, Array]:
        """E[A] and E[B] of every row at present, which at first is before any row has pulled."""

    @abstractmethod
    def solve(self, aims: Position, ridge: Ridge, accuracy: float) -> Array:
        """The multipliers, with the soft rows aimed at `aims`; NaN where that fails. All have every row."""

    @abstractmethod
    def rebase(self) -> None:
        """Take the present beliefs as the prior."""

    @abstractmethod
    def finish(self) -> Projection:
        """The last solve, checked."""
