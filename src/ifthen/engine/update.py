"""A single update: each stage goes to the back end that suits it, and any fault raises an error."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ifthen.arithmetic import FLOAT, Array, quietly
from ifthen.compiler.choices import power_divergence
from ifthen.compiler.expressions import Atom, Expression, Extreme, Inference, Quantile, Term, VaryingPower
from ifthen.compiler.problem import Problem
from ifthen.compiler.scope import Checks, Scope
from ifthen.compiler.settings import Settings
from ifthen.compiler.stage import Stage, StageValues
from ifthen.engine import advice, convex, notes, ranges, trust
from ifthen.engine.backends import choose, weight_bounds
from ifthen.engine.backends.base import Backend
from ifthen.engine.conflicts import explained
from ifthen.engine.learning import Learning
from ifthen.engine.outcomes import learned
from ifthen.engine.revision import Learned, Revision, unsolved
from ifthen.engine.searched import BySearch
from ifthen.engine.walk import NOTHING, PRIOR, Route, Walk
from ifthen.errors import Conflict, Error, InputError, Span, Undefined
from ifthen.priors.network import Network
from ifthen.solvers.divergences import KL, Divergence, is_kl
from ifthen.status import Status
from ifthen.worlds.beliefs import Beliefs


class Update(Walk[Revision]):
    """Unless it is to `explain` one, a Conflict says no more than that there is one, which costs far less."""

    def __init__(
        self, problem: Problem, settings: Settings, values: Mapping[str, float], explain: bool = True
    ) -> None:
        arrays = {name: FLOAT.array([value]) for name, value in values.items()}
        super().__init__(problem, settings, arrays, FLOAT, Checks())
        self.values, self.explain = values, explain
        self.stages = problem.stages(settings.reading) or [NOTHING] * bool(settings.final_weight_bounds)
        self.numbers: dict[Route, StageValues] = {}

    # What can be read off it

    @property
    def divergence(self) -> Divergence:
        return self.chosen(self.settings.divergence)

    def chosen(self, divergence: Divergence | VaryingPower | None) -> Divergence:
        if isinstance(divergence, VaryingPower):
            return power_divergence(self.value(divergence.power, divergence.span), divergence.span)
        return divergence or KL

    def route(self, stages: list[Stage]) -> Route:
        return Route(tuple(stages), self.settings.divergence) if stages else PRIOR

    def after(self, stages: list[Stage]) -> Revision:
        with quietly():
            return self.at(self.route(stages))

    def revisions(self) -> list[Revision]:
        """The prior, and then the outcome of each stage. What was observed is checked, but is not among them."""
        return self._revisions[: len(self.stages) + 1]

    @cached_property
    def _revisions(self) -> list[Revision]:
        observation = self.problem.observation(self.settings.reading)
        stages = [*self.stages, observation] if observation else self.stages
        with quietly():
            return [self.at(self.route(stages[:length])) for length in range(len(stages) + 1)]

    @property
    def posterior(self) -> Beliefs:
        """The beliefs after every stage, and after what was observed."""
        return self._revisions[-1].beliefs

    def value(self, expression: Expression, span: Span) -> float:
        with quietly():
            return float(self.scope.checks.finite(self.scope.evaluate(expression), span)[0]) + 0.0

    def value_before(self, expression: Expression, span: Span) -> float:
        """The value with P in place of Q, and for an inference the prior probability of its conclusion."""

        def measure(atom: Atom) -> Array:
            if isinstance(atom, Extreme):
                raise Undefined("A range has no value under the prior.", span)
            if isinstance(atom, Quantile):
                return self.scope.measure(replace(atom, term=atom.term.under("P")))
            term = (
                self.problem.argument(atom, self.settings.reading)[1] if isinstance(atom, Inference) else atom
            )
            return self.scope.measure(term.under("P"))

        values = {name: self.scope.values[name] for name in self.problem.parameters}
        with quietly():
            value = Scope(values, self.problem.derived, FLOAT, Checks(), measure).evaluate(expression)
            return float(self.scope.checks.finite(value, span)[0]) + 0.0

    @property
    def notes(self) -> list[str]:
        """What a reader should know about this answer, such as a convention that it rests on."""
        self.revisions()
        ranged = notes.of_ranges(
            self.problem, self.settings, [each.expression for each in self.problem.questions]
        )
        return list(
            dict.fromkeys(
                [
                    *notes.of_reading(self.problem, self.values),
                    *self.solving_notes,
                    *ranged,
                    *self._of_findings(),
                ]
            )
        )

    def _of_findings(self) -> Iterator[str]:
        revisions, asked = self.revisions(), [each.expression for each in self.problem.questions]
        for stage in range(2, len(revisions) if self.settings.keep_structure else 0):
            from ifthen.engine.structured import findings

            before, after = revisions[stage - 1].beliefs, revisions[stage].beliefs
            with quietly():
                told = list(
                    findings.notes(stage, self.numbers[self.route(self.stages[:stage])], before, after, asked)
                )
            yield from told

    @property
    def solving_notes(self) -> list[str]:
        """Those of the stages that have been solved so far."""
        return [note for revision in self._states.values() for note in revision.notes]

    @property
    def conditioned(self) -> bool:
        """Whether a stage that has been solved so far ruled out worlds at an infinite cost."""
        return any(revision.conditioned for revision in self._states.values())

    def statements(self) -> list[Learned]:
        """Each statement, with what became of it."""
        revisions, found = self.revisions(), []
        with quietly():
            for position in range(1, len(revisions)):
                numbers = self.numbers[self.route(self.stages[:position])]
                found += learned(
                    position, numbers, revisions[position - 1].beliefs, revisions[position], revisions[-1]
                )
        return found

    @property
    def divergence_total(self) -> float:
        """The divergence of the revised beliefs from the prior, which may be infinite."""
        return math.inf if any(revision.conditioned for revision in self.revisions()) else self.finite_part

    @cached_property
    def finite_part(self) -> float:
        """The divergence; where that is infinite, from the prior conditioned on the worlds that remain."""
        if len(revisions := self.revisions()) <= 2:
            found = revisions[-1].divergence
            with quietly():
                return found() if callable(found) else found
        prior, posterior = revisions[0].beliefs, revisions[-1].beliefs
        if isinstance(prior, Network) and isinstance(posterior, Network):
            if self.settings.keep_structure:
                from ifthen.engine import structured

                return structured.between(prior, posterior, self.divergence)
            if is_kl(self.divergence):
                return posterior.divergence_from(prior)
        worlds = prior.worlds(feature for stage in self.stages for feature in stage.features)
        return self.divergence.between(prior.masses(worlds).ravel(), posterior.masses(worlds).ravel())

    # The walk

    def start(self) -> Revision:
        prior = self.problem.prior
        return Revision(prior if isinstance(prior, Beliefs) else prior.network(self.scope), 0.0, 0.0, ())

    def advance(self, state: Revision, numbers: StageValues, route: Route) -> Revision:
        self.numbers[route], beliefs, stage = numbers, state.beliefs, numbers.stage
        if self.is_observation(stage):
            done = convex.attempt(choose(beliefs, Learning.of(numbers), KL))
            return convex.revision(self._solved(done, beliefs, route))
        if not (self.settings.keep_structure or not stage.convex):
            done = convex.attempt(
                self._backend(beliefs, Learning.of(numbers), route), True, self.settings.compromise
            )
            return convex.revision(self._solved(done, beliefs, route))
        return self._searched(beliefs, numbers, route)

    def _backend(
        self, beliefs: Beliefs, learning: Learning, route: Route, divergence: Divergence | None = None
    ) -> Backend:
        bounds = weight_bounds(self.problem.prior, self.settings, route.stages[:-1])
        return choose(beliefs, learning, divergence or self.chosen(route.divergence), bounds)

    def _searched(self, beliefs: Beliefs, numbers: StageValues, route: Route) -> Revision:
        from ifthen.engine import structured

        settings, position = self.settings, len(route.stages)
        if weight_bounds(self.problem.prior, settings, ()):
            span = next(
                (statement.span for statement in numbers.stage.statements if statement.nonlinear), None
            )
            hint = "Drop the bounds, or make it linear: an sd is, once its mean is learned in the same stage."
            if span and not settings.keep_structure:
                raise InputError("Bounds on weights need convex statements, and this one is not.", span, hint)
            raise InputError("Bounds on weights need convex statements, without `keep structure`.")
        search = partial(
            structured.revise,
            keep_structure=settings.keep_structure,
            source=self._source(route),
            free_tables=settings.free_tables,
            stage=position if len(self.stages) > 1 else 0,
            explain=self.explain,
        )
        divergence = self.chosen(route.divergence)
        if not (numbers.stage.trusted or settings.compromise):
            try:
                return search(beliefs, numbers, divergence)
            except Conflict as conflict:
                if self.explain:
                    bare = partial(search, explain=False)
                    failed = BySearch(
                        Learning.of(numbers), divergence, beliefs, bare, settings.keep_structure
                    )
                    conflict.compromise = advice.compromise_offered(failed.filled().solve())
                raise
        done = convex.attempt(
            BySearch(Learning.of(numbers), divergence, beliefs, search, settings.keep_structure).filled(),
            compromise=settings.compromise,
        )
        if done.status[0] != Status.SOLVED:
            solution = done.projection.solution
            error = getattr(solution, "error", None) or unsolved(solution.residual[0])
            raise _uncompromised(error) if settings.compromise and isinstance(error, Conflict) else error
        return convex.revision(done)

    def _source(self, route: Route) -> str:
        if self.is_observation(route.stages[-1]) and len(route.stages) > 1:
            return "what was learned"
        return f"stage {len(route.stages) - 1}" if len(route.stages) > 1 else "the prior"

    def _solved(self, done: convex.Attempt, beliefs: Beliefs, route: Route) -> convex.Attempt:
        """The attempt if it has an answer. Otherwise raises the error that says why it has none."""
        if done.projection.solution.solved:
            return done
        if not self.explain and done.status[0] == Status.CONFLICT:
            raise Conflict("The statements clash.")
        if done.status[0] == Status.UNSOLVED:
            raise unsolved(done.projection.solution.residual[0], trusted=done.projection.weights is not None)
        conflict, repairs = explained(beliefs, done.projection, self._source(route))
        if not self.is_observation(route.stages[-1]):
            advice.advise(conflict, repairs, self.problem, route.stages[-1], self._works)
            if self.settings.compromise:
                raise _uncompromised(conflict)
            conflict.compromise = advice.compromise_offered(done.projection)
        raise conflict

    def _works(self, problem: Problem, atom: Atom | None) -> bool:
        """Whether an edited problem can be solved."""
        trial = Update(problem, self.settings, self.values, explain=False)
        try:
            trial.scope.measure(atom) if atom else trial.revisions()
        except Error:
            return False
        return True

    def read(self, state: Revision, atom: Term | Quantile) -> tuple[Array, Array]:
        beliefs, term = state.beliefs, atom if isinstance(atom, Term) else atom.term
        if isinstance(beliefs, Network) and isinstance(atom, Term):
            value = beliefs.conditional(term.feature, term.given)
        else:
            worlds = beliefs.worlds(term.features)
            masses = beliefs.masses(worlds)
            top, bottom = (feature.on(worlds.columns) for feature in term.features)
            if isinstance(atom, Term):
                return np.array([(masses * top).sum()]), np.array([(masses * bottom).sum()])
            value = atom.of(top, masses * bottom)
        return np.array([value]), np.array([1.0 * (value == value)])

    def extremes(
        self, state: Revision, numbers: StageValues, route: Route, term: Term
    ) -> tuple[Array, Array]:
        if not numbers.stage.convex:
            span = next(statement.span for statement in numbers.stage.statements if statement.nonlinear)
            hint = "State the range as a claim instead, such as `claim Q(C) >= 0.5`, with `prior any`."
            raise InputError(
                "A range needs statements that are linear in Q, and this one is not.", span, hint
            )
        exact = trust.exact_part(Learning.of(numbers))
        backend = self._backend(state.beliefs, exact, route, KL)
        done = self._solved(convex.attempt(backend, True, self.settings.compromise), state.beliefs, route)
        watched = ranges.watching(done.projection.backend.learning, term)
        low, high = ranges.ends(self._backend(state.beliefs, watched, route, KL))
        if np.isnan(low[0]) and self.read(convex.revision(done), term)[1][0] > 0:  # it has a value after all
            raise unsolved(math.inf)
        return low, high


def _uncompromised(conflict: Conflict) -> Conflict:
    conflict.hint = f"No compromise was found.\n{conflict.hint}".strip()
    return conflict
