"""What `bench` and `verify` look at: the C of a model file, or of a run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from codegen import ir
from codegen.detector import Detector, detector_library, detector_programs
from codegen.execution import API, PROBE_ENTRIES, count_chain, measure_last_frame, probe_source, stream
from codegen.inspection import TRACE_ENTRIES, expected_layers, first_difference, layer_costs, trace_flags
from codegen.ir import Array, Graph
from codegen.network import FUNCTION, compile_network
from codegen.render import write_files
from modelzoo.errors import UserError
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

    def bench(self, board: Board, builder: Builder, scratch: Path) -> dict[str, Any]:
        network = compile_network(self.graph, board.core.isa)
        files, inputs = [*write_files(network.files, scratch), *network.write_probe(scratch)], self.inputs()[0]
        plain = builder.emulate(files, ["probe_run"], scratch / "plain")
        cost = plain.measure("probe_run", network.place(plain, inputs))
        traced = builder.emulate(files, ["probe_run"], scratch / "traced", trace_flags("model"))
        sections = traced.measure("probe_run", network.place(traced, inputs), marker="probe_trace")
        return {
            "layers": list(layer_costs({f"model_{FUNCTION}": network.program}, sections, plain)),
            "cycles": cost.cycles - cost.cycles_by_function["probe_run"],
            "flash_bytes": plain.flash_bytes - plain.sizes["probe_run"],
            "ram_bytes": plain.static_ram_bytes + cost.stack_bytes,
        }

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
    folder: Path
    stage: Path
    detector: Detector

    @classmethod
    def open(cls, folder: Path, results: dict[str, Any]) -> "RunSubject":
        from modelzoo.run_detector import last_stage, run_detector

        detector = run_detector(folder, results)
        return cls(folder, last_stage(folder, results), detector)

    def _signals(self) -> Array:
        return np.asarray(np.load(self.stage / "golden_vectors" / "samples.npy"))

    def _files(self, board: Board, scratch: Path) -> list[Path]:
        """The firmware as it lies in the run folder, or fresh code for a target that the run did not build."""
        if (shipped := self.folder / "firmware" / board.name / "src").is_dir():
            return [path for path in sorted(shipped.iterdir()) if path.stem != "main"]
        return [
            *write_files(detector_library(self.detector, board.core.isa), scratch),
            *(self.stage / "golden_vectors").iterdir(),
        ]

    def bench(self, board: Board, builder: Builder, scratch: Path) -> dict[str, Any]:
        files, signals = write_files(detector_library(self.detector, board.core.isa), scratch), list(self._signals())
        cost = count_chain(self.detector, files, signals, builder, scratch)
        probed = [*files, *write_files(probe_source(), scratch)]
        traced = builder.emulate(probed, ["probe_state_bytes", *API], scratch / "traced", trace_flags("model"))
        sections, _ = measure_last_frame(
            traced, self.detector, traced.call("probe_state_bytes"), signals[0], "probe_trace"
        )
        return {
            "layers": list(layer_costs(detector_programs(self.detector, board.core.isa), sections, cost.library)),
            "cycles": cost.feature_cycles + cost.statistics_cycles + cost.network_cycles,
            "flash_bytes": cost.library.flash_bytes,
            "ram_bytes": cost.ram_bytes,
        }

    def verify(self, board: Board, builder: Builder, scratch: Path) -> tuple[int, str | None]:
        files, signals = self._files(board, scratch), self._signals()
        if not (failures := builder.load(files, ["golden_failures"], scratch / "plain").call("golden_failures")):
            return len(signals), None
        entries = [*PROBE_ENTRIES, *TRACE_ENTRIES]
        machine = builder.load(
            [*files, *write_files(probe_source(), scratch)], entries, scratch / "traced", trace_flags("model")
        )
        programs = detector_programs(self.detector, board.core.isa).items()
        for samples in signals:
            expected = [
                layer
                for (name, program), calls in zip(programs, self.detector.calls(samples).values(), strict=True)
                for inputs in calls
                for layer in expected_layers(name, program, inputs)
            ]
            if difference := first_difference(machine, partial(stream, machine, self.detector, samples), expected):
                return len(signals), difference
        return len(
            signals
        ), f"every layer matches, but {failures} golden vectors fail: their values or the threshold were changed"
