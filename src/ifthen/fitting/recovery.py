"""What a simulation found, as plain records and as the blocks of a report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ifthen.fitting.experiment import Ranges
from ifthen.fitting.report import described
from ifthen.fitting.unknowns import POOLED, Sharing
from ifthen.views.report import ReportBlock, ReportTable, notes

_NOISE = {
    "normal": "Noise is the SD of normal errors, in points of a scale from 0 to 100 to which the ratings are clipped.",
    "censored": "Noise is the SD of normal errors, in points of a scale from 0 to 100. The fits allow for its ends.",
    "binary": "The chance of a yes is the theory's prediction.",
}


@dataclass(frozen=True)
class Recovery:
    close: float  # the share of estimates within a tenth of the parameter's range of the truth
    bias: float
    rmse: float
    identified: bool
    # For a pooled parameter, by statistic of its population: how often the 95% interval holds the truth.
    coverage: Mapping[str, float] | None = None
    width: Mapping[str, float] | None = None  # of those intervals, on average


@dataclass(frozen=True)
class Scenario:
    """The data sets of one true theory, number of people and noise. `wins` and `ties` are shares of them."""

    people: int
    noise: float  # an SD; 0 for binary answers
    theory: str
    wins: Mapping[str, float]
    ties: float
    parameters: Mapping[str, Recovery]


@dataclass(frozen=True, repr=False)
class Recoveries:
    cases: Sequence[Scenario]
    runs: int
    criterion_name: str
    description: str
    noise: str  # its kind
    spread: float
    sharing: Mapping[str, Sharing]  # by theory
    drawn: Mapping[str, Ranges]
    notes: Sequence[str]


def report(result: Recoveries) -> Iterator[ReportBlock]:
    names, sharing = list(result.sharing), {k: v for each in result.sharing.values() for k, v in each.items()}
    yield _introduction(result, sharing)
    shown = [0, 2] if result.noise == "binary" else [0, 1, 2]
    start = [("People", "Noise", "True theory")[column] for column in shown]
    leads = [
        (str(c.people), f"{c.noise:g}", f"({names.index(c.theory) + 1}) {c.theory}") for c in result.cases
    ]

    def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> ReportTable:
        lines = [[*(lead[column] for column in shown), *row] for lead, row in zip(leads, rows, strict=True)]
        return ReportTable([*start, *header], lines, len(start))

    if len(names) > 1:
        yield f"How often each theory wins, by {result.criterion_name}:"
        wins = [[f"{share:.0%}" for share in [*case.wins.values(), case.ties]] for case in result.cases]
        yield table([*(f"({place})" for place in range(1, len(names) + 1)), "Tie"], wins)
        yield f"A share near 50% is uncertain by about {100 / result.runs**0.5:.0f} points either way."
    if sharing:
        yield "How often the true theory's fit is within a tenth of a parameter's range of the truth, and its RMSE:"
        yield table(
            list(sharing), [[_closeness(c.parameters.get(name)) for name in sharing] for c in result.cases]
        )
    if pooled := [(name, kind) for name in sharing if POOLED in sharing[name] for kind in ("mean", "spread")]:
        yield "How often a population's 95% intervals hold the truth, and how wide they are:"
        rows = [[_coverage(c.parameters.get(name), kind) for name, kind in pooled] for c in result.cases]
        yield table(list(map(" ".join, pooled)), rows)
    if not all(each.identified for case in result.cases for each in case.parameters.values()):
        yield "? not identified: with this design, no number of people would settle it."
    yield notes(result.notes)


def _introduction(result: Recoveries, sharing: Sharing) -> str:
    drawn: dict[str, dict[str, None]] = {}
    for ranges in result.drawn.values():
        for name, (low, high) in ranges.items():
            drawn.setdefault(name, {})[f"{low:g} to {high:g}"] = None
    text = f"Simulated ratings: {result.runs:,} data sets for each row. {result.description} "
    text += f"Parameters: {described(sharing)}. "
    if drawn:
        spans = "; ".join(f"{name} from {' or '.join(own)}" for name, own in drawn.items())
        text += f"They are drawn evenly: {spans}. "
    if any(POOLED in levels for levels in sharing.values()):
        text += (
            f"For a pooled one that is the median, around which people's log odds have SD {result.spread:g}. "
        )
    return text + _NOISE[result.noise]


def _closeness(found: Recovery | None) -> str:
    return f"{found.close:.0%}{' ' if found.identified else '?'}({found.rmse:.2f})" if found else ""


def _coverage(found: Recovery | None, kind: str) -> str:
    return (
        f"{found.coverage[kind]:.0%} ({found.width[kind]:.2f})"
        if found and found.coverage and found.width
        else ""
    )
