"""What a conflict says, that its advice works when followed, and the ways in which statements give way."""

import itertools
import pickle
import re
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from support import DIVERGENCES, SHARED, T, needs_shared

import ifthen
from ifthen.engine import compromise
from ifthen.engine.backends import tree

WIDE = T + "".join(f"P(D{i} | C) = 0.7; P(D{i} | not C) = 0.1\n" for i in range(4))
on_both = pytest.mark.parametrize("prior", [T, WIDE], ids=["cells", "tree"])


def clash(text, **settings):
    with pytest.raises(ifthen.Conflict) as caught:
        ifthen.parse(text).solve(**settings)
    return caught.value


def learning(*statements):
    return "".join(f"learn {statement}\n" for statement in statements)


@on_both
@pytest.mark.parametrize("divergence", ["kl", "chi2"])
@pytest.mark.parametrize(
    "statements",
    [
        ["Q(A) > 0.5", "Q(A) < 0.5"],
        ["Q(A) > 0.5", "Q(A) = 0.5"],
        ["Q(A) > 0", "not A"],
        ["Q(A and C) > 0.3", "Q(A) <= 0.3"],
        ["Q(A) > Q(C)", "Q(C) >= Q(A)"],
        ["Q(C | A) > 1"],
    ],
    ids="; ".join,
)
def test_strict_signs_need_room(prior, statements, divergence):
    conflict = clash(prior + learning(*statements), divergence=divergence)
    assert conflict.statements == statements
    assert "only equality is possible" in conflict.message


@on_both
def test_strict_signs_with_a_little_room_hold_at_their_limit(prior):
    assert ifthen.parse(prior).learn("Q(A) > 0.5", "Q(A) < 0.5000001").solve().ask("Q(A)") == pytest.approx(
        0.5
    )


def test_a_range_that_is_offered_fits_all_the_other_statements():
    lines = "var A; var B; var C; prior uniform\n" + learning(
        "Q(B|A) = 0.9", "Q(C|A) = 0.7", "Q(B and C|A) = {}"
    )
    conflict = clash(lines.format(0.95))
    assert conflict.fit == ("Q(B and C | A)", pytest.approx(0.6), pytest.approx(0.7))
    lines = T + learning("Q(A) = 1/3", "Q(C | A) >= 2/3", "Q(A and C) = {}")
    for end in re.search(r"between (\S+) and (\S+)\.", clash(lines.format(0.1)).hint).groups():
        ifthen.parse(lines.format(end)).solve()


def test_among_many_statements_a_range_is_shown_to_fit_by_solving():
    states = ", ".join(f"s{i}" for i in range(40))
    lines = f"var X: {states}; prior uniform\n" + learning(*(f"Q(X = s{i}) >= 0.02" for i in range(1, 39)))
    lines += learning("Q(X in {{s0, s1}}) <= 0.5", "Q(X = s0) = {}")
    _, low, high = clash(lines.format(0.6)).fit
    assert 0 <= low < high <= 0.24
    for end in low, high:
        ifthen.parse(lines.format(end)).solve()


@pytest.mark.parametrize(
    ("statements", "works"),
    [
        (["A", "not A"], False),
        (["Q(A) = 0.2", "Q(A) = 0.6"], True),
        (["if A then C", "Q(C | A) = 0.5"], False),
        (["Q(C | A) = 0.5", "if A then C"], True),
        (["Q(A) = 0.2", "Q(A) = 0.6", "Q(A and C) = 0.7"], False),
    ],
)
def test_learning_in_turn_is_advised_only_where_it_works(statements, works):
    hint = clash(T + learning(*statements)).hint
    assert (f"then learn {statements[1]}" in hint) == works
    assert works or "Drop or weaken" in hint or "linear form" in hint


def test_advice_must_suit_the_later_stages_too():
    assert "then learn" not in clash(T + learning("Q(A) = 0.5", "A") + "then learn Q(A) = 0.3").hint


