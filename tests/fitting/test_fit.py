"""Fits and comparisons: the published baselines, known parameters, honest findings, and bad input."""

import json

import numpy as np
import pandas as pd
import pytest
from cli_support import invoked
from fit_support import EXCLUDED, FORMULAS, answering, fit, simulated
from scipy.optimize import least_squares
from support import SHARED, needs_shared

import ifthen
from ifthen.fitting.catalogue import bundled

DATA = SHARED / "human-data"
INDUCTIVE = {
    "data": DATA / "singmann_klauer_2011_exp2.csv",
    "where": f"instruction != deductive and {EXCLUDED}",
}
DESIGNS = [
    INDUCTIVE | {"share": {"prior": "person+item"}},
    INDUCTIVE,
    INDUCTIVE | {"where": f"instruction = deductive and {EXCLUDED}"},
    {"data": DATA / "singmann_klauer_2011_exp1.csv", "where": "instruction = probabilistic"},
    {"data": DATA / "schroyens_2001_rates.csv"},
]
# Fitted RMSE on each design, from SciPy's least_squares on formulas derived by hand.
BASELINES = {
    "oaksford-2000": [6.1, 22.8, 37.1, 20.7, 5.84],
    "oaksford-chater-2007": [4.2, 21.2, 35.5, 19.2, 0],
    "sequential:kl": [6.1, 20.7, 34.8, 18.9, 5.84],
    "sequential:inverse-kl": [6.1, 20.8, 35.9, 18.9, 5.84],
    "sequential:hellinger": [6.1, 20.7, 34.2, 18.9, 5.84],
    "hartmann-hahn-2020": [6.1, 21.5, 34.8, 17.3, 5.84],
    "eva-2019": [17.1, 23.5, 34.0, 22.5, 3.75],
    "one-step:kl": [12.7, 22.0, 33.2, 19.4, 0],
    "one-step:inverse-kl": [13.5, 22.0, 33.1, 20.5, 0],
    "one-step:hellinger": [13.0, 22.0, 33.1, 19.7, 0],
    "dual-source": [3.6, 18.5, 27.5, 12.7, 0],
}
SEQUENTIAL = ["sequential:kl", "sequential:inverse-kl", "sequential:hellinger"]
RATES = {"inference": ["MP", "DA", "AC", "MT"], "response": [90, 50, 60, 70]}


@needs_shared
@pytest.mark.parametrize("design", range(len(DESIGNS)))
def test_real_ratings_are_fitted_as_well_as_the_baselines(design):
    result = fit(theory=list(BASELINES), folds=0, **DESIGNS[design])
    for name, baselines in BASELINES.items():
        # A baseline may have stopped in a local minimum, so a little better is right too.
        assert -1.2 < result[name].rmse - baselines[design] < 0.1, name


@needs_shared
def test_real_ratings_cannot_tell_the_divergences_apart():
    result = fit(theory=["oaksford-2000", *SEQUENTIAL], **INDUCTIVE)
    held_out = [result[name].held_out_rmse for name in ["oaksford-2000", *SEQUENTIAL]]
    assert held_out == pytest.approx([23.5, 23.0, 23.4, 23.5], abs=0.06)
    assert result.baseline.held_out_rmse < 23.1  # what means score that are not shrunk
    assert result.difference("sequential:inverse-kl", "sequential:kl") == pytest.approx(
        (0.37, -0.16, 0.92), abs=0.06
    )
    assert "The data cannot tell the divergences of sequential apart." in result.notes
    assert "No theory predicts held-out ratings clearly better than the plain means." in result.notes


