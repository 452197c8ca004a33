"""A theory: a model that answers MP, DA, AC and MT, with the conditional as it is, reversed or not yet heard."""

import os
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.expressions import INFERENCES, Expression, Inference, Symbol, reach
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import VaryingPower
from ifthen.compiler.written import WrittenPrior
from ifthen.engine.plan import Plan
from ifthen.engine.update import Update
from ifthen.errors import Error, InputError, Span, suggest
from ifthen.fitting.prediction import Prediction
from ifthen.fitting.tracing import trace
from ifthen.language import syntax as s
from ifthen.model import Model, load, parse
from ifthen.solvers.divergences import NAMED

FOLDER = Path(__file__).parent / "theories"
PARAMETERS = 40  # of one theory
COMPARED = (
    "oaksford-2000",
    "oaksford-chater-2007",
    "eva-2019",
    "hartmann-hahn-2020",
    *(f"sequential:{divergence}" for divergence in ("kl", "inverse-kl", "hellinger", "fitted")),
    *(f"one-step:{divergence}" for divergence in ("kl", "inverse-kl", "hellinger")),
    "dual-source",
)

TheoryLike = str | os.PathLike[str] | Model


class Task(NamedTuple):
    """What one rating asks for."""

    inference: str
    reversed: bool = False
    before: bool = False


@dataclass(frozen=True, eq=False)
class Theory:
    """`family` is the same for theories that differ in their divergence alone."""

    name: str
    family: str
    problem: Problem
    _plans: dict[Task, Plan] = field(default_factory=dict, repr=False)
    _traced: dict[Task, Prediction] = field(default_factory=dict, repr=False)

    @cached_property
    def parameters(self) -> list[str]:
        """The parameters that have a range and bear on an answer."""
        problem = self.problem
        expressions = [self._expression(Task(name, before=b)) for name in INFERENCES for b in (False, True)]
        stages = problem.stages(problem.settings.reading)
        expressions += [e for stage in stages for each in stage.statements for e in each.expressions]
        if problem.minor_premise and problem.minor_premise.degree:
            expressions.append(problem.names.expression(problem.minor_premise.degree.amount))
        used = self._names(expressions) | self.of_prior | self.of_divergence
        free = [name for name, known in problem.parameters.items() if known.range and name in used]
        limits.require(len(free), PARAMETERS, f"parameters in the theory {self.name}")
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

    @cached_property
    def ranges(self) -> Array:
        """Three rows: each parameter's lower end, its value in the model, and its upper end."""
        known = [self.problem.parameters[name] for name in self.parameters]
        return np.array([(p.range.low, p.value, p.range.high) for p in known if p.range]).reshape(-1, 3).T

    def prediction(self, task: Task) -> Prediction:
        if task not in self._traced:
            self.predict(
                task, self.ranges[1, :, None]
            )  # so that a faulty theory is explained in its own words
            self._traced[task] = trace(self._plan(task), self.parameters)
        return self._traced[task]

    def predict(self, task: Task, values: Array) -> Array:
        """The engine's own checked answers. `values` has a row for each parameter."""
        plan = self._plan(task)
        outcome = plan.evaluate(dict(zip(self.parameters, values, strict=True)))
        for failed in np.flatnonzero(outcome.status)[:1]:
            given = dict(zip(self.parameters, values[:, failed].tolist(), strict=True))
            where = ", ".join(f"{name} = {value:.4g}" for name, value in given.items())
            start = (
                f"The theory {self.name} has no answer for {task.inference}{f' at {where}' * bool(where)}."
            )
            try:
                Update(plan.problem, plan.settings, plan.problem.values(given)).value(
                    plan.expressions[0], self._span(task)
                )
            except Error as error:
                error.message = f"{start} {error.message}"
                raise
            raise InputError(start)
        return np.asarray(outcome.values[0])

    def _span(self, task: Task) -> Span:
        return Span(self.name, 1, 1, len(task.inference) + 1, task.inference)

    def _expression(self, task: Task) -> Expression:
        asked = {question.label: question.expression for question in self.problem.questions}
        after = asked.get(task.inference, Inference(task.inference, self._span(task)))
        return asked.get(f"{task.inference}_before", after) if task.before else after

    def _plan(self, task: Task) -> Plan:
        if task not in self._plans:
            expression, problem = self._expression(task), self.problem
            if not _major(problem) and any(
                isinstance(a, Inference) for a in reach([expression], problem.derived)
            ):
                hint = f"Add `learn if A then C`, or say `ask EXPRESSION as {task.inference}`."
                raise InputError(f"The theory {self.name} does not answer {task.inference}.", hint=hint)
            problem = self._swapped() if task.reversed else problem
            problem = _unheard(problem) if task.before else problem
            plan = Plan(problem, [expression], problem.settings)
            if plan.cells is None:
                raise InputError(
                    f"The theory {self.name} cannot be fitted, as each of its updates needs a search of its own.",
                    hint="A theory may not keep structure, bound weights or learn what is not convex.",
                )
            self._plans[task] = plan
        return self._plans[task]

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


