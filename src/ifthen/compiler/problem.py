"""A model with its names resolved: the prior, the parameters, the stages and the questions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Any, Unpack

from ifthen.arithmetic import quietly
from ifthen.compiler import written
from ifthen.compiler.definitions import DEFINING_LINES, defined
from ifthen.compiler.distributions import SUM
from ifthen.compiler.events import pointing_at
from ifthen.compiler.expressions import Constant, Expression, Formula, Inference, Symbol, Term, Trend, reach
from ifthen.compiler.lists import rescaling_note
from ifthen.compiler.names import Names
from ifthen.compiler.parameters import Parameter, given_value, plain_scope
from ifthen.compiler.settings import SETTING_LINES, Choices, Settings
from ifthen.compiler.stage import Stage
from ifthen.compiler.statements import MINOR_PREMISE, compile_observation, compile_stage, qualifiers_of
from ifthen.compiler.written import WrittenPrior
from ifthen.errors import InputError, Span, suggest
from ifthen.language import syntax as s
from ifthen.language.parser import parse_question
from ifthen.language.records import record, unique_record
from ifthen.priors.rows import Rows
from ifthen.worlds.beliefs import Beliefs
from ifthen.worlds.features import Event
from ifthen.worlds.variables import FLOAT_NOISE

TargetReader = Callable[[s.Targets], Sequence[Any]]  # gives the pages of a line's table

_SETTLED_ONCE = (s.Prior, s.Divergence, s.Reading, s.MinorPremise, s.KeepWeights, s.Worth, s.ChangeOnly)


@record
class Question:
    label: str
    expression: Expression
    span: Span


@record
class Proposition:
    """A claim, an assumption or the conditions of a `find` line; its text is `span.text`."""

    formula: Formula
    span: Span


@unique_record
class Problem:
    prior: Beliefs | WrittenPrior
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    derived: Mapping[str, Expression] = field(default_factory=dict)
    learned: tuple[tuple[s.Node, ...], ...] = ()  # the statements of each stage, as written
    minor_premise: s.MinorPremise | None = None
    questions: tuple[Question, ...] = ()
    claims: tuple[Proposition, ...] = ()
    assumptions: tuple[Proposition, ...] = ()
    settings: Settings = Settings()
    major_premise: s.Assertion | None = None  # of the four inferences; by default the last conditional
    observed: tuple[s.Node, ...] = ()  # findings and likelihoods about one case, as written
    searches: tuple[Proposition, ...] = ()
    # If there is one, `prior` is a uniform stand-in that serves for ranges only.
    any_prior: s.AnyPrior | None = None
    events: Mapping[str, Event] = field(default_factory=dict)
    functions: Mapping[str, s.Function] = field(default_factory=dict)
    _stages: dict[tuple[str, tuple[s.Node, ...], int], Stage] = field(default_factory=dict, repr=False)

    @cached_property
    def names(self) -> Names:
        prior, symbols = self.prior, {**self.parameters, **self.derived}
        lookup = prior.variable if isinstance(prior, Beliefs) else prior.variables.get
        rows = prior if isinstance(prior, Rows) else None
        return Names(prior.variables, lookup, symbols, rows, self.events, self.functions)

    def stages(self, reading: str) -> list[Stage]:
        return [self._stage(reading, nodes, position) for position, nodes in enumerate(self.learned)]

    def _stage(self, reading: str, nodes: tuple[s.Node, ...], position: int) -> Stage:
        key = reading, nodes, position
        if (stage := self._stages.get(key)) is None:
            statements = compile_stage(nodes, self.names, self.derived, reading)
            stage = self._stages[key] = Stage(tuple(statements))
        return stage

    def stages_before(self, term: Term, reading: str) -> list[Stage]:
        """The stages that lead to the beliefs of which the term speaks."""
        variant = term.variant
        stages = self.stages(variant.reading or reading if variant else reading) if term.side == "Q" else []
        if variant and variant.stage is not None and variant.stage > len(stages):
            count = f"{len(stages)} stage{'s' * (len(stages) != 1)}"
            raise InputError(f"The model has {count}.", term.span, "Each `then learn` starts a new one.")
        return stages[: variant.stage] if variant else stages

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
        forms = {"MP": (a, c), "DA": (not_a, not_c), "AC": (c, a), "MT": (not_c, not_a)}
        premise, conclusion = forms[inference.name]
        minor = self.minor_premise
        degree = minor.degree if minor else None
        text = f"{s.show_event(premise)} {degree.span.text if degree else ''}".strip()
        node = s.Assertion(
            Span(MINOR_PREMISE + inference.name, 1, 1, len(text) + 1, text), None, premise, degree
        )
        learned = _with(self.learned, node, not minor or minor.new_stage)
        stages = [self._stage(reading, stage, position) for position, stage in enumerate(learned)]
        return stages, self.names.term(s.Probability(inference.span, "Q", conclusion, None))

    def observation(self, reading: str) -> Stage | None:
        """What was observed, as a stage of likelihoods alone, to follow all the others."""
        return self._observation if self.observed else None

    @cached_property
    def _observation(self) -> Stage:
        found = [compile_observation(node, self.names, self.derived) for node in self.observed]
        return Stage(tuple(statement for own in found for statement in own))

    @property
    def notes(self) -> list[str]:
        """What reading the text did, such as rescaling a distribution, at the parameters' own values."""
        return self.notes_at(None)

    def notes_at(self, parameters: Mapping[str, float] | None) -> list[str]:
        statements = [each for stage in self.stages(self.settings.reading) for each in stage.statements]
        sums = [
            b
            for x in statements
            for b in x.bounds
            if b.what == SUM and not isinstance(b.expression, Constant)
        ]
        notes = []
        if sums or isinstance(self.prior, WrittenPrior):
            scope = plain_scope(self.values(parameters), self.derived)
            with quietly():
                notes = self.prior.notes(scope) if isinstance(self.prior, WrittenPrior) else []
                for bound in sums:
                    if all(isinstance(atom, Symbol) for atom in reach([bound.expression], self.derived)):
                        total = float(scope.evaluate(bound.expression)[0])
                        notes += [rescaling_note(bound.span.text, total)] * (
                            FLOAT_NOISE < abs(total - 1) <= 1 - bound.low
                        )
        return list(dict.fromkeys(notes + [note for statement in statements for note in statement.notes]))

    def configured(self, **choices: Unpack[Choices]) -> Settings:
        """The file's settings, overridden by those that are given."""
        return self.settings.overridden(self.names, choices) if choices else self.settings

    def question(self, text: str) -> Question:
        """One question that has one number as its answer."""
        line = parse_question(text)
        if line.ranged:
            hint = f"Ask for `lowest {line.expression.span.text}` or `highest {line.expression.span.text}`."
            raise InputError("A range is two numbers.", line.span, hint)
        return Question(line.label, self.names.expression(line.expression), line.expression.span)

    def asking(self, texts: Iterable[str] | str | None) -> list[Question]:
        """These questions, or the model's own. Q(X) stands for a question about each state of X."""
        lines = [parse_question(text) for text in ([texts] if isinstance(texts, str) else texts or ())]
        return _asked([], lines, self.names) or list(self.questions)

    def require_parameter(self, name: str, span: Span | None = None) -> Parameter:
        if name in self.derived:
            raise InputError(f"{name} is derived from other values, so it cannot be set.", span)
        if name not in self.parameters:
            hint = suggest(str(name), self.parameters, "parameters")
            raise InputError(f"There is no parameter {name}.", span, hint)
        return self.parameters[name]

    def values(self, given: Mapping[str, float] | None) -> dict[str, float]:
        """Every parameter's value: the given one, or else the model's. Each is an `Exact`."""
        if given is not None and not isinstance(given, Mapping):
            raise InputError("Give parameters as a dict, such as {'s': 0.7}, and settings by keyword.")
        values: dict[str, float] = {name: known.value for name, known in self.parameters.items()}
        for name, value in (given or {}).items():
            self.require_parameter(name)
            values[name] = given_value(name, value)
        return values

    def extended(self, lines: Sequence[s.Node], read_targets: TargetReader | None = None) -> "Problem":
        """This problem with more lines, of any kind that does not describe the prior."""
        _refuse_repeats(lines)
        # A table gathers notes as it is spoken of, which must not reach other models made from this one.
        problem = replace(self, prior=self.prior.forked()) if isinstance(self.prior, Rows) else self
        if any(isinstance(line, DEFINING_LINES) for line in lines):
            problem = replace(problem, **vars(defined(lines, problem.names, self.parameters, self.derived)))
        changes = problem._changes(lines, read_targets)
        before, problem = vars(problem), Problem.__new__(Problem)  # unlike `replace`, this keeps the names
        vars(problem).update(before | changes, _stages=dict(self._stages))
        vars(problem).pop("_observation", None)
        problem._check()
        return problem

    def _changes(self, lines: Sequence[s.Node], read_targets: TargetReader | None) -> dict[str, Any]:
        """The new value of each field that the lines change."""
        names, settings = self.names, self.settings
        learned = [list(stage) for stage in self.learned]
        changes: dict[str, Any] = {}
        added: dict[str, list[Any]] = {}
        for line in lines:
            match line:
                case s.Learn() | s.Targets():
                    if line.new_stage or not learned:
                        learned.append([])
                    learned[-1] += (
                        [line.statement] if isinstance(line, s.Learn) else _targets(line, names, read_targets)
                    )
                case s.Ask():
                    added.setdefault("questions", []).append(line)
                case s.Observe():
                    added.setdefault("observed", []).append(line.statement)
                case s.MinorPremise():
                    changes["minor_premise"] = line
                case s.Claim(formula=node) | s.Assume(formula=node) | s.Find(formula=node):
                    formula = names.formula(node)
                    if isinstance(formula, Trend):
                        self.require_parameter(formula.parameter, node.span)
                    kind = {s.Claim: "claims", s.Assume: "assumptions", s.Find: "searches"}[type(line)]
                    added.setdefault(kind, []).append(Proposition(formula, node.span))
                case s.Var() | s.PriorEntry() | s.Prior():
                    raise InputError("The prior is already given, and this line would change it.", line.span)
                case _ if isinstance(line, SETTING_LINES):
                    settings = settings.amended(line, names)
        if asks := added.pop("questions", None):
            changes["questions"] = tuple(_asked(self.questions, asks, names))
        changes |= {kind: (*getattr(self, kind), *more) for kind, more in added.items()}
        return changes | {"learned": tuple(map(tuple, learned)), "settings": settings}

    def _check(self) -> None:
        """Compile everything, so that mistakes show now."""
        self.stages(self.settings.reading)
        self.observation(self.settings.reading)
        if self.minor_premise and self.minor_premise.degree:
            self.names.expression(self.minor_premise.degree.amount)
        if self.settings.worth is None and not isinstance(self.prior, Rows):
            for qualifiers in (qualifiers_of(node) for stage in self.learned for node in stage):
                if qualifiers and qualifiers.cases:
                    hint = "Add a line such as `prior worth 200 cases` first, or write `with confidence 0.8` instead."
                    raise InputError(
                        "Cases can only be weighed against a prior of known worth.", qualifiers.span, hint
                    )


