"""The server, `predict` and the emulated board, on the same real recordings."""

import numpy as np
import pytest

import modelzoo
from codegen.execution import report_type
from codegen.front_end import to_samples
from modelzoo.decisions import decide, window_columns
from modelzoo.deployed_run import DeployedRun
from modelzoo.on_board.connection import connect
from modelzoo.on_board.verifying import stream_to_board
from modelzoo.reporter import Reporter
from targets.board import boards
from tests.machines import needs_arm_gcc, needs_shared
from tests.server.running import analyze, serving

emulated = pytest.importorskip("tests.boards.emulated", reason="needs pseudo-terminals")


@needs_shared
@needs_arm_gcc
def test_they_agree_in_every_window(uav, tmp_path):
    (run, recordings), board = uav, boards()["nucleo-f401re"]
    deployed, elf = DeployedRun(run), emulated.link_firmware(run.folder / "firmware" / board.name, board, tmp_path)
    detector, verdicts = deployed.detector, set()
    with (
        emulated.plugged_in(emulated.EmulatedBoard(elf, board.core), tmp_path / "port") as port,
        connect(run, port, None, False, Reporter(quiet=True)) as connection,
        serving([run.folder], tmp_path / "db") as client,
    ):
        for path in {label: path for path, label in recordings.items()}.values():
            windows = stream_to_board(
                connection, to_samples(deployed.read(path, path.name).rows, detector.sample_scale)
            )
            reports = np.array([each.report for each in windows], report_type(detector))
            served, (predicted,) = analyze(client, path).json(), modelzoo.predict(run.folder, path)
            for key in ("verdict", "label", "confidence", "score", "severity"):
                assert served["windows"][key] == window_columns(reports, detector)[key]
                assert served[key] == getattr(predicted, key) == getattr(decide(reports, detector)[0], key)
            verdicts.add(served["verdict"])
    assert verdicts >= {"NORMAL", "ANOMALY"}
