"""What the learned sentences of a stage mean: linear constraints on Q, margins, likelihoods, or curved constraints."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ifthen.compiler import distributions, lists
from ifthen.compiler.choices import READINGS
from ifthen.compiler.comparisons import Comparisons, written_rounding
from ifthen.compiler.constraints import Bound, Nonlinear, Statement, Trust, joined, target_constraint
from ifthen.compiler.events import pointing_at
from ifthen.compiler.expressions import (
    ONE,
    ZERO,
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
    reach,
    substituted,
    varies,
)
from ifthen.compiler.names import Names
from ifthen.compiler.quantiles import tail_view
from ifthen.errors import InputError
from ifthen.language import syntax as s
from ifthen.language.phrases import around
from ifthen.language.tokens import quoted
from ifthen.worlds.features import in_state, negation
from ifthen.worlds.variables import Variable

MINOR_PREMISE = "the minor premise of "  # and an inference's name: the place given for that statement


def compile_stage(
    nodes: Sequence[s.Node], names: Names, derived: Mapping[str, Expression], reading: str
) -> list[Statement]:
    """A statement for each node, except that separate shares may merge, and that each `by` adds one."""
    compiler = _Compiler(names, reading, Comparisons(names))
    statements = [compiler.statement(node) for node in nodes]
    known = 0
    # A later line may fix what an earlier one needs.
    while known < (known := len(compiler.comparisons.fixed)):
        statements = [
            compiler.statement(n) if x.nonlinear else x for n, x in zip(nodes, statements, strict=True)
        ]
    for statement in statements:
        _require_fixed_numbers(statement, derived)
    statements = [_pooled(x) if x.nonlinear and x.trust else x for x in statements]
    statements = distributions.with_complete_sets(statements, names)
    return statements + _kept_groups(nodes, statements, names)


def compile_observation(node: s.Node, names: Names, derived: Mapping[str, Expression]) -> list[Statement]:
    """Findings and likelihoods, all as likelihoods: those act by Bayes' rule under every divergence."""
    plain = isinstance(node, s.Assertion) and not node.antecedent and not node.qualifiers
    if isinstance(node, s.Assertion) and plain and not node.degree:
        event = node.event
        findings = event.parts if isinstance(event, s.Logic) and event.connective == "and" else (event,)
        return [_finding(finding, names) for finding in findings]
    if isinstance(node, s.Likelihood) or (
        isinstance(node, s.Assertion) and plain and node.degree and node.degree.kind == "likelihood ratio"
    ):
        return compile_stage([node], names, derived, "conditional")
    hint = "Write `observe X = yes` or `observe B with likelihood ratio 4`. For anything else, use `learn`."
    raise InputError("Only findings and likelihoods can be observed.", node.span, hint)


def _finding(node: s.Node, names: Names) -> Statement:
    event = names.event(node)
    meaning = (f"the finding {s.show_event(node)}",)
    return Statement(node.span, meaning, likelihood=((event, ONE), (negation(event), ZERO)))


def qualifiers_of(node: s.Node) -> s.Qualifiers | None:
    if not isinstance(node, s.Assertion):
        return node.qualifiers if isinstance(node, s.Qualified) else None
    if node.degree and node.degree.kind == "confidence":
        return s.Qualifiers(node.degree.span, node.degree.amount, None, ())
    return node.qualifiers


