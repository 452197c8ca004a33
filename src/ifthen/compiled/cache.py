"""Machine code on disk: one file for each kernel, combination of argument types and platform.

A file holds a checksum, one byte that says whether the code needs Numba, and the object file. The checksum also
covers the sources and versions that the code came from, so a stale file is passed over like a damaged one.

Code that was compiled while the package was built lies in the folder `built`. Anything else goes to the folder
that IFTHEN_CACHE_DIR names, or else to `__pycache__`, or else to the user's cache.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import source_hash
from itertools import chain
from pathlib import Path
from types import FunctionType

import numpy as np

from ifthen.compiled.signatures import TupleType

FOLDER_VARIABLE = "IFTHEN_CACHE_DIR"
_HERE = Path(__file__).parent
_CHECKSUM = 8  # bytes
_TOOLS = ("building.py", "calling.py", "linking.py", "signatures.py")


@cache
def processor() -> str:
    """LLVM's name for the widest instruction set that NumPy found, or "" for the architecture's baseline."""
    has = np._core._multiarray_umath.__cpu_features__.get  # type: ignore[attr-defined]
    if sys.maxsize < 2**32 or not (has("AVX2") and has("FMA3")):
        return ""
    return "x86-64-v4" if has("AVX512_SKX") else "x86-64-v3"


def read(function: FunctionType, signature: TupleType) -> tuple[bytes, bool] | None:
    """The object file and whether it needs Numba, if a sound copy is kept."""
    name = _file_name(function, signature)
    for folder in chain([_HERE / "built"], _folders()):
        with suppress(OSError):
            data = (folder / name).read_bytes()
            if data[:_CHECKSUM] == _checksum(function, name, data[_CHECKSUM:]):
                return data[_CHECKSUM + 1 :], bool(data[_CHECKSUM])
    return None


def write(function: FunctionType, signature: TupleType, code: bytes, needs_numba: bool) -> None:
    """Keep the code if that is possible. Other processes see all of the file or none."""
    if folder := writable_folder():
        name, body = _file_name(function, signature), bytes([needs_numba]) + code
        draft = folder / f"{name}.{os.urandom(4).hex()}"
        try:
            draft.write_bytes(_checksum(function, name, body) + body)
            draft.replace(folder / name)
        except OSError:
            with suppress(OSError):
                draft.unlink()


@cache
def writable_folder() -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        yield Path(chosen)
        return
    yield _HERE / "__pycache__"
    from platformdirs import user_cache_path

    yield user_cache_path("ifthen", appauthor=False) / source_hash(os.fsencode(_HERE)).hex()


def _file_name(function: FunctionType, signature: TupleType) -> str:
    variant = repr((function.__module__, signature, sys.platform, EXTENSION_SUFFIXES[0], processor()))
    return f"{function.__name__}.{source_hash(variant.encode()).hex()}.kernel"


def _checksum(function: FunctionType, name: str, body: bytes) -> bytes:
    numba = _numba_version() if body.startswith(b"\1") else b""
    return source_hash(_tools() + numba + _sources(function) + name.encode() + body)


@cache
def _tools() -> bytes:
    """A hash of the files that make and load the code, and of the version of NumPy's array layout."""
    texts = [(_HERE / name).read_bytes() for name in _TOOLS]
    return source_hash(b"".join([*texts, np.__version__.partition(".")[0].encode()]))


def _numba_version() -> bytes:
    """This matters only to code that calls Numba's helpers. All other code is complete in itself."""
    import numba

    return str(numba.__version__).encode()


@cache
def _sources(function: FunctionType) -> bytes:
    """A hash of the function and of the constants and helpers that it uses.

    It is taken from the bytecode, since the file may have been edited or upgraded after it was imported.
    """
    code = function.__code__
    parts: list[object] = [code.co_code, code.co_consts, code.co_names, function.__defaults__]
    for name in code.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, FunctionType):
            parts.append(_sources(value))
        elif isinstance(value, int | float | tuple | np.number):
            parts.append(value)
    return source_hash(repr(parts).encode())
