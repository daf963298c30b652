"""Runs generated C: on this computer, and on each emulated core."""

import ctypes
import shutil
from pathlib import Path

import numpy as np
import pytest

from codegen.network import compile_network
from codegen.render import write_files
from targets.cores import CORES
from targets.emulator import Emulator
from targets.toolchain import ARM_GCC, build_shared_library, cross_compiler

SHARED = Path(__file__).parents[2] / "shared"
TUNED_CORES = ("cortex-m0plus", "cortex-m3", "cortex-m4")
WARNINGS = ("-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Werror")
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the reference material in ../shared")
needs_arm_gcc = pytest.mark.skipif(not shutil.which(ARM_GCC), reason=f"needs {ARM_GCC}")


def emulate(files, folder, core, entries, toolchain="auto", optimisation="-O2"):
    compiler = cross_compiler(CORES[core], toolchain, optimisation)
    sources = [path for path in write_files(files, folder) if path.suffix != ".h"]
    objects = [compiler.compile(source, folder, WARNINGS) for source in sources]
    return Emulator(compiler.link(objects, entries, folder / "test.elf"), CORES[core])


def run_network(graph, core, samples, folder, **build):
    """`samples` is a list of lists of inputs. Returns a list of lists of outputs."""
    files = compile_network(graph, CORES[core].isa)
    results = [[np.zeros(node.tensor.shape, node.tensor.dtype) for node in graph.outputs] for _ in samples]
    if core == "host":
        sources = [path for path in write_files(files, folder) if path.suffix == ".c"]
        library = ctypes.CDLL(str(build_shared_library(sources, folder)))
        for inputs, outputs in zip(samples, results, strict=True):
            library.model_run(*(np.ascontiguousarray(array).ctypes for array in (*inputs, *outputs)))
        return results
    emulator = emulate(files, folder, core, ["model_run"], **build)
    for inputs, outputs in zip(samples, results, strict=True):
        # int8 buffers start on odd addresses, as a caller's may, and are followed by a guard.
        skews = [int(array.itemsize == 1) for array in (*inputs, *outputs)]
        buffers = [
            bytes(skew) + array.tobytes() + b"guard" for array, skew in zip((*inputs, *outputs), skews, strict=True)
        ]
        addresses = [emulator.place(buffer) + skew for buffer, skew in zip(buffers, skews, strict=True)]
        emulator.call("model_run", *addresses)
        for array, address in zip(outputs, addresses[len(inputs) :], strict=True):
            array.flat = np.frombuffer(emulator.read(address, array.nbytes), array.dtype)
            assert emulator.read(address + array.nbytes, 5) == b"guard"
    return results
