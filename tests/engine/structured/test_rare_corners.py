"""Minima that lie where a condition is nearly impossible, by the search over cells and by the tangents."""

import numpy as np
import pytest
from scipy.special import expit, logit, xlogy
from structure_support import least_divergence, random_comparisons

import ifthen
from ifthen.engine.structured import methods

FORK = "P(A) = {}; P(B|A) = {}; P(B|not A) = {}; P(C|A) = {}; P(C|not A) = {}\n"
CHANCES = np.array([0.15, 0.3, 0.3, 0.8, 0.2])


@pytest.fixture(params=["cells", "tangents"])
def method(request, monkeypatch):
    if request.param == "tangents":
        monkeypatch.setattr(methods, "FEW_CELLS", 0)
        monkeypatch.setattr(methods, "SEARCHED_CELLS", 0)


def test_making_a_condition_rare_beats_the_nearest_minimum(method):
    model = ifthen.parse(FORK.format(*CHANCES))
    result = model.learn("Q(C | not B or A) = 0.95", "Q(not C|A) = Q(not C|B)").solve()
    assert (result.divergence, result.ask("Q(A)")) == pytest.approx((0.8844, 0.0055), abs=5e-5)
    assert [branch.divergence for branch in result.branches] == pytest.approx([0.8844, 1.0079], abs=5e-5)


@pytest.mark.parametrize("seed", range(6))
def test_no_shared_value_of_two_conditionals_gives_closer_beliefs(seed, method):
    """Given that value the problem is convex, so a scan over it is a global search."""
    rng = np.random.default_rng(seed)
    text = FORK.format(*expit(logit(CHANCES) + rng.normal(0, 0.7, 5)).round(3))
    text += f"learn Q(C | not B or A) = {rng.choice([0.95, 0.99, 0.999])}\n"
    result = ifthen.parse(text + "learn Q(C|A) = Q(C|B)").solve()
    worlds = [f"Q({a}A and {b}B and {c}C)" for a in ("not ", "") for b in ("not ", "") for c in ("not ", "")]
    pinned = ifthen.parse(text + "let t = 0.5; learn Q(C|A) = t; learn Q(C|B) = t")
    swept = pinned.sweep({"t": expit(np.linspace(-6, 6, 61))}, ask=worlds)
    joints = np.array([swept[world].values for world in worlds]).T
    scanned = xlogy(joints, joints / result.prior.table().ravel()).sum(axis=1).min()
    assert scanned - 0.01 < result.divergence <= scanned + 1e-9


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 5, 9, 21, 115, 198])
def test_no_search_in_logarithms_finds_closer_beliefs(seed):
    divergence, keep = ["kl", "kl", "hellinger", "kl", "inverse-kl", "chi2"][seed % 6], seed % 5 == 4
    case = random_comparisons(seed)
    rival = least_divergence(case, divergence, keep, starts=6)
    try:
        result = ifthen.parse(case.text).solve(divergence=divergence, keep_structure=keep)
    except (ifthen.Conflict, ifthen.LimitError):
        assert rival == np.inf
        return
    assert case.miss(result.table().ravel()) < 1e-9
    assert result.divergence <= rival + 1e-6
