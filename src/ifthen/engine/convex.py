"""One convex stage, on any prior."""

from ifthen.compiler.stage import StageValues
from ifthen.engine import cellwise, factored
from ifthen.engine.revision import Revision
from ifthen.priors.network import Network
from ifthen.solvers.divergences import Divergence, is_kl
from ifthen.worlds.beliefs import Beliefs


def revise(beliefs: Beliefs, numbers: StageValues, divergence: Divergence, source: str) -> Revision:
    """The closest beliefs that meet the stage's linear statements. `source` names `beliefs` in messages."""
    if isinstance(beliefs, Network) and is_kl(divergence) and len(beliefs.variables) > 4:
        return factored.revise(beliefs, numbers, divergence, source)
    return cellwise.revise(beliefs, numbers, divergence, source)
