"""Slopes, judged by closed forms and by central differences of real solves, of the sixth order.

Set IFTHEN_STRESS to judge more random models.
"""

import itertools
import math
import os
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import DIVERGENCES, SHARED, T, needs_shared

import ifthen
from ifthen.engine.slopes import endings, slopes
from ifthen.engine.update import Update

ROUNDS = 1 + int(os.environ.get("IFTHEN_STRESS", 0)) // 1000
STENCIL = {-3: -1 / 60, -2: 3 / 20, -1: -3 / 4, 1: 3 / 4, 2: -3 / 20, 3: 1 / 60}
PRIOR = """
var X: 1, 2, 5
P(A) = {.2 .8}
P(B | A) = {.5 .8}; P(B | not A) = {.2 .5}
P(X = 1 | B) = {.2 .4}; P(X = 2 | B) = {.2 .4}; P(X | not B) = (0.2, 0.3, 0.5)
P(C | A and B) = {.2 .8}; P(C | A and not B) = 0.3; P(C | not A) = {.2 .8}
P(D | C) = {.6 .9}; P(D | not C) = 0.2
"""
QUESTIONS = ["Q(A)", "Q(B | D)", "mean(X | C) / Q(D)", "log(Q(D and B) / P(D)) + sd(X)"]
EXACT = [
    "learn Q(C | A) = {.1 .9}",
    "learn if A then C with strength {.1 .9}\nlearn D",
    "learn Q(C | A) = {.1 .9}\nthen learn D with strength {.1 .5}\nlearn Q(B) = P(A) * {.6 1}",
    "learn Q(B | D) >= {.1 .9}\nlearn Q(A) <= {.1 .9}\nobserve C with likelihood ratio {2 5}",
    "learn mean(X | A) = {2 4}\nlearn D with likelihood ratio {2 5}\nobserve B",
    "let u = {.1 .4}\nlet rest = 0.7 - u\nlearn Q(X | C) = (u, 0.3, rest)\nlearn Q(A) = {.3 .7}",
    "learn Q(X) = P(X)\nlearn Q(B) = {.3 .7}\nthen learn Q(C) = {.3 .7} by A",
    "learn Q(C and A) = {.5 2} * Q(B) - Q(D)\nthen learn likelihood X = (1, {.5 2}, 0.5)",
    "let k = P(C | B) ^ {.5 2}\nlearn Q(A) = {.3 .7}\nthen learn Q(D) = k\nlearn Q(X) = (0, 0.4, 0.6)",
]
TRUSTED = [
    "learn Q(C | A) = {.1 .9} with confidence {.1 .9}\nlearn Q(C | A) = {.1 .9} with confidence {.1 .9}\n"
    "learn Q(D) = {.3 .7}",
    "prior worth {20 90} cases\nlearn Q(B) = {.2 .8}\nthen learn Q(C | A) = {.1 .9} from {10 50} cases\n"
    "learn D with confidence {.1 .6}",
    "learn mean(X | A) = {2 4} with confidence {.1 .9}\nlearn Q(B) >= {.1 .9} with confidence {.1 .9}\n"
    "learn D with likelihood ratio {2 3}",
    "let u = {.1 .4}\nlearn Q(X) = (u, 0.3, 0.7 - u) with confidence {.1 .9}\nlearn Q(B) = {.3 .7}",
    "prior worth 50 cases\nlet u = {.1 .4}\nlearn Q(X | C) = (u, 0.3, 0.7 - u) from {10 50} cases\n"
    "learn Q(B) = {.3 .7}",
    "learn Q(A) - {.5 1} * Q(D) = {0 .2} with confidence {.1 .9}\nlearn Q(C) = {.3 .7}",
    "learn Q(X) = P(X) with confidence {.1 .9}\nlearn Q(B) = {.2 .8}",
]
CURVED = [
    "learn Q(A and D) = {.9 1.1} * Q(A) * Q(D)\nthen learn Q(B) = {.3 .7}",
    "learn Q(C | A) - Q(C | not A) >= {-.1 .3}\nlearn Q(B) = {.3 .7} with confidence {.3 .7}",
    "learn sd(X) = {1.3 1.7}\nlearn Q(A) >= {.3 .7}",
]
STRUCTURED = [
    "keep structure\nlearn Q(C) = {.3 .7}\nthen learn Q(A | D) = {.4 .6}\nobserve B",
    "change only C, A\nlearn Q(D | B) = {.45 .55}\nlearn B with likelihood ratio {1 2}",
    "keep structure\nlearn Q(A | C) = {.3 .7} with confidence {.3 .7}\nlearn Q(B) >= {.3 .7}",
    "keep structure\nlearn Q(A | C) * Q(B) = {.2 .3}",
]


