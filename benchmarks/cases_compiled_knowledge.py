"""The peer compiled-knowledge on a table of cases. It needs Python 3.12, so it runs as a program of its own.

It reads a pickled job on standard input, and prints JSON. It gets every help that the library allows: variables
that no case observes are constants, the indicators are ready in one array, and the raw program is called on it.
"""

import ctypes
import json
import pickle
import sys
import time

import numpy as np
from ck.circuit_compiler import NamedCircuitCompiler
from ck.pgm import PGM
from ck.pgm_circuit.support.compile_circuit import compile_results
from ck.pgm_compiler import DEFAULT_PGM_COMPILER


def main(families, findings, asked, compiler):
    """`families` has each variable's parents and table, and `findings` each column's states, or -1."""
    started, model = time.perf_counter(), PGM()
    variables = {name: model.new_rv(name, np.shape(table)[-1]) for name, (_, table) in families.items()}
    for name, (parents, table) in families.items():
        factor = model.new_factor(variables[name], *(variables[parent] for parent in parents))
        factor.set_dense().set_flat(*np.moveaxis(np.array(table), -1, 0).ravel())
    compiled = DEFAULT_PGM_COMPILER(model)
    circuit = compiled.circuit_top.circuit
    slots = {name: [compiled.slot_map[each] for each in variable] for name, variable in variables.items()}
    results = circuit.partial_derivatives(compiled.circuit_top, [circuit.vars[slot] for slot in slots[asked]])
    for name in variables.keys() - findings.keys():
        for slot in slots[name]:
            circuit.vars[slot].const = 1
    program = compile_results(compiled, results, True, NamedCircuitCompiler[compiler])
    ready = time.perf_counter()

    count = len(next(iter(findings.values())))
    inputs = np.ones((count, circuit.number_of_vars))
    for name, states in findings.items():
        states = np.array(states)[:, None]
        inputs[:, slots[name]] = (states == np.arange(len(slots[name]))) | (states < 0)
    inputs = np.ascontiguousarray(inputs[:, list(program.var_indices)])
    outputs, scratch = np.empty((count, len(results))), np.empty(program.number_of_tmps + 1)
    address = ctypes.cast(program.function, ctypes.c_void_p).value if compiler.startswith("LLVM") else None
    if address:  # plain addresses spare ctypes a conversion for each case
        function, spare = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(address), scratch.ctypes.data
        rows = (range(a.ctypes.data, a.ctypes.data + a.nbytes, a.strides[0]) for a in (inputs, outputs))
    else:
        pointer = ctypes.POINTER(ctypes.c_double)
        function, spare = program.function, scratch.ctypes.data_as(pointer)
        rows = ([row.ctypes.data_as(pointer) for row in array] for array in (inputs, outputs))
    for given, found in zip(*rows, strict=True):
        function(given, spare, found)
    answers = outputs[:, 0] / outputs.sum(axis=1)
    each = (time.perf_counter() - ready) / count
    print(json.dumps({"compiling": ready - started, "each": each, "answers": answers.tolist()}))


if __name__ == "__main__":
    main(**pickle.load(sys.stdin.buffer))
