"""One question for each of 50,000 cases, from a pandas frame of texts to the frame with its answers.

Our time includes reading the frame and planning. pyAgrum is timed on the first cases only. compiled-knowledge
runs if CK_PYTHON names a Python 3.12 that has it, and its time leaves out its compilation.
"""

import json
import os
import pickle
import subprocess
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
import pyagrum
from harness import SHARED, Row, best_time

import ifthen
from ifthen.formats.libraries import to_pyagrum
from ifthen.language.tokens import quoted

CASES, PEER_CASES, FINDINGS = 50_000, 200, 15


def table(network, scattered):
    """The variable to ask about, and 15 findings for each case: on the same variables, or each on its own."""
    generator, drawn = np.random.default_rng(0), network.sample(CASES, seed=1)
    asked, *others = generator.permutation(list(network.variables)).tolist()
    if not scattered:
        return asked, {name: drawn[name] for name in others[:FINDINGS]}
    seen = generator.random((len(others), CASES)).argsort(axis=0) < FINDINGS
    return asked, {name: np.where(shown, drawn[name], -1) for name, shown in zip(others, seen, strict=True)}


def by_pyagrum(network, asked, findings):
    """The time for a case and the answers, from the quickest of three engines."""
    peer = to_pyagrum(network)
    cases = [
        {v: int(states[n]) for v, states in findings.items() if states[n] >= 0} for n in range(PEER_CASES)
    ]

    def run(engine):
        inference, answers = engine(peer), []
        inference.setNumberOfThreads(1)
        inference.addTarget(asked)
        for case in cases:
            same = case.keys() == cases[0].keys() == findings.keys()
            (inference.updateEvidence if same else inference.setEvidence)(case)
            answers.append(inference.posterior(asked)[0])
        return answers

    engines = pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference, pyagrum.VariableElimination
    seconds, answers = min(best_time(lambda engine=engine: run(engine), 1) for engine in engines)
    return seconds / PEER_CASES, answers


def by_compiled_knowledge(network, asked, findings):
    """With the compiler whose programs ran fastest here: 3 to 8 times as fast as the library's default."""
    job = {
        "families": {name: (network.parents[name], table.tolist()) for name, table in network.tables.items()},
        "findings": {name: states.tolist() for name, states in findings.items()},
        "asked": asked,
        "compiler": "LLVM_STACK",
    }
    command = [os.environ["CK_PYTHON"], "-I", Path(__file__).with_name("cases_compiled_knowledge.py")]
    return json.loads(subprocess.check_output(command, input=pickle.dumps(job)))


def measured(name, scattered):
    model = ifthen.load(SHARED / "networks" / f"{name}.bif.gz")
    network, work = model.problem.prior, f"A case with 15 findings{', scattered' * scattered}: {name}"
    asked, findings = table(network, scattered)
    frame = pd.DataFrame({v: np.array([*model.variables[v], None])[states] for v, states in findings.items()})
    question = f"Q({quoted(asked)} = {quoted(model.variables[asked][0])}) as answer"
    seconds, scored = best_time(lambda: model.cases(frame, ask=[question]))
    each, answers = by_pyagrum(network, asked, findings)
    np.testing.assert_allclose(scored.answer[:PEER_CASES], answers, atol=1e-9)
    yield Row(work, seconds / CASES, "pyAgrum", each, "50x")
    if "CK_PYTHON" in os.environ:
        found = by_compiled_knowledge(network, asked, findings)
        np.testing.assert_allclose(scored.answer, found["answers"], atol=1e-9)
        remark = f"without the peer's {found['compiling']:.1f} s of compiling"
        yield Row(
            work, seconds / CASES, "compiled-knowledge", found["each"], "" if scattered else "3x", remark
        )
    if name == "insurance" and scattered:
        os.environ["OMP_NUM_THREADS"] = "2"
        together, again = best_time(lambda: model.cases(frame, ask=[question]))
        os.environ["OMP_NUM_THREADS"] = "1"
        assert again.equals(scored)
        yield Row(f"{work}, on two threads", together / CASES, "one thread", seconds / CASES)


def rows():
    for scattered in False, True:
        found = [row for name in ("hepar2", "win95pts", "insurance") for row in measured(name, scattered)]
        yield from found
        times = [(row.ours, row.theirs) for row in found if row.peer == "pyAgrum"]
        ours, theirs = map(geometric_mean, zip(*times, strict=True))
        work = f"A case with 15 findings{', scattered' * scattered}: geometric mean of 3 networks"
        yield Row(work, ours, "pyAgrum", theirs, "100x")
