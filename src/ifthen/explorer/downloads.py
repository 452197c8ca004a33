"""The files that the page offers."""

import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from ifthen import InputError, Result
from ifthen.explorer import tracing
from ifthen.explorer.scene import Scene
from ifthen.formats.tables.writing import write_rows
from ifthen.language.tokens import quoted
from ifthen.views import svg_network, updates


class Download(NamedTuple):
    content: bytes
    notes: Sequence[str] = ()  # on what a reader of the file would not expect


def download(scene: Scene) -> Download:
    if scene.shown != scene.stamp:
        raise InputError("A file that the model reads has just changed.", hint="Download again.")
    if scene.file in _MADE_HERE:
        return Download(_MADE_HERE[scene.file](scene).encode())
    if not re.fullmatch(r"revised\.\w{1,8}", scene.file):
        raise InputError("There is no such download.")
    with TemporaryDirectory(dir=scene.reach.uploads.parent) as folder:
        path = Path(folder, scene.file)
        notes = scene.result().save(path, rename=True)
        return Download(path.read_bytes(), [note.replace(str(path), "the file") for note in notes])


def _results(scene: Scene) -> dict[str, Result | None]:
    results, errors = scene.solved()
    if not any(results.values()):
        raise next(iter(errors.values()))
    return results


def _network(scene: Scene) -> str:
    results = _results(scene)
    prior = scene.unrevised(results)
    return svg_network.drawn(
        results, prior, svg_network.choose(results, prior, scene.search, scene.page)
    ).svg()


def _numbers(scene: Scene) -> str:
    """The answers and every marginal, after the parameters and settings that gave them."""
    results = _results(scene)
    rows: list[list[Any]] = [
        [name, None, *((scene.written_settings | own)[name] for own in scene.variants.values())]
        for name in scene.written_settings
    ]
    rows += [[name, *[float(value)] * (1 + len(results))] for name, value in scene.values.items()]
    answers, _ = updates.answer_rows(scene.model.problem.questions, results)
    rows += [[label, *values] for label, values in answers.items()]
    if scene.model.problem.any_prior:
        return _csv(["quantity", "prior", *results], rows)
    marginals = [result and result.marginals() for result in results.values()]
    for name, states in scene.unrevised(results).prior_marginals().items():
        for state, prior in states.items():
            if (label := f"Q({quoted(name)} = {quoted(state)})") not in answers:
                rows.append([label, prior, *(own and own[name][state] for own in marginals)])
    return _csv(["quantity", "prior", *results], rows)


def _curve_numbers(scene: Scene) -> str:
    curves = tracing.finished(scene)
    columns = {
        question + f" ({heading})" * (len(curves.posteriors) > 1): values[row].tolist()
        for heading, values in curves.posteriors.items()
        for row, question in enumerate(curves.questions)
    }
    for heading, ends in curves.bands.items():
        for end, values in zip(("lowest", "highest"), ends, strict=True):
            columns |= {
                f"{end} {question}" + f" ({heading})" * (len(curves.bands) > 1): values[row].tolist()
                for row, question in enumerate(curves.questions)
                if np.isfinite(values[row]).any()
            }
    points = zip(curves.points[:-1].tolist(), *columns.values(), strict=False)
    return _csv([curves.parameter, *columns], ([None if math.isnan(v) else v for v in row] for row in points))


def _changes(scene: Scene) -> str:
    columns = scene.result().changed.columns()
    return _csv(list(columns), zip(*(column.tolist() for column in columns.values()), strict=True))


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    file = io.StringIO()
    write_rows(file, header, rows)
    return file.getvalue()


_MADE_HERE: dict[str, Callable[[Scene], str]] = {
    "network.svg": _network,
    "curves.svg": lambda scene: tracing.finished(scene).sheet().svg(),
    "numbers.csv": _numbers,
    "curves.csv": _curve_numbers,
    "changes.csv": _changes,
}
