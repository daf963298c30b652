"""Keras files, by way of TensorFlow's own converter to a float TensorFlow Lite model."""

import io
import os
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

from codegen.importers.tflite import import_tflite
from codegen.ir import CompileError, Graph


def read_keras(path: Path) -> Graph:
    if not find_spec("tensorflow"):
        raise CompileError('Keras files need the tensorflow extra: in the checkout, pip install ".[tensorflow]".')
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import keras
    import tensorflow as tf

    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
        single = [
            keras.Input(batch_shape=[length or 1 for length in each.shape], dtype=each.dtype) for each in model.inputs
        ]
        outputs = keras.tree.flatten(model(single if len(single) > 1 else single[0]))
        with redirect_stdout(io.StringIO()):
            converted = tf.lite.TFLiteConverter.from_keras_model(keras.Model(single, outputs)).convert()
    except Exception as error:  # Keras and TensorFlow raise many kinds
        raise CompileError(
            f"TensorFlow cannot load or convert it: {str(error).strip().splitlines()[0][:200]}"
        ) from error
    if any(None in each.shape[1:] for each in model.inputs):
        raise CompileError("only its batch size may be left open. Give its inputs fixed shapes.")
    return import_tflite(
        converted, [each.name for each in single], [f"output_{index}" for index in range(len(outputs))]
    )
