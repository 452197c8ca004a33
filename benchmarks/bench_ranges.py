"""Coherent ranges: one at a time, in a sweep against a loop over SciPy's `linprog`, and on a network."""

from functools import partial

import numpy as np
from harness import SHARED, Row, best_time
from scipy.optimize import linprog

import ifthen
from ifthen.studies.tasks import Workers

SAMPLE = 200  # of the sweep's points, for the peer


def by_linprog(rows, values):
    """The least and greatest mean of `values` over the distributions whose mean of each row is 0."""
    equations, sides = np.vstack([rows, np.ones(len(values))]), [*[0] * len(rows), 1]
    return [sign * linprog(sign * values, A_eq=equations, b_eq=sides).fun for sign in (1, -1)]


def one_range(count):
    """A chain of conditionals from a likely first variable, and the range of the last."""
    worlds, names = np.indices((2,) * count).reshape(count, -1), [f"X{index}" for index in range(count)]
    statements = ["Q(X0) = 0.95", *(f"Q(X{index + 1} | X{index}) = 0.9" for index in range(count - 1))]
    rows = [worlds[0] - 0.95, *(worlds[index] * (worlds[index + 1] - 0.9) for index in range(count - 1))]

    def ours():
        return ifthen.from_table(np.ones((2,) * count), names).learn(*statements).range(f"Q({names[-1]})")

    seconds, found = best_time(ours, 5)
    theirs, expected = best_time(partial(by_linprog, rows, worlds[-1]), 5)
    np.testing.assert_allclose(found, expected, atol=1e-7)
    return Row(f"A range on {count} variables, from text", seconds, "linprog", theirs, "20 ms")


def swept():
    """Modus tollens over a grid of its two premises."""
    model = ifthen.parse(
        "let x = 0.5; let y = 0.5; var A; var C; prior any; learn Q(C | A) = x; learn Q(not C) = y"
    )
    axis, (a, c) = np.linspace(0.01, 0.99, 100), np.indices((2, 2)).reshape(2, -1)
    job = partial(model.sweep, {"x": axis, "y": axis}, "range Q(not A)", executor=Workers(cores=1))
    seconds, found = best_time(job)
    picks = np.random.default_rng(0).integers(len(axis), size=(SAMPLE, 2))
    theirs, expected = best_time(
        lambda: [by_linprog([a * (c - x), 1 - c - y], 1 - a) for x, y in axis[picks]], 1
    )
    ends = np.stack(
        [found[f"{end} Q(not A)"].values[tuple(picks.T)] for end in ("lowest", "highest")], axis=1
    )
    np.testing.assert_allclose(ends, expected, atol=1e-7)
    remark = f"the peer is timed on {SAMPLE} points"
    return Row(
        "Sweep of 10,000 ranges", seconds, "linprog in a loop", theirs * axis.size**2 / SAMPLE, "20x", remark
    )


def on_alarm():
    """20 conditionals along arcs, each a little off its prior value. The update must lie within the range."""
    prior = ifthen.load(SHARED / "networks" / "alarm.bif.gz")
    states, parents, before = prior.variables, prior.problem.prior.parents, prior.solve()
    arcs = [(child, own[0]) for child, own in parents.items() if own][:20]
    terms = [
        f'Q({child} = "{states[child][0]}" | {parent} = "{states[parent][0]}")' for child, parent in arcs
    ]
    model = prior.learn(*(f"{term} = {0.8 * before.ask(term) + 0.1:.3f}" for term in terms))
    question = 'Q(HYPOVOLEMIA = "TRUE" and LVEDVOLUME = "LOW")'
    seconds, (low, high) = best_time(partial(model.range, question))
    assert low <= model.solve().ask(question) <= high < 1
    return Row(
        "A range under 20 statements on alarm", seconds, target="1 s", remark=f"{low:.4f} to {high:.4f}"
    )


def rows():
    yield one_range(4)
    yield one_range(10)
    yield swept()
    yield on_alarm()
