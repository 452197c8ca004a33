"""The files that the page offers, and the model's text with the controls' values written into it."""

import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ifthen import InputError, Result
from ifthen.errors import Span
from ifthen.explorer import tracing
from ifthen.explorer.scene import Scene, parsed
from ifthen.formats.tables.writing import write_rows
from ifthen.language import syntax
from ifthen.language.tokens import quoted
from ifthen.views import svg_network, updates
from ifthen.views.svg_curves import Curves
from ifthen.views.verdicts import spelled

_SETTING_LINES = {
    "reading": syntax.Reading,
    "divergence": syntax.Divergence,
    "keep_structure": syntax.KeepStructure,
}


def rewrite(scene: Scene) -> dict[str, str]:
    """Only what differs is replaced, so comments and layout stay."""
    lines, edits, added = parsed(scene.text), list[tuple[Span, str]](), []
    for line in lines:
        if isinstance(line, syntax.Let) and (parameter := scene.model.parameters.get(line.name.text)):
            value = scene.values[parameter.name]
            if value == parameter.value:
                continue
            # The range stays, even where it was implied by a value between 0 and 1.
            lost = parameter.range and not line.interval and not 0 < value < 1
            interval = line.interval.span.text if line.interval else str(parameter.range) if lost else ""
            text = f"let {line.name.span.text} = {spelled(value)}" + f" in {interval}" * bool(interval)
            edits.append((line.span, text))
    for name, value in scene.settings.items():
        text = "keep structure" * value if name == "keep_structure" else f"{name} {value}"
        if line_there := next((line for line in lines if isinstance(line, _SETTING_LINES[name])), None):
            edits.append((line_there.span, text))
        else:
            added.append(text + "\n")
    rows = re.split("[\n\u2028\u2029]", scene.text)
    for span, text in sorted(edits, key=lambda edit: -edit[0].column):
        before, after = rows[span.line - 1][: span.column - 1], rows[span.line - 1][span.end - 1 :]
        rows[span.line - 1] = before + text + (after if text else after.lstrip("; "))
    return {"text": "\n".join(rows).rstrip("\n") + "\n" + "".join(added)}


def download(scene: Scene) -> bytes:
    if scene.file in _MADE_HERE:
        return _MADE_HERE[scene.file](scene).encode()
    if not re.fullmatch(r"revised\.\w{1,8}", scene.file):
        raise InputError("There is no such download.")
    with TemporaryDirectory(dir=scene.documents.uploads) as folder:
        path = Path(folder, scene.file)
        scene.model.solve(scene.values, **scene.settings).save(path)
        return path.read_bytes()


def _results(scene: Scene) -> dict[str, Result | None]:
    results, errors = scene.solved()
    if not any(results.values()):
        raise next(iter(errors.values()))
    return results


def _network(scene: Scene) -> str:
    results = _results(scene)
    return svg_network.network(results, scene.unrevised(results))[0].svg()


def _numbers(scene: Scene) -> str:
    """The answers and every marginal, after the parameters and settings that gave them."""
    results = _results(scene)
    rows: list[list[Any]] = [
        [name, None, *((scene.written_settings | own)[name] for own in scene.variants.values())]
        for name in scene.written_settings
    ]
    rows += [[name, *[value] * (1 + len(results))] for name, value in scene.values.items()]
    answers, _ = updates.answer_rows(scene.model.problem.questions, results)
    rows += [[label, *values] for label, values in answers.items()]
    marginals = [result and result.marginals() for result in results.values()]
    for name, states in scene.unrevised(results).prior_marginals().items():
        for state, prior in states.items():
            if (label := f"Q({quoted(name)} = {quoted(state)})") not in answers:
                rows.append([label, prior, *(own and own[name][state] for own in marginals)])
    return _csv(["quantity", "prior", *results], rows)


def _curves(scene: Scene) -> Curves:
    while True:
        curves, complete = tracing.advance(scene)
        if complete:
            return curves


def _curve_numbers(scene: Scene) -> str:
    curves = _curves(scene)
    columns = {
        question + f" ({heading})" * (len(curves.posteriors) > 1): values[row].tolist()
        for heading, values in curves.posteriors.items()
        for row, question in enumerate(curves.questions)
    }
    points = zip(curves.points[:-1].tolist(), *columns.values(), strict=False)
    return _csv([curves.parameter, *columns], ([None if math.isnan(v) else v for v in row] for row in points))


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    file = io.StringIO()
    write_rows(file, header, rows)
    return file.getvalue()


_MADE_HERE: dict[str, Callable[[Scene], str]] = {
    "network.svg": _network,
    "curves.svg": lambda scene: _curves(scene).sheet().svg(),
    "numbers.csv": _numbers,
    "curves.csv": _curve_numbers,
}
