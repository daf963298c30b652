"""Golden vectors: raw samples, with the features, score and decision that the interpreter gives them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from codegen.detector import Detector
from codegen.execution import diagnosed
from codegen.ir import Array
from codegen.render import render
from targets.cores import Isa
from targets.machine import Machine

FLOAT_TOLERANCE = 1e-3
LOOP_ROWS = 251  # a signal that repeats after this many rows is stored once; a prime, so that its frames differ
FILES = ("test_vector.c", "test_vector.h")


@dataclass(frozen=True, eq=False)
class StoredSamples:
    """In as little flash as holds them: seconds of audio would otherwise fill a chip."""

    words: Array
    bits: int
    rows: int
    centres: Array


@dataclass(frozen=True, eq=False)
class GoldenVector:
    name: str
    samples: Array
    stored: StoredSamples
    features: Array
    result: Array  # one of the detector's `result_type`

    @property
    def feature_words(self) -> Array:
        return _words(self.features)

    @property
    def flash_bytes(self) -> int:
        entry = 4 * (4 + self.stored.centres.size) + self.result.nbytes
        return self.stored.words.nbytes + self.feature_words.nbytes + entry


def golden_vectors(
    detector: Detector, signals: dict[str, Array], load: Callable[[Detector], Machine] | None = None
) -> list[GoldenVector]:
    """Each signal has the rows of exactly one result. Only the C gives a verdict, so a diagnosis must `load` it."""
    host = load(detector) if load and detector.diagnoses else None
    vectors = []
    for name, samples in signals.items():
        (features,), results = detector.interpret(samples)
        if detector.diagnoses:
            assert host
            results = diagnosed(host, detector, results)
        stored = _stored(samples[:: detector.spec.decimation].astype(np.int64))
        vectors.append(GoldenVector(name, samples, stored, features, results[0]))
    return vectors


def vectors_within(vectors: list[GoldenVector], flash_bytes: float) -> list[int]:
    """The places of those that fit. The last ones, which test the edges, have first pick."""
    kept: list[int] = []
    for place, vector in reversed(list(enumerate(vectors))):
        if vector.flash_bytes <= flash_bytes:
            kept, flash_bytes = [place, *kept], flash_bytes - vector.flash_bytes
    return kept


def golden_files(detector: Detector, vectors: list[GoldenVector], isa: Isa = Isa.PORTABLE) -> dict[str, str]:
    values = {"detector": detector, "spec": detector.spec, "source": detector.source, "vectors": vectors, "isa": isa}
    return {name: render(f"golden/{name}.j2", **values, tolerance=FLOAT_TOLERANCE) for name in FILES}


def _words(values: Array) -> Array:
    content = values.astype(values.dtype.newbyteorder("<")).tobytes()
    return np.frombuffer(content + bytes(-len(content) % 4), "<u4")


def _stored(rows: Array) -> StoredSamples:
    period = next(count for count in (1, LOOP_ROWS, len(rows)) if np.array_equal(rows[count:], rows[:-count]))
    centres = (rows.min(axis=0) + rows.max(axis=0) + 1) // 2
    offsets = rows[:period] - centres
    narrowest = next(each for kind in ("i1", "i2", "i4") if np.array_equal(each := offsets.astype(kind), offsets))
    return StoredSamples(_words(narrowest), 8 * narrowest.itemsize, period, centres)
