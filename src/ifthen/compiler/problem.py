"""A model with its names resolved: the prior, the parameters, the stages and the questions."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from numbers import Real
from typing import NoReturn

from ifthen.arithmetic import FLOAT, quietly
from ifthen.compiler import written
from ifthen.compiler.expressions import (
    Constant,
    Expression,
    Formula,
    Inference,
    Symbol,
    Term,
    Trend,
    atoms,
    reach,
)
from ifthen.compiler.names import Names
from ifthen.compiler.scope import Checks, Scope
from ifthen.compiler.settings import DivergenceLike, Settings, named_divergence, named_reading, weight_bounds
from ifthen.compiler.stage import Stage
from ifthen.compiler.statements import MINOR_PREMISE, compile_statement
from ifthen.compiler.written import WrittenPrior
from ifthen.errors import InputError, Span, suggest
from ifthen.language import syntax as s
from ifthen.language.parser import parse_question
from ifthen.worlds.beliefs import Beliefs


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    includes_low: bool = False
    includes_high: bool = False

    def __contains__(self, value: float) -> bool:
        ends = [self.low] * self.includes_low + [self.high] * self.includes_high
        return self.low < value < self.high or value in ends

    def __str__(self) -> str:
        return f"{'(['[self.includes_low]}{self.low:g}, {self.high:g}{')]'[self.includes_high]}"


@dataclass(frozen=True)
class Parameter:
    """`range` is None for a fixed number: one given without a range, and not strictly between 0 and 1."""

    name: str
    exact: Fraction
    range: Range | None
    span: Span

    @property
    def value(self) -> float:
        return float(self.exact)


@dataclass(frozen=True)
class Question:
    label: str
    expression: Expression
    span: Span


@dataclass(frozen=True)
class Proposition:
    """A claim or an assumption; its text is `span.text`."""

    formula: Formula
    span: Span


@dataclass(frozen=True, eq=False)
class Problem:
    prior: Beliefs | WrittenPrior
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    derived: Mapping[str, Expression] = field(default_factory=dict)
    learned: tuple[tuple[s.Node, ...], ...] = ()  # the statements of each stage, as written
    minor_premise: s.MinorPremise | None = None
    questions: tuple[Question, ...] = ()
    claims: tuple[Proposition, ...] = ()
    assumptions: tuple[Proposition, ...] = ()
    settings: Settings = field(default_factory=Settings)
    major_premise: s.Assertion | None = None  # of the four inferences; by default the last conditional
    _stages: dict[tuple[str, tuple[Span, ...], int], Stage] = field(default_factory=dict, repr=False)

    @cached_property
    def names(self) -> Names:
        lookup = self.prior.variable if isinstance(self.prior, Beliefs) else self.prior.variables.get
        return Names(self.prior.variables, lookup, {**self.parameters, **self.derived})

    def stages(self, reading: str) -> list[Stage]:
        return [self._stage(reading, nodes, position) for position, nodes in enumerate(self.learned)]

    def _stage(self, reading: str, nodes: tuple[s.Node, ...], position: int) -> Stage:
        key = reading, tuple(node.span for node in nodes), position
        if key not in self._stages:
            self._stages[key] = Stage(
                tuple(compile_statement(n, self.names, self.derived, reading) for n in nodes)
            )
        return self._stages[key]

    def argument(self, inference: Inference, reading: str) -> tuple[list[Stage], Term]:
        """The stages of an inference from the last conditional learned, and its conclusion."""
        nodes = [self.major_premise] if self.major_premise else [n for stage in self.learned for n in stage]
        majors = [(n.antecedent, n.event) for n in nodes if isinstance(n, s.Assertion) and n.antecedent]
        if not majors:
            raise InputError(
                f"{inference.name} needs a conditional.", inference.span, "Add `learn if A then C`."
            )
        a, c = majors[-1]
        not_a, not_c = (s.Logic(event.span, "not", (event,)) for event in (a, c))
        premise, conclusion = {"MP": (a, c), "DA": (not_a, not_c), "AC": (c, a), "MT": (not_c, not_a)}[
            inference.name
        ]
        minor = self.minor_premise
        degree = minor.degree if minor else None
        text = f"{s.show_event(premise)} {degree.span.text if degree else ''}".strip()
        span = Span(MINOR_PREMISE + inference.name, 1, 1, len(text) + 1, text)
        learned = _with(self.learned, s.Assertion(span, None, premise, degree), not minor or minor.new_stage)
        stages = [self._stage(reading, stage, position) for position, stage in enumerate(learned)]
        return stages, self.names.term(s.Probability(inference.span, "Q", conclusion, None))

    def configured(
        self,
        divergence: DivergenceLike | None = None,
        reading: str | None = None,
        keep_structure: bool | None = None,
    ) -> Settings:
        """The file's settings, overridden by those that are given."""
        return self.settings.overridden(self.names, divergence, reading, keep_structure)

    def question(self, text: str) -> Question:
        """One question that has one number as its answer."""
        line = parse_question(text)
        return Question(line.label, self.names.expression(line.expression), line.expression.span)

    def asking(self, texts: Iterable[str] | str | None) -> list[Question]:
        """These questions, or the model's own. Q(X) stands for a question about each state of X."""
        lines = [parse_question(text) for text in ([texts] if isinstance(texts, str) else texts or ())]
        return [question for line in lines for question in self._questions(line)] or list(self.questions)

    def _questions(self, line: s.Ask) -> list[Question]:
        terms = [self.names.term(node) for node in self.names.spread(line.expression)]
        spread = [Question(str(term), term, term.span) for term in terms]
        return spread or [Question(line.label, self.names.expression(line.expression), line.expression.span)]

    def require_parameter(self, name: str, span: Span | None = None) -> Parameter:
        if name in self.derived:
            raise InputError(f"{name} is derived from other values, so it cannot be set.", span)
        if name not in self.parameters:
            raise InputError(
                f"There is no parameter {name}.", span, suggest(str(name), self.parameters, "parameters")
            )
        return self.parameters[name]

    def values(self, given: Mapping[str, float] | None) -> dict[str, float]:
        """Every parameter's value: the given one, or else the model's."""
        if not isinstance(given, Mapping | None):
            raise InputError("Give parameters as a dict, such as {'s': 0.7}, and settings by keyword.")
        for name, value in (given or {}).items():
            self.require_parameter(name)
            if not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(f"The parameter {name} must be a finite number, not {value!r}.")
        return {name: float((given or {}).get(name, known.value)) for name, known in self.parameters.items()}

    def extended(self, lines: Sequence[s.Node]) -> "Problem":
        """This problem with more lines, of any kind that does not describe the prior."""
        parameters, derived = _definitions(lines, self.names, self.parameters, self.derived)
        problem = replace(self, parameters=parameters, derived=derived, _stages=dict(self._stages))
        names, settings, minor = problem.names, self.settings, self.minor_premise
        learned = [list(stage) for stage in self.learned]
        questions, claims, assumptions = list(self.questions), list(self.claims), list(self.assumptions)
        _refuse_repeats(lines, s.Divergence, s.Reading, s.MinorPremise, s.KeepWeights)
        for line in lines:
            match line:
                case s.Learn():
                    if line.new_stage or not learned:
                        learned.append([])
                    learned[-1].append(line.statement)
                case s.MinorPremise():
                    minor = line
                case s.Ask():
                    questions += problem._questions(line)
                case s.Claim(formula=node):
                    claims.append(Proposition(formula := names.formula(node), node.span))
                    if isinstance(formula, Trend):
                        problem.require_parameter(formula.parameter, node.span)
                case s.Assume(formula=node):
                    assumptions.append(Proposition(names.formula(node), node.span))
                case s.Divergence():
                    settings = replace(settings, divergence=named_divergence(line, names))
                case s.Reading():
                    settings = replace(settings, reading=named_reading(line))
                case s.KeepStructure():
                    settings = replace(settings, keep_structure=True)
                case s.KeepWeights():
                    ends = [float(_constant(end, names)) for end in (line.interval.low, line.interval.high)]
                    settings = replace(settings, weight_bounds=weight_bounds(ends, line.span))
                case s.Var() | s.Entry() | s.Prior():
                    raise InputError("The prior is already given, and this line would change it.", line.span)
        problem = replace(
            problem,
            learned=tuple(map(tuple, learned)),
            minor_premise=minor,
            questions=tuple(questions),
            claims=tuple(claims),
            assumptions=tuple(assumptions),
            settings=settings,
        )
        problem.stages(settings.reading)  # so that mistakes show now
        if minor and minor.degree:
            names.expression(minor.degree.amount)
        return problem


