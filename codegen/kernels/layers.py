"""Sends each convolution, with whatever is fused to it, to its kernel."""

from dataclasses import replace

import numpy as np

from codegen import ir
from codegen.ir import Node
from codegen.kernels.binary import binary_routine
from codegen.kernels.conv import lower_conv
from codegen.kernels.dense import lower_dense
from codegen.kernels.depthwise import lower_depthwise
from codegen.kernels.kernel import Context, Kernel
from codegen.kernels.pool import pool_routine
from codegen.kernels.sink import Sink

LARGEST_WINDOW = 16


def lower_layer(node: Node, op: ir.Conv, context: Context, sink: Sink | None = None) -> Kernel:
    if not sink and (dense := lower_dense(node, op, context)):
        return dense
    return (lower_depthwise if op.groups > 1 else lower_conv)(node, op, context, sink)


def lower_fused(node: Node, op: ir.Fused, context: Context) -> Kernel:
    layer, tail = Node(op.conv, node.inputs[:1], op.between, node.origin), op.tail
    row_bytes = op.between.nbytes // op.between.shape[1]
    if isinstance(tail, ir.Binary):
        add = binary_routine(tail, op.between, node.inputs[1].tensor, (1, 1, 1), context.isa)
        return lower_layer(layer, op.conv, context, Sink({"add": add}, row_bytes))
    tiles_the_input = tail.kernel == tail.strides and tail.dilations == (1, 1) and not any(tail.pads)
    if (
        tail.counts is None
        and tiles_the_input
        and op.conv.groups == 1
        and tail.kernel[0] * tail.kernel[1] <= LARGEST_WINDOW
    ):
        # Finishing a sum keeps their order, so only the largest of each window needs it.
        low, high = np.clip(op.conv.bounds, *tail.bounds)
        conv = replace(op.conv, bounds=(float(low), float(high)))
        return lower_conv(replace(layer, op=conv, tensor=node.tensor), conv, context, window=tail.kernel)
    pool, ring_bytes = pool_routine(tail, op.between, node.tensor)
    return lower_layer(layer, op.conv, context, Sink({"pool": pool}, row_bytes, ring_bytes))
