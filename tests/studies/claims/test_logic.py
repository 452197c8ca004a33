"""Probability logic: claims about any prior, about logarithms and from the statements alone; ranges; `find`."""

import json

import numpy as np
import pytest
import sympy
from claim_models import TWO, two
from click.testing import CliRunner

import ifthen
from ifthen.cli import main

XY = "let x = 0.5; let y = 0.5"
CLOSED = "let x = 0.5 in [0, 1]; let y = 0.5 in [0, 1]"
ANY = "var A; var B; var C; prior any"
MEASURES = (
    "let l(H, E) = log(P(E | H) / P(E | not H)); let d(H, E) = P(H | E) - P(H); "
    "let given(H, E, K) = log(P(E | H and K) / P(E | not H and K))"
)
CHAIN = f"""{XY}; let a = 0.4; let p = 0.6; let q = 0.2; let r = 0.7; let s = 0.1
P(A) = a; P(B | A) = p; P(B | not A) = q; P(C | B) = r; P(C | not B) = s
learn Q(B | A) = x; learn Q(C | B) = y"""
INDEPENDENT = f"{XY}; let a = 0.4; let b = 0.3; P(A) = a; P(B) = b; learn Q(A) = x; learn Q(B) = y"
MARGINALS = f"{TWO}; {XY}; learn Q(A) = x; learn Q(C) = y"
IRRELEVANT = "P(A | C) > P(A) and P(C | A and B) = P(C | A)"

# Premises x and y, the conclusion, and the ends of its interval (Wagner 2004; Gilio 2002).
INTERVALS = {
    "MP": ("C | A", "A", "C", "x*y", "x*y + 1 - y"),
    "DA": ("C | A", "not A", "not C", "(1 - x)*(1 - y)", "1 - x*(1 - y)"),
    "AC": ("C | A", "C", "A", "0", "min(y/x, (1 - y)/(1 - x))"),
    "MT": ("C | A", "not C", "not A", "max((1 - x - y)/(1 - x), (x + y - 1)/x)", "1"),
    "AND": ("B | A", "C | A", "B and C | A", "max(0, x + y - 1)", "min(x, y)"),
    "CUT": ("B | A", "C | A, B", "C | A", "x*y", "x*y + 1 - x"),
    "CM": ("B | A", "C | A", "C | A, B", "max(0, (x + y - 1)/x)", "min(y/x, 1)"),
    "OR": ("C | A", "C | B", "C | A or B", "x*y/(x + y - x*y)", "(x + y - 2*x*y)/(1 - x*y)"),
    "Transitivity": ("B | A", "C | B", "C | A", "0", "1"),
}


def verdict(text, **options):
    (found,) = ifthen.parse(text).check(**{"points": 2000} | options)
    return found


