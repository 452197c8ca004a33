"""Where a blank matters. An event is true, false or unknown in a row, by Kleene's three-valued logic.

So `employed and wage > 30` is simply false for someone who is not employed and has no wage.
"""

from collections.abc import Container, Iterable
from dataclasses import replace

from ifthen.worlds.features import (
    ALWAYS,
    All,
    Blank,
    Event,
    Feature,
    Not,
    conjunction,
    disjunction,
    leaves,
    negation,
)


def columns_read(features: Iterable[Feature]) -> list[str]:
    """The columns whose values the features need. To ask whether a cell is blank needs none."""
    found = (leaf for feature in features for leaf in leaves(feature))
    return list(dict.fromkeys(leaf.variable for leaf in found if not isinstance(leaf, Blank)))


def filled(names: Iterable[str]) -> Event:
    """The rows that have a value in each of these columns."""
    return conjunction(*(Not(Blank(name)) for name in names))


def surely(event: Event, gappy: Container[str]) -> Event:
    """The rows where the event holds whatever stands behind the blanks of the columns `gappy`."""
    unknown = [name for name in columns_read([event]) if name in gappy]
    match event:
        case _ if not unknown:
            return event
        case All(events):
            return conjunction(*(surely(part, gappy) for part in events))
        case Not(All(events)):
            return disjunction(*(surely(negation(part), gappy) for part in events))
    return conjunction(event, filled(unknown))


def known(feature: Feature, gappy: Container[str]) -> Event:
    """The rows where the blanks of the columns `gappy` leave a feature's value in no doubt."""
    if isinstance(feature, Event):
        return disjunction(surely(feature, gappy), surely(negation(feature), gappy))
    own = filled(name for name in columns_read([replace(feature, where=ALWAYS)]) if name in gappy)
    return disjunction(conjunction(surely(feature.where, gappy), own), surely(negation(feature.where), gappy))
