"""IR to TensorFlow Lite, for the operators that the zoo's models use."""

from dataclasses import replace
from itertools import product

import numpy as np

from codegen import build, ir
from codegen.importers.tflite.layers import BINARY_KINDS, resize_positions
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
        case ir.Unary("neg"):
            writer.operator("NEG", inputs, [output])
        case ir.Pool(bounds=ir.UNBOUNDED | (-128, 127)) if (
            op.kernel == node.source.tensor.shape[1:3] and tensor.quant == node.source.tensor.quant
        ):  # not MEAN, which rounds int8 twice
            window = {"filterHeight": op.kernel[0], "filterWidth": op.kernel[1], "strideH": 1, "strideW": 1}
            name = "MAX_POOL_2D" if op.counts is None else "AVERAGE_POOL_2D"
            writer.operator(name, inputs, [output], "Pool2D", padding=VALID, **window)
        case ir.Resize():
            _resize(writer, node.source.tensor, inputs[0], (op.rows, op.columns), output)
        case ir.Conv(groups=1):
            _conv(writer, node, op, inputs[0], output)
        case _:
            raise CompileError(f"{node.origin} has no TensorFlow Lite form")


def _clip(writer: TfliteWriter, tensor: Tensor, source: int, bounds: tuple[float, float], output: int) -> None:
    raised = writer.operator("MAXIMUM", [source, writer.constant(bounds[0], np.float32)], [writer.tensor(tensor)])
    writer.operator("MINIMUM", [raised, writer.constant(bounds[1], np.float32)], [output])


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
        widths = np.array([(0, 0), op.pads[::2], op.pads[1::2], (0, 0)])
        padded = replace(tensor, shape=tuple((tensor.shape + widths.sum(axis=1)).tolist()))
        source = writer.operator("PAD", [source, writer.constant(widths)], [writer.tensor(padded)])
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
