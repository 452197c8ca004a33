"""A stage's statements as constraints on moments, for the structured solver."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Term
from ifthen.engine.structured.request import Request
from ifthen.engine.structured.sides import Evaluator, SmoothPiece
from ifthen.solvers.structured.constraints import MomentConstraints, NonlinearConstraint
from ifthen.worlds.beliefs import Beliefs, Worlds
from ifthen.worlds.features import ALWAYS, Columns, Feature, Numeric, conjunction, leaves, negation

Mixture = tuple[tuple[Feature, float], ...]  # stands for the positive part of a weighted sum of features


@dataclass(eq=False)
class Translation:
    """`mixtures` numbers the moments' functions. `owners` gives the statement of each of the `constraints`."""

    request: Request
    owners: list[int]
    constraints: MomentConstraints = field(init=False)
    mixtures: dict[Mixture, int] = field(default_factory=dict)
    # By the moment of an event that must stay possible: its statement, and the event as text.
    antecedents: dict[int, tuple[int, str]] = field(default_factory=dict)
    # By each constraint that is a certainty, the moment of its condition, which may be ruled out.
    dispensable: dict[int, int] = field(default_factory=dict)
    trivial_zeros: dict[tuple[int, frozenset[int]], None] = field(default_factory=dict)
    # The moments of the events within terms that are not linear.
    events: list[int] = field(default_factory=list)
    # For terms that no constraint needs: the moments of the top's positive and negative parts, and the condition.
    watched: dict[Term, tuple[int, int, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, request: Request, watched: Sequence[Term] = ()) -> Self:
        stage, pieces = request.stage, request.pieces
        self = cls(request, request.row_owners.tolist())
        pairs = [self._linear(index) for index in range(len(stage.constraints))]
        nonlinear = [self._nonlinear(index, piece) for index, piece in enumerate(pieces, len(pairs))]
        for term in watched:
            top, given = term.features
            self.watched[term] = self._moment((top, 1)), self._moment((top, -1)), self._moment((given, 1))
        left, right = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        inequality = np.array(
            [not c.equality for c in stage.constraints] + [not p.equality for p in pieces], bool
        )
        events = [self._moment((ALWAYS, 1)), *dict.fromkeys([*self.antecedents, *self.events])]
        (softness, offsets), conditions = request.penalties, np.full(len(inequality), events[0])
        masses = np.ones(len(inequality))
        for index, mass in enumerate(request.ridge_masses):
            if mass > 0:
                conditions[index], masses[index] = self._moment((stage.constraints[index].given, 1)), mass
        self.constraints = MomentConstraints(
            len(self.mixtures),
            left,
            right,
            nonlinear,
            inequality,
            np.array([c.strict * request.clearance for c in stage.constraints] + request.piece_clearances),
            softness / masses**2,
            offsets / masses,
            conditions,
            np.array(list(self.antecedents), dtype=np.intp),
            np.array(events),
            [(index, zeros) for index, zeros in self.trivial_zeros if not softness[index]],
        )
        return self

    @property
    def features(self) -> list[Feature]:
        own = [feature for mixture in self.mixtures for feature, _ in mixture]
        return list(dict.fromkeys(own + self.request.stage.features))

    @property
    def terms(self) -> list[Term]:
        """The probabilities and means that the statements speak of."""
        targets = [c.quantity for c in self.request.stage.constraints if c.quantity]
        return list(dict.fromkeys(targets + [term for piece in self.request.pieces for term in piece.terms]))

    @property
    def likelihoods(self) -> list[Mixture]:
        statements = self.request.stage.statements
        return [
            tuple(
                zip((event for event, _ in statements[index].likelihood), values[:, 0].tolist(), strict=True)
            )
            for index, values in self.request.numbers.likelihoods.items()
        ]

    def _moment(self, *terms: tuple[Feature, float]) -> int:
        return self.mixtures.setdefault(terms, len(self.mixtures))

    def _linear(self, index: int) -> tuple[int, int]:
        numbers = self.request.numbers
        constraint, coefficients = numbers.stage.constraints[index], numbers.coefficients[index]
        terms = [(f, c) for (f, _), c in zip(constraint.terms, coefficients[:, 0].tolist(), strict=True)]
        pair = self._moment(*terms), self._moment(*((feature, -c) for feature, c in terms))
        if constraint.given != ALWAYS:
            given = self._moment((constraint.given, 1))
            if numbers.certain(index)[0] and not self.request.penalties[0][index]:
                self.dispensable[index] = given
            else:
                self.antecedents[given] = self.owners[index], constraint.condition
        if not constraint.is_probability:
            self.trivial_zeros[index, frozenset(pair if constraint.equality else pair[1:])] = None
        return pair

    def _nonlinear(self, index: int, piece: SmoothPiece) -> NonlinearConstraint:
        reads: dict[int, int] = {}

        def place(feature: Feature, sign: float = 1) -> int:
            return reads.setdefault(self._moment((feature, sign)), len(reads))

        def of_term(term: Term) -> Evaluator:
            top, given = term.features
            above, total = place(top), place(given)
            if given != ALWAYS:
                self.antecedents[self._moment((given, 1))] = piece.owner, term.condition
            self.trivial_zeros[index, frozenset([self._moment((top, 1))])] = None
            if isinstance(term.feature, Numeric):
                below = place(top, -1)
                return lambda moments: (moments[above] / moments[total], moments[below] / moments[total])
            rest = self._moment((conjunction(given, negation(term.feature)), 1))
            self.trivial_zeros[index, frozenset([rest])] = None
            self.events += [self._moment((top, 1)), rest]
            return lambda moments: (moments[above] / moments[total], np.zeros(1))

        sides = piece.evaluator(self.request.numbers, of_term)
        return NonlinearConstraint(np.array(list(reads)), sides)


def variables_of(mixture: Mixture) -> frozenset[str]:
    return frozenset(leaf.variable for feature, _ in mixture for leaf in leaves(feature))


def on_worlds(
    beliefs: Beliefs, mixtures: list[Mixture], worlds: Worlds | None = None
) -> tuple[Worlds, Array]:
    """Worlds that tell the functions' values apart, and those values: (functions, worlds)."""
    worlds = worlds or beliefs.worlds(feature for mixture in mixtures for feature, _ in mixture)
    return worlds, evaluated(mixtures, worlds.columns, worlds.shape).reshape(len(mixtures), -1)


def evaluated(mixtures: list[Mixture], columns: Columns, shape: tuple[int, ...]) -> Array:
    """The functions on some worlds, one after another along the first axis."""
    features = {feature for mixture in mixtures for feature, _ in mixture}
    on = {feature: feature.on(columns) for feature in features}
    values = np.zeros((len(mixtures), *shape))
    for index, mixture in enumerate(mixtures):
        terms = [coefficient * on[feature] for feature, coefficient in mixture]
        total = sum(terms)
        values[index] = np.where(total > 4e-16 * sum(map(np.abs, terms)), total, 0)  # terms may cancel
    return values
