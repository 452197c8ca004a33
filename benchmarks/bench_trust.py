"""Partly trusted statements against plain ones, and all slopes of one question against solving and differences.

A solve starts from a loaded model with no plan made yet, and ends with the answer to one question. Slopes start
from its result, and end with the sorted arrays. pyAgrum takes differences in a few entries only.
"""

from functools import partial

import numpy as np
import pyagrum
from bench_networks import MID_SIZED, flat, is_in, ours, tilted, unplanned
from harness import SHARED, Row, best_time

import ifthen
from ifthen.formats.libraries import to_pyagrum

STEP, PEER_ENTRIES = 1e-6, 8


def loaded(name):
    return ifthen.load(next(SHARED.rglob(f"{name}.bif*")))


def trusted(name):
    model = loaded(name)
    statements = tilted(model, 40, seed=0, conditionals=True)[0]
    softened = [f"{text} with confidence {0.5 + index / 100}" for index, text in enumerate(statements)]
    plain, (seconds, marginals) = ours(model, statements)[0], ours(model, softened)
    # The answer must be the plain one for the values that were reached.
    result, quantities = model.learn(*softened).solve(), [text.rpartition(" = ")[0] for text in statements]
    again = model.learn(*(f"{quantity} = {result.ask(quantity)!r}" for quantity in quantities)).solve()
    np.testing.assert_allclose(flat(marginals), flat(again.marginals()), atol=1e-8)
    work = f"{name}: {len(statements)} partly trusted statements"
    return Row(
        work, seconds, "ifthen, as plain statements", plain, "at most 3 times as long", times(seconds, plain)
    )


def times(seconds, unit):
    return f"{seconds / unit:.1f} times as long"


def timed_slopes(model, statements, question):
    """The times to solve and to find the slopes, and the slopes."""
    solving, finding = [], []
    for _ in range(7):
        fresh = unplanned(model)

        def solve(fresh=fresh):
            (result := fresh.learn(*statements).solve()).ask(question)
            return result

        seconds, result = best_time(solve, 1)
        solving.append(seconds)
        seconds, found = best_time(partial(result.slopes, result.problem.question(question)), 1)
        finding.append(seconds)
    return min(solving), min(finding), found


def against_solving(name, count):
    model = loaded(name)
    *statements, last = tilted(model, count + 1, seed=0)[0]
    solving, finding, found = timed_slopes(model, statements, last.rpartition(" = ")[0])
    assert np.nanmax(np.abs(found.slopes)) > 0
    work = f"{name}: {len(found.slopes):,} slopes through {count} statements"
    return Row(work, finding, "ifthen, one solve", solving, "at most 5 solves", times(finding, solving))


def against_differences(name):
    """Three findings, which is the peer's best case: each difference is one inference, with no update to solve."""
    model = loaded(name)
    events = {variable: state for variable, (state, _) in tilted(model, 4, seed=0)[1].items()}
    asked, state = events.popitem()
    solving, finding, found = timed_slopes(
        model, [is_in(*each) for each in events.items()], f"Q({is_in(asked, state)})"
    )
    prior, peer = model.problem.prior, to_pyagrum(model.problem.prior)
    values = np.concatenate([prior.tables[variable] for variable in prior.variables], axis=None)
    slopes = found.slopes[np.argsort(found.order)][-len(values) :]
    starts = np.cumsum([0, *(prior.tables[variable].size for variable in prior.variables)])

    def answer(engine):
        inference = engine(peer)
        inference.setNumberOfThreads(1)
        inference.addTarget(asked)
        inference.setEvidence({name: model.variables[name].index(own) for name, own in events.items()})
        return inference.posterior(asked)[model.variables[asked].index(state)]

    def difference(engine, base, index):
        table = starts.searchsorted(index, "right") - 1
        variable = list(prior.variables)[table]
        *states, own = np.unravel_index(index - starts[table], prior.tables[variable].shape)
        row, place = (
            prior.tables[variable][tuple(states)],
            dict(zip(prior.parents[variable], map(int, states), strict=True)),
        )
        moved = row * (1 - STEP / (1 - row[own]))
        moved[own] = row[own] + STEP
        peer.cpt(variable)[place] = moved.tolist()
        slope = (answer(engine) - base) / STEP
        peer.cpt(variable)[place] = row.tolist()
        return slope

    inside = np.flatnonzero((values > 1e-4) & (values < 1 - 1e-4))
    chosen = inside[np.argsort(-np.abs(slopes[inside]))[:PEER_ENTRIES]]
    each = []
    for engine in (pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference, pyagrum.VariableElimination):
        one = partial(difference, engine, answer(engine))
        seconds, differences = best_time(lambda one=one: list(map(one, chosen)))
        np.testing.assert_allclose(differences, slopes[chosen], rtol=1e-3, atol=1e-8)
        each.append(seconds / PEER_ENTRIES)
    free = sum(table.size - table[..., 0].size for table in prior.tables.values())
    remark = f"one difference for each of {free:,} free entries, from the time of {PEER_ENTRIES}"
    work = f"{name}: solve and all slopes, given three findings"
    return Row(work, solving + finding, "pyAgrum, forward differences", min(each) * free, "100x", remark)


def rows():
    yield from map(trusted, ("hepar2", "andes", "pigs"))
    for name in ("alarm", "munin"):
        yield from (against_solving(name, count) for count in (3, 20))
    yield from map(against_differences, MID_SIZED)
