"""An uploaded file to its facts, and to a stored prediction."""

import re
import shutil
import tempfile
from io import BytesIO
from pathlib import Path, PureWindowsPath

import numpy as np
from fastapi import HTTPException, UploadFile
from PIL import Image

from codegen.ir import Array
from codegen.watch import Status
from feature_extraction.spec import UNKNOWN_RATE
from modelzoo.data.clock import SECONDS
from modelzoo.data.formats import AUDIO_SUFFIXES, TEXT_SUFFIXES
from modelzoo.decisions import decide, reading, window_columns
from modelzoo.explaining.explanation import Explanation
from modelzoo.explaining.picture import frequency_places, frequency_ticks, overlay
from modelzoo.server.history import History
from modelzoo.server.registry import Model
from modelzoo.server.schemas import Attribution, Context, Details, Prediction, Signal, Trace, WindowColumns

MOST_BYTES, MOST_SAMPLES, MOST_WINDOWS = 50_000_000, 1 << 24, 50_000
LIMITS = f"{MOST_BYTES // 10**6} MB, {MOST_SAMPLES:,} samples and {MOST_WINDOWS:,} windows"
SUFFIXES = (*AUDIO_SUFFIXES, *TEXT_SUFFIXES, ".npy", ".json")
FEW_PIXELS = 8000  # lossy colours would bleed into neighbours that are drawn large
TRACE_COLUMNS, MOST_TRACES, LONGEST_NAME = 320, 8, 200


def probe(upload: UploadFile, model: Model) -> tuple[Signal, Array]:
    """With its rows."""
    name = re.sub(r"[\x00-\x1f\x7f]", " ", PureWindowsPath(upload.filename or "").name)[-LONGEST_NAME:]
    if (suffix := PureWindowsPath(name).suffix.lower()) not in SUFFIXES:
        raise HTTPException(
            415, f"{name or 'The file'} is not a recording. Its name must end in {', '.join(SUFFIXES)}."
        )
    if not upload.size:
        raise HTTPException(422, f"{name} is empty.")
    if upload.size > MOST_BYTES:
        raise HTTPException(413)
    deployed = model.load().deployed
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        with (path := Path(scratch, f"upload{suffix}")).open("wb") as copy:
            shutil.copyfileobj(upload.file, copy)
        read = deployed.read(path, name, most_samples=MOST_SAMPLES)
    rows, spec = read.rows, deployed.detector.spec
    if (windows := 1 + (len(rows) - spec.rows_for(1)) // spec.rows_per_step) > MOST_WINDOWS:
        raise HTTPException(422, f"{name} has {windows:,} windows, and may have {MOST_WINDOWS:,}. Cut it shorter.")
    rate = None if spec.sampling_rate == UNKNOWN_RATE else spec.sampling_rate
    signal = Signal(
        file=name,
        bytes=upload.size,
        rows=len(rows),
        seconds=rate and len(rows) / rate,
        file_rate=read.clock.rate if read.clock and read.clock.unit == SECONDS else None,
        model_rate=rate,
        windows=windows,
        waveform=list(map(_trace, model.run.results["data"]["channels"][:MOST_TRACES], rows.T, strict=False)),
    )
    return signal, rows


def _trace(channel: str, values: Array) -> Trace:
    starts = np.linspace(0, len(values), min(len(values), TRACE_COLUMNS), endpoint=False, dtype=int)
    digits = 3 - int(np.floor(np.log10(max(np.ptp(values), 1e-30))))
    lows, highs = (each.reduceat(values, starts).round(digits).tolist() for each in (np.minimum, np.maximum))
    return Trace(channel=channel, lows=lows, highs=highs)


def analyze(upload: UploadFile, model: Model, context: Context, history: History) -> Prediction:
    (signal, rows), loaded, results = probe(upload, model), model.load(), model.run.results
    reports, detector = loaded.deployed.reports(rows), loaded.deployed.detector
    decision, agreeing = decide(reports, detector)
    explanation, fault = loaded.explainer.explain(rows, decision, agreeing), None
    if (faults := reports[reports["status"] >= Status.SENSOR_STUCK]).size:
        commonest = faults[faults["status"] == np.bincount(faults["status"]).argmax()][0]
        said = reading(commonest, 0, detector, results["data"]["channels"])
        fault = f"{said.status} ({said.channel})"
    details = Details(
        simulated=results["data"]["simulated"],
        least_confidence=detector.rules.confidence if detector.diagnoses else None,
        agreeing=int(agreeing.sum()),
        sensor_fault=fault,
        signal=signal,
        windows=WindowColumns(**window_columns(reports, detector), alarm=(reports["status"] == Status.ALARM).tolist()),
        explanation=_attribution(explanation),
    )
    fields = {name: getattr(decision, name) for name in ("verdict", "label", "confidence", "score", "severity")}
    fields |= {"file": signal.file, "model": detector.run_hash, "model_title": model.title}
    fields |= {"threshold": detector.threshold if detector.scorer else None}
    fields |= context.model_dump(include=set(Context.model_fields))
    Image.fromarray(overlay(explanation)).save(
        heat_map := BytesIO(), "webp", quality=90, method=1, lossless=explanation.heat.size < FEW_PIXELS
    )
    return history.add(fields, details, heat_map.getvalue())


def _attribution(explanation: Explanation) -> Attribution:
    return Attribution(
        **{name: each for name, each in vars(explanation).items() if name in Attribution.model_fields},
        frequency_range=explanation.frequencies,
        time_range=explanation.times,
        frequency_ticks=frequency_ticks(explanation),
        frequency_heights=explanation.frequencies and tuple(frequency_places(explanation, explanation.frequencies)),
    )
