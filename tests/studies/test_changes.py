"""The list of changes, judged by hand calculation and by rebuilding the revised network from it."""

import numpy as np
import pytest
from networks_support import joint_of, network_of, revised_networks

from ifthen.inference import reversal
from ifthen.priors.network import Network
from ifthen.studies.changes import changes
from ifthen.worlds.features import Is


def test_a_finding_joins_two_causes():
    either = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    families = {"A": ((), [0.5, 0.5]), "B": ((), [0.5, 0.5]), "C": (("A", "B"), either)}
    prior = network_of({**families, "D": (("C",), [[0.3, 0.7], [0.9, 0.1]])})
    found = changes(prior, prior.given(Is("C", (False, True))))
    ((parent, child),) = found.added
    assert ({parent, child}, found.removed, found.tables) == ({"A", "B"}, [], ["C", child, parent])
    rows = list(zip(*found.columns().values(), strict=True))
    assert rows[0] == ("C", "s0", "A = s0, B = s0", 1, 0, -1, "")
    assert rows[3] == (child, "s1", f"{parent} = s0", 0.5, 1, 0.5, parent)
    assert rows[5][:5] == (parent, "s1", "", 0.5, pytest.approx(2 / 3))
    assert (len(rows), len(found.columns(2)["state"])) == (6, 2)
    assert not len(changes(prior, prior).columns()["after"])


@pytest.mark.parametrize("keep_arcs", [True, False])
def test_undoing_the_changes_gives_the_prior(monkeypatch, keep_arcs):
    if not keep_arcs:
        monkeypatch.setattr(reversal, "SMALL", -1)
        monkeypatch.setattr(reversal, "GROWTH", -1)
    for _, posterior, _ in revised_networks(30):
        prior = Network(posterior.variables, posterior.parents, posterior.tables)
        found = changes(prior, posterior)
        assert (np.diff(np.abs(found.after - found.before)) <= 1e-12).all()
        tables = [table.copy() for table in map(found.revised.tables.get, prior.variables)]
        for owner, place, before in zip(found.owners, found.places, found.before, strict=True):
            tables[owner].flat[place] = before
        if keep_arcs:
            undone = Network(
                prior.variables, found.revised.parents, dict(zip(prior.variables, tables, strict=True))
            )
            np.testing.assert_allclose(joint_of(undone), joint_of(prior), rtol=1e-10)
        assert all(parent not in found.revised.parents[child] for parent, child in found.removed)
