"""Removes filters whose output is the same for every input, and the work that later layers spend on them.

A layer shrinks to its live filters, followed by a gather that puts the constants back. That gather then moves
down the graph until a convolution takes the constants into its bias.
"""

from dataclasses import replace

import numpy as np

from codegen import build, ir
from codegen.interpreter import evaluate
from codegen.ir import Array, Node
from codegen.rounding import requantize

WORD = 4  # channels: tensors that keep whole words of them are read faster
LEAST_SHARE = 0.05  # of filters; for fewer, a leftover gather could cost more than they do


def _whole_words(keep: Array) -> Array:
    keep = keep.copy()
    keep[np.flatnonzero(~keep)[: -keep.sum() % WORD if keep.any() else WORD]] = True
    return keep


def _expand(node: Node, kept: Array, constants: Array) -> Node:
    return build.gather(node, 3, np.where(kept, np.cumsum(kept) - 1, -1), constants)


def _expansion(node: Node) -> ir.Gather | None:
    op = node.op
    if isinstance(op, ir.Gather) and op.axis == 3 == len(node.tensor.shape) - 1 and node.tensor.quant:
        return op if np.array_equal(op.indices[op.indices >= 0], np.arange(node.source.tensor.shape[3])) else None
    return None


def drop_dead_filters(node: Node) -> Node | None:
    if not isinstance(op := node.op, ir.Conv) or not op.requant or op.upsampling:
        return None
    rows = op.weights.reshape(len(op.weights), -1).astype(np.int64)
    extremes = np.stack([rows * (limit - node.source.tensor.zero_point) for limit in (-128, 127)])
    sums = np.stack([extremes.min(axis=0).sum(axis=1), extremes.max(axis=0).sum(axis=1)]) + op.bias
    lowest, highest = np.clip(requantize(sums, op.requant), *op.bounds)
    kept = _whole_words(lowest != highest)
    if (faint := (lowest == highest) & (op.requant.shift > 48)).any():
        # Training can leave a dead filter a scale too small for the tuned kernels. A quarter serves as well.
        multiplier, shift = np.where(faint, 2**30, op.requant.multiplier), np.where(faint, 32, op.requant.shift)
        weights, bias = (
            op.weights * ~faint.reshape(-1, 1, 1, 1),
            np.where(faint, 4 * (lowest - op.requant.zero_point), op.bias),
        )
        return replace(
            node,
            op=replace(op, weights=weights, bias=bias, requant=replace(op.requant, multiplier=multiplier, shift=shift)),
        )
    if (~kept).mean() < LEAST_SHARE or op.groups > 1:
        return None
    return _expand(
        build.convolve(node.source, build.pick_filters(op, kept), node.origin, quant=node.tensor.quant), kept, lowest
    )


def absorb_constant_channels(node: Node) -> Node | None:
    if not isinstance(op := node.op, ir.Conv | ir.Pool) or not (gather := _expansion(node.source)):
        return None
    live, zero_point = gather.indices >= 0, node.source.tensor.zero_point
    blank = np.broadcast_to(np.where(live, zero_point, gather.fill).astype(np.int8), node.source.tensor.shape)
    mixes_channels = isinstance(op, ir.Conv) and op.groups == 1
    if isinstance(op, ir.Conv) and mixes_channels:
        # Beside padding, a constant other than zero does not add the same everywhere.
        kept = _whole_words(live | ((blank[0, 0, 0] != zero_point) & (any(op.pads) or bool(op.upsampling))))
    else:
        result = evaluate(node, blank)
        kept = _whole_words(live | (result != result[0, 0, 0]).any(axis=(0, 1, 2)))
    if kept.all():
        return None
    source = build.gather(node.source.source, 3, gather.indices[kept], gather.fill[kept])
    if isinstance(op, ir.Conv) and mixes_channels:
        constants = op.weights[..., ~kept].astype(np.int64) * (gather.fill[~kept].astype(np.int64) - zero_point)
        op = replace(op, weights=op.weights[..., kept], bias=op.bias + constants.sum(axis=(1, 2, 3)))
        return replace(node, op=op, inputs=(source,))
    if isinstance(op, ir.Conv):
        op = replace(build.pick_filters(op, kept), groups=int(kept.sum()))
    tensor = replace(node.tensor, shape=(*node.tensor.shape[:3], int(kept.sum())))
    return _expand(Node(op, (source,), tensor, node.origin), kept, result[0, 0, 0])


RULES = (absorb_constant_channels, drop_dead_filters)
