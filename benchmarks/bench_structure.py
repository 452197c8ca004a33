"""Updates that are not convex, beside what a user would otherwise write: SciPy's SLSQP from many starts."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from harness import SHARED, Row, best_time
from scipy.optimize import minimize, minimize_scalar
from scipy.special import logsumexp, xlogy

import ifthen

STARTS = 20  # on the disabler, about a quarter of random starts find the optimum
PEER = f"SciPy SLSQP, {STARTS} starts"
A, D, C = np.array(list(product([False, True], repeat=3))).T
COLLIDER = """P(A) = 0.4; P(D) = 0.3
P(C | A, D) = 0.9; P(C | A, not D) = 0.6; P(C | not A, D) = 0.7; P(C | not A, not D) = 0.1
"""
ALARM = {
    "one marginal": ["Q(BP = LOW) = 0.6"],
    "a certain rule": ["if EXPCO2 = HIGH then BP = LOW"],
    "six statements": [
        "Q(BP = LOW) = 0.6",
        "Q(CVP) = (.2, .3, .5)",
        "Q(HRBP = HIGH | CO = LOW) = 0.3",
        "Q(HYPOVOLEMIA | BP = LOW) >= 0.5",
        "Q(EXPCO2 = LOW) <= 0.5",
        "Q(PRESS = HIGH) >= 0.1",
    ],
}


def collider(chances: np.ndarray) -> np.ndarray:
    """The joint, from P(A), P(D), and P(C) given neither, D alone, A alone and both."""
    a, d, c = chances[0], chances[1], chances[2:][2 * A + D]
    return np.where(A, a, 1 - a) * np.where(D, d, 1 - d) * np.where(C, c, 1 - c)


def slsqp(prior: np.ndarray, joint: Callable, size: int, constraint: Callable, kind: str) -> float:
    generator, best = np.random.default_rng(0), np.inf
    for _ in range(STARTS):
        with np.errstate(all="ignore"):
            found = minimize(
                lambda x: xlogy(q := joint(x), q / prior).sum(),
                generator.uniform(0.02, 0.98, size),
                method="SLSQP",
                bounds=[(0, 1)] * size,
                constraints={"type": kind, "fun": lambda x: constraint(joint(x))},
                options={"ftol": 1e-12},
            )
            if abs(constraint(joint(found.x))) < 1e-9 and found.fun < best:
                best = found.fun
    return best


def compared(work: str, model: ifthen.Model, peer: Callable[[], float]) -> Row:
    ours, result = best_time(model.solve, 10)
    theirs, divergence = best_time(peer)
    if result.divergence > divergence + 1e-6:
        raise AssertionError(f"{work}: the peer found {divergence}, against our {result.divergence}")
    remark = "proved global" if result.proved_global else "best of a search"
    return Row(
        work,
        ours,
        PEER,
        theirs,
        remark=f"{remark}; divergences differ by {abs(divergence - result.divergence):.0e}",
    )


def small_problems() -> Iterator[Row]:
    # The peer is given the disabler's easiest form: C is already false, so only Q(A) and Q(D) are free.
    prior = np.maximum(collider(np.array([0.9, 0.2, 0, 0, 0.9, 0.01])), 1e-300)
    yield compared(
        "car-disabler",
        ifthen.load("car-disabler"),
        lambda: slsqp(prior, lambda x: collider(np.r_[x, 0, 0, 0, 0]), 2, lambda q: q[A & ~D].sum(), "eq"),
    )
    prior = collider(np.array([0.4, 0.3, 0.1, 0.7, 0.6, 0.9]))
    yield compared(
        "keep a collider under one marginal",
        ifthen.parse(COLLIDER + "keep structure\nlearn Q(C) = 0.8"),
        lambda: slsqp(prior, collider, 6, lambda q: q[C].sum() - 0.8, "eq"),
    )

    def relevance(q: np.ndarray) -> float:
        return q[C & D].sum() / q[D].sum() - q[C & ~D].sum() / q[~D].sum() - 0.7

    yield compared(
        "relevance on eight worlds",
        ifthen.parse(COLLIDER + "learn Q(C | D) >= Q(C | not D) + 0.7"),
        lambda: slsqp(prior, lambda x: x / x.sum(), 8, relevance, "ineq"),
    )


def alone(work: str, model: ifthen.Model, target: str = "") -> Row:
    seconds, result = best_time(model.solve, 2)
    return Row(
        work, seconds, target=target, remark=f"KL {result.divergence:.4f}, residual {result.residual:.0e}"
    )


def with_all_margins(model: ifthen.Model) -> ifthen.Model:
    """The margins are those of the same graph with other tables, so they can be met."""
    prior, generator = model.solve().prior, np.random.default_rng(0)
    shaken = {name: table * generator.lognormal(0, 0.3, table.shape) for name, table in prior.tables.items()}
    other = replace(
        prior, tables={name: table / table.sum(-1, keepdims=True) for name, table in shaken.items()}
    )
    return model.learn(
        *(f"Q({name}) = {tuple(shares.tolist())}" for name, shares in other.marginals().items())
    )


def networks() -> Iterator[Row]:
    loaded = {
        name: ifthen.load(SHARED / "networks" / f"{name}.bif.gz") for name in ("alarm", "hepar2", "win95pts")
    }
    for name, statements in ALARM.items():
        yield alone(
            f"keep alarm's graph, {name}", loaded["alarm"].extend("keep structure").learn(*statements)
        )
    for name, model in loaded.items():
        yield alone(f"keep {name}'s graph, all margins", with_all_margins(model).extend("keep structure"))
    margins, panel, hepar2 = (
        ifthen.load(SHARED / "cases" / f"{name}.ifthen")
        for name in ("insurance_margins", "insurance_panel", "hepar2_panel")
    )
    yield alone("keep insurance's graph, all margins", margins, "under 2 s, KL 0.130 or less")
    yield alone("keep insurance's graph, 18 statements with 4 comparisons", panel, "under 2 s")
    yield alone("the same without the graph", panel.configured(keep_structure=False), "under 2 s")
    binding = "learn Q(PBC = present | sex = female) >= 20 * Q(PBC = present | sex = male)"
    yield alone("hepar2, 24 statements with a comparison that binds", hepar2.extend(binding))
    own_row = loaded["hepar2"].extend("change only ama").learn("Q(ama = present | PBC = present) = 0.9")
    yield alone("hepar2, change only a statement's own row", own_row)


def volatility_by_scipy(x: np.ndarray, sd: float) -> float:
    """Brent's search over the mean, around BFGS on the dual of the two linear views that each mean gives."""
    multipliers = np.zeros(2)

    def divergence(mean: float) -> float:
        views = np.array([x - mean, (x - mean) ** 2 - sd**2])

        def dual(trial: np.ndarray) -> tuple[float, np.ndarray]:
            total = logsumexp(exponents := trial @ views)
            return total - np.log(len(x)), views @ np.exp(exponents - total)

        found = minimize(dual, multipliers, jac=True, method="BFGS", options={"gtol": 1e-8})
        multipliers[:] = found.x  # a warm start for the next mean
        return -found.fun

    return minimize_scalar(divergence, bounds=(x.mean() - sd, x.mean() + sd), options={"xatol": 1e-6}).fun


def scenarios() -> Iterator[Row]:
    x, noise = np.random.default_rng(0).gamma(4, 0.5, (2, 10**6))
    model = ifthen.from_rows({"x": x, "y": 0.5 * x + noise})
    ours, result = best_time(model.learn("sd(x) = 0.7").solve, 2)
    theirs, divergence = best_time(lambda: volatility_by_scipy(x, 0.7), 1)
    if abs(result.divergence - divergence) > 1e-7:
        raise AssertionError(f"the peer found {divergence}, against our {result.divergence}")
    work = "a volatility view with a free mean, 10^6 scenarios"
    yield Row(work, ours, "SciPy, Brent around BFGS", theirs, remark="divergences agree to 1e-7")
    yield alone("a correlation view with free means, 10^6 scenarios", model.learn("corr(x, y) = 0.7"))


def rows() -> Iterator[Row]:
    yield from small_problems()
    if SHARED.is_dir():
        yield from networks()
    yield from scenarios()
