"""What the page shows of a scene. The tables and sentences are those of the reports in `views`."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from ifthen import Error, Model, Result
from ifthen.compiler.parameters import Parameter, Range, exact
from ifthen.compiler.problem import Problem
from ifthen.explorer import glossary
from ifthen.explorer.scene import Scene, described
from ifthen.formats import FORMATS
from ifthen.language import syntax
from ifthen.language.tokens import quoted
from ifthen.priors.network import Network
from ifthen.priors.rows import Rows
from ifthen.studies.arguments import argued, endorse
from ifthen.studies.tasks import Workers
from ifthen.views import arguments, explanations, svg_network, tables, updates, verdicts
from ifthen.views.report import Lines, as_html
from ifthen.views.svg_curves import round_step

_TABLE_FORMATS = [[".csv", "Comma-separated text"], [".xlsx", "Excel"], [".parquet", "Parquet"]]
_NETWORK_FORMATS = [[kind.suffixes[0], kind.title] for kind in FORMATS if kind.writes]
_EXPLAINED = ("strength", "confidence", "cases", "likelihood", "by")  # below the statements that use them
_ASK_A_RANGE = "With no particular prior, only ranges have answers, as in `ask range Q(C)`."
_MOST_STATES = 200  # of one variable, that the editor completes


def view(scene: Scene) -> dict[str, Any]:
    """The controls, the picture, the answers and the update."""
    model, (results, errors) = scene.model, scene.solved()
    problem, solved = model.problem, any(results.values())
    unasked = problem.any_prior and not problem.questions
    answers, fault = (_ASK_A_RANGE, None) if unasked else updates.answers(results, updates.MOST_TRACED)
    learned = as_html([*updates.statements(results), *updates.remarks(results)])
    reply: dict[str, Any] = {
        "sliders": [_slider(parameter, scene.values[name]) for name, parameter in model.parameters.items()],
        "switches": [
            {"name": name, "written": written, "value": scene.settings.get(name, written)}
            for name, written in scene.written_settings.items()
        ],
        "conditionals": [
            [syntax.show_event(node.antecedent), syntax.show_event(node.event)]
            for stage in problem.learned
            for node in stage
            if isinstance(node, syntax.Assertion) and node.antecedent
        ],
        "questions": [question.label for question in problem.questions],
        "hasClaims": bool(problem.claims or problem.searches),
        "hasPrior": not problem.any_prior,
        "isTable": isinstance(problem.prior, Rows),
        "revisedFormats": _TABLE_FORMATS if isinstance(problem.prior, Rows) else _NETWORK_FORMATS,
        "solved": solved,
        "problems": _problems(results, errors, fault),
        "answers": as_html([answers]),
        "learned": learned + as_html([_glosses(problem, ">Pull<" in learned)] * solved),
    }
    try:
        prior = scene.unrevised(results)
        choice = svg_network.choose(results, prior, scene.search, scene.page)
        drawing = svg_network.drawn(results, prior, choice, buttons=True)
        picture = {"html": drawing.svg() if choice.names else "", "width": drawing.width}
        reply["picture"] = picture | {"caption": choice.caption, "page": choice.page, "pages": choice.pages}
    except Error as error:
        reply["picture"] = {
            "caption": f"There is no picture. {error.message}",
            "width": 0,
            "page": 0,
            "pages": 1,
        }
    return reply


def _problems(
    results: Mapping[str, Result | None], errors: Mapping[str, Error], fault: Error | None
) -> list[dict[str, Any]]:
    """Why updates failed, and why questions have no answer. Each names the columns that it is about, unless all."""
    found: dict[tuple[str, str], tuple[Error, list[str]]] = {}
    for heading, result in results.items():
        own = {"": errors[heading]} if heading in errors else {}
        for question in result.problem.questions if result and fault else ():
            if error := updates.answer_rows([question], {heading: result})[1]:
                own[question.label] = error
        for label, error in own.items():
            found.setdefault((label, error.message), (error, []))[1].append(heading)
    problems = [
        described(
            error, ", under ".join(filter(None, [label, " and ".join(own) * (len(own) < len(results))]))
        )
        for (label, _), (error, own) in found.items()
    ]
    return problems or [described(error) for error in [fault] if error]


def _glosses(problem: Problem, pulls: bool) -> Lines:
    said = " ".join(re.sub(r'"[^"]*"', "", node.span.text) for stage in problem.learned for node in stage)
    words = [word for word in _EXPLAINED if re.search(rf"(?i)\b{word}\b", said)]
    words += ["observe"] * bool(problem.observed)
    return Lines([*(glossary.WORDS[word] for word in words), glossary.PULL * pulls], "gloss")


def slider_range(parameter: Parameter) -> Range:
    """A number without a range gets one for its slider: up to twice its value, or [0, 1] for 0 and 1."""
    ends = (
        (0, 1)
        if float(parameter.value) in (0, 1)
        else sorted([0, min(max(2 * parameter.value, -1e308), 1e308)])
    )
    return parameter.range or Range(ends[0], ends[1], True, True)


def slider_step(low: float, high: float) -> float:
    """A round number that divides the range into 200 steps at most."""
    return round_step(max(high / 200 - low / 200, 1e-300) * 1.01)


def _slider(parameter: Parameter, value: float) -> dict[str, Any]:
    ends = slider_range(parameter)
    step = slider_step(ends.low, ends.high)
    # In decimals, so that the ends fall on the steps. An end that the range leaves out is out of reach.
    low, high, stride = (Decimal(repr(float(number))) for number in (ends.low, ends.high, step))
    return {
        "name": parameter.name,
        "written": parameter.span.text,
        "min": float(low + stride * (not ends.includes_low)),
        "max": float(high - stride * (not ends.includes_high)),
        "step": step,
        "fixed": not parameter.range,
        "value": float(value),
        "text": exact(value).text,
        "moved": value != parameter.value,
    }


def names(scene: Scene) -> dict[str, Any]:
    """What the editor completes, each as it must be written, and what the search offers."""
    return _names(scene.model)


@lru_cache(maxsize=1)
def _names(model: Model) -> dict[str, Any]:
    problem = model.problem
    titles = problem.prior.origin.titles if isinstance(problem.prior, Network) else {}
    variables = [
        {
            "name": name,
            "written": quoted(name),
            "title": titles.get(name, ""),
            "states": _states(problem, name),
        }
        for name in problem.prior.variables
    ]
    defined = [*problem.parameters, *problem.derived, *problem.events, *problem.functions]
    return {"variables": variables, "defined": list(map(quoted, defined))}


def _states(problem: Problem, name: str) -> list[str]:
    if isinstance(problem.prior, Rows) and problem.prior.variables.source.is_varied(name, 10 * _MOST_STATES):
        return []  # such a column is slow to read, and seldom wanted
    return list(map(quoted, problem.prior.variables[name].states[:_MOST_STATES]))


def inferences(scene: Scene) -> dict[str, Any]:
    problem = argued(scene.model.problem, scene.antecedent or None, scene.consequent or None)
    found = {
        h: endorse(problem, problem.configured(**own), scene.values) for h, own in scene.variants.items()
    }
    order = "together with" if next(iter(found.values())).at_once else "after"
    return {
        "html": as_html(arguments.report(found)),
        "caption": f"The minor premise is learned {order} the rest.",
    }


def why(scene: Scene) -> dict[str, Any]:
    result, asked = scene.result(), scene.model.problem.questions
    questions = [question for question in asked if question.label == scene.why] or asked
    questions = questions or result.explained(updates.moved_most({"": result}))
    return {"html": as_html(explanations.report(result, questions[:1])), "caption": _whose(scene)}


def changes(scene: Scene) -> dict[str, Any]:
    return {"html": as_html(tables.changes(scene.result().changed)), "caption": _whose(scene)}


def _whose(scene: Scene) -> str:
    """For a panel that shows one update, whatever stands side by side in the others."""
    own = scene.written_settings | scene.settings
    return f"Under {own['divergence']} and the {own['reading']} reading."


def claims(scene: Scene) -> dict[str, Any]:
    """The sliders do not matter here, except those of numbers that have no range."""
    model = scene.model
    fixed = {name: value for name, value in scene.values.items() if not model.parameters[name].range}
    effort: dict[str, Any] = {"points": 20_000, "proof_seconds": 0} if scene.effort == "quick" else {}
    options: dict[str, Any] = scene.settings | effort | {"executor": Workers(cores=1)}
    found = model.check(fixed, **options) if model.problem.claims else []
    finding = model.find(parameters=fixed, **options) if model.problem.searches else None
    unjudged = {(verdict.line, verdict.claim) for verdict in found if verdict.status == "unjudged"}
    spans = [claim.span for claim in model.problem.claims if (claim.span.line, claim.span.text) in unjudged]
    undecided = any(each.status in ("unrefuted", "unknown") for each in [*found, finding] if each)
    return {
        "html": as_html(
            [*verdicts.report(found, buttons=True), *(verdicts.finding_report(finding) if finding else [])]
        ),
        "caption": _whose(scene),
        "marks": [[span.line, span.column, span.end] for span in spans],
        "complete": not (effort and undecided),
    }
