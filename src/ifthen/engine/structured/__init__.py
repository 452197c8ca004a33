"""One stage that is not convex: it keeps the prior's graph, or has statements that are not linear in Q."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ifthen.compiler.stage import Stage, StageValues
from ifthen.engine import cellwise
from ifthen.engine.conflicts import irreducible
from ifthen.engine.revision import Revision, stage_notes
from ifthen.engine.structured import reports
from ifthen.engine.structured.families import (
    Family,
    ListedTables,
    Reweighted,
    SummedTables,
    between,
    is_better_summed,
)
from ifthen.engine.structured.inspection import inspected, on_worlds
from ifthen.engine.structured.translation import Translation
from ifthen.errors import Conflict, Error, InputError, Unsolved
from ifthen.priors.network import Network
from ifthen.solvers.divergences import KL, Divergence
from ifthen.solvers.structured.search import Found, Minimum, Search
from ifthen.worlds.beliefs import Beliefs

__all__ = ["between", "revise"]

_NARROWED = 8  # statements, among which failed searches are repeated to name the few that are to blame


def revise(
    beliefs: Beliefs, numbers: StageValues, divergence: Divergence, keep_structure: bool, source: str
) -> Revision:
    """`source` names the starting beliefs in messages, as in "the prior"."""
    if keep_structure and not isinstance(beliefs, Network):
        raise InputError(
            "`keep structure` needs a prior with a graph, and an array or a table of rows has none.",
            hint="Give the prior as a network, or learn the independence to keep: Q(A and B) = Q(A) * Q(B).",
        )
    case = _Case(beliefs, numbers, divergence, keep_structure, source)
    found = case.search()
    if not found.minima:
        raise case.failure(found)
    return case.revision(found)


class _Case:
    def __init__(
        self,
        beliefs: Beliefs,
        numbers: StageValues,
        divergence: Divergence,
        keep_structure: bool,
        source: str,
    ) -> None:
        self.beliefs, self.numbers, self.stage = beliefs, numbers, numbers.stage
        self.divergence, self.keep_structure, self.source = divergence, keep_structure, source
        self.translation = Translation(numbers)

    @cached_property
    def family(self) -> Family:
        if not (self.keep_structure and isinstance(self.beliefs, Network)):
            return Reweighted(self.beliefs, self.translation, self.divergence)
        if not is_better_summed(self.beliefs, self.translation, self.divergence):
            return ListedTables(self.beliefs, self.translation, self.divergence)
        free = self.free.beliefs
        assert isinstance(free, Network)
        return SummedTables(self.beliefs, self.translation, free)

    @cached_property
    def free(self) -> Revision:
        """The update under KL by the linear statements alone. It raises their own conflicts."""
        if isinstance(self.beliefs, Network) and is_better_summed(self.beliefs, self.translation, KL):
            from ifthen.engine import factored

            return factored.revise(self.beliefs, self.numbers, KL, self.source)
        return cellwise.revise(self.beliefs, self.numbers, KL, self.source)

    def search(self, any_will_do: bool = False) -> Found:
        return Search(self.family.space, self.translation.conditions, any_will_do).run()

    def revision(self, found: Found) -> Revision:
        best, translation, prior = found.minima[0], self.translation, self.family.space.prior
        if not best.attained:
            raise self._unattained(best)
        unchanged = np.allclose(best.tables, prior, rtol=1e-14, atol=0)
        posterior = self.beliefs if unchanged else self.family.beliefs(best.tables)
        together = not isinstance(self.family, SummedTables)
        residual, pulls = inspected(translation, self.beliefs, posterior, best, together)
        lost = [index for index, moment in translation.excusable.items() if not best.moments[moment]]
        listed = reports.branches(self.family, found)
        goal = "keep the graph" if self.keep_structure else "satisfy these statements"
        notes = stage_notes(self.stage, lost, best.cost.lost > 0 or math.inf in pulls, self.divergence)
        return Revision(
            posterior,
            0.0 if unchanged else self.family.divergence(best.tables, best.masses),
            residual,
            pulls,
            (*notes, *reports.search_notes(found, listed, goal)),
            listed,
            found.proved,
        )

    def _unattained(self, best: Minimum) -> Error:
        owner, condition = self.translation.needed[min(self.translation.needed, key=best.moments.__getitem__)]
        return Conflict(
            f"Under {self.divergence.name} the closest beliefs rule out {condition}, so this has no value there:",
            [self.stage.statements[owner].span],
            f"Add a bound such as Q({condition}) >= 0.01, or choose another divergence.",
        )

    def _only(self, chosen: Sequence[int]) -> "_Case":
        numbers = Stage(tuple(self.stage.statements[index] for index in chosen)).numbers(self.numbers.scope)
        return _Case(self.beliefs, numbers, KL, self.keep_structure, self.source)

    def _lost_condition(self) -> str:
        """A condition within a curve that the linear statements, or the starting beliefs, rule out."""
        posterior, mixtures = self.free.beliefs, list(self.translation.mixtures)
        for moment, (_, condition) in self.translation.needed.items():
            worlds, (values,) = on_worlds(posterior, [mixtures[moment]])
            if not values @ posterior.masses(worlds).ravel():
                return condition
        return ""

    def failure(self, found: Found) -> Error:
        """A conflict if the search proved one. A search that merely found nothing proves nothing."""
        lost, suspects = self._lost_condition(), list(range(len(self.stage.statements)))

        def fails(chosen: Sequence[int]) -> bool:
            if lost:
                return self._only(chosen)._lost_condition() == lost
            trial = self._only(chosen).search(any_will_do=True)
            return not trial.minima and (trial.proved or not found.proved)

        if found.proved or len(suspects) <= _NARROWED:
            suspects = irreducible(suspects, fails)
        spans = [self.stage.statements[index].span for index in suspects]
        these = "these statements together" if len(spans) > 1 else "this statement"
        hints = [f"To learn them in turn, write `then learn {spans[-1].text}`."] * (len(spans) > 1)
        if lost:
            cause = "they rule" if len(spans) > 1 else f"{self.source} rules"
            message = f"No beliefs satisfy {these}, since {cause} out {lost}, on which a term is conditioned:"
            return Conflict(message, spans, " ".join(hints))
        if self.keep_structure:
            these += " and keep the prior's graph"
            hints.append("Without `keep structure`, the update may add the dependence that is needed.")
        if found.proved:
            return Conflict(f"No beliefs satisfy {these}:", spans, " ".join(hints))
        lines = "".join(f"\n    {span.text}    ({span.file}, line {span.line})" for span in spans)
        return Unsolved(
            f"A seeded search found no closest beliefs that satisfy {these}:{lines}",
            hint="\n".join(["That is no proof of a conflict, since the problem is not convex.", *hints]),
        )
