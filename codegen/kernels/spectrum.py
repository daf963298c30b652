"""The front end's kernels. `codegen.fixed_point` defines their arithmetic."""

import numpy as np

from codegen import fixed_dft, fixed_moments, fixed_point, ir
from codegen.ir import Array, Node
from codegen.kernels.kernel import Context, Kernel, Routine, index_table, routine_name
from feature_extraction.vibration import TAP_BITS
from targets.cores import Isa

LONGEST_TUNED_PASS = 256  # its four quarters must lie within a load's 12-bit offset


def high_product_routine(isa: Isa) -> Routine:
    return Routine("high_product", "front_end/high_product.c.j2", {"isa": isa})


def take_routine(isa: Isa) -> Routine:
    return _tuned("take", isa)


def lower_bands(node: Node, op: ir.Bands, context: Context) -> Kernel:
    size, channels = node.source.tensor.shape
    isa, multiply = context.isa, {"high_product": high_product_routine(context.isa)}
    fft = op.spectrum and fixed_point.uses_fft(size)
    # The FFT's first pass can scale the samples as it gathers them, unless they need more than that.
    history = 0 if op.envelope is None else len(op.envelope) - 1
    conditioned = op.windowed or op.centred or history > 0 or not fft
    tables, calls = fft_parts(size, 1 if conditioned else channels, isa) if fft else ({}, {})
    calls["span"] = _tuned("span", isa if channels < 128 else Isa.PORTABLE, channels=channels)
    calls["bit_length"] = bit_length_routine(isa)
    if op.windowed:
        tables["window"] = fixed_point.window_table(np.hanning(size)).astype(np.int32)
    if op.spectrum and not fft:
        tables["circle"] = fixed_dft.circle(size).astype(np.int32)
        for index, step in enumerate(fixed_dft.passes(size)):
            shape = {"step": step, "bits": fixed_dft.table_bits(size)}
            calls[f"dft{index}"] = Routine("dft_pass", "front_end/dft_pass.c.j2", shape, calls=multiply)
    if op.spectrum:
        unroll = next(count for count in (8, 4, 2, 1) if op.width % count == 0)
        shift = fixed_point.ceil_log2(op.width)
        if op.first + op.width <= op.end:
            calls["bands"] = _tuned("band_magnitudes", isa, shift=shift, unroll=unroll)
        if op.first + op.width * op.count > op.end:
            calls["last_band"] = _tuned("band_magnitudes", isa, shift=shift, unroll=1)
    parameters = {"fft": fft, "conditioned": conditioned, "size": size, "channels": channels, "history": history}
    parameters["passes"] = len(fixed_dft.passes(size))
    taps = [] if op.envelope is None else fixed_point.fixed(op.envelope, TAP_BITS).tolist()
    scratch_words = history + size * conditioned + (size + 1) * op.spectrum
    needs_product = op.windowed or op.centred or (op.spectrum and size % 2 == 0)
    return Kernel(
        "front_end/bands.c.j2",
        {**parameters, "taps": taps},
        tables,
        calls | (multiply if needs_product else {}),
        4 * scratch_words,
    )


def lower_moments(node: Node, op: ir.Moments, context: Context) -> Kernel:
    calls = {"bit_length": bit_length_routine(context.isa), "high_product": high_product_routine(context.isa)}
    parameters = {"kept_bits": fixed_moments.KEPT_BITS, "square_drop": fixed_moments.SQUARE_DROP}
    return Kernel("front_end/moments.c.j2", parameters, {}, calls)


def lower_shape_levels(node: Node, op: ir.ShapeLevels, context: Context) -> Kernel:
    return Kernel("front_end/shape_levels.c.j2")


def fft_parts(size: int, stride: int, isa: Isa) -> tuple[dict[str, Array], dict[str, Routine]]:
    """The tables and calls that `front_end/fft.j2` uses."""
    radix, lengths = fixed_point.first_radix(size), fixed_point.pass_lengths(size)
    tables = {"order": index_table(fixed_point.input_order(size) * stride)}
    if size > 8:
        factors = [fixed_point.twiddles(length)[:, [1, 3, 2]] for length in lengths]
        tables["twiddles"] = np.concatenate(factors).astype(np.int32)
    first_pass = _tuned(
        "fft_first",
        isa if 4 * (size - size // radix) * stride < 4096 else Isa.PORTABLE,
        radix=radix,
        leg=size // radix * stride,
        index=tables["order"].itemsize * 8,
    )
    return tables, {"first_pass": first_pass} | {f"pass{length}": _pass_routine(length, isa) for length in lengths}


def _tuned(stem: str, isa: Isa, **variants: int) -> Routine:
    assembly = f"front_end/{stem}.S.j2" if isa in (Isa.DSP, Isa.V7M) else None
    return Routine(routine_name(stem, **variants), f"front_end/{stem}.c.j2", variants, assembly)


def _pass_routine(length: int, isa: Isa) -> Routine:
    if isa is Isa.DSP and length <= LONGEST_TUNED_PASS:
        return Routine(f"fft_pass{length}", "front_end/fft_pass.c.j2", {"length": length}, "front_end/fft_pass.S.j2")
    return Routine("fft_pass", "front_end/fft_pass.c.j2", calls={"high_product": high_product_routine(isa)})


def bit_length_routine(isa: Isa) -> Routine:
    return Routine("bit_length", "front_end/bit_length.c.j2", {"isa": isa})


def lower_log2(node: Node, op: ir.Log2, context: Context) -> Kernel:
    floor, exponent, log_of_floor = fixed_point.floor_parts(op)
    tables = {"table": fixed_point.LOG_TABLE, "silence": log_of_floor.astype(np.int32)}
    if exponent.max() + 30 > -fixed_point.FRAME_BITS:  # otherwise it is below one unit of every frame
        tables["floors"] = np.hstack([floor, exponent]).astype(np.int32)
    return Kernel("front_end/log2.c.j2", {}, tables, {"bit_length": bit_length_routine(context.isa)})


def lower_fix(node: Node, op: ir.Fix, context: Context) -> Kernel:
    return Kernel("front_end/fix.c.j2", tables={"bits": op.bits.astype(np.int16)})


def lower_standardise(node: Node, op: ir.Standardise, context: Context) -> Kernel:
    if node.tensor.dtype == ir.FLOAT32:
        return Kernel("front_end/standardise.c.j2", {"bits": None}, {"gains": op.gain.astype(np.float32)})
    multipliers, bits = fixed_point.gain_parts(op)
    tables = {"gains": multipliers.astype(np.int32)}
    calls = {"high_product": high_product_routine(context.isa)}
    return Kernel("front_end/standardise.c.j2", {"bits": bits}, tables, calls)
