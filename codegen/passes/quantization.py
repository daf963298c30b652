"""Turns float operators between a dequantizer and a quantizer into integer ones."""

from dataclasses import replace

import numpy as np

from codegen import ir
from codegen.ir import Node
from codegen.rounding import make_requant, quantize


def cancel_round_trip(node: Node) -> Node | None:
    match node:
        case Node(ir.Quantize(), (Node(ir.Dequantize(), (source,)),)) if source.tensor.quant == node.tensor.quant:
            return source
    return None


def fuse_clip(node: Node) -> Node | None:
    match node:
        case Node(ir.Clip(bounds), (Node(ir.Conv() as conv) as source,)):
            low, high = np.clip(conv.bounds, *bounds)
            return replace(source, op=replace(conv, bounds=(float(low), float(high))))
    return None


def fuse_upsampling(node: Node) -> Node | None:
    # Resizing commutes with each tap's channel mixing, which can then run at the shorter length.
    match node:
        case Node(ir.Conv(upsampling=None) as conv, (Node(ir.Resize(rows), (source,)) as resized,)):
            _, short, width, _ = source.tensor.shape
            _, long, resized_width, _ = resized.tensor.shape
            one_dimensional = width == resized_width == node.tensor.shape[2] == 1 == conv.weights.shape[2]
            keeps_length = conv.strides[0] == 1 and node.tensor.shape[1] == long
            periodic = long > short and long % short == 0 and rows.exact_bits is not None
            if one_dimensional and keeps_length and periodic and node.tensor.dtype == ir.FLOAT32:
                return replace(node, op=replace(conv, upsampling=rows), inputs=(source,))
    return None


def fuse_integer_conv(node: Node) -> Node | None:
    match node:
        case Node(ir.Quantize(rounding), (Node(ir.Conv() as conv, (Node(ir.Dequantize(), (source,)),)) as layer,)):
            before, after = source.tensor.quant, node.tensor.quant
            if conv.weight_scales is None or not before or not after:
                return None
            gain = 2 ** (conv.upsampling.exact_bits or 0) if conv.upsampling else 1
            # In float32, as onnxruntime computes it.
            sum_scales = np.float32(before.scale) * conv.weight_scales.astype(np.float32)
            low, high = quantize(np.array(conv.bounds), after, rounding)
            integer = replace(
                conv,
                bias=np.rint(conv.bias / sum_scales).astype(np.int64) * gain,
                bounds=(int(low), int(high)),
                weight_scales=None,
                requant=make_requant(sum_scales / np.float32(after.scale) / gain, rounding, after.zero_point),
            )
            return Node(integer, (source,), node.tensor, layer.origin)
    return None


def fuse_integer_resize(node: Node) -> Node | None:
    match node:
        case Node(ir.Quantize(rounding), (Node(ir.Resize() as op, (Node(ir.Dequantize(), (source,)),)) as layer,)):
            if source.tensor.quant == node.tensor.quant:
                return Node(replace(op, rounding=rounding), (source,), node.tensor, layer.origin)
    return None


def restore_float_weights(node: Node) -> Node | None:
    if isinstance(node.op, ir.Conv) and node.op.weight_scales is not None:
        weights = node.op.weights * node.op.weight_scales.reshape(-1, 1, 1, 1)
        return replace(node, op=replace(node.op, weights=weights.astype(np.float32), weight_scales=None))
    return None


FUSIONS = (cancel_round_trip, fuse_clip, fuse_upsampling, fuse_integer_conv, fuse_integer_resize)
