"""The search for counterexamples, their confirmation, and `ifthen check`."""

import json
import shlex
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from claim_models import PAPERS, TWO, two
from cli_support import invoked

import ifthen
from ifthen.studies.tasks import Workers
from ifthen.views import verdicts as view
from ifthen.views.report import as_text

RAISED = "let k = 0.5; learn if A then C with strength k"


def searched(model, **options):
    return model.check(**{"points": 10_000, "proof_seconds": 0} | options)


def verdict(lines, **options):
    (found,) = searched(two(lines), **options)
    return found


@pytest.mark.parametrize(
    "lines",
    [
        "claim 1 + a^100 > 1",
        "claim 1 + exp(-1000 / a) > 1",
        "claim 1 + 1e-100 > 1",
        "claim a + p - p = a",
        "let x = 0.5 in [1/3, 1]; claim x >= 1/3",
        "let x = sqrt(2); claim x^2 = 2",
        "assume a + p = 1; claim a * p <= 1/4",
        "assume a^2 + p^2 = 0.7; claim a^2 = 0.7 - p^2",
        "learn A with likelihood ratio exp(300 * p); claim Q(A) < 1",
        f"{RAISED}; claim Q(A) < P(A)",
        f"{RAISED}; claim Q(A) != P(A)",
        f"{RAISED}; claim (Q(C | not A) - q) * 1e60 = 0",
        f"{RAISED}; claim sqrt(abs(Q(C | not A) - q)) = 0",
        f"{RAISED}; divergence inverse-kl; claim Q(A) = a",
        f"{RAISED}; divergence jensen-shannon; claim Q(C | A) increases with k",
        "learn if A then C with probability 0.9; divergence alpha(1/3); "
        "claim Q(A) = a / (a + (1 - a) * (0.9^(1/3) * p^(2/3) + 0.1^(1/3) * (1 - p)^(2/3))^(-3/2))",
    ],
)
def test_rounding_does_not_refute_a_true_claim(lines):
    found = verdict(lines)
    assert (found.status, found.counterexample) == ("unrefuted", None)
    assert found.margin >= 0
    assert found.points.decided > 500


@pytest.mark.parametrize(
    ("lines", "fails"),
    [
        ("claim a > 2e-6 or p < 1 - 2e-6", lambda a, p, **_: a <= 2e-6 and p >= 1 - 2e-6),
        ("let x = 0.5 in [1/3, 1]; claim x > 1/3", lambda x, **_: x == 1 / 3),
        ("let x = 9 in [0, 1e6]; claim x < 123456", lambda x, **_: x >= 123456 and x % 1e5 == 0),
        ("claim a^2 != 0.5", lambda a, **_: a == 0.5**0.5),
        ("claim p = q implies a + p != 0.777", lambda a, p, q: p == q and round(a + p, 15) == 0.777),
        ("claim (a - 0.31415)^2 + (p - 0.2718)^2 > 1e-10", lambda a, p, **_: abs(a - 0.31415) < 1e-5),
        ("assume a + p = 1; claim a * p < 1/4", lambda a, p, **_: a == p == 0.5),
        ("assume a^2 + p^2 = 0.7; assume q = a * p; claim q < 0.349", lambda a, p, q: 0.349 <= q <= 0.35),
        ("assume abs(a - 0.31415) < 1e-9; claim a * p < 0.3", lambda a, p, **_: a == 0.31415 and p > 0.95),
        ("assume a = 0.123 or a = 0.7771; claim a < 0.5", lambda a, **_: a == 0.7771),
        ("assume P(C) < 1e-4; claim p < 0.5", lambda a, p, q: p >= 0.5 and a * p + (1 - a) * q < 1e-4),
        (f"{RAISED}; claim Q(C | not A) > q", lambda **point: all(round(x, 1) == x for x in point.values())),
        (f"{RAISED}; assume Q(A) > 0.5; claim a > 0.51", lambda a, **_: 0.5 < a <= 0.51),
        (f"{RAISED}; let r = 0.5 in [-1, 2]; divergence alpha(r); claim Q(A) <= a", lambda r, **_: r < 0),
    ],
)
def test_finds_counterexamples_in_corners_at_ties_and_in_thin_regions(lines, fails):
    found = verdict(lines, points=20_000)
    assert found.status == "refuted"
    assert fails(**found.counterexample)


