"""Does at compile time what needs no input, and folds cheap operators into the layers beside them."""

from dataclasses import replace

import numpy as np

from codegen import build, ir
from codegen.interpreter import evaluate
from codegen.ir import Array, Node
from codegen.rounding import INT8_BOUNDS


def fold_constants(node: Node) -> Node | None:
    values = [source.op.values for source in node.inputs if isinstance(source.op, ir.Constant)]
    # A dequantized constant stays, so that the operator that reads it can become an integer one.
    if node.inputs and len(values) == len(node.inputs) and not isinstance(node.op, ir.Dequantize):
        return build.constant(evaluate(node, *values), node.origin, node.tensor.quant)
    return None


def put_constant_second(node: Node) -> Node | None:
    match node:
        case Node(ir.Binary("add" | "mul" | "max" | "min", requants=()), (Node(ir.Constant()) as first, second)):
            return replace(node, inputs=(second, first))
    return None


def fold_clip(node: Node) -> Node | None:
    match node:
        case Node(ir.Binary("max" | "min" as kind, ir.UNBOUNDED), (source, Node(ir.Constant(limit)))) if (
            limit.size == 1
        ):
            bounds = (float(limit.item()), np.inf) if kind == "max" else (-np.inf, float(limit.item()))
            return source.then(ir.Clip(bounds), node.origin)
        case Node(ir.Clip((low, high)), (source,)) if (low, high) in (
            ir.UNBOUNDED,
            INT8_BOUNDS if source.tensor.dtype == ir.INT8 else None,
        ):
            return source
        case Node(ir.Clip(bounds), (Node(ir.Conv() | ir.Binary() | ir.Pool() | ir.Clip() as op) as source,)):
            if source.tensor.quant or source.tensor.dtype == ir.FLOAT32:
                low, high = np.clip(op.bounds, *bounds)
                return replace(source, op=replace(op, bounds=(float(low), float(high))))
    return None


def raise_clip(node: Node) -> Node | None:
    # Above the joining and cropping of convolutions' results, where it folds into them.
    def is_convolved(each: Node) -> bool:
        crops = isinstance(each.op, ir.Gather) and each.op.indices.min() >= 0
        nearly_whole = crops and 3 * each.tensor.size >= 2 * each.source.tensor.size
        copies = nearly_whole or isinstance(each.op, ir.Concat | ir.Reshape | ir.Transpose)
        return all(map(is_convolved, each.inputs)) if copies else isinstance(each.op, ir.Conv)

    match node:
        case Node(ir.Clip() as clip, (Node(ir.Gather() | ir.Concat(), parts) as copy,)) if is_convolved(copy):
            return replace(copy, inputs=tuple(each.then(clip, node.origin) for each in parts))
    return None


def merge_tables(node: Node) -> Node | None:
    match node:
        case Node(ir.Table(outer), (Node(ir.Table(inner), (source,)),)):
            return replace(node, op=ir.Table(outer[inner.astype(int) - np.iinfo(inner.dtype).min]), inputs=(source,))
        case Node(ir.Table(), (Node(ir.Retag(), (source,)),)):
            return replace(node, inputs=(source,))
        case Node(ir.Table(values), (source,)) if source.tensor.dtype == node.tensor.dtype == ir.INT8:
            bounds = int(values[0]), int(values[-1])
            if bounds == INT8_BOUNDS and np.array_equal(values, np.arange(-128, 128)):
                return build.retag(source, node.tensor.quant)
            if np.array_equal(values, np.arange(-128, 128).clip(*bounds)):
                return build.retag(source.then(ir.Clip(bounds), node.origin), node.tensor.quant)
    return None


