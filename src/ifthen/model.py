"""Model: a prior, what is learned and what is asked. Also the ways to make one."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import numpy as np

from ifthen import examples, formats, limits
from ifthen.compiler.problem import Parameter, Problem, build
from ifthen.compiler.settings import DivergenceLike, weight_bounds
from ifthen.engine.update import Update
from ifthen.errors import InputError, suggest
from ifthen.formats import libraries, tables
from ifthen.formats.files import read_text
from ifthen.language import syntax
from ifthen.language.parser import parse_lines, parse_question, parse_statement
from ifthen.priors.rows import Rows
from ifthen.priors.table import Table
from ifthen.result import Result
from ifthen.studies.arguments import argued, arguments
from ifthen.studies.claims import Verdict, check
from ifthen.studies.closed_forms import derive
from ifthen.studies.sweep import sweep
from ifthen.views.notebook import model_html, verdicts_html
from ifthen.views.plots import plot_graph, plot_sweep
from ifthen.worlds.beliefs import Beliefs
from ifthen.worlds.variables import Variable

_ONLY_TABLES = "Only a table of rows (.csv, .tsv, .xlsx or .parquet) has weights and blanks."


Arguments = ParamSpec("Arguments")


class Verdicts(list[Verdict]):
    """A verdict for each claim. In a notebook, the list shows as a table."""

    _repr_html_ = verdicts_html


def _with_display(function: Callable[Arguments, list[Verdict]]) -> Callable[Arguments, Verdicts]:
    @wraps(function)
    def displayed(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Verdicts:
        return Verdicts(function(*args, **kwargs))

    return displayed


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

    def ask(self, *questions: str) -> "Model":
        """This model with more questions."""
        return replace(self, problem=self.problem.extended([parse_question(text) for text in questions]))

    def extend(self, text: str) -> "Model":
        """This model with more lines at its end, such as `let`, `ask` or `claim`. The prior stays as it is."""
        return replace(self, problem=self.problem.extended(parse_lines(text, "<text>")))

    def solve(
        self,
        parameters: Mapping[str, float] | None = None,
        *,
        divergence: DivergenceLike | None = None,
        reading: str | None = None,
        keep_structure: bool | None = None,
        keep_weights: tuple[float, float] | None = None,
    ) -> Result:
        """The closest beliefs that satisfy what was learned. Arguments override the model's own settings.

        `divergence` is a name, such as "hellinger" or "alpha(0.3)", or a strictly convex function of the ratio
        Q/P. `keep_weights` bounds the factor on each row's weight, as in (0.5, 2). Raises Conflict if no
        beliefs satisfy the statements.
        """
        settings = self.problem.configured(divergence, reading, keep_structure)
        if keep_weights is not None:
            settings = replace(settings, weight_bounds=weight_bounds(keep_weights))
        return Result(Update(self.problem, settings, self.problem.values(parameters)), self.name, self.file)

    sweep = sweep
    arguments = arguments
    argued = argued
    check = _with_display(check)
    derive = derive
    plot_sweep = plot_sweep
    plot_graph = plot_graph
    _repr_html_ = model_html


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
    more_than_a_prior = model.problem.learned or model.problem.parameters or model.problem.questions
    return replace(model, file=path.resolve()) if more_than_a_prior else model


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