def test_a_trend_is_refuted_by_two_points():
    model = two(f"{RAISED}; claim Q(C) increases with k")
    low, high = (witness.parameters for witness in searched(model)[0].witnesses)
    assert low["k"] < high["k"]
    assert low | {"k": 0} == high | {"k": 0}
    assert model.solve(low).ask("Q(C)") > model.solve(high).ask("Q(C)")


def test_a_level_stretch_is_not_an_increase():
    low, high = verdict("let x = 0.5; learn Q(A) >= x; claim Q(A) increases with x").witnesses
    assert low.values == high.values


def test_reports_the_share_the_margin_and_the_conflicts():
    assert verdict("assume a < 0.5; claim a < 0.1").share == pytest.approx(0.2, abs=0.03)
    assert verdict("claim (a - 0.437)^2 + 0.25 > 0").margin == pytest.approx(0.25, abs=1e-6)
    points = verdict("let x = 0.5; learn Q(A and C) = x; learn Q(A) = 0.5; claim Q(C) >= x").points
    assert 0.3 < points.conflicts / (points.conflicts + points.decided) < 0.6


def test_no_share_is_given_where_real_differences_pass_for_ties():
    # It holds on half of the space, but at the end of this chain mostly by less than the solver's accuracy.
    link = "let p{1} = 0.7; let q{1} = 0.2; P(X{1} | X{0}) = p{1}; P(X{1} | not X{0}) = q{1}"
    lines = ["P(X0) = 0.5", *(link.format(i, i + 1) for i in range(16)), "learn Q(X0) = 0.9"]
    (found,) = searched(ifthen.parse("\n".join(lines)), claims="Q(X16) > P(X16)")
    assert (found.status, found.share) == ("refuted", None)


def test_the_search_brings_many_parameters_to_one_end():
    names = [f"x{i}" for i in range(60)]
    model = ifthen.parse("".join(f"let {name} = 0.5; " for name in names) + "P(A) = x0")
    (found,) = searched(model, claims=f"{' + '.join(names)} < 58")
    assert sum(found.counterexample.values()) >= 58


def test_fixed_parameters_and_models_without_any():
    model = two("claim a + p < 1.5")
    assert searched(model, parameters={"a": 0.5})[0].status == "unrefuted"
    assert searched(model, parameters={"a": 0.6})[0].counterexample["a"] == 0.6
    bare = ifthen.parse("P(A) = 0.1; P(B) = 0.2; learn A")
    tie, truth = searched(bare, claims=["Q(B) > 0.2", "P(A) + P(B) = 0.3"])
    assert (tie.status, tie.counterexample) == ("refuted", {})
    assert (truth.status, truth.points.decided) == ("unrefuted", 1)


def test_a_prior_in_floats_is_neither_proved_of_nor_refuted_by_its_rounding():
    model = ifthen.from_table([[0.1, 0.2], [0.3, 0.4]], ["A", "C"]).learn("C")
    tie, wrong = model.check(claims=["Q(A) = 2/3", "Q(A) = 0.666666"])
    assert (tie.status, wrong.status) == ("unrefuted", "refuted")


def test_updates_that_cannot_be_batched_need_a_wide_margin():
    model = two("learn Q(C | A) >= Q(C | not A) + 0.2")
    tie, wrong = searched(model, claims=["Q(C | A) >= p", "a >= 0.5 implies Q(C) > 0.99"], points=10_000)
    assert (tie.status, wrong.status) == ("unrefuted", "refuted")
    assert "tolerance" in wrong.reason


def test_the_search_takes_the_points_at_which_statements_compromise():
    model = two("let x = 0.5; learn Q(A) = 0.9; learn Q(A) = x; claim Q(A) < 0.8")
    (found,) = searched(model, compromise=True, points=20_000)
    assert (found.status, found.points.conflicts) == ("refuted", 0)
    assert sum("gave way" in note for note in found.notes) == 1
    assert found.witnesses[0].values["Q(A)"] == pytest.approx((0.9 + found.counterexample["x"]) / 2)


