"""Kernels: loops that are written in Python, compiled once by Numba, and then loaded without it.

`kernels(module, work).name(...)` runs a function of a module of kernels. Machine code that is on disk is always
used, as it loads in under a millisecond. Without it, small jobs run in the interpreter and larger ones compile.

A kernel is a plain function in the subset of Python that Numba compiles, without inner functions or recursion.
It takes arrays, numbers, None and tuples of those. It returns the same, and an array that it returns is copied.
It releases the GIL and checks no bounds. Linear algebra, random numbers and operations on whole arrays compile
slowly and make Numba load, so write them as loops.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any, TypeVar

from ifthen import progress
from ifthen.compiled import cache, linking
from ifthen.compiled.signatures import TupleType, type_of

Module = TypeVar("Module", bound=ModuleType)
Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

# Inner steps, of about 0.2 µs each in the interpreter, after which a process compiles what it lacks. Where the
# code cannot be kept, it first spends about as long as compiling takes.
PATIENCE = 200_000
PATIENCE_WITHOUT_CACHE = 20_000_000
# Below this many inner steps, starting a thread costs more than it saves.
THREAD_WORK = 1_000_000

_spent = 0.0
_copies: dict[ModuleType, ModuleType] = {}
_lacking: dict[tuple["_Kernel", TupleType], None] = {}  # what was looked for on disk in vain
_lock = threading.Lock()
_announced = False


def spend(work: float) -> None:
    """Count inner steps, done or foreseen, towards compiling."""
    global _spent
    _spent += work


def kernels(module: Module, work: float) -> Module:
    """A copy of the module whose functions run compiled, unless this job and the earlier ones are small."""
    global _spent
    _spent += work
    if module not in _copies:
        copy = ModuleType(module.__name__)
        for name, member in vars(module).items():
            setattr(copy, name, _Kernel(member).call if isinstance(member, FunctionType) else member)
        _copies[module] = copy
    return _copies[module]  # type: ignore[return-value]


def _worth_compiling() -> bool:
    return _spent >= PATIENCE and (_spent >= PATIENCE_WITHOUT_CACHE or cache.writable_folder() is not None)


class _Kernel:
    """A function, and its machine code for each combination of argument types that it has met."""

    def __init__(self, function: FunctionType) -> None:
        self.function = function
        self.variants: tuple[Callable[..., Any], ...] = ()
        self.signatures: set[TupleType] = set()

    def call(self, *arguments: Any, **named: Any) -> Any:
        if named or len(arguments) != self.function.__code__.co_argcount:
            from inspect import signature

            bound = signature(self.function).bind(*arguments, **named)
            bound.apply_defaults()
            arguments = bound.args
        for variant in self.variants:
            if (result := variant(*arguments)) is not NotImplemented:
                return result
        return self.call(*arguments) if self._provide(arguments) else self.function(*arguments)

    def _provide(self, arguments: tuple[Any, ...]) -> bool:
        """Load or compile the code for such arguments, and tell whether there is any."""
        signature = TupleType(tuple, (), tuple(map(type_of, arguments)))
        with _lock:
            if signature not in self.signatures and (self, signature) not in _lacking:
                if found := cache.read(self.function, signature):
                    self.link(signature, *found)
                    return True
                _lacking[self, signature] = None
            if signature not in self.signatures and _worth_compiling():
                _compile_lacking()
            return signature in self.signatures

    def link(self, signature: TupleType, code: bytes, needs_numba: bool) -> None:
        self.variants += (linking.linked(code, self.function.__name__, needs_numba),)
        self.signatures.add(signature)


def _compile_lacking() -> None:
    """Compile all that has been interpreted too, so that the next process finds the whole job on disk."""
    _announce()
    with progress.task("Compiling"):
        from ifthen.compiled import building

        for kernel, signature in list(_lacking):
            del _lacking[kernel, signature]
            found = cache.read(kernel.function, signature)  # another process may have been quicker
            if not found:
                found = building.object_file(kernel.function, signature, cache.processor())
                cache.write(kernel.function, signature, *found)
            kernel.link(signature, *found)


def _announce() -> None:
    """Say why the job waits, in logs and notebooks too, where progress is not shown."""
    global _announced
    if not _announced and os.getenv("IFTHEN_PROGRESS") != "0":
        import logging

        advice = f"Set {cache.FOLDER_VARIABLE} to a folder that can be written to, and they will be kept."
        kept = "They are kept for later runs." if cache.writable_folder() else advice
        logging.getLogger("ifthen").warning(
            "ifthen is compiling its loops, which takes some seconds. %s", kept
        )
    _announced = True


def threads(work: float) -> int:
    """How many threads to give a job of so many inner steps."""
    if work < THREAD_WORK or os.environ.get("OMP_NUM_THREADS") == "1":
        return 1
    return min(2, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def each(function: Callable[[Job], Outcome], jobs: Sequence[Job], work: float) -> Iterable[Outcome]:
    """The outcomes of the jobs in their order, whatever the number of threads."""
    return map(function, jobs) if len(jobs) == 1 or threads(work) == 1 else _threaded(function, jobs)


def _threaded(function: Callable[[Job], Outcome], jobs: Sequence[Job]) -> Iterator[Outcome]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(function, jobs)
