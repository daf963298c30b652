"""Runs a detector's generated C: on this computer for its results, and on an emulated core for its cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from codegen.detector import PREFIX, Detector, detector_library
from codegen.ir import Array
from codegen.render import render, write_files
from targets.cores import CORES, Isa
from targets.emulator import Cost, Emulator
from targets.machine import Builder, Machine

API = ("model_watch_push", "model_watch_init", "model_push", "model_score")
PROBE_ENTRIES = ("probe_recording", "probe_init", "probe_state_bytes")


def probe_source() -> dict[str, str]:
    return {"probe.c": render("library/detector_probe.c.j2", prefix=PREFIX)}


def result_type(detector: Detector) -> np.dtype[np.void]:
    """`model_report_t`, whose decision is named `anomaly` or `label`."""
    shape = (len(detector.classes),) if detector.classes else ()
    score = np.int32 if detector.window.quant else np.float32
    return np.dtype(
        [
            ("score", score, shape),
            ("ready", np.int32),
            *((name, np.int32) for name in ("decision", "status", "channel")),
        ]
    )


def host_detector(detector: Detector, folder: Path) -> Machine:
    """The portable library, built in `folder` and loaded into this process."""
    files = write_files(detector_library(detector, Isa.PORTABLE) | probe_source(), folder)
    return Builder(CORES["host"]).load(files, (), folder)


class Watcher:
    """One `model_watch_t`, on a machine that has the probe."""

    def __init__(self, machine: Machine, detector: Detector) -> None:
        self._machine, self._detector = machine, detector
        self.address = machine.place(b"\x5a" * machine.call("probe_state_bytes"))  # starting may assume nothing
        self.restart()

    def restart(self) -> None:
        self._machine.call("probe_init", self.address)

    def commission(self) -> None:
        self._machine.call("probe_commission", self.address)

    def feed(self, samples: Array) -> Array:
        """One `result_type` for each window of (rows, channels) samples, which follow a gap."""
        machine, kind = self._machine, result_type(self._detector)
        with machine.temporaries():
            results = machine.place(bytes(kind.itemsize * (len(samples) // self._detector.spec.rows_per_step + 2)))
            rows = machine.place(samples.astype("<i4").tobytes())
            count = machine.call("probe_recording", self.address, rows, len(samples), results)
            return np.frombuffer(machine.read(results, count * kind.itemsize), kind)


def stream(machine: Machine, detector: Detector, samples: Array) -> Array:
    """Feeds a new watch."""
    with machine.temporaries():
        return Watcher(machine, detector).feed(samples)


@dataclass(frozen=True)
class ChainCost:
    """Cycles are modelled, and the most that any of the given signals took."""

    library: Emulator  # linked alone
    ram_bytes: int
    feature_cycles: int
    statistics_cycles: int  # once a window, beside the network
    network_cycles: int
    watch_cycles: int  # for each frame of the first signal


def measure_last_frame(
    emulator: Emulator,
    detector: Detector,
    watch_bytes: int,
    signal: Array,
    marker: str | None = None,
    push: str = "model_push",
) -> tuple[Cost, int]:
    """Of the call that completes the frame that ends `signal`. Returns the address of the state too."""
    spec = detector.spec
    state, result = emulator.place(bytes(watch_bytes)), emulator.place(bytes(result_type(detector).itemsize))
    last_rows = min(spec.hop * spec.decimation, spec.rows_for(1))
    start, rows, done = emulator.place(signal.astype("<i4").tobytes()), len(signal) - last_rows, 0
    emulator.call("model_watch_init", state)
    while done < rows:
        done += emulator.call(push, state, start + 4 * done * spec.channels, rows - done, result)
    return emulator.measure(push, state, start + 4 * rows * spec.channels, last_rows, result, marker=marker), state


def state_bytes(files: Sequence[Path], builder: Builder, folder: Path) -> int:
    """The size of `model_watch_t`. `files` are the library's."""
    probe = [*write_files(probe_source(), folder), *(path for path in files if path.suffix == ".h")]
    return builder.load(probe, ["probe_state_bytes"], folder / "probe", ["-DPROBE_SIZES_ONLY"]).call(
        "probe_state_bytes"
    )


def count_chain(
    detector: Detector, files: Sequence[Path], signals: Sequence[Array], builder: Builder, folder: Path
) -> ChainCost:
    """`files` are the library's."""
    watch_bytes = state_bytes(files, builder, folder)
    library, costs = builder.emulate(files, API, folder / "library"), []
    # Software floats take the emulator seconds for each signal.
    for signal in signals if detector.window.quant else signals[:1]:
        whole, state = measure_last_frame(library, detector, watch_bytes, signal)
        network = library.measure("model_score", state, library.place(bytes(result_type(detector).itemsize))).cycles
        frame = whole.cycles - network
        if detector.front_end.statistics:  # the frame before it closes no window
            earlier = signal[: -detector.spec.hop * detector.spec.decimation]
            frame = min(frame, measure_last_frame(library, detector, watch_bytes, earlier)[0].cycles)
        costs.append((whole.stack_bytes, frame, whole.cycles - network - frame, network))
    stack_bytes, frame, statistics, network = map(max, zip(*costs, strict=True))
    watched, _ = measure_last_frame(library, detector, watch_bytes, signals[0], push="model_watch_push")
    ram_bytes = watch_bytes + library.static_ram_bytes + stack_bytes + watched.stack_bytes - costs[0][0]
    return ChainCost(library, ram_bytes, frame, statistics, network, watched.cycles - sum(costs[0][1:]))
