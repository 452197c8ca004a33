"""What people type: each spelling is understood, or the error names the repair."""

import pytest
from support import T

import ifthen
from ifthen.language import syntax
from ifthen.language.keywords import KEYWORDS, LINE_WORDS
from ifthen.language.parser import parse_question

CLOTH = "var Cloth: green, blue, violet; P(Cloth) = (0.3, 0.3, 0.4)\n"
DICE = "var a: 1, 2, 3; var b: 1, 2, 3; prior uniform\n"
TENTHS = "var a: 0.1, 0.2; var b: 0.1, 0.2; prior uniform\n"


@pytest.mark.parametrize("sign", ["±", "+-", "+/-", "+−", "+/−", "-+"])
@pytest.mark.parametrize(("centre", "value"), [(0.1, 0.2), (0.35, 0.4), (0.7, 0.6)])
def test_plus_or_minus_is_a_range(sign, centre, value):
    for text in (
        f"Q(A) = {centre} {sign} 0.1",
        f"Q(A)={centre}{sign}0.1",
        f"A with probability {centre} {sign} .1",
    ):
        assert ifthen.parse(T).learn(text).solve().ask("Q(A)") == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "question", "value"),
    [
        (T + "learn Q(A) = 0.05 ± 0.1", "Q(A)", 0.15),
        (T + "learn Q(C | A) = 95% ± 10%", "Q(C | A)", 0.85),
        (T + "learn Q(A) = 0.3 + -0.1", "Q(A)", 0.2),
        (T + "learn Q(A) = P(C) ± 0.01", "Q(A)", 0.37),
        (T + "let w = 0.1; learn P(A) = 0.7 ± w", "Q(A)", 0.6),
        (T + "learn Q(A) in [0.5, 0.6]", "Q(A)", 0.5),
        (T + "learn Q(A) ∈ (0.1, 0.3], Q(C) in [0, 1]", "Q(A)", 0.3),
        (DICE + "learn mean(a) = 2.6 +- 0.1", "mean(a)", 2.5),
        (T + "learn C if A", "Q(C | A)", 1),
        (T + "learn C, if A with probability 0.9", "Q(C | A)", 0.9),
        (T + "learn if A then C.", "Q(C | A)", 1),
        (T + "learn Q(A) = 0.5. # a comment\nask Q(A)?", "Q(A)", 0.5),
        (T + "learn Q(A) = 1.; ask Q(A).", "Q(A)", 1),
        ("var X: 1, 2, a; var Y: 1, 2.\nprior uniform.\nlearn X = 1.", "Q(X = 1, Y = 2)", 0.5),
        (T + "learn P'(A) = 0.5", "P′(A) - Pr(A)", 0.1),
        ("Pr(A) = 0.3", "Prob(A) + Pr'(A)", 0.6),
        (T, "P(C given A)", 0.6),
        (T, "log2(8) + log10(100) + ln(exp(1))", 6),
        (T + "divergence ikl; learn Q(C | A) = 0.9", "Q(A)", 0.4),
        (T + "divergence Kullback-Leibler; learn A", "Q(C)", 0.6),
        (T + "divergence chi^2; learn A", "Q(C)", 0.6),
        (
            'var Pay: "under 1,500", "1,500 or more"; P(Pay) = (0.2, 0.8)',
            'P(Pay in {"under 1,500", "1,500 or more"})',
            1,
        ),
        (
            'var X: "a; b", "c # d", "0,5"; prior uniform; learn Q(X) = ("0,5": 0.5, "a; b": 0.5, "c # d": 0)',
            'Q(X = "0,5")',
            0.5,
        ),
        ("var X: absent, present; P(X) = (0.2, 0.8)", "P(X)", 0.8),
        (CLOTH + "learn Q(Cloth) = (violet: 0.7, green: 0.2, blue: 10%)", "Q(Cloth = green)", 0.2),
        (
            CLOTH + "learn likelihood Cloth = (blue: 0.5, violet: 0.1, green: 0.8)",
            "Q(Cloth = green)",
            0.24 / 0.43,
        ),
        ("P(X) = (low: 0.7, high: 0.3); P(A | X = low) = 1; P(A | X = high) = 0", "P(A)", 0.7),
        ("var X: a, b, c; P(X) = (c: 0.7, a: 0.1)", "P(X = b)", 0.2),
        ("var X: -1, 1; P(X) = (1: 0.7, -1: 0.3)", "prior mean(X)", 0.4),
        ("var X: a, b; var Y: c, d; P(Y, X) = (d: (b: 0.1, a: 0.2), c: (0.3, 0.4))", "P(X = a, Y = c)", 0.3),
        (T + "learn Q(A) = (true: 0.7, false: 0.3)", "Q(A)", 0.7),
        (T, "P(A implies C)", 0.84),
        (T, "P(A -> C -> A) + P(A iff C)", 1.72),
        (T, "P(not A or C iff A implies C | C implies A)", 1),
        (T + "event E = A and not C; event F = E or not A", "P(F)", 0.76),
        (T + "event E = A implies C; learn E", "Q(A, not C)", 0),
        (T + "let d(H, E) = P(H | E) - P(H)", "d(C, A) + d(A, not C or A)", 0.24 + 0.4 / 0.88 - 0.4),
        (T + "let d(H, E) = Q(H | E) - P(H); learn d(C, A) = 0.5", "Q(C | A)", 0.86),
        (T + "let odds(x) = x / (1 - x); let o(E) = odds(Q(E)); learn o(A) = 3", "Q(A)", 0.75),
        (T + "let f(E) = P(E and A); let g(A) = f(A)", "g(C)", 0.24),
        ("var A, B, C; prior uniform", "P(A, B, C)", 0.125),
        (DICE, "P(a > b) + P(a = b) + P(b > a)", 1),
        (DICE, "P(1 < a <= 3) + P(2 < a) + P(a in [1, 2)) + P(a not in (1, 3))", 2),
        (DICE, "P((a + b) / 2 >= 2.5 and not a * b = 9)", 2 / 9),
        (DICE, "prior mean(a^2 - b | a != 1)", 4.5),
        (DICE, "prior variance(a + b) + prior corr(a, a + b)^2 + prior cov(a, b)", 4 / 3 + 1 / 2),
        (TENTHS, "P(a + b > 0.3) + P(a + b = 0.3)", 0.75),
        (T, "P(A = C) + prior mean(A)", 1.12),
        ("var range; var balance; var by; prior uniform; learn balance; learn by; ask Q(range)", "Q(by)", 1),
    ],
)
def test_it_is_understood(text, question, value):
    assert ifthen.parse(text).solve().ask(question) == pytest.approx(value, abs=1e-9)


