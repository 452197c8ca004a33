"""Sweeps: the questions' values at every point of a grid of parameters, readings and divergences."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Expression, Extreme, Inference, Symbol, Term, reach
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import DivergenceLike, Settings
from ifthen.engine.plan import Evaluation, Plan
from ifthen.errors import InputError
from ifthen.status import Status
from ifthen.studies.ranges import bands
from ifthen.studies.remarks import of_many
from ifthen.studies.tasks import Workers, as_workers

if TYPE_CHECKING:
    import xarray

NUMBERS = 2**28  # in a result, which then takes 2 GiB
SINGLE_UPDATES = 10**6  # points of a sweep whose updates cannot be batched
STATUSES = np.array([status.name.lower() for status in Status], dtype=object)

_CHUNKS_A_TASK = 8
_TASK_NUMBERS = 2**18  # so that the results which wait their turn stay small
_MOST_TASKS = 2**16


@dataclass(frozen=True, eq=False)
class Sweep:
    """What to sweep. `axes` holds numbers for a parameter, and names for the reading or the divergence."""

    problem: Problem
    questions: Mapping[str, Expression]
    axes: Mapping[str, Array]
    fixed: Mapping[str, float]
    settings: Settings
    choices: Mapping[str, Mapping[str, Any]]  # for each axis of settings, what its names stand for

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def parameters(self) -> list[str]:
        """The axes that are parameters."""
        return [name for name in self.axes if name not in self.choices]

    def only(self, labels: Iterable[str]) -> "Sweep":
        return replace(self, questions={label: self.questions[label] for label in labels})

    def before(self) -> "Sweep":
        """The sweep of the prior, for the questions about Q. Inferences and ranges have no value in it."""

        def has_prior(expression: Expression) -> bool:
            atoms = reach([expression], self.problem.derived)
            about_q = any(isinstance(atom, Term) and atom.side == "Q" for atom in atoms)
            if any(isinstance(atom, Term) and atom.variant for atom in atoms):
                return False
            return about_q and not any(isinstance(atom, Inference | Extreme) for atom in atoms)

        asked = self.only(label for label, expression in self.questions.items() if has_prior(expression))
        return replace(asked, problem=replace(self.problem, learned=(), observed=()), settings=Settings())

    def run(self, executor: Executor | Workers | None = None) -> "Swept":
        workers, blocks = as_workers(executor), list(self._blocks())
        values, status = np.empty((len(self.questions), *self.shape)), np.empty(self.shape, np.int8)
        conditioned, notes = np.empty(self.shape, bool), dict[str, None]()
        outcomes = workers.map(_evaluate, [task for _, task in blocks], "Sweeping")
        for (place, _), outcome in zip(blocks, outcomes, strict=True):
            shape = status[place].shape
            status[place] = outcome.status.reshape(shape)
            conditioned[place] = outcome.conditioned.reshape(shape)
            notes |= dict.fromkeys(outcome.notes)
            values[:, *place] = outcome.values.reshape(len(values), *shape) + 0.0  # no -0.0
        return Swept(
            self, dict(zip(self.questions, values, strict=True)), status, conditioned, tuple(of_many(notes))
        )

    def _blocks(self) -> Iterator[tuple[tuple[slice, ...], "_Task"]]:
        """The grid cut into boxes, each with one choice of settings."""
        points, expressions = math.prod(self.shape), list(self.questions.values())
        for chosen in product(*(enumerate(self.axes[name]) for name in self.choices)):
            picks = dict(zip(self.choices, chosen, strict=True))
            settings = {name: self.choices[name][label] for name, (_, label) in picks.items()}
            plan = Plan(self.problem, expressions, replace(self.settings, **settings))
            if not plan.batched:
                what = "points for updates that are made one at a time"
                limits.require(points, SINGLE_UPDATES, what, "Use fewer points, or sweep in parts.")
            room = min(_CHUNKS_A_TASK * plan.chunk, _TASK_NUMBERS // (len(expressions) or 1))
            room = max(room, points // _MOST_TASKS, 1)
            cuts = {name: [slice(index, index + 1)] for name, (index, _) in picks.items()}
            for name in reversed(self.parameters):
                length = len(self.axes[name])
                step = math.ceil(length / math.ceil(length / room))
                cuts[name] = [slice(start, start + step) for start in range(0, length, step)]
                room //= step
            for place in product(*(cuts[name] for name in self.axes)):
                parts = dict(zip(self.axes, place, strict=True))
                axes = {name: self.axes[name][parts[name]] for name in self.parameters}
                yield place, _Task(plan, self.fixed, axes)


@dataclass(frozen=True, eq=False)
class _Task:
    plan: Plan
    fixed: Mapping[str, float]
    axes: Mapping[str, Array]


def _evaluate(task: _Task) -> Evaluation:
    # A parameter that is constant over the box stays one number, and the engine does less work.
    varying = {name: axis for name, axis in task.axes.items() if len(axis) > 1}
    points = np.meshgrid(*varying.values(), indexing="ij", copy=False)
    return task.plan.evaluate({**task.fixed, **task.axes, **dict(zip(varying, points, strict=True))})


@dataclass(frozen=True, eq=False)
class Swept:
    """A sweep's results as plain arrays, since xarray takes longer to import than most sweeps take to run."""

    sweep: Sweep
    answers: Mapping[str, Array]
    status: Array  # of Status
    conditioned: Array  # where certainties were conditioned on first; a curve may jump at the edge of those
    notes: tuple[str, ...]

    def only(self, labels: Sequence[str]) -> "Swept":
        return replace(
            self, sweep=self.sweep.only(labels), answers={label: self.answers[label] for label in labels}
        )

    def sections(self, *kept: str, most: int = NUMBERS) -> Iterator[tuple[dict[str, Any], "Swept"]]:
        """Each choice of values on the other axes, with the results over the `kept` ones, in rising order.

        Of an axis with more than the `most` values, some are picked evenly, with both ends.
        """
        sweep = self.sweep
        others = [name for name in sweep.axes if name not in kept]
        turn = [list(sweep.axes).index(name) for name in (*others, *kept)]
        rising = {name: _thinned(np.unique(sweep.axes[name], return_index=True)[1], most) for name in kept}
        axes, order = {name: sweep.axes[name][own] for name, own in rising.items()}, np.ix_(*rising.values())
        for place in np.ndindex(*(len(sweep.axes[name]) for name in others)):
            at = {name: sweep.axes[name][index].item() for name, index in zip(others, place, strict=True)}
            fixed = {name: value for name, value in at.items() if name not in sweep.choices}
            settings = replace(
                sweep.settings, **{name: known[at[name]] for name, known in sweep.choices.items()}
            )
            part = Sweep(sweep.problem, sweep.questions, axes, {**sweep.fixed, **fixed}, settings, {})
            status, conditioned, *answers = (
                a.transpose(turn)[place][order]
                for a in (self.status, self.conditioned, *self.answers.values())
            )
            yield (
                at,
                Swept(part, dict(zip(self.answers, answers, strict=True)), status, conditioned, self.notes),
            )

    def dataset(self) -> "xarray.Dataset":
        import xarray

        sweep, names = self.sweep, tuple(self.sweep.axes)
        settings = {"divergence": sweep.settings.divergence.name, "reading": sweep.settings.reading}
        constant = {name: value for name, value in settings.items() if name not in sweep.choices}
        arrays = {**self.answers, "status": STATUSES[self.status.ravel()].reshape(sweep.shape)}
        # The fast path keeps xarray from searching every status for dates.
        variables = {
            label: xarray.Variable(names, np.asarray(own), fastpath=True) for label, own in arrays.items()
        }
        variables |= {name: xarray.Variable([name], own, fastpath=True) for name, own in sweep.axes.items()}
        fixed = {name: float(value) for name, value in sweep.fixed.items()}
        notes = {"notes": list(self.notes)} if self.notes else {}
        return xarray.Dataset(variables, attrs=fixed | constant | notes)


