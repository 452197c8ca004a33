"""The convex problem, its dual, and what a back end must supply.

Given a prior p over worlds and rows a_j, find the q that minimises sum p f(q / p) subject to

    a_0 . q = 1 (a_0 is 1 everywhere),    a_j . q = 0, or >= 0 for an inequality.

At the minimum f'(q / p) = sum_j m_j a_j in every world. That sum is the world's *slope*, and the *multipliers* m
minimise the dual

    g(m) = sum p f*(slope) - m_0,    with m_j >= 0 for an inequality,

where f* is the convex conjugate of f. The gradient of g is each row's miss, a_j . q, and its Hessian is
sum a_i a_j dq/dslope. Under KL a back end may leave a_0 out, and minimise log sum p exp(slope) instead.

Shapes: (rows, batch) for anything about the rows, (cells, batch) for anything about the worlds, and (batch,)
for anything about a whole problem. The batch comes last, so that every loop over it is long.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ifthen.arithmetic import FLOAT, Array
from ifthen.priors.network import Network
from ifthen.status import Status
from ifthen.tolerances import LEAST, NO_MULTIPLIER


class Batched:
    """A record whose arrays all have the batch as their last axis."""

    def select(self, members: Array | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[..., members] for field in fields(self)))  # type: ignore[arg-type]

    def store(self, members: Array | slice, part: Self) -> None:
        for name, values in vars(part).items():
            if isinstance(values, np.ndarray):
                getattr(self, name)[..., members] = values
            else:
                setattr(self, name, values)


@dataclass
class Iterate(Batched):
    """The state of Newton's method."""

    multipliers: Array
    slopes: Array  # moved beside the multipliers, not derived from them, so that one near its pole keeps its digits
    pivots: Array  # of the last step; see `linear.solve_symmetric`
    converged: Array
    refuted: Array  # whether the steps have proved that the rows cannot hold

    @classmethod
    def at(cls, multipliers: Array, slopes: Array) -> Self:
        return cls(multipliers, slopes, multipliers * 0 + 1, *np.zeros((2, multipliers.shape[1]), dtype=bool))


@dataclass
class Point:
    """The sums over the worlds at some multipliers."""

    masses: Array
    gradient: Array
    scale: Array | None = None  # of each row's terms: sum |a_j| q
    ratio: Any = None  # q / p, and
    sensitivity: Any = 1  # d log(ratio) / d slope, where the cells are listed

    def misses(self, multipliers: Array, inequality: Array) -> Array:
        """Each row's relative miss. An inequality without a multiplier may hold with room to spare."""
        assert self.scale is not None
        misses = np.abs(self.gradient)
        if inequality.any():
            misses = np.where(inequality[:, None] & (multipliers == 0) & (self.gradient > 0), 0, misses)
        return np.asarray(FLOAT.array(misses) / np.maximum(FLOAT.array(self.scale), LEAST))


@dataclass(frozen=True)
class Ridge:
    """Makes the rows that are `soft` give way: they hold as a_j . q = offset - size * m_j.

    That adds size * m^2 / 2 - offset * m to the dual. Both arrays are 0 for the other rows.
    """

    soft: Array  # (rows,)
    size: Array
    offset: Array

    def select(self, members: Array | slice) -> "Ridge":
        return Ridge(self.soft, self.size[:, members], self.offset[:, members])

    def apply(self, point: Point, multipliers: Array) -> None:
        give = self.size * multipliers
        point.gradient = point.gradient + (give - self.offset)
        if point.scale is not None:
            # A row that is held at 0, and whose worlds are empty, would have no terms but its rounding.
            point.scale = point.scale + np.abs(give) + np.abs(self.offset) + self.size * NO_MULTIPLIER


@dataclass
class Solution(Batched):
    """The outcome of a convex problem, whichever back end took it."""

    masses: Array  # of the cells, where they are listed; NaN unless the status is SOLVED
    multipliers: Array  # of the stated rows
    forcing: Array  # whether the row helps to rule out worlds that the prior allows
    residual: Array  # the worst relative error in a constraint or an optimality condition
    status: Array
    network: Network | None = None  # the posterior, where the worlds are not listed

    @property
    def solved(self) -> bool:
        return not np.count_nonzero(self.status)

    @property
    def settled(self) -> bool:
        """Whether every member has either an answer or a proof that it has none."""
        return not (self.status == Status.UNSOLVED).any()


@dataclass(frozen=True)
class Support:
    """The worlds to which some solution gives mass, and what the rows come to on those."""

    worlds: Any  # in the back end's own form
    possible: Array  # (batch,): false if no world is left, which is a conflict
    inequality: Array  # (rows,): the inequalities that may hold strictly; the others act as equalities
    kept: Array  # (rows,): rows that imply all the rest on those worlds
    forcing: Array  # (rows, batch): see `Solution`


class Line(ABC):
    """The dual along one Newton step, as a function of the step's length."""

    first: Array  # the length to try first
    descends = False  # whether that needs no search
    overshoot = 0.01  # the derivative that may pass as 0, as a share of the one at the start

    def probe(self, length: Array) -> tuple[Array, Array, Array]:
        """How much the derivative has risen, the second derivative, and whether both are mostly rounding."""
        raise NotImplementedError

    @abstractmethod
    def move(self, state: Iterate, length: Array) -> Array:
        """Move the state's slopes, and say for each member whether another step is worth taking."""


