"""The theories' equations as derived by hand, one-step updates by a general minimiser, and short calls."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import ifthen
from ifthen.studies.tasks import Workers

LABELS = ["MP", "DA", "AC", "MT"]
EXCLUDED = "not id in {7, 8, 9, 12, 16, 17, 24, 30}"


def up(x, s):
    return x + s * (1 - x)


def conditioned(a, p, q):
    """MP, DA, AC and MT."""
    c = a * p + (1 - a) * q
    return np.array([p, 1 - q, a * p / c, (1 - a) * (1 - q) / (1 - c)])


def sequential(weight):
    def formula(a, p, q, s):
        r = up(p, s)
        w = a * weight(p, r)
        return conditioned(w / (w + 1 - a), r, q)

    return formula


def oaksford_chater(a, p, q, s):
    return np.array([up(p, s), *conditioned(a, p, q)[1:]])


def eva(a, p, q, k):
    c = a * p + (1 - a) * q
    return np.array(
        [up(a + (1 - a) * q, k), (1 - q) * (1 - (1 - k) * a), up(c, k) * a * p / c, 1 - (1 - k) * a * p]
    )


FORMULAS = {
    "oaksford-2000": conditioned,
    "oaksford-chater-2007": oaksford_chater,
    "eva-2019": eva,
    "hartmann-hahn-2020": lambda a, p, q, s: conditioned(up(a, s), up(a * p, s) / up(a, s), q),
    "sequential:kl": sequential(lambda p, r: (p / r) ** r * ((1 - p) / (1 - r)) ** (1 - r)),
    "sequential:inverse-kl": sequential(lambda p, r: 1),
    "sequential:hellinger": sequential(lambda p, r: (np.sqrt(p * r) + np.sqrt((1 - p) * (1 - r))) ** 2),
    "dual-source": lambda a, p, q, *forms: up(conditioned(a, p, q), np.array(forms)),
}

# Each divergence with its gradient. The cells are AC, A and not C, C and not A, neither.
DISTANCES = {
    "kl": lambda new, old: (new @ np.log(new / old), np.log(new / old) + 1),
    "inverse-kl": lambda new, old: (old @ np.log(old / new), -old / new),
    "hellinger": lambda new, old: (((new**0.5 - old**0.5) ** 2).sum(), 1 - (old / new) ** 0.5),
}
_A, _C = np.array([1.0, 1, 0, 0]), np.array([1.0, 0, 1, 0])
_ARGUMENTS = [(_A, _C), (1 - _A, 1 - _C), (_C, _A), (1 - _C, 1 - _A)]


def one_step(divergence, inference, a, p, q, s, k):
    old = np.array([a * p, a * (1 - p), (1 - a) * q, (1 - a) * (1 - q)])
    premise, conclusion = _ARGUMENTS[inference]
    rows, right = (
        np.array([np.ones(4), _A * (_C - up(p, s)), premise]),
        np.array([1, 0, up(premise @ old, k)]),
    )
    found = minimize(
        DISTANCES[divergence],
        old,
        args=(old,),
        jac=True,
        method="SLSQP",
        bounds=[(1e-12, 1)] * 4,
        constraints={"type": "eq", "fun": lambda new: rows @ new - right, "jac": lambda new: rows},
        options={"ftol": 1e-13},
    )
    return conclusion @ found.x


def fit(data, theory="sequential", **options):
    return ifthen.fit(data, theory, executor=Workers(cores=1), **options)


def simulated(theory="sequential", **options):
    return pd.DataFrame(ifthen.simulated_ratings(theory, **{"people": 8, "items": 3, **options}))


def answering(expression, parameters="let k = 0.5", name="constant"):
    """A theory that gives one answer to all four inferences."""
    asks = "; ".join(f"ask {expression} as {label}" for label in LABELS)
    return ifthen.parse(f"{parameters}; P(A) = 0.5; {asks}", name)


def sequential_predictions(data, a, p, q, s):
    """Those of sequential:kl for each row of a simulated table. The parameters' last axis is the row."""
    values = FORMULAS["sequential:kl"](*np.broadcast_arrays(a, p, q, s * (data.phase == "after").to_numpy()))
    return np.choose(data.inference.map(LABELS.index).to_numpy(int), values)
