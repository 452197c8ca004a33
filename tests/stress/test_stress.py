"""A few random problems of every kind on every route, and those that have proved hardest."""

from contextlib import suppress

import pytest

import ifthen
from ifthen.engine import proximal
from ifthen.engine.backends import tree
from ifthen.errors import Unsolved
from stress import ranges, updates
from stress.routes import forced, model_on, solved, states
from stress.sample import ROUTES, SHARES, outcome

USUAL = {
    "updates": {"conflict", "interior"},
    "ranges": {"judged"},
    "trusted": {"judged"},
    "compromises": {"gave way"},
}
ROUNDED = [332, 9251, 11308, 11465, 12465, 23349, 25148, 76375, 96297, 2020398, 2062449, 2077227, 8078165]
ROUNDED += [20042040, 20045147, 20054926, 41017740, 41022740]
HARDEST = [
    *(("rounding", "updates", "table", seed) for seed in ROUNDED),
    ("an antecedent fades at the kink", "updates", "table", 2092208),
    ("two cells take turns at the kink", "updates", "table", 60032097),
    ("a cell comes back from far below any float", "updates", "table", 30038349),
    ("slopes differ by more than 80 digits", "updates", "table", 8066005),
    ("only exact numbers show a forced zero", "updates", "table", 30038267),
    ("only exact numbers show that a cell is possible", "updates", "table", 2074042),
    ("an idle bound forces a zero", "updates", "table", 30048156),
    ("a clash within rounding has a line to spare", "updates", "table", 30058474),
    ("rows all but repeat each other", "updates", "table", 50027205),
    ("rows all but repeat each other", "updates", "network", 42078400),
    ("rows all but repeat each other", "updates", "network", 21030450),
    ("rows all but repeat each other", "updates", "margins", 50105261),
    ("an antecedent underflows beside a certainty", "updates", "network", 50061234),
    ("a clash within rounding has a line to spare", "updates", "margins", 70124555),
    ("chi2 empties an antecedent that nothing rules out", "updates", "bounded rows", 70131770),
    ("a pivot is lost in rounding", "updates", "sampled rows", 80113341),
    ("opposed pulls amplify a miss", "updates", "margins", 80123403),
    ("a clash within rounding rules an antecedent out", "updates", "table", 90056712),
    ("a cell is near its pole", "updates", "margins alone", 47022153),
    ("only exact numbers show a forced zero", "updates", "sweep", 152031742),
    ("two rows rule out all their own worlds", "updates", "tree alone", 160093336),
    ("two rows rule out all their own worlds", "updates", "tree alone", 160094922),
    ("rows that are much alike amplify a miss", "updates", "sampled rows", 160115662),
    ("a row on vanishing worlds helps to force them", "updates", "large tree", 155189866),
    ("floats take a row for implied", "updates", "table", 180016301),
    ("repeated rows overshoot together", "updates", "tree alone", 180087467),
    ("margins all but repeat a conditional", "updates", "margins", 180126216),
    ("margins all but repeat a conditional", "updates", "margins", 270125965),
    ("a step moves multipliers and no slope", "updates", "margins alone", 180130780),
    ("the prior's own shares look like rounded targets", "updates", "margins", 190118370),
    ("a row helps to force a zero, and is not seen to", "updates", "tree alone", 230083423),
    ("a pivot is only rounding", "ranges", "tree alone", 190160780),
    ("a very thin set", "ranges", "table", 5000462),
    ("a very thin set", "ranges", "table", 5005842),
    ("the divisor is all but 0", "ranges", "margins alone", 50165100),
    ("a set without an interior", "ranges", "bounded rows", 50169212),
    ("whole steps swing for ever", "trusted", "table", 24006693),
    ("whole steps swing for ever", "trusted", "table", 34002699),
    ("small steps go round in a circle", "trusted", "table", 190180042),
    ("a value leaps about as its condition empties", "trusted", "table", 240181973),
    ("a value leaps about as its condition empties", "trusted", "margins alone", 240190765),
    ("an antecedent shrinks a billionfold", "trusted", "rows", 250188959),
    ("damping ties a multiplier of 0 to the others", "trusted", "bounded rows", 190191886),
    ("a held row has only empty worlds", "trusted", "bounded rows", 100191164),
    ("a multiplier is too small to matter", "trusted", "bounded rows", 140191782),
    ("whole steps swing for ever", "compromises", "table", 43027044),
    ("an antecedent swings as it vanishes", "compromises", "table", 43027373),
    ("a statement is to miss by very little", "compromises", "table", 44032257),
    ("a solve leaves as much undone as a step moves", "compromises", "bounded rows", 154000215),
    ("a step changes the variances a millionfold", "compromises", "large tree", 153000079),
    ("rows clash along a flat direction", "compromises", "large tree", 153000077),
    ("a needlessly hard pull loses a cell", "compromises", "large tree", 190197493),
    ("a chain of antecedents vanishes", "compromises", "rows", 210198524),
    ("an antecedent vanishes slowly", "compromises", "tree alone", 45027351),
    ("a vanishing cell leaves a trace", "compromises", "tree alone", 190196058),
    ("a vanishing cell leaves a trace", "compromises", "bounded rows", 220201747),
    ("the last solve leaves a trace", "compromises", "bounded rows", 230201227),
    ("one push leaves a trace that creeps", "compromises", "tree alone", 231492371),
    ("an emptied cell takes long to settle", "compromises", "rows", 231497640),
    ("implied rows send a step astray", "compromises", "bounded rows", 260201322),
    ("a bound that last digits leave loose forces a zero", "compromises", "bounded rows", 260201749),
    ("the simplex method goes round in a circle", "compromises", "tree alone", 46029035),
]


