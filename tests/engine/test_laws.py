"""Laws that hold of every update, and agreement with CVXPY, on seeded random problems."""

import cvxpy
import numpy as np
import pytest
from support import DIVERGENCES, SHARED, T, needs_shared

import ifthen
from ifthen.engine.plan import Plan
from ifthen.status import Status

NAMES = ["A", "B", "C", "D"]
WORLDS = dict(zip(NAMES, np.indices((2,) * 4).astype(bool), strict=True))
every_divergence = pytest.mark.parametrize("divergence", DIVERGENCES)


def random_table(rng):
    return rng.dirichlet(np.full(16, 2.0)).reshape((2,) * 4)


def random_statements(rng, witness, count=4):
    """Statements that the witness satisfies, each with its row and relation."""
    found = []
    for _ in range(count):
        x, y, z = rng.permutation(NAMES)[:3]
        text, event, given = [
            (f"Q({x} or {y})", WORLDS[x] | WORLDS[y], np.ones_like(WORLDS[x])),
            (f"Q({x} | not {y})", WORLDS[x], ~WORLDS[y]),
            (f"Q({x} | {y}, {z})", WORLDS[x], WORLDS[y] & WORLDS[z]),
        ][rng.integers(3)]
        target, relation = witness[event & given].sum() / witness[given].sum(), rng.choice(["=", "<=", ">="])
        found.append((f"{text} {relation} {target}", (given * (event - target)).ravel(), relation))
    return found


def posterior(prior, statements, divergence):
    return ifthen.from_table(prior, NAMES).learn(*statements).solve(divergence=divergence)


OBJECTIVES = {
    "kl": lambda q, p: cvxpy.sum(cvxpy.rel_entr(q, p)),
    "inverse-kl": lambda q, p: cvxpy.sum(cvxpy.rel_entr(p, q)),
    "hellinger": lambda q, p: 2 - 2 * np.sqrt(p) @ cvxpy.sqrt(q),
    "chi2": lambda q, p: cvxpy.sum(cvxpy.square(q - p) / p),
    "neyman": lambda q, p: p**2 @ cvxpy.inv_pos(q) - 1,
    "jensen-shannon": lambda q, p: (
        cvxpy.sum(cvxpy.rel_entr(q, (p + q) / 2) + cvxpy.rel_entr(p, (p + q) / 2)) / 2
    ),
    "alpha(3)": lambda q, p: (p @ cvxpy.power(q / p, 3) - 1) / 6,
    lambda r: (r - 1) * np.log(r): lambda q, p: cvxpy.sum(cvxpy.rel_entr(q, p) + cvxpy.rel_entr(p, q)),
}


@pytest.mark.parametrize("divergence", OBJECTIVES, ids=[*list(OBJECTIVES)[:-1], "own generator"])
def test_agrees_with_cvxpy(divergence):
    rng = np.random.default_rng(2)
    for _ in range(8):
        prior, statements = random_table(rng), random_statements(rng, random_table(rng))
        q = cvxpy.Variable(16, nonneg=True)
        rows = [
            {"=": row @ q == 0, "<=": row @ q <= 0, ">=": row @ q >= 0}[sign] for _, row, sign in statements
        ]
        least = cvxpy.Problem(
            cvxpy.Minimize(OBJECTIVES[divergence](q, prior.ravel())), [cvxpy.sum(q) == 1, *rows]
        )
        least.solve(solver="CLARABEL")
        result = posterior(prior, [text for text, *_ in statements], divergence)
        assert result.divergence == pytest.approx(least.value, abs=1e-6)
        assert result.table().ravel() == pytest.approx(q.value, abs=1e-4)


@every_divergence
@pytest.mark.parametrize("seed", range(5))
def test_laws(seed, divergence):
    rng = np.random.default_rng(seed)
    prior = random_table(rng)

    def table(*statements):
        return posterior(prior, statements, divergence).table()

    texts = [text for text, *_ in random_statements(rng, random_table(rng))]
    assert table(*texts) == pytest.approx(table(*rng.permutation(texts).tolist()), rel=1e-9)
    assert table(*[text for text, *_ in random_statements(rng, prior)]) == pytest.approx(prior, rel=1e-9)
    kept = prior * (WORLDS["A"] | ~WORLDS["C"])
    assert table("A or not C") == pytest.approx(kept / kept.sum(), rel=1e-12, abs=0)
    parts = {
        "A and B": WORLDS["A"] & WORLDS["B"],
        "A and not B": WORLDS["A"] & ~WORLDS["B"],
        "not A": ~WORLDS["A"],
    }
    masses = dict(zip(parts, rng.dirichlet(np.ones(3)), strict=True))
    jeffrey = sum(masses[text] * prior * part / prior[part].sum() for text, part in parts.items())
    assert table(*[f"Q({text}) = {mass}" for text, mass in masses.items()]) == pytest.approx(
        jeffrey, rel=1e-9
    )


@pytest.mark.parametrize(
    ("name", "generator"),
    [
        ("kl", lambda r: r * np.log(r)),
        ("inverse-kl", lambda r: -np.log(r)),
        ("hellinger", lambda r: (np.sqrt(r) - 1) ** 2),
        ("chi2", ifthen.Generator(lambda r: np.abs(r - 1) ** 2, derivative=lambda r: 2 * (r - 1))),
    ],
)
def test_a_generator_gives_its_divergence(name, generator):
    for statements in [["mean(Die) = 5.2"], ["Die != 3", "Q(Die = 1 | Die < 5) = 0.7"]]:
        model = ifthen.parse("var Die: 1, 2, 3, 4, 5, 6; prior uniform").learn(*statements)
        own, named = model.solve(divergence=generator), model.solve(divergence=name)
        assert own.table() == pytest.approx(named.table(), rel=1e-9, abs=0)
        assert own.divergence == pytest.approx(named.divergence, rel=1e-9)