@needs_shared
def test_with_free_priors_the_updates_are_conditioning_in_disguise():
    names = ["oaksford-2000", "sequential:kl", "hartmann-hahn-2020"]
    result = fit(theory=names, starts=2, **DESIGNS[0])
    (note,) = [note for note in result.notes if "coincide" in note]
    assert all(name in note for name in names)
    assert {each.rank for each in result.fits.values()} == {28 * 27}
    assert not any(e.identified for e in result["sequential:kl"].estimates if e.parameter == "s")
    assert result.baseline.held_out_rmse < 29.0  # what means score that are not shrunk
    assert "The plain means predict held-out ratings better than every theory." in result.notes


@pytest.mark.parametrize("theory", [*bundled(), "one-step:hellinger", "sequential:fitted", "one-step:fitted"])
def test_known_parameters_are_recovered(theory):
    data = simulated(theory, noise=0, reversed=True)
    best = fit(data, theory, folds=0).best
    for estimate in best.estimates:
        rows = data.loc[(data[list(estimate.unit)] == pd.Series(estimate.unit)).all(axis=1)]
        assert estimate.identified
        assert estimate.value == pytest.approx(rows[f"true_{estimate.parameter}"].iloc[0], abs=5e-3)


def test_optimum_and_criteria_agree_with_scipy_on_ragged_data():
    data = simulated(noise=12).query("phase == 'after'").sample(frac=0.8, random_state=0)
    person, item = data.person.astype(int) - 1, data.item.astype(int) - 1
    inference = data.inference.map(RATES["inference"].index)

    def errors(x):
        values = FORMULAS["sequential:kl"](*x[:9].reshape(3, 3)[:, item], x[9:][person])
        return 100 * values[inference, np.arange(len(data))] - data.response

    found, best = least_squares(errors, np.full(17, 0.5), bounds=(1e-4, 1 - 1e-4)), fit(data).best
    variance = np.mean(found.fun**2)
    assert best.rmse == pytest.approx(variance**0.5, rel=1e-6)
    assert [e.value for e in best.estimates] == pytest.approx(found.x, abs=0.01)
    deviance = np.sum(np.log(2 * np.pi * variance) + found.fun**2 / variance)
    assert (best.aic, best.bic) == pytest.approx((deviance + 36, deviance + 18 * np.log(len(data))), abs=0.01)


def test_a_held_out_rating_has_no_say_in_its_own_prediction():
    data = simulated()
    changed = data.assign(response=data.response.mask(data.index == 5, 0))
    for one, other in zip(
        *([result.best, result.baseline] for result in (fit(data), fit(changed))), strict=True
    ):
        assert one.held_out[5] == other.held_out[5]
        assert one.predicted[5] > other.predicted[5]


def test_clear_differences_are_reported_as_such():
    result = fit(
        simulated("sequential:inverse-kl", noise=0.3, people=12), [*SEQUENTIAL, "hartmann-hahn-2020"]
    )
    assert (
        result.notes[0] == "sequential:inverse-kl predicts held-out ratings better than every other theory."
    )
    assert any("sequential:inverse-kl predicts better than sequential:kl" in note for note in result.notes)
    assert not any("coincide" in note or "identified" in note for note in result.notes)


def test_divergences_coincide_without_ac_and_mt():
    result = fit(
        simulated("one-step"), "one-step", divergence=["kl", "hellinger"], where="inference in {MP, DA}"
    )
    assert any("coincide on this design" in note for note in result.notes)


def test_four_rates_say_what_they_cannot_show():
    result = fit(
        {"inference": RATES["inference"], "acceptance_rate": [0.97, 0.56, 0.64, 0.74]}, "oaksford-chater-2007"
    )
    assert (result.best.rmse, result.best.aic, result.best.held_out) == (
        pytest.approx(0, abs=1e-4),
        None,
        None,
    )
    assert any("A perfect fit is then no evidence" in note for note in result.notes)
    json.dumps(result.summary(), allow_nan=False)


