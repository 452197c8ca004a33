"""The choice of method for a stage that is not convex."""

import math

from ifthen.engine.revision import Revision
from ifthen.engine.structured import own_rows, searched
from ifthen.engine.structured.families import Retabled, Reweighted
from ifthen.engine.structured.linearised import TangentSearch
from ifthen.engine.structured.reach import is_out_of_reach
from ifthen.engine.structured.request import NothingFound, Request
from ifthen.engine.structured.translation import Translation
from ifthen.errors import LimitError
from ifthen.worlds.beliefs import Grid

# The search over cells also finds the minima that rule worlds out, and proves some answers global. It has the
# first turn while it is quick, and a second one where the tangents have led nowhere.
FEW_CELLS = 2**9
SEARCHED_CELLS = 2**16
_TRIAL_CELLS = 2**12  # the same limit for the many trials that explain a failure
_MERGED = 64  # the most worlds of a grid that are hoped to share a cell


def solve(request: Request) -> Revision:
    """Raises NothingFound, Unattained, or a Conflict among the linear statements."""
    translation = Translation.of(request)
    if request.keep_structure:
        tables = Retabled(translation)
        if revision := own_rows.revise(tables):
            return revision
        if request.free_tables is not None and is_out_of_reach(tables):
            raise NothingFound(proved=True)
        return searched.revise(tables)
    cells = Reweighted(translation)
    if _has_at_most(cells, FEW_CELLS):
        return searched.revise(cells)
    try:
        return TangentSearch(request).run()
    except NothingFound as failure:
        if failure.proved or not _has_at_most(cells, _TRIAL_CELLS if request.any_will_do else SEARCHED_CELLS):
            raise
    return searched.revise(cells)


def _has_at_most(family: Reweighted, cells: int) -> bool:
    try:
        if isinstance(family.worlds, Grid) and math.prod(family.worlds.shape) > _MERGED * cells:
            return False
        return family.cells.count <= cells
    except LimitError:
        return False