@dataclass
class _Compiler:
    names: Names
    reading: str
    comparisons: Comparisons

    def statement(self, node: s.Node) -> Statement:
        qualifiers = qualifiers_of(node)
        if qualifiers is None:
            return self._unqualified(node, True, (), ())
        inner = node.statement if isinstance(node, s.Qualified) else node
        trust, bounds = self._trust(qualifiers)
        by, groups, vacant = self._groups(qualifiers)
        found = self._unqualified(inner, trust is None, by, groups)
        if found.likelihood:
            hint = "Its numbers already say how telling the evidence is. To weaken it, bring them closer together."
            raise InputError("A likelihood takes no confidence, cases or `by`.", qualifiers.span, hint)
        margins = tuple(replace(margin, vacant=vacant) if margin.by else margin for margin in found.margins)
        return replace(
            found,
            span=node.span,
            meaning=(*found.meaning, distributions.within_each(by)),
            bounds=found.bounds + bounds,
            margins=margins,
            trust=trust,
        )

    def _unqualified(
        self, node: s.Node, exact: bool, by: Sequence[Variable], groups: Sequence[s.Node]
    ) -> Statement:
        if isinstance(node, s.Assertion):
            if not by:
                return self._assertion(node, None)
            whole = joined(node.span, [self._assertion(node, group) for group in groups])
            return replace(
                whole,
                meaning=(
                    node.span.text.removesuffix(node.qualifiers.span.text if node.qualifiers else "").strip(),
                ),
            )
        if isinstance(node, s.Likelihood):
            return self._likelihood(node)
        if isinstance(node, s.Balance):
            if by or not exact:
                raise InputError(
                    "A balance holds exactly, and over all groups at once.",
                    node.span,
                    "Write a line for each mean.",
                )
            return self._balance(node)
        if type(node).__module__ == s.__name__:
            return self.comparisons.statement(node, exact, by, groups)
        # Only here, as they bring the readers of tables with them.
        from ifthen.compiler.targets import compile_target
        from ifthen.formats.tables.targets import TargetMargin

        assert isinstance(node, TargetMargin)
        with pointing_at(node.span):
            return compile_target(node, self.names, tuple(by))

    def _trust(self, qualifiers: s.Qualifiers) -> tuple[Trust | None, tuple[Bound, ...]]:
        if node := qualifiers.confidence:
            confidence = self.names.expression(node)
            trust = None if confidence == ONE else Trust(confidence=confidence)
            return trust, (Bound(confidence, node.span, "A confidence", 1),)
        if node := qualifiers.cases:
            cases = self.names.expression(node)
            if isinstance(cases, Constant) and cases.value <= 0:
                hint = "Give the size of the study, as in `from 40 cases`, or leave the line out."
                raise InputError("A count of cases must be positive.", node.span, hint)
            return Trust(cases=cases), (Bound(cases, node.span, "A count of cases", math.inf),)
        return None, ()

    def _groups(self, qualifiers: s.Qualifiers) -> tuple[tuple[Variable, ...], list[s.Node], frozenset[int]]:
        """The variables of `by`, the event of each group that occurs, and the indices of the others."""
        if not qualifiers.by:
            return (), [], frozenset()
        if self.names.rows:
            with pointing_at(qualifiers.span):
                self.names.rows.require_filled(self.names.categories(name).name for name in qualifiers.by)
        by = distributions.empty_margin(qualifiers.by, None, qualifiers.span, self.names).variables
        groups = self.names.each_state(qualifiers.by)
        occurs = self.names.rows.shares(by) > 0 if self.names.rows else [True] * len(groups)
        vacant = frozenset(index for index, found in enumerate(occurs) if not found)
        return by, [group for index, group in enumerate(groups) if index not in vacant], vacant

    def _assertion(self, node: s.Assertion, group: s.Node | None) -> Statement:
        event, given = (
            READINGS[self.reading](node.antecedent, node.event) if node.antecedent else (node.event, None)
        )
        probability = s.Probability(node.span, "Q", event, s.both(given, group) if group else given)
        degree = node.degree
        if degree and degree.width:
            return self.comparisons.statement(around(node.span, probability, degree.amount, degree.width))
        term = self.names.term(probability)
        if degree is None or degree.kind == "confidence":
            return Statement(node.span, (f"{term} = 1",), (), (target_constraint(term, "=", ONE, ZERO),))
        amount = self.names.expression(degree.amount)
        if degree.kind == "likelihood ratio":
            if node.antecedent:
                raise InputError("A likelihood ratio applies to an event, not to a conditional.", degree.span)
            bound = Bound(amount, degree.amount.span, "A likelihood ratio", math.inf)
            holds = self.names.event(event)
            meaning = ("evidence ", amount, f" times as likely if {term.subject} as otherwise")
            return Statement(
                node.span, meaning, (bound,), likelihood=((holds, amount), (negation(holds), ONE))
            )
        value, rest = amount, complement(amount)
        rounding = written_rounding(degree.amount, amount) if degree.kind == "probability" else None
        if degree.kind == "strength" and amount != ONE:
            before = term.under("P")
            value, rest = apply("+", amount, apply("*", rest, before)), apply("*", rest, complement(before))
        bound = Bound(amount, degree.amount.span, f"A {degree.kind}", 1)
        constraint = target_constraint(term, "=", value, rest, rounding=rounding)
        return Statement(node.span, (f"{term} = ", value), (bound,), (constraint,))

    def _likelihood(self, node: s.Likelihood) -> Statement:
        variable = self.names.categories(node.variable)
        self.names.require_few([variable])
        found = lists.by_state(node.values, [variable], self.names)
        items = [item for item in found if item]
        if len(items) < len(found):
            missing = [state for state, item in zip(variable.states, found, strict=True) if not item]
            raise lists.unnamed(node.values, missing, "Give every state its likelihood, which may be 0.")
        values = [self.names.expression(item) for item in items]
        bounds = [
            Bound(v, item.span, "A likelihood", math.inf) for v, item in zip(values, items, strict=True)
        ]
        start = f"evidence on {quoted(node.variable.text)} with likelihoods "
        meaning = distributions.listing(start, variable.states, values)
        likelihood = tuple((in_state(variable, index), value) for index, value in enumerate(values))
        return Statement(node.span, meaning, tuple(bounds), likelihood=likelihood)

    def _balance(self, node: s.Balance) -> Statement:
        """The group takes the model's means and shares, and keeps its total weight, so no other row changes."""
        span, names = node.span, self.names
        group = node.group or s.Logic(span, "not", (node.model,))
        sides: list[tuple[s.Node, s.Node]] = []
        for column in node.columns:
            if isinstance(column, s.Name) and names.variable(column).numbers is None:
                sides.append(
                    (s.Probability(span, "Q", column, group), s.Probability(span, "P", column, node.model))
                )
            else:
                sides.append(
                    (
                        s.Statistic(span, "Q", "mean", (column,), group),
                        s.Statistic(span, "P", "mean", (column,), node.model),
                    )
                )
        parts = [self.comparisons.statement(s.Comparison(span, pair, ("=",))) for pair in sides]
        share = names.term(s.Probability(span, "Q", group, None))
        before = share.under("P")
        kept = Statement(span, (), scalars=(target_constraint(share, "=", before, complement(before)),))
        meaning = (
            f"{share.subject} keeps its weight, and takes the means and shares of {s.show_event(node.model)}"
        )
        return replace(joined(span, [*parts, kept]), meaning=(meaning,))


