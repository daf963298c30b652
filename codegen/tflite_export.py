"""IR to TensorFlow Lite, for the operators that the zoo's models use."""

from dataclasses import replace
from itertools import product

import numpy as np

from codegen import build, ir
from codegen.importers.tflite.layers import BINARY_KINDS, resize_positions
from codegen.interpreter import evaluate
from codegen.ir import CompileError, Graph, Node, Tensor
from codegen.passes import simplify
from codegen.rounding import stored_bounds
from codegen.tflite_writer import TfliteWriter

VALID = 1
BINARY_OPERATORS = {kind: name for name, kind in BINARY_KINDS.items()}


def export_tflite(graph: Graph, output_names: list[str]) -> bytes:
    graph, writer = simplify(graph), TfliteWriter()
    index = {node: writer.tensor(node.tensor, node.origin) for node in graph.inputs}
    names = dict(zip(graph.outputs, output_names, strict=True))
    for node in graph.nodes[len(graph.inputs) :]:
        values = node.op.values if isinstance(node.op, ir.Constant) else None
        index[node] = writer.tensor(node.tensor, names.get(node, ""), values)
        if values is None:
            _write(writer, node, [index[source] for source in node.inputs], index[node])
    return writer.finish([index[node] for node in graph.inputs], [index[node] for node in graph.outputs])


def _write(writer: TfliteWriter, node: Node, inputs: list[int], output: int) -> None:
    tensor = node.tensor
    match op := node.op:
        case ir.Quantize() | ir.Dequantize():
            writer.operator(type(op).__name__.upper(), inputs, [output])
        case ir.Transpose():
            writer.operator("TRANSPOSE", [*inputs, writer.constant(op.axes)], [output])
        case ir.Reshape():
            writer.operator("RESHAPE", [*inputs, writer.constant(tensor.shape)], [output])
        case ir.Clip() if not tensor.quant:
            _clip(writer, tensor, inputs[0], op.bounds, output)
        case ir.Binary(bounds=bounds) if not tensor.quant:
            bounded = bounds != ir.UNBOUNDED
            options = op.kind.title() if op.kind in ("add", "sub", "mul", "div") else ""
            result = writer.operator(
                BINARY_OPERATORS[op.kind], inputs, [writer.tensor(tensor) if bounded else output], options
            )
            if bounded:
                _clip(writer, tensor, result, bounds, output)
        case ir.Unary("abs" | "cos" | "exp" | "neg" | "sin" | "tanh"):
            writer.operator(op.function.upper(), inputs, [output])
        case ir.Unary("sigmoid"):
            writer.operator("LOGISTIC", inputs, [output])
        case ir.Concat():
            writer.operator("CONCATENATION", inputs, [output], "Concatenation", axis=op.axis)
        case ir.Gather() if op.indices.min() >= 0:
            writer.operator("GATHER", [*inputs, writer.constant(op.indices.tolist())], [output], "Gather", axis=op.axis)
        case ir.Table() | ir.Clip() | ir.Retag():  # as a gather, whose indices are the stored values plus 128
            wide = Tensor(tensor.shape, ir.INT32)
            stored = writer.operator("CAST", inputs, [writer.tensor(wide)])
            places = writer.operator("ADD", [stored, writer.constant([128])], [writer.tensor(wide)], "Add")
            column = replace(node, tensor=replace(tensor, shape=(256,)))
            table = writer.tensor(column.tensor, "", evaluate(column, np.arange(-128, 128, dtype=np.int8)))
            writer.operator("GATHER", [table, places], [output], "Gather")
        case ir.Binary("add" | "sub" | "mul", (-128, 127)):
            writer.operator(op.kind.upper(), inputs, [output], op.kind.title())
        case ir.Pool(bounds=ir.UNBOUNDED | (-128, 127)):
            _pool(writer, node, op, inputs[0], output)
        case ir.Resize():
            _resize(writer, node.source.tensor, inputs[0], (op.rows, op.columns), output)
        case ir.Conv(groups=1, requant=None) if op.bounds not in (ir.UNBOUNDED, (0, np.inf)):
            _conv(writer, node, replace(op, bounds=ir.UNBOUNDED), inputs[0], sums := writer.tensor(tensor))
            _clip(writer, tensor, sums, op.bounds, output)
        case ir.Conv(groups=1):
            _conv(writer, node, op, inputs[0], output)
        case _:
            raise CompileError(f"{node.origin} has no TensorFlow Lite form")


