"""A theory: a model that answers the rated questions, with the conditional as it is, reversed or not yet heard."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.expressions import INFERENCES, Expression, Inference, Symbol, VaryingPower, reach
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import Settings
from ifthen.compiler.written import WrittenPrior
from ifthen.engine.plan import Plan
from ifthen.engine.update import Update
from ifthen.errors import Error, InputError, Span, Unsolved, suggest
from ifthen.fitting.design import Prompt
from ifthen.fitting.labels import BEFORE, is_question, match
from ifthen.fitting.prediction import Prediction, Predictor
from ifthen.fitting.tracing import trace
from ifthen.language import syntax as s
from ifthen.status import Status

PARAMETERS = 40  # of one theory
AGREEMENT = 1e-6  # between a trace and the engine


@dataclass(frozen=True, eq=False)
class Theory:
    """`labels` names the questions that are rated, and `given` the parameters that are read from the table."""

    name: str
    family: str  # the same for theories that differ in their divergence alone
    problem: Problem
    labels: tuple[str, ...] = INFERENCES
    given: tuple[str, ...] = ()
    _plans: dict[Prompt, Plan] = field(default_factory=dict, repr=False)
    _predictions: dict[Prompt, Prediction] = field(default_factory=dict, repr=False)
    _uses: dict[tuple[tuple[str, ...], ...], "Theory"] = field(default_factory=dict, repr=False)

    def rated(self, labels: Iterable[str], given: Iterable[str]) -> "Theory":
        """This theory for other questions and given parameters. It passes over those that it does not have."""
        key = tuple(labels), tuple(name for name in given if name in self.problem.parameters)
        if key not in self._uses:
            self._uses[key] = Theory(self.name, self.family, self.problem, *key, self._plans)
        return self._uses[key]

    @cached_property
    def asked(self) -> dict[str, Expression]:
        return {question.label: question.expression for question in self.problem.questions}

    @property
    def has_conditional(self) -> bool:
        return _major(self.problem) is not None

    @cached_property
    def parameters(self) -> list[str]:
        """The parameters to fit: those that have a range, are not given, and may bear on an answer."""
        problem, settings = self.problem, self.problem.settings
        expressions = [
            self._expression(Prompt(label, before=b)) for label in self.labels for b in (False, True)
        ]
        stages = filter(None, [*problem.stages(settings.reading), problem.observation(settings.reading)])
        expressions += [e for stage in stages for each in stage.statements for e in each.expressions]
        if problem.minor_premise and problem.minor_premise.degree:
            expressions.append(problem.names.expression(problem.minor_premise.degree.amount))
        expressions += [settings.worth] if settings.worth else []
        used = (self._names(expressions) | self.of_prior | self.of_divergence) - set(self.given)
        free = [name for name, known in problem.parameters.items() if known.range and name in used]
        hint = "Write numbers in place of some, or read them from columns with --given."
        limits.require(len(free), PARAMETERS, f"parameters in the theory {self.name}", hint)
        return free

    @property
    def of_prior(self) -> set[str]:
        blocks = self.problem.prior.blocks if isinstance(self.problem.prior, WrittenPrior) else []
        return self._names([entry for block in blocks for entry in block.entries])

    @property
    def of_divergence(self) -> set[str]:
        chosen = self.problem.settings.divergence
        return self._names([chosen.power] if isinstance(chosen, VaryingPower) else [])

    def _names(self, expressions: list[Expression]) -> set[str]:
        return {atom.name for atom in reach(expressions, self.problem.derived) if isinstance(atom, Symbol)}

    def range_of(self, name: str) -> tuple[float, float, float]:
        """A parameter's lower end, its value in the model, and its upper end. A fixed number may be anything."""
        known = self.problem.parameters[name]
        low, high = (known.range.low, known.range.high) if known.range else (-np.inf, np.inf)
        return float(low), float(known.value), float(high)

    @cached_property
    def ranges(self) -> Array:
        """`range_of` the parameters to fit, as three rows."""
        return np.array(list(map(self.range_of, self.parameters))).reshape(-1, 3).T

    def prediction(self, prompt: Prompt) -> Prediction:
        if prompt not in self._predictions:
            names, plan = [*self.parameters, *self.given], self._plan(prompt)
            own = np.array([self.range_of(name)[1] for name in names])
            # This comes first, so that a fault is told in its own words.
            expected = self.predict(prompt, own[:, None])[0]
            found = Prediction(plan, names, self.ranges[::2], own, trace(plan, names))
            predictor = Predictor.of([found], np.zeros(1, np.intp), own[None, len(self.parameters) :])
            traced = predictor.at(own[None, None, : len(self.parameters)])[0]
            # The engine has the last word: a trace that misses some rule of it is not used.
            if np.isnan(expected[0]):
                raise Unsolved(
                    f"The solver finds no answer for {prompt.label} at the own values of {self.name}."
                )
            agrees = abs(traced[0, 0] - expected[0]) <= AGREEMENT
            self._predictions[prompt] = found if agrees else replace(found, trace=None)
        return self._predictions[prompt]

    def predict(self, prompt: Prompt, values: Array, careful: bool = True) -> tuple[Array, Sequence[str]]:
        """The engine's own checked answers, and its notes. `values` has a row for each parameter, the given last.

        An answer is NaN if the solver fails at it, or, unless `careful`, needs its slow path. Other faults raise.
        """
        plan, names = self._plan(prompt), [*self.parameters, *self.given]
        outcome = plan.evaluate(dict(zip(names, values, strict=True)), careful=careful)
        passed_over = outcome.status == Status.UNSOLVED
        for failed in np.flatnonzero(outcome.status * ~passed_over)[:1]:
            chosen = dict(zip(names, values[:, failed].tolist(), strict=True))
            where = ", ".join(f"{name} = {value:.4g}" for name, value in chosen.items())
            start = f"The theory {self.name} has no answer for {prompt.label}{f' at {where}' * bool(where)}."
            try:
                update = Update(plan.problem, plan.settings, plan.problem.values(chosen))
                update.value(plan.expressions[0], self._span(prompt.label))
            except Error as error:
                error.message = f"{start} {error.message}"
                raise
            raise InputError(start)
        return np.where(passed_over, np.nan, outcome.values[0]), outcome.notes

    def _span(self, label: str) -> Span:
        return Span(self.name, 1, 1, len(label) + 1, label)

    def _own(self, label: str) -> Expression | None:
        found = match(label, list(self.asked))
        return None if found is None else self.asked[found]

    def _expression(self, prompt: Prompt) -> Expression:
        label = prompt.label
        if own := (self._own(label + BEFORE) if prompt.before else None) or self._own(label):
            return own
        if is_question(label):
            return self.problem.question(label).expression
        if label in INFERENCES and self.has_conditional:
            return Inference(label, self._span(label))
        hint = f"Say `ask EXPRESSION as {label}`{', or add `learn if A then C`' * (label in INFERENCES)}."
        hint += f" {suggest(label, self.asked, 'labels that it asks')}" if self.asked else ""
        raise InputError(f"The theory {self.name} does not answer {label}.", hint=hint)

    def _plan(self, prompt: Prompt) -> Plan:
        if prompt not in self._plans:
            problem = self._swapped() if prompt.reversed else self.problem
            if prompt.before and self.has_conditional:
                problem = _unheard(problem)
            elif prompt.before and not self._own(prompt.label + BEFORE):
                problem = replace(problem, learned=(), observed=(), _stages={})
            self._plans[prompt] = Plan(problem, [self._expression(prompt)], _in_effect(problem))
        return self._plans[prompt]

    def _swapped(self) -> Problem:
        """The problem in which the prior says of the antecedent what it said of the consequent."""
        major, prior = _major(self.problem), self.problem.prior
        sides = (major.antecedent, major.event) if major else ()
        names = [side.text for side in sides if isinstance(side, s.Name)] if major else ["A", "C"]
        pair = [prior.variables[name] for name in names if name in prior.variables]
        if len(pair) < 2 or pair[0].states != pair[1].states or not isinstance(prior, WrittenPrior):
            hint = "That needs a prior written in the model, and `if A then C` on two true/false variables."
            raise InputError(f"The theory {self.name} cannot answer for reversed conditionals.", hint=hint)
        other = {pair[0].name: pair[1], pair[1].name: pair[0]}
        blocks = list(map(copy, prior.blocks))
        for block in blocks:
            block.heads, block.parents = (
                tuple(other.get(variable.name, variable) for variable in part)
                for part in (block.heads, block.parents)
            )
        return replace(self.problem, prior=WrittenPrior(prior.variables, blocks), _stages={})


