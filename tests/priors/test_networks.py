"""The junction tree, judged by enumeration, closed forms and pyAgrum."""

import math
from graphlib import TopologicalSorter

import numpy as np
import pytest
from networks_support import joint_of, network_of, on, random_weights, real_network, revised_networks
from support import needs_shared

from ifthen import compiled
from ifthen.errors import LimitError
from ifthen.inference import junction, reversal
from ifthen.worlds.features import Is


@pytest.fixture(params=["interpreted", "compiled"])
def either_way(request, monkeypatch):
    if request.param == "interpreted":
        monkeypatch.setattr(junction, "kernels", lambda module, work: module)
    else:
        monkeypatch.setattr(compiled, "PATIENCE", 0)


def assert_matches_enumeration(count):
    for generator, network, joint in revised_networks(count):
        for axis, marginal in enumerate(network.marginals().values()):
            expected = np.moveaxis(joint, axis, 0).reshape(len(marginal), -1).sum(axis=1)
            np.testing.assert_allclose(marginal, expected, rtol=1e-11)
        np.testing.assert_allclose(network.table(), joint, rtol=1e-11)
        ((grid, ratio),) = random_weights(generator, network, 1)
        expected = (joint * on(network, grid, ratio)).sum()
        assert (network.masses(grid) * ratio).sum() == pytest.approx(expected, rel=1e-11)


def test_queries_match_enumeration(either_way):
    assert_matches_enumeration(40)


@pytest.mark.parametrize("logs", [False, True])
def test_slices_logarithms_and_threads_change_nothing(monkeypatch, logs):
    monkeypatch.setattr(junction, "CACHED", 4)
    monkeypatch.setattr(junction, "MESSAGES", 60)
    monkeypatch.setattr(junction, "SMALLEST_TOTAL", 2.0 if logs else junction.SMALLEST_TOTAL)
    monkeypatch.setattr(compiled, "THREAD_WORK", 0)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert_matches_enumeration(25)


def test_separate_trees_for_groups_of_variables_change_nothing(monkeypatch):
    monkeypatch.setattr(junction.Order, "effort", 0.1)
    monkeypatch.setattr(junction.Order, "improved", lambda order, passes: order)
    assert_matches_enumeration(40)


def test_divergence_from_a_network_with_other_tables():
    for generator, network, joint in revised_networks(12, size=5):
        tables = {name: generator.uniform(0.1, 1, table.shape) for name, table in network.tables.items()}
        other = network_of(
            {n: (network.parents[n], t / t.sum(axis=-1, keepdims=True)) for n, t in tables.items()}
        )
        possible = joint > 0
        expected = joint[possible] @ np.log(joint[possible] / joint_of(other)[possible])
        assert network.divergence_from(other) == pytest.approx(expected, abs=1e-12)


def test_thousands_of_findings_do_not_underflow():
    # Either half of the findings alone takes one class below 1e-1000, and together they leave odds of 999.
    children = {f"F{i}": (("Class",), [[0.999, 0.001], [0.001, 0.999]]) for i in range(1001)}
    network = network_of({"Class": ((), [0.5, 0.5]), **children})
    grids = [network.worlds([Is(name, (False, True))]) for name in children]
    revised = network.times([(grid, np.eye(2)[int(i < 501)]) for i, grid in enumerate(grids)])
    for marginals in revised.marginals(), revised.ordinary().marginals():
        np.testing.assert_allclose(marginals["Class"], [0.001, 0.999], rtol=1e-9)
    assert revised.log_total == pytest.approx(math.log(0.5) + 500 * math.log(0.999 * 0.001))
    assert revised.sample(300, 1)["Class"].mean() > 0.98


