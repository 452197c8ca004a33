"""Slopes and the answers without each line, as users get them."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner
from support import T

import ifthen
from ifthen.cli import main


def run(*arguments):
    outcome = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome.output


def test_the_ski_trip_owes_its_rise_to_the_outfit():
    text = " ".join(run("run", "ski-trip", "--why").split())
    assert "`B` matters most: without it the answer would be 0.2629" in text
    assert "does not change it by more than 0.00045" in text
    assert "s 0.5000 +0.0195" in text and "P(not E)" not in text


def test_the_frame_and_the_json_have_every_input_steepest_first():
    frame = ifthen.load("testimony").solve().sensitivity("Q(F | S)")
    assert list(frame.columns) == ["input", "value", "slope"]
    assert frame["slope"].abs().round(10).is_monotonic_decreasing
    slopes = dict(zip(frame["input"], frame["slope"], strict=True))
    assert slopes["target of Q(F | S) = 12/40 from 40 cases"] == pytest.approx(2 / 7)
    assert slopes["engineer"] == pytest.approx(16 * (0.9 - 3.9 / 7) / 7)
    assert slopes["P(not F | S)"] == pytest.approx(-1 / 7)
    shown = json.loads(run("run", "testimony", "--why", "--json"))["why"]["Q(F | S)"]
    assert {row["input"]: row["slope"] for row in shown["slopes"]} == pytest.approx(slopes)
    assert [row["value"] for row in shown["without"]] == pytest.approx([0.3, 3.8 / 6, 0.66])


def test_a_missing_slope_is_null_in_json():
    shown = json.loads(run("run", "ski-trip", "--why", "--json"))["why"]["Q(E)"]
    assert shown["slopes"][-1] == {"input": "Q(B)", "value": 1, "slope": None}


def test_the_plot_has_a_bar_for_each_slope():
    (axes,) = ifthen.load("ski-trip").solve().plot_sensitivity("Q(E)").axes
    assert axes.get_yticklabels()[0].get_text() == "P(E)"
    assert axes.patches[0].get_width() == pytest.approx(1.1599, abs=1e-4)


def test_an_inference_keeps_its_meaning_without_its_conditional():
    result = ifthen.parse(
        T + "learn if C then A with strength 0.2\nlearn if A then C with strength 0.5"
    ).solve()
    without = ifthen.parse(T + "learn if C then A with strength 0.2").solve().ask("Q(C | A)")
    assert result.without_each("MP")[1].value == pytest.approx(without)


def test_single_rows_are_in_the_frame_but_not_in_the_report():
    rows = ifthen.from_rows(pd.DataFrame({"g": list("aabbb"), "y": [1, 2, 3, 4, 9.0]}))
    result = rows.learn("Q(g = a) = 0.5").solve()
    assert len(result.sensitivity("mean(y)")) == 6
    assert "-3.8333" in (text := str(result.why("mean(y)"))) and "P(row" not in text


def test_any_prior_has_no_entries():
    result = ifthen.parse("var A, C\nprior any\nlet x = 0.3\nlearn Q(A and C) = x").solve()
    assert list(result.sensitivity("lowest Q(A)")["input"]) == ["x"]
