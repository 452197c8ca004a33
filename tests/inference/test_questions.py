"""Wide questions and slopes on networks, judged by enumeration."""

import math
from dataclasses import replace

import numpy as np
import pytest
from networks_support import (
    joint_of,
    network_of,
    on,
    random_network,
    random_weights,
    revised_networks,
    states_of,
)

from ifthen.inference import events
from ifthen.worlds.features import Is, Value, conjunction, disjunction, restricted


def random_event(generator, network, depth):
    if not depth:
        name = str(generator.choice(list(network.variables)))
        return Is(name, tuple(generator.random(len(network.variables[name].states)) < 0.7))
    parts = [random_event(generator, network, generator.integers(depth)) for _ in range(3)]
    return (conjunction if generator.random() < 0.5 else disjunction)(*parts)


@pytest.mark.parametrize(("narrow", "most"), [(1, 1000), (2, 2), (5, 1000)])
def test_conditionals_match_enumeration(monkeypatch, narrow, most):
    monkeypatch.setattr(events, "NARROW", narrow)
    monkeypatch.setattr(events, "CONJUNCTIONS", most)
    for generator, network, joint in revised_networks(40):
        given, event = (random_event(generator, network, 2) for _ in range(2))
        name, states = next(iter(network.variables)), states_of(network)
        value = Value(name, tuple(generator.normal(size=len(network.variables[name].states))))
        for feature in event, value:
            top, bottom = ((joint * each.on(states)).sum() for each in (restricted(feature, given), given))
            quotient = top / bottom if bottom else math.nan
            assert network.conditional(feature, given) == pytest.approx(quotient, abs=1e-12, nan_ok=True)


def test_a_condition_may_be_less_probable_than_a_float():
    children = {f"F{i}": (("Class",), [[0.999, 0.001], [0.001, 0.999]]) for i in range(1001)}
    network = network_of({"Class": ((), [0.5, 0.5]), **children})
    findings = [Is(name, (i > 500, i <= 500)) for i, name in enumerate(children)]
    assert network.conditional(Is("Class", (False, True)), conjunction(*findings)) == pytest.approx(0.999)
    any_of_40 = disjunction(*findings[:40])
    assert network.conditional(any_of_40, Is("Class", (True, False))) == pytest.approx(1 - 0.999**40)


def test_slopes_match_differences():
    step = 1e-30j  # a complex step gives a derivative to the last digit
    for seed in range(25):
        generator = np.random.default_rng(seed)
        network = random_network(generator, 1 + seed % 5, zeros=0.3 * (seed % 2))
        network = network.times(random_weights(generator, network, seed % 3))
        if not (joint := joint_of(network)).any():
            continue
        scores = [(grid, table - 1) for grid, table in random_weights(generator, network, 2)]
        total, found = sum(on(network, *score) for score in scores), network.slopes(scores)
        assert found.mean == pytest.approx((joint * total).sum())
        for name, table in network.tables.items():
            for entry in np.ndindex(table.shape) if table.shape[-1] > 1 else ():
                others = np.arange(table.shape[-1]) != entry[-1]
                shares = table[entry[:-1]] * others if table[entry] < 1 else 1.0 * others
                moved = table.astype(complex)
                moved[entry[:-1]] += step * (~others - shares / shares.sum())
                mean = (joint_of(replace(network, tables={**network.tables, name: moved})) * total).sum()
                assert found.tables[name][entry] == pytest.approx(mean.imag / step.imag, abs=1e-10)
        for (grid, ratio), covariances in zip(network.weights, found.weights, strict=True):
            cells = on(network, grid, np.arange(ratio.size).reshape(ratio.shape))
            expected = np.bincount(cells.ravel(), (joint * (total - found.mean)).ravel())
            np.testing.assert_allclose(covariances.ravel(), expected, atol=1e-12)
