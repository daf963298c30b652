"""Convolutions and dense layers, on every core and for both int8 and float."""

from typing import Any

import numpy as np

from codegen import ir
from codegen.ir import Array, Node
from codegen.kernels.blend import blend_routine
from codegen.kernels.conv_plan import SHORT_GROUPS, Plan, plan_convolution
from codegen.kernels.direct import lower_direct
from codegen.kernels.finish import finish_step
from codegen.kernels.kernel import Context, Kernel, Routine, index_table, narrowest
from codegen.kernels.moves import copy_routine, fill_routine
from codegen.kernels.patches import Patches
from codegen.kernels.schedule import REGISTERS
from codegen.kernels.schemes import CONV_SCHEMES, PackedScheme, Scheme, Tile, plain_scheme, usable_schemes
from codegen.kernels.sink import Sink

LOOP_STATE = ("w_end", "w_start", "x_end", "sums", "entry", "stride", "x_start", "w_bytes", "filter_tiles")


def lower_conv(
    node: Node, op: ir.Conv, context: Context, sink: Sink | None = None, window: tuple[int, int] = (1, 1)
) -> Kernel:
    """With a `window`, `node` has the shape that is left after taking its maxima."""
    source = node.source.tensor
    taps = op.kernel[0] if op.upsampling else 1
    matrix = op.weights.reshape(len(op.weights) * taps, -1)
    patches = Patches.of(node, op, context, window)
    tuned = usable_schemes(CONV_SCHEMES, context.isa, matrix[:, patches.order]) if op.requant else []
    matrix = matrix[:, patches.order] if tuned else matrix
    schemes: list[Scheme] = [*tuned] or [plain_scheme(context.isa, matrix)]
    blended = node.tensor.shape[1] if op.upsampling else 0
    plan = plan_convolution(Plan(patches, matrix, taps, blended, sink, schemes[0], Tile(1, 1)), schemes)
    if context.isa.is_arm and (direct := lower_direct(node, op, patches, sink, plan.cycles + plan.shared_cycles)):
        return direct
    scheme, zero_point = plan.scheme, source.zero_point

    tables = _weight_tables(plan)
    pack, offsets = _pack_routine(plan)
    if offsets is not None:
        tables["offsets"] = offsets
    calls = {"pack": pack, "gemm": _gemm_routine(plan, tables["weights"].dtype)}
    if plan.patches.staged:
        helpers = {"copy": copy_routine(source.dtype, context.isa), "fill": fill_routine(source.dtype, context.isa)}
        calls["stage"] = Routine(f"stage_{source.dtype}", "kernels/stage.c.j2", {"dtype": source.dtype}, calls=helpers)
    if scheme.widened_bytes:
        calls["widen"] = Routine("widen", "kernels/widen.c.j2", {"isa": context.isa}, "kernels/widen.S.j2")

    # Sums stay scaled until the last step that reads them, which then scales them back for free.
    sum_shift = scheme.sum_shift if plan.chunks == 1 else 0
    surplus = sum(scheme.sum_offsets(chunk) >> (scheme.sum_shift - sum_shift) for chunk in plan.chunked_matrix)
    surplus = np.asarray(surplus)[: len(matrix)] + (zero_point * _row_sums(matrix, op) * 2**sum_shift).astype(np.int64)
    if op.upsampling:
        per_tap = (surplus >> sum_shift).reshape(-1, taps)
        calls["blend"] = blend_routine(node, op, op.upsampling, sum_shift)
        if op.requant:
            tables["tap_surplus"] = per_tap.astype(np.int32)
        surplus, sum_shift = per_tap.sum(axis=1) << (op.upsampling.exact_bits or 0), 0
    finish = finish_step(node, op, surplus, sum_shift, context.isa)

    if plan.tile_window < patches.window_size:
        calls["maxima"] = Routine(
            "maxima", "kernels/maxima.c.j2", {"size": patches.window_size, "integer": bool(op.requant)}
        )
    parameters = {
        "plan": plan,
        "patches": patches,
        "result": node.tensor,
        "finish": finish,
        "weight_type": tables["weights"].dtype,
        "offsets_per_chunk": 0 if offsets is None else len(offsets) // plan.chunks,
        "ragged": any(rows * patches.row_positions % plan.tile.positions for rows in (plan.band_rows, patches.rows)),
    }
    calls |= {"finish": finish.routine} | (sink.calls if sink else {})
    return Kernel("kernels/conv.c.j2", parameters, tables | finish.tables, calls, plan.scratch.size, plan.variant)


