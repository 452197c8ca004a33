"""A worker keeps its process between calls, stops at its limit, and starts again afterwards."""

import os
import threading

import pytest

from ifthen.errors import InputError, LimitError, OutOfTime
from ifthen.processes import Worker


@pytest.fixture
def worker():
    worker = Worker()
    yield worker
    worker.stop()


def test_errors_come_back_and_the_process_stays(worker):
    first = worker.call("os:getpid", seconds=60)
    with pytest.raises(InputError, match="line 1"):
        worker.call("ifthen:parse", "P(A) = 2", seconds=60)
    assert worker.call("os:getpid", seconds=60) == first != os.getpid()


def test_the_clock_ends_a_call_but_sleep_is_not_processor_time(worker):
    with pytest.raises(OutOfTime, match=r"0\.2 seconds"):
        worker.call("time:sleep", 60, seconds=0.2)
    worker.call("time:sleep", 0.4, seconds=0.3, cpu_time=True)
    with pytest.raises(OutOfTime):
        worker.call("builtins:sum", range(10**12), seconds=0.2, cpu_time=True)


def test_a_lost_or_stopped_process_is_not_a_time_limit(worker):
    with pytest.raises(LimitError, match="before its end"):
        worker.call("os:_exit", 1, seconds=600)
    worker.call("os:getpid", seconds=60)
    threading.Timer(0.3, worker.stop).start()
    with pytest.raises(LimitError, match="before its end"):
        worker.call("time:sleep", 600, seconds=600)
