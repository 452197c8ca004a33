"""What a comparison shows and what it cannot, in sentences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from ifthen.fitting.catalogue import BASELINE
from ifthen.fitting.scoring import FEWEST_UNITS
from ifthen.fitting.standings import Fit, Standings


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def findings(comparison: Standings) -> list[str]:
    fits = list(comparison.fits.values())
    groups = comparison.coinciding
    same = "each can reproduce what the others predict"
    same += ", so no gap in their held-out errors speaks for one of them" if comparison.folds else ""
    notes = [f"{listed(group)} coincide on this design: {same}." for group in groups if len(group) > 1]
    twins = {name: group for group in groups for name in group}
    if comparison.resampled:
        notes = [*_verdicts(comparison, twins), *_divergences(comparison, twins), *notes]
    elif comparison.folds:
        notes.append(
            f"With fewer than {FEWEST_UNITS} people and items there are no intervals, so no difference is established."
        )
    else:
        notes.append(
            "Nothing was held out. A lower fitted error may only show that a theory is more flexible."
        )
    if saturated := [each.name for each in fits if each.aic is None]:
        notes.append(
            f"There are no more ratings than free parameters in {listed(saturated)}. A perfect fit is then no "
            "evidence, and there is no AIC or BIC."
        )
    notes += _identification(fits)
    if unfinished := [each.name for each in fits if not each.converged]:
        notes.append(f"The search ended while the fit was still improving slowly, for {listed(unfinished)}.")
    return notes + theory_notes({each.name: each.notes for each in fits})


def theory_notes(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Each note once, after the names of the theories that have it."""
    texts = dict.fromkeys(text for own in notes.values() for text in own)
    return [f"{listed(name for name in notes if text in notes[name])}: {text}" for text in texts]


def _verdicts(comparison: Standings, twins: dict[str, list[str]]) -> Iterator[str]:
    best, *others = names = list(comparison.fits)
    close = [name for name in others if name in twins[best] or not comparison.beats(best, name, len(others))]
    if close:
        rivals = "any other" if len(close) == len(others) > 2 else listed(close)
        yield f"{best} has the least held-out error, but the data cannot tell it from {rivals}."
    elif others:
        yield f"{best} predicts held-out ratings better than every other theory."
    if better := [name for name in names if comparison.beats(name, BASELINE, len(names))]:
        yield f"Clearly better than the plain means: {listed(better)}."
    elif all(comparison.beats(BASELINE, name, len(names)) for name in names):
        yield f"The plain means predict held-out ratings better than {'every' if others else 'this'} theory."
    else:
        subject = "No theory predicts" if others else "This theory does not predict"
        yield f"{subject} held-out ratings clearly better than the plain means."


def _divergences(comparison: Standings, twins: dict[str, list[str]]) -> Iterator[str]:
    families: dict[str, list[str]] = {}
    for name, each in comparison.fits.items():
        families.setdefault(each.family, []).append(name)
    for family, names in families.items():
        pairs = list(combinations(names, 2))
        clear = [
            f"{first} predicts better than {second}"
            for first, second in pairs
            if second not in twins[first] and comparison.beats(first, second, len(pairs))
        ]
        if clear:
            yield f"Among the divergences of {family}: {'; '.join(clear)}."
        elif pairs:
            yield f"The data cannot tell the divergences of {family} apart."


def _identification(fits: list[Fit]) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for each in fits:
        if loose := dict.fromkeys(e.parameter for e in each.estimates if not e.identified):
            alike.setdefault(listed(loose), []).append(each.name)
    if alike:
        cases = "; ".join(f"{parameters} in {listed(names)}" for parameters, names in alike.items())
        yield f"Not identified on this design, as other values would predict exactly the same: {cases}."
