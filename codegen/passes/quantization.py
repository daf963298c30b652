"""Turns float operators between dequantizers and a quantizer into integer ones."""

from dataclasses import replace

import numpy as np

from codegen import build, ir
from codegen.interpreter import evaluate
from codegen.ir import Array, Node, Quant, Rounding
from codegen.rounding import add_requants, make_requant, quantize, stored_bounds

POINTWISE = (ir.Unary, ir.Clip, ir.Binary)
LONGEST_SOFTMAX = 4095  # beyond it, the sum of exponentials could overflow


def dequantized(node: Node) -> tuple[Node, Quant] | None:
    """The integer tensor that `node` is the real value of."""
    quant = node.source.tensor.quant if isinstance(node.op, ir.Dequantize) else None
    return (node.source, quant) if quant else None


def sink_dequantizer(node: Node) -> Node | None:
    # Picking values commutes with dequantizing them.
    if not isinstance(node.op, ir.Gather | ir.Pool) or not (found := dequantized(node.source)):
        return None
    (source, quant), op = found, node.op
    if isinstance(op, ir.Gather):
        fill = quantize(op.fill, quant, Rounding.ONNX)
        if ((fill.astype(int) - quant.zero_point) * np.float32(quant.scale) != op.fill).any():
            return None
        op = replace(op, fill=fill)
    elif op.counts is not None or op.bounds != ir.UNBOUNDED:
        return None
    return build.dequantize(source.then(op, node.origin, shape=node.tensor.shape))


def raise_quantizer(node: Node) -> Node | None:
    # Quantizing commutes with picking values too, and with a maximum.
    match node:
        case Node(ir.Quantize(rounding), (layer,), ir.Tensor(quant=Quant() as quant)):
            op = layer.op
            if isinstance(op, ir.Gather):
                op = replace(op, fill=quantize(op.fill, quant, rounding))
            elif isinstance(op, ir.Pool) and op.counts is None:
                op = replace(op, bounds=stored_bounds(op.bounds, quant, rounding))
            elif not isinstance(op, ir.Concat):
                return None
            return Node(
                op, tuple(build.quantize(each, quant, rounding) for each in layer.inputs), node.tensor, layer.origin
            )
    return None


def pointwise_roots(node: Node) -> set[Node]:
    """The tensors that `node` is a function of, element by element and with single constants."""
    roots, pending, seen = set[Node](), [node], set[Node]()
    while pending:
        each = pending.pop()
        if isinstance(each.op, POINTWISE) and each.tensor.dtype == ir.FLOAT32:
            pending += [source for source in each.inputs if source not in seen]
            seen.update(each.inputs)
        elif not (
            isinstance((origin := each.source if dequantized(each) else each).op, ir.Constant)
            and origin.tensor.size == 1
        ):
            roots.add(origin)
    return roots


def tabulate(node: Node) -> Node | None:
    # Any function of one 8-bit value is a table of 256.
    if not isinstance(node.op, ir.Quantize) or len(roots := pointwise_roots(node.source)) != 1:
        return None
    (root,) = roots
    if not root.tensor.quant:
        return None
    values: dict[Node, Array] = {root: np.arange(-128, 128, dtype=np.int8)}

    def column(each: Node) -> Array:
        if each not in values:
            inputs = list(map(column, each.inputs))
            length = max(map(len, inputs), default=1)
            values[each] = evaluate(replace(each, tensor=replace(each.tensor, shape=(length,))), *inputs)
        return values[each]

    return Node(ir.Table(column(node)), (root,), node.tensor, node.source.origin)


def fuse_integer_layer(node: Node) -> Node | None:
    if not isinstance(node.op, ir.Quantize) or not (after := node.tensor.quant):
        return None
    layer, rounding = node.source, node.op.rounding
    operands = [found for source in layer.inputs if (found := dequantized(source))]
    if not operands or len(operands) < len(layer.inputs):
        return None
    inputs, quants = zip(*operands, strict=True)
    if isinstance(layer.op, ir.Resize):  # it interpolates under its input's scale
        resized = inputs[0].then(replace(layer.op, rounding=rounding), layer.origin, shape=node.tensor.shape)
        return replace(node, inputs=(build.dequantize(resized),))
    op = _integer_op(layer, quants, after, rounding)
    return Node(op, inputs, node.tensor, layer.origin) if op else None


def _integer_op(layer: Node, before: tuple[Quant, ...], after: Quant, rounding: Rounding) -> ir.Op | None:
    def requant(*factors: Array | float) -> ir.Requant:
        # In float32, as onnxruntime computes it.
        product = np.prod(np.broadcast_arrays(*factors), axis=0, dtype=np.float32)
        return make_requant(product / np.float32(after.scale), rounding, after.zero_point)

    scales = [quant.scale for quant in before]
    match op := layer.op:
        case ir.Conv() if op.weight_scales is not None:
            gain = 2 ** (op.upsampling.exact_bits or 0) if op.upsampling else 1
            bias = np.rint(op.bias / (np.float32(scales[0]) * op.weight_scales.astype(np.float32)))
            return replace(
                op,
                bias=bias.astype(np.int64) * gain,
                bounds=stored_bounds(op.bounds, after, rounding),
                weight_scales=None,
                requant=requant(scales[0] / gain, op.weight_scales),
            )
        case ir.Pool() if op.counts is not None:
            bounds = stored_bounds(op.bounds, after, rounding)
            return replace(op, bounds=bounds, centre=before[0].zero_point, requant=requant(scales[0] / op.counts))
        case ir.Binary("add" | "sub" | "mul" | "prelu"):
            if op.kind in ("add", "sub"):
                requants = add_requants(scales[0], scales[1], after, rounding)
            else:
                requants = (requant(*scales),) if op.kind == "mul" else (requant(scales[0]), requant(*scales))
            return ir.Binary(op.kind, stored_bounds(op.bounds, after, rounding), requants)
        case ir.MatMul():
            return ir.MatMul(requant(*scales))
        case ir.Softmax() if layer.tensor.shape[-1] <= LONGEST_SOFTMAX and after.scale > 2**-18:
            return op
    return None


def restore_float_weights(node: Node) -> Node | None:
    match node:
        case Node(ir.Conv() as op) if op.weight_scales is not None:
            weights = op.weights * op.weight_scales.reshape(-1, 1, 1, 1)
            return replace(node, op=replace(op, weights=weights.astype(np.float32), weight_scales=None))
        case Node(ir.Dequantize(), (Node(ir.Constant(values)),)):
            return build.constant(evaluate(node, values), node.origin)
    return None


RULES = (sink_dequantizer, tabulate, raise_quantizer, fuse_integer_layer)
