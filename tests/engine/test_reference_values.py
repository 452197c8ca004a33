"""Published and independently computed values, and the closed forms behind them."""

import itertools

import numpy as np
import pytest
from support import DIVERGENCES, T

import ifthen

POWERS = {
    "kl": 1,
    "inverse-kl": 0,
    "hellinger": 0.5,
    "chi2": 2,
    "neyman": -1,
    "alpha(0.3)": 0.3,
    "alpha(3)": 3,
}


def two(a, p, q):
    return f"P(A) = {a}; P(C | A) = {p}; P(C | not A) = {q}\n"


def chain(e, p1, q1, p2, q2):
    return f"P(E) = {e}; P(S | E) = {p1}; P(S | not E) = {q1}; P(B | S) = {p2}; P(B | not S) = {q2}\n"


def car(a, d, alpha, beta):
    rows = f"P(A) = {a}; P(D) = {d}; P(C | A, D) = {alpha}; P(C | A, not D) = {beta}; P(C | not A) = 0\n"
    return rows + "learn not C; learn Q(C and A and not D) = 0.95 * Q(A and not D)"


def solved(text, divergence="kl"):
    return ifthen.parse(text).solve(divergence=divergence)


def close(value):
    return pytest.approx(value, rel=1e-9, abs=1e-15)


SOFT = T + "learn Q(C | A) = 0.9\n"
SKI = chain(0.3, 0.4, 0.1, 0.8, 0.2)
JUDY = "var X: hq, other, blue; P(X) = (1/4, 1/4, 1/2); learn Q(X = hq | X != blue) = 3/4"
DIE = "var Die: 1, 2, 3, 4, 5, 6; prior uniform; learn mean(Die) = 4.5"
LEA = """var young; var student; var single; var parent; var cohabiting; prior uniform
learn Q(young | student) = 0.9; learn Q(single | young) = 0.8; learn Q(young | single) = 0.7
learn Q(student | young) = 0.3; learn Q(not single | student, parent) = 0.9; learn Q(young | cohabiting) = 0.8"""

VALUES = [
    (SOFT, "kl", {"Q(A)": 0.3471128691, "Q(C)": 0.4429790083}),
    (SOFT, "inverse-kl", {"Q(A)": 0.4, "Q(C)": 0.48}),
    (SOFT, "hellinger", {"Q(A)": 0.3681387155, "Q(C)": 0.4576971008}),
    (SOFT, "chi2", {"Q(A)": 0.3265306122, "Q(C)": 0.4285714286}),
    (SOFT, "neyman", {"Q(A)": 0.4852813742, "Q(C)": 0.5396969620}),
    (T + "learn if A then C", "kl", {"Q(A)": 0.2857142857, "Q(C)": 0.4285714286}),
    (T + "learn Q(A, C) = 0.62", "kl", {"Q(A)": 0.7, "Q(C)": 0.68}),
    (SOFT + "learn Q(C) = 0.5", "kl", {"Q(A)": 0.3887257312}),
    (SOFT + "then learn Q(C) = 0.5", "kl", {"Q(A)": 0.3837724014}),
    (T + "learn Q(C) = 0.5; then learn Q(C | A) = 0.9", "kl", {"Q(A)": 0.4357305673}),
    *[
        (chain(0.3, 0.4, q1, 0.8, 0.2) + f"learn B; learn Q(S | E) = {x}", "kl", {"Q(E)": value})
        for q1, values in {
            0.1: (0.3646716991, 0.4203821656, 0.3453237410),
            0.2: (0.3180421904, 0.3707865169, 0.3),
            0.3: (0.2819855224, 0.3316582915, 0.2651933702),
        }.items()
        for x, value in zip(["0.4", "8/11", "1"], values, strict=True)
    ],
    *[
        (SKI + "learn B; learn Q(S | E) = 0.9", divergence, {"Q(E)": value})
        for divergence, value in {"kl": 0.3982748469, "hellinger": 0.4076921632, "chi2": 0.3866706050}.items()
    ],
    (SKI + "learn B; learn Q(E, S) = 0.56", "kl", {"Q(E)": 0.6326605505}),
    *[
        (SKI + "learn Q(B) = 0.9; learn Q(S | E) = 0.9", divergence, {"Q(B | E, S)": x, "Q(B | ~E, S)": y})
        for divergence, x, y in [
            ("kl", 0.9858601066, 0.9858601066),
            ("hellinger", 0.9888235573, 0.9865142335),
        ]
    ],
    *[
        (
            two(*prior) + f"learn if A then C with probability {x}; minor premise with strength 0.5",
            divergence,
            dict(zip(["MP", "DA", "AC", "MT"], values, strict=True)),
        )
        for prior, x, divergence, values in [
            ((0.7, 0.6, 0.2), 1, "kl", (0.88, 0.52, 0.6475, 0.79)),
            ((0.3, 0.9, 0.1), 1, "kl", (0.685, 0.765, 0.5320588235, 0.865)),
            ((0.5, 0.6, 0.1), 1, "kl", (0.775, 0.675, 0.5785714286, 0.85)),
            ((0.4, 0.9, 0.5), 1, "kl", (0.85, 0.4, 0.4527272727, 0.82)),
            ((0.5, 0.6, 0.4), 1, "kl", (0.85, 0.45, 0.45, 0.85)),
            ((0.7, 0.6, 0.2), 0.9, "kl", (0.795, 0.555, 0.7298962198, 0.7567245170)),
            ((0.7, 0.6, 0.2), 0.9, "inverse-kl", (0.795, 0.555, 0.7478240758, 0.7546101471)),
        ]
    ],
    (car(0.9, 0.2, 0.01, 0.9), "kl", {"Q(A)": 0.6405463695, "Q(D)": 0.7124370956}),
    (car(0.8, 0.1, 0.01, 0.9), "kl", {"Q(A)": 0.2836676218, "Q(D)": 0.3553008596}),
    *[
        (JUDY, divergence, {"Q(X = blue)": value})
        for divergence, value in zip(
            DIVERGENCES, [0.5326564547, 0.5, 0.5173271748, 0.5555555556, 0.4641016151], strict=False
        )
    ],
    (
        DIE,
        "kl",
        {
            f"Q(Die = {face})": value
            for face, value in enumerate(
                [0.05435316783, 0.07877154563, 0.1141599772, 0.1654468031, 0.2397744404, 0.3474940658], 1
            )
        },
    ),
    (DIE, "inverse-kl", {"Q(Die = 6)": 0.3917874101}),
    (DIE, "hellinger", {"Q(Die = 6)": 0.3693585964}),
    (DIE, "chi2", {"Q(Die = 6)": 0.3095238095}),
    (two(0.0001, 0.95, 0.01) + "learn C with probability 0.8", "kl", {"Q(A)": 0.007530235479}),
    (two(0.0001, 0.95, 0.01) + "learn C with likelihood ratio 4", "kl", {"Q(A)": 0.0003736840981}),
    (
        LEA,
        "kl",
        {"Q(student)": 0.2100462884, "Q(young)": 0.6301388652, "Q(young | student, parent)": 0.8287304942},
    ),
]


