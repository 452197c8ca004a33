"""The walk from the prior through the stages, shared by a single update and a batch of them."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Generic, TypeVar

from ifthen.arithmetic import Arithmetic, Array
from ifthen.compiler.expressions import Inference, Term
from ifthen.compiler.problem import Problem
from ifthen.compiler.scope import Checks, Scope
from ifthen.compiler.settings import Settings
from ifthen.compiler.stage import Stage, StageValues
from ifthen.errors import Error, Undefined
from ifthen.status import Status

State = TypeVar("State")


class Course(ABC, Generic[State]):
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
        self.stages = problem.stages(settings.reading)
        self.scope = Scope(values, problem.derived, arithmetic, checks, self._measure)
        self._states: dict[Stage | None, State] = {}
        self._failures: dict[Stage, Error] = {}
        self._terms: dict[tuple[Stage | None, Term], Array] = {}

    @abstractmethod
    def start(self) -> State:
        """The prior."""

    @abstractmethod
    def advance(self, state: State, numbers: StageValues, position: int) -> State:
        """The beliefs after one more stage."""

    @abstractmethod
    def expectations(self, state: State, term: Term) -> tuple[Array, Array]:
        """The expectations of the term's two features."""

    def after(self, stages: list[Stage]) -> State:
        if None not in self._states:
            self._states[None] = self.start()
        last = None
        for position, stage in enumerate(stages):
            if stage in self._failures:
                raise self._failures[stage]
            if stage not in self._states:
                numbers = stage.numbers(self.scope.measuring(partial(self._value, last)))
                try:
                    self._states[stage] = self.advance(self._states[last], numbers, position)
                except Error as error:
                    self._failures[stage] = error
                    raise
            last = stage
        return self._states[last]

    def _measure(self, atom: Term | Inference) -> Array:
        if isinstance(atom, Inference):
            stages, atom = self.problem.argument(atom, self.settings.reading)
        else:
            stages = self.stages if atom.side == "Q" else []
        self.after(stages)
        return self._value(stages[-1] if stages else None, atom)

    def _value(self, last: Stage | None, term: Term | Inference) -> Array:
        assert isinstance(term, Term)

        def impossible() -> Error:
            when = "the prior" if last is None else "what was learned"
            return Undefined(f"{term} has no value, because {when} rules out {term.condition}.", term.span)

        if (last, term) not in self._terms:
            top, bottom = self.expectations(self._states[last], term)
            top = self.scope.checks.require(top, lambda: bottom > 0, Status.UNDEFINED, impossible)
            self._terms[last, term] = top / bottom
        return self._terms[last, term]