def fold_affine(node: Node) -> Node | None:
    # (w x + b) g + c = (g w) x + (g b + c), for each channel. This is batch normalisation, and a MatMul's bias.
    match node:
        case Node(
            ir.Binary("add" | "sub" | "mul" | "div" as kind, bounds),
            (Node(ir.Conv(bounds=ir.UNBOUNDED, requant=None) as conv) as layer, Node(ir.Constant(values))),
        ) if values.size == values.shape[-1] and node.tensor.shape == layer.tensor.shape:
            factor = np.broadcast_to(values.ravel().astype(np.float64), conv.bias.shape)
            if kind in ("add", "sub"):
                return replace(
                    layer, op=replace(conv, bias=conv.bias + (factor if kind == "add" else -factor), bounds=bounds)
                )
            if kind == "mul" or factor.all():
                return replace(layer, op=replace(_scaled(conv, factor if kind == "mul" else 1 / factor), bounds=bounds))
    return None


def _scaled(conv: ir.Conv, gain: Array) -> ir.Conv:
    if conv.weight_scales is None:
        weights = (conv.weights * gain.reshape(-1, 1, 1, 1)).astype(np.float32)
        return replace(conv, weights=weights, bias=conv.bias * gain)
    signed = conv.weights * np.sign(gain).astype(np.int16).reshape(-1, 1, 1, 1)
    return replace(
        conv, weights=signed, bias=conv.bias * gain, weight_scales=conv.weight_scales * np.where(gain, np.abs(gain), 1)
    )


def fold_padding(node: Node) -> Node | None:
    match node:
        case Node(ir.Conv(upsampling=None) as conv, (Node(ir.Gather(1 | 2 as axis, indices, fill), (source,)),)):
            length, before = source.tensor.shape[axis], int(np.argmax(indices == 0))
            after = len(indices) - before - length
            if (
                after >= 0
                and np.array_equal(indices, np.pad(np.arange(length), (before, after), constant_values=-1))
                and (fill[indices < 0] == source.tensor.zero_point).all()
            ):
                pads = list(conv.pads)
                pads[axis - 1] += before
                pads[axis + 1] += after
                return replace(node, op=replace(conv, pads=(pads[0], pads[1], pads[2], pads[3])), inputs=(source,))
    return None


def fold_flattening_order(node: Node) -> Node | None:
    # A dense layer can read a transposed tensor as it lies, if its weights are reordered instead.
    match node:
        case Node(
            ir.Conv(groups=1) as conv, (Node(ir.Reshape(), (Node(ir.Transpose(axes), (source,)) as view,)) as flat,)
        ):
            if flat.tensor.shape[3] == flat.tensor.size and conv.kernel == (1, 1):
                weights = conv.weights.reshape(-1, *view.tensor.shape).transpose(0, *(np.argsort(axes) + 1))
                op = replace(conv, weights=weights.reshape(conv.weights.shape))
                return replace(node, op=op, inputs=(build.reshape(source, flat.tensor.shape),))
    return None


def fold_upsampling(node: Node) -> Node | None:
    # Resizing commutes with each tap's channel mixing, which can then run at the shorter length.
    match node:
        case Node(ir.Conv(upsampling=None, groups=1) as conv, (Node(ir.Resize(rows), (source,)) as resized,)):
            _, short, width, _ = source.tensor.shape
            _, long, resized_width, _ = resized.tensor.shape
            one_dimensional = width == resized_width == node.tensor.shape[2] == 1 == conv.kernel[1]
            keeps_length = conv.strides[0] == 1 and node.tensor.shape[1] == long
            periodic = short < long <= 16 * short and long % short == 0 and rows.exact_bits is not None
            if (
                one_dimensional
                and keeps_length
                and periodic
                and (node.tensor.dtype == ir.FLOAT32 or rows.exact_bits == 0)
            ):
                return replace(node, op=replace(conv, upsampling=rows), inputs=(source,))
    return None


RULES = (
    fold_constants,
    put_constant_second,
    fold_clip,
    raise_clip,
    merge_tables,
    fold_affine,
    fold_padding,
    fold_flattening_order,
    fold_upsampling,
)
