"""The global search: branch and bound over the zeros of the tables, with seeded descents on each face.

Statements may rule out a set of worlds that no tables can rule out alone. Then some further entry must be 0, and
each choice is a branch. A face's bound is its optimum without the graph and the nonlinear. Where tables attain the
bound of every face that could win, the answer is proved global.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import count

import numpy as np

from ifthen import progress
from ifthen.arithmetic import Array
from ifthen.solvers.structured.constraints import ONE_SIDED, MomentConstraints
from ifthen.solvers.structured.descent import Descent, Iterate
from ifthen.solvers.structured.space import Distance, Face, SearchSpace

WORK = 10**9  # the search's budget, in the units of `SearchSpace.work`; it is doubled while nothing is found
LISTED = 6  # faces that are searched although they cannot win, to show the competition
_OVERHEAD = 10**5  # the interpreter's share of one measurement
_FEWEST = 600  # measurements that any search may take


@dataclass(frozen=True, eq=False)
class LocalMinimum:
    """`attained` is False for a limit in which an event that must stay possible is ruled out."""

    tables: Array
    masses: Array  # of the entries
    moments: Array
    cost: Distance
    point: Iterate
    attained: bool = True


@dataclass(frozen=True)
class SearchOutcome:
    """With no `minima`, `proved` says that there is no solution. Otherwise it says that the first is global."""

    minima: list[LocalMinimum]
    proved: bool


@dataclass(frozen=True, eq=False)
class _FaceNode:
    space: SearchSpace
    face: Face
    cuts: tuple[Array, ...]  # sets of entries that were chosen to be 0
    barred: frozenset[int]
    start: Array | None = None  # the tables of a descent that was heading for this face

    @cached_property
    def tables(self) -> Array:
        """Close to the face's optimum, with every used entry well above 0."""
        return self.space.tables((self.space.tables(self.face.masses) + 1e-3) * self.face.used)

    @cached_property
    def leaks(self) -> Array:
        return self.face.leaks(self.tables)


