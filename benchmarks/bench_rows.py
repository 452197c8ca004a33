"""Rows: raking beside svy and weightipy, and views beside entropy-pooling.

`python benchmarks/bench_rows.py raking yes_no` times some groups alone.
"""

import sys
import tempfile
import tracemalloc
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import svy
import weightipy
from entropy_pooling import ep
from harness import Row, best_time

import ifthen

ROWS, STATEMENTS = 10**6, 20
PEER = "entropy-pooling, L-BFGS-B"
RAKED_ALIKE = 2e-3  # the peers stop at a looser tolerance, so the weights differ by up to this in all


def latent(rows, columns, seed):
    """Correlated normal scores, as the answers to one survey are."""
    rng = np.random.default_rng(seed)
    common = rng.normal(size=rows)
    return rng, [0.5 * common + 0.87 * rng.normal(size=rows) for _ in range(columns)]


# Each case gives a frame and its targets: (column, state or None for a mean, relation, value).


def events(rows, seed=1):
    rng, scores = latent(rows, STATEMENTS, seed)
    frame = pd.DataFrame({f"x{i}": score > rng.uniform(-0.5, 0.5) for i, score in enumerate(scores)})
    return frame, [(name, True, "=", round(frame[name].mean() + rng.uniform(-0.1, 0.1), 3)) for name in frame]


