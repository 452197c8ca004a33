"""The factored solver, judged by the cell solver on the same joint table and by known answers."""

import math
import subprocess
import sys

import numpy as np
import pytest
from networks_support import joint_of, model_of, network_of, random_network, real_network
from support import SHARED, needs_shared

import ifthen
from ifthen.engine.backends import tree
from ifthen.solvers import project
from ifthen.solvers.duals import quasi_newton


def random_statements(generator, network, count):
    """Round targets make forced zeros and conflicts common."""

    def event(depth=0):
        name = str(generator.choice(list(network.variables)))
        plain = f"{name} {generator.choice(['=', '!='])} {generator.choice(network.variables[name].states)}"
        return (
            plain
            if depth or generator.random() < 0.6
            else f"({plain} {generator.choice(['and', 'or'])} {event(1)})"
        )

    def statement():
        relation = generator.choice(["=", "=", "<=", ">="])
        target = generator.choice([0, 0.25, 0.5, 0.5, 0.5, 0.75, 1, round(generator.random(), 3), 1e-7])
        return generator.choice(
            [
                f"Q({event()}) {relation} {target}",
                f"Q({event()} | {event()}) {relation} {target}",
                f"Q({event()}) {relation} {generator.choice([1, 1, 2])} * Q({event()})",
                f"{event()} with likelihood ratio {generator.choice([0, 0.1, 3, 50])}",
                event(),
            ],
            p=[0.35, 0.35, 0.15, 0.1, 0.05],
        )

    return list(dict.fromkeys(str(statement()) for _ in range(count)))


def outcome(model, statements):
    try:
        return model.learn(*statements).solve()
    except ifthen.Conflict as conflict:
        return conflict


def check_against_cells(seed):
    generator = np.random.default_rng(seed)
    network = random_network(generator, 6, zeros=0.3 * (seed % 2), fewest=2)
    table = ifthen.from_table(joint_of(network), model_of(network).variables)
    statements = random_statements(generator, network, generator.integers(1, 10))
    expected, found = outcome(table, statements), outcome(model_of(network), statements)
    assert type(found) is type(expected), statements
    if isinstance(found, ifthen.Conflict):
        clashing = found.statements
        assert isinstance(outcome(table, clashing), ifthen.Conflict)
        for dropped in clashing:
            assert isinstance(outcome(table, [text for text in clashing if text != dropped]), ifthen.Result)
        assert found.fit == (expected.fit and pytest.approx(expected.fit, abs=1e-9))
        return "conflict"
    np.testing.assert_allclose(found.table(), expected.table(), atol=1e-9)
    assert (
        not found.table()[expected.table() == 0].any()
        or expected.table()[expected.table() > 0].min() < 1e-200
    )
    assert found.divergence == pytest.approx(expected.divergence, abs=1e-8)
    assert found.notes == expected.notes
    return "zeros" if (found.table() == 0).sum() > (joint_of(network) == 0).sum() else "interior"


@pytest.fixture
def alone(monkeypatch):
    """The factored solver gets no help from the cell solver."""
    monkeypatch.setattr(tree, "FEW_CELLS", 0)


@pytest.mark.parametrize("first_seed", [0, 100], ids=["newton", "quasi-newton"])
def test_random_statements_agree_with_the_cell_solver(alone, monkeypatch, first_seed):
    if first_seed:  # treat the tree as a large one
        monkeypatch.setattr(quasi_newton, "_OVERHEAD", 0)
        monkeypatch.setattr(quasi_newton, "_SAMPLE_ABOVE", 0)
        monkeypatch.setattr(quasi_newton, "_DRAWN_LINKS", 0)
        monkeypatch.setattr(quasi_newton, "_ESTIMATE_ABOVE", 1)
    kinds = [check_against_cells(first_seed + seed) for seed in range(70)]
    assert min(map(kinds.count, ["conflict", "zeros", "interior"])) >= 10


def chain_model(length, rows):
    """X0 -> X1 -> ..., each with the same table."""
    families = {f"X{i}": ((f"X{i - 1}",), rows) for i in range(1, length)}
    return model_of(network_of({"X0": ((), [0.5, 0.5]), **families}))


def rare_model(chance):
    lines = f"P(A) = {chance}; P(C | A) = 0.6; P(C | not A) = 0.2"
    return ifthen.parse(lines + "".join(f"; P(D{i} | C) = 0.7; P(D{i} | not C) = 0.1" for i in range(4)))


