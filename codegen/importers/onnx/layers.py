"""Convolutions, matrix products, pools and resizing."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from codegen import build, ir
from codegen.importers.onnx.call import Call, Converter, Weights
from codegen.ir import Array, CompileError, Node
from codegen.transposed import convolve_transposed


def _as_image(call: Call) -> Node:
    if len(call.shape) not in (3, 4):
        raise CompileError("only 1-D and 2-D windows are supported")
    return build.transpose(build.reshape(call.x, (*call.shape, 1)[:4]), build.TO_NHWC)


def _from_image(call: Call, node: Node) -> Node:
    node = build.transpose(node, build.TO_NCHW)
    return build.reshape(node, node.tensor.shape[: len(call.shape)])


def _pair(call: Call, attribute: str, default: int = 1) -> tuple[int, int]:
    first, second = [*call.attributes.get(attribute, []), default, default][:2]
    return first, second


def _with_geometry[Window: (ir.Conv, ir.Pool)](call: Call, op: Window, lengths: tuple[int, ...]) -> Window:
    op = replace(op, strides=_pair(call, "strides"), dilations=_pair(call, "dilations"))
    if (automatic := call.text("auto_pad", "NOTSET")).startswith("SAME"):
        return replace(op, pads=build.same_pads(op, lengths, extra_first=automatic == "SAME_LOWER"))
    pads = call.attributes.get("pads", [0] * 4) if automatic != "VALID" else [0] * 4
    return replace(op, pads=(pads[0], 0, pads[1], 0) if len(pads) == 2 else (pads[0], pads[1], pads[2], pads[3]))


def _layer(call: Call, arrange: Callable[[Array], Array], bias: Array | None) -> ir.Conv:
    """`arrange` brings input 1 to (filters, height, width, channels)."""
    call.need_floats()
    weights, scales = arrange(call.array(1)).astype(np.float32), None
    if isinstance(source := call.inputs[1], Weights) and source.stored.dtype.itemsize == 1:
        by_filter = arrange(np.broadcast_to(source.scales, source.stored.shape)).reshape(len(weights), -1)
        if (by_filter == by_filter[:, :1]).all():
            weights, scales = arrange(source.integers).astype(np.int16), by_filter[:, 0]
    return ir.Conv(weights, np.broadcast_to(0.0 if bias is None else bias, len(weights)), weight_scales=scales)


def _bias(call: Call) -> Array | None:
    return call.array(2) if call.has(2) else None


def _conv(call: Call) -> Node:
    image = _as_image(call)
    op = _layer(call, lambda weights: weights.reshape((*weights.shape, 1)[:4]).transpose(build.TO_NHWC), _bias(call))
    op = replace(_with_geometry(call, op, image.tensor.shape[1:3]), groups=call.attributes.get("group", 1))
    return _from_image(call, build.convolve(image, op, call.name))


def _conv_transpose(call: Call) -> Node:
    image, groups = _as_image(call), call.attributes.get("group", 1)

    def arrange(weights: Array) -> Array:
        channels, filters, height, width = (*weights.shape, 1)[:4]
        grouped = weights.reshape(groups, -1, filters, height, width).transpose(0, 2, 3, 4, 1)
        return grouped.reshape(-1, height, width, channels // groups)

    given = np.array(image.tensor.shape[1:3])
    op = replace(_with_geometry(call, _layer(call, arrange, _bias(call)), (1, 1)), groups=groups)
    full = (given - 1) * op.strides + build.spans(op) + _pair(call, "output_padding", 0)
    lengths, automatic = full - op.pads[:2] - op.pads[2:], call.text("auto_pad", "NOTSET")
    if "output_shape" in call.attributes or automatic.startswith("SAME"):
        lengths = np.array(_pair(call, "output_shape")) if "output_shape" in call.attributes else given * op.strides
        top, left = ((np.maximum(full - lengths, 0) + (automatic != "SAME_UPPER")) // 2).tolist()
        op = replace(op, pads=(top, left, 0, 0))
    return _from_image(call, convolve_transposed(image, op, lengths.tolist(), call.name))


def _dense(call: Call, bias: Array | None) -> Node:
    return build.dense(call.x, _layer(call, lambda weights: weights.T[:, None, None, :], bias), call.name)


def _matmul(call: Call) -> Node:
    call.need_floats()
    if not isinstance(call.inputs[1], Node) and call.array(1).ndim == 2:
        return _dense(call, None)
    a, b = call.x, call.node(1)
    has_rows, has_columns = len(a.tensor.shape) > 1, len(b.tensor.shape) > 1
    node = build.matmul(
        ir.MatMul(),
        a if has_rows else build.reshape(a, (1, -1)),
        b if has_columns else build.reshape(b, (-1, 1)),
        call.name,
    )
    *batch, rows, columns = node.tensor.shape
    return build.reshape(node, batch + [rows] * has_rows + [columns] * has_columns)


def _gemm(call: Call) -> Node:
    def scaled(node: Node, attribute: str) -> Node:
        factor = np.array(call.attributes.get(attribute, 1), np.float32)
        return (
            node if factor == 1 else build.binary(ir.Binary("mul"), node, build.constant(factor, call.name), call.name)
        )

    a, b = call.x, call.inputs[1]
    a = build.swap_last_axes(a) if call.attributes.get("transA") else a
    if call.attributes.get("transB"):
        b = build.swap_last_axes(b) if isinstance(b, Node) else b.transposed((1, 0)) if isinstance(b, Weights) else b.mT
    call = replace(call, inputs=[a, b, *call.inputs[2:]])
    plain = call.attributes.get("alpha", 1) == call.attributes.get("beta", 1) == 1
    if (
        plain
        and not any(isinstance(value, Node) for value in call.inputs[1:])
        and (not call.has(2) or call.array(2).ndim < 2)
    ):
        return _dense(call, _bias(call))
    node = scaled(_matmul(call), "alpha")
    return build.binary(ir.Binary("add"), node, scaled(call.node(2), "beta"), call.name) if call.has(2) else node


def _pool(call: Call, average: bool) -> Node:
    if average:
        call.need_floats()
    image = _as_image(call)
    lengths = image.tensor.shape[1:3]
    op = _with_geometry(call, ir.Pool(_pair(call, "kernel_shape")), lengths)
    counted = op.pads if call.attributes.get("count_include_pad") else (0, 0, 0, 0)
    if call.attributes.get("ceil_mode"):
        pads = list(op.pads)
        for axis, (length, stride, span) in enumerate(zip(lengths, op.strides, build.spans(op), strict=True)):
            # One more window, unless it would start in the padding.
            last = min(-((span - length - sum(op.pads[axis::2])) // stride), (length + op.pads[axis] - 1) // stride)
            pads[2 + axis] = max(last * stride + span - length - op.pads[axis], 0)
        op = replace(op, pads=(pads[0], pads[1], pads[2], pads[3]))
    return _from_image(call, build.pool(image, op, call.name, average, counted))


def _reduce(call: Call, kind: str, spatial: bool = False) -> Node:
    if kind != "max":
        call.need_floats()
    every = range(len(call.shape))
    listed = every[2:] if spatial else call.integers(1, "axes")
    if not listed and call.attributes.get("noop_with_empty_axes"):
        return call.x
    axes = sorted({every[axis] for axis in listed or every})
    node = build.reduction(call.x, axes, call.name, average=kind != "max")
    if kind == "sum" and isinstance(node.op, ir.Pool):
        node = replace(node, op=replace(node.op, counts=np.ones((1, 1, 1), int)))
    return build.reshape(node, build.reduced_shape(call.shape, axes, call.attributes.get("keepdims", 1)))


def _softmax(call: Call) -> Node:
    call.need_floats()
    if call.opset < 13:
        rows = build.reshape(call.x, (math.prod(call.shape[: call.axis(1)]), -1))
        return build.reshape(rows.then(ir.Softmax(), call.name), call.shape)
    order = [*(axis for axis in range(len(call.shape)) if axis != call.axis(-1)), call.axis(-1)]
    return build.transpose(build.transpose(call.x, order).then(ir.Softmax(), call.name), np.argsort(order).tolist())


def _resize_factors(call: Call) -> tuple[Array, Array]:
    """The scale and the new length of every axis."""
    lengths, scales = np.array(call.shape), np.ones(len(call.shape))
    axes = list(call.attributes.get("axes", range(len(lengths))))
    if not call.has(3):
        scales[axes] = (
            call.attributes["scales"] if "scales" in call.attributes else call.array(1 if call.opset < 11 else 2)
        )
        return scales, (lengths * scales).astype(np.int64)
    scales[axes] = call.array(3) / lengths[axes]
    if (policy := call.text("keep_aspect_ratio_policy", "stretch")) != "stretch":
        scales[axes] = (min if policy == "not_larger" else max)(scales[axes])
    return scales, (lengths * scales + 0.5).astype(np.int64)


def _resize_sampling(call: Call, length: int, scale: float, count: int) -> ir.Sampling:
    ir.check_size(count)
    places, exact_count = np.arange(count), length * scale
    centred = (places + 0.5) / scale - 0.5
    positions: dict[str, Any] = {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + length / 2 * (1 - count / exact_count),
        "pytorch_half_pixel": centred * (count > 1),
        "align_corners": places * (length - 1) / (count - 1) if count > 1 else places,
        "asymmetric": places / scale,
        "tf_half_pixel_for_nn": centred + 0.5,
    }
    mode = call.text("coordinate_transformation_mode", "half_pixel" if call.opset >= 11 else "asymmetric")
    if mode not in positions:
        raise CompileError(f"{mode} is not supported")
    position = np.round(positions[mode], 9)  # so that a whole position does not fall a hair short
    if call.text("mode", "nearest") == "nearest":
        rule = call.text("nearest_mode", "round_prefer_floor" if call.opset >= 11 else "floor")
        position = (
            np.ceil(position - (rule != "ceil") / 2)
            if rule in ("ceil", "round_prefer_floor")
            else np.floor(position + (rule != "floor") / 2)
        )
    return build.sampling(position, length)


def _resize(call: Call) -> Node:
    if call.text("mode", "nearest") == "cubic" or call.attributes.get("antialias"):
        raise CompileError("only nearest and linear resizing, without antialiasing, is supported")
    scales, counts = _resize_factors(call)
    samplings = [_resize_sampling(call, *axis) for axis in zip(call.shape, scales, counts.tolist(), strict=True)]
    changed = [axis for axis, scale in enumerate(scales) if scale != 1]
    single, node = build.sampling(np.zeros(1), 1), call.x
    if len(call.shape) in (3, 4) and min(changed, default=2) >= 2:
        return _from_image(
            call, build.resize(_as_image(call), ir.Resize(samplings[2], [*samplings, single][3]), call.name)
        )
    if len(call.shape) == 4 and changed == [1, 2]:
        return build.resize(node, ir.Resize(samplings[1], samplings[2]), call.name)
    for axis in changed:
        shape = node.tensor.shape
        column = build.resize(
            build.reshape(node, (math.prod(shape[:axis]), shape[axis], 1, -1)),
            ir.Resize(samplings[axis], single),
            call.name,
        )
        node = build.reshape(column, (*shape[:axis], -1, *shape[axis + 1 :]))
    return node


CONVERTERS: dict[str, Converter] = {
    "AveragePool": partial(_pool, average=True),
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "Gemm": _gemm,
    "GlobalAveragePool": partial(_reduce, kind="mean", spatial=True),
    "GlobalMaxPool": partial(_reduce, kind="max", spatial=True),
    "MatMul": _matmul,
    "MaxPool": partial(_pool, average=False),
    "ReduceMax": partial(_reduce, kind="max"),
    "ReduceMean": partial(_reduce, kind="mean"),
    "ReduceSum": partial(_reduce, kind="sum"),
    "Resize": _resize,
    "Softmax": _softmax,
    "Upsample": _resize,
}
