"""The choice of method for a stage that is not convex."""

from ifthen.engine.revision import Revision
from ifthen.engine.structured import own_rows, searched
from ifthen.engine.structured.families import Retabled, Reweighted
from ifthen.engine.structured.linearised import TangentSearch
from ifthen.engine.structured.proofs import is_out_of_reach
from ifthen.engine.structured.request import NothingFound, Request
from ifthen.engine.structured.translation import Translation

# The search over cells also finds the minima that rule worlds out, and proves some answers global. It has the
# first turn while it is quick, and a second one where the tangents have led nowhere.
FEW_CELLS = 2**9
SEARCHED_CELLS = 2**16
_TRIAL_CELLS = 2**12  # the same limit for the many trials that explain a failure


def solve(request: Request) -> Revision:
    """Raises NothingFound, Unattained, or a Conflict among the linear statements."""
    if request.keep_structure:
        tables = Retabled(Translation.of(request))
        if revision := own_rows.revise(tables):
            return revision
        if request.free_tables is not None and is_out_of_reach(tables):
            raise NothingFound(proved=True)
        return searched.revise(tables)
    if not request.has_at_most(FEW_CELLS):
        try:
            return TangentSearch(request).run()
        except NothingFound as failure:
            if failure.proved or not request.has_at_most(
                _TRIAL_CELLS if request.any_will_do else SEARCHED_CELLS
            ):
                raise
    return searched.revise(Reweighted(Translation.of(request)))
