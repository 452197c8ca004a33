"""The ways in which one prior over X can reach a solver.

The problems are small so that they can be judged exactly. A route that only large ones take is therefore forced,
and one that is `alone` is denied the listed cells and decimals on which a small problem falls back.
"""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import ifthen
from ifthen.engine import suspects
from ifthen.engine.backends import cells, packed, tree
from ifthen.solvers.duals import cells as dense
from ifthen.solvers.duals import quasi_newton, sampled

_SPARSE = [(cells, "SPARSE_LEVELS", 0), (cells, "SPARSE_WORK", 0)]
_UNLISTED = [(tree, "FEW_CELLS", 0), (suspects, "FEW", 2)]
_COSTLY = {
    "_OVERHEAD": 0,
    "_LINKS_A_ROW": 8,
    "_SAMPLE_ABOVE": 0,
    "_DRAWN_LINKS": 0,
}  # so BFGS and samples serve
FORCED = {
    "table": [],
    "sweep": [],
    "network": [],
    "tree alone": _UNLISTED,
    "large tree": [*_UNLISTED, *((quasi_newton, name, value) for name, value in _COSTLY.items())],
    "rows": [(suspects, "FEW", 2)],
    "packed rows": [(packed, "_FEW_CELLS", 0)],
    "sampled rows": [(sampled, "_SAMPLE", 256), (dense, "_DECIMAL_WORK", 0)],
    "margins": _SPARSE,
    "margins alone": [*_SPARSE, (cells, "_DENSE_ROWS", 0)],
    "bounded rows": [],
}
TREES_ALONE = {"tree alone", "large tree"}
UNDER_KL = TREES_ALONE | {"network", "packed rows"}
IN_FLOATS = TREES_ALONE | {"sampled rows", "margins alone", "bounded rows"}  # whose limits are narrower


@contextmanager
def forced(route):
    with pytest.MonkeyPatch.context() as patch:
        for module, name, value in FORCED[route]:
            patch.setattr(module, name, value)
        yield


def wide_bounds(route):
    """Settings that take a problem down the route for bounded weights, and leave its answer as it is."""
    return {"keep_weights": (0, 1e12)} if route == "bounded rows" else {}


def states(cells):
    return f"X in {{{', '.join(map(str, sorted(cells)))}}}"


def model_on(route, prior, lines):
    """Beside X there may be other variables. A sweep's parameter is `a`, and gives this prior at 1."""
    if route == "table":
        return ifthen.from_table(prior, ["X"]).learn(*lines)
    if route == "sampled rows":  # a mean that already holds tells every row apart
        values, z = np.arange(len(prior)).repeat(200), np.tile(np.arange(200), len(prior))
        frame = pd.DataFrame({"X": values, "z": z, "w": np.array(prior)[values]})
        return ifthen.from_rows(frame, "w").learn(*lines, "mean(z) = 99.5")
    if "rows" in route or "margins" in route:
        values = np.arange(len(prior)).repeat(2)
        frame = pd.DataFrame(
            {"X": values, "U": ["u", "v"] * len(prior), "w": np.outer(prior, [1, 4]).ravel()}
        )
        frame = frame.assign(G=[f"g{x % 3}" for x in values], H=[f"h{x // 3}" for x in values])
        return ifthen.from_rows(frame, "w").learn(*lines, *["Q(U) = P(U)"] * ("margins" in route))
    names, masses = (", ".join(map(str, items)) for items in (range(len(prior)), map(float, prior)))
    if route == "sweep":  # its other points mix in another prior, so that the members of the batch differ
        other = ", ".join(map(str, map(float, np.roll(prior, 1))))
        mixture = f"let a = 1; P(A) = a; P(X | A) = ({masses}); P(X | not A) = ({other})"
        return ifthen.parse(f"var X: {names}; {mixture}").learn(*lines)
    others = "; ".join(f"P({v}) = 0.5" for v in "ABCD")
    return ifthen.parse(f"var X: {names}; P(X) = ({masses}); {others}").learn(*lines)


def swept(model, questions, **settings):
    """The answers at one point of a batch; NaN if it has none."""
    found = model.sweep({"a": [0.5, 1, 0.99]}, questions, **settings).isel(a=1).squeeze()
    return np.array([float(found[question]) for question in questions])


def solved(route, prior, lines, **settings):
    """The new masses of X."""
    model, size = model_on(route, prior, lines), len(prior)
    if route == "sweep":
        found = swept(model, [f"Q(X = {i})" for i in range(size)], **settings)
        if np.isnan(found).any():
            model.solve(**settings)  # which says why
            raise AssertionError("a sweep lacks an answer that a single update finds")
        return found
    result = model.solve(**settings)
    if "rows" in route or "margins" in route:
        weights = np.reshape(result.weights(), (size, -1)).sum(axis=1)
        return weights / weights.sum()
    return result.table().reshape(size, -1).sum(axis=1)
