"""`derive`, against the papers' formulas and against single updates."""

import json
import os
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest
import sympy
from claim_models import SKI, TWO, two
from click.testing import CliRunner

import ifthen
from ifthen.cli import main
from ifthen.studies.closed_forms import ClosedForm, pieces, projection
from ifthen.studies.closed_forms.any_prior import FreePrior

a, p, q, k, x, e, p1, q1, p2, q2 = sympy.symbols("a p q k x e p1 q1 p2 q2")


def up(value):
    return k + (1 - k) * value


def same(form, expected):
    return sympy.cancel(form.expression - expected) == 0


def test_the_four_inferences():
    model = two("let k = 0.5 in (0, 1]; learn if A then C; minor premise with strength k")
    c = a * p + (1 - a) * q
    *forms, gap = model.derive(ask=["MP", "DA", "AC", "MT", "MP > MT"])
    expected = [up(a + (1 - a) * q), (1 - q) * (1 - (1 - k) * a), up(c) * a * p / c, 1 - (1 - k) * a * p]
    assert all(map(same, forms, expected))
    assert gap.text.splitlines() == [
        "MP - MT = (1 - k)*(a*p - (1 - a)*(1 - q))",
        "  so MP > MT exactly when k < 1 and a*p > (1 - a)*(1 - q)",
    ]


def test_the_ski_trip_with_the_conjunction_raised():
    v, w, t = (1 - p1) * q2, q1 * p2 + (1 - q1) * q2, up(e * p1)
    (form,) = ifthen.parse(SKI).derive(ask="Q(E)", reading="conjunction", divergence="jensen-shannon")
    assert same(form, (e * v + (1 - e) * w * t) / (e * v + (1 - e) * w))


@pytest.mark.parametrize(
    ("divergence", "expected"),
    [
        ("kl", 0.3471128691),
        ("inverse-kl", 0.4),
        ("hellinger", 0.3681387155),
        ("chi2", 0.3265306122),
        ("neyman", 0.4852813742),
    ],
)
def test_an_uncertain_conditional(divergence, expected):
    (form,) = two("let x = 0.5; learn Q(C | A) = x; ask Q(A)").derive(divergence=divergence)
    assert float(form.expression.subs({a: 0.4, p: 0.6, x: 0.9})) == pytest.approx(expected, abs=1e-10)


FOUR = """
let a = 0.3; let b = 0.6; let k = 0.5 in [0, 1]
P(A) = a; P(B | A) = b; P(B | not A) = 0.2; P(C | B) = 0.7; P(C | not B) = a
P(D | A and C) = 0.9; P(D | not (A and C)) = 0.1
"""


@pytest.mark.parametrize(
    "text",
    [
        f"{FOUR} learn D or B; learn if B then C with strength k; divergence hellinger; ask Q(A | D)",
        f"{FOUR} learn if B then C; learn Q(A and D) = k / 2; learn Q(not A) = 0.25; ask Q(C)",
        f"{FOUR} learn D with likelihood ratio 3; then learn if B then C with probability k; ask Q(A)",
        f"{TWO}; let x = 0.5; learn Q(C | A) >= x; ask Q(A)",
        f"{TWO}; let x = 0.5; learn Q(C | A) = x; learn Q(C | not A) = 0.5; ask log(Q(A))",
        f"{TWO}; learn 0.2 <= Q(A) <= 0.6; ask Q(C)",
        f"{TWO}; let k = 0.5 in [0, 1]; learn if A then C with strength k; divergence inverse-kl; ask Q(A)",
        f"{TWO}; let r = 0.5 in [-1, 3]; learn Q(C | A) = 0.9; divergence alpha(r); ask Q(A)",
    ],
)
def test_new_stories_agree_with_single_updates_on_every_piece(text):
    model = ifthen.parse(text)
    (form,) = model.derive()
    random = np.random.default_rng(0)
    for _ in range(12):
        grids = {name: np.arange(-10, 31) / (2 if name in "kr" else 10) for name in model.parameters}
        point = {
            n: random.choice([v for v in grid if v in model.parameters[n].range]) for n, grid in grids.items()
        }
        exact = {sympy.Symbol(name): sympy.Rational(str(value)) for name, value in point.items()}
        piece = next(each for each in form.pieces if each.condition.subs(exact))
        value = piece.expression.xreplace(form.where).xreplace(exact)
        assert float(value) == pytest.approx(model.solve(point).ask(form.question), rel=1e-8, abs=1e-12)


