"""How a stage ended, in one form whichever solver took it: the rows that hold, and the beliefs on its worlds."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Statement
from ifthen.compiler.settings import Settings
from ifthen.compiler.stage import StageValues
from ifthen.engine import trust
from ifthen.engine.backends import choose
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.backends.tree import OnTree
from ifthen.engine.blocks import Block, Position, Shares, located
from ifthen.engine.learning import Learning
from ifthen.engine.revision import Revision
from ifthen.engine.slopes.basis import Basis
from ifthen.engine.slopes.influence import Influence
from ifthen.engine.slopes.kinks import TIGHT, NoSlopes
from ifthen.engine.slopes.responses import CellResponse, Response, TreeResponse
from ifthen.engine.slopes.tables import ListedTableResponse, SummedTableResponse, above, on_worlds
from ifthen.inference.factors import whole
from ifthen.priors.network import Network
from ifthen.solvers.divergences import Divergence, is_kl
from ifthen.tolerances import SURE
from ifthen.worlds.beliefs import Beliefs
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import Feature

_FEW_WORLDS = 2**12


@dataclass(eq=False)
class Ended:
    """One block, as it was `stated` and as it holds. Arrays have an entry for each of its levels."""

    stated: Block
    block: Block  # aimed at the values reached, if it is partly trusted or gave way
    backend: OnCells | OnTree
    masses: Array  # of its places, after the stage
    solved: Array | None  # its multipliers, if a convex solver found them
    odds: float | None  # if it is partly trusted
    counts_cases: bool

    @cached_property
    def start(self) -> tuple[Position, Array]:
        return self.backend.before(self.block)

    @cached_property
    def reached(self) -> tuple[Position, Array]:
        totals = self.block.totals(self.backend.places(self.block), self.masses)
        return located(*totals, self.block.is_probability)

    @cached_property
    def spread(self) -> Array:
        """The mean absolute deviation of each quantity from its target, after the stage."""
        (here, mass), target = self.reached, self.stated.target
        if self.block.is_probability:
            return np.asarray(here.value * target.rest + here.rest * target.value)[:, 0]
        rows = self.stated.rows(self.backend.places(self.block))
        return np.asarray((np.abs(rows) * self.masses).sum(axis=1) / mass)[:, 0]

    @cached_property
    def side(self) -> int:
        """1 for a bound with room to spare, -1 for a target that is missed, and 0 for one that is just met."""
        gap = self.block.sign * self.reached[0].minus(self.stated.target)[:, 0]
        if not (np.abs(gap) > TIGHT * self.spread).any():
            return 0
        return 1 if self.block.inequality and gap[0] > 0 else -1

    @property
    def gave_way(self) -> bool:
        if self.odds is not None or self.block is self.stated:
            return False
        gap = np.abs(self.block.target.minus(self.stated.target)[:, 0])
        return bool((gap > SURE * self.spread).any())

    @cached_property
    def is_idle(self) -> bool:
        """Whether it is a bound that is just met, and is known not to pull."""
        if not self.block.inequality or (self.side and self.odds is not None):
            return False
        if self.odds is not None or self.solved is None:
            return self.odds is not None
        return bool(self.solved[0] * np.abs(self.block.rows(self.backend.places(self.block))).max() <= TIGHT)

    @cached_property
    def free_levels(self) -> Array:
        """The rows that may bind. The others are certainties, are implied, or have room to spare."""
        block, (value, rest) = self.block, self.block.target
        if block.inequality and self.side > 0:
            return np.zeros(0, dtype=int)
        free = np.ones(block.count, dtype=bool)
        if block.is_probability:
            free = (value * rest > 0)[:, 0]
        if self.odds is not None or isinstance(block, Shares):
            here, mass = self.reached
            free &= mass[:, 0] > 0
            if block.is_probability:
                free &= (here.value * here.rest > 0)[:, 0]
            else:
                rows = block.rows(self.backend.places(block))
                free &= (np.abs(rows) * self.masses).sum() > SURE * (self.backend.spread(block) * mass)[:, 0]
        if isinstance(block, Shares):
            free[block.implied()] = False
        return np.flatnonzero(free)

    @property
    def stuck(self) -> Array:
        """Which targets are a 0 or a 1 that holds, and so cannot move both ways."""
        value, rest = self.stated.target
        stuck = (value * rest == 0)[:, 0] & self.block.is_probability
        if stuck.any() and (self.odds is not None or self.block.inequality):
            here = self.reached[0]
            stuck &= ~(np.abs(here.minus(self.stated.target)) > 0)[:, 0]
        return np.asarray(stuck)

    def weights(self, levels: Array) -> Array:
        assert self.odds is not None
        return self.odds / self.start[1][levels, 0] if self.counts_cases else np.full(len(levels), self.odds)


def free_multipliers(block: Block, multipliers: Array, levels: Array) -> Array:
    """Those of some levels, once each group's implied level has none."""
    implied = multipliers[block.implied()[levels // block.width]] if isinstance(block, Shares) else 0
    return np.asarray(multipliers[levels] - implied)


@dataclass(eq=False)
class Ending:
    numbers: StageValues
    before: Beliefs
    revision: Revision
    divergence: Divergence
    settings: Settings
    keeps_structure: bool
    needs_cells: bool  # even where a tree was enough to solve it

    @property
    def statements(self) -> tuple[Statement, ...]:
        return self.numbers.stage.statements

    @cached_property
    def backend(self) -> OnCells | OnTree:
        if self._is_searched:
            features = self.numbers.stage.features
            return self._backend_for(self._stated[0], features).filled()
        assert self.revision.projection
        backend = self.revision.projection.backend
        assert isinstance(backend, OnCells | OnTree)
        if isinstance(backend, OnTree) and self.needs_cells:
            return self._backend_for(backend.learning, backend.learning.features)
        return backend

    @property
    def _is_searched(self) -> bool:
        return self.keeps_structure or not self.numbers.stage.convex

    @property
    def is_free(self) -> bool:
        return self.backend.is_free and not self.keeps_structure

    @cached_property
    def _stated(self) -> tuple[Learning, dict[int, Array]]:
        return trust.split(Learning.of(self.numbers))

    def _backend_for(self, learning: Learning, features: list[Feature]) -> OnCells | OnTree:
        """Cells, unless a network that keeps its structure has too many worlds, and a tree can serve."""
        if self.keeps_structure:
            assert isinstance(self.before, Network)
            sizes = above(self.before, features)
            summable = is_kl(self.divergence) and not (self.needs_cells or learning.nonlinear)
            if summable and math.prod(sizes.values()) > _FEW_WORLDS:
                return OnTree(learning, self.divergence, self.before, choose)
            return on_worlds(self.before, learning, sizes, self.divergence)
        worlds = self.before.worlds(features)
        cells = Cells(worlds, features)
        prior = cells.totals(self.before.masses(worlds)[..., None])
        return OnCells(learning, self.divergence, cells, prior, None, self.before, worlds)

    @cached_property
    def _cell_masses(self) -> Array:
        backend, projection = self.backend, self.revision.projection
        assert isinstance(backend, OnCells)
        if projection and projection.backend is backend:
            return projection.solution.masses
        return _masses_on(backend, self.revision.beliefs)

    @cached_property
    def blocks(self) -> list[Ended]:
        backend, projection = self.backend, None if self._is_searched else self.revision.projection
        learning, soft = backend.learning, {}
        stated = learning.blocks
        if self.numbers.stage.trusted or any(block.number < 0 for block in stated):
            stated, soft = self._stated[0].blocks, self._stated[1]
        found = []
        for original, block, span in zip(stated, learning.blocks, learning.spans, strict=True):
            own = self.statements[block.owner].trust
            if isinstance(original, Shares) and original.shares is None:
                start = backend.before(block)[0]
                original = original.aimed(Position(np.nan_to_num(start.value), start.rest))
            if isinstance(backend, OnCells):
                masses = self._cell_masses
            elif projection:
                masses = backend.masses(projection.solution, block)
            else:
                masses = self.revision.beliefs.masses(backend.places(block)).reshape(-1, 1)
            ended = Ended(
                block if block.number >= 0 else original,
                block,
                backend,
                masses,
                projection.solution.multipliers[span, 0].astype(float) if projection else None,
                float(soft[block.owner][0]) if block.owner in soft else None,
                own is not None and own.cases is not None,
            )
            if not projection and (ended.odds is not None or ended.side < 0):
                here, mass = ended.reached
                ended.block = block.aimed(here.unless(~(mass > 0), block.target))
            found.append(ended)
        if isinstance(backend, OnTree) and not projection:  # a tree knows its blocks by their identity
            self.backend = replace(backend, learning=learning.having(ended.block for ended in found))
            for ended in found:
                ended.backend = self.backend
        return found

    def require_smooth(self) -> None:
        costs = [branch.divergence for branch in self.revision.branches[:2]]
        if len(costs) > 1 and math.isclose(*costs, rel_tol=TIGHT, abs_tol=SURE):
            raise NoSlopes(
                "No slopes exist: two answers tie, and the least change jumps from one to the other."
            )
        # The nearest values that fit are those for any prior, unless they are measured or bounded by this one.
        yielded = [ended for ended in self.blocks if ended.gave_way]
        plain = all(each.block.is_probability and each.stated.number >= 0 for each in yielded)
        if yielded and not (
            plain and self.backend.is_free and len({each.block.given for each in yielded}) == 1
        ):
            raise NoSlopes("Slopes were not computed, because this compromise itself depends on the prior.")

    def response(self, basis: Basis, influence: Influence, wants_evidence: bool) -> Response:
        masses = self._cell_masses if isinstance(self.backend, OnCells) else None
        return self._response(basis, influence, self.revision.beliefs, self.backend, masses, wants_evidence)

    def _response(
        self,
        basis: Basis,
        influence: Influence,
        after: Beliefs,
        backend: OnCells | OnTree,
        masses: Array | None,
        wants_evidence: bool,
    ) -> Response:
        """`masses` are those of the cells, if they are known."""
        free = self.settings.free_tables
        if isinstance(backend, OnCells):
            own = _masses_on(backend, after) if masses is None else masses
            inner = CellResponse(basis, influence, after, backend, own[:, 0])
            if not self.keeps_structure:
                return inner
            assert isinstance(after, Network)
            return ListedTableResponse(
                basis, influence, after, inner, list(backend.cells.worlds.columns), free
            )
        if not self.keeps_structure:
            return TreeResponse(basis, influence, after, backend, wants_evidence)
        assert isinstance(after, Network)
        names = list(above(after, backend.learning.features))
        families = [
            whole(dict(zip((*after.parents[name], name), after.tables[name].shape, strict=True)))
            for name in names
        ]
        tree = TreeResponse(basis, Influence(), after, backend, True, families)
        return SummedTableResponse(basis, influence, after, tree, names, free)

    def alone(self, block: Block, levels: Array) -> tuple[Response, Array | None]:
        """The response if nothing but this block were learned, and its multipliers if the solver has them."""
        learning = self.backend.learning.bare(block := block.as_equal())
        if isinstance(self.backend, OnCells) and self.backend.bounds:
            backend: OnCells | OnTree = replace(self.backend, learning=learning)
        else:
            backend = self._backend_for(learning, block.features)
        if self.keeps_structure:
            from ifthen.engine import searched, structured

            search = partial(
                structured.revise, keep_structure=True, source="", free_tables=self.settings.free_tables
            )
            projection = searched.BySearch(learning, self.divergence, self.before, search, True).solve()
        else:
            projection = backend.solve()
        if not projection.solution.solved:
            text = self.statements[block.owner].span.text
            raise NoSlopes(
                f"Slopes were not computed, because `{text}` ends at the edge of what the prior allows."
            )
        after, multipliers = (
            projection.backend.posterior(projection.solution),
            projection.solution.multipliers,
        )
        masses = None if self.keeps_structure else projection.solution.masses
        return (
            self._response(Basis([block]), Influence(), after, backend, masses, False),
            None
            if self.keeps_structure
            else free_multipliers(block, multipliers[:, 0].astype(float), levels),
        )


def _masses_on(backend: OnCells, beliefs: Beliefs) -> Array:
    assert backend.worlds
    return backend.cells.totals(beliefs.masses(backend.worlds)[..., None])