def _clip(writer: TfliteWriter, tensor: Tensor, source: int, bounds: tuple[float, float], output: int) -> None:
    raised = writer.operator("MAXIMUM", [source, writer.constant(bounds[0], np.float32)], [writer.tensor(tensor)])
    writer.operator("MINIMUM", [raised, writer.constant(bounds[1], np.float32)], [output])


def _pool(writer: TfliteWriter, node: Node, op: ir.Pool, source: int, output: int) -> None:
    before = node.source.tensor
    if before.quant != node.tensor.quant and op.kernel == before.shape[1:3]:
        writer.operator("MEAN", [source, writer.constant([1, 2])], [output], "Reducer", keepDims=True)
        return
    if before.quant != node.tensor.quant or (any(op.pads) and op.counts is not None):
        raise CompileError(f"{node.origin} has no TensorFlow Lite form")
    if any(op.pads):
        lowest = np.array(-128 if before.quant else -np.inf, before.dtype)
        source = _pad(writer, before, source, op.pads, writer.tensor(replace(before, shape=()), "", lowest))
    # Under one scale a pool rounds int8 once, where MEAN rounds it twice.
    window = dict(zip(("filterHeight", "filterWidth", "strideH", "strideW"), (*op.kernel, *op.strides), strict=True))
    name = "MAX_POOL_2D" if op.counts is None else "AVERAGE_POOL_2D"
    writer.operator(name, [source], [output], "Pool2D", padding=VALID, **window)


def _pad(writer: TfliteWriter, tensor: Tensor, source: int, pads: tuple[int, ...], *value: int) -> int:
    widths = np.array([(0, 0), pads[::2], pads[1::2], (0, 0)])
    padded = replace(tensor, shape=tuple((tensor.shape + widths.sum(axis=1)).tolist()))
    return writer.operator(
        "PADV2" if value else "PAD", [source, writer.constant(widths), *value], [writer.tensor(padded)]
    )


def _resize(writer: TfliteWriter, tensor: Tensor, source: int, samplings: tuple[ir.Sampling, ...], output: int) -> int:
    counts = [len(each.low) for each in samplings]
    for linear, centres in product((False, True), repeat=2):
        theirs = (
            build.sampling(resize_positions(length, count, linear, False, centres, False), length)
            for length, count in zip(tensor.shape[1:3], counts, strict=True)
        )
        if all(
            np.allclose(a.low + a.fraction, b.low + b.fraction, atol=1e-3)
            for a, b in zip(theirs, samplings, strict=True)
        ):
            name, options = (
                ("RESIZE_BILINEAR", "ResizeBilinear")
                if linear
                else ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")
            )
            return writer.operator(name, [source, writer.constant(counts)], [output], options, halfPixelCenters=centres)
    raise CompileError("a resize has no TensorFlow Lite form")


def _conv(writer: TfliteWriter, node: Node, op: ir.Conv, source: int, output: int) -> None:
    tensor, gain = node.source.tensor, 1
    if op.upsampling:  # TensorFlow Lite has to round between the two
        longer = replace(tensor, shape=(tensor.shape[0], len(op.upsampling.low), *tensor.shape[2:]))
        source = _resize(writer, tensor, source, (op.upsampling, build.sampling(np.zeros(1), 1)), writer.tensor(longer))
        tensor, gain = longer, 2 ** (op.upsampling.exact_bits or 0)
    if any(op.pads):
        source = _pad(writer, tensor, source, op.pads)
    activations = [ir.UNBOUNDED, (0.0, np.inf)]
    if op.requant and tensor.quant and node.tensor.quant:
        sum_scales = op.requant.multiplier * 2.0**-op.requant.shift * gain * node.tensor.quant.scale
        operands = [
            writer.constant(op.weights, np.int8, sum_scales / tensor.quant.scale),
            writer.constant(op.bias // gain, np.int32, sum_scales),
        ]
        activations = [stored_bounds(bounds, node.tensor.quant, op.requant.rounding) for bounds in activations]
    else:
        operands = [writer.constant(values, np.float32) for values in (op.weights, op.bias)]
    if op.bounds not in activations:
        raise CompileError(f"the activation of {node.origin} has no TensorFlow Lite form")
    geometry = dict(
        zip(("strideH", "strideW", "dilationHFactor", "dilationWFactor"), (*op.strides, *op.dilations), strict=True)
    )
    activation = activations.index(op.bounds)
    writer.operator(
        "CONV_2D",
        [source, *operands],
        [output],
        "Conv2D",
        padding=VALID,
        fusedActivationFunction=activation,
        **geometry,
    )
