"""Simulated experiments."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fit_support import FORMULAS, fit, simulated

import ifthen
from ifthen.cli import main
from ifthen.fitting import simulation
from ifthen.studies.tasks import Workers

RIVALS = ["sequential:kl", "sequential:inverse-kl"]


def simulate(theory=RIVALS, **options):
    return ifthen.simulate(theory, executor=Workers(cores=1), **{"people": 10, "runs": 6, **options})


def test_ratings_are_the_theory_plus_the_stated_noise():
    data = pd.DataFrame(
        ifthen.simulated_ratings("eva-2019", people=200, noise=2, before=False, draw={"l": (0.2, 0.3)})
    )
    expected = FORMULAS["eva-2019"](data.true_a, data.true_p, data.true_q, data.true_l)
    errors = data.response - 100 * expected[data.inference.map(["MP", "DA", "AC", "MT"].index), data.index]
    assert (errors.mean(), errors.std()) == pytest.approx((0, 2), abs=0.1)
    assert data.true_l.between(0.2, 0.3).all()


@pytest.mark.parametrize("criterion", ["aic", "bic", "held-out"])
def test_with_little_noise_everything_is_recovered(criterion):
    for case in simulate(noise=0.2, criterion=criterion).cases:
        assert case.wins[case.theory] == 1
        assert all(each.close == 1 and each.rmse < 0.02 for each in case.parameters.values())


def test_recovery_grows_with_people_and_falls_with_noise():
    table = simulate(people=[5, 60], noise=[4, 25], runs=15).table()
    recovered = table.groupby(["people", "noise"]).recovered.mean()
    assert recovered[60, 4] > recovered[5, 4] > recovered[5, 25]
    assert np.allclose(table.filter(like="wins").sum(axis=1) + table.ties, 1)


def test_a_design_that_cannot_separate_theories_gives_ties():
    result = simulate(noise=2, before=False, share={"prior": "person+item"}, people=2, items=2)
    assert [case.ties for case in result.cases] == [1, 1]
    assert not result.cases[0].parameters["s"].identified
    assert "not identified" in str(result)


def test_results_do_not_depend_on_how_the_runs_are_cut(monkeypatch):
    whole = simulate(noise=10).table()
    monkeypatch.setattr(simulation, "TASK_RATINGS", 1)
    pd.testing.assert_frame_equal(simulate(noise=10).table(), whole)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"people": 0}, "number of people"),
        ({"people": 10**6}, "Too many ratings"),
        ({"people": 10**4, "runs": 10**5}, "Too many ratings to fit"),
        ({"noise": -1}, "noise"),
        ({"draw": {"s": (0.5, 2)}}, "s must be drawn"),
        ({"draw": {"z": (0, 1)}}, "parameter z"),
        ({"noise": ["binary", 5]}, "no SD"),
        ({"noise": "probit"}, "no noise probit"),
        ({"noise": "censored", "trials": 4}, "binary noise, not censored"),
        ({"given": ["z"]}, "parameter z"),
        ({"given": {"s": [0.2, 2]}}, "s runs from 0 to 1"),
        ({"given": {"s": [0.2, 0.4]}, "groups": 3}, "3 groups"),
        ({"questions": ["XX"]}, "does not answer XX"),
        ({"spread": -1}, "spread"),
        ({"criterion": "waic"}, "no criterion"),
    ],
)
def test_bad_designs_are_refused(options, message):
    with pytest.raises(ifthen.Error, match=message):
        simulate(**options)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        result = CliRunner().invoke(main, line.split())
        assert result.exit_code == 0, result.output
        return result.stdout

    summary = json.loads(run("simulate --people 5,8 --noise 5 --runs 2 --cores 1 --json --plot r.svg"))
    assert [case["people"] for case in summary["cases"]] == [5] * 4 + [8] * 4
    assert (tmp_path / "r.svg").exists()
    run("simulate --theory eva-2019 --people 6 --reversed --data d.csv")
    assert json.loads(run("fit d.csv --theory eva-2019 --json"))["theories"]["eva-2019"]["rmse"] < 5.5
    run("simulate --theory sequential --noise binary --trials 9 --given p --given s=0.2,0.9 --data c.csv")
    summary = json.loads(run("fit c.csv --theory sequential --given p --given s --json"))
    assert (summary["noise"], summary["theories"]["sequential"]["rank"]) == ("binary", 8)


def test_counts_are_binomial():
    data = simulated(people=150, trials=10, before=False, share={"prior": "all", "s": "all"})
    chance = FORMULAS["sequential:kl"](*data.filter(like="true_").iloc[0])
    counts = data.groupby("inference", sort=False).response
    assert counts.mean().to_numpy() == pytest.approx(10 * chance, abs=0.2)
    assert counts.var().to_numpy() == pytest.approx(10 * chance * (1 - chance), rel=0.2)


@pytest.mark.parametrize(
    "design",
    [
        {"noise": "binary", "trials": 10**5},
        {"noise": ["censored", 0.2], "criterion": "held-out"},
        {"noise": 0.2, "before": False, "given": ["a", "p", "q"]},
        {"noise": 0.2, "before": False, "questions": ["P(A)", "P(C | A)", "P(C | not A)", "AC", "MP"]},
        {"noise": 0.2, "groups": 2, "share": {"s": "group+pooled"}, "runs": 3},
    ],
)
def test_every_design_can_be_planned(design):
    result = simulate(**design)
    for case in result.cases:
        assert case.wins[case.theory] == 1
        assert all(each.close == 1 for each in case.parameters.values())
    assert "sequential:kl" in str(result)
    json.dumps(result.summary(), allow_nan=False)


def test_errors_in_measured_priors_cost_accuracy():
    exact, rough = (simulated(noise=0, given={"p": "measured"}, given_noise=sd, people=40) for sd in (0, 10))
    assert exact.response.equals(rough.response)
    assert (rough.measured - exact.measured).std() == pytest.approx(10, abs=2)
    errors = [fit(each, given={"p": "measured"}, folds=0).best.rmse for each in (exact, rough)]
    assert errors[0] < 0.01 < 2 < errors[1]
