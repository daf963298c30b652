"""Nearest and linear resizing."""

from codegen import ir
from codegen.fixed_point import fixed
from codegen.ir import Node
from codegen.kernels.kernel import Context, Kernel, Routine, index_table
from targets.cores import Isa


def lower_resize(node: Node, op: ir.Resize, context: Context) -> Kernel:
    _, height, width, channels = node.source.tensor.shape
    integer, tables, bits = node.tensor.dtype == ir.INT8, {}, {}
    for name, sampling, length in (("rows", op.rows, height), ("columns", op.columns, width)):
        if length == len(sampling.low) == 1 and name == "columns":
            continue
        finest = ir.RESIZE_BITS if integer else 31 - length.bit_length()
        bits[name] = finest if sampling.exact_bits is None else sampling.exact_bits
        tables[name] = index_table((sampling.low << bits[name]) + fixed(sampling.fraction, bits[name]))
    # Four channels at once, in two words of 16-bit lanes.
    aligned = context.isa is not Isa.V6M or (context.aligned_input and context.aligned_output)
    words = integer and context.isa.is_arm and aligned and channels % 4 == 0 and sum(bits.values()) <= 8
    types = {name: table.dtype for name, table in tables.items()}
    parameters = {
        "bits": bits,
        "words": words,
        "types": types,
        "dtype": node.tensor.dtype,
        "rounding": op.rounding,
        "zero_point": node.tensor.zero_point,
    }
    return Kernel(
        "kernels/resize.c.j2", {}, tables, {"resize": Routine("resize", "kernels/resize_image.c.j2", parameters)}
    )