def _thinned(values: Array, most: int) -> Array:
    last, stride = len(values) - 1, math.ceil(len(values) / most)
    return values if stride == 1 else values[np.linspace(0, last, last // stride + 1).round().astype(int)]


def prepare(
    problem: Problem,
    grid: Mapping[str, Any],
    ask: str | Sequence[str] | None = None,
    *,
    parameters: Mapping[str, float] | None = None,
    divergence: DivergenceLike | Sequence[DivergenceLike] | None = None,
    reading: str | Sequence[str] | None = None,
    **options: Any,
) -> Sweep:
    """Check the arguments of `Model.sweep`, before any work starts."""
    if not isinstance(grid, Mapping):
        raise InputError(
            "Give the grid as a dict of parameters and their values, such as {'s': [0, 0.5, 1]}."
        )
    fixed, listed, single = problem.values(parameters), dict(grid), dict(options)
    for name, given in {"reading": reading, "divergence": divergence}.items():
        if given is not None and name in listed:
            raise InputError(f"The {name} is given twice: in the grid, and as an argument.")
        if _is_list(given):
            listed[name] = given
        else:
            single[name] = given
    settings = problem.configured(**single)
    listed = {name: values if _is_list(values) else [values] for name, values in listed.items()}
    questions = _questions(problem, ask, listed)
    require_room([len(values) for values in listed.values()], len(questions))
    axes, choices = {}, {}
    for name, values in listed.items():
        if not len(values):
            raise InputError(f"The range of {name} is empty.")
        if name in ("reading", "divergence") and not (name in grid and name in problem.parameters):
            choices[name] = _choices(problem, name, values)
            axes[name] = np.array(list(choices[name]))
            continue
        problem.require_parameter(name)
        if name in (parameters or {}):
            raise InputError(f"{name} is both swept and set to one value.")
        axes[name] = _numbers(name, values)
        del fixed[name]
    return Sweep(problem, questions, axes, fixed, settings, choices)


def require_room(lengths: Sequence[int], questions: int) -> None:
    limits.require(len(lengths), limits.AXES, "axes in the sweep")
    limits.require(
        math.prod(lengths) * (questions + 1),
        NUMBERS,
        "numbers in the sweep's result, which has one for each question and a status at every point",
        "Use fewer points or questions, or sweep in parts.",
    )


def _is_list(values: Any) -> bool:
    return isinstance(values, Sized) and not isinstance(values, str) and getattr(values, "ndim", 1) > 0


def _questions(problem: Problem, ask: Any, axes: Mapping[str, Any]) -> dict[str, Expression]:
    questions: dict[str, Expression] = {}
    for question in problem.asking(ask):
        label, expression = question.label, question.expression
        if label in axes and expression == Symbol(label):
            continue  # the axis answers it
        if label in (*axes, "status") or questions.setdefault(label, expression) != expression:
            hint = "Give the question another name, with `as`."
            raise InputError(f"Two columns of the result would be called {label}.", question.span, hint)
    for name, band in bands(questions).items():  # a band gets the update's curve inside it
        if not (band.curve or problem.any_prior or name in (*axes, "status")):
            questions.setdefault(name, band.term)
    if "status" in axes:
        raise InputError(
            "A parameter called status cannot be swept, since the result has a status of its own."
        )
    if not questions:
        raise InputError(
            "There is nothing to sweep, since nothing is asked.", hint="Ask a question, such as Q(A)."
        )
    return questions


def _choices(problem: Problem, setting: str, given: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for each in given:
        chosen = getattr(problem.configured(**{setting: each}), setting)
        name = getattr(chosen, "name", chosen)
        found[f"{name} ({len(found) + 1})" if name in found else name] = chosen
    return found


def _numbers(name: str, values: Any) -> Array:
    try:
        given = np.asarray(values)
        numbers = given.astype(np.float64) if given.dtype.kind in "biufO" else None
    except (TypeError, ValueError, OverflowError):
        numbers = None
    if numbers is None or numbers.ndim != 1 or not np.isfinite(numbers).all():
        raise InputError(f"The values of {name} must be a list or a 1-D array of finite numbers.")
    return numbers