def build(lines: Sequence[s.Node], read_prior: Callable[[s.Prior], Beliefs]) -> Problem:
    _refuse_repeats(lines, s.Prior)
    source = next((line for line in lines if isinstance(line, s.Prior)), None)
    rest = [line for line in lines if line is not source]
    if source and source.path:
        return Problem(read_prior(source)).extended(rest)
    variables = written.declared_variables(lines)
    if not variables:
        hint = 'Give rows such as P(A) = 0.4, or `var` lines and `prior uniform`, or `prior "file"`.'
        first = source or next(iter(lines), None)
        raise InputError(
            "The model has no variables." if source else "The model has no prior.",
            first.span if first else None,
            hint,
        )
    if source:
        prior = written.uniform_prior(variables, source.span)
        return Problem(prior).extended([line for line in rest if not isinstance(line, s.Var)])
    parameters, derived = _definitions(lines, Names(variables, variables.get, {}), {}, {})
    prior = written.written_prior(lines, Names(variables, variables.get, {**parameters, **derived}))
    for block in prior.blocks:
        for atom in reach([entry for entry in block.entries if not isinstance(entry, Constant)], derived):
            if not isinstance(atom, Symbol):
                raise InputError(
                    "The prior cannot be defined by its own probabilities.", atom.span, "Use a parameter."
                )
    problem = Problem(prior, parameters, derived)
    with quietly():
        scope = _plain_scope({name: parameter.value for name, parameter in parameters.items()}, derived)
        for block in prior.blocks:
            block.table(scope)
    return problem.extended([line for line in rest if not isinstance(line, s.Var | s.Entry | s.Let)])


