"""What `bench` and `verify` look at: the C of a model file, or of a run."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from codegen import ir
from codegen.detector import Detector
from codegen.execution import API, PROBE_ENTRIES, measure_last_frame, probe_source, stream
from codegen.golden import GoldenVector, golden_files
from codegen.inspection import TRACE_ENTRIES, expected_layers, first_difference, layer_costs, trace_flags
from codegen.ir import Array, Graph
from codegen.library import PREFIX, detector_library, detector_programs
from codegen.network import FUNCTION, compile_network
from codegen.render import write_files
from modelzoo.errors import UserError
from modelzoo.fit import Footprint, estimated_footprint, fit_figures, time_figures
from modelzoo.records import Run
from targets.board import Board
from targets.machine import Builder

RANDOM_INPUTS = 3


@dataclass(frozen=True, eq=False)
class ModelSubject:
    graph: Graph
    name: str
    samples: list[list[Array]]
    sources: Path | None  # a folder that `compile` wrote, in place of fresh code

    def inputs(self) -> list[list[Array]]:
        """A few calibration samples, or else seeded noise; then one that saturates."""
        rng = np.random.default_rng(0)

        def draw(tensor: ir.Tensor, extreme: bool) -> Array:
            if tensor.dtype == ir.FLOAT32:
                return rng.normal(0, 4 if extreme else 1, tensor.shape).astype(np.float32)
            values = np.arange(256) + np.iinfo(tensor.dtype).min
            return rng.choice(values[[0, -1]] if extreme else values, tensor.shape).astype(tensor.dtype)

        drawn = [
            [draw(node.tensor, index == RANDOM_INPUTS) for node in self.graph.inputs]
            for index in range(RANDOM_INPUTS + 1)
        ]
        return [*self.samples[:RANDOM_INPUTS], *drawn[len(self.samples[:RANDOM_INPUTS]) :]]

    def bench(self, boards: list[Board], layered: bool, builder: Builder, scratch: Path) -> list[dict[str, Any]]:
        """The figures of each of these boards, which share the builder's core."""
        network = compile_network(self.graph, builder.core.isa)
        counts: dict[str, Any] = dict.fromkeys(("cycles", "flash_bytes", "ram_bytes"))
        footprint = estimated_footprint([network.program], network.program.arena_bytes, builder.core)
        if builder.core.is_arm:
            files, inputs = [*write_files(network.files, scratch), *network.write_probe(scratch)], self.inputs()[0]
            plain = builder.emulate(files, ["probe_run"], scratch / "plain")
            cost = plain.measure("probe_run", network.place(plain, inputs))
            traced = builder.emulate(files, ["probe_run"], scratch / "traced", trace_flags("model"))
            sections = traced.measure("probe_run", network.place(traced, inputs), marker="probe_trace")
            footprint = Footprint(
                plain.flash_bytes - plain.sizes["probe_run"], plain.static_ram_bytes + cost.stack_bytes
            )
            counts = {
                "layers": list(layer_costs({f"model_{FUNCTION}": network.program}, sections, plain)),
                "cycles": cost.cycles - cost.cycles_by_function["probe_run"],
                "flash_bytes": footprint.flash,
                "ram_bytes": footprint.ram,
            }
        footprint, cycles = replace(footprint, ram=footprint.ram + network.offsets[-1]), counts["cycles"]
        return [
            counts | fit_figures(board, footprint) | time_figures(board, board.clock_hz, cycles, cycles, None)
            for board in boards
        ]

    def verify(self, board: Board, builder: Builder, scratch: Path) -> tuple[int, str | None]:
        """The number of inputs tried, and the first difference."""
        network = compile_network(self.graph, board.core.isa, self.name)
        files = [self.sources / name for name in network.files] if self.sources else write_files(network.files, scratch)
        if missing := [path for path in files if not path.is_file()]:
            raise UserError(f"{missing[0]} does not exist. Give the --target and --name that `compile` had.")
        machine = builder.load(
            [*files, *network.write_probe(scratch)],
            ["probe_run", *TRACE_ENTRIES],
            scratch / "traced",
            trace_flags(self.name),
        )
        trials = self.inputs()
        differences = (
            first_difference(
                machine,
                partial(network.run, machine, inputs),
                expected_layers(f"{self.name}_{FUNCTION}", network.program, inputs),
            )
            for inputs in trials
        )
        return len(trials), next(filter(None, differences), None)


