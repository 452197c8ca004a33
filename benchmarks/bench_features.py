"""Every feature through Python, the command line and the explorer's server, small and large, as whole processes.

The inputs are drawn from FEATURES_SEED. FEATURES=sweep,fit picks some features by the starts of their names.
A time is the processor's, for the process and its workers; the explorer's counts from its start to its last reply.
A run that compiles a loop is repeated, and the remark gives the first time. Python's value is held against the truth
where that is known, and the other interfaces must show the same value.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.request import urlopen

import numpy as np
from harness import Row

SEED = int(os.environ.get("FEATURES_SEED", "0"))
IFTHEN = [sys.executable, "-m", "ifthen"]


def network(count, lines="", statement="learn Q({0} = a | {1} = b) = {2:.3f}"):
    """Three-state variables with two near parents each, and a statement about every tenth."""
    rng, blocks = np.random.default_rng([SEED, count]), ["network drawn {}"]
    for i in range(count):
        parents = rng.choice(range(max(0, i - 5), i), min(i, 2), replace=False)
        rows = rng.dirichlet([2] * 3, 3 ** len(parents)).tolist()
        keys = [f"({', '.join('abc'[s] for s in states)})" for states in np.ndindex(*[3] * len(parents))]
        table = " ".join(f"{k if i else 'table'} {str(r)[1:-1]};" for k, r in zip(keys, rows, strict=True))
        blocks += [f"variable V{i} {{ type discrete [ 3 ] {{ a, b, c }}; }}"]
        blocks += [
            f"probability ( V{i}{' | ' * bool(i)}{', '.join(f'V{p}' for p in parents)} ) {{ {table} }}"
        ]
    said = [statement.format(f"V{i}", f"V{i - 3}", rng.uniform(0.2, 0.5)) for i in range(9, count, 10)]
    head = ['prior "net.bif"', "let x = 0.6", "learn Q(V4 = a) = x", *said, "ask Q(V3 = a)", lines]
    return {"net.bif": "\n".join(blocks), "m.ifthen": "\n".join(head)}


def chain(count, lines):
    """A written prior with two parameters for each link."""
    rng, text = np.random.default_rng([SEED, count]), ["let a = 0.4; let s = 0.5; P(X0) = a"]
    for i in range(1, count + 1):
        text += [f"let p{i} = {rng.uniform(0.6, 0.9):.2f}; let q{i} = {rng.uniform(0.1, 0.4):.2f}"]
        text += [f"P(X{i} | X{i - 1}) = p{i}; P(X{i} | not X{i - 1}) = q{i}"]
    return {"m.ifthen": "\n".join([*text, "learn if X0 then X1 with strength s", lines.format(f"X{count}")])}


def csv(columns):
    return "\n".join(map(",".join, [columns, *zip(*(c.astype(str) for c in columns.values()), strict=True)]))


def cases(count):
    drawn = np.random.default_rng(SEED).choice(["a", "b", "c", ""], (12, count))
    return network(40) | {"cases.csv": csv({f"V{5 + 2 * i}": own for i, own in enumerate(drawn)})}


def survey(count):
    rng, levels = np.random.default_rng(SEED), {"sex": 2, "region": 12, "job": 40}
    columns = {name: rng.choice([f"{name}{i}" for i in range(n)], count) for name, n in levels.items()}
    columns |= {"age": rng.integers(18, 90, count), "pay": rng.lognormal(3, 0.5, count).round(2)}
    shares = [f"{name},{name}{i},{rng.integers(80, 120)}" for name, n in levels.items() for i in range(n)]
    text = 'prior "rows.csv"\ntargets "targets.csv"\nlearn mean(age) = 49\nkeep weights within [0.3, 3]\nask mean(age)'
    return {
        "rows.csv": csv(columns),
        "targets.csv": "\n".join(["variable,category,count", *shares]),
        "m.ifthen": text,
    }


def ratings(people):
    import ifthen

    made = ifthen.simulated_ratings("sequential:hellinger", people=people, items=6, noise=8, seed=SEED)
    return {"ratings.csv": csv({name: np.array(column) for name, column in made.items()})}


class Feature(NamedTuple):
    """`python` gives one number from `model` and `size`. The explorer's job is a name and its fields, as NAME=TEXT."""

    name: str
    unit: str
    sizes: tuple[int, ...]
    files: Callable[[int], dict[str, str]]
    python: str
    command: str
    job: str = ""
    truth: float | None = None
    shown: bool = True  # whether the command and the job show Python's number