def test_sharing_by_group_and_intervals_from_refits():
    parts = [simulated(people=10, draw={"s": (s, s)}, noise=3).assign(condition=s) for s in (0.3, 0.8)]
    data = pd.concat([parts[0], parts[1].assign(person=parts[1].person + "b")])
    result = fit(data, group="condition", share={"s": "group"}, refits=60, folds=0)
    strengths = result.parameters().query("parameter == 's'")
    assert strengths.group.tolist() == ["0.3", "0.8"]
    assert strengths.value.tolist() == pytest.approx([0.3, 0.8], abs=0.03)
    assert ((strengths.low < strengths.value) & (strengths.value < strengths.high)).all()
    assert (strengths.high - strengths.low).max() < 0.1


def test_scales_row_order_and_spellings_change_nothing():
    data = simulated(reversed=True)
    expected = fit(data).best
    long_names = {"MP": "Modus Ponens", "DA": "da", "AC": " AC", "MT": "modus_tollens"}
    other = data.assign(response=1 + data.response * 0.06, inference=data.inference.map(long_names))
    other = other.assign(phase=(other.phase == "after") + 1, direction=other.direction == "reversed")[::-1]
    other = other.rename(columns={"response": "Y", "person": "Subject"})
    found = fit(other, response="y", scale=(1, 7), before="phase = 1", reversed="direction").best
    assert (found.rmse, found.held_out_rmse) == pytest.approx(
        (expected.rmse * 0.06, expected.held_out_rmse * 0.06)
    )


def test_a_theory_may_be_a_file_or_a_model(tmp_path):
    (path := tmp_path / "mine.ifthen").write_text(bundled()["sequential"])
    result = fit(
        simulated(),
        [path, f"{path}:hellinger", ifthen.parse(path.read_text()), "sequential:hellinger"],
        folds=0,
    )
    assert result["mine"].rmse == result["own"].rmse != result["mine:hellinger"].rmse
    assert result["mine:hellinger"].rmse == result["sequential:hellinger"].rmse


def test_a_theory_without_answers_in_part_of_its_ranges_is_fitted_within_the_rest():
    cells = "P(A and C) = x; P(A and not C) = y; P(not A and C) = z; P(not A and not C) = 1 - x - y - z"
    model = ifthen.parse(
        f"let x = 0.25; let y = 0.25; let z = 0.25; {cells}; learn if A then C with strength 0"
    )
    result = fit(simulated(before=False), [model, "oaksford-2000"])
    assert result["own"].rmse == pytest.approx(result["oaksford-2000"].rmse, abs=1e-3)
    assert result["own"].rank == 9


PRIOR = "let a = 0.5; P(A) = a; P(C | A) = 0.7; P(C | not A) = 0.2; "


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"response": [90, 50, 160, 70]}, {}, "rating 160 in row 4 of d.csv is off the scale, 0 to 100"),
        ({"response": [90, 50, -99, 70]}, {}, "rating -99 in row 4"),
        ({"response": [0.9, 0.5, 1.2, 0.7]}, {}, "rating 1.2 in row 4 of d.csv is off the scale, 0 to 1"),
        ({"response": [7, 5, 1, 3]}, {}, "from 1 to 7, on an unknown scale"),
        ({"response": [90, "high", 60, 70]}, {}, "'high' in row 3"),
        ({"response": [None] * 4}, {}, "blank in all"),
        ({"inference": ["MP", "DA", "XX", "MT"]}, {}, "inference is 'XX' in row 4"),
        ({"id": [1, None, 1, 1]}, {}, "id is blank in row 3"),
        ({"id": 1, "subject": 1}, {}, "person could be the column subject or id"),
        ({"type": ["reversed", "original", None, "original"]}, {}, "it is blank in row 4"),
        ({"phase": ["pre", "post", "psot", "post"]}, {}, "it is 'psot' in row 4"),
        ({"phase": ["baseline", "after"] * 2}, {}, "'baseline' in row 2(.|\n)*--before 'phase != after'"),
        ({"x": [1, None, 1, 1]}, {"where": "x = 1"}, "x = 1 holds in row 3 of d.csv hangs on a blank"),
        ({}, {"item": "topic"}, "no column topic"),
        ({}, {"item": "inference"}, "cannot be both"),
        ({}, {"where": "response > 95"}, "No row"),
        ({}, {"scale": (7, 1)}, "lower end"),
        ({}, {"share": {"z": "all"}}, "parameter z"),
        ({}, {"share": {"s": "persons"}}, "Did you mean person"),
        ({}, {"share": {"s": "group"}}, "no column gives the group"),
        ({}, {"folds": 1}, "from 2 to 50"),
        ({}, {"refits": 10}, "at least 5"),
        ({}, {"theory": "eva"}, "no theory or file eva"),
        ({}, {"theory": "sequential:helinger"}, "Did you mean hellinger"),
        ({}, {"theory": ifthen.parse(PRIOR)}, "does not answer MP"),
        (
            {},
            {"theory": ifthen.parse(PRIOR + "learn if A then C with strength 0.5; minor premise")},
            "no answer for DA",
        ),
        ({}, {"theory": ifthen.parse("P(A) = 0.5; P(C) = 0.5; learn if A then C")}, "no parameter to fit"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, monkeypatch, columns, options, message):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(RATES | columns).to_csv("d.csv", index=False)
    with pytest.raises(ifthen.Error, match=message):
        fit("d.csv", **options)


