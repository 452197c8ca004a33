"""How models, results and verdicts show themselves in a notebook."""

from ifthen.compiler.problem import Problem
from ifthen.errors import Error
from ifthen.studies.claims import Verdict
from ifthen.studies.solved import Solved, unrevised
from ifthen.views import svg_network, updates, verdicts
from ifthen.views.report import Picture, ReportBlock, ReportTable, for_notebook
from ifthen.views.wording import number


class Verdicts(list[Verdict]):
    """A verdict for each claim. In a notebook, the list shows as a report."""

    def _repr_html_(self) -> str:
        return for_notebook(verdicts.report(self))


def model_html(problem: Problem, name: str) -> str:
    count = len(problem.prior.variables)
    parameters = [[p.name, str(p.range or "fixed"), number(p.value, 6)] for p in problem.parameters.values()]
    lines = [
        ["then learn" if position and not index else "learn", statement.span.text]
        for position, stage in enumerate(problem.learned)
        for index, statement in enumerate(stage)
    ]
    lines += [["observe", node.span.text] for node in problem.observed]
    lines += [["ask", question.label] for question in problem.questions]
    lines += [["assume", assumption.span.text] for assumption in problem.assumptions]
    lines += [["claim", claim.span.text] for claim in problem.claims]
    # Merely naming a large model must not start a long computation.
    picture = _picture({}, unrevised(problem)) if count <= svg_network.WHOLE and not problem.any_prior else []
    tables = [
        ReportTable(["Parameter", "Range", "Value"], parameters, 2),
        ReportTable(["Line", ""], lines, 2),
    ]
    return for_notebook([f"{name}: {count:,} variable" + "s" * (count != 1), *picture, *tables])


def result_html(result: Solved) -> str:
    results = {"posterior": result}
    heading, *rest = updates.report(results)
    return for_notebook([heading, *([] if result.problem.any_prior else _picture(results, result)), *rest])


def _picture(results: updates.Results, prior: Solved) -> list[ReportBlock]:
    try:
        drawing, caption = svg_network.network(results, prior)
    except Error as error:
        return [f"There is no picture. {error.message}"]
    return [caption, Picture(drawing.svg())]
