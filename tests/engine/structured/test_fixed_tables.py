"""`change only` and `keep tables`, and keeping the graph of a real network."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from structure_support import DIVERGENCES as FORMULAS
from structure_support import SOFT, random_case
from support import DIVERGENCES, SHARED, T, needs_shared

import ifthen
from ifthen.engine.structured import families

CHAIN = "P(E) = 0.3\nP(S | E) = 0.4\nP(S | not E) = 0.1\nP(B | S) = 0.8\nP(B | not S) = 0.2\n"


def changed(result):
    before, after = result.prior.tables, result.posterior.tables
    return {name for name, table in before.items() if table.tobytes() != after[name].tobytes()}


def restricted_case(seed):
    """A random problem, some free variables, and which of the rows' chances are theirs."""
    case, rng = random_case(seed, [SOFT]), np.random.default_rng(seed)
    free = np.sort(rng.permutation(len(case.worlds))[: rng.integers(1, 3)])
    return case, ["ABCD"[v] for v in free], np.unique(case.rows[free])


@pytest.mark.parametrize("seed", range(24))
def test_only_the_free_tables_change_and_no_search_does_better(seed):
    (case, names, own), divergence = restricted_case(seed), DIVERGENCES[seed % 6]

    def joint(values):
        chances = case.chances.copy()
        chances[own] = values
        return case.joint(chances)

    prior, ((function, kind),) = case.joint(case.chances), case.constraints
    # Each quantity is monotone in each chance, so its extremes are at corners.
    corners = [function(joint(corner)) for corner in product([1e-12, 1 - 1e-12], repeat=len(own))]
    reachable = max(corners) > 0 and (kind == "ineq" or min(corners) < 0)
    try:
        result = ifthen.parse(case.text).solve(divergence=divergence, change_only=names)
    except ifthen.Conflict as conflict:
        assert not reachable
        _, low, high = conflict.fit
        assert high - low == pytest.approx(np.ptp(corners), abs=1e-5)
        return
    assert changed(result) <= set(names)
    assert case.miss(result.table().ravel()) < 1e-9
    rival = minimize(
        lambda values: FORMULAS[divergence](joint(values), prior),
        case.chances[own],
        method="SLSQP",
        bounds=[(1e-9, 1 - 1e-9)] * len(own),
        constraints={"type": kind, "fun": lambda values: function(joint(values))},
        options={"ftol": 1e-12},
    )
    assert result.divergence <= rival.fun + 1e-7
    assert result.proved_global or len(names) > 1


def test_listing_and_the_junction_tree_agree_on_fixed_tables(monkeypatch):
    model = ifthen.parse(CHAIN + "keep tables S\nlearn Q(B) = 0.5\nlearn B with likelihood ratio 2")
    listed = model.solve()
    monkeypatch.setattr(families, "_QUICKER_LISTED", 0)
    assert model.solve().table() == pytest.approx(listed.table(), abs=1e-9)
    assert changed(listed) == {"E", "B"}


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_a_statement_about_a_row_sets_that_row_alone(divergence):
    result = ifthen.parse(T + "change only C\nlearn Q(C | A) = 0.9").solve(divergence=divergence)
    assert result.posterior.tables["C"][:, 1].tolist() == [0.2, 0.9]
    assert changed(result) == {"C"}
    assert result.proved_global
    assert result.divergence == pytest.approx(FORMULAS[divergence](result.table(), result.prior.table()))


def test_the_very_end_of_the_reach_is_attained():
    result = ifthen.parse(T + "change only A\nlearn Q(C) = 0.6").solve()
    assert result.ask("Q(A)") == 1
    assert list(result.pulls.values()) == [np.inf]


@pytest.mark.parametrize(
    ("lines", "fit", "words"),
    [
        ("change only A; learn Q(C) = 0.7", ("Q(C)", 0.2, 0.6), "Given the free table of A, Q(C) can lie"),
        ("change only C; learn Q(C | A) = 0.5; learn Q(C) = 0.9", ("Q(C)", 0.2, 0.8), "the other statements"),
        ("keep tables A; learn Q(A) = 0.5", ("Q(A)", 0.4, 0.4), "No table that may change bears on Q(A)"),
        ("keep tables A, C; learn Q(C) >= 0.5", ("Q(C)", 0.36, 0.36), "stays 0.36"),
    ],
)
def test_a_conflict_says_what_the_free_tables_can_reach(lines, fit, words):
    with pytest.raises(ifthen.Conflict) as caught:
        ifthen.parse(T + lines).solve()
    assert caught.value.fit == pytest.approx(fit)
    assert words in str(caught.value)