class BranchAndBound:
    def __init__(self, space: SearchSpace, constraints: MomentConstraints, any_will_do: bool = False) -> None:
        self.space, self.constraints, self.any_will_do = space, constraints, any_will_do
        self.budget, self.spent = max(_FEWEST, WORK // (space.work + _OVERHEAD)), 0
        self.effort = (self.budget * _OVERHEAD / WORK) ** 0.5  # 1 on a small problem
        self.budget //= 4 if any_will_do else 1  # such searches come many in a row
        self.minima: list[LocalMinimum] = []
        self.doubts: list[Distance] = []  # the bounds of faces that are not proved empty
        self.queue: list[tuple[Distance, int, _FaceNode]] = []
        self.seen: set[bytes] = set()
        self.tried: set[tuple[bytes, frozenset[int]]] = set()
        self.order, self.searched = count(), 0

    @property
    def exhausted(self) -> bool:
        return self.spent > self.budget * (1 if self.minima else 2)

    def run(self) -> SearchOutcome:
        with progress.task("Searching") as self.progress:
            return self._run()

    def _run(self) -> SearchOutcome:
        node = self._node((), frozenset())
        self.root = node.face.used if node else np.empty(0, dtype=bool)
        while node or self.queue:
            node = node or heapq.heappop(self.queue)[-1]
            if self.minima and self.any_will_do:
                break
            if self.exhausted:
                self.doubts += [node.face.bound, *(bound for bound, _, _ in self.queue)]
                break
            children = [] if self._is_hopeless(node.face) else self._children(node)
            children.sort(key=lambda child: child.face.bound)
            node = None
            if children and not self.minima:  # dive, for a first answer to prune with
                node = next((child for child in children if not child.leaks.any()), children[0])
                children.remove(node)
            for child in children:
                heapq.heappush(self.queue, (child.face.bound, next(self.order), child))
        minima = self._ranked()
        proved = not any(not minima or doubt.beats(minima[0].cost) for doubt in self.doubts)
        return SearchOutcome(minima, proved)

    def _allowed(self, cuts: Sequence[Array]) -> Array:
        return np.asarray(~reduce(np.logical_or, cuts, self.space.prior == 0))

    def _face(self, cuts: Sequence[Array], barred: frozenset[int]) -> Face | None:
        self.spent += 2
        return self.space.face(self._allowed(cuts), barred)

    def _node(
        self, cuts: tuple[Array, ...], barred: frozenset[int], start: Array | None = None
    ) -> _FaceNode | None:
        """None if it is infeasible, or has been met before."""
        if (key := (self._allowed(cuts).tobytes(), barred)) in self.tried:
            return None
        self.tried.add(key)
        face = self._face(cuts, barred)
        if face is None or (start is None and face.key in self.seen):
            return None
        if start is None:
            self.seen.add(face.key)
        return _FaceNode(self.space, face, cuts, barred, start)

    def _is_hopeless(self, face: Face) -> bool:
        better = [minimum for minimum in self.minima if minimum.cost.beats(face.bound)]
        if better and (self.searched >= LISTED * self.effort or len(self.tried) > 50 * self.effort):
            return True
        return any(not (face.used & (minimum.masses == 0)).any() for minimum in better)

    def _children(self, node: _FaceNode) -> list[_FaceNode]:
        face, cuts, barred = node.face, node.cuts, node.barred
        if node.leaks.any():
            options = [self._node((*cuts, cut), barred) for cut in self._cuts(node)]
        elif len(cuts) > 1 and (wider := self._widest(node)).face.key != face.key:
            options = [self._node(wider.cuts, barred)]
        else:
            options = list(self._descend(node))
            if node.start is None and all(face.bound.beats(minimum.cost) for minimum in self.minima):
                options += self._trivial_faces(node)
        return [child for child in options if child]

    def _trivial_faces(self, node: _FaceNode) -> Iterator[_FaceNode | None]:
        """Faces on which a constraint holds whatever the tables are, as Q(A) = 0 makes A independent of all."""
        constraints, face = self.constraints, node.face
        before = constraints.misses(constraints.at(face.moments)[0])
        for index, zeros in constraints.trivial_zeros:
            if face.positive[list(zeros)].any() and (child := self._face(node.cuts, node.barred | zeros)):
                after = constraints.at(child.moments)[0][index]
                # A constraint that has lost one side may need several trivial_zeros to lose the other.
                if index < len(constraints.left) or abs(before[index]) >= ONE_SIDED or not abs(after) > 1e-12:
                    yield self._node(node.cuts, node.barred | zeros)

    def _widest(self, node: _FaceNode) -> _FaceNode:
        """The node, without the zeros of each table in turn that later cuts have made needless."""
        space, zeros = self.space, self.root & ~node.face.used
        cuts = [zeros & (space.owners == owner) for owner in set(space.owners[zeros])]
        for cut in list(cuts):
            others = [other for other in cuts if other is not cut]
            if face := self._face(others, node.barred):
                trial = _FaceNode(space, face, tuple(others), node.barred)
                if not trial.leaks.any():
                    node, cuts = trial, others
        return node

    def _cuts(self, node: _FaceNode) -> Iterator[Array]:
        """Sets of entries to make 0. One of a witness's must be, so those alone leave nothing out."""
        space, face, entries = self.space, node.face, np.arange(len(node.leaks))
        guilty, witness = face.used & (node.leaks > 0), face.witness(node.tables)
        self.spent += len(witness)
        for entry in witness[face.used[witness]]:
            yield entries == entry
        # Stopping every leak in one table reaches a face in one step, and often the best.
        for owner in set(space.owners[face.used & ~guilty]) & set(space.owners[guilty]):
            yield guilty & (space.owners == owner)

    def _descend(self, node: _FaceNode) -> Iterator[_FaceNode | None]:
        """Collects the face's minima, and yields the faces that descents were heading for."""
        face, descent = node.face, Descent(self.space, node.face, self.constraints)
        first = self.space.tables(face.masses) if node.start is None else node.start
        logs = np.log(np.where(first > 0, first, 1e-20 * self.space.prior)[face.used])
        if node.start is None:
            self.searched += 1
            self.doubts.append(face.bound)
        known: list[Iterate] = []
        arrived, generator = 0, None
        for attempt in count():
            before = descent.measurements
            outcome = descent.run(logs, known)
            self.spent += descent.measurements - before
            self.progress.detail = f"{self.spent} steps, {len(self.minima)} local minima"
            arrived += bool(outcome.known or outcome.point)
            if outcome.point:
                known.append(outcome.point)
            if outcome.fading.any() and not outcome.known:
                yield self._faded(node, outcome.logs, outcome.fading, outcome.point)
            elif outcome.point:
                self._keep(face, outcome.point)
            if node.start is not None or (known and self.any_will_do):
                return
            if outcome.point and not face.bound.beats(face.cost(outcome.point.logs)):
                return
            if outcome.lopsided and attempt:
                break
            wanted = max(3, 12 * self.effort) * (1 + min(len(known), 6)) / 2
            if arrived >= wanted or attempt >= (4 if known else 3) * wanted or self.exhausted:
                break
            generator = generator or np.random.default_rng(0)
            logs = descent.prior * (attempt % 2) + generator.normal(0, 1 + attempt % 3, len(logs))

    def _faded(self, node: _FaceNode, logs: Array, fading: Array, point: Iterate | None) -> _FaceNode | None:
        """The face without the fading entries. A minimum at their bound of 0 is finished there at once."""
        tables, cut = np.zeros(len(node.face.used)), ~node.face.used
        tables[node.face.used], cut[node.face.used] = np.exp(logs), fading
        if point is None:
            return self._node((cut,), node.barred, tables)
        face = self._face((cut,), node.barred)
        if face is None:
            self._keep(node.face, point, attained=False)
        elif exact := Descent(self.space, face, self.constraints).run(logs[face.used[node.face.used]]).point:
            self._keep(face, exact)
        return None

    def _keep(self, face: Face, point: Iterate, attained: bool = True) -> None:
        tables, masses = np.zeros((2, len(face.used)))
        tables[face.used], masses[face.used] = point.tables, point.measured.masses
        cost, moments = face.cost(point.logs), point.measured.moments
        self.minima.append(LocalMinimum(self.space.tables(tables), masses, moments, cost, point, attained))

    def _ranked(self) -> list[LocalMinimum]:
        """Best first, without repeats, or those that are merely the edge of a better one's face."""
        ranked: list[LocalMinimum] = []
        for minimum in sorted(self.minima, key=lambda minimum: (np.float32(minimum.cost.lost), minimum.cost)):
            support = minimum.masses > 0
            if not any(
                np.abs(minimum.masses - other.masses).max() < 1e-6
                or (
                    other.cost.beats(minimum.cost)
                    and (other.masses[support] > 0).all()
                    and other.masses[~support].any()
                )
                for other in ranked
            ):
                ranked.append(minimum)
        return ranked
