"""Statements that are not linear, on priors with too many cells to search: the convex core does the work.

The core meets their `tangents` at some numbers x together with the linear statements, and its answer has new
numbers T(x). Where T(x) = x, the statements hold and the core's conditions of optimality are the true ones. So
the search runs over x alone, whatever the number of worlds. It begins with the linear statements, and takes up
only the others that an answer breaks.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from ifthen import progress
from ifthen.arithmetic import Array
from ifthen.engine import convex
from ifthen.engine.revision import Revision
from ifthen.engine.structured import guesses, reports
from ifthen.engine.structured.request import NothingFound, Request
from ifthen.engine.structured.sides import whole_multipliers
from ifthen.engine.structured.tangents import PieceOnWorlds, Tangent
from ifthen.errors import Conflict, Unsolved
from ifthen.solvers.divergences import is_kl
from ifthen.solvers.dual import Ridge
from ifthen.solvers.structured.fixed_point import Extrapolation
from ifthen.solvers.structured.listed import slope_line
from ifthen.solvers.structured.space import Distance
from ifthen.tolerances import TOLERANCE
from ifthen.worlds.beliefs import Beliefs

ITERATIONS = 80  # convex solves from one start
_PATIENCE = 12  # of them in a row that may fail to halve the residual
_SETTLED = TOLERANCE / 10  # the residual at which more iterations would gain only rounding
_NEAR = 0.03  # standard deviations, within which a start is plainly heading for a known minimum
_REACH = 0.7  # of the way to a tangent's best world, the most that one step is asked to go
_WORK = 2 * 10**7  # worlds times constraints, added up over the convex solves once there is an answer
_SOLVE_WORK = 5 * 10**5  # what any convex solve costs, in the same unit
_FEWEST_SOLVES = 6
_LEFT = 0.1  # the share of the starting belief that must keep some probability
_RIVAL = 1.2  # times the least divergence on a sample, within which a minimum may be the least on all rows
_NUDGE = 1e-4  # standard deviations, of the differences that give T'

Numbers = list[Array]  # x, for each piece


@dataclass(frozen=True, eq=False)
class _Answer:
    """The core's answer to some tangents, with the masses of each piece's worlds and its numbers under it."""

    revision: Revision
    multipliers: Array  # of the pieces
    masses: list[Array]
    numbers: Numbers
    residual: float
    penalty: float = 0.0  # for the misses of soft constraints

    @property
    def is_finite(self) -> bool:
        """False if a term's condition is ruled out."""
        return all(np.isfinite(own).all() for own in self.numbers)

    @cached_property
    def cost(self) -> Distance:
        divergence = self.revision.divergence
        return Distance(0.0, self.penalty + (divergence() if callable(divergence) else divergence))