@pytest.mark.parametrize(
    "text",
    [
        f"{MARGINALS}; claim Q(A) = x",
        f"{MARGINALS}; divergence jensen-shannon; claim max(0, x + y - 1) <= Q(A and C) <= min(x, y)",
        f"{TWO}; {XY}; learn Q(C | A) = x; learn Q(not C) = y; divergence hellinger; "
        f"claim Q(not A) >= {INTERVALS['MT'][3]}",
        f"{MARGINALS}; claim Q(A, C) * Q(not A, not C) / (Q(A, not C) * Q(not A, C)) = p * (1 - q) / (q * (1 - p))",
        f"{INDEPENDENT}; claim Q(A and B) = x * y",
        f"{CHAIN}; claim Q(C | A) = x * y + (1 - x) * P(C | not B)",
        f"{ANY} regular; {MEASURES}; claim l(A, B and C) = l(A, B) + given(A, C, B)",
        f"{ANY} regular; {MEASURES}; claim {IRRELEVANT} implies l(A, C) > l(A and B, C)",
        f"{ANY} regular; {MEASURES}; claim {IRRELEVANT} implies d(A, C) > d(A and B, C)",
        f"{ANY}; {MEASURES}; claim l(A, B) > 0 iff d(A, B) > 0",
        f"{ANY}; claim P(A implies C) >= P(C | A)",
        f"{ANY}; {CLOSED}; claim P(C | A) >= x and P(C | B) >= y implies P(C | A or B) >= {INTERVALS['OR'][3]}",
        f"{ANY}; {XY}; learn Q(A) = x; learn Q(B) = y; claim Q(A or B) <= x + y",
        f"{ANY}; {XY}; learn Q(B) = x; claim Q(A | B) = P(A | B)",
        f"{ANY}; {XY}; learn Q(A) = x; learn Q(B) = y; learn Q(C) = x; claim Q(A, B, C) >= 2 * x + y - 2",
        "var D: 1, 2, 3, 4.5; prior uniform; let m = 2 in (1, 4); learn mean(D) = m; "
        "claim Q(D = 1) * Q(D = 3) = Q(D = 2)^2",
        f"{TWO}; {XY}; assume x > p; learn Q(C | A) = x; claim Q[hellinger](A) > Q(A)",
        "var X: a, b, c; var Y: u, v, w; prior any regular; learn Q(X) = (0.2, 0.3, 0.5); "
        "learn Q(Y) = (0.1, 0.6, 0.3); claim Q(X = a and Y = u) <= 0.1",
        f"{TWO}; claim log(a * p) increases with p",
        f"{TWO}; {XY}; learn Q(C | A) = x; claim Q[hellinger](A) <= Q[inverse-kl](A)",
        f"{TWO}; {XY}; learn Q(A) = x; then learn Q(C) = y; claim Q[1](A | C) = Q(A | C)",
        f"{ANY}; {XY}; learn Q(C | A) = x; learn Q(A) = y; claim lowest Q(C) increases with x",
    ],
)
def test_proves_in_the_default_time(text):
    found = verdict(text)
    assert (found.status, found.vacuous) == ("proved", False), found.reason


@pytest.mark.parametrize("rule", INTERVALS)
def test_the_bounds_hold_of_every_distribution_zeros_included(rule):
    first, second, conclusion, low, high = INTERVALS[rule]
    claim = f"P({first}) = x and P({second}) = y implies {low} <= P({conclusion}) <= {high}"
    assert verdict(f"{ANY}; {CLOSED}; claim {claim}").status == "proved"


@pytest.mark.parametrize(
    "claim",
    [
        "P(B and C | A) >= p1 + P(C | A) - 1",
        "P(C | A or B) >= P(C | A) * P(C | B) / (P(C | A) + P(C | B) - P(C | A) * P(C | B))",
    ],
)
def test_a_network_with_closed_ranges_takes_one_case(claim):
    lets = "; ".join(f"let p{i} = 0.5 in [0, 1]" for i in range(7))
    rows = ["A", "B | A", "B | not A", "C | A, B", "C | A, not B", "C | not A, B", "C | not A, not B"]
    prior = "; ".join(f"P({row}) = p{i}" for i, row in enumerate(rows))
    found = verdict(f"{lets}; {prior}; claim {claim}")
    assert found.status == "proved"
    assert "cases" not in found.reason


@pytest.mark.parametrize(
    ("rule", "ranges"), [*((rule, XY) for rule in INTERVALS), ("MT", CLOSED), ("OR", CLOSED)]
)
def test_derives_each_coherent_interval(rule, ranges):
    first, second, conclusion, *ends = INTERVALS[rule]
    model = ifthen.parse(
        f"{ANY}; {ranges}; learn Q({first}) = x; learn Q({second}) = y; ask range Q({conclusion})"
    )
    for form, end in zip(model.derive(), ends, strict=True):
        expected = sympy.sympify(end, {"min": sympy.Min, "max": sympy.Max})
        assert ranges == CLOSED or len(form.pieces) == 1
        for x, y in np.random.default_rng(0).integers(1, 10, (12, 2)).tolist():
            point = {"x": sympy.Rational(x, 10), "y": sympy.Rational(y, 10)}
            assert form.expression.subs(point) == expected.subs(point)


