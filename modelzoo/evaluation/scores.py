"""Each window's score: from the float model, and from the generated C."""

from collections.abc import Callable

import numpy as np
import onnx
import onnxruntime

from codegen.detector import Detector
from codegen.execution import report_type, stream
from codegen.front_end import to_samples
from codegen.ir import Array
from modelzoo.windows import Windows
from targets.machine import Machine

FEATURES_AT_ONCE = 1 << 16


def onnx_outputs(model: onnx.ModelProto, source: str = "features", result: str = "score") -> Callable[[Array], Array]:
    """The model as a function of any number of windows."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the same sums on every machine, and no spinning threads
    options.add_session_config_entry("session.disable_quant_qdq", "1")  # its int8 kernels saturate on x86 without VNNI
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    def outputs(windows: Array) -> Array:
        size = model.graph.input[0].type.tensor_type.shape.dim[0].dim_value or 1 + FEATURES_AT_ONCE // windows[0].size
        batches = [session.run([result], {source: windows[at : at + size]})[0] for at in range(0, len(windows), size)]
        return np.concatenate(batches, dtype=np.float64)

    return outputs


def device_results(host: Machine, detector: Detector, windows: Windows) -> Array:
    """The C streams each segment from its raw samples."""
    results = [stream(host, detector, to_samples(rows, detector.sample_scale)) for rows in windows.samples]
    return np.concatenate([np.empty(0, report_type(detector)), *results])
