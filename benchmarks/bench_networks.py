"""Revising the 24 bnlearn networks, from a loaded model with no plan made yet to all marginals.

The first rows time the first solve of a new process. The others are warm.

The targets of the statements are read off the network under random likelihoods, so the exact answer is known.
pyAgrum runs in a child process, and is stopped after a few seconds; its time is then a lower bound.
"""

import multiprocessing
import os
import pickle
import resource
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import pyagrum
from harness import SHARED, Row, best_time
from scipy.optimize import minimize

import ifthen
from ifthen.formats.libraries import to_pyagrum
from ifthen.language.tokens import quoted

PATIENCE = 3  # seconds
# A job of fewer seconds is repeated so often, on either side, to outlast a disturbance.
BRIEF, MANY = 0.02, 40
MID_SIZED = ("alarm", "insurance", "hailfinder", "hepar2", "win95pts", "water", "andes", "pigs")

# Both sides start the clock with the network loaded. The peer has imported SciPy by then, and we only ifthen.
FIRST_SOLVE = """
import pickle, sys, time
import ifthen
path, texts, targets = pickle.load(sys.stdin.buffer)
model = ifthen.load(path)
if sys.argv[1] == "peer":
    from bench_networks import peer_statements, to_pyagrum
    network = to_pyagrum(model.problem.prior)
    job = lambda: peer_statements(network, model.variables, targets)
else:
    job = lambda: model.learn(*texts).solve().marginals()
start = time.perf_counter()
answer = job()
pickle.dump((time.perf_counter() - start, answer), sys.stdout.buffer)
"""


def is_in(name, state):
    return f"{quoted(name)} = {quoted(state)}"


def unplanned(model):
    """The model as it was loaded, without anything that solving leaves on its prior."""
    return replace(model, problem=replace(model.problem, prior=replace(model.problem.prior)))


def ours(model, statements, repeats=5, **settings):
    def timed(count):
        models = [unplanned(model) for _ in range(count)]
        return best_time(lambda: models.pop().learn(*statements).solve(**settings).marginals(), count)

    seconds, marginals = timed(repeats)
    return timed(MANY) if seconds < BRIEF else (seconds, marginals)


def flat(marginals):
    return np.array([p for states in marginals.values() for p in states.values()])


def tilted(model, count, seed, conditionals=False):
    """Statements that hold under random likelihoods, their events and targets, and the exact marginals."""
    generator, prior = np.random.default_rng(seed), model.solve().marginals()
    open_states = {name: [s for s, p in states.items() if 1e-3 < p < 0.999] for name, states in prior.items()}
    names = generator.permutation([name for name, states in open_states.items() if states])[:count].tolist()
    events = {name: str(generator.choice(open_states[name])) for name in names}
    likelihoods, questions = [], []
    for position, (name, state) in enumerate(events.items()):
        event, parents = is_in(name, state), [p for p in model.problem.prior.parents[name] if p in events]
        likelihoods.append(f"{event} with likelihood ratio {np.exp(generator.normal())}")
        questions.append(f"Q({event})")
        if conditionals and parents and position % 2:
            questions[-1] = f"Q({event} | {is_in(parents[0], events[parents[0]])})"
            likelihoods.pop()  # the answer is then no longer known, but the targets can still all hold
    truth = model.learn(*likelihoods).solve()
    marginals = truth.marginals()
    targets = {name: (state, marginals[name][state]) for name, state in events.items()}
    values = [truth.ask(q) if "|" in q else p for q, (_, p) in zip(questions, targets.values(), strict=True)]
    return [f"{q} = {value!r}" for q, value in zip(questions, values, strict=True)], targets, flat(marginals)


def posteriors(inference, variables):
    return np.concatenate([inference.posterior(name).toarray() for name in variables])


def peer_statements(network, variables, targets):
    """L-BFGS on the dual, with the multipliers as likelihood evidence and only their variables as targets."""
    inference = pyagrum.ShaferShenoyInference(network)
    inference.setNumberOfThreads(1)
    inference.setTargets(set(targets))
    marks = {name: np.array(variables[name]) == state for name, (state, _) in targets.items()}
    wanted = np.array([p for _, p in targets.values()])
    scale = np.sqrt(wanted * (1 - wanted))

    def dual(scaled):
        multipliers = scaled / scale
        tops = np.maximum(multipliers, 0)
        likelihoods = zip(marks.items(), multipliers, tops, strict=True)
        inference.updateEvidence(
            {name: np.exp(m * mark - top).tolist() for (name, mark), m, top in likelihoods}
        )
        inference.makeInference()
        found = np.array([inference.posterior(name).toarray() @ mark for name, mark in marks.items()])
        return np.log(inference.evidenceProbability()) + tops.sum() - multipliers @ wanted, (
            found - wanted
        ) / scale

    options = {"gtol": 1e-8, "ftol": 0, "maxcor": 20}
    minimize(dual, np.zeros(len(targets)), jac=True, method="L-BFGS-B", options=options)
    inference.addAllTargets()
    inference.makeInference()
    return posteriors(inference, variables)


def peer_evidence(engine, network, variables, evidence):
    inference = engine(network)
    inference.setNumberOfThreads(1)
    inference.setEvidence(evidence)
    inference.makeInference()
    return posteriors(inference, variables)


def theirs(job):
    """The job's time and answer, or the processor time after which it had none."""

    def work():
        resource.setrlimit(resource.RLIMIT_CPU, (PATIENCE, PATIENCE))
        seconds, answer = best_time(job, 1)
        sender.send(best_time(job, MANY if seconds < BRIEF else 5) if seconds < 0.2 else (seconds, answer))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=work)
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        child.join()
        assert child.exitcode == -signal.SIGKILL, "pyAgrum failed before its time was up"
        return PATIENCE, None
    finally:
        child.join()


