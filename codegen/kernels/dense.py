"""int8 layers of one position on a tuned core. No weight is used twice, so each tile is finished in its registers."""

import numpy as np

from codegen import ir
from codegen.ir import Node
from codegen.kernels.direct_dense import lower_direct_dense
from codegen.kernels.finish import channel_tables, sum_gain, tuned_form
from codegen.kernels.kernel import Context, Kernel, Routine, Scratch, ceil_div, in_chunks
from codegen.kernels.schedule import REGISTERS
from codegen.kernels.schemes import DENSE_SCHEMES, PackedScheme, Tile, usable_schemes
from targets.cores import Isa

TILE_FILTERS = 4
SMALLEST_CHUNK_BYTES = 1024
# From profiles of small layers on the emulator: to pack a group, for a call, and for an output.
CYCLES = {Isa.DSP: (8, 92, 15), Isa.V7M: (25, 88, 21), Isa.V6M: (38, 132, 35)}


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
    chunks = chunks[: (count := ceil_div(source.size, chunks.shape[2]))]  # none is padding alone
    groups, whole = chunks.shape[2] // 4, filters - filters % TILE_FILTERS
    parts = [
        (first, last - first, Tile(min(last - first, TILE_FILTERS), 1))
        for first, last in ((0, whole), (whole, filters))
        if last > first
    ]
    if direct := lower_direct_dense(node, op, context, form, _cycles(scheme, groups * count, parts)):
        return direct

    form |= {"narrow": False}  # so few outputs do not pay for a second copy of the tiles
    surplus = sum(gain * scheme.sum_offsets(chunk) >> scheme.sum_shift for chunk in chunks)
    tables = channel_tables(op, gain * (op.bias - source.zero_point * matrix.sum(axis=1, dtype=np.int64)) - surplus)
    tables["weights"] = np.concatenate(
        [scheme.encode(chunk[first : first + size], tile) for chunk in chunks for first, size, tile in parts]
    )
    shared = len(tables["scales"]) == 1
    calls = {"pack": Routine("pack_dense", "kernels/pack_dense.c.j2", {"scheme": scheme})}
    for role, ending in ({"last": form} | ({"early": None} if count > 1 else {})).items():
        for first, _, tile in parts:
            calls[f"{role}{first}"] = _tile_routine(scheme, tile, {"form": ending, "shared": shared})
    scratch = Scratch(packed=scheme.header_bytes + groups * scheme.input_bytes, totals=4 * filters * (count > 1))
    parameters = {
        "chunks": count,
        "groups": groups,
        "entry": (groups - 1) % scheme.dense_unroll,
        "parts": parts,
        "scratch": scratch,
        "shared": shared,
        "zero_point": op.requant.zero_point,
    }
    return Kernel("kernels/dense.c.j2", parameters, tables, calls, scratch.size)


def _cycles(scheme: PackedScheme, groups: int, parts: list[tuple[int, int, Tile]]) -> float:
    pack, call, output = CYCLES[scheme.isa]
    return groups * pack + sum(
        call
        + size * output
        + size // tile.filters * groups * (scheme.schedule(tile).cycles + 4 / _unroll(scheme, tile))
        for _, size, tile in parts
    )


def _unroll(scheme: PackedScheme, tile: Tile) -> int:
    """The few filters that fill no tile are not worth more code."""
    return scheme.dense_unroll if tile.filters == TILE_FILTERS else 1


def _tile_routine(scheme: PackedScheme, tile: Tile, ending: dict[str, object]) -> Routine:
    parameters = {
        "scheme": scheme,
        "tile": tile,
        "schedule": scheme.schedule(tile),
        "unroll": _unroll(scheme, tile),
        "operands": (*REGISTERS[:6], "r12")[: scheme.operand_registers(tile)],
        "sums": REGISTERS[6 : 6 + tile.filters],
    }
    return Routine(f"dense_{scheme.name}", "kernels/dense_tiles.c.j2", parameters | ending, "kernels/dense_tiles.S.j2")