def test_says_when_a_claim_fails_everywhere_by_too_little_to_confirm():
    found = verdict("let x = 0.5; learn Q(C) = x; change only C; claim Q(A) > a", points=2000)
    assert found.status == "unrefuted"
    assert "failed at every" in found.reason
    assert not any("proved" in note for note in found.notes)


def test_a_generator_of_ones_own():
    model = two(f"{RAISED}; claim Q(C | not A) = q; claim Q(A) > a")
    found = searched(model, divergence=lambda ratio: (ratio - 1) ** 2, points=200)
    assert [each.status for each in found] == ["unrefuted", "refuted"]


def test_the_same_verdict_wherever_it_runs():
    model = two(f"{RAISED}; claim Q(A) < a + 0.01")
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        there = searched(model, points=60_000, executor=executor)
    assert there == searched(model, points=60_000, executor=Workers(cores=1))
    assert there[0].points.decided > 55_000


@pytest.mark.parametrize(
    ("lines", "options", "error", "message"),
    [
        ("ask Q(A)", {}, ifthen.InputError, "no claims"),
        ("ask Q(A)", {"claims": "Q(A)"}, ifthen.InputError, "Expected a comparison"),
        ("ask Q(A)", {"claims": "a > 0; learn A"}, ifthen.InputError, "end of the line"),
        ("assume a > 0.6; assume a < 0.5; claim a > 2", {}, ifthen.InputError, "satisfy the assumptions"),
        ("assume a = 1; claim a > 2", {"proof_seconds": 5}, ifthen.InputError, "satisfy the assumptions"),
        ("assume a = p; claim q increases with p", {}, ifthen.InputError, "two values of p"),
        ("claim q increases with p", {"parameters": {"p": 0.5}}, ifthen.InputError, "p is fixed"),
        ("learn Q(A) = 0.5; learn Q(A) = 0.6; claim Q(C) > 2", {}, ifthen.Conflict, "cannot hold together"),
        ("learn A; claim Q(C | not A) > 2", {"proof_seconds": 5}, ifthen.InputError, "rules out not A"),
        ("claim a > 0", {"points": 0}, ifthen.InputError, "number of points"),
        ("claim a > 0", {"points": 10**12}, ifthen.LimitError, "Too many points"),
        ("claim a > 0", {"seed": -1}, ifthen.InputError, "seed"),
        ("claim a > 0", {"proof_seconds": float("nan")}, ifthen.InputError, "time for a proof"),
    ],
)
def test_errors_in_place_of_empty_verdicts(lines, options, error, message):
    with pytest.raises(error, match=message):
        searched(two(lines), **{"points": 2000} | options)


def test_the_printed_command_reproduces_the_counterexample(tmp_path):
    path = tmp_path / "it's $(odd).ifthen"
    path.write_text(f"{TWO}; let k = 0.5 in [1/3, 1]; ask 1 / (1 - k)")
    learned = ["--learn", "if A then C with strength k", "--reading", "conjunction", "--divergence", "chi2"]
    claims = ["--claim", "-Q(A | C) > -(1 - 0 * a)", "--claim", "k > 1/3 or Q(C) < (a - p) * q"]
    result = invoked("check", path, *learned, *claims, "--json")
    assert result.exit_code == 1
    verdicts = json.loads(result.stdout)["verdicts"]
    assert [each["counterexample"]["k"] for each in verdicts] == [1, 1 / 3]
    for each in verdicts:
        program, *words = shlex.split(each["commands"][0])
        assert program == "ifthen"
        assert json.loads(invoked(*words, "--json").stdout)["answers"] == pytest.approx(
            each["witnesses"][0]["values"]
        )


def test_an_unrefuted_claim_is_not_worded_as_a_proof():
    result = invoked("check", "ski-trip", "--assume", "s > 0", "--points", 5000, "--proof-seconds", 0)
    text = " ".join(result.stdout.split())
    assert result.exit_code == 0
    assert text.startswith("unrefuted Q(S | E) >= P(S | E) No counterexample at")
    assert "narrowest margin" in text
    assert "proved" not in text