def test_missing_columns_are_explained():
    with pytest.raises(ifthen.InputError, match=r"no column for the response(.|\n)*--response"):
        fit({"inference": ["MP"], "y": [50]})
    with pytest.raises(ifthen.InputError, match="name a column after each question"):
        fit({"first": [90], "second": [50]})


def test_the_command_counts_blanks_and_writes_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = simulated()
    data.assign(response=data.response.mask(data.index < 3), item="=" + data.item + "<b>$").to_csv(
        "d.csv", index=False
    )
    start = ["fit", "d.csv", "--theory", "sequential", "--divergence", "kl,hellinger", "--cores", 1]
    result = invoked(*start, "--plot", "f.svg", "--parameters", "e.csv", "--predictions", "p.csv")
    assert result.exit_code == 0, result.output
    assert "3 for a blank rating" in " ".join(result.output.split())
    assert (tmp_path / "f.svg").stat().st_size > 1000
    assert set(pd.read_csv("e.csv").item.dropna()) == {f"'={number}<b>$" for number in (1, 2, 3)}
    written, summary = pd.read_csv("p.csv"), json.loads(invoked(*start, "--json").stdout)
    error = np.sqrt(np.mean((written["sequential:kl held out"] - written.response) ** 2))
    assert summary["theories"]["sequential:kl"]["held_out_rmse"] == pytest.approx(error)
    assert "already reads" in invoked(*start, "--predictions", "d.csv").output
    html = fit("d.csv")._repr_html_()
    assert "&lt;b&gt;" in html
    assert "<b>" not in html


def test_the_bundled_data_say_that_they_are_simulated():
    result = fit("simulated", [*SEQUENTIAL, "hartmann-hahn-2020"])
    assert "These ratings are simulated, from sequential:inverse-kl." in result.ratings.remarks
    assert result.table().index[0] == "sequential:inverse-kl"


@needs_shared
def test_a_constant_gets_no_praise_on_the_suppression_task():
    result = fit(DATA / "suppression.csv", answering("k"), share={"k": "all"})
    table = pd.read_csv(DATA / "suppression.csv")
    assert result.best.rmse == pytest.approx(table.response.std(ddof=0))
    assert result.baseline.held_out_rmse < 27.4  # the means of each item and inference alone
    assert "The plain means predict held-out ratings better than this theory." in result.notes