def found(model, question, parameters=None, **choices):
    """Each input's slope by its name, and the notes as one text."""
    problem = model.problem
    asked = problem.question(question)
    update = Update(problem, problem.configured(**choices), problem.values(parameters))
    result = slopes(update, asked.expression, asked.span)
    assert len(set(result.inputs)) == len(result.inputs)
    return dict(zip(result.inputs, result.slopes.tolist(), strict=True)), " ".join(result.notes)


def difference(function, step=2e-4):
    return sum(weight * function(place * step) for place, weight in STENCIL.items()) / step


def drawn(template, generator):
    """The text with a parameter for each {low high}."""
    first, *parts = template.split("{")
    lets = []
    for index, part in enumerate(parts):
        ends, rest = part.split("}")
        lets.append(f"let v{index} = {generator.uniform(*map(float, ends.split())):.5f}\n")
        first += f"v{index}{rest}"
    return "".join(lets) + first


def judge_parameters(model, question, generator, step=2e-4, **choices):
    """Along one random direction, which a wrong slope in any parameter would spoil."""
    own, notes = found(model, question, **choices)
    values = {name: float(each.value) for name, each in model.parameters.items()}
    direction = {name: generator.choice([-1, 1]) * generator.uniform(0.3, 1) for name in values}

    def answer(step):
        return model.solve({n: v + step * direction[n] for n, v in values.items()}, **choices).ask(question)

    expected = difference(answer, step)
    assert sum(own[name] * direction[name] for name in values) == pytest.approx(
        expected, abs=2e-7, rel=1e-6
    ), notes


@pytest.mark.parametrize("divergence", [*DIVERGENCES, "varying"])
@pytest.mark.parametrize("statements", EXACT + TRUSTED, ids=itertools.count())
def test_slopes_in_parameters_match_differences(statements, divergence):
    for seed in range(ROUNDS):
        generator = random.Random(f"{seed} {statements} {divergence}")
        line = "divergence alpha({-1 1.5})" if divergence == "varying" else f"divergence {divergence}"
        model = ifthen.parse(drawn(f"{PRIOR}{line}\n{statements}", generator))
        judge_parameters(model, generator.choice(QUESTIONS), generator)


@pytest.mark.parametrize("statements", CURVED + STRUCTURED, ids=itertools.count())
def test_slopes_through_a_search_match_differences(statements):
    for seed in range(2 * ROUNDS - 1):
        generator = random.Random(f"{seed} {statements}")
        divergence = generator.choice([*DIVERGENCES, "alpha({.3 1.2})"])
        model = ifthen.parse(drawn(f"{PRIOR}divergence {divergence}\n{statements}", generator))
        judge_parameters(model, generator.choice(QUESTIONS), generator)


@pytest.mark.parametrize(
    "statements",
    [*STRUCTURED[:3], "keep structure\nlearn if C then A\nlearn Q(B) = {.4 .6}"],
    ids=itertools.count(),
)
def test_a_tree_gives_the_same_slopes_under_keep_structure_as_a_list_of_worlds(statements, monkeypatch):
    model = ifthen.parse(drawn(PRIOR + statements, random.Random(0)))
    listed, _ = found(model, "mean(X | D) * Q(A)")
    monkeypatch.setattr(endings, "_FEW_WORLDS", 0)
    assert found(model, "mean(X | D) * Q(A)")[0] == pytest.approx(listed, abs=1e-9, nan_ok=True)
    assert abs(listed["P(A)"]) > 1e-3


