"""Scene: the state of the page, as it comes with each request, and the model that it stands for."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import ifthen
from ifthen import Conflict, Error, InputError, LimitError, Model, Result, limits
from ifthen.compiler.problem import build
from ifthen.compiler.statements import READINGS
from ifthen.explorer.documents import TEXT_BYTES, Documents
from ifthen.language import syntax
from ifthen.language.parser import parse_lines
from ifthen.solvers.divergences import NAMED
from ifthen.studies.solved import Solved, unrevised
from ifthen.worlds.beliefs import Beliefs

CHOICES = {"reading": list(READINGS), "divergence": list(NAMED)}
_TEXT, _PRIOR_LINE = "<page>", "<prior line>"
_OPTIONS = ("compare", "against", "antecedent", "consequent", "effort", "file")


@dataclass(frozen=True)
class Scene:
    """A slider or switch that has been moved gives (its value, the text's value at that time).

    It counts only while the text still has that value, so whichever the user changed last prevails.
    """

    documents: Documents
    key: str
    text: str
    sliders: dict[str, tuple[float, float]]
    switches: dict[str, tuple[str | bool, str | bool]]
    compare: str = ""  # reading, divergence or nothing
    against: str = ""  # the parameter of the curves
    antecedent: str = ""  # of the four inferences
    consequent: str = ""
    effort: str = ""  # on the claims: quick, or else full
    file: str = ""  # the name of a download

    @classmethod
    def of(cls, documents: Documents, body: Any) -> "Scene":
        try:
            texts = {name: body.get(name, "") for name in ("key", "text", *_OPTIONS)}
            size = sum(len(text.encode()) for text in texts.values())
            sliders = {str(name): (float(new), float(old)) for name, (new, old) in body.get("sliders", [])}
            switches = {str(name): (new, old) for name, (new, old) in body.get("switches", [])}
        except (AttributeError, TypeError, ValueError, OverflowError):
            raise InputError("The request is not one that the page makes.") from None
        limits.require(size, TEXT_BYTES, "bytes of text for the explorer", "Give a large prior as a file.")
        return cls(documents, sliders=sliders, switches=switches, **texts)

    @cached_property
    def model(self) -> Model:
        def read_prior(line: syntax.Prior) -> Beliefs:
            assert line.path
            path = self.documents.locate(self.key, line.path.text, line.span)
            status = path.stat()
            try:
                return _prior(line.span.text, path, (status.st_mtime_ns, status.st_size))
            except Error as error:
                error.message = error.message.replace(str(path), line.path.text)
                if error.span and error.span.file != _PRIOR_LINE:
                    error.message += f" ({path.name}, line {error.span.line})"
                error.span = line.span
                raise

        lines = parsed(self.text)
        source = next((line for line in lines if isinstance(line, syntax.Prior) and line.path), None)
        return _model(self.text, read_prior(source) if source else None)

    @cached_property
    def values(self) -> dict[str, float]:
        """The value of every parameter."""
        found = {}
        for name, parameter in self.model.parameters.items():
            new, old = self.sliders.get(name, (math.nan, math.nan))
            inside = not parameter.range or parameter.range.low <= new <= parameter.range.high
            found[name] = new if old == parameter.value and inside else parameter.value
        return found

    @cached_property
    def written_settings(self) -> dict[str, Any]:
        own = self.model.problem.settings
        return {
            "reading": own.reading,
            "divergence": own.divergence.name,
            "keep_structure": own.keep_structure,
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

    def solved(self) -> tuple[dict[str, Result | None], dict[str, Error]]:
        """Each variant's result, and the errors of those that have none."""
        results, errors = dict[str, Result | None](), {}
        for heading, settings in self.variants.items():
            try:
                results[heading] = self.model.solve(self.values, **settings)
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
def _prior(line: str, path: Path, _version: tuple[int, int]) -> Beliefs:
    """The prior in a file, which is not read again at each key that is pressed."""
    prior = ifthen.parse(line, _PRIOR_LINE, locate=lambda _: path).problem.prior
    assert isinstance(prior, Beliefs)
    return prior


@lru_cache(maxsize=1)
def _model(text: str, prior: Any) -> Model:
    return Model(build(parsed(text), lambda _: prior))


def described(error: Error, whose: str = "") -> dict[str, Any]:
    """An error as the page shows it. A mark is the line, the first column and the column after the last."""
    spans = error.spans if isinstance(error, Conflict) else [error.span] if error.span else []
    return {
        "kind": "Conflict"
        if isinstance(error, Conflict)
        else "Limit"
        if isinstance(error, LimitError)
        else "Error",
        "whose": whose,
        "message": error.message,
        "hint": error.hint,
        "statements": error.statements if isinstance(error, Conflict) else [],
        "marks": [[span.line, span.column, span.end] for span in spans if span.file == _TEXT],
    }
