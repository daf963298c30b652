"""Rewrites convolutions into the two kinds that have kernels: one group, or one channel for each."""

from dataclasses import replace

import numpy as np

from codegen import build, ir
from codegen.ir import Node

SWAP = (0, 2, 1, 3)


def split_batch(node: Node) -> Node | None:
    if not isinstance(op := node.op, ir.Conv) or (batch := node.tensor.shape[0]) == 1:
        return None
    if op.kernel == op.strides == (1, 1) and not any(op.pads) and not op.upsampling:
        return build.dense(node.source, op, node.origin, quant=node.tensor.quant)
    items = build.split(node.source, 0, [1] * batch)
    return build.concat(
        [build.convolve(item, op, node.origin, quant=node.tensor.quant) for item in items], 0, node.origin
    )


def split_groups(node: Node) -> Node | None:
    if not isinstance(op := node.op, ir.Conv) or op.groups == 1:
        return None
    filters, channels = len(op.weights), op.weights.shape[3]
    if channels == 1 and filters == op.groups:
        return None
    if channels == 1:
        repeated = build.gather(node.source, 3, np.arange(op.groups).repeat(filters // op.groups))
        return replace(node, op=replace(op, groups=filters), inputs=(repeated,))
    parts = zip(
        build.split(node.source, 3, [channels] * op.groups), np.split(np.arange(filters), op.groups), strict=True
    )
    layers = [
        build.convolve(part, replace(build.pick_filters(op, which), groups=1), node.origin, quant=node.tensor.quant)
        for part, which in parts
    ]
    return build.concat(layers, 3, node.origin)


def stand_upright(node: Node) -> Node | None:
    # Kernels stream row by row, so a single long row becomes a column. Nothing moves in memory.
    op = node.op
    if (
        not isinstance(op, ir.Conv | ir.Pool | ir.Resize)
        or not node.source.tensor.shape[1] == 1 < node.source.tensor.shape[2]
    ):
        return None
    if isinstance(op, ir.Resize):
        op = replace(op, rows=op.columns, columns=op.rows)
    else:
        top, left, bottom, right = op.pads
        op = replace(op, strides=op.strides[::-1], dilations=op.dilations[::-1], pads=(left, top, right, bottom))
    if isinstance(op, ir.Conv):
        op = replace(op, weights=op.weights.transpose(SWAP))
    elif isinstance(op, ir.Pool):
        requant, counts = op.requant, None if op.counts is None else op.counts.swapaxes(0, 1)
        requant = requant and replace(
            requant, multiplier=requant.multiplier.swapaxes(0, 1), shift=requant.shift.swapaxes(0, 1)
        )
        op = replace(op, kernel=op.kernel[::-1], counts=counts, requant=requant)
    tensor = replace(node.tensor, shape=tuple(node.tensor.shape[axis] for axis in SWAP))
    return build.transpose(Node(op, (build.transpose(node.source, SWAP),), tensor, node.origin), SWAP)


RULES = (split_batch, split_groups, stand_upright)
