"""A worker process for the server's event loop, which stops a job that nobody waits for any longer."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from ifthen.errors import LimitError, OutOfTime
from ifthen.processes import Worker

_GRACE = 1.0  # seconds between looks at whether a job is still wanted; a new process costs about as much
_IDLE_SECONDS = 24 * 3600
_JOBS = "ifthen.explorer.worker"


class Lane:
    """One process, which does one job at a time and keeps its caches between them."""

    def __init__(self, time_limit: float, niceness: int = 0) -> None:
        self._worker = Worker(f"{_JOBS}:prepare", niceness, _IDLE_SECONDS)
        self._call = partial(self._worker.call, seconds=time_limit)
        self._thread, self._turn = ThreadPoolExecutor(1), asyncio.Lock()

    async def start(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._worker.start))

    async def stop(self) -> None:
        await asyncio.to_thread(self._worker.stop)

    async def run(self, job: tuple[str, Any], abandoned: Callable[[], Awaitable[bool]]) -> Any:
        """The job's reply. If it runs past the time limit, or nobody waits for it, its process is replaced."""
        async with self._turn:
            if await abandoned():
                raise LimitError("The request was withdrawn.")
            call = asyncio.wrap_future(self._thread.submit(self._call, f"{_JOBS}:reply", *job))
            while not (await asyncio.wait([call], timeout=_GRACE))[0]:
                if await abandoned():
                    await self.stop()
            try:
                return call.result()
            except LimitError as error:
                if isinstance(error, OutOfTime):
                    error.hint = "Make the model smaller, or start the explorer with a higher --time-limit."
                await self.start()
                raise