def compared(work, peer, each_target, measured, mean_target):
    """A row for the geometric mean, one for the worst network, and one for each other that misses its target."""
    times, stopped = {}, []
    for name, our_time, (their_time, answer), expected in measured:
        assert answer is None or np.abs(answer - expected).max() < 1e-6, (work, name)
        times[name] = our_time, their_time
        stopped += [name] * (answer is None)
    ratios = {name: their_time / our_time for name, (our_time, their_time) in times.items()}
    our_time, their_time = map(geometric_mean, zip(*times.values(), strict=True))
    remark = f"a lower bound: the peer was stopped after {PATIENCE} s on {', '.join(stopped)}" * bool(stopped)
    yield Row(
        f"{work}: geometric mean of {len(times)} networks", our_time, peer, their_time, mean_target, remark
    )
    worst = min(ratios, key=ratios.get)
    for name, (our_time, their_time) in times.items():
        if name == worst or ratios[name] < each_target:
            yield Row(
                f"{work}: {name}",
                our_time,
                peer,
                their_time,
                f"{each_target}x",
                "the worst" * (name == worst),
            )


def first_solves(models):
    def first(side, job):
        command, folder = [sys.executable, "-c", FIRST_SOLVE, side], Path(__file__).parent
        runs = [pickle.loads(subprocess.check_output(command, input=job, cwd=folder)) for _ in range(3)]
        return median(seconds for seconds, _ in runs), runs[0][1]

    for name in "alarm", "insurance", "hepar2", "pigs":
        texts, targets, exact = tilted(models[name], 20, seed=1)
        job = pickle.dumps((SHARED / "networks" / f"{name}.bif.gz", texts, targets))
        seconds, marginals = first("ifthen", job)
        assert np.abs(flat(marginals) - exact).max() < 1e-9, name
        yield name, seconds, first("peer", job), exact


def statements(models, peers):
    for name, model in models.items():
        texts, targets, exact = tilted(model, 20, seed=1)
        seconds, marginals = ours(model, texts)
        assert np.abs(flat(marginals) - exact).max() < 1e-9, name
        yield name, seconds, theirs(partial(peer_statements, peers[name], model.variables, targets)), exact


def findings(models, peers):
    """Two findings and a likelihood."""
    for name, model in models.items():
        generator, variables = np.random.default_rng(2), model.variables
        world = model.problem.prior.sample(1, seed=2)
        *found, vague = generator.choice(list(variables), 3, replace=False).tolist()
        evidence = {variable: variables[variable][world[variable][0]] for variable in found}
        texts = [is_in(*finding) for finding in evidence.items()]
        evidence[vague] = generator.uniform(0.1, 1, len(variables[vague])).round(2).tolist()
        seconds, marginals = ours(
            model, [*texts, f"likelihood {quoted(vague)} = {tuple(evidence[vague])}"], 9
        )
        engines = pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference
        runs = [
            theirs(partial(peer_evidence, engine, peers[name], variables, evidence)) for engine in engines
        ]
        yield name, seconds, min(runs, key=lambda run: run[0]), flat(marginals)


def growth(models):
    for name in "andes", "pigs", "munin2", "diabetes":
        for count in 20, 50, 100, 200:
            texts, _, _ = tilted(models[name], count, seed=3, conditionals=True)
            yield Row(f"{len(texts)} marginals and conditionals: {name}", ours(models[name], texts, 1)[0])


def second_thread(models):
    for name in "barley", "diabetes", "link", "munin1":
        model, (texts, _, _) = models[name], tilted(models[name], 20, seed=1)
        everywhere = [
            f"{is_in(v, states[0])} with likelihood ratio 2" for v, states in model.variables.items()
        ]
        for work, learned in ("20 statements", texts), ("A likelihood on every variable", everywhere):
            alone, expected = ours(model, learned, 2)
            os.environ["OMP_NUM_THREADS"] = "2"
            seconds, marginals = ours(model, learned, 2)
            os.environ["OMP_NUM_THREADS"] = "1"
            assert np.abs(flat(marginals) - flat(expected)).max() < 1e-9
            yield Row(f"{work}, on two threads: {name}", seconds, "one thread", alone)


def many_cells(models):
    for name in "andes", "munin":
        texts, _, _ = tilted(models[name], 20, seed=1)
        yield Row(
            f"20 statements under hellinger, 2^20 cells: {name}",
            ours(models[name], texts, 1, divergence="hellinger")[0],
        )


def rows():
    models = {path.name.split(".")[0]: ifthen.load(path) for path in sorted(SHARED.glob("networks/*.bif.gz"))}
    peers = {name: to_pyagrum(model.problem.prior) for name, model in models.items()}
    revised, found = list(statements(models, peers)), list(findings(models, peers))
    mid_sized = [row for row in revised if row[0] in MID_SIZED]
    small = [row for row in found if 5 <= len(models[row[0]].variables) <= 40]
    fitted = "pyAgrum under L-BFGS"
    yield from compared("20 statements, first solve of a process", fitted, 1.5, first_solves(models), "2x")
    yield from compared("20 statements, warm, mid-sized", fitted, 5, mid_sized, "20x")
    yield from compared("20 statements, warm", fitted, 2, revised, "10x")
    yield from compared("3 findings or likelihoods, warm, 5 to 40 variables", "pyAgrum", 1, small, "3x")
    yield next(compared("3 findings or likelihoods, warm", "pyAgrum", 1, found, "3x"))
    yield from growth(models)
    yield from second_thread(models)
    yield from many_cells(models)
