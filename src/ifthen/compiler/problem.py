"""A model with its names resolved: the prior, the parameters, the stages and the questions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack, cast

from ifthen.arithmetic import quietly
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
from ifthen.compiler.parameters import Parameter, Range, given_value, parameter, parse_number, plain_scope
from ifthen.compiler.settings import SETTING_LINES, Choices, Settings
from ifthen.compiler.stage import Stage
from ifthen.compiler.statements import MINOR_PREMISE, compile_observation, compile_statement
from ifthen.compiler.written import WrittenPrior
from ifthen.errors import InputError, Span, suggest
from ifthen.language import syntax as s
from ifthen.language.parser import parse_question
from ifthen.worlds.beliefs import Beliefs

__all__ = ["Parameter", "Problem", "Proposition", "Question", "Range", "build", "parse_number"]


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
    observed: tuple[s.Node, ...] = ()  # findings and likelihoods about one case, as written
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

    def observation(self, reading: str) -> Stage | None:
        """What was observed, as a stage of likelihoods alone, to follow all the others."""
        return self._observation

    @cached_property
    def _observation(self) -> Stage | None:
        found = [
            each for node in self.observed for each in compile_observation(node, self.names, self.derived)
        ]
        return Stage(tuple(found)) if found else None

    @property
    def notes(self) -> list[str]:
        """What reading the text did, such as rescaling a distribution, at the parameters' own values."""
        return self.notes_at(None)

    def notes_at(self, parameters: Mapping[str, float] | None) -> list[str]:
        notes = []
        if isinstance(self.prior, WrittenPrior):
            with quietly():
                notes = self.prior.notes(plain_scope(self.values(parameters), self.derived))
        statements = [each for stage in self.stages(self.settings.reading) for each in stage.statements]
        return list(dict.fromkeys(notes + [note for statement in statements for note in statement.notes]))

    def configured(self, *first: Any, **choices: Unpack[Choices]) -> Settings:
        """The file's settings, overridden by those that are given."""
        given = dict(zip(Choices.__annotations__, first, strict=False)) | choices
        return self.settings.overridden(self.names, cast(Choices, given))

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
        """Every parameter's value: the given one, or else the model's. Each is an `Exact`."""
        if not isinstance(given, Mapping | None):
            raise InputError("Give parameters as a dict, such as {'s': 0.7}, and settings by keyword.")
        values: dict[str, float] = {name: known.value for name, known in self.parameters.items()}
        for name, value in (given or {}).items():
            self.require_parameter(name)
            values[name] = given_value(name, value)
        return values

    def extended(self, lines: Sequence[s.Node]) -> "Problem":
        """This problem with more lines, of any kind that does not describe the prior."""
        parameters, derived = _definitions(lines, self.names, self.parameters, self.derived)
        problem = replace(self, parameters=parameters, derived=derived, _stages=dict(self._stages))
        names, settings, minor = problem.names, self.settings, self.minor_premise
        learned = [list(stage) for stage in self.learned]
        questions, claims, assumptions = list(self.questions), list(self.claims), list(self.assumptions)
        observed = list(self.observed)
        _refuse_repeats(lines, s.Divergence, s.Reading, s.MinorPremise, s.KeepWeights, s.Worth, s.ChangeOnly)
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
                case s.Observe():
                    observed.append(line.statement)
                case _ if isinstance(line, SETTING_LINES):
                    settings = settings.amended(line, names)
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
            observed=tuple(observed),
        )
        problem.stages(settings.reading)  # so that mistakes show now
        problem.observation(settings.reading)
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
        scope = plain_scope(problem.values(None), derived)
        for block in prior.blocks:
            block.table(scope)
    return problem.extended([line for line in rest if not isinstance(line, s.Var | s.Entry | s.Let)])


def _with(
    stages: tuple[tuple[s.Node, ...], ...], node: s.Node, new_stage: bool
) -> tuple[tuple[s.Node, ...], ...]:
    return (*stages, (node,)) if new_stage else (*stages[:-1], (*stages[-1], node))


def _refuse_repeats(lines: Sequence[s.Node], *kinds: type[s.Node]) -> None:
    seen: dict[object, s.Node] = {}
    for line in lines:
        if isinstance(line, kinds):
            first = seen.setdefault((type(line), isinstance(line, s.KeepWeights) and line.final), line)
            if first is not line:
                raise InputError(f"This was already settled on line {first.span.line}.", line.span)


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
        parameters[name] = parameter(line, expression, names)
    return parameters, derived
