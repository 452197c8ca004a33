"""Checks on the keywords of `fit` and `simulate`."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from ifthen.errors import InputError, suggest


def whole_number(value: Any, name: str, low: int, high: int) -> int:
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise InputError(f"The {name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)


def split(options: Mapping[str, Any], *groups: type) -> list[Any]:
    """The keywords that belong to each of these TypedDicts."""
    known = [keyword for group in groups for keyword in group.__annotations__]
    for keyword in options.keys() - known:
        raise InputError(f"There is no option {keyword}.", hint=suggest(keyword, known, "options"))
    return [{key: options[key] for key in group.__annotations__ if key in options} for group in groups]
