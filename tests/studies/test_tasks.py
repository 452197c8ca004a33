"""Tasks give the same results here, in local processes and on a Dask cluster, and stop cleanly."""

import json
import os
import pty
import select
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from distributed import Client

import ifthen
from ifthen.cli import main
from ifthen.studies import tasks
from ifthen.studies.tasks import Workers, as_workers, cluster

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
MODEL = """let a = 0.4; let p = 0.6; let q = 0.2; let s = 0.5
P(A) = a; P(C | A) = p; P(C | not A) = q
learn if A then C with strength s
ask Q(A); claim Q(A) <= P(A); claim Q(C) >= P(C) + 1e-9 * s"""


def everything(workers):
    model, grid = ifthen.parse(MODEL), np.linspace(0.01, 0.99, 800)
    verdicts = model.check(points=300_000, proof_seconds=0, executor=workers)
    return [
        ifthen.fit(
            "simulated", ["sequential", "one-step:kl"], starts=2, refits=45, executor=workers
        ).summary(),
        ifthen.simulate(people=5, noise=5, runs=2, executor=workers).summary(),
        model.sweep({"a": grid, "s": grid}, executor=workers)["Q(A)"].values.tobytes(),
        [(verdict.status, verdict.counterexample, verdict.margin, verdict.points) for verdict in verdicts],
    ]


@pytest.fixture(scope="module")
def expected():
    return everything(Workers(cores=1))


@pytest.fixture
def eager(monkeypatch):
    """Local processes start after the first task, however short."""
    monkeypatch.setattr(tasks, "_WORTH_PROCESSES", 0)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_outcomes_come_in_order_with_progress():
    calls = []
    with ThreadPoolExecutor(3) as pool:
        workers = Workers(pool, progress=lambda *call: calls.append(call))
        assert list(workers.map(abs, range(0, -600, -1))) == list(range(600))
    assert calls == [(done, 600) for done in range(1, 601)]


def test_leaving_early_cancels_the_rest_and_ends_the_progress():
    started, calls = [], []
    with ThreadPoolExecutor(1) as pool:
        for _ in Workers(pool, progress=lambda *call: calls.append(call)).map(
            lambda task: (started.append(task), time.sleep(0.05)), range(200)
        ):
            break
    assert len(started) < 100
    assert calls == [(1, 200), (200, 200)]


def test_short_jobs_start_no_process():
    assert set(Workers(cores=2).map(lambda _: os.getpid(), range(50))) == {os.getpid()}


def test_local_processes(eager, expected):
    workers, parent = Workers(cores=2), os.getpid()
    assert set(workers.map(lambda _: os.getpid(), range(6))) > {parent}
    assert everything(workers) == expected
    with pytest.raises(ifthen.InputError, match="line 1") as caught:
        list(workers.map(ifthen.parse, ["P(A) = 0.5", "P(A) = 2", "P(A) = 0.5"]))
    assert caught.value.column == 8
    with pytest.raises(ifthen.LimitError, match="workers stopped"):
        list(workers.map(lambda _: os.getpid() != parent and os._exit(1), range(4)))


def test_bad_executors_are_refused():
    with pytest.raises(ifthen.InputError, match="Executor"):
        as_workers(4)
    with pytest.raises(ifthen.InputError, match="cores"):
        Workers(cores=0)


def test_an_address_without_a_scheduler():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(ifthen.InputError, match="No Dask scheduler"), cluster(address, patience=0.2):
            pass


def test_dask_with_a_worker_stopped_midway(tmp_path, expected):
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        contact = Path(tmp_path, "scheduler.json")
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", contact)
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        with pytest.raises(ifthen.InputError, match="has no workers"), cluster(address, patience=2):
            pass
        first, _ = (
            start("worker", address, "--no-nanny", "--nthreads", "1", "--local-directory", ".") for _ in "12"
        )
        watcher = stack.enter_context(Client(address, set_as_default=False))
        watcher.wait_for_workers(2, timeout=90)
        (doomed,) = [name for name, pid in watcher.run(os.getpid).items() if pid == first.pid]
        lost = []

        def stop_a_busy_worker(_done, _total):
            if not lost and (held := watcher.processing()[doomed]):
                first.kill()
                lost.extend(held)

        with cluster(address) as executor:
            assert everything(Workers(executor, progress=stop_a_busy_worker)) == expected
            assert lost
            assert len(watcher.nthreads()) == 1
            line = ["fit", "simulated", "--theory", "eva-2019", "--json"]
            assert (
                CliRunner().invoke(main, [*line, "--cluster", address]).stdout
                == CliRunner().invoke(main, line).stdout
            )
            watcher.close()
            with pytest.raises(ifthen.LimitError, match="workers stopped"):
                list(Workers(executor, progress=lambda *_: scheduler.kill()).map(time.sleep, [0.2] * 20))


def test_ctrl_c_stops_the_workers_without_a_traceback():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "ifthen", "simulate", "--runs", "3000", "--cores", "2"]
    environment, shown = os.environ | {"TERM": "xterm"}, bytearray()
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment, start_new_session=True)
    os.close(theirs)

    def read():
        with suppress(OSError):  # once the other end is closed
            while select.select([ours], [], [], 0)[0]:
                shown.extend(os.read(ours, 4096))
        return shown

    def workers():
        return [
            child
            for child in psutil.Process(process.pid).children()
            if "LokyProcess" in "".join(child.cmdline())
        ]

    try:
        wait_until(lambda: b"%" in read() and len(workers()) == 2)
        children = workers()
        os.killpg(process.pid, signal.SIGINT)  # as the terminal would
        wait_until(lambda: read() and process.poll() is not None, 30)
    finally:
        with suppress(ProcessLookupError):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 130
    assert read().strip().endswith(b"Stopped.")
    assert b"Traceback" not in shown, shown.decode()
    assert not any(child.is_running() for child in children)
    os.close(ours)