def parse_number(text: str) -> float:
    """A number in any spelling that a model allows, such as 1/3 or 90%."""
    return float(_constant(parse_question(text, "<number>").expression, Names({}, lambda _: None, {})))


def _with(
    stages: tuple[tuple[s.Node, ...], ...], node: s.Node, new_stage: bool
) -> tuple[tuple[s.Node, ...], ...]:
    return (*stages, (node,)) if new_stage else (*stages[:-1], (*stages[-1], node))


def _refuse_repeats(lines: Sequence[s.Node], *kinds: type[s.Node]) -> None:
    for kind in kinds:
        found = [line for line in lines if isinstance(line, kind)]
        if len(found) > 1:
            raise InputError(f"This was already settled on line {found[0].span.line}.", found[1].span)


def _definitions(
    lines: Sequence[s.Node],
    names: Names,
    parameters: Mapping[str, Parameter],
    derived: Mapping[str, Expression],
) -> tuple[dict[str, Parameter], dict[str, Expression]]:
    parameters, derived, symbols = dict(parameters), dict(derived), dict(names.symbols)
    names = replace(names, symbols=symbols)
    for line in lines:
        if not isinstance(line, s.Let):
            continue
        name, expression = line.name.text, names.expression(line.value)
        if name in symbols:
            raise InputError(f"{name} is defined twice.", line.name.span)
        symbols[name] = None
        if any(atoms(expression)):
            if line.interval:
                raise InputError(
                    "A derived value has no range of its own.", line.interval.span, "Use `assume`."
                )
            derived[name] = expression
            continue
        value = _constant(line.value, names)
        limits = _range(line.interval, names) if line.interval else Range(0, 1) if 0 < value < 1 else None
        if limits and not limits.low <= float(value) <= limits.high:
            raise InputError(f"The value {float(value):g} is outside its range, {limits}.", line.value.span)
        parameters[name] = Parameter(name, value, limits, line.span)
    return parameters, derived


def _range(interval: s.Interval, names: Names) -> Range:
    low, high = (float(_constant(end, names)) for end in (interval.low, interval.high))
    if not low < high:
        raise InputError("This range is empty: its first end must be below its second.", interval.span)
    return Range(low, high, interval.includes_low, interval.includes_high)


def _constant(node: s.Node, names: Names) -> Fraction:
    expression = names.expression(node)
    if any(atoms(expression)):
        raise InputError("Expected a plain number.", node.span, "To relate parameters, use `assume`.")
    if isinstance(expression, Constant):
        return expression.value
    with quietly():
        return Fraction(Checks().finite(_plain_scope({}, {}).evaluate(expression), node.span)[0])


def _plain_scope(values: Mapping[str, float], derived: Mapping[str, Expression]) -> Scope:
    def no_terms(term: Term | Inference) -> NoReturn:
        raise AssertionError(f"{term} was ruled out above")

    return Scope(
        {name: FLOAT.array([value]) for name, value in values.items()}, derived, FLOAT, Checks(), no_terms
    )