NETWORKS, SOLVE = ("variables", (40, 1000)), "model.solve().ask('Q(V3 = a)')"
TRUSTED = "learn Q({0} = a | {1} = b) = {2:.3f} with confidence 0.7"
CLASH = "learn Q(V4 = a and V6 = b) = 0.7"
CLAIMS = "claim Q(X0) < P(X0)\nclaim Q({0}) > P({0})"  # a theorem, and false where a link is negative
THEORIES = ["sequential:kl", "sequential:hellinger", "one-step:kl", "hartmann-hahn-2020"]
RIVALS = " ".join(f"--theory {name}" for name in THEORIES)
GRID = "dict.fromkeys(['a', 's'], np.linspace(0.1, 0.9, size))"
OVER = "--over a=0.1:0.9:{0} --over s=0.1:0.9:{0}"
# fmt: off
FEATURES = [
    Feature("solve", *NETWORKS, network, SOLVE, "run m.ifthen", "view"),
    Feature("trust", *NETWORKS, lambda n: network(n, statement=TRUSTED), SOLVE, "run m.ifthen", "view"),
    Feature("compromise", *NETWORKS, lambda n: network(n, f"{CLASH}; compromise; ask Q(V4 = a)"),
            "model.solve().ask('Q(V4 = a)')", "run m.ifthen", "view", 0.65),
    Feature("conflict", *NETWORKS, lambda n: network(n, CLASH), "len(refusal(model.solve).statements)", "run m.ifthen",
            "view", 2, False),
    Feature("range", *NETWORKS, lambda n: network(n, "ask range Q(V4 = a and V9 = b)"),
            "model.range('Q(V4 = a and V9 = b)').high", "run m.ifthen", "view", 0.6),
    Feature("why", *NETWORKS, network, "(r := model.solve()).why() and r.sensitivity('Q(V3 = a)').slope[0]",
            "run m.ifthen --why", "why"),
    Feature("changes", *NETWORKS, network, "model.solve().changes().after[0]", "run m.ifthen --changes", "changes"),
    Feature("keep structure", "variables", (40, 400), lambda n: network(n, "keep structure"), SOLVE,
            "run m.ifthen", "view"),
    Feature("save", *NETWORKS, network,
            "model.solve().save('x.xdsl') and ifthen.load('x.xdsl').solve().ask('Q(V4 = a)')",
            "run m.ifthen --save x.xdsl", "download file=revised.xdsl", 0.6, False),
    Feature("plot a network", *NETWORKS, network, "model.solve().plot_graph().save('x.png') or 0",
            "plot m.ifthen x.png --graph", "download file=network.svg", shown=False),
    Feature("cases", "rows", (1000, 10**6), cases, "model.cases('cases.csv')['Q(V3 = a)'].mean()",
            "run m.ifthen --cases cases.csv --save x.csv", shown=False),
    Feature("weighting", "rows", (2000, 10**6), survey,
            "(r := model.solve()).save('x.csv') and 0 or r.ask('mean(age)')",
            "run m.ifthen --save x.csv", "download file=revised.csv", 49, False),
    Feature("sweep a network", *NETWORKS, network, "model.sweep({'x': np.linspace(0, 1, 101)})['Q(V3 = a)'][60]",
            "sweep m.ifthen --over x=0:1:101", "download file=curves.csv band="),
    Feature("sweep to CSV", "points a side", (101, 2001), lambda _: chain(2, "ask Q({})"),
            f"model.sweep({GRID})['Q(X2)'][-1, -1]", f"sweep m.ifthen {OVER} --csv x.csv", shown=False),
    Feature("plot a sweep", "points a side", (101, 2001), lambda _: chain(2, "ask Q({})"),
            f"model.plot_sweep({GRID}).save('x.png') or 0", f"sweep m.ifthen {OVER} --plot x.png", shown=False),
    Feature("arguments", *NETWORKS, network, "model.arguments('V1 = a', 'V2 = b', major=0.8).endorsements['MT']",
            "arguments m.ifthen --if V1=a --then V2=b --major 0.8", "inferences antecedent=V1=a consequent=V2=b",
            shown=False),
    Feature("check", "links", (2, 20), lambda n: chain(n, CLAIMS), "[v.status for v in model.check()].count('refuted')",
            "check m.ifthen", "claims", 1, False),
    Feature("find", "links", (2, 20), lambda n: chain(n, "find Q({0}) < P({0}) and Q(X0) > 0.5"),
            "model.find().status == 'found'", "find m.ifthen", "claims", 1, False),
    Feature("derive", "links", (1, 10), lambda n: chain(n, "ask Q({})"), "model.derive()[0].checked > 0",
            "derive m.ifthen", truth=1, shown=False),
    Feature("fit", "people", (30, 1000), ratings, f"ifthen.fit('ratings.csv', {THEORIES}).best.held_out_rmse",
            f"fit ratings.csv {RIVALS} --json"),
    Feature("fit, pooled", "people", (30, 1000), ratings,
            "ifthen.fit('ratings.csv', 'sequential', share={'s': 'pooled'}).best.held_out_rmse",
            "fit ratings.csv --theory sequential --share s=pooled --json"),
    Feature("simulate", "people", (20, 400), lambda _: {}, f"len(ifthen.simulate({THEORIES[:2]}, people=size).cases)",
            "simulate --theory sequential:kl --theory sequential:hellinger --people {0}", shown=False),
    Feature("papers", "points", (20_000,), lambda _: {}, "", "papers report --points {0}", shown=False),
]
# fmt: on
SCRIPT = """import os, numpy as np, ifthen
def refusal(job):
    try: job()
    except ifthen.Conflict as conflict: return conflict
size, model = {size}, os.path.exists("m.ifthen") and ifthen.load("m.ifthen")
print(float({python}))"""
# A process inherits its parent's peak memory, so a small one starts it.
LAUNCHER = """import os, signal, sys
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGTERM))
_, status, usage = os.wait4(child, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=sys.stderr)"""