@pytest.mark.parametrize(("kind", "route"), ROUTES)
def test_random_problems_are_solved_or_rightly_refused(kind, route):
    found = set()
    for seed in range(12 * SHARES[kind][route]):
        try:
            found.add(outcome(kind, route, seed)[0])
        except (AssertionError, ifthen.Error) as error:
            pytest.fail(f"seed {seed}: {error}")
    assert found >= USUAL[kind]


@pytest.mark.parametrize(("why", "kind", "route", "seed"), HARDEST)
def test_the_hardest_problems(why, kind, route, seed):
    found, error = outcome(kind, route, seed)
    assert found != "conflict within rounding"
    assert error < 1e-9


def test_damping_does_not_hold_up_a_thin_direction():
    assert outcome("updates", "margins alone", 190131881)[0] == "interior"


def test_an_antecedent_that_underflows_is_no_clash():
    assert outcome("updates", "network", 21002846)[0] == "antecedent lost"


@pytest.mark.parametrize("route", ["table", "tree alone"])
def test_a_compromise_empties_a_cell_that_only_just_vanishes(route):
    lines = "Q(X != 0) = 0.7", "Q(X != 1) = 0.2", "Q(X = 3) = 0.1", "Q(X >= 2) = 0.2"
    with forced(route):
        result = model_on(route, [0.43, 0.1, 0.46, 0.01], lines).solve(compromise=True)
    assert [result.ask(f"Q(X = {x})") for x in range(4)] == pytest.approx([0.2, 0.7, 0, 0.1], abs=1e-13)


def test_a_compromise_that_stalls_is_not_taken_for_found(monkeypatch):
    monkeypatch.setattr(tree, "_SOFT_ITERATIONS", 0)
    with pytest.raises(ifthen.Conflict):
        outcome("compromises", "large tree", 153000077)


def test_a_compromise_that_loses_a_cell_is_not_taken_for_found(monkeypatch):
    monkeypatch.setattr(proximal, "_EARLY_STEPS", 10)  # so that the pull doubles while the values still move
    with suppress(ifthen.Conflict):
        assert outcome("compromises", "tree alone", 190197493)[0] == "gave way"


def test_an_end_that_rounding_has_hidden_is_an_error():
    prior, lines, _, event, given = ranges.problem(5006473)
    with forced("tree alone"), pytest.raises(Unsolved):
        model_on("tree alone", prior, lines).range(f"Q({states(event)} | {states(given)})")


def test_a_rare_target_keeps_its_digits_beside_rows_that_imply_it():
    rare = 6.979049497920086e-10
    lines = "Q(X >= 2) = 0.6350000005234289", "Q(X = 2) = 0.6349999998255239", f"Q(X = 3) = {rare}"
    result = model_on("table", [0.1, 0.2, 0.3, 0.4], lines).solve()
    assert result.ask("Q(X = 3)") == pytest.approx(rare, rel=1e-9, abs=0)


def test_a_set_thinner_than_rounding_is_not_taken_for_empty():
    lines = [
        "Q(X = 1) = 10000000/30000001",
        "Q(X = 0) >= 20000000/30000001",
        "Q(X = 1) <= 10000000/30000001",
        "Q(X = 0 | X != 1) >= 20000000/20000001",
    ]
    found = ifthen.from_table([0.2, 0.3, 0.5], ["X"]).learn(*lines).range("Q(X = 2 | X != 1)")
    assert found == pytest.approx([0, 1 / 20000001], rel=1e-9, abs=1e-18)


@pytest.mark.parametrize(("route", "seed"), [("table", 50027205), ("network", 42078400)])
def test_a_sweep_tells_apart_rows_that_all_but_repeat(route, seed):
    prior, statements, divergence, _ = updates.problem(seed, route)
    lines = [each.text for each in statements]
    swept, exact = (solved(way, prior, lines, divergence=divergence) for way in ("sweep", "table"))
    assert swept == pytest.approx(exact, rel=1e-9, abs=0)


@pytest.mark.parametrize("divergence", ["kl", "neyman"])
def test_each_hard_point_of_a_sweep_gets_its_own_exact_targets(divergence):
    """Some points have no value, and at the last two the targets leave nothing for X = 3."""
    lines = (
        "Q(X = 0) = sqrt(b) / 3",
        "Q(X = 1) = c / 1700009011",
        "Q(X = 2) = 1 - sqrt(b) / 3 - 11 / 1700009011",
    )
    model = ifthen.from_table([0.4, 0.3, 0.2, 0.1], ["X"]).extend("let b = 1; let c = 11").learn(*lines)
    swept = model.sweep({"c": [10, 11], "b": [-1, 1, 4]}, ["Q(X = 0)", "Q(X = 3)"], divergence=divergence)
    assert swept.sel(b=-1).status.values.ravel().tolist() == ["undefined"] * 2
    for b in 1, 4:
        assert swept.sel(b=b)["Q(X = 0)"].values.ravel() == pytest.approx([b**0.5 / 3] * 2, rel=1e-12)
        assert swept.sel(b=b)["Q(X = 3)"].values.ravel() == pytest.approx(
            [1 / 1700009011, 0], rel=1e-9, abs=0
        )