def test_the_text_is_in_the_language_of_models():
    model = two('let "a**b" = 0.5; learn A with probability "a**b"; ask Q(C)^2 * exp(1) / sqrt(p)')
    (form,) = model.derive()
    question, text = form.text.split(" = ")
    assert model.solve().ask(text) == pytest.approx(model.solve().ask(question))


def test_pieces_assumptions_and_fixed_parameters():
    model = two("let x = 0.5; learn Q(A) >= x; ask Q(A)")
    assert model.derive()[0].text == "Q(A) = x   if a < x\n       a   otherwise"
    assert model.extend("assume x >= a").derive()[0].expression == x
    assert model.derive({"a": 0.1, "x": Fraction(1, 3)})[0].expression == sympy.Rational(1, 3)


def test_latex_keeps_names_as_text():
    model = two(r'let "\input{x}" = 0.5; let alpha = 0.5; ask "\input{x}" * alpha as "50% \def"')
    (form,) = model.derive()
    assert r"\input" not in form.latex
    assert r"\def" not in form.latex
    assert r"\%" in form.latex
    assert r"\alpha" in form.latex


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("learn Q(C | A) = 0.9; learn Q(C) = 0.5", "proportions within separate events"),
        ("learn Q(C | A) = 0.9; divergence jensen-shannon", "power family"),
        ("P(B) = 0.3; learn Q(A and B) = 0.5; keep structure", "not convex"),
    ],
)
def test_says_where_none_is_known(lines, reason):
    (form,) = two(lines).derive(ask="Q(A)")
    assert form.expression is None
    assert reason in form.text


def test_a_wrong_formula_is_not_shown(monkeypatch):
    monkeypatch.setattr(projection, "_tilt", lambda new, old, power: new[0] / old[0])
    problem = two("learn Q(C | A) = 0.9; ask Q(A)").problem
    form = pieces.closed_form(problem, FreePrior({}), ClosedForm("Q(A)"), problem.questions[0].expression, "")
    assert not form.pieces
    assert "could not be confirmed" in form.reason


def test_a_question_without_a_value_spares_the_others():
    undefined, defined = two("learn A").derive(ask=["Q(C | not A)", "Q(C)"])
    assert (undefined.reason, defined.expression) == ("it has a value nowhere", p)


def test_errors():
    with pytest.raises(ifthen.InputError, match="asks nothing"):
        two("learn A").derive()
    with pytest.raises(ifthen.Conflict):
        two("learn A; learn not A; ask Q(C)").derive()
    with pytest.raises(ifthen.InputError, match="assumptions"):
        two("assume a > 2; ask Q(C)").derive()
    with pytest.raises(ifthen.InputError, match="more than 0 seconds"):
        two("ask Q(C)").derive(seconds=0)


def test_the_command():
    def output(*words):
        return CliRunner().invoke(main, ["derive", "judy-benjamin", "--ask", "Q(not Red)", *words]).stdout

    assert output().startswith("Q(not Red) = L/(1 + L)\n  where L = ")
    assert output("--latex").startswith(r"Q ( \neg \text{Red} ) = \frac{L}{1 + L}")
    (form,) = json.loads(output("--json", "--divergence", "inverse-kl", "--set", "x=3/4"))["formulas"]
    assert form["pieces"][0]["expression"] == "1/2"


NAMES = """
let α = 0.4; let p_1 = 0.6; let Lambda = 0.2; let k' = 0.5 in (0, 1]; let "Größe #1" = 0.3; let n_max = 2
let ο = 0.5; let 雨 = 0.5; let θ_prior = 1/3
P(Rain) = α; P(C | Rain) = p_1; P(C | not Rain) = Lambda
learn if Rain then C; minor premise with strength k'
assume p_1 >= Lambda or ο < θ_prior
ask Q(Rain)^2 * k'^2 * "Größe #1" as "the chance of rain, or not (50% & more)"
ask sqrt(α) * exp(n_max * ο) * log(雨) * θ_prior as "my label"
claim MP > MT and Q(not Rain | C) >= 0
"""


