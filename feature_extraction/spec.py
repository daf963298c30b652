"""Feature settings, under TI's names where it has them, and the sizes that follow from them."""

import math
from enum import StrEnum
from functools import lru_cache
from typing import Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from feature_extraction.mel import MelBank
from feature_extraction.statistics import SLOPE_FRAMES

MAX_FRAME_SIZE = 16384
MAX_MIXED_FFT = 4096  # of a length that is no power of two; its table takes 8 bytes a sample
MAX_MEL_EDGE_GAP = 88  # lines; more would cost the fixed-point sums their precision
MAX_SUMMARISED_FRAMES, MAX_OPEN_WINDOWS = 2048, 8
UNKNOWN_RATE = 1
MOMENT_FEATURES = 4
ENVELOPE_EDGES = (0.15, 0.4)  # by default, as shares of the rate


class Step(StrEnum):
    """Listing a step only switches it on. They always apply in this order."""

    ENVELOPE = "ENVELOPE"
    WINDOWING = "WINDOWING"
    RAW_FE = "RAW_FE"
    FFT_FE = "FFT_FE"
    NORMALIZE = "NORMALIZE"
    FFT_POS_HALF = "FFT_POS_HALF"
    ABS = "ABS"
    DC_REMOVE = "DC_REMOVE"
    BINNING = "BINNING"
    MEL = "MEL"
    LOG_DB = "LOG_DB"
    MOMENTS = "MOMENTS"
    PCEN = "PCEN"
    DCT = "DCT"
    PEAK_NORMALIZE = "PEAK_NORMALIZE"
    CONCAT = "CONCAT"
    STATISTICS = "STATISTICS"


AUDIO_STEPS = {Step.MEL, Step.LOG_DB, Step.PCEN, Step.DCT, Step.PEAK_NORMALIZE, Step.CONCAT, Step.STATISTICS}
NEEDS = {
    Step.FFT_FE: (Step.ABS,),
    Step.LOG_DB: (Step.ABS, Step.MEL),
    Step.MEL: (Step.LOG_DB, Step.PCEN),
    Step.MOMENTS: (Step.LOG_DB,),
    Step.PCEN: (Step.MEL,),
    Step.DCT: (Step.MEL,),
    Step.STATISTICS: (Step.MEL,),
    Step.PEAK_NORMALIZE: (Step.STATISTICS,),
}
_mel_bank = lru_cache(MelBank)


class Preprocessing(StrEnum):
    DOWNSAMPLE = "Downsample"
    SIMPLE_WINDOW = "SimpleWindow"


