"""The language: what it accepts, and what it says of the rest."""

import os
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import T

import ifthen
from ifthen import examples
from ifthen.language.parser import parse_event
from ifthen.language.tokens import quoted

CLOTH = "var Cloth: green, blue, violet; P(Cloth) = (0.3, 0.3, 0.4)\n"
DIE = "var Die: 1, 2, 3, 4, 5, 6; prior uniform\n"


@pytest.mark.parametrize(
    ("text", "question", "value"),
    [
        (T, "P(¬A ∧ C) + P(~A & !C)", 0.6),
        (T, "P(A ∨ C and not A)", 0.52),
        (T, "P(not (A or C))", 0.48),
        (T, "P(A = TRUE, C = no)", 0.16),
        (T, "-2^2 + 2^3^2 / 4 / 2 - 1 - 2", 57),
        (T, "90% + .1 + 1e-1 + 2^-1", 1.6),
        (T, "max(1, 2, sqrt(9)) * min(abs(-2), exp(log(5)))", 6),
        (T + "LEARN IF A THEN C WITH STRENGTH 75%", "Q(C | A)", 0.9),
        (T + "learn if A, then C", "Q(C | A)", 1),
        (T + "learn P(C | A) = 0.9", "Q(C | A)", 0.9),
        (T + "learn 0.5 ≤ Q(A) ≤ 0.6", "Q(A)", 0.5),
        (T + "learn Q(A) = 0.5, Q(C) = 0.1", "Q(A) + Q(C)", 0.6),
        (T + "learn Q(C) >= 2 * Q(A)", "Q(C) / Q(A)", 2),
        (T + "learn (Q(A) - 0.1) / 2 + Q(A) * P(C) = 0.5", "Q(A)", 0.55 / 0.86),
        (T + "learn Q(C | A) = 3 * Q(not C | A)", "Q(C | A)", 0.75),
        (T + "reading material; learn if A then C with probability 0.9", "Q(A and not C)", 0.1),
        (T + "learn Q(C) = 0.5; then learn Q(C) = P(C) / 2", "Q(C)", 0.25),
        (T + "let c = P(C); learn Q(C) = 0.5; then learn Q(C) = c / 2", "Q(C)", 0.18),
        (T + "learn A with strength 0.5; let gain = Q(A) - P(A)", "gain", 0.3),
        (T + "let r = 2 in [0, 3]; divergence alpha(r - 2); learn Q(C | A) = 0.9", "Q(A)", 0.4),
        ("let p = 0.2; let q = 1 - p; let λ′ = q / 2; P(Q) = λ'", "P(Q)", 0.4),
        ("P(A) = 0.5; P(order | A) = 0.2; P(order | not A) = 0.4", "P(order)", 0.3),
        ("P(A) = .5; P(B) = .5; P(C | A or B) = 1; P(not C | not A, not B) = 0.8", "P(C)", 0.8),
        (
            "P(A, C) = .1; P(A, ~C) = .2; P(~A, C) = .3; P(~C, ~A) = .4; P(B | C) = 1; P(B | ~C) = 0",
            "P(A | B)",
            0.25,
        ),
        ("var X: a, b, c; P(X = a) = 0.7; P(X = c) = 0.1", "P(X = b)", 0.2),
        ('var Age: "<5", "12+"; P(Age) = (0.2, 0.8)', 'P(Age = "<5")', 0.2),
        ("var X: 1, 0; P(X) = (0.2, 0.8)", "P(X) + P(X = 1.0)", 0.4),
        ("var X: -1, 2.5; P(X) = (0.2, 0.8); learn X = -1", "prior mean(X) + mean(X)", 0.8),
        (CLOTH, "P(Cloth in {green, blue}) + P(Cloth ≠ blue) + P(Cloth not in {violet})", 1.9),
        (CLOTH + "learn likelihood Cloth = (0.8, 0.5, 0.1)", "Q(Cloth = green)", 0.24 / 0.43),
        (CLOTH + "learn Q(Cloth) = P(Cloth)", "Q(Cloth = violet)", 0.4),
        (DIE + "learn mean(Die | Die > 4) >= 5.75", "Q(Die = 6) / Q(Die = 5)", 3),
    ],
)
def test_meaning(text, question, value):
    assert ifthen.parse(text).solve().ask(question) == pytest.approx(value)


