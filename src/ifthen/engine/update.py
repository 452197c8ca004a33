"""A single update: each stage goes to the solver that suits it, and any fault raises an error."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ifthen.arithmetic import FLOAT, Array, quietly
from ifthen.compiler.expressions import Expression, Inference, Term
from ifthen.compiler.problem import Problem
from ifthen.compiler.scope import Checks, Scope
from ifthen.compiler.settings import Settings, VaryingPower, power_divergence
from ifthen.compiler.stage import Stage, StageValues
from ifthen.engine import convex
from ifthen.engine.course import Course
from ifthen.engine.revision import Learned, Revision
from ifthen.errors import InputError, Span
from ifthen.priors.network import Network
from ifthen.priors.rows import Rows
from ifthen.solvers.divergences import Divergence, is_kl
from ifthen.worlds.beliefs import Beliefs


class Update(Course[Revision]):
    def __init__(self, problem: Problem, settings: Settings, values: Mapping[str, float]) -> None:
        arrays = {name: FLOAT.array([value]) for name, value in values.items()}
        super().__init__(problem, settings, arrays, FLOAT, Checks())
        self.numbers: dict[Stage, StageValues] = {}

    @property
    def divergence(self) -> Divergence:
        chosen = self.settings.divergence
        if isinstance(chosen, VaryingPower):
            return power_divergence(self.value(chosen.power, chosen.span), chosen.span)
        return chosen

    def revisions(self) -> list[Revision]:
        """The prior, and then the outcome of each stage."""
        with quietly():
            self.after(self.stages)
        return [self._states[stage] for stage in (None, *self.stages)]

    def value(self, expression: Expression, span: Span) -> float:
        with quietly():
            return float(self.scope.checks.finite(self.scope.evaluate(expression), span)[0]) + 0.0

    def value_before(self, expression: Expression, span: Span) -> float:
        """The value with P in place of Q, and for an inference the prior probability of its conclusion."""

        def measure(atom: Term | Inference) -> Array:
            term = atom if isinstance(atom, Term) else self.problem.argument(atom, self.settings.reading)[1]
            return self.scope.measure(term.under("P"))

        values = {name: self.scope.values[name] for name in self.problem.parameters}
        with quietly():
            value = Scope(values, self.problem.derived, FLOAT, Checks(), measure).evaluate(expression)
            return float(self.scope.checks.finite(value, span)[0]) + 0.0

    @property
    def notes(self) -> list[str]:
        """What a reader should know about this answer, such as a convention that it rests on."""
        return list(dict.fromkeys(note for revision in self.revisions() for note in revision.notes))

    def statements(self) -> list[Learned]:
        """Each statement, with what became of it."""
        found = []
        for position, (stage, revision) in enumerate(zip(self.stages, self.revisions()[1:], strict=True), 1):
            scope = self.numbers[stage].scope
            for statement, pull in zip(stage.statements, revision.pulls, strict=True):
                with quietly():
                    pieces = [
                        p if isinstance(p, str) else f"{scope.evaluate(p)[0]:.6g}" for p in statement.meaning
                    ]
                found.append(Learned(position, statement.span.text, "".join(pieces), pull))
        return found

    @property
    def divergence_total(self) -> float:
        """The divergence of the posterior from the prior, which may be infinite."""
        conditioned = any(revision.conditioned for revision in self.revisions())
        return math.inf if conditioned else self.finite_part

    @cached_property
    def finite_part(self) -> float:
        """The divergence; where that is infinite, from the prior conditioned on the worlds that remain."""
        if len(revisions := self.revisions()) <= 2:
            found = revisions[-1].divergence
            return found() if callable(found) else found
        return self.overall_divergence

    @cached_property
    def overall_divergence(self) -> float:
        prior, *_, posterior = (revision.beliefs for revision in self.revisions())
        if isinstance(prior, Network) and isinstance(posterior, Network):
            if self.settings.keep_structure:
                from ifthen.engine import structured

                return structured.between(prior, posterior, self.divergence)
            if is_kl(self.divergence):
                return posterior.divergence_from(prior)
        worlds = prior.worlds(feature for stage in self.stages for feature in stage.features)
        return self.divergence.between(prior.masses(worlds).ravel(), posterior.masses(worlds).ravel())

    def start(self) -> Revision:
        prior = self.problem.prior
        return Revision(prior if isinstance(prior, Beliefs) else prior.network(self.scope), 0.0, 0.0, ())

    def advance(self, state: Revision, numbers: StageValues, position: int) -> Revision:
        self.numbers[numbers.stage] = numbers
        source = f"stage {position}" if position else "the prior"
        if bounds := self.settings.weight_bounds:
            from ifthen.engine import bounded

            origin, earlier = self.problem.prior, self.stages[:position]
            if not (isinstance(origin, Rows) and isinstance(state.beliefs, Rows)):
                raise InputError("Only a table of rows has weights to keep within bounds.")
            if self.settings.keep_structure or not numbers.stage.convex:
                raise InputError("Bounds on weights need convex statements, without `keep structure`.")
            return bounded.revise(state.beliefs, numbers, self.divergence, bounds, source, origin, earlier)
        if self.settings.keep_structure or not numbers.stage.convex:
            from ifthen.engine import structured

            return structured.revise(
                state.beliefs, numbers, self.divergence, self.settings.keep_structure, source
            )
        return convex.revise(state.beliefs, numbers, self.divergence, source)

    def expectations(self, state: Revision, term: Term) -> tuple[Array, Array]:
        worlds = state.beliefs.worlds(term.features)
        masses = state.beliefs.masses(worlds)
        top, bottom = ((masses * feature.on(worlds.columns)).sum() for feature in term.features)
        return np.array([top]), np.array([bottom])
