"""Model: a prior, what is learned and what is asked. Also the ways to make one."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ifthen import examples, formats, limits
from ifthen.compiler.parameters import Parameter
from ifthen.compiler.problem import Problem, build
from ifthen.compiler.settings import Choices, DivergenceLike
from ifthen.engine.update import Update
from ifthen.errors import InputError, suggest
from ifthen.formats import libraries, tables
from ifthen.formats.files import read_text
from ifthen.language import syntax
from ifthen.language.parser import parse_each, parse_lines, parse_question, parse_statement
from ifthen.priors.rows import Rows
from ifthen.priors.table import Table
from ifthen.result import Result
from ifthen.views.look import Look, checked, taken_from
from ifthen.worlds.beliefs import Beliefs
from ifthen.worlds.variables import Variable

if TYPE_CHECKING:  # each study and view is imported when it is first used
    from concurrent.futures import Executor

    import xarray

    from ifthen.studies.arguments import Arguments, Strength
    from ifthen.studies.closed_forms import ClosedForm
    from ifthen.studies.tasks import Workers
    from ifthen.views.notebook import Verdicts
    from ifthen.views.plots.style import Figure

_ONLY_TABLES = "Only a table of rows (.csv, .tsv, .xlsx or .parquet) has weights and blanks."


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An immutable model. Make one with `load`, `parse`, `from_table` or `from_rows`."""

    problem: Problem
    name: str = "model"
    file: Path | None = None  # its text, which a saved posterior must not replace

    def __repr__(self) -> str:
        statements = sum(map(len, self.problem.learned))
        return f"<ifthen.Model {self.name}: {len(self.problem.prior.variables)} variables, {statements} statements>"

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """Each variable's states."""
        return {name: variable.states for name, variable in self.problem.prior.variables.items()}

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The parameters, each with its `value` and `range`."""
        return dict(self.problem.parameters)

    def learn(self, *statements: str) -> "Model":
        """This model with one more stage, in which all the statements hold at once."""
        lines = [parse_statement(text, number) for number, text in enumerate(statements, 1)]
        staged = [replace(line, new_stage=True) for line in lines[:1]] + lines[1:]
        return replace(self, problem=self.problem.extended(staged))

    def observe(self, *findings: str) -> "Model":
        """This model with findings or likelihoods about one case. Bayes' rule applies them after all the stages."""
        return replace(self, problem=self.problem.extended(parse_each("observe", findings)))

    def ask(self, *questions: str) -> "Model":
        """This model with more questions."""
        return replace(self, problem=self.problem.extended([parse_question(text) for text in questions]))

    def extend(self, text: str) -> "Model":
        """This model with more lines at its end, such as `let`, `ask` or `claim`. The prior stays as it is."""
        return replace(self, problem=self.problem.extended(parse_lines(text, "<text>")))

    def configured(self, **choices: Unpack[Choices]) -> "Model":
        """This model with other settings. Every method that solves takes the same keywords."""
        settings = self.problem.configured(**choices)
        return (
            self
            if settings is self.problem.settings
            else replace(self, problem=replace(self.problem, settings=settings))
        )

    def solve(self, parameters: Mapping[str, float] | None = None, **choices: Unpack[Choices]) -> Result:
        """The closest beliefs that satisfy what was learned. Raises Conflict if no beliefs do."""
        update = Update(self.problem, self.problem.configured(**choices), self.problem.values(parameters))
        update.revisions()
        return Result(update, self.name, self.file)

    def sweep(
        self,
        grid: Mapping[str, Any],
        ask: str | Sequence[str] | None = None,
        *,
        parameters: Mapping[str, float] | None = None,
        divergence: DivergenceLike | Sequence[DivergenceLike] | None = None,
        reading: str | Sequence[str] | None = None,
        executor: "Executor | Workers | None" = None,
        **options: Any,
    ) -> "xarray.Dataset":
        """The questions' values at every combination of the values that `grid` lists for some parameters.

        The result has a variable for each question, named by its text, and a `status`: solved, conflict,
        undefined, invalid or unsolved. A question without a value at a point is NaN there. A list of
        divergences or of readings is one more axis. `parameters` sets those that do not vary. Long sweeps use
        every core, or the given concurrent.futures.Executor.
        """
        from ifthen.studies.sweep import prepare

        problem = self.configured(**options).problem
        sweep = prepare(problem, grid, ask, parameters=parameters, divergence=divergence, reading=reading)
        return sweep.run(executor).dataset()

    def plot_sweep(
        self,
        grid: Mapping[str, Any],
        ask: str | Sequence[str] | None = None,
        *,
        kind: str | None = None,
        parameters: Mapping[str, float] | None = None,
        divergence: DivergenceLike | Sequence[DivergenceLike] | None = None,
        reading: str | Sequence[str] | None = None,
        executor: "Executor | Workers | None" = None,
        **options: Any,
    ) -> "Figure":
        """A figure of the sweep with these arguments.

        `kind` is "curves" along one parameter, with the priors and peaks marked; "heat" for heat maps over
        two; or "signs" for where a probability rises or falls, or a difference is positive or negative. By
        default it is heat maps if two parameters have more than eight values each. Further axes become colours
        and panels. The keywords of `ifthen.Look` set its size and labels.
        """
        from ifthen.studies.sweep import prepare
        from ifthen.views import plots
        from ifthen.views.plots import style

        look = taken_from(options)
        problem = self.configured(**options).problem
        sweep = prepare(problem, grid, ask, parameters=parameters, divergence=divergence, reading=reading)
        plots.drawn_axes(sweep, kind)
        swept = sweep.run(executor)
        return style.drawn(lambda: plots.plot_swept(swept, kind), look)

    def plot_graph(self, **look: Unpack[Look]) -> "Figure":
        """The prior's network."""
        from ifthen.views.plots import graph, style

        return style.drawn(lambda: graph.figure(self.problem.prior), checked(look))

    def arguments(
        self,
        antecedent: str | None = None,
        consequent: str | None = None,
        *,
        major: "Strength" = None,
        minor: "Strength" = None,
        at_once: bool | None = None,
        parameters: Mapping[str, float] | None = None,
        **choices: Unpack[Choices],
    ) -> "Arguments":
        """The endorsements of MP, DA, AC and MT from a conditional. `argued` describes the premises.

        Raises Conflict if no beliefs satisfy the premises of one of them.
        """
        from ifthen.studies.arguments import endorse

        major, minor = (str(given) if isinstance(given, Real) else given for given in (major, minor))
        model = self.argued(antecedent, consequent, major=major, minor=minor, at_once=at_once)
        found = endorse(model.problem, model.problem.configured(**choices), parameters)
        for conflict in found.conflicts.values():
            raise conflict
        return found

    def argued(
        self,
        antecedent: str | None = None,
        consequent: str | None = None,
        *,
        major: "Strength" = None,
        minor: "Strength" = None,
        at_once: bool | None = None,
    ) -> "Model":
        """This model with the premises of the four inferences, asking MP, DA, AC, MT and MP - MT, for sweeps.

        The conditional is by default the last that the model learns. One that it does not learn is added as a
        further stage. `major` and `minor` are the premises' strengths, by default the model's own, or else 1.
        Each may be an expression, or read "probability 0.9". A number becomes a parameter, called major or minor.

        The minor premise is learned `at_once` with the last stage, or in turn. The default is what the model's
        `minor premise` line says. Without one it is at once if `minor` is given, as in the paper; else in turn.
        """
        from ifthen.studies.arguments import argued

        problem = argued(self.problem, antecedent, consequent, major=major, minor=minor, at_once=at_once)
        return replace(self, problem=problem)

    def check(
        self,
        parameters: Mapping[str, float] | None = None,
        *,
        claims: Iterable[str] | str = (),
        assume: Iterable[str] | str = (),
        points: int = 10**6,
        proof_seconds: float = 10,
        seed: int = 0,
        executor: "Executor | Workers | None" = None,
        **choices: Unpack[Choices],
    ) -> "Verdicts":
        """A verdict on each of the model's claims, over the parameters' ranges and under its assumptions.

        `parameters` fixes some of them, and `claims` and `assume` add to the model's own lines. Each claim is
        searched at about `points` points, unless it is settled sooner, and its proof may take `proof_seconds`;
        with 0, none is tried.
        """
        from ifthen.studies.claims import check
        from ifthen.views.notebook import Verdicts

        effort: dict[str, Any] = {"points": points, "proof_seconds": proof_seconds, "seed": seed}
        problem = self.configured(**choices)._for(check)
        return Verdicts(check(problem, parameters, claims=claims, assume=assume, executor=executor, **effort))

    def derive(
        self,
        parameters: Mapping[str, float] | None = None,
        *,
        ask: Iterable[str] | str | None = None,
        seconds: float = 30,
        **choices: Unpack[Choices],
    ) -> "list[ClosedForm]":
        """The closed form of each question in the parameters, checked against the solver.

        `ask` gives questions or comparisons, in place of the model's own questions and claims. `parameters`
        fixes some of the parameters. Each closed form may take so many `seconds`. Needs the extra `symbolic`.
        """
        from ifthen.studies.closed_forms import derive

        return derive(self.configured(**choices)._for(derive), parameters, ask=ask, seconds=seconds)

    def _for(self, study: Callable[..., Any]) -> Any:
        return self if "model" in inspect.signature(study).parameters else self.problem

    def _repr_html_(self) -> str:
        from ifthen.views.notebook import model_html

        return model_html(self.problem, self.name)