PASTED = {
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "unbreakable spaces": lambda text: text.replace(" ", "\u00a0").replace("=", "\u202f=\u200b"),
    "curly quotes": lambda text: re.sub(r'"(.*?)"', r"“\1”", text),
    "German quotes": lambda text: re.sub(r'"(.*?)"', r"„\1“", text),
    "single quotes": lambda text: re.sub(r'"(.*?)"', r"‘\1’", text),
    "minus": lambda text: text.replace("-", "−"),
    "dash": lambda text: text.replace(" - ", " – "),
    "typeset": lambda text: (
        text.replace("if ", "𝑖𝑓 ").replace("fi", "ﬁ").replace("P(", "𝑃(").replace("|", "∣")
    ),
}


@pytest.mark.parametrize("change", PASTED.values(), ids=PASTED)
def test_text_as_people_type_and_paste_it(change, tmp_path):
    text = 'var Age: "<5", five\nP(Age) = (2e-1, 1 - 0.2)\nP(fit | Age = "<5") = 0.3\nP(fit | Age = five) = 0.6\n'
    text += 'learn if Age = "<5" then fit with strength 0.5\n'
    (path := tmp_path / "pasted.ifthen").write_bytes(change(text).encode())
    assert ifthen.load(path).solve().marginals() == ifthen.parse(text).solve().marginals()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_that_windows_editors_save(encoding, tmp_path):
    (path := tmp_path / "café.ifthen").write_bytes(
        "P(“Café noir”) = 0.4\r\nlearn ¬“Café noir”".encode(encoding)
    )
    assert ifthen.load(path).solve().marginals() == {"Café noir": {"false": 1, "true": 0}}


@pytest.mark.parametrize(
    ("text", "spot", "words"),
    [
        (T + "learn Q(Cc) = 0.5", "Cc", "Did you mean C?"),
        (CLOTH + "learn Cloth = gren", "gren", "Did you mean green?"),
        (CLOTH + "learn Cloth", "Cloth", "Write Cloth = green"),
        (CLOTH + "learn green", "green", "write Cloth = green"),
        (CLOTH + "learn Cloth = 1", "1", "no state 1"),
        (T + "learn A = 1", "1", "no state 1"),
        (CLOTH + "learn mean(Cloth) = 1", "Cloth", "green is not a number"),
        (CLOTH + "learn Q(Cloth) = (0.5, 0.5)", "(0.5, 0.5)", "3 states"),
        (CLOTH + "learn Cloth = blue/green", "/", "in quotes"),
        (T + "lern A", "lern", "Did you mean learn?"),
        (T + "if A then C", "if", "Put `learn` before it"),
        (T + "learn A -> C", "->", "if A then C"),
        (T + "learn P(A) = P(C)", "P(A) = P(C)", "Write Q for the new beliefs"),
        (T + "learn Q(A) != 0.5", "Q(A) != 0.5", "differ"),
        (T + "learn Q(A) = 30", "30", "write 30%"),
        (T + "learn A with strength -0.5", "-0.5", "between 0 and 1"),
        (T + "learn A with strength Q(C)", "A with strength Q(C)", "only P"),
        (T + "learn Q(A) = 1 / 0", "1 / 0", "divides by 0"),
        (T + "learn Q(A) = 0,9", "0,9", "decimal comma"),
        (T + "learn Q(A) = min(0,9, P(A))", "0,9", "decimal comma"),
        (CLOTH + "learn Q(Cloth) = (0,7; 0,2; 0,1)", "0,7", "decimal comma"),
        (DIE + "learn Die > 2,5", "2,5", "decimal comma"),
        ("var X: 1,5, 2,5", "1,5", "decimal comma"),
        (T + "ask p(A)", "p", "not a function"),
        (T + "ask A", "A", "write Q(A)"),
        (T + "let x = 0.2; let x2 = 0.3; ask x²", "x²", "no parameter"),
        (T + 'ask Q(A = "yes)', '"', "never closed"),
        (T + "ask __import__('os')", "__import__", "not a function"),
        (T + "claim Q(A)", "Q(A)", "Expected a comparison"),
        (T + "claim Q(A) increases with t", "t", "no parameter"),
        (T + "divergence helinger", "divergence helinger", "Did you mean hellinger?"),
        (T + "reading material; reading conjunction", "reading conjunction", "already settled"),
        (T + "let a = 2 in (0, 1)", "2", "outside its range"),
        (T + "let a = 2 in (3, 1)", "(3, 1)", "empty"),
        (T + "P(C | A) = 0.5", "0.5", "P(C | A) is given twice: here and on line 2"),
        (T + "P(A and C) = 0.2", "P(A and C)", "already given"),
        ("P(A) = 0.4; P(C | A) = 0.6", "0.6", "does not give P(C | not A)"),
        ("P(A, C) = 0.4; P(A, ~C) = 0.3; P(~A, C) = 0.3", "0.4", "does not give P(not A and not C)"),
        ("P(C | A) = 0.6; P(C | not A) = 0.2", "A", "says nothing of A"),
        ("P(A | C) = 1; P(A | ~C) = 0; P(C | A) = 1; P(C | ~A) = 0", "P(A | C)", "cycle"),
        ("P(A) = 1.2", "1.2", "between 0 and 1"),
        ("var X: a, b, c; P(X = a) = 0.7; P(X = b) = 0.4", "0.4", "sums to 1.1"),
        ("P(A) = 0.2; P(B) = P(A)", "P(A)", "its own probabilities"),
        ('prior "missing.bif"', 'prior "missing.bif"', "missing.bif"),
    ],
)
def test_errors_point_at_the_spot_and_name_the_repair(text, spot, words):
    with pytest.raises(ifthen.InputError) as caught:
        ifthen.parse(text, "mine.ifthen").solve()
    error = caught.value
    assert words in str(error)
    assert error.span.text == spot
    assert (error.file, error.line) == ("mine.ifthen", text.count("\n") + 1)
    assert text.splitlines()[-1][error.column - 1 :].startswith(spot)