@pytest.mark.parametrize("noise", [25, ["censored", 40], "binary"])
@pytest.mark.parametrize("share", ["all", "pooled"])
def test_the_plain_means_keep_up_with_a_true_constant(noise, share):
    options = {"people": 60, "items": 2, "questions": RATES["inference"], "share": {"k": share}}
    for seed in range(3):
        data = simulated(answering("k"), noise=noise, seed=seed, **options)
        kind = "censored" if isinstance(noise, list) else None
        result = fit(data, answering("k"), share={"k": share}, noise=kind)
        assert not result.beats("constant")
        assert result.errors(result.baseline)[1] < 1.02 * result.errors(result.best)[1]


def test_every_setting_reaches_a_fit():
    data, text = simulated(), bundled()["sequential"]
    expected = fit(data, ifthen.parse(text + "\nreading material"), folds=0).best.rmse
    assert fit(data, reading="material", folds=0).best.rmse == pytest.approx(expected)
    assert expected != pytest.approx(fit(data, folds=0).best.rmse)
    assert fit(data, keep_structure=True, folds=0).best.rmse == fit(data, folds=0).best.rmse
    with pytest.raises(ifthen.InputError, match="Did you mean reading"):
        fit(data, readng="material")


def test_a_theory_that_keeps_structure_is_fitted_by_the_general_solver():
    model = ifthen.parse("P(A) = 0.4; P(C) = 0.3; let x = 0.5; learn Q(A or C) = x; ask Q(A) as A")
    data = {"A": [100 * model.solve({"x": 0.8}, keep_structure=True).ask("Q(A)")]}
    kept, free = (fit(data, model, keep_structure=keep, starts=1) for keep in (True, False))
    assert kept.best.estimates[0].value == pytest.approx(0.8, abs=1e-4)
    assert abs(free.best.estimates[0].value - 0.8) > 0.01
    assert any("general solver" in note for note in kept.notes)
    with pytest.raises(ifthen.LimitError, match="a search of its own"):
        fit({"A": np.linspace(30, 60, 300), "id": range(300)}, model, keep_structure=True)


def test_the_notes_of_a_theory_reach_the_fit_and_the_plan():
    text = "var X: u, v, w; prior uniform; let s = 0.5; learn Q(X) = (0.5, 0.5, 0.01); ask s * Q(X = u) as u"
    model = ifthen.parse(text)
    (note,) = model.problem.notes
    result = fit({"u": [30, 40]}, model)
    assert f"own: {note}" in result.notes
    assert f"own: {note}" in result.summary()["notes"]
    assert f"own: {note}" in ifthen.simulate(model, people=2, runs=1, noise=5).notes


@needs_shared
def test_the_plain_means_are_not_overconfident_under_censored_noise():
    """With the SD of their own residuals, they would lose to a theory that predicts worse."""
    result = fit(theory="oaksford-2000", noise="censored", **DESIGNS[3])
    assert result.baseline.held_out_rmse < result.best.held_out_rmse
    assert result.baseline.held_out_log_loss < result.best.held_out_log_loss


@pytest.mark.parametrize(
    "where", ["response != -99", "note = blank", "note != blank and response > 0 or id = 1"]
)
def test_a_condition_may_read_blanks_where_they_do_not_matter(where):
    table = {
        "id": [1, 1, 1, 1, 2, 2],
        "inference": ["MP", "DA", "AC", "MT", "MP", "MT"],
        "response": [90, 50, 60, 70, None, -99],
        "note": [None] * 5 + ["timeout"],
    }
    found = ifthen.fit(table, "oaksford-2000", where=where, folds=0)
    assert found.ratings.responses.tolist() == [90, 50, 60, 70]


@pytest.mark.parametrize("person", ["Participant ID", "SubjectID", "subject.id"])
def test_the_usual_columns_are_found_however_their_words_are_joined(person):
    table = {person: [1, 1, 2, 2], "Inference": ["MP", "MT"] * 2, "Rating (0-100)": [90, 50, 60, 70]}
    assert ifthen.fit(table, "oaksford-2000", folds=0).summary()["people"] == 2
