"""The four inferences as a report."""

import math
from collections.abc import Mapping

from ifthen.compiler.expressions import INFERENCES
from ifthen.studies.arguments import ASYMMETRY, Arguments
from ifthen.studies.sweep import Swept
from ifthen.studies.sweep_landmarks import Curve, signs
from ifthen.tolerances import TOLERANCE
from ifthen.views import sweeps
from ifthen.views.report import Lines, ReportBlock, ReportTable, notes
from ifthen.views.wording import column_number, number, paragraph

_MAPS = 12
_NEAR = 10 * TOLERANCE


def report(found: Mapping[str, Arguments]) -> list[ReportBlock]:
    """`found` holds one model's inferences under some settings, each under the heading of its column."""
    first = next(iter(found.values()))
    headings = list(found) if len(found) > 1 else ["Endorsement"]
    intervals = {heading: [_interval(each, name) for name in INFERENCES] for heading, each in found.items()}
    if len(set(map(tuple, intervals.values()))) == 1:
        intervals = {"": next(iter(intervals.values()))}
    columns = {
        "Inference": list(INFERENCES),
        "Minor premise": list(first.minor_premises.values()),
        "Conclusion": list(first.conclusions.values()),
    }
    coherent = {"Coherent" + f" ({heading})" * bool(heading): own for heading, own in intervals.items()}
    if not first.priors:  # under any prior
        return [
            ReportTable(
                [*columns, *coherent], list(zip(*columns.values(), *coherent.values(), strict=True)), 3
            ),
            notes(first.notes),
        ]
    columns["Prior"] = [column_number(first.priors[name]) for name in INFERENCES]
    for heading, each in zip(headings, found.values(), strict=True):
        columns[heading] = [
            "conflict" if n in each.conflicts else column_number(each.endorsements[n]) for n in INFERENCES
        ]
    columns |= coherent
    gaps = [each.differences for each in found.values()]
    differences = [
        [pair, *(column_number(own[pair]) if pair in own else "-" for own in gaps)]
        for pair in max(gaps, key=len)
    ]
    return [
        ReportTable(list(columns), list(zip(*columns.values(), strict=True)), left=3),
        ReportTable(["Difference", *(headings if len(found) > 1 else ["Value"])], differences),
        Lines([f"{heading}: " * (len(found) > 1) + _verdict(each) for heading, each in found.items()]),
        next(filter(None, map(_outside, found.values())), None),
        notes(note for each in found.values() for note in each.notes),
    ]


def _interval(found: Arguments, name: str) -> str:
    return "[{}, {}]".format(*map(column_number, found.intervals[name])) if name in found.intervals else "-"


def _outside(found: Arguments) -> str:
    """Why an endorsement may lie outside its interval."""
    odd = [
        name
        for name, (low, high) in found.intervals.items()
        if not low - _NEAR <= found.endorsements[name] <= high + _NEAR
    ]
    reason = (
        "learning the minor premise in turn moves the conditional, so the endorsement leaves the interval"
    )
    return f"For {', '.join(odd)}, {reason}." if odd and not found.at_once else ""


def _verdict(found: Arguments) -> str:
    order, gap = f"{found.order}. " * (len(found.endorsements) > 1), found.differences.get(ASYMMETRY)
    if gap is None:
        return f"{order}MP and MT cannot be compared."
    if gap == 0:
        return f"{order}MP ties with MT."
    return f"{order}{'MP beats MT' if gap > 0 else 'MT beats MP'}, by {number(abs(gap))}."


def flips(swept: Swept) -> str:
    """Where MP beats MT: a map over two parameters, or the places along one where the asymmetry flips."""
    sweep = swept.sweep
    longest = sorted(sweep.parameters, key=lambda name: -len(sweep.axes[name]))[:2]
    names = [name for name in sweep.parameters if name in longest]
    if swept.status.size > _MAPS * math.prod(len(sweep.axes[name]) for name in names):
        return f"MP beats MT at {(signs(swept.answers[ASYMMETRY]) > 0).mean():.1%} of the points."
    parts = []
    for at, section in swept.sections(*names):
        heading = f"{sweeps.setting(at)}:" if at else ""
        if len(names) == 2:
            parts.append(f"{heading}\n{sweeps.sign_map(section, ASYMMETRY)}\n".lstrip("\n"))
        else:
            parts.append(f"{heading} {_along(Curve(section, ASYMMETRY), names[0])}".lstrip())
    return "\n".join(parts).rstrip()


def _along(curve: Curve, name: str) -> str:
    sides = signs(curve.y)
    kinds = {"MP beats MT": sides > 0, "MT beats MP": sides < 0, "they tie": sides == 0}
    counts = [f"{kind} at {where.sum():,}" for kind, where in kinds.items() if where.any()]
    if not counts:
        return "MP and MT cannot be compared anywhere."
    places = " and ".join(number(place) for place in curve.flips())
    flipping = f"The asymmetry flips at {name} = {places}." if places else ""
    return paragraph(f"Of {len(sides):,} values, {', '.join(counts)}. {flipping}", "  ")