def _require_fixed_numbers(statement: Statement, derived: Mapping[str, Expression]) -> None:
    """Refuse a coefficient that depends on a posterior, and a statistic that no solver can search over."""
    numbers: list[Expression] = [each for each in statement.numbers if type(each) is not Constant]
    quantities = [constraint.quantity for constraint in statement.scalars]
    for curve in statement.nonlinear:
        view = tail_view(curve)
        for atom in atoms(view.value if view else curve.expression):
            if isinstance(atom, Quantile) and varies(atom):
                level = f"quantile({atom.term.subject}, {float(atom.level):g})"
                hint = f"Compare it alone with a number, or also learn {level} = NUMBER in the same stage."
                raise InputError("This can only be learned once its quantile is known.", atom.span, hint)
            if isinstance(atom, Term):
                quantities.append(atom)
            else:
                numbers.append(atom)
        quantities += [view.atom.term] if view else []
    for term in quantities:
        if term and term.variant:
            raise InputError(
                "A statement speaks of the beliefs of its own stage.", term.span, "Write a plain Q."
            )
    if numbers and any(
        not isinstance(atom, Symbol) and not _is_prior(atom) for atom in reach(numbers, derived)
    ):
        hint = "Write Q(...) directly in a comparison; a strength or a `let` may use only P."
        raise InputError(
            "A number in this statement depends on the beliefs that it is to produce.", statement.span, hint
        )


def _is_prior(atom: Atom) -> bool:
    return isinstance(atom, Term | Quantile) and not varies(atom)


def _pooled(statement: Statement) -> Statement:
    """A curved statement with confidence c, as the plain one that goes the share c of the way from the prior."""
    confidence = statement.trust.confidence if statement.trust else None
    if confidence is None or statement.scalars or statement.margins:
        hint = "Give each comparison that is not linear a line of its own, `with confidence`."
        raise InputError(
            "This statement is not linear, so it cannot be weighed like that.", statement.span, hint
        )
    curves = []
    for curve in statement.nonlinear if confidence != ZERO else ():
        old: dict[Atom, Expression] = {
            atom: atom.under("P") for atom in atoms(curve.expression) if isinstance(atom, Term | Quantile)
        }
        gap = substituted(curve.expression, old)
        left = apply("*", complement(confidence), gap if curve.equality else apply("min", gap, ZERO))
        curves.append(Nonlinear(minus(curve.expression, left), curve.equality))
    note = (
        f"`{statement.span.text}` is not linear, so its target was moved from the prior's value by the share that "
        "its confidence gives, and then held exactly."
    )
    return replace(statement, nonlinear=tuple(curves), trust=None, notes=(*statement.notes, note))


def _kept_groups(nodes: Sequence[s.Node], statements: list[Statement], names: Names) -> list[Statement]:
    """For each `by`, the statements that its groups keep their shares, as far as the stage gives them no others."""
    found: list[Statement] = []
    seen = set()
    for qualifiers in map(qualifiers_of, nodes):
        if (
            qualifiers
            and qualifiers.by
            and not (qualifiers.confidence and names.expression(qualifiers.confidence) == ZERO)
        ):
            text = f"by {', '.join(name.span.text for name in qualifiers.by)}"
            margin = distributions.empty_margin(qualifiers.by, None, s.reworded(qualifiers.span, text), names)
            if (key := frozenset(variable.name for variable in margin.variables)) not in seen:
                seen.add(key)
                found += distributions.kept_beside(margin, statements + found, names)
    return found
