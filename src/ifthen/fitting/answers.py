"""What the answers are: ratings on a scale, yes or no, or counts. And the columns that set parameters."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from ifthen.arithmetic import Array
from ifthen.errors import InputError
from ifthen.fitting.labels import word
from ifthen.fitting.layout import TableLayout
from ifthen.fitting.noise import Noise
from ifthen.formats.tables import numerals
from ifthen.formats.tables.sheet import Sheet
from ifthen.language.tokens import quoted

Place = Callable[[int], str]  # where the user finds an answer
Scale = tuple[float, float]

_SHORT_SCALE = 20  # ratings that lie below this can hardly be percentages
_ENOUGH = 20  # answers, for the bulk of them to show what kind they are
_NO_AND_YES = [("no", "yes"), ("n", "y"), ("false", "true"), ("reject", "accept"), ("rejected", "accepted")]
_CHOICES = {
    text: float(yes) for pair in [*_NO_AND_YES, ("invalid", "valid")] for yes, text in enumerate(pair)
}
_TRIALS, _PERHAPS_TRIALS = ("trials", "n_trials", "out_of"), ("n", "total")
_SCALE_HINT = "Give the ends of the scale, as in --scale 1:7, or in Python scale=(1, 7)."


@dataclass(frozen=True)
class Responses:
    responses: Array  # on the `scale`; counts are shares of their `trials`
    scale: Scale
    noise: Noise
    trials: Array
    remark: str = ""


def numbers_in(sheet: Sheet, name: str, chosen: Array) -> Array:
    """A column of numbers, or of words for yes and no as 1 and 0. Blanks are NaN."""
    if not sheet.is_varied(name, 12):
        labels = sheet.labels(name)
        values = np.array([_CHOICES.get(word(text), np.nan) for text in labels.texts])[labels.codes]
        filled = np.array([not numerals.is_missing(text) for text in labels.texts])[labels.codes] & chosen
        if 2 * np.isfinite(values[filled]).sum() > filled.sum():
            for row in np.flatnonzero(filled & np.isnan(values))[:1]:
                text = labels.texts[labels.codes[row]]
                raise InputError(
                    f"{quoted(name)} should be yes or no, but is {text[:80]!r} in {sheet.place(row)}."
                )
            return values
    return sheet.numbers(name)


def understood(
    sheet: Sheet, layout: TableLayout, values: Array, rows: Array, question: Array, place: Place
) -> Responses:
    """The scale and the noise of the answers `values`, which come from these `rows` of the sheet."""
    asked = None if layout.get("noise") is None else Noise(layout.get("noise") or "")
    scale = None if layout.get("scale") is None else checked_scale(layout.get("scale"))
    may_count, ones = asked in (None, Noise("binary")), np.ones(len(values))
    if counted := _trials(sheet, layout, values, rows, asked):
        return _counts(values, *counted, scale, place)
    if may_count and np.isin(values, (0, 1)).all():
        return Responses(values, (0.0, 1.0), Noise("binary"), ones, "The answers are yes (1) or no (0).")
    low, high = scale = scale or _usual_scale(values, asked)
    for index in np.flatnonzero((values < low) | (values > high))[:1]:
        raise InputError(
            f"The rating {values[index]:g} in {place(index)} is off the scale, {low:g} to {high:g}.",
            hint=f"If it stands for no answer, make it blank, or leave its rows out with --where. {_SCALE_HINT}",
        )
    inside = (values > low) & (values < high)
    if may_count and not inside.any():
        return Responses(
            values, scale, Noise("binary"), ones, f"The answers are yes ({high:g}) or no ({low:g})."
        )
    if asked == Noise("binary"):
        if layout.get("scale") is None or low or high % 1 or (values % 1).any():
            index = int(inside.argmax())
            raise InputError(
                f"The answer {values[index]:g} in {place(index)} is neither yes nor no.",
                hint="For counts or rates, say what they are out of, as in --trials 20 or --trials COLUMN.",
            )
        return Responses(values, scale, asked, ones * high, f"The answers are counts out of {high:g}.")
    if asked == Noise("censored") and not inside.any():
        raise InputError("No answer lies between the ends of the scale.", hint="Use --noise binary.")
    if not asked:
        _refuse_mixed(values, inside, question, place)
    return Responses(values, scale, asked or Noise(), ones)


def _refuse_mixed(values: Array, inside: Array, question: Array, place: Place) -> None:
    """Yes-or-no answers must not get normal errors because of a slip, or because ratings stand beside them."""
    hint = "To fit them all as ratings, give --noise normal or --noise censored."
    if len(values) >= _ENOUGH and inside.mean() <= 0.05:
        index = int(inside.argmax())
        message = f"Nearly all answers are yes or no, but that in {place(index)} is {values[index]:g}."
        raise InputError(message, hint=f"Mend it, or leave it blank. {hint}")
    zeros, ones, counts = (np.bincount(question, each) for each in (values == 0, values == 1, None))
    for code in np.flatnonzero((zeros + ones == counts) & (zeros * ones > 0) & (counts >= _ENOUGH / 2))[:1]:
        message = f"The question of {place(int((question == code).argmax()))} is answered by yes or no alone"
        raise InputError(f"{message}, while others are rated.", hint=f"Fit one kind at a time. {hint}")


def checked_scale(given: Any) -> Scale:
    paired = isinstance(given, Sequence) and len(given) == 2 and all(isinstance(end, Real) for end in given)
    if not (paired and -np.inf < given[0] < given[1] < np.inf):
        raise InputError(f"The scale needs a lower end and a higher one, but is {given}.", hint=_SCALE_HINT)
    return float(given[0]), float(given[1])


def _usual_scale(values: Array, asked: Noise | None) -> Scale:
    # The bulk decides, so that a slip such as 1.2 among rates, or a 99 for no answer, is reported as one.
    bulk = np.quantile(values, 0.95, method="lower")
    if (bulk if len(values) >= _ENOUGH else values.max()) > _SHORT_SCALE:
        return 0.0, 100.0
    if bulk > 1:
        counts = " If they are counts, say what they are out of, as in --trials 20." * (
            not asked or not asked.has_sd
        )
        raise InputError(
            f"The ratings run from {values.min():g} to {values.max():g}, on an unknown scale.",
            hint=_SCALE_HINT + counts,
        )
    return 0.0, 1.0


def _trials(
    sheet: Sheet, layout: TableLayout, values: Array, rows: Array, asked: Noise | None
) -> tuple[Array, str] | None:
    """Each answer's number of trials and where that comes from, if the answers are counts."""
    given = layout.get("trials")
    if asked and asked.has_sd:
        if given is not None:
            raise InputError(f"Counts out of some trials have binary noise, not {asked.name}.")
        return None
    if isinstance(given, str) and given.isascii() and given.isdigit() and not sheet.find(given):
        given = int(given)
    if isinstance(given, Integral) and given > 0:
        return np.full(len(values), float(given)), f"{given}"
    if not isinstance(given, str | None):
        raise InputError(f"The trials are a column, or a whole number from 1 up, not {given!r}.")
    name = sheet.column(given) if given is not None else _found_trials(sheet, layout, values, rows, asked)
    if name is None:
        return None
    trials = sheet.numbers(name)[rows]
    for index in np.flatnonzero(~((trials >= 1) & (trials % 1 == 0)))[:1]:
        shown = "blank" if np.isnan(trials[index]) else f"{trials[index]:g}"
        raise InputError(f"{quoted(name)} should count trials, but is {shown} in {sheet.place(rows[index])}.")
    return trials, f"the column {quoted(name)}"


