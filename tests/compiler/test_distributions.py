"""Distributions as lists, as separate shares and by group."""

import numpy as np
import pandas as pd
import pytest
from support import T

import ifthen
from ifthen.compiler.statements import compile_stage
from ifthen.language.parser import parse_statement

THREE = "var X: a, b, c; P(X) = (0.5, 0.3, 0.2)\n"


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "risk": rng.choice(["low", "medium", "high"], 900),
            "sex": rng.choice(["f", "m"], 900),
            "wave": rng.choice([1, 2, 3], 900, p=[0.5, 0.3, 0.2]),
            "zone": np.arange(900) % 50 + 101,
            "wage": rng.normal(30, 5, 900),
        }
    )


def weighted(frame, *statements):
    return frame.assign(w=np.asarray(ifthen.from_rows(frame).learn(*statements).solve().weights()))


@pytest.mark.parametrize("start", ["Q(risk) =", "likelihood risk ="])
def test_a_bare_list_on_text_is_refused_with_a_line_that_works(frame, start):
    with pytest.raises(ifthen.InputError, match="no declared order") as caught:
        ifthen.from_rows(frame).learn(f"{start} (0.7, 0.2, 0.1)")
    line = caught.value.hint.splitlines()[-1].strip()
    assert line == f"{start} (high: 0.7, low: 0.2, medium: 0.1)"
    assert weighted(frame, line).groupby("risk").w.sum().idxmax() == "high"


def test_a_declared_order_takes_a_bare_list(frame):
    ordered = frame.assign(risk=pd.Categorical(frame.risk, ["low", "medium", "high"], ordered=True))
    assert weighted(ordered, "Q(risk) = (0.7, 0.2, 0.1)").query("risk == 'low'").w.sum() == pytest.approx(0.7)


def test_numeric_codes_take_a_distribution(frame):
    shares = ", ".join(f"{zone}: {0.03 if zone % 2 else 0.01}" for zone in range(150, 100, -1))
    assert weighted(frame, f"Q(zone) = ({shares})").groupby("zone").w.sum().tolist() == pytest.approx(
        [0.03, 0.01] * 25
    )


@pytest.mark.parametrize(
    "lines",
    [
        ["Q(X) = (0.333, 0.333, 0.333)"],
        ["Q(X = a) = 0.333", "Q(X = b) = 33.3%", "X = c with probability 0.333"],
        ["Q(X = a) = 0.333, Q(X = b) = 0.333, Q(X = c) = 0.333"],
    ],
)
def test_rounded_shares_are_rescaled_alike_and_noted(lines):
    model = ifthen.parse(THREE).learn(*lines)
    assert model.solve().table() == pytest.approx([1 / 3] * 3)
    assert model.problem.notes == [
        "Q(X) sums to 0.999, which rounding explains, so it was rescaled to sum to 1."
    ]


def test_shares_that_rounding_cannot_explain_conflict():
    with pytest.raises(ifthen.Conflict):
        ifthen.parse(THREE).learn(*(f"Q(X = {x}) = 0.330" for x in "abc")).solve()


def test_crossed_shares_as_lines_and_as_a_nested_list(frame):
    cells = {("f", "high"): 0.166, ("f", "low"): 0.166, ("f", "medium"): 0.167}
    cells |= {("m", "high"): 0.101, ("m", "low"): 0.199, ("m", "medium"): 0.199}
    lines = [f"Q(risk = {risk} and sex = {sex}) = {share}" for (sex, risk), share in cells.items()]
    nested = "Q(sex, risk) = (m: (high: 0.101, low: 0.199, medium: 0.199), f: (low: 0.166, high: 0.166, medium: 0.167))"
    for statements in (lines, [nested]):
        found = weighted(frame, *statements).groupby(["sex", "risk"]).w.sum()
        assert found.tolist() == pytest.approx([share / 0.998 for share in cells.values()])


def test_notes_follow_the_parameters_and_cover_the_prior():
    problem = ifthen.parse(
        "let a = 0.4; var X: a, b, c; P(X) = (a, 0.3, 0.3); learn Q(X) = (0.2, 0.4, a)"
    ).problem
    assert problem.notes == []
    assert [note.partition(",")[0] for note in problem.notes_at({"a": 0.405})[:1]] == ["P(X) sums to 1.005"]
    assert "(0.2, 0.4, a) sums to 1.005" in problem.notes_at({"a": 0.405})[1]
    assert "include equality" in ifthen.parse(T + "learn Q(A) > 0.5").problem.notes[0]


def test_another_variables_shares_are_matched_by_name():
    model = ifthen.parse(THREE + "var Y: c, b, a; P(Y) = (0.1, 0.2, 0.7); learn Q(X) = P(Y)")
    assert model.solve().ask("Q(X = a)") == pytest.approx(0.7)


@pytest.mark.parametrize(
    "statement", ["Q(sex) = (f: 0.7, m: 0.3)", "Q(sex = f) = 0.7", "sex = f with probability 0.7"]
)
def test_by_holds_in_each_group_and_keeps_their_shares(frame, statement):
    rows = weighted(frame, f"{statement} by wave", "mean(wage) = 31 by wave")
    waves = rows.groupby("wave").w.sum()
    assert waves.tolist() == pytest.approx(frame.groupby("wave").size() / 900)
    assert (rows[rows.sex == "f"].groupby("wave").w.sum() / waves).tolist() == pytest.approx([0.7] * 3)
    assert ((rows.w * rows.wage).groupby(rows.wave).sum() / waves).tolist() == pytest.approx([31] * 3)


def test_by_skips_empty_groups_and_yields_to_stated_shares(frame):
    gappy = frame[(frame.wave != 3) | (frame.risk != "low")]
    rows = weighted(gappy, "Q(sex) = (f: 0.7, m: 0.3) by wave, risk")
    assert rows[rows.sex == "f"].w.sum() == pytest.approx(0.7)
    rows = weighted(frame, "Q(sex = f) = 0.7 by wave", "Q(wave) = (0.2, 0.2, 0.6)")
    assert rows.groupby("wave").w.sum().tolist() == pytest.approx([0.2, 0.2, 0.6])
    rows = weighted(frame, "Q(sex = f) = 0.7 by wave", "mean(wage) = 31", "Q(risk = low) = 0.5")
    assert rows.groupby("wave").w.sum().tolist() == pytest.approx(frame.groupby("wave").size() / 900)


def test_many_levels_are_one_block():
    model = ifthen.from_rows(pd.DataFrame({"zip": [f"z{i}" for i in range(30_000)]}))
    shares = ", ".join(f"z{i}: 0.0000333333" for i in range(30_000))
    for text in ("Q(zip) = P(zip)", f"Q(zip) = ({shares})"):
        (statement,) = compile_stage(
            [parse_statement(text).statement], model.problem.names, {}, "conditional"
        )
        assert (len(statement.margins), statement.scalars, len(statement.features)) == (1, (), 2)
        assert len(statement.meaning) < 50


def test_shares_printed_from_floats_need_no_note():
    shares = {"a": 0.1 + 0.2, "b": 0.1 * 7 / 2, "c": 0.35}
    lines = ifthen.parse(THREE).learn(*(f"Q(X = {state}) = {share:.17f}" for state, share in shares.items()))
    listed = ifthen.parse(THREE).learn(f"Q(X) = {tuple(shares.values())}")
    assert (len(lines.solve().statements), lines.problem.notes, listed.problem.notes) == (3, [], [])
