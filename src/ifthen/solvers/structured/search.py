"""The global search: branch and bound over the zeros of the tables, with seeded descents on each face.

Statements may rule out a set of worlds that no tables can rule out alone. Then some further entry must be 0, and
each choice is a branch. A face's bound is its optimum without the graph and the nonlinear. Where tables attain the
bound of every face that could win, the answer is proved global.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import count

import numpy as np

from ifthen import progress
from ifthen.arithmetic import Array
from ifthen.solvers.structured.constraints import ONE_SIDED, MomentConstraints
from ifthen.solvers.structured.descent import Descent
from ifthen.solvers.structured.point import FacePoint, FaceProblem
from ifthen.solvers.structured.space import OVERHEAD, Distance, Face, SearchSpace
from ifthen.solvers.structured.starts import directed_starts, random_starts

WORK = 10**9  # the search's budget, in the units of `SearchSpace.work`; it is doubled while nothing is found
LISTED = 6  # faces that are searched although they cannot win, to show the competition
_FEWEST = 300  # measurements that any search may take while it has found nothing
_STARTS = 12  # that must reach a minimum on a face of a small problem
_FLOOR = 1e-20  # the share of its prior at which an entry starts that a face's optimum has at 0


@dataclass(frozen=True, eq=False)
class LocalMinimum:
    """`attained` is False for a limit in which an event that must stay possible is ruled out."""

    tables: Array
    masses: Array  # of the entries
    point: FacePoint
    attained: bool = True

    @property
    def cost(self) -> Distance:
        return self.point.cost

    @property
    def moments(self) -> Array:
        return self.point.measured.moments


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


@dataclass(eq=False)
class BranchAndBound:
    space: SearchSpace
    constraints: MomentConstraints
    any_will_do: bool = False  # whether to stop at the first minimum
    minima: list[LocalMinimum] = field(default_factory=list)
    doubts: list[Distance] = field(default_factory=list)  # the bounds of faces that are not proved empty
    seen: set[bytes] = field(default_factory=set)  # the faces' keys
    tried: set[tuple[bytes, frozenset[int]]] = field(default_factory=set)  # the zeros that led to them
    searched: int = 0  # faces
    spent: float = 0.0  # measurements

    @cached_property
    def effort(self) -> float:
        """1 on a small problem, and less on a large one."""
        return float((OVERHEAD / (self.space.work + OVERHEAD)) ** 0.5)

    @property
    def left(self) -> float:
        """The measurements that may still be taken. Searches for any answer come many in a row, and get fewer."""
        budget = WORK / (self.space.work + OVERHEAD) / (4 if self.any_will_do else 1)
        return (budget if self.minima else max(_FEWEST, 2 * budget)) - self.spent

    def run(self, start: Array | None = None) -> SearchOutcome:
        """If the tables `start` lead to a minimum, no other is looked for."""
        with progress.task("Searching") as self._progress:
            if start is not None and self._continue_from(start):
                whole = (self.minima[0].point.problem.face.used == (self.space.prior > 0)).all()
                bound = self.minima[0].point.problem.face.bound
                return SearchOutcome(self.minima, bool(whole) and not bound.beats(self.minima[0].cost))
            self._branch()
        minima = self._ranked()
        proved = not any(not minima or doubt.beats(minima[0].cost) for doubt in self.doubts)
        return SearchOutcome(minima, proved)

    def _continue_from(self, start: Array) -> bool:
        face = self._face(() if self.space.kinked else (start == 0,), frozenset())
        if face and not (node := _FaceNode(self.space, face, (), frozenset(), start)).leaks.any():
            list(self._descend(node))
        return bool(self.minima)

    def _branch(self) -> None:
        node, order = self._node((), frozenset()), count()
        queue: list[tuple[Distance, int, _FaceNode]] = []
        self._possible = node.face.used if node else np.empty(0, dtype=bool)
        while (node or queue) and not (self.minima and self.any_will_do):
            node = node or heapq.heappop(queue)[-1]
            if self.left < 0:
                self.doubts += [node.face.bound, *(bound for bound, _, _ in queue)]
                break
            children = [] if self._is_hopeless(node.face) else self._children(node)
            children.sort(key=lambda child: child.face.bound)
            node = None
            if children and not self.minima:  # dive, for a first answer to prune with
                node = next((child for child in children if not child.leaks.any()), children[0])
                children.remove(node)
            for child in children:
                heapq.heappush(queue, (child.face.bound, next(order), child))

    def _allowed(self, cuts: Sequence[Array]) -> Array:
        return np.asarray(~reduce(np.logical_or, cuts, self.space.prior == 0))

    def _face(self, cuts: Sequence[Array], barred: frozenset[int]) -> Face | None:
        self.spent += 2 * self.space.plain_share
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
        constraints, face, slacks = self.constraints, node.face, np.zeros(len(self.constraints.soft))
        before = constraints.misses(constraints.at(face.moments, slacks)[0])
        for index, zeros in constraints.trivial_zeros:
            if face.positive[list(zeros)].any() and (child := self._face(node.cuts, node.barred | zeros)):
                after = constraints.at(child.moments, slacks)[0][index]
                # A constraint that has lost one side may need several trivial_zeros to lose the other.
                if index < len(constraints.left) or abs(before[index]) >= ONE_SIDED or not abs(after) > 1e-12:
                    yield self._node(node.cuts, node.barred | zeros)

    def _widest(self, node: _FaceNode) -> _FaceNode:
        """The node, without the zeros of each table in turn that later cuts have made needless."""
        space, zeros = self.space, self._possible & ~node.face.used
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
        self.spent += len(witness) * self.space.plain_share
        for entry in witness[face.used[witness]]:
            yield entries == entry
        # Stopping every leak in one table reaches a face in one step, and often the best.
        for owner in set(space.owners[face.used & ~guilty]) & set(space.owners[guilty]):
            yield guilty & (space.owners == owner)

    def _descend(self, node: _FaceNode) -> Iterator[_FaceNode | None]:
        """Collects the face's minima, and yields the faces that descents were heading for."""
        face, problem = node.face, FaceProblem(self.space, node.face, self.constraints)
        known: list[FacePoint] = []
        if node.start is None:
            self.searched += 1
            self.doubts.append(face.bound)
        arrived = randoms = 0
        for attempt, (tables, at_random) in enumerate(self._starts(node)):
            logs = np.log(np.where(tables > 0, tables, _FLOOR * self.space.prior)[face.used])
            problem.spent = 0
            end = Descent(problem, self.left, self._report).run(logs, known)
            self.spent += problem.spent
            if end.minimum:
                known.append(end.minimum)
            if end.fading.any() and not end.known:
                yield self._faded(node, end.logs, end.fading, end.minimum)
            elif end.minimum:
                self._keep(end.minimum)
            if (known and self.any_will_do) or (end.one_sided and attempt) or self.left < 0:
                return
            if end.minimum and not face.bound.beats(end.minimum.cost):
                return
            arrived, randoms = arrived + bool(end.known or end.minimum), randoms + at_random
            wanted = max(3, _STARTS * self.effort) * (1 + min(len(known), 6)) / 2  # each minimum earns more
            if randoms >= wanted / 3 and (
                arrived >= wanted or randoms >= (4 if known or self.any_will_do else 6) * wanted
            ):
                return

    def _starts(self, node: _FaceNode) -> Iterator[tuple[Array, bool]]:
        """Tables to start from, each with whether it is a random one."""
        if node.start is not None:
            yield node.start, False
            return
        yield self.space.tables(node.face.masses), False
        yield from ((tables, False) for tables in directed_starts(self.space, node.tables, self.constraints))
        yield from ((tables, True) for tables in random_starts(self.space))

    def _report(self, point: FacePoint) -> None:
        steps = self.spent + point.problem.spent
        self._progress.detail = f"{steps:.0f} steps, {len(self.minima)} local minima, off by {point.miss:.0e}"

    def _faded(
        self, node: _FaceNode, logs: Array, fading: Array, point: FacePoint | None
    ) -> _FaceNode | None:
        """The face without the fading entries. A minimum at their bound of 0 is finished there at once."""
        tables, cut = np.zeros(len(node.face.used)), ~node.face.used
        tables[node.face.used], cut[node.face.used] = np.exp(logs), fading
        if point is None:
            return self._node((cut,), node.barred, tables)
        face = self._face((cut,), node.barred)
        if face is None:
            self._keep(point, attained=False)
            return None
        descent = Descent(FaceProblem(self.space, face, self.constraints), _FEWEST, self._report)
        if exact := descent.run(logs[face.used[node.face.used]]).minimum:
            self._keep(exact)
        return None

    def _keep(self, point: FacePoint, attained: bool = True) -> None:
        used = point.problem.face.used
        tables, masses = np.zeros((2, len(used)))
        tables[used], masses[used] = np.exp(point.logs), point.measured.masses
        self.minima.append(LocalMinimum(self.space.tables(tables), masses, point, attained))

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