def build(
    lines: Sequence[s.Node],
    read_prior: Callable[[s.Prior], Beliefs],
    read_targets: TargetReader | None = None,
) -> Problem:
    _refuse_repeats(lines)
    source = next((line for line in lines if isinstance(line, s.Prior)), None)
    rest = [line for line in lines if line is not source]
    if source and source.path:
        return Problem(read_prior(source)).extended(rest, read_targets)
    if not any(isinstance(line, s.Var | s.PriorEntry) for line in lines):
        hint = 'Give rows such as P(A) = 0.4, or `var` lines and `prior uniform`, or `prior "file"`.'
        first = source or next(iter(lines), None)
        message = "The model has no variables." if source else "The model has no prior."
        raise InputError(
            message, first.span if first else None, "Declare them, as in `var A, C`." if source else hint
        )
    if source:
        prior = written.uniform_prior(written.declared_variables(lines), source.span)
        problem = Problem(prior, any_prior=source if isinstance(source, s.AnyPrior) else None)
        return problem.extended([line for line in rest if not isinstance(line, s.Var)], read_targets)
    try:
        problem = _with_written_prior(lines)
    except InputError as error:
        from ifthen.compiler.misspellings import misspelling

        raise (misspelling(lines, _with_written_prior) or error) from None
    return problem.extended(
        [line for line in rest if not isinstance(line, (s.Var, s.PriorEntry, *DEFINING_LINES))], read_targets
    )


