"""How models, results and verdicts show themselves in a notebook."""

import json
from collections.abc import Sequence

from ifthen.compiler.problem import Problem
from ifthen.errors import Error
from ifthen.studies.claims import Verdict
from ifthen.studies.solved import Solved, unrevised
from ifthen.views import svg_network, updates, verdicts
from ifthen.views.markup import Markup, joined, tag
from ifthen.views.report import Block, Picture, Table, for_notebook
from ifthen.views.wording import number


class Verdicts(list[Verdict]):
    """A verdict for each claim. In a notebook, the list shows as a report."""

    def _repr_html_(self) -> str:
        return for_notebook([Picture(verdict_list(self))])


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
    tables = [Table(["Parameter", "Range", "Value"], parameters, 2), Table(["Line", ""], lines, 2)]
    return for_notebook([f"{name}: {count:,} variable" + "s" * (count != 1), *picture, *tables])


def result_html(result: Solved) -> str:
    results = {"posterior": result}
    heading, *rest = updates.report(results)
    return for_notebook([heading, *([] if result.problem.any_prior else _picture(results, result)), *rest])


def verdict_list(found: Sequence[Verdict], buttons: bool = False) -> Markup:
    """With `buttons`, each counterexample is one, and holds its parameters' values for the explorer."""
    shown = []
    for verdict in found:
        sentences = verdicts.explanation(verdict)
        witnesses = [
            tag(
                "button",
                sentence,
                data_values=json.dumps(list(witness.parameters.items())),
                title="Set the sliders to this",
            )
            if buttons and witness.parameters
            else tag("div", sentence)
            for witness, sentence in zip(verdict.witnesses, sentences, strict=False)
        ]
        heading = [tag("strong", verdict.status, class_=verdict.status), " ", tag("code", verdict.claim)]
        rest = tag("p", " ".join(sentences[len(witnesses) :]))
        shown.append(tag("div", tag("div", heading), witnesses, rest, class_="verdict"))
    return joined(shown)


def _picture(results: updates.Results, prior: Solved) -> list[Block]:
    try:
        drawing, caption = svg_network.network(results, prior)
    except Error as error:
        return [f"There is no picture. {error.message}"]
    return [caption, Picture(drawing.svg())]
