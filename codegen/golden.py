"""Golden vectors: raw samples, with the features, score and decision that the interpreter gives them."""

from dataclasses import dataclass

from codegen.detector import Detector
from codegen.ir import Array
from codegen.render import render
from feature_extraction.spec import Step

FLOAT_TOLERANCE = 1e-3
FILES = ("test_vector.c", "test_vector.h", "user_input_config.h")


@dataclass(frozen=True, eq=False)
class GoldenVector:
    name: str
    samples: Array
    features: Array
    score: float
    mean_squared_error: float
    anomaly: bool


def golden_vectors(detector: Detector, signals: dict[str, Array]) -> list[GoldenVector]:
    """Each signal has the rows of exactly one result."""
    vectors = []
    for name, samples in signals.items():
        (features,), scores = detector.interpret(samples)
        score = scores.item()
        vectors.append(
            GoldenVector(name, samples, features, score, score * detector.score_unit, score > detector.device_threshold)
        )
    return vectors


def golden_files(detector: Detector, vectors: list[GoldenVector]) -> dict[str, str]:
    values = {"detector": detector, "spec": detector.spec, "source": detector.source, "vectors": vectors, "Step": Step}
    return {name: render(f"golden/{name}.j2", **values, tolerance=FLOAT_TOLERANCE) for name in FILES}
