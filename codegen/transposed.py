"""Spells a transposed convolution in ordinary ones, which never multiply the zeros that its stride inserts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from codegen import build, ir
from codegen.ir import Array, Node

WIDE_FILTERS = 8  # fewer leave a kernel's tile half empty, so all phases then share one convolution


@dataclass(frozen=True, eq=False)
class Phases:
    """Along one axis, the places within a stride that one convolution computes."""

    taps: Array  # (phase, place in the window): the tap that it meets, or -1
    pads: tuple[int, int]  # of the input; a negative one crops it


def convolve_transposed(node: Node, op: ir.Conv, lengths: Sequence[int], origin: str, **changes: Any) -> Node:
    """Keeps `lengths` of the full result, from the top and left pads on."""
    filters, (down, across) = len(op.weights), op.strides
    apart = op.groups == 1 and filters >= WIDE_FILTERS
    # Phases that share a window have the shortest one if they begin at a whole stride.
    skips = [0 if apart else start % stride for start, stride in zip(op.pads[:2], op.strides, strict=True)]
    axes = [
        _phases(op, axis, op.pads[axis] - skip, lengths[axis] + skip, node.tensor.shape[1 + axis], apart)
        for axis, skip in enumerate(skips)
    ]
    parts = [_convolve(node, op, rows, columns, origin, changes) for rows, columns in product(*axes)]
    node = build.concat(parts, 3, origin) if parts[1:] else parts[0]
    batch, rows, columns, _ = node.tensor.shape
    node = build.reshape(node, (batch * rows, columns, op.groups, down, across, -1))
    node = build.reshape(build.transpose(node, (0, 3, 1, 4, 2, 5)), (batch, rows * down, columns * across, filters))
    for axis, skip in enumerate(skips):
        node = build.take(node, 1 + axis, slice(skip, skip + lengths[axis]))
    return node


def _phases(op: ir.Conv, axis: int, start: int, length: int, given: int, apart: bool) -> list[Phases]:
    stride, span, dilation = op.strides[axis], build.spans(op)[axis], op.dilations[axis]
    ir.check_size(span + start + 3 * stride)
    # Output j * stride + phase reads input j + offset.
    offsets = np.arange(-(span // stride), start // stride + 2)
    places = np.arange(stride)[:, None] + start - offsets * stride
    taps, found = np.where((places >= 0) & (places < span) & (places % dilation == 0), places // dilation, -1), []
    for each in np.split(taps, stride if apart else 1):
        first, last = np.flatnonzero((each >= 0).any(axis=0) | (offsets == 0))[[0, -1]]
        pads = int(-offsets[first]), int(-(-length // stride) + offsets[last] - given)
        found.append(Phases(each[:, first : last + 1], pads))
    return found


def _convolve(node: Node, op: ir.Conv, rows: Phases, columns: Phases, origin: str, changes: dict[str, Any]) -> Node:
    """Its filters are ordered by group, phase down, phase across and the original's filter."""
    filters, _, _, channels = op.weights.shape
    ir.check_size(filters * rows.taps.size * columns.taps.size * channels)
    with_zero = np.pad(op.weights, ((0, 0), (0, 1), (0, 1), (0, 0)))
    picked = with_zero[:, rows.taps][:, :, :, columns.taps]
    grouped = picked.reshape(op.groups, -1, *picked.shape[1:]).transpose(0, 2, 4, 1, 3, 5, 6)
    which = np.repeat(np.arange(filters).reshape(op.groups, 1, -1), len(rows.taps) * len(columns.taps), axis=1)
    (top, bottom), (left, right) = rows.pads, columns.pads
    phased = replace(
        build.pick_filters(op, which.ravel()),
        weights=grouped.reshape(-1, *grouped.shape[4:]),
        strides=(1, 1),
        dilations=(1, 1),
        pads=(top, left, max(bottom, 0), max(right, 0)),
    )
    cropped = build.pad(node, [(0, 0), (0, min(bottom, 0)), (0, min(right, 0))])
    return build.convolve(cropped, phased, origin, **changes)
