"""Pooled fits, against closed forms, integration on a fine grid, lme4 and simulated truth."""

import json

import numpy as np
import pandas as pd
import pytest
from cli_support import invoked
from fit_support import LABELS, answering, fit, sequential_predictions, simulated
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp
from support import SHARED, needs_shared

import ifthen
from ifthen.studies.tasks import Workers

GRID = np.linspace(-7, 7, 281)
LOG_WEIGHTS = stats.norm.logpdf(GRID) + np.log(GRID[1] - GRID[0])
LINEAR = answering("0.5 + log(k / (1 - k)) / 20")  # in which a pooled fit is a one-way analysis of variance


def test_a_balanced_linear_model_has_its_closed_form():
    random, people = np.random.default_rng(0), 15
    table = random.normal(0.4, 0.9, (people, 1)) + random.normal(0, 0.8, (people, 4))
    best = fit(dict(zip(LABELS, 50 + 5 * table.T, strict=True)), LINEAR, share={"k": "pooled"}, folds=0).best
    means, within = table.mean(axis=1), table.var(axis=1, ddof=1).mean()
    population, between = best.population("k"), means.var() - within / 4
    assert population.logit_spread.estimate == pytest.approx(between**0.5, abs=2e-3)
    assert best.noise_sd == pytest.approx(5 * within**0.5, rel=1e-3)
    student = stats.t.interval(0.95, people - 1, means.mean(), stats.sem(means))
    assert population.logit_mean == pytest.approx((means.mean(), *student), abs=5e-3)
    joint = stats.multivariate_normal(np.full(4, 50 + 5 * means.mean()), 25 * (between + within * np.eye(4)))
    assert best.aic == pytest.approx(6 - 2 * joint.logpdf(50 + 5 * table).sum(), abs=1e-3)
    shrunk = means.mean() + (means - means.mean()) * between / means.var()
    assert [logit(e.interval).mean() for e in best.estimates] == pytest.approx(shrunk, abs=5e-3)
    values = expit(means.mean() + between**0.5 * stats.norm.ppf((np.arange(10**5) + 0.5) / 10**5))
    assert (population.mean[0], population.spread[0]) == pytest.approx(
        (values.mean(), values.std()), abs=1e-3
    )


@pytest.mark.parametrize("noise", ["normal", "binary", "censored"])
def test_a_nonlinear_theory_agrees_with_integration_on_a_grid(noise):
    share = {"prior": "all", "s": "pooled"}
    data = simulated(
        people=20, share=share, spread=1.2, **{"trials": 3} if noise == "binary" else {"noise": 18}
    )
    person, answers = pd.get_dummies(data.person).to_numpy(float), data.response.to_numpy()

    def loss(x):
        values = sequential_predictions(data, *x[:3], expit(x[3] + x[4] * GRID).clip(0, 1 - 1e-9)[:, None])
        if noise == "binary":
            logs = stats.binom.logpmf(answers, 3, values)
        else:
            logs = stats.norm.logpdf(answers, 100 * values, 100 * x[5])
            for end, sign in [(0, -1), (100, 1)] if noise == "censored" else []:
                logs[:, answers == end] = stats.norm.logcdf(
                    sign * (values[:, answers == end] - end / 100) / x[5]
                )
        return -logsumexp(logs @ person + LOG_WEIGHTS[:, None], axis=0).sum()

    best = fit(data, share=share, noise=noise, folds=0).best
    population = best.population("s")
    ours = [e.value for e in best.estimates[:3]] + [population.logit_mean[0], population.logit_spread[0]]
    ours += [best.noise_sd / 100] if best.noise_sd else []
    assert best.log_likelihood == pytest.approx(-loss(ours), abs=0.02)
    bounds = [(0.01, 0.99)] * 3 + [(-5, 5), (0, 5), (0.01, 1)]
    assert loss(ours) - minimize(loss, ours, bounds=bounds[: len(ours)], options={"maxiter": 8}).fun < 0.02