RAIN = "P(Rain) = 0.3; P(Cancel | Rain) = 0.4; "


@pytest.mark.parametrize(
    ("text", "spot", "words"),
    [
        (RAIN + "P(Cancle | not Rain) = 0.1", "Cancle", "Did you mean Cancel?"),
        (RAIN + "P(cancel | not Rain) = 0.1", "cancel", "Did you mean Cancel?"),
        (RAIN + "P(Cancel | not Rian) = 0.1", "Rian", "Did you mean Rain?"),
        ("P(Cancle | A) = 0.4; P(Cancel | not A) = 0.1; P(A) = 0.5; ask Q(Cancel)", "Cancle", "mean Cancel?"),
        ("P(Up, B) = .1; P(Up, ~B) = .2; P(~Upp, B) = .3; P(~Up, ~B) = .4", "Upp", "Did you mean Up?"),
        ("var Colour: a, b; P(Color = a) = 0.5", "Color", "Did you mean Colour?"),
        (RAIN + "P(Delay | not Rain) = 0.1", "0.4", "does not give P(Cancel | not Rain)"),
        (T + "ask Q(A) as x; ask Q(C) as x", "ask Q(C) as x", "already belongs to `Q(A)`"),
        (T + 'ask Q(A) as "Q(C)"; ask Q(C)', "ask Q(C)", "already belongs"),
        (T + "learn if A then if C then A", "if", "if A and B then C"),
        (T + "learn if (if A then C) then A", "if", "not an event"),
        (T + "ask P(if A then C)", "if", "P(C | A)"),
        (T + "ask P(C if A)", "if", "P(C | A)"),
        (T + "learn C if A if C", "if", "do not nest"),
        (T + "learn Q(C) = 0.9 if A", "if", "Q(C | A) = 0.9"),
        (T + "learn if A then Q(C) = 0.9", "(", "Q(C | A) = 0.9"),
        (T + "learn C unless A", "unless", "if not A then C"),
        (T + "learn A only if C", "only", "if A then C"),
        (T + "learn (A implies C)", "implies", "if A then C"),
        (T + "learn A iff C", "iff", "Q(A iff C) = 1"),
        (T + "ask P''(A)", "P''", "Q[1]"),
        (T + "ask E(A)", "E", "mean(X)"),
        (T + "ask Q[A]", "", "round brackets"),
        (T + "ask P[1](A)", "[", "Only Q"),
        (T + "ask Q[helinger](A)", "helinger", "Did you mean hellinger?"),
        (T + "ask Q[kl, chi2](A)", "chi2", "one divergence"),
        (T + "learn Q[1](A) = 0.3", "Q[1](A)", "its own stage"),
        (T + "learn Q(A) = lowest Q(C)", "Q(A) = lowest Q(C)", "depends on the beliefs"),
        (T + "ask range P(A)", "P(A)", "has a range"),
        (T + "let a = 0.3 ± 0.1", "±", "A range is learned"),
        (T + "ask 0.3 +- 0.1", "+-", "A range is learned"),
        (T + "learn Q(A) = 0.3 ± -0.1", "-0.1", "A width must"),
        (T + "learn Q(A) = 30 ± 5", "30", "write 30%"),
        (DICE + "learn mean(a) = 2 ± 10%", "10%", "relative or absolute"),
        (T + "learn A with confidence 80", "80", "write 80%"),
        (T + "learn Q(A) = 0.3 from 40 cases", "from 40 cases", "prior worth 200 cases"),
        (T + "prior worth 9 cases; learn Q(A) = 0.3 from 0 cases", "0", "must be positive"),
        (T + "prior worth -1 cases", "-1", "more than 0"),
        (
            T + "learn A with likelihood ratio 2 with confidence 0.5",
            "with confidence 0.5",
            "A likelihood takes no",
        ),
        (T + "observe if A then C", "if A then C", "use `learn`"),
        (T + "change only B", "B", "no variable B"),
        (T + "keep tables A; change only A", "A", "keeps the table"),
        (CLOTH + "learn Q(Cloth) = (green: 0.7, blue: 0.3)", "(green: 0.7, blue: 0.3)", "leaves out violet"),
        (CLOTH + "learn Q(Cloth) = (green: 0.7, bleu: 0.3)", "bleu", "Did you mean blue?"),
        (CLOTH + "learn Q(Cloth) = (green: 0.7, green: 0.3)", "green", "twice"),
        (CLOTH + "learn Q(Cloth) = (green: 0.7, 0.2, 0.1)", ",", "Name every state"),
        (CLOTH + "learn Q(Cloth) = (green: 0,7, blue: 0,3)", "0,7", "decimal comma"),
        (CLOTH + "learn Q(Cloth) = (18-24: 0.7, blue: 0.3)", ":", "in quotes"),
        (CLOTH + 'learn Cloth = "1,5" 2', "2", "the end of the line"),
        (T + "event A = C", "A", "already a variable"),
        (T + "let d(H, H) = P(H)", "H", "twice"),
        (T + "let d(H) = d(H)", "d", "not a function"),
        (T + "let d(H) = P(H); ask d(A, C)", "d(A, C)", "the form d(H)"),
        (T + "let a = 2; ask a(1 - a)", "a", "Multiply with *"),
        (DICE + "let t = 2; ask Q(a > t)", "t", "It is a parameter"),
        (DICE + "ask Q(a = 1 - 3)", "1 - 3", "in [1, 3]"),
        (DICE + "ask Q(a + b)", "a + b", "Compare it"),
        (DICE + "ask quantile(a, 5)", "5", "between 0 and 1"),
        (DICE + "learn sd(a) = -1", "-1", "not be negative"),
    ],
)
def test_the_error_names_the_repair(text, spot, words):
    with pytest.raises(ifthen.InputError) as caught:
        ifthen.parse(text).solve()
    assert words in str(caught.value)
    assert caught.value.span.text == spot


