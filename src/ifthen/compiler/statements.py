"""What a learned sentence means: linear constraints on Q, likelihoods, or constraints that are not convex."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction

from ifthen.compiler.constraints import Bound, Constraint, Nonlinear, Statement
from ifthen.compiler.expressions import (
    ONE,
    ZERO,
    Apply,
    Constant,
    Expression,
    Inference,
    Symbol,
    Term,
    apply,
    atoms,
    complement,
    minus,
    reach,
)
from ifthen.compiler.names import Names
from ifthen.compiler.written import require_length, rescaling_note, slack_of
from ifthen.errors import InputError, Span
from ifthen.language import syntax as s
from ifthen.worlds.features import Feature, Value, conjunction, negation, restricted

MINOR_PREMISE = "the minor premise of "  # and an inference's name: the place given for that statement

_STRICT = "In `{}`, < and > were taken to include equality; otherwise no beliefs would be closest."

# The event and the condition whose probability "if A then C" speaks of.
READINGS: dict[str, Callable[[s.Node, s.Node], tuple[s.Node, s.Node | None]]] = {
    "conditional": lambda a, c: (c, a),
    "conjunction": lambda a, c: (s.Logic(c.span, "and", (a, c)), None),
    "material": lambda a, c: (s.Logic(c.span, "or", (s.Logic(a.span, "not", (a,)), c)), None),
}


def compile_statement(
    node: s.Node, names: Names, derived: Mapping[str, Expression], reading: str
) -> Statement:
    if isinstance(node, s.Assertion):
        statement = _assertion(node, names, reading)
    elif isinstance(node, s.Likelihood):
        statement = _likelihood(node, names)
    else:
        statement = _comparisons(node, names)
    inner = [
        atom
        for expression in statement.expressions
        if not isinstance(expression, Constant)
        for atom in atoms(expression)
    ]
    fixed: list[Expression] = [atom for atom in inner if not (statement.nonlinear and isinstance(atom, Term))]
    for atom in reach(fixed, derived):
        if isinstance(atom, Inference) or (isinstance(atom, Term) and atom.side == "Q"):
            hint = "Write Q(...) directly in a comparison; a strength or a `let` may use only P."
            raise InputError(
                "A number in this statement depends on the beliefs that it is to produce.", node.span, hint
            )
    return statement


def compile_observation(node: s.Node, names: Names, derived: Mapping[str, Expression]) -> list[Statement]:
    """Findings and likelihoods, all as likelihoods: those act by Bayes' rule under every divergence."""
    if isinstance(node, s.Assertion) and not node.antecedent and not node.degree:
        both = isinstance(node.event, s.Logic) and node.event.connective == "and"
        findings = node.event.parts if both else (node.event,)
        return [_finding(finding, names) for finding in findings]
    if isinstance(node, s.Likelihood) or (
        isinstance(node, s.Assertion) and node.degree and node.degree.kind == "likelihood ratio"
    ):
        return [compile_statement(node, names, derived, "conditional")]
    hint = "Write `observe X = yes` or `observe B with likelihood ratio 4`. For anything else, use `learn`."
    raise InputError("Only findings and likelihoods can be observed.", node.span, hint)


def _finding(node: s.Node, names: Names) -> Statement:
    event = names.event(node)
    meaning = (f"the finding {s.show_event(node)}",)
    return Statement(node.span, meaning, likelihood=((event, ONE), (negation(event), ZERO)))


def _assertion(node: s.Assertion, names: Names, reading: str) -> Statement:
    event, given = READINGS[reading](node.antecedent, node.event) if node.antecedent else (node.event, None)
    term = names.term(s.Probability(node.span, "Q", event, given))
    if node.degree is None:
        return Statement(node.span, (f"{term} = 1",), (), (_target(term, "=", ONE, ZERO),))
    kind, amount = node.degree.kind, names.expression(node.degree.amount)
    if kind == "likelihood ratio":
        if node.antecedent:
            raise InputError(
                "A likelihood ratio applies to an event, not to a conditional.", node.degree.span
            )
        bound = Bound(amount, node.degree.amount.span, "A likelihood ratio", math.inf)
        holds = names.event(event)
        meaning = ("evidence ", amount, f" times as likely if {term.subject} as otherwise")
        return Statement(node.span, meaning, (bound,), likelihood=((holds, amount), (negation(holds), ONE)))
    value, rest = amount, complement(amount)
    if kind == "strength" and amount != ONE:
        before = term.under("P")
        value, rest = apply("+", amount, apply("*", rest, before)), apply("*", rest, complement(before))
    bound = Bound(amount, node.degree.amount.span, f"A {kind}", 1)
    return Statement(node.span, (f"{term} = ", value), (bound,), (_target(term, "=", value, rest),))


