"""Runs a detector's generated C: on this computer for its results, and on an emulated core for its cost."""

import ctypes
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from codegen.detector import Detector, detector_library
from codegen.ir import Array
from codegen.render import render, write_files
from targets.cores import Core, Isa
from targets.emulator import Emulator
from targets.toolchain import CrossCompiler, build_shared_library

API = ("model_push", "model_init", "model_score")


def probe_source() -> dict[str, str]:
    return {"probe.c": render("library/probe.c.j2")}


def result_type(detector: Detector) -> np.dtype[np.void]:
    return np.dtype([("score", detector.scorer.outputs[0].tensor.dtype), ("ready", np.int32), ("anomaly", np.int32)])


class HostDetector:
    """The portable library, built in `folder` with any `extra` files, and loaded into this process."""

    def __init__(self, detector: Detector, folder: Path, extra: dict[str, str] | None = None) -> None:
        files = write_files(detector_library(detector, Isa.PORTABLE) | probe_source() | (extra or {}), folder)
        self.library = ctypes.CDLL(str(build_shared_library([path for path in files if path.suffix == ".c"], folder)))
        self.library.probe_state_bytes.restype = self.library.probe_recording.restype = ctypes.c_size_t
        self._detector = detector

    def run(self, samples: Array) -> Array:
        """One `result_type` for each window of (rows, channels) int32 samples."""
        spec = self._detector.spec
        samples = np.ascontiguousarray(samples, np.int32)
        state = np.empty(self.library.probe_state_bytes() // 4, np.int32)
        results = np.empty(len(samples) // (spec.hop * spec.decimation) + 2, result_type(self._detector))
        count = self.library.probe_recording(
            state.ctypes, samples.ctypes, ctypes.c_size_t(len(samples)), results.ctypes
        )
        return results[:count]


@dataclass(frozen=True)
class ChainCost:
    """Of the library alone. Cycles are modelled, and the most that any of the given signals took."""

    flash_bytes: int
    ram_bytes: int
    feature_cycles: int
    network_cycles: int
    cycles_by_function: Counter[str]


def count_chain(
    detector: Detector,
    objects: Sequence[Path],
    header: Path,
    signals: Sequence[Array],
    compiler: CrossCompiler,
    core: Core,
) -> ChainCost:
    """`objects` are the library's, and each signal has the rows of exactly one result."""
    folder, spec = objects[0].parent, detector.spec
    (probe,) = write_files(probe_source(), folder)
    sizes = compiler.link(
        [compiler.compile(probe, folder, [f"-I{header.parent}"]), *objects], ["probe_state_bytes"], folder / "probe.elf"
    )
    state_bytes = Emulator(sizes, core).call("probe_state_bytes")
    emulator = Emulator(compiler.link(objects, API, folder / "library.elf"), core)
    state, result = emulator.place(bytes(state_bytes)), emulator.place(bytes(result_type(detector).itemsize))
    last_rows = min(spec.hop * spec.decimation, spec.rows_for(1))
    costs = []
    for signal in signals:
        start, rows, done = emulator.place(signal.astype("<i4").tobytes()), len(signal) - last_rows, 0
        emulator.call("model_init", state)
        while done < rows:
            done += emulator.call("model_push", state, start + 4 * done * spec.channels, rows - done, result)
        whole = emulator.measure("model_push", state, start + 4 * rows * spec.channels, last_rows, result)
        costs.append((whole, emulator.measure("model_score", state)))
    slowest = max((whole for whole, _ in costs), key=lambda cost: cost.cycles)
    return ChainCost(
        flash_bytes=emulator.flash_bytes,
        ram_bytes=state_bytes + emulator.static_ram_bytes + max(whole.stack_bytes for whole, _ in costs),
        feature_cycles=max(whole.cycles - network.cycles for whole, network in costs),
        network_cycles=max(network.cycles for _, network in costs),
        cycles_by_function=slowest.cycles_by_function,
    )