def _in_effect(problem: Problem) -> Settings:
    """The settings, without `keep structure` where the graph is complete, since all beliefs then keep it."""
    prior, settings = problem.prior, problem.settings
    if not (settings.keep_structure and settings.free_tables is None and isinstance(prior, WrittenPrior)):
        return settings
    families = [
        (head, other)
        for each in prior.blocks
        for head in each.heads
        for other in (*each.heads, *each.parents)
    ]
    arcs, count = {frozenset((a.name, b.name)) for a, b in families if a != b}, len(prior.variables)
    return replace(settings, keep_structure=len(arcs) < count * (count - 1) // 2)


def _major(problem: Problem) -> s.Assertion | None:
    nodes = [node for stage in problem.learned for node in stage]
    return next((n for n in reversed(nodes) if isinstance(n, s.Assertion) and n.antecedent), None)


def _unheard(problem: Problem) -> Problem:
    """The problem without its major premise. That stays at strength 0, since it names the inferences."""
    major, minor = _major(problem), problem.minor_premise
    assert major
    rest = [tuple(node for node in stage if node is not major) for stage in problem.learned]
    idle = replace(major, degree=s.Degree(major.span, "strength", s.Number(major.span, Decimal(0))))
    return replace(
        problem,
        learned=(*filter(None, rest), (idle,)),
        minor_premise=minor and replace(minor, new_stage=True),
        _stages={},
    )