def _likelihood(node: s.Likelihood, names: Names) -> Statement:
    events = [names.event(state) for state in names.each_state(node.variable)]
    require_length(node.values, names.variable(node.variable))
    values = [names.expression(item) for item in node.values.items]
    bounds = [
        Bound(v, item.span, "A likelihood", math.inf)
        for v, item in zip(values, node.values.items, strict=True)
    ]
    states = names.variable(node.variable).states
    meaning = _listing(f"evidence on {s.show_event(node.variable)} with likelihoods ", states, values)
    return Statement(node.span, meaning, tuple(bounds), likelihood=tuple(zip(events, values, strict=True)))


def _listing(start: str, states: tuple[str, ...], values: list[Expression]) -> tuple[str | Expression, ...]:
    pieces = [
        piece for state, value in zip(states, values, strict=True) for piece in (", ", f"{state} ", value)
    ]
    return (start, *pieces[1:])


def _target(term: Term, relation: str, value: Expression, rest: Expression) -> Constraint:
    """Q(E | G) = x as (1 - x) Q(E and G) - x Q(not E and G) = 0, given both x and its `rest`, 1 - x."""
    terms: list[tuple[Feature, Expression]]
    if isinstance(term.feature, Value):
        feature, offset = _centred(term.feature, value)
        terms = [(restricted(feature, term.given), ONE), (term.given, apply("neg", offset))]
    else:
        terms = [
            (term.features[0], rest),
            (conjunction(term.given, negation(term.feature)), apply("neg", value)),
        ]
    if relation == "<=":
        terms = [(feature, apply("neg", coefficient)) for feature, coefficient in terms]
    return Constraint(tuple(terms), relation == "=", term.given, term.condition, term, relation, value)


def _centred(feature: Value, target: Expression) -> tuple[Value, Expression]:
    """Both measured from the state nearest the target, so that a mean of 4.0000001 keeps its last digit."""
    if not (isinstance(target, Constant) and 0 < len(feature.numbers) <= 100):
        return feature, target
    exact = [Fraction(repr(number)) for number in feature.numbers]
    origin = min(exact, key=lambda number: abs(number - target.value))
    moved = tuple(float(x - origin) for x in exact)
    if any(Fraction(repr(new)) != x - origin for new, x in zip(moved, exact, strict=True)):
        return feature, target  # each number must still print as its exact value
    return replace(feature, numbers=moved), Constant(target.value - origin)


def _comparisons(node: s.Node, names: Names) -> Statement:
    chains = node.parts if isinstance(node, s.Logic) and node.connective == "and" else (node,)
    links = []
    for chain in chains:
        if not isinstance(chain, s.Comparison):
            hint = "Write, say, Q(A) = 0.3. Alternatives and negations of such statements cannot be learned."
            raise InputError("Expected a comparison.", chain.span, hint)
        operands = _about_posterior(chain)
        links += [
            _link(chain.span, *link, names)
            for link in zip(operands, chain.relations, operands[1:], strict=False)
        ]
    return Statement(
        node.span,
        tuple(piece for link in links for piece in (" and ", *link.meaning))[1:],
        tuple(bound for link in links for bound in link.bounds),
        tuple(constraint for link in links for constraint in link.constraints),
        nonlinear=tuple(curved for link in links for curved in link.nonlinear),
        strict=any(link.strict for link in links),
        notes=tuple(note for link in links for note in link.notes)
        + (_STRICT.format(node.span.text),) * any(link.strict for link in links),
    )


def _terms(node: s.Node) -> list[s.Probability | s.Mean]:
    if isinstance(node, s.Call | s.Vector):
        return [
            term
            for part in (node.arguments if isinstance(node, s.Call) else node.items)
            for term in _terms(part)
        ]
    return [node] if isinstance(node, s.Probability | s.Mean) else []


def _about_posterior(chain: s.Comparison) -> tuple[s.Node, ...]:
    """The operands, with a lone P read as Q: `learn P(C | A) = 0.9` can only be about the new beliefs."""
    terms = [term for operand in chain.operands for term in _terms(operand)]
    if any(term.side == "Q" for term in terms):
        return chain.operands
    if len(terms) != 1:
        message = (
            "It is not clear which of these are the new beliefs."
            if terms
            else "This says nothing about beliefs."
        )
        raise InputError(
            message, chain.span, "Write Q for the new beliefs and P for the old, as in Q(A) = P(B)."
        )

    def turned(node: s.Node) -> s.Node:
        if isinstance(node, s.Call):
            return replace(node, arguments=tuple(map(turned, node.arguments)))
        return replace(node, side="Q") if isinstance(node, s.Probability | s.Mean) else node

    return tuple(map(turned, chain.operands))


