"""Progress of long work, as one line on standard error if that is a terminal.

Any layer may open a `task`. Nothing shows for the first half second, and the line is gone when the last task
ends. Off a terminal, or with IFTHEN_PROGRESS=0, a task costs about a microsecond.
"""

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from dataclasses import dataclass
from typing import Self, TypeVar

Item = TypeVar("Item")

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_BAR_CELLS = 24


@dataclass(eq=False, slots=True)
class Task:
    """Work that is shown while its `with` block runs. `done` and `detail` may be set at any time."""

    label: str
    total: float | None = None
    done: float = 0
    detail: str = ""  # such as "step 12, off by 3e-4"
    started: float | None = None  # None unless it is being shown

    def advance(self, amount: float = 1) -> None:
        self.done += amount

    def __enter__(self) -> Self:
        if _on_terminal():
            self.started = time.monotonic()
            _LINE.add(self)
        return self

    def __exit__(self, *_error: object) -> None:
        if self.started is not None:
            _LINE.remove(self)


def task(label: str, total: float | None = None) -> Task:
    """Use as `with task("Solving") as step`. With a `total` there is a bar, which `step.advance()` moves."""
    return Task(label, total)


def track(items: Iterable[Item], label: str, total: float | None = None) -> Iterator[Item]:
    """The items, each of which is one step of a task."""
    with task(label, len(items) if total is None and isinstance(items, Sized) else total) as step:
        for item in items:
            yield item
            step.advance()


def clear() -> None:
    """Drop every task, such as those of generators that an error left open, so that a message can follow."""
    for each in list(_LINE.tasks):
        _LINE.remove(each)


def described(tasks: list[Task], now: float) -> str:
    """The line for nested tasks: the outermost and innermost that have lasted, and the outermost bar."""
    lasting = [each for each in tasks if each.started is not None and now - each.started > _QUIET_SECONDS]
    if not lasting:
        return ""
    parts = [": ".join(dict.fromkeys([lasting[0].label, lasting[-1].label]))]
    for share in [min(each.done / each.total, 1) for each in lasting if each.total][:1]:
        parts.append(f"[{'#' * int(share * _BAR_CELLS):-<{_BAR_CELLS}}] {int(100 * share)}%")
    parts += [f"{now - (lasting[0].started or 0):.0f} s", lasting[-1].detail]
    return "".join(c if c.isprintable() else " " for c in "  ".join(filter(None, parts)))


def _on_terminal() -> bool:
    try:
        return sys.stderr.isatty() and os.getenv("IFTHEN_PROGRESS") != "0"
    except (AttributeError, ValueError):  # no stream, or a closed one
        return False


class _Line:
    """The open tasks. A thread draws them, so that a call which reports nothing still shows its seconds."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self._lock = threading.RLock()
        self._thread: threading.Thread | None = None
        self._width = 0  # of what is on the screen

    def add(self, task: Task) -> None:
        with self._lock:
            self.tasks.append(task)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._redraw, name="ifthen-progress", daemon=True)
                self._thread.start()

    def remove(self, task: Task) -> None:
        with self._lock:
            self.tasks = [each for each in self.tasks if each is not task]
            if self._width:
                self._draw()

    def _redraw(self) -> None:
        while True:
            time.sleep(_REDRAW_SECONDS)
            with self._lock:
                if not self.tasks:
                    self._thread = None
                    return
                self._draw()

    def _draw(self) -> None:
        with suppress(OSError, ValueError):  # the terminal may have gone
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            text = described(self.tasks, time.monotonic())[: columns - 1]
            if text or self._width:
                sys.stderr.write(f"\r{text:<{self._width}}\r")
                sys.stderr.flush()
            self._width = len(text)


_LINE = _Line()
