"""Explaining a conflict: the few statements that clash, why, and what value would fit."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from ifthen import progress
from ifthen.compiler.expressions import Term
from ifthen.compiler.written import show_states
from ifthen.engine import ranges
from ifthen.engine.backends import choose
from ifthen.engine.backends.base import Backend, Projection
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.blocks import Block, Scalar, Shares, located, scalar_at
from ifthen.engine.exact import needed_but_lost, solve_exactly
from ifthen.engine.learning import Learning
from ifthen.engine.suspects import few_that_clash
from ifthen.errors import Conflict, LimitError
from ifthen.priors.rows import Rows
from ifthen.solvers.divergences import KL, NAMED
from ifthen.solvers.support import by_simplex
from ifthen.status import Status
from ifthen.tolerances import NEGLIGIBLE
from ifthen.worlds.beliefs import Beliefs, Grid
from ifthen.worlds.features import Blank, Is, Value, leaves

_CLASHES = 10  # that one run lists
_SEARCHED_WORLDS = 10**4  # combinations of states, among which one that no row has is looked for
_RANGED_LEVELS = 12  # of a distribution, past which no range is looked for
_RANGED_CELLS = 200_000  # with bounds on their masses
_EXACT_ENTRIES = 1000  # cells times rows, up to which a clashing set is checked again in decimals
_RANGED_ROWS = 24
_STEEP = 100  # a multiplier below which nothing underflows
_INWARDS = (0, 1e-3, 0.1, 0.5)  # the shares of the way from an end to a value that fits, at which it is tried


@dataclass(frozen=True)
class Repair:
    """An edit that might help, to be tried before it is advised."""

    kind: str  # "in turn", "replace" or "add"
    owner: int  # the statement at which it is made
    line: str
    advice: str


@dataclass(frozen=True)
class _Fit:
    """Values of a quantity that fit the other statements: all such values, if it is `complete`."""

    term: Term
    low: float
    high: float
    complete: bool = True

    def __str__(self) -> str:
        low, high = _rounded(self.low, ROUND_CEILING), _rounded(self.high, ROUND_FLOOR)
        if low >= high:
            value = f"{low if low == high else self.low:.15g}"
            return f"{self.term} can only be {value}" if self.complete else f"{self.term} = {value} would fit"
        text = f"{self.term} can lie between {low:.12g} and {high:.12g}"
        return text if self.complete else f"{text}, and perhaps beyond"


def _rounded(end: float, inwards: str) -> float:
    """An end of a range in twelve digits, such that it still fits."""
    if abs((nearest := float(f"{end:.12g}")) - end) <= NEGLIGIBLE * abs(end):
        return nearest
    return float(Context(prec=12, rounding=inwards).create_decimal_from_float(end))


def irreducible(suspects: Sequence[int], clash: Callable[[list[int]], bool]) -> list[int]:
    """A subset of the clashing `suspects` that still clashes, but would not without any one of its members."""
    kept, size = list(suspects), max(1, len(suspects) // 2)
    while True:  # drop halves, then quarters, and so on: a few culprits among many cost few tests
        end = len(kept)
        while end > 0:
            start = max(0, end - size)
            trial = kept[:start] + kept[end:]
            if trial and clash(trial):
                kept = trial
            end = start
        if size == 1:
            return kept
        size = max(1, min(size, len(kept)) // 2)


def explained(beliefs: Beliefs, failed: Projection, source: str) -> tuple[Conflict, list[Repair]]:
    """Why there is no solution, and the edits that might help. `source` names the beliefs, as in "the prior"."""
    case = _Inquest(beliefs, failed, source)
    with progress.task("Looking for the statements that clash"):
        if not case.clashes(everything := failed.backend.learning.owners):
            return case.unattained()
        clashes: list[list[int]] = []
        while len(clashes) < _CLASHES and everything and (not clashes or case.clashes(everything)):
            suspects = few_that_clash(case.solved(everything), case.clashes)
            clashes.append(case.trimmed(irreducible(suspects, case.clashes)))
            everything = [owner for owner in everything if owner not in clashes[-1]]
        found = [case.conflict(clash, everything, len(clashes) > 1) for clash in sorted(clashes)]
    found[0][0].others = tuple(conflict for conflict, _ in found[1:])
    return found[0]


class _Inquest:
    """Asks which parts of a stage can hold."""

    def __init__(self, beliefs: Beliefs, failed: Projection, source: str) -> None:
        self.beliefs, self.failed, self.source = beliefs, failed, source
        self.backend, self.learning = failed.backend, failed.backend.learning
        # What is feasible does not depend on the divergence, and with bounds this one's dual is the tamest.
        self.tame = KL if self.backend.is_free else NAMED["chi2"]
        self._solved: dict[tuple[int, ...], Projection] = {}
        if self.backend.divergence is self.tame is KL and failed.weights is None:
            self._solved[tuple(self.learning.owners)] = failed

    def solved(self, owners: Sequence[int]) -> Projection:
        if (key := tuple(owners)) not in self._solved:
            part = self.learning.only(owners)
            found = solve_exactly(self.backend.on(part, self.tame))
            # Chi2 may empty an antecedent that nothing rules out.
            if self.tame is not KL and needed_but_lost(found):
                found = solve_exactly(self.backend.on(part, KL))
            self._solved[key] = found
        return self._solved[key]

    def clashes(self, owners: Sequence[int]) -> bool:
        projection = self.solved(owners)
        return bool(projection.solution.status[0] == Status.CONFLICT) and not self._underflowed(projection)

    def _underflowed(self, projection: Projection) -> bool:
        """Whether antecedents are lost although nothing rules them out, by being too improbable for a float."""
        backend, lost = projection.backend, needed_but_lost(projection)
        if not (lost and backend.is_free):
            return False
        if not (backend.learning.evidence or backend.forcing(projection.solution).any()):
            return all((backend.before(block)[1] > 0).all() for block in lost)
        # Under Hellinger, a mass falls only as the square of the pull on it.
        listed = np.abs(projection.solution.multipliers).max() > _STEEP and backend.listed()
        return bool(listed and solve_exactly(listed.on(listed.learning, NAMED["hellinger"])).solution.solved)

    def clashes_exactly(self, owners: list[int]) -> bool:
        """By the exact numbers, where those are few enough; otherwise false."""
        part = self.backend.on(self.learning.only(owners), KL).listed()
        if not (isinstance(part, OnCells) and part.cells.count * part.learning.size <= _EXACT_ENTRIES):
            return False
        if not (exact := part.dual().in_decimals()):
            return False
        left, places = by_simplex(exact).worlds, part.cells.worlds
        needy = (block for block in part.learning.blocks if not block.certain[0])
        return not left.any() or any(block.lost(places, part.prior > 0, left)[0] for block in needy)

    def trimmed(self, clash: list[int]) -> list[int]:
        """At the edge of rounding, floats may see a clash in a set and miss the same clash in a part of it."""
        return irreducible(clash, self.clashes_exactly) if len(clash) > 2 else clash

    def unattained(self) -> tuple[Conflict, list[Repair]]:
        """The statements can hold, but a divergence that allows zeros is least where a conditional has no value."""
        lost, forced = needed_but_lost(self.failed), self.failed.solution.forcing.any()
        if not lost or (forced and self.clashes_exactly(self.learning.owners)):  # a clash within rounding
            spans = [self.learning.statements[owner].span for owner in self.trimmed(self.learning.owners)]
            return Conflict("These statements cannot hold together:", spans), []
        block = next(iter(lost))
        name, condition = self.backend.divergence.name, block.condition
        message = f"Under {name} the closest beliefs rule out {condition}, so this has no value there:"
        lines = [f"Q({condition}) >= {bound:g}" for bound in (0.01, 1e-4, 1e-8)]
        repairs = [Repair("add", block.owner, line, f"Or add a bound such as {line}.") for line in lines]
        hint = "Under kl it has one."
        if self._underflowed(self.solved(self.learning.owners)):
            hint = "Under kl it is left a probability that is too small for a float."
        return Conflict(message, [self.learning.statements[block.owner].span], hint), repairs

    def conflict(
        self, clash: list[int], innocent: list[int], among_many: bool
    ) -> tuple[Conflict, list[Repair]]:
        statements, many = self.learning.statements, len(clash) > 1
        message = "These statements cannot hold together" if many else "This statement cannot hold"
        hints, repairs, projection = [], [], self.solved(clash)
        lost = next(iter(needed_but_lost(projection)), None)
        free = self._without_bounds(clash)
        if free is not None:
            assert isinstance(self.backend, OnCells)
            message += f" with each weight kept within {self.backend.bounds_text}"
        elif impossible := self._impossible(clash):
            if isinstance(self.beliefs, Rows):
                message += f", because no row with any weight in {self.source} has {impossible}"
                hints.append(
                    "Weights only move among the rows that there are. Merge categories, or add such rows."
                )
            else:
                message += f", because {self.source} rules out {impossible}"
                hints.append(f"P({impossible}) = 0, and what is ruled out stays ruled out.")
        elif lost and not all(isinstance(leaf, Blank) for leaf in leaves(lost.given)):
            message += f", except by ruling out the antecedent {lost.condition}"
            repairs += self._linear_form(lost)
        elif self._needs_equality(clash):
            message += ", since only equality is possible where < or > was written"
        if fit := self._fit(clash, innocent):
            given = (
                "the other statements" if many or innocent else self.source if free is None else "the bounds"
            )
            given = (
                "the statements that are in no other clash" if among_many and (many or innocent) else given
            )
            given = "the other" if len(self.learning.owners) == 2 and many else given
            hints.append(f"Given {given}, {fit}.")
        if free:
            hints.append(free)
        if many:
            repairs.insert(0, Repair("in turn", clash[-1], "", "To learn them in turn, {edit}."))
        spans = [statements[owner].span for owner in clash]
        return Conflict(
            message + ":", spans, "\n".join(hints), (str(fit.term), fit.low, fit.high) if fit else None
        ), repairs

    def _without_bounds(self, clash: list[int]) -> str | None:
        """If only the bounds on the weights are in the way, what the weights would be without them."""
        if not (isinstance(self.backend, OnCells) and self.backend.bounds):
            return None
        unbounded = replace(self.backend, bounds=None, divergence=KL)
        if not solve_exactly(unbounded.on(self.learning.only(clash))).solution.solved:
            return None
        if not (free := solve_exactly(unbounded).solution).solved:
            return ""
        factors = unbounded.ratio(free)[unbounded.prior > 0]
        return f"Without bounds, under kl, the factors run from {factors.min():.4g} to {factors.max():.4g}."

    def _needs_equality(self, clash: list[int]) -> bool:
        part = self.learning.only(clash)
        return any(b.strict for b in part.blocks) and self.backend.on(part, self.tame).solve().solution.solved

    def _linear_form(self, lost: Block) -> list[Repair]:
        if not (isinstance(lost, Scalar) and lost.is_probability and (term := lost.quantity(0))):
            return []
        if len(self.learning.only([lost.owner]).blocks) > 1:
            return []
        parts = [f"({text})" if " or " in text else text for text in (lost.condition, term.subject)]
        line = (
            f"Q({' and '.join(parts)}) {lost.relation} {lost.target.value[0, 0]:.12g} * Q({lost.condition})"
        )
        return [
            Repair(
                "replace",
                lost.owner,
                line,
                f"To let the antecedent be ruled out, use the linear form `{line}`.",
            )
        ]

    def _fit(self, clash: list[int], innocent: list[int]) -> _Fit | None:
        """A quantity of one statement, and values for it that fit all the other statements."""
        backend = self.backend
        if isinstance(backend, OnCells) and backend.bounds and backend.cells.count > _RANGED_CELLS:
            return None
        # A statement that only keeps the starting shares, as `by` adds, has no number for the user to change.
        statements = self.learning.statements
        for owner in sorted(clash, key=lambda i: (any(m.shares is None for m in statements[i].margins), -i)):
            others = sorted({*clash, *innocent} - {owner})
            if others and not self.solved(others).solution.solved:
                continue
            # The linear program is slow on many rows. It then takes the clash alone, and solves do the rest.
            whole = not innocent or self.learning.only(others).size <= _RANGED_ROWS
            rows = self.learning.only(others if whole else set(clash) - {owner})
            for block, row, term in self._quantities(owner):
                with suppress(LimitError):
                    low, high = ranges.ends(backend.on(ranges.watching(rows, term), KL))[:, 0].tolist()
                    origin = block.origin(self.learning.values.scope)
                    target = origin + float(block.target.value[row, 0])
                    if (target > high and block.relation != "<=") or (
                        target < low and block.relation != ">="
                    ):
                        found = _Fit(term, low, high)
                        return found if whole else self._narrowed(found, owner, others)
        return None

    def _narrowed(self, wide: _Fit, owner: int, others: list[int]) -> _Fit | None:
        """The part of a range in which solves show that the quantity fits all the `others`."""
        rest, scope = self.learning.only(others), self.learning.values.scope

        def stated(relation: str, value: float) -> Backend:
            block = scalar_at(owner, wide.term, relation, value, scope)
            return self.backend.on(rest.having((*rest.blocks, block)), self.tame)

        idle = stated(">=", wide.low - 1)
        if not (free := solve_exactly(idle)).solution.solved:
            return None
        block = idle.learning.blocks[-1]
        inside = block.origin(scope) + float(
            located(*free.totals(block), block.is_probability)[0].value[0, 0]
        )
        ends = []
        for end in (wide.low, wide.high):
            trials = (float(f"{end + share * (inside - end):.6g}") for share in _INWARDS)
            fitting = (x for x in trials if solve_exactly(stated("=", x), careful=False).solution.solved)
            ends.append(next(fitting, inside))
        return _Fit(wide.term, min(ends), max(ends), complete=False) if inside == inside else None

    def _quantities(self, owner: int) -> Iterator[tuple[Block, int, Term]]:
        for block in self.learning.only([owner]).blocks:
            for row in range(block.count if block.count <= _RANGED_LEVELS else 0):
                if term := block.quantity(row):
                    yield block, row, term

    def _impossible(self, clash: list[int]) -> str:
        """An event that the statements need and the starting beliefs rule out, if there is one."""
        part, beliefs = self.learning.only(clash), self.beliefs
        if isinstance(beliefs, Rows):
            if missing := self._missing_category(part):
                return missing
            # The combinations that no row has are not among the rows' cells, but they are among a table's.
            read = [leaf for feature in part.features for leaf in leaves(feature)]
            if not all(isinstance(leaf, Is) or (isinstance(leaf, Value) and leaf.numbers) for leaf in read):
                return ""
            names = list(dict.fromkeys(leaf.variable for leaf in read))
            if not 0 < math.prod(len(beliefs.variables[name].states) for name in names) <= _SEARCHED_WORLDS:
                return ""
            beliefs = beliefs.crossed(names)
        with suppress(LimitError):
            if isinstance(backend := choose(beliefs, part, KL).listed(), OnCells):
                return _missing_world(beliefs, backend)
        return ""

    def _missing_category(self, part: Learning) -> str:
        for block in part.blocks:
            position, mass = self.backend.before(block)
            if not mass.any():
                return block.condition
            for row in np.flatnonzero(
                (position.value == 0) & (block.target.value > 0) & block.is_probability
            )[:1]:
                if block.relation != "<=" and (term := block.quantity(int(row))):
                    within = isinstance(block, Shares) and term.condition
                    return (
                        f"{term.subject} and {term.condition}"
                        if within
                        else term.subject * (not term.condition)
                    )
        return ""


def _missing_world(beliefs: Beliefs, backend: OnCells) -> str:
    possible, worlds = backend.prior[:, 0] > 0, backend.worlds
    if possible.all() or not isinstance(worlds, Grid):
        return ""
    anywhere = solve_exactly(replace(backend, prior=np.full(backend.prior.shape, 1 / len(possible)))).solution
    if not anywhere.solved:
        return ""
    columns, impossible = backend.cells.worlds.columns, beliefs.masses(worlds) == 0
    for cell in np.flatnonzero((anywhere.masses[:, 0] > 0) & ~possible)[:1000]:
        states = {name: int(columns[name][cell]) for name in worlds.places}
        place: list[int | slice] = [int(worlds.places[name][state]) for name, state in states.items()]
        if impossible[tuple(place)]:
            for axis, name in enumerate(worlds.places):  # mention only the variables that make it so
                if impossible[(*place[:axis], slice(None), *place[axis + 1 :])].all():
                    place[axis] = slice(None)
                    del states[name]
            return show_states([beliefs.variables[name] for name in states], list(states.values()))
    return ""
