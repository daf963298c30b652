"""Golden vectors: raw samples, with the features, score and decision that the interpreter gives them."""

from dataclasses import dataclass

import numpy as np

from codegen.detector import Detector
from codegen.ir import Array
from codegen.render import render
from feature_extraction.spec import Step

FLOAT_TOLERANCE = 1e-3
LOOP_ROWS = 1021  # a signal that repeats after this many rows is stored once; a prime, so that its frames differ
FILES = ("test_vector.c", "test_vector.h", "user_input_config.h")


@dataclass(frozen=True, eq=False)
class GoldenVector:
    name: str
    samples: Array
    features: Array
    score: Array  # a scalar, or one for each class
    decision: int


def golden_vectors(detector: Detector, signals: dict[str, Array]) -> list[GoldenVector]:
    """Each signal has the rows of exactly one result."""
    vectors = []
    for name, samples in signals.items():
        (features,), (score,) = detector.interpret(samples)
        vectors.append(GoldenVector(name, samples, features, np.asarray(score), detector.decide(score)))
    return vectors


def golden_files(detector: Detector, vectors: list[GoldenVector]) -> dict[str, str]:
    values = {"detector": detector, "spec": detector.spec, "source": detector.source, "vectors": vectors, "Step": Step}
    values["stored"] = [_stored(vector.samples[:: detector.spec.decimation]) for vector in vectors]
    return {name: render(f"golden/{name}.j2", **values, tolerance=FLOAT_TOLERANCE) for name in FILES}


def _stored(rows: Array) -> Array:
    """In as little flash as holds them: seconds of audio would otherwise fill a chip."""
    period = next(count for count in (1, LOOP_ROWS, len(rows)) if np.array_equal(rows[count:], rows[:-count]))
    return rows[:period].astype(np.int16 if np.abs(rows.astype(np.int64)).max() < 2**15 else np.int32)
