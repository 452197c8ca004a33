"""Machine code gives what the interpreter gives, and its cache survives whatever happens to the files."""

import math
import os
import subprocess
import sys
import threading
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

from ifthen import compiled
from ifthen.compiled import building, cache, linking

SAMPLE = Path(__file__).with_name("sample_kernels.py")
VALUES = np.linspace(0, 1, 6)
TOTAL = 2 * np.exp(VALUES).sum()


def sample(**changes):
    """The sample module, as a new process would import it."""
    module = ModuleType("sample_kernels")
    exec(compile(SAMPLE.read_text(), SAMPLE, "exec"), vars(module))
    vars(module).update(changes)
    return module


def loops(**changes):
    return compiled.kernels(sample(**changes), 0)


@pytest.fixture(autouse=True)
def builds(tmp_path, monkeypatch):
    """The names of the kernels that get compiled, into an empty cache."""
    names, build = [], building.object_file
    monkeypatch.setattr(building, "object_file", lambda f, *rest: names.append(f.__name__) or build(f, *rest))
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setattr(compiled, "_spent", math.inf)
    monkeypatch.setattr(compiled, "_lacking", {})
    cache.writable_folder.cache_clear()
    yield names
    cache.writable_folder.cache_clear()


@pytest.mark.parametrize("through_llvm", [False, True])
def test_every_kind_of_value_crosses(monkeypatch, through_llvm):
    if through_llvm:
        monkeypatch.setattr(linking, "_placed", lambda code: None)
    module, values = loops(), np.arange(6.0).reshape(3, 2)
    pair = module.Pair(values, 3.0)
    table, numbers, nothing = module.mixed(pair, np.int32(3), True, None)
    assert (table.tolist(), table.dtype) == ([[0, 4], [1, 6], [2, 8]], np.int32)
    assert (numbers, nothing, values[0, 0]) == ((4, False, 1.5), None, -1)
    assert sys.getrefcount(table) <= 2
    for count, error in (-1, ValueError), (2**70, OverflowError), (2**58, MemoryError):
        with pytest.raises(error):
            module.mixed(pair, count, True, None)


def test_each_kind_of_array_gets_its_own_code(builds):
    total, frozen = loops().total, np.frombuffer(VALUES.tobytes())
    for values in 2 * [VALUES, VALUES[::2], VALUES.astype(np.float32), np.arange(3), frozen]:
        assert total(values, start=1.0) == pytest.approx(1 + 2 * np.exp(values).sum(), rel=1e-6)
    assert len(builds) == 5
    for unfit in [1.0], VALUES.astype(VALUES.dtype.newbyteorder()):
        with pytest.raises(TypeError, match="A kernel cannot take"):
            total(unfit)


def test_damaged_and_stale_files_are_replaced(tmp_path, builds):
    assert loops().total(VALUES) == loops().total(VALUES) == pytest.approx(TOTAL)
    assert len(builds) == 1
    (file,) = (tmp_path / "cache").iterdir()
    sound = file.read_bytes()
    for damaged in b"", sound[:-9], sound[:200] + bytes(40) + sound[240:]:
        file.write_bytes(damaged)
        assert loops().total(VALUES) == pytest.approx(TOTAL)
    assert len(builds) == 4
    assert loops(SCALE=6.0).total(VALUES) == pytest.approx(3 * TOTAL)
    assert list((tmp_path / "cache").iterdir()) == [file]


def test_small_jobs_are_interpreted_until_a_large_one_comes(monkeypatch, builds, caplog):
    monkeypatch.setattr(compiled, "_spent", 0)
    monkeypatch.setattr(compiled, "_announced", False)
    monkeypatch.delenv("IFTHEN_PROGRESS", raising=False)
    module = sample()
    assert compiled.kernels(module, 10).total(VALUES) == pytest.approx(TOTAL)
    assert not builds
    compiled.kernels(module, compiled.PATIENCE).total(VALUES[::2])
    assert builds == ["total", "total"]
    assert caplog.text.count("compiling") == 1


def test_threads_share_one_compilation_without_any_cache(tmp_path, monkeypatch, builds):
    (tmp_path / "file").touch()
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path / "file" / "cache"))
    total, found = loops().total, []
    threads = [threading.Thread(target=lambda: found.append(total(VALUES))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == pytest.approx([TOTAL] * 4)
    assert builds == ["total"]


def test_a_new_process_runs_kept_code_without_numba():
    loops().total(VALUES)
    script = (
        "import sys, numpy, sample_kernels; from ifthen import compiled\n"
        "print(compiled.kernels(sample_kernels, 0).total(numpy.zeros(3)), 'numba' in sys.modules)"
    )
    path = os.pathsep.join([str(SAMPLE.parent), *sys.path])
    printed = subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "PYTHONPATH": path})
    assert printed.split() == [b"6.0", str(sys.platform == "win32").encode()]


def test_a_kernel_may_use_numbas_own_helpers():
    assert loops().distinct(np.arange(100) % 7) == 7