def _found_trials(
    sheet: Sheet, layout: TableLayout, values: Array, rows: Array, asked: Noise | None
) -> str | None:
    if np.isin(values, (0, 1)).all() or (layout.get("scale") is not None and not asked):
        return None
    for name in filter(None, map(sheet.find, _TRIALS + _PERHAPS_TRIALS)):
        if asked:
            return name
        column = sheet.values(name)
        if isinstance(column, np.ndarray) and ((values % 1 == 0) & (values <= column[rows])).all():
            if word(name) not in _PERHAPS_TRIALS:
                return name
            raise InputError(
                f"The answers could be ratings, or counts out of the column {quoted(name)}.",
                hint=f"Say which, with --scale 0:100 or --trials {quoted(name)}.",
            )
    return None


def _counts(values: Array, trials: Array, source: str, scale: Scale | None, place: Place) -> Responses:
    """Whole numbers are counts. Rates, and answers on a stated scale, are shares of the trials."""
    if scale is None and (values % 1).any() and np.quantile(values, 0.95, method="lower") <= 1:
        scale = 0.0, 1.0
    shares = (values - scale[0]) / (scale[1] - scale[0]) if scale else values / trials
    for index in np.flatnonzero((shares < 0) | (shares > 1) | ((values % 1 > 0) & (scale is None)))[:1]:
        allowed = (
            f"on the scale, {scale[0]:g} to {scale[1]:g}" if scale else f"a count from 0 to {trials[index]:g}"
        )
        raise InputError(
            f"The answer {values[index]:g} in {place(index)} is not {allowed}.",
            hint="For percentages of the trials, give --scale 0:100.",
        )
    remark = f"The answers are {'rates' if scale else 'counts'} out of {source}."
    return Responses(values if scale else shares, scale or (0.0, 1.0), Noise("binary"), trials, remark)


