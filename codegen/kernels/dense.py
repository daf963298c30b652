"""int8 layers of one position on a tuned core. No weight is used twice, so each tile is finished in its registers."""

import numpy as np

from codegen import ir
from codegen.ir import Node
from codegen.kernels.finish import channel_tables, sum_gain, tuned_form
from codegen.kernels.kernel import Context, Kernel, Routine, Scratch, ceil_div, in_chunks
from codegen.kernels.schedule import REGISTERS
from codegen.kernels.schemes import DENSE_SCHEMES, PackedScheme, Tile, usable_schemes

TILE_FILTERS = 4
SMALLEST_CHUNK_BYTES = 1024


def lower_dense(node: Node, op: ir.Conv, context: Context) -> Kernel | None:
    """None where the layer is not of this kind."""
    source, filters = node.source.tensor, len(op.weights)
    if (
        not op.requant
        or node.tensor.size != filters
        or op.weights[0].size != source.size
        or any(op.pads)
        or op.upsampling
    ):
        return None
    matrix, form = op.weights.reshape(filters, -1), tuned_form(node, op, context.isa)
    schemes = usable_schemes(DENSE_SCHEMES, context.isa, matrix)
    if not form or not schemes:
        return None
    scheme, gain = schemes[0], sum_gain(context.isa)
    room = max(context.scratch_budget - 4 * filters - scheme.header_bytes, SMALLEST_CHUNK_BYTES)
    count = ceil_div(ceil_div(source.size, 4), room // scheme.input_bytes)
    while not all(map(scheme.sums_fit, chunks := in_chunks(matrix, count, 4))):
        count += 1
    groups, whole = chunks.shape[2] // 4, filters - filters % TILE_FILTERS
    parts = [
        (first, last - first, Tile(min(last - first, TILE_FILTERS), 1))
        for first, last in ((0, whole), (whole, filters))
        if last > first
    ]

    surplus = sum(gain * scheme.sum_offsets(chunk) >> scheme.sum_shift for chunk in chunks)
    tables = channel_tables(op, gain * (op.bias - source.zero_point * matrix.sum(axis=1, dtype=np.int64)) - surplus)
    tables["weights"] = np.concatenate(
        [scheme.encode(chunk[first : first + size], tile) for chunk in chunks for first, size, tile in parts]
    )
    shared = len(tables["scales"]) == 1
    lengths = {"last": source.size - (count - 1) * 4 * groups} | ({"early": 4 * groups} if count > 1 else {})
    calls = {}
    for role, length in lengths.items():
        calls[f"pack_{role}"] = Routine(
            "pack_dense", "kernels/pack_dense.c.j2", {"scheme": scheme, "length": length, "groups": groups}
        )
        for first, _, tile in parts:
            calls[f"{role}{first}"] = _tile_routine(
                scheme, tile, groups, {"form": form if role == "last" else None, "shared": shared}
            )
    scratch = Scratch(packed=scheme.header_bytes + groups * scheme.input_bytes, totals=4 * filters * (count > 1))
    parameters = {
        "chunks": count,
        "groups": groups,
        "parts": parts,
        "scratch": scratch,
        "shared": shared,
        "zero_point": op.requant.zero_point,
    }
    return Kernel("kernels/dense.c.j2", parameters, tables, calls, scratch.size)


def _tile_routine(scheme: PackedScheme, tile: Tile, groups: int, ending: dict[str, object]) -> Routine:
    longest = scheme.dense_unroll if tile.filters == TILE_FILTERS else 3
    # Leftover groups run before the loop, so they count as code too.
    unroll = min(range(longest // 2 + 1, longest + 1), key=lambda count: (groups % count, -count))
    parameters = {
        "scheme": scheme,
        "tile": tile,
        "schedule": scheme.schedule(tile),
        "unroll": unroll if groups > longest else 0,
        "leftover": groups % unroll if groups > longest else groups,
        "operands": (*REGISTERS[:6], "r12")[: scheme.operand_registers(tile)],
        "sums": REGISTERS[6 : 6 + tile.filters],
    }
    return Routine(f"dense_{scheme.name}", "kernels/dense_tiles.c.j2", parameters | ending, "kernels/dense_tiles.S.j2")
