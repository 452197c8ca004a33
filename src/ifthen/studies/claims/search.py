"""One seeded task of the search for a counterexample, in float64. What it suspects is confirmed elsewhere."""

from dataclasses import dataclass, field, replace
from itertools import combinations, islice

import numpy as np

from ifthen.arithmetic import Array, quietly
from ifthen.compiler.expressions import Relation
from ifthen.engine import notes
from ifthen.status import Status
from ifthen.studies.claims import moves
from ifthen.studies.claims.comparer import PLAIN_NOISE
from ifthen.studies.claims.ranged_claim import OUTSIDE, Assessment, RangedClaim
from ifthen.studies.claims.verdict import Tally

_CANDIDATES = 3  # of each kind, from each batch
_RANKED = 2000  # of those that they are chosen from
_THIN = 0.02  # a region that takes less of the box than this is reached by descent
_DESCENT_STEPS = 30
_STALLS = 4  # steps of the descent at which the solver gives up on some point, which it is slow to do
_PAIRS = 15  # of comparisons that are made to tie together


@dataclass(frozen=True)
class SearchTask:
    claim: RangedClaim
    count: int  # about how many points to try
    seed: tuple[int, int]


@dataclass(frozen=True)
class Candidate:
    """A point, as a column, at which the claim may fail. It is meant to lie exactly where the `ties` tie."""

    point: Array
    ties: tuple[Relation, ...]
    rank: tuple[float, ...] = ()  # the lowest is tried first


@dataclass
class SearchRecord:
    tally: Tally = field(default_factory=Tally)
    drawn: int = 0  # the evenly drawn points at which the claim had a value,
    held: int = 0  # those of them at which it held,
    blurred: int = 0  # and those at which it hung on a gap that was taken for a tie, but may be none
    candidates: list[Candidate] = field(default_factory=list)
    margin: float = np.inf
    narrowest: Candidate | None = None
    faulty: Array | None = None  # a point in the region at which it has none
    notes: dict[str, None] = field(default_factory=dict)


def search(task: SearchTask) -> SearchRecord:
    with quietly():
        return _Sampler(task).run()