def test_latex_sets_names_and_conditions_as_a_paper_would():
    _, labelled, gap, _ = ifthen.parse(NAMES).derive()
    assert labelled.latex.startswith(r"\text{my label} = ")
    assert all(part in gap.latex for part in [r"\alpha", "p_{1}", r"\Lambda", r"\text{ exactly when }"])


@pytest.mark.skipif(not (shutil.which("pdflatex") or os.environ.get("CI")), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    forms = [
        *ifthen.parse(NAMES).derive(),
        *two(r'let "\input{x}~^" = 0.5; learn Q(C | A) >= "\input{x}~^"; ask Q(A) as "$ | <"').derive(),
        *two("learn Q(C | A) = 0.9; learn Q(C) = 0.5; ask Q(A)").derive(),
        *ifthen.load("coherent-intervals").derive(),
        *ifthen.parse("var A; var B; prior any; learn A; ask Q(B)").derive(),
    ]
    body = "\n".join(rf"\[ {form.latex} \]" for form in forms)
    assert body.isascii()
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-no-shell-escape", "paper.tex"]
    status = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120, check=False).returncode
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert status == 0, log
    assert "Missing character" not in log


THREE = "var X: low, mid, high; P(X) = (0.2, 0.3, 0.5)"


@pytest.mark.parametrize(
    ("lines", "question", "expected"),
    [
        ("learn Q(C | A) = x with confidence k", "Q(C | A)", p + k * (x - p)),
        ("learn if A then C with confidence k", "Q(C | A)", up(p)),
        (
            "learn Q(A) = x with confidence 0.8; learn Q(A) = k with confidence 0.5",
            "Q(A)",
            (a + 4 * x + k) / 6,
        ),
        (
            "prior worth 100 cases; learn Q(C | A) = x from 40 cases",
            "Q(C | A)",
            (5 * a * p + 2 * x) / (5 * a + 2),
        ),
        ("assume x > a; learn Q(A) >= x with confidence k", "Q(A)", a + k * (x - a)),
        ("assume x < a; learn Q(A) >= x with confidence k", "Q(A)", a),
        ("learn Q(A) = x; learn Q(A) = 0.9 with confidence k", "Q(A)", x),
        ("learn Q(A) = x; learn Q(C) = 0.9 with confidence 0", "Q(A)", x),
        (f"{THREE}; learn Q(X) = (0.6, 0.3, 0.1) with confidence k", "Q(X = low)", (1 + 2 * k) / 5),
    ],
)
def test_partly_trusted_statements_on_one_quantity_end_at_their_pool(lines, question, expected):
    (form,) = two(f"let x = 0.5; let k = 0.5; {lines}").derive(ask=question)
    assert form.pieces, form.reason
    assert same(form, expected)


@pytest.mark.parametrize(
    ("lines", "question", "expected"),
    [
        ("learn Q(C | A) = x; change only C", "Q(C)", a * x + (1 - a) * q),
        ("learn Q(A) = x; keep tables C", "Q(C)", x * p + (1 - x) * q),
        ("learn Q(C | A) = x; learn Q(C | A) = k; compromise", "Q(C | A)", (x + k) / 2),
        ("learn Q(A) = x; learn Q(A) = k; compromise; divergence hellinger", "Q(A)", (x + k) / 2),
    ],
)
def test_kept_tables_and_compromises(lines, question, expected):
    (form,) = two(f"let x = 0.5 in [0, 1]; let k = 0.5; {lines}").derive(ask=question)
    assert form.pieces, form.reason
    assert same(form, expected)


def test_the_disabler_has_two_branches():
    a, d, alpha = sympy.symbols("a d alpha")
    (form,) = ifthen.load("car-disabler").derive(ask="Q(A)")
    assert {sympy.cancel(piece.expression) for piece in form.pieces} == {
        0,
        sympy.cancel(a * (1 - alpha) / (1 - a * alpha)),
    }
    assert form.expression.subs({a: 0.8, d: 0.1, alpha: 0.01}) == 0
    assert form.expression.subs({a: 0.9, d: 0.2, alpha: 0.01}) == pytest.approx(0.8990918264)


def test_a_closed_range_is_set_as_mathematics():
    (form,) = ifthen.parse("let x = 0.5 in [0, 1]; P(A) = x").derive(ask="P(A)")
    assert form.latex.endswith(r"x \in [ 0 , 1 ]")
