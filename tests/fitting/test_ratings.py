"""Tables as experimenters keep them: any question, wide or long, with columns that set parameters."""

import numpy as np
import pandas as pd
import pytest
from cli_support import invoked
from fit_support import LABELS, fit, simulated
from support import SHARED, needs_shared

import ifthen

TESTIMONY = ifthen.parse(
    """let h = 0.4; let r = 0.6
    P(H) = h; P(Reliable) = r
    P(Report | H, Reliable) = 1; P(Report | not H, Reliable) = 0; P(Report | not Reliable) = 0.5
    learn Report
    ask Q(H) as belief; ask Q(Reliable) as trust"""
)
PRIOR = "let p = 0.5; P(A) = 0.5; P(C | A) = p; P(C | not A) = 0.5; "
EQUATION = ifthen.parse(PRIOR + "ask P(C | A) as P", "equation")
SLOPE = ifthen.parse(PRIOR + "let b = 0.5; ask b * P(C | A) as P", "slope")


def values(result):
    return {e.parameter: e.value for e in result.best.estimates}


def wide(data, index=("person", "item", "phase")):
    return data.pivot(index=list(index), columns="inference", values="response").reset_index()


def test_a_theory_without_a_conditional_is_fitted_to_its_own_questions():
    h, r = 0.3, 0.8
    report = h * r + (1 - r) / 2
    after = [h * (r + (1 - r) / 2) / report, h * r / report]
    for data in [
        {"question": ["Belief", "TRUST "], "rating": after},
        {"belief": after[:1], "trust": after[1:]},
        {"inference": ["belief", "trust"], "rating": [h, r], "phase": ["before"] * 2},
        {"inference": ["P(H)", "Q(Reliable)"], "rating": [h, after[1]]},
        {"pre_belief": [h], "trust_after": after[1:]},
    ]:
        assert values(fit(data, TESTIMONY)) == pytest.approx({"h": h, "r": r}, abs=1e-4), data


def test_rated_priors_identify_the_strength():
    data = simulated(before=False, noise=0, questions=["P(C|A)", *LABELS])
    for where, identified in [(None, True), ("inference in {MP, DA, AC, MT}", False)]:
        best = fit(data, "sequential:inverse-kl", where=where, folds=0).best
        assert all(e.identified for e in best.estimates) is identified


def test_wide_tables_give_what_long_ones_do():
    data = simulated()
    expected = fit(data).best
    by_phase = data.assign(inference=data.inference + np.where(data.phase == "before", "_before", ""))
    by_item = data.assign(inference="story" + data.item + "." + data.inference + "_" + data.phase)
    for table in [
        wide(data),
        wide(data).assign(MP_rt=900, age=30),
        by_phase.drop(columns="phase"),
        wide(by_phase, ["person", "item"]),
        wide(by_item, ["person"]),
        wide(by_item, ["person"]).drop(columns="person"),
    ]:
        best = fit(table).best
        assert (best.rmse, best.held_out_rmse) == pytest.approx((expected.rmse, expected.held_out_rmse))
    chosen = fit(wide(data), response=["MP", "AC"]).best
    assert chosen.rmse == pytest.approx(fit(data, where="inference in {MP, AC}").best.rmse)


def test_a_lone_column_named_like_an_inference_is_left_alone():
    model = ifthen.parse(PRIOR + "learn if A then C with strength 0; ask Q(C | A) as P")
    assert values(fit({"P": [60, 80], "AC": [10, 20]}, model)) == pytest.approx({"p": 0.7})


def test_spss_files_are_read_with_their_labels(tmp_path):
    import pyreadstat

    table = wide(simulated(noise="binary", before=False, people=30), ["person", "item"])
    coded = table.assign(**{label: 2.0 - table[label] for label in LABELS})
    labels = {label: {1: "yes", 2: "no"} for label in LABELS}
    pyreadstat.write_sav(coded, tmp_path / "choices.sav", variable_value_labels=labels)
    assert fit(tmp_path / "choices.sav").best.log_likelihood == pytest.approx(fit(table).best.log_likelihood)
    table = wide(simulated(before=False), ["person", "item"])
    table[LABELS] = 1 + (table[LABELS] * 0.06).round()
    labels = {label: {1: "impossible", 7: "certain"} for label in LABELS}
    table.loc[0, "MP"] = 99
    pyreadstat.write_sav(table, tmp_path / "d.sav", variable_value_labels=labels, missing_ranges={"MP": [99]})
    expected = fit(table.replace(99, np.nan), scale=(1, 7)).best.rmse
    assert fit(tmp_path / "d.sav", scale=(1, 7)).best.rmse == pytest.approx(expected)


def test_given_columns_set_parameters_row_by_row():
    data = simulated(noise=0, before=False, given={"a": "A", "p": "CgivenA"}, reversed=True)
    result = fit(data, given={"a": "A", "p": "cgivena"}, folds=0)
    assert set(values(result)) == {"q", "s"}
    assert result.best.rmse < 0.01
    likert = data.assign(response=1 + 0.06 * data.response, A=1 + 0.06 * data.A, CgivenA=data.CgivenA / 100)
    assert fit(likert, scale=(1, 7), given={"a": "A", "p": "CgivenA:0:1"}, folds=0).best.rmse < 0.001