class FeatureSpec(BaseModel):
    """How rows of samples become frames, frames become features, and frames are joined into windows."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    data_proc_transforms: tuple[Preprocessing, ...] = ()
    feat_ext_transform: tuple[Step, ...] = ()
    variables: PositiveInt | tuple[NonNegativeInt, ...] | tuple[str, ...] = 1
    frame_size: int = Field(1, ge=1, le=MAX_FRAME_SIZE)
    feature_size_per_frame: PositiveInt | None = None
    num_frame_concat: PositiveInt = 1
    frame_skip: PositiveInt = 1
    stride_size: PositiveFloat = 0.01
    hop_size: PositiveInt | None = None
    sampling_rate: PositiveFloat = UNKNOWN_RATE
    new_sr: PositiveFloat = 1
    stacking: Literal["2D1", "1D"] = "2D1"
    scale: PositiveFloat = 1
    min_bin: NonNegativeInt = 1
    normalize_bin: bool = False
    analysis_bandwidth: PositiveFloat = 1
    dc_remove: bool = True
    log_mul: PositiveFloat = 20
    log_base: Literal["e"] | float = 10
    log_threshold: PositiveFloat = 1e-100
    envelope_band: tuple[PositiveFloat, PositiveFloat] | None = None
    mel_filters: int = Field(40, ge=2, le=256)
    mel_fmin: NonNegativeFloat = 0
    mel_fmax: PositiveFloat | None = None
    pcen_gain: float = Field(0.98, ge=0.9, le=1)
    pcen_bias: float = Field(2, ge=0.1, le=100)
    pcen_power: float = Field(0.5, ge=0.1, le=0.5)
    pcen_time_constant: PositiveFloat = 0.4

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        if self.channels == 0:
            raise ValueError("variables lists no column")
        if not isinstance(self.variables, int) and len(set(self.variables)) < self.channels:
            raise ValueError("variables lists a column twice")
        if self.decimation == 0:
            raise ValueError("Downsample needs new_sr to be at most sampling_rate")
        if self.log_base != "e" and self.log_base <= 1:
            raise ValueError("log_base must be e or a number above 1")
        if self.has(Step.FFT_FE) and self.frame_size > MAX_MIXED_FFT and self.frame_size.bit_count() != 1:
            raise ValueError(f"above {MAX_MIXED_FFT}, FFT_FE needs a frame_size that is a power of two")
        for step, needed in NEEDS.items():
            if self.has(step) and not any(map(self.has, needed)):
                raise ValueError(f"{step} needs {' or '.join(needed)} in feat_ext_transform too")
        if self.has(Step.MEL):
            self._check_mel()
            self._check_statistics()
        else:
            self._check_bands()
        return self

    def _check_mel(self) -> None:
        for step in sorted({*self.feat_ext_transform} - AUDIO_STEPS):
            raise ValueError(f"MEL has its own window and FFT, so it cannot be combined with {step}")
        if self.sampling_rate == UNKNOWN_RATE or self.frame_size < 16:
            raise ValueError("MEL needs sampling_rate, and a frame_size of at least 16")
        bank = self.mel_bank
        if not bank.lowest < bank.highest <= bank.rate / 2:
            raise ValueError(f"mel_fmin and mel_fmax must rise, to at most half the rate: {bank.rate / 2:g} Hz")
        if not bank.weights.any(axis=0).all():
            raise ValueError("a mel filter lies between two FFT lines: lower mel_filters or raise frame_size")
        if np.diff(bank.edges).max() > MAX_MEL_EDGE_GAP:
            raise ValueError("a mel filter spans too many FFT lines: raise mel_filters or lower frame_size")
        if self.has(Step.DCT) and not 2 <= self.features_per_frame <= self.mel_filters:
            raise ValueError("DCT needs a feature_size_per_frame from 2 to mel_filters")
        if self.has(Step.PCEN) and any(map(self.has, (Step.LOG_DB, Step.DCT, Step.PEAK_NORMALIZE))):
            raise ValueError("PCEN cannot be combined with LOG_DB, DCT or PEAK_NORMALIZE")
        if self.has(Step.PCEN) and not 1 / 500 <= self.pcen_weight < 0.99:
            raise ValueError("pcen_time_constant must last from a fifth of a hop to 499 hops")
        if self.log_threshold < 1e-30:
            raise ValueError("MEL needs a log_threshold of at least 1e-30, such as 1e-10")

    def _check_statistics(self) -> None:
        if not self.has(Step.STATISTICS):
            return
        if self.has(Step.CONCAT):
            raise ValueError("a window is either its frames (CONCAT) or their STATISTICS: list only one")
        if not SLOPE_FRAMES <= self.num_frame_concat <= MAX_SUMMARISED_FRAMES:
            raise ValueError(f"STATISTICS needs a num_frame_concat from {SLOPE_FRAMES} to {MAX_SUMMARISED_FRAMES}")
        if self.open_windows > MAX_OPEN_WINDOWS:
            raise ValueError(f"STATISTICS needs a frame_skip of at least num_frame_concat / {MAX_OPEN_WINDOWS}")

    def _check_bands(self) -> None:
        if self.has(Step.ENVELOPE) and not self.envelope_edges[0] < self.envelope_edges[1] < 0.5:
            raise ValueError("envelope_band needs sampling_rate, and must rise to below half the rate")
        if self.has(Step.MOMENTS) and (self.frame_size < 2 or not self.has(Step.FFT_FE)):
            raise ValueError("MOMENTS needs FFT_FE, and a frame_size of at least 2")
        if self.has(Step.BINNING) and self.feature_size_per_frame is None:
            raise ValueError("BINNING needs feature_size_per_frame")
        if self.band_width == 0:
            raise ValueError("the bins are empty: lower feature_size_per_frame or analysis_bandwidth")
        if self.first_value + (self.band_count - 1) * self.band_width >= self.value_count:
            raise ValueError("a feature lies past the end of the frame: lower min_bin or raise analysis_bandwidth")
        if self.band_count == 0:
            raise ValueError("DC_REMOVE leaves nothing of a frame this short: raise frame_size")

    def has(self, step: Step) -> bool:
        return step in self.feat_ext_transform

    @property
    def channels(self) -> int:
        return self.variables if isinstance(self.variables, int) else len(self.variables)

    @property
    def decimation(self) -> int:
        return int(self.sampling_rate / self.new_sr) if Preprocessing.DOWNSAMPLE in self.data_proc_transforms else 1

    @property
    def hop(self) -> int:
        """Kept rows from the start of one frame to the start of the next."""
        overlapping = Preprocessing.SIMPLE_WINDOW in self.data_proc_transforms
        return self.hop_size or (int(self.frame_size * self.stride_size) if overlapping else 0) or self.frame_size

    @property
    def mel_bank(self) -> MelBank:
        rate = self.sampling_rate / self.decimation
        return _mel_bank(self.mel_filters, self.mel_fmin, self.mel_fmax or rate / 2, rate, self.frame_size)

    @property
    def pcen_weight(self) -> float:
        """Of each new frame in the smoothed power, as librosa derives it."""
        frames = self.pcen_time_constant * self.mel_bank.rate / self.hop
        return 2 / (math.sqrt(1 + 4 * frames**2) + 1)

    @property
    def envelope_edges(self) -> tuple[float, ...]:
        """As shares of the rate."""
        return tuple(edge * self.decimation / self.sampling_rate for edge in self.envelope_band or ()) or ENVELOPE_EDGES

    @property
    def moment_floor(self) -> float:
        """Its fourth power must not underflow."""
        return max(self.log_threshold, 1e-60)

    @property
    def centred(self) -> bool:
        return self.has(Step.RAW_FE) and self.dc_remove

    @property
    def value_count(self) -> int:
        """How many of a frame's samples or DFT lines the bands may read."""
        if self.has(Step.FFT_POS_HALF):
            return min(self.frame_size, self.frame_size // 2 + max(self.min_bin, 1))
        return self.frame_size

    @property
    def first_value(self) -> int:
        return self.has(Step.DC_REMOVE) + (self.min_bin if self.has(Step.BINNING) else 0)

    @property
    def band_width(self) -> int:
        if not self.has(Step.BINNING):
            return 1
        return int(self.frame_size / 2 / self.band_count / self.analysis_bandwidth)

    @property
    def features_per_frame(self) -> int:
        return self.band_count + MOMENT_FEATURES * self.has(Step.MOMENTS)

    @property
    def band_count(self) -> int:
        if (self.has(Step.BINNING) or self.has(Step.DCT)) and self.feature_size_per_frame:
            return self.feature_size_per_frame
        return self.mel_filters if self.has(Step.MEL) else self.value_count - self.first_value

    @property
    def band_gain(self) -> float:
        """The product of every constant factor between the samples and a band."""
        per_frame = self.frame_size if self.has(Step.NORMALIZE) else 1
        per_band = self.band_width if self.normalize_bin else 1
        return 1 / (self.scale * per_frame * per_band)

    @property
    def units_per_octave(self) -> float:
        """What LOG_DB adds when its input doubles."""
        return self.log_mul * math.log(2, math.e if self.log_base == "e" else self.log_base)

    @property
    def frames_per_window(self) -> int:
        return self.num_frame_concat if self.has(Step.CONCAT) or self.has(Step.STATISTICS) else 1

    @property
    def window_step(self) -> int:
        """Frames from one window to the next. TI keeps every frame where none are joined."""
        return self.frame_skip if self.frames_per_window > 1 else 1

    @property
    def first_window_end(self) -> int:
        """The index of the frame that completes the first window. TI's steps wait for a multiple of `frame_skip`."""
        if self.has(Step.MEL):
            return self.frames_per_window - 1
        return -(-(self.frames_per_window - 1) // self.window_step) * self.window_step

    def rows_for(self, windows: int) -> int:
        """The fewest rows of a recording that give this many windows."""
        last_frame = self.first_window_end + (windows - 1) * self.window_step
        return (last_frame * self.hop + self.frame_size - 1) * self.decimation + 1

    @property
    def rows_per_step(self) -> int:
        """From one window to the next."""
        return self.window_step * self.hop * self.decimation

    @property
    def open_windows(self) -> int:
        """The most windows that one frame belongs to."""
        return -(-self.frames_per_window // self.window_step)

    @property
    def window_parts(self) -> tuple[int, int, int]:
        """A window as (channels, frames, features). Statistics count as one frame."""
        if self.has(Step.STATISTICS):
            return self.channels, 1, 4 * self.features_per_frame
        return self.channels, self.frames_per_window, self.features_per_frame

    @property
    def window_shape(self) -> tuple[int, int, int]:
        width = math.prod(self.window_parts[1:])
        return (self.channels, width, 1) if self.stacking == "2D1" else (1, self.channels * width, 1)
