"""A stage of findings alone under `keep structure`, which was most likely meant as `observe`."""

from collections.abc import Iterator, Sequence

import numpy as np

from ifthen.compiler.constraints import Statement
from ifthen.compiler.expressions import Constant, Expression, Term
from ifthen.compiler.stage import StageValues
from ifthen.compiler.written import show_states
from ifthen.engine import convex
from ifthen.priors.network import Network
from ifthen.solvers.divergences import KL
from ifthen.worlds.beliefs import Beliefs
from ifthen.worlds.features import ALWAYS, All, Is

_NOTICEABLE = 5e-5  # a difference that shows in four decimals
_MOST_SHOWN = 3


def notes(
    stage: int, numbers: StageValues, before: Beliefs, after: Beliefs, questions: Sequence[Expression]
) -> Iterator[str]:
    """Sets the stage's outcome beside Bayes' rule: for the questions, or else where a marginal differs most."""
    assert isinstance(before, Network) and isinstance(after, Network)
    if not all(map(_is_finding, numbers.stage.statements)):
        return
    bayes = convex.revise(before, numbers, KL, "", explain=False).beliefs
    assert isinstance(bayes, Network)
    terms = [term for term in questions if isinstance(term, Term) and term.side == "Q" and not term.variant]
    asked = [
        (str(t), after.conditional(t.feature, t.given), bayes.conditional(t.feature, t.given)) for t in terms
    ]
    if apart := _noticeable(asked)[:_MOST_SHOWN] or _noticeable([_furthest(after, bayes)]):
        values = "; ".join(
            f"{text} = {kept:.4f}, where Bayes' rule gives {plain:.4f}" for text, kept, plain in apart
        )
        yield (
            f"Stage {stage} has only findings, and the tables were changed to fit them: after it {values}. "
            "For findings about one case, write `observe` in place of `then learn`."
        )


def _is_finding(statement: Statement) -> bool:
    """Whether it is a likelihood, or makes some variables' states certain."""
    if statement.trust or statement.nonlinear or statement.margins:
        return False
    for scalar in statement.scalars:
        event = scalar.quantity and scalar.quantity.feature
        certain = isinstance(scalar.target, Constant) and scalar.target.value in (0, 1) and scalar.equality
        parts = event.events if isinstance(event, All) else (event,)
        if not (certain and scalar.given == ALWAYS and all(isinstance(part, Is) for part in parts)):
            return False
    return True


def _noticeable(values: list[tuple[str, float, float]]) -> list[tuple[str, float, float]]:
    return [(text, kept, plain) for text, kept, plain in values if abs(kept - plain) > _NOTICEABLE]


def _furthest(kept: Network, plain: Network) -> tuple[str, float, float]:
    first, second = kept.marginals(), plain.marginals()
    name = max(first, key=lambda name: np.abs(first[name] - second[name]).max())
    variable = kept.variables[name]
    state = (
        int(np.abs(first[name] - second[name]).argmax())
        if variable.true_state is None
        else variable.true_state
    )
    return f"Q({show_states([variable], [state])})", first[name][state], second[name][state]
