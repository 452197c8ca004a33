"""Turning an object file into a Python function, without Numba and, where we can, without LLVM.

Importing Numba takes about 400 ms and LLVM 40 ms, either of which outlasts most solves. The object files are
simple enough to place in memory directly: their only relocations are absolute 64-bit addresses.
"""

import ctypes
import mmap
import pickle
import struct
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

import numpy as np

from ifthen.compiled.signatures import SCALARS

ENTRY = "entry"  # the symbol of the function that Python calls


def _fail(pickled: bytes) -> NoReturn:
    """Raise what a kernel raised. Numba keeps that as a constant: the class, its arguments and the place."""
    kind, arguments, _ = pickle.loads(pickled)
    raise kind(*(arguments or ()))


# The Python objects that machine code needs. It gets them, in this order, as its `self`.
OBJECTS: dict[str, Any] = {
    **SCALARS,
    "array": np.ndarray,
    "tuple": tuple,
    "empty": np.empty,
    "fail": _fail,
    "declined": NotImplemented,
}

# From the System V ABI and its AMD64 supplement.
_HEADER, _SECTION = struct.Struct("<4s14xH20xQ12xH"), struct.Struct("<4xIQ8xQQIIQ8x")
_SYMBOL, _RELOCATION = struct.Struct("<I2xHQ8x"), struct.Struct("<QIIq")
_AMD64, _ABSOLUTE_64 = 62, 1
_PROGRAM, _SYMBOLS, _RELOCATIONS = 1, 2, 4  # kinds of section
_WRITTEN, _LOADED = 1, 2  # flags of a section

_FASTCALL = 0x80
_kept: list[Any] = []  # machine code stays for the life of the process


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def linked(code: bytes, name: str, needs_numba: bool) -> Callable[..., Any]:
    """The function in an object file. It returns NotImplemented for arguments of other types than its own."""
    address = None if needs_numba or sys.platform != "linux" else _placed(code)
    definition = _MethodDefinition(name.encode(), address or _placed_by_llvm(code, needs_numba), _FASTCALL)
    _kept.append(definition)
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    create = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
    function: Callable[..., Any] = create(ctypes.addressof(definition), tuple(OBJECTS.values()), None)
    return function


@cache
def address_of(symbol: str) -> int | None:
    """Where this process has a function of Python or of the C library."""
    function = getattr(ctypes.pythonapi, symbol, None)
    return None if function is None else ctypes.c_void_p.from_buffer(function).value


def _placed(code: bytes) -> int | None:
    """The entry's address, or None if the file is more than constant sections of AMD64 code in ELF."""
    magic, machine, first, count = _HEADER.unpack_from(code)
    if (magic, machine) != (b"\x7fELF", _AMD64):
        return None
    sections = list(_SECTION.iter_unpack(code[first : first + count * _SECTION.size]))
    contents = [code[offset : offset + size] for _, _, offset, size, _, _, _ in sections]
    starts, end = {}, 0
    for index, (kind, flags, _, size, _, _, alignment) in enumerate(sections):
        if kind == _PROGRAM and flags & (_LOADED | _WRITTEN) == _LOADED:
            starts[index] = end + -end % max(alignment, 1)
            end = starts[index] + size
    memory = mmap.mmap(-1, end, flags=mmap.MAP_PRIVATE)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for index, start in starts.items():
        memory[start : start + len(contents[index])] = contents[index]

    table = next(index for index, section in enumerate(sections) if section[0] == _SYMBOLS)
    strings, names, addresses = contents[sections[table][4]], [], []
    for at, section, value in _SYMBOL.iter_unpack(contents[table]):
        names.append(strings[at : strings.index(0, at)].decode())
        outside = address_of(names[-1]) if at and not section else None
        addresses.append(base + starts[section] + value if section in starts else outside)
    for (kind, _, _, _, _, target, _), relocations in zip(sections, contents, strict=True):
        if kind == _RELOCATIONS and target in starts:
            for offset, how, symbol, addend in _RELOCATION.iter_unpack(relocations):
                if how != _ABSOLUTE_64 or addresses[symbol] is None:
                    return None
                struct.pack_into("<q", memory, starts[target] + offset, addresses[symbol] + addend)

    protect = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    if protect(("mprotect", ctypes.pythonapi))(base, end, mmap.PROT_READ | mmap.PROT_EXEC):
        return None
    _kept.append(memory)
    return addresses[names.index(ENTRY)]


def _placed_by_llvm(code: bytes, needs_numba: bool) -> int:
    from llvmlite import binding

    if needs_numba:
        from numba.core.registry import cpu_target

        cpu_target.target_context.refresh()  # which tells LLVM where Numba's own helpers are
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _kept.append(engine)
    return int(engine.get_function_address(ENTRY))
