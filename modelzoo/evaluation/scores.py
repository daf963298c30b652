"""Each window's mean squared error: from the float model, and from the generated C."""

import numpy as np
import onnx
import onnxruntime

from codegen.detector import Detector
from codegen.execution import result_type, stream
from codegen.front_end import to_samples
from codegen.ir import Array
from modelzoo.windows import Windows
from targets.machine import Machine

BATCH = 1024


def onnx_scores(model: onnx.ModelProto, features: Array) -> Array:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the same sums on every machine, and no spinning threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    batches = [
        session.run(["score"], {"features": features[at : at + BATCH]})[0] for at in range(0, len(features), BATCH)
    ]
    return np.concatenate(batches, dtype=np.float64)


def device_results(host: Machine, detector: Detector, windows: Windows) -> Array:
    """The C streams each segment from its raw samples."""
    results = [stream(host, detector, to_samples(rows, detector.sample_scale)) for rows in windows.samples]
    return np.concatenate([np.empty(0, result_type(detector)), *results])
