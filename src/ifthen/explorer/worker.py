"""What a lane's process runs."""

import traceback
from collections.abc import Callable
from typing import Any

from ifthen.errors import Error, LimitError
from ifthen.explorer import downloads, panels, tracing
from ifthen.explorer.scene import Scene, described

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


def prepare() -> None:
    """Naming this function makes a new process import the jobs before the first one arrives."""
