"""Pooling. It takes its input row by row, so it can follow a convolution that stores only a band."""

import numpy as np

from codegen import build, ir
from codegen.ir import Node, Tensor
from codegen.kernels.finish import requantize_routine, scale_pairs
from codegen.kernels.kernel import Context, Kernel, Routine, ceil_div, index_table


def pool_routine(op: ir.Pool, source: Tensor, result: Tensor) -> tuple[Routine, int]:
    """Returns the size of its ring too, which holds the partial results of the windows that are open."""
    _, height, width, channels = result.shape
    tables, calls = {}, {}
    rows, columns = (build.window_rows(op, axis, result.shape[1 + axis]) for axis in (0, 1))
    inside = np.ma.masked_outside(rows, 0, source.shape[1] - 1)
    regular = {"rows": not np.ma.is_masked(inside), "columns": columns.min() >= 0 and columns.max() < source.shape[2]}
    if not regular["rows"]:
        tables["ends"] = index_table(np.array([inside.min(axis=1), inside.max(axis=1)]).T)
    if op.counts is not None:
        _, first, kinds = np.unique(op.counts, return_index=True, return_inverse=True)
        if op.requant:
            tables["scales"] = scale_pairs(op.requant).reshape(-1, 2)[first]
            calls["requantize"] = requantize_routine(op.requant.rounding)
        else:
            tables["scales"] = (1 / op.counts.ravel()[first]).astype(np.float32)
        if len(first) > 1:
            tables["kinds"] = kinds.astype(np.min_scalar_type(len(first)))
    slots = min(height, ceil_div(build.spans(op)[0], op.strides[0]))
    partial = ir.INT32 if op.requant else source.dtype
    parameters = {"op": op, "input": source, "output": result, "slots": slots, "partial": partial, "regular": regular}
    routine = Routine("pool", "kernels/pool_rows.c.j2", parameters | {"spans": build.spans(op)}, None, calls, tables)
    return routine, slots * width * channels * partial.itemsize


def lower_pool(node: Node, op: ir.Pool, context: Context) -> Kernel:
    whole = node.source.tensor.shape[:3] == (1, *op.kernel) and op.dilations == (1, 1) and not any(op.pads)
    if op.requant and whole:
        calls = {"requantize": requantize_routine(op.requant.rounding)}
        return Kernel("kernels/mean.c.j2", {"scale": scale_pairs(op.requant).ravel().tolist()}, calls=calls)
    routine, ring_bytes = pool_routine(op, node.source.tensor, node.tensor)
    return Kernel("kernels/pool.c.j2", calls={"pool": routine}, scratch_bytes=ring_bytes)