class _Sampler:
    def __init__(self, task: SearchTask) -> None:
        self.claim, self.count, self.first = task.claim, task.count, task.seed[1] == 0
        self.space, self.random = task.claim.space, np.random.default_rng(task.seed)
        self.equalities = self.claim.comparer_of(*self.claim.equalities)
        self.found = SearchRecord()
        self.starts: list[Array] = []
        self.unsolved: list[Array] = []

    def run(self) -> SearchRecord:
        claim, space, random = self.claim, self.space, self.random
        if self.first:
            self.record(
                np.array([[claim.problem.parameters[name].value] for name in claim.rows]).reshape(-1, 1)
            )
        if not space.dimension:
            return self.found
        # Each point that is moved onto an equality costs many.
        count = max(self.count // (6 + space.dimension if claim.equalities else 1), 8)
        even = self.placed(space.even(random, count * 2 // 5))
        assessment = self.record(even)
        solved = assessment.status == Status.SOLVED
        self.found.drawn, self.found.held = int(solved.sum()), int((solved & ~assessment.fails).sum())
        gaps = np.abs(assessment.relative_margin)
        self.found.blurred = int(((gaps > PLAIN_NOISE) & (gaps <= claim.comparer.noise)).sum())
        self.record(self.placed(space.round(random, count // 5)))
        self.record(self.placed(self.paired(space.corners(random, count // 5))))
        self.record(self.placed(self.paired(space.even(random, count // 8))))
        if (assessment.status != OUTSIDE).mean() < _THIN:
            self.enter_thin_region()
        if not any(candidate.rank[0] == 0 for candidate in self.found.candidates):
            self.try_ties(count)
            self.descend(count)
            self.retry_unsolved()
        return self.found

    def placed(self, points: Array) -> Array:
        return moves.onto(self.claim, self.equalities, points, self.random)

    def paired(self, points: Array) -> Array:
        """For a trend, the points with their two values close together, which is how a short dip shows."""
        if trend := self.claim.trend:
            first, count = points[self.claim.names.index(trend.parameter)], points.shape[1]
            step = self.random.choice([-1, 1], count) * 10 ** self.random.uniform(-5, -1, count)
            points[-1] = first + step * self.space.width[-1]
        return self.space.clipped(points)

    def enter_thin_region(self) -> None:
        def shortfall(points: Array) -> tuple[Array, Array]:
            points = self.placed(points)
            return points, -self.claim.room(points)[0]

        dear = self.claim.region.updates or self.claim.equalities
        count = self.count // 2000 + 1 if dear else min(max(self.count // 40, 20), 1000)
        starts = self.space.even(self.random, count)
        steps = min(150, self.count // moves.BROOD) if self.claim.region.updates else 150
        *_, points = islice(moves.downhill(self.claim, shortfall, starts, self.random), steps + 1)
        self.record(points[:, : self.count // 4 + 1])

    def try_ties(self, count: int) -> None:
        """Put points where some comparisons tie, since a claim may fail there and nowhere else."""
        claim = self.claim
        relations = claim.region.relations + ([] if claim.trend else claim.comparer.relations)
        relations = [relation for relation in relations if relation not in claim.equalities]
        choices = [*combinations(relations, 1), *islice(combinations(relations, 2), _PAIRS)]
        if len(equations := tuple(each for each in relations if each.relation == "=")) > 2:
            choices.append(equations)  # as in an antecedent that lists several
        each = count // (10 * (2 * moves.NEWTON_STEPS + self.space.dimension) * max(len(choices), 1))
        for chosen in choices if each else ():
            ties = (*claim.equalities, *chosen)
            points = np.hstack([self.space.round(self.random, each), self.space.even(self.random, each // 3)])
            self.record(moves.onto(claim, claim.comparer_of(*ties), points, self.random), ties)

    def descend(self, count: int) -> None:
        def margin(points: Array) -> tuple[Array, Array]:
            points = self.placed(points)
            assessment = self.claim.assess(points)
            self.count_up(assessment.status)
            stalled.append((assessment.status == Status.UNSOLVED).any())
            return points, assessment.margin if self.claim.trend else assessment.relative_margin

        stalled: list[bool] = []
        broods = count // (8 * moves.BROOD)
        starts = self.random.permutation(np.hstack(self.starts), axis=1)[:, : broods // _DESCENT_STEPS + 1]
        if starts.size:
            for points in moves.downhill(self.claim, margin, starts, self.random):  # noqa: B007
                if len(stalled) > min(broods, _DESCENT_STEPS) or sum(stalled) > _STALLS:
                    break
            self.record(points)

    def retry_unsolved(self) -> None:
        """Give a few of the points that need the slow path their turn."""
        points = np.hstack(self.unsolved)
        if points.size and not self.claim.careful:
            points = self.random.permutation(points, axis=1)[:, : self.count // 10_000 + 2]
            self.found.tally += Tally(skipped=-points.shape[1])
            self.claim = replace(self.claim, careful=True)
            self.record(points)

    def count_up(self, status: Array) -> None:
        counts = np.bincount(status[status != OUTSIDE], minlength=len(Status)).tolist()
        undefined = counts[Status.UNDEFINED] + counts[Status.INVALID]
        self.found.tally += Tally(
            counts[Status.SOLVED], counts[Status.CONFLICT], undefined, counts[Status.UNSOLVED]
        )

    def record(self, points: Array, ties: tuple[Relation, ...] = ()) -> Assessment:
        assessment, found, ties = self.claim.assess(points), self.found, ties or self.claim.equalities
        self.count_up(assessment.status)
        notes.gather(found.notes, assessment.notes)
        self.unsolved.append(points[:, assessment.status == Status.UNSOLVED])
        if found.faulty is None and (assessment.status > Status.SOLVED).any():
            found.faulty = points[:, [(assessment.status > Status.SOLVED).argmax()]]
        solved, relative = np.flatnonzero(assessment.status == Status.SOLVED), assessment.relative_margin
        some = self.count // 5000 + 1
        lowest = solved[np.argpartition(relative[solved], some)[:some]] if len(solved) > some else solved
        self.starts.append(points[:, np.concatenate([lowest, solved[:some]])])
        if not len(solved):
            return assessment
        if assessment.margin.min() < found.margin:
            found.margin = float(assessment.margin.min())
            found.narrowest = Candidate(points[:, [assessment.margin.argmin()]], ties)
        clear = assessment.fails & (relative < -self.claim.comparer.noise)
        tied = np.flatnonzero(assessment.fails & ~clear)
        slight = np.flatnonzero((relative == relative.min()) & (relative < 0) & ~clear)
        kinds = [np.flatnonzero(clear), tied[self.space.tame(points[:, tied])], slight]
        for kind, members in enumerate(each[:_RANKED] for each in kinds):
            lengths = self.space.lengths(points[:, members]) if len(members) else members
            for place in np.lexsort([assessment.margin[members], lengths])[:_CANDIDATES]:
                rank = kind, lengths[place], assessment.margin[members[place]]
                found.candidates.append(Candidate(points[:, [members[place]]], ties, rank))
        return assessment


def shortened(claim: RangedClaim, candidate: Candidate) -> Candidate:
    """A candidate in numbers as short as rounding can make them, which fails as clearly."""
    space, point, random = claim.space, candidate.point, np.random.default_rng(0)
    ties = claim.comparer_of(*candidate.ties)
    for _ in range(space.dimension + 1):
        if not (length := space.lengths(point)[0]):
            break
        points = space.shorter(point)
        if claim.careful:  # each point is dear
            points = points[:, np.argsort(space.lengths(points), kind="stable")[:: points.shape[1] // 30 + 1]]
        points = moves.onto(claim, ties, points, random)
        assessment, lengths = claim.assess(points), space.lengths(points)
        clear = assessment.relative_margin < -claim.comparer.noise
        good = np.flatnonzero(assessment.fails & (lengths < length) & (clear | (candidate.rank[0] > 0)))
        if not len(good):
            break
        point = points[:, good[np.lexsort([assessment.margin[good], lengths[good]])[:1]]]
    return replace(candidate, point=point)
