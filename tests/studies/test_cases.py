"""Tables of cases, judged by enumeration, closed forms and one solve for each row."""

import math

import numpy as np
import pandas as pd
import pytest
from networks_support import network_of, revised_networks, states_of

import ifthen
from ifthen import compiled
from ifthen.formats.tables import as_table
from ifthen.priors import findings
from ifthen.priors.table import Table
from ifthen.studies.cases import score
from ifthen.worlds.features import ALWAYS, Is, Value

TEST = """
let a = 0.4; let s = 0.9
var Result: None, weak, strong
P(A) = a; P(C | A) = 0.6; P(C | not A) = 0.2
P(Result | C) = (0, 0.3, 0.7); P(Result | not C) = (0.8, 0.2, 0)
learn Q(C | A) = s
"""


def scored(model, data, ask="Q(A)", **options):
    return pd.DataFrame(score(model.problem, as_table(data), ask, **options).columns)


@pytest.mark.parametrize("way", ["chain", "one by one", "listing"])
def test_every_way_matches_enumeration(monkeypatch, way):
    monkeypatch.setattr(findings, "_chain_pays", lambda *_: way == "chain")
    monkeypatch.setattr(findings, "LANES", 2)
    monkeypatch.setattr(findings, "BATCH_WORK", 1)
    monkeypatch.setattr(findings, "FEWEST_BLOCKS", 2)
    monkeypatch.setattr(findings, "SORTED_LINKS", 0)
    monkeypatch.setattr(compiled, "THREAD_WORK", 0)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for generator, network, joint in revised_networks(30):
        sizes, states = {name: len(v.states) for name, v in network.variables.items()}, states_of(network)
        names = generator.permutation(list(sizes))[: generator.integers(1, 6)].tolist()
        cases = np.array([generator.integers(-1, sizes[name], 19) for name in names], np.int32)
        a, b, c = generator.choice(list(sizes), 3).tolist()
        first, second = (Is(name, tuple(generator.random(sizes[name]) < 0.6)) for name in (a, b))
        questions = [
            (first, ALWAYS),
            (Value(c, tuple(generator.normal(size=sizes[c]))), second),
            (second, first),
        ]
        beliefs = Table(network.variables, joint) if way == "listing" else network
        found = findings.answers(beliefs, names, cases, questions)
        for case, values, possible in zip(cases.T, found.values.T, found.possible, strict=True):
            masses = joint * np.all(
                [(states[n] == s) | (s < 0) for n, s in zip(names, case, strict=True)], axis=0
            )
            assert possible == masses.any()
            for (feature, given), value in zip(questions, values, strict=True):
                inside = masses * given.on(states)
                expected = (inside * feature.on(states)).sum() / inside.sum() if inside.any() else math.nan
                assert value == pytest.approx(expected, abs=1e-12, nan_ok=True)


def test_an_improbable_case_is_not_impossible():
    children = {f"F{i}": (("Class",), [[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]]) for i in range(101)}
    network = network_of({"Class": ((), [0.5, 0.5]), **children})
    cases = np.array([np.arange(101) % 2, np.zeros(101)] * 50, np.int32).T
    found = findings.answers(network, list(children), cases, [(Is("Class", (False, True)), ALWAYS)])
    assert found.possible.all()
    assert found.values[0, :2] == pytest.approx([1e-9, 0], rel=1e-6, abs=1e-300)


@pytest.mark.parametrize("divergence", ["kl", "hellinger"])
@pytest.mark.parametrize("strengths", [None, [0.7, 0.7, 0.8, 0.8, 0.7, 0.8], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]])
def test_each_row_is_the_model_with_its_findings_and_parameters(divergence, strengths):
    model = ifthen.parse(f"{TEST}\ndivergence {divergence}")
    data = {
        "Result": ["weak", "strong", None, "None", "weak", "strong"],
        "C": [None, True, False, None, None, False],
    }
    frame = scored(model, data | ({"s": strengths} if strengths else {}), ["Q(A)", "Q(A) / P(A) - s as gain"])
    assert frame.status.tolist() == ["solved"] * 5 + ["conflict"]
    assert frame.iloc[5, :2].isna().all()
    for row, given in enumerate(
        ["Result = weak", "Result = strong", "not C", "Result = None", "Result = weak"]
    ):
        s = strengths[row] if strengths else 0.9
        expected = model.solve({"s": s}).ask(f"Q(A | {given})")
        assert frame.iloc[row, :2].tolist() == pytest.approx([expected, expected / 0.4 - s], abs=1e-10)


