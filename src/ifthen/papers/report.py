"""Writing the figures, the models and the report."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ifthen.errors import OutputError
from ifthen.formats.files import FilePath, replacing
from ifthen.papers import eva_hartmann_singmann, hartmann_hahn, models, open_questions
from ifthen.papers.blocks import para, remark_on, wide
from ifthen.papers.checking import Check, Verdicts, decide_all
from ifthen.papers.figures import PUBLISHED
from ifthen.studies.tasks import Workers
from ifthen.views.markup import Content, Markup, tag
from ifthen.views.plots.style import Figure
from ifthen.views.report import ReportTable

_TITLE = "Two papers on learning conditionals, reproduced"
_STATUSES = ("proved", "unrefuted", "refuted")


@dataclass(frozen=True)
class Written:
    report: Path
    figures: list[Path]
    kept: list[Path]  # model files that were there already, with changes


def write(folder: FilePath, workers: Workers, points: int, proof_seconds: float) -> Written:
    """Write everything into the folder. A model file that the reader has changed is left as it is."""
    root, kept = Path(folder), []
    try:
        (root / "models").mkdir(parents=True, exist_ok=True)
        for name, source in models.FILES.items():
            target = root / models.saved_as(name)
            if not target.exists():
                _put(target, source.read_bytes())
            elif target.read_bytes() != source.read_bytes():
                kept.append(target)
    except OSError as error:
        raise OutputError(f"Cannot write to {error.filename}: {str(error.strerror).lower()}.") from None
    figures = {name: draw() for name, draw in PUBLISHED.items()}
    paths = [root / f"{name}.{kind}" for name in figures for kind in ("png", "pdf")]
    for path in paths:
        figures[path.stem].save(path)
    _put(root / "report.html", page(decide_all(workers, points, proof_seconds), figures).encode())
    return Written(root / "report.html", paths, kept)


def _put(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def page(verdicts: Verdicts, figures: Mapping[str, Figure]) -> str:
    """The report: one file, without scripts, that loads nothing."""
    contents, body = [], []
    for number, part in enumerate([hartmann_hahn, eva_hartmann_singmann, open_questions], 1):
        sections = part.sections(verdicts, figures)
        anchors = {title: f"{number}-{re.sub('[^a-z0-9]+', '-', title.lower())}" for title in sections}
        links = (tag("li", tag("a", title, href=f"#{anchor}")) for title, anchor in anchors.items())
        contents.append(tag("li", part.TITLE, tag("ul", links)))
        body.append(tag("h2", part.TITLE))
        body += [tag("section", tag("h3", title), sections[title], id=anchors[title]) for title in sections]
    sheet = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
    head = [
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", _TITLE),
        tag("style", Markup(sheet)),
    ]
    main = tag("main", tag("h1", _TITLE), _introduction(verdicts), tag("nav", tag("ol", contents)), body)
    return f"<!doctype html>\n{tag('html', tag('head', head), tag('body', main), lang='en')}\n"


def _introduction(verdicts: Verdicts) -> Content:
    counts = Counter[tuple[bool, str]](
        (remark_on(name, verdict).startswith("as printed"), verdict.status)
        for name in models.CLAIMS
        for verdict in verdicts[Check(name)]
    )
    rows = [
        [kind, *(str(counts[printed, status]) for status in _STATUSES)]
        for printed, kind in [(True, "As printed"), (False, "Our corrections")]
    ]
    return [
        para(
            "This report works through Hartmann and Hahn (2020) and Eva, Hartmann and Singmann (2019). Each "
            "proposition stands beside the model that reproduces it. Every posterior, curve and verdict was "
            "computed from those models by ifthen’s general solver when the report was written."
        ),
        para(
            "The main results of both papers stand: the objection to raising the conditional probability, the "
            "remedy of raising the conjunction, and the four endorsements. Some boundary cases, steps of proofs "
            "and remarks in the prose need correcting. Each is set out in a shaded box, with what is printed, in "
            "our words, and what holds instead."
        ),
        wide(ReportTable(["Claims", *map(str.capitalize, _STATUSES)], rows).html()),
        para(
            "A proof needs the extra `symbolic`. It is refuted by a "
            "counterexample, even one that is only a tie at the edge of its range. Otherwise it is unrefuted: "
            "a search found none, which is not a proof."
        ),
        para(
            "`P` is the prior and `Q` the posterior. The strength `k` is the papers’ λ or α. The models are in "
            "the folder `models` beside this file, and the commands run from here. Change anything."
        ),
    ]