def test_notes_on_optimality_name_their_stage():
    notes = ifthen.parse(CHAIN + "keep structure\nlearn Q(E) = 0.5\nthen learn Q(B | E) = 0.2").solve().notes
    assert [note[:8] for note in notes if "global" in note] == ["Stage 1:", "Stage 2:"]


@pytest.fixture(scope="module")
def hepar2():
    return ifthen.load(SHARED / "networks" / "hepar2.bif.gz")


@needs_shared
@pytest.mark.parametrize("divergence", ["kl", "hellinger", "neyman"])
def test_correcting_a_test_leaves_the_prevalence(hepar2, divergence):
    model = hepar2.learn(
        "Q(ama = present | PBC = present) = 0.9", "Q(jaundice = present | bilirubin = a88_20) >= 0.95"
    )
    result = model.solve(divergence=divergence, change_only=["ama", "jaundice"])
    assert changed(result) == {"ama", "jaundice"}
    assert result.posterior.tables["ama"][0, 0] == 0.9
    assert result.posterior.origin is result.prior.origin
    assert result.ask("Q(PBC = present)") == pytest.approx(result.ask("P(PBC = present)"), rel=1e-12)


@needs_shared
def test_a_table_with_many_ancestors_changes_under_any_divergence(hepar2):
    result = hepar2.learn("Q(jaundice = present) = 0.5").solve(
        divergence="hellinger", change_only="bilirubin"
    )
    assert result.ask("Q(jaundice = present)") == pytest.approx(0.5, abs=1e-9)
    assert changed(result) == {"bilirubin"}
    assert result.proved_global


@needs_shared
def test_a_kept_table_bounds_what_all_its_ancestors_can_do(hepar2):
    with pytest.raises(ifthen.Conflict) as caught:
        hepar2.learn("Q(jaundice = present) = 0.9").solve(keep_tables="jaundice")
    column = hepar2.solve().prior.tables["jaundice"][:, 0]
    assert caught.value.fit[1:] == pytest.approx((column.min(), column.max()), abs=1e-5)


@needs_shared
def test_all_margins_of_insurance_are_met_on_its_graph():
    result = ifthen.load(SHARED / "cases" / "insurance_margins.ifthen").solve()
    assert 0.120 <= result.divergence <= 0.130
    assert result.posterior.parents == result.prior.parents


@needs_shared
@pytest.mark.parametrize("name", ["alarm", "hepar2", "win95pts"])
def test_the_margins_of_other_tables_are_met_more_closely_than_by_those(name):
    model, rng = ifthen.load(SHARED / "networks" / f"{name}.bif.gz"), np.random.default_rng(0)
    prior = model.solve().prior
    shaken = {name: table * rng.lognormal(0, 0.5, table.shape) for name, table in prior.tables.items()}
    other = replace(
        prior, tables={name: table / table.sum(-1, keepdims=True) for name, table in shaken.items()}
    )
    margins = other.marginals()
    result = model.learn(
        *(f"Q({name}) = {tuple(shares.tolist())}" for name, shares in margins.items())
    ).solve(keep_structure=True)
    for variable, shares in result.posterior.marginals().items():
        assert shares == pytest.approx(margins[variable], rel=1e-8)
    assert result.divergence < other.divergence_from(prior)


@needs_shared
def test_a_later_stage_of_findings_is_set_beside_bayes_rule():
    asia = ifthen.load(SHARED / "networks" / "asia.bif.gz").extend(
        "keep structure; learn Q(smoke = yes) = 0.3"
    )
    (note,) = [
        n for n in asia.extend("then learn xray = yes; ask Q(tub = yes)").solve().notes if "observe" in n
    ]
    assert "Q(tub = yes) = 0.0614, where Bayes' rule gives 0.1087" in note
    assert any("Bayes' rule gives" in note for note in asia.extend("then learn xray = yes").solve().notes)
    assert not any("observe" in note for note in asia.extend("then learn Q(xray = yes) = 0.5").solve().notes)


def test_margins_that_the_graph_ties_together_are_met_within_their_rounding():
    model = ifthen.parse(
        "P(A) = 0.4; P(D) = 0.5; P(C | A, D) = 1; P(C | A, not D) = 0; P(C | not A, D) = 0\n"
        "P(C | not A, not D) = 0; keep structure; learn Q(A) = (true: 0.333, false: 0.667)\n"
        "learn Q(D) = (true: 0.333, false: 0.667)"
    )
    result = model.extend("learn Q(C) = (true: 0.111, false: 0.889)").solve()
    assert [result.ask(f"Q({name})") for name in "ADC"] == pytest.approx([0.333, 0.333, 0.111], abs=5.001e-4)
    assert any("range that its rounding leaves open" in note for note in result.notes)
    with pytest.raises((ifthen.Conflict, ifthen.LimitError)):
        model.extend("learn Q(C) = (true: 0.113, false: 0.887)").solve()
