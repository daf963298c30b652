"""A trained model as a .tflite file, checked with LiteRT against its ONNX form."""

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from codegen.importers.onnx import import_onnx
from codegen.ir import Array, CompileError
from codegen.tflite_export import export_tflite
from modelzoo.evaluation.scores import onnx_outputs

SCORE_TOLERANCE = 0.05  # int8 models round at other places in the two formats


def checked_tflite(model: onnx.ModelProto, features: Array) -> tuple[bytes, float]:
    """Returns the mean relative difference between the two formats' scores too."""
    content = export_tflite(import_onnx(model), [output.name for output in model.graph.output])
    runtime = Interpreter(
        model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    runtime.allocate_tensors()
    scores = []
    for window in features:
        runtime.set_tensor(runtime.get_input_details()[0]["index"], window[None])
        runtime.invoke()
        scores.append(runtime.get_tensor(runtime.get_output_details()[-1]["index"])[0])
    expected = onnx_outputs(model)(features)
    difference = float(np.abs(scores - expected).mean() / max(np.abs(expected).mean(), 1e-9))
    if not difference < SCORE_TOLERANCE:
        raise CompileError(f"LiteRT's scores differ from onnxruntime's by {difference:.1%}")
    return content, difference
