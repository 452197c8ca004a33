"""Worker processes: a pool for tasks, and a single worker whose calls have a time limit.

A thread could not be stopped, and neither SymPy nor z3 can be relied on to stop by itself. The processes are
loky's, which, unlike the standard library's, do not run the user's script again.
"""

import atexit
import faulthandler
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError
from pkgutil import resolve_name
from typing import Any

from ifthen.errors import LimitError, OutOfTime

_ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
    "IFTHEN_PROGRESS": "0",  # the parent shows it
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # or a worker that grows by 300 MB is replaced, with a warning
    "PYTHONSAFEPATH": "1",  # or a stray module in the user's folder could be imported
}
_CHANGING_ENVIRONMENT = threading.Lock()
_LONGEST_SECONDS = 10**6  # that the system's timers take
_CLOCK_PER_CPU = 10  # where processor time is limited, the clock ends a call after this many times as long


class Worker:
    """One process, which makes one call at a time and keeps its caches between them. It starts on first use.

    Functions go by name, as "package.module:function", so that the caller need not import them. The one named
    `prepare` runs once in each new process.
    """

    def __init__(self, prepare: str = "", niceness: int = 0, idle_seconds: float = 120) -> None:
        self._setup, self._idle_seconds = (prepare, niceness), idle_seconds
        self._executor: Any = None
        self._turn = threading.Lock()

    def start(self) -> None:
        """Start the process now, without waiting for it, so that the first call need not."""
        from loky import ProcessPoolExecutor

        if self._executor is None:
            self._executor = _started(ProcessPoolExecutor, 1, self._idle_seconds, *self._setup)
            atexit.register(self.stop)  # loky complains if an executor outlives its modules

    def call(self, function: str, *arguments: Any, seconds: float, cpu_time: bool = False) -> Any:
        """What the function returns or raises. Raises OutOfTime after `seconds`, not counting start and imports.

        With `cpu_time`, they are seconds of the processor where the system can count those, so that the outcome
        does not depend on the machine's load. Raises LimitError if the process is lost for another cause.
        """
        with self._turn:
            self.start()
            executor, begun = self._executor, time.monotonic()
            try:
                return executor.submit(_limited, function, arguments, seconds, cpu_time).result()
            except KeyboardInterrupt:
                self.stop()
                raise
            except Exception as error:
                if executor is self._executor and not isinstance(error, BrokenExecutor | CancelledError):
                    raise
                self.stop()
        if time.monotonic() - begun >= seconds:
            raise OutOfTime(f"This was stopped at the time limit of {seconds:g} seconds.")
        raise LimitError("The computation was stopped before its end.", hint="It may have run out of memory.")

    def stop(self) -> None:
        """End the process and any call that it is making. Any thread may do this; the next call starts anew."""
        executor, self._executor = self._executor, None
        if executor:
            atexit.unregister(self.stop)
            executor.shutdown(kill_workers=True)


def pool(count: int) -> Any:
    """An Executor of so many processes, which later jobs reuse. `shutdown(kill_workers=True)` ends them."""
    from loky import get_reusable_executor

    return _started(get_reusable_executor, count, 60)


def cores() -> int:
    from loky import cpu_count  # which knows of a container's quota

    return int(cpu_count())


def _started(make: Callable[..., Any], count: int, idle: float, prepare: str = "", niceness: int = 0) -> Any:
    if os.name == "posix":
        _start_trackers()
    setup = {"initializer": _prepare, "initargs": (os.getpid(), prepare, niceness)}
    executor = make(count, timeout=idle, env=_ENVIRONMENT, **setup)
    if os.name != "posix":
        executor.submit(int)  # starts them
        return executor
    # Ctrl-C goes to the workers too. They inherit this mask, which covers the time before `_prepare`.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        executor.submit(int)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return executor


def _start_trackers() -> None:
    """Start the processes that tidy up after stopped workers. Later, that would lift the mask on Ctrl-C.

    They take no options, so the environment tells them to be quiet and to import nothing from the user's folder.
    """
    from multiprocessing import resource_tracker

    from loky.backend import resource_tracker as loky_tracker

    told = {"PYTHONSAFEPATH": "1", "PYTHONWARNINGS": "ignore:resource_tracker"}
    with _CHANGING_ENVIRONMENT:
        before = {name: os.environ[name] for name in told if name in os.environ}
        os.environ.update(told)
        try:
            resource_tracker.ensure_running()
            loky_tracker.ensure_running()
        finally:
            for name in told:
                del os.environ[name]
            os.environ.update(before)


def _prepare(parent: int, prepare: str, niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    if os.name == "posix":
        os.nice(niceness)
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    if prepare:
        resolve_name(prepare)()


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _limited(function: str, arguments: tuple[Any, ...], seconds: float, cpu_time: bool) -> Any:
    """Both timers end the process whatever it is doing: one is a thread in C, the other an unhandled signal."""
    work, seconds = resolve_name(function), min(seconds, _LONGEST_SECONDS)
    cpu_time = cpu_time and hasattr(signal, "ITIMER_PROF")
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        faulthandler.dump_traceback_later(
            seconds * (_CLOCK_PER_CPU if cpu_time else 1), exit=True, file=nowhere
        )
        if cpu_time:
            signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            return work(*arguments)
        finally:
            faulthandler.cancel_dump_traceback_later()
            if cpu_time:
                signal.setitimer(signal.ITIMER_PROF, 0)
