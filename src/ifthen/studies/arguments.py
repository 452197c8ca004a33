"""The four inferences from a conditional, as Eva, Hartmann and Singmann (2019) model them.

The agent learns the major premise "if A then C" and a minor premise. An inference's endorsement is the new
probability of its conclusion.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from numbers import Real
from typing import cast

from ifthen.compiler.expressions import INFERENCES, Inference
from ifthen.compiler.problem import Problem
from ifthen.compiler.settings import Settings
from ifthen.engine.update import Update
from ifthen.errors import Conflict, InputError, LimitError, Undefined
from ifthen.language import syntax as s
from ifthen.language.parser import parse_each, parse_event, parse_lines, parse_statement
from ifthen.studies.ranges import Ends, coherent
from ifthen.tolerances import TOLERANCE

ASYMMETRY = "MP - MT"

_VACUOUS = (
    "Where the two premises hold together only if the antecedent has probability 0, the conditional counts as "
    "met there. The interval is then the limit as the minor premise tends to certainty."
)

Strength = float | str | None


@dataclass(frozen=True)
class Arguments:
    """The endorsements of MP, DA, AC and MT, in that order, and what they rest on.

    `priors` holds the prior probability of each conclusion. An inference whose premises clash is in
    `conflicts`, and not among the endorsements. `intervals` holds the coherent values of each conclusion: those
    that the two premises' probabilities allow together, in any beliefs that keep the prior's zeros.
    """

    endorsements: dict[str, float]
    priors: dict[str, float]
    minor_premises: dict[str, str]
    conclusions: dict[str, str]
    major_premise: str
    at_once: bool
    notes: list[str]
    conflicts: dict[str, Conflict]
    intervals: dict[str, Ends]

    @property
    def differences(self) -> dict[str, float]:
        """The six differences, such as "MP - MT". One within the solver's accuracy of 0 is 0."""
        return {f"{a} - {b}": self._gap(a, b) for a, b in combinations(self.endorsements, 2)}

    @property
    def order(self) -> str:
        """The inferences from the most endorsed to the least, as in "MP = MT > AC > DA"."""
        ranked = sorted(self.endorsements, key=lambda name: -round(self.endorsements[name], 12))
        return "".join(ranked[:1] + [f" {'>' if self._gap(a, b) else '='} {b}" for a, b in pairwise(ranked)])

    @property
    def mp_beats_mt(self) -> bool:
        return self.differences[ASYMMETRY] > 0

    def _gap(self, first: str, second: str) -> float:
        a, b = self.endorsements[first], self.endorsements[second]
        return 0.0 if math.isclose(a, b, rel_tol=TOLERANCE) else a - b


def argued(
    problem: Problem,
    antecedent: str | None = None,
    consequent: str | None = None,
    *,
    major: Strength = None,
    minor: Strength = None,
    at_once: bool | None = None,
) -> Problem:
    """The problem with the premises and questions of the four inferences, as `Model.argued` describes them."""
    own = problem.minor_premise
    known, premise = _major_premise(problem, antecedent, consequent)
    if major is not None:
        problem, degree = _degree(problem, "major", major)
        premise = _conditional(premise.antecedent, premise.event, degree)
    learned = tuple(tuple(premise if node is known else node for node in stage) for stage in problem.learned)
    if at_once is None:
        at_once = not own.new_stage if own else minor is not None
    if minor is not None:
        problem, degree = _degree(problem, "minor", minor)
        own = cast(s.MinorPremise, parse_each("minor", f"minor premise {degree}")[0])
    problem = replace(
        problem,
        learned=learned if known else (*learned, (premise,)),
        major_premise=premise,
        minor_premise=s.MinorPremise(premise.span, own.degree if own else None, not at_once),
    )
    for name in set(INFERENCES) & set(problem.names.symbols):
        raise InputError(
            f"The model defines {name}, which hides the inference of that name.", hint="Rename it."
        )
    problem = problem.extended([])
    return replace(problem, questions=tuple(problem.asking([*INFERENCES, ASYMMETRY])))


