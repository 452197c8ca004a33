"""Weights for real data, beside those of other programs. statsmodels bundles both data sets."""

import numpy as np
import polars as pl
import pytest
import svy
from entropy_pooling import ep
from statsmodels.datasets import anes96, macrodata

import ifthen

EDUCATION = dict(zip(range(1, 8), [3, 8, 30, 20, 9, 20, 10], strict=True))


@pytest.fixture(scope="module")
def voters():
    """The American National Election Study of 1996."""
    return anes96.load_pandas().data[["educ", "age", "vote", "selfLR"]].astype(int)


# From R's survey 4.5: svymean(~selfLR) and the range of the weights, after calibrate(~factor(educ) + age + vote).
@pytest.mark.parametrize(
    ("settings", "mean", "least", "greatest"),
    [
        ({}, 4.41948262145233, 0.42403691965721, 2.87473761939693),
        ({"divergence": "chi2"}, 4.42129833469316, 0.19927981571549, 2.47623953824323),
        ({"divergence": "chi2", "keep_weights": (0.4, 2.3)}, 4.4215022031557, 0.4, 2.3),
    ],
)
def test_calibration_agrees_with_r(voters, settings, mean, least, greatest):
    model = ifthen.from_rows(voters).targets({"educ": EDUCATION}).learn("mean(age) = 45", "Q(vote) = 0.45")
    result = model.solve(**settings)
    weights = result.weights(total="rows")
    found = [result.ask("mean(selfLR)"), weights.min(), weights.max()]
    assert found == pytest.approx([mean, least, greatest], rel=1e-9)


def test_raking_agrees_with_svy(voters):
    shares = {"educ": {level: n / 100 for level, n in EDUCATION.items()}, "vote": {0: 0.55, 1: 0.45}}
    sample = svy.Sample(pl.from_pandas(voters.assign(w=1.0)), svy.Design(wgt="w"))
    theirs = sample.weighting.rake(shares=shares, wgt_name="raked", tol=1e-12).data["raked"].to_numpy()
    ours = ifthen.from_rows(voters).targets(shares).solve().weights(total="rows")
    assert ours == pytest.approx(theirs, rel=1e-9)


def test_views_on_scenarios_agree_with_entropy_pooling():
    levels = macrodata.load_pandas().data[["realgdp", "realinv", "cpi"]]
    growth = 100 * np.diff(np.log(levels.to_numpy()), axis=0)
    g, i, p = growth.T
    views = ["mean(g) = 0.5", "mean(i) = 0", "sd(g) = 1", "sd(i) = 5", "corr(g, i) = 0.85", "mean(p) >= 1.2"]
    ours = ifthen.from_rows({"g": g, "i": i, "p": p}).learn(*views).solve().weights()
    rows = np.array([np.ones(len(g)), g, i, (g - 0.5) ** 2, i**2, (g - 0.5) * i])
    targets, prior = np.array([[1, 0.5, 0, 1, 25, 0.85 * 5]]).T, np.full((len(g), 1), 1 / len(g))
    assert ours == pytest.approx(ep(prior, rows, targets, -p[None], np.array([[-1.2]]))[:, 0], rel=1e-3)
