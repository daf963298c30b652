"""A detector as a streaming C library, with one arena for its front end and its networks."""

from codegen import diagnosis, fixed_statistics
from codegen.detector import Detector
from codegen.fixed_mel import COARSE_SHIFT
from codegen.kernels.moves import copy_routine
from codegen.kernels.spectrum import take_routine
from codegen.memory import aligned
from codegen.printer import Printer
from codegen.program import Program, plan_program
from codegen.watch import BLOB_FORMAT, COMMISSIONING_WINDOWS, Status, state_tables
from targets.cores import Isa

PREFIX = "model"


def detector_programs(detector: Detector, isa: Isa) -> dict[str, Program]:
    """By the name of their function."""
    return {
        f"{PREFIX}_{name}": plan_program(graph, isa, aligned_inputs=True) for name, graph in detector.graphs.items()
    }


def detector_library(detector: Detector, isa: Isa) -> dict[str, str]:
    """Returns the text of each file by its name."""
    spec = detector.spec
    programs = detector_programs(detector, isa)
    front_end, standardiser = programs[f"{PREFIX}_front_end"], programs.get(f"{PREFIX}_standardiser")
    network_bytes = max(programs[f"{PREFIX}_{name}"].arena_bytes for name in detector.networks)
    frame_bytes, features = front_end.graph.inputs[0].tensor.nbytes, front_end.graph.outputs[0].tensor
    # Where frames do not overlap, the network may use the frame's memory too.
    scorer_offset = frame_bytes if spec.hop < spec.frame_size else 0
    # Features that a channel's row cannot take directly wait at the end.
    history_rows = 1 if features.layout or spec.frames_per_window == 1 else spec.channels
    features_offset = frame_bytes + front_end.arena_bytes
    raw_offset = features_offset + (aligned(features.nbytes) if history_rows > 1 else 0)
    front_end_bytes = raw_offset + 4 * features.size
    calls = {"take": take_routine(isa)}
    if standardiser:  # the statistics are four times a frame's features, and take their place
        front_end_bytes = features_offset + 4 * detector.window.size + standardiser.arena_bytes
    elif spec.frames_per_window > 1:
        calls["copy"] = copy_routine(features.dtype, isa)
    printer = Printer(PREFIX, isa, detector.source)
    for function, program in programs.items():
        printer.add_program(function.removeprefix(f"{PREFIX}_"), program)
    return printer.files(
        "detector",
        detector=detector,
        spec=spec,
        frame_bytes=frame_bytes,
        scorer_offset=scorer_offset,
        work_bytes=max(front_end_bytes, scorer_offset + network_bytes),
        history_rows=history_rows,
        peak=fixed_statistics.peak_offset(spec),
        statistic_factor=fixed_statistics.statistic_factor(spec),
        coarse_shift=COARSE_SHIFT,
        features_offset=features_offset,
        raw_offset=raw_offset,
        watch=detector.watch,
        Status=Status,
        blob_format=BLOB_FORMAT,
        commissioning=COMMISSIONING_WINDOWS,
        state_tables=detector.scorer and state_tables(detector.watch, detector.front_end.deviations),
        diagnosis=diagnosis,
        call=printer.add_routines(calls),
    )
