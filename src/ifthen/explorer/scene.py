"""Scene: the state of the page, as it comes with each request, and the model that it stands for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import ifthen
from ifthen import Conflict, Error, InputError, LimitError, Model, Result
from ifthen.compiler.choices import READINGS
from ifthen.compiler.parameters import Parameter, parse_number
from ifthen.compiler.problem import build
from ifthen.explorer.reach import MissingFile, Reach, named_files, signature
from ifthen.formats import tables
from ifthen.language import syntax
from ifthen.language.parser import parse_lines
from ifthen.solvers.divergences import NAMED
from ifthen.studies.solved import Solved, unrevised
from ifthen.worlds.beliefs import Beliefs

CHOICES = {"reading": list(READINGS), "divergence": list(NAMED)}
_TEXT, _PRIOR_LINE = "<page>", "<prior line>"


class BadValue(InputError):
    """What was typed in the box of the slider `name` is no value for it."""

    name = ""


@dataclass(frozen=True)
class Scene:
    """A slider or switch that has been moved gives (its value, what the text said of it at that time).

    It counts only while the text still says so, so whichever the user changed last prevails. A slider's value
    is text, which is read as in a model.
    """

    reach: Reach
    text: str
    sliders: dict[str, tuple[str, str]] = field(default_factory=dict)
    switches: dict[str, tuple[str | bool, str | bool]] = field(default_factory=dict)
    compare: str = ""  # reading, divergence or nothing
    search: str = ""  # for the variables in the picture
    page: int = 0  # of those variables
    against: str = ""  # the parameter of the curves
    band: bool = True  # whether they have their coherent bands
    why: str = ""  # the question to explain
    antecedent: str = ""  # of the four inferences
    consequent: str = ""
    effort: str = ""  # on the claims and curves: quick at first, and then full
    quantity: str = ""  # that was clicked in the picture
    file: str = ""  # the name of a download
    shown: str = ""  # the `stamp` of the results on the page

    @cached_property
    def files(self) -> list[str]:
        return named_files(self.text)

    @cached_property
    def stamp(self) -> str:
        """A text that changes with any file that the model reads."""
        return self.reach.stamp(self.files)

    @cached_property
    def model(self) -> Model:
        """The same object for as long as the text and its files stay as they are."""
        lines = parsed(self.text)
        located = {
            line.path.text: self.reach.locate(line.path.text, line.span)
            for line in lines
            if isinstance(line, syntax.Prior | syntax.Targets) and line.path
        }
        return _model(self.text, tuple((name, path, signature(path)) for name, path in located.items()))

    @cached_property
    def values(self) -> dict[str, float]:
        """The value of every parameter."""
        return {name: self._value(parameter) for name, parameter in self.model.parameters.items()}

    def _value(self, parameter: Parameter) -> float:
        typed, written = self.sliders.get(parameter.name, ("", ""))
        if written != parameter.span.text:
            return parameter.value
        try:
            if not typed.strip():
                raise InputError("It needs a number, such as 0.7, 1/3 or 80%.")
            value = parse_number(typed)
            if parameter.range and not parameter.range.low <= value <= parameter.range.high:
                raise InputError(f"{typed} is outside its range, {parameter.range}.")
        except InputError as error:
            bad = BadValue(f"In the box for {parameter.name}: {error.message}", hint=error.hint)
            bad.name = parameter.name
            raise bad from None
        return value

    @cached_property
    def written_settings(self) -> dict[str, Any]:
        own = self.model.problem.settings
        return {
            "reading": own.reading,
            "divergence": own.divergence.name,
            "keep_structure": own.keep_structure,
            "compromise": own.compromise,
        }

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The switches that differ from the text, as arguments of `Model.solve`."""
        return {
            name: new
            for name, (new, old) in self.switches.items()
            if self.written_settings.get(name) == old != new and new in CHOICES.get(name, (True, False))
        }

    @cached_property
    def variants(self) -> dict[str, dict[str, Any]]:
        """The settings of each update that is shown, by its heading."""
        if self.compare not in CHOICES:
            return {"posterior": self.settings}
        return {name: self.settings | {self.compare: name} for name in CHOICES[self.compare]}

    def result(self) -> Result:
        """The update under the switches."""
        return self.model.solve(self.values, **self.settings)

    def solved(self) -> tuple[dict[str, Result | None], dict[str, Error]]:
        """Each variant's result, and the errors of those that have none."""
        results, errors, values = dict[str, Result | None](), {}, self.values
        for heading, settings in self.variants.items():
            try:
                results[heading] = self.model.solve(values, **settings)
            except Error as error:
                results[heading], errors[heading] = None, error
        return results, errors

    def unrevised(self, results: dict[str, Result | None]) -> Solved:
        """An update that holds the prior: one of these, or else that of learning nothing."""
        return next(filter(None, results.values()), None) or unrevised(self.model.problem, self.values)


@lru_cache(maxsize=1)
def parsed(text: str) -> list[syntax.Node]:
    return parse_lines(text, _TEXT)


@lru_cache(maxsize=1)
def _model(text: str, files: tuple[tuple[str, Path, str], ...]) -> Model:
    """`files` has each one's name in the text, its path and its signature."""
    located = {name: (path, version) for name, path, version in files}

    def read_prior(line: syntax.Prior) -> Beliefs:
        assert line.path
        with _marking(line, located[line.path.text][0]):
            return _prior(line.span.text, *located[line.path.text])

    def read_targets(line: syntax.Targets) -> list[Any]:
        assert line.path
        with _marking(line, path := located[line.path.text][0]):
            return tables.read_sheets(path, line.sheet.text if line.sheet else None)

    return Model(build(parsed(text), read_prior, read_targets))


@lru_cache(maxsize=1)
def _prior(line: str, path: Path, _signature: str) -> Beliefs:
    """The prior in a file, which is not read again at each key that is pressed."""
    prior = ifthen.parse(line, _PRIOR_LINE, locate=lambda _: path).problem.prior
    assert isinstance(prior, Beliefs)
    return prior


@contextmanager
def _marking(line: syntax.Prior | syntax.Targets, path: Path) -> Iterator[None]:
    """Makes a fault in a file point at the line that names the file."""
    assert line.path
    try:
        yield
    except Error as error:
        error.message = error.message.replace(str(path), line.path.text)
        error.message += _place(error)
        error.span = line.span
        raise


def _place(error: Error) -> str:
    """Where a fault lies, if that is in a file rather than in something typed, and its message does not say."""
    file = Path(error.file or "")
    said = file.name in error.message and "(row " in error.message
    return f" ({file.name}, line {error.line})" if file.suffix and not said else ""


def described(error: Error, whose: str = "") -> dict[str, Any]:
    """An error as the page shows it. A mark is the line, the first column and the column after the last."""
    spans = error.spans if isinstance(error, Conflict) else [error.span] if error.span else []
    found: dict[str, Any] = {
        "kind": "Limit" if isinstance(error, LimitError) else "Error",
        "whose": whose,
        "message": error.message + _place(error),
        "hint": error.hint,
        "marks": [[span.line, span.column, span.end] for span in spans if span.file == _TEXT],
    }
    if isinstance(error, Conflict):
        others = [described(other, whose) for other in error.others]
        found |= {"kind": "Conflict", "statements": error.statements}
        found |= {"others": others, "compromise": error.compromise}
    if isinstance(error, MissingFile | BadValue):
        found["missing" if isinstance(error, MissingFile) else "slider"] = error.name
    return found