def parse(text: str, name: str = "<text>", *, locate: Callable[[str], Path] = Path) -> Model:
    """The model written in `text`. `locate` turns the name in a `prior "file"` line into a path."""
    if not isinstance(text, str):
        raise InputError(
            f"Expected a model's text, but got {type(text).__name__}.", hint="For a file, use load."
        )

    def read_prior(line: syntax.Prior) -> Beliefs:
        assert line.path
        try:
            blanks = ([name.text for name in names] for names in (line.drop_blank, line.keep_blank))
            return _read_prior(locate(line.path.text), line.weight.text if line.weight else None, *blanks)
        except InputError as error:
            error.span = error.span or line.span
            raise

    return Model(build(parse_lines(text, name), read_prior), name)


def load(
    source: str | os.PathLike[str],
    *,
    weight: str | None = None,
    drop_blank: Sequence[str] = (),
    keep_blank: Sequence[str] = (),
) -> Model:
    """The model in a `.ifthen` file, a network file or a table of rows, or the bundled example of that name.

    The keywords are for a table, as in `from_rows`.
    """
    path = Path(source)
    if (weight or drop_blank or keep_blank) and not tables.is_table_file(path):
        raise InputError(_ONLY_TABLES, hint="In a model, say so on its `prior` line.")
    if not os.path.isfile(path) and str(source) in examples.names():  # noqa: PTH113 (Path raises on odd names)
        return parse(examples.text(str(source)), str(source), locate=examples.FOLDER.joinpath)
    if not os.path.lexists(path):
        if "=" in str(source):
            raise InputError("There is no file of that name.", hint="For a model's text, use parse.")
        hint = "" if path.suffix else suggest(str(source), examples.names(), "examples")
        raise InputError(f"There is no file {'' if path.suffix else 'or example '}{source}.", hint=hint)
    if tables.is_table_file(path) or formats.is_network_file(path):
        return Model(Problem(_read_prior(path, weight, drop_blank, keep_blank)), path.name)
    model = parse(read_text(path, limits.MODEL_BYTES), str(path), locate=path.parent.joinpath)
    return replace(model, file=path.resolve())


