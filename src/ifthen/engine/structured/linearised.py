"""Statements that are not linear, on priors with too many cells to search: the convex core does the work.

Such a statement is g(t) = 0, or >= 0, in a few terms t_i = E[f_i; G_i] / Q(G_i). Once the numbers
x = (t, log Q(G)) are fixed, its tangent is linear in Q:

    g(t) + sum_i (dg / dt_i) E[f_i - t_i; G_i] / Q(G_i) = 0, or >= 0.

The convex core meets the tangents with the linear statements, and its answer has new numbers T(x). Where
T(x) = x, the statements hold and the core's conditions of optimality are the true ones. So the search runs over
x alone, whatever the number of worlds. It begins at the answer to the linear statements, and takes up only the
statements that an answer breaks.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from ifthen import progress
from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Constraint
from ifthen.compiler.expressions import Constant, Term
from ifthen.engine import convex
from ifthen.engine.revision import Revision
from ifthen.engine.structured import reports
from ifthen.engine.structured.request import NothingFound, Request
from ifthen.engine.structured.sides import Evaluator, split, whole_multipliers
from ifthen.errors import Conflict, Unsolved
from ifthen.solvers.divergences import is_kl
from ifthen.solvers.structured.constraints import COMPLEX_STEP
from ifthen.solvers.structured.fixed_point import Extrapolation
from ifthen.solvers.structured.space import Distance
from ifthen.tolerances import TOLERANCE
from ifthen.worlds.beliefs import Beliefs, Worlds
from ifthen.worlds.features import ALWAYS, Feature

ITERATIONS = 60  # convex solves from one start
_SETTLED = 1e-11  # the residual at which more iterations would gain only rounding
_NEAR = 0.03  # standard deviations, within which a start is plainly heading for a known minimum
_SHORTENED = 12  # steps that may fall short of the tangents before a start is given up
_REACH = 0.7  # of the way to a tangent's best world, the most that one step is asked to go
_WORK = 2 * 10**7  # worlds times constraints, added up over the convex solves from all the further starts
_SOLVE_WORK = 3 * 10**5  # what any convex solve costs, in the same unit
_RARE = 0.02  # the factor by which a further start plays an event down


@dataclass(frozen=True, eq=False)
class _Terms:
    """The terms of one smooth piece, on worlds that tell their values apart."""

    worlds: Worlds
    terms: list[Term]
    tops: Array  # (terms, worlds): f on G, and 0 elsewhere
    conditions: Array  # (terms, worlds): G
    sides: Evaluator
    clearance: float

    def measure(self, masses: Array) -> Array:
        """The numbers x: (2, terms)."""
        totals = self.conditions @ masses
        return np.array([self.tops @ masses / totals, np.log(totals)])

    def spreads(self, masses: Array) -> Array:
        """The units of x: each term's standard deviation, and 1 for a logarithm."""
        values, logs = self.measure(masses)
        variances = (self.tops - values[:, None] * self.conditions) ** 2 @ masses / np.exp(logs)
        return np.array([np.where(variances > 0, np.sqrt(variances), 1), np.ones(len(values))])

    def tangent(self, numbers: Array) -> tuple[float, float, Array]:
        """g; that over the size of its sides; and the tangent's coefficients on the tops and conditions."""
        values, logs = numbers
        steps = COMPLEX_STEP * np.where(values == 0, 1, np.abs(values))
        left, right = self.sides(values[:, None] + 1j * np.diag(steps))
        gaps = np.broadcast_to(left - right * math.exp(self.clearance), values.shape)
        slopes, gap = gaps.imag / steps / np.exp(logs), float(gaps[0].real)
        return gap, gap / (float((left + right).real.max()) or 1), np.array([slopes, -slopes * values])

    def row(self, coefficients: Array) -> Array:
        return np.asarray(coefficients[0] @ self.tops + coefficients[1] @ self.conditions)


@dataclass(frozen=True, eq=False)
class _Answer:
    """The core's answer to the tangents of the `active` pieces, with the numbers of every piece under it."""

    revision: Revision
    active: list[int]
    multipliers: Array  # of all the pieces
    masses: list[Array]
    numbers: list[Array]
    residual: float = math.inf

    @cached_property
    def cost(self) -> Distance:
        divergence = self.revision.divergence
        return Distance(0.0, divergence() if callable(divergence) else divergence)