@pytest.mark.parametrize(
    "question",
    ["MP", "DA - AC", "MT", "Q[1](B) * Q[hellinger](B) - Q[conjunction](D)", "ratio", "max(Q(A), Q(B)) ^ v0"],
)
def test_slopes_pass_through_inferences_variants_and_derived_values(question):
    generator = random.Random(question)
    lines = """learn Q(D) = {.3 .7}\nthen learn if A then C with strength {.2 .8}
        minor premise with strength {.2 .8}\nlet gain = Q(B) / P(B)\nlet ratio = gain * exp(gain)"""
    judge_parameters(ifthen.parse(drawn(PRIOR + lines, generator)), question, generator)


def test_closed_forms():
    own, _ = found(ifthen.parse(T + "learn Q(C) = 0.7"), "Q(A)")  # Jeffrey's rule
    assert own["Q(C)"] == pytest.approx(0.24 / 0.36 - 0.16 / 0.64, abs=1e-14)
    assert own["P(C | not A)"] == pytest.approx(
        0.6 * (0.3 * 0.16 / 0.64**2 - 0.7 * 0.24 / 0.36**2), abs=1e-14
    )
    assert own["P(not C | not A)"] == pytest.approx(-own["P(C | not A)"], abs=1e-14)
    for divergence in DIVERGENCES:  # the Dirichlet mean (N P(A and C) + n x) / (N P(A) + n)
        model = ifthen.parse(T + "prior worth 100 cases\nlearn Q(C | A) = 0.3 from 40 cases")
        own, _ = found(model, "Q(C | A)", divergence=divergence)
        expected = {
            "Q(C | A)": 0.5,
            "P(C | A)": 0.5,
            "P(A)": 0.1875,
            "prior worth": 0.00075,
            "P(C | not A)": 0,
        }
        expected["cases in Q(C | A) = 0.3 from 40 cases"] = -0.15 / 80
        assert {name: own[name] for name in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("learn Q(C | A) = {}", "Q(C | A)", 0.8),
        ("learn Q(C) >= {}", "lower bound of Q(C)", 0.8),
        ("learn Q(C) <= {} with confidence 0.5", "upper bound of Q(C)", 0.2),
        ("learn mean(X) = {}", "mean(X)", 2.2),
        ("learn Q(X) = ({0}, (1 - {0}) / 4, (1 - {0}) * 3 / 4)", "Q(X = 1)", 0.6),
        ("learn Q(X) = ((1 - {0}) / 4, {0}, (1 - {0}) * 3 / 4) with confidence 0.5", "Q(X = 2)", 0.2),
        (
            "learn Q(C) = 0.9 with confidence ({} + 0)",
            "confidence in Q(C) = 0.9 with confidence (w + 0)",
            0.3,
        ),
        ("observe C with likelihood ratio {}", "likelihood ratio in C with likelihood ratio w", 3),
        ("learn Q(C) * Q(D) = {}", "target of Q(C) * Q(D) = w", 0.2),
        ("learn Q(C) * Q(D) <= {}", "target of Q(C) * Q(D) <= w", 0.05),
    ],
)
def test_a_stated_number_has_the_slope_of_a_parameter_in_its_place(line, name, value):
    model = ifthen.parse(drawn(PRIOR, random.Random(0)) + f"let w = {value}\n" + line.format("w"))
    own, _ = found(model, "Q(A | B)")
    assert own[name] == pytest.approx(own["w"], rel=1e-10)
    assert own["w"] == pytest.approx(
        difference(lambda h: model.solve({"w": value + h}).ask("Q(A | B)")), rel=1e-6
    )


