"""The computer's audio inputs."""

import queue
from collections.abc import Generator
from typing import Any

import numpy as np
import soxr

from codegen.ir import Array
from modelzoo.data.rates import QUALITY
from modelzoo.errors import UserError

RATE = 16000
MOST_CHANNELS = 2  # a sound server offers dozens, which are copies or silence
PATIENCE_SECONDS = 5


def _portaudio() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise UserError("recording needs PortAudio. On Debian or Ubuntu: apt install libportaudio2") from error
    return sounddevice


def input_devices() -> list[dict[str, Any]]:
    audio = _portaudio()
    return [
        {
            "index": each["index"],
            "name": each["name"],
            "channels": each["max_input_channels"],
            "rate": round(each["default_samplerate"]),
            "default": each["index"] == audio.default.device[0],
        }
        for each in audio.query_devices()
        if each["max_input_channels"]
    ]


def listen(device: str | None) -> Generator[Array | None]:
    """Blocks of (rows, 1) at RATE, from -1 to 1. None stands where samples were lost."""
    audio, arrived = _portaudio(), queue.SimpleQueue[tuple[Array, bool]]()
    try:
        chosen = audio.query_devices(int(device) if device and device.isdigit() else device, "input")
        rate = chosen["default_samplerate"]
        resampler = soxr.ResampleStream(rate, RATE, 1, "float64", QUALITY)
        with audio.InputStream(
            rate,
            device=chosen["index"],
            channels=min(chosen["max_input_channels"], MOST_CHANNELS),
            latency="high",
            callback=lambda rows, _count, _time, status: arrived.put((rows.copy(), status.input_overflow)),
        ):
            while True:
                rows, overflowed = arrived.get(timeout=PATIENCE_SECONDS)
                if overflowed:
                    resampler.clear()
                    yield None
                yield resampler.resample_chunk(rows.mean(axis=1, keepdims=True, dtype=np.float64))
    except queue.Empty:
        raise UserError("the microphone stopped sending samples. The finished clips are kept.") from None
    except (ValueError, audio.PortAudioError) as error:
        raise UserError(f"cannot record: {str(error).rstrip('.')}. `modelzoo devices` lists the inputs.") from error
