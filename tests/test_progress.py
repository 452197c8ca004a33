"""Progress shows on a terminal once work has lasted, and leaves nothing behind."""

import os
import pty
import select
import sys

from ifthen import progress
from ifthen.progress import Task


def test_the_line_names_only_tasks_that_have_lasted():
    tasks = [Task("Sweeping", 8, 2, started=0), Task("Solving", detail="step\x1b3", started=5)]
    assert progress.described(tasks, 0.2) == ""
    assert progress.described(tasks, 5.1) == "Sweeping  [######------------------] 25%  5 s"
    assert progress.described(tasks, 7) == "Sweeping: Solving  [######------------------] 25%  7 s  step 3"


def test_a_terminal_gets_the_line_and_then_blanks(monkeypatch):
    ours, theirs = pty.openpty()
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with os.fdopen(theirs, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        with progress.task("Solving"):
            assert select.select([ours], [], [], 30)[0]
        shown = b""
        while select.select([ours], [], [], 0.2)[0]:
            shown += os.read(ours, 4096)
    os.close(ours)
    *_, last, blanks, _ = filter(None, [*shown.decode().split("\r"), "end"])
    assert last.startswith("Solving") and blanks == " " * len(last)


def test_a_pipe_gets_nothing(capsys):
    assert list(progress.track("ab", "Reading")) == ["a", "b"]
    assert capsys.readouterr().err == ""
