"""Looks inside generated code, layer by layer, through the hook that it has for that."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from codegen import ir
from codegen.interpreter import trace
from codegen.ir import Array, Node
from codegen.printer import layer_name
from codegen.program import Program, count_macs
from targets.emulator import Cost, Emulator
from targets.machine import Machine

TRACE_ENTRIES = ("probe_log", "probe_trace")
FLOAT_TOLERANCE = 1e-3  # of a layer's largest value


def trace_flags(prefix: str) -> list[str]:
    return [f"-D{prefix.upper()}_TRACE=probe_trace"]


@dataclass(frozen=True, eq=False)
class Expected:
    function: str
    node: Node
    values: Array  # in memory order


def expected_layers(function: str, program: Program, inputs: Sequence[Array]) -> list[Expected]:
    values = trace(program.graph, inputs)
    return [
        Expected(
            layer_name(function, index, program),
            layer.node,
            values[layer.node].transpose(layer.node.tensor.order).ravel(),
        )
        for index, layer in enumerate(program.layers)
    ]


def first_difference(machine: Machine, run: Callable[[], object], expected: Sequence[Expected]) -> str | None:
    """`machine` holds a build with `trace_flags`, and `run` calls it."""
    log = machine.place(bytes(sum(each.values.nbytes for each in expected)))
    machine.call("probe_log", log)
    run()
    machine.call("probe_log", 0)
    rounded_floats = False
    for each in expected:
        got = np.frombuffer(machine.read(log, each.values.nbytes), each.values.dtype).astype(np.float64)
        log += each.values.nbytes
        margin, wanted = 0.0, each.values.astype(np.float64)
        if each.values.dtype == ir.FLOAT32:
            margin = FLOAT_TOLERANCE * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            rounded_floats |= not isinstance(each.node.op, ir.Dequantize | ir.Copy)
        elif rounded_floats:
            margin = 2  # float arithmetic before a quantizer can tip its rounding
        if (wrong := np.flatnonzero(~np.isclose(got, wanted, rtol=0, atol=margin, equal_nan=True))).size:
            return (
                f"{each.function} ({each.node.origin}): {wrong.size:,} of {got.size:,} values differ. "
                f"Element {wrong[0]} is {got[wrong[0]]:g}, and should be {wanted[wrong[0]]:g}"
            )
    return None


def layer_costs(programs: Mapping[str, Program], traced: Cost, library: Emulator) -> Iterable[dict[str, object]]:
    """`traced` is one pass through these programs, in sections. Flash is each layer's own code and tables."""
    layers = [
        (layer_name(function, index, program), layer)
        for function, program in programs.items()
        for index, layer in enumerate(program.layers)
    ]
    for (name, layer), cycles in zip(layers, traced.sections, strict=False):
        yield {
            "function": name,
            "origin": layer.node.origin,
            "shape": list(layer.node.tensor.shape),
            "macs": count_macs(layer.node),
            "cycles": cycles,
            "flash_bytes": sum(size for symbol, size in library.sizes.items() if symbol.startswith(name)),
            "ram_bytes": layer.live_bytes,
        }
