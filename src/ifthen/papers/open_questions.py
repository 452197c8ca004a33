"""The report on what the papers leave open: the other divergences, under both readings."""

from collections.abc import Sequence

import numpy as np

from ifthen.compiler.expressions import INFERENCES
from ifthen.papers.blocks import command, listing, para, picture
from ifthen.papers.checking import Check, Verdicts
from ifthen.papers.figures import READINGS, side_by_side
from ifthen.papers.models import model, saved_as
from ifthen.solvers.divergences import NAMED
from ifthen.studies.claims import Verdict
from ifthen.studies.sweep import prepare
from ifthen.views.markup import Content, Markup, tag
from ifthen.views.verdicts import explanation

TITLE = "What the papers leave open"


def sections(verdicts: Verdicts, _figures: object) -> dict[str, Content]:
    return {
        "One conditional": [
            para(
                "Both papers work with the KL divergence. Which results survive under the others, and under "
                "the other reading? Each mark below is a search of the whole range of priors. A ✗ is a "
                "confirmed counterexample. A ✓ means that none was found, which is not a proof."
            ),
            _survival(verdicts, "open-two-variables"),
            picture(
                side_by_side("open-two-variables", ["Q(A)", "Q(C)"]),
                "The prior of Figure 1 (2020)",
                "On the conditional reading the antecedent may fall, stay or rise, and the peak comes and "
                "goes, with the divergence. On the conjunction reading the divergence makes no difference.",
            ),
        ],
        "The ski trip": [
            _survival(verdicts, "open-ski-trip"),
            picture(
                side_by_side("open-ski-trip", ["Q(E)"]),
                "The top curve of Figure 3 (2020)",
                "Inverse KL and Neyman’s divergence are infinite once B is certain, so for them B is "
                "conditioned on first.",
            ),
        ],
        "The four inferences": [
            para(
                "With a certain conditional, and certainties conditioned on first, the divergence makes no "
                f"difference: over a grid of priors and strengths, their endorsements differ by "
                f"{_largest_disagreement():.0e} at most. On the conjunction reading a certain conditional makes "
                "A and C certain, so DA and MT cannot be learned at all. The open case is a conditional that is "
                "less than certain, of strength `s`. The minor premise is learned after it here, since on the "
                "conjunction reading the two would mostly conflict."
            ),
            _survival(verdicts, "open-four-inferences"),
        ],
    }


def _largest_disagreement() -> float:
    grid = dict.fromkeys("apqk", np.linspace(0.05, 0.95, 7))
    swept = prepare(model("2019-proposition-1").problem, grid, INFERENCES, divergence=list(NAMED)).run()
    return float(np.max([np.ptp(values, axis=-1) for values in swept.answers.values()]))


def _survival(verdicts: Verdicts, name: str) -> Content:
    """A row for each claim, and a column for each reading and divergence; then the grounds for each mark."""
    checks = [Check(name, reading, divergence) for reading in READINGS for divergence in NAMED]
    rows = list(zip(*(verdicts[check] for check in checks), strict=True))

    def edge(check: Check) -> str | None:
        return "edge" if check.divergence == checks[0].divergence else None

    head = [
        tag(
            "tr",
            tag("th", "Claim", rowspan=2, class_="text"),
            (tag("th", r, colspan=len(NAMED), class_="edge") for r in READINGS),
        ),
        tag("tr", (tag("th", tag("span", check.divergence), class_=edge(check)) for check in checks)),
    ]
    body = [
        tag(
            "tr",
            tag("td", tag("code", row[0].claim), class_="text"),
            (
                tag("td", _mark(verdict), class_=edge(check))
                for check, verdict in zip(checks, row, strict=True)
            ),
        )
        for row in rows
    ]
    return [
        listing(name),
        tag("div", tag("table", tag("thead", head), tag("tbody", body)), class_="wide survival"),
        _grounds(checks, rows),
        command("check", saved_as(name), "--reading", "conjunction", "--divergence", "hellinger"),
    ]


def _mark(verdict: Verdict) -> Markup:
    mark = {"refuted": "✗", "unjudged": "?"}.get(verdict.status, "✓")
    return tag("span", mark, class_=verdict.status, title=" ".join(explanation(verdict)))


def _grounds(checks: Sequence[Check], rows: Sequence[Sequence[Verdict]]) -> Markup:
    items = [
        [
            tag("dt", tag("code", row[0].claim)),
            (
                tag(
                    "dd",
                    tag("b", f"{check.reading}, {check.divergence}: {verdict.status}. "),
                    " ".join(explanation(verdict)),
                )
                for check, verdict in zip(checks, row, strict=True)
            ),
        ]
        for row in rows
    ]
    return tag(
        "details", tag("summary", "The counterexample or the search behind each mark"), tag("dl", items)
    )
