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


@pytest.mark.parametrize("written", ["0.1-0.2", "0.1\u20130.2", "0.1 \u2013 0.2"])
def test_a_range_with_a_dash_is_not_taken_for_a_difference(written):
    model = ifthen.from_rows({"x": [-1.0, 1.0]})
    with pytest.raises(ifthen.InputError, match="a range or a difference") as caught:
        model.learn(f"mean(x) = {written}").solve()
    (line,) = re.findall("`(.*?)`", caught.value.hint)
    assert model.learn(line).solve().ask("mean(x)") == pytest.approx(0.1)
    assert model.learn("mean(x) = 0.1 - 0.2").solve().ask("mean(x)") == pytest.approx(-0.1)


def test_a_stray_word_and_a_name_with_a_space_get_their_repair(tmp_path):
    (path := tmp_path / "data.csv").write_text("my score,id\n1,a\n,b\n2,c\nrefused,d\n")
    result = ifthen.load(path).solve()
    with pytest.raises(ifthen.InputError, match="spaces in quotes"):
        result.ask("Q(my score = 1)")
    with pytest.raises(ifthen.InputError, match="first in row 5"):
        result.ask('mean("my score")')


@pytest.mark.parametrize(
    "line", ["Q(A) between 0.2 and 0.4", "Q(A) = 0.3 confidence 0.8", "C unless A", "A only if C"]
)
def test_everyday_wordings_get_a_line_that_works(line):
    model = ifthen.parse("P(A) = 0.5; P(C) = 0.5")
    with pytest.raises(ifthen.InputError) as caught:
        model.learn(line)
    repair = re.findall("`(?:learn )?(.*?)`", caught.value.hint)[-1]
    assert model.learn(repair).solve().divergence > 0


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


# One distribution as every kind of prior

WRITTEN = """
var X: 1, 2, 5
P(A) = 0.3; P(B | A) = 0.56; P(B | not A) = 0.2
P(C | A, B) = 0.9; P(C | A, not B) = 0.5; P(C | not A) = 0.4
P(X | C) = (0.6, 0.3, 0.1); P(X | not C) = (0.2, 0.3, 0.5)
"""
QUESTIONS = ["Q(A)", "Q(B)", "Q(C)", "mean(X)"]


@pytest.fixture(scope="module")
def priors():
    written = ifthen.parse(WRITTEN)
    table = written.solve().table()
    cells = pd.MultiIndex.from_product(written.variables.values(), names=list(written.variables))
    rows = cells.to_frame(index=False).astype({"X": int}).assign(w=table.ravel())
    chain = "".join(f"P(Z{i} | Z{i - 1}) = 0.7; P(Z{i} | not Z{i - 1}) = 0.2\n" for i in range(1, 24))
    return [
        written,
        ifthen.from_table(table, dict(written.variables)),
        ifthen.from_rows(rows, weight="w"),
        ifthen.parse(WRITTEN + chain.replace("Z0", "A")),
    ]


@pytest.mark.parametrize("divergence", ["kl", "hellinger", "chi2", "inverse-kl"])
@pytest.mark.parametrize(
    ("statement", "quantity", "target"),
    [
        ("C", "Q(C)", 1),
        ("if A then C", "Q(C | A)", 1),
        ("Q(not C) >= 1", "Q(not C)", 1),
        ("Q(X) = (0.7, 0.3, 0)", "Q(X = 5)", 0),
        ("mean(X | B) = 4", "mean(X | B)", 4),
    ],
)
def test_a_confidence_goes_its_share_of_the_way_on_every_prior(
    priors, divergence, statement, quantity, target
):
    for prior in priors:
        start = prior.solve().ask(quantity)
        result = prior.learn(f"{statement} with confidence 0.8").solve(divergence=divergence)
        assert result.ask(quantity) == pytest.approx(0.2 * start + 0.8 * target, abs=1e-8)


@pytest.mark.parametrize("divergence", ["kl", "hellinger"])
def test_trust_a_compromise_and_an_observation_agree_across_priors_and_studies(priors, divergence):
    answers, settings = [], {"divergence": divergence, "compromise": True}
    for prior in priors:
        first = prior.extend("let c = 0.6").learn("Q(C | A) = 0.2 with confidence c", "Q(B) in [0.5, 0.6]")
        model = first.learn("mean(X) = 2", "mean(X) = 3")
        result = model.observe("B").solve(**settings)
        assert result.ask("Q[2](X = 1) + 2 * Q[2](X = 2) + 5 * Q[2](X = 5)") == pytest.approx(2.5)
        answers.append([result.ask(question) for question in QUESTIONS])
        scored = model.cases({"c": [0.1, 0.6], "B": ["false", "true"]}, ask=QUESTIONS, **settings)
        answers.append(scored[QUESTIONS].iloc[1].tolist())
    assert np.array(answers) == pytest.approx(np.tile(answers[0], (len(answers), 1)), abs=1e-8)


def test_from_a_messy_file_to_weights_that_are_handed_on(survey, tmp_path):
    data, targets, saved = (tmp_path / name for name in ("data.csv", "targets.csv", "weighted.xlsx"))
    data.write_text(
        "Survey\n\n" + survey.assign(new_weight=1).to_csv(sep=";", index=False), encoding="utf-16"
    )
    targets.write_text("variable;category;sample;census\nSex;F;50;60,5\n;M;50;39,5\n;Total;100;100\n")
    result = ifthen.load(data).targets(targets, by="wave").solve(keep_final_weights=(0.5, 2))
    assert "new_weight_2" in " ".join(result.save(saved, total="rows"))
    back = pd.read_excel(saved, engine="openpyxl").rename(columns={"new_weight_2": "w"})
    waves = back.groupby("wave").w.sum()
    assert waves.tolist() == pytest.approx(survey.groupby("wave").size().tolist())
    assert (back[back.sex == "f"].groupby("wave").w.sum() / waves).tolist() == pytest.approx([0.605] * 3)