def _with_written_prior(lines: Sequence[s.Node]) -> Problem:
    variables = written.declared_variables(lines)
    known = defined(lines, Names(variables, variables.get, {}), {}, {})
    symbols = {**known.parameters, **known.derived}
    prior = written.written_prior(lines, Names(variables, variables.get, symbols, functions=known.functions))
    for block in prior.blocks:
        for atom in reach(
            [entry for entry in block.entries if not isinstance(entry, Constant)], known.derived
        ):
            if not isinstance(atom, Symbol):
                raise InputError(
                    "The prior cannot be defined by its own probabilities.", atom.span, "Use a parameter."
                )
    problem = Problem(prior, **vars(known))
    with quietly():
        scope = plain_scope(problem.values(None), known.derived)
        for block in prior.blocks:
            block.table(scope)
    return problem


def _targets(line: s.Targets, names: Names, read_targets: TargetReader | None) -> list[s.Node]:
    from ifthen.compiler.targets import target_margins

    if read_targets is None:
        raise InputError("A file of targets cannot be read here.", line.span, "In Python, use model.targets.")
    with pointing_at(line.span):
        margins = target_margins(read_targets(line), names)
    return [
        s.Qualified(margin.span, margin, line.qualifiers) if line.qualifiers else margin for margin in margins
    ]