def test_given_values_at_the_ends_of_the_scale_have_answers():
    ends = np.array(np.meshgrid(*[[0, 50, 100]] * 3)).reshape(3, -1)
    table = pd.DataFrame(dict(zip("apq", ends, strict=True))).assign(MP=90, DA=50, AC=60, MT=70)
    theories = ["sequential:kl", "sequential:inverse-kl", "one-step:hellinger", "eva-2019"]
    result = fit(table, theories, given={name: name for name in "apq"}, share={"rest": "all"}, folds=0)
    assert all(np.isfinite(each.predicted).all() for each in result.fits.values())


def test_conditions_and_plain_numbers_set_parameters():
    text = "P(H) = 0.5; let told = 0; let k = 2 in [1, 9]; learn H with likelihood ratio 1 + told * (k - 1)"
    model = ifthen.parse(text + "; ask Q(H) as H")
    data = {
        "H": [50, 75, 80],
        "ratio": [5, 3, 4],
        "group": ["control", "x", "y"],
        "heard": ["no", "yes", "yes"],
    }
    for told in ("group != control", "heard:0:1"):
        assert fit(data, model, given={"told": told, "k": "ratio"}).best.rmse < 1e-3


@needs_shared
def test_the_equation_on_rated_conditionals():
    path, options = SHARED / "human-data/skovgaard_olsen_2016.csv", {"person": "lfdn", "item": "le_nr"}
    result = fit(
        path, [EQUATION, SLOPE], given={"p": "CgivenA"}, group="rel_cond", share={"b": "group"}, **options
    )
    assert result["equation"].rmse == pytest.approx(30.95, abs=0.005)
    slopes = {e.unit["group"]: e.value for e in result["slope"].estimates}
    table = (
        pd.read_csv(path)
        .assign(xy=lambda t: t.P * t.CgivenA, xx=lambda t: t.CgivenA**2)
        .groupby("rel_cond")
        .sum()
    )
    assert slopes == pytest.approx(np.minimum(table.xy / table.xx, 1).to_dict(), abs=1e-3)
    line = ifthen.parse(PRIOR + "let b = 0.5; let c = 0 in [-1, 1]; ask c + b * P(C | A) as P")
    best = fit(path, line, given={"p": "CgivenA"}, group="rel_cond", share={"rest": "group"}, **options).best
    assert [e.value for e in best.estimates[:3]] == pytest.approx([0.453, 0.567, 0.788], abs=6e-4)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"x": [10, None, 30]}, {}, "x gives p, but is blank in row 3 of d.csv"),
        ({"x": [10, 20, 130]}, {}, "x is 130 in row 4 of d.csv, which is off the scale, 0 to 100"),
        ({"x": [10, "low", 30]}, {}, "'low' in row 3"),
        ({"x": [0.1, 0.2, 0.9]}, {}, "never above 1"),
        ({"P": [0, 1, 1]}, {}, "x is 10 in row 2 of d.csv, which is off the scale, 0 to 1"),
        ({}, {"given": {"p": "y"}}, "no column y"),
        ({}, {"given": {"z": "x"}}, "parameter z"),
        ({}, {"given": {"p": "P"}, "response": "P"}, "both be the response"),
        ({}, {"share": {"p": "all"}}, "p is given"),
        ({}, {"theory": ifthen.parse("let p = 0.6 in [0.5, 1]; P(A) = p; ask p as P")}, "0.1 in row 2"),
        (
            {"question": ["P", "P", "PP"]},
            {"response": "P"},
            "inference is 'PP' in row 4(.|\n)*Did you mean P",
        ),
        ({"question": ["P", "P(Z)", "P"]}, {"response": "P"}, "'P\\(Z\\)' in row 3"),
        ({"response": [1, 2, 3]}, {}, "could be in the column response or P"),
        ({"MP": 50, "DA": [20, 30, 400]}, {}, r"400 in row 4 of d.csv \(column DA\) is off the scale"),
        ({"MP": 50, "modus ponens": 40, "DA": 30}, {}, "both seem to hold MP"),
        ({"MP": 50, "DA": 30}, {}, "equation does not answer MP"),
        ({"y": 50}, {"response": ["P", "y"]}, "y is not named after a question"),
    ],
)
def test_bad_tables_name_the_row_or_column(tmp_path, monkeypatch, columns, options, message):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"P": [40, 50, 60], "x": [10, 20, 30]} | columns).to_csv("d.csv", index=False)
    with pytest.raises(ifthen.InputError, match=message):
        fit("d.csv", **{"theory": EQUATION, "given": {"p": "x"}} | options)


def test_a_blank_given_value_is_no_fault_where_the_rating_is_blank_too(tmp_path):
    (path := tmp_path / "d.csv").write_text("P,x\n40,30\n,\n60,60\n70,NA\n")
    (theory := tmp_path / "t.ifthen").write_text(PRIOR + "ask P(C | A) as P")
    assert "blank in row 5" in invoked("fit", path, "--theory", theory, "--given", "p=x").output
    path.write_text("P,x\n40,30\nNA,NA\n60,60\n")
    assert fit(path, theory, given={"p": "x"}).best.rmse == pytest.approx(50**0.5, abs=1e-3)