@dataclass(frozen=True)
class GivenSource:
    """Where a parameter is read from: a `column`, perhaps with a `scale` of its own, or else a condition."""

    text: str
    column: str | None = None
    scale: Scale | None = None

    @classmethod
    def of(cls, sheet: Sheet, text: str) -> "GivenSource":
        if name := sheet.find(text):
            return cls(text, name)
        if own := re.fullmatch(r"(.+):\s*(-?\d+\.?\d*)\s*:\s*(-?\d+\.?\d*)", str(text)):
            return cls(text, sheet.column(own[1]), checked_scale((float(own[2]), float(own[3]))))
        return (
            cls(text) if re.search(r"[=<>]|\b(in|not|and|or)\b", str(text)) else cls(text, sheet.column(text))
        )


def is_probability(ends: tuple[float, float, float]) -> bool:
    """Whether a parameter with this `Theory.range_of` stays at or below 1, so that a rating can stand for it."""
    return (ends[2] if ends[2] < np.inf else ends[1]) <= 1


def given_values(
    sheet: Sheet, name: str, source: GivenSource, rows: Array, scale: Scale, ends: tuple[float, float, float]
) -> tuple[Array, str]:
    """A parameter's value in these rows, and a remark on how it was read. `ends` is its `Theory.range_of`."""
    assert source.column
    column, chosen = quoted(source.column), np.bincount(rows, minlength=len(sheet)) > 0
    try:
        values = numbers_in(sheet, source.column, chosen)[rows]
    except InputError as error:
        if not any(map(numerals.is_number, sheet.labels(source.column).texts)):
            error.hint = f'For 1 where a condition holds and else 0, say --given "{name}={column} = ...".'
        raise
    for index in np.flatnonzero(np.isnan(values))[:1]:
        hint = "Fill it in, or leave the rating blank too."
        raise InputError(f"{column} gives {name}, but is blank in {sheet.place(rows[index])}.", hint=hint)
    hint = f"To give the column a scale of its own, say --given {name}={column}:LOW:HIGH."
    if source.scale is None and not is_probability(ends):
        shares, how = values, "as it stands"
    else:
        low, high = source.scale or scale
        if not source.scale and high > 1 and len(values) > 1 and 0 < values.max() <= 1 and low < values.max():
            raise InputError(
                f"{column} gives {name} and is never above 1, while the ratings' scale runs to {high:g}.",
                hint=f"Say which scale it is on, with --given {name}={column}:0:1 or {name}={column}:{low:g}:{high:g}.",
            )
        for index in np.flatnonzero((values < low) | (values > high))[:1]:
            where = f"{values[index]:g} in {sheet.place(rows[index])}"
            raise InputError(f"{column} is {where}, which is off the scale, {low:g} to {high:g}.", hint=hint)
        shares, how = (values - low) / (high - low), f"on a scale from {low:g} to {high:g}"
    return shares, f"{name} is the column {column}, {how}."