def test_closed_forms_of_several_statements_under_kl():
    x, y, s = sympy.symbols("x y s")
    assert ifthen.parse(INDEPENDENT).derive(ask="Q(A and B)")[0].expression == x * y
    model = ifthen.parse(CHAIN)
    conditional, antecedent = model.derive(ask=["Q(C | A)", "Q(A)"])
    assert sympy.expand(conditional.expression - x * y - (1 - x) * s) == 0
    point = {name: float(each.value) for name, each in model.parameters.items()} | {"x": 0.9, "y": 0.3}
    assert float(antecedent.expression.subs(point)) == pytest.approx(
        model.solve(point).ask("Q(A)"), abs=1e-10
    )


def test_a_counterexample_under_any_prior_is_a_prior_to_paste():
    found = verdict(f"{ANY} regular; claim P(B | A) > P(B) and P(C | B) > P(C) implies P(C | A) > P(C)")
    (witness,) = found.witnesses
    assert (found.counterexample, found.scope) == ({}, "for every regular prior")
    again = ifthen.parse(
        "; ".join(f"P({world}) = {share!r}" for world, share in witness.prior.items())
    ).solve()
    assert {question: again.ask(question) for question in witness.values} == pytest.approx(witness.values)
    assert min(witness.prior.values()) > 0


def test_any_prior_may_rule_worlds_out_and_a_regular_one_may_not():
    claim = "claim P(A and B) < P(A)"
    assert [verdict(f"{ANY} {kind}; {claim}").status for kind in ("", "regular")] == ["refuted", "proved"]


def test_what_the_statements_say_is_proved_of_a_prior_in_floats():
    model = ifthen.from_table([[0.1, 0.2], [0.3, 0.4]], ["A", "C"]).learn("Q(A) = 1/3", "Q(C) = 0.9")
    found = model.check(claims=["Q(A and C) >= 7/30", "Q(A) > 1/3"], points=100)
    assert [each.status for each in found] == ["proved", "refuted"]


def test_finds_a_distribution(tmp_path):
    pairwise = "P(A, B) = P(A) * P(B) and P(A, C) = P(A) * P(C) and P(B, C) = P(B) * P(C)"
    path = tmp_path / "independence.ifthen"
    path.write_text(f"{ANY} regular; find {pairwise}")
    words = ["find", str(path), "--points", "2000", "--where"]
    result = CliRunner().invoke(main, [*words, "P(A, B, C) != P(A) * P(B) * P(C)", "--json"])
    assert result.exit_code == 0
    joint = np.reshape(list(json.loads(result.stdout)["witness"]["prior"].values()), (2, 2, 2))
    a, b, c = joint[0].sum(), joint[:, 0].sum(), joint[..., 0].sum()
    assert [joint[0, 0].sum(), joint[0, :, 0].sum(), joint[:, 0, 0].sum()] == pytest.approx(
        [a * b, a * c, b * c]
    )
    assert joint[0, 0, 0] != pytest.approx(a * b * c, abs=1e-9)
    result = CliRunner().invoke(main, [*words, "P(A | B) > P(A)"])
    assert (result.exit_code, result.stdout.split()[0]) == (1, "impossible")


def test_finds_parameters():
    finding = two("let x = 0.5; learn Q(C | A) = x; assume x > p").find("Q(C) > 3 * P(C)", points=2000)
    result = two("let x = 0.5; learn Q(C | A) = x").solve(finding.witness.parameters)
    assert result.ask("Q(C)") > 3 * result.ask("P(C)")
    assert result.ask("x") > result.ask("p")
    with pytest.raises(ifthen.InputError, match="nothing to find"):
        two("learn A").find()
    with pytest.raises(ifthen.Conflict, match=r"^The conditions have a value at no point"):
        two("learn A; learn not A").find("Q(C) > 0.3", points=100)