@pytest.mark.parametrize("room", [junction.MESSAGES, 2**21], ids=["ample", "scant"])
def test_a_long_network_costs_no_more_than_its_width_needs(monkeypatch, room):
    monkeypatch.setattr(junction, "MESSAGES", room)
    monkeypatch.setattr(junction, "WORK", 2**24)
    tables, chances = {}, {}
    for i, j in np.ndindex(11, 100):  # each table is linear in its parents, and so are the marginals
        parents = (f"X{i - 1}_{j}",) * (i > 0) + (f"X{i}_{j - 1}",) * (j > 0)
        chance = 0.1 + 0.4 * np.indices((2,) * len(parents)).sum(axis=0)
        tables[name := f"X{i}_{j}"] = parents, np.stack([1 - chance, chance], axis=-1)
        chances[name] = 0.1 + 0.4 * sum(chances[parent] for parent in parents)
    network = network_of(tables)
    assert network.masses(network.worlds([Is(name, (False, True))]))[1] == pytest.approx(
        chances[name], rel=1e-12
    )


def test_a_network_that_is_too_wide_is_refused():
    side, tables = 45, {}
    for i, j in np.ndindex(side, side):
        parents = (f"X{i - 1}_{j}",) * (i > 0) + (f"X{i}_{j - 1}",) * (j > 0)
        tables[f"X{i}_{j}"] = parents, np.full((2,) * (len(parents) + 1), 0.5)
    network = network_of(tables)
    with pytest.raises(LimitError, match="steps in exact inference"):
        network.marginals()
    assert network.masses(network.worlds([Is("X3_3", (False, True))])) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("keep_arcs", [True, False])
def test_the_ordinary_network_has_the_same_joint(monkeypatch, keep_arcs):
    if not keep_arcs:
        monkeypatch.setattr(reversal, "SMALL", -1)
        monkeypatch.setattr(reversal, "GROWTH", -1)
    for _, network, joint in revised_networks(80):
        plain = network.ordinary()
        assert not plain.weights
        TopologicalSorter(plain.parents).prepare()
        for name, table in plain.tables.items():
            np.testing.assert_allclose(table.sum(axis=-1), 1, rtol=1e-14)
            assert not keep_arcs or set(network.parents[name]) <= set(plain.parents[name])
        np.testing.assert_allclose(joint_of(plain), joint, rtol=1e-11)


def test_arcs_are_added_only_where_they_are_needed():
    causes = {"A": ((), [0.6, 0.4]), "B": ((), [0.7, 0.3])}
    chances = np.array([[0.1, 0.2], [0.3, 0.6]])  # a product of one factor for A and one for B
    network = network_of({**causes, "C": (("A", "B"), np.stack([1 - chances, chances], axis=-1))})
    grid = network.worlds([Is("C", (False, True))])
    for ratio, arcs in ([0.0, 1.0], 2), ([1.0, 0.0], 3), ([2.0, 2.0], 2):
        assert sum(map(len, network.reweighted(grid, np.array(ratio)).ordinary().parents.values())) == arcs


def test_samples_follow_the_joint():
    count = 20_000
    for _, network, joint in revised_networks(16, size=4):
        drawn = network.sample(count, 5)
        seen = np.bincount(np.ravel_multi_index(list(drawn.values()), joint.shape), minlength=joint.size)
        expected = count * joint.ravel()
        assert (np.abs(seen - expected) <= 5 * np.sqrt(expected) + 2 * (expected > 0)).all()
        assert all(np.array_equal(drawn[name], again) for name, again in network.sample(count, 5).items())


@needs_shared
@pytest.mark.parametrize(
    "name", ["child", "insurance", "hailfinder", "pathfinder", "andes", "pigs", "munin2"]
)
def test_likelihoods_agree_with_pyagrum(name):
    import pyagrum

    from ifthen.formats.libraries import to_pyagrum

    network, generator = real_network(name), np.random.default_rng(0)
    peer, weights = pyagrum.ShaferShenoyInference(to_pyagrum(network)), []
    for variable in map(str, generator.choice(list(network.variables), 3, replace=False)):
        states = np.eye(len(network.variables[variable].states), dtype=bool)
        ratio = generator.uniform(0.1, 1, len(states))
        weights.append((network.worlds([Is(variable, tuple(state)) for state in states]), ratio))
        peer.addEvidence(variable, ratio.tolist())
    for variable, marginal in network.times(weights).marginals().items():
        np.testing.assert_allclose(marginal, peer.posterior(variable).toarray(), atol=1e-11)
