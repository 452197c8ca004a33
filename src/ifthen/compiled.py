"""Loops that run as they are on small jobs, and compiled by Numba once that repays its start-up."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import TypeVar

Module = TypeVar("Module", bound=ModuleType)
Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

# The interpreter takes about as long over this many inner steps as Numba takes to start.
PATIENCE = 2_000_000
# Below this many inner steps, starting a thread costs more than it saves.
THREAD_WORK = 1_000_000

_interpreted = 0.0
_copies: dict[ModuleType, ModuleType] = {}


def spend(work: float) -> None:
    """Count inner steps, done or foreseen, towards compiling."""
    global _interpreted
    _interpreted += work


def kernels(module: Module, work: float) -> Module:
    """The module, or a compiled copy if this job and the earlier ones take too many inner steps."""
    spend(work)
    if not is_compiled():
        return module
    if module not in _copies:
        _copies[module] = _compile(module)
    return _copies[module]  # type: ignore[return-value]


def is_compiled() -> bool:
    return _interpreted >= PATIENCE


def _compile(module: ModuleType) -> ModuleType:
    from numba import njit

    copy = ModuleType(module.__name__)
    vars(copy).update(vars(module))
    for name, member in vars(module).items():
        if isinstance(member, FunctionType) and member.__module__ == module.__name__:
            function = FunctionType(member.__code__, vars(copy))  # so that it calls compiled helpers
            options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
            try:
                setattr(copy, name, njit(cache=True, **options)(function))
            except RuntimeError:  # no folder can be written to
                setattr(copy, name, njit(**options)(function))
    return copy


def threads(work: float) -> int:
    """How many threads to give a job of so many inner steps."""
    alone = work < THREAD_WORK or os.environ.get("OMP_NUM_THREADS") == "1" or os.cpu_count() == 1
    return 1 if alone else 2


def each(function: Callable[[Job], Outcome], jobs: Sequence[Job], work: float) -> Iterable[Outcome]:
    """The outcomes of the jobs in their order, whatever the number of threads."""
    return map(function, jobs) if len(jobs) == 1 or threads(work) == 1 else _threaded(function, jobs)


def _threaded(function: Callable[[Job], Outcome], jobs: Sequence[Job]) -> Iterator[Outcome]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(function, jobs)
