"""The walk from the prior through the stages, for one update or for a batch of them."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ifthen.arithmetic import Arithmetic, Array
from ifthen.compiler.expressions import Atom, Constant, Extreme, Inference, Quantile, Term, VaryingPower
from ifthen.compiler.problem import Problem
from ifthen.compiler.scope import Checks, Scope
from ifthen.compiler.settings import Settings
from ifthen.compiler.stage import Stage, StageValues
from ifthen.errors import Error, InputError, Undefined
from ifthen.priors.rows import Rows
from ifthen.solvers.divergences import Divergence
from ifthen.status import Status
from ifthen.worlds.features import conjunction, disjunction

State = TypeVar("State")

NOTHING = Stage(())


class Route(NamedTuple):
    """Some stages, taken in turn under one divergence."""

    stages: tuple[Stage, ...]
    divergence: Divergence | VaryingPower | None  # None if there are no stages

    @property
    def earlier(self) -> "Route":
        return Route(self.stages[:-1], self.divergence if len(self.stages) > 1 else None)


PRIOR = Route((), None)


def routed(problem: Problem, settings: Settings, atom: Atom) -> tuple[Route, Term]:
    """The stages after which an atom is read, the observation included, and the term that it reads."""
    observation = problem.observation(settings.reading)
    if isinstance(atom, Inference):
        stages, term = problem.argument(atom, settings.reading)
    else:
        term = atom if isinstance(atom, Term) else atom.term
        settings = settings.varied(term.variant)
        stages = problem.stages_before(term, settings.reading)
        if term.side == "P" or (term.variant and term.variant.stage is not None):
            observation = None
        elif not stages and (settings.final_weight_bounds or isinstance(atom, Extreme)):
            stages = [NOTHING]
        if isinstance(atom, Extreme):
            stages, term, observation = stages or [NOTHING], _given(term, observation), None
    every = (*stages, observation) if observation else tuple(stages)
    return Route(every, settings.divergence if every else None), term


def _given(term: Term, observation: Stage | None) -> Term:
    """The term with the findings that were observed among its conditions."""
    for statement in observation.statements if observation else ():
        ratios = [ratio.value for _, ratio in statement.likelihood if isinstance(ratio, Constant)]
        if len(ratios) < len(statement.likelihood) or len(set(filter(None, ratios))) > 1:
            hint = "Observe findings only, or put the source of the evidence into the model as a variable."
            raise InputError("A range cannot be given a likelihood that was observed.", statement.span, hint)
        found = disjunction(
            *(event for (event, _), ratio in zip(statement.likelihood, ratios, strict=True) if ratio)
        )
        condition = " and ".join(filter(None, [term.condition, statement.span.text]))
        term = replace(term, given=conjunction(term.given, found), condition=condition)
    return term


class Walk(ABC, Generic[State]):
    """Evaluates expressions in `scope`, learning each stage once and only when a term needs it."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        values: dict[str, Array],
        arithmetic: Arithmetic,
        checks: Checks,
    ) -> None:
        self.problem, self.settings = problem, settings
        self.scope = Scope(values, problem.derived, arithmetic, checks, self._measure)
        self._states: dict[Route, State] = {}
        self._routes: dict[object, Route] = {}
        self._failures: dict[Route, Error] = {}
        self._terms: dict[tuple[Route, object], Array] = {}

    @abstractmethod
    def start(self) -> State:
        """The prior."""

    @abstractmethod
    def advance(self, state: State, numbers: StageValues, route: Route) -> State:
        """The beliefs after the route's last stage, from those before it."""

    @abstractmethod
    def read(self, state: State, atom: Term | Quantile) -> tuple[Array, Array]:
        """Two numbers of which the atom is the quotient. The second is 0 if its condition is impossible."""

    @abstractmethod
    def extremes(self, state: State, numbers: StageValues, route: Route, term: Term) -> tuple[Array, Array]:
        """The least and greatest value of the term in beliefs that meet the route's last stage; NaN for none."""

    def is_observation(self, stage: Stage) -> bool:
        return stage is self.problem.observation(self.settings.reading)

    def at(self, route: Route) -> State:
        if route in self._failures:
            raise self._failures[route]
        if route not in self._states:
            if not route.stages:
                self._states[route] = self.start()
                return self._states[route]
            for length in range(len(route.stages)):  # in order, so that many stages need no deep recursion
                state = self.at(Route(route.stages[:length], route.divergence) if length else PRIOR)
            try:
                self._states[route] = self.advance(state, self.values_on(route), route)
            except Error as error:
                self._failures[route] = error
                raise
        return self._states[route]

    def values_on(self, route: Route) -> StageValues:
        """The numbers of the route's last stage, in which P is the belief before it."""
        stage = route.stages[-1]
        numbers = stage.numbers(self.scope.measuring(partial(self._value, route.earlier)), route.divergence)
        if not stage.trusted:
            return numbers
        if self.settings.worth is not None:
            span = stage.statements[0].span
            worth = self.scope.evaluate(self.settings.worth)
            error = partial(InputError, "The prior must be worth more than 0 cases.", span)
            return replace(
                numbers, worth=self.scope.checks.require(worth, lambda: worth > 0, Status.INVALID, error)
            )
        if isinstance(prior := self.problem.prior, Rows):  # Kish's effective sample size
            return replace(
                numbers, worth=self.scope.arithmetic.array([1 / np.vdot(*[prior.probabilities] * 2)])
            )
        return numbers

    def _measure(self, atom: Atom) -> Array:
        if isinstance(atom, Term):  # its route takes a look at every statement, and many terms share it
            if (key := (atom.side, atom.variant)) not in self._routes:
                self._routes[key] = routed(self.problem, self.settings, atom)[0]
            return self._value(self._routes[key], atom)
        route, term = routed(self.problem, self.settings, atom)
        if not isinstance(atom, Extreme):
            return self._value(route, atom if isinstance(atom, Quantile) else term)
        if (route, (term, atom.end)) not in self._terms:
            found = self.extremes(self.at(route.earlier), self.values_on(route), route, term)
            error = partial(
                Undefined, f"{term} has no value in any beliefs that meet the statements.", term.span
            )
            for end, value in zip(("low", "high"), found, strict=True):
                good = partial(np.equal, value, value)
                self._terms[route, (term, end)] = self.scope.checks.require(
                    value, good, Status.UNDEFINED, error
                )
        return self._terms[route, (term, atom.end)]

    def _value(self, route: Route, atom: Atom) -> Array:
        assert isinstance(atom, Term | Quantile)
        term = atom if isinstance(atom, Term) else atom.term
        if self.problem.any_prior:
            hint = f"Ask for its range, as in `ask range {term.under('Q')}`, or make a claim about it."
            raise Undefined(f"{atom} has no one value, since the prior may be any.", term.span, hint)

        def impossible() -> Error:
            when = "what was learned" if route.stages else "the prior"
            when = "what was observed" if route.stages and self.is_observation(route.stages[-1]) else when
            return Undefined(f"{atom} has no value, because {when} rules out {term.condition}.", term.span)

        if (route, atom) not in self._terms:
            top, bottom = self.read(self.at(route), atom)
            top = self.scope.checks.require(top, lambda: bottom > 0, Status.UNDEFINED, impossible)
            self._terms[route, atom] = top / bottom
        return self._terms[route, atom]
