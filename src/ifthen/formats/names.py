"""Names that a format cannot hold, and others in their place."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import count

from ifthen.priors.network import Network
from ifthen.worlds.variables import Variable

Holds = Callable[[str, bool], bool]  # whether a format can spell a variable's name or, if true, a state's

# Without their signs, the states <5 and >5 would read alike.
_SIGNS = {"<=": "le", ">=": "ge", "≤": "le", "≥": "ge", "<": "lt", ">": "gt", "+": "plus", "%": "pct"}
_SIGN = re.compile("|".join(map(re.escape, _SIGNS)))
_LENGTH = 26  # with a number to tell two names apart, within Netica's 30 characters


def unfit(network: Network, holds: Holds) -> Iterator[str]:
    """A description of each name that the format cannot hold."""
    seen = set()
    for name, variable in network.variables.items():
        if not (name.isprintable() and holds(name, False)):
            yield f"the variable name {name!r}"
        for state in () if variable.states in seen else variable.states:
            if not (state.isprintable() and holds(state, True)):
                yield f"the state name {state!r} of {name}"
        seen.add(variable.states)


def renamed(network: Network, holds: Holds) -> tuple[Network, list[str]]:
    """The network under names that fit, and the list of changes. An old name becomes the display name."""
    names = dict(zip(network.variables, _fitted(list(network.variables), False, holds), strict=True))
    fitted_states = cache(partial(_fitted, is_state=True, holds=holds))
    changes, variables = [], {}
    for old, new in names.items():
        before = network.variables[old].states
        variables[new] = Variable(new, after := fitted_states(before))
        changes += [f"{old!r} to {new}"] * (old != new)
        changes += [f"{a!r} of {new} to {b}" for a, b in zip(before, after, strict=True) if a != b]
    origin = network.origin
    titles = {old: old for old, new in names.items() if old != new} | dict(origin.titles)
    origin = replace(
        origin,
        titles={names[name]: title for name, title in titles.items()},
        positions={names[name]: position for name, position in origin.positions.items()},
    )
    parents = {new: tuple(map(names.__getitem__, network.parents[old])) for old, new in names.items()}
    tables = {new: network.tables[old] for old, new in names.items()}
    return Network(variables, parents, tables, origin=origin), changes


def _fitted(names: Sequence[str], is_state: bool, holds: Holds) -> tuple[str, ...]:
    """Distinct names that the format holds. One that fits already stays."""
    fit = {name for name in names if name.isprintable() and holds(name, is_state)}
    taken, numbers, chosen = set(fit), count(2), []
    for name in names:
        if name not in fit:
            stem = _identifier(name)
            name = stem = (
                stem if stem and holds(stem, is_state) else f"{'s' if is_state else 'v'}_{stem}"[:_LENGTH]
            )
            while name in taken:
                name = f"{stem[: _LENGTH - 3]}_{next(numbers)}"
            taken.add(name)
        chosen.append(name)
    return tuple(chosen)


def _identifier(name: str) -> str:
    """The name in ASCII letters, digits and underscores, as far as it goes."""
    name = _SIGN.sub(lambda sign: f" {_SIGNS[sign[0]]} ", re.sub(r"^\s*-(?=[\d.])", "minus ", name))
    letters = unicodedata.normalize("NFKD", name.replace("ß", "ss"))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return "_".join(re.findall(r"[A-Za-z0-9]+", plain))[:_LENGTH]