def moved(row, index, step):
    """The row with one entry moved, and the rest in proportion."""
    rest = np.where(np.arange(len(row)) == index, 0, row if row[index] < 1 else 1)
    return row + step * ((np.arange(len(row)) == index) - rest / rest.sum())


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_entries_of_arrays_and_of_written_joint_tables(divergence):
    joint = np.random.default_rng(1).dirichlet(np.full(8, 4))
    cells = [" and ".join(cell) for cell in itertools.product(*([f"not {v}", v] for v in "ABC"))]

    def learned(prior):
        return prior.learn("Q(C | A) = 0.8").learn("B with strength 0.3").configured(divergence=divergence)

    def answer(masses):
        return learned(ifthen.from_table(masses.reshape(2, 2, 2), list("ABC"))).solve().ask("Q(A | C)")

    written = ifthen.parse("\n".join(f"P({cell}) = {mass}" for cell, mass in zip(cells, joint, strict=True)))
    for prior in (written, ifthen.from_table(joint.reshape(2, 2, 2), list("ABC"))):
        own, _ = found(learned(prior), "Q(A | C)")
        for index in (0, 5):
            expected = difference(lambda h, index=index: answer(moved(joint, index, h)))
            assert own[f"P({cells[index]})"] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("divergence", ["kl", "chi2", "hellinger"])
@pytest.mark.parametrize(
    "lines",
    [
        "",
        "keep weights within [0.7, 1.35]",
        "keep final weights within [0.55, 1.6]",
        "keep weights within [0.7, 1.4]\nkeep final weights within [0.5, 1.7]\nthen learn Q(g = a) = {.39 .41}",
        "keep weights within [0.7, 1.4]\nlearn Q(g = a | x > 0) = {.36 .4} from {10 30} cases",
    ],
    ids=itertools.count(),
)
def test_rows_with_bounded_weights(lines, divergence):
    generator, size = np.random.default_rng(2), 60
    frame = pd.DataFrame({"g": list("abc") * 20, "h": generator.choice(list("uv"), size)})
    frame["x"], frame["y"] = generator.normal(size=(2, size))
    weights = generator.uniform(0.6, 1.4, size)
    weights /= weights.sum()
    text = drawn(
        f"learn mean(x) = P(h = u) * {{.3 .4}}\nlearn Q(h) = (u: 0.5, v: 0.5)\n{lines}", random.Random(0)
    )

    def model(weights):
        return ifthen.from_rows(frame.assign(w=weights), "w").extend(text).configured(divergence=divergence)

    for question in ("mean(y | g = a)", "mean(y | y <= quantile(y, 0.33))"):
        judge_parameters(model(weights), question, random.Random(1), 2e-6)  # as kinks lie close together
    own = list(found(model(weights), "mean(y)")[0].values())[-size:]
    direction = generator.normal(size=size) * weights
    direction -= weights * direction.sum()
    expected = difference(lambda h: model(weights + h * direction).solve().ask("mean(y)"))
    assert np.dot(own, direction * (1 - weights)) == pytest.approx(expected, abs=1e-8)


def test_many_margins_kept_sparse():
    generator, size = np.random.default_rng(3), 20_000
    frame = pd.DataFrame({name: generator.choice([f"s{i}" for i in range(20)], size) for name in "abc"})
    frame["y"] = generator.normal(size=size)
    shares = ", ".join(["s0: u", "s1: 0.1 - u", *(f"s{i}: 0.05" for i in range(2, 20))])
    text = f"let u = 0.03\nlearn Q(a) = ({shares})\nlearn Q(b) = ({shares}) with confidence 0.6\nlearn Q(c) = P(c)"
    judge_parameters(ifthen.from_rows(frame).extend(text), "mean(y)", random.Random(0))


