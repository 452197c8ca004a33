"""The LLVM code between Python and a kernel: it checks and unpacks the arguments, and packs the result.

Numba's own wrapper and allocator call into Numba's extension modules. These need only Python and the C library.
"""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.numpy_support import as_dtype

from ifthen.compiled.linking import ENTRY, OBJECTS
from ifthen.compiled.signatures import FLAGS, ArgumentType, ArrayType, TupleType

BYTE, INT, WORD, REAL, VOID = ir.IntType(8), ir.IntType(32), cgutils.intp_t, ir.DoubleType(), ir.VoidType()
POINTER = BYTE.as_pointer()
_HEAD = ir.ArrayType(BYTE, object.__basicsize__)
# NumPy 2's PyArrayObject: data, ndim, shape, strides, base, dtype, flags.
_ARRAY = ir.LiteralStructType([_HEAD, POINTER, INT, *[WORD.as_pointer()] * 2, POINTER, POINTER, INT])
# Its PyArray_Descr: scalar type, kind, character, byte order, unused, number, flags, itemsize.
_DTYPE = ir.LiteralStructType([_HEAD, POINTER, BYTE, BYTE, BYTE, BYTE, INT, ir.IntType(64), WORD])
# Numba's MemInfo: count of references, destructor, its argument, data, size, allocator.
_BLOCK = ir.LiteralStructType([WORD, POINTER, POINTER, POINTER, WORD, POINTER])
_BLOCK_BYTES = 48


def define_entry(module: Any, context: Any, kernel: Any, signature: TupleType) -> None:
    """Add a METH_FASTCALL function that runs the kernel, which Numba's FunctionDescriptor describes."""
    function = ir.Function(module, ir.FunctionType(POINTER, [POINTER, POINTER.as_pointer(), WORD]), ENTRY)
    objects, given, count = function.args
    builder = ir.IRBuilder(function.append_basic_block())
    boundary = _Boundary(context, builder, objects)
    boundary.require(builder.icmp_signed("==", count, WORD(len(signature.parts))))
    arguments = [
        boundary.unpacked(builder.load(builder.gep(given, [INT(i)])), part, native)
        for i, (part, native) in enumerate(zip(signature.parts, kernel.argtypes, strict=True))
    ]
    thread = _call(builder, POINTER, "PyEval_SaveThread")
    callee = context.declare_function(module, kernel)
    status, result = context.call_conv.call_function(
        builder, callee, kernel.restype, kernel.argtypes, arguments
    )
    _call(builder, VOID, "PyEval_RestoreThread", thread)
    with builder.if_then(status.is_error, likely=False):
        error = builder.load(status.excinfoptr)
        pickled, size = builder.extract_value(error, 0), builder.extract_value(error, 1)
        text = _call(builder, POINTER, "PyBytes_FromStringAndSize", pickled, builder.sext(size, WORD))
        builder.ret(boundary.called("fail", "(N)", text))
    packed = boundary.packed(result, kernel.restype)
    context.nrt.decref(builder, kernel.restype, result)
    builder.ret(packed)


def define_allocator(module: Any) -> None:
    """Add the functions that manage a kernel's own arrays. No other thread sees those, so counts are plain."""
    take = ir.Function(module, ir.FunctionType(POINTER, [WORD, INT]), "NRT_MemInfo_alloc_aligned")
    builder = ir.IRBuilder(take.append_basic_block())
    size, alignment = take.args[0], builder.zext(take.args[1], WORD)
    header = builder.add(alignment, WORD(_BLOCK_BYTES))
    memory = _call(builder, POINTER, "malloc", builder.add(size, header))
    with builder.if_then(cgutils.is_not_null(builder, memory)):
        excess = builder.urem(builder.add(builder.ptrtoint(memory, WORD), header), alignment)
        data = builder.gep(memory, [builder.sub(header, excess)])
        for field, value in (0, WORD(1)), (3, data), (4, size):
            builder.store(value, _field(builder, memory, _BLOCK, field))
    builder.ret(memory)

    for name, change in ("NRT_incref", 1), ("NRT_decref", -1):
        function = ir.Function(module, ir.FunctionType(VOID, [POINTER]), name)
        builder, (block,) = ir.IRBuilder(function.append_basic_block()), function.args
        with builder.if_then(cgutils.is_not_null(builder, block)):
            references = _field(builder, block, _BLOCK, 0)
            builder.store(count := builder.add(builder.load(references), WORD(change)), references)
            with builder.if_then(cgutils.is_null(builder, count), likely=False):
                _call(builder, VOID, "free", block)
        builder.ret_void()

    free = ir.Function(module, ir.FunctionType(VOID, [POINTER]), "NRT_MemInfo_call_dtor")
    builder = ir.IRBuilder(free.append_basic_block())
    _call(builder, VOID, "free", free.args[0])
    builder.ret_void()