@pytest.mark.parametrize("chance", [1e-12, 1e-100])
def test_rare_antecedents_keep_their_digits(alone, chance):
    model = rare_model(chance)
    result = model.learn("Q(C | A) = 0.9", "Q(D0) = 0.5", "Q(D1 | A, not C) = 1e-9").solve()
    assert result.ask("Q(C | A)") == pytest.approx(0.9, rel=1e-9)
    assert result.ask("Q(D1 | A, not C)") == pytest.approx(1e-9, rel=1e-9, abs=0)
    assert model.learn("Q(A) = 0.5").solve().ask("Q(C)") == pytest.approx(0.4, rel=1e-9)


@pytest.mark.parametrize("gap", [1e-2, 1e-8])
def test_a_slight_contradiction_is_a_conflict(alone, gap):
    statements = ["Q(A) = 0.3", f"Q(A and C) >= {0.3 + gap}", "Q(D0) = 0.5"]
    conflict = outcome(rare_model(0.4), statements)
    assert conflict.statements == statements[:2]
    assert conflict.fit == ("Q(A and C)", 0, pytest.approx(0.3))


def test_a_zero_is_forced_however_improbable_it_already_was(alone):
    model = chain_model(6, [[1 - 1e-15, 1e-15], [0, 1]])
    result = model.learn("Q(X0 = s1) = 0.3", "Q(X5 = s1) = 0.3").solve()
    assert result.ask("Q(X2 = s0, X3 = s1)") == 0
    assert set(result.pulls.values()) == {math.inf}


def test_a_target_near_one_may_be_off_in_its_last_digits():
    model, tiny = chain_model(6, [[1, 0], [0, 1]]), "Q(X0 = s0) = 1.2345678901234e-9"
    result = model.learn(tiny, "Q(X5 = s1) = 0.999999998765432").solve()
    assert result.ask("Q(X5 = s0)") == pytest.approx(1.2345678901234e-9, rel=1e-9, abs=0)
    assert len(outcome(model, [tiny, "Q(X5 = s1) = 0.999999998765"]).statements) == 2


def test_a_long_conflict_is_named_in_full():
    model = chain_model(31, [[0.6, 0.4], [0.3, 0.7]])
    steps = [f"Q(X{i + 1} = s1) >= Q(X{i} = s1) + 0.01" for i in range(30)]
    needed = ["Q(X0 = s1) = 0.5", *steps, "Q(X30 = s1) = 0.7"]
    conflict = outcome(model, ["Q(X3 = s1 | X9 = s0) = 0.5", *needed])
    assert conflict.statements == needed
    assert conflict.fit == ("Q(X30 = s1)", pytest.approx(0.8), 1)


def test_an_event_too_improbable_for_a_float_is_not_called_impossible():
    with pytest.raises(ifthen.LimitError, match="less probable than 1e-300"):
        chain_model(6, [[1, 0], [1 - 1e-90, 1e-90]]).learn("Q(X5 = s1) = 0.5").solve()


def test_an_unconverged_answer_is_an_error(alone, monkeypatch):
    monkeypatch.setattr(project, "ITERATIONS", 1)
    with pytest.raises(ifthen.LimitError, match="passes the check"):
        rare_model(0.4).learn("Q(C | A) = 0.9", "Q(D0) = 0.5").solve()


def test_means_agree_with_the_cell_solver():
    model = ifthen.parse(
        """var Die: 1, 2, 3, 4, 5, 6
        P(A) = 0.4; P(B) = 0.3; P(C | A) = 0.6; P(C | not A) = 0.2; P(D | C) = 0.7; P(D | not C) = 0.1
        P(Die | C) = (.1, .1, .1, .2, .2, .3); P(Die | not C) = (.5, .1, .1, .1, .1, .1)"""
    )
    table = ifthen.from_table(model.solve().table(), model.variables)
    statements = ["mean(Die) = 4", "mean(Die | A) >= 5", "mean(Die | not D) <= 3.5", "mean(Die | B, A) = 6"]
    found, expected = (each.learn(*statements).solve().table() for each in (model, table))
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_stages_and_pulls_agree_with_the_cell_solver():
    model = rare_model(0.4)
    table = ifthen.from_table(model.solve().table(), model.variables)
    stages = [["Q(C | A) = 0.9", "Q(D0) >= 0.1", "D1 with likelihood ratio 3"], ["D2", "Q(D3) = P(A)"]]
    found, expected = (each.learn(*stages[0]).learn(*stages[1]).solve() for each in (model, table))
    np.testing.assert_allclose(found.table(), expected.table(), atol=1e-12)
    assert found.divergence == pytest.approx(expected.divergence)
    assert found.pulls == pytest.approx(expected.pulls)


