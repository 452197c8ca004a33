"""The four inferences, in Python and on the command line."""

import json

import numpy as np
import paper_formulas as f
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from support import SHARED, T, needs_shared

import ifthen
from ifthen.cli import main

PRIOR = ifthen.parse(T)


def run(*arguments):
    return CliRunner().invoke(main, ["arguments", *map(str, arguments)], catch_exceptions=False)


def values(found):
    return list(found.endorsements.values())


def test_the_papers_case():
    found = PRIOR.arguments("A", "C", minor=0.5)
    assert_allclose(values(found), f.endorsements(0.4, 0.6, 0.2, 0.5))
    assert list(found.differences) == ["MP - DA", "MP - AC", "MP - MT", "DA - AC", "DA - MT", "AC - MT"]
    assert (found.order, found.mp_beats_mt, found.at_once) == ("MT > MP > DA > AC", False, True)
    assert found.priors == pytest.approx({"MP": 0.36, "DA": 0.64, "AC": 0.4, "MT": 0.6})


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize("settings", [{}, {"divergence": "hellinger", "reading": "material"}])
def test_each_is_the_update_by_its_premises(at_once, settings):
    found = PRIOR.arguments("A", "C", major=0.7, minor=0.3, at_once=at_once, **settings)
    forms = [("A", "C"), ("not A", "not C"), ("C", "A"), ("not C", "not A")]
    for value, (premise, conclusion) in zip(values(found), forms, strict=True):
        major, minor = "if A then C with strength 0.7", f"{premise} with strength 0.3"
        model = PRIOR.learn(major, minor) if at_once else PRIOR.learn(major).learn(minor)
        assert value == pytest.approx(model.solve(**settings).ask(f"Q({conclusion})"))


def test_the_models_own_conditional_is_learned_once():
    model = ifthen.load("ski-trip")
    own = model.solve()
    for found in (model.arguments(), model.arguments("E", "S"), model.arguments("E = true", "S", major="s")):
        assert_allclose(values(found), [own.ask(name) for name in found.endorsements])
        assert found.endorsements["MP"] == pytest.approx(0.7)
    assert model.arguments(major=0.25).endorsements["MP"] == pytest.approx(0.55)


def test_an_earlier_conditional_can_be_chosen():
    model = (
        ifthen.parse(f.CHAIN).learn("if E then S with strength 0.5").learn("if S then B with strength 0.5")
    )
    result = model.solve()
    assert model.arguments().endorsements["MP"] == pytest.approx(result.ask("Q(B | S)"))
    assert model.arguments("E", "S").endorsements["MT"] == pytest.approx(result.ask("Q(not E | not S)"))


@needs_shared
def test_any_events_of_a_network():
    asia = ifthen.load(SHARED / "networks" / "asia.bif.gz")
    found = asia.arguments("smoke or asia", "dysp = yes", major="probability 0.9")
    result = asia.learn("Q(dysp | smoke or asia) = 0.9").solve()
    assert found.endorsements["MT"] == pytest.approx(result.ask("Q(not smoke, not asia | not dysp)"))


def test_the_strengths_can_be_swept():
    data = PRIOR.argued("A", "C", minor=1).sweep({"minor": [0.1, 0.6]})
    mp, *_, mt = f.endorsements(0.4, 0.6, 0.2, np.array([0.1, 0.6]))
    assert_allclose(data["MP - MT"], mp - mt)


def test_a_conflict_names_its_inference():
    with pytest.raises(ifthen.Conflict, match=r"(?s)\(DA\).*in turn"):
        PRIOR.arguments("A", "C", major=0.5, at_once=True)
    outcome = run("four-inferences", "--major", "0.5", "--minor", "1")
    assert outcome.exit_code == 3 and "0.8000" in outcome.stdout and "conflict" in outcome.stdout


@pytest.mark.parametrize(
    ("events", "more", "message"),
    [
        ((), {}, "learns no conditional"),
        (("A",), {}, "Only half"),
        (("A", "Z"), {}, "no variable Z"),
        (("A", "C"), {"minor": 1.5}, "between 0 and 1"),
        (("A", "C"), {"major": "z"}, "no parameter z"),
        (("A", "C"), {"minor": [0.5]}, "between 0 and 1"),
    ],
)
def test_bad_arguments(events, more, message):
    with pytest.raises(ifthen.InputError, match=message):
        PRIOR.arguments(*events, **more)


def test_the_command():
    assert "MP > MT > AC > DA. MP beats MT, by 0.09." in run("four-inferences").stdout
    assert "MP ties with MT" in run("four-inferences", "--set", "k=1").stdout
    summary = json.loads(run("four-inferences", "--json", "--set", "a=0.3").stdout)
    assert_allclose(list(summary["endorsements"].values()), f.endorsements(0.3, 0.6, 0.2, 0.5))
    assert summary["mp_beats_mt"] is False
    several = run("four-inferences", "--major", "probability 0.9", "--divergence", "kl,inverse-kl").stdout
    assert "0.7299" in several and "0.7478" in several


def test_where_the_asymmetry_flips(tmp_path):
    assert "flips at a = 0.5714." in run("four-inferences", "--over", "a").stdout  # a + c = 1 at a = 4/7
    grid = ["--over", "a=0.05:0.95:10", "--over", "p=0.01:0.91:10"]
    shown = run("four-inferences", *grid, "--plot", tmp_path / "flip.svg").stdout
    a, p = np.meshgrid(np.linspace(0.05, 0.95, 10), np.linspace(0.91, 0.01, 10))
    expected = np.where(a + a * p + (1 - a) * 0.2 > 1, "+", "-").repeat(6, axis=1)
    assert [line.split(" | ")[1] for line in shown.splitlines() if " | " in line] == list(
        map("".join, expected)
    )
    assert "MP &gt; MT" in (tmp_path / "flip.svg").read_text()
    assert "they tie at 1" in run("four-inferences", "--over", "minor=0:1:3").stdout
