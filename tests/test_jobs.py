"""Whole jobs, which cross the features and layers that the other tests take one at a time."""

import re

import numpy as np
import pandas as pd
import pytest

import ifthen


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    choices = {"sex": ["f", "m"], "region": ["north", "south", "west"], "wave": [1, 2, 3], "treated": [0, 1]}
    frame = pd.DataFrame({name: rng.choice(states, 400) for name, states in choices.items()})
    party = np.where(rng.random(400) < 0.1, None, rng.choice(["a", "b"], 400))
    return frame.assign(age=rng.integers(18, 80, 400), party=party)


def weighted(frame, *statements, **settings):
    return frame.assign(w=ifthen.from_rows(frame).learn(*statements).solve(**settings).weights())


@pytest.mark.parametrize("idle", ["Q(wave = 1) >= 0.1", "Q(wave = 1) = 0.5 with confidence 0"])
def test_a_line_that_does_nothing_leaves_the_waves_their_shares(survey, idle):
    alone = weighted(survey, "Q(sex = f) = 0.9 by wave")
    assert weighted(survey, "Q(sex = f) = 0.9 by wave", idle).w.tolist() == pytest.approx(alone.w.tolist())


@pytest.mark.parametrize("by", ["wave", "wave, region", "region, wave"])
@pytest.mark.parametrize("stated", ["Q(wave = 1) = 0.5", "Q(wave) = (0.5, 0.2, 0.3)"])
def test_groups_keep_the_proportions_that_nothing_states(survey, by, stated):
    counts = survey.wave.value_counts()
    rest = np.array([0.2, 0.3]) if "," in stated else counts[[2, 3]] / counts[[2, 3]].sum() / 2
    shares = survey.wave.map(dict(zip([1, 2, 3], [0.5, *rest], strict=True)))
    start, groups = survey.assign(w=shares / survey.wave.map(counts)), by.split(", ")
    found = weighted(survey, f"Q(sex = f) = 0.9 by {by}", stated)
    assert found.groupby(groups).w.sum().tolist() == pytest.approx(start.groupby(groups).w.sum().tolist())


def test_equal_means_point_to_a_balance_that_works(survey):
    result = ifthen.from_rows(survey).learn("mean(age | not treated) = mean(age | treated)").solve()
    (line,) = re.findall("`learn (.*?)`", " ".join(result.notes))
    found = weighted(survey, line)
    treated, others = found[found.treated == 1], found[found.treated == 0]
    assert treated.w.tolist() == pytest.approx([1 / 400] * len(treated))
    assert np.average(others.age, weights=others.w) == pytest.approx(treated.age.mean())


def test_a_condition_is_advised_for_blanks_only_where_it_helps(survey):
    model = ifthen.from_rows(survey)
    with pytest.raises(ifthen.InputError, match="party != blank"):
        model.learn("Q(party) = (a: 0.5, b: 0.5)").solve()
    for job in (
        lambda: model.learn("mean(age) = 50 by party"),
        lambda: model.targets({"party": {"a": 1, "b": 1}}),
    ):
        with pytest.raises(ifthen.InputError, match="keep blank party") as caught:
            job().solve()
        assert "!= blank" not in caught.value.hint
