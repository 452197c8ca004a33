"""From a claim to its verdict: a short search, then a proof, and failing that the rest of the search.

A failure that is clear refutes a claim at once. One that hangs on a tie waits for the prover, since no number of
digits tells a tie from a smaller difference.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import compress
from typing import Literal, NoReturn

import numpy as np

from ifthen.arithmetic import FLOAT, Array, quietly
from ifthen.compiler.expressions import Constant, Relation, Trend
from ifthen.compiler.parameters import exact
from ifthen.compiler.problem import Problem, Proposition
from ifthen.engine.update import Update
from ifthen.errors import Error, InputError, LimitError, OutOfTime, Unsolved
from ifthen.language import syntax as s
from ifthen.status import Status
from ifthen.studies.claims.confirmation import Judgement, judge, judge_exact, measured
from ifthen.studies.claims.ranged_claim import RangedClaim
from ifthen.studies.claims.search import Candidate, SearchRecord, SearchTask, search, shortened
from ifthen.studies.claims.verdict import Proof, Verdict, Witness
from ifthen.studies.closed_forms import worker
from ifthen.studies.closed_forms.comparisons import antecedents, comparisons, syntax_of
from ifthen.studies.closed_forms.exactness import fixing
from ifthen.studies.tasks import Workers

_FIRST_TASK, _TASK = 20_000, 125_000  # points
_SECONDS_A_POINT = 5e-6  # where points are dear, those asked for are turned into time at this rate
_LEAST_SCALE = 2e-4  # but so many are tried if eight times as long will do
_FULL_CHUNK = 512  # a plan with smaller chunks has so many cells that it gets fewer points
_FULL_DIMENSION = 20  # and so does a model with more free parameters
_TRUSTED_SCALE = 0.02  # and one with partly trusted statements, which take many rounds of solving
_ANTECEDENT_POINTS = 2000  # mostly enough to see one hold; the prover does the rest
_JUDGED = 6  # candidates of each kind, from each task
_MOST_BLURRED = 0.02  # of the evenly drawn points, for a share to be given
_EXACTLY = "in exact arithmetic"


@dataclass(frozen=True)
class Allowance:
    points: int
    proof_seconds: float
    seed: int
    workers: Workers


def decide(problem: Problem, stated: Proposition, effort: Allowance) -> Verdict:
    """The verdict on a claim, with whether it is vacuous. Raises an error if the claim has a value nowhere."""
    if isinstance(trend := stated.formula, Trend) and not problem.parameters[trend.parameter].range:
        hint = "Give it a range, as in `let s = 1 in [0, 2]`, and do not set it."
        raise InputError(f"{trend.parameter} is fixed, so nothing changes with it.", stated.span, hint)
    claim = RangedClaim.of(problem, stated)
    with quietly():
        verdict = _verdict(claim, effort)
        if verdict.status == "refuted":
            return verdict
        brief = replace(
            effort, points=min(effort.points, _ANTECEDENT_POINTS if claim.batched else _FIRST_TASK)
        )
        denials = {_verdict(claim.denying(each), brief).status for each in antecedents(stated.formula)}
    return replace(
        verdict, vacuous=True if "proved" in denials else None if "unrefuted" in denials else False
    )


def _verdict(claim: RangedClaim, effort: Allowance) -> Verdict:
    first, *rest = _tasks(claim, effort)
    evidence = _Evidence(first.claim)
    if verdict := evidence.hear(search(first)):
        return verdict
    proof = _proof(claim, effort.proof_seconds)
    if proof.proved and evidence.total.narrowest:  # a proof counts only if the claim speaks of some point
        return evidence.verdict("proved", proof.reason)
    if not proof.proved and (verdict := evidence.on_a_tie() or evidence.from_prover(proof, effort)):
        return verdict
    for record in effort.workers.map(search, rest):
        if verdict := evidence.hear(record) or (None if proof.proved else evidence.on_a_tie()):
            return verdict
    if not evidence.total.narrowest:
        evidence.refuse()
    return evidence.verdict("proved", proof.reason) if proof.proved else evidence.unrefuted(proof.reason)


def _proof(claim: RangedClaim, seconds: float) -> Proof:
    if not seconds:
        return Proof(False, "No proof was tried.")
    try:
        worker.require_extra()
    except InputError as error:
        return Proof(False, f"No proof was tried. {error.message} {error.hint}.")
    try:
        proof: Proof = worker.call("claims.proof:prove", seconds, claim, seconds)
    except OutOfTime:
        return Proof(False, f"The proof ran out of time, at {seconds:g} s.")
    except LimitError:
        return Proof(False, "The proof outgrew a limit of size or memory.")
    return proof


def _tasks(claim: RangedClaim, effort: Allowance) -> list[SearchTask]:
    if not claim.space.dimension:
        return [SearchTask(replace(claim, careful=True), 1, (effort.seed, 0))]
    plan, probe = claim.comparer.plan, claim.space.even(np.random.default_rng(effort.seed), 64)
    scale = min(1.0, plan.chunk / _FULL_CHUNK, _FULL_DIMENSION / claim.space.dimension)
    scale *= _TRUSTED_SCALE if any(stage.trusted for stage in plan.stages) else 1
    if not claim.batched or _mostly_unsolved(claim, probe):
        claim = replace(claim, careful=True)
        scale = min(1.0, _SECONDS_A_POINT / _seconds_a_point(claim, probe))
        scale = max(scale, min(_LEAST_SCALE, 8 * scale))
    total = max(round(effort.points * scale), 1)
    first = min(total, max(round(_FIRST_TASK * scale), 100))
    tasks = -(-(total - first) // max(round(_TASK * scale), 100))
    counts = [first] + [(total - first) // max(tasks, 1)] * tasks
    return [SearchTask(claim, count, (effort.seed, number)) for number, count in enumerate(counts)]


def _mostly_unsolved(claim: RangedClaim, probe: Array) -> bool:
    status = claim.comparer.measure(claim.settings_at(probe)[0], careful=False).status
    return bool((status == Status.UNSOLVED).sum() > (status == Status.SOLVED).sum())


def _seconds_a_point(claim: RangedClaim, probe: Array) -> float:
    """Rounded up to a power of 4, so that runs on one machine mostly take the same points."""
    times = []
    for point in probe.T[:4]:
        start = time.process_time()
        for values in claim.settings_at(point[:, None]):
            claim.comparer.measure(values, careful=True)
        times.append(time.process_time() - start)
    return float(4 ** np.ceil(np.log2(max(sum(times[1:]) / 3, 1e-6)) / 2))  # the first pays for imports


class _Evidence:
    """The evidence on one claim so far."""

    def __init__(self, claim: RangedClaim) -> None:
        self.claim, self.total = claim, SearchRecord()
        self.tied: Judgement | None = None  # a failure that hangs on a tie
        self.doubtful: Judgement | None = None  # a failure in floats that is too close to call

    def hear(self, record: SearchRecord) -> Verdict | None:
        """Add what a task found. Returns a verdict if that clearly refutes the claim."""
        total = self.total
        total.tally += record.tally
        total.drawn += record.drawn
        total.held += record.held
        total.blurred += record.blurred
        total.notes |= record.notes
        total.faulty = record.faulty if total.faulty is None else total.faulty
        if record.margin < total.margin:
            total.margin, total.narrowest = record.margin, record.narrowest
        ranked = sorted(record.candidates, key=lambda candidate: candidate.rank)
        for kind, most in enumerate([_JUDGED, _JUDGED, 1]):
            for candidate in [each for each in ranked if each.rank[0] == kind][:most]:
                if verdict := self.refuted_by(candidate):
                    return verdict
        return None

    def refuted_by(self, candidate: Candidate) -> Verdict | None:
        found = judge(self.claim, candidate)
        if found and found.truth == 0 and candidate.rank[0] < 2:
            self.doubtful = self.doubtful or found
        if not found or found.truth >= 0 or (found.on_ties and self.tied):
            return None
        short = shortened(self.claim, candidate)
        neater = None if short.point is candidate.point else judge(self.claim, short)
        found = neater if neater and neater.truth < 0 and neater.on_ties <= found.on_ties else found
        if found.on_ties:
            self.tied = found
            return None
        return self.refuted(found)

    def on_a_tie(self) -> Verdict | None:
        return self.refuted(self.tied) if self.tied else None

    def from_prover(self, proof: Proof, effort: Allowance) -> Verdict | None:
        """Try the prover's example. Failing that, ask it whether the claim fails at a point that is in doubt."""
        claim = self.claim
        if proof.example is not None:
            point = np.array([exact(number) for number in proof.example], dtype=object).reshape(-1, 1)
            if verdict := self.refuted_by(self.at_ties(FLOAT.array(point))) or self.on_a_tie():
                return verdict
            found = judge_exact(claim, point) if claim.space.has_rational_ends else None
            if found and found.truth < 0:
                return self.refuted(found)
            if proof.exact and (found := measured(claim, point)) and found.truth <= 0:
                return self.refuted(replace(found, how=_EXACTLY))
        if self.doubtful and not claim.trend:
            problem = fixing(claim.problem, claim.named(self.doubtful.settings[0]))
            if _proof(
                replace(claim.denying(claim.comparer.formula), problem=problem), effort.proof_seconds
            ).proved:
                return self.refuted(replace(self.doubtful, how=_EXACTLY))
        return None

    def at_ties(self, point: Array) -> Candidate:
        """A point from z3, with the ties that it lies on and that float64 may miss."""
        claim, ties = self.claim, list[Relation]()
        for comparer in [claim.region] + ([] if claim.trend else [claim.comparer]):
            gaps = comparer.measure(claim.settings_at(point)[0], careful=True).relative_gaps[:, 0]
            ties += compress(comparer.relations, np.abs(gaps) <= comparer.noise)
        return Candidate(point, tuple(ties), (1,))

    def verdict(self, status: Literal["proved", "refuted", "unrefuted"], reason: str) -> Verdict:
        span = self.claim.stated.span
        return Verdict(span.text, span.line, status, reason, self.total.tally, notes=tuple(self.total.notes))

    def refuted(self, found: Judgement) -> Verdict:
        total = self.total
        share = total.held / total.drawn if total.drawn >= max(20, total.blurred / _MOST_BLURRED) else None
        verdict = self.verdict("refuted", f"The counterexample is confirmed {found.how}.")
        return replace(verdict, witnesses=tuple(_witnesses(self.claim, found)), share=share)

    def unrefuted(self, reason: str) -> Verdict:
        narrowest = self.total.narrowest
        assert narrowest
        if verdict := self.refuted_by(replace(narrowest, rank=(2,))) or self.on_a_tie():
            return verdict
        found = judge(self.claim, narrowest)
        if self.total.drawn and not self.total.held:
            reason = f"It failed at every evenly drawn point, but by too little to confirm. {reason}"
        return replace(self.verdict("unrefuted", reason), margin=found.margin if found else self.total.margin)

    def refuse(self) -> NoReturn:
        """Say why the claim had a value at no point."""
        claim, problem = self.claim, self.claim.problem
        if self.total.faulty is None:
            texts = "; ".join(assumption.span.text for assumption in problem.assumptions)
            what = f"two values of {claim.trend.parameter}" if claim.trend else "values of the parameters"
            span = problem.assumptions[0].span if problem.assumptions else claim.stated.span
            hint = "A claim about no cases would be empty. Check the assumptions against the ranges."
            raise InputError(f"No {what} were found that satisfy the assumptions: {texts}.", span, hint)
        start = f"The claim {claim.stated.span.text} has a value at no point that was tried."
        try:
            for values in claim.settings_at(self.total.faulty):
                update = Update(problem, problem.settings, claim.named(values))
                for side in claim.comparer.sides.expressions:
                    update.value(side, claim.stated.span)
        except Error as error:
            error.message = f"{start} {error.message}"
            raise
        raise Unsolved(start, claim.stated.span)


def _witnesses(claim: RangedClaim, judgement: Judgement) -> Iterator[Witness]:
    node, left, right = syntax_of(claim.stated), judgement.measures.left[:, 0], judgement.measures.right[:, 0]
    if isinstance(node, s.Trend):
        for values, value in zip(judgement.settings, [right[0], left[0]], strict=True):
            yield _witness(claim, values, {node.expression.span.text: float(value)})
        return
    sides = {}
    for each in comparisons(claim.problem.names, node):
        row = claim.comparer.relations.index(each.relation)
        both = [(each.left, each.relation.left, left[row]), (each.right, each.relation.right, right[row])]
        for written, side, value in both:
            if not isinstance(side, Constant) and written.span.text not in claim.problem.parameters:
                sides[written.span.text] = float(value) + 0.0
    yield _witness(claim, judgement.settings[0], sides)


def _witness(claim: RangedClaim, setting: dict[str, Array], values: dict[str, float]) -> Witness:
    parameters = claim.named(setting)
    weights = {name: exact(parameters.pop(name)).fraction for name in set(claim.prior.weights.values())}
    prior = claim.prior.at({name: weight or Fraction(0) for name, weight in weights.items()})
    return Witness(parameters, values, {world: exact(share) for world, share in prior.items()})