def _asked(earlier: Sequence[Question], lines: Sequence[s.Ask], names: Names) -> list[Question]:
    """The earlier questions and those of these lines. A label may be repeated only by repeating its question."""
    questions = list(earlier)
    labelled = {question.label: question for question in earlier}
    for line in lines:
        for question in _questions(line, names):
            other = labelled.setdefault(question.label, question)
            if other is not question and (line.named or other.expression != question.expression):
                message = f"The label {question.label} already belongs to `{other.span.text}`."
                raise InputError(message, line.span, "Give each question a label of its own.")
            questions.append(question)
    return questions


def _questions(line: s.Ask, names: Names) -> list[Question]:
    parts: list[tuple[str, s.Node]] = [
        (str(names.term(node)), node) for node in names.spread(line.expression)
    ]
    parts = parts or [(line.label, line.expression)]
    if line.ranged:
        parts = [
            (f"{end}est {label}", s.End(node.span, end, node))
            for label, node in parts
            for end in ("low", "high")
        ]
    return [Question(label, names.expression(node), node.span) for label, node in parts]


def _with(
    stages: tuple[tuple[s.Node, ...], ...], node: s.Node, new_stage: bool
) -> tuple[tuple[s.Node, ...], ...]:
    return (*stages, (node,)) if new_stage else (*stages[:-1], (*stages[-1], node))


def _refuse_repeats(lines: Sequence[s.Node]) -> None:
    seen: dict[object, s.Node] = {}
    for line in lines:
        if isinstance(line, _SETTLED_ONCE):
            kind = s.Prior if isinstance(line, s.Prior) else type(line)
            first = seen.setdefault((kind, isinstance(line, s.KeepWeights) and line.final), line)
            if first is not line:
                raise InputError(f"This was already settled on line {first.span.line}.", line.span)
