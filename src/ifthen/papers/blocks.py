"""The pieces of which the report is made. Every number in them is computed as they are built."""

import base64
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ifthen.papers import models
from ifthen.papers.checking import Check, Verdicts
from ifthen.studies.claims import Verdict
from ifthen.views.markup import Content, Markup, joined, tag
from ifthen.views.plots.style import Figure
from ifthen.views.report import ReportTable, Styled, worded
from ifthen.views.verdicts import explanation, spelled
from ifthen.views.wording import column_number, number

_PIXELS = 118  # to the inch of a figure, at which its letters are about as large as the page's small print


def para(text: str) -> Markup:
    return tag("p", worded(text))


def command(*arguments: str) -> Markup:
    """A command line that wraps only before an option."""
    first, *options = re.split(" (?=--)", shlex.join(["ifthen", *arguments]))
    return tag(
        "pre", tag("span", first), ([" ", tag("span", option)] for option in options), class_="command"
    )


def picture(figure: Figure, title: str, caption: str) -> Markup:
    source = "data:image/svg+xml;base64," + base64.b64encode(figure.rendered("svg", dpi=150)).decode()
    image = tag("img", src=source, alt=f"{title}. {caption}", width=round(_PIXELS * figure.get_figwidth()))
    return tag(
        "figure",
        Markup(image.removesuffix("</img>")),
        tag("figcaption", tag("b", f"{title}. "), worded(caption)),
    )


def listing(name: str) -> Markup:
    """A model file, with its comments set apart."""
    lines = [line.partition("#") for line in models.text(name).splitlines()]
    body = ([code, tag("i", mark, comment) if mark else None, "\n"] for code, mark, comment in lines)
    return tag("details", tag("summary", tag("code", models.saved_as(name))), tag("pre", body), open="")


def wide(content: Content) -> Markup:
    return tag("div", content, class_="wide")


def remark_on(name: str, verdict: Verdict) -> str:
    """The comment on a claim's line, which says whether it is as printed or a correction."""
    return models.text(name).splitlines()[verdict.line - 1].partition("#")[2].strip()


def verdict_table(name: str, verdicts: Sequence[Verdict]) -> Markup:
    rows = [
        [
            Styled(verdict.claim, [tag("code", verdict.claim), tag("small", remark_on(name, verdict))]),
            Styled(verdict.status, tag("span", verdict.status, class_=verdict.status)),
            Styled(grounds := " ".join(explanation(verdict)), tag("small", grounds)),
        ]
        for verdict in verdicts
    ]
    return tag(
        "div", ReportTable(["Claim", "Verdict", "Grounds"], rows, left=3).html(), class_="wide verdicts"
    )


def worked(name: str, questions: Sequence[str], *cases: Mapping[str, Any], **common: Any) -> Markup:
    """A table of answers with a row for each case, and the command for the first.

    A case, like `common`, gives parameters, and perhaps the reading and the divergence.
    """
    rows = []
    for case in cases:
        parameters, settings = _split({**common, **case})
        answers = models.model(name).solve(parameters, **settings).answers(*questions)
        given = [value if isinstance(value, str) else number(value, 6) for value in case.values()]
        rows.append(given + [column_number(answer.posterior) for answer in answers])
    parameters, settings = _split({**common, **cases[0]})
    arguments = [word for key, value in parameters.items() for word in ("--set", f"{key}={spelled(value)}")]
    for key, value in settings.items():
        arguments += [f"--{key}", value]
    arguments += [word for question in questions for word in ("--ask", question)]
    header = [*cases[0], *questions]
    return joined(
        [
            wide(ReportTable(header, rows, len(cases[0])).html()),
            command("run", models.saved_as(name), *arguments),
        ]
    )


def _split(case: Mapping[str, Any]) -> tuple[dict[str, float], dict[str, Any]]:
    settings = {key: case[key] for key in ("reading", "divergence") if key in case}
    return {key: value for key, value in case.items() if key not in settings}, settings


def erratum(title: str, printed: str, instead: str, *evidence: Content) -> Markup:
    """What the paper says, what holds instead, and the numbers that show it."""
    sides = [
        tag("p", tag("b", head), worded(text))
        for head, text in [("Printed. ", printed), ("Instead. ", instead)]
    ]
    return tag("aside", tag("h4", title), sides, evidence, class_="erratum")


def claims(verdicts: Verdicts, name: str) -> Markup:
    """A file of claims, and the verdicts on them."""
    return joined([listing(name), verdict_table(name, verdicts[Check(name)])])