@dataclass(eq=False)
class TangentSearch:
    request: Request
    minima: list[_Answer] = field(default_factory=list)
    solves: int = 0

    @cached_property
    def pieces(self) -> list[_Terms]:
        request, found = self.request, []
        for piece, clearance in zip(request.pieces, request.piece_clearances, strict=True):
            terms = piece.terms
            worlds = request.beliefs.worlds(feature for term in terms for feature in term.features)
            values = np.empty((2, len(terms), *worlds.shape))
            for position, term in enumerate(terms):
                values[0, position], values[1, position] = (f.on(worlds.columns) for f in term.features)
            tops, conditions = values.reshape(2, len(terms), -1)

            def of_term(term: Term, terms: list[Term] = terms) -> Evaluator:
                position = terms.index(term)
                return lambda inputs: split(inputs[position])

            sides = piece.evaluator(request.numbers, of_term)
            found.append(_Terms(worlds, terms, tops, conditions, sides, clearance))
        return found

    def run(self) -> Revision:
        """Raises NothingFound if there is no answer, and the linear statements' own conflicts."""
        request = self.request
        if not is_kl(request.divergence):
            free = self._answer(
                convex.revise(request.beliefs, request.linear_part, request.divergence, request.source)
            )
        else:
            free = self._first
        if not self._broken(free.numbers):
            return self._concluded([replace(free, residual=free.revision.residual)], proved=True)
        if not all(np.isfinite(numbers).all() for numbers in self._first.numbers):
            raise NothingFound(proved=True)  # the linear statements rule a condition out
        broken = self._broken(free.numbers)
        size = max(math.prod(self.pieces[index].worlds.shape) for index in broken)
        work = _SOLVE_WORK + size * (len(request.stage.constraints) + len(broken))
        with progress.task("Searching") as self._progress:
            self._descend(
                free.numbers if all(np.isfinite(x).all() for x in free.numbers) else self._first.numbers,
                broken,
            )
            most = self.solves + max(6, _WORK // work)
            for start in self._starts(broken):
                if self.solves >= most or (self.minima and request.any_will_do):
                    break
                self._descend(start, broken)
        if not self.minima:
            raise NothingFound
        return self._concluded(sorted(self.minima, key=lambda answer: answer.cost), proved=False)

    @cached_property
    def _first(self) -> _Answer:
        return self._answer(self.request.relaxed)

    @cached_property
    def _units(self) -> list[Array]:
        return [piece.spreads(masses) for piece, masses in zip(self.pieces, self._first.masses, strict=True)]

    def _masses(self, beliefs: Beliefs) -> list[Array]:
        return [beliefs.masses(piece.worlds).ravel() for piece in self.pieces]

    def _answer(self, revision: Revision, active: list[int] | None = None) -> _Answer:
        masses = self._masses(revision.beliefs)
        numbers = [piece.measure(own) for piece, own in zip(self.pieces, masses, strict=True)]
        return _Answer(revision, active or [], np.zeros(len(masses)), masses, numbers)

    def _miss(self, index: int, numbers: Array) -> float:
        share = self.pieces[index].tangent(numbers)[1] if np.isfinite(numbers).all() else math.nan
        return abs(share) if self.request.pieces[index].equality or not share > 0 else 0.0

    def _broken(self, numbers: list[Array]) -> list[int]:
        return [index for index, own in enumerate(numbers) if not self._miss(index, own) <= _SETTLED]

    def _starts(self, broken: list[int]) -> Iterator[list[Array]]:
        """The numbers of beliefs that play down a term's low values, its high values, or its condition."""
        first, seen = self._first, set()
        for kind in range(3):
            for index in broken:
                piece = self.pieces[index]
                for position, term in enumerate(piece.terms):
                    inside = piece.conditions[position] > 0
                    high = piece.tops[position] > first.numbers[index][0, position]
                    rare = (inside, inside & high, inside & ~high)[kind]
                    if (kind or term.given != ALWAYS) and (kind, term) not in seen:
                        seen.add((kind, term))
                        ratio = np.where(rare, _RARE, 1)
                        ratio = (ratio / (ratio @ first.masses[index])).reshape(piece.worlds.shape)
                        masses = self._masses(first.revision.beliefs.reweighted(piece.worlds, ratio))
                        yield [other.measure(own) for other, own in zip(self.pieces, masses, strict=True)]

    def _flat(self, numbers: list[Array], active: list[int]) -> Array:
        return np.concatenate([numbers[index] / self._units[index] for index in active], axis=None)

    def _descend(self, numbers: list[Array], active: list[int]) -> None:
        """Adds the minimum to which these numbers lead, if it is a new one."""
        extrapolation, best, short = Extrapolation(), None, 0
        for _ in range(ITERATIONS):
            answer, whole_step = self._step(numbers, active)
            short += not whole_step
            if answer is None or short > _SHORTENED:
                break
            self._progress.detail = f"solve {self.solves}, off by {answer.residual:.0e}"
            if best and best.residual <= TOLERANCE / 10 and not answer.residual < best.residual / 2:
                break  # only rounding is left
            best = answer if best is None or answer.residual < best.residual else best
            if best.residual <= _SETTLED:
                break
            if more := set(self._broken(answer.numbers)).difference(active):
                numbers, active, extrapolation = answer.numbers, sorted({*active, *more}), Extrapolation()
                continue
            here, there = self._flat(numbers, active), self._flat(answer.numbers, active)
            if any(np.abs(there - self._flat(known.numbers, active)).max() < _NEAR for known in self.minima):
                return
            ahead = extrapolation.after(here, there) if whole_step else there
            numbers = list(answer.numbers)
            for index, part in zip(
                active, np.split(ahead, np.cumsum([numbers[i].size for i in active])), strict=False
            ):
                proposed = part.reshape(2, -1) * self._units[index]
                if np.isfinite(self.pieces[index].tangent(proposed)[2]).all():
                    numbers[index] = proposed
        if best and best.residual <= TOLERANCE:
            self.minima.append(best)

    def _step(self, numbers: list[Array], active: list[int]) -> tuple[_Answer | None, bool]:
        """The answer to the tangents; or, if they ask too much, to a part of what they ask. Tells which."""
        tangents = {index: self.pieces[index].tangent(numbers[index]) for index in active}
        share = 1.0
        for index, (gap, _, coefficients) in tangents.items():
            row = self.pieces[index].row(coefficients)[self._first.masses[index] > 0]
            if not (math.isfinite(gap) and np.isfinite(row).all()):
                return None, False
            if self._miss(index, numbers[index]) > _SETTLED:
                share = min(share, _REACH * float(row.max() if gap < 0 else row.min()) / -gap)
        while share > 1e-3:
            try:
                answer = self._solved(tangents, share)
            except (Conflict, Unsolved):
                share /= 4
                continue
            if not all(np.isfinite(own).all() for own in answer.numbers):
                break
            return replace(answer, residual=self._residual(answer, tangents)), share == 1
        return None, False

    def _solved(self, tangents: dict[int, tuple[float, float, Array]], share: float) -> _Answer:
        request, statements = self.request, list(self.request.linear_part.stage.statements)
        added: dict[int, Constraint] = {}
        for index, (gap, _, coefficients) in tangents.items():
            piece = request.pieces[index]
            totals: dict[Feature, float] = {ALWAYS: gap * share if piece.equality or gap < 0 else gap}
            for term, own in zip(self.pieces[index].terms, coefficients.T.tolist(), strict=True):
                for feature, coefficient in zip(term.features, own, strict=True):
                    totals[feature] = totals.get(feature, 0) + coefficient
            terms = tuple((feature, Constant(Fraction(total))) for feature, total in totals.items())
            added[index], owner = Constraint(terms, piece.equality), statements[piece.owner]
            statements[piece.owner] = replace(owner, constraints=(*owner.constraints, added[index]))
        values = request.values_of(statements)
        self.solves += 1
        revision = convex.revise(request.beliefs, values, request.divergence, request.source)
        tangent_rows = {id(constraint): index for index, constraint in added.items()}
        linear, multipliers = [], np.zeros(len(self.pieces))
        for constraint, multiplier in zip(values.stage.constraints, revision.multipliers, strict=False):
            if id(constraint) in tangent_rows:
                multipliers[tangent_rows[id(constraint)]] = multiplier
            else:
                linear.append(multiplier)
        answer = self._answer(replace(revision, multipliers=linear), list(tangents))
        return replace(answer, multipliers=multipliers)

    def _residual(self, answer: _Answer, tangents: dict[int, tuple[float, float, Array]]) -> float:
        """The worst relative error in a statement, or in the row with which a piece pulls on the answer."""
        errors = [answer.revision.residual, *(self._miss(*each) for each in enumerate(answer.numbers))]
        for index, (gap, _, used) in tangents.items():
            piece, masses = self.pieces[index], answer.masses[index]
            pulls = self.request.pieces[index].equality or not gap + piece.row(used) @ masses > 1e-7 * (
                np.abs(piece.row(used)) @ masses
            )
            if pulls:
                _, share, true = piece.tangent(answer.numbers[index])
                row = piece.row(true)
                change = piece.row(true - used)[masses > 0]
                errors += [abs(share), np.ptp(change) / (np.ptp(row[masses > 0]) or 1)]
        return float(np.max(errors))

    def _concluded(self, minima: list[_Answer], proved: bool) -> Revision:
        request, best, costs = (
            self.request,
            minima[0],
            [answer.cost for answer in minima[: len(minima) * (len(minima) > 1)]],
        )
        branches = reports.branches(costs, map(self._quantities, minima))
        notes = [reports.optimality(request, proved), *reports.competition(request, costs, branches)]
        return replace(
            best.revision,
            residual=best.residual,
            notes=(*best.revision.notes, *notes),
            branches=branches,
            proved_global=proved,
            multipliers=[*best.revision.multipliers, *whole_multipliers(request.pieces, best.multipliers)],
        )

    def _quantities(self, answer: _Answer) -> Iterator[tuple[str, float, float]]:
        for piece, masses, after in zip(
            self.pieces, self._masses(self.request.beliefs), answer.numbers, strict=True
        ):
            yield from zip(map(str, piece.terms), piece.measure(masses)[0], after[0], strict=True)