def numeric(rows, seed=3):
    rng, scores = latent(rows, STATEMENTS, seed)
    frame = pd.DataFrame({f"x{i}": score for i, score in enumerate(scores)})
    relations = ["=", ">=", "=", "<="] * (STATEMENTS // 4)
    return frame, [
        (n, None, r, round(rng.uniform(-0.2, 0.2), 3)) for n, r in zip(frame, relations, strict=True)
    ]


def statements(targets):
    return [
        (f"mean({name})" if state is None else f"Q({name} = {str(state).lower()})") + f" {relation} {value}"
        for name, state, relation, value in targets
    ]


def ours(frame, targets, **settings):
    return ifthen.from_rows(frame).learn(*statements(targets)).solve(**settings).weights()


def theirs(frame, targets):
    equal = [target for target in targets if target[2] == "="]
    matrix, right = np.empty((1 + len(targets), len(frame))), np.ones((1 + len(targets), 1))
    matrix[0] = 1
    for i, (name, _, relation, value) in enumerate(equal + [t for t in targets if t[2] != "="], 1):
        matrix[i], right[i] = frame[name], value
        if relation == ">=":
            matrix[i] *= -1
            right[i] *= -1
    split = 1 + len(equal)
    bounds = (matrix[split:], right[split:]) if split < len(matrix) else (None, None)
    prior = np.full((len(frame), 1), 1 / len(frame))
    return ep(prior, matrix[:split], right[:split], *bounds, method="L-BFGS-B")[:, 0]


def miss(frame, targets, weights):
    """The worst miss of a target, worked out afresh from the weights."""
    misses = [abs(weights.sum() - 1)]
    for name, state, relation, value in targets:
        gap = weights @ (frame[name] if state is None else frame[name] == state).to_numpy(float) - value
        misses.append({"=": abs(gap), ">=": -gap, "<=": gap}[relation])
    return max(misses)


def pooled(title, frame, targets, repeats):
    our_time, mine = best_time(partial(ours, frame, targets), repeats)
    their_time, other = best_time(partial(theirs, frame, targets), repeats)
    assert miss(frame, targets, mine) < 1e-9
    assert np.abs(mine - other).sum() < 1e-3
    remark = f"worst miss {miss(frame, targets, mine):.0e}, the peer's {miss(frame, targets, other):.0e}"
    return Row(f"{len(frame):,} rows, {title}", our_time, PEER, their_time, "2x", remark)


def yes_no():
    for rows, repeats in [(1000, 30), (10_000, 10), (100_000, 5), (ROWS, 2)]:
        yield pooled("20 yes/no statements", *events(rows), repeats)


def means():
    yield pooled("20 means with inequalities", *numeric(ROWS), 2)


def growth():
    for rows in (10**5, 10**6, 4 * 10**6):
        frame, targets = numeric(rows)
        tracemalloc.start()
        seconds, _ = best_time(partial(ours, frame, targets), 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield Row(
            f"{rows:,} rows, 20 means",
            seconds,
            target="linear",
            remark=f"{peak / rows:.0f} bytes a row beside the frame",
        )


def other_jobs():
    frame, targets = events(ROWS)
    for title, settings in [
        ("inverse-kl", {"divergence": "inverse-kl"}),
        ("weights within [0.2, 4]", {"keep_weights": (0.2, 4)}),
    ]:
        yield Row(
            f"10^6 rows, 20 yes/no statements, {title}",
            best_time(partial(ours, frame, targets, **settings), 1)[0],
        )


def survey(rows, levels, seed=4):
    """Correlated answers held as text, and each column's shares in a population that differs from them."""
    rng, scores = latent(rows, len(levels), seed)
    columns, shares = {}, {}
    for number, (score, size) in enumerate(zip(scores, levels, strict=True)):
        sizes = rng.uniform(0.5, 1.5, size)
        codes = np.digitize(score, np.quantile(score, sizes.cumsum()[:-1] / sizes.sum()))
        states = np.array([f"c{state}" for state in range(size)])
        people = np.round(sizes * rng.uniform(0.75, 1.3, size) * 10_000)
        columns[f"x{number}"] = states[codes]
        shares[f"x{number}"] = dict(zip(states.tolist(), (people / people.sum()).tolist(), strict=True))
    return pd.DataFrame(columns), shares


def by_svy(frame, shares):
    sample = svy.Sample(frame.with_columns(w=pl.lit(1.0)), svy.Design(wgt="w"))
    return sample.weighting.rake(shares=shares, wgt_name="new_weight").data["new_weight"]


def by_weightipy(frame, shares):
    return weightipy.weight(frame, weightipy.scheme_from_dict(shares))


def faster(mine, peers, repeats):
    """The name and time of the faster peer. Each of `peers` gives weights, which must be ours."""
    times = {}
    for name, job in peers.items():
        times[name], weights = best_time(job, repeats)
        weights = np.asarray(weights)
        assert np.abs(weights / weights.sum() - mine).sum() < RAKED_ALIKE
    return min(times.items(), key=lambda pair: pair[1])


def raking():
    times = []
    for rows, levels, repeats in [
        (2000, (2, 3, 4, 5, 6), 20),
        (50_000, (2, 4, 5, 6, 50), 5),
        (200_000, (2, 4, 5, 6, 1500), 2),
    ]:
        frame, shares = survey(rows, levels)
        ours, mine = best_time(partial(raked, frame, shares), repeats)
        assert all(
            np.abs(pd.Series(mine).groupby(frame[name]).sum() - pd.Series(own)).max() < 1e-9
            for name, own in shares.items()
        )
        peers = {
            "svy": partial(by_svy, pl.from_pandas(frame), shares),
            "weightipy": partial(by_weightipy, frame, shares),
        }
        peer, other = faster(mine, peers, repeats)
        times.append((ours, other))
        yield Row(
            f"Raking {rows:,} rows to 5 margins, of up to {levels[-1]:,} levels", ours, peer, other, "2x"
        )
    ours, other = np.exp(np.log(times).mean(axis=0))
    yield Row("Raking, geometric mean of the three", ours, "the faster of svy and weightipy", other, "3x")


def raked(frame, shares, **options):
    return ifthen.from_rows(frame).targets(shares, **options).solve().weights()


def files():
    frame, shares = survey(ROWS, (2, 4, 5, 6, 50))
    frame = frame.assign(id=np.arange(ROWS), income=np.random.default_rng(5).lognormal(10, 1, ROWS).round(2))
    lines = [(name, state, share) for name, own in shares.items() for state, share in own.items()]
    with tempfile.TemporaryDirectory() as folder:
        source, targets = Path(folder, "in.csv"), Path(folder, "targets.csv")
        outputs = (Path(folder, f"out{number}.csv") for number in count())  # each run makes a new file
        pl.from_pandas(frame).write_csv(source)
        pd.DataFrame(lines, columns=["variable", "category", "share"]).to_csv(targets, index=False)

        def nested(rows):
            found = {}
            for name, state, share in rows:
                found.setdefault(name, {})[state] = share
            return found

        def with_svy():
            read = pl.read_csv(source)
            weights = by_svy(read, nested(pl.read_csv(targets).iter_rows()))
            read.with_columns(weights).write_csv(next(outputs))
            return weights

        def with_weightipy():
            read = pd.read_csv(source)
            weights = by_weightipy(read, nested(pd.read_csv(targets).itertuples(index=False)))
            read.assign(new_weight=weights).to_csv(next(outputs), index=False)
            return weights

        ours, _ = best_time(lambda: ifthen.load(source).targets(targets).solve().save(next(outputs)), 2)
        mine = pl.read_csv(Path(folder, "out0.csv"))["new_weight"].to_numpy()
        both = [
            faster(mine, {"svy and Polars": with_svy}, 2),
            faster(mine, {"weightipy and pandas": with_weightipy}, 1),
        ]
    peer, other = min(both, key=lambda pair: pair[1])
    yield Row("A CSV of 10^6 rows and a targets file to a weighted CSV", ours, peer, other, "3x")


def groups():
    frame, shares = survey(ROWS, (2, 3, 4, 5, 6, 50))
    del shares["x5"]
    whole, _ = best_time(partial(raked, frame, shares))
    ours, weights = best_time(partial(raked, frame, shares, by="x5"))
    cells = pd.Series(weights).groupby([frame.x5, frame.x4]).sum().unstack()
    assert (
        np.abs(cells.div(frame.x5.value_counts(normalize=True), axis=0) - pd.Series(shares["x4"])).max(
            axis=None
        )
        < 1e-8
    )
    yield Row("Raking 10^6 rows within 50 groups", ours, "ifthen, without groups", whole, "0.5x")


GROUPS = (raking, files, groups, yes_no, means, growth, other_jobs)


def rows():
    for group in GROUPS:
        yield from group()


if __name__ == "__main__":
    for chosen in (group for group in GROUPS if group.__name__ in sys.argv[1:]):
        for row in chosen():
            against = (
                f", {row.peer} {row.theirs * 1e3:.2f} ms: {row.theirs / row.ours:.2f}x" if row.theirs else ""
            )
            print(f"{row.work}: {row.ours * 1e3:.2f} ms{against}", flush=True)