def _row_sums(matrix: Array, op: ir.Conv) -> Array:
    return np.asarray(matrix.sum(axis=1, dtype=np.int64 if op.requant else np.float64))


def _weight_tables(plan: Plan) -> dict[str, Array]:
    blocks = range(0, plan.chunked_matrix.shape[1], plan.block_filters)
    parts = [chunk[first : first + plan.block_filters] for first in blocks for chunk in plan.chunked_matrix]
    tables = {"weights": narrowest(np.concatenate([plan.scheme.encode(part, plan.tile) for part in parts]))}
    if corrections := [found for part in parts if (found := plan.scheme.corrections(part, plan.tile)) is not None]:
        tables["corrections"] = np.concatenate(corrections)
    return tables


def _pack_routine(plan: Plan) -> tuple[Routine, Array | None]:
    """Returns the table of offsets too, where the routine needs one."""
    patches, scheme = plan.patches, plan.scheme
    overrun = plan.chunked_matrix[:, 0].size - len(patches.offsets)
    # The inputs that meet the padding's zero weights may be any that exist.
    offsets = np.pad(patches.offsets[patches.order] if scheme.packed else patches.offsets, (0, overrun))
    in_words = int(patches.in_words.sum()) if scheme.packed else 0
    if in_words == len(patches.offsets):
        in_words += overrun
    elif plan.chunks > 1:  # every chunk is packed alike
        in_words = 0
    kinds = [kind for kind, count in (("words", in_words), ("bytes", len(offsets) - in_words)) if count]
    table = (
        None if patches.contiguous and not overrun else index_table(np.append(offsets[:in_words:4], offsets[in_words:]))
    )
    parameters = {
        "scheme": scheme,
        "positions": plan.tile.positions,
        "kinds": kinds,
        "byte_groups": (len(offsets) - in_words) // 4,
        "index": table is not None and table.itemsize * 8,
        "dtype": patches.input.dtype,
    }
    return Routine(
        f"pack_{scheme.name}", "kernels/pack.c.j2" if scheme.packed else "kernels/pack_rows.c.j2", parameters
    ), table


def _gemm_routine(plan: Plan, weight_type: np.dtype[Any]) -> Routine:
    scheme, tile = plan.scheme, plan.tile
    name, parameters = f"gemm_{scheme.name}_{tile}", {"scheme": scheme, "tile": tile, "weight_type": weight_type}
    if not isinstance(scheme, PackedScheme):
        return Routine(name, scheme.template, parameters | {"length": plan.groups * scheme.group})
    operands, corrected = scheme.operand_registers(tile), scheme.name == "floored"
    spare, state = REGISTERS[operands + tile.sums :], LOOP_STATE + ("corrections",) * corrected
    allocation = {
        "schedule": scheme.schedule(tile),
        "unroll": scheme.unroll(tile),
        "groups": plan.groups if plan.groups <= SHORT_GROUPS else None,
        "window": plan.tile_window,
        "corrected": corrected,
        "operands": REGISTERS[:operands],
        "sums": REGISTERS[operands : operands + tile.sums],
        "in_register": dict(zip(state, spare, strict=False)),
        "on_stack": {name: 4 * slot for slot, name in enumerate(state[len(spare) :])},
    }
    return Routine(name, "kernels/gemm.c.j2", parameters | allocation, "kernels/gemm.S.j2")
