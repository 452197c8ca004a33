"""What a lane's process runs."""

import traceback
from collections.abc import Callable
from typing import Any

from ifthen.errors import Error, LimitError
from ifthen.explorer import downloads, editing, panels, tracing
from ifthen.explorer.scene import Scene, described

_JOBS: dict[str, Callable[[Scene], Any]] = {
    "view": panels.view,
    "names": panels.names,
    "offers": editing.offers,
    "why": panels.why,
    "changes": panels.changes,
    "inferences": panels.inferences,
    "claims": panels.claims,
    "curves": tracing.panel,
    "rewrite": editing.rewrite,
    "download": downloads.download,
}


def reply(job: str, scene: Scene) -> Any:
    if job != "view":
        return _attempted(job, scene)
    # Taken before any file is read, and sent even with a problem, so that the page can watch for a change.
    watched = {"files": scene.files, "missing": scene.reach.missing(scene.files), "stamp": scene.stamp}
    return _attempted(job, scene) | watched


def _attempted(job: str, scene: Scene) -> Any:
    try:
        return _JOBS[job](scene)
    except Error as error:
        error.message, error.hint = scene.reach.hidden(error.message), scene.reach.hidden(error.hint)
        return {"problem": described(error)}
    except MemoryError:
        return {"problem": described(LimitError("This machine ran out of memory."))}
    except Exception:
        traceback.print_exc()
        fault = Error("This met a fault in ifthen itself.", hint="The details are in the terminal.")
        return {"problem": described(fault)}


def prepare() -> None:
    """Naming this function makes a new process import the jobs before the first one arrives."""
