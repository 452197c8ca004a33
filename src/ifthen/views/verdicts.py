"""Verdicts on claims, as text and as JSON."""

import json
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from fractions import Fraction
from typing import Any

from ifthen.compiler.parameters import Exact, exact
from ifthen.studies.claims import Finding, Tally, Verdict, Witness
from ifthen.studies.claims.space import simplest
from ifthen.studies.closed_forms import Domain
from ifthen.views.markup import tag
from ifthen.views.report import Entry, ReportBlock, Styled, Verbatim, notes
from ifthen.views.wording import number

_LONGEST = 10**50  # a fraction with a longer denominator stands for an irrational number, and is rounded
_VACUITY = {
    True: "It is vacuous: the antecedent never holds.",
    None: "It may be vacuous: no setting was found at which the antecedent holds.",
}


def spelled(value: float) -> str:
    """A number that reads back as the same, such as 0.25, 1/3 or, if it was written so, sqrt(2)."""
    fraction = value.fraction if isinstance(value, Exact) else simplest(value)
    if fraction is None:
        return exact(value).text
    decimal = repr(float(value)).removesuffix(".0")
    return decimal if Fraction(decimal) == fraction or fraction.denominator > _LONGEST else str(fraction)


def setting(parameters: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {spelled(value)}" for name, value in parameters.items())


def commands(verdict: Verdict, run: Sequence[str]) -> list[str]:
    """A shell command for each witness. `run` holds the words of the command that solves the model."""
    found = []
    for witness in verdict.witnesses if run and not verdict.domain.prior else ():
        values = [
            word for n, value in witness.parameters.items() for word in ("--set", f"{n}={spelled(value)}")
        ]
        questions = [word for question in witness.values for word in ("--ask", question)]
        found.append(" ".join(map(_for_shell, [*run, *values, *questions])))
    return found


def _for_shell(word: str) -> str:
    """A prime reads better in double quotes, where nothing else would have a meaning there."""
    return f'"{word}"' if "'" in word and not set(word) & set('"$`!\\') else shlex.quote(word)


def explanation(verdict: Verdict) -> list[str]:
    """The sentences that go with a verdict. The first give its witnesses, one each, and the last its scope."""
    if verdict.status == "unjudged":
        return [verdict.reason]
    sentences = [_witnessed(witness, _digits(verdict.witnesses)) for witness in verdict.witnesses]
    if verdict.vacuous is not False:
        sentences.append(_VACUITY[verdict.vacuous])
    if verdict.status == "unrefuted":
        count = verdict.points.decided
        tried = f"{count:,} points" if count > 1 else "the one point tried"
        margin = "0, to within rounding" if not verdict.margin else number(verdict.margin, 2)
        sentences.append(f"No counterexample at {tried}. The narrowest margin was {margin}.")
    sentences.append(verdict.reason)
    if verdict.share == 1:
        sentences.append(
            "It held at every evenly drawn point, so it fails only at ends, ties or in small parts."
        )
    elif verdict.share is not None:
        share = f"about {number(100 * verdict.share, 2)}%" if verdict.share < 0.99 else "99% or more"
        sentences.append(
            f"It holds on {share} of the space." if verdict.share else "It held at no evenly drawn point."
        )
    return sentences + _left_out(verdict.points, verdict.status == "proved") + [_scope(verdict.domain)]


def _scope(domain: Domain) -> str:
    return f"Scope: {domain}."


def _digits(witnesses: Sequence[Witness]) -> int:
    """Enough digits to tell the values apart, where they differ."""
    values = {value for witness in witnesses for value in witness.values.values()}
    return next(digits for digits in range(4, 18) if len({f"{v:.{digits}g}" for v in values}) == len(values))


def _witnessed(witness: Witness, digits: int) -> str:
    values = [f"{q} = {number(v, digits)}" for q, v in witness.values.items()]
    parts = [f"At {setting(witness.parameters)}" if witness.parameters else "", ", ".join(values)]
    return f"{': '.join(filter(None, parts)) or 'It is false as it stands'}."


def _left_out(points: Tally, proved: bool) -> list[str]:
    causes = {
        "the statements conflict": points.conflicts,
        "a quantity has no value or is out of range": points.undefined,
        "the solver's quick path gave no answer": 0 if proved else points.skipped,
    }
    counted = [f"{count:,} where {cause}" for cause, count in causes.items() if count]
    total = sum(asdict(points).values())
    return [f"Of {total:,} points tried, these do not count: {'; '.join(counted)}."] if counted else []


def _prior_lines(witness: Witness) -> Verbatim:
    """A witness's prior, as the lines of a model."""
    return Verbatim("\n".join(f"P({world}) = {spelled(share)}" for world, share in witness.prior.items()))


def _button(sentence: str, witness: Witness) -> str:
    values = json.dumps([[name, spelled(value)] for name, value in witness.parameters.items()])
    button = tag("button", sentence, data_values=values, title="Set the sliders to this")
    return Styled(sentence, button) if witness.parameters else sentence


def report(verdicts: Sequence[Verdict], run: Sequence[str] = (), buttons: bool = False) -> list[ReportBlock]:
    """With `run`, each counterexample gets a command. With `buttons`, a page shows it as one, for the explorer."""
    blocks: list[ReportBlock] = []
    for verdict in verdicts:
        sentences, witnesses = explanation(verdict), verdict.witnesses
        shown = [_button(s, each) if buttons else s for s, each in zip(sentences, witnesses, strict=False)]
        body: list[ReportBlock] = [
            *shown,
            *map(_prior_lines, witnesses[:1]),
            " ".join(sentences[len(witnesses) : -1]),
            sentences[-1],
        ]
        blocks.append(
            Entry(verdict.status, verdict.claim, [*body, Verbatim("\n".join(commands(verdict, run)))])
        )
    counts = Counter(each.status for each in verdicts)
    totals = ", ".join(f"{counts[status]} {status}" for status in sorted(counts))
    blocks.append(notes(note for verdict in verdicts for note in verdict.notes))
    return [*blocks, f"{len(verdicts)} claims: {totals}." if len(verdicts) > 1 else None]


def summary(verdict: Verdict, run: Sequence[str]) -> dict[str, Any]:
    more = {
        "scope": verdict.scope,
        "counterexample": verdict.counterexample,
        "commands": commands(verdict, run),
    }
    return asdict(verdict) | more


def finding_report(finding: Finding) -> list[ReportBlock]:
    body: list[ReportBlock] = []
    sentences = [finding.reason]
    if witness := finding.witness:
        body += [_witnessed(witness, _digits([witness])) if witness.parameters or witness.values else None]
        body += [_prior_lines(witness)]
    elif finding.status == "unknown":
        sentences.insert(0, f"The conditions held at none of {finding.points.decided:,} points.")
    return [
        Entry(
            finding.status,
            "; ".join(finding.conditions),
            [*body, " ".join(sentences), _scope(finding.domain)],
        ),
        notes(finding.notes),
    ]


def finding_summary(finding: Finding) -> dict[str, Any]:
    return asdict(finding) | {"scope": finding.scope}
