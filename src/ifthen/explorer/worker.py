"""What a lane's process runs."""

import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ifthen import compiled
from ifthen.errors import Error, LimitError
from ifthen.explorer import downloads, panels, tracing
from ifthen.explorer.scene import Scene, described
from ifthen.inference import passing_kernels

_WORTH_COMPILING = 16  # variables
_JOBS: dict[str, Callable[[Scene], Any]] = {
    "view": panels.view,
    "inferences": panels.inferences,
    "claims": panels.claims,
    "curves": tracing.panel,
    "rewrite": downloads.rewrite,
    "download": downloads.download,
}


def reply(job: str, scene: Scene) -> Any:
    try:
        return _JOBS[job](scene)
    except Error as error:
        return {"problem": described(error)}
    except MemoryError:
        return {"problem": described(LimitError("This machine ran out of memory."))}
    except Exception:
        traceback.print_exc()
        fault = Error("This met a fault in ifthen itself.", hint="The details are in the terminal.")
        return {"problem": described(fault)}


def _slides_a_large_network(scene: Scene) -> bool:
    model = scene.model
    return bool(model.parameters and len(getattr(model.problem.prior, "parents", ())) >= _WORTH_COMPILING)


def prepare() -> None:
    """Naming this function makes a new process import the jobs before the first one arrives."""


def warm_up(scene: Scene) -> None:
    """Load Numba while the user is still looking, or it would start some way into the first drag."""
    with suppress(Error):
        if "numba" not in sys.modules and _slides_a_large_network(scene):
            compiled.kernels(passing_kernels, compiled.PATIENCE)
            reply("view", scene)