@needs_shared
@pytest.mark.parametrize("divergence", ["kl", "hellinger"])
def test_entries_of_a_network_file(divergence):
    base = ifthen.load(next(SHARED.rglob("alarm.bif*")))
    network = base.problem.prior
    findings = "HR = HIGH and CVP = LOW and PCWP = LOW and HISTORY = FALSE and SAO2 = LOW and PAP = NORMAL"
    question = f"Q(HYPOVOLEMIA = TRUE | {findings}) + 100 * Q({findings})"

    def learned(tables):
        model = replace(base, problem=replace(base.problem, prior=replace(network, tables=tables)))
        model = model.learn(
            "Q(BP = LOW | LVFAILURE = FALSE) = 0.6", "Q(CO) = (0.3, 0.3, 0.4) with confidence 0.7"
        )
        return (
            model.learn("HRBP = HIGH with strength 0.2")
            .observe("PRESS = HIGH")
            .configured(divergence=divergence)
        )

    own = np.array(list(found(learned(network.tables), question)[0].values()))[-network.factors.offsets[-1] :]
    values = network.factors.values
    for index in np.argsort(-np.abs(np.where((values > 0.005) & (values < 0.995), own, 0)))[:60:12]:
        place = network.factors.offsets.searchsorted(index, "right") - 1
        name = list(network.variables)[place]
        *row, state = np.unravel_index(index - network.factors.offsets[place], network.tables[name].shape)

        def answer(step, name=name, row=tuple(row), state=state):
            table = network.tables[name].copy()
            table[row] = moved(table[row], state, step)
            return learned({**network.tables, name: table}).solve().ask(question)

        assert own[index] == pytest.approx(difference(answer), rel=1e-6)


@pytest.mark.parametrize("divergence", ["kl", "neyman"])
def test_an_entry_of_zero_has_the_slope_of_its_one_direction(divergence):
    text = "let z = 0 in [0, 1]\nP(A) = 0.4; P(C | A) = z; P(C | not A) = 0.3; P(D | C) = 0.8; P(D | not C) = 0.1"
    model = ifthen.parse(text).learn("Q(D) = 0.6").configured(divergence=divergence)
    own, notes = found(model, "Q(A)")
    at = [model.solve({"z": step * 1e-5}).ask("Q(A)") for step in range(3)]
    assert own["z"] == pytest.approx((4 * at[1] - 3 * at[0] - at[2]) / 2e-5, rel=1e-7)
    assert own["P(C | A)"] == pytest.approx(own["z"]) == -own["P(not C | A)"]
    assert "one way" in notes
    # Here any mass for C and A would be blown up to 0.2 of A.
    own, notes = found(ifthen.parse(text).learn("Q(C and A) = 0.2 * Q(C and A and D)", "Q(D) = 0.5"), "Q(A)")
    assert math.isnan(own["z"]) and math.isnan(own["P(C | A)"]) and "0 or 1" in notes


