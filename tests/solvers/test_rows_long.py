"""The paths that only long tables take: merging rows into cells, and the solver's short cut."""

import numpy as np
import pandas as pd
import pytest
from support import DIVERGENCES

import ifthen
from ifthen.engine.backends.packed import OnPacked
from ifthen.solvers.duals.sampled import SampledDual
from ifthen.worlds.beliefs import Worlds
from ifthen.worlds.cells import Cells
from ifthen.worlds.features import All, Compares, Is, Not, Value

COUNT = 70_000


@pytest.mark.parametrize("seed", range(25))
def test_cells_merge_the_rows_that_are_alike_and_no_others(seed):
    rng, size = np.random.default_rng(seed), 9000
    states = {"a": 2, "b": 5, "c": 300, **{f"t{i}": 2 for i in range(12)}}
    columns = {name: rng.integers(0, n, size).astype(np.min_scalar_type(n)) for name, n in states.items()}
    columns |= {"age": rng.integers(-5, 60, size) * 1.0, "score": rng.integers(0, 9, size) / 8}
    events = [Is(name, tuple((rng.random(n) < 0.4).tolist())) for name, n in states.items() for _ in range(2)]
    choices = [*events, Not(Compares("age", ">", 30)), All((events[0], events[3])), All(())]
    choices += [Value("age", ()), Value("score", (), events[2]), Value("c", tuple(np.arange(300) / 2))] * 2
    features = [choices[i] for i in rng.integers(0, len(choices), 1 + seed)]
    cells = Cells(Worlds(columns, (size,)), features)
    values = np.array([np.broadcast_to(feature.on(columns), size) for feature in features], dtype=float)
    assert (np.array([cells.values(feature) for feature in features])[:, cells.index] == values).all()
    distinct = np.unique(values, axis=1).shape[1]
    assert cells.count == distinct or (cells.count == size and distinct > 0.75 * size)
    assert (cells.totals(np.ones((size, 1)))[:, 0] == np.bincount(cells.index)).all()


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(size=(COUNT, 3)), columns=["x", "y", "z"])
    frame = frame.assign(
        a=rng.random(COUNT) < frame.x, rare=np.arange(COUNT) < 2, w=rng.uniform(0.5, 2, COUNT)
    )
    return ifthen.from_rows(frame.assign(huge=frame.z * 1e25), weight="w")


MILD = ["mean(x) = 0.53", "mean(y | a) >= 0.52", "mean(z) <= 0.9", "Q(a) = 0.55"]


@pytest.mark.parametrize(
    ("statements", "divergence", "short"),
    [
        *[(MILD, divergence, True) for divergence in DIVERGENCES],
        ([*MILD, "Q(not a) = 0.45"], "kl", True),
        ([*MILD, "mean(huge) = 4.5e24"], "kl", True),
        ([*MILD, "mean(z) >= 0.4999"], "kl", True),
        (["mean(x) = 0.8"], "chi2", True),
        (["mean(x) = 0.97", "mean(y) = 0.1"], "kl", None),
        (["mean(x) = 0.8"], "inverse-kl", None),
        ([*MILD, "Q(rare) = 0.01"], "kl", None),
    ],
)
def test_the_short_cut_gives_the_usual_answer(model, monkeypatch, statements, divergence, short):
    found, measure = [], SampledDual.measure
    monkeypatch.setattr(SampledDual, "measure", lambda *state: found.append(measure(*state)) or found[-1])
    quick = model.learn(*statements).solve(divergence=divergence)
    assert not short or found[0][1][0] <= quick.residual < 1e-9
    monkeypatch.setattr(SampledDual, "suits", lambda dual: False)
    usual = model.learn(*statements).solve(divergence=divergence)
    assert np.abs(quick.weights() - usual.weights()).sum() < 1e-9
    assert quick.pulls[statements[0]] == pytest.approx(usual.pulls[statements[0]], abs=1e-6)


@pytest.mark.parametrize("divergence", ["kl", "chi2"])
def test_zeros_that_are_forced_among_many_rows_are_exact(model, divergence):
    result = model.learn("mean(x) = 0.53", "Q(y < 0.5) = 0.6", "Q(y < 0.51) = 0.6").solve(
        divergence=divergence
    )
    assert result.ask("Q(y >= 0.5 and y < 0.51)") == 0


