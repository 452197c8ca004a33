"""Model: a prior, what is learned and what is asked."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

from ifthen import progress
from ifthen.compiler.parameters import Parameter
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import Choices, DivergenceLike, Options
from ifthen.engine.update import Update
from ifthen.errors import InputError
from ifthen.language.parser import parse_each, parse_lines, parse_question, parse_statement
from ifthen.language.tokens import quoted
from ifthen.result import Result
from ifthen.studies.ranges import Ends, coherent
from ifthen.views.look import Look, checked, taken_from

if TYPE_CHECKING:  # each study and view is imported when it is first used
    from concurrent.futures import Executor

    import xarray

    from ifthen.studies.arguments import Arguments, Strength
    from ifthen.studies.claims import Finding
    from ifthen.studies.closed_forms import ClosedForm
    from ifthen.studies.tasks import Workers
    from ifthen.views.notebook import Verdicts
    from ifthen.views.plots.style import Figure


class _Drawing(Options, Look, total=False):
    """The keywords of a figure that is solved for."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An immutable model. Make one with `load`, `parse`, `from_table` or `from_rows`."""

    problem: Problem
    name: str = "model"
    files: tuple[Path, ...] = ()  # its text and its targets, which nothing that is saved may replace
    _after_targets: bool = False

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
        """This model with one more stage, in which all the statements hold at once.

        Straight after `targets`, they join those instead, unless the first one starts with `then`.
        """
        lines = [parse_statement(text, number) for number, text in enumerate(statements, 1)]
        if lines and not self._after_targets:
            lines[0] = replace(lines[0], new_stage=True)
        return replace(self, problem=self.problem.extended(lines), _after_targets=False) if lines else self

    def targets(
        self,
        table: Any,
        *,
        by: str | Sequence[str] = (),
        sheet: str | None = None,
        confidence: float | str | None = None,
    ) -> "Model":
        """This model with the margins in a file, a frame or a dict of dicts, which join its last stage.

        With `by`, they hold within each group of those columns. `sheet` picks one of a workbook's.
        """
        from ifthen.formats.tables import read_sheets

        files = (Path(table).resolve(),) if isinstance(table, str | os.PathLike) else ()
        words = '"table"' + (f" with confidence {confidence}" if confidence is not None else "")
        if columns := [by] if isinstance(by, str) else list(by):
            words += f" by {', '.join(quoted(str(column)) for column in columns)}"
        pages = read_sheets(table, sheet)
        try:
            problem = self.problem.extended(parse_each("targets", words), lambda _: pages)
        except InputError as error:
            if error.span and error.span.file == "<targets>":  # a line that the user never wrote
                error.span = None
            raise
        return replace(self, problem=problem, files=self.files + files, _after_targets=True)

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
        with progress.task("Solving"):
            update.revisions()
        return Result(update, self.name, self.files)

    def range(
        self, question: str, parameters: Mapping[str, float] | None = None, **choices: Unpack[Choices]
    ) -> Ends:
        """The lowest and highest value of a probability or mean, whatever the divergence.

        It ranges over all beliefs that meet the last stage's statements and keep the zeros of those before it.
        """
        return coherent(self.configured(**choices).problem, question, self.problem.values(parameters))

    def cases(
        self,
        data: Any,
        ask: str | Sequence[str] | None = None,
        *,
        parameters: Mapping[str, float] | None = None,
        executor: "Executor | Workers | None" = None,
        **choices: Unpack[Choices],
    ) -> Any:
        """The frame `data`, or the table in that file, with a column for each question and a `status`.

        A column that is named as a variable is observed, unless it is blank, and one named as a parameter sets
        it. A case without an answer gets NaN. A pandas frame has the notes in `attrs["notes"]`.
        """
        from ifthen.formats.tables import as_table, frames
        from ifthen.studies.cases import score

        sheet = as_table(data, keep_blank_rows=True)
        scores = score(
            self.configured(**choices).problem, sheet, ask, parameters=parameters, executor=executor
        )
        frame = frames.with_columns(data, sheet, scores.columns)
        if isinstance(getattr(frame, "attrs", None), dict):
            frame.attrs["notes"] = list(scores.notes)
        return frame

    def sweep(
        self,
        grid: Mapping[str, Any],
        ask: str | Sequence[str] | None = None,
        *,
        parameters: Mapping[str, float] | None = None,
        divergence: DivergenceLike | Sequence[DivergenceLike] | None = None,
        reading: str | Sequence[str] | None = None,
        executor: "Executor | Workers | None" = None,
        **options: Unpack[Options],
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
        **options: Unpack[_Drawing],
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
        problem = self.configured(**cast(Options, options)).problem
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
        problem = self.configured(**choices).problem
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

        return derive(self.configured(**choices).problem, parameters, ask=ask, seconds=seconds)

    def find(
        self,
        conditions: Iterable[str] | str = (),
        parameters: Mapping[str, float] | None = None,
        *,
        points: int = 10**6,
        proof_seconds: float = 10,
        seed: int = 0,
        executor: "Executor | Workers | None" = None,
        **choices: Unpack[Choices],
    ) -> "Finding":
        """A prior (under `prior any`) or parameters that meet these conditions and the `find` and `assume` lines."""
        from ifthen.studies.claims import find

        effort: dict[str, Any] = {"points": points, "proof_seconds": proof_seconds, "seed": seed}
        return find(self.configured(**choices).problem, conditions, parameters, executor=executor, **effort)

    def _repr_html_(self) -> str:
        from ifthen.views.notebook import model_html

        return model_html(self.problem, self.name)