def _major(problem: Problem) -> s.Assertion | None:
    nodes = [node for stage in problem.learned for node in stage]
    return next((n for n in reversed(nodes) if isinstance(n, s.Assertion) and n.antecedent), None)


def _unheard(problem: Problem) -> Problem:
    """The problem without its major premise. That stays at strength 0, since it names the inferences."""
    major, minor = _major(problem), problem.minor_premise
    if not major:
        return problem
    rest = [tuple(node for node in stage if node is not major) for stage in problem.learned]
    idle = replace(major, degree=s.Degree(major.span, "strength", s.Number(major.span, Decimal(0))))
    return replace(
        problem,
        learned=(*filter(None, rest), (idle,)),
        minor_premise=minor and replace(minor, new_stage=True),
        _stages={},
    )


def bundled() -> dict[str, str]:
    """The text of each bundled theory."""
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.ifthen"))}


@cache
def _bundled(name: str, divergence: str) -> Theory:
    return _theory(parse(bundled()[name], name), name, divergence)


def _theory(model: Model, family: str, divergence: str) -> Theory:
    name = f"{family}:{divergence}" if divergence else family
    if divergence == "fitted":
        model, divergence = model.extend("let power = 0.5 in [-1, 2]"), "alpha(power)"
    return Theory(name, family, replace(model.problem, settings=model.problem.configured(divergence or None)))


def _named(source: TheoryLike, divergences: Sequence[str]) -> list[Theory]:
    if isinstance(source, Model):
        family = "own" if source.name == "<text>" else Path(source.name).stem
        return [_theory(source, family, divergence) for divergence in divergences or [""]]
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A theory is a name, a file or a Model, not {type(source).__name__}.")
    name = os.fspath(source)
    if not os.path.lexists(name) and ":" in name:
        name, _, divergence = name.rpartition(":")
        divergences = [divergence]
    if os.path.isfile(name):  # noqa: PTH113 (Path raises on odd names)
        return _named(load(name), divergences)
    if name not in bundled():
        hint = suggest(name, bundled(), "bundled theories")
        raise InputError(f"There is no theory or file {name}.", hint=hint)
    for divergence in divergences:
        if divergence not in (*NAMED, "fitted") and "(" not in divergence:
            hint = suggest(divergence, [*NAMED, "alpha(r)", "fitted"], "divergences")
            raise InputError(f"There is no divergence {divergence}.", hint=hint)
    return [_bundled(name, divergence) for divergence in divergences or [""]]


def chosen_theories(
    sources: TheoryLike | Iterable[TheoryLike] | None,
    divergences: str | Sequence[str],
    default: Sequence[str],
) -> list[Theory]:
    """Each source under each of the divergences, unless it is written NAME:DIVERGENCE."""
    divergences = [divergences] if isinstance(divergences, str) else divergences
    if not (isinstance(divergences, Sequence) and all(isinstance(each, str) for each in divergences)):
        raise InputError('A theory takes its divergence by name, as in "hellinger" or "alpha(0.3)".')
    several = isinstance(sources, Iterable) and not isinstance(sources, str)
    given: list[Any] = list(sources) if several else [] if sources is None else [sources]  # type: ignore[arg-type]
    theories = [theory for source in given for theory in _named(source, divergences)]
    for name in () if given else default:
        family, varies, _ = name.partition(":")
        theories += _named(family, divergences) if varies and divergences else _named(name, ())
    theories = list(dict.fromkeys(theories))
    names = [theory.name for theory in theories]
    for name in names:
        if names.count(name) > 1 or name == "means":
            hint = "Rename its file, or in Python give it a name with ifthen.parse(text, name)."
            raise InputError(f"The name {name} is taken by another theory.", hint=hint)
    return theories