@pytest.mark.parametrize(("text", "divergence", "answers"), VALUES)
def test_reference_values(text, divergence, answers):
    result = solved(text, divergence)
    assert {question: result.ask(question) for question in answers} == close(answers)


@pytest.mark.parametrize(
    ("text", "value"),
    [(SOFT, 0.08447461218), (car(0.9, 0.2, 0.01, 0.9), 1.279414999), (car(0.8, 0.1, 0.01, 0.9), 1.275826908)],
)
def test_reference_divergences(text, value):
    assert solved(text).divergence == close(value)


@pytest.mark.parametrize(
    ("name", "question", "value"),
    [
        ("judy-benjamin", "Q(not Red)", 0.5326564547),
        ("sundowners", "Q(Rain)", 1 / 3),
        ("driving-test", "Q(Passed)", 0.08465608466),
        ("jeffrey-cloth", "Q(Sold)", 0.42),
        ("jaynes-die", "Q(Die = 6)", 0.3474940658),
        ("penguins", "Q(Wings | Penguin)", 0.95),
    ],
)
def test_bundled_examples(name, question, value):
    assert ifthen.load(name).solve().ask(question) == close(value)


def vomlel(m):
    pairs = itertools.combinations("XYZ", 2)
    cells = {"{}, {}": m, "~{}, ~{}": m, "{}, ~{}": f"1/2 - {m}", "~{}, {}": f"1/2 - {m}"}
    statements = [f"Q({cell.format(*pair)}) = {mass}" for pair in pairs for cell, mass in cells.items()]
    return ifthen.parse("var X; var Y; var Z; prior uniform").learn(*statements)


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_vomlels_marginals(divergence):
    assert vomlel("0.2").solve(divergence=divergence).table().ravel() == close([0.05, *[0.15] * 6, 0.05])
    for sixth in ["1/6", repr(1 / 6)]:
        edge = vomlel(sixth).solve(divergence=divergence).table().ravel()
        assert edge[0] == edge[7] == 0
        assert edge[1:7] == close([1 / 6] * 6)
    with pytest.raises(ifthen.Conflict):
        vomlel("0.1").solve(divergence=divergence)


def ratio(x, u, v, r):
    if r == 1:
        return (x / u) ** x * ((1 - x) / v) ** (1 - x)
    return (x**r * u ** (1 - r) + (1 - x) ** r * v ** (1 - r)) ** (1 / (r - 1))


@pytest.mark.parametrize(("divergence", "r"), POWERS.items())
def test_closed_forms_on_random_priors(divergence, r):
    for a, p, q, p2, q2, k in np.random.default_rng(1).uniform(0.02, 0.98, (20, 6)):
        x, joint = k + (1 - k) * p, k + (1 - k) * a * p
        model = ifthen.parse(two(a, p, q) + f"learn if A then C with strength {k}")
        result = model.solve(divergence=divergence)
        assert result.ask("Q(A)") == close(a / (a + (1 - a) * ratio(x, p, 1 - p, r)))
        assert result.ask("Q(C | not A)") == close(q)
        mixed = (1 - k) * np.array([[(1 - a) * (1 - q), (1 - a) * q], [a * (1 - p), a * p]]) + [
            [0, 0],
            [0, k],
        ]
        assert model.solve(divergence=divergence, reading="conjunction").table() == close(mixed)

        model = ifthen.parse(chain(a, p, q, p2, q2) + f"learn B; learn if E then S with strength {k}")
        u, v, w = p * p2, (1 - p) * q2, q * p2 + (1 - q) * q2
        assert model.solve(divergence=divergence).ask("Q(E)") == close(
            a / (a + (1 - a) * w * ratio(x, u, v, r))
        )
        expected = (a * v + (1 - a) * w * joint) / (a * v + (1 - a) * w)
        assert model.solve(divergence=divergence, reading="conjunction").ask("Q(E)") == close(expected)
