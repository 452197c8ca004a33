"""The types of a kernel's arguments. Each combination of them gets machine code of its own."""

from typing import Any, NamedTuple

import numpy as np

# Booleans come before integers, as Python counts them among those.
SCALARS: dict[str, Any] = {
    "none": type(None),
    "bool": (bool, np.bool_),
    "int": (int, np.integer),
    "float": (float, np.floating),
}

# Bits of an array's `flags.num`, from NumPy's ndarraytypes.h.
CONTIGUOUS, ALIGNED, WRITEABLE = 0x1, 0x100, 0x400
FLAGS = CONTIGUOUS | ALIGNED | WRITEABLE


class ArrayType(NamedTuple):
    kind: str
    itemsize: int
    ndim: int
    flags: int


class TupleType(NamedTuple):
    maker: type
    fields: tuple[str, ...]  # of a named tuple
    parts: tuple[Any, ...]


ArgumentType = str | ArrayType | TupleType


def type_of(value: Any) -> ArgumentType:
    if isinstance(value, np.ndarray):
        dtype = value.dtype
        if dtype.kind not in "biuf" or not dtype.isnative:
            raise TypeError(f"A kernel cannot take an array of {dtype}.")
        return ArrayType(dtype.kind, dtype.itemsize, value.ndim, value.flags.num & FLAGS)
    if isinstance(value, tuple):
        return TupleType(type(value), getattr(value, "_fields", ()), tuple(map(type_of, value)))
    for name, classes in SCALARS.items():
        if isinstance(value, classes):
            return name
    raise TypeError(f"A kernel cannot take a {type(value).__name__}.")
