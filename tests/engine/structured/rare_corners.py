"""Random comparisons between conditionals on compound events, and a global search that shares no code with ifthen.

Such statements are often met most cheaply by making a condition, or the overlap of two, nearly impossible.
So the search runs in logarithms, from starts that span many orders of magnitude.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax
from structure_support import DIVERGENCES, Case, random_case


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