@dataclass(frozen=True, eq=False)
class RunSubject:
    run: Run
    detector: Detector
    vectors: list[GoldenVector]

    @classmethod
    def open(cls, run: Run) -> RunSubject:
        from modelzoo.run_detector import run_detector, run_vectors

        detector = run_detector(run.folder, run.results)
        return cls(run, detector, run_vectors(run.folder, run.results, detector))

    @property
    def signals(self) -> list[Array]:
        return [each.samples for each in self.vectors]

    def _files(self, board: Board, scratch: Path) -> tuple[list[Path], int]:
        """The firmware as it lies in the run folder, or fresh code for a target that the run did not build.

        With the number of its vectors.
        """
        if (shipped := self.run.folder / "firmware" / board.name / "src").is_dir():
            files = sorted([*shipped.glob(f"{PREFIX}*"), *shipped.glob("test_vector.*")])
            return files, len(self.run.results["targets"][board.name]["vectors_on_board"])
        fresh = detector_library(self.detector, board.core.isa) | golden_files(self.detector, self.vectors)
        return write_files(fresh, scratch), len(self.vectors)

    def bench(self, boards: list[Board], layered: bool, builder: Builder, scratch: Path) -> list[dict[str, Any]]:
        """What a board has reported takes the place of the model's counts."""
        from modelzoo.firmware import CYCLE_PARTS, detector_figures, measure_detector

        detector, isa, layers = self.detector, builder.core.isa, {}
        files = write_files(detector_library(detector, isa), scratch)
        cost, footprint = measure_detector(detector, files, self.signals, builder, scratch)
        if cost and layered:
            probed = [*files, *write_files(probe_source(), scratch)]
            traced = builder.emulate(probed, ["probe_state_bytes", *API], scratch / "traced", trace_flags(PREFIX))
            size = traced.call("probe_state_bytes")
            sections, _ = measure_last_frame(traced, detector, size, self.signals[0], "probe_trace")
            layers = {"layers": list(layer_costs(detector_programs(detector, isa), sections, cost.library))}
        results = []
        for board in boards:
            figures = detector_figures(board, detector.spec, cost, footprint)
            cycles = cost and sum(figures["cycles"][part] for part in CYCLE_PARTS)
            if (stored := self.run.results["targets"].get(board.name, {})).get("timing_model") == "board":
                figures |= {key: stored[key] for key in (*figures, "timing_model", "clock_hz")}
            results.append(figures | layers | {"cycles": cycles})
        return results

    def verify(self, board: Board, builder: Builder, scratch: Path) -> tuple[int, str | None]:
        files, vectors = self._files(board, scratch)
        if not (failures := builder.load(files, ["golden_failures"], scratch / "plain").call("golden_failures")):
            return vectors, None
        entries = [*PROBE_ENTRIES, *TRACE_ENTRIES]
        machine = builder.load(
            [*files, *write_files(probe_source(), scratch)], entries, scratch / "traced", trace_flags("model")
        )
        programs = detector_programs(self.detector, board.core.isa).items()
        for samples in self.signals:
            expected = [
                layer
                for (name, program), calls in zip(programs, self.detector.calls(samples).values(), strict=True)
                for inputs in calls
                for layer in expected_layers(name, program, inputs)
            ]
            if difference := first_difference(machine, partial(stream, machine, self.detector, samples), expected):
                return vectors, difference
        return (
            vectors,
            f"every layer matches, but {failures} golden vectors fail: their values or the threshold were changed",
        )
