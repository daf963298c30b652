"""A graph as a list of kernel calls, with a place in memory for every tensor."""

from dataclasses import dataclass

from codegen import ir
from codegen.ir import Graph, Node
from codegen.kernels import lower
from codegen.kernels.kernel import Context, Kernel
from codegen.memory import Buffer, aligned, arena_size, plan_offsets
from codegen.passes.layout import storage
from targets.cores import Isa

SCRATCH_ALLOWANCE = 3584  # bytes that kernels may add to the largest set of live tensors


@dataclass(frozen=True, eq=False)
class Layer:
    node: Node
    kernel: Kernel
    scratch_offset: int


@dataclass(frozen=True, eq=False)
class Program:
    graph: Graph
    layers: tuple[Layer, ...]
    arguments: dict[Node, str]  # the tensors that the caller holds
    offsets: dict[Node, int]  # the others, in the arena
    arena_bytes: int


def plan_program(graph: Graph, isa: Isa, aligned_inputs: bool = False) -> Program:
    """`graph` must have its layouts."""
    nodes = [node for node in graph.nodes if not isinstance(node.op, (ir.Input, *ir.VIEWS))]
    arguments = _named(graph.inputs, "input") | _named(tuple(map(storage, graph.outputs)), "output")
    last_use = {storage(source): step for step, node in enumerate(nodes) for source in node.inputs}
    tensors = {
        node: Buffer(node.tensor.nbytes, step, last_use[node])
        for step, node in enumerate(nodes)
        if node not in arguments
    }
    live = [
        sum(aligned(buffer.size) for buffer in tensors.values() if buffer.first_use <= step <= buffer.last_use)
        for step in range(len(nodes))
    ]
    kernels = [
        lower(
            node, Context(isa, max(live) + SCRATCH_ALLOWANCE - held, aligned_inputs or storage(node.source) in tensors)
        )
        for node, held in zip(nodes, live, strict=True)
    ]
    buffers = [*tensors.values(), *(Buffer(kernel.scratch_bytes, step, step) for step, kernel in enumerate(kernels))]
    offsets = plan_offsets(buffers)
    layers = tuple(map(Layer, nodes, kernels, offsets[len(tensors) :]))
    return Program(graph, layers, arguments, dict(zip(tensors, offsets, strict=False)), arena_size(buffers, offsets))


def _named(nodes: tuple[Node, ...], stem: str) -> dict[Node, str]:
    return {node: stem if len(nodes) == 1 else f"{stem}{index}" for index, node in enumerate(nodes)}