@on_both
def test_one_run_lists_independent_clashes(prior):
    pairs = ["Q(A) = 0.2", "Q(A) = 0.3"], ["Q(C | not A) >= 0.9", "Q(C | not A) <= 0.1"]
    conflict = clash(prior + learning(*pairs[0], "Q(C | A) = 0.5", *pairs[1]))
    assert [each.statements for each in (conflict, *conflict.others)] == list(pairs)
    assert str(pickle.loads(pickle.dumps(conflict))) == str(conflict)


@pytest.mark.parametrize("divergence", ["inverse-kl", "neyman"])
def test_a_certainty_under_an_inverse_divergence_is_infinitely_far(divergence):
    result = ifthen.parse(T).learn("if A then C").solve(divergence=divergence)
    assert (result.divergence, result.finite_part) == (np.inf, 0)
    assert ifthen.parse(T).learn("if A then C", "Q(A) = P(A)").solve(divergence=divergence).ask(
        "Q(A)"
    ) == pytest.approx(0.4)


def test_an_earlier_statement_shows_where_it_ended():
    first, second = ifthen.parse(T).learn("Q(A) = 0.15").learn("not C").solve().statements
    assert (first.reached[0].value, first.reached[0].final) == pytest.approx((0.15, 0.06 / 0.74))
    assert not first.reached[0].still_holds and second.reached[0].still_holds


@on_both
@pytest.mark.parametrize("divergence", DIVERGENCES)
@pytest.mark.parametrize(
    ("pair", "quantity", "middle"),
    [
        (["Q(C | A) = 0.9", "Q(C | A) = 0.2"], "Q(C | A)", 0.55),
        (["A", "not A"], "Q(A)", 0.5),
        (["Q(A) >= 0.7", "Q(not A) >= 0.9"], "Q(A)", 0.4),
        (["Q(A) = (0.2, 0.8)", "Q(A) = 0.2"], "Q(A)", 0.5),
    ],
)
def test_two_on_one_quantity_meet_half_way_and_the_others_hold(prior, pair, quantity, middle, divergence):
    model, other = ifthen.parse(prior), "Q(C | not A) = 0.35"
    result = model.learn(*pair, other).solve(divergence=divergence, compromise=True)
    expected = model.learn(f"{quantity} = {middle}", other).solve(divergence=divergence)
    assert result.table() == pytest.approx(expected.table(), abs=1e-9)
    assert result.statements[-1].reached[0].miss == 0 and other not in result.notes[-1]
    assert f"= {middle} instead of" in str(clash(prior + learning(*pair, other), divergence=divergence))


def test_a_compromise_keeps_antecedents_possible_and_changes_nothing_without_a_clash():
    model = ifthen.parse(T)
    assert model.learn("if A then C with probability 0.9", "C").solve(compromise=True).ask("Q(A)") > 0.1
    plain = model.learn("Q(C | A) = 0.9", "Q(A) >= 0.5")
    assert (plain.solve(compromise=True).table() == plain.solve().table()).all()
    assert clash(T.replace("0.4", "0") + learning("Q(A) = 0.5"), compromise=True).compromise == ()


def test_a_compromise_keeps_the_structure_and_works_in_a_sweep():
    model = ifthen.parse("let x = 0.2\n" + T + learning("Q(C) = x", "Q(C) = 0.6"))
    assert model.solve(compromise=True, keep_structure=True).ask("Q(C)") == pytest.approx(0.4, abs=1e-8)
    swept = model.sweep({"x": [0.2, 0.6, 0.8]}, "Q(C)", compromise=True)["Q(C)"]
    assert swept.values.ravel() == pytest.approx([0.4, 0.6, 0.7], abs=1e-9)


