"""Nearest and linear resizing."""

import numpy as np

from codegen import ir
from codegen.fixed_point import fixed
from codegen.ir import Node
from codegen.kernels.kernel import Context, Kernel, index_table
from targets.cores import Isa


def lower_resize(node: Node, op: ir.Resize, context: Context) -> Kernel:
    _, _, width, channels = node.source.tensor.shape
    tables, bits = {}, {}
    for name, sampling, stride in (("rows", op.rows, width * channels), ("columns", op.columns, channels)):
        bits[name] = ir.RESIZE_BITS if sampling.exact_bits is None else sampling.exact_bits
        starts = np.stack([sampling.low, sampling.high][: 1 + bool(bits[name])], axis=1) * stride
        tables[name] = index_table(starts)
        if bits[name] and node.tensor.dtype == ir.INT8:
            tables[f"{name}_weights"] = fixed(sampling.fraction, bits[name]).astype(np.int16)
        elif bits[name]:
            tables[f"{name}_weights"] = sampling.fraction.astype(np.float32)
    # Four channels at once, in two words of 16-bit lanes.
    aligned = context.isa is not Isa.V6M or (context.aligned_input and context.aligned_output)
    words = bool(node.tensor.dtype == ir.INT8 and context.isa is not Isa.PORTABLE and aligned and channels % 4 == 0)
    return Kernel("kernels/resize.c.j2", {"bits": bits, "words": words and sum(bits.values()) <= 8}, tables)
