"""Runs a detector's generated C: on this computer for its results, and on an emulated core for its cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from codegen.detector import Detector
from codegen.ir import Array
from codegen.library import PREFIX, detector_library
from codegen.render import render, write_files
from targets.cores import Isa
from targets.emulator import Cost, Emulator
from targets.machine import Builder, Machine

API = ("model_watch_push", "model_watch_init", "model_push", "model_score")
PROBE_ENTRIES = ("probe_recording", "probe_gap", "probe_init", "probe_state_bytes")


def probe_source() -> dict[str, str]:
    return {"probe.c": render("library/detector_probe.c.j2", prefix=PREFIX)}


def report_type(detector: Detector) -> np.dtype[np.void]:
    """`model_report_t`, with the fields of its window beside its own."""
    return np.dtype([*detector.result_type.descr, ("status", np.int32), ("channel", np.int32)])


def host_sources(detector: Detector) -> dict[str, str]:
    return detector_library(detector, Isa.PORTABLE) | probe_source()


def diagnosed(machine: Machine, detector: Detector, results: Array) -> Array:
    """The C's verdicts for results that have their scores and labels."""
    with machine.temporaries():
        machine.call("probe_diagnose", address := machine.place(results.tobytes()), len(results))
        return np.frombuffer(machine.read(address, results.nbytes), detector.result_type)


class Watcher:
    """One `model_watch_t`, on a machine that has the probe."""

    def __init__(self, machine: Machine, detector: Detector) -> None:
        self._machine, self._kind, self._step = machine, report_type(detector), detector.spec.rows_per_step
        self.address = machine.place(b"\x5a" * machine.call("probe_state_bytes"))  # starting may assume nothing
        self.restart()

    def restart(self) -> None:
        self._machine.call("probe_init", self.address)

    def commission(self) -> None:
        self._machine.call("probe_commission", self.address)

    def feed(self, samples: Array, after_gap: bool = True) -> Array:
        """One `report_type` for each window that these (rows, channels) samples complete."""
        machine, kind = self._machine, self._kind
        if after_gap:
            machine.call("probe_gap", self.address)
        with machine.temporaries():
            results = machine.place(bytes(kind.itemsize * (len(samples) // self._step + 2)))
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
    state, result = emulator.place(bytes(watch_bytes)), emulator.place(bytes(report_type(detector).itemsize))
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
        network = library.measure("model_score", state, library.place(bytes(report_type(detector).itemsize))).cycles
        frame = whole.cycles - network
        if detector.front_end.statistics:  # the frame before it closes no window
            earlier = signal[: -detector.spec.hop * detector.spec.decimation]
            frame = min(frame, measure_last_frame(library, detector, watch_bytes, earlier)[0].cycles)
        costs.append((whole.stack_bytes, frame, whole.cycles - network - frame, network))
    stack_bytes, frame, statistics, network = map(max, zip(*costs, strict=True))
    watched, _ = measure_last_frame(library, detector, watch_bytes, signals[0], push="model_watch_push")
    ram_bytes = watch_bytes + library.static_ram_bytes + stack_bytes + watched.stack_bytes - costs[0][0]
    return ChainCost(library, ram_bytes, frame, statistics, network, watched.cycles - sum(costs[0][1:]))
