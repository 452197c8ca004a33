"""One update: as a whole process, on a large table, and the rest of the engine at growing sizes."""

import json
import subprocess
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from entropy_pooling import ep
from harness import Row, best_time

import ifthen


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def whole_process():
    command = [Path(sys.executable).with_name("ifthen"), "run", "ski-trip"]
    ours, _ = best_time(partial(output, *command), 5)
    theirs, answer = best_time(
        partial(output, sys.executable, Path(__file__).with_name("ski_trip_cvxpy.py")), 5
    )
    assert abs(json.loads(output(*command, "--json"))["answers"]["Q(E)"] - float(answer)) < 1e-4
    return Row("`ifthen run ski-trip`, whole process", ours, "CVXPY script", theirs, "2x")


def table_problem(bits, conditionals):
    rng = np.random.default_rng(0)
    table = rng.dirichlet(np.ones(2**bits)).reshape((2,) * bits)
    pairs = rng.permutation(bits)[: 2 * conditionals].reshape(-1, 2)
    return table, [(a, c, round(rng.uniform(0.2, 0.9), 3)) for a, c in pairs]


def update(table, targets, relation="=", joint="", **settings):
    model = ifthen.from_table(table, [f"X{axis}" for axis in range(table.ndim)])
    statements = [f"{joint} Q(X{c} | X{a}) {relation} {x}" for a, c, x in targets]
    return model.learn(*statements).solve(**settings).table()


def pooled(table, targets):
    matrix = np.ones((1 + len(targets), table.size))
    for row, (a, c, x) in zip(matrix[1:], targets, strict=True):
        cells = np.moveaxis(row.reshape(table.shape), (a, c), (0, 1))
        cells[0], cells[1, 0], cells[1, 1] = 0, -x, 1 - x
    return ep(table.reshape(-1, 1), matrix, np.eye(len(matrix), 1), method="L-BFGS-B").reshape(table.shape)


def large_table():
    table, targets = table_problem(20, 10)
    ours, answer = best_time(partial(update, table, targets))
    theirs, other = best_time(partial(pooled, table, targets))
    assert np.abs(answer - other).sum() < 1e-3
    for a, c, x in targets:
        given = np.moveaxis(answer, (a, c), (0, 1))[1]
        assert abs(given[1].sum() / given.sum() - x) < 1e-9
    tracemalloc.start()
    update(table, targets)
    peak = tracemalloc.get_traced_memory()[1] / table.nbytes
    tracemalloc.stop()
    remark = f"peak memory {peak:.1f} times the table (target: under 10)"
    return Row("2^20-cell table, 10 conditionals", ours, "entropy-pooling", theirs, "3x", remark)


def conflict(table, targets):
    a, c, x = targets[0]
    try:
        update(table, [*targets, (a, c, x / 2)])
    except ifthen.Conflict as error:
        return error.statements
    raise AssertionError("the conflict was missed")


def chain(length):
    rows = "".join(f"P(X{i + 1} | X{i}) = 0.8\nP(X{i + 1} | not X{i}) = 0.3\n" for i in range(length))
    return "P(X0) = 0.4\n" + rows


def rows():
    yield whole_process()
    yield large_table()
    problems = [table_problem(2, 1), table_problem(20, 10), table_problem(23, 10)]
    jobs = {
        name: partial(update, divergence=name)
        for name in ["kl", "inverse-kl", "hellinger", "chi2", "neyman", "jensen-shannon"]
    }
    jobs |= {
        "inequalities": partial(update, relation=">="),
        "a stage for each": partial(update, joint="then"),
    }
    for work, job in (jobs | {"a conflict, explained": conflict}).items():
        small, large, larger = (best_time(partial(job, *problem), 2)[0] for problem in problems)
        remark = f"4 cells: {small * 1e3:.1f} ms; 2^23 cells: {larger:.2f} s"
        yield Row(f"2^20-cell table, 10 conditionals: {work}", large, remark=remark)
    short, long = (best_time(partial(ifthen.parse, chain(length)), 1)[0] for length in (2_500, 25_000))
    yield Row("Parsing a model of 5,000 lines", short, remark=f"50,000 lines: {long:.2f} s")
