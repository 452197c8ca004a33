"""Cases: the questions' values for each row of a table, whose columns give findings and parameters."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from ifthen import progress
from ifthen.arithmetic import FLOAT, Array, quietly
from ifthen.compiler.expressions import Expression, Symbol, Term, reach
from ifthen.compiler.problem import Problem, Question
from ifthen.compiler.scope import BatchChecks, Scope
from ifthen.engine.plan import Evaluation, Plan
from ifthen.engine.update import Update
from ifthen.errors import Conflict, InputError, Undefined, Unsolved
from ifthen.formats.tables.sheet import Sheet
from ifthen.language.parser import parse_each
from ifthen.language.tokens import quoted
from ifthen.priors.findings import answers, groups
from ifthen.status import Status
from ifthen.studies.case_columns import CaseColumns, case_columns
from ifthen.studies.remarks import of_many
from ifthen.studies.sweep import STATUSES
from ifthen.studies.tasks import Workers, as_workers

_FAULTS = {Conflict: Status.CONFLICT, Undefined: Status.UNDEFINED, Unsolved: Status.UNSOLVED}
_CHUNKS_A_TASK = 8
_MOST_REMARKS = 10  # notes from the updates, which may differ for every row of parameters


@dataclass(frozen=True, eq=False)
class Scores:
    """The columns to add to a table of cases: one for each question, and last the status."""

    columns: Mapping[str, Array]
    notes: Sequence[str]  # which columns were used, and how many cases have no answer


def score(
    problem: Problem,
    sheet: Sheet,
    ask: str | Sequence[str] | None = None,
    *,
    parameters: Mapping[str, float] | None = None,
    executor: Executor | Workers | None = None,
) -> Scores:
    """Each row's answers are those of the model with the row's parameters, and its findings observed."""
    questions, table = _questions(problem, sheet, ask), case_columns(problem, sheet)
    if twice := [name for name in table.parameters if name in (parameters or {})]:
        raise InputError(f"{twice[0]} is both a column of {sheet.title} and set to one value.")
    job = _Job(problem, questions, table, problem.values(parameters))
    values = np.full((len(questions), len(sheet)), np.nan)
    status = np.full(len(sheet), Status.INVALID, np.int8)  # which stays where a parameter is blank
    remarks: dict[str, None] = {}
    for rows, found, faults, notes in job.outcomes(as_workers(executor)):
        remarks |= dict.fromkeys(notes if len(remarks) < _MOST_REMARKS else ())
        values[:, rows], status[rows] = found + 0.0, faults  # no -0.0
    columns = {question.label: column for question, column in zip(questions, values, strict=True)}
    columns["status"] = STATUSES[status]
    return Scores(columns, [*table.notes, *of_many(remarks), *_faults(sheet, status)])


def _questions(problem: Problem, sheet: Sheet, ask: str | Sequence[str] | None) -> list[Question]:
    # A parameter's own column answers a question about it.
    asked = [
        q for q in problem.asking(ask) if not (q.label in sheet.names and q.expression == Symbol(q.label))
    ]
    if not asked:
        raise InputError("Nothing is asked about the cases.", hint="Ask a question, such as Q(A).")
    for question in asked:
        if question.label in (*sheet.names, "status"):
            message = f"Two columns of the result would be called {question.label}."
            raise InputError(message, question.span, "Give the question another name, with `as`.")
    return asked


def _faults(sheet: Sheet, status: Array) -> Iterator[str]:
    causes = {
        Status.CONFLICT: "the findings or the statements cannot hold",
        Status.UNDEFINED: "a question has no value",
        Status.INVALID: "a parameter is blank or out of range",
        Status.UNSOLVED: "no answer passed the solver's check",
    }
    for fault, cause in causes.items():
        if len(rows := np.flatnonzero(status == fault)):
            yield (
                f"The status is {STATUSES[fault]} in {len(rows):,} of {len(status):,} cases, "
                f"first in {sheet.place(rows[0])}: {cause}."
            )


# Rows, their values (questions, rows), statuses and notes.
Outcome = tuple[Array, Array, Array, Sequence[str]]


@dataclass(frozen=True, eq=False)
class _Job:
    problem: Problem
    questions: Sequence[Question]
    table: CaseColumns
    values: Mapping[str, float]  # of the parameters that have no column

    @property
    def expressions(self) -> list[Expression]:
        return [question.expression for question in self.questions]

    def outcomes(self, workers: Workers) -> Iterator[Outcome]:
        """Batch over the findings or over the parameters, whichever leaves fewer batches."""
        table = self.table
        rows = np.flatnonzero(~np.isnan(table.numbers).any(axis=0))
        if not len(rows):
            return
        alike = [rows[group] for group in groups(table.numbers[:, rows])] if table.parameters else [rows]
        if table.variables and len(alike) == 1 and self._is_plain():
            yield self._observed(rows, strict=not table.parameters)
            return
        same_findings = [rows[group] for group in groups(table.findings[:, rows])]
        if len(alike) < len(same_findings) and self._is_plain():
            yield from map(self._observed, progress.track(alike, "Scoring cases"))
            return
        tasks = [task for group in same_findings for task in self._tasks(group)]
        evaluations = workers.map(_evaluate, [task for _, task in tasks], "Scoring cases")
        for (group, _), evaluation in zip(tasks, evaluations, strict=True):
            yield group, evaluation.values, evaluation.status, evaluation.notes

    def _is_plain(self) -> bool:
        """Whether findings are states, and touch the questions only through terms on the last posterior."""
        atoms = reach(self.expressions, self.problem.derived)
        plain = all(isinstance(a, Symbol) or (isinstance(a, Term) and not a.variant) for a in atoms)
        return plain and not (any(self.table.measured) or self.problem.any_prior)

    def _observed(self, rows: Array, strict: bool = False) -> Outcome:
        """Rows with the same parameters: one update, and Bayes' rule for all of them.

        If `strict`, the update is the model's own, so its failure is an error and no case's status.
        """
        problem, table, checks = self.problem, self.table, BatchChecks(len(rows))
        values = {
            **self.values,
            **dict(zip(table.parameters, table.numbers[:, rows[0]].tolist(), strict=True)),
        }
        update, atoms = (
            Update(problem, problem.settings, values, explain=strict),
            reach(self.expressions, problem.derived),
        )
        try:
            posterior = update.posterior
        except (Conflict, InputError, Unsolved) as error:
            if strict:
                raise
            status = np.full(len(rows), _FAULTS.get(type(error), Status.INVALID))
            return rows, np.full((len(self.questions), len(rows)), np.nan), status, ()
        terms = [atom for atom in atoms if isinstance(atom, Term) and atom.side == "Q"]
        found = answers(
            posterior, table.variables, table.findings[:, rows], [(t.feature, t.given) for t in terms]
        )
        checks.status[~found.possible] = Status.CONFLICT
        known = dict(zip(terms, found.values, strict=True))
        for term in (atom for atom in atoms if isinstance(atom, Term) and atom.side != "Q"):
            try:
                known[term] = np.array([update.value(term, term.span)])
            except Undefined:
                known[term] = np.array([np.nan])
        arrays = {name: FLOAT.array([value]) for name, value in values.items()}
        scope = Scope(arrays, problem.derived, FLOAT, checks, known.__getitem__)  # type: ignore[arg-type]
        with quietly():
            columns = [
                checks.finite(np.where(found.possible, scope.evaluate(q.expression), np.nan), q.span)
                for q in self.questions
            ]
        return rows, np.array(columns), checks.status, update.notes

    def _tasks(self, rows: Array) -> Iterator[tuple[Array, "_Task"]]:
        """Rows with the same findings: one plan with those observed, over the rows' parameters."""
        table = self.table
        texts = [f"{quoted(name)} = {state}" for name, state in table.case(rows[0])]
        problem = self.problem.extended(parse_each("observe", texts))
        plan = Plan(problem, self.expressions, problem.settings)
        step = _CHUNKS_A_TASK * plan.chunk if table.parameters else len(rows)
        for some in np.split(rows, range(step, len(rows), step)):
            yield (
                some,
                (plan, {**self.values, **dict(zip(table.parameters, table.numbers[:, some], strict=True))}),
            )


_Task = tuple[Plan, Mapping[str, float | Array]]


def _evaluate(task: _Task) -> Evaluation:
    plan, values = task
    return plan.evaluate(values)
