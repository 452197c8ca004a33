"""The tangent of a statement that is not linear.

Such a statement is g(t) = 0, or >= 0, in a few terms t_i = E[f_i; G_i] / Q(G_i). Once the numbers
x = (t, log Q(G)) are fixed, its tangent is linear in Q:

    g(t) + sum_i (dg / dt_i) E[f_i - t_i; G_i] / Q(G_i) = 0, or >= 0.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Constraint
from ifthen.compiler.expressions import Constant, Term
from ifthen.engine.structured.request import Request
from ifthen.engine.structured.sides import Evaluator, split
from ifthen.solvers.structured.constraints import COMPLEX_STEP
from ifthen.worlds.beliefs import Worlds
from ifthen.worlds.features import ALWAYS, Feature


class Tangent(NamedTuple):
    gap: float  # g
    size: float  # of its two sides together
    coefficients: Array  # (2, terms): on each term's top, and on its condition

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.gap + self.coefficients.sum()))


@dataclass(frozen=True, eq=False)
class PieceOnWorlds:
    """One smooth piece of a statement, on worlds that tell its terms' values apart."""

    worlds: Worlds
    terms: list[Term]
    values: Array  # (2, terms, worlds): each term's top, which is f on G and 0 elsewhere, and its condition G
    sides: Evaluator  # of the terms' values
    equality: bool
    clearance: float

    @classmethod
    def of(cls, request: Request, index: int) -> Self:
        piece = request.pieces[index]
        terms = piece.terms
        worlds = request.beliefs.worlds(feature for term in terms for feature in term.features)
        values = np.empty((2, len(terms), *worlds.shape))
        for position, term in enumerate(terms):
            values[0, position], values[1, position] = (f.on(worlds.columns) for f in term.features)

        def of_term(term: Term) -> Evaluator:
            position = terms.index(term)
            return lambda inputs: split(inputs[position])

        sides = piece.evaluator(request.numbers, of_term)
        return cls(
            worlds,
            terms,
            values.reshape(2, len(terms), -1),
            sides,
            piece.equality,
            request.piece_clearances[index],
        )

    def numbers(self, masses: Array) -> Array:
        """x, as (2, terms)."""
        tops, totals = self.values @ masses
        return np.array([tops / totals, np.log(totals)])

    def units(self, masses: Array) -> Array:
        """Of x: each term's standard deviation, and 1 for a logarithm."""
        values, logs = self.numbers(masses)
        variances = (self.values[0] - values[:, None] * self.values[1]) ** 2 @ masses / np.exp(logs)
        return np.array([np.where(variances > 0, np.sqrt(variances), 1), np.ones(len(values))])

    def tangent(self, numbers: Array) -> Tangent:
        values, logs = numbers
        steps = COMPLEX_STEP * np.where(values == 0, 1, np.abs(values))
        left, right = self.sides(values[:, None] + 1j * np.diag(steps))
        gaps = np.broadcast_to(left - right * math.exp(self.clearance), values.shape)
        slopes, size = gaps.imag / steps / np.exp(logs), float((left + right).real.max()) or 1.0
        return Tangent(float(gaps[0].real), size, np.array([slopes, -slopes * values]))

    def row(self, coefficients: Array) -> Array:
        """The tangent in each world, without g."""
        return np.asarray(coefficients.ravel() @ self.values.reshape(coefficients.size, -1))

    def constraint(self, gap: float, coefficients: Array) -> Constraint:
        totals: dict[Feature, float] = {ALWAYS: gap}
        for term, own in zip(self.terms, coefficients.T.tolist(), strict=True):
            for feature, coefficient in zip(term.features, own, strict=True):
                totals[feature] = totals.get(feature, 0) + coefficient
        terms = tuple((feature, Constant(Fraction(total))) for feature, total in totals.items())
        return Constraint(terms, self.equality)
