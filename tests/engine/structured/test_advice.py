"""What a stage that is not convex advises when it has no answer works when it is followed."""

import re

import pytest
from structure_support import CURVED, HARD, SOFT, random_case
from support import T

import ifthen

APART = "P(A) = 0.4\nP(C) = 0.3\nkeep structure\n"


def failure(text, **choices):
    with pytest.raises((ifthen.Conflict, ifthen.LimitError)) as caught:
        ifthen.parse(text).solve(**choices)
    return caught.value


@pytest.mark.parametrize(
    ("statements", "clashing"),
    [
        (["Q(C | A) > Q(C | not A)", "Q(A) = 0.5", "Q(C | A) < Q(C | not A)"], [0, 2]),
        (["Q(C | A) >= Q(C | not A) + 0.6", "Q(not C | A) >= 0.5"], [0, 1]),
        (["Q(C | A) - Q(C | not A) = 1.5"], [0]),
    ],
)
def test_comparisons_that_clash_as_plain_numbers_are_a_conflict(statements, clashing):
    with pytest.raises(ifthen.Conflict) as caught:
        ifthen.parse(T).learn(*statements).solve()
    assert caught.value.statements == [statements[index] for index in clashing]


def test_a_strict_comparison_needs_room_to_hold():
    assert "With <= and >=" in str(failure(APART + "learn Q(C | A) > Q(C | not A)"))
    result = ifthen.parse(T + "learn Q(C | not A) > Q(C | A)").solve()
    assert result.ask("Q(C | A)") == pytest.approx(result.ask("Q(C | not A)"))


def test_learning_in_turn_is_not_advised_where_it_fails_too():
    assert "then learn" not in str(failure(T + "keep structure; learn A; learn not A"))
    assert "then learn" in str(failure(APART + "learn Q(C | A) = 0.9; learn Q(C | not A) = 0.2"))


def test_dropping_the_graph_is_advised_only_where_that_helps():
    assert "Without `keep structure`" in str(
        failure(APART + "learn Q(C | A) = 0.9; learn Q(C | not A) = 0.2")
    )
    assert "keep structure" not in failure(APART + "learn Q(A) * Q(C) = 2").hint


def test_a_range_respects_the_graph():
    """Without it, Q(A and C) could be anything up to 0.5."""
    conflict = failure(APART + "learn Q(A) = 0.5; learn Q(C) <= 0.6; learn Q(A and C) = 0.55")
    assert conflict.fit == pytest.approx(("Q(A and C)", 0, 0.3))


@pytest.mark.parametrize("seed", range(20))
def test_advice_on_random_clashes_works(seed):
    case = random_case(seed, [SOFT, SOFT + HARD, SOFT + CURVED], most=3)
    lines, choices = case.text.splitlines(), {"change_only": ["A", "C"][: 1 + seed % 2]}
    try:
        ifthen.parse(case.text).solve(**choices)
        return
    except (ifthen.Conflict, ifthen.LimitError) as caught:
        error = caught
    if later := re.search("write `then (.*)`", error.hint):
        ifthen.parse("\n".join("then " * (line == later[1]) + line for line in lines)).solve(**choices)
    if "`keep structure` alone" in error.hint:
        ifthen.parse(case.text).solve(keep_structure=True)
    if "Without a graph" in error.hint:
        ifthen.parse(case.text).solve()
    if fit := getattr(error, "fit", None):
        quantity, low, high = fit
        asserted = [text for text in error.statements if not text.startswith("Q")]
        line = ([text for text in error.statements if text.startswith(quantity)] or asserted)[-1]
        ifthen.parse(case.text.replace(f"learn {line}", f"learn {quantity} = {(low + high) / 2!r}")).solve(
            **choices
        )


def test_a_clash_beside_a_tail_mean_names_its_own_lines():
    statements = ["Q(x > 0) = 0.2", "mean(x | x <= quantile(x, 0.1)) = -2", "Q(x > 0) = 0.3"]
    with pytest.raises(ifthen.Conflict) as caught:
        ifthen.from_rows({"x": [step / 10 for step in range(-30, 31)]}).learn(*statements).solve()
    assert caught.value.statements == statements[::2]