def _link(span: Span, left: s.Node, written: str, right: s.Node, names: Names) -> Statement:
    if written == "!=":
        raise InputError(
            "No beliefs are closest among those where two numbers merely differ.", span, "Use =, <= or >=."
        )
    relation = written if written.endswith("=") else written + "="
    if all(term.side == "P" for term in _terms(left)):
        left, right, relation = right, left, {"=": "=", "<=": ">=", ">=": "<="}[relation]
    if isinstance(left, s.Probability) and isinstance(left.event, s.Name) and relation == "=":
        if isinstance(right, s.Probability) and right.side == "P" and (states := names.spread(right)):
            right = s.Vector(right.span, tuple(states))
        if isinstance(right, s.Vector):
            return _distribution(left, left.event, right, names)
    strict, (quantity, value) = not written.endswith("="), map(names.expression, (left, right))
    if not _varies(quantity):
        raise InputError("Each comparison in a statement must speak of Q.", left.span.to(right.span))
    if isinstance(quantity, Term) and not _varies(value):
        stated = isinstance(value, Constant | Symbol) and not quantity.is_mean
        bound = Bound(value, right.span, "A probability", 1 if stated else None)
        constraint = _target(quantity, relation, value, complement(value))
        constraint = replace(constraint, strict=strict)
        return Statement(span, (f"{quantity} {relation} ", value), (bound,), (constraint,), strict=strict)
    difference = minus(value, quantity) if relation == "<=" else minus(quantity, value)
    meaning = (f"{left.span.text} {relation} {right.span.text}",)
    parts = _linear(difference)
    conditions = {term.given: term.condition for term in parts or () if term}
    if parts is None or len(conditions) > 1:
        return Statement(span, meaning, nonlinear=(Nonlinear(difference, relation == "="),), strict=strict)
    ((given, condition),) = conditions.items()
    terms = tuple((term.features[0] if term else given, coefficient) for term, coefficient in parts.items())
    bounds = tuple(Bound(coefficient, span) for _, coefficient in terms)
    return Statement(
        span,
        meaning,
        bounds,
        (Constraint(terms, relation == "=", given, condition, strict=strict),),
        strict=strict,
    )


def _distribution(left: s.Probability, variable: s.Name, right: s.Vector, names: Names) -> Statement:
    terms = [names.term(replace(left, event=state)) for state in names.each_state(variable)]
    require_length(right, names.variable(variable))
    values = [names.expression(item) for item in right.items]
    total = apply("+", *values)
    bounds = [Bound(v, item.span, "A probability", 1) for v, item in zip(values, right.items, strict=True)]
    bounds.append(
        Bound(
            total,
            right.span,
            "The sum of a distribution",
            1 + slack_of(right.items),
            1 - slack_of(right.items),
        )
    )
    shares = [apply("/", value, total) for value in values]
    constraints = [
        _target(term, "=", share, complement(share)) for term, share in zip(terms, shares, strict=True)
    ]
    if len(constants := [share.value for share in shares if isinstance(share, Constant)]) == len(shares) > 1:
        del constraints[constants.index(max(constants))]  # the others imply it, and it loses least by that
    start = str(replace(terms[0], subject=s.show_event(variable)))
    meaning = _listing(f"{start}: ", names.variable(variable).states, shares)
    rescaled = isinstance(total, Constant) and total != ONE
    notes = (rescaling_note(start, float(total.value)),) if rescaled else ()
    return Statement(left.span, meaning, tuple(bounds), tuple(constraints), notes=notes)


def _varies(expression: Expression) -> bool:
    return any(isinstance(atom, Term) and atom.side == "Q" for atom in atoms(expression))


def _linear(expression: Expression) -> dict[Term | None, Expression] | None:
    """The coefficient of each Q term, with the constant under None; or None if it is not linear in them."""
    if not _varies(expression):
        return {None: expression}
    if not isinstance(expression, Apply):
        assert isinstance(expression, Term)
        return {expression: ONE}
    function, arguments = expression.function, expression.arguments
    forms = [form for form in map(_linear, arguments) if form is not None]
    if len(forms) < len(arguments):
        return None
    if function in ("+", "neg"):
        collected: dict[Term | None, list[Expression]] = {}
        for form in forms:
            for term, coefficient in form.items():
                collected.setdefault(term, []).append(coefficient)
        return {
            t: parts[0] if function == "+" and len(parts) == 1 else apply(function, *parts)
            for t, parts in collected.items()
        }
    if function in ("*", "/") and not _varies(arguments[1]):
        return {term: apply(function, coefficient, arguments[1]) for term, coefficient in forms[0].items()}
    if function == "*" and not _varies(arguments[0]):
        return {term: apply("*", arguments[0], coefficient) for term, coefficient in forms[1].items()}
    return None
