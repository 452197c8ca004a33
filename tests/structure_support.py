"""Random non-convex problems, and a search for their optimum that shares no code with the package."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax, xlogy

DIVERGENCES = {
    "kl": lambda q, p: xlogy(q, q / p).sum(),
    "inverse-kl": lambda q, p: (p * np.log(p / q)).sum(),
    "hellinger": lambda q, p: ((np.sqrt(q) - np.sqrt(p)) ** 2).sum(),
    "chi2": lambda q, p: ((q - p) ** 2 / p).sum(),
    "neyman": lambda q, p: ((q - p) ** 2 / q).sum(),
    "jensen-shannon": lambda q, p: (xlogy(q, 2 * q / (p + q)) + p * np.log(2 * p / (p + q))).sum() / 2,
}
SOFT = ["marginal", "conditional", "conjunction", "bound"]
CURVED = ["relevance", "independence"]
HARD = ["rule", "disjunction", "linear"]


@dataclass
class Case:
    """Yes-or-no variables. `chances` has each row's chance of yes; `rows[v]` gives the row in each world."""

    text: str
    worlds: np.ndarray
    rows: np.ndarray
    chances: np.ndarray
    constraints: list  # of (function of the joint, "eq" or "ineq")
    barred: np.ndarray  # the worlds that certainties rule out
    antecedents: list  # the events that must stay possible

    def joint(self, chances):
        return np.where(self.worlds, chances[self.rows], 1 - chances[self.rows]).prod(axis=0)

    def miss(self, q):
        values = [abs(f(q)) if kind == "eq" else -f(q) for f, kind in self.constraints]
        return max([q[self.barred].sum(), *values])


def random_case(seed, kinds, most=4):
    rng = np.random.default_rng(seed)
    names = "ABCDEFG"[: rng.integers(3, most + 1)]
    worlds = np.array(list(product([False, True], repeat=len(names)))).T
    lines, chances, rows = [], [], np.zeros(worlds.shape, dtype=int)

    def literal(v, state):
        return ("" if state else "not ") + names[v], worlds[v] == state

    for v, name in enumerate(names):
        parents = [u for u in range(v) if rng.random() < 0.55][-2:]
        for states in product([False, True], repeat=len(parents)):
            given = [literal(*pair) for pair in zip(parents, states, strict=True)]
            rows[v, np.all([worlds[0] == worlds[0], *(where for _, where in given)], axis=0)] = len(chances)
            chances.append(round(rng.uniform(0.03, 0.97), 3))
            lines.append(f"P({name}{' | ' * bool(given)}{', '.join(t for t, _ in given)}) = {chances[-1]}")
    constraints, antecedents, barred = [], [], np.zeros(worlds.shape[1], dtype=bool)
    for options in kinds:
        kind = rng.choice(options)
        events = [literal(v, rng.random() < 0.5) for v in rng.permutation(len(names))[:2]]
        text, constraint = _statement(kind, *events, round(rng.uniform(0.05, 0.95), 2))
        lines.append(f"learn {text}")
        antecedent = events[0][1]
        antecedents += {
            "conditional": [antecedent],
            "bound": [antecedent],
            "relevance": [antecedent, ~antecedent],
        }.get(kind, [])
        if isinstance(constraint, tuple):
            constraints.append(constraint)
        else:
            barred |= constraint
    return Case("\n".join(lines), worlds, rows, np.array(chances), constraints, barred, antecedents)


def _statement(kind, first, second, x):
    (a, in_a), (c, in_c), gap = first, second, round(x / 2, 3)

    def given(q, event, condition):
        return q[event & condition].sum() / max(q[condition].sum(), 1e-300)

    def relevance(q):
        return given(q, in_c, in_a) - given(q, in_c, ~in_a) - gap

    return {
        "marginal": (f"Q({a}) = {x}", (lambda q: q[in_a].sum() - x, "eq")),
        "conditional": (f"Q({c} | {a}) = {x}", (lambda q: given(q, in_c, in_a) - x, "eq")),
        "conjunction": (f"Q({a} and {c}) = {gap}", (lambda q: q[in_a & in_c].sum() - gap, "eq")),
        "bound": (f"Q({c} | {a}) >= {x}", (lambda q: given(q, in_c, in_a) - x, "ineq")),
        "relevance": (f"Q({c} | {a}) >= Q({c} | not ({a})) + {gap}", (relevance, "ineq")),
        "independence": (
            f"Q({a} and {c}) = Q({a}) * Q({c})",
            (lambda q: q[in_a & in_c].sum() - q[in_a].sum() * q[in_c].sum(), "eq"),
        ),
        "linear": (
            f"Q({a} and {c}) = {x} * Q({a})",
            (lambda q: q[in_a & in_c].sum() - x * q[in_a].sum(), "eq"),
        ),
        "rule": (f"if {a} then {c}", in_a & ~in_c),
        "disjunction": (f"{a} or {c}", ~in_a & ~in_c),
    }[kind]


