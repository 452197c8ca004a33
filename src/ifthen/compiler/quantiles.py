"""Quantiles and tail means as linear constraints, once the quantile's value v is known."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from ifthen.compiler.constraints import Constraint, Nonlinear, target_constraint
from ifthen.compiler.expressions import ZERO, Constant, Expression, Quantile, Term, apply, complement, minus
from ifthen.compiler.linear import isolated
from ifthen.worlds import features as f


class TailView(NamedTuple):
    """A tail mean whose quantile the stage leaves free, in a relation to a value that does not depend on Q."""

    atom: Quantile
    relation: str
    value: Expression

    def at(self, threshold: float) -> tuple[Constraint, ...]:
        """The constraints that the quantile is `threshold`, a value that occurs, and the tail mean is `value`."""
        quantile = Constant(Fraction(repr(threshold)))
        mean, _, target = isolated(tail_mean(self.atom, quantile), "=", self.value)
        assert isinstance(mean, Term)
        return target_constraint(mean, "=", target, ZERO), *quantile_constraints(
            self.atom, "=", threshold, True
        )


def tail_view(curve: Nonlinear) -> TailView | None:
    atom, relation, value = isolated(curve.expression, "=" if curve.equality else ">=", ZERO)
    return TailView(atom, relation, value) if isinstance(atom, Quantile) and atom.tail else None


def quantile_constraints(
    atom: Quantile, relation: str, number: float, occurs: bool
) -> tuple[Constraint, ...]:
    """A p-quantile v has Q(x < v) <= p <= Q(x <= v), which is one equation unless x = v `occurs`."""
    at_least, at_most, level = ("<", "<="), ("<=", ">="), Constant(atom.level)
    links = {"<=": [at_most], ">=": [at_least], "=": [at_least, at_most] if occurs else [("<=", "=")]}[
        relation
    ]
    return tuple(
        target_constraint(cut(atom.term, sign, number), own, level, complement(level)) for sign, own in links
    )


def _operand(term: Term) -> f.Operand:
    assert isinstance(term.feature, f.Numeric)
    return term.feature.formula if isinstance(term.feature, f.Computed) else term.feature


def cut(mean: Term, sign: str, number: float) -> Term:
    """The probability that what the term averages stands in this relation to a number."""
    values, text = _operand(mean), f"{mean.subject} {sign} {number:.15g}"
    event: f.Event = f.Exceeds(f.Operation("+", (values, -number)), sign, text)
    if isinstance(values, f.Value) and values.numbers:
        event = f.Is(values.variable, tuple(f.COMPARISONS[sign](values.numbers, number).tolist()))
    elif isinstance(values, f.Value):
        event = f.Compares(values.variable, sign, number)
    return replace(mean, feature=event, subject=text)


def tail_mean(atom: Quantile, threshold: Constant) -> Expression:
    """v + (E min(x, v) - v) / p for the lower tail, where v is a p-quantile; with max and 1 - p for the upper."""
    function, share = ("min", atom.level) if atom.tail == "lower" else ("max", 1 - atom.level)
    number, term = float(threshold.value), atom.term
    text = f"{function}({term.subject}, {number:.15g})"
    capped = f.Computed(f.Operation(function, (_operand(term), number)), text, term.given)
    excess = minus(replace(term, feature=capped, subject=text), threshold)
    return apply("+", threshold, apply("/", excess, Constant(share)))
