"""The ways to make a Model: from text, a file, an array, a frame, or another library's network."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ifthen import examples, formats, limits, progress
from ifthen.compiler.problem import Problem, build
from ifthen.errors import InputError, suggest
from ifthen.formats import libraries, tables
from ifthen.formats.files import collector_paused, read_text
from ifthen.formats.tables.sheet import Page
from ifthen.language import syntax
from ifthen.language.parser import parse_lines
from ifthen.model import Model
from ifthen.priors.rows import Rows
from ifthen.priors.table import Table
from ifthen.worlds.beliefs import Beliefs
from ifthen.worlds.variables import Variable

_ONLY_TABLES = "Only a table of rows, such as a .csv or .xlsx file, has weights, blanks and sheets."


def parse(text: str, name: str = "<text>", *, locate: Callable[[str], Path] = Path) -> Model:
    """The model written in `text`. `locate` turns the name in a `prior` or `targets` line into a path."""
    if not isinstance(text, str):
        raise InputError(
            f"Expected a model's text, but got {type(text).__name__}.", hint="For a file, use load."
        )

    def read_prior(line: syntax.Prior) -> Beliefs:
        assert line.path
        try:
            blanks = ([name.text for name in names] for names in (line.drop_blank, line.keep_blank))
            weight, sheet = (name.text if name else None for name in (line.weight, line.sheet))
            return _read_prior(locate(line.path.text), weight, sheet, *blanks)
        except InputError as error:
            error.span = error.span or line.span
            raise

    def read_targets(line: syntax.Targets) -> list[Page]:
        assert line.path
        files.append(path := locate(line.path.text))
        return tables.read_sheets(path, line.sheet.text if line.sheet else None)

    files: list[Path] = []
    with collector_paused():
        problem = build(parse_lines(text, name), read_prior, read_targets)
    return Model(problem, name, tuple(path.resolve() for path in files))


def load(
    source: str | os.PathLike[str],
    *,
    weight: str | None = None,
    drop_blank: Sequence[str] = (),
    keep_blank: Sequence[str] = (),
    sheet: str | None = None,
) -> Model:
    """The model in a `.ifthen` file, a network file or a table of rows, or the bundled example of that name.

    The keywords are for a table, as in `from_rows`; `sheet` names one in a workbook.
    """
    path = Path(source)
    if (weight or sheet or drop_blank or keep_blank) and not tables.is_table_file(path):
        raise InputError(_ONLY_TABLES, hint="In a model, say so on its `prior` line.")
    if not os.path.isfile(path) and str(source) in examples.names():  # noqa: PTH113 (Path raises on odd names)
        return parse(examples.text(str(source)), str(source), locate=examples.FOLDER.joinpath)
    if not os.path.lexists(path):
        if "=" in str(source):
            raise InputError("There is no file of that name.", hint="For a model's text, use parse.")
        hint = "" if path.suffix else suggest(str(source), examples.names(), "examples")
        raise InputError(f"There is no file {'' if path.suffix else 'or example '}{source}.", hint=hint)
    if tables.is_table_file(path) or formats.is_network_file(path):
        return Model(Problem(_read_prior(path, weight, sheet, drop_blank, keep_blank)), path.name)
    model = parse(read_text(path, limits.MODEL_BYTES), str(path), locate=path.parent.joinpath)
    return replace(model, files=(path.resolve(), *model.files))


def _read_prior(
    path: Path, weight: str | None, sheet: str | None, drop_blank: Sequence[str], keep_blank: Sequence[str]
) -> Beliefs:
    with progress.task(f"Reading {path.name}"):
        if tables.is_table_file(path):
            return Rows.of(tables.read_table(path, sheet), weight, drop_blank, keep_blank)
        if weight or sheet or drop_blank or keep_blank:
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