def test_a_conflict_among_many_rows(model):
    with pytest.raises(ifthen.Conflict) as error:
        model.learn("mean(y) = 0.5", "mean(x) = 0.2", "Q(x > 0.5) = 0.6").solve()
    assert error.value.statements == ["mean(x) = 0.2", "Q(x > 0.5) = 0.6"]


def answers(seed, size, columns=25):
    """Correlated yes-or-no answers and a measurement, with weights of which some are 0."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(size, columns)) + 0.6 * rng.normal(size=(size, 1))
    frame = pd.DataFrame(scores > rng.uniform(-0.7, 0.7, columns)).add_prefix("x")
    frame = frame.assign(y=scores[:, 0], w=rng.uniform(size=size) * (rng.random(size) < 0.95))
    return rng, ifthen.from_rows(frame, weight="w")


def assert_as_unpacked(monkeypatch, model, packed):
    """Compare with the dense rows, which share no sums with the packed ones."""
    tried, fallbacks, listed = [], [], OnPacked.listed
    monkeypatch.setattr(OnPacked, "listed", lambda backend: fallbacks.append(1) or listed(backend))
    monkeypatch.setattr(
        OnPacked, "_packed", lambda backend, own=OnPacked._packed: tried.append(1) or own(backend)
    )

    quick = model.solve()
    assert tried and packed == (not fallbacks)
    monkeypatch.setattr(OnPacked, "suits", staticmethod(lambda *_: False))
    usual = model.solve()
    assert np.abs(quick.weights() - usual.weights()).sum() < 1e-10
    assert ((quick.weights() == 0) == (usual.weights() == 0)).all()
    assert quick.pulls == pytest.approx(usual.pulls, abs=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_packed_probabilities_give_the_usual_answer(monkeypatch, seed):
    rng, model = answers(seed, [3000, 40_000][seed % 2])
    shapes = ["Q(x{})", "Q(x{} | x0)", "Q(x{} or y > 0.5)", "Q(not x{} | y < 1)"]
    lines = [
        f"{rng.choice(shapes).format(i)} {rng.choice(['=', '=', '>=', '<='])} {rng.uniform(0.4, 0.7):.3f}"
        for i in range(1, 13 + seed)
    ]
    assert_as_unpacked(monkeypatch, model.learn(*lines, "x0 with likelihood ratio 2"), packed=True)


MANY = [f"Q(x{i}) = 0.45" for i in range(8, 20)] + ["Q(x0) = 0.45"]


@pytest.mark.parametrize(
    ("more", "packed"),
    [
        (["Q(x6) = 0.002"], True),
        (["Q(not x0) = 0.55"], False),
        (["Q(x0) >= 0.45"], False),
        (["Q(x0 and x6) = 0.45"], False),
        (["Q(x6 | x7) = 1"], False),
    ],
)
def test_repeats_and_forced_zeros_are_not_packed(monkeypatch, more, packed):
    assert_as_unpacked(monkeypatch, answers(0, 3000)[1].learn(*MANY, *more), packed)


def test_a_conflict_among_packed_probabilities():
    with pytest.raises(ifthen.Conflict) as error:
        answers(0, 3000)[1].learn(*MANY, "Q(x0 and x6) = 0.46").solve()
    assert error.value.statements == ["Q(x0) = 0.45", "Q(x0 and x6) = 0.46"]


def test_a_model_that_is_solved_again_keeps_its_cells_but_not_their_masses(monkeypatch):
    lines = "let s = 0.5 in [0, 1]; learn Q(x0) = s; then learn Q(x1 | x0) = 0.3"
    model, built = answers(0, 3000)[1].extend(lines), []
    model.solve()
    monkeypatch.setattr(Cells, "totals", lambda *given, own=Cells.totals: built.append(1) or own(*given))
    again = model.solve({"s": 0.2}).weights()
    assert len(built) == 1  # for the second stage, whose starting beliefs are new
    assert (again == answers(0, 3000)[1].extend(lines).solve({"s": 0.2}).weights()).all()
