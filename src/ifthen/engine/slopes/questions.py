"""The influence of some beliefs on one term that is read off them."""

import numpy as np

from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Quantile, Term
from ifthen.engine.slopes.influence import Influence
from ifthen.engine.slopes.kinks import TIGHT
from ifthen.engine.slopes.ledger import Ledger
from ifthen.errors import InputError
from ifthen.inference.events import is_narrow
from ifthen.inference.junction import SMALLEST_TOTAL
from ifthen.priors.network import Network
from ifthen.worlds.beliefs import Beliefs, Worlds
from ifthen.worlds.features import ALWAYS, All, Event, Feature, Not, conjunction


def add_term(
    ledger: Ledger, influence: Influence, beliefs: Beliefs, atom: Term | Quantile, slope: float
) -> None:
    if isinstance(atom, Term):
        _add_mean(ledger, influence, beliefs, atom.feature, atom.given, slope)
        return
    worlds = beliefs.worlds(atom.term.features)
    values, given = (
        np.broadcast_to(feature.on(worlds.columns), worlds.shape) for feature in atom.term.features
    )
    masses, level = beliefs.masses(worlds) * given, float(atom.level)
    quantile = Quantile(atom.term, atom.level, None, atom.span).of(values, masses)
    score = np.zeros(worlds.shape)
    if atom.tail:
        beyond = values - quantile
        score = np.minimum(beyond, 0) / level if atom.tail == "lower" else np.maximum(beyond, 0) / (1 - level)
    if abs((masses * (values <= quantile)).sum() / masses.sum() - level) <= TIGHT * level:
        reason = f"No slope exists in some inputs, because the quantile in {atom} is about to jump."
        score = score + ledger.kinks.any_slopes(reason)[0] / slope * (values <= quantile)
    influence.add(beliefs, worlds, slope * _conditional(score, given, masses))


def _add_mean(
    ledger: Ledger, influence: Influence, beliefs: Beliefs, feature: Feature, given: Event, slope: float
) -> None:
    if isinstance(beliefs, Network) and not is_narrow(feature, given):
        if isinstance(feature, Not):
            return _add_mean(ledger, influence, beliefs, feature.event, given, -slope)
        if (
            isinstance(feature, All)
            and not is_narrow(feature)
            and (whole := beliefs.conditional(feature, given))
        ):
            for count, part in enumerate(feature.events):  # a product of conditional probabilities
                own = conjunction(given, *feature.events[:count])
                _add_mean(
                    ledger, influence, beliefs, part, own, slope * whole / beliefs.conditional(part, own)
                )
            return None
        beliefs, given = beliefs.given(given), ALWAYS
    worlds = beliefs.worlds([feature, given])
    inside = np.broadcast_to(given.on(worlds.columns), worlds.shape)
    masses = beliefs.masses(worlds) * inside
    if isinstance(beliefs, Network) and masses.sum() < SMALLEST_TOTAL and given != ALWAYS:
        return _add_mean(ledger, influence, beliefs.given(given), feature, ALWAYS, slope)
    try:
        values = _where(feature, worlds, inside)
    except InputError:  # arithmetic, such as a logarithm, need have no value in impossible worlds
        values, ledger.opens_zeros = _where(feature, worlds, masses > 0), False
    return influence.add(beliefs, worlds, slope * _conditional(values, inside, masses))


def _where(feature: Feature, worlds: Worlds, chosen: Array) -> Array:
    values = np.zeros(worlds.shape)
    columns = {name: np.broadcast_to(column, worlds.shape)[chosen] for name, column in worlds.columns.items()}
    values[chosen] = feature.on(columns)
    return values


def _conditional(values: Array, given: Array, masses: Array) -> Array:
    """The score whose mean moves as the values' mean given an event does. The masses are 0 outside that."""
    total = masses.sum()
    return np.asarray(given * (values - (masses * values).sum() / total) / total)