@pytest.mark.parametrize(
    "lines",
    [
        "event E0 = A\n" + "".join(f"event E{i + 1} = E{i} or not E{i}\n" for i in range(100)),
        "event E0 = A\n" + "".join(f"event E{i + 1} = not (E{i} and C)\n" for i in range(2000)),
        "let f0(x) = x\n" + "".join(f"let f{i + 1}(x) = f{i}(x + x)\n" for i in range(40)) + "ask f40(1)",
        "let f0(x) = x\n" + "".join(f"let f{i + 1}(x) = f{i}(x)\n" for i in range(2000)) + "ask f2000(1)",
        "ask P(A" + " iff C" * 100 + ")",
        "ask P(A" + " implies C" * 5000 + ")",
    ],
    ids=range(6),
)
def test_definitions_that_grow_without_bound_are_refused(lines):
    with pytest.raises(ifthen.LimitError):
        ifthen.parse(T + lines)


@pytest.mark.parametrize(
    "text",
    [
        "(A implies B) implies C",
        "not (A iff B) and (C or D implies E)",
        "a - (b - c) > -(d + 1)^2 / (e * f)",
        "not (600 < x <= 700)",
        "(a^b)^c = max(a, 2)",
    ],
)
def test_an_event_is_shown_with_the_brackets_it_needs(text):
    assert str(syntax.show_event(parse_question(f"P({text})").expression.event)) == text


def test_the_editor_gets_every_word_that_opens_a_line():
    assert set(LINE_WORDS) < set(KEYWORDS)
    for word in set(LINE_WORDS) - {"compromise"}:
        with pytest.raises(ifthen.InputError, match="but the line ends"):
            ifthen.parse(T + word)