@needs_shared
@pytest.mark.parametrize(
    ("name", "count"), [("insurance", 27), ("water", 20), ("pathfinder", 100), ("pigs", 200), ("munin2", 100)]
)
def test_targets_read_off_a_tilted_network_lead_back_to_it(name, count):
    model, generator = model_of(real_network(name)), np.random.default_rng(0)
    events = {
        variable: str(generator.choice(model.variables[variable]))
        for variable in generator.choice(list(model.variables), count, replace=False).tolist()
    }
    texts = {variable: f'{variable} = "{state}"' for variable, state in events.items()}
    truth = model.learn(
        *(f"{text} with likelihood ratio {generator.lognormal()}" for text in texts.values())
    ).solve()
    exact = truth.marginals()
    targets = {variable: exact[variable][state] for variable, state in events.items()}
    result = model.learn(*(f"Q({texts[v]}) = {p!r}" for v, p in targets.items() if p < 1 - 1e-12)).solve()
    assert result.divergence == pytest.approx(truth.divergence, abs=1e-9)
    for variable, marginal in result.marginals().items():
        assert marginal == pytest.approx(exact[variable], abs=1e-9)


@needs_shared
@pytest.mark.parametrize("name", ["win95pts", "andes", "pathfinder"])
def test_random_targets_clash_irreducibly(name):
    model, generator = model_of(real_network(name)), np.random.default_rng(0)
    statements = [
        f'Q({variable} = "{generator.choice(states)}") = {generator.uniform(0.05, 0.95):.2f}'
        for variable, states in list(model.variables.items())[:150]
    ]
    clashing = outcome(model, statements).statements
    # Any divergence but KL goes by way of cells, and so judges independently.
    with pytest.raises(ifthen.Conflict):
        model.learn(*clashing).solve(divergence="hellinger")
    for dropped in clashing:
        assert (
            model.learn(*(text for text in clashing if text != dropped))
            .solve(divergence="hellinger")
            .residual
            < 1e-9
        )


@needs_shared
def test_stated_probabilities_and_likelihoods_on_alarm_and_asia():
    alarm, asia = model_of(real_network("alarm")), model_of(real_network("asia"))
    for text, expected in ("Q(CVP)", [0.2, 0.3, 0.5]), ("likelihood CVP", [0.0716, 0.6865, 0.2419]):
        found = alarm.learn(f"{text} = (.2, .3, .5)").solve().marginals()["CVP"]
        assert list(found.values()) == pytest.approx(expected, abs=5e-5)
    assert alarm.learn("HISTORY").solve().marginals()["HISTORY"] == {"TRUE": 1, "FALSE": 0}
    statements = ["Q(xray = yes) = 0.3", "Q(dysp = yes) = 0.8"]
    for order in statements, statements[::-1]:
        result = asia.learn(*order).solve()
        assert [result.ask("Q(xray = yes)"), result.ask("Q(dysp = yes)")] == pytest.approx(
            [0.3, 0.8], rel=1e-10
        )
    assert outcome(asia, ["lung = yes", "smoke = no", "either = no"]).statements == [
        "lung = yes",
        "either = no",
    ]
    assert asia.solve().ask("Q(smoke = yes)") == 0.5


@needs_shared
def test_a_small_job_loads_neither_numba_nor_scipy():
    script = f"""
import sys, ifthen
alarm = ifthen.load({str(SHARED / "networks/alarm.bif.gz")!r})
result = alarm.learn("Q(CVP) = (.2, .3, .5)", "Q(BP = LOW | HISTORY) = 0.8", "HR = HIGH").solve()
result.moved(), result.pulls, ifthen.load("heat-pumps").solve().answers()
assert not {{"numba", "scipy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("divergence", ["hellinger", "chi2"])
@pytest.mark.parametrize("lines", ["learn X4 with confidence 0.5", "learn X4; learn not X4; compromise"])
def test_a_certainty_that_gives_way_keeps_its_divergence(lines, divergence):
    """On five variables, where certainties take the tree, as on the same joint table."""
    prior = "P(X0) = 0.4\n" + "".join(
        f"P(X{i + 1} | X{i}) = 0.2; P(X{i + 1} | not X{i}) = 0.1\n" for i in range(4)
    )
    network = ifthen.parse(prior)
    table = ifthen.from_table(network.solve().table(), list(network.variables))
    found, wanted = (
        model.extend(f"{lines}; learn X1 with likelihood ratio 3").solve(divergence=divergence).table()
        for model in (network, table)
    )
    assert found == pytest.approx(wanted, abs=1e-9)
