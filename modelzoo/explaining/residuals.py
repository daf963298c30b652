"""A detector's score, split among the features that differ from what it expected."""

import numpy as np
import onnx

from codegen.detector import Scoring
from codegen.ir import Array
from feature_extraction.spec import FeatureSpec
from modelzoo.evaluation.scores import onnx_outputs
from modelzoo.explaining.attribution import Attribution
from modelzoo.models.graph import NETWORK_INPUT, network_of
from modelzoo.models.mixture import read_gaussians
from modelzoo.standardisation import by_frame


class Residuals:
    method = "Per-band residual"

    def __init__(self, model: onnx.ModelProto, spec: FeatureSpec) -> None:
        network, scoring = network_of(model)
        self._spec, self._gaussians = spec, read_gaussians(network) if scoring is Scoring.NEAREST else None
        self._reconstruct = None if self._gaussians else onnx_outputs(network, NETWORK_INPUT, scoring.value)

    def attribute(self, windows: Array, label: int, usual: Array) -> Attribution:
        frames = by_frame(windows, self._spec)
        if self._reconstruct:
            residuals = frames - by_frame(self._reconstruct(windows), self._spec)
            return Attribution(residuals / frames[0].size, residuals)
        assert self._gaussians
        means, matrices = self._gaussians.means, self._gaussians.whitening
        points = frames.mean(axis=2).reshape(len(frames), -1)
        whitened = (points - means[:, None]) @ matrices.swapaxes(1, 2)
        nearest = np.square(whitened).sum(axis=2).argmin(axis=0)
        # The squared distance is change . (W'W change), and so a sum over the features.
        weights = (whitened @ matrices)[nearest, np.arange(len(frames))].reshape(frames[:, :, :1].shape)
        changes = frames - means[nearest].reshape(weights.shape)
        return Attribution(np.broadcast_to(weights / frames[0].size, frames.shape), changes)
