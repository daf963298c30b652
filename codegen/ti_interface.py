"""The files that TI's example applications take. They have their own float front end, and call only the network."""

import numpy as np

from codegen.detector import Detector
from codegen.front_end import Standardisation
from codegen.golden import GoldenVector
from codegen.render import render
from feature_extraction.frames import extract, split_frames
from feature_extraction.spec import Step


def _render(name: str, detector: Detector, /, **values: object) -> dict[str, str]:
    return {name: render(f"ti/{name}.j2", detector=detector, spec=detector.spec, source=detector.source, **values)}


def _step(detector: Detector) -> float:
    return detector.window.quant.scale if detector.window.quant else 1.0


def ti_library(detector: Detector, scaling: Standardisation) -> dict[str, str]:
    """To be built with the detector's own library."""
    source = _render("tvmgen_default.c", detector, scaling=scaling, step=_step(detector))
    return source | _render("tvmgen_default.h", detector)


def ti_golden_files(detector: Detector, scaling: Standardisation, vector: GoldenVector) -> dict[str, str]:
    spec, readings = detector.spec, vector.samples / detector.sample_scale
    features = extract(spec, readings).astype(np.float32).reshape(spec.window_parts)
    window = ((features - scaling.mean[:, None]) / scaling.deviation[:, None]).clip(-scaling.limit, scaling.limit)
    window = np.rint(window / _step(detector)) if detector.window.quant else window
    (result,) = detector.interpret_windows([window.astype(detector.window.dtype).reshape(detector.window.shape)])
    arrays = {
        "raw_input_test": split_frames(spec, readings)[-1],
        "model_test_input": features,
        "golden_output": detector.logits(result) if detector.classes else features + np.sqrt(detector.errors(result)),
    }
    return _render("test_vector.c", detector, name=vector.name, arrays=arrays) | ti_settings(detector)


def ti_settings(detector: Detector) -> dict[str, str]:
    return _render("user_input_config.h", detector, Step=Step)
