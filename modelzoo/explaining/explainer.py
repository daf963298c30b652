"""Explains a recording's decision by the network that made it, over the windows that agree with it."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import onnx
from scipy.ndimage import uniform_filter1d

from codegen.ir import Array
from feature_extraction.frames import extract, frame_features, split_frames, window_frames
from feature_extraction.spec import UNKNOWN_RATE, Step
from modelzoo.decisions import Decision, Verdict
from modelzoo.deployed_run import DeployedRun
from modelzoo.explaining.explanation import Explanation, strongest_run
from modelzoo.explaining.residuals import Residuals
from modelzoo.explaining.spectrogram import TINY, Spectrogram
from modelzoo.run_detector import deployed_models, run_scaling
from modelzoo.standardisation import by_frame, over_window, standardised

if TYPE_CHECKING:
    from modelzoo.explaining.gradients import Gradients

MOST_COLUMNS = 640
VALUES_AT_ONCE = 1 << 17


class Explainer:
    def __init__(self, deployed: DeployedRun) -> None:
        results = deployed.run.results
        self._detector, self._channels = deployed.detector, results["data"]["channels"]
        self._models, self._scaling = deployed_models(deployed.run.folder, results), run_scaling(results)
        self._spectrogram = Spectrogram(self._detector.spec)

    @cached_property
    def _gradients(self) -> Gradients:
        from modelzoo.explaining.gradients import Gradients  # torch takes seconds to import

        return Gradients(onnx.load(self._models[0]), self._detector.spec, self._spectrogram.is_window)

    @cached_property
    def _residuals(self) -> Residuals:
        return Residuals(onnx.load(self._models[-1]), self._detector.spec)

    def _method(self, verdict: Verdict) -> Gradients | Residuals:
        detector = self._detector
        named = not detector.scorer or (detector.diagnoses and verdict is Verdict.ANOMALY)
        return self._gradients if named else self._residuals

    def warm_up(self) -> None:
        spec = self._detector.spec
        windows = np.zeros((1, *spec.window_shape), np.float32)
        for verdict in (Verdict.NORMAL, Verdict.ANOMALY):
            self._method(verdict).attribute(windows, 0, windows)

    def explain(self, rows: Array, decision: Decision, agreeing: Array) -> Explanation:
        spec, spectrogram = self._detector.spec, self._spectrogram
        features = frame_features(spec, split_frames(spec, rows))
        heat, method = np.zeros((*features.shape[:2], len(spectrogram.edges) - 1), np.float32), "Spectrogram alone"
        if decision.verdict is not Verdict.SENSOR_FAULT:  # no network decided that
            self._add_heat(heat, features, extract(spec, rows), decision, agreeing)
            method = self._method(decision.verdict).method
        by_band = heat.sum(axis=0).clip(0)
        channel = int(by_band.sum(axis=1).argmax())
        bands = strongest_run(by_band[channel])
        frames = strongest_run(heat[:, channel, bands].sum(axis=1), 1 + spec.frames_per_window // 3)

        def time(frame: int) -> float:
            return (frame * spec.hop + max(spec.frame_size - spec.hop, 0) / 2) * spec.decimation / spec.sampling_rate

        found, timed = bool(by_band.any()), spec.sampling_rate != UNKNOWN_RATE
        kind = "Envelope frequency" if spec.has(Step.ENVELOPE) else "Frequency"
        # A frame's chance ups and downs cancel in the decision, and would hide what does not.
        shown = _columns(uniform_filter1d(heat[:, channel], 1 + spec.frames_per_window // 5, axis=0)).clip(0)
        return Explanation(
            method,
            self._channels[channel],
            _columns(spectrogram.levels(features[:, channel])),
            (shown / np.quantile(shown[shown > 0], 0.995)).clip(0, 1) if shown.any() else shown,
            spectrogram.edges,
            (time(0), time(len(features))),
            f"{kind}, {'Hz' if timed else 'cycles per row'}",
            "Time, s" if timed else "Row",
            (float(spectrogram.edges[bands.start]), float(spectrogram.edges[bands.stop])) if found else None,
            (time(frames.start), time(frames.stop)) if found else None,
            float(by_band[channel, bands].sum() / by_band.sum()) if found else 0.0,
        )

    def _add_heat(self, heat: Array, features: Array, windows: Array, decision: Decision, agreeing: Array) -> None:
        """`heat` is (frames, channels, bands). Windows that overlap by more than half would add little."""
        spec, chosen = self._detector.spec, np.flatnonzero(agreeing)
        chosen = np.union1d(chosen[:: max(1, spec.frames_per_window // (2 * spec.window_step))], chosen[-1])
        deviation = by_frame(over_window(self._scaling.deviation, spec)[None], spec)
        places = window_frames(spec, np.arange(len(features)))
        values, maps = len(chosen) * spec.frames_per_window * features[0].size, list[Array]()
        for batch in np.array_split(chosen, min(len(chosen), math.ceil(values / VALUES_AT_ONCE))):
            seen = standardised(windows[batch].astype(np.float32), self._scaling, spec)
            found = self._method(decision.verdict).attribute(seen, decision.index, self._usual(seen))
            frames = features[places[batch]].swapaxes(1, 2)
            maps += [*self._spectrogram.heat(found.weights / deviation, found.changes * deviation, frames).astype("f4")]
        # Each window has one vote in the decision, so one that holds an onset must not outshine the rest.
        totals = np.array([each.clip(0).sum() for each in maps]) + TINY
        for first, each, share in zip(places[chosen, 0], maps, (np.median(totals) / totals).clip(max=1), strict=True):
            heat[first : first + spec.frames_per_window] += share * each.swapaxes(0, 1)
        heat /= np.bincount(places[chosen].ravel(), minlength=len(heat)).clip(1)[:, None, None]

    def _usual(self, windows: Array) -> Array:
        """What each window is compared with: the nearest healthy state or, where none is known, the training mean."""
        spec, states = self._detector.spec, np.array(self._detector.watch.states, np.float32)
        if not states.size:
            return np.zeros_like(windows)
        frames, states = by_frame(windows, spec), states.reshape(len(states), spec.channels, 1, -1)
        nearest = np.square(frames.mean(axis=2, keepdims=True)[:, None] - states).sum(axis=(2, 3, 4)).argmin(axis=1)
        return np.broadcast_to(states[nearest], frames.shape).reshape(windows.shape)


def _columns(frames: Array) -> Array:
    starts = np.linspace(0, len(frames), min(len(frames), MOST_COLUMNS) + 1).astype(int)
    return np.asarray(np.add.reduceat(frames, starts[:-1]) / np.diff(starts)[:, None])
