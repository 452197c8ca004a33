"""Ranges through every interface, against the published coherent intervals of the four inferences."""

import json
import random

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from support import T

import ifthen
from ifthen.cli import main

PREMISES = "let x = 0.9; let y = 0.7\n{prior}\nlearn if A then C with probability x; learn Q(A) = y; ask range Q(C)\n"
PRIORS = [T, "var A, C; prior any"]


def published(x, y):
    """Wagner (2004), for a conditional of probability x and a minor premise of probability y."""
    return {
        "MP": (x * y, x * y + 1 - y),
        "DA": ((1 - x) * (1 - y), 1 - x * (1 - y)),
        "AC": (0, min(y / x, (1 - y) / (1 - x))),
        "MT": (max((1 - x - y) / (1 - x), (x + y - 1) / x), 1),
    }


@pytest.mark.parametrize("prior", PRIORS)
def test_python_the_terminal_json_and_notebooks_give_one_range(prior, tmp_path):
    (path := tmp_path / "mp.ifthen").write_text(PREMISES.format(prior=prior))
    model = ifthen.load(path)
    assert model.range("Q(C)", {"y": 0.5}) == pytest.approx(published(0.9, 0.5)["MP"])
    printed = json.loads(CliRunner().invoke(main, ["run", str(path), "--json"]).stdout)
    assert printed["ranges"]["Q(C)"] == pytest.approx([0.63, 0.93])
    assert "Q(C) 0.6300 0.9300" in " ".join(CliRunner().invoke(main, ["run", str(path)]).stdout.split())
    assert "<td>0.6300</td><td>0.9300</td>" in model.solve()._repr_html_()


def test_any_prior_gives_nothing_that_rests_on_a_prior(tmp_path):
    result = ifthen.parse(PREMISES.format(prior=PRIORS[1])).solve()
    for read in (
        result.marginals,
        result.prior_marginals,
        result.table,
        result.changes,
        lambda: result.divergence,
        lambda: result.pulls,
        lambda: result.save(tmp_path / "x.bif"),
    ):
        with pytest.raises(ifthen.InputError, match="no one posterior"):
            read()


def test_a_whole_distribution_has_no_one_range():
    with pytest.raises(ifthen.InputError, match=r"one state, as in Q\(X = a\)"):
        ifthen.parse("var X: a, b, c; prior any").range("Q(X)")


@pytest.mark.parametrize("prior", PRIORS)
def test_a_sweep_draws_the_band_with_the_curve_inside_it(prior):
    model, y = ifthen.parse(PREMISES.format(prior=prior)), np.linspace(0.1, 1, 10)
    low, high = 0.9 * y, 1 - 0.1 * y
    data = model.sweep({"y": y})
    assert_allclose([data["lowest Q(C)"], data["highest Q(C)"]], [low, high])
    axes = model.plot_sweep({"y": y}).axes[0]
    (band,) = axes.collections
    assert {*band.get_paths()[0].vertices[:, 1].round(9)} == {*low.round(9), *high.round(9)}
    if prior == T:
        assert_allclose(data["Q(C)"], 0.9 * y + 0.2 * (1 - y))
        assert any(np.array_equal(line.get_ydata(), data["Q(C)"]) for line in axes.lines)
    assert axes.get_ylabel() == "Q(C)"


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize("prior", PRIORS)
def test_each_inference_has_its_coherent_interval(prior, at_once):
    for x, y in np.random.default_rng(5).uniform(0.05, 0.95, (4, 2)).tolist():
        premises = {"major": f"probability {x}", "minor": f"probability {y}", "at_once": at_once}
        found = ifthen.parse(prior).arguments("A", "C", **premises)
        assert_allclose(list(found.intervals.values()), list(published(x, y).values()), atol=1e-9)


def test_a_strength_counts_as_the_probability_that_it_gives():
    found = ifthen.parse(T).arguments("A", "C", major=0.5, minor=0.5)
    assert found.intervals["MP"] == pytest.approx(published(0.8, 0.7)["MP"])
    assert all(low <= found.endorsements[name] <= high for name, (low, high) in found.intervals.items())


@pytest.mark.parametrize("prior", PRIORS)
def test_a_certain_minor_premise_gives_the_limit(prior):
    found = ifthen.parse(prior).arguments("A", "C", major="probability 0.9")
    assert_allclose(list(found.intervals.values()), list(published(0.9, 1).values()), atol=1e-9)
    assert any("tends to certainty" in note for note in found.notes)


@pytest.mark.parametrize("seed", range(25))
def test_a_range_on_a_network_heeds_every_statement_that_a_zero_ties_to_it(seed):
    rng, lines = random.Random(seed), ["P(V0) = 0.5"]
    for i in range(1, 7):
        parent, (one, other) = rng.randrange(i), (rng.choice([0, 1, 0.2, 0.4, 0.6, 0.8]) for _ in range(2))
        lines += [f"P(V{i} | V{parent}) = {one}", f"P(V{i} | not V{parent}) = {other}"]
    network = ifthen.parse("\n".join(lines))
    witness = network.learn(f"V{rng.randrange(7)} with likelihood ratio 3").solve()
    table = ifthen.from_table(network.solve().table(), network.variables)
    events = [" or ".join(f"V{i}" for i in rng.sample(range(7), rng.randint(1, 2))) for _ in range(3)]
    statements = [f"Q({event}) = {witness.ask(f'Q({event})')!r}" for event in events]
    for i in range(7):
        found, expected = (model.learn(*statements).range(f"Q(V{i})") for model in (network, table))
        assert found == pytest.approx(expected, abs=1e-9)