class _Boundary:
    """Writes the conversions between Python's objects and Numba's values."""

    def __init__(self, context: Any, builder: Any, objects: Any) -> None:
        self.context, self.builder, self.objects = context, builder, objects

    def item(self, items: Any, index: int) -> Any:
        return _call(self.builder, POINTER, "PyTuple_GetItem", items, WORD(index))

    def named(self, name: str) -> Any:
        return self.item(self.objects, list(OBJECTS).index(name))

    def text(self, string: str) -> Any:
        return self.context.insert_const_string(self.builder.module, string)

    def built(self, form: str, *values: Any) -> Any:
        return _call(self.builder, POINTER, "Py_BuildValue", self.text(form), more=values)

    def called(self, name: str, form: str, *values: Any) -> Any:
        function = self.named(name)
        return _call(self.builder, POINTER, "PyObject_CallFunction", function, self.text(form), more=values)

    def require(self, condition: Any) -> None:
        with self.builder.if_then(self.builder.not_(condition), likely=False):
            self.builder.ret(self.built("O", self.named("declined")))

    def require_equal(self, value: Any, number: int) -> None:
        self.require(self.builder.icmp_signed("==", value, value.type(number)))

    def unpacked(self, given: Any, expected: ArgumentType, native: Any) -> Any:
        builder = self.builder
        name = {ArrayType: "array", TupleType: "tuple"}.get(type(expected), str(expected))
        self.require_equal(_call(builder, INT, "PyObject_IsInstance", given, self.named(name)), 1)
        if isinstance(expected, ArrayType):
            return self._viewed(given, expected, native)
        if isinstance(expected, TupleType):
            self.require_equal(_call(builder, WORD, "PyTuple_Size", given), len(expected.parts))
            parts = [self.unpacked(self.item(given, i), p, native[i]) for i, p in enumerate(expected.parts)]
            return self.context.make_tuple(builder, native, parts)
        if name == "none":
            return self.context.get_dummy_value()
        if name == "bool":
            return builder.trunc(_call(builder, INT, "PyObject_IsTrue", given), ir.IntType(1))
        if name == "float":
            return _call(builder, REAL, "PyFloat_AsDouble", given)
        number = _call(builder, ir.IntType(64), "PyLong_AsLongLong", given)
        with builder.if_then(cgutils.is_not_null(builder, _call(builder, POINTER, "PyErr_Occurred"))):
            builder.ret(POINTER(None))
        return number

    def _viewed(self, given: Any, expected: ArrayType, native: Any) -> Any:
        """The array's own memory. Python keeps it alive during the call, so no references are counted."""
        builder = self.builder
        data, ndim, shape, strides, dtype, flags = (
            builder.load(_field(builder, given, _ARRAY, field)) for field in (1, 2, 3, 4, 6, 7)
        )
        kind, order, itemsize = (builder.load(_field(builder, dtype, _DTYPE, field)) for field in (2, 4, 8))
        self.require_equal(ndim, expected.ndim)
        self.require_equal(builder.and_(flags, INT(FLAGS)), expected.flags)
        self.require_equal(kind, ord(expected.kind))
        self.require_equal(itemsize, expected.itemsize)
        self.require(builder.icmp_signed("!=", order, BYTE(ord(">" if sys.byteorder == "little" else "<"))))
        view = self.context.make_array(native)(self.context, builder)
        self.context.populate_array(
            view,
            data=builder.bitcast(data, view.data.type),
            shape=[builder.load(builder.gep(shape, [INT(axis)])) for axis in range(expected.ndim)],
            strides=[builder.load(builder.gep(strides, [INT(axis)])) for axis in range(expected.ndim)],
            itemsize=WORD(expected.itemsize),
            meminfo=None,
        )
        return view._getvalue()

    def packed(self, value: Any, native: Any) -> Any:
        builder, context = self.builder, self.context
        if native == types.none:
            return self.built("")
        if isinstance(native, types.Boolean):
            return _call(builder, POINTER, "PyBool_FromLong", builder.zext(value, WORD))
        if isinstance(native, types.Integer):
            return self.built(
                "L" if native.signed else "K", context.cast(builder, value, native, types.int64)
            )
        if isinstance(native, types.Float):
            return self.built("d", context.cast(builder, value, native, types.float64))
        if isinstance(native, types.BaseAnonymousTuple):
            parts = [self.packed(builder.extract_value(value, i), part) for i, part in enumerate(native)]
            return self.built(f"({'N' * len(parts)})", *parts)
        if not isinstance(native, types.Array) or native.layout != "C":
            raise TypeError(f"A kernel cannot return {native}.")
        view, dtype = context.make_array(native)(context, builder, value), as_dtype(native.dtype)
        shape = cgutils.unpack_tuple(builder, view.shape)
        copy = self.called("empty", f"({'n' * native.ndim})s", *shape, self.text(dtype.char))
        with builder.if_then(cgutils.is_not_null(builder, copy)):
            target = builder.load(_field(builder, copy, _ARRAY, 1))
            cgutils.raw_memcpy(builder, target, view.data, view.nitems, dtype.itemsize)
        return copy


def _call(builder: Any, result: Any, name: str, *arguments: Any, more: tuple[Any, ...] | None = None) -> Any:
    """Call a C function. `more` are the arguments that a variadic one takes after its fixed ones."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments], var_arg=more is not None)
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, [*arguments, *(more or ())])


def _field(builder: Any, address: Any, structure: Any, index: int) -> Any:
    return builder.gep(builder.bitcast(address, structure.as_pointer()), [INT(0), INT(index)])
