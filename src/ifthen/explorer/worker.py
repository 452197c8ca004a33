"""The program that a lane runs. It takes (job, scene) pairs from its input until that closes."""

import faulthandler
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Any

from ifthen import compiled
from ifthen.errors import Error, LimitError
from ifthen.explorer import downloads, panels, tracing
from ifthen.explorer.lanes import HEADER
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


def _reply(job: str, scene: Scene) -> Any:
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
    model = vars(scene).get("model")  # if it could be read
    return bool(
        model and model.parameters and len(getattr(model.problem.prior, "parents", ())) >= _WORTH_COMPILING
    )


def main(time_limit: float, niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server ends this process
    if hasattr(os, "nice"):
        os.nice(niceness)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not get among the replies
    replies.write(b"!")  # ready
    replies.flush()
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        faulthandler.dump_traceback_later(time_limit + 5, exit=True)  # in case the server has been killed
        job, scene = pickle.load(sys.stdin.buffer)
        reply = pickle.dumps(_reply(job, scene))
        faulthandler.cancel_dump_traceback_later()
        replies.write(len(reply).to_bytes(HEADER) + reply)
        replies.flush()
        if job == "view" and "numba" not in sys.modules and _slides_a_large_network(scene):
            # Numba would otherwise start some way into the first drag. Now the user is still looking.
            compiled.kernels(passing_kernels, compiled.PATIENCE)
            _reply(job, scene)


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
