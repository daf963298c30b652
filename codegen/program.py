"""A graph as a list of kernel calls, with a place in memory for every tensor."""

from dataclasses import dataclass, replace

from codegen import ir
from codegen.ir import Graph, Node
from codegen.kernels import lower
from codegen.kernels.kernel import Context, Kernel
from codegen.memory import Buffer, aligned, arena_size, free_gaps, plan_offsets
from codegen.passes.layout import storage
from targets.cores import Isa

SCRATCH_ALLOWANCE = 3648  # bytes that kernels may add to the largest set of live tensors
MOST_RETURNED = 16384
KILOBYTE_SHARE = 0.015  # of the time of the whole network: what 1 KB of flash is worth
CYCLES_PER_MAC = {Isa.DSP: 1.3, Isa.V7M: 2.2, Isa.V6M: 3.2}
PORTABLE_CYCLES_PER_MAC = 5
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
    places = dict(zip(tensors, plan_offsets(list(tensors.values())), strict=True))
    arena_bytes = arena_size(list(tensors.values()), list(places.values()))
    live = [
        sorted(
            (places[owner], aligned(buffer.size))
            for owner, buffer in tensors.items()
            if buffer.first_use <= step <= buffer.last_use
        )
        for step in range(len(nodes))
    ]
    limit = _arena_limit(nodes, [sum(size for _, size in held) for held in live], arena_bytes)
    price = KILOBYTE_SHARE * CYCLES_PER_MAC.get(isa, PORTABLE_CYCLES_PER_MAC) * sum(map(count_macs, nodes))
    layers: dict[Node, Layer] = {}
    # The heaviest layers choose first, and the others then prefer the same inner loops.
    for node, held in sorted(zip(nodes, live, strict=True), key=lambda pair: -count_macs(pair[0])):
        gaps, variants = free_gaps(held, limit), frozenset(layer.kernel.variant for layer in layers.values())
        aligned_ends = aligned_inputs or storage(node.source) in owners, node in owners
        kernel = lower(node, Context(isa, max(gaps.values()), *aligned_ends, variants, price))
        offset = next((start for start, size in gaps.items() if size >= kernel.scratch_bytes), max(gaps))
        arena_bytes = max(arena_bytes, offset + aligned(kernel.scratch_bytes))
        layers[node] = Layer(node, kernel, offset, sum(size for _, size in held) + kernel.scratch_bytes)
    constants = tuple(node for node in graph.nodes if isinstance(node.op, ir.Constant))
    in_arena = {node: places[owner] for node, owner in owners.items()}
    return Program(graph, tuple(layers[node] for node in nodes), arguments, constants, in_arena, arena_bytes)


def count_macs(node: Node) -> int:
    match node.op:
        case ir.Conv(weights):
            return int(weights[0].size * node.tensor.size)
        case ir.Fused(conv, between):
            return int(conv.weights[0].size * between.size)
        case ir.MatMul():
            return node.source.tensor.shape[-1] * node.tensor.size
    return 0


def _arena_limit(nodes: list[Node], live_bytes: list[int], tensor_bytes: int) -> int:
    """How far scratch may grow the arena: by the allowance, and by a part of what fusion saved."""
    peak = max(live_bytes)
    unfused = [
        held + node.op.between.nbytes
        for node, held in zip(nodes, live_bytes, strict=True)
        if isinstance(node.op, ir.Fused)
    ]
    saved = max([peak, *unfused]) - peak
    return max(peak + min(saved // 2, MOST_RETURNED) + SCRATCH_ALLOWANCE, tensor_bytes)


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
