"""What a learned comparison comes to: a target, a distribution, a linear constraint or a curved one."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import NamedTuple

from ifthen.compiler.constraints import Bound, Constraint, Nonlinear, Statement, joined, target_constraint
from ifthen.compiler.distributions import distribution
from ifthen.compiler.expressions import (
    Atom,
    Constant,
    Expression,
    Quantile,
    Symbol,
    Term,
    apply,
    atoms,
    complement,
    minus,
    substituted,
    varies,
)
from ifthen.compiler.linear import isolated, linear_constraint
from ifthen.compiler.names import Names
from ifthen.compiler.quantiles import cut, quantile_constraints, tail_mean
from ifthen.errors import InputError, Span
from ifthen.language import syntax as s
from ifthen.worlds import features as f
from ifthen.worlds.variables import Variable, share_rounding

_STRICT = "In `{}`, < and > were taken to include equality; otherwise no beliefs would be closest."
_DASHED = re.compile(r"([0-9.]+%?)(?:-| ?[–—] ?)([0-9.]+%?)")


class Link(NamedTuple):
    """One comparison of a chain, with its Q terms on the `left`. The `relation` is =, <= or >=."""

    span: Span
    left: s.Node
    relation: str
    right: s.Node
    strict: bool

    @property
    def text(self) -> str:
        return f"{self.left.span.text} {self.relation} {self.right.span.text}"


@dataclass
class Comparisons:
    """Compiles the comparisons of one stage.

    `fixed` gathers the means and quantiles that they set exactly. A spread, a correlation or a tail mean is
    linear once those are known.
    """

    names: Names
    fixed: dict[Atom, Expression] = field(default_factory=dict)

    def statement(
        self, node: s.Node, exact: bool = True, by: Sequence[Variable] = (), groups: Sequence[s.Node] = ()
    ) -> Statement:
        """`exact` is False if the statement is partly trusted. With `by`, it holds in each of the `groups`."""
        if not by and (simple := _plain_target(node)):
            return self._related(simple, exact)
        whole = self.names.expanded(node)
        parts = []
        for chain in whole.parts if isinstance(whole, s.Logic) and whole.connective == "and" else (whole,):
            if not isinstance(chain, s.Comparison):
                if isinstance(chain, s.Application):
                    self.names.expression(chain)  # it is not a function
                hint = (
                    "Write, say, Q(A) = 0.3. Alternatives and negations of such statements cannot be learned."
                )
                raise InputError("Expected a comparison.", chain.span, hint)
            operands = self._about_posterior(chain)
            own = [
                self._link(_oriented(chain.span, *link), exact, by, groups)
                for link in zip(operands, chain.relations, operands[1:], strict=False)
            ]
            if isinstance(chain, s.Around):
                own[0] = replace(own[0], bounds=(*self._around(chain), *own[0].bounds))
            parts += own
        found = joined(node.span, parts)
        return replace(found, notes=(*found.notes, _STRICT.format(node.span.text))) if found.strict else found

    def _about_posterior(self, chain: s.Comparison) -> tuple[s.Node, ...]:
        """The operands, with a lone P read as Q: `learn P(C | A) = 0.9` can only be about the new beliefs."""
        operands = _clipped(chain) if isinstance(chain, s.Around) else chain.operands
        terms = [term for operand in operands for term in _terms(operand)]
        if any(term.side == "Q" for term in terms):
            return operands
        if len(terms) == 1:
            return tuple(_changed(operand, lambda term: replace(term, side="Q")) for operand in operands)
        for operand in operands:
            self.names.expression(operand)  # an unknown name is the likelier fault
        message = (
            "It is not clear which of these are the new beliefs."
            if terms
            else "This says nothing about beliefs."
        )
        raise InputError(
            message, chain.span, "Write Q for the new beliefs and P for the old, as in Q(A) = P(B)."
        )

    def _around(self, chain: s.Around) -> list[Bound]:
        centre, width = map(self.names.expression, (chain.centre, chain.width))
        if varies(width):
            return []
        bounds = [Bound(width, chain.width.span, "A width", math.inf)]
        if isinstance(chain.operands[1], s.Probability) and isinstance(centre, Constant | Symbol):
            bounds += [
                Bound(centre, chain.centre.span, "A probability", 1),
                Bound(width, chain.width.span, "A width", 1),
            ]
        return bounds

    def _link(self, link: Link, exact: bool, by: Sequence[Variable], groups: Sequence[s.Node]) -> Statement:
        if link.relation == "=" and (whole := distribution(link.left, link.right, self.names, by)):
            return whole
        if not by:
            return self._related(link, exact)
        parts = [
            self._related(
                link._replace(left=_within(link.left, group), right=_within(link.right, group)), exact
            )
            for group in groups
        ]
        return replace(joined(link.span, parts), meaning=(link.text,))

    def _related(self, link: Link, exact: bool) -> Statement:
        quantity, value = self.names.expression(link.left), self.names.expression(link.right)
        if not varies(quantity):
            raise InputError("Each comparison in a statement must speak of Q.", link.span)
        if isinstance(link.right, s.Call) and isinstance(value, Constant) and value.value < 0:
            _refuse_dashed_range(link)
        if isinstance(quantity, Term) and not varies(value):
            stated = isinstance(value, (Constant, Symbol)) and not quantity.is_mean
            bound = Bound(value, link.right.span, "A probability", 1 if stated else None)
            digits = written_rounding(link.right, value) if link.relation == "=" and stated else None
            target = self._target(quantity, link.relation, value, link.strict, exact, digits)
            meaning = (f"{quantity} {link.relation} ", value)
            return Statement(link.span, meaning, (bound,), (target,), strict=link.strict)
        if isinstance(quantity, Quantile) and not quantity.tail:
            return self._quantile(link, quantity, value, exact)
        bounds = [] if varies(value) else _statistic_bounds(link, value)
        spreads = [
            t for t in _terms(link.left) + _terms(link.right) if isinstance(t, s.Statistic) and t.side == "Q"
        ]
        known = self._known(minus(quantity, value)) if spreads else {}
        settled = [substituted(side, known) if known else side for side in (quantity, value)]
        constraint = self._linear(settled[0], link.relation, settled[1], link.strict, exact)
        if constraint is None:
            difference = _difference(quantity, link.relation, value)
            if not (exact or varies(value)):
                difference = _difference(*isolated(quantity, link.relation, value))
            curved = Nonlinear(difference, link.relation == "=")
            return Statement(
                link.span,
                (link.text,),
                tuple(bounds),
                nonlinear=(curved,),
                strict=link.strict,
                notes=_balancing_notes(link, quantity, value) if self.names.rows and exact else (),
            )
        bounds += [Bound(coefficient, link.span) for _, coefficient in constraint.terms]
        return Statement(link.span, (link.text,), tuple(bounds), (constraint,), strict=link.strict)

    def _target(
        self,
        term: Term,
        relation: str,
        value: Expression,
        strict: bool,
        exact: bool,
        rounding: float | None = None,
    ) -> Constraint:
        if exact and relation == "=" and term.is_mean:
            self.fixed.setdefault(term, value)
        return target_constraint(term, relation, value, complement(value), strict, rounding)

    def _linear(
        self, left: Expression, relation: str, right: Expression, strict: bool, exact: bool
    ) -> Constraint | None:
        if not varies(left):
            left, relation, right = right, s.REVERSED[relation], left
        direct = linear_constraint(_difference(left, relation, right), relation == "=", strict)
        if varies(right):
            return direct
        left, relation, right = isolated(left, relation, right)
        if isinstance(left, Term) and (left.is_mean or not direct):
            return self._target(left, relation, right, strict, exact)
        return direct or linear_constraint(_difference(left, relation, right), relation == "=", strict)

    def _known(self, expression: Expression) -> dict[Atom, Expression]:
        """What can stand for the atoms of a spread or a tail mean, now that the stage fixes some of them."""
        found = list(dict.fromkeys(atom for atom in atoms(expression) if varies(atom)))
        known: dict[Atom, Expression] = {}
        for atom in found:
            threshold = self.fixed.get(replace(atom, tail=None)) if isinstance(atom, Quantile) else None
            if isinstance(atom, Quantile) and isinstance(threshold, Constant):
                known[atom] = tail_mean(atom, threshold) if atom.tail else threshold
        products = [x for x in found if isinstance(x, Term) and isinstance(x.feature, f.Computed)]
        if products and linear_constraint(expression, True, False) is None:
            free = [atom for atom in found if atom not in self.fixed] or products[:1]
            known |= {atom: self.fixed[atom] for atom in found if atom in self.fixed and atom not in free}
        return known

    def _quantile(self, link: Link, atom: Quantile, value: Expression, exact: bool) -> Statement:
        if not isinstance(value, Constant):
            hint = "Write, say, quantile(x, 0.05) = -0.1."
            raise InputError("A quantile can only be compared with a plain number.", link.right.span, hint)
        if exact and link.relation == "=":
            self.fixed.setdefault(atom, value)
        number = float(value.value)
        found = quantile_constraints(
            atom, link.relation, number, self._occurs(cut(atom.term, "=", number).feature)
        )
        meaning = " and ".join(f"{each.quantity} {each.relation} {float(atom.level):g}" for each in found)
        return Statement(link.span, (meaning,), scalars=found)

    def _occurs(self, event: f.Feature) -> bool:
        if isinstance(event, f.Is):
            return any(event.states)
        if not self.names.rows:
            return True
        columns = {
            leaf.variable: self.names.rows.variables.use(leaf.variable).values for leaf in f.leaves(event)
        }
        return bool(event.on(columns).any())


def _refuse_dashed_range(link: Link) -> None:
    """In prose 10-20 is a range, and as a difference it would pass for -10."""
    if link.relation == "=" and (ends := _DASHED.fullmatch(link.right.span.text)):
        raise InputError(
            f"{ends[0]} could be a range or a difference.",
            link.right.span,
            f"For the range, write `{link.left.span.text} in [{ends[1]}, {ends[2]}]`. "
            f"To subtract, write {ends[1]} - {ends[2]}.",
        )


def _balancing_notes(link: Link, left: Expression, right: Expression) -> tuple[str, ...]:
    """Who equates the means of two groups often means to reweight only one."""
    if not (link.relation == "=" and isinstance(left, Term) and isinstance(right, Term)):
        return ()
    if not (left.is_mean and left.feature == right.feature and left.condition and right.condition):
        return ()
    line = f"learn balance {left.subject} of {left.condition} to {right.condition}"
    return (f"`{link.text}` reweights both groups. To leave the second as it is, write `{line}`.",)


def written_rounding(node: s.Node, value: Expression) -> float | None:
    """How far the digits of a share leave it open; None unless it is a constant."""
    if isinstance(node, s.Number):
        return share_rounding(node.value)
    return 0.0 if isinstance(value, Constant) else None


def _plain_target(node: s.Node) -> Link | None:
    """The link of `Q(...) = number`: the commonest statement, which needs no sorting out."""
    if isinstance(node, s.Comparison) and node.relations == ("=",):
        left, right = node.operands
        if isinstance(left, s.Probability) and left.side == "Q" and isinstance(right, s.Number):
            return Link(node.span, left, "=", right, False)
    return None


def _oriented(span: Span, left: s.Node, written: str, right: s.Node) -> Link:
    if written == "!=":
        raise InputError(
            "No beliefs are closest among those where two numbers merely differ.", span, "Use =, <= or >=."
        )
    relation = written if written.endswith("=") else written + "="
    if all(term.side == "P" for term in _terms(left)):
        left, relation, right = right, s.REVERSED[relation], left
    return Link(span, left, relation, right, not written.endswith("="))


def _difference(left: Expression, relation: str, right: Expression) -> Expression:
    return minus(right, left) if relation == "<=" else minus(left, right)


def _terms(node: s.Node) -> list[s.Probability | s.Statistic]:
    if isinstance(node, s.Probability | s.Statistic):
        return [node]
    if isinstance(node, s.Call | s.Vector | s.End):
        return [term for part in s.children(node) for term in _terms(part)]
    return []


def _changed(node: s.Node, change: Callable[[s.Probability | s.Statistic], s.Node]) -> s.Node:
    """The arithmetic with each of its terms changed."""
    if isinstance(node, s.Probability | s.Statistic):
        return change(node)
    return s.rebuilt(node, lambda part: _changed(part, change))


def _within(node: s.Node, group: s.Node) -> s.Node:
    return _changed(node, lambda term: replace(term, given=s.both(term.given, group)))


def _clipped(chain: s.Around) -> tuple[s.Node, ...]:
    """The operands, with the ends cut to 0 and 1 if they are numbers that bound a probability."""
    low, subject, high = chain.operands
    if not (
        isinstance(subject, s.Probability)
        and isinstance(chain.centre, s.Number)
        and isinstance(chain.width, s.Number)
    ):
        return chain.operands
    zero, one = (s.Number(chain.span, Decimal(end)) for end in (0, 1))
    return s.Call(low.span, "max", (low, zero)), subject, s.Call(high.span, "min", (high, one))


def _statistic_bounds(link: Link, value: Expression) -> list[Bound]:
    kind = link.left.kind if isinstance(link.left, s.Statistic) else ""
    if kind == "corr":
        return [Bound(apply("abs", value), link.right.span, "The size of a correlation", 1)]
    what = {"sd": "A standard deviation", "variance": "A variance"}.get(kind)
    return [Bound(value, link.right.span, what, math.inf)] if what and link.relation != ">=" else []
