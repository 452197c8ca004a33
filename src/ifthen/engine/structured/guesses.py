"""Beliefs that lie near the local minima of a stage with too many cells to search."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Statement
from ifthen.engine.structured.families import Reweighted
from ifthen.engine.structured.request import Request
from ifthen.engine.structured.tangents import PieceOnWorlds
from ifthen.engine.structured.translation import Translation
from ifthen.priors.rows import Rows
from ifthen.solvers.structured.search import BranchAndBound
from ifthen.worlds.beliefs import Beliefs, Worlds
from ifthen.worlds.features import Feature, leaves

NEARBY_CELLS = 2**7
SAMPLED_ROWS = 12_000
_MOST_MINIMA = 4
_RARE = 0.02  # the factor by which a guess plays some worlds down


def nearby_minima(request: Request, base: Beliefs, owners: set[int]) -> list[Beliefs]:
    """The local minima from `base`, under these statements and as many of their neighbours as a search can take.

    `base` has learned the linear statements. Those that speak of other variables mostly stay as they are then.
    """
    statements = request.stage.statements

    def asking(chosen: Sequence[Statement]) -> Request:
        return replace(
            request, beliefs=base, numbers=request.values_of(chosen), ridge=None, ridge_masses=(), start=None
        )

    chosen = [statements[index] for index in sorted(owners)]
    if not asking(chosen).has_at_most(NEARBY_CELLS):
        return []
    spoken, skipped = set().union(*map(_variables, chosen)), owners | request.soft_statements
    others = [s for index, s in enumerate(statements) if index not in skipped and not s.likelihood]
    for statement in sorted(others, key=lambda statement: len(_variables(statement) - spoken)):
        if _variables(statement) & spoken and asking([*chosen, statement]).has_at_most(NEARBY_CELLS):
            chosen.append(statement)
    cells = Reweighted(Translation.of(asking(chosen)))
    found = BranchAndBound(cells.space, cells.translation.constraints, request.any_will_do).run()
    return [cells.beliefs(minimum.tables) for minimum in found.minima[:_MOST_MINIMA] if minimum.attained]


@dataclass(frozen=True, eq=False)
class SampledRows(Rows):
    """The rows at the places `drawn`, with their `probabilities`: a prior on which to rehearse a search."""

    drawn: Array = field(kw_only=True)

    def worlds(self, features: Iterable[Feature]) -> Worlds:
        columns = super().worlds(features).columns
        return Worlds({name: column[self.drawn] for name, column in columns.items()}, self.drawn.shape)


def sample(beliefs: Beliefs) -> Beliefs | None:
    """None unless there are so many rows that a search is much quicker on a few."""
    if not isinstance(beliefs, Rows) or len(beliefs.probabilities) < 8 * SAMPLED_ROWS:
        return None
    drawn = np.random.default_rng(0).integers(len(beliefs.probabilities), size=SAMPLED_ROWS)
    masses = beliefs.probabilities[drawn]
    return SampledRows(beliefs.variables, masses / masses.sum(), drawn=drawn) if masses.any() else None


def _variables(statement: Statement) -> set[str]:
    return {leaf.variable for feature in statement.features for leaf in leaves(feature)}


def lopsided(base: Beliefs, pieces: Sequence[PieceOnWorlds]) -> Iterator[Beliefs]:
    """`base`, with a term's high values played down, or its low values, or its condition."""
    seen = set()
    for piece in pieces:
        masses = base.masses(piece.worlds).ravel()
        for term, top, given, mean in zip(piece.terms, *piece.values, piece.numbers(masses)[0], strict=True):
            inside, high = given > 0, top > mean
            for rare in (inside & high, inside & ~high, inside) if term not in seen else ():
                if not rare.all():
                    ratio = np.where(rare, _RARE, 1)
                    yield base.reweighted(
                        piece.worlds, (ratio / (ratio @ masses)).reshape(piece.worlds.shape)
                    )
            seen.add(term)
