"""Running independent tasks: here, on this machine's cores, or on any concurrent.futures.Executor.

How a job is cut into tasks must not depend on where they run, and a task takes its seed as an argument. Then
the results are the same everywhere.
"""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from ifthen import processes, progress
from ifthen.errors import InputError, LimitError, optional

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_WORTH_PROCESSES = 2.0  # seconds of work left; starting the processes takes up to half of that
_IN_FLIGHT = 256  # tasks on a given executor, which may have many workers; results wait for those before them


@dataclass(frozen=True)
class Workers:
    """Where tasks run. `executor` is any Executor; without one, `cores` local processes, by default all.

    `progress` is called with the number of tasks done and their total. Its last call has the two equal, even
    if the job ends early.
    """

    executor: Executor | None = None
    cores: int | None = None
    progress: Callable[[int, int], None] | None = None

    def __post_init__(self) -> None:
        if self.cores is not None and not (isinstance(self.cores, int) and self.cores >= 1):
            raise InputError(f"The number of cores must be a whole number from 1 up, not {self.cores!r}.")

    def map(
        self, function: Callable[[Task], Outcome], tasks: Sequence[Task], label: str = "Working"
    ) -> Iterator[Outcome]:
        """The outcome of each task, in order. The function and the tasks must be picklable.

        A terminal shows `label` and a bar, unless `progress` is given.
        """
        report, done = self.progress or (lambda _done, _total: None), 0
        try:
            with closing(self._outcomes(function, tasks)) as outcomes, ExitStack() as shown:
                step = progress.task(label, len(tasks))
                if tasks and not self.progress:
                    shown.enter_context(step)
                for done, outcome in enumerate(outcomes, 1):
                    step.advance()
                    if done == len(tasks):
                        shown.close()  # now, as the caller may never ask for another outcome
                    report(done, len(tasks))
                    yield outcome
        except (BrokenExecutor, CancelledError) as error:
            hint = "A worker may have run out of memory, or a cluster's scheduler may have stopped."
            raise LimitError("The workers stopped before the job was done.", hint=hint) from error
        finally:
            if done < len(tasks):
                report(len(tasks), len(tasks))

    def _outcomes(
        self, function: Callable[[Task], Outcome], tasks: Sequence[Task]
    ) -> Generator[Outcome, None, None]:
        if self.executor:
            yield from _submitted(self.executor, function, tasks, _IN_FLIGHT, _cancel)
            return
        spent = 0.0
        for done, task in enumerate(tasks):
            start = time.perf_counter()
            outcome = function(task)
            seconds, left = time.perf_counter() - start, len(tasks) - done - 1
            yield outcome
            # The first task also pays for imports, so it counts only if it is long by itself.
            spent += seconds if done else 0
            usual = spent / done if done else seconds * (seconds > _WORTH_PROCESSES)
            if usual * left > _WORTH_PROCESSES and (count := min(self.cores or processes.cores(), left)) > 1:
                pool = processes.pool(count)
                yield from _submitted(pool, function, tasks[done + 1 :], 8 * count, partial(_kill, pool))
                return


def _submitted(
    executor: Executor,
    function: Callable[[Task], Outcome],
    tasks: Sequence[Task],
    in_flight: int,
    abandon: Callable[[Sequence[Future[Any]]], None],
) -> Iterator[Outcome]:
    waiting: deque[Future[Outcome]] = deque()

    def oldest() -> Outcome:
        outcome = waiting[0].result()
        waiting.popleft()
        return outcome

    try:
        for task in tasks:
            # One opaque call, since Dask would look for tasks of its own inside tuples and dataclasses.
            waiting.append(executor.submit(partial(function, task)))
            if len(waiting) >= in_flight:
                yield oldest()
        while waiting:
            yield oldest()
    finally:
        if not all(future.done() for future in waiting):
            abandon(waiting)


def _cancel(futures: Sequence[Future[Any]]) -> None:
    for future in futures:
        future.cancel()


def _kill(pool: Any, _futures: Sequence[Future[Any]]) -> None:
    pool.shutdown(kill_workers=True)


def as_workers(executor: Executor | Workers | None) -> Workers:
    """What public functions accept as `executor`."""
    if not isinstance(executor, Executor | Workers | None):
        hint = "For a Dask client, pass client.get_executor()." if hasattr(executor, "get_executor") else ""
        raise InputError(
            f"Expected a concurrent.futures.Executor, but got {type(executor).__name__}.", hint=hint
        )
    return executor if isinstance(executor, Workers) else Workers(executor)


@contextmanager
def cluster(address: str, patience: float = 10) -> Iterator[Executor]:
    """An executor on the Dask scheduler at this address. It waits `patience` seconds for it and for a worker."""
    from importlib.metadata import PackageNotFoundError, version

    distributed = optional("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=patience, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=patience)
            versions = set(client.run(version, "ifthen").values())
        except TimeoutError:
            hint = f"Start some with: dask worker {address}"
            raise InputError(f"The Dask scheduler at {address} has no workers.", hint=hint) from None
        except PackageNotFoundError:
            versions = set()
        if versions != {version("ifthen")}:
            raise InputError(f"Every worker at {address} needs ifthen {version('ifthen')} installed.")
        try:
            yield client.get_executor(pure=False)
        except distributed.KilledWorker as error:
            hint = "They may have run out of memory."
            raise LimitError("Several workers died while running the same task.", hint=hint) from error