@pytest.mark.parametrize("stray", [0, 1])
def test_counts_in_the_millions_hold_beside_rounded_percentages(stray):
    frame = pd.DataFrame(itertools.product("fm", "abcd", "xy"), columns=["sex", "age", "area"])
    ages = {"a": 5_400_000, "b": 16_100_000, "c": 15_300_000, "d": 10_320_000}
    model = ifthen.from_rows(frame).targets({"sex": {"f": 24_314_000, "m": 22_806_000}, "age": ages})
    model = model.targets({"sex": {"f": 24_314_000 + stray, "m": 22_806_000}})
    shares = zip(itertools.product("fm", "abcd"), [5.6, 17.2, 16.5, 12.3, 5.9, 17.0, 15.9, 9.6], strict=True)
    rows = [(sex, age, f"{share}%") for (sex, age), share in shares]
    result = model.targets(pd.DataFrame(rows, columns=["sex", "age", "percent"])).solve()
    assert result.ask("Q(age = c)") * 47_120_000 == pytest.approx(15_300_000, abs=1e-3 + 5 * stray)
    assert any("reconciled" in note for note in result.notes)


@pytest.mark.parametrize("prior", [T, WIDE], ids=["cells", "tree"])
def test_a_compromise_among_conditionals_does_not_end_anywhere(monkeypatch, prior):
    monkeypatch.setattr(tree, "FEW_CELLS", 0)
    lines = "Q(C | A) = 0.29", "Q(C | A) = 0.35", "Q(A and C) = 0", "Q(not C | not A) = 0.5", "Q(C) <= 0.9"
    result = ifthen.parse(prior).learn(*lines).solve(compromise=True)
    assert 0.2 < result.ask("Q(C | A)") < 0.32 and result.ask("Q(A)") > 0.1
    assert result.ask("Q(C | not A)") == pytest.approx(0.5)


@needs_shared
def test_nested_margins_are_reconciled_within_their_rounding_and_no_further():
    path = SHARED / "cases" / "nested_margins.ifthen"
    result = ifthen.load(path).solve()
    assert any("reconciled" in note for note in result.notes)
    assert 0 < max(abs(each.value - each.target) for own in result.statements for each in own.reached) < 1e-8
    text = (
        path.read_text()
        .replace("A000: 0.00047375", "A000: 0.00057375")
        .replace("A080: 0.05305123", "A080: 0.05295123")
    )
    with pytest.raises(ifthen.Conflict) as caught:
        ifthen.parse(text, locate=path.parent.joinpath).solve()
    assert float(re.search(r"The gap is ([-.e0-9]+):", str(caught.value))[1]) == pytest.approx(1e-4, rel=0.01)


@pytest.mark.parametrize("tied", [False, True])
def test_many_separate_clashes_give_way_each_by_itself(monkeypatch, tied):
    """If the prior ties two groups together, their own compromises need not fit each other."""
    rows = [f"P(A{i} | R) = 0.7; P(A{i} | not R) = 0.2; P(B{i}) = 0.4" for i in range(1, 8)]
    first = "P(A0 | A1) = 1; P(A0 | not A1) = 0" if tied else "P(A0) = 0.5"
    model = ifthen.parse("\n".join(["P(R) = 0.5; P(B0) = 0.4", first, *rows]))
    margins = [f"Q(A{i}) = {0.3 if i else 0.2}" for i in range(8)]
    model = model.learn(*margins, *(f"Q(A{i} and B{i}) = 0.4" for i in range(8)))
    monkeypatch.setattr(compromise, "_WIDENINGS", 0)
    monkeypatch.setattr(compromise, "_guarded", spy := mock.Mock(wraps=compromise._guarded))
    result = model.solve(compromise=True)
    expected = [0.325, 0.325] if tied else [0.3, 0.35]
    assert [result.ask(f"Q(A{i})") for i in range(8)] == pytest.approx(expected + [0.35] * 6, abs=1e-9)
    assert max(call.args[0].learning.size for call in spy.call_args_list) == (16 if tied else 2)
