"""Meaning at the edges: zeros, rare events, conflicts, rounding and the check of every answer."""

import numpy as np
import pytest
from support import DIVERGENCES, T

import ifthen
from ifthen.solvers import project

every_divergence = pytest.mark.parametrize("divergence", DIVERGENCES)


def after(*statements, prior=T, **settings):
    return ifthen.parse(prior).learn(*statements).solve(**settings)


def clash(*statements, **settings):
    with pytest.raises(ifthen.Conflict) as caught:
        after(*statements, **settings)
    return caught.value


def test_a_repeated_statement_counts_once():
    assert after("Q(C | A) = 0.9", "Q(C | A) = 0.9").ask("Q(A)") == pytest.approx(0.3471128691, rel=1e-9)


@every_divergence
def test_a_conflict_names_only_the_culprits_and_the_range_that_fits(divergence):
    conflict = clash("Q(A) = 0.3", "Q(A and C) >= 0.4", "Q(C) = 0.5", divergence=divergence)
    assert conflict.statements == ["Q(A) = 0.3", "Q(A and C) >= 0.4"]
    assert conflict.fit == ("Q(A and C)", 0, pytest.approx(0.3))
    assert "between 0 and 0.3" in str(conflict)


@every_divergence
@pytest.mark.parametrize("other", ["Q(C | A) = 0.2", "C", "not A", "Q(C | A) = 0.90000001"])
def test_an_uncertain_conditional_never_holds_by_losing_its_antecedent(other, divergence):
    conflict = clash("if A then C with probability 0.9", other, divergence=divergence)
    assert len(conflict.statements) == 2
    assert f"then learn {other}" in str(conflict)
    # Beside another uncertain conditional, the linear form would clash too.
    assert ("Q(A and C) = 0.9 * Q(A)" in str(conflict)) == ("|" not in other)


def test_the_repairs_that_a_conflict_offers_work():
    assert after("Q(A and C) = 0.9 * Q(A)", "C").ask("Q(A)") == 0
    assert after("if A then C with probability 0.9", "then learn C").ask("Q(C)") == 1


@every_divergence
def test_modus_tollens_is_exact_and_explained(divergence):
    result = after("if A then C", "not C", divergence=divergence)
    assert result.ask("Q(A)") == 0
    assert "modus tollens" in result.notes[0]
    with pytest.raises(ifthen.InputError, match="rules out A"):
        result.ask("Q(C | A)")


@every_divergence
@pytest.mark.parametrize("rare", ["1e-12", "1e-30"])
def test_rare_antecedents(rare, divergence):
    prior = T.replace("0.4", rare)
    assert after("Q(C | A) = 0.9", prior=prior, divergence=divergence).ask("Q(C | A)") == pytest.approx(
        0.9, rel=1e-10
    )
    assert after("Q(A) = 0.5", prior=prior, divergence=divergence).ask("Q(C)") == pytest.approx(
        0.4, rel=1e-10
    )
    assert after(f"Q(A) = {rare}", divergence=divergence).ask("Q(A)") == pytest.approx(
        float(rare), rel=1e-10, abs=0
    )


def test_a_near_certainty_keeps_the_digits_of_its_complement():
    result = after("Q(A) = P(A)", "Q(C | A) = 1 - 1e-20", prior=T.replace("0.4", "0.99999999999999999999"))
    assert [result.ask("Q(not A)"), result.ask("Q(not C | A)")] == pytest.approx([1e-20] * 2, rel=1e-9, abs=0)


@pytest.mark.parametrize("statement", ["Q(A) = 0.5", "A", "Q(C | A) = 0.9"])
def test_what_the_prior_rules_out_stays_ruled_out(statement):
    conflict = clash(statement, prior=T.replace("0.4", "0"))
    assert conflict.statements == [statement]
    assert "P(A) = 0" in str(conflict)


def test_a_later_stage_cannot_undo_a_certainty():
    assert "stage 1 rules out A" in str(clash("not A", "then learn Q(A) = 0.1"))


def test_likelihoods_take_part_in_conflicts():
    assert clash("A with likelihood ratio 0", "Q(C) = 0.5", "Q(A) = 0.2").statements == [
        "A with likelihood ratio 0",
        "Q(A) = 0.2",
    ]
    assert clash("likelihood A = (0, 0)").statements == ["likelihood A = (0, 0)"]


@every_divergence
def test_a_bound_that_holds_changes_nothing(divergence):
    result = after("Q(A) >= 0.1", divergence=divergence)
    assert result.divergence == 0
    assert result.pulls == {"Q(A) >= 0.1": 0}
    assert (result.table() == after().table()).all()


@every_divergence
def test_zeros_forced_in_combination_are_exact(divergence):
    assert after("Q(A) <= 0.3", "Q(A and C) >= 0.3", divergence=divergence).ask("Q(A and not C)") == 0
    near = after("Q(A) = 0.3", "Q(A and C) = 0.2999999999", divergence=divergence)
    assert near.ask("Q(A and not C)") == pytest.approx(1e-10, rel=1e-5, abs=0)


def test_inverse_kl_keeps_the_antecedent():
    model = ifthen.from_table([[0.2, 0.2], [0.57, 0.03]], ["A", "C"]).learn("Q(C | A) = 0.6")
    assert model.solve(divergence="inverse-kl").table() == pytest.approx(np.array([[0.2, 0.2], [0.24, 0.36]]))


@pytest.mark.parametrize("divergence", ["inverse-kl", "neyman"])
def test_certainties_under_an_infinite_divergence(divergence):
    result = after("if A then C", divergence=divergence)
    assert result.ask("Q(A)") == pytest.approx(2 / 7)
    assert "Q(A) = P(A)" in result.notes[0]
    assert after("if A then C", "Q(A) = P(A)", divergence=divergence).ask("Q(C)") == pytest.approx(0.52)


def test_chi2_sets_cells_to_zero_and_never_below():
    table = after("mean(Die) = 5", prior="var Die: 1,2,3,4,5,6; prior uniform", divergence="chi2").table()
    assert table == pytest.approx([0, 0, 0.1, 0.2, 0.3, 0.4], rel=1e-12, abs=0)


def test_a_mean_out_of_reach():
    conflict = clash("mean(Die) = 7", prior="var Die: 1,2,3,4,5,6; prior uniform")
    assert conflict.fit == ("mean(Die)", pytest.approx(1), pytest.approx(6))


def test_rounded_distributions_are_rescaled_and_others_refused():
    prior = "var X: a, b, c; P(X) = (.5, .25, .25)"
    assert after("Q(X) = (.333, .333, .333)", prior=prior).table() == pytest.approx([1 / 3] * 3)
    assert after(prior="var X: a, b, c; P(X) = (.33, .33, .33)").table() == pytest.approx([1 / 3] * 3)
    for listed in ["(.330, .330, .335)", "(.3, .3, .3)"]:
        with pytest.raises(ifthen.InputError, match="sum"):
            after(f"Q(X) = {listed}", prior=prior)
        with pytest.raises(ifthen.InputError, match=r"row P\(X\) sums to 0\.9"):
            after(prior=f"var X: a, b, c; P(X) = {listed}")


@every_divergence
def test_an_unconverged_answer_is_an_error(monkeypatch, divergence):
    monkeypatch.setattr(project, "ITERATIONS", 1)
    with pytest.raises(ifthen.LimitError, match="check"):
        after("mean(Die) = 5.5", prior="var Die: 1,2,3,4,5,6; prior uniform", divergence=divergence)
