"""Each command as a whole process, the first run after installation, and sweeps and plots at growing sizes."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import SHARED, Row, best_time

import ifthen

ALARM, MUNIN = (SHARED / "networks" / f"{name}.bif.gz" for name in ("alarm", "munin"))
RATINGS = SHARED / "human-data" / "singmann_klauer_2011_exp2.csv"
STATEMENT = "Q(BP = LOW | HYPOVOLEMIA) = 0.9"


def commands():
    name, states = next(iter(ifthen.load(MUNIN).variables.items()))
    return {
        "run alarm.bif.gz, hellinger": ["run", ALARM, "--learn", STATEMENT, "--divergence", "hellinger"],
        "run munin.bif.gz --save": [
            "run",
            MUNIN,
            "--learn",
            f'Q({name} = "{states[0]}") = 0.5',
            "--save",
            "x.bif",
        ],
        "run simulated-survey --save": ["run", "simulated-survey", "--save", "x.csv"],
        "run car-disabler": ["run", "car-disabler"],
        "run ski-trip --why": ["run", "ski-trip", "--why"],
        "arguments four-inferences": ["arguments", "four-inferences"],
        "sweep ski-trip": ["sweep", "ski-trip", "--over", "s"],
        "sweep ski-trip --plot": ["sweep", "ski-trip", "--over", "s", "--plot", "x.png"],
        "plot alarm.bif.gz --graph": ["plot", ALARM, "x.pdf", "--graph", "--learn", STATEMENT],
        "check ski-trip": ["check", "ski-trip"],
        "derive ski-trip": ["derive", "ski-trip"],
        "fit, one theory": [
            "fit",
            RATINGS,
            "--person",
            "id",
            "--item",
            "content",
            "--theory",
            "oaksford-2000",
        ],
    }


def processes(folder):
    def timed(arguments, cache):
        command = [Path(sys.executable).with_name("ifthen"), *arguments]
        environment = os.environ | {"IFTHEN_CACHE_DIR": str(cache)}
        run = partial(subprocess.run, command, cwd=folder, env=environment, capture_output=True, check=True)
        return best_time(run, 1)[0]

    for index, (title, arguments) in enumerate(commands().items()):
        cache = Path(folder, f"cache-{index}")
        first, later = timed(arguments, cache), min(timed(arguments, cache) for _ in range(2))
        remark = f"first run, which compiles: {first:.1f} s" if cache.exists() else "compiles nothing"
        yield Row(f"Whole process: `ifthen {title}`", later, remark=remark)
    yield Row("Whole process: `ifthen papers`, one core", timed(["papers", "report", "--cores", "1"], cache))


def growing(work, job, sizes):
    job(sizes[0])
    small, large, larger = (best_time(partial(job, size), 1)[0] for size in sizes)
    remark = f"{sizes[0]:,}: {small * 1e3:.0f} ms; {sizes[2]:,}: {larger:.2f} s"
    return Row(work.format(f"{sizes[1]:,}"), large, remark=remark)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from processes(folder)
    alarm = ifthen.load(ALARM).extend(
        "let x = 0.5; learn Q(BP = LOW | HISTORY) = x; learn Q(CVP) = (.2, .3, .5)"
    )
    arguments = ifthen.load("four-inferences")

    def sweep_network(count):
        swept = alarm.sweep({"x": np.linspace(0.01, 0.99, count)}, "Q(HYPOVOLEMIA)", divergence="hellinger")
        assert (swept.status == "solved").all()

    def heat_map(count):
        grid = dict.fromkeys("ap", np.linspace(0.01, 0.99, round(count**0.5)))
        arguments.plot_sweep(grid, "MP - MT", kind="heat").rendered("png")

    yield growing("Sweep of {} points on alarm, hellinger", sweep_network, (100, 10**4, 10**5))
    yield growing("Heat map of {} points, as PNG", heat_map, (900, 90_000, 900_000))