@pytest.mark.parametrize(
    ("lines", "question", "missing", "kept", "said"),
    [
        ("let x = 0.4\nlearn Q(A) >= x", "Q(C)", ["x", "P(A)"], {"P(C | A)": 0.4}, "only just binds"),
        (
            "let x = 0.4\nlearn Q(A) >= x with confidence 0.5",
            "Q(C)",
            ["x"],
            {"P(C | A)": 0.4},
            "only just binds",
        ),
        ("let x = 0.4\nlearn Q(A) >= x\nkeep structure", "Q(C)", ["x"], {"P(C | A)": 0.4}, "only just binds"),
        ("let x = 0.3\nlearn Q(A) >= x", "Q(C)", [], {"x": 0, "P(A)": 0.4}, ""),
        ("let x = 0.5\nlearn Q(A) = min(x, 0.5)", "Q(C)", ["x"], {"Q(A)": 0.4}, "`min`"),
        ("learn Q(C) = 0.36", "abs(Q(A) - P(A))", ["Q(C)"], {}, "`abs`"),
        ("let x = 0.5\nlearn Q(A) = x\nlearn Q(not A) = 1 - x", "Q(C)", ["Q(A)"], {"x": 0.4}, "follow"),
        (
            "let x = 0.3\nlearn Q(A) = x\nlearn Q(A and C) = 0.3",
            "Q(C)",
            ["x"],
            {"P(C | not A)": 0.7},
            "follow",
        ),
        ("let s = 1 in [0, 1]\nlearn A with strength s", "Q(C)", ["s", "Q(A)"], {"P(C | A)": 1}, "0 or 1"),
        ("let c = 0 in [0, 1]\nlearn A with confidence c", "Q(C)", ["c"], {"P(A)": 0.4}, "confidence of 0"),
        ("let x = 0.3\nlearn Q(A) = 0.7", "sqrt(x - 0.3) + Q(C)", ["x"], {"Q(A)": 0.4}, "root"),
        ("let x = 0.3\nlearn Q(A) = x", "highest Q(C)", ["x", "P(A)"], {}, "not computed"),
    ],
    ids=itertools.count(),
)
def test_only_the_slopes_that_do_not_exist_are_missing(lines, question, missing, kept, said):
    own, notes = found(ifthen.parse(T + lines), question)
    assert all(math.isnan(own[name]) for name in missing)
    assert {name: own[name] for name in kept} == pytest.approx(kept, abs=1e-8)
    assert said in notes and bool(notes) == bool(missing)


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_a_rare_event_made_common_keeps_its_digits(divergence):
    model = ifthen.parse(T.replace("0.4", "1e-12") + "learn Q(A) = 0.3")
    own, _ = found(model, "Q(A and not C)", divergence=divergence)
    assert [own["Q(A)"], own["P(C | A)"], 1e-12 * own["P(A)"]] == pytest.approx([0.4, -0.3, 0], abs=1e-12)


def test_a_slope_that_rounding_would_spoil_is_left_out():
    model = ifthen.parse(T.replace("0.4", "1e-12") + "learn Q(A and C) = 0.3\nlearn Q(A and not C) = 0.1")
    assert found(model, "Q(A)")[0]["Q(A and C)"] == pytest.approx(1)
    own, notes = found(model, "Q(A)", divergence="neyman")
    assert math.isnan(own["Q(A and C)"]) and "rounding" in notes


def test_a_world_that_just_reaches_zero_is_a_kink():
    # Under chi2 the ratios are 1 + t (X - 2), so the first world vanishes when the mean is 2 + 2/3.
    model = ifthen.parse("var X: 1, 2, 3\nprior uniform\ndivergence chi2\nlet m = 8/3\nlearn mean(X) = m")
    own, notes = found(model, "Q(X = 2)")
    assert math.isnan(own["m"]) and "reaches 0" in notes
    assert found(model, "Q(X = 2)", {"m": 2.8})[0]["m"] == pytest.approx(-1)
    assert found(model, "Q(X = 2)", {"m": 2.5})[0]["m"] == pytest.approx(0, abs=1e-12)


def test_a_quantile_is_flat_until_it_jumps():
    model = ifthen.parse("var X: 1, 2, 3\nprior uniform\nlet x = 0.5\nlearn Q(X = 1) = x")
    assert math.isnan(found(model, "quantile(X, 0.5)")[0]["x"])
    assert found(model, "quantile(X, 0.6)")[0]["x"] == 0


def test_a_tie_between_branches_has_no_slopes():
    own, notes = found(ifthen.parse("P(A) = 0.5; P(B) = 0.5\nkeep structure\nlearn not (A and B)"), "Q(A)")
    assert all(map(math.isnan, own.values())) and "tie" in notes


def test_a_compromise_has_slopes_in_the_prior_but_not_in_the_targets_that_gave_way():
    model = ifthen.parse(T + "let x = 0.9\nlearn Q(C) = x\nlearn Q(C) = 0.5")
    own, notes = found(model, "Q(A)", compromise=True)
    assert math.isnan(own["x"]) and "gave way" in notes
    assert own["P(A)"] == pytest.approx(found(ifthen.parse(T + "learn Q(C) = 0.7"), "Q(A)")[0]["P(A)"])