class Columns(ABC):
    """The worlds of one problem as the columns of a linear program, with an entry for each stated row."""

    listed: Array  # (rows, worlds): all that are still possible, or a few of them

    @abstractmethod
    def rule_out(self, prices: Array, forced: Array, clarity: float) -> bool:
        """Drop the worlds that are worth less than 0 at prices at which none is worth more. True if any were.

        `forced` marks the listed ones among them. Each falls short by at least the share `clarity` of its terms.
        """

    @abstractmethod
    def rule_out_plainly(self, inequality: Array) -> Array:
        """Drop the worlds that rows of one sign exclude, where that is cheap. Returns those rows."""

    def best_world(self, prices: Array) -> Array | None:
        """The column of the unlisted world that is worth most at these prices, if it is worth more than 0."""
        return None

    @property
    @abstractmethod
    def worlds(self) -> Any:
        """The worlds that are left, as `Support.worlds`."""


class Smooth(ABC):
    """A prior, its rows and a divergence, as Newton's method and the check need them."""

    inequality: Array  # (rows,)
    ridge: Ridge | None = None
    first = 1  # the index of the first stated row: 1 after a_0, and 0 without it
    aim = 0.0  # a miss at which to stop; with 0, exact Newton steps go on until they vanish
    patience = 4  # steps within which a miss below the tolerance must halve, if there is an aim
    quick_iterations = 70

    @property
    def has_floats(self) -> bool:
        return True

    # Newton's method

    @abstractmethod
    def start(self) -> Iterate: ...

    @abstractmethod
    def at(self, state: Iterate) -> Point:
        """The sums, with their `scale` if there is an aim."""

    @abstractmethod
    def step(self, state: Iterate, point: Point) -> Array:
        """A Newton step that leaves the inequalities' multipliers nonnegative, by this back end's Hessian."""

    @abstractmethod
    def line(self, state: Iterate, point: Point, step: Array) -> Line: ...

    @abstractmethod
    def refutes(self, prices: Array) -> Array:
        """Whether the rows combine, at these prices, into one that no beliefs can meet."""

    def select(self, members: Array | slice) -> Self:
        """Some members of the batch."""
        return self

    # The check

    @abstractmethod
    def measure(self, state: Iterate) -> tuple[Point, Array]:
        """The sums taken afresh, and the worst gap between f'(q / p) and the slope that the multipliers give."""

    @abstractmethod
    def is_interior(self, state: Iterate, point: Point, residual: Array) -> Array:
        """Whether the point shows that no zeros are forced, and that rounding has done no harm."""

    def answer(self, solution: Solution, point: Point) -> None:
        """Put the point's beliefs into the solution."""
        solution.masses = point.masses


class Dual(Smooth):
    """With what it takes to find forced zeros. Sums and maxima over the worlds are all that a back end adds."""

    failed: Iterate | None = None  # where the quick way ended without an answer
    final_aim = 0.0  # for the last resort, if that is to go further than the `aim`
    few_rows = 24  # that the simplex method takes without a look by Newton's method first
    most_rows = 2**31  # that it can take at all

    @property
    def final_iterations(self) -> int:
        """The most that a last resort may take, for it to end in seconds."""
        return 2**31

    @property
    def starts_solved(self) -> bool:
        """Whether the start is a closed form that is likely to pass the check as it is."""
        return False

    @property
    def is_plain(self) -> bool:
        """Whether the start is the answer, as it is when no row is left."""
        return len(self.inequality) == self.first

    @abstractmethod
    def blank(self) -> Solution:
        """An outcome without an answer, with a multiplier for every row, a_0 included."""

    def redundancies(self, state: Iterate, point: Point) -> tuple[Array, Array] | None:
        """If rows repeat each other: (rows, k) prices that change no slope, and each row's standard deviation."""
        return None

    # Forced zeros

    @abstractmethod
    def plain_support(self) -> Support:
        """What is left once each row of one sign, such as a certainty, has ruled out its own worlds."""

    def pruned(self, support: Support) -> Support:
        """Without the inequalities that no world fails. With a multiplier, one would drive its worlds to 0."""
        return support

    @abstractmethod
    def within(self, support: Support) -> Self:
        """The problem on the support's worlds and kept rows."""

    @abstractmethod
    def widened(self, support: Support, part: Solution, whole: Solution) -> None:
        """Put the beliefs of a solution `within` the support into one on all the worlds."""

    @abstractmethod
    def only(self, rows: Array, worlds: Any = None) -> "Dual":
        """The problem with some of the stated rows, counted from 0, and on some of the worlds if given."""

    @abstractmethod
    def screening(self, worlds: Any = None) -> "Dual":
        """The tamest problem with the same feasible set, perhaps on some of the worlds."""

    @abstractmethod
    def suspicion(self, state: Iterate) -> Array:
        """After Newton's method has found no interior point, how much each stated row seems to blame."""

    @abstractmethod
    def columns(self) -> Columns: ...

    def vanishing(self, state: Iterate) -> tuple[Array, Array] | None:
        """Where the simplex method cannot take enough rows: listed cells that Newton's step itself shows to be
        forced zeros, and the rows that force them."""
        return None

    def in_floats(self) -> Self:
        """The same problem, with its rows rounded."""
        return self

    def in_decimals(self) -> Self | None:
        """The same problem in 80 digits, from its exact numbers, unless that would take too long."""
        return None

    @property
    def has_printed_floats(self) -> bool:
        """For a problem in decimals, whether the last digits of some numbers may be a float's rounding."""
        return True

    @property
    def has_faint_entries(self) -> bool:
        """Whether one row's rounding may be a true contradiction of another, whose terms are far smaller."""
        return False

    @property
    def may_need_more_digits(self) -> bool:
        """For a problem in decimals that has `failed`, whether it is worth another try with more."""
        return False