def searched(case, divergence, keep_structure, starts):
    """The least divergence that SLSQP finds from many starts, over the tables or the joint; or infinity."""
    rng, prior, best = np.random.default_rng(1), case.joint(case.chances), np.inf
    edge = 1e-9 if divergence in ("inverse-kl", "neyman") else 0
    constraints = list(case.constraints)
    if keep_structure:
        joint, size = case.joint, len(case.chances)
        if case.barred.any():
            constraints.append((lambda q: -q[case.barred].sum(), "ineq"))
    else:
        size = np.count_nonzero(~case.barred)

        def joint(masses):
            q = np.zeros(len(prior))
            q[~case.barred] = masses / masses.sum()
            return q

    for _ in range(starts if size else 0):
        with np.errstate(all="ignore"):
            found = minimize(
                lambda x: DIVERGENCES[divergence](joint(x), prior),
                rng.uniform(0.02, 0.98, size),
                method="SLSQP",
                bounds=[(edge, 1 - edge)] * size,
                constraints=[{"type": kind, "fun": lambda x, f=f: f(joint(x))} for f, kind in constraints],
                options={"maxiter": 80, "ftol": 1e-11},
            )
            q = joint(found.x)
            if case.miss(q) < 1e-9 and found.fun < best and all(q[a].sum() > 1e-4 for a in case.antecedents):
                best = found.fun
    return best


@dataclass
class Comparisons:
    """Each constraint is (kind, terms, constant): the sum of sign * Q(event | condition) less the constant."""

    text: str
    prior: Case
    constraints: list

    def values(self, q):
        """One value for each constraint, along the last axis. `q` may be a batch of joints."""
        return np.stack(
            [
                sum(sign * (q @ (event & given)) / (q @ given) for sign, event, given in terms) - constant
                for _, terms, constant in self.constraints
            ],
            axis=-1,
        )

    @property
    def equality(self):
        return np.array([kind == "=" for kind, _, _ in self.constraints])

    def miss(self, q):
        values = self.values(q)
        return np.where(self.equality, np.abs(values), -values).max()


def random_comparisons(seed):
    """Between conditionals on compound events. They are often met most cheaply by making a condition rare."""
    prior, rng = random_case(seed, []), np.random.default_rng([seed, 1])

    def event():
        while True:
            chosen = rng.permutation(len(prior.worlds))[: rng.choice([1, 2], p=[0.65, 0.35])]
            states = rng.random(len(chosen)) < 0.5
            texts = [("" if state else "not ") + "ABCD"[v] for v, state in zip(chosen, states, strict=True)]
            holds = prior.worlds[chosen] == states[:, None]
            if rng.random() < 0.5:
                return " and ".join(texts), holds.all(axis=0)
            return " or ".join(texts), holds.any(axis=0)

    def conditional(about=None):
        for _ in range(50):
            (top, holds), (bottom, given) = about or event(), event()
            if (holds & given).any() and (~holds & given).any():
                return f"Q({top} | {bottom})", holds, given
        return conditional()

    lines, constraints = [], []
    for _ in range(rng.integers(1, 3)):
        (text, *term), target = conditional(), float(rng.choice([0.02, 0.05, 0.1, 0.3, 0.7, 0.9, 0.95, 0.98]))
        lines.append(f"learn {text} = {target}")
        constraints.append(("=", [(1, *term)], target))
    for _ in range(rng.choice([1, 2], p=[0.7, 0.3])):
        about = event() if rng.random() < 0.7 else None
        (left, *first), (right, *second) = conditional(about), conditional(about)
        while (first[1] == second[1]).all():
            right, *second = conditional()
        relation, gap = rng.choice(["=", ">="]), float(rng.choice([0, 0, 0.2, 0.5]))
        lines.append(f"learn {left} {relation} {right} + {gap}")
        constraints.append((relation, [(1, *first), (-1, *second)], gap))
    return Comparisons("\n".join([prior.text, *lines]), prior, constraints)


def least_divergence(case, divergence, keep_structure, starts):
    """The least that SLSQP finds, over the logits of the tables or the logarithms of the joint; or infinity."""
    rng, prior, best = np.random.default_rng(1), case.prior.joint(case.prior.chances), np.inf
    centre = np.log(case.prior.chances / (1 - case.prior.chances)) if keep_structure else np.log(prior)

    def joint(x):
        if not keep_structure:
            return softmax(x, axis=-1)
        logits = x[..., case.prior.rows]
        return expit(np.where(case.prior.worlds, logits, -logits)).prod(axis=-2)

    def constraint(kind, chosen):
        def slopes(x):
            steps = 1e-6 * np.eye(len(x))
            return (case.values(joint(x + steps)) - case.values(joint(x - steps)))[:, chosen].T / 2e-6

        return {"type": kind, "fun": lambda x: case.values(joint(x))[chosen], "jac": slopes}

    kinds = {"eq": case.equality, "ineq": ~case.equality}
    for start in range(starts):
        with np.errstate(all="ignore"):
            found = minimize(
                lambda x: DIVERGENCES[divergence](joint(x), prior),
                (centre * (start % 2) + rng.normal(0, 1 + start % 5, len(centre))).clip(-14, 14),
                method="SLSQP",
                bounds=[(-15, 15)] * len(centre),
                constraints=[constraint(kind, chosen) for kind, chosen in kinds.items() if chosen.any()],
                options={"maxiter": 120, "ftol": 1e-10},
            )
            if case.miss(joint(found.x)) < 1e-9:
                best = min(best, found.fun)
    return best