@dataclass(eq=False)
class TangentSearch:
    request: Request
    minima: list[_Answer] = field(default_factory=list)
    solves: int = 0

    @cached_property
    def pieces(self) -> list[PieceOnWorlds]:
        return [PieceOnWorlds.of(self.request, index) for index in range(len(self.request.pieces))]

    def run(self) -> Revision:
        """Raises NothingFound if there is no answer, and the linear statements' own conflicts."""
        request = self.request
        if not self._widest.is_finite:
            raise NothingFound(proved=True)
        try:
            free = self._widest if is_kl(request.divergence) and not request.ridge else self._solved({}, 1)
        except Conflict:  # this divergence would drop an antecedent, were it not for the other statements
            free, broken = self._widest, list(range(len(self.pieces)))
        else:
            if not (broken := self._broken(free)):
                return self._concluded([free], proved=True)
        with progress.task("Searching") as self._progress:
            if not request.start and (few := guesses.sample(request.beliefs)):
                self._follow(TangentSearch(replace(request, beliefs=few, explain=False)), broken)
            if not self.minima:
                self._search(free if free.is_finite else self._widest, broken)
        if not self.minima:
            raise NothingFound
        return self._concluded(sorted(self.minima, key=lambda answer: answer.cost), proved=False)

    def _search(self, free: _Answer, broken: list[int]) -> None:
        request, size = self.request, max(math.prod(self.pieces[index].worlds.shape) for index in broken)
        budget = _WORK // (_SOLVE_WORK + size * (len(request.stage.statements) + len(broken)))
        most = self.solves + 4 * budget
        for start in self._starts(free, broken):
            had_none = not self.minima
            self._descend(start, broken)
            if had_none and self.minima:
                most = self.solves + max(_FEWEST_SOLVES, budget)
            if self.solves >= most or (self.minima and (request.any_will_do or request.start)):
                break

    def _follow(self, rehearsal: "TangentSearch", broken: list[int]) -> None:
        """Descends from the minima on a sample of the rows that could be the best on them all."""
        try:
            rehearsal.run()
        except (NothingFound, Conflict, Unsolved):
            return
        self._units = rehearsal._units
        least = min((answer.cost.divergence for answer in rehearsal.minima), default=0)
        for answer in rehearsal.minima:
            if answer.cost.divergence <= _RIVAL * least:
                active = sorted({*broken, *np.flatnonzero(answer.multipliers).tolist()})
                self._descend(answer.numbers, active, rehearsal._newton_matrix(answer.numbers, active))

    def _newton_matrix(self, numbers: Numbers, active: list[int]) -> Array | None:
        """The inverse of I - T' at a fixed point, which turns T(x) - x into the step to it."""
        point, columns = self._flat(numbers, active), []
        for nudge in _NUDGE * np.eye(len(point)):
            answer, is_whole = self._step(self._unflat(point + nudge, active, numbers), active)
            if not (answer and is_whole):
                return None
            columns.append((point + nudge - self._flat(answer.numbers, active)) / _NUDGE)
        return np.linalg.pinv(np.transpose(columns))

    @cached_property
    def _widest(self) -> _Answer:
        """An answer to the linear statements that rules out only what they must."""
        return self._answer(self.request.relaxed, np.zeros(len(self.pieces)))

    @cached_property
    def _units(self) -> Numbers:
        return [piece.units(masses) for piece, masses in zip(self.pieces, self._widest.masses, strict=True)]

    def _measured(self, beliefs: Beliefs) -> tuple[list[Array], Numbers]:
        masses = [beliefs.masses(piece.worlds).ravel() for piece in self.pieces]
        return masses, [piece.numbers(own) for piece, own in zip(self.pieces, masses, strict=True)]

    def _answer(self, revision: Revision, multipliers: Array) -> _Answer:
        return _Answer(revision, multipliers, *self._measured(revision.beliefs), revision.residual)

    def _starts(self, free: _Answer, broken: list[int]) -> Iterator[Numbers]:
        request, base = self.request, free.revision.beliefs
        if request.start:
            yield self._measured(request.start)[1]
        nearby = guesses.nearby_minima(request, base, {request.pieces[index].owner for index in broken})
        lopsided = guesses.lopsided(base, [self.pieces[index] for index in broken])
        yield from (self._measured(beliefs)[1] for beliefs in chain(nearby, [base], lopsided))

    def _miss(self, index: int, numbers: Array, multiplier: float) -> float:
        """Relative to the piece's sides. A soft piece should miss by its softness times its multiplier."""
        if not np.isfinite(numbers).all():
            return math.inf
        (gap, size, _), place = (
            self.pieces[index].tangent(numbers),
            self.request.linear_count + index,
        )
        softness, offset = (float(values[place]) for values in self.request.penalties)
        share = (gap - offset + softness * multiplier) / size
        return 0.0 if share > 0 and not (self.pieces[index].equality or multiplier) else abs(share)

    def _misses(self, answer: _Answer) -> list[float]:
        return list(map(self._miss, range(len(self.pieces)), answer.numbers, answer.multipliers))

    def _broken(self, answer: _Answer) -> list[int]:
        return [index for index, miss in enumerate(self._misses(answer)) if not miss <= _SETTLED]

    def _flat(self, numbers: Numbers, active: list[int]) -> Array:
        return np.concatenate([numbers[index] / self._units[index] for index in active], axis=None)

    def _unflat(self, point: Array, active: list[int], otherwise: Numbers) -> Numbers:
        """The numbers at a point, but those of `otherwise` for a piece that would have no tangent."""
        numbers, ends = list(otherwise), np.cumsum([otherwise[index].size for index in active])
        for index, part in zip(active, np.split(point, ends[:-1]), strict=True):
            if self.pieces[index].tangent(own := part.reshape(2, -1) * self._units[index]).is_finite:
                numbers[index] = own
        return numbers

    def _descend(self, numbers: Numbers, active: list[int], newton: Array | None = None) -> None:
        """Adds the minimum to which these numbers lead, if it is a new one."""
        extrapolation, best, mark, idle = Extrapolation(), None, math.inf, 0
        for _ in range(ITERATIONS):
            answer, is_whole = self._step(numbers, active)
            if answer is None:
                break
            self._progress.detail = f"solve {self.solves}, off by {answer.residual:.0e}"
            best = answer if best is None or answer.residual < best.residual else best
            mark, idle = (answer.residual, 0) if answer.residual < mark / 2 else (mark, idle + 1)
            there = self._flat(answer.numbers, active)
            if any(np.abs(there - self._flat(known.numbers, active)).max() < _NEAR for known in self.minima):
                return
            if best.residual <= _SETTLED or idle > (_PATIENCE if best.residual > TOLERANCE else 0):
                break
            if self._has_collapsed(answer):
                break
            if more := set(self._broken(answer)).difference(active):
                numbers, active = answer.numbers, sorted({*active, *more})
                extrapolation, newton = Extrapolation(), None
            else:
                here = self._flat(numbers, active)
                ahead = extrapolation.after(
                    here, there if newton is None else here + newton @ (there - here), is_whole
                )
                numbers = self._unflat(ahead, active, answer.numbers)
        if best and best.residual <= TOLERANCE:
            self.minima.append(best)

    def _has_collapsed(self, answer: _Answer) -> bool:
        """Whether nearly all worlds have underflowed. The answers are then heading for a limit, ever more slowly."""
        least = _LEFT if self.request.divergence.kink is None else _LEFT**3
        pairs = zip(self._widest.masses, answer.masses, strict=True)
        return any(not after.all() and before @ (after > 0) < least for before, after in pairs)

    def _step(self, numbers: Numbers, active: list[int]) -> tuple[_Answer | None, bool]:
        """The answer to the tangents; or, if they ask too much, to a share of what they ask. Tells which."""
        tangents, share = {index: self.pieces[index].tangent(numbers[index]) for index in active}, 1.0
        if not all(tangent.is_finite for tangent in tangents.values()):
            return None, False
        for index, (gap, _, coefficients) in tangents.items():
            exact = self.request.pieces[index].owner not in self.request.soft_statements
            if exact and self._miss(index, numbers[index], 0) > _SETTLED:
                row = self.pieces[index].row(coefficients)[self._widest.masses[index] > 0]
                share = min(share, _REACH * float(row.max() if gap < 0 else row.min()) / -gap)
        while share > 0.01:
            try:
                answer = self._solved(tangents, share)
            except (Conflict, Unsolved):
                share /= 4
                continue
            if not answer.is_finite:
                break
            return replace(answer, residual=self._residual(answer, tangents)), share == 1
        return None, False

    def _solved(self, tangents: dict[int, Tangent], share: float) -> _Answer:
        """Each tangent goes first in its own statement, which so gets its pull from the core."""
        request, statements = self.request, list(self.request.linear_part.stage.statements)
        for index, (gap, _, coefficients) in reversed(tangents.items()):
            piece, owner = self.pieces[index], request.pieces[index].owner
            constraint = piece.constraint(gap * share if piece.equality or gap < 0 else gap, coefficients)
            statements[owner] = replace(statements[owner], scalars=(constraint, *statements[owner].scalars))
        linear = request.linear_count
        rows = np.append(linear + np.array(list(tangents), dtype=int), np.arange(linear))
        rows = rows[np.argsort(request.row_owners[rows], kind="stable")]  # in the order of the core's
        sizes, offsets = (values[rows] for values in request.penalties)
        self.solves += 1
        revision = convex.revise(
            request.beliefs,
            request.values_of(statements),
            request.divergence,
            request.source,
            explain=False,
            ridge=Ridge(sizes > 0, sizes, offsets) if sizes.any() else None,
        )
        multipliers = np.zeros(len(request.row_owners))
        multipliers[rows] = list(revision.multipliers)
        answer = self._answer(
            replace(revision, multipliers=multipliers[:linear].tolist()), multipliers[linear:]
        )
        squares = float(sizes @ np.where(sizes > 0, multipliers[rows], 0) ** 2)
        return replace(answer, penalty=squares and slope_line(request.divergence)[1] * squares / 2)

    def _residual(self, answer: _Answer, tangents: dict[int, Tangent]) -> float:
        """The worst relative error in a statement, or in the row with which a piece pulls on the answer."""
        errors = [answer.revision.residual, *self._misses(answer)]
        for index, used in tangents.items():
            if answer.multipliers[index]:
                piece, masses = self.pieces[index], answer.masses[index]
                possible = slice(None) if masses.all() else masses > 0
                true = piece.tangent(answer.numbers[index]).coefficients
                change, row = (piece.row(own)[possible] for own in (true - used.coefficients, true))
                errors.append(float(np.ptp(change) / (np.ptp(row) or 1)))
        return float(np.nan_to_num(np.max(errors), nan=math.inf))

    def _concluded(self, minima: list[_Answer], proved: bool) -> Revision:
        request, best = self.request, minima[0]
        costs = [answer.cost for answer in minima] if len(minima) > 1 else []
        branches = reports.branches(costs, map(self._quantities, minima))
        notes = [reports.optimality(request, proved), *reports.competition(request, costs, branches)]
        return replace(
            best.revision,
            residual=best.residual,
            notes=(*best.revision.notes, *notes),
            branches=branches,
            proved_global=proved,
            projection=None,  # the core's knows the tangents, and not how they turn
            multipliers=[*best.revision.multipliers, *whole_multipliers(request.pieces, best.multipliers)],
        )

    def _quantities(self, answer: _Answer) -> Iterator[tuple[str, float, float]]:
        for piece, before, after in zip(
            self.pieces, self._measured(self.request.beliefs)[1], answer.numbers, strict=True
        ):
            yield from zip(map(str, piece.terms), before[0], after[0], strict=True)
