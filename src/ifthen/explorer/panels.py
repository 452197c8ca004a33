"""What the page shows of a scene: the controls, the update, the four inferences and the claims."""

from decimal import Decimal
from typing import Any

from ifthen import Error
from ifthen.compiler.parameters import Parameter, Range
from ifthen.explorer.scene import Scene, described
from ifthen.formats import FORMATS
from ifthen.language import syntax
from ifthen.priors.rows import Rows
from ifthen.studies.arguments import argued, endorse
from ifthen.studies.tasks import Workers
from ifthen.views import notebook, svg_network, updates
from ifthen.views.markup import tag
from ifthen.views.report import Styled, Table, as_html
from ifthen.views.svg_curves import round_step

_TABLE_FORMATS = [[".csv", "Comma-separated text"], [".xlsx", "Excel"], [".parquet", "Parquet"]]
_NETWORK_FORMATS = [[kind.suffixes[0], kind.title] for kind in FORMATS if kind.writes]


def view(scene: Scene) -> dict[str, Any]:
    model, (results, errors) = scene.model, scene.solved()
    problem = model.problem
    reply: dict[str, Any] = {
        "sliders": [_slider(parameter, scene.values[name]) for name, parameter in model.parameters.items()],
        "switches": [
            {"name": name, "written": written, "value": scene.settings.get(name, written)}
            for name, written in scene.written_settings.items()
        ],
        "hasClaims": bool(problem.claims),
        "conditionals": [
            [syntax.show_event(node.antecedent), syntax.show_event(node.event)]
            for stage in problem.learned
            for node in stage
            if isinstance(node, syntax.Assertion) and node.antecedent
        ],
        "revisedFormats": _TABLE_FORMATS if isinstance(problem.prior, Rows) else _NETWORK_FORMATS,
        "hasQuestions": bool(problem.questions),
        "solved": any(results.values()),
    }
    for error in list(errors.values())[:1]:
        alike = [heading for heading, other in errors.items() if other.message == error.message]
        reply["problem"] = described(error, ", ".join(alike) if len(alike) < len(results) else "")
    answers, undefined = updates.answers(results, updates.MOST_TRACED)
    reply["answers"] = as_html([answers])
    reply["learned"] = as_html([*updates.statements(results), *updates.remarks(results)])
    try:
        drawing, caption = svg_network.network(results, scene.unrevised(results))
        reply |= {"network": drawing.svg(), "caption": caption, "width": drawing.width}
    except Error as error:
        reply |= {"network": "", "caption": f"There is no picture. {error.message}", "width": 0}
    if undefined:
        reply.setdefault("problem", described(undefined))
    return reply


def slider_range(parameter: Parameter) -> Range:
    """A number without a range gets one for its slider: up to twice its value, or [0, 1] for 0 and 1."""
    ends = (0, 1) if parameter.value in (0, 1) else sorted([0, min(max(2 * parameter.value, -1e308), 1e308)])
    return parameter.range or Range(ends[0], ends[1], True, True)


def _slider(parameter: Parameter, value: float) -> dict[str, Any]:
    ends = slider_range(parameter)
    step = round_step(max(ends.high / 200 - ends.low / 200, 1e-300) * 1.01)
    # In decimals, so that the ends fall on the steps. An end that the range leaves out is out of reach.
    low, high, exact = (Decimal(repr(float(number))) for number in (ends.low, ends.high, step))
    return {
        "name": parameter.name,
        "written": parameter.value,
        "value": value,
        "min": float(low + exact * (not ends.includes_low)),
        "max": float(high - exact * (not ends.includes_high)),
        "step": step,
        "range": [ends.low, ends.high] if parameter.range else None,
    }


def inferences(scene: Scene) -> dict[str, Any]:
    problem = argued(scene.model.problem, scene.antecedent or None, scene.consequent or None)
    found = {
        h: endorse(problem, problem.configured(**own), scene.values) for h, own in scene.variants.items()
    }
    first, rows = next(iter(found.values())), []
    for name, premise in first.minor_premises.items():
        values = [first.priors[name], *(own.endorsements.get(name) for own in found.values())]
        argument = f" {premise}, so {first.conclusions[name]}"
        rows.append([Styled(name + argument, [tag("strong", name), argument]), *map(updates.value, values)])
    remarks = [f"{first.order}."] if first.order and len(found) == 1 else []
    remarks.append(f"The minor premise is learned {'together with' if first.at_once else 'after'} the rest.")
    if clashing := dict.fromkeys(name for own in found.values() for name in own.conflicts):
        remarks.append(f"The premises clash for {', '.join(clashing)}.")
    table = Table(["Inference", "Prior", *updates.headings(found)], rows).html()
    return {"html": table, "caption": " ".join(remarks)}


def claims(scene: Scene) -> dict[str, Any]:
    """The sliders do not matter here, except those of numbers that have no range."""
    fixed = {name: value for name, value in scene.values.items() if not scene.model.parameters[name].range}
    effort: dict[str, Any] = {"points": 20_000, "proof_seconds": 0} if scene.effort == "quick" else {}
    verdicts = scene.model.check(fixed, **scene.settings, **effort, executor=Workers(cores=1))
    return {
        "html": notebook.verdict_list(verdicts, buttons=True),
        "complete": not effort or all(verdict.status != "unrefuted" for verdict in verdicts),
    }
