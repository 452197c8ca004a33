"""Fits against SciPy's least_squares, on formulas derived by hand and around one SLSQP solve a prediction.

Our side is the whole of `fit` without held-out folds: it also reads the table, finds what is identified and has
the engine check the predictions. The peer never has more starts. Both are timed after a first call.

The pooled fit is set beside NumPyro, in the Python that NUMPYRO_PYTHON names or else in this one.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, Row, best_time
from scipy.optimize import least_squares

import ifthen
from ifthen.studies.tasks import Workers

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fit_support import EXCLUDED, FORMULAS, one_step

EXPERIMENT = SHARED / "human-data" / "singmann_klauer_2011_exp2.csv"
WHERE = f"instruction != deductive and {EXCLUDED}"
POOLED = {"rest": "pooled"}
_TWO = "let p = 0.6; let q = 0.3; P(C | A) = p; P(C | not A) = q; learn if A then C with"
RICHER = {
    "a confidence": f"{_TWO} confidence s; then minor premise with confidence l",
    "two confidences at once": f"{_TWO} confidence s; minor premise with confidence l",
    "a bound": f"{_TWO} strength s; learn Q(A) >= l",
    "three variables": "let p = 0.7; let q = 0.3; P(D) = 0.2; P(C | A, not D) = p; P(C | A, D) = 0.1; "
    "P(C | not A) = q; learn if A then C with strength s; minor premise with strength l; learn Q(D) = 0.4",
}


def ours(table, theory, starts, repeats=4, **options):
    options = {"folds": 0, "executor": Workers(cores=1), **options}
    return best_time(lambda: ifthen.fit(table, theory, starts=starts, **options).best, repeats)


def theirs(table, predict, personal, starts, sparse=False):
    """The RMSE with a prior for each item and so many parameters for each person."""
    person, item = (pd.factorize(table[column])[0] for column in ("person", "item"))
    inference, shares = (
        table.inference.map(["MP", "DA", "AC", "MT"].index).to_numpy(),
        table.response.to_numpy() / 100,
    )
    items = item.max() + 1
    slots = np.array(
        [3 * item + j for j in range(3)] + [3 * items + personal * person + j for j in range(personal)]
    )
    pattern = np.zeros((len(table), slots.max() + 1))
    pattern[np.arange(len(table)), slots] = 1
    points = np.random.default_rng(0).uniform(0.1, 0.9, (starts, pattern.shape[1]))
    points[0] = 0.5
    options = {
        "bounds": (1e-4, 1 - 1e-4),
        "ftol": 1e-7,
        "max_nfev": 100,
        "jac_sparsity": pattern if sparse else None,
    }
    cost = min(
        least_squares(lambda x: predict(inference, x[slots]) - shares, x, **options).cost for x in points
    )
    return 100 * np.sqrt(2 * cost / len(table))


def closed_forms(table, data):
    for theory, formula in FORMULAS.items():

        def predict(inference, values, formula=formula):
            return formula(*values)[inference, np.arange(len(inference))]

        seconds, fit = ours(table, theory, 3)
        personal = len(fit.sharing) - 3
        timed = [best_time(lambda s=s, k=personal: theirs(table, predict, k, 3, s), 2) for s in (False, True)]
        peer, rmse = min(timed)
        assert fit.rmse <= rmse + 0.01, (theory, fit.rmse, rmse)
        remark = f"RMSE {fit.rmse:.2f} against {rmse:.2f}; the quicker of dense and sparse differences"
        yield Row(f"Fit {theory} to {data}", seconds, "least_squares on its formulas", peer, "1x", remark)


def each_alone(table, data):
    theory = "sequential:kl"

    def predict(inference, values):
        return FORMULAS[theory](*values)[inference, np.arange(len(inference))]

    seconds, fit = ours(table, theory, 4, share={"prior": "person+item"})
    peer, errors = best_time(lambda: [theirs(own, predict, 1, 4) for _, own in table.groupby("person")], 1)
    rmse = np.sqrt(np.mean(np.square(errors)))
    assert fit.rmse <= rmse + 0.01, (fit.rmse, rmse)
    remark = f"RMSE {fit.rmse:.2f} against {rmse:.2f}"
    yield Row(
        f"Fit {theory} to each person of {data}", seconds, "least_squares on its formulas", peer, "1x", remark
    )


def soft():
    for divergence in ("kl", "inverse-kl", "hellinger"):
        theory = f"one-step:{divergence}"
        table = pd.DataFrame(ifthen.simulated_ratings(theory, people=6, items=3, before=False, seed=1))

        def predict(inference, values, divergence=divergence):
            return np.array([one_step(divergence, *each) for each in zip(inference, *values, strict=True)])

        seconds, fit = ours(table, theory, 6)
        peer, rmse = best_time(lambda table=table: theirs(table, predict, 2, 1, sparse=True), 1)
        assert fit.rmse <= rmse + 0.01, (theory, fit.rmse, rmse)
        remark = (
            f"RMSE {fit.rmse:.2f} against {rmse:.2f}; 6 starts against 1, and the peer is given the sparsity"
        )
        yield Row(
            f"Fit {theory} to 72 simulated ratings",
            seconds,
            "least_squares around SLSQP",
            peer,
            "50x",
            remark,
        )


def growth():
    for theory in ("sequential:kl", "one-step:hellinger"):
        tables = [
            pd.DataFrame(ifthen.simulated_ratings(theory, people=n, items=9, noise=10)) for n in (30, 300)
        ]
        few, many = (ours(table, theory, 6)[0] for table in tables)
        remark = f"{many / few:.1f} times the time for 30 people"
        yield Row(
            f"Fit {theory} to 300 simulated people, 21,600 ratings",
            many,
            target="about linear",
            remark=remark,
        )


def pooled_ratings(theory, people, **own):
    """36 ratings from each person."""
    design = {"items": 9, "before": False, "noise": 10, "share": POOLED, "draw": {"s": (0.5, 0.5)}}
    return pd.DataFrame(ifthen.simulated_ratings(theory, people=people, **design | own))


def sampled(table):
    """What pooled_numpyro.py finds, or None without NumPyro."""
    python = os.environ.get("NUMPYRO_PYTHON", sys.executable)
    if subprocess.run([python, "-c", "import numpyro"], capture_output=True).returncode:
        return None
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "ratings.csv")
        script = Path(__file__).with_name("pooled_numpyro.py")
        return json.loads(subprocess.run([python, script, path], capture_output=True, check=True).stdout)


def pooled():
    work = "Pooled fit of {} to {:,} people with 36 ratings each"
    # Ratings from before the conditional identify the strength. Without them the sampler's chains hardly mix.
    design = {"items": 6, "questions": ["MP", "DA", "AC"], "before": True}
    table = pooled_ratings("sequential", 100, **design)
    seconds, fit = ours(table, "sequential", 6, share=POOLED)
    peer, remark = sampled(table), "with intervals; NumPyro is not installed"
    if peer:
        pairs = [(getattr(fit.population("s"), name), peer[name]) for name in ("logit_mean", "logit_spread")]
        for own, other in pairs:  # the estimate and both ends, within a tenth of the interval's width
            assert np.abs(np.subtract(own, other)).max() < (own.high - own.low) / 10, (own, other)
        assert abs(fit.noise_sd - 100 * peer["noise_sd"][0]) < 0.1
        texts = ["{:.2f} [{:.2f}, {:.2f}] against {:.2f} [{:.2f}, {:.2f}]".format(*a, *b) for a, b in pairs]
        remark = f"mean of the log odds {texts[0]}, their SD {texts[1]}; 4 chains of 1,000 + 1,000 draws"
    against = ("NumPyro's NUTS", peer["seconds"]) if peer else ("", None)
    yield Row(work.format("sequential", 100), seconds, *against, "under 5 s; 20x", remark)
    for theory in ("sequential", "one-step"):
        whole = ours(pooled_ratings(theory, 100), theory, 6, 1, share=POOLED, folds=None)[0]
        yield Row(work.format(theory, 100) + ", priors unrated, with 3 folds", whole, target="under 5 s")
    many = ours(pooled_ratings("sequential", 1000, **design), "sequential", 6, 1, share=POOLED)[0]
    remark = f"{many / seconds:.1f} times the time for 100 people"
    yield Row(work.format("sequential", 1000), many, target="about linear", remark=remark)


def richer_theories():
    table = pd.DataFrame(ifthen.simulated_ratings("one-step", people=30, items=9, before=False, noise=10))
    plain = ours(table, "one-step", 6)[0]
    for name, text in RICHER.items():
        seconds = ours(table, ifthen.parse(f"let s = 0.6; let l = 0.6; let a = 0.5; P(A) = a; {text}"), 6, 2)[
            0
        ]
        remark = f"{seconds / plain:.1f} times the time of one-step"
        yield Row(
            f"Fit a theory with {name} to 1,080 ratings", seconds, target="under 20 times", remark=remark
        )


def command(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "ifthen", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def rows():
    if EXPERIMENT.exists():
        table = pd.read_csv(EXPERIMENT).rename(columns={"id": "person", "content": "item"})
        table = table[(table.instruction != "deductive") & ~table.person.isin([7, 8, 9, 12, 16, 17, 24, 30])]
        for bench in (closed_forms, each_alone):
            yield from bench(table[["person", "item", "inference", "response"]], "1,008 real ratings")
    yield from soft()
    yield from growth()
    yield from richer_theories()
    yield from pooled()
    if EXPERIMENT.exists():
        yield Row(
            "`ifthen fit`: 12 theories, 1,008 ratings, 3 folds", command("fit", EXPERIMENT, "--where", WHERE)
        )
    yield Row("`ifthen simulate`: 2,560 fits", command("simulate"))