def test_a_row_of_parameters_has_its_own_status():
    model = ifthen.parse(
        "let x = 0.5; let y = 0.5; P(A) = 0.4; P(C) = 0.3; learn Q(C | A) = x; learn Q(A) = y"
    )
    frame = scored(
        model, {"x": [0.9, None, 1.5, 0.2], "y": [0.5, 0.5, 0.5, 0], "who": list("abcd")}, "Q(A and C)"
    )
    assert frame.status.tolist() == ["solved", "invalid", "invalid", "conflict"]
    assert frame.iloc[:, 0].tolist() == pytest.approx([0.45, math.nan, math.nan, math.nan], nan_ok=True)


def test_cases_on_rows_with_a_measurement():
    model = ifthen.from_rows(pd.DataFrame({"x": np.arange(100) // 2 / 2, "odd": np.arange(100) % 2 == 1}))
    frame = scored(model, {"odd": ["yes", "FALSE", None]}, ["Q(x < 5)", "Q(odd)"])
    np.testing.assert_allclose(frame.iloc[:, :2], [[0.2, 1], [0.2, 0], [0.2, 0.5]])
    frame = scored(model, {"x": [2.5, None, 2.6]}, "mean(x)")
    np.testing.assert_allclose(frame.iloc[:, 0], [2.5, 12.25, math.nan])


def test_a_file_as_people_save_it(tmp_path):
    file = tmp_path / "cases.csv"
    file.write_text(
        "status; result ;C;s\nnew;Weak ;NA;0,7\nold;None;0;0,7\nold;;1;0,7\n", encoding="utf-8-sig"
    )
    found = score(ifthen.parse(TEST).problem, as_table(file), "Q(A)")
    clean = scored(
        ifthen.parse(TEST), {"Result": ["weak", "None", ""], "C": ["", "no", "yes"]}, parameters={"s": 0.7}
    )
    assert list(found.columns) == ["Q(A)", "status"]
    assert found.columns["Q(A)"] == pytest.approx(clean["Q(A)"])
    assert found.notes == ["Observed: Result, C.", "Parameters: s.", "Not used, and copied: status."]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            {"Result": ["weak", "waek"]},
            "column Result holds 'waek' in row 1 of the frame.*\nDid you mean weak",
        ),
        ({"s": [0.5, "high"]}, "s should be a number, but is 'high' in row 1"),
        ({"Reslut": ["weak"]}, "No column .*\nDid you mean Result"),
        ({"result": ["weak"], "RESULT": ["weak"]}, "both mean Result"),
        ({"C": [True], "Q(A)": [0.5]}, "Two columns of the result"),
    ],
)
def test_mistakes_name_their_place(data, message):
    with pytest.raises(ifthen.InputError, match=message):
        scored(ifthen.parse(TEST), data)


def test_a_conflict_in_the_model_itself_is_an_error():
    with pytest.raises(ifthen.Conflict):
        scored(ifthen.parse(f"{TEST}\nlearn Q(C | A) = 0.1"), {"C": [True]})


def test_numbers_as_states():
    model = ifthen.parse("var X: 0, 1, 2.5\nvar Y: yes, no\nP(X) = (0.2, 0.4, 0.4)\nP(Y) = (0.5, 0.5)")
    frame = model.cases({"X": ["2,5", "1.0", None]}, "mean(log(X) | X > 0) as logs")
    assert frame.logs.tolist() == pytest.approx([math.log(2.5), 0, math.log(2.5) / 2])
    (term,) = model.problem.asking("mean(log(X) | X > 0)")
    found = model.solve().posterior.conditional(term.expression.feature, term.expression.given)
    assert found == pytest.approx(math.log(2.5) / 2)
    with pytest.raises(ifthen.InputError, match="column Y holds '1'"):
        model.cases({"Y": [1, 0]}, "mean(X)")


def test_cases_add_to_what_the_model_observes_and_keep_its_notes():
    model = ifthen.parse(f"{TEST}\nlearn Q(Result) = (0.333, 0.333, 0.333)")
    frame = model.observe("Result = weak").cases({"C": [None, True]}, "Q(A)")
    result = model.solve()
    assert frame["Q(A)"].tolist() == pytest.approx(
        [result.ask("Q(A | Result = weak)"), result.ask("Q(A | C)")]
    )
    assert result.notes and set(result.notes) <= set(frame.attrs["notes"])


def test_each_participant_has_a_coherent_interval():
    model = ifthen.parse(
        "let x = 0.5; let y = 0.5; var A; var C; prior any; learn Q(C | A) = x; learn Q(A) = y"
    )
    x, y = np.random.default_rng(0).uniform(0.1, 0.9, (2, 20))
    frame = model.cases({"x": x, "y": y}, "range Q(C)")
    np.testing.assert_allclose(frame.iloc[:, 2:4].T, [x * y, x * y + 1 - y])
    with pytest.raises(ifthen.InputError, match="the prior may be any"):
        model.cases({"A": [True, False]}, "Q(C)")