def test_the_disabler_inequality_as_printed_is_refuted():
    text = (PAPERS / "2019-disabler.ifthen").read_text(encoding="utf-8")
    model = ifthen.parse("\n".join(line for line in text.splitlines() if "# correction" not in line))
    a, d, alpha, _ = model.check(executor=Workers(cores=1))[0].counterexample.values()
    assert a * d * (1 - alpha) < (1 - a) * (1 - d) < a * (1 - alpha)


LIKELY = "let h = 0.3; let k = 4; P(H) = h; learn H with likelihood ratio k; claim Q(H) > P(H)"


def test_every_interface_says_what_ranged_and_what_was_fixed(tmp_path):
    (path := tmp_path / "likely.ifthen").write_text(LIKELY)
    scope, model = "for h in (0, 1), at k = 4", ifthen.load(path)
    verdicts, (form,) = model.check(points=100), model.derive()
    assert (verdicts[0].status, verdicts[0].scope, form.scope) == ("proved", scope, scope)
    assert f"always, {scope}" in form.text
    assert scope in verdicts._repr_html_()
    assert scope in invoked("check", path, "--points", 100).stdout
    assert scope in invoked("derive", path, "--ask", "Q(H)").stdout
    assert "k = 4" in invoked("derive", path, "--latex").stdout
    (shown,) = json.loads(invoked("check", path, "--json", "--set", "h=1/3", "--assume", "k > h").stdout)[
        "verdicts"
    ]
    assert shown["scope"] == "at h = 1/3, k = 4, assuming k > h"
    assert shown["domain"] == {
        "ranges": {},
        "fixed": {"h": "1/3", "k": "4"},
        "assumptions": ["k > h"],
        "prior": None,
    }


@pytest.mark.parametrize(
    ("claim", "vacuous"),
    [
        ("P(C | A) > P(C) and P(A | C) < P(A) implies P(C) = 7", True),
        ("a > 0.6 implies (a < 0.5 implies p > 2)", True),
        ("(a > p implies a > 0) and (a > 1 implies p > 2)", True),
        ("Q(C) = 0 implies Q(A | C) = 7", True),  # wherever the conclusion has a value
        ("a = 0.123456 and p^2 = 0.5 implies p > a", False),
        ("a > p implies a > 0", False),
    ],
)
def test_says_when_the_antecedent_never_holds(claim, vacuous):
    model = two(f"let x = 0.5 in [0, 1]; learn Q(C) = x; claim {claim}")
    (found,), (unproved,) = model.check(points=2000), searched(model)
    assert (found.status, found.vacuous, unproved.vacuous) == ("proved", vacuous, None if vacuous else False)
    assert (
        "Q(C) = 0" in claim
        or any("never holds" in note for note in model.derive(ask=claim)[0].notes) == vacuous
    )
    assert ("antecedent never holds" in as_text(view.report([found]))) == vacuous


def test_a_claim_that_cannot_be_judged_marks_only_its_line(tmp_path):
    (path := tmp_path / "some.ifthen").write_text(f"{TWO}; learn A\nclaim Q(C | not A) > 0\nclaim Q(C) = p")
    result = invoked("check", path, "--points", 100, "--json")
    first, second = json.loads(result.stdout)["verdicts"]
    assert (result.exit_code, first["status"], first["line"], second["status"]) == (
        2,
        "unjudged",
        2,
        "proved",
    )
    assert "rules out not A" in first["reason"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("learn if A then C; divergence inverse-kl", "infinite"),
        ("let k = 0.5 in (0, 1]; learn if A then C with strength k; divergence neyman", "infinite"),
        ("learn Q(A) < 0.1", "include equality"),
    ],
)
def test_notes_reach_verdicts_and_formulas(tmp_path, lines, words):
    (path := tmp_path / "noted.ifthen").write_text(f"{TWO}; {lines}; claim Q(A) < 1")
    for command in (["check", path, "--points", 500], ["derive", path]):
        assert words in " ".join(invoked(*command).stdout.split())
        ((shown,),) = json.loads(invoked(*command, "--json").stdout).values()
        assert any(words in note for note in shown["notes"])