def endorse(problem: Problem, settings: Settings, parameters: Mapping[str, float] | None) -> Arguments:
    """The inferences of a problem that `argued` has made, with any conflicts kept and not raised."""
    major, minor, values = problem.major_premise, problem.minor_premise, problem.values(parameters)
    assert major and minor
    found = Arguments({}, {}, {}, {}, major.span.text, not minor.new_stage, [], {}, {})
    bare = replace(problem, learned=(), observed=(), settings=Settings(reading=settings.reading))
    for name in INFERENCES:
        stages, conclusion = problem.argument(Inference(name, major.span), settings.reading)
        span = stages[-1].statements[-1].span
        found.minor_premises[name], found.conclusions[name] = span.text, conclusion.subject
        premise = replace(parse_statement(span.text).statement, span=span)
        update = Update(problem.extended([s.Learn(span, premise, minor.new_stage)]), settings, values)
        try:
            if problem.any_prior:
                premises, notes = [major, premise], []
            else:
                found.priors[name] = update.value_before(conclusion, major.span)
                found.endorsements[name] = update.value(conclusion, major.span)
                premises, notes = _as_numbers(update, major, premise), update.notes
            # Beside an endorsement, an interval may be missing, as when the prior's zeros leave it no room.
            with suppress(*(() if problem.any_prior else (Conflict, Undefined, LimitError))):
                found.intervals[name], vacuous = _interval(bare, premises, str(conclusion), values)
                notes = notes + [_VACUOUS] * vacuous
            found.notes.extend(note for note in notes if note not in found.notes)
        except Conflict as conflict:
            conflict.message = f"({name}) {conflict.message}"
            if found.at_once and not problem.any_prior and span.text in conflict.statements:
                conflict.hint = (
                    "Weaken a premise, or learn them in turn: --in-turn, or in Python at_once=False."
                )
            found.conflicts[name] = conflict
    return found


def _as_numbers(update: Update, *premises: s.Node) -> list[s.Node]:
    """Each premise with the probability that it was given, which for a strength depends on the beliefs before it."""
    learned, found = update.statements(), []
    for premise in premises:
        assert isinstance(premise, s.Assertion)
        event = s.show_event(premise.event)
        own = next(each for each in reversed(learned) if each.text == premise.span.text)
        if own.reached:
            number = own.reached[0].value if abs(own.reached[0].miss) > 0 else own.reached[0].target
        else:  # a likelihood
            quantity = update.problem.question(f"Q({event})")
            number = update.value(quantity.expression, quantity.span)
        start = f"if {s.show_event(premise.antecedent)} then " if premise.antecedent else ""
        found.append(parse_statement(f"{start}{event} with probability {min(number, 1):.15g}").statement)
    return found


def _interval(
    bare: Problem, premises: Sequence[s.Node], conclusion: str, values: Mapping[str, float]
) -> tuple[Ends, bool]:
    """The conclusion's range under the two premises, and whether they hold only if the antecedent is impossible."""

    def under(*nodes: s.Node) -> Ends:
        problem = bare.extended([s.Learn(node.span, node, False) for node in nodes])
        return coherent(problem, conclusion, values, explain=bool(bare.any_prior))

    major, minor = premises
    assert isinstance(major, s.Assertion) and major.antecedent
    try:
        return under(major, minor), False
    except Conflict:
        if bare.settings.reading != "conditional" or not (
            major.degree and major.degree.kind == "probability"
        ):
            raise
    a, c = s.show_event(major.antecedent), s.show_event(major.event)
    linear = parse_statement(f"Q(({a}) and ({c})) = ({major.degree.amount.span.text}) * Q({a})")
    return under(linear.statement, minor), True


def _major_premise(
    problem: Problem, antecedent: str | None, consequent: str | None
) -> tuple[s.Assertion | None, s.Assertion]:
    """The model's own statement of the conditional, if it has one, and the conditional."""
    own = [n for stage in problem.learned for n in stage if isinstance(n, s.Assertion) and n.antecedent]
    if antecedent is None and consequent is None and own:
        return (last := problem.major_premise or own[-1]), last
    if antecedent is None or consequent is None:
        cause = (
            "Only half of the conditional is given"
            if antecedent or consequent
            else "The model learns no conditional"
        )
        raise InputError(
            f"{cause}, so there is nothing to argue from.", hint="Name an antecedent and a consequent."
        )
    a, c = parse_event(antecedent), parse_event(consequent)
    event = problem.names.event
    events = event(a), event(c)
    for node in reversed(own):
        if (event(node.antecedent), event(node.event)) == events:
            return node, node
    return None, _conditional(a, c)


def _conditional(antecedent: s.Node | None, consequent: s.Node, degree: str = "") -> s.Assertion:
    assert antecedent
    text = f"if {s.show_event(antecedent)} then {s.show_event(consequent)} {degree}"
    return cast(s.Assertion, parse_statement(text.rstrip()).statement)


def _degree(problem: Problem, name: str, given: float | str) -> tuple[Problem, str]:
    """The words for a premise's degree, and the problem with any parameter that they need."""
    if isinstance(given, Real) and 0 <= float(given) <= 1:
        while name in problem.names.symbols:
            name += "'"
        problem = problem.extended(parse_lines(f"let {name} = {float(given)!r} in [0, 1]", "<strength>"))
        given = name
    if not isinstance(given, str):
        raise InputError(f"The strength of the {name} premise must lie between 0 and 1, but is {given!r}.")
    words = given.strip().removeprefix("with ")
    kind = "" if words.startswith(("strength ", "probability ", "likelihood ")) else "strength "
    return problem, f"with {kind}{words}"