@pytest.mark.parametrize(("theory", "axes"), [("dual-source", 1), ("one-step", 2)])
def test_several_pooled_parameters_are_recovered(theory, axes):
    data = simulated(theory, people=30, noise=0.2, share={"rest": "pooled"})
    best = fit(data, theory, share={"rest": "pooled"}, folds=0).best
    assert best.converged
    assert (len(best.populations), best.free) == (4 // axes, 9 + 8 // axes)
    for each in best.populations:
        true = logit(data[f"true_{each.parameter}"])
        assert (each.logit_mean[0], each.logit_spread[0]) == pytest.approx(
            (true.mean(), true.std()), abs=0.05
        )


def test_pooled_priors_have_a_mean_for_each_item_beside_personal_values():
    share = {"prior": "item+pooled"}
    data = simulated(people=12, items=2, noise=1, share=share)
    result = fit(data, share=share, folds=0)
    assert len(result.best.populations) == 6
    found = result.parameters().query("parameter == 'p'").merge(data, on=["person", "item"])
    assert found.value.to_numpy() == pytest.approx(found.true_p, abs=0.03)


@needs_shared
def test_choices_agree_with_lme4():
    """lme4 2.0.6: glmer(accepted ~ 1 + (1 | id), family = binomial, nAGQ = 25), then with 0 + group."""
    options = {"theory": answering("k"), "response": "accepted", "folds": 0}
    best = fit(SHARED / "human-data/suppression.csv", share={"k": "pooled"}, **options).best
    assert best.log_likelihood == pytest.approx(-314.26617, abs=1e-3)
    # Its profile intervals make no allowance for few people, so ours are a little wider.
    assert best.population("k").logit_mean == pytest.approx((1.928054, 1.665129, 2.244653), abs=5e-3)
    assert best.population("k").logit_spread == pytest.approx((0.66639, 0.26496, 1.035797), abs=8e-3)
    best = fit(SHARED / "human-data/suppression.csv", share={"k": "group+pooled"}, **options).best
    assert best.log_likelihood == pytest.approx(-314.02908, abs=1e-3)
    means = [each.logit_mean.estimate for each in best.populations]
    assert means == pytest.approx([1.783060, 2.007466, 1.991509, 1.931053], abs=2e-3)


def test_intervals_cover_the_truth():
    options = {"people": 15, "items": 2, "noise": 12, "runs": 150, "executor": Workers(cores=1)}
    (case,) = ifthen.simulate("sequential", share={"s": "pooled"}, **options).cases
    assert all(0.9 <= share <= 0.98 for share in case.parameters["s"].coverage.values())


def test_pooling_predicts_better_than_free_values_and_never_sees_what_it_predicts():
    data = simulated(
        people=40, noise=20, share={"s": "pooled"}, spread=0.4, before=False, given=["a", "p", "q"]
    )
    given = {name: name for name in "apq"}
    pooled = fit(data, given=given, share={"s": "pooled"}).best
    assert pooled.held_out_rmse < fit(data, given=given).best.held_out_rmse
    changed = fit(
        data.assign(response=data.response.mask(data.index == 0, 0)), given=given, share={"s": "pooled"}
    )
    assert changed.best.held_out[0] == pooled.held_out[0]
    assert changed.best.predicted[0] < pooled.predicted[0]


def test_people_who_are_all_alike_have_no_spread():
    data = simulated(people=30, noise=0, share={"s": "all"})
    data["response"] += np.tile(np.random.default_rng(0).normal(0, 2, 24), 30)
    spread = fit(data, share={"s": "pooled"}, folds=0).best.population("s").spread
    assert spread.low == pytest.approx(0, abs=1e-6)
    assert spread.estimate < 1e-3 < spread.high < 0.03


def test_a_mean_that_rests_on_the_shape_of_the_population_is_noted():
    for before in (False, True):
        result = fit(simulated(before=before, share={"s": "pooled"}), share={"s": "pooled"}, folds=0)
        assert any("assumed shape" in note for note in result.notes) is not before


def test_the_command_shows_and_writes_populations(tmp_path):
    start = ["fit", "simulated", "--theory", "sequential", "--share", "s=pooled", "--folds", 0]
    result = invoked(*start, "--populations", tmp_path / "p.csv", "--plot", tmp_path / "f.svg")
    written = pd.read_csv(tmp_path / "p.csv").set_index("statistic")
    assert "{:.3f} [{:.3f}, {:.3f}]".format(*written.loc["mean", ["value", "low", "high"]]) in result.output
    (population,) = json.loads(invoked(*start, "--json").stdout)["theories"]["sequential"]["populations"]
    assert population["spread"]["high"] == pytest.approx(written.high["spread"])


def test_pooling_needs_people():
    with pytest.raises(ifthen.InputError, match="no column gives the person"):
        fit({"inference": LABELS, "response": [90, 50, 60, 70]}, share={"s": "pooled"})
    with pytest.raises(ifthen.InputError, match="at least 3 people"):
        fit(simulated(people=2), share={"s": "pooled"})