def process(command, folder, talk=lambda process: process.stdout.read()):
    """What a process says, its seconds on the processor and on the clock, and its peak memory in MB."""
    start, launch = time.perf_counter(), [sys.executable, "-S", "-c", LAUNCHER, *command]
    with subprocess.Popen(
        launch, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as running:
        said, (*told, usage) = talk(running), running.stderr.read().splitlines()
    status, cpu, peak = map(float, usage.split())
    assert status in (0, 1, 3) and "Traceback" not in "".join(told), (command, told)
    return said, cpu, time.perf_counter() - start, peak


def explored(job, folder):
    """What the page does: it opens the model, asks for its view, and then for the job."""
    name, *fields = job.split()
    own = {key: value or False for key, value in (field.split("=", 1) for field in fields)}

    def talk(server):
        def post(path, body):
            with urlopen(f"{address}api/{path}", json.dumps(body).encode()) as reply:
                return reply.read().decode()

        try:
            address = server.stdout.readline().strip()
            body = {
                "key": json.loads(post("setup", {}))["first"],
                "text": Path(folder, "m.ifthen").read_text(),
            }
            said = post("view", body)
            if name != "view":
                said = post(name, body | own | {"shown": json.loads(said)["stamp"]})
        finally:
            server.terminate()
        assert not said.startswith('{"problem"'), said
        return said

    return process([*IFTHEN, "explore", "m.ifthen", "--no-browser"], folder, talk)


def measured(feature, size, folder, cache):
    for name, text in feature.files(size).items():
        Path(folder, name).write_text(text)
    script = SCRIPT.format(size=size, python=feature.python)
    ways = {
        "Python": feature.python and (lambda: process([sys.executable, "-c", script], folder)),
        "command": lambda: process([*IFTHEN, *feature.command.format(size).split()], folder),
        "explorer": feature.job and (lambda: explored(feature.job, folder)),
    }
    found, remarks = {}, []
    for way, run in ((way, run) for way, run in ways.items() if run):
        before, found[way] = set(cache.glob("*")), run()
        if new := sorted({path.name.partition(".")[0] for path in set(cache.glob("*")) - before}):
            remarks.append(f"{found[way][1]:.1f} s at first, to compile {', '.join(new)}")
            found[way] = run()
    if feature.python:
        value = float(found["Python"][0].split()[0])
        assert feature.truth is None or abs(value - feature.truth) < 1e-8, (feature.name, value)
        for way, (said, *_) in found.items() if feature.shown else ():
            numbers = np.array(re.findall(r"-?\d+\.\d+", said.replace("−", "-")), float)
            assert np.abs(numbers - value).min() < 1e-4, (feature.name, way, value)
    costs = [
        f"{way} {cpu:.2f} s ({clock:.2f} by the clock), {peak:.0f} MB"
        for way, (_, cpu, clock, peak) in found.items()
    ]
    return Row(
        f"{feature.name}, {size:,} {feature.unit}", found["command"][1], remark="; ".join(costs + remarks)
    )


def rows():
    wanted = tuple(os.environ.get("FEATURES", "").split(","))
    with TemporaryDirectory() as state:
        os.environ["IFTHEN_STATE_DIR"] = state
        cache = Path(os.environ.setdefault("IFTHEN_CACHE_DIR", f"{state}/loops"))
        for feature in (each for each in FEATURES if each.name.startswith(wanted)):
            for size in feature.sizes:
                with TemporaryDirectory() as folder:
                    yield measured(feature, size, folder, cache)