@pytest.mark.parametrize(
    "generator", [lambda r: np.abs(r - 1), lambda r: -(r**2), lambda r: float(r), lambda r: 1]
)
def test_an_unfit_generator_is_refused(generator):
    with pytest.raises(ifthen.InputError, match="generator"):
        ifthen.parse(T).solve(divergence=generator)


@every_divergence
def test_a_batch_agrees_with_single_updates(divergence):
    lets = "let a = 0.4; let s = 0.5; let x = 0.5; let y = 0.5\n"
    stages = (
        "learn if A then C with strength s; learn x <= Q(C) <= y; then learn A with likelihood ratio 2 * x"
    )
    model = ifthen.parse(lets + T.replace("0.4", "a") + stages).ask("Q(A | not C) - P(A)")
    rng = np.random.default_rng(3)
    points = {name: rng.choice([0, 1e-9, 0.2, 0.5, 0.7, 0.9, 1, 1.1], 150) for name in "asxy"}
    plan = Plan(
        model.problem,
        [model.problem.questions[0].expression],
        model.problem.configured(divergence=divergence),
    )
    outcome = plan.evaluate(points)
    assert set(outcome.status) == {Status.SOLVED, Status.CONFLICT, Status.UNDEFINED, Status.INVALID}
    for index, (value, status) in enumerate(zip(outcome.values[0], outcome.status, strict=True)):
        try:
            (answer,) = model.solve({n: v[index] for n, v in points.items()}, divergence=divergence).answers()
        except ifthen.Error as error:
            assert np.isnan(value)
            assert (status == Status.CONFLICT) == isinstance(error, ifthen.Conflict)
        else:
            assert value == pytest.approx(answer.posterior, abs=1e-9)


@every_divergence
def test_a_batch_shares_forced_zeros_only_where_they_are_forced(divergence):
    model = ifthen.parse(T + "let k = 0.5; let gap = 0; learn Q(A) = k; learn Q(A and C) >= k - gap")
    plan = Plan(
        model.problem,
        [model.problem.question("Q(A, not C)").expression],
        model.problem.configured(divergence=divergence),
    )
    gaps = np.tile([0, 0, 0, 1e-9, 0, 0], 10)
    (found,) = plan.evaluate({"k": np.linspace(0.1, 0.9, 60), "gap": gaps}).values
    assert found == pytest.approx(gaps, rel=1e-5, abs=0)


def test_stages_measure_the_divergence_from_the_original_prior():
    prior = random_table(np.random.default_rng(4))
    result = posterior(
        prior, ["Q(A | B) = 0.9", "then learn Q(C) = 0.2", "D with likelihood ratio 3"], "hellinger"
    )
    assert result.divergence == pytest.approx(((np.sqrt(result.table()) - np.sqrt(prior)) ** 2).sum())


def test_a_wide_uniform_prior_is_never_enumerated():
    model = ifthen.parse("".join(f"var X{i}\n" for i in range(300)) + "prior uniform")
    result = model.learn("Q(X7 | X200) = 3/4").solve(divergence="hellinger")
    assert result.ask("Q(not X200)") == pytest.approx(0.5173271748)
    with pytest.raises(ifthen.LimitError):
        result.table()


@needs_shared
@every_divergence
def test_a_network_file_gives_the_same_as_its_table(divergence):
    network = ifthen.load(SHARED / "networks" / "asia.bif.gz")
    table = ifthen.from_table(network.solve().table(), network.variables)
    statements = ["Q(xray | smoke) = 0.3", "Q(dysp) >= 0.8", "not asia"]
    ours, reference = (model.learn(*statements).solve(divergence=divergence) for model in (network, table))
    assert ours.table() == pytest.approx(reference.table(), rel=1e-8, abs=0)


@pytest.mark.parametrize("divergence", ["kl", "inverse-kl", "chi2"])
def test_many_constraints(divergence):
    rng = np.random.default_rng(5)
    prior, witness = rng.dirichlet(np.ones(1000), 2).reshape(2, 10, 10, 10)
    model = ifthen.from_table(prior, ["X", "Y", "Z"])
    margins = {name: witness.sum(axis=tuple({0, 1, 2} - {axis})) for axis, name in enumerate("XYZ")}
    targets = {f"Q({name} = {state})": x for name in margins for state, x in enumerate(margins[name])}
    exact = [f"{term} = {x}" for term, x in targets.items()]

    bands = model.learn(*[f"{x - 0.002} <= {term} <= {x + 0.002}" for term, x in targets.items()])
    q = cvxpy.Variable(1000, nonneg=True)
    rows = np.array([axis.ravel() == state for axis in np.indices(prior.shape) for state in range(10)])
    within = [cvxpy.sum(q) == 1, cvxpy.abs(rows @ q - list(targets.values())) <= 0.002]
    least = cvxpy.Problem(cvxpy.Minimize(OBJECTIVES[divergence](q, prior.ravel())), within).solve("CLARABEL")
    assert bands.solve(divergence=divergence).divergence == pytest.approx(least, rel=1e-3)

    forced = model.learn(*exact, f"Q(X = 3, Y != 4) = {targets['Q(X = 3)']}").solve(divergence=divergence)
    assert forced.ask("Q(X = 3, Y = 4)") == 0
    with pytest.raises(ifthen.Conflict) as caught:
        model.learn(*exact, f"Q(X = 3, Y != 4) = {targets['Q(X = 3)'] + 1e-8}").solve(divergence=divergence)
    assert caught.value.statements[:-1] in (exact[3:4], exact[:3] + exact[4:10])
