"""Updates that keep the prior's graph, and statements that are not convex."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from structure_support import CURVED, HARD, SOFT, random_case, searched
from structure_support import DIVERGENCES as FORMULAS
from support import DIVERGENCES, SHARED, T, needs_shared

import ifthen
from ifthen.engine.structured import families
from ifthen.errors import Unsolved
from ifthen.solvers.structured import descent

APART = "P(A) = 0.4\nP(C) = 0.3\n"
DIE = "var Die: 1, 2, 3, 4, 5, 6\nprior uniform\n"
KEEP = "keep structure\n"
CHAIN = "P(E) = 0.3\nP(S | E) = 0.4\nP(S | not E) = 0.1\nP(B | S) = 0.8\nP(B | not S) = 0.2\n"
COLLIDER = """P(A) = 0.4; P(D) = 0.3
P(C | A, D) = 0.9; P(C | A, not D) = 0.6; P(C | not A, D) = 0.7; P(C | not A, not D) = 0.1
"""
DISABLER = ifthen.load("car-disabler")


def solved(prior, *statements, **options):
    return ifthen.parse(prior).learn(*statements).solve(**options)


def bernoulli_kl(q, p):
    return q * math.log(q / p) + (1 - q) * math.log((1 - q) / (1 - p))


@pytest.mark.parametrize(
    ("a", "d", "keep", "expected"),
    [
        (0.9, 0.2, True, (0.8990918264, 1, 1.618478657)),
        (0.8, 0.1, True, (0, 0.1, 1.609437912)),
        (0.9, 0.2, False, (0.6405463695, 0.7124370956, 1.279414999)),
    ],
)
def test_the_disabler_matches_the_reference_values(a, d, keep, expected):
    result = DISABLER.solve({"a": a, "d": d}, keep_structure=keep)
    assert (result.ask("Q(A)"), result.ask("Q(D)"), result.divergence) == pytest.approx(expected, abs=1e-9)
    assert result.proved_global


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_the_disabler_takes_the_closer_branch_everywhere(divergence):
    rng = np.random.default_rng(0)
    for trial in range(40):
        a, d, alpha, beta = 1 / (1 + np.exp(rng.normal(0, 5, 4)))
        if trial % 4 == 0:  # just beside the jump
            a, alpha = rng.uniform(0.1, 0.9, 2)
            d = (1 - a) / (1 - a * alpha) * (1 + rng.choice([-1e-8, 1e-8]))
        result = DISABLER.solve({"a": a, "d": d, "alpha": alpha, "beta": beta}, divergence=divergence)
        kept = (1 - a, d * (1 - a * alpha))
        expected = (0, d) if kept[0] > kept[1] else (a * (1 - alpha) / (1 - a * alpha), 1)
        assert (result.ask("Q(A)"), result.ask("Q(D)")) == pytest.approx(expected, rel=1e-9, abs=0)
        assert result.proved_global
        if divergence == "kl":
            listed = [branch.divergence for branch in result.branches]
            assert listed == pytest.approx(sorted(-np.log(kept)), rel=1e-8)


def test_the_answer_is_a_network_on_the_same_graph_with_named_branches():
    result = DISABLER.solve()
    assert result.posterior.parents == result.prior.parents
    assert not result.posterior.weights
    assert [branch.description for branch in result.branches] == ["Q(D) = 1, Q(A) = 0.8991", "Q(A) = 0"]
    assert list(result.pulls.values()) == [math.inf, math.inf]
    notes = " ".join(result.notes)
    assert "proved to be the global" in notes
    assert "modus tollens" in notes
    assert "tie" not in notes.split()


def test_a_tie_at_the_jump_is_reported():
    result = DISABLER.solve({"a": 0.5, "alpha": 0.5, "d": 2 / 3})
    (tie,) = [note for note in result.notes if note.startswith("There is a tie")]
    assert "Q(A) = 0" in tie
    assert "Q(D) = 1" in tie


def test_a_symmetric_saddle_is_left_for_two_tied_minima():
    result = solved("P(A) = 0.5; P(C) = 0.5\n" + KEEP, "Q(A and C) = 0.001")
    along = minimize_scalar(
        lambda a: bernoulli_kl(a, 0.5) + bernoulli_kl(0.001 / a, 0.5),
        bounds=(0.1, 0.9),
        options={"xatol": 1e-10},
    )
    assert [branch.divergence for branch in result.branches] == pytest.approx([along.fun] * 2, abs=1e-12)
    assert any(note.startswith("There is a tie") for note in result.notes)
    assert any("not proved global" in note for note in result.notes)
    assert not result.proved_global


def test_a_sweep_jumps_where_the_closed_form_does():
    d = np.linspace(0.02, 0.2, 10)
    swept = DISABLER.sweep({"d": d}, ask=["Q(D)"])["Q(D)"].values
    assert swept == pytest.approx(np.where(d > 0.1 / 0.991, 1, d))


def test_the_disabler_needs_no_heavy_import():
    code = "import ifthen, sys; ifthen.load('car-disabler').solve(); print({'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("divergence", DIVERGENCES)
@pytest.mark.parametrize(
    ("prior", "statements"),
    [
        (T, ["Q(C | A) = 0.9"]),
        (T, ["if A then C", "Q(C) >= 0.7"]),
        (T.replace("0.4", "1e-12"), ["Q(C | A) = 0.9"]),
        (T.replace("0.4", "1e-12"), ["Q(A) = 0.5"]),
        (T, ["Q(A) = 0.5", "Q(A and C) = 0.5", "Q(A) = 0.5"]),
        (CHAIN, ["B", "if E then S with strength 0.5"]),
        (CHAIN, ["B with likelihood ratio 4", "Q(E) <= 0.9"]),
        (DIE, ["mean(Die) = 5"]),
    ],
)
def test_a_free_optimum_that_keeps_the_graph_is_the_answer(prior, statements, divergence):
    free, kept = (solved(prior, *statements, divergence=divergence, keep_structure=k) for k in (False, True))
    assert kept.table() == pytest.approx(free.table(), rel=1e-8, abs=0)
    assert kept.divergence == pytest.approx(free.divergence, rel=1e-8, abs=1e-15)
    assert kept.proved_global


def test_pulls_are_those_of_the_free_update_where_it_is_the_answer():
    free, kept = (solved(T, "Q(C | A) = 0.9", "Q(C) <= 0.9", keep_structure=k) for k in (False, True))
    assert kept.pulls == pytest.approx(free.pulls)


def test_a_conditional_between_unlinked_variables_moves_the_consequent():
    result = solved(APART + KEEP, "Q(C | A) = 0.9")
    assert (result.ask("Q(A)"), result.ask("Q(C)")) == pytest.approx((0.4, 0.9), abs=1e-10)


@pytest.mark.parametrize("tiny", [1e-12, 1e-200])
def test_a_tiny_target_is_met_to_relative_accuracy(tiny):
    assert solved(APART + KEEP, f"Q(C | A) = {tiny}").ask("Q(C)") == pytest.approx(tiny, rel=1e-9, abs=0)


def test_the_linear_form_may_rule_out_the_antecedent():
    result = solved(APART + KEEP, "Q(A and C) = 0.9 * Q(A)")
    assert result.ask("Q(A)") == 0
    listed = [branch.divergence for branch in result.branches]
    assert listed == pytest.approx([-math.log(0.6), bernoulli_kl(0.9, 0.3)])


def test_zeros_that_statements_force_together_are_exact():
    result = solved(APART + KEEP, "Q(A) = 0.5", "Q(A and C) = 0.5")
    assert result.ask("Q(not C)") == 0
    assert result.proved_global


def test_what_the_graph_already_implies_changes_nothing():
    once = solved(COLLIDER + KEEP, "Q(C) = 0.8")
    twice = solved(COLLIDER + KEEP, "Q(C) = 0.8", "Q(A and D) = Q(A) * Q(D)", "Q(not C) = 0.2")
    assert twice.table() == pytest.approx(once.table(), abs=1e-10)


@pytest.mark.parametrize("divergence", DIVERGENCES)
@pytest.mark.parametrize("statement", ["Q(C) = 0.8", "C"])
def test_keeping_a_collider_is_learning_that_its_parents_are_independent(divergence, statement):
    kept = solved(COLLIDER + KEEP, statement, divergence=divergence)
    told = solved(COLLIDER, statement, "Q(A and D) = Q(A) * Q(D)", divergence=divergence)
    assert kept.table() == pytest.approx(told.table(), abs=1e-9)


def test_independence_gives_the_disabler_its_branches_without_a_graph():
    model = ifthen.from_table(DISABLER.solve().prior.table(), list(DISABLER.variables))
    result = model.learn("not C", "if A and not D then C", "Q(A and D) = Q(A) * Q(D)").solve()
    assert result.table() == pytest.approx(DISABLER.solve().table(), abs=1e-10)
    assert [branch.divergence for branch in result.branches] == pytest.approx([1.618478657, math.log(10)])


def test_rows_take_statements_that_are_not_convex():
    rows = {"A": ["no", "no", "yes", "yes"], "C": ["no", "yes", "no", "yes"], "w": [48, 12, 16, 24]}
    statement = "Q(C | A) <= Q(C | not A) + 0.1"
    weights = ifthen.from_rows(rows, weight="w").learn(statement).solve().weights()
    assert weights == pytest.approx(solved(T, statement).table().ravel(), abs=1e-10)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("Q(C | A) = Q(C | not A)", ["Q(A and C) = Q(A) * Q(C)"]),
        ("max(Q(A), Q(C)) <= 0.2", ["Q(A) <= 0.2", "Q(C) <= 0.2"]),
        ("min(Q(A), Q(C)) = 0.7", ["Q(A) = 0.7", "Q(C) = 0.7"]),
        ("abs(Q(C | A) - Q(C | not A)) <= 0.1", ["Q(C | A) <= Q(C | not A) + 0.1"]),
        ("log(Q(A) / Q(not A)) = 0", ["Q(A) = 0.5"]),
        ("sqrt(Q(A)) = 0.3", ["Q(A) = 0.09"]),
        ("exp(Q(A)) >= exp(0.6)", ["Q(A) = 0.6"]),
        ("(Q(A) - 0.7) ^ 2 <= 0.01", ["Q(A) = 0.6"]),
        ("Q(A) * Q(C) = 0", ["not C"]),
        ("Q(A) * Q(A) = P(A)", ["Q(A) = sqrt(0.4)"]),
        ("Q(C | A) >= Q(C | not A) + 0.2", ["Q(A) = 0.4"]),
        ("Q(C | A) >= Q(C | not A) + 1", ["if A then C", "if C then A"]),
    ],
)
def test_arithmetic_in_statements_means_what_it_says(written, plain):
    assert solved(T, written).table() == pytest.approx(solved(T, *plain).table(), rel=1e-8, abs=0)


def test_means_may_be_compared():
    prior = "var X: -1, 0, 2\nP(A) = 0.5\nP(X | A) = (0.5, 0.3, 0.2)\nP(X | not A) = (0.2, 0.3, 0.5)\n"
    result = solved(prior, "mean(X | A) >= mean(X | not A)")
    assert result.ask("mean(X | A)") == pytest.approx(result.ask("mean(X | not A)"), abs=1e-10)


@pytest.mark.parametrize("divergence", ["kl", "hellinger"])
@pytest.mark.parametrize("keep", [False, True])
def test_the_divergence_after_stages_is_from_the_first_prior(divergence, keep):
    model = ifthen.parse(COLLIDER).learn("Q(C) = 0.8").learn("Q(C | A) >= Q(C | D) + 0.05")
    result = model.solve(divergence=divergence, keep_structure=keep)
    assert result.divergence == pytest.approx(FORMULAS[divergence](result.table(), result.prior.table()))


def test_a_generator_of_ones_own_serves():
    own = solved(COLLIDER + KEEP, "Q(C) = 0.8", divergence=lambda r: (np.sqrt(r) - 1) ** 2)
    assert own.table() == pytest.approx(solved(COLLIDER + KEEP, "Q(C) = 0.8", divergence="hellinger").table())


@pytest.mark.parametrize(
    ("prior", "statements", "clashing", "words"),
    [
        (T + KEEP, ["Q(A) = 0.3", "Q(C) = 0.5", "Q(A and C) >= 0.4"], [0, 2], "can lie between"),
        (APART + KEEP, ["Q(A) = 0.3", "if A then C", "Q(C) = 0.5"], [0, 1, 2], "keep the prior's graph"),
        (APART + KEEP, ["Q(A) >= 0", "(A and C) or (not A and not C)", "Q(C) = 0.5"], [1, 2], "graph"),
        (T.replace("0.4", "0") + KEEP, ["Q(A) = 0.5"], [0], "the prior rules out A"),
        (T, ["Q(C) = 0.5", "not A", "Q(C | A) >= Q(C | not A)"], [1, 2], "rule out A"),
    ],
)
def test_a_proved_conflict_names_its_lines(prior, statements, clashing, words):
    with pytest.raises(ifthen.Conflict, match=words) as caught:
        solved(prior, *statements)
    assert caught.value.statements == [statements[index] for index in clashing]


def test_a_failed_search_is_not_called_a_conflict():
    with pytest.raises(Unsolved, match="no proof of a conflict") as caught:
        solved(APART + KEEP, "Q(A) = 0.3", "Q(C | A) = 0.9", "Q(C | not A) = 0.2")
    assert "Q(C | A) = 0.9" in str(caught.value)
    assert "Q(A) = 0.3" not in str(caught.value)


def test_chi2_may_not_drop_an_antecedent_silently():
    with pytest.raises(ifthen.Conflict, match="closest beliefs rule out Die"):
        solved(DIE + KEEP, "Q(Die = 1 | Die in {1, 2}) = 0.3", "mean(Die) = 5.5", divergence="chi2")


def test_an_unconverged_answer_is_an_error(monkeypatch):
    monkeypatch.setattr(descent, "ITERATIONS", 1)
    with pytest.raises(Unsolved):
        solved(COLLIDER + KEEP, "Q(C) = 0.8")


def test_a_prior_without_a_graph_cannot_keep_it():
    with pytest.raises(ifthen.InputError, match="needs a prior with a graph"):
        ifthen.from_table(np.ones((2, 2)), ["A", "C"]).learn("A").solve(keep_structure=True)


@pytest.mark.parametrize("seed", range(18))
def test_no_independent_search_finds_closer_beliefs(seed):
    divergence, keep = DIVERGENCES[seed % 6], seed < 12
    second = SOFT if divergence in ("inverse-kl", "neyman") else SOFT + HARD
    case = random_case(seed, [SOFT + CURVED if keep else CURVED, second])
    rival = searched(case, divergence, keep, starts=5)
    try:
        result = ifthen.parse(case.text).solve(divergence=divergence, keep_structure=keep)
    except (ifthen.Conflict, Unsolved):
        assert rival == math.inf
        return
    joint = result.table().ravel()
    assert case.miss(joint) < 1e-9
    assert result.divergence == pytest.approx(FORMULAS[divergence](joint, case.joint(case.chances)))
    assert result.divergence <= rival + 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_elimination_and_listing_agree(seed, monkeypatch):
    case = random_case(seed, [SOFT, ["marginal", "rule", "independence"]], most=6)
    model = ifthen.parse(case.text + "\nlearn C with likelihood ratio 3\n" + KEEP)
    listed = model.solve()
    monkeypatch.setattr(families, "_QUICKER_LISTED", 0)
    monkeypatch.setattr(descent, "_FULL_HESSIAN", 0)
    summed = model.solve()
    assert summed.table() == pytest.approx(listed.table(), abs=1e-8)
    assert summed.divergence == pytest.approx(listed.divergence)


@pytest.fixture(scope="module")
def alarm():
    return ifthen.load(SHARED / "networks" / "alarm.bif.gz")


@needs_shared
def test_alarm_changes_tables_and_no_arcs(alarm):
    targets = {"Q(BP = LOW)": 0.6, "Q(HRBP = HIGH | CO = LOW)": 0.3, "Q(CVP = LOW)": 0.2}
    bounds = ["Q(EXPCO2 = LOW) <= 0.5", "Q(PRESS = HIGH) >= 0.1"]
    model = alarm.learn(*(f"{term} = {value}" for term, value in targets.items()), *bounds)
    result = model.solve(keep_structure=True)
    assert {term: result.ask(term) for term in targets} == pytest.approx(targets, abs=1e-10)
    assert result.ask("Q(EXPCO2 = LOW)") == pytest.approx(0.5, abs=1e-10)
    assert result.pulls[bounds[1]] == 0
    assert result.posterior.parents == result.prior.parents
    assert not result.posterior.weights
    assert np.array_equal(result.posterior.tables["PAP"], result.prior.tables["PAP"])
    assert result.divergence > model.solve().divergence


@needs_shared
def test_alarm_weighs_the_ways_to_make_a_rule_certain(alarm):
    result = alarm.learn("if HYPOVOLEMIA then BP = LOW").solve(keep_structure=True)
    assert result.ask("Q(HYPOVOLEMIA and BP != LOW)") == 0
    by_name = {branch.description: branch.divergence for branch in result.branches}
    assert result.divergence < by_name["Q(HYPOVOLEMIA) = 0"] == pytest.approx(-math.log(0.8))


@needs_shared
def test_other_divergences_serve_while_the_ancestors_are_few(alarm):
    result = alarm.learn("Q(CVP = LOW) = 0.3").solve(keep_structure=True, divergence="hellinger")
    assert result.ask("Q(CVP = LOW)") == pytest.approx(0.3, abs=1e-10)
    with pytest.raises(ifthen.LimitError, match="kl has no such limit"):
        alarm.learn("Q(BP = LOW) = 0.3").solve(keep_structure=True, divergence="hellinger")
