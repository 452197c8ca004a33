"""The process for symbolic work, since neither SymPy nor z3 can be relied on to stop when its time is up."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ifthen.errors import optional
from ifthen.processes import Worker

_Z3_MEGABYTES = 2000
_WORKER = Worker(prepare=f"{__name__}:prepare")


def require_extra() -> None:
    """Raise the error for a missing extra, without paying for the import if it is there."""
    for module in ("sympy", "z3"):
        if not find_spec(module):
            optional(module, "symbolic")


def call(function: str, seconds: float, *arguments: Any) -> Any:
    """Call a function of ifthen.studies, by name, for so many seconds of the processor. May raise OutOfTime."""
    return _WORKER.call(f"ifthen.studies.{function}", *arguments, seconds=seconds, cpu_time=True)


def prepare() -> None:
    import_module("z3").set_param("memory_max_size", _Z3_MEGABYTES, "ctrl_c", False)