@pytest.mark.parametrize(
    "phrase", ["(" * 5000 + "1", "-" * 5000 + "1", "2^" * 5000 + "1", "1" + "*2" * 5000, "Q(" + "~" * 5000]
)
def test_deep_nesting_is_refused(phrase):
    with pytest.raises(ifthen.LimitError, match="nested"):
        ifthen.parse(T + "ask " + phrase)


def test_long_models_need_no_recursion():
    lets = "let x0 = 0.5\n" + "".join(f"let x{i + 1} = (x{i} + x{i}) / 2\n" for i in range(2000))
    model = ifthen.parse(T + lets + "learn Q(A) = x2000\n")
    assert model.solve().ask("+".join(["Q(A)"] * 2000)) == pytest.approx(1000)


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(min_size=1))
def test_any_name_can_be_quoted(name):
    assert parse_event(quoted(name)).text == name


@settings(derandomize=True, database=None, deadline=None)
@given(st.text())
def test_arbitrary_text_gives_a_model_or_an_input_error(text):
    for whole in (text, T + "learn " + text, T + "ask " + text):
        try:
            assert isinstance(ifthen.parse(whole), ifthen.Model)
        except ifthen.InputError as error:
            assert error.message


def test_mutated_models_give_a_result_or_our_own_error():
    """Set IFTHEN_FUZZ for a longer run."""
    texts = [re.sub(r"#.*\n", "", examples.text(name)) for name in examples.names()]
    texts = [text for text in texts if len(text) < 700 and '"' not in text]
    texts.append(
        T + "let s = 0.5; learn if A then C; minor premise with strength s; ask MP - MT; assume s > P(A)"
    )
    pieces = [re.findall(r"[\w.]+|\n|\S", text) for text in texts]
    words = sorted({word for own in pieces for word in own})
    words += re.findall(
        r"\S+", "0 1 1e-300 1e300 - ^ / * log sqrt mean < >= != ; then likelihood ratio implies as"
    )
    rng, solved = random.Random(0), 0
    for _ in range(count := int(os.environ.get("IFTHEN_FUZZ", 4000))):
        own = list(rng.choice(pieces))
        for _ in range(rng.randint(1, 3)):
            at, other = rng.randrange(len(own)), rng.randrange(len(own))
            own[at : at + rng.randint(0, 2)] = rng.choice(
                [[], [rng.choice(words)], own[other : other + rng.randint(1, 8)]]
            )
        text = re.sub(r"([<>!]) =", r"\1=", " ".join(own))
        try:
            result = ifthen.parse(text).solve(divergence=rng.choice(["kl", "chi2", "inverse-kl"]))
            assert all(answer.posterior == answer.posterior for answer in result.answers())
            assert all(statement.meaning for statement in result.statements)
            solved += 1
        except ifthen.Error as error:
            assert str(error)
        except Exception as error:
            pytest.fail(f"{error!r} on\n{text}")
    assert solved > count / 100
