"""Model files to IR."""

from pathlib import Path

from codegen.ir import CompileError, Graph

MAX_MODEL_BYTES = 256 << 20


def load_model(path: Path) -> Graph:
    """Each reader is imported only when it is needed, because their libraries load slowly."""
    if not path.is_file():
        raise CompileError(f"{path} is not a file.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise CompileError(f"{path} is over {MAX_MODEL_BYTES >> 20} MB, far more than a microcontroller holds.")
    try:
        match path.suffix.lower():
            case ".tflite" | ".lite":
                from codegen.importers.tflite import import_tflite

                return import_tflite(path.read_bytes())
            case ".onnx":
                from codegen.importers.onnx import read_onnx

                return read_onnx(path)
            case ".keras" | ".h5" | ".hdf5":
                from codegen.importers.keras import read_keras

                return read_keras(path)
        raise CompileError("its name must end in .onnx, .tflite, .keras or .h5.")
    except CompileError as error:
        raise CompileError(f"{path}: {error}") from error
