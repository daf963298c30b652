"""A graph as a list of kernel calls, with a place in memory for every tensor."""

from dataclasses import dataclass, replace

from codegen import ir
from codegen.ir import Graph, Node
from codegen.kernels import lower
from codegen.kernels.kernel import Context, Kernel
from codegen.memory import Buffer, aligned, arena_size, plan_offsets
from codegen.passes.layout import storage
from targets.cores import Isa

SCRATCH_ALLOWANCE = 3584  # bytes that kernels may add to the largest set of live tensors
POINTWISE = (ir.Clip, ir.Unary, ir.Table, ir.Softmax, ir.Binary)


@dataclass(frozen=True, eq=False)
class Layer:
    node: Node
    kernel: Kernel
    scratch_offset: int
    live_bytes: int  # of the arena, with the scratch


@dataclass(frozen=True, eq=False)
class Program:
    graph: Graph
    layers: tuple[Layer, ...]
    arguments: dict[Node, str]  # the tensors that the caller holds
    constants: tuple[Node, ...]
    offsets: dict[Node, int]  # the others, in the arena
    arena_bytes: int


def plan_program(graph: Graph, isa: Isa, aligned_inputs: bool = False) -> Program:
    """`graph` must have its layouts."""
    nodes = [node for node in graph.nodes if node.inputs and not isinstance(node.op, ir.VIEWS)]
    arguments = _named(graph.inputs, "input") | _named(tuple(map(storage, graph.outputs)), "output")
    owners, tensors = _lifetimes(nodes, arguments)
    live = [
        sum(aligned(buffer.size) for buffer in tensors.values() if buffer.first_use <= step <= buffer.last_use)
        for step in range(len(nodes))
    ]
    # Kernels may also have back a part of what fusion saved.
    unfused = [
        held + node.op.between.nbytes // 4
        for node, held in zip(nodes, live, strict=True)
        if isinstance(node.op, ir.Fused)
    ]
    limit = max([*live, *unfused]) + SCRATCH_ALLOWANCE
    kernels = [
        lower(node, Context(isa, limit - held, aligned_inputs or storage(node.source) in owners, node in owners))
        for node, held in zip(nodes, live, strict=True)
    ]
    buffers = [*tensors.values(), *(Buffer(kernel.scratch_bytes, step, step) for step, kernel in enumerate(kernels))]
    offsets = plan_offsets(buffers)
    places = dict(zip(tensors, offsets, strict=False))
    layers = (
        Layer(node, kernel, offset, held + kernel.scratch_bytes)
        for node, kernel, offset, held in zip(nodes, kernels, offsets[len(tensors) :], live, strict=True)
    )
    constants = tuple(node for node in graph.nodes if isinstance(node.op, ir.Constant))
    in_arena = {node: places[owner] for node, owner in owners.items()}
    return Program(graph, tuple(layers), arguments, constants, in_arena, arena_size(buffers, offsets))


def _named(nodes: tuple[Node, ...], stem: str) -> dict[Node, str]:
    return {node: stem if len(nodes) == 1 else f"{stem}{index}" for index, node in enumerate(nodes)}


def _lifetimes(nodes: list[Node], arguments: dict[Node, str]) -> tuple[dict[Node, Node], dict[Node, Buffer]]:
    """Whose buffer each tensor of the arena lies in, and those buffers."""
    last_use = {storage(source): step for step, node in enumerate(nodes) for source in node.inputs}
    owners: dict[Node, Node] = {}
    buffers: dict[Node, Buffer] = {}
    for step, node in enumerate(nodes):
        if node not in arguments:
            spent = [owners[each] for each in _overwritable(node) if each in owners and last_use[each] == step]
            owner = owners[node] = spent[0] if spent else node
            buffers[owner] = replace(
                buffers.get(owner, Buffer(node.tensor.nbytes, step, step)), last_use=last_use[node]
            )
    return owners, buffers


def _overwritable(node: Node) -> list[Node]:
    """The inputs of which `node` reads each element only to write the same element."""
    candidates = (
        node.inputs[1:] if isinstance(node.op, ir.Fused) else node.inputs if isinstance(node.op, POINTWISE) else ()
    )
    held = list(map(storage, node.inputs))
    alike = [
        each
        for each in candidates
        if (each.tensor.nbytes, each.tensor.strides) == (node.tensor.nbytes, node.tensor.strides)
    ]
    return [storage(each) for each in alike if held.count(storage(each)) == 1]
