"""Rows as a prior: their hard cases, their columns, and agreement with tables and with other programs."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from entropy_pooling import ep
from support import DIVERGENCES

import ifthen
from ifthen.cli import main

PEOPLE = "region,owner,income,w\nnorth,yes,10,1\nnorth,no,20,3\nsouth,yes,40,4\n,no,30,2\n"


@pytest.fixture
def people(tmp_path):
    (tmp_path / "people.csv").write_text(PEOPLE)
    return tmp_path / "people.csv"


def survey(count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "region": rng.choice(["north", "south", "west"], count),
            "owner": rng.random(count) < 0.4,
            "income": rng.lognormal(10, 0.4, count),
            "w": rng.uniform(0.5, 2, count),
        }
    )


@pytest.mark.parametrize("divergence", DIVERGENCES)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_base_weights_are_kept(frame, divergence):
    model = ifthen.from_rows(frame({"first": [True, True, False], "w": [1, 3, 4]}), weight="w")
    result = model.learn("Q(first) = 0.8").solve(divergence=divergence)
    assert result.weights() == pytest.approx([0.2, 0.6, 0.2], abs=1e-12)
    assert vars(result.weighting) == pytest.approx(
        {
            "rows": 3,
            "effective_size": 1 / 0.44,
            "prior_effective_size": 64 / 26,
            "least_weight": 0.2,
            "greatest_weight": 0.6,
            "least_factor": 0.4,
            "greatest_factor": 1.6,
            "design_effect": 3 * 0.44,
        }
    )


def test_a_category_that_no_row_has_is_named():
    with pytest.raises(ifthen.InputError, match=r"(?s)no state east.*north, south, west"):
        ifthen.from_rows(survey(50)).learn("Q(region = east) = 0.1")


def test_none_and_na_are_categories(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\nNone,1\nNA,2\nnull,3\nEU,NA\n")
    model = ifthen.load(tmp_path / "t.csv")
    assert model.learn("Q(x = NA) = 0.4", "Q(x = None) = 0.3").solve().weights() == pytest.approx(
        [0.3, 0.4, 0.15, 0.15]
    )
    with pytest.raises(ifthen.InputError, match="y is blank in 1 row"):  # among numbers, NA is missing
        model.learn("Q(y = 1) = 0.5").solve()


def test_a_blank_is_an_error_only_in_a_column_that_is_used(people):
    assert ifthen.load(people).learn("owner").solve().weights() == pytest.approx([0.5, 0, 0.5, 0])
    with pytest.raises(ifthen.InputError, match="region is blank in 1 row, first in row 5") as error:
        ifthen.load(people).learn("Q(region = north) = 0.5").solve()
    assert "drop blank region" in error.value.hint and "keep blank region" in error.value.hint


def test_a_mean_passes_over_blanks_and_no_row_loses_its_weight():
    model = ifthen.from_rows({"sex": list("fffmm"), "x": [1, None, None, 3, 5]})
    result = model.learn("Q(sex = f) = 0.5").ask("mean(x)").solve()
    assert result.answers()[0].posterior == pytest.approx(3.25)
    assert result.weights() == pytest.approx([1 / 6] * 3 + [1 / 4] * 2)
    assert "passes over 2 rows" in " ".join(result.notes)
    assert result.ask("Q(x > 2 | x != blank)") == pytest.approx(0.75)


@pytest.mark.parametrize("count", [12, 6000])
def test_a_blank_that_cannot_matter_is_no_error(count):
    rng = np.random.default_rng(2)
    employed = np.arange(count) % 3 > 0
    wage = np.where(employed, rng.uniform(10, 60, count), np.nan)
    model = ifthen.from_rows({"employed": employed, "wage": wage})
    result = model.learn("mean(wage | employed) = 35", "Q(employed) = 0.6").solve()
    weights = result.weights()
    assert weights[employed] @ wage[employed] == pytest.approx(0.6 * 35) and not result.notes
    assert weights[~employed] == pytest.approx(0.4 / (count / 3))
    assert result.ask("Q(employed and wage > 30)") == pytest.approx(weights[wage > 30].sum())
    assert result.ask("Q(not employed or wage > 30)") == pytest.approx(0.4 + weights[wage > 30].sum())
    for question in ("Q(wage > 30)", "Q(employed | wage > 30)", "Q(employed or wage > 30)"):
        with pytest.raises(ifthen.InputError, match=f"wage is blank in {count // 3:,} rows"):
            result.ask(question)


def test_totals_and_effective_sizes_by_group():
    frame = {"g": ["a", "a", "b", None], "first": [True, False, False, False], "w": [1, 1, 1, 1]}
    result = ifthen.from_rows(frame, "w").learn("Q(first) = 0.4").solve()
    assert result.weights(total=50) == pytest.approx([20, 10, 10, 10])
    assert result.weights(total="rows") == pytest.approx([1.6, 0.8, 0.8, 0.8])
    groups = result.weighting_by("g")
    assert {label: own.effective_size for label, own in groups.items()} == pytest.approx(
        {"a": 1.8, "b": 1, "(blank)": 1}
    )
    assert groups["a"].design_effect == pytest.approx(2 / 1.8)
    for total in (0, -1, np.inf, "all"):
        with pytest.raises(ifthen.InputError, match="total"):
            result.weights(total=total)


@pytest.mark.parametrize(
    ("column", "ordered"),
    [
        (["low", "medium", "high"], False),
        (pd.Series(["low", "medium", "high"], dtype="category"), False),
        (pl.Series(["low", "medium", "high"], dtype=pl.Categorical), False),
        (pd.Categorical(["low", "medium", "high"], ["low", "medium", "high"]), True),
        (pd.Categorical(["a", "b", "c"], ordered=True), True),
        (pl.Series(["a", "b", "c"], dtype=pl.Enum(["a", "b", "c"])), True),
        ([1, 5, 10], True),
    ],
)
def test_a_bare_list_needs_an_order_that_someone_chose(column, ordered):
    model = ifthen.from_rows((pl if isinstance(column, pl.Series) else pd).DataFrame({"risk": column}))
    if ordered:
        assert model.learn("Q(risk) = (0.7, 0.2, 0.1)").solve().weights() == pytest.approx([0.7, 0.2, 0.1])
    else:
        with pytest.raises(ifthen.InputError, match=r"high: 0\.7, low: 0\.2, medium: 0\.1"):
            model.learn("Q(risk) = (0.7, 0.2, 0.1)")


@pytest.mark.parametrize(
    ("option", "weights"), [("drop", [0.125, 0.375, 0.5, 0]), ("keep", [0.125, 0.375, 1 / 3, 1 / 6])]
)
def test_blanks_can_be_dropped_or_kept(people, option, weights):
    statement = "Q(region = north) = 0.5"
    written = ifthen.parse(f'prior "{people}" weight w {option} blank region\nlearn {statement}').solve()
    called = (
        ifthen.from_rows(pd.read_csv(people), "w", **{f"{option}_blank": "region"}).learn(statement).solve()
    )
    assert written.weights() == pytest.approx(weights) == called.weights()
    assert ("blank" in called.marginals()["region"]) == (option == "keep")
    assert any("1 row of 4" in note for note in called.notes) == (option == "drop")


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 2], "negative, but w is -1 in row 1"),
        ([1, None, 2], "blank in 1 row, first in row 1"),
        ([1, 2, np.inf], "infinite in row 2"),
        (["1", "2", "x"], "but is 'x' in row 2"),
        ([0, 0, 0], "all 0"),
        ([1e308, 1e308, 1], "too large"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ifthen.InputError, match=message):
        ifthen.from_rows(pd.DataFrame({"x": [1, 2, 3], "w": weights}), weight="w")


@pytest.mark.parametrize(
    ("column", "states"),
    [
        ([3, 1, 10, 1], ("1", "3", "10")),
        (np.array([-100, 100, 0], dtype=np.int8), ("-100", "0", "100")),
        ([0.5, 2.0, -0.0, 0.0], ("0", "0.5", "2")),
        ([2**62, 2**62 + 1], (str(2**62), str(2**62 + 1))),
        ([0] * 2000 + [7], ("0", "7")),
        (np.arange(33), ()),
        (np.array([0.1, 0.2], dtype=np.float32), ("0.1", "0.2")),
        (pd.cut([5, 1], [0, 3, 10]), ("(0, 3]", "(3, 10]")),
        (["b", "A", "10+", "5-9"], ("5-9", "10+", "A", "b")),
        (["007", "010"], ("007", "010")),
        (["North", " north", "north "], ("north",)),
        (["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
        (["yes", "yes"], ("no", "yes")),
        (pd.array([True, False], dtype="boolean"), ("false", "true")),
        (pd.Categorical(["low", "high"], ["low", "mid", "high"]), ("low", "mid", "high")),
        (pd.Series([1, "a"], dtype=object), ("1", "a")),
    ],
)
def test_the_states_of_a_column(column, states):
    assert ifthen.from_rows(pd.DataFrame({"x": column})).variables["x"] == states


def test_few_numbers_are_states_and_numbers_at_once():
    model = ifthen.from_rows({"Die": [1, 2, 3, 4, 5, 6]})
    result = model.learn("mean(die) = 5").solve(divergence="chi2")
    assert list(result.marginals()["Die"].values()) == pytest.approx([0, 0, 0.1, 0.2, 0.3, 0.4])
    assert result.ask("Q(Die = 4.0) + Q(Die > 5)") == pytest.approx(0.6)


def test_measurements_in_single_precision():
    x = (np.arange(5000) / 10).astype(np.float32)
    model = ifthen.from_rows({"x": x})
    assert model.solve().ask("Q(x <= 0.1)") == pytest.approx(2 / 5000)
    assert model.learn("mean(x) = 200.1").solve().weights() @ x.astype(float) == pytest.approx(
        200.1, rel=1e-12
    )


def test_changing_the_frame_does_not_change_the_model():
    frame = pd.DataFrame({"x": [1.0, 2.0], "w": [1.0, 3.0]})
    model = ifthen.from_rows(frame, weight="w")
    frame.iloc[0] = 9
    model.solve().weights()[:] = 0
    assert model.solve().ask("mean(x)") == pytest.approx(1.75)


@pytest.mark.parametrize("reading", ["conditional", "conjunction", "material"])
@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_a_table_and_its_rows_give_the_same_posterior(divergence, reading):
    counts = np.random.default_rng(1).integers(1, 9, (2, 3, 2))
    rows = np.argwhere(counts).repeat(counts.ravel(), axis=0)
    frame = pd.DataFrame({"A": rows[:, 0] == 1, "X": rows[:, 1], "C": rows[:, 2] == 1})
    table, same = (
        model.learn("if A then C with strength 0.4", "mean(X) >= 1.2")
        .learn("likelihood X = (1, 2, 3)", "A or C")
        .solve(divergence=divergence, reading=reading)
        for model in (ifthen.from_table(counts, ["A", "X", "C"]), ifthen.from_rows(frame))
    )
    assert same.table() == pytest.approx(table.table(), abs=1e-10)
    assert same.divergence == pytest.approx(table.divergence)


def test_agrees_with_entropy_pooling():
    frame = survey(500)
    statements = ["Q(region = north) = 0.5", "Q(owner | income > 25000) = 0.6", "mean(income) <= 22000"]
    ours = ifthen.from_rows(frame, "w").learn(*statements).solve().weights()
    equal = np.array([np.ones(500), frame.region == "north", (frame.income > 25000) * (frame.owner - 0.6)])
    prior, incomes = frame[["w"]].to_numpy() / frame.w.sum(), frame.income.to_numpy()[None] / 22000
    theirs = ep(prior, equal, np.array([[1], [0.5], [0]]), incomes, np.ones((1, 1)))
    assert ours == pytest.approx(theirs[:, 0], rel=1e-4)


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        (["Q(income > 99) = 0.1"], "no row with any weight in the prior has income > 99"),
        (["Q(owner | income > 99) = 0.1"], "has income > 99"),
        (["Q(owner | income = 40) = 0.5"], "has income = 40 and not owner"),
        (["mean(income) = 50"], "between 11 and 40"),
        (["Q(owner) = 0.3", "Q(income = 40) >= 0.4"], "between 0 and 0.3"),
    ],
)
def test_conflicts_speak_of_rows(people, statements, words):
    with pytest.raises(ifthen.Conflict, match=words) as error:
        ifthen.load(people).learn("Q(w = 1) <= 0.9", *statements).solve()
    assert error.value.statements == statements


def test_the_command_reports_and_saves(people, tmp_path):
    arguments = [
        "run",
        str(people),
        "--weight",
        "W",
        "--drop-blank",
        "region",
        "--learn",
        "Q(region = north) = 0.8",
    ]
    shown = CliRunner().invoke(main, [*arguments, "--save", str(tmp_path / "out.csv")])
    assert "Effective sample size" in shown.stdout
    assert pd.read_csv(tmp_path / "out.csv").new_weight.tolist() == pytest.approx([0.2, 0.6, 0.2, 0])
    summary = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    assert summary["weights"]["greatest_factor"] == pytest.approx(1.6)
    assert CliRunner().invoke(main, [*arguments, "--keep-weights", "0.5", "2"]).exit_code == 3


def test_a_small_csv_needs_no_heavy_library(people):
    code = (
        f"import sys, ifthen; ifthen.load({str(people)!r}).learn('mean(income) = 30').solve().marginals();"
        "print({'pandas', 'numba', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