def _read_prior(
    path: Path, weight: str | None, drop_blank: Sequence[str], keep_blank: Sequence[str]
) -> Beliefs:
    if tables.is_table_file(path):
        return Rows.of(tables.read_table(path), weight, drop_blank, keep_blank)
    if weight or drop_blank or keep_blank:
        raise InputError(_ONLY_TABLES)
    return formats.read_network(path)


def from_rows(
    frame: Any, weight: str | None = None, *, drop_blank: Sequence[str] = (), keep_blank: Sequence[str] = ()
) -> Model:
    """A model whose prior is the rows of a pandas or Polars frame, equally weighted or by the column `weight`.

    Rows that are blank in a `drop_blank` column are left out. In a `keep_blank` column, blank is a state. A
    blank in any other column that the model speaks of is an error.
    """
    return Model(Problem(Rows.of(tables.as_table(frame), weight, drop_blank, keep_blank)), "rows")


def from_table(array: Any, variables: Sequence[str] | Mapping[str, Sequence[str]]) -> Model:
    """A model whose prior is an array of probabilities or counts, with one axis for each variable.

    `variables` lists the names, or maps each to its states. Unless named, two states are false and true, in that
    order, and any other number of them are 0, 1, 2 and so on.
    """
    try:
        joint = np.asarray(array).astype(
            np.float64, casting="unsafe" if np.isrealobj(array) else "safe", copy=False
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"The table must be an array of numbers: {error}") from None
    names = [variables] if isinstance(variables, str) else [str(name) for name in variables]
    if joint.ndim != len(names) or len(set(names)) < len(names) or not names:
        raise InputError(
            f"The table has {joint.ndim} axes, and needs a different name for each, but got {names}."
        )
    limits.require(joint.size, limits.TABLE_ENTRIES, "entries in the table")
    with np.errstate(all="ignore"):
        total = joint.sum()
    if not (0 < total < np.inf and joint.min() >= 0):
        raise InputError(
            "The table's entries must be finite and not negative, and at least one must be positive."
        )
    described = {}
    for axis, (name, size) in enumerate(zip(names, joint.shape, strict=True)):
        given = list(variables.values())[axis] if isinstance(variables, Mapping) else None
        states = tuple(map(str, range(size) if given is None else given))
        if not len(set(states)) == len(states) == size:
            raise InputError(f"The axis of {name} needs {size} different states, but got {list(states)}.")
        described[name] = Variable(name) if given is None and size == 2 else Variable(name, states)
    return Model(Problem(Table(described, joint / total)), "table")


def from_pgmpy(network: Any) -> Model:
    """A model whose prior is a pgmpy DiscreteBayesianNetwork."""
    return Model(Problem(libraries.from_pgmpy(network)), "network")


def from_pyagrum(network: Any) -> Model:
    """A model whose prior is a pyAgrum BayesNet."""
    return Model(Problem(libraries.from_pyagrum(network)), "network")
