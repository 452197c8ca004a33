"""From a claim to its verdict: a short search, then a proof, and failing that the rest of the search."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from ifthen.arithmetic import Array, quietly
from ifthen.compiler.expressions import Constant
from ifthen.engine.update import Update
from ifthen.errors import Error, InputError, Unsolved
from ifthen.language import syntax as s
from ifthen.status import Status
from ifthen.studies.claims.confirmation import Judgement, judge
from ifthen.studies.claims.inquiry import Inquiry
from ifthen.studies.claims.search import Findings, Suspect, Task, search, shortened
from ifthen.studies.claims.verdict import Verdict, Witness
from ifthen.studies.closed_forms import worker
from ifthen.studies.closed_forms.comparisons import comparisons, syntax_of
from ifthen.studies.closed_forms.exactness import has_exact_numbers
from ifthen.studies.tasks import Workers

_FIRST_TASK, _TASK = 20_000, 125_000  # points
_SECONDS_A_POINT = 5e-6  # where points are dear, those asked for are turned into time at this rate
_LEAST_SCALE = 2e-4  # but so many are tried if eight times as long will do
_FULL_CHUNK = 512  # a plan with smaller chunks has so many cells that it gets fewer points
_FULL_DIMENSION = 20  # and so does a model with more free parameters
_JUDGED = 6  # suspects of each kind, from each task


@dataclass(frozen=True)
class Effort:
    points: int
    proof_seconds: float
    seed: int
    workers: Workers


def decide(inquiry: Inquiry, effort: Effort) -> Verdict:
    with quietly():
        first, *rest = _tasks(inquiry, effort)
        case = _Case(first.inquiry)
        if verdict := case.hear(search(first)):
            return verdict
        proved, reason, example = _proof(inquiry, effort.proof_seconds)
        span = inquiry.claim.span
        if proved and case.total.narrowest:  # a proof counts only if the claim speaks of some point
            return Verdict(span.text, span.line, "proved", reason, case.total.tally)
        if example is not None and (verdict := case.refuted_at(np.array(example).reshape(-1, 1))):
            return verdict
        for findings in effort.workers.map(search, rest):
            if verdict := case.hear(findings):
                return verdict
        verdict = case.unrefuted(reason)
        return replace(verdict, status="proved", margin=None) if proved and not verdict.witnesses else verdict


def _proof(inquiry: Inquiry, seconds: float) -> tuple[bool, str, list[float] | None]:
    if not seconds:
        return False, "No proof was tried.", None
    if not has_exact_numbers(inquiry.problem):
        return False, "There is no proof: the prior or a parameter is known only as a rounded number.", None
    try:
        worker.require_extra()
    except InputError as error:
        return False, f"No proof was tried. {error.message} {error.hint}.", None
    try:
        proved, reason, example = worker.within(
            seconds, "ifthen.studies.claims.proof", "prove", inquiry, seconds
        )
    except TimeoutError:
        return False, f"The proof ran out of time, at {seconds:g} s.", None
    return proved, reason, example


def _tasks(inquiry: Inquiry, effort: Effort) -> list[Task]:
    if not inquiry.space.dimension:
        return [Task(replace(inquiry, careful=True), 1, (effort.seed, 0))]
    plan, probe = inquiry.gauge.plan, inquiry.space.even(np.random.default_rng(effort.seed), 64)
    scale = min(1.0, plan.chunk / _FULL_CHUNK, _FULL_DIMENSION / inquiry.space.dimension)
    if not inquiry.batched or _mostly_unsolved(inquiry, probe):
        inquiry = replace(inquiry, careful=True)
        scale = min(1.0, _SECONDS_A_POINT / _seconds_a_point(inquiry, probe))
        scale = max(scale, min(_LEAST_SCALE, 8 * scale))
    total = max(round(effort.points * scale), 1)
    first = min(total, max(round(_FIRST_TASK * scale), 100))
    tasks = -(-(total - first) // max(round(_TASK * scale), 100))
    counts = [first] + [(total - first) // max(tasks, 1)] * tasks
    return [Task(inquiry, count, (effort.seed, number)) for number, count in enumerate(counts)]


def _mostly_unsolved(inquiry: Inquiry, probe: Array) -> bool:
    status = inquiry.gauge.measure(inquiry.settings_at(probe)[0], careful=False).status
    return bool((status == Status.UNSOLVED).sum() > (status == Status.SOLVED).sum())


def _seconds_a_point(inquiry: Inquiry, probe: Array) -> float:
    """Rounded up to a power of 4, so that runs on one machine mostly take the same points."""
    times = []
    for point in probe.T[:4]:
        start = time.process_time()
        for values in inquiry.settings_at(point[:, None]):
            inquiry.gauge.measure(values, careful=True)
        times.append(time.process_time() - start)
    return float(4 ** np.ceil(np.log2(max(sum(times[1:]) / 3, 1e-6)) / 2))  # the first pays for imports


class _Case:
    """The evidence on one claim so far."""

    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry, self.total = inquiry, Findings()

    def hear(self, findings: Findings) -> Verdict | None:
        """Add a task's findings. Returns a verdict if they refute the claim."""
        total = self.total
        total.tally += findings.tally
        total.drawn += findings.drawn
        total.held += findings.held
        total.clearest = total.clearest or findings.clearest
        total.faulty = findings.faulty if total.faulty is None else total.faulty
        if findings.margin < total.margin:
            total.margin, total.narrowest = findings.margin, findings.narrowest
        ranked = sorted(findings.suspects, key=lambda suspect: suspect.rank)
        for kind, most in enumerate([_JUDGED, _JUDGED, 1]):
            for suspect in [each for each in ranked if each.rank[0] == kind][:most]:
                if verdict := self.refuted_by(suspect):
                    return verdict
        return None

    def refuted_at(self, point: Array) -> Verdict | None:
        """Try a point from z3, which may lie on ties that float64 misses."""
        inquiry, ties = self.inquiry, []
        for gauge in [inquiry.region] + ([] if inquiry.trend else [inquiry.gauge]):
            gaps = gauge.measure(inquiry.settings_at(point)[0], careful=True).relative_gaps[:, 0]
            ties += [
                relation
                for relation, gap in zip(gauge.relations, gaps, strict=True)
                if abs(gap) <= gauge.noise
            ]
        return self.refuted_by(Suspect(point, tuple(ties), (1,)))

    def refuted_by(self, suspect: Suspect) -> Verdict | None:
        found = judge(self.inquiry, suspect)
        if not (found and found.truth < 0):
            return None
        short = shortened(self.inquiry, suspect)
        neater = None if short.point is suspect.point else judge(self.inquiry, short)
        found = neater if neater and neater.truth < 0 else found
        how = "with 80 digits" if found.in_decimals else "by a margin far above the solver's tolerance"
        reason = f"The counterexample is confirmed {how}."
        share = self.total.held / self.total.drawn if self.total.drawn >= 20 else None
        span, witnesses = self.inquiry.claim.span, tuple(_witnesses(self.inquiry, found))
        return Verdict(span.text, span.line, "refuted", reason, self.total.tally, witnesses, share)

    def unrefuted(self, reason: str) -> Verdict:
        total, span = self.total, self.inquiry.claim.span
        if not total.narrowest:
            self.refuse()
        if verdict := self.refuted_by(replace(total.narrowest, rank=(2,))):
            return verdict
        found = judge(self.inquiry, total.narrowest)
        margin = found.margin if found else total.margin
        return Verdict(span.text, span.line, "unrefuted", reason, total.tally, margin=margin)

    def refuse(self) -> NoReturn:
        """Say why the claim had a value at no point."""
        inquiry, problem = self.inquiry, self.inquiry.problem
        if self.total.faulty is None:
            texts = "; ".join(assumption.span.text for assumption in problem.assumptions)
            what = f"two values of {inquiry.trend.parameter}" if inquiry.trend else "values of the parameters"
            span = problem.assumptions[0].span if problem.assumptions else inquiry.claim.span
            hint = "A claim about no cases would be empty. Check the assumptions against the ranges."
            raise InputError(f"No {what} were found that satisfy the assumptions: {texts}.", span, hint)
        start = f"The claim {inquiry.claim.span.text} has a value at no point that was tried."
        try:
            for values in inquiry.settings_at(self.total.faulty):
                update = Update(problem, inquiry.settings, inquiry.named(values))
                for side in inquiry.gauge.sides.expressions:
                    update.value(side, inquiry.claim.span)
        except Error as error:
            error.message = f"{start} {error.message}"
            raise
        raise Unsolved(start, inquiry.claim.span)


def _witnesses(inquiry: Inquiry, judgement: Judgement) -> Iterator[Witness]:
    claim, left, right = (
        syntax_of(inquiry.claim),
        judgement.measures.left[:, 0],
        judgement.measures.right[:, 0],
    )
    if isinstance(claim, s.Trend):
        for values, value in zip(judgement.settings, [right[0], left[0]], strict=True):
            yield Witness(inquiry.named(values), {claim.expression.span.text: float(value)})
        return
    sides = {}
    for each in comparisons(inquiry.problem.names, claim):
        row = inquiry.gauge.relations.index(each.relation)
        both = [(each.left, each.relation.left, left[row]), (each.right, each.relation.right, right[row])]
        for node, side, value in both:
            if not isinstance(side, Constant) and node.span.text not in inquiry.problem.parameters:
                sides[node.span.text] = float(value) + 0.0
    yield Witness(inquiry.named(judgement.settings[0]), sides)
