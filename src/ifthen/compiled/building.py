"""Compiling a kernel with Numba, into an object file that runs without it."""

import sys
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core import codegen, compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target

from ifthen.compiled import calling
from ifthen.compiled.linking import address_of
from ifthen.compiled.signatures import ALIGNED, CONTIGUOUS, WRITEABLE, ArgumentType, ArrayType, TupleType

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_SCALARS = {"none": types.none, "bool": types.boolean, "int": types.int64, "float": types.float64}


def object_file(function: FunctionType, signature: TupleType, processor: str) -> tuple[bytes, bool]:
    """The machine code, and whether it calls helpers that only an imported Numba has."""
    with global_compiler_lock:
        typing, context = cpu_target.typing_context, cpu_target.target_context
        library = codegen.AOTCPUCodegen("ifthen", processor).create_library(function.__name__)
        flags = compiler.Flags()
        for name, value in {**_OPTIONS, "no_compile": True, "nrt": True}.items():
            setattr(flags, name, value)
        arguments = tuple(map(_native, signature.parts))
        lowered = compiler.compile_extra(
            typing, context, _with_compiled_helpers(function), arguments, None, flags, {}, library=library
        )
        entry, allocator = library.create_ir_module("entry"), library.create_ir_module("allocator")
        calling.define_entry(entry, lowered.target_context, lowered.fndesc, signature)
        library.add_ir_module(entry)
        library.get_function(lowered.fndesc.llvm_func_name).linkage = "internal"
        library.finalize()

        calling.define_allocator(allocator)
        module, own = binding.parse_assembly(library.get_llvm_str()), {f.name for f in allocator.functions}
        outside = {
            value.name for value in (*module.functions, *module.global_variables) if value.is_declaration
        }
        needs_numba = sys.platform == "win32" or not all(
            name.startswith("llvm.") or address_of(name) for name in outside - own
        )
        if not needs_numba:  # Numba's helpers would not know our allocator's blocks
            module.link_in(binding.parse_assembly(str(allocator)))
        # As in Numba's own engine, which makes every address absolute on x86.
        target = binding.Target.from_triple(binding.get_process_triple())
        relocation = "static" if target.name.startswith("x86") else "default"
        machine = target.create_target_machine(processor, opt=3, reloc=relocation, jit=True)
        return machine.emit_object(module), needs_numba


def _native(argument: ArgumentType) -> Any:
    if isinstance(argument, ArrayType):
        return types.Array(
            numba.from_dtype(np.dtype(f"{argument.kind}{argument.itemsize}")),
            argument.ndim,
            "C" if argument.flags & CONTIGUOUS else "A",
            readonly=not argument.flags & WRITEABLE,
            aligned=bool(argument.flags & ALIGNED),
        )
    if isinstance(argument, TupleType):
        return types.BaseTuple.from_types([_native(part) for part in argument.parts], argument.maker)
    return _SCALARS[argument]


def _with_compiled_helpers(function: FunctionType) -> FunctionType:
    """A copy that calls compiled helpers. The original stays as it is, for the interpreter."""
    namespace = dict(function.__globals__)
    for name in function.__code__.co_names:
        if isinstance(helper := namespace.get(name), FunctionType):
            namespace[name] = _helper(helper)
    return FunctionType(function.__code__, namespace, None, function.__defaults__)


@cache
def _helper(function: FunctionType) -> Any:
    return _Helper(_with_compiled_helpers(function), {}, {**_OPTIONS, "nopython": True})


class _Helper(CPUDispatcher):  # type: ignore[misc]
    """Compiled once for each type of argument, where Numba would compile it again for each constant."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)
