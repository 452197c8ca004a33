"""Binary, counted and censored answers, against likelihoods written out with SciPy's distributions."""

import numpy as np
import pandas as pd
import pytest
from fit_support import LABELS, answering, fit, sequential_predictions, simulated
from scipy import stats
from scipy.optimize import minimize

import ifthen
from ifthen.fitting.noise import Noise

SHARED_BY_ALL = {"prior": "all", "s": "all"}


def tobit(values, ratings, sd):
    ends = np.where(ratings == 0, stats.norm.logcdf(0, values, sd), stats.norm.logsf(100, values, sd))
    return np.where(np.isin(ratings, (0, 100)), ends, stats.norm.logpdf(ratings, values, sd))


@pytest.mark.parametrize("trials", [1, 12])
def test_choices_and_counts_get_the_binomial_likelihood_unasked(trials):
    data = simulated(people=40, noise="binary", trials=trials, share=SHARED_BY_ALL)
    found = minimize(
        lambda x: -stats.binom.logpmf(data.response, trials, sequential_predictions(data, *x)).sum(),
        np.full(4, 0.5),
        bounds=[(0.01, 0.99)] * 4,
    )
    result = fit(data, share=SHARED_BY_ALL)
    best = result.best
    assert (result.summary()["noise"], result.measure, best.noise_sd) == ("binary", "log_loss", None)
    assert [e.value for e in best.estimates] == pytest.approx(found.x, abs=2e-3)
    assert (best.aic, best.bic) == pytest.approx(
        (2 * found.fun + 8, 2 * found.fun + 4 * np.log(len(data))), abs=0.01
    )
    share = data.response / trials
    held_out = -np.mean(share * np.log(best.held_out) + (1 - share) * np.log(1 - best.held_out))
    assert best.held_out_log_loss == pytest.approx(held_out)
    assert result.difference("sequential").estimate == pytest.approx(
        held_out - result.baseline.held_out_log_loss
    )


def test_censored_ratings_get_the_tobit_likelihood():
    data = simulated(people=60, noise=30, share=SHARED_BY_ALL)
    found = minimize(
        lambda x: -tobit(100 * sequential_predictions(data, *x[:4]), data.response, 100 * x[4]).sum(),
        np.full(5, 0.5),
        bounds=[(0.01, 0.99)] * 5,
    )
    best = fit(data, share=SHARED_BY_ALL, noise="censored").best
    assert [*(e.value for e in best.estimates), best.noise_sd / 100] == pytest.approx(found.x, abs=2e-3)
    assert best.aic == pytest.approx(2 * found.fun + 10, abs=0.01)
    assert best.noise_sd == pytest.approx(30, abs=1.5)
    assert fit(data, share=SHARED_BY_ALL).best.noise_sd < 27


def test_censored_losses_are_right_far_into_the_tail():
    values, noise = np.linspace(0.01, 0.99, 50), Noise("censored")
    for answer in (0, 1):
        loss, slope, curvature = noise.losses(values, np.full(50, answer), 0.01)
        up, down = (noise.losses(values + step, np.full(50, answer), 0.01) for step in (1e-6, -1e-6))
        assert loss == pytest.approx(-tobit(100 * values, np.full(50, 100 * answer), 1), rel=1e-8)
        assert slope == pytest.approx((up[0] - down[0]) / 2e-6, rel=1e-5)
        assert curvature == pytest.approx((up[1] - down[1]) / 2e-6, rel=1e-4)


@pytest.mark.parametrize(
    ("no", "yes", "options"),
    [
        ("no", "Yes", {}),
        (False, True, {}),
        ("reject", "accept", {}),
        (0, 100, {}),
        (1, 2, {"scale": (1, 2)}),
        (0, 1, {"scale": (0, 100)}),
    ],
)
def test_yes_and_no_in_any_coding_are_binary(no, yes, options):
    result = fit({"inference": LABELS * 5, "response": [yes] * 15 + [no] * 5}, answering("k"), **options)
    assert result.best.estimates[0].value == pytest.approx(0.75, abs=1e-4)
    assert result.best.log_likelihood == pytest.approx(15 * np.log(0.75) + 5 * np.log(0.25))


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"response": [38, 20, 26, 30], "trials": 40}, {}),
        ({"response": [38, 20, 26, 30], "N": 40}, {"noise": "binary"}),
        ({"response": [38, 20, 26, 30]}, {"trials": 40}),
        ({"response": [38, 20, 26, 30]}, {"noise": "binary", "scale": (0, 40)}),
        ({"response": [0.95, 0.5, 0.65, 0.75], "people": 40}, {"trials": "people"}),
        ({"response": [95, 50, 65, 75]}, {"trials": "40", "scale": (0, 100)}),
    ],
)
def test_counts_and_rates_with_their_trials(columns, options):
    best = fit(pd.DataFrame({"inference": LABELS} | columns), answering("k"), **options).best
    assert best.log_likelihood == pytest.approx(stats.binom.logpmf([38, 20, 26, 30], 40, 114 / 160).sum())


def test_an_answer_that_the_theory_rules_out_is_noted():
    model = ifthen.parse("let a = 0.5; P(A) = a; P(C | A) = 0.5; P(C | not A) = 0.5; learn if A then C")
    result = fit({"inference": LABELS, "response": [0, 1, 1, 1]}, model)
    assert np.isfinite(result.best.log_likelihood)
    assert any("rules out some answers" in note for note in result.notes)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"response": [0, 1] * 19 + [0.5, 1]}, {}, "Nearly all answers are yes or no, but that in row 40"),
        ({"response": [0, 1] * 19 + [1, 99]}, {}, "99 in row 41 of d.csv is off the scale, 0 to 1"),
        ({"response": [2, 7] * 19 + [1, 99]}, {}, "unknown scale"),
        ({"response": ["yes", "no"] * 19 + ["yse", "no"]}, {}, "yes or no, but is 'yse' in row 40"),
        (
            {"response": [0, 50, 60, 70, 1, 40, 30, 20] * 5},
            {},
            "row 2 of d.csv is answered by yes or no alone",
        ),
        ({"response": [90, 50] * 20}, {"noise": "binary"}, "90 in row 2 of d.csv is neither yes nor no"),
        ({"response": [0, 1] * 20}, {"noise": "censored"}, "No answer lies between"),
        ({"response": [30, 50] * 20}, {"trials": 40}, "50 in row 3 of d.csv is not a count from 0 to 40"),
        ({"response": [30, 25] * 20, "n": 40}, {}, "ratings, or counts out of the column n"),
        ({"response": 3, "k": [5] * 39 + [None]}, {"trials": "k"}, "is blank in row 41"),
        ({"response": 3}, {"trials": 5, "noise": "normal"}, "binary noise, not normal"),
        ({"response": 30}, {"noise": "tobit"}, "no noise tobit"),
        (
            {"response": [0, 1] * 20},
            {"theory": answering("3 * k")},
            "predicts 1.5 for MP, which is no probability",
        ),
    ],
)
def test_answers_that_do_not_suit_the_noise_are_refused(tmp_path, monkeypatch, columns, options, message):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"inference": LABELS * 10} | columns).to_csv("d.csv", index=False)
    with pytest.raises(ifthen.InputError, match=message):
        fit("d.csv", **options)
