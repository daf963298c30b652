"""Runs generated C: on this computer, and on each emulated core."""

import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from codegen.network import compile_network
from codegen.render import render, write_files
from targets.cores import CORES
from targets.machine import Builder
from targets.toolchain import ARM_GCC, run_tool

SHARED = Path(__file__).parents[2] / "shared"
TUNED_CORES = ("cortex-m0plus", "cortex-m3", "cortex-m4")
WARNINGS = ("-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Werror")
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the reference material in ../shared")


def needs(*tools):
    return pytest.mark.skipif(not all(map(shutil.which, tools)), reason=f"needs {' and '.join(tools)}")


needs_arm_gcc = needs(ARM_GCC)


def load(files, folder, core, entries, toolchain="auto", optimisation="-O2"):
    return Builder(CORES[core], toolchain, optimisation).load(write_files(files, folder), entries, folder, WARNINGS)


def run_sanitized(network, samples, folder):
    """As a program under ASan and UBSan, with each input and output in a heap block of its exact size."""
    graph = network.program.graph
    sizes = [node.tensor.nbytes for node in (*graph.inputs, *graph.outputs)]
    count, names = len(graph.inputs), [f"b{index}" for index in range(len(sizes))]
    main = '#include <stdio.h>\n#include <stdlib.h>\n#include "model.h"\nint main(void) {\n'
    main += "".join(f"void *{name} = malloc({size});\n" for name, size in zip(names, sizes, strict=True))
    main += f"while ({' && '.join(f'fread({names[i]}, {sizes[i]}, 1, stdin)' for i in range(count))}) {{\n"
    main += f"model_run({', '.join(names)});\n"
    main += "".join(f"fwrite({names[i]}, {sizes[i]}, 1, stdout);\n" for i in range(count, len(sizes)))
    main += "}\n" + "".join(f"free({name});\n" for name in names) + "return 0;\n}\n"
    sources = [path for path in write_files(network.files | {"main.c": main}, folder) if path.suffix == ".c"]
    run_tool(
        [
            "gcc",
            "-O1",
            *WARNINGS,
            "-fsanitize=address,undefined",
            "-fno-sanitize-recover",
            *sources,
            "-lm",
            "-o",
            folder / "main",
        ]
    )
    feed = b"".join(array.tobytes() for inputs in samples for array in inputs)
    stream = io.BytesIO(subprocess.run([folder / "main"], input=feed, stdout=subprocess.PIPE, check=True).stdout)
    tensors = [node.tensor for node in graph.outputs]
    return [
        [np.frombuffer(stream.read(each.nbytes), each.dtype).reshape(each.shape) for each in tensors] for _ in samples
    ]


def run_network(graph, core, samples, folder, **options):
    """`samples` is a list of lists of inputs. Returns a list of lists of outputs."""
    network = compile_network(graph, CORES[core].isa)
    if not CORES[core].is_arm:
        if not shutil.which("gcc"):
            pytest.skip("needs gcc for its sanitizers")
        return run_sanitized(network, samples, folder)
    # int8 buffers start on odd addresses, as a caller's may, and are followed by a guard.
    tensors, offsets, end = [node.tensor for node in (*graph.inputs, *graph.outputs)], [], 0
    for tensor in tensors:
        offsets.append(end + (tensor.dtype.itemsize == 1))
        end = (offsets[-1] + tensor.nbytes + 8) // 4 * 4
    probe = {"probe.c": render("library/network_probe.c.j2", prefix="model", offsets=offsets)}
    emulator, results = load(network.files | probe, folder, core, ["probe_run"], **options), []
    for inputs in samples:
        base = emulator.place(b"\x77" * end)
        for array, offset in zip(inputs, offsets, strict=False):
            emulator.write(base + offset, array.tobytes())
        emulator.call("probe_run", base)
        found = [
            emulator.read(base + offset, tensor.nbytes + 4) for tensor, offset in zip(tensors, offsets, strict=True)
        ]
        assert all(content.endswith(b"\x77" * 4) for content in found)
        arrays = [
            np.frombuffer(content[:-4], each.dtype).reshape(each.shape)
            for content, each in zip(found, tensors, strict=True)
        ]
        assert [array.tobytes() for array in arrays[: len(inputs)]] == [array.tobytes() for array in inputs]
        results.append(arrays[len(inputs) :])
    return results
