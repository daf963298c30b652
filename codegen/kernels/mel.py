"""The audio front end's kernels. `codegen.fixed_mel` and `codegen.fixed_pcen` define their arithmetic."""

import numpy as np

from codegen import fixed_mel, fixed_pcen, fixed_point, ir
from codegen.ir import Node
from codegen.kernels.kernel import Context, Kernel, Routine
from codegen.kernels.spectrum import bit_length_routine, fft_parts, high_product_routine


def lower_mel(node: Node, op: ir.Mel, context: Context) -> Kernel:
    bank, channels, plan = op.bank, node.source.tensor.shape[1], fixed_mel.segments(op.bank)
    tables, calls = fft_parts(bank.fft_size, 1, context.isa)
    tables |= {
        "window": fixed_point.window_table(bank.window)[: bank.frame_size // 2 + 1].astype(np.int32),
        "segments": np.stack([plan.lines, plan.bits], axis=1).astype(np.uint8),
        "weights": plan.weights.astype(np.int32),
    }
    calls |= {"bit_length": bit_length_routine(context.isa), "high_product": high_product_routine(context.isa)}
    parameters = {"size": bank.fft_size, "channels": channels, "first_line": plan.first_line}
    return Kernel("front_end/mel.c.j2", parameters, tables, calls, 8 * bank.fft_size)


def lower_peak(node: Node, op: ir.Peak, context: Context) -> Kernel:
    return Kernel("front_end/peak.c.j2")


def lower_cepstrum(node: Node, op: ir.Cepstrum, context: Context) -> Kernel:
    filters = node.source.tensor.shape[1]
    cosines = fixed_mel.cosines(op, filters).astype(np.int16)
    half = cosines.shape[1]
    cosines = np.pad(cosines, ((0, 0), (0, half % 2)))  # they are taken in pairs
    parameters = {
        "half": half,
        "row": cosines.shape[1],
        "unroll": next(count for count in range(20, 0, -2) if cosines.shape[1] % count == 0),
        "cosine_bits": fixed_mel.cosine_bits(filters),
        "gain": 2 ** (fixed_mel.COARSE_SHIFT - fixed_mel.cepstrum_shift(filters)),
        "coarse_shift": fixed_mel.COARSE_SHIFT,
        "span": fixed_mel.LEVEL_SPAN,
    }
    return Kernel("front_end/cepstrum.c.j2", parameters, {"cosines": cosines}, scratch_bytes=4 * cosines.shape[1])


def lower_smooth(node: Node, op: ir.Smooth, context: Context) -> Kernel:
    sums = fixed_pcen.SUM_TABLE.astype(np.int32)
    parameters = {"weights": fixed_pcen.log_weights(op).tolist(), "last": len(sums) - 1}
    return Kernel("front_end/smooth.c.j2", parameters, {"sums": sums}, _table_routines(context))


def lower_compress(node: Node, op: ir.Compress, context: Context) -> Kernel:
    gain, offsets = fixed_pcen.compression_constants(op)
    tables = {"curve": fixed_pcen.compression_table(op).astype(np.int32), "offsets": offsets.astype(np.int32)}
    parameters = {"gain": gain, "last": len(tables["curve"]) - 1}
    return Kernel("front_end/compress.c.j2", parameters, tables, _table_routines(context))


def _table_routines(context: Context) -> dict[str, Routine]:
    multiply = {"high_product": high_product_routine(context.isa)}
    interpolate = Routine(
        "between_entries", "front_end/interpolate.c.j2", {"bits": fixed_pcen.STEP_BITS}, calls=multiply
    )
    return multiply | {"interpolate": interpolate}
